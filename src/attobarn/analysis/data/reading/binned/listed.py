"""Histograms that are listed as free of hidden events, and that hold some all the same."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from attobarn.analysis.data.arrays import Floats, Mask
from attobarn.analysis.data.reading.binned.rules import Rules, WithheldError
from attobarn.analysis.data.reading.binned.stored import Histogram
from attobarn.analysis.data.reading.copies.histograms import log_chance
from attobarn.analysis.data.reading.scatter import LOG_CHANCE

# Smaller sums are often equal by chance.
LEAST_SUM = 20

type Edges = tuple[tuple[float, ...], ...]


def _totals(name: str, histogram: Histogram, *, listed: bool) -> Iterator[float]:
    """Its entries, its sum with and without the flow bins, and each bin of a listed cutflow."""
    contents = np.nan_to_num(histogram.contents)
    inner = contents[(slice(1, -1),) * len(histogram.axes)]
    # Bins that were set one by one count as an entry each, and some writers store the sum there.
    is_set = histogram.entries in (inner.size, contents.size, np.count_nonzero(contents))
    yield 0 if is_set or histogram.entries % 1 else histogram.entries
    yield from (contents.sum(), inner.sum())
    if (
        listed
        and inner.ndim == 1
        and (histogram.axes[0].labels or re.search("(?i)cut_?flow", name))
    ):
        yield from inner


class Sums:
    """The listed histograms and those with hidden bins, each added up over the sample's files."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.totals: dict[str, dict[int, float]] = {}
        self.contents: dict[Edges, dict[str, Floats]] = {}
        self.hidden: dict[tuple[Edges, str], Mask] = {}

    def add(self, name: str, histogram: Histogram) -> None:
        listed, edges = self.rules.is_listed(name), tuple(axis.edges for axis in histogram.axes)
        with suppress(WithheldError):
            hidden = self.rules.hidden((name, histogram.axes))
            if not (listed or hidden.any()):
                return
            totals = self.totals.setdefault(name, {})
            for place, total in enumerate(_totals(name, histogram, listed=listed)):
                totals[place] = totals.get(place, 0) + total
            same = self.contents.setdefault(edges, {})
            same[name] = same.get(name, 0) + np.nan_to_num(histogram.contents).ravel()
            if not listed:
                self.hidden[edges, name] = hidden.ravel()

    def _by_totals(self) -> Iterator[tuple[str, str]]:
        secret = {name for _, name in self.hidden}
        large = [(n, t) for n, each in self.totals.items() for t in each.values() if t >= LEAST_SUM]
        owners = [name for name, _ in large if name in secret]
        known = np.array([total for name, total in large if name in secret])
        for name, total in (pair for pair in large if pair[0] not in secret):
            # The same weights, added in single precision and in other bins, differ a little.
            if (same := np.abs(known - total) <= (1e-6 * total if total % 1 else 1e-6)).any():
                yield name, owners[same.argmax()]

    def _by_bins(self) -> Iterator[tuple[str, str]]:
        """To lie below another in each bin proves nothing. To share its fluctuations does."""
        trials = np.log(1 + len(self.totals) * len(self.hidden) / 4)
        for (edges, other), hidden in self.hidden.items():
            counts = self.contents[edges][other]
            for name, contents in self.contents[edges].items():
                may_be = (edges, name) not in self.hidden and contents[hidden].any()
                may_be = may_be and min(contents.min(), counts.min()) >= 0
                if may_be and log_chance(contents, counts[None]) + trials < LOG_CHANCE:
                    yield name, other

    def alike(self) -> list[tuple[str, str]]:
        """Each listed histogram that shares events with one that has hidden bins, and that one."""
        return [*self._by_totals(), *self._by_bins()]
