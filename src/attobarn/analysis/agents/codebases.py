"""The indexes of an analysis' codebases, and the agents' tools for them.

Both run in a container that holds the source and the indexes, and neither data nor a network.
"""

import hashlib
import json
import shlex
from pathlib import Path
from typing import Any

from attobarn.agent.output import shorten
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.analysis.blinding.views import check_samples
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.settings.codebases import Codebase
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic
from attobarn.index.agent import read_only_tools
from attobarn.index.store.schema import fingerprint
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.images import image_path

FOLDER = "codebases"
BUILT = "built.json"
BUILD_SECONDS = 3600
PROGRAM = ("python", "-P", "-m", "attobarn.index")
CUT = "\nThe answer is too long to show whole. Ask for less, or for a part of it."


def _image(analysis: Analysis) -> Path:
    """Folders alone need nothing of the analysis' image, which may have no Python."""
    installed = any(codebase.path is None for codebase in analysis.config.codebases)
    return analysis.image if installed else image_path("tools")


def indexes(analysis: Analysis) -> dict[str, str]:
    """The file that marks each index as built. Its folder is named after all that shapes it."""

    def mark(codebase: Codebase) -> str:
        shape = (codebase.model_dump(), _image(analysis), analysis.config.sandbox, fingerprint())
        digest = hashlib.sha256(repr(shape).encode()).hexdigest()
        return f"{FOLDER}/{codebase.name}-{digest[:12]}/{BUILT}"

    return {codebase.name: mark(codebase) for codebase in analysis.config.codebases}


def _source(analysis: Analysis, codebase: Codebase) -> list[Mount]:
    if codebase.path is None:
        return []
    folder = analysis.path(codebase.path).resolve()
    # The folder keeps its name, which may be that of a Python package.
    return [Mount(folder, f"{ROOT}/source/{codebase.name}/{folder.name}")]


def _index(analysis: Analysis, name: str, *, writable: bool = False) -> Mount:
    folder = (analysis.root / indexes(analysis)[name]).parent
    return Mount(folder, f"{ROOT}/index/{name}", writable)


def _sandbox(analysis: Analysis, mounts: list[Mount]) -> Sandbox:
    mounts = [Mount(PACKAGE, f"{ROOT}/lib/attobarn"), *mounts]
    env = {"PYTHONPATH": f"{ROOT}/lib"}
    return Sandbox(_image(analysis), mounts, env, engine=analysis.config.sandbox)


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def build_index(analysis: Analysis, name: str) -> None:
    codebase = next(each for each in analysis.config.codebases if each.name == name)
    index, source = _index(analysis, name, writable=True), _source(analysis, codebase)
    index.source.mkdir(parents=True, exist_ok=True)
    words = [*PROGRAM, "build", index.target, name]
    words += [word for mount in source for word in ("--path", mount.target)]
    words += [f"--exclude={glob}" for glob in codebase.exclude]
    words += [f"--recipe={codebase.recipe}"] if codebase.recipe else []
    words += [f"--version={codebase.version}"] if codebase.version else []
    sandbox = _sandbox(analysis, [index, *source])
    outcome, output = sandbox.capture(shlex.join(words), timeout=BUILD_SECONDS)
    said = _last_line(output)
    if outcome.status:
        cause = said.removeprefix("error: ") or f"status {outcome.status}"
        if analysis.config.image and not said.startswith("error: "):
            cause += " (a package is indexed in your own image, which needs Python 3.12 for it)"
        raise AttobarnError(f"Cannot index {name}: {cause}. See `codebases` in analysis.yaml.")
    facts = json.loads(said)
    write_atomic(index.source / BUILT, json.dumps({"format": 1, **facts}, indent=1) + "\n")
    sizes = f"{facts['n_files']} files, {facts['n_symbols']} symbols"
    report(analysis, "index", f"indexed {facts['id']}: {sizes}")


def codebase_tools(analysis: Analysis) -> list[Tool]:
    config = analysis.config
    if not config.codebases:
        return []
    if any(codebase.path for codebase in config.codebases):
        check_samples(config, analysis.root)  # No folder may lead to the observed data.
    for name, mark in indexes(analysis).items():
        if not (analysis.root / mark).exists():  # A discussion has no rule before it.
            build_index(analysis, name)
    built = [_index(analysis, codebase.name) for codebase in config.codebases]
    sources = [mount for codebase in config.codebases for mount in _source(analysis, codebase)]
    sandbox = _sandbox(analysis, [*built, *sources])

    def call(name: str, arguments: dict[str, Any]) -> str:
        outcome, output = sandbox.capture(
            shlex.join([*PROGRAM, "call", name, *(mount.target for mount in built)]),
            stdin=json.dumps(arguments).encode(),
            timeout=config.command_timeout,
        )
        if outcome.timed_out:
            raise ToolError(f"No answer came in {config.command_timeout:g} s. Ask for less.")
        text = output.decode(errors="replace").strip()
        if outcome.status:
            raise ToolError(shorten(text.removeprefix("error: "), config.output_limit))
        return shorten(text, config.output_limit) + CUT * (len(text) > config.output_limit)

    return [tool(function, read_only=True) for function in read_only_tools(call)]
