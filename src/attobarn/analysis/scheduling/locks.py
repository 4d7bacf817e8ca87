"""One controller for an analysis, and one process for a step. A lock dies with its holder."""

import fcntl
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, cast

from attobarn.analysis.scheduling.jobs import own_label, queued_controller
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.files import has_heartbeat, heartbeat, try_lock

LOCKS = "logs/locks"
CONTROLLER = f"{LOCKS}/controller"
CANCEL = "logs/cancel"
# Long enough for a controller whose command was just killed to notice, or a `status` to finish.
PATIENCE_SECONDS = 2


def _open(path: Path) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("a+")


def _place() -> str:
    return f" on {socket.gethostname()}"


def _holder(path: Path, *, locked: bool) -> str | None:
    who = path.read_text().strip()
    if locked:
        return who or "another process"
    # On Lustre and some NFS mounts a lock holds on one machine only.
    process, _, job = who.partition(", ")
    elsewhere = who and not process.endswith(_place()) and job != own_label()
    return who if elsewhere and has_heartbeat(path) else None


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


def is_cancelled(analysis: Analysis) -> bool:
    return (analysis.root / CANCEL).exists()


def _take(analysis: Analysis, lock: TextIO) -> None:
    path, deadline = analysis.root / CONTROLLER, time.monotonic() + PATIENCE_SECONDS
    while (holder := _holder(path, locked=not try_lock(lock))) and time.monotonic() < deadline:
        time.sleep(0.05)
    if rival := holder or queued_controller(analysis):
        raise UsageError(
            f"This analysis is being run by {rival}. Wait for it, or stop it with "
            "`attobarn analysis cancel`."
        )


@contextmanager
def controller_lock[Checked](
    analysis: Analysis, check: Callable[[], Checked] | None = None
) -> Iterator[Checked]:
    """Be the only one who runs or changes this analysis. UsageError if there is another.

    `check` is called before any file is changed, even the lock's, and its result is given.
    """
    path, checked = analysis.root / CONTROLLER, cast("Checked", None)
    is_new, was_cancelled = not path.exists(), is_cancelled(analysis)
    if check and is_new:
        checked = check()
    with _open(path) as lock:
        _take(analysis, lock)
        if check and not is_new:
            checked = check()
            # A check can be long, and another machine may not see the lock.
            _take(analysis, lock)
        if was_cancelled:
            (analysis.root / CANCEL).unlink(missing_ok=True)
        job = f", {own_label()}" if own_label() else ""
        lock.truncate(0)
        print(f"process {os.getpid()}{_place()}{job}", file=lock, flush=True)
        try:
            with heartbeat(path):
                yield checked
        finally:
            lock.truncate(0)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect after this block, so that it leaves no change half made."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    pressed: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def step_lock(analysis: Analysis, name: str) -> Iterator[None]:
    """Wait until a copy of this step that outlived its controller has ended."""
    with _open(analysis.root / LOCKS / name.replace("/", "-")) as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
