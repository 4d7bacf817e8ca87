"""An analysis' Slurm jobs: its controller's, and its steps'."""

import os

from attobarn.analysis.state.folder import Analysis, load_if_there
from attobarn.analysis.state.records import Submitted
from attobarn.files import Strict, save
from attobarn.hpc import slurm

SUBMITTED = "logs/submitted.json"
# The Slurm plugin keeps its jobs' logs here, and begins each job's comment like this.
PLUGIN_LOGS = ".snakemake/slurm_logs"
STEP_MARK = "rule_"
CONTROLLER = "controller"
TRACES = (PLUGIN_LOGS, SUBMITTED)


class JobStatus(Strict):
    """`reason` is Slurm's word for why the job waits."""

    id: str
    step: str
    state: str
    reason: str

    def __str__(self) -> str:
        why = f" ({self.reason})" if self.reason else ""
        return f"Slurm job {self.id}, {self.step}: {self.state.lower()}{why}"


def remember(analysis: Analysis, job: str) -> None:
    """Record the controller's job, which stands for the controller while it waits in the queue."""
    save(analysis.root / SUBMITTED, Submitted(job=job))


def _step_of(analysis: Analysis, job: slurm.Job, submitted: Submitted | None) -> str | None:
    if submitted and job.id == submitted.job:
        return CONTROLLER
    here = os.path.realpath(job.folder) == os.path.realpath(analysis.root)
    if here and job.comment.startswith(STEP_MARK):
        return job.comment.removeprefix(STEP_MARK).replace("_wildcards_", " ")
    return None


def _ask_slurm(*, cure: str) -> list[slurm.Job]:
    try:
        return slurm.live_jobs()
    except slurm.SlurmError as error:
        raise slurm.SlurmError(f"{error}\n{cure}") from None


def jobs_of(analysis: Analysis) -> list[JobStatus]:
    """The jobs that wait or run. Slurm is asked only about an analysis that has used it."""
    submitted = load_if_there(analysis.root / SUBMITTED, Submitted)
    traces = [str(path) for name in TRACES if (path := analysis.root / name).exists()]
    if not traces or not slurm.is_installed():
        return []
    live = _ask_slurm(cure=f"If that Slurm is gone for good, delete {' and '.join(traces)}.")
    return [
        JobStatus(id=job.id, step=step, state=job.state, reason=job.reason * (job.reason != "None"))
        for job in live
        if (step := _step_of(analysis, job, submitted))
    ]


def require_slurm() -> None:
    _ask_slurm(cure="Resume when Slurm answers, or with --profile local to go on without it.")


def step_jobs(analysis: Analysis) -> list[JobStatus]:
    return [job for job in jobs_of(analysis) if job.step != CONTROLLER]


def queued_controller(analysis: Analysis) -> JobStatus | None:
    """The controller's job, unless it is this process' own or on its way out."""
    if not (analysis.root / SUBMITTED).exists():
        return None
    others = (job for job in jobs_of(analysis) if job.id != slurm.own_job())
    return next((j for j in others if j.step == CONTROLLER and j.state != "COMPLETING"), None)
