"""Working on a sample's files side by side."""

import multiprocessing
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from attobarn.analysis.data import formats
from attobarn.hpc import allocation

MEMORY_MIB = 1024
# What the step takes before any file is read, and what each process adds while it holds a chunk.
BASE_MIB = 224
PROCESS_MIB = 200
ARROW_PROCESS_MIB = 265

_work: Callable[[str], Any]


def process_count(files: Iterable[str] = ()) -> int:
    """One for each CPU that this job may use, as far as its memory goes with these files."""
    cpus = len(os.sched_getaffinity(0))
    cpus = min(cpus, allocation.cpus() or cpus)
    memory = allocation.memory_mib(cpus) or MEMORY_MIB
    arrow = any(formats.find(file) in ("text", "parquet") for file in files)
    return max(1, min(cpus, (memory - BASE_MIB) // (ARROW_PROCESS_MIB if arrow else PROCESS_MIB)))


def _call(file: str) -> Any:
    return _work(file)


def each[Result](
    work: Callable[[str], Result], files: Collection[str], processes: int
) -> Iterator[tuple[str, Result]]:
    """Each file with its result, in order. The first failure, in that order too, is raised.

    The processes are forks, so they share what `work` refers to, and cannot change it.
    """
    global _work
    if min(processes, len(files)) < 2:
        yield from zip(files, map(work, files), strict=True)
        return
    _work = work
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(min(processes, len(files)), context) as pool:
        yield from zip(files, pool.map(_call, files), strict=True)


class Sharing(dict[str, Any]):
    """Keeps one of equal results. Thousands of files may each bring the same 1,600 columns."""

    def __call__[Value](self, name: str, value: Value) -> Value:
        """The last value of this name if that is equal, and else this one."""
        if self.get(name) != value:
            self[name] = value
        kept: Value = self[name]
        return kept

    def attributes[Holder](self, holder: Holder) -> Holder:
        for name, value in vars(holder).items():
            if isinstance(value, list | dict | set) and value:
                vars(holder)[name] = self(name, value)
        return holder
