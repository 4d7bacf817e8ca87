"""The schedulers, by the `executor` of a profile. A new one is a module and a line of the table."""

from attobarn.analysis.scheduling.schedulers.base import Local, Scheduler
from attobarn.analysis.scheduling.schedulers.htcondor import HTCondor
from attobarn.analysis.scheduling.schedulers.slurm import Slurm

SCHEDULERS: dict[str, Scheduler] = {
    "local": Local("local"),
    "slurm": Slurm("Slurm"),
    "htcondor": HTCondor("HTCondor"),
}


def queues() -> list[Scheduler]:
    return [scheduler for scheduler in SCHEDULERS.values() if scheduler.has_queue]


def own_scheduler() -> Scheduler | None:
    """The one in whose job this process runs."""
    return next((scheduler for scheduler in queues() if scheduler.own_job()), None)


def site_executor() -> str:
    """This machine's queue, for a user who names none. It also names a profile."""
    usable = (scheduler for scheduler in queues() if not scheduler.problem())
    chosen = own_scheduler() or next(usable, queues()[0])
    return next(name for name, scheduler in SCHEDULERS.items() if scheduler is chosen)
