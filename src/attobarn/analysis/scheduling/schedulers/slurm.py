"""Slurm, with snakemake-executor-plugin-slurm."""

import os
import shlex
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from attobarn.analysis.scheduling.schedulers.base import Job, Scheduler, Submission
from attobarn.analysis.scheduling.schedulers.slurm_site import SITE, Site, note_job, sbatch_options
from attobarn.analysis.state.folder import load_if_there
from attobarn.errors import UsageError
from attobarn.hpc import slurm
from attobarn.resources import cache_folder

# The plugin begins each job's comment like this.
STEP_MARK = "rule_"
REQUEUE_TRIES = 4


def _job(job: slurm.Job) -> Job:
    step = None
    if job.comment.startswith(STEP_MARK):
        step = job.comment.removeprefix(STEP_MARK).replace("_wildcards_", " ")
    full = f"{job.id.partition('@')[0]}@{job.cluster}"
    return Job(job.id, job.state, job.reason, job.folder, step, job.seconds_left, full)


def options_for(job: Submission) -> list[str]:
    """What a step with these resources would ask for."""
    from snakemake.iocontainers import ResourceList  # noqa: PLC0415
    from snakemake_interface_common.exceptions import WorkflowError  # noqa: PLC0415

    def option(name: str) -> str:
        """Of several accounts the plugin takes the first."""
        value = str(job.resources.get(f"slurm_{name}") or "")
        value = value.replace(",", " ").split()[0] if value and name == "account" else value
        return shlex.quote(f"--{name}={value}") if value else ""

    chosen = {name: job.settings.get(f"slurm-{name}") for name in ("qos", "reservation")}
    try:
        return sbatch_options(
            SimpleNamespace(resources=ResourceList(fromdict=job.resources), threads=1),
            SimpleNamespace(requeue=True, **chosen),
            run_uuid=job.name,
            slurm_logfile=slurm.pattern(job.log),
            comment_str="attobarn",
            account=option("account"),
            partition=option("partition"),
            workdir=job.folder,
        )
    except (WorkflowError, ValueError) as error:
        raise UsageError(f"Mend the resources in the profile: {error}") from None


class Slurm(Scheduler):
    has_queue = True
    plugin_logs = ".snakemake/slurm_logs"
    controller_record = "logs/submitted.json"

    # Those to which this process has submitted.
    _clusters: frozenset[str] = frozenset()

    def problem(self) -> str | None:
        return None if slurm.is_installed() else "Slurm, and squeue is not on PATH"

    def set_up(self) -> None:
        slurm.pin_configuration(cache_folder() / "slurm")

    def adapt(self, executor: type) -> type:
        from attobarn.analysis.scheduling.schedulers import slurm_executor  # noqa: PLC0415

        return slurm_executor.Executor

    def own_job(self) -> str | None:
        return slurm.own_job()

    def restarts(self) -> int:
        return int(os.environ.get("SLURM_RESTART_COUNT", 0))

    def traces(self, root: Path) -> list[Path]:
        site = load_if_there(root / SITE, Site)
        if site and site.is_gone:
            return []
        return [*super().traces(root), *([root / SITE] if site else [])]

    def note(self, root: Path, job: str) -> str:
        return note_job(root, job, os.environ.get("SLURM_CONF", ""))

    def live_jobs(self) -> list[Job]:
        return [_job(job) for job in slurm.live_jobs(self._clusters)]

    def live_jobs_for(self, root: Path) -> list[Job]:
        site = load_if_there(root / SITE, Site) or Site()
        try:
            return [_job(job) for job in slurm.live_jobs(site.clusters)]
        except slurm.NoSlurm:
            return []

    def submit(self, job: Submission) -> str:
        def is_it(queued: slurm.Job) -> bool:
            return not queued.ended and (queued.name, queued.folder) == (job.name, str(job.folder))

        options = options_for(job)
        try:
            submitted = slurm.submit(job.command, options, log=job.log, env=job.env)
        except slurm.NoAnswer:
            time.sleep(slurm.LATE_SECONDS)
            if not (submitted := slurm.find(options, is_it) or ""):
                raise
        self._clusters |= {slurm.cluster_of(submitted)}
        return submitted

    def cancel(self, ids: Sequence[str]) -> None:
        slurm.cancel(ids)

    def hand_over(self) -> None:
        # Slurm ends a requeued job with SIGTERM, which is here no reason to cancel anything.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        command = ("scontrol", "requeue", str(self.own_job()))
        for _ in range(REQUEUE_TRIES - 1):
            with suppress(slurm.NoAnswer, slurm.Unreachable):
                slurm.call(*command)
                return
            time.sleep(slurm.LATE_SECONDS)
        slurm.call(*command)

    def diagnose(self) -> str:
        slurm.live_jobs()
        return f"{slurm.call('sinfo', '--version').strip()} answers"
