from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from attobarn.errors import AttobarnError
from attobarn.index import registry
from attobarn.index.places import Places
from attobarn.index.registry import Codebase

STORED = Path(__file__).parents[1] / "fixtures" / "index" / "codebases.toml"
ENTRY = '[[codebase]]\nname = "a"\nversion = "1"\npath = "/a"\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "codebases.toml"


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_the_registry_of_hep_index_opens_as_it_is(path, mark, newline):
    path.write_bytes(mark + STORED.read_bytes().replace(b"\n", newline))
    stored = [
        Codebase("madgraph", "3.5.7", Path("/opt/MG5_aMC_v3_5_7"), ("PROC_*", "Events/*")),
        Codebase("pyhf", "v0.7.6", Path("/opt/pyhf")),
    ]
    assert registry.load(path) == stored
    odd = Codebase('it\'s "é𝛼"', "a/b", Path('/a "b"\\c'), ("[x]",))
    registry.add(path, odd)
    registry.remove(path, "pyhf")
    assert registry.load(path) == [stored[0], odd]
    assert path.read_text().startswith("# A registry")


def test_a_new_registry_is_written_as_the_stored_one_of_its_format(path):
    stored = STORED.with_name("format-1.toml")
    codebase = Codebase("a", "1", Path("/a"), ("*.root",))
    assert registry.load(stored) == [codebase]
    registry.add(path, codebase)
    assert path.read_text().partition("added_at")[0] == stored.read_text().partition("added_at")[0]


def test_an_emptied_registry_is_added_to(path):
    path.write_text("codebase = []\n")
    registry.add(path, codebase := Codebase("a", "1", Path("/a")))
    assert registry.load(path) == [codebase]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + "excludes = []", "entry 1: unknown key: 'excludes'; did you mean 'exclude'"),
        (ENTRY.replace("codebase", "codebases"), "did you mean 'codebase'"),
        (ENTRY.replace("[[codebase]]", "[codebase]"), "double brackets"),
        (ENTRY.replace('"1"', "3.10"), "version must be text"),
        (ENTRY.replace('path = "/a"', ""), "path is missing"),
        (ENTRY + ENTRY.replace("/a", "/b"), "a@1 is there twice"),
        (ENTRY + "exclude = [1]", "list of globs"),
        (f"format = 2\n{ENTRY}", "it has format 2"),
        (ENTRY + "oops", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file(path, text, message):
    path.write_text(text)
    with pytest.raises(AttobarnError, match=rf"codebases\.toml.*{message}"):
        registry.add(path, Codebase("b", "1", Path("/b")))
    assert path.read_text() == text


def test_a_bare_name_means_its_highest_version():
    ordered = ["1.9", "v1.10rc1", "rivet-1.10", "1.10.1", "Release-10_2"]
    codebases = [Codebase("a", version, Path()) for version in reversed(ordered)]
    assert [each.version for each in registry.matching(codebases, "a")] == ordered


def test_no_entry_is_lost_when_many_are_added_at_once(path):
    codebases = [Codebase("a", str(n), Path("/a")) for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda codebase: registry.add(path, codebase), codebases))
    assert set(registry.load(path)) == set(codebases)


def test_a_registry_edited_by_hand_counts_at_once(indexed, library):
    tools = indexed({"a.c": "int a;", "old/b.c": "int b;"})
    file = library.places.registry
    file.write_text(file.read_text().replace("exclude = []", 'exclude = ["old"]'))
    assert tools.find_symbol("b") == []
    file.write_text(file.read_text().replace('version = "1"', 'version = "2"'))
    assert tools.find_symbol("a")[0]["codebase"] == "code@2"


def test_the_places_are_those_of_hep_index(home, monkeypatch, tmp_path):
    usual = (".config/hep-index/codebases.toml", ".cache/hep-index", "hep-codebases")
    assert Places.find() == tuple(home / each for each in usual)
    monkeypatch.setenv("XDG_CONFIG_HOME", "/xdg")
    assert Places.find().registry == Path("/xdg/hep-index/codebases.toml")
    registry.add(home / usual[0], Codebase("a", "1", Path("/a")))
    assert Places.find().registry == home / usual[0]
    for name in ("CONFIG", "CACHE", "ROOT"):
        monkeypatch.setenv(f"HEP_INDEX_{name}", f"~/{name}")
    assert Places.find() == (home / "CONFIG", home / "CACHE", home / "ROOT")
    local = tmp_path / ".hep-index"
    assert Places.find(local=True)[:2] == (local / "codebases.toml", local / "cache")
