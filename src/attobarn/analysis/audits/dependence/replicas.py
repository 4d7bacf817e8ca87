"""Runs of the code on Poisson bootstraps of the observed events, made as cheaply as can be.

The Nth is the same however many are made together, and those that nobody asks for are dropped.
"""

import os
import tempfile
from collections import ChainMap
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.rerun import MAX_BYTES, Sources, Swaps, event_sources, rerun
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.data.messages import Change, Changes
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.data.worker import Inputs, run_worker
from attobarn.analysis.state.results import Outputs

# Code is slow if its first rerun takes more CPU time than this. A busy machine adds little to that.
SLOW_SECONDS = 60
# Starting a container costs as much as resampling this many bytes, so one call makes several.
BATCH_BYTES, MAX_BATCH = 2**23, 9


def _sources(run: CodeRun) -> Sources:
    """The observed files and their skims; only the skims if the files are too large."""
    files, skims = (dict(ChainMap(*each)) for each in event_sources(run, ("data",)))
    for choice in (files | skims, skims):
        if sum(path.stat().st_size for path in choice) <= MAX_BYTES:
            return choice
    return {}


def _resampled(run: CodeRun, sources: Sources, numbers: range, folder: Path) -> list[Swaps]:
    inputs, wanted = Inputs(), [(number, path) for number in numbers for path in sources]
    # A job names each file once, so each replica spells the path in a way of its own.
    files = {
        "./" * numbers.index(number) + inputs.file(path): Change(
            source=sources[path], replica=number
        )
        for number, path in wanted
    }
    job, sandbox = Changes(files=files), tools_sandbox(run.analysis)
    run_worker("varied", job, "Resampling the data", inputs, folder, sandbox)
    swaps: dict[int, dict[Path, Path]] = {number: {} for number in numbers}
    for index, (number, path) in enumerate(wanted):
        if (copy := folder / str(index) / sources[path].name).is_file():
            swaps[number][path] = copy
    return list(swaps.values())


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _rerun(run: CodeRun, scratch: Path, swaps: Swaps) -> tuple[Outputs, list[str]]:
    with tempfile.TemporaryDirectory(dir=scratch) as own:
        return rerun(run, run.code, Path(own), swaps)


class Replicas:
    """Unless `many` are likely to be needed, none is made ahead. `slow` is known after one."""

    def __init__(self, run: CodeRun, *, many: bool) -> None:
        self.run, self.many, self.slow = run, many, False

    def runs(self, limit: int) -> Generator[tuple[Outputs, list[str]]]:
        """What each gave, and what went wrong. There are none if no file can be resampled."""
        run, sources, done = self.run, _sources(self.run), 0
        fitting = BATCH_BYTES // (1 + sum(path.stat().st_size for path in sources))
        while sources and done < limit:
            numbers = range(done + 1, min(done + self._batch(done, fitting), limit) + 1)
            with tempfile.TemporaryDirectory(prefix=".audit-", dir=run.files.parent) as temporary:
                start, scratch = _cpu_seconds(), Path(temporary)
                waiting = _resampled(run, sources, numbers, scratch / "data")
                if not all(waiting):
                    return
                while waiting:
                    width = self._width(done)
                    now, waiting = waiting[:width], waiting[width:]
                    one = partial(_rerun, run, scratch)
                    # An interrupt reaches this thread alone, so a long run stays in it.
                    with ThreadPoolExecutor(width) as pool:
                        made = list(pool.map(one, now)) if len(now) > 1 else [one(now[0])]
                    if not done:
                        self.slow = _cpu_seconds() - start > SLOW_SECONDS
                    done += len(made)
                    yield from made

    def _batch(self, done: int, fitting: int) -> int:
        """How many to resample at once: the next runs, and such further sets as fit."""
        if not self.many or self.slow:
            return 1
        room = max(min(fitting, MAX_BATCH) - self._width(done), 0)
        return self._width(done) + room - room % process_count()

    def _width(self, done: int) -> int:
        """How many run side by side. Slow code may well need all of the job's memory."""
        return process_count() if self.many and done and not self.slow else 1
