"""An analysis' jobs, its controller's and its steps', in every queue that it has used."""

import os
import time
from collections.abc import Callable

from attobarn.analysis.scheduling import ledger
from attobarn.analysis.scheduling.schedulers import own_scheduler, queues
from attobarn.analysis.scheduling.schedulers.base import Job, Scheduler
from attobarn.analysis.state.folder import Analysis, load_if_there
from attobarn.analysis.state.records import Submitted
from attobarn.files import Strict, save
from attobarn.hpc.errors import ServiceError

CONTROLLER = "controller"
# Slurm gives a job 30 seconds to end, unless the site has set another time.
COMPLETING_SECONDS = 60


class JobStatus(Strict):
    """`reason` is the scheduler's word for why the job waits."""

    scheduler: str
    id: str
    step: str
    state: str
    reason: str

    @property
    def label(self) -> str:
        return f"{self.scheduler} job {self.id}"

    def __str__(self) -> str:
        why = f" ({self.reason})" if self.reason else ""
        return f"{self.label}, {self.step}: {self.state.lower()}{why}"


def own_label() -> str | None:
    """That of the job in which this process runs."""
    scheduler = own_scheduler()
    return f"{scheduler.name} job {scheduler.own_job()}" if scheduler else None


def remember(analysis: Analysis, scheduler: Scheduler, job: str) -> None:
    """Record the controller's job, which stands for the controller while it waits in the queue."""
    save(
        analysis.root / scheduler.controller_record,
        Submitted(job=scheduler.note(analysis.root, job)),
    )


def ask(question: Callable[[], list[Job]], *, cure: str) -> list[Job]:
    try:
        return question()
    except ServiceError as error:
        raise ServiceError(f"{error}\n{cure}") from None


def jobs_in(scheduler: Scheduler, analysis: Analysis) -> list[JobStatus]:
    submitted = load_if_there(analysis.root / scheduler.controller_record, Submitted)
    traces = [str(path) for path in scheduler.traces(analysis.root)]
    if not traces or scheduler.problem():
        return []
    found = []
    cure = f"If that {scheduler.name} is gone for good, delete {' and '.join(traces)}."
    for job in ask(lambda: scheduler.live_jobs_for(analysis.root), cure=cure):
        if submitted and not job.step and submitted.job in (job.id, job.full_id):
            step = CONTROLLER
        elif job.step and os.path.realpath(job.folder) == os.path.realpath(analysis.root):
            step = job.step
        else:
            continue
        found.append(
            JobStatus(
                scheduler=scheduler.name, id=job.id, step=step, state=job.state, reason=job.reason
            )
        )
    return found


def jobs_of(analysis: Analysis) -> list[JobStatus]:
    """The jobs that wait or run, whatever the profile is today."""
    queued = [job for scheduler in queues() for job in jobs_in(scheduler, analysis)]
    return queued + [
        JobStatus(scheduler=entry.executor, id=entry.id, step=entry.step, state=state, reason="")
        for entry, state in ledger.entries(analysis.root)
    ]


def step_jobs(analysis: Analysis) -> list[JobStatus]:
    """Those to wait for. One that only the ledger knows, and that has not begun, may never."""
    found = jobs_of(analysis)
    return [job for job in found if job.step != CONTROLLER and job.state != ledger.WAITING]


def queued_controller(analysis: Analysis) -> JobStatus | None:
    """The controller's job, unless it is this process' own.

    A job that was requeued looks for a moment like one that has ended, so that moment is awaited.
    """
    deadline = time.monotonic() + COMPLETING_SECONDS
    while any((analysis.root / scheduler.controller_record).exists() for scheduler in queues()):
        others = (job for job in jobs_of(analysis) if job.label != own_label())
        job = next((job for job in others if job.step == CONTROLLER), None)
        if job is None or job.state != "COMPLETING":
            return job
        if time.monotonic() > deadline:
            break  # Its node is stuck. Should it ever run again, it will meet the lock.
        time.sleep(1)
    return None
