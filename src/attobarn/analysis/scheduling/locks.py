"""One controller for an analysis, and one process for a step. A lock dies with its holder."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, TextIO

from attobarn.analysis.scheduling.jobs import queued_controller
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.files import try_lock
from attobarn.hpc.slurm import own_job

LOCKS = "logs/locks"
CONTROLLER = f"{LOCKS}/controller"
CANCEL = "logs/cancel"
# Long enough for a controller whose command was just killed to notice, or a `status` to finish.
PATIENCE_SECONDS = 2
# On Lustre and some NFS mounts a lock holds on one machine only. So the controller also touches its
# file, and one on another machine counts as alive until that has stopped for this long.
SILENCE_SECONDS = 60
BEAT_SECONDS = 1


def _open(path: Path) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+")


def _place() -> str:
    return f" on {socket.gethostname()}"


def _holder(path: Path, *, locked: bool) -> str | None:
    who = path.read_text().strip()
    if locked:
        return who or "another process"
    process, _, job = who.partition(", Slurm job ")
    elsewhere = who and not process.endswith(_place()) and job != own_job()
    return who if elsewhere and time.time() - path.stat().st_mtime < SILENCE_SECONDS else None


def running_controller(analysis: Analysis) -> str | None:
    path = analysis.root / CONTROLLER
    with suppress(FileNotFoundError), path.open() as lock:
        return _holder(path, locked=not try_lock(lock, shared=True))
    return None


def step_is_running(analysis: Analysis) -> bool:
    """Whether a step holds its lock, as far as this machine can tell."""
    for path in (analysis.root / LOCKS).iterdir():
        with path.open() as lock:
            if path != analysis.root / CONTROLLER and not try_lock(lock, shared=True):
                return True
    return False


class Control:
    """Being the controller, until this is closed or the process ends."""

    def __init__(self, analysis: Analysis) -> None:
        self.cancelled = threading.Event()
        self._root = analysis.root
        self._closed = threading.Event()
        self._lock = _open(self._root / CONTROLLER)
        try:
            self._acquire(analysis)
        except BaseException:
            self._lock.close()
            raise
        (self._root / CANCEL).unlink(missing_ok=True)
        job = f", Slurm job {own_job()}" if own_job() else ""
        self._lock.truncate(0)
        print(f"process {os.getpid()}{_place()}{job}", file=self._lock, flush=True)
        threading.Thread(target=self._beat, daemon=True).start()

    def _acquire(self, analysis: Analysis) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        path = self._root / CONTROLLER
        while holder := _holder(path, locked=not try_lock(self._lock)):
            if time.monotonic() > deadline:
                break
            time.sleep(0.05)
        if rival := holder or queued_controller(analysis):
            raise UsageError(
                f"This analysis is being run by {rival}. Wait for it, or stop it with "
                "`attobarn analysis cancel`."
            )

    def _beat(self) -> None:
        while not self._closed.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._root / CONTROLLER)
            if (self._root / CANCEL).exists():
                self.cancelled.set()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._lock.truncate(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def step_lock(analysis: Analysis, name: str) -> Iterator[None]:
    """Wait until a copy of this step that outlived its controller has ended."""
    with _open(analysis.root / LOCKS / name.replace("/", "-")) as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def die_when(parent_ends: Callable[[], object]) -> None:
    """End at once when the call returns, so that no orphan goes on paying for model calls."""

    def watch() -> None:
        parent_ends()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
