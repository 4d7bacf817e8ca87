"""One controller for an analysis, and one process for a step. A lock dies with its holder."""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from attobarn.analysis.folder import Analysis
from attobarn.errors import UsageError

# Long enough for a controller whose command was just killed to notice, or a `status` to finish.
PATIENCE_SECONDS = 2


def _open(analysis: Analysis, name: str) -> TextIO:
    path = analysis.root / "logs" / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+")


def _take(lock: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Some cluster file systems have no locks.
    return True


def controller(analysis: Analysis) -> str | None:
    """Who is running this analysis now, if anyone."""
    path = analysis.root / "logs/locks/controller"
    with suppress(FileNotFoundError), path.open() as lock:
        if not _take(lock, fcntl.LOCK_SH):
            return lock.read().strip() or "another process"
    return None


def take_control(analysis: Analysis) -> TextIO:
    """Become the controller, until the returned file is closed or this process ends."""
    lock = _open(analysis, "controller")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not _take(lock, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            lock.close()
            raise UsageError(
                f"This analysis is being run by {controller(analysis)}. Wait for it, or stop it."
            )
        time.sleep(0.05)
    job = f", Slurm job {os.environ['SLURM_JOB_ID']}" if "SLURM_JOB_ID" in os.environ else ""
    lock.truncate(0)
    lock.write(f"process {os.getpid()} on {socket.gethostname()}{job}\n")
    lock.flush()
    return lock


@contextmanager
def step_lock(analysis: Analysis, name: str) -> Iterator[None]:
    """Wait until a copy of this step that outlived its controller has ended."""
    with _open(analysis, name) as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def die_when(parent_ends: Callable[[], object]) -> None:
    """End at once when the call returns, so that no orphan goes on paying for model calls."""

    def watch() -> None:
        parent_ends()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
