"""What an image holds, in a few words for the agents that work in it."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path

from attobarn.files import few
from attobarn.resources import shipped
from attobarn.sandbox import Sandbox
from attobarn.sandbox.cache import built_root

MAX_NAMED = 40
# Every image has these, and nobody needs telling.
BASIC = {
    *("bash", "coreutils", "diffutils", "findutils", "gawk", "grep", "libstdcxx", "sed"),
    *("sysroot-linux-64", "pip", "setuptools", "wheel", "pydantic", "pyyaml"),
}
# In a user's own image these are named first, and then whatever no other package has brought in.
WANTED = (
    *("numpy", "scipy", "pandas", "matplotlib", "uproot", "awkward", "hist", "vector", "mplhep"),
    *("iminuit", "pyhf", "coffea", "numba", "scikit-learn", "xgboost", "torch", "tensorflow"),
)
PROGRAMS = ("python", "python3", "root", "combine", "g++", "gfortran", "Rscript", "julia")
# Agents take these for granted.
USUAL = ("tar", "gzip", "unzip", "git", "make", "gcc", "file", "which")
MARK = "attobarn-software: "
PROBE = f"""
import importlib.metadata as m, importlib.util as u, json, platform, re
name = lambda text: re.sub("[-_.]+", "-", re.match(r"[\\w.-]*", text or "")[0]).lower()
found = list(m.distributions())
versions = {{name(d.metadata["Name"]): d.version or "" for d in found}}
brought = {{name(each) for d in found for each in d.requires or () if "extra" not in each}}
own = [each for each in {WANTED} if each in versions] + sorted(set(versions) - brought)
first = dict(python=platform.python_version(), **dict(PyROOT="") if u.find_spec("ROOT") else {{}})
print("{MARK}" + json.dumps({{**first, **{{each: versions[each] for each in own}}}}))
"""


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _listed(versions: Mapping[str, str]) -> str:
    short = {name: ".".join(version.split(".")[:2]) for name, version in versions.items()}
    named = [f"{name} {short[name]}"[:60].strip() for name in short if name and name not in BASIC]
    return few(named, MAX_NAMED)


def _built(folder: Path) -> str:
    """What was asked for, at the versions that were installed."""
    manifest = tomllib.loads((folder / "pixi.toml").read_text())
    lines = re.findall(r"(?m)^(?:pypi:)?(.+?)==([^=\n]+)", (folder / "packages.txt").read_text())
    installed = {_normal(name).removesuffix("-base"): version for name, version in lines}
    # A usual package has no pin of its own if an extra one has brought it.
    usual = tomllib.loads((shipped("containers") / "analysis.toml").read_text())
    tables = manifest["dependencies"], manifest["pypi-dependencies"], usual["pypi-dependencies"]
    asked = (_normal(name) for table in tables for name in table)
    named = _listed({name: installed[name] for name in asked if name in installed})
    return f"{named}; /opt/packages.txt lists all"


def _probed(sandbox: Sandbox) -> str:
    names = (*PROGRAMS, *USUAL)
    look = f"for each in {' '.join(names)}; do command -v $each >/dev/null && echo $each; done"
    python = f'"$(command -v python3 || echo python)" -c {shlex.quote(PROBE)} 2>/dev/null'
    said = sandbox.capture(f"{look}; {python}")[1].decode(errors="replace").splitlines()
    found = [_listed(json.loads(line.removeprefix(MARK))) for line in said if line.startswith(MARK)]
    programs = ", ".join(["bash", *(each for each in names if each in said)])
    return "; ".join([*found, f"the programs {programs}"])


def described(sandbox: Sandbox) -> str:
    """A paragraph of the system prompt. If the image is missing, the first command says so."""
    if not sandbox.image.exists():
        return ""
    root = built_root(sandbox.image)
    if root is None:
        return f"Your container has {_probed(Sandbox(sandbox.image, engine=sandbox.engine))}.\n\n"
    lacking = ", ".join(name for name in USUAL if not os.path.lexists(root / "opt/env/bin" / name))
    shell = "The shell has coreutils, find, diff, grep, sed and awk"
    shell += f", but no {lacking}: open archives with Python" if lacking else ""
    held = _built(root.parent)
    if "uproot " in held and "awkward-pandas" not in held:
        held += '. In uproot, use library="np" or "ak": "pd" fails on strings and lists'
    return f"Your container has {held}. {shell}.\n\n"
