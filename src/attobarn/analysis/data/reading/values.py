"""A column's numbers in one row, whatever its shape, and the way back into that shape."""

import functools
from dataclasses import dataclass

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats, Mask

type Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Values:
    """NaN stands for no value. A column of lists has `counts`, each row's number of entries."""

    numbers: Floats
    counts: Counts | None = None

    @functools.cached_property
    def shape(self) -> bytes:
        """Equal for columns whose entries belong together."""
        return b"flat" if self.counts is None else self.counts.tobytes()

    @property
    def lengths(self) -> Counts:
        return np.ones(len(self.numbers), np.int64) if self.counts is None else self.counts

    def like(self, numbers: Floats) -> "Values":
        return Values(numbers, self.counts)

    def spread[T: np.generic](self, by_row: NDArray[T]) -> NDArray[T]:
        """A row's item for each of its entries."""
        return by_row if self.counts is None else np.repeat(by_row, self.counts)

    def total(self, by_entry: Floats | Mask) -> Floats:
        rows = len(self.lengths)
        return np.bincount(self.spread(np.arange(rows)), by_entry, rows).astype(np.float64)

    def take(self, rows: Counts) -> "Values":
        if self.counts is None:
            return Values(self.numbers[rows])
        counts = self.counts[rows]
        offsets = np.cumsum(self.counts)[rows] - np.cumsum(counts)
        return Values(self.numbers[np.repeat(offsets, counts) + np.arange(counts.sum())], counts)

    def entry(self, place: int) -> Floats:
        """Each row's entry at this place."""
        counts = self.lengths
        found, long = np.full(len(counts), np.nan), counts > place
        found[long] = self.numbers[(np.cumsum(counts) - counts)[long] + place]
        return found

    def descending(self) -> "Values":
        rows = self.spread(np.arange(len(self.lengths)))
        return self.like(self.numbers[np.lexsort((-self.numbers, rows))])


# Some rows of a sample, by the names of its columns.
type Frame = dict[str, Values]


def side_by_side(columns: list[Floats]) -> Values:
    """Flat columns as one list for each row."""
    return Values(np.column_stack(columns).ravel(), np.full(len(columns[0]), len(columns)))


def joined(pieces: list[Values]) -> Values:
    flat = all(piece.counts is None for piece in pieces)
    counts = None if flat else np.concatenate([piece.lengths for piece in pieces])
    return Values(np.concatenate([piece.numbers for piece in pieces]), counts)


def entries(column: ak.Array) -> tuple[ak.Array, Counts | None]:
    """All that lies innermost, and how much of it each row has."""
    counts = None
    while column.ndim > 1:
        inner, column = arrays.unlisted(column)
        running = np.append(0, np.cumsum(inner))
        counts = inner if counts is None else np.diff(running[np.append(0, np.cumsum(counts))])
    return column, counts


def values_of(column: ak.Array) -> Values:
    flat, counts = entries(column)
    stored = arrays.plain(flat)
    numbers = (ak.to_numpy(flat) if stored is None else stored).astype(np.float64)
    return Values(np.ma.filled(numbers, np.nan), counts)


def replaced(column: ak.Array, numbers: Floats, *, typed: bool) -> ak.Array:
    """The column with these entries, but for each NaN, and in its own type if `typed`."""

    def numbered(layout: ak.contents.Content, **_: object) -> ak.contents.Content | None:
        if not layout.is_numpy:
            return None
        return ak.contents.NumpyArray(np.arange(layout.data.size).reshape(layout.data.shape))

    # What is stored may hold more than the entries, or hold them in another order.
    places = values_of(ak.transform(numbered, column)).numbers
    changed = ~np.isnan(numbers)

    def transform(layout: ak.contents.Content, **_: object) -> ak.contents.Content | None:
        if not layout.is_numpy:
            return None
        result = np.array(layout.data, dtype=None if typed else np.float64, order="C")
        new = numbers[changed]
        if result.dtype.kind != "f":
            limits = np.iinfo(result.dtype)
            new = np.clip(np.round(new), limits.min, limits.max)
        result.reshape(-1)[places[changed].astype(np.int64)] = new
        return ak.contents.NumpyArray(result)

    return ak.transform(transform, column)
