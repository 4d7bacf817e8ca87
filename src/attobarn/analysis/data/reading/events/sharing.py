"""Whether the rows that share an event number are one event, judged on an excerpt of the sample.

Rows that lie together are. Rows that lie apart are too, unless their numbers are so dense that
chance explains it and they have nothing else in common. Then the numbers may restart.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.reading.identity import firsts, mix

type Rows = NDArray[Any]

ROWS = 30_000
# The excerpt takes whole blocks of 2**BLOCK_BITS numbers, so that it shows how dense they are.
BLOCK_BITS = 12
FEWEST_PAIRS = 8
SIGMAS = 4.5


def row_type(columns: int) -> np.dtype[Any]:
    """`group` is the hash of the identity without its number, and `values` are other columns."""
    words = [(name, "u8") for name in ("key", "event", "group", "run")]
    return np.dtype(
        [*words, ("number", "i8"), ("file", "i8"), ("row", "i8"), ("values", "f4", (columns,))]
    )


def keys(group: NDArray[np.uint64], numbers: NDArray[np.int64]) -> NDArray[np.uint64]:
    return mix(group ^ (numbers >> BLOCK_BITS).view(np.uint64))


def excerpt(*pieces: Rows) -> Rows:
    """The rows with the lowest keys: all the rows of some events."""
    rows = np.concatenate(pieces)
    order = np.lexsort((rows["row"], rows["file"], rows["event"], rows["number"], rows["key"]))
    return rows[order[:ROWS]]


def without_copies(rows: Rows) -> Rows:
    return rows[firsts(rows["event"], *rows["values"].copy().view(np.uint32).T)]


def changes(rows: Rows, *fields: str) -> NDArray[np.bool_]:
    """The rows that differ from the one before in any of these fields."""
    differs = np.any([rows[name][1:] != rows[name][:-1] for name in fields], axis=0)
    return np.append(True, differs)[: len(rows)]


def _spacing(rows: Rows) -> NDArray[np.int64]:
    """The steps between neighbouring numbers, within each run."""
    ordered = rows[["group", "number"]][np.lexsort((rows["number"], rows["group"]))]
    steps = np.diff(ordered["number"])[~changes(ordered, "group")[1:]]
    found: NDArray[np.int64] = steps[steps > 0]
    return found


def rounded(rows: Rows, *, floats: bool) -> bool:
    """Whether the numbers were rounded to single precision or to six digits, and so collide."""
    top = rows[np.abs(rows["number"]) > np.abs(rows["number"]).max() // 2]
    numbers, steps = top["number"], _spacing(top)
    if len(steps) < FEWEST_PAIRS:
        return False
    single = np.abs(numbers).max() > 2**24 and (numbers.astype(np.float32) == numbers).all()
    printed = floats and np.abs(numbers).max() >= 10**6 and not (numbers % 10).any()
    return bool((single or printed) and steps.min() <= 2 * np.gcd.reduce(steps))


@dataclass
class Pairs:
    """Rows that share a number and lie apart."""

    first: Rows
    second: Rows

    @classmethod
    def of(cls, rows: Rows, apart: Literal["files", "stretches"]) -> "Pairs":
        heads = changes(rows, "event", "file")
        if apart == "stretches":
            heads[1:] |= np.diff(rows["row"]) > 1
        # Each block of an event's rows is represented by its first.
        rows = rows[heads]
        new = changes(rows, "event") if apart == "files" else changes(rows, "event", "file")
        starts = np.flatnonzero(new)
        place = np.arange(len(rows)) - starts[np.cumsum(new) - 1]
        later = np.flatnonzero(place)
        first, second = rows[later - 1], rows[later]
        order = np.lexsort((place[later], second["file"], first["file"]))
        return cls(first[order], second[order])

    def alike(self) -> bool:
        """Whether a row is nearer to its partner than to the next pair's, or reliably further."""
        for first, second in zip(self.first["values"].T, self.second["values"].T, strict=True):
            with np.errstate(all="ignore"):
                # A time, a block or a counter follows the number, whichever event has it.
                steps = np.sign(np.diff(first))
                if abs(steps.sum()) >= 0.8 * np.abs(steps).sum():
                    continue
                gain = np.abs(first - np.roll(second, 1)) - np.abs(first - second)
            nearer, further = int((gain > 0).sum()), int((gain < 0).sum())
            enough = min(SIGMAS * (nearer + further) ** 0.5, 0.8 * len(first))
            if abs(nearer - further) > enough:
                return True
        return False

    def unrelated(self, rows: Rows) -> bool:
        """Whether chance explains them: about as many numbers are shared as have a neighbour."""
        if len(self.first) < FEWEST_PAIRS or not len(steps := _spacing(rows)):
            return False
        neighbours = int((steps == np.gcd.reduce(steps)).sum())
        return len(np.unique(self.first["event"])) <= 4 * neighbours and not self.alike()
