"""An export's software: its pixi manifest and lock, and the modules that its steps run."""

import json
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attobarn import __version__
from attobarn.analysis.blinding.mounts import LIBRARY
from attobarn.analysis.data.imports import with_imports
from attobarn.analysis.note.typeset import ASSETS
from attobarn.analysis.state.config import Config
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic
from attobarn.resources import PACKAGE
from attobarn.sandbox.build import MAPPED, NAMES, UNMAPPED, sections
from attobarn.sandbox.cache import plain_temp
from attobarn.sandbox.images import build_image
from attobarn.sandbox.programs import find_pixi, pixi_environment

# The copied modules' package. Under another name, it cannot be mixed up with an installed one.
KIT = "barnkit"
ENTRY = Path(__file__).with_name("rebuild.py")
# These are started or imported by name.
UNIMPORTED = ("analysis/data/reading/view.py", "analysis/data/formats/*.py")
# Only an image needs a C library of its own.
SYSTEM = ("sysroot_linux-64", "kernel-headers_linux-64")
LOCK_SECONDS = 900


def copy_tools(target: Path) -> None:
    entry = ENTRY.resolve()
    start = [entry, *(path for pattern in UNIMPORTED for path in PACKAGE.glob(pattern))]
    for file in with_imports(start, PACKAGE.parent):
        if not file.is_relative_to(PACKAGE):
            continue
        copy = target / (file.name if file == entry else Path(KIT, file.relative_to(PACKAGE)))
        # The note's own words name "the program attobarn", and must stay as they were.
        package = rf"(?<!the program )\b{PACKAGE.name}\b"
        write_atomic(copy, re.sub(package, KIT, file.read_text(encoding="utf-8")))
    credit = f"The modules of attobarn {__version__} that a rebuild needs, under the MIT licence."
    write_atomic(target / KIT / "__init__.py", f'"""{credit}"""\n')
    litter = shutil.ignore_patterns("__pycache__")
    assets = target / KIT / ASSETS.resolve().relative_to(PACKAGE)
    shutil.copytree(ASSETS, assets, ignore=litter, dirs_exist_ok=True)
    shutil.copytree(LIBRARY, target / "lib", ignore=litter)


def images(config: Config) -> dict[str, Path]:
    """The folders of the built images that the export's environments stand for."""
    wanted = {"tools": []} if config.image else {"tools": [], "analysis": config.packages}
    return {name: build_image(name, more).with_suffix("") for name, more in wanted.items()}


def definitions(config: Config) -> dict[str, dict[str, str]]:
    return {n: sections((folder / "image.def").read_text()) for n, folder in images(config).items()}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


def _table(title: str, packages: dict[str, Any]) -> str:
    lines = (
        f"{json.dumps(n)} = {_toml(v)}" for n, v in sorted(packages.items()) if n not in SYSTEM
    )
    return "\n".join([f"[{title}]", *lines])


def _installed(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Every conda and PyPI package of an image, at the version that it holds."""

    def normal(name: str) -> str:
        return re.sub(r"[-_.]+", "-", name).lower()

    conda: dict[str, Any] = {}
    pypi: dict[str, Any] = {}
    for line in (folder / "packages.txt").read_text().splitlines():
        name, _, exact = line.partition("==")
        if name.startswith("pypi:"):
            pypi[normal(name.removeprefix("pypi:"))] = f"=={exact}"
        else:
            number, _, build = exact.partition("=")
            conda[name] = {"version": f"=={number}", "build": build}
    # What came from an address or a repository is not to be had by its version.
    asked = tomllib.loads((folder / "pixi.toml").read_text())["pypi-dependencies"]
    pypi |= {normal(n): v for n, v in asked.items() if isinstance(v, dict) and "version" not in v}
    return conda, pypi


def dependencies(config: Config, shipped_pins: dict[str, Any]) -> str:
    """The tables of pixi.toml that name packages."""
    folders = images(config)
    tools = tomllib.loads((folders["tools"] / "pixi.toml").read_text())
    conda = tools["dependencies"]
    if config.image:
        conda["apptainer"] = shipped_pins["dependencies"]["apptainer"]
    pypi = {name: shipped_pins["pypi-dependencies"][name] for name in ("jinja2", "snakemake")}
    tables = [
        _table("dependencies", conda),
        _table("pypi-dependencies", tools["pypi-dependencies"] | pypi),
    ]
    if not config.image:
        conda, pypi = _installed(folders["analysis"])
        tables += [
            '[environments]\nanalysis = { features = ["analysis"], no-default-feature = true }',
            "# Every package of the image in which the original ran.\n"
            + _table("feature.analysis.dependencies", conda),
            _table("feature.analysis.pypi-dependencies", pypi),
        ]
    return "\n\n".join(tables)


def pypi_map(config: Config, folder: Path) -> str:
    """The line of pixi.toml that says which conda packages stand for those of PyPI."""
    if not config.packages or not (names := images(config)["analysis"] / NAMES).is_file():
        return UNMAPPED
    shutil.copy(names, folder)
    return MAPPED


def lock(folder: Path, notify: Callable[[str], None]) -> None:
    """pixi installs a Python to do this, which fails in some folders; hence a plain one."""
    notify("Writing pixi.lock, which needs the network.")
    with tempfile.TemporaryDirectory(prefix="attobarn-", dir=plain_temp()) as temporary:
        manifest = Path(shutil.copy(folder / "pixi.toml", temporary))
        for names in folder.glob(NAMES):
            shutil.copy(names, temporary)
        try:
            subprocess.run(
                [find_pixi(), "lock", "--manifest-path", manifest],
                env=pixi_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=LOCK_SECONDS,
                check=True,
            )
            shutil.copy(manifest.with_suffix(".lock"), folder)
        except (AttobarnError, subprocess.SubprocessError) as error:
            said = getattr(error, "stderr", None)
            cause = said.decode(errors="replace")[-1000:].strip() if said else error
            notify(f"warning: there is no pixi.lock. Run `pixi lock` in the export. {cause}")
