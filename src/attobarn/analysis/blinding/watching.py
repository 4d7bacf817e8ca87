"""Stopping an agent when a file of its container changes.

Simulated and auxiliary files are mounted where they lie, and were searched for observed events
only as they were before the step began.
"""

from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.checksums import but_for_links, stamp_of
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import AttobarnError
from attobarn.sandbox.process import CappedOutput, Outcome
from attobarn.sandbox.runner import Runner


class Watched(Runner):
    """Runs no command, and gives no command's output, once one of those files has changed."""

    def __init__(self, runner: Runner, analysis: Analysis) -> None:
        self._runner, self._analysis = runner, analysis
        shown = (sample for sample in analysis.config.samples.values() if sample.kind != "data")
        paths = (path for sample in shown for path in sample.resolve(analysis.root).values())
        self._stamps = {path: stamp_of(path, path.stat()) for path in paths}

    def _refuse_changes(self) -> None:
        for path, stamp in self._stamps.items():
            now = stamp_of(path, path.stat()) if path.exists() else ""
            if but_for_links(now) != but_for_links(stamp):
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
