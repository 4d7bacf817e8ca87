"""What attobarn asks of a scheduler."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """A job that waits or runs. `step` is None unless Snakemake submitted it, from `folder`.

    `state` is RUNNING, COMPLETING for a job on its way out, or else the scheduler's own word.
    `full_id` names the job to every machine, where `id` does so only to this one.
    """

    id: str
    state: str
    reason: str
    folder: str
    step: str | None
    seconds_left: int | None
    full_id: str = ""


@dataclass(frozen=True)
class Submission:
    """A command for the queue. `resources` and `settings` have the names that a profile gives."""

    name: str
    command: Sequence[str]
    resources: Mapping[str, object]
    folder: Path
    log: Path
    env: Mapping[str, str]
    settings: Mapping[str, Any] = field(default_factory=dict)


class Scheduler:
    """As it stands, any Snakemake executor: attobarn knows of its jobs what its ledger says.

    A subclass that sets `has_queue` overrides the methods, and raises ServiceError if the queue
    does not answer. It may leave `set_up`, and `restarts` and `hand_over` if no job has a limit.
    """

    is_local = False
    has_queue = False
    # Without a queue: a program that takes the ids of the jobs to cancel.
    cancel_program = ""
    # In an analysis' folder: where the executor's plugin logs its jobs, and where the id of the
    # controller's job is kept. The queue is asked only about an analysis that has one of them.
    plugin_logs: str
    controller_record: str

    def __init__(self, name: str) -> None:
        self.name = name

    def problem(self) -> str | None:
        """What it needs and this machine lacks."""
        plugin = f"snakemake-executor-plugin-{self.name}"
        return (
            None if find_spec(re.sub(r"\W", "_", plugin)) else f"{plugin}, which is not installed"
        )

    def set_up(self) -> None:
        """Called in every Snakemake process, before it submits anything."""

    def adapt(self, executor: type) -> type:
        """The class that submits the steps, given that of the executor's plugin."""
        return executor

    def traces(self, root: Path) -> list[Path]:
        """What shows that the analysis in this folder may have jobs in the queue."""
        paths = (root / self.plugin_logs, root / self.controller_record)
        return [path for path in paths if path.exists()]

    def note(self, root: Path, job: str) -> str:
        """Keep what is needed to find this job of an analysis again, and return its full id."""
        return job

    def live_jobs_for(self, root: Path) -> list[Job]:
        """The user's jobs, wherever the analysis in this folder has sent any."""
        return self.live_jobs()

    def own_job(self) -> str | None:
        """The id of the job in which this process runs."""
        return None

    def restarts(self) -> int:
        """How often that job has been requeued."""
        return 0

    def live_jobs(self) -> list[Job]:
        """All of the user's, whichever analysis they belong to."""
        return []

    def submit(self, job: Submission) -> str:
        """Return the new job's id."""
        raise NotImplementedError

    def cancel(self, ids: Sequence[str]) -> None:
        """End every process of these jobs, with SIGKILL if need be."""
        raise NotImplementedError

    def hand_over(self) -> None:
        """Put this process' own job back in the queue, to be run again under the same id."""
        raise NotImplementedError

    def diagnose(self) -> str:
        """A line for `attobarn doctor`, or an AttobarnError that names a cure."""
        raise NotImplementedError


class Local(Scheduler):
    is_local = True

    def problem(self) -> None:
        return None
