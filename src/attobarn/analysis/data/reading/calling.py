"""Calling a user's blinding function, so that nothing but its verdicts comes out.

As a program, this serves such calls in the analysis' image. That may be the user's own, so this
file needs only Python 3.8 and numpy, and awkward for a column of lists.
"""

from __future__ import annotations

import json
import os
import runpy
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

# A worker's process calls by a folder with these: two pipes, and a mark until they are opened.
# Where the network is cut by a filter, there are no sockets of any kind.
ASKED, ANSWERED, RINGING = "asked", "answered", "ringing"
# The host says so when the worker has ended.
DONE = "done"


def without_values(error: BaseException) -> str:
    """What may be told of another program's error. Its text could quote a hidden row."""
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    of_code = isinstance(error, (NameError, ImportError, SyntaxError))
    return f"{type(error).__name__}: {error}" if of_code else type(error).__name__


class FailedError(Exception):
    """All that may be told of a failure. `lacking` is a module, and `known` are other functions."""

    def __init__(self, text: str, lacking: str = "", known: list[str] | None = None) -> None:
        super().__init__(text)
        self.text, self.lacking, self.known = text, lacking, known


class Events:
    """What a user's function is given: `events["M"]` or `events.M`."""

    def __init__(self, size: int, column: Callable[[str], Any]) -> None:
        self._size, self._column = size, column

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Any:
        return self._column(name)

    __getattr__ = __getitem__


class Function:
    """It works in its script's folder, where its model lies."""

    def __init__(self, script: Path, name: str) -> None:
        self.script = script.absolute()
        if str(self.script.parent) not in sys.path:
            sys.path.append(str(self.script.parent))
        names = self._guarded(lambda: runpy.run_path(str(self.script)))
        if not callable(names.get(name)):
            raise FailedError("", known=[key for key, value in names.items() if callable(value)])
        self.function = names[name]

    def _guarded(self, work: Callable[[], Any]) -> Any:
        before = Path.cwd()
        try:
            os.chdir(self.script.parent)
            with np.errstate(all="ignore"):
                return work()
        except FailedError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.script)]
            where = f" at line {lines[-1]}" if lines else ""
            lacking = error.name if isinstance(error, ModuleNotFoundError) else None
            raise FailedError(f"raised {without_values(error)}{where}", lacking or "") from None
        finally:
            os.chdir(before)

    def __call__(self, size: int, column: Callable[[str], Any]) -> Any:
        answer = self._guarded(lambda: self.function(Events(size, column)))
        if type(answer).__module__.startswith("awkward") and hasattr(answer, "to_numpy"):
            with suppress(ValueError):
                answer = answer.to_numpy()
        if np.ma.isMaskedArray(answer) and answer.dtype == bool:
            answer = answer.filled(True)  # A row with no verdict is in doubt.
        try:
            verdicts = np.asarray(answer)
        except Exception:
            verdicts = np.zeros(())
        if verdicts.shape != (size,) or (size and verdicts.dtype != bool):
            raise FailedError("must return one True (hide) or False for each row")
        return verdicts.astype(bool)


class Line:
    """Messages of JSON and plain arrays, which every version of numpy reads alike."""

    def __init__(self, inward: BinaryIO, outward: BinaryIO) -> None:
        self.inward, self.outward = inward, outward

    def send(self, arrays: dict[str, Any] | None = None, **words: Any) -> None:
        plain = {name: np.ascontiguousarray(values) for name, values in (arrays or {}).items()}
        layout = {name: [each.dtype.str, each.shape, each.nbytes] for name, each in plain.items()}
        self.outward.write(json.dumps([words, layout]).encode() + b"\n")
        for each in plain.values():
            self.outward.write(each.tobytes())
        self.outward.flush()

    def receive(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if not (head := self.inward.readline()):
            raise EOFError
        words, layout = json.loads(head)
        return words, {
            name: np.frombuffer(bytearray(self.inward.read(size)), dtype).reshape(shape)
            for name, (dtype, shape, size) in layout.items()
        }


def _fetch(line: Line, name: str) -> Any:
    line.send(column=name)
    words, arrays = line.receive()
    if "refused" in words:
        raise FailedError("")
    if "form" not in words:
        return arrays["values"] if arrays else words["number"]
    import awkward as ak  # noqa: PLC0415

    return ak.from_buffers(words["form"], words["length"], arrays)


def _answer(line: Line) -> None:
    functions: dict[tuple[str, str], Function] = {}
    while True:
        asked, _ = line.receive()
        key = asked["script"], asked["name"]
        try:
            if asked["anew"] or key not in functions:
                functions[key] = Function(Path(key[0]), key[1])
            line.send({"verdicts": functions[key](asked["size"], partial(_fetch, line))})
        except FailedError as failure:
            line.send(failed=vars(failure))


def serve() -> None:
    """Each process of the worker gets one here, which imports its libraries once."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while not Path(DONE).exists():
        for mark in Path().glob(f"*/{RINGING}"):
            with mark.with_name(ASKED).open("rb") as inward:  # noqa: SIM117 (for Python 3.8)
                with mark.with_name(ANSWERED).open("wb") as outward:
                    mark.unlink()
                    if not os.fork():
                        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                        try:
                            _answer(Line(inward, outward))
                        finally:
                            os._exit(0)
        time.sleep(0.01)


if __name__ == "__main__":
    serve()
