"""Finding the columns that count rows or events. Their range and gaps would count the hidden ones.

A counter is known by its values, whatever its name. It climbs by one step from event to event, or,
in any order, its values are evenly spaced and occur equally often, as no measured quantity's do.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats, Mask
from attobarn.analysis.data.reading import naming
from attobarn.analysis.data.reading.identity import Hashes, mix

type Numbers = NDArray[np.int64]

# Fewer values than this cannot be told from chance.
FEWEST = 8
# Spacing is judged on this many of the lowest values.
LOWEST = 2048
# Equally frequent neighbours, less twice the others. Random counts seldom reach half of it.
EVIDENCE = 16
# A column that is the same on more rows in a row than this labels periods, and not events.
ROWS_A_VALUE = 4
# A smaller value may stand on that many rows by chance.
LEAST_TOTAL = 20
TEXT_PARTS = 3
LONGEST_CYCLE = 32
WHOLE = -1
_OUT_OF = re.compile(r"(\d{1,18})[ _]?(?:/|of)[ _]?(\d{1,18})(?![\d/])")
DIGITS = re.compile(r"[0-9]{1,18}")


def whole_numbers(values: ak.Array, part: int = 0) -> tuple[Numbers, Mask] | None:
    """A flat column's whole numbers and the rows that have one; None if it holds other things.

    Of text, they are the runs of digits with `part` other runs behind them.
    """
    kind = arrays.kind(values)
    if values.ndim > 1 or kind not in ("int", "float", "text"):
        return None
    if kind == "text":
        runs = [DIGITS.findall(cell or "") for cell in values.to_list()]
        found = np.array([int(r[-1 - part]) if len(r) > part else -1 for r in runs], np.int64)
        return found, found >= 0
    stored = np.ma.getdata(ak.to_numpy(values))
    known = ~arrays.missing(values)
    with np.errstate(all="ignore"):
        numbers = stored.astype(np.int64)
    return None if kind == "float" and (numbers != stored)[known].any() else (numbers, known)


def fixed_parts(
    values: ak.Array, *, firsts: bool = False, within: bool = False
) -> Iterator[tuple[ak.Array, Floats]]:
    """What cannot be given other numbers: fractions, dates, lists and the fields of a record.

    Each comes with its values in a row, less those that repeat the one before. With `firsts`, a
    list's first entry stands for it.
    """
    for name in values.fields:
        yield from fixed_parts(values[name], firsts=firsts, within=True)
    is_date = re.search(r"datetime64|timedelta64", str(values.type))
    if values.fields or not (is_date or arrays.kind(values) in ("int", "float", "text")):
        return
    if not within and whole_numbers(values):
        return
    entries = values[:, :1] if firsts and values.ndim > 1 else values
    if arrays.kind(values) == "text":
        while entries.ndim > 1:
            entries = arrays.unlisted(entries)[1]
        parts = filter(None, (whole_numbers(entries, part) for part in range(TEXT_PARTS)))
        yield from ((values, changes(numbers[known])) for numbers, known in parts)
        return
    flat = ak.to_numpy(ak.flatten(entries, axis=None))
    flat = flat[np.isfinite(flat)]
    yield values, changes(flat.view(np.int64) if is_date else flat)


def changes(flat: NDArray[np.number]) -> Floats:
    """The values, less those that repeat the one before."""
    return np.asarray(flat[np.append(True, flat[1:] != flat[:-1])[: len(flat)]], float)


def all_parts(values: ak.Array) -> dict[int, Floats]:
    """The fixed parts by their places, each by its first entries, or else the `WHOLE` numbers."""
    if found := whole_numbers(values):
        return {WHOLE: changes(found[0][found[1]])}
    return dict(enumerate(flat for _, flat in fixed_parts(values, firsts=True)))


def cycles(words: Hashes) -> bool:
    """Whether a few values take turns from event to event, as `row % 5` does."""
    if not 1 < len(np.unique(words)) < FEWEST:
        return False
    periods = range(2, min(LONGEST_CYCLE, len(words) // FEWEST) + 1)
    return any((words[n:] == words[:-n]).all() for n in periods)


def ticks(values: ak.Array, flat: Floats) -> bool:
    """Whether such a part goes by one step from event to event."""
    steps = np.diff(flat)
    if len(values) < FEWEST or len(steps) < max(FEWEST - 1, len(values) / ROWS_A_VALUE):
        return False
    even = np.isclose(steps, step := np.median(steps), rtol=0.05, atol=0).mean() >= 0.99
    # The number of a track, or the time within a waveform, starts anew in each list.
    return bool(even and (values.ndim == 1 or steps.sum() / step > len(steps) / 2))


def may_be_shuffled(values: ak.Array, flat: Floats) -> bool:
    """Whether the first rows of a part have many values, spread evenly but for a few gaps."""
    # A rounded quantity that sorts the rows takes each value in turn.
    is_sorted = len(np.unique(np.diff(flat) > 0)) < 2 and len(flat) < 0.8 * len(values)
    return not is_sorted and is_spread(flat, len(values), 1.5 if len(values) >= LOWEST else np.inf)


def is_spread(flat: Floats, rows: int, within: float) -> bool:
    """Whether there are many values, most of which lie equally dense `within` a factor."""
    if len(np.unique(flat)) < max(FEWEST, rows / ROWS_A_VALUE**2):
        return False
    widths = np.sort(np.diff(np.quantile(flat, np.linspace(0, 1, 9))))
    return within == np.inf or bool(widths[5] < within * widths[0])


def are_even(lowest: Floats, rows: int) -> bool:
    """Whether the lowest values of a part are evenly spaced and equally frequent."""
    values, counts = (each[:-1] for each in np.unique(lowest, return_counts=True))
    if len(values) < FEWEST or counts[0] > min(len(values), rows / ROWS_A_VALUE):
        return False
    gaps = np.diff(values)
    even = (np.isclose(gaps, np.median(gaps), rtol=0.05, atol=0) & (np.diff(counts) == 0)).sum()
    return bool(even - 2 * (len(gaps) - even) >= EVIDENCE)


def as_totals(values: ak.Array) -> Numbers | None:
    """The numbers of rows that a flat column's values would stand for, as N or as 1/N."""
    if values.ndim > 1 or values.fields or arrays.kind(values) not in ("int", "float"):
        return None
    with np.errstate(all="ignore"):
        numbers = np.ma.getdata(ak.to_numpy(values))[~arrays.missing(values)].astype(float)
        # A short fraction such as 0.01 is more often a setting than a weight.
        is_short = np.isclose(numbers, numbers.round(4), rtol=1e-6, atol=0)
        numbers = np.where((numbers < 1) & ~is_short, 1 / numbers, numbers)
        whole = np.isclose(numbers, np.rint(numbers), rtol=1e-5, atol=0)
    fit = whole & (numbers >= LEAST_TOTAL) & (numbers < 2**53)
    return np.rint(numbers).astype(np.int64) if fit.all() else None


def states_a_count(name: str, values: ak.Array) -> bool:
    """Whether each row repeats one count, as its name says or as in the text "7 of 713"."""
    if values.ndim > 1 or values.fields or len(values) < LEAST_TOTAL:
        return False
    if arrays.kind(values) == "text":
        found = [_OUT_OF.search(cell or "") for cell in values[:LOWEST].to_list()]
        places, totals = ({each and int(each[part]) for each in found} for part in (1, 2))
        return len(totals) == 1 and len(places) >= LEAST_TOTAL
    numbers = whole_numbers(values) if naming.says_counted(name) else None
    return bool(numbers and len(np.unique(numbers[0])) == 1)


def cannot_count(entries: list[bytes]) -> bool:
    """Whether stored entries are of only a few kinds, or recur in no fixed order."""
    kinds, steps = len(set(entries)), {pair for pair in pairwise(entries) if pair[0] != pair[1]}
    return kinds < FEWEST or len(steps) >= kinds + FEWEST


def room(values: ak.Array, *, typed: bool) -> int:
    """The bits that a whole number may have in this column."""
    if arrays.kind(values) == "text":
        return 59
    kind = ak.to_numpy(values[:1]).dtype
    if kind.kind == "f" or (not typed and arrays.missing(values).any()):
        return int(np.finfo(kind if kind.kind == "f" else float).nmant) + 1
    return min(63, 8 * int(kind.itemsize))


def _commonest(steps: Numbers) -> int:
    found, counts = np.unique(steps, return_counts=True)
    return int(found[counts.argmax()])


@dataclass
class Tally:
    """What tells whether a column counts. `counts` are the events at each of its lowest values."""

    values: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    counts: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    low: int = 2**63
    high: int = -(2**63)
    room: int = 63
    rows: int = 0
    events: int = 0
    steps: int = 0
    climbs: int = 0
    counted_in_a_file: bool = False

    def add(self, numbers: Numbers, events: Hashes | None) -> None:
        """With no `events`, the rows in a row that have one value are taken for an event."""
        if not len(numbers):
            return
        steps = np.diff(numbers)
        starts = steps != 0 if events is None else events[1:] != events[:-1]
        if events is None:
            events = np.append(0, np.cumsum(starts)).astype(np.uint64)
        steps = steps[starts]
        early = steps[:LOWEST]
        climbs = int((steps == _commonest(early[early > 0])).sum()) if (early > 0).any() else 0
        low, high = int(numbers.min()), int(numbers.max())
        if len(self.values) == LOWEST:
            near = numbers <= self.values[-1]
            numbers, events = numbers[near], events[near]
        once = np.unique(mix(events) ^ numbers.view(np.uint64), return_index=True)[1]
        values, counts = np.unique(numbers[once], return_counts=True)
        sizes = {"rows": len(starts) + 1, "events": len(steps) + 1, "steps": len(steps)}
        self.include(Tally(values, counts, low, high, climbs=climbs, **sizes))  # type: ignore[arg-type]

    def include(self, other: "Tally") -> None:
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.int64)
        self.values, self.counts = values[:LOWEST], counts[:LOWEST]
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.room = min(self.room, other.room)
        self.rows += other.rows
        self.events += other.events
        self.steps += other.steps
        self.climbs += other.climbs
        self.counted_in_a_file |= other.counted_in_a_file

    def may_count(self) -> bool:
        """False once many rows have shown only a few values, as a charge or a flag does."""
        return len(self.values) >= FEWEST or self.rows < LOWEST

    def is_counter(self, *, numbers_events: bool, numbered: bool) -> bool:
        """`numbers_events` if it is the event number, and `numbered` if the table has one."""
        if self.counted_in_a_file or len(self.values) < FEWEST:
            return self.counted_in_a_file
        gaps = np.diff(self.values)
        stride = _commonest(gaps)
        adjacent = (gaps == stride) & ((gaps % stride == 0).mean() >= 0.9)
        climbing = self.climbs >= max(FEWEST - 1, 0.9 * self.steps)
        if numbers_events:
            return bool(climbing or adjacent.mean() > 0.5)
        # The number of a track within its event starts anew in each.
        if 2 * self.counts[0] > self.events:
            return False
        # Rows with one value are an event's, unless a quantity, which skips some, sorts them.
        if not numbered and self.rows > 1.1 * self.events:
            unbroken = self.climbs >= max(3 * EVIDENCE, 0.99 * self.steps)
            return unbroken and self.rows <= ROWS_A_VALUE * self.events
        even = int((adjacent & (np.diff(self.counts) == 0)).sum())
        spread = self.counts[0] <= len(self.values) and even - 2 * (len(gaps) - even) >= EVIDENCE
        return bool(climbing or spread)
