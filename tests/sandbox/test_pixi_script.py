"""scripts/pixi, against stand-ins for pixi and the conda programs."""

import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture
def tools(tmp_path):
    folder = tmp_path / "tools"
    folder.mkdir()
    for name in ("bash", "cp", "dirname", "ln", "mkdir", "mktemp", "readlink", "rm"):
        (folder / name).symlink_to(shutil.which(name))
    return folder


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def call(tools, *arguments):
    env = {"PATH": f"{PROJECT}/scripts:{tools}", "HOME": f"{tools.parent}/my home"}
    argv = [PROJECT / "scripts/pixi", *arguments]
    return subprocess.run(argv, env=env, cwd=tools.parent, capture_output=True, text=True)


def test_the_projects_manifest_unless_the_folder_has_one(tools):
    script(tools / "pixi", 'printf "%s|" "$@"')
    assert call(tools, "run", "a b").stdout == f"run|--manifest-path|{PROJECT}/pixi.toml|a b|"
    (tools.parent / "pixi.toml").touch()
    assert call(tools, "run", "a b").stdout == "run|a b|"


def test_fetched_once_by_the_first_route_that_works(tools):
    script(tools / "fetched", "command -v pixi")
    script(tools / "micromamba", "exit 1")
    script(tools / "conda", f'mkdir -p "$5/bin"; cp {tools}/fetched "$5/bin/pixi"')
    first, second = call(tools), call(tools)
    assert (
        first.stdout == second.stdout == f"{tools.parent}/my home/.cache/attobarn/pixi/bin/pixi\n"
    )
    assert "with conda" in first.stderr
    assert second.stderr == ""


def test_no_route(tools):
    done = call(tools, "run")
    assert done.returncode == 1
    assert "Cannot fetch pixi" in done.stderr
