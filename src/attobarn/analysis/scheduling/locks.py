"""One controller for an analysis, and one process for a step. A lock dies with its holder."""

import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import cast

from attobarn.analysis.scheduling.jobs import own_label, queued_controller
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.locks import HOLDER, SILENCE_SECONDS, held_in, holder_of, lock

LOCKS = "logs/locks"
CONTROLLER = f"{LOCKS}/controller"
CANCEL = "logs/cancel"
# Long enough for a controller whose command was just killed to notice.
PATIENCE_SECONDS = 2
BUSY = (
    f"This analysis is being run by {HOLDER}. Wait for it, or stop it with "
    "`attobarn analysis cancel`."
)


def _older_controller(path: Path) -> str | None:
    """An analysis' own, older toolkit writes its name in a plain file, and keeps touching that."""
    with suppress(OSError, ValueError):
        who = path.read_text().strip()
        if found := re.match(r"process (\d+) on ([^,]*)", who):
            is_gone = found[2] == socket.gethostname() and not Path("/proc", found[1]).exists()
            if not is_gone and time.time() - path.stat().st_mtime < SILENCE_SECONDS:
                return who
    return None


def running_controller(analysis: Analysis) -> str | None:
    holder = holder_of(path := analysis.root / CONTROLLER)
    return str(holder) if holder else _older_controller(path)


def lock_name(step: str) -> str:
    return re.sub("[/ ]", "-", step)


def running_steps(analysis: Analysis) -> set[str]:
    """The lock of each step that holds one, on any machine."""
    return {name for name in held_in(analysis.root / LOCKS) if f"{LOCKS}/{name}" != CONTROLLER}


def is_cancelled(analysis: Analysis) -> bool:
    return (analysis.root / CANCEL).exists()


def _refuse(rival: object) -> None:
    if rival:
        raise UsageError(BUSY.replace(HOLDER, str(rival)))


@contextmanager
def controller_lock[Checked](
    analysis: Analysis, check: Callable[[], Checked] | None = None
) -> Iterator[Checked]:
    """Be the only one who runs or changes this analysis. UsageError if there is another.

    `check` is called before any file is changed, even the lock's, and its result is given.
    """
    path, checked = analysis.root / CONTROLLER, cast("Checked", None)
    is_new, was_cancelled = not path.parent.exists(), is_cancelled(analysis)
    if check and is_new:
        checked = check()
    # A job that its scheduler has suspended is silent, and yet alive.
    if holder_of(path, even_silent=True) and (queued := queued_controller(analysis)):
        _refuse(holder_of(path) or queued)
    with lock(path, refusal=BUSY, patience=PATIENCE_SECONDS, job=own_label() or ""):
        _refuse(_older_controller(path) or queued_controller(analysis))
        if check and not is_new:
            checked = check()
        if was_cancelled:
            (analysis.root / CANCEL).unlink(missing_ok=True)
        yield checked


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


def step_lock(analysis: Analysis, name: str) -> AbstractContextManager[None]:
    """Wait until a copy of this step that outlived its controller has ended."""
    return lock(analysis.root / LOCKS / lock_name(name))
