"""What a backend must do, and the job folder that all of them use."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from attobarn.campaign.claims import Job, Record
from attobarn.campaign.config import System
from attobarn.campaign.folder import Campaign
from attobarn.files import explain, write_atomic

WORKER = Path(__file__).parents[1] / "worker.py"


class Outcome(Record):
    """How a job ended. It failed if there is an `error`."""

    value: dict[str, Any] | None = None
    error: str = ""
    seconds: float = 0
    log: str = ""  # its end

    @classmethod
    def parse(cls, text: str | bytes) -> "Outcome":
        """One that cannot be read fails its job; it would else end each run that took it over."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            return cls(error=f"The job's outcome cannot be read: {explain(error)}"[:1000])


# "absent": the system has no such job, or no longer. "unknown": it cannot be seen from here.
type Sighting = Outcome | Literal["live", "absent", "unknown"]


class Backend(ABC):
    """Any method may raise AttobarnError, which means that the system could not be asked."""

    # Reached over the network, so from any machine; its job folders are not the shared ones.
    remote = False
    # The least time between two questions about a job.
    ask_seconds = 0.0
    # How long an outcome may take to show after its job is absent.
    settle_seconds = 0.0
    # If a lost job looks like a queued one: for how many walltimes it may wait, by default.
    patience: int | None = None

    def __init__(self, campaign: Campaign, system: System) -> None:
        self.campaign, self.system = campaign, system

    @abstractmethod
    def check(self) -> None:
        """Raise if jobs could not be submitted now."""

    @abstractmethod
    def start(self, job: Job, request: dict[str, Any]) -> str:
        """Submit once, and return a handle."""

    def notices(self) -> list[str]:
        """What will go wrong later, though `check` passes."""
        return []

    def survey(self, handles: list[str]) -> None:  # noqa: B027
        """These jobs are about to be looked at: a service is asked about all of them at once."""

    @abstractmethod
    def look(self, job: Job, handle: str) -> Sighting:
        """With no handle, as after a crash or a lost reply, search by the job's id."""

    @abstractmethod
    def cancel(self, job: Job, handle: str) -> None: ...


def job_folder(campaign: Campaign, job: Job) -> Path:
    return campaign.shared / "jobs" / job.id[:2] / job.id


def lay_out(folder: Path, request: dict[str, Any]) -> list[str]:
    """Write a job's files, and return the arguments with which Python runs it."""
    write_atomic(folder / "worker.py", WORKER.read_bytes())
    write_atomic(folder / "request.json", json.dumps(request))
    return [str(folder / "worker.py"), str(folder)]


def left_outcome(folder: Path) -> Outcome | None:
    try:
        return Outcome.parse((folder / "outcome.json").read_bytes())
    except FileNotFoundError:
        return None


def fence(folder: Path) -> bool:
    """Keep a job that has not started from ever running. False if it has started."""
    try:
        (folder / "started").mkdir(parents=True)
    except FileExistsError:
        return False
    return True
