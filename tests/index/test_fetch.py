"""Fetching, from a server on loopback and a git repository on disk. Upstream is never asked."""

import io
import os
import pty
import subprocess
import tarfile
import zipfile
from contextlib import suppress

import pytest
from support.file_server import serve

from attobarn.index import catalog, fetch
from attobarn.index.recipes import RECIPES

SOURCE = b"int fetched;"


def tar(members):
    """A member that is text is a link to that place."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def offer(home, tmp_path, monkeypatch):
    """Make a catalog whose one package, gen, is this archive."""
    files = {}
    monkeypatch.setenv("HEP_INDEX_CATALOG", str(tmp_path / "catalog.toml"))
    with serve(files) as server:

        def write(content, manner="open", more="", kind="tarball", url=None):
            files["gen12.tgz"] = content
            url = url or f"{server.url}/{manner}/gen{{version_nodot}}.tgz"
            (tmp_path / "catalog.toml").write_text(
                f'[gen]\ncategory = "pdf"\ntype = "{kind}"\nurl = "{url}"\n'
                f'versions = ["1.1", "1.2"]\n{more}'
            )
            return server

        yield write


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize(
    ("members", "more"),
    [
        ({"top/a.c": SOURCE}, ""),
        ({"a.c": SOURCE, "__MACOSX/._a.c": b"\0"}, ""),
        ({"g_1_2/a.c": SOURCE, "other/b.c": SOURCE}, 'extract_root = "g_{version_underscore}"'),
        ({"a.c": SOURCE, "PROC_1/b.c": SOURCE}, 'recipe = "madgraph"'),
    ],
)
def test_an_archive_is_unpacked_and_indexed(offer, cli, home, pack, members, more):
    offer(pack(members), more=more)
    assert cli("fetch", "gen").stdout == "registered gen@1.2: 1 files, 1 symbols, head none\n"
    assert (home / "hep-codebases/gen-1.2/a.c").read_bytes() == SOURCE


def test_a_tag_is_cloned_shallow(offer, cli, tree, tmp_path):
    tree.write({"a.c": "int first;"}).commit()
    tagged = tree.write({"a.c": SOURCE}).commit()
    tree.git("tag", "1.1")
    tree.write({"a.c": "int later;"}).commit()
    offer(b"", kind="git", url=tree.root.as_uri())
    assert cli("fetch", "gen@1.1", "--root", "here").stdout.endswith(f"head {tagged[:7]}\n")
    assert (tmp_path / "here/gen-1.1/.git/shallow").exists()
    assert "1.2 not found" in cli("fetch", "gen", "--root", "here", status=1).stderr
    assert [path.name for path in (tmp_path / "here").iterdir()] == ["gen-1.1"]


@pytest.mark.parametrize(
    ("content", "manner", "selector", "cause"),
    [
        (tar({"a.c": SOURCE}), "short", "gen", "bytes arrived"),
        (tar({"a.c": SOURCE}), "open", "gen@1.1", "the server answered 404"),
        (b"<html>Are you a robot?</html>", "open", "gen", "not a whole tar or zip"),
        (tar({"a.c": SOURCE, "b": os.urandom(10**5)})[:50_000], "open", "gen", "be unpacked"),
        (tar({"a.c": SOURCE, "../../left.c": SOURCE}), "open", "gen", "outside its folder"),
        (zipped({"a.c": SOURCE, "../../left.c": SOURCE}), "open", "gen", "outside its folder"),
        (tar({f"{n}.c": SOURCE for n in range(11)}), "open", "gen", "more than 10 files"),
    ],
    ids=["short", "missing", "page", "cut", "tar-up", "zip-up", "many"],
)
def test_a_broken_download_leaves_nothing(
    offer, cli, home, monkeypatch, content, manner, selector, cause
):
    monkeypatch.setattr(fetch, "MAX_MEMBERS", 10)
    offer(content, manner)
    assert cause in cli("fetch", selector, status=1).stderr
    assert list(home.rglob("*")) == [home / "hep-codebases"]


def test_an_archive_cannot_write_through_a_link(offer, cli, home, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    links = {"abs": str(outside), "up": "../../../../outside", "in.c": "a.c"}
    offer(tar({"a.c": SOURCE, **links, "abs/x": b"1", "up/y": b"1"}))
    cli("fetch", "gen")
    assert list(outside.iterdir()) == []
    assert [p.name for p in (home / "hep-codebases/gen-1.2").iterdir() if p.is_symlink()] == [
        "in.c"
    ]


def test_what_is_there_is_used_and_only_listed_things_are_fetched(offer, cli):
    server = offer(tar({"a.c": SOURCE}))
    cli("fetch", "gen")
    assert "already registered: gen@1.2" in cli("fetch", "gen", status=1).stderr
    cli("remove", "gen")
    cli("fetch", "gen")
    assert "not in catalog: gne; did you mean 'gen'" in cli("fetch", "gne", status=1).stderr
    assert "unknown version: gen@2 (available: 1.1, 1.2)" in cli("fetch", "gen@2", status=1).stderr
    assert len(server.requests) == 1
    offer(b"", more='note = "x"')
    assert "[gen]: unknown key 'note'; did you mean 'notes'" in cli("catalog", status=1).stderr


def test_a_terminal_shows_a_progress_bar(offer, command):
    offer(tar({"a.c": SOURCE}))
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    shown = b""
    with subprocess.Popen([*command, "fetch", "gen"], stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert "indexing gen ━━━" in shown.decode()
    assert b"registered gen@1.2" in shown


def test_the_shipped_catalog(home):
    packages = catalog.load()
    assert len(packages) >= 29
    for package in packages.values():
        assert package.notes and package.recipe in (None, *RECIPES)
        assert set(package.urls) <= set(package.versions)
        for address in map(package.address, package.versions):
            assert address.startswith("https://") and "{" not in address
    assert packages["pythia8"].address("8.3.17").endswith("/pythia83/pythia8317.tgz")
    assert "/3.6.x/" in packages["madgraph"].address("3.7.0")
