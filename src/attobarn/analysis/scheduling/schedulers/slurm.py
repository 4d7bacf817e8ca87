"""Slurm, with snakemake-executor-plugin-slurm."""

import os
import re
import signal
from collections.abc import Sequence

from attobarn.analysis.scheduling.schedulers.base import Job, Scheduler, Submission
from attobarn.errors import AttobarnError
from attobarn.hpc import slurm
from attobarn.resources import cache_folder

# The plugin begins each job's comment like this.
STEP_MARK = "rule_"
# It looks at the queue at least this often, and must find a job's ending there.
LONGEST_POLL = 180


def _job(job: slurm.Job) -> Job:
    step = None
    if job.comment.startswith(STEP_MARK):
        step = job.comment.removeprefix(STEP_MARK).replace("_wildcards_", " ")
    reason = "" if job.reason == "None" else job.reason
    return Job(job.id, job.state, reason, job.folder, step, job.seconds_left)


class Slurm(Scheduler):
    has_queue = True
    plugin_logs = ".snakemake/slurm_logs"
    controller_record = "logs/submitted.json"

    def problem(self) -> str | None:
        return None if slurm.is_installed() else "Slurm, and squeue is not on PATH"

    def set_up(self) -> None:
        slurm.pin_configuration(cache_folder() / "slurm")

    def own_job(self) -> str | None:
        return slurm.own_job()

    def restarts(self) -> int:
        return int(os.environ.get("SLURM_RESTART_COUNT", 0))

    def live_jobs(self) -> list[Job]:
        return [_job(job) for job in slurm.live_jobs()]

    def submit(self, job: Submission) -> str:
        options = [f"--job-name={job.name}", f"--chdir={job.folder}", "--requeue", "--ntasks=1"]
        options += slurm.options_for(job.resources)
        return slurm.submit(job.command, options, log=job.log, env=job.env)

    def cancel(self, ids: Sequence[str]) -> None:
        slurm.cancel(ids)

    def hand_over(self) -> None:
        # Slurm ends a requeued job with SIGTERM, which is here no reason to cancel anything.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        slurm.call("scontrol", "requeue", str(self.own_job()))

    def diagnose(self) -> str:
        slurm.live_jobs()
        settings = slurm.call("scontrol", "show", "config")
        age = re.search(r"^MinJobAge\s*= (\d+)", settings, re.MULTILINE)
        if age and 0 < int(age[1]) <= LONGEST_POLL:
            raise AttobarnError(
                f"Jobs leave squeue {age[1]} s after they end, which Snakemake can miss. "
                "Set `slurm-status-command: sacct` in your profile."
            )
        return f"{slurm.call('sinfo', '--version').strip()} answers"
