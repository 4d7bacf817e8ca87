"""A branch's entries as the bytes that are stored, which need not be understood to be copied."""

import bisect
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.root.branches import Branch

type Bytes = NDArray[np.uint8]
type Counts = NDArray[np.int64]


@dataclass
class Entries:
    """`sizes` is None if all are equally long. `origins` are their places in the old baskets."""

    count: int
    data: Bytes
    sizes: Counts | None = None
    origins: Counts | None = None

    @property
    def width(self) -> int:
        return len(self.data) // max(self.count, 1)

    @property
    def lengths(self) -> Counts:
        return np.full(self.count, self.width) if self.sizes is None else self.sizes

    @cached_property
    def offsets(self) -> Counts:
        offsets = np.zeros(self.count + 1, np.int64)
        np.cumsum(self.lengths, out=offsets[1:])
        return offsets

    def between(self, start: int, stop: int) -> "Entries":
        start, stop = max(start, 0), min(stop, self.count)
        if stop - start == self.count:
            return self
        if self.sizes is None:
            return Entries(stop - start, self.data[start * self.width : stop * self.width])
        data = self.data[self.offsets[start] : self.offsets[stop]]
        origins = None if self.origins is None else self.origins[start:stop]
        return Entries(stop - start, data, self.sizes[start:stop], origins)

    def where(self, keep: Mask) -> "Entries":
        if self.sizes is None:
            rows = self.data.view(f"V{self.width}")[keep]
            return Entries(len(rows), rows.view(np.uint8))
        sizes, data = self.sizes[keep], self.data[np.repeat(keep, self.sizes)]
        return Entries(
            len(sizes), data, sizes, None if self.origins is None else self.origins[keep]
        )


def joined(pieces: list[Entries]) -> Entries:
    if len(pieces) == 1:
        return pieces[0]
    sizes = [piece.sizes for piece in pieces if piece.sizes is not None]
    origins = [piece.origins for piece in pieces if piece.origins is not None]
    return Entries(
        sum(piece.count for piece in pieces),
        np.concatenate([piece.data for piece in pieces]),
        np.concatenate([piece.lengths for piece in pieces]) if sizes else None,
        np.concatenate(origins) if origins else None,
    )


class Reader:
    """Reads a branch forwards, so that each basket is unpacked once."""

    def __init__(self, branch: Branch) -> None:
        self.branch, self.is_plain = branch, branch.is_plain
        self.edges = [int(edge) for edge in branch.model.entry_offsets]
        self.held: dict[int, Entries] = {}

    def basket(self, number: int) -> Entries:
        basket = self.branch.model.basket(number)
        start, stop = self.edges[number : number + 2]
        entries = Entries(stop - start, basket.data)
        if basket.byte_offsets is not None:
            entries.sizes = np.diff(basket.byte_offsets).astype(np.int64)
        elif self.branch.member("fEntryOffsetLen"):
            entries.sizes = self._implied_sizes(entries, start)
        if entries.count != basket.num_entries or not _add_up(entries):
            raise ValueError("A basket does not hold the entries that its branch expects.")
        if entries.sizes is not None and not self.is_plain:
            entries.origins = entries.offsets[:-1] + basket.member("fKeylen")
        return entries

    def _implied_sizes(self, entries: Entries, start: int) -> Counts:
        """ROOT may leave out the sizes that follow from a counter."""
        if not self.branch.counters:
            return entries.lengths
        counter, stop = self.branch.counters[0].model, start + entries.count
        counts = counter.array(entry_start=start, entry_stop=stop, library="np").astype(np.int64)
        sizes: Counts = counts * (len(entries.data) // max(counts.sum(), 1))
        return sizes

    def read(self, start: int, stop: int) -> Entries:
        first, last = bisect.bisect(self.edges, start) - 1, bisect.bisect_left(self.edges, stop)
        numbers = [n for n in range(first, last) if self.edges[n] < self.edges[n + 1]]
        held = {number: self.held.get(number) or self.basket(number) for number in numbers}
        self.held = {numbers[-1]: held[numbers[-1]]}
        return joined([held[n].between(start - self.edges[n], stop - self.edges[n]) for n in held])


def _add_up(entries: Entries) -> bool:
    if entries.sizes is None:
        return entries.count * entries.width == len(entries.data)
    whole = len(entries.sizes) == entries.count and entries.sizes.sum() == len(entries.data)
    return bool(whole and entries.sizes.min(initial=0) >= 0)
