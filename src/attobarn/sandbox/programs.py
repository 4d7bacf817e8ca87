"""The two programs that containers need, fetched into the cache if this machine lacks them."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.files import write_atomic
from attobarn.locks import lock
from attobarn.resources import cache_folder, shipped
from attobarn.sandbox.lockless import locks_answered

# How pixi says that a file system has no locks: ENOLCK, ENOSYS, EOPNOTSUPP or ENOTSUPP.
NO_LOCKS = re.compile(rb"os[\s\W]+error[\s\W]+(37|38|95|524)\)")
APPTAINER_MANIFEST = """[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]

[dependencies]
apptainer = "==1.4.5"
"""


def call(what: str, argv: Sequence[str], env: Mapping[str, str]) -> None:
    def run(words: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            words, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )

    done = run(argv)
    if done.returncode and NO_LOCKS.search(done.stderr):
        with lock(cache_folder() / "pixi"):
            done = run([*locks_answered(0), *argv])
    if done.returncode:
        said = (done.stdout + done.stderr)[-3000:].decode(errors="replace").strip()
        raise AttobarnError(f"{what} failed:\n{said}")


def find_pixi() -> str:
    """The one that $PIXI_EXE names, or that is on PATH, or else the cache's."""
    if pixi := shutil.which(os.environ.get("PIXI_EXE", "pixi")) or shutil.which("pixi"):
        return pixi
    fetched = cache_folder() / "pixi/bin/pixi"
    if not fetched.exists():
        script, bash = shipped("scripts") / "pixi", shutil.which("bash")
        if not (bash and script.is_file()):
            raise AttobarnError(
                "This needs pixi. Install it with `conda install -c conda-forge pixi`, and put it "
                "on PATH or name it in PIXI_EXE."
            )
        print(f"Fetching pixi into {fetched.parents[1]}.", file=sys.stderr)
        path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
        env = os.environ | {"ATTOBARN_CACHE": str(cache_folder()), "PATH": path}
        call("Fetching pixi", [bash, str(script), "--version"], env)
    return str(fetched)


def pixi_environment() -> dict[str, str]:
    """What an enclosing `pixi run` says about its own project does not apply to another."""
    outer = ("PIXI_PROJECT_", "PIXI_ENVIRONMENT_", "PIXI_IN_SHELL", "PIXI_LOCKED", "PIXI_FROZEN")
    env = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
    return env | {"PIXI_COLOR": "never", "PIXI_NO_PROGRESS": "true"}


def pixi_project(folder: Path, manifest: str) -> list[str]:
    """Make a project whose environment stays inside it, and return the flags that name it."""
    write_atomic(folder / "pixi.toml", manifest)
    write_atomic(folder / ".pixi/config.toml", "detached-environments = false\n")
    return ["--manifest-path", str(folder / "pixi.toml")]


def fetched_apptainer() -> Path:
    folder = cache_folder() / "apptainer"
    # A conda environment cannot be moved into place, so a mark says when it is whole.
    if not (folder / "installed").exists():
        pixi = find_pixi()
        print(f"Fetching Apptainer into {folder}.", file=sys.stderr)
        project = pixi_project(folder, APPTAINER_MANIFEST)
        call("Fetching Apptainer", [pixi, "install", *project], pixi_environment())
        (folder / "installed").touch()
    return folder / ".pixi/envs/default/bin/apptainer"
