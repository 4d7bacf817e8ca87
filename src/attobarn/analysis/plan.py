"""What the workflow's rules ask of an analysis: which files to make, and from which."""

import atexit
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.blinding.views import fetched_files
from attobarn.analysis.data.samples import View
from attobarn.analysis.operations import supply, toolkit
from attobarn.analysis.operations.examples import load_example
from attobarn.analysis.scheduling.jobs import step_jobs
from attobarn.analysis.scheduling.locks import controller_lock, is_cancelled
from attobarn.analysis.scheduling.schedulers import queues
from attobarn.analysis.scheduling.snakemake_process import CONTROLLED
from attobarn.analysis.state.folder import HALT, NOTE, RESULTS, Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.errors import UsageError
from attobarn.files import watching
from attobarn.sandbox.images import image_path


def lacking(paths: Iterable[str]) -> list[str]:
    """The paths that do not exist: inputs whose age must not matter.

    Snakemake's `ancient` will not do. When it rebuilds such an input, it skips all that follows.
    """
    return [path for path in paths if not Path(path).exists()]


class Plan:
    """Paths are relative to the analysis' folder, where Snakemake works."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.config = analysis.config
        self.example = load_example(self.config.example) if self.config.example else None
        self.remote = fetched_files(analysis)
        for scheduler in queues():
            scheduler.set_up()

    def begin(self) -> None:
        """Do for a bare `snakemake` what attobarn's own controller would have done."""
        if CONTROLLED in os.environ:
            return
        held = ExitStack()
        atexit.register(held.close)
        held.enter_context(controller_lock(self.analysis))
        held.enter_context(watching(self._exit_if_cancelled))
        if earlier := step_jobs(self.analysis):
            raise UsageError(
                f"An earlier controller has left {earlier[0]}. Wait for it, as `attobarn analysis "
                "resume` does, or stop it with `attobarn analysis cancel`."
            )
        toolkit.upgrade(self.analysis)
        if regression.is_unsettled(self.analysis):
            regression.settle(self.analysis)
            raise regression.SentBack("The analysis has gone back to an earlier phase. Run again.")
        supply.refuse_edits(self.analysis)
        (self.analysis.root / HALT).unlink(missing_ok=True)

    def _exit_if_cancelled(self) -> None:
        if is_cancelled(self.analysis):
            os._exit(1)

    @property
    def reachable(self) -> Sequence[Phase]:
        """The phases up to the first gate that nobody has opened."""
        closed = gate.first_closed(self.analysis)
        return closed.so_far if closed else self.analysis.phases

    @property
    def targets(self) -> list[str]:
        published = [path for phase in self.reachable for path in self.published(phase)]
        published += lacking(self.remote)
        return published if gate.first_closed(self.analysis) else [*published, RESULTS, NOTE]

    def published(self, phase: Phase) -> list[str]:
        names = [phase.artifact, "results.json", *([f"{phase.note}.pdf"] if phase.has_note else [])]
        return [f"{phase.folder}/passed.json", *(f"{phase.folder}/outputs/{n}" for n in names)]

    def published_before(self, phase: Phase) -> list[str]:
        return [path for earlier in phase.earlier for path in self.published(earlier)]

    def needs(self, phase: Phase) -> list[str]:
        """What must be made, or brought up to date, before any work in this phase."""
        return [*lacking([*self.working_images, *self.published_before(phase)]), *self.views(phase)]

    @property
    def images(self) -> dict[str, str]:
        """The images that rules build, by name."""
        names = {"tools": (), "analysis": tuple(self.config.packages)}
        if self.config.image:
            del names["analysis"]
        if self.example and self.example.prepare:
            names.setdefault(self.example.prepare.image, ())
        if self.remote:
            names["fetch"] = ()
        return {name: str(image_path(name, packages)) for name, packages in names.items()}

    @property
    def working_images(self) -> list[str]:
        return [path for name, path in self.images.items() if name in ("tools", "analysis")]

    @property
    def staged(self) -> list[str]:
        """An example's files."""
        files = [*self.example.downloads, *self.example.generated] if self.example else []
        return [f"resources/{file}" for file in files]

    @property
    def staging_images(self) -> list[str]:
        prepare = self.example and self.example.prepare
        return lacking([self.images[prepare.image]]) if prepare else []

    @property
    def fetched(self) -> list[str]:
        return [*self.images.values(), *self.staged, *self.remote]

    def raw_files(self) -> list[str]:
        if self.example:
            return self.staged
        root = self.analysis.root
        try:
            found = [sample.resolve(root, fetched=False) for sample in self.config.samples.values()]
        except UsageError:
            return []  # A step that needs the files says which one is missing.
        copies = {(root / path).resolve(): path for path in self.remote}
        return [copies.get(path, str(path)) for files in found for path in files.values()]

    @staticmethod
    def views(phase: Phase) -> list[str]:
        shown: list[View] = ["blinded", phase.view or "full"]
        return [f"views/{view}.json" for view in dict.fromkeys(shown)]

    def parting_words(self) -> str:
        if phase := gate.waiting_at(self.analysis):
            return gate.instructions(self.analysis, phase)
        note = self.analysis.root / NOTE
        return f"Results: {self.analysis.root / RESULTS}\nNote: {note}" if note.exists() else ""
