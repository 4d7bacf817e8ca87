"""A run's append-only record on disk, and what can be read from it without a model."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from io import FileIO
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from attobarn.agent.events import Event, Replied
from attobarn.agent.state import AgentResult, State, Totals
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import await_space, explain, write_atomic
from attobarn.locks import lock
from attobarn.models.images import compact, name_of, shrunk

__all__ = [
    "Journal",
    "Totals",
    "finished",
    "open_journal",
    "replied",
    "replies",
    "restore",
    "totals",
]

# Most of a journal's bytes are in these lines, which a reader of replies need not parse.
_NOT_REPLIES = tuple(
    b'{"format":1,"kind":"%s"' % kind for kind in (b"start", b"result", b"continue")
)
_CURE = "Restore the journal, or delete it to begin this step afresh."


class Journal:
    """A run's state, which changes only by events that are safely on disk."""

    def __init__(self, path: Path | None = None, stream: FileIO | None = None) -> None:
        self.state = restore(path) if path else State()
        self._path = path
        self._stream = stream
        self._images: dict[str, bytes] = {}

    def append(self, event: Event) -> None:
        text = json.dumps(
            event.model_dump(),
            ensure_ascii=False,
            separators=(",", ":"),
            default=to_jsonable_python,
        )
        line = text.encode(errors="replace") + b"\n"
        if self._path and self._stream:
            with _writing(self._path):
                rest = memoryview(line)
                while rest:
                    rest = rest[await_space(partial(self._stream.write, rest)) :]
                os.fsync(self._stream.fileno())
        # Applying what was written, not what was given, makes a resumed run see the same bytes.
        self.state.apply(_parse(line))

    def store_images(self, images: Sequence[bytes]) -> list[str]:
        """Keep images beside the journal, and return the names that events use for them."""
        images = list(map(shrunk, images))
        names = list(map(name_of, images))
        for name, data in zip(names, images, strict=True):
            if self._path is None:
                self._images[name] = compact(data)
            # One that is there has been sent, and providers' caches need the same bytes again.
            elif not (path := self._path.with_suffix(".images") / name).exists():
                with _writing(self._path):
                    write_atomic(path, compact(data))
        return names

    def image(self, name: str) -> bytes:
        if not self._path:
            return self._images[name]
        path = self._path.with_suffix(".images") / name
        try:
            return path.read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read the image {path}: {error.strerror}. {_CURE}") from None


@contextmanager
def open_journal(path: Path | None) -> Iterator[Journal]:
    """Hold a journal for one run, less any torn last line. With no path it is in memory only."""
    if path is None:
        yield Journal()
        return
    with ExitStack() as stack:
        with _writing(path):
            refusal = f"Another run is writing to {path}. Wait for it, or stop it."
            stack.enter_context(lock(path, refusal=refusal))
            stream = stack.enter_context(path.open("ab", buffering=0))
            journal = Journal(path, stream)
            stream.truncate(sum(map(len, _whole_lines(path))))
            folder = os.open(path.parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            os.fsync(folder)
        yield journal


def totals(journal: Path) -> Totals:
    """Calls, tokens and cost so far. The journal may be absent, or still being written."""
    return sum((Totals.of(event.reply) for event in replied(journal)), Totals())


def replies(journal: Path) -> list[dict[str, Any]]:
    """The assistant messages, in order and as they came."""
    return [event.reply.message for event in replied(journal)]


def finished(journal: Path) -> AgentResult | None:
    """The result of a run that stopped as "done", or else None."""
    state = restore(journal)
    return state.result("done") if state.done else None


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AttobarnError(
            f"Cannot write the journal {path}: {error.strerror}. "
            "Put that right and resume; what is already in it is kept."
        ) from None


def _whole_lines(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as stream:
            for line in stream:
                if not line.endswith(b"\n"):
                    return
                yield line
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"Cannot read the journal {path}: {error.strerror}.") from None


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def _parse(line: bytes) -> Event:
    return _adapter().validate_python(json.loads(line))


def _damaged(path: Path, number: int, error: ValueError) -> UsageError:
    reason = explain(error) if isinstance(error, ValidationError) else str(error)
    return UsageError(
        f"{path}, line {number}, is damaged or from another version of attobarn ({reason}). {_CURE}"
    )


def replied(path: Path) -> Iterator[Replied]:
    for number, line in enumerate(_whole_lines(path), 1):
        try:
            if not line.startswith(_NOT_REPLIES) and isinstance(event := _parse(line), Replied):
                yield event
        except ValueError as error:
            raise _damaged(path, number, error) from None


def restore(path: Path) -> State:
    state = State()
    for number, line in enumerate(_whole_lines(path), 1):
        try:
            state.apply(_parse(line))
        except ValueError as error:
            raise _damaged(path, number, error) from None
    return state
