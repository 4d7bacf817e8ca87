import shutil

import pytest

from attobarn.errors import AttobarnError

FILES = {
    "a.f": b"C Andr\xe9's alphas\r\n" + b"      call alphas\r\n" * 7,
    "sub/b.py": "ALPHAS = 1  # --help\nalphas = 2\n",
    ".hidden.py": "alphas",
    ".gitignore": "sub\nalphas\n",
    ".venv/c.py": "alphas",
    "build/d.py": "alphas",
    "PROC_sm/e.f": "alphas",
    "run/Events/f.txt": "alphas",
    "Events/g.txt": "alphas",
    "._a.f": b"\0\5\x16\7alphas",
    "lib.dat": b"\0alphas",
}


@pytest.fixture(params=["ripgrep", "no ripgrep"])
def search(request, indexed, monkeypatch, tmp_path, tree):
    tools = indexed(FILES, recipe="madgraph", exclude=["f.txt"])
    if request.param == "no ripgrep":
        monkeypatch.setenv("PATH", str(tmp_path))

    def places(query, **options):
        found = tools.search_code(query, **options)
        return [f"{hit['path'].removeprefix(f'{tree.root}/')}:{hit['line_no']}" for hit in found]

    places.tools = tools
    return places


def test_search_gives_every_hit_of_the_files_that_count(search):
    assert search("alphas") == [".hidden.py:1", *(f"a.f:{n}" for n in range(1, 9)), "sub/b.py:2"]
    assert search("(?i)^alphas =", glob="*.{py,pl}") == ["sub/b.py:1", "sub/b.py:2"]
    assert search("--help") == ["sub/b.py:1"]
    assert search("nowhere") == []
    assert search.tools.search_code("s alphas$")[0]["text"] == "C André's alphas"


def test_a_cut_search_says_so(search):
    assert "Raise max_results" in search.tools.search_code("alphas", max_results=3)[2]["more"]
    assert "more" not in search.tools.search_code("alphas", max_results=10)[9]


def test_a_bad_regex_is_named(search):
    with pytest.raises(AttobarnError, match="bad regex"):
        search("call (")


def test_reading_lines(indexed, tree):
    tools = indexed({"a.f": "".join(f"line {n}\n" for n in range(1, 1501)), "b.f": b"Andr\xe9"})
    assert tools.read_file("a.f", offset=3, limit=2) == {
        "codebase": "code@1",
        "rel_path": "a.f",
        "offset": 3,
        "total_lines": 1500,
        "content": ["3: line 3", "4: line 4"],
        "more": "The file goes on. Use offset=5 for the next lines.",
    }
    around = tools.read_file(f"{tree.root}/a.f", offset=9, center=2, before=5, after=1)
    assert around["content"] == ["1: line 1", "2: line 2", "3: line 3"]
    assert len(tools.read_file("a.f", limit=5000)["content"]) == 1000
    assert tools.read_file("b.f")["content"] == ["1: André"]


def test_only_text_files_inside_a_codebase_are_read(indexed, tree, tmp_path):
    tools = indexed({"src/a.f": "text", "lib.dat": b"\0"})
    outside = tmp_path / "my code 2" / "notes.txt"
    outside.parent.mkdir()
    outside.write_text("private")
    (tree.root / "link.f").symlink_to(outside)
    (tree.root / "folder").symlink_to(outside.parent)
    (tree.root / "inner.f").symlink_to("src/a.f")
    for path in (str(outside), "../my code 2/notes.txt", "link.f", "folder/notes.txt"):
        with pytest.raises(AttobarnError, match="outside every registered codebase"):
            tools.read_file(path)
    assert tools.search_code("private") == []
    assert tools.read_file("inner.f")["rel_path"] == "src/a.f"
    with pytest.raises(AttobarnError, match=r"not a file: a\.f; did you mean 'src/a\.f'"):
        tools.read_file("a.f")
    with pytest.raises(AttobarnError, match="not a text file"):
        tools.read_file("lib.dat")


def test_when_the_tree_is_gone_the_index_still_answers(indexed, tree):
    tools = indexed({"a.json": '{"a": 1}', "a.py": "def f(): ..."})
    shutil.rmtree(tree.root)
    stored = tools.read_file("a.json")
    assert (stored["source"], stored["content"]) == ("index", ['1: {"a": 1}'])
    assert tools.find_symbol("f")
    assert tools.search_code("f") == []
    assert not tools.list_codebases()[0]["ok"]
