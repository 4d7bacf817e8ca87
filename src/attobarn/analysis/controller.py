"""The controller: it runs Snakemake on an analysis, watches over it, and passes on its progress."""

import glob
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from attobarn.analysis.blinding import regression
from attobarn.analysis.scheduling import batch, jobs, ledger, notices
from attobarn.analysis.scheduling.display import Display
from attobarn.analysis.scheduling.locks import controller_lock, is_cancelled
from attobarn.analysis.scheduling.snakemake_process import SnakemakeProcess
from attobarn.analysis.scheduling.status import Status, status_of
from attobarn.analysis.scheduling.workflow_profile import WorkflowProfile, find_profile
from attobarn.analysis.state.folder import HALT, PROGRESS, Analysis, load_if_there
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress.events import LOGGED, Event, Kind, Reader, Step, append
from attobarn.analysis.state.records import Halt
from attobarn.errors import AttobarnError
from attobarn.files import NO_SPACE, save
from attobarn.hpc.errors import ServiceError
from attobarn.models import keys

PREPARE = "prepare"
POLL_SECONDS = 0.2
QUEUE_SECONDS = 15


class HandedOver(Exception):
    """The controller's job is back in the queue."""


class Cancelled(AttobarnError):
    exit_status = 130


def snakemake_environment(analysis: Analysis, profile: WorkflowProfile) -> dict[str, str]:
    """An executor may copy this into its jobs, so it holds no key."""
    if profile.scheduler.is_local:
        # Nothing is copied here. A file would put on disk a key that the user kept off it, would
        # outlast a `kill -9`, and would need a home folder that can be written.
        return dict(os.environ)
    return keys.keyless_environment(analysis.config.all_models, analysis.root)


def _no_pattern(folder: Path, root: Path) -> str:
    """Snakemake reads a profile's path as a glob. From `root` it is free of the folders above."""
    if glob.escape(str(folder)) == str(folder):
        return str(folder)
    return os.path.relpath(folder.resolve(), root.resolve())


class Controller:
    def __init__(self, analysis: Analysis, profile: WorkflowProfile, display: Display) -> None:
        self.analysis, self.profile = analysis, profile
        self.display, self.events = display, Reader(analysis.root)
        self.lacks_space = False
        self.time_limit = batch.TimeLimit(analysis)
        self.snakemake: SnakemakeProcess | None = None

    def _say(self, kind: Kind, message: str = "", about: str = "jobs") -> None:
        """Straight to the display, since the disk may be full."""
        event = Event(kind=kind, step=Step(id=about), where="controller", message=message)
        if kind in LOGGED:
            append(self.analysis.root / PROGRESS, event.line)
        self.display.show([event])

    def _attend(self) -> None:
        """What is done at every pause."""
        self.display.show(self.events.read())
        if self.events.lacks_space() != self.lacks_space:
            self.lacks_space = not self.lacks_space
            self._say("notice" if self.lacks_space else "ended", NO_SPACE, "space")
        if is_cancelled(self.analysis):
            raise Cancelled("The analysis was cancelled. Resume goes on from here.")
        if self.time_limit.is_near():
            if self.snakemake:
                self.snakemake.kill()
            self._say(
                "warning",
                "This job's time is nearly up. It is requeued, and its steps' jobs go on.",
            )
            self.time_limit.hand_over()
            raise HandedOver

    def _live_jobs(self) -> str:
        """The ids of the steps' jobs, or why they are not known. Empty if there are none."""
        try:
            return ", ".join(job.id for job in jobs.step_jobs(self.analysis))
        except ServiceError as error:
            return f"they are not known, since {error}"

    def await_earlier_jobs(self) -> None:
        """Jobs that outlived their controller keep their work and their place in the queue."""
        pause, told = 1.0, None
        while names := self._live_jobs():
            if names != told:
                self._say("notice", f"waiting for the jobs of an earlier controller: {names}")
            told, pause = names, min(pause * 1.5, QUEUE_SECONDS)
            for _ in range(int(pause / POLL_SECONDS)):
                self._attend()
                time.sleep(POLL_SECONDS)
        ledger.dismiss(self.analysis.root)
        self._say("ended")

    def _watch(self, snakemake: SnakemakeProcess) -> int:
        while (status := snakemake.wait(POLL_SECONDS)) is None:
            self._attend()
        self._attend()
        return status

    def run(self, options: Sequence[str]) -> None:
        root, status = self.analysis.root, None
        env = snakemake_environment(self.analysis, self.profile)
        # The executor is named, or $SNAKEMAKE_PROFILE could send a local run's keys to a queue.
        chosen = ["--executor", self.profile.executor]
        chosen += ["--workflow-profile", _no_pattern(self.profile.folder, root)]
        while status is None:
            if PREPARE not in options:
                self.await_earlier_jobs()
            regression.settle(self.analysis)
            (root / HALT).unlink(missing_ok=True)
            self.snakemake = snakemake = SnakemakeProcess(root, [*chosen, *options], env)
            try:
                status = self._watch(snakemake)
            except (KeyboardInterrupt, Cancelled):
                snakemake.interrupt()
                raise
            finally:
                snakemake.kill()
            if status and (halt := load_if_there(root / HALT, Halt)):
                status = None if halt.exit_status == regression.SentBack.exit_status else status
        if status and not (root / HALT).exists():
            scheduler = self.profile.scheduler
            cure = f"Resume when {scheduler.name} answers, or with --profile local to run here."
            jobs.ask(scheduler.live_jobs, cure=cure)
            raise AttobarnError(
                f"Snakemake failed. The end of {snakemake.log}:\n{snakemake.last_words}"
            )


def drive(
    analysis: Analysis,
    *,
    until: Phase | None,
    notify: Callable[[str], None],
    prepare: bool = False,
) -> Status:
    """Run until the analysis is done, waits or halts; with `prepare`, only what needs a network."""
    profile = find_profile("local" if prepare else analysis.config.profile, analysis.root)
    options = [PREPARE] if prepare else ["--until", f"phase{until.id}"] if until else []
    return run_snakemake(analysis, profile, options, notify)


def run_snakemake(
    analysis: Analysis,
    profile: WorkflowProfile,
    options: Sequence[str],
    notify: Callable[[str], None],
) -> Status:
    """Run Snakemake with these options. `notify` gets a line for each step, or is a display."""
    root = analysis.root
    display = notify if isinstance(notify, Display) else Display(notify)
    with controller_lock(analysis):
        notices.check(analysis)
        try:
            with display.following(analysis):
                Controller(analysis, profile, display).run(options)
        except HandedOver:
            return status_of(Analysis(root))
        except BaseException as error:
            if isinstance(error, Exception) and not isinstance(error, Cancelled):
                notices.announce(analysis, failed=True)
            if isinstance(error, AttobarnError):
                halt = Halt(step="controller", message=str(error), exit_status=error.exit_status)
                save(root / HALT, halt)
            # A job that is interrupted may be requeued, and then needs its keys.
            if not (isinstance(error, KeyboardInterrupt) and batch.is_batch()):
                batch.leave(analysis)
            raise
        if PREPARE not in options or (root / HALT).exists():
            notices.announce(analysis)
        batch.leave(analysis)
    return status_of(Analysis(root))
