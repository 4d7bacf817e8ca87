"""Stopping an agent when a file of its container changes.

Simulated and auxiliary files are mounted where they lie, and were searched for observed events
only as they were before the step began.
"""

from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import AttobarnError
from attobarn.sandbox.process import CappedOutput, Outcome
from attobarn.sandbox.runner import Runner


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """Not the inode's time of change, which moves when another step links to the file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class Watched(Runner):
    """Runs no command, and gives no command's output, once one of those files has changed."""

    def __init__(self, runner: Runner, analysis: Analysis) -> None:
        self._runner, self._analysis = runner, analysis
        shown = (sample for sample in analysis.config.samples.values() if sample.kind != "data")
        paths = (path for sample in shown for path in sample.resolve(analysis.root).values())
        self._stamps = {path: _stamp(path) for path in paths}

    def _refuse_changes(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise AttobarnError(
                    f"{path} changed while an agent was at work, and has not been searched for "
                    "observed events. To do that, and go on:  "
                    f"{gate.command(self._analysis, 'resume')}"
                )

    def _run(
        self, command: str, output: CappedOutput, stdin: bytes, timeout: float | None
    ) -> Outcome:
        self._refuse_changes()
        outcome = self._runner._run(command, output, stdin, timeout)
        self._refuse_changes()
        return outcome
