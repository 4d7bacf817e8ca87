"""What the workflow's rules ask of an analysis: which files to make, and from which."""

import atexit
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from attobarn.analysis.blinding import fetching, gate, inputs, regression, shares
from attobarn.analysis.data.functions import have_functions
from attobarn.analysis.data.samples import FRACTION, View
from attobarn.analysis.operations import toolkit, vetting
from attobarn.analysis.operations.examples import load_example
from attobarn.analysis.scheduling.jobs import step_jobs
from attobarn.analysis.scheduling.locks import controller_lock, is_cancelled
from attobarn.analysis.scheduling.schedulers import queues
from attobarn.analysis.scheduling.snakemake_process import CONTROLLED
from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import HALT, NOTE, RESULTS, Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.writing import signature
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
        self.remote: list[tuple[str, str]] = []
        with suppress(UsageError):  # A step that needs the files says which entry is wrong.
            self.remote = fetching.remote(analysis)
        self.fetches = fetching.due(analysis, self.remote)
        for mark in self.fetches:
            (analysis.root / mark).unlink(missing_ok=True)
        self.outdated = self._outdated()
        for path in self.outdated:
            with suppress(OSError):  # It is being made anew already.
                os.utime(analysis.root / path, (1, 1))  # Snakemake takes 0 for no time at all.
        for scheduler in queues():
            scheduler.set_up()

    def _outdated(self) -> list[str]:
        """The views and the final note, if they were made from other inputs than today's.

        Snakemake judges by age, which a replaced file need not show, and reads a path as a
        pattern. So it is given no path of the user's, and what is outdated is made to look old.
        """
        analysis, found = self.analysis, []
        with suppress(UsageError, OSError):  # A step that needs a file says what is wrong with it.
            stale = inputs.stale_views(analysis, list(FRACTION), keep=True)
            found += [f"views/{view}.json" for view in stale]
            if (analysis.root / NOTE).exists() and (
                versions.is_due(analysis)
                or signature.byline_changed(analysis)
                or inputs.changes_since(analysis, analysis.phases[-1])
            ):
                found.append(NOTE)
        return found

    def renewing(self, path: str) -> list[str]:
        """An input that is newer than this output, if the output is outdated.

        It is a folder, since Snakemake overlooks a newer file whose content it has seen before.
        """
        return [str(Path(toolkit.COPY).parent)] if path in self.outdated else []

    def shares(self, view: View) -> list[str]:
        """The records of the jobs that write a view's files, if it is due and there is a queue."""
        record, jobs = f"views/{view}.json", 0
        if self.config.profile != "local" and (record in self.outdated or lacking([record])):
            with suppress(UsageError):
                jobs = len(shares.dealt(self.analysis, view))
        return [f"{shares.SHARES}/{view}/{number}.json" for number in range(jobs)]

    def begin(self) -> None:
        """Do for a bare `snakemake` what attobarn's own controller would have done."""
        if CONTROLLED in os.environ:
            return
        held = ExitStack()
        atexit.register(held.close)
        software = held.enter_context(controller_lock(self.analysis, self._check))
        held.enter_context(watching(self._exit_if_cancelled))
        toolkit.upgrade(self.analysis)
        vetting.accept(self.analysis, software)
        if regression.is_unsettled(self.analysis):
            regression.settle(self.analysis)
            raise regression.SentBack("The analysis has gone back to an earlier phase. Run again.")
        (self.analysis.root / HALT).unlink(missing_ok=True)

    def _check(self) -> vetting.Software:
        if earlier := step_jobs(self.analysis):
            raise UsageError(
                f"An earlier controller has left {earlier[0]}. Wait for it, as `attobarn analysis "
                "resume` does, or stop it with `attobarn analysis cancel`."
            )
        return vetting.check(self.analysis)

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
        published += self.fetches
        published += [path for path in self.views(*self.reachable) if path in self.outdated]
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
    def viewing_images(self) -> list[str]:
        """A blinding function runs in the analysis' image."""
        needs_both = have_functions(self.config.samples.values())
        return self.working_images if needs_both else [self.images["tools"]]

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
        return [*self.images.values(), *self.staged, *self.fetches]

    @staticmethod
    def views(*phases: Phase) -> list[str]:
        return list(dict.fromkeys(f"views/{v}.json" for phase in phases for v in phase.views))

    def parting_words(self) -> str:
        if phase := gate.waiting_at(self.analysis):
            return gate.instructions(self.analysis, phase)
        note = self.analysis.root / NOTE
        return f"Results: {self.analysis.root / RESULTS}\nNote: {note}" if note.exists() else ""
