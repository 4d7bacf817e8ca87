"""Runs: who is working, whether they live, what they wrote, and asking them to stop."""

import getpass
import hashlib
import os
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil
from pydantic import ValidationError

from attobarn.campaign.claims import Record
from attobarn.campaign.folder import Campaign
from attobarn.errors import UsageError
from attobarn.files import save, suggest, write_atomic

ALIVE = ("running", "draining")
ALIVE_SECONDS = 300


class Meta(Record):
    id: str
    system: str
    role: str = ""
    model: str
    user: str
    host: str
    pid: int
    process: str
    started: float
    status: Literal["running", "draining", "ended"] = "running"
    reason: str = ""
    slack: bool = False
    cycles: int = 0
    model_calls: int = 0
    cost: float = 0
    unpriced: bool = False

    @property
    def replayed(self) -> bool:
        return self.model.startswith("replay:")


class Cycle(Record):
    run: str
    number: int
    time: float
    observation: str
    conclusion: str
    hypothesis: str
    logbook: str


def machine() -> str:
    """Processes can be seen only from the same host and the same container."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"


def command_of(pid: int) -> list[str] | None:
    """None if there is no such process, and empty if it may not be looked at."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.cmdline()
    except psutil.NoSuchProcess:
        return None
    except psutil.AccessDenied:
        return []


def _mark(text: object) -> str:
    return hashlib.sha256(repr(text).encode()).hexdigest()[:12]


def _process(pid: int) -> str:
    # A login node may hide other users' processes.
    return f"{_mark((machine(), os.getuid()))}.{_mark(command_of(pid))}"


@dataclass
class Run:
    folder: Path
    meta: Meta

    @classmethod
    def read(cls, folder: Path) -> "Run | None":
        """None for a run that is only starting, or that a transfer has half copied."""
        try:
            return cls(folder, Meta.model_validate_json((folder / "meta.json").read_bytes()))
        except (FileNotFoundError, ValidationError):
            return None

    @property
    def known_dead(self) -> bool:
        """It said that it ended, or its process is seen to be gone."""
        here, there = _process(self.meta.pid), self.meta.process
        return self.meta.status == "ended" or (here != there and here[:12] == there[:12])

    def state(self, campaign: Campaign, now: float) -> str:
        """To be shown. Takeovers never rest on it, since it compares times."""
        if self.known_dead:
            return "ended" if self.meta.status == "ended" else "died"
        beat = self.folder / "heartbeat"
        delay = 2 * campaign.config.sync_seconds if campaign.config.sites else 0
        fresh = beat.exists() and now - beat.stat().st_mtime <= ALIVE_SECONDS + delay
        return self.meta.status if fresh else "silent"

    def cycles(self) -> Iterator[Cycle]:
        path = self.folder / "cycles.jsonl"
        arrived = path.read_bytes().partition(b"\0")[0] if path.exists() else b""
        for line in arrived.split(b"\n")[:-1]:
            yield Cycle.model_validate_json(line)


def all_runs(campaign: Campaign) -> list[Run]:
    runs = filter(None, map(Run.read, campaign.shared.glob("sites/*/runs/*/")))
    return sorted(runs, key=lambda run: (run.meta.started, run.meta.id))


def all_cycles(campaign: Campaign) -> list[Cycle]:
    return sorted((c for run in all_runs(campaign) for c in run.cycles()), key=lambda c: c.time)


def folder_time(campaign: Campaign) -> float:
    """Now, by the clock that stamps the heartbeats: the file server's."""
    try:
        with tempfile.TemporaryFile(dir=campaign.shared) as probe:
            return os.fstat(probe.fileno()).st_mtime
    except OSError:
        return time.time()


def live_runs(campaign: Campaign) -> list[Run]:
    now = folder_time(campaign)
    return [run for run in all_runs(campaign) if run.state(campaign, now) in ALIVE]


def find_runs(campaign: Campaign, name: str) -> list[Run]:
    if name == "all":
        return [run for run in all_runs(campaign) if not run.known_dead]
    return [find_run(campaign, name)]


def find_run(campaign: Campaign, name: str) -> Run:
    """The run whose id is or begins with `name`; of several, the one that has not ended."""
    runs = all_runs(campaign)
    matches = [run for run in runs if run.meta.id.startswith(name)]
    if not matches:
        raise UsageError(f"There is no run {name!r}{suggest(name, [r.meta.id for r in runs])}")
    if len(matches) > 1 and len(matches := [r for r in matches if not r.known_dead] or matches) > 1:
        raise UsageError(f"{name!r} could be {', '.join(r.meta.id for r in matches)}. Say which.")
    return matches[0]


def request_stop(campaign: Campaign, run: Run, *, drain: bool, by: str) -> None:
    """A request is a file in the asker's own site, from where a sync can carry it."""
    write_atomic(campaign.site / "stops" / f"{run.meta.id}.{'drain' if drain else 'now'}", by)


def stop_requested(campaign: Campaign, run: Run, how: Literal["drain", "now"]) -> str | None:
    """Who asked, if anyone did. CAS-Framework's `stop` file in the run's folder is a drain."""
    paths = [site / "stops" / f"{run.meta.id}.{how}" for site in campaign.sites()]
    for path in [*paths, run.folder / "stop"] if how == "drain" else paths:
        if path.exists():
            return path.read_text(errors="replace").strip()[:100] or "a stop file"
    return None


class OwnRun(Run):
    """This process' run, whose files nobody else writes."""

    def __init__(self, campaign: Campaign, system: str, model: str, role: str = "") -> None:
        name = f"{system}-{time.strftime('%m%d-%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:6]}"
        meta = Meta(
            id=name,
            system=system,
            role=role,
            model=model,
            user=getpass.getuser(),
            host=socket.gethostname(),
            pid=os.getpid(),
            process=_process(os.getpid()),
            started=time.time(),
        )
        super().__init__(campaign.site / "runs" / name, meta)
        self._lock = threading.RLock()
        self.beat()
        self.update()

    def beat(self) -> None:
        write_atomic(self.folder / "heartbeat", uuid.uuid4().hex)

    def update(self, **fields: Any) -> None:
        with self._lock:
            self.meta = self.meta.model_copy(update=fields)
            save(self.folder / "meta.json", self.meta)

    def charge(self, cost: float | None) -> None:
        """Count one model call."""
        with self._lock:
            self.update(
                model_calls=self.meta.model_calls + 1,
                cost=self.meta.cost + (cost or 0),
                unpriced=self.meta.unpriced or cost is None,
            )

    def write_cycle(self, cycle: Cycle) -> None:
        with (self.folder / "cycles.jsonl").open("a", encoding="utf-8") as stream:
            stream.write(cycle.model_dump_json() + "\n")
            stream.flush()
            os.fsync(stream.fileno())
        self.update(cycles=cycle.number)
