"""What became of Slurm jobs: the controller is asked first, and then the accounting."""

import getpass
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from attobarn.files import Strict
from attobarn.hpc.slurm import ENDED, SEPARATOR, SlurmError, call

JOB_ID = r"^[0-9]{1,10}(_[0-9]{1,10})?$"
UNKNOWN = "UNKNOWN"
QUEUE_FIELDS = ("JobArrayID", "State", "exit_code", "TimeUsed", "Reason", "Name")
ACCOUNT_FIELDS = "JobID,State,ExitCode,Elapsed,Reason,JobName"
SEARCH_DAYS = 14


class Status(Strict):
    """A job, or one task of an array. UNKNOWN is neither ended nor a success."""

    id: str
    state: str = UNKNOWN
    exit_code: int | None = None  # of an ended job; 128 + N after signal N
    elapsed: str = ""
    reason: str = ""
    name: str = ""

    @property
    def ended(self) -> bool:
        return self.state in ENDED


def _status(row: Sequence[str]) -> Status:
    job, state, code, elapsed, reason, name = row
    state = state.partition(" ")[0]  # CANCELLED by 123
    # sacct writes `status:signal`, and squeue the value that wait(2) gave.
    number, colon, signal = code.partition(":")
    status, killed = (int(number), int(signal)) if colon else (int(code) >> 8, int(code) & 127)
    return Status(
        id=job,
        state=state,
        exit_code=(128 + killed if killed else status) if state in ENDED else None,
        elapsed=elapsed,
        reason="" if reason == "None" else reason,
        name=name,
    )


def _rows(printed: str) -> list[Status]:
    rows = [line.removesuffix(SEPARATOR).split(SEPARATOR) for line in printed.split("\n")]
    return [_status(row) for row in rows if len(row) == len(QUEUE_FIELDS)]


def queue() -> list[Status]:
    """The user's jobs that the controller remembers: live ones, and those that just ended."""
    layout = ",".join(f"{field}:{SEPARATOR}" for field in QUEUE_FIELDS)
    options = ("--me", "--all", "--noheader", "--states=all", "--array")
    return _rows(call("squeue", *options, f"--Format={layout}"))


def _accounted(*selection: str) -> list[Status]:
    options = ("--allocations", "--noheader", "--parsable", f"--delimiter={SEPARATOR}")
    return _rows(call("sacct", *options, f"--format={ACCOUNT_FIELDS}", *selection))


def _of(job: str, rows: Iterable[Status]) -> list[Status]:
    return [row for row in rows if job in (row.id, re.split("[_+]", row.id)[0])]


def statuses(ids: Sequence[str]) -> dict[str, list[Status]]:
    """For each id its job, or all tasks of its array. SlurmError if the controller is silent."""
    for job in ids:
        if not re.fullmatch(JOB_ID, job):
            raise SlurmError(f"{job!r} is not a job id, such as 123 or 123_4.")
    rows = {row.id: row for row in queue()}
    # The controller forgets the early tasks of an array while the later ones still run.
    if older := [job for job in ids if job not in rows]:
        with suppress(SlurmError):  # Many sites keep no accounts.
            accounted = _accounted(f"--jobs={','.join(older)}")
            rows = {row.id: row for row in accounted if row.ended} | rows
    return {job: _of(job, rows.values()) or [Status(id=job)] for job in ids}


def named(name: str) -> list[Status]:
    """The user's jobs of this name, to find a submission whose answer was lost."""
    rows = [row for row in queue() if row.name == name]
    if not rows:
        since = f"--starttime=now-{SEARCH_DAYS}days"
        with suppress(SlurmError):
            rows = _accounted(f"--user={getpass.getuser()}", f"--name={name}", since)
    return rows
