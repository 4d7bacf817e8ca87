"""The index follows the files, and survives whatever is in them or happens to a build."""

import fcntl
import os
import random
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from attobarn.index.library import Library
from attobarn.index.places import Places
from attobarn.index.progress import LISTENER
from attobarn.index.store import rows, schema, store, workers
from attobarn.index.tools import Tools

FIXTURES = Path(__file__).parents[1] / "fixtures" / "index"
# A rebuild that stops itself when all rows are written, just before they would take effect.
STOPPING = """
import os, signal
from attobarn.index.library import Library
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGSTOP)
library = Library()
library.rebuild(library.codebases()[0])
"""


def defined(library):
    def every(indexes):
        return sorted((d.file.path, d.name) for d in indexes[0].where("kind != 'module'"))

    return library.query(library.codebases("code"), every)


def anew(places=None):
    """What another process would find."""
    with closing(Library(places)) as library:
        return defined(library)


def built(library):
    return library.folder(library.codebases()[0]) / schema.INDEX_NAME


def test_an_edit_shows_in_the_next_query_of_every_tool(indexed, tree):
    tools = indexed({"a.py": "def f(): ...", "b.py": "from a import g\ndef user(): g()"})
    assert "target" not in tools.call_graph("user")[0]["calls"][0]
    tree.write({"a.py": "def g(c): c['key']", "new/card.yaml": "key: 1"})
    assert tools.call_graph("user")[0]["calls"][0]["target"] == "a.g"
    assert [member["name"] for member in tools.outline("a.py")[0]["members"]] == ["g"]
    assert tools.config_keys("c")[0]["status"] == "read+set"
    assert tools.list_codebases()[0]["n_files"] == 3


def test_an_edit_that_keeps_the_size_and_the_date_shows(indexed, tree, library):
    indexed({"a.c": "int old;"})
    before = (tree.root / "a.c").stat()
    tree.write({"a.c": "int now;"})
    os.utime(tree.root / "a.c", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert defined(library) == [("a.c", "now")]


def test_a_checkout_shows(indexed, tree, library):
    first = tree.write({"old/a.c": "int old;"}).commit()
    shutil.rmtree(tree.root / "old")
    second = tree.write({"new/a.c": "int now;"}).commit()
    tools = indexed({})
    assert tools.list_codebases()[0]["git_head"] == second
    tree.git("checkout", "-q", first)
    assert defined(library) == [("old/a.c", "old")]
    (facts,) = tools.list_codebases()
    assert (facts["git_head"], facts["stale"]) == (first, False)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_the_index_is_what_the_files_say(
    indexed, tree, library, seed, monkeypatch
):
    monkeypatch.setattr(store, "MAX_CHANGED_FILES", 4)
    rng = random.Random(seed)
    indexed({"a/x.c": "int first;"})

    def place():
        return tree.root.joinpath(*rng.choices(["a", "b", "x.c", "y.c"], k=rng.randint(1, 3)))

    def clear(path):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(True)

    def change(number):
        path, action = place(), rng.choice(["write"] * 4 + ["delete", "move", "link"])
        for parent in reversed(path.parents[: len(path.parts) - len(tree.root.parts) - 1]):
            if parent.is_symlink() or not parent.is_dir():
                clear(parent)
                parent.mkdir()
        if action == "move" and path.exists():
            if not os.path.lexists(target := tree.root / rng.choice("abcd")):
                path.rename(target)
            return
        clear(path)
        if action == "write":
            path.write_text(f"int v{number};")
        elif action == "link":
            path.symlink_to(tree.root)

    for number in range(80):
        change(number)
        if rng.random() < 0.6:
            files = [folder / name for folder, _, names in tree.root.walk() for name in names]
            expected = sorted(
                (str(path.relative_to(tree.root)), path.read_text()[4:-1])
                for path in files
                if path.suffix == ".c" and not path.is_symlink()
            )
            assert (defined(library) if rng.random() < 0.7 else anew()) == expected


def test_queries_get_the_old_index_during_a_rebuild_and_after_it_is_killed(indexed, library):
    indexed({"a.c": "int kept;"})
    before = built(library).read_bytes()
    with subprocess.Popen([sys.executable, "-c", STOPPING]) as builder:
        try:
            assert os.WIFSTOPPED(os.waitpid(builder.pid, os.WUNTRACED)[1])
            assert defined(library) == anew() == [("a.c", "kept")]
        finally:
            builder.send_signal(signal.SIGKILL)
    assert defined(library) == anew() == [("a.c", "kept")]
    assert built(library).read_bytes() == before
    (abandoned,) = built(library).parent.glob(".*.partial")
    os.utime(abandoned, (0, 0))
    library.rebuild(library.codebases()[0])
    assert not abandoned.exists()


@pytest.mark.parametrize("name", [schema.INDEX_NAME, schema.CHANGES_NAME])
@pytest.mark.parametrize("kept", [0, 100, 5000])
def test_a_damaged_index_is_made_again(indexed, tree, library, name, kept):
    indexed({"a.c": "int a;"})
    tree.write({"b.c": "int b;"})
    expected = defined(library)
    library.close()
    os.truncate(built(library).with_name(name), kept)
    assert anew() == expected == [("a.c", "a"), ("b.c", "b")]


def test_with_a_cache_that_cannot_be_written_answers_are_still_fresh(indexed, tree, library):
    indexed({"a.c": "int a;"})
    tree.write({"a.c": "int b;"})
    assert anew(library.places._replace(cache=Path(os.devnull, "cache"))) == [("a.c", "b")]


def test_no_file_lock_is_needed(indexed, tree, library, monkeypatch):
    def refuse(*_):
        raise OSError(38, "Function not implemented")  # As Lustre does without its flock option.

    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "flock", refuse)
        indexed({"a.c": "int a;"})
    hold = "import fcntl, sys; f = open(sys.argv[1], 'r+'); fcntl.lockf(f, 2); print(); input()"
    command = [sys.executable, "-uc", hold, built(library)]
    before = built(library).stat().st_ino
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert anew() == [("a.c", "a")]
        holder.communicate(b"\n")
    assert built(library).stat().st_ino == before


def test_odd_files_do_not_stop_a_build(indexed, tree, library):
    tree.write({"good.c": "int good;", "huge.c": "", "manual.js": "var a;\n" * 200_000})
    os.truncate(tree.root / "huge.c", rows.MAX_SOURCE_BYTES + 1)
    (tree.root / "loop").symlink_to(tree.root)
    (tree.root / "self.c").symlink_to("self.c")
    (tree.root / "dangling.f").symlink_to("nowhere")
    (tree.root / os.fsdecode(b"caf\xe9.c")).write_text("int unnamed;")
    os.mkfifo(tree.root / "pipe.c")
    odd = {"latin.f": b"C \xe9\n      program p\n", "._good.c": b"\0\5\x16\7", "binary.py": b"\0"}
    (facts,) = indexed(odd | {"empty.py": ""}).list_codebases()
    assert defined(library) == [("good.c", "good"), ("latin.f", "p")]
    assert facts["skipped"] == [
        "'caf\\udce9.c': its name is not printable text",
        "huge.c: larger than 16 MB",
        "manual.js: larger than 1 MB",
    ]


def test_worker_processes_give_the_same_index(indexed, library, monkeypatch):
    files = {f"{n}.f": f"      subroutine s{n}\n      call s0\n      end\n" for n in range(40)}
    tools = indexed(files | {"a.sh": "go() { true; }", "a.yaml": "key: 1"})
    alone = defined(library), tools.call_graph("s0"), tools.data_files()
    monkeypatch.setattr(workers, "MIN_BYTES_PER_WORKER", 100)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(rows, "add_files", None)  # This process scans nothing.
    told = []
    token = LISTENER.set(told.append)
    library.rebuild(library.codebases()[0])
    LISTENER.reset(token)
    monkeypatch.undo()
    assert len(told) > 2 and told[-1] == "scanned 42 of 42 files"
    assert (defined(library), tools.call_graph("s0"), tools.data_files()) == alone


def test_a_stored_index_of_format_1_opens(tmp_path):
    (tmp_path / "codebases.toml").write_text(
        '[[codebase]]\nname = "code"\nversion = "1"\npath = "gone"'
    )
    shutil.copytree(FIXTURES / "code-1", tmp_path / "cache" / "code-1")
    with closing(Library(Places.inside(tmp_path))) as library:
        assert defined(library) == [("a.f", "built"), ("b.f", "changed")]
        assert Tools(library).call_graph("built")[0]["called_by"][0]["caller"] == "changed"
