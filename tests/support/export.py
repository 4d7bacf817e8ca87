"""Exporting an analysis and rebuilding it.

A stand-in for pixi saves an installation: it answers with the built images and this Python, which
hold the same packages. A user who was given the real one keeps that.
"""

import os
import shlex
import sys
import warnings
from pathlib import Path

from attobarn.sandbox.cache import built_root
from attobarn.sandbox.images import image_path
from attobarn.sandbox.programs import find_pixi

STAND_IN = """#!/usr/bin/env bash
case "$*" in
    lock*) echo "A stand-in's lock." > "$(dirname "$3")/pixi.lock" ;;
    "run all") eval "exec {python} -m $(sed -n 's/^all = "\\(.*\\)"$/\\1/p' pixi.toml)" ;;
    *"-e default printenv CONDA_PREFIX") echo {tools} ;;
    *"-e analysis printenv CONDA_PREFIX") echo {analysis} ;;
    *) until [[ $1 == python ]]; do shift || exit; done; shift; exec {python} "$@" ;;
esac
"""


def pixi_for(user, *, real=False):
    """A folder that holds pixi, and an attobarn that cannot be imported."""
    folder = user.folder / "bin"
    if not folder.exists():
        folder.mkdir()
        (folder / "attobarn.py").write_text("raise ImportError('an export imported attobarn')")
        if real:
            (folder / "pixi").symlink_to(find_pixi())
        else:
            paths = {n: built_root(image_path(n)) / "opt/env" for n in ("tools", "analysis")}
            words = {
                n: shlex.quote(str(p)) for n, p in (paths | {"python": sys.executable}).items()
            }
            (folder / "pixi").write_text(STAND_IN.format(**words))
            (folder / "pixi").chmod(0o755)
    return folder


def export(user, root, target, *more, **options):
    env = user.env | {"PIXI_EXE": str(pixi_for(user) / "pixi")}
    where = ["-n", root.name, "--base-dir", root.parent, "--to", target]
    return user.attobarn("export", *where, *more, env=env, **options)


def rebuild(user, folder, **options):
    """`pixi run all`, with nothing of this installation on PATH, and no key."""
    own = ("PIXI_", "CONDA_", "PYTHON", "OPENAI_", "ATTOBARN_", "COVERAGE_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    tools = pixi_for(user)
    env |= {"PATH": f"{tools}:/usr/bin:/bin", "PYTHONPATH": str(tools)}
    return user.call(tools / "pixi", "run", "all", cwd=folder, env=env, **options)


def hepdata_problems(path: Path):
    """What HEPData's own validator says of a folder or an archive."""
    with warnings.catch_warnings(action="ignore"):  # It uses what jsonschema has deprecated.
        from hepdata_validator.full_submission_validator import FullSubmissionValidator

        validator = FullSubmissionValidator()
        valid = validator.validate(**{"directory" if path.is_dir() else "archive": str(path)})
    said = [note.message for notes in validator.get_messages().values() for note in notes]
    return said or ([] if valid else ["not valid"])
