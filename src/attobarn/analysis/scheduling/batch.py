"""A controller as a Slurm job: submitting it, handing over at its time limit, and cancelling it."""

import os
import signal
import sys
import time
from contextlib import suppress

from attobarn.analysis.scheduling import jobs
from attobarn.analysis.scheduling.locks import CANCEL, SILENCE_SECONDS, Control, running_controller
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.errors import AttobarnError
from attobarn.files import write_atomic
from attobarn.hpc import slurm
from attobarn.models import keys

# Set by a job script that holds nothing but a controller, and so may be run again.
VARIABLE = "ATTOBARN_BATCH"
LOG = "logs/controller.log"
ASK_SECONDS = 30
MARGIN_SECONDS = 120
MAX_RESTARTS = 200


def is_batch() -> bool:
    return bool(os.environ.get(VARIABLE) and slurm.own_job())


def restarts() -> int:
    """How often this controller's job has been requeued."""
    return int(os.environ.get("SLURM_RESTART_COUNT", 0)) if is_batch() else 0


class Shift:
    """The time for which this controller's job runs. Outside such a job it never ends."""

    def __init__(self, analysis: Analysis) -> None:
        self._job = slurm.own_job() if is_batch() and restarts() < MAX_RESTARTS else None
        self._next_question = 0.0
        self._end = float("inf")
        self._margin: float | None = None
        if self._job:
            jobs.remember(analysis, self._job)

    def is_ending(self) -> bool:
        """The limit is asked for again and again, since it can be changed."""
        now = time.monotonic()
        if self._job and now > self._next_question:
            self._next_question = now + ASK_SECONDS
            with suppress(slurm.SlurmError):
                for job in slurm.live_jobs():
                    if job.id == self._job and (left := job.seconds_left) is not None:
                        self._margin = self._margin or min(MARGIN_SECONDS, left / 4)
                        self._end = now + left - self._margin
        return now > self._end

    def hand_over(self) -> None:
        # Slurm ends a requeued job with SIGTERM, which is here no reason to cancel anything.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            slurm.call("scontrol", "requeue", str(self._job))
        except slurm.SlurmError as error:
            raise AttobarnError(f"Cannot hand over: {error} Submit the controller anew.") from None


def leave(analysis: Analysis) -> None:
    """Clear up after a controller that has no successor."""
    (analysis.root / jobs.SUBMITTED).unlink(missing_ok=True)
    keys.withdraw_keys(analysis.root)


def submit(analysis: Analysis, until: Phase | None) -> str:
    """Queue a controller, and return its job's id."""
    root = analysis.root.absolute()
    command = [sys.executable, "-m", "attobarn", "analysis", "resume", "--name", root.name]
    command += ["--base-dir", str(root.parent), "--profile", analysis.config.profile]
    command += ["--until", until.id] if until else []
    options = [f"--job-name=attobarn-{root.name}", f"--chdir={root}", "--requeue", "--ntasks=1"]
    options += slurm.options_for(
        find_profile(analysis.config.profile, root).resources("controller")
    )
    with Control(analysis):
        env = keys.keyless_environment(analysis.config.all_models, root) | {VARIABLE: "1"}
        try:
            job = slurm.submit(command, options, log=root / LOG, env=env)
        except slurm.SlurmError:
            leave(analysis)
            raise
        jobs.remember(analysis, job)
    return job


def cancel(analysis: Analysis) -> list[str]:
    """Stop the controller, wherever it runs, and then its jobs. Return what was stopped."""
    stopped = [str(job) for job in jobs.jobs_of(analysis)]
    if holder := running_controller(analysis):
        stopped.insert(0, f"The controller, {holder}")
        write_atomic(analysis.root / CANCEL, "")
    deadline = time.monotonic() + SILENCE_SECONDS
    while (holder := running_controller(analysis)) and time.monotonic() < deadline:
        time.sleep(0.2)
    slurm.cancel([job.id for job in jobs.jobs_of(analysis)])
    if holder:
        raise AttobarnError(f"The controller, {holder}, has not stopped. End it there.")
    leave(analysis)
    return stopped
