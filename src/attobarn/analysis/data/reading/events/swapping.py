"""Rows in which columns have changed places, so that hidden values stand under another name."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading.events.counters import FEWEST
from attobarn.analysis.data.reading.events.identifying import Events
from attobarn.analysis.data.reading.regions import probes
from attobarn.analysis.data.reading.values import values_of
from attobarn.analysis.data.samples import Scale, function_of
from attobarn.errors import UsageError

# Each column's values in some rows.
type Part = dict[str, Floats]

MOST_ROWS = 1000
# In a random order, minus the logarithm of a value's rank is 1 on average. A stretch must keep
# above the first of these to be long, or above the second to be short.
DRIFTS = (1.3, 3.0)
# Kolmogorov's distance, times the root of the effective size, exceeds this once in 1,000 times.
CRITICAL = 1.95
SHARES = np.linspace(0.05, 0.95, 19)


def _part(columns: Part, rows: slice) -> Part:
    """Sorted, and thinned evenly. A column that is left blank there has no place to change."""
    found = {}
    for name, values in columns.items():
        some = values[rows][:: 1 + len(values[rows]) // MOST_ROWS]
        some = np.sort(some[np.isfinite(some)])
        if len(some) and not (np.ptp(some) == 0 and (some[0] == 0 or probes.placeholders(some)[0])):
            found[name] = some
    return found


def _stretches(values: Floats) -> Iterator[tuple[int, int]]:
    """Where the lowest values lie together, and where the highest do."""
    known = np.isfinite(values)
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks = np.full(len(values), 0.5)
    ranks[known] = (np.cumsum(counts) - counts / 2)[places] / known.sum()
    for surprise in (-np.log(ranks), -np.log1p(-ranks)):
        for drift in DRIFTS:
            sums = np.append(0, np.cumsum(surprise - drift))
            if end := int((sums - np.minimum.accumulate(sums)).argmax()):
                yield int(sums[:end].argmin()), end


def _distance(one: Floats, two: Floats) -> tuple[float, float]:
    """Kolmogorov's, and the most that chance explains."""
    both = np.append(one, two)
    below = [each.searchsorted(both, "right") / len(each) for each in (one, two)]
    return np.abs(below[0] - below[1]).max(), CRITICAL * np.sqrt(1 / len(one) + 1 / len(two))


def _gap(one: Floats, two: Floats) -> float:
    first, second = (each[(SHARES * len(each)).astype(int)] for each in (one, two))
    return float(np.abs(first - second).mean())


def _is_far(values: Floats, usual: Floats) -> bool:
    return bool(_gap(values, usual) > 3 * np.ptp(usual))


def _has_left(values: Floats, usual: Floats) -> bool:
    distance, chance = _distance(values, usual)
    return distance > max(0.3, chance) or (distance == 1 and len(usual) >= FEWEST)


def _odd_rows(values: Floats) -> Iterator[tuple[slice, slice]]:
    """Each stretch that is unlike the longer one beside it, with that one."""
    for start, end in sorted(set(_stretches(values))):
        both = slice(start, end), slice(start) if start > len(values) - end else slice(end, None)
        inside, beside = (_part({"": values}, rows) for rows in both)
        if inside and beside and _has_left(inside[""], beside[""]):
            yield both


def _circle(start: str, part: Part, usual: Part) -> list[str]:
    """The columns of which each holds in `part` what the one before usually does, if there are."""
    if not (start in part and start in usual and _has_left(part[start], usual[start])):
        return []
    moved = [name for name in part if name in usual and _has_left(part[name], usual[name])]
    found = [start]
    while True:
        home = usual[found[-1]]
        gaps = {name: _gap(part[name], home) for name in moved}
        # The first column that would do closes the circle, since several may be alike.
        for name in sorted(moved, key=lambda name: (name != start, gaps[name])):
            distance, chance = _distance(part[name], home)
            is_nearer = 3 * gaps[name] < _gap(part[name], usual[name])
            is_nearer |= home[0] <= part[name][0] <= home[-1] and _is_far(part[name], usual[name])
            if is_nearer and distance < max(0.2, chance) and name not in found[1:]:
                break
        else:
            return []
        if name == start:
            # A few rows may be the tails of two spectra, unless one lies far beyond its own.
            is_far = any(_is_far(part[name], usual[name]) for name in found)
            return found if is_far or len(part[start]) >= FEWEST else []
        found.append(name)


def _refuse(part: Part, usual: Part, guarded: Collection[str], where: str) -> None:
    for start in guarded:
        names = _circle(start, part, usual)
        # Which of two particles is the first is a convention, if the rule treats them alike.
        is_pair = len({re.sub(r"\d", "", name) for name in names}) == 1
        if names and not (is_pair and set(names) <= set(guarded)):
            raise UsageError(
                f"{where}, the columns {' and '.join(map(repr, names))} seem to have changed "
                "places, as when rows are written in another order under the same header. Hidden "
                "values would show under another name. Put the columns in one order. If they are "
                "right, add --trust-blind, or `trust_blind: true` to the sample."
            )


def refuse_swapped(events: Events) -> None:
    """Each stretch of rows is held against those beside it, and each file against the last."""
    passes, sample = events.passes, events.sample

    def read(file: str, table: Table) -> tuple[Part, list[str]]:
        flat, named = table.scalars(table.content()), events.read_by_region(file)
        if isinstance(sample.blind, Scale):
            named = {table.find(name) for name in sample.blind.scale}
        if any(map(function_of, sample.region or ())):  # It may read any column.
            named = set(flat)
        guarded = [name for name in flat if name in named]
        first: Part = {}
        last: Part = {}
        for chunk in table.chunks(flat) if guarded and len(flat) > 1 else ():
            numeric = (
                n for n in flat if chunk[n].ndim == 1 and arrays.kind(chunk[n]) in ("int", "float")
            )
            columns = {name: values_of(chunk[name]).numbers for name in numeric}
            for name in filter(columns.__contains__, guarded):
                for rows, beside in _odd_rows(columns[name]):
                    where = f"at about row {chunk.start + (rows.start or rows.stop) + 1}"
                    _refuse(_part(columns, rows), _part(columns, beside), guarded, where)
            whole = _part(columns, slice(None))
            _refuse(whole, last, guarded, f"at about row {chunk.start + 1}")
            first, last = first or whole, whole
        return first, guarded

    before, usual = "", dict[str, Floats]()
    for file, (part, guarded) in zip(passes.tables, passes.each("blinding", read), strict=True):
        _refuse(part, usual, guarded, f"between {before} and {file}")
        _refuse(usual, part, guarded, f"between {before} and {file}")
        before, usual = (file, part) if part else (before, usual)
