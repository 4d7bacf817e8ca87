import os
import subprocess
import sys
from contextlib import closing
from textwrap import dedent

import pytest
from click.testing import CliRunner

from attobarn.cli.index import index
from attobarn.index.library import Library
from attobarn.index.tools import Tools


class Tree:
    """A folder of source files."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = (dedent(content[1:]) if content.startswith("\n") else content).encode()
            path.write_bytes(content)
        return self

    def git(self, *words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        command = ["git", *who, "-C", self.root, *words]
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(command, check=True, capture_output=True, text=True, env=env).stdout

    def commit(self):
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "change")
        return self.git("rev-parse", "HEAD").strip()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A new user, whose home folder holds all state."""
    for name in list(os.environ):
        if name.startswith(("HEP_INDEX_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path / "my code")


@pytest.fixture
def library(home):
    with closing(Library()) as opened:
        yield opened


@pytest.fixture
def indexed(library, tree):
    """Write files, register them as code@1, and give the tools."""

    def make(files, **options):
        tools = Tools(library)
        tools.index_codebase(str(tree.write(files).root), "code", "1", **options)
        return tools

    return make


@pytest.fixture
def cli(home):
    """Run `attobarn index` in this process, and check its exit status."""

    def run(*words, status=0):
        result = CliRunner().invoke(index, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def command(home):
    return [sys.executable, "-m", "attobarn", "index"]
