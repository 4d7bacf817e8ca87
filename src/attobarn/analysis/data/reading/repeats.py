"""Counting repeated hashes exactly. They wait on disk, and are compared one slice at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.reading.identity import Hashes

SLICES = 256
AT_ONCE = 1_000_000
_FIRST_HASHES = np.arange(SLICES, dtype=np.uint64) * np.uint64(2**64 // SLICES)


@dataclass
class Spill:
    """One file's hashes: a sorted run for each chunk, and where each slice starts in each run."""

    path: Path
    count: int = 0
    runs: list[NDArray[np.intp]] = field(default_factory=list)

    def add(self, hashes: Hashes) -> None:
        ordered = np.sort(hashes)
        self.runs.append(self.count + np.append(ordered.searchsorted(_FIRST_HASHES), len(ordered)))
        self.count += len(ordered)
        with self.path.open("ab") as stream:
            ordered.tofile(stream)

    def read(self, first: int, last: int) -> Hashes:
        with self.path.open("rb") as stream:
            pieces = []
            for edges in self.runs:
                stream.seek(8 * edges[first])
                pieces.append(stream.read(8 * (edges[last] - edges[first])))
        return np.frombuffer(b"".join(pieces), dtype=np.uint64)


@dataclass
class Repeats:
    distinct: int = 0
    repeated: int = 0
    most: int = 0
    in_several_files: int = 0


def _tally(hashes: Hashes) -> tuple[Hashes, NDArray[np.intp]]:
    """The distinct hashes, and how often each occurs."""
    ordered = np.sort(hashes)
    starts = np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))
    return ordered[starts], np.diff(starts, append=len(ordered))


def count_repeats(spills: Sequence[Spill]) -> Repeats:
    found = Repeats()
    if not (total := sum(spill.count for spill in spills)):
        return found
    step = max(1, SLICES * AT_ONCE // total)
    for first in range(0, SLICES, step):
        files = [spill.read(first, min(first + step, SLICES)) for spill in spills if spill.count]
        _, counts = _tally(np.concatenate(files))
        found.distinct += len(counts)
        found.repeated += int((counts > 1).sum())
        found.most = max(found.most, int(counts.max(initial=0)))
        if len(files) > 1 and (counts > 1).any():
            _, counts = _tally(np.concatenate([_tally(hashes)[0] for hashes in files]))
            found.in_several_files += int((counts > 1).sum())
    return found
