"""Who may work on a key: a chain of numbered, immutable slots, each won by link().

Whoever links slot n+1 has decided what follows slot n. A result is the last slot unless it is
withdrawn, so a key has one at most. Safety needs no lock and no clock; leases only decide when to
try a takeover.
"""

import hashlib
import os
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from attobarn.errors import AttobarnError

Kind = Literal["claim", "takeover", "submitted", "released", "failed", "result"]
HELD = ("claim", "takeover", "submitted")
WON, LOST = b"\t+\n", b"\t-\n"


class Record(BaseModel):
    """What attobarn alone writes to the shared folder, where releases may be mixed."""

    format: Literal[1] = 1


class Job(BaseModel):
    """One execution, and what was expected of it. `id` names its folder and its batch job."""

    id: str
    args: dict[str, Any]
    prediction: str
    expected: float | None = None
    run: str
    cycle: int = 0
    system: str = ""
    bucket: str = ""
    nodes: int = 1
    limit: int | None = None
    comparator: bool = False
    task: str = ""  # its version
    target: str = ""  # its site, and the version of its system's `target` there
    submitted: float | None = None

    @property
    def origin(self) -> str:
        """What made it. The first word is the task's version, or `/RUN` if none is on record."""
        return f"{self.task or '/' + self.run} {self.system} {self.target}"

    @property
    def name(self) -> str:
        """What a batch system calls it, by which it is found again."""
        return f"attobarn-{self.id}"

    @property
    def reserved(self) -> float:
        """The node-hours that it may take."""
        return self.nodes * (self.limit or 0) / 3600


class Slot(Record):
    """A key's whole state. `run` wrote it; `time` is only ever shown."""

    kind: Kind
    key: str
    number: int
    run: str
    time: float
    job: Job | None = None
    failures: int = 0
    handle: str = ""
    value: dict[str, Any] | None = None
    error: str = ""
    seconds: float = 0
    # Not stored: see Versions.marked.
    task: str = Field("", exclude=True)
    outdated: bool = Field(False, exclude=True)
    withdrawn: str = Field("", exclude=True)

    @property
    def held(self) -> bool:
        return self.kind in HELD

    @property
    def args(self) -> dict[str, Any]:
        return self.job.args if self.job else {}

    @property
    def node_hours(self) -> float:
        return self.seconds * self.job.nodes / 3600 if self.job else 0


def digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:24]


class Chains:
    """The slots of one site, to be read."""

    def __init__(self, site: Path) -> None:
        self.folder = site / "keys"

    def path(self, key: str, number: int) -> Path:
        name = digest(key)
        return self.folder / f"{name[:2]}/{name[2:]}.{number}"

    def read(self, key: str, number: int) -> Slot | None:
        """A slot left empty by a power cut reads as a release: only a claim is not synced."""
        path = self.path(key, number)
        try:
            return Slot.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            if error.errors()[0]["type"] != "json_invalid":
                raise AttobarnError(f"{path} is from a later attobarn. Upgrade.") from None
            return Slot(kind="released", key=key, number=number, run="", time=0)

    def head(self, key: str) -> Slot | None:
        latest = None
        while slot := self.read(key, latest.number + 1 if latest else 0):
            latest = slot
        return latest


class Claims(Chains):
    """One run's hand on the chains; for one thread at a time.

    Each slot is first written to the run's ledger, and marked won or lost there afterwards.
    Readers then need not walk the chains, and only a ledger's last line can be in doubt.
    """

    def __init__(self, site: Path, run: str) -> None:
        super().__init__(site)
        self.run = run
        self._own = site / "runs" / run
        self._own.mkdir(parents=True, exist_ok=True)
        self._ledger = self._own / "ledger"
        self._broken = False

    def claim(self, key: str, job: Job, void: int | None = None) -> Slot | None:
        """None if the key has a result, or somebody holds it.

        The outcomes up to slot number `void` no longer count, be they a result or failures.
        """
        head = self.head(key)
        if head and (head.held or (head.kind == "result" and head.number != void)):
            return None
        number = head.number + 1 if head else 0
        failures = head.failures if head and head.number != void else 0
        fields = {"number": number, "failures": failures, "run": self.run, "time": time.time()}
        return self._append(Slot(kind="claim", key=key, job=job, **fields))

    def take_over(self, held: Slot) -> Slot | None:
        """Follow another run's slot, keeping its job. None if anyone was quicker."""
        return self._follow(held, kind="takeover")

    def advance(self, own: Slot, kind: Kind, **fields: Any) -> Slot | None:
        """Follow a slot of this run's. None if the claim has been taken over."""
        if own.run != self.run:
            raise AttobarnError(f"{own.key} is held by {own.run}, which alone can release it.")
        return self._follow(own, kind=kind, failures=own.failures + (kind == "failed"), **fields)

    def _follow(self, slot: Slot, **fields: Any) -> Slot | None:
        if not slot.held:
            raise AttobarnError(f"Nobody holds {slot.key}.")
        fields |= {"number": slot.number + 1, "run": self.run, "time": time.time()}
        return self._append(slot.model_copy(update=fields))

    def _append(self, slot: Slot) -> Slot | None:
        if self._broken:
            raise AttobarnError(f"An earlier write to {self._ledger} failed. Start a new run.")
        line, durable = slot.model_dump_json().encode(), slot.kind != "claim"
        self._broken = True
        with self._ledger.open("ab") as ledger:
            ledger.write(line)
            ledger.flush()
            if durable:
                os.fsync(ledger.fileno())
            won = link_new(self.path(slot.key, slot.number), line, self._own, durable=durable)
            ledger.write(WON if won else LOST)
        self._broken = False
        return slot if won else None


def link_new(path: Path, content: bytes, scratch: Path, *, durable: bool = True) -> bool:
    """Make a whole file appear at `path`, unless there is one. True for exactly one caller."""
    draft = scratch / f".{uuid.uuid4().hex}.partial"
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        try:
            try:
                os.link(draft, path)
            except FileNotFoundError:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.link(draft, path)
        except OSError as error:
            # NFS may report a failure after it has made the link.
            if draft.stat().st_nlink == 2:
                return True
            if isinstance(error, FileExistsError):
                return False
            raise
        return True
    finally:
        draft.unlink(missing_ok=True)


class Stillness:
    """For how long something has looked the same, by the observer's own monotonic clock."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._seen: dict[str, tuple[bytes, float]] = {}

    def seconds(self, path: Path) -> float:
        now = self._clock()
        try:
            content = path.read_bytes()
        except OSError:
            content = b""
        seen = self._seen.get(str(path))
        if seen is None or seen[0] != content:
            seen = self._seen[str(path)] = content, self._clock()
        return max(now - seen[1], 0)

    def forget(self, path: Path) -> None:
        self._seen.pop(str(path), None)
