import json
import subprocess
import sys

import pytest

FILES = {"a.py": "def fit(): ...\nmu=1.5\n", "PROC_sm/b.py": "x = 1", "c.f": "      program c\n"}


@pytest.fixture
def added(cli, tree):
    return cli("add", tree.write(FILES).root, "--name", "code", "--version", "1.9")


def test_from_add_to_remove(cli, added, tree, home):
    assert added.stdout == "registered code@1.9: 3 files, 6 symbols, head none\n"
    more = ("--recipe", "madgraph", "--exclude", "*.f")
    cli("add", "my code", "--name", "code", "--version", "1.10", *more)
    assert cli("list").stdout.splitlines() == [
        f"code@1.9  {tree.root}  files=3  stale=false",
        f"code@1.10  {tree.root}  files=1  stale=false",
    ]
    assert cli("list", "--json").stdout == cli("query", "list_codebases").stdout
    assert cli().stdout.endswith("registered: code@1.9, code@1.10\n")
    assert cli("reindex", "code").stdout.startswith("reindexed code@1.10: 1 files")
    assert cli("remove", "code").stdout == "removed code@1.9\nremoved code@1.10\n"
    assert cli("list").stdout == "no codebases registered\n"
    assert list((home / ".cache/hep-index").iterdir()) == []
    assert (tree.root / "a.py").exists()


def test_the_madgraph_recipe_keeps_madevent(indexed):
    files = {"madgraph/madevent/gen.py": "kept = 1", "madevent_interface.py": "kept = 1"}
    assert len(indexed(files, recipe="madgraph").find_symbol("kept")) == 2


def test_local_state_is_used_only_when_asked_for(cli, tree, tmp_path, home):
    cli("--local", "add", tree.write(FILES).root, "--name", "code", "--version", "1")
    assert (tmp_path / ".hep-index/cache/code-1").is_dir() and not home.exists()
    assert cli("list").stdout == "no codebases registered\n"
    assert cli("--local", "list").stdout.startswith("code@1")


def test_the_words_of_a_query(cli, added):
    def query(*words):
        return json.loads(cli("query", *words).stdout)

    assert query("find_symbol", "codebase=code", "fit", "function")[0]["line"] == 1
    assert query("read_file", "a.py", "2")["content"] == ["2: mu=1.5"]
    assert query("search_code", "mu=1.5") == query("search_code", "query=1.5") != []
    assert query("outline", "a", "include_private=True", "codebase=null")
    assert "find_symbol(name, codebase=None, kind=None, max_results=50)\n" in cli("query").stdout
    assert "ripgrep" in cli("query", "search_code", "--doc").stdout
    missed = cli("query", "find_symbol", "fitt")
    assert (missed.stdout, missed.stderr) == ("[]\n", "not found: 'fitt'; did you mean 'fit'?\n")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("query find_symbl x", 1, "unknown tool: 'find_symbl'; did you mean 'find_symbol'"),
        ("query index_codebase x", 1, "unknown tool"),
        ("query find_symbol", 1, "name is missing"),
        ("query find_symbol a b c 1 e", 1, "too many arguments"),
        ("query find_symbol a max_result=1", 1, "did you mean 'max_results'"),
        ("query find_symbol a max_results=all", 1, "must be a whole number"),
        ("query search_code (", 1, "bad regex"),
        ("query read_file ../x", 1, "outside every registered codebase"),
        ("query outline nothing", 2, "not found: 'nothing'"),
        ("reindex other", 2, "not registered: 'other' (available: code@1.9)"),
        ("remove other", 2, "not registered"),
        ("add . --name code --version 1.9", 1, "already registered: code@1.9"),
        ("add nowhere --name b --version 1", 1, "not a directory: nowhere"),
        ("add . --name b --version 1 --recipe madgrpah", 1, "did you mean 'madgraph'"),
        ("add . --name b", 1, "--version"),
        ("catalog --category shower", 1, "did you mean 'parton-shower'"),
    ],
)
def test_errors_have_the_statuses_of_hep_index(cli, added, words, status, message):
    assert message in cli(*words.split(), status=status).stderr


def test_the_catalog_is_listed(cli):
    assert "8.3.17, 8.3.18 (latest)" in cli("catalog", "--category", "parton-shower").stdout
    assert [p["name"] for p in json.loads(cli("catalog", "--category=pdf", "--json").stdout)] == [
        "lhapdf"
    ]


def test_a_query_imports_no_heavy_library(added, command):
    words = [sys.executable, "-X", "importtime", *command[1:], "query"]
    done = subprocess.run([*words, "find_symbol", "fit"], capture_output=True, text=True)
    assert json.loads(done.stdout)[0]["qualname"] == "a.fit"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"mcp", "pydantic", "rich"}
    wrong = subprocess.run([*command, "query", "outline", "y"], capture_output=True, text=True)
    assert (wrong.returncode, wrong.stderr[:17]) == (2, "error: not found:")
