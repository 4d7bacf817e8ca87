"""A worker's side of a blinding function, which runs in a container of the analysis' image.

That container holds no data. It gets the script with its inputs, and the columns that it asks for.
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.functions import ENDED, VARIABLE
from attobarn.analysis.data.imports import with_inputs
from attobarn.analysis.data.reading.calling import (
    ANSWERED,
    ASKED,
    RINGING,
    FailedError,
    Function,
    Line,
)
from attobarn.analysis.data.reading.expressions import Evaluator
from attobarn.errors import UsageError
from attobarn.files import suggest

GIVEN = "Beside it, it has only the modules that it imports and the files that its text names."


@cache
def _line(folder: Path, process: int) -> Line | None:
    """Each process has its own. There is none if the image has no Python with numpy."""
    call = Path(tempfile.mkdtemp(dir=folder))
    # Opened so, neither pipe waits for the other side, which may never come.
    readers = {}
    for name in (ASKED, ANSWERED):
        os.mkfifo(call / name)
        readers[name] = os.open(call / name, os.O_RDONLY | os.O_NONBLOCK)
    outward = (call / ASKED).open("wb")
    os.close(readers[ASKED])
    os.set_blocking(readers[ANSWERED], True)
    line = Line(os.fdopen(readers[ANSWERED], "rb"), outward)
    (call / RINGING).touch()
    while (call / RINGING).exists():
        if (folder / ENDED).exists():
            return None
        time.sleep(0.01)
    return line


@cache
def _handed_over(script: Path, folder: Path) -> str:
    target = folder / hashlib.sha256(bytes(script)).hexdigest()[:16]
    if not target.exists():
        new = Path(tempfile.mkdtemp(dir=folder))
        for file in with_inputs(script):
            copy = new / file.relative_to(script.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        with suppress(OSError):  # Another process was quicker.
            new.rename(target)
    return f"{target.name}/{script.name}"


def _send(line: Line, values: Any) -> None:
    if isinstance(values, ak.Array):
        form, length, buffers = ak.to_buffers(ak.to_packed(values))
        line.send(buffers, form=form.to_json(), length=length)
    elif isinstance(values, np.ndarray):
        line.send({"values": values})
    else:
        line.send(number=values.item() if isinstance(values, np.generic) else values)


class UsersFunction:
    """It runs in the worker itself if the analysis' image lacks what the worker's own has."""

    def __init__(self, script: Path, name: str) -> None:
        self.script, self.name, self.text = script, name, f"{script.name}:{name}"
        self.here: Function | None = None
        self.anew = True

    def holds(self, evaluator: Evaluator) -> Mask:
        refusals: list[UsageError] = []

        def column(name: str) -> Any:
            try:
                values = evaluator.name(name)
            except UsageError as error:
                refusals.append(error)
                raise FailedError("") from None
            return ak.to_numpy(values) if getattr(values, "ndim", 0) == 1 else values

        try:
            verdicts: Mask = self._call(evaluator.chunk.size, column)
        except FailedError as failure:
            if refusals and not failure.text:
                raise refusals[-1] from None
            raise UsageError(self._explained(failure)) from None
        return verdicts

    def _explained(self, failure: FailedError) -> str:
        if failure.known is not None:
            others = suggest(self.name, failure.known)
            return f"{self.script.name} has no function {self.name!r}{others}"
        if failure.lacking:
            return f"{self.text} {failure.text}. Add its package under `packages:`."
        loading = self.anew and failure.text.startswith("raised") and VARIABLE in os.environ
        return f"{self.text} {failure.text}." + (f" {GIVEN}" if loading else "")

    def _call(self, size: int, column: Callable[[str], Any]) -> Any:
        if not self.here and (folder := os.environ.get(VARIABLE)):
            try:
                if line := _line(Path(folder), os.getpid()):
                    return self._there(line, _handed_over(self.script, Path(folder)), size, column)
            except (EOFError, ConnectionError):
                raise FailedError("ended its process, perhaps for lack of memory") from None
            except FailedError as failure:
                if not (failure.lacking and find_spec(failure.lacking.partition(".")[0])):
                    raise
        self.here = self.here or Function(self.script, self.name)
        return self.here(size, column)

    def _there(self, line: Line, script: str, size: int, column: Callable[[str], Any]) -> Any:
        line.send(script=script, name=self.name, size=size, anew=self.anew)
        while "column" in (message := line.receive())[0]:
            try:
                _send(line, column(message[0]["column"]))
            except FailedError:
                line.send(refused=True)
        words, arrays = message
        if "failed" in words:
            raise FailedError(**words["failed"])
        self.anew = False
        return arrays["verdicts"]
