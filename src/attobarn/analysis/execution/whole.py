"""A whole run of the code: the main script, and then its diagnostics."""

import dataclasses
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from attobarn.analysis.execution import diagnostics
from attobarn.analysis.execution.diagnostics import MAIN
from attobarn.analysis.execution.script import MAX_OUTPUT_BYTES, run_script
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.frozen import DIAGNOSTICS, has_diagnostics
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.sandbox import ROOT, Mount, Sandbox

OWN_SUFFIXES = (".json", ".md", ".pdf", ".bib")


def _clear_the_way(target: Path) -> list[str]:
    """Remove what would stand where the program puts its own files, beside the outputs."""
    problems = []
    for path in sorted(target.iterdir()):
        if path.is_dir() and path.suffix in OWN_SUFFIXES:
            shutil.rmtree(path)
            problems.append(f"The output {path.name!a} is a folder with a file's name. Rename it.")
        elif path.name == "figures" and not path.is_dir():
            path.unlink()
            problems.append("The output 'figures' must be a folder. Let barn.figure make it.")
    (target / diagnostics.LIST).unlink(missing_ok=True)
    return problems


def run_whole(
    analysis: Analysis,
    code: Path,
    sandbox_in: Callable[[Path], Sandbox],
    target: Path,
    main: Path | None = None,
) -> tuple[Outputs, list[str], list[str]]:
    """The records that it left in `target`, what went wrong, and the records that are invalid.

    `main` holds the outputs of a sound run of the main script, which is then not made again.
    """
    problems = []
    if main:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(main, target)
    else:
        problems = run_script(analysis, code, "", sandbox_in, target, MAX_OUTPUT_BYTES)
        problems += _clear_the_way(target)
    outputs, invalid = read_outputs(target)
    if problems or invalid or not has_diagnostics(code):
        return outputs, problems, invalid

    def beside(work: Path) -> Sandbox:
        usual = sandbox_in(work)
        return dataclasses.replace(usual, mounts=[*usual.mounts, Mount(target, f"{ROOT}/{MAIN}")])

    with tempfile.TemporaryDirectory(prefix=".run-", dir=target.parent) as temporary:
        made = Path(temporary, "out")
        problems = run_script(analysis, code, DIAGNOSTICS, beside, made, MAX_OUTPUT_BYTES)
        invalid = [] if problems else diagnostics.add_to(target, made, analysis.config.results)
    return read_outputs(target)[0], problems, invalid
