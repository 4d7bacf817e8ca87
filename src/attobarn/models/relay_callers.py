"""Who may still post requests in a relay's folder: each such process holds a lock there."""

import hashlib
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from attobarn.files import Strict, write_atomic
from attobarn.locks import holder_of, lock

CALLERS = "callers"
REPLIER = f"{CALLERS}/.replier"
# One who answers by hand may spend this long on a reply.
REPLIER_SECONDS = 1800
_until_exit = ExitStack()


class Caller(Strict, frozen=True):
    """`folder` is the analysis' own, if it is one. With no `channel`, it may use any."""

    folder: Path
    channel: str


def _entries(relay: Path, pattern: str = "[!.]*") -> Iterator[tuple[Path, Caller, bool]]:
    for path in (relay / CALLERS).glob(pattern):
        with suppress(OSError, ValueError):
            yield path, Caller.model_validate_json(path.read_bytes()), holder_of(path) is not None


@cache
def enrol(relay: Path, caller: Caller) -> None:
    """Count as a caller until this process ends, however it ends."""
    record = caller.model_dump_json().encode()
    key = hashlib.sha256(record).hexdigest()[:16]
    path = relay / CALLERS / f"{key}.{uuid.uuid4().hex}"
    # A full disk must not stop the work for the sake of this courtesy.
    with suppress(OSError):
        _until_exit.enter_context(lock(path))
        write_atomic(path, record)
        for earlier, _, is_alive in _entries(relay, f"{key}.*"):
            if not is_alive:
                earlier.unlink(missing_ok=True)


def attend(relay: Path) -> None:
    """Note that someone answers here by hand."""
    with suppress(OSError):
        write_atomic(relay / REPLIER, "")


def is_attended(relay: Path) -> bool:
    with suppress(OSError):
        return time.time() - (relay / REPLIER).stat().st_mtime < REPLIER_SECONDS
    return False


def callers(relay: Path, channel: str = "") -> dict[Caller, bool]:
    """All who have called on channels that begin so, and whether each has a process left."""
    found: dict[Caller, bool] = {}
    for _, caller, is_alive in _entries(relay):
        if not caller.channel or caller.channel.startswith(channel):
            found[caller] = found.get(caller, False) or is_alive
    return found
