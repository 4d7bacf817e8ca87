"""Who may still post requests in a relay's folder: each such process holds a lock there."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from attobarn.files import Strict, try_lock

CALLERS = "callers"


class Caller(Strict, frozen=True):
    """`folder` is the analysis' own, if it is one. With no `channel`, it may use any."""

    folder: Path
    channel: str


def _entries(relay: Path, pattern: str = "[!.]*") -> Iterator[tuple[Path, Caller, bool]]:
    for path in (relay / CALLERS).glob(pattern):
        with suppress(OSError, ValueError), path.open() as file:
            yield path, Caller.model_validate_json(file.read()), not try_lock(file, shared=True)


@cache
def enrol(relay: Path, caller: Caller) -> None:
    """Count as a caller until this process ends, however it ends."""
    record = caller.model_dump_json().encode()
    key = hashlib.sha256(record).hexdigest()[:16]
    path = relay / CALLERS / f"{key}.{uuid.uuid4().hex}"
    partial = path.with_name(f".{path.name}")
    # A full disk must not stop the work for the sake of this courtesy.
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with partial.open("xb", buffering=0) as file:
            file.write(record)
            try_lock(file)
            os.dup(file.fileno())  # Never closed, so that the lock outlasts the file object.
        partial.rename(path)
        for earlier, _, is_alive in _entries(relay, f"{key}.*"):
            if not is_alive:  # Where the file system has no locks, that is this one too.
                earlier.unlink(missing_ok=True)


def callers(relay: Path, channel: str = "") -> dict[Caller, bool]:
    """All who have called on channels that begin so, and whether each has a process left."""
    found: dict[Caller, bool] = {}
    for _, caller, is_alive in _entries(relay):
        if not caller.channel or caller.channel.startswith(channel):
            found[caller] = found.get(caller, False) or is_alive
    return found
