"""A controller as a batch job: submitting it, handing over at its time limit, and cancelling it."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from attobarn.analysis.scheduling import jobs, ledger, notices
from attobarn.analysis.scheduling.locks import (
    CANCEL,
    controller_lock,
    is_cancelled,
    running_controller,
)
from attobarn.analysis.scheduling.schedulers import SCHEDULERS, own_scheduler, queues, site_executor
from attobarn.analysis.scheduling.schedulers.base import Scheduler, Submission
from attobarn.analysis.scheduling.workflow_profile import WorkflowProfile, find_profile
from attobarn.analysis.state.folder import Analysis, load_if_there
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Submitted
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import SILENCE_SECONDS, write_atomic
from attobarn.hpc.errors import QueueFull, ServiceError
from attobarn.models import keys

# Set by a job script that holds nothing but a controller, and so may be run again.
VARIABLE = "ATTOBARN_BATCH"
LOG = "logs/controller.log"
ASK_SECONDS = 30
ROOM_SECONDS = 15
MARGIN_SECONDS = 120
MAX_RESTARTS = 200


def is_batch() -> bool:
    return bool(os.environ.get(VARIABLE) and own_scheduler())


def restarts() -> int:
    """How often this controller's job has been requeued."""
    scheduler = own_scheduler()
    return scheduler.restarts() if scheduler and is_batch() else 0


def was_submitted(analysis: Analysis) -> bool:
    """Whether this process is the controller's job that the analysis has on record."""
    if not (scheduler := own_scheduler()):
        return False
    record = load_if_there(analysis.root / scheduler.controller_record, Submitted)
    return record is not None and record.job.partition("@")[0] == scheduler.own_job()


class TimeLimit:
    """That of this controller's job. Outside such a job it is never near."""

    def __init__(self, analysis: Analysis) -> None:
        self._scheduler = own_scheduler() if is_batch() and restarts() < MAX_RESTARTS else None
        self._next_question = 0.0
        self._end = float("inf")
        self._margin: float | None = None
        if self._scheduler:
            jobs.remember(analysis, self._scheduler, str(self._scheduler.own_job()))

    def is_near(self) -> bool:
        """The limit is asked for again and again, since it can be changed."""
        now = time.monotonic()
        if self._scheduler and now > self._next_question:
            self._next_question = now + ASK_SECONDS
            with suppress(ServiceError):
                for job in self._scheduler.live_jobs():
                    if job.id == self._scheduler.own_job() and job.seconds_left is not None:
                        self._margin = self._margin or min(MARGIN_SECONDS, job.seconds_left / 4)
                        self._end = now + job.seconds_left - self._margin
        return now > self._end

    def hand_over(self) -> None:
        assert self._scheduler
        try:
            self._scheduler.hand_over()
        except ServiceError as error:
            raise AttobarnError(f"Cannot hand over: {error} Submit the controller anew.") from None


def leave(analysis: Analysis) -> None:
    """Clear up after a controller that has no successor."""
    if was_submitted(analysis) and analysis.config.notify:
        notices.stand_down(analysis)
    for scheduler in queues():
        (analysis.root / scheduler.controller_record).unlink(missing_ok=True)
    keys.withdraw_keys(analysis.root)


def queue_for(profile: WorkflowProfile) -> Scheduler:
    """Where --submit puts the controller. With local steps, the whole analysis is one job."""
    scheduler = SCHEDULERS[site_executor()] if profile.scheduler.is_local else profile.scheduler
    if not scheduler.has_queue:
        raise UsageError(
            f"--submit cannot queue the controller with the executor {profile.executor}. "
            "Leave it out: the controller then runs here, and the steps are still jobs."
        )
    if problem := scheduler.problem():
        raise UsageError(f"--submit needs {problem}. Leave it out to run on this machine.")
    return scheduler


def _when_there_is_room(
    analysis: Analysis, scheduler: Scheduler, job: Submission, notify: Callable[[str], None]
) -> str:
    told = None
    while not is_cancelled(analysis):
        try:
            return scheduler.submit(job)
        except QueueFull as error:
            if told != (told := f"{error} The controller waits here for that."):
                notify(told)
        deadline = time.monotonic() + ROOM_SECONDS
        while time.monotonic() < deadline and not is_cancelled(analysis):
            time.sleep(0.2)
    raise AttobarnError("The analysis was cancelled before its controller was queued.")


def submit(analysis: Analysis, until: Phase | None, notify: Callable[[str], None]) -> None:
    root = analysis.root.absolute()
    profile = find_profile(analysis.config.profile, root)
    scheduler, resources = queue_for(profile), profile.resources("controller")
    asked = notices.watched(analysis, resources) if scheduler is SCHEDULERS["slurm"] else resources
    command = [sys.executable, "-m", "attobarn", "analysis", "resume", "--name", root.name]
    command += ["--base-dir", str(root.parent), "--profile", analysis.config.profile]
    command += ["--until", until.id] if until else []
    with controller_lock(analysis):
        env = keys.keyless_environment(analysis.config.all_models, root) | {VARIABLE: "1"}
        job = Submission(
            f"attobarn-{root.name}", command, asked, root, root / LOG, env, profile.settings
        )
        try:
            jobs.remember(
                analysis, scheduler, _when_there_is_room(analysis, scheduler, job, notify)
            )
        except (AttobarnError, KeyboardInterrupt):
            leave(analysis)
            raise


def cancel(analysis: Analysis) -> list[str]:
    """Stop the controller, wherever it runs, and then its jobs. Return what was stopped."""
    stopped = [str(job) for job in jobs.jobs_of(analysis)]
    if holder := running_controller(analysis):
        stopped.insert(0, f"The controller, {holder}")
        write_atomic(analysis.root / CANCEL, "")
    deadline = time.monotonic() + SILENCE_SECONDS
    while (holder := running_controller(analysis)) and time.monotonic() < deadline:
        time.sleep(0.2)
    ledger.dismiss(analysis.root)
    for scheduler in queues():
        if left := jobs.jobs_in(scheduler, analysis):
            scheduler.cancel([job.id for job in left])
    if holder:
        raise AttobarnError(f"The controller, {holder}, has not stopped. End it there.")
    leave(analysis)
    return stopped
