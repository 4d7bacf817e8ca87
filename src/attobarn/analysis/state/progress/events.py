"""The progress of steps. It travels through files, as a step may run on another node."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from attobarn.files import Strict

EVENTS = "logs/progress.jsonl"
# A step that waits for space keeps setting this file's time, which a full disk still allows.
SPACE_MARK = "logs/space"
SPACE_SILENCE_SECONDS = 5
RECENT_BYTES = 2**20

Kind = Literal[
    "began", "ended", "count", "turn", "file", "alive", "info", "notice", "warning", "halt"
]
# A notice is about a retry or a wait, and holds until its step goes on.
PRINTED: tuple[Kind, ...] = ("alive", "info", "notice", "warning", "halt")
LOGGED: tuple[Kind, ...] = (*PRINTED, "turn", "file")


def printable(text: str) -> str:
    """Models write some of what is shown, and a terminal would obey their control characters."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


Printable = Annotated[str, AfterValidator(printable)]


class Count(Strict):
    """`total` is None where it is not known. Events are never counted, as some are hidden."""

    done: int
    total: int | None = None
    unit: Literal["turns", "files", "bytes", "stages"]


class Step(Strict):
    """Jobs that share one piece of work have the same `group`."""

    id: str
    title: Printable = ""
    phase: str | None = None
    group: str | None = None


class Event(Strict):
    time: float = Field(default_factory=time.time)
    kind: Kind
    step: Step | None = None
    where: Printable = ""
    message: Printable = ""
    count: Count | None = None

    @property
    def doing(self) -> str:
        """Of a turn or a count: what its step is at from then on."""
        if self.kind == "turn" and self.count:
            return f"turn {self.count.done} of {self.count.total}"
        return self.message

    @property
    def line(self) -> str:
        clock = time.strftime("%H:%M:%S", time.localtime(self.time))
        return f"{clock} [{self.where}] {self.message}"


def append(path: Path, line: str) -> None:
    """No work is given up because its progress cannot be written down."""
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")


def _parsed(lines: Iterable[bytes]) -> Iterator[Event]:
    for line in lines:
        # A full disk or a killed step can leave half an event in front of a whole one.
        with suppress(ValidationError):
            yield Event.model_validate_json(line[line.rfind(b'{"time":') :])


def recent(root: Path) -> Iterator[Event]:
    """The last events of an analysis, the newest first."""
    with suppress(OSError), (root / EVENTS).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - RECENT_BYTES, 0))
        yield from _parsed(reversed(file.read().split(b"\n")))


def duration(seconds: float) -> str:
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min" if minutes else f"{max(seconds, 0):.0f} s"


class Reader:
    """The events of an analysis from now on."""

    def __init__(self, root: Path) -> None:
        self._events, self._mark = root / EVENTS, root / SPACE_MARK
        self._events.touch()
        self._mark.touch()
        self._offset = self._events.stat().st_size
        self._marked, self._full_until = self._mark.stat().st_mtime_ns, 0.0

    def read(self) -> list[Event]:
        lines = []
        # Each look opens its file anew, or NFS would not show what other nodes have done to it.
        with suppress(FileNotFoundError), self._events.open("rb") as file:
            file.seek(self._offset)
            lines = file.read().split(b"\n")[:-1]
            self._offset += sum(len(line) + 1 for line in lines)
        return list(_parsed(lines))

    def lacks_space(self) -> bool:
        """Whether a step waits for disk space."""
        with suppress(FileNotFoundError), self._mark.open("rb") as file:
            if (marked := os.fstat(file.fileno()).st_mtime_ns) != self._marked:
                self._marked, self._full_until = marked, time.monotonic() + SPACE_SILENCE_SECONDS
        return time.monotonic() < self._full_until
