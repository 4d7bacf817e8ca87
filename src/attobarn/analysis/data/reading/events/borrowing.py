"""Columns that tell, in one row, what a region reads of other rows, which may be hidden."""

from collections.abc import Collection, Iterator
from itertools import compress

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.events.counters import FEWEST, LOWEST
from attobarn.analysis.data.reading.events.sums import SIGMAS
from attobarn.analysis.data.reading.identity import Hashes, mix
from attobarn.analysis.data.reading.values import Values, values_of

# Rows so far apart are neighbours. Up to twice as far, they show what the file's order does.
REACH = 10
LEAST_CORRELATION = 0.25
MOST_SOURCES = 32
# An exact relation shows in so few rows. A correlation needs more.
FEW_ROWS = 64
# The masses that are subtracted with all their digits.
KNOWN_MASSES = np.array([91.1876, 91.188, 80.379, 80.377, 125.09, 125.25, 3.0969, 9.4603])


def _ranks(numbers: Floats) -> Floats:
    """With a mean of 0 and a variance of 1. They are 0 where there is no value."""
    ranks, known = np.zeros(len(numbers)), np.isfinite(numbers)
    _, places, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    ranks[known] = (np.cumsum(counts) - counts / 2)[places] - known.sum() / 2
    return ranks / (ranks.std() or 1)


def _follow_neighbours(columns: Floats, source: Floats, events: Hashes) -> arrays.Mask:
    """Which of these ranks go with the source's in a nearby event, as a shift or a difference."""
    lags = [sign * lag for lag in range(1, 2 * REACH + 1) for sign in (1, -1)]
    apart = np.stack([np.roll(events, lag) != events for lag in lags])
    pairs = apart.sum(axis=1).clip(1)
    others = np.stack([np.roll(source, lag) for lag in lags]) * apart
    # What a row has in common with its neighbours is its own.
    own = source * apart
    others -= own * ((others * own).sum(axis=1) / (own**2).sum(axis=1).clip(1e-9))[:, None]
    near, far = np.split(np.abs(columns @ others.T) / pairs, 2, axis=1)
    # The error is taken from the rows, or two rare flags that meet once would go together.
    error = np.maximum(np.sqrt(columns**2 @ others.T**2) / pairs, 1 / np.sqrt(pairs))
    least = np.maximum(LEAST_CORRELATION, SIGMAS * error[:, : 2 * REACH])
    return np.asarray((near - least).max(axis=1) > far.max(axis=1))


def _neighbourhoods(source: Floats, events: Hashes) -> Iterator[Floats]:
    """What shifts, differences and moving averages are made of. It is NaN beyond the ends."""
    reach = min(REACH, len(source) - FEWEST)
    padded = np.pad(source, reach, constant_values=np.nan)
    shifts = {}
    for lag in (sign * lag for lag in range(1, reach + 1) for sign in (1, -1)):
        moved = padded[reach - lag :][: len(source)]
        shifts[lag] = np.where(np.roll(events, lag) != events, moved, np.nan)
    yield from shifts.values()
    for lag in range(1, reach + 1):
        before, after = (sum(shifts[sign * n] for n in range(1, lag + 1)) for sign in (1, -1))
        yield from map(np.asarray, (before, after, before + after))
    for other in (shifts[1], shifts[-1]) if reach else ():
        yield from (np.abs(source - other), source / other)


def _are_made_of_neighbours(columns: Floats, source: Floats, events: Hashes) -> arrays.Mask:
    """Which of these are, but for rounding, a sum of their own row's source and of other rows'."""
    found = np.zeros(len(columns), dtype=bool)
    for others in _neighbourhoods(source, events):
        rows = np.isfinite(others + source)
        if len(np.unique(others[rows])) >= FEWEST:
            basis = np.linalg.qr(np.stack([np.ones(len(source)), source, others], axis=1)[rows])[0]
            own = columns[:, rows] - columns[:, rows] @ basis[:, :2] @ basis[:, :2].T
            rest = own - np.outer(own @ basis[:, 2], basis[:, 2])
            # The median, since two columns that each have one outlier may meet by chance.
            usual = np.sort(np.abs(own))[:, rows.sum() // 2]
            is_left = usual > 1e-9 * np.abs(columns[:, rows]).max(axis=1)
            found |= is_left & (np.abs(rest).max(axis=1) < min(0.1, rows.sum() / 500) * usual)
    return found


class _Entries:
    """A column's values, once for each event. Small whole numbers are shared by any columns."""

    def __init__(self, values: Values, events: Hashes, most: int | None = None) -> None:
        numbers, owners = values.numbers[:most].astype(np.float32), values.spread(events)[:most]
        telling = np.isfinite(numbers) & ((numbers != np.rint(numbers)) | (np.abs(numbers) > 1000))
        self.keys, once = np.unique(
            mix(owners[telling]) ^ numbers[telling].view(np.uint32), return_index=True
        )
        self.numbers = numbers[telling][once]
        self.distinct, self.counts = np.unique(self.numbers, return_counts=True)

    def are_among(self, source: "_Entries") -> bool:
        """Whether they are the source's in other events, more often than rounding explains."""
        if min(len(self.distinct), len(source.distinct)) <= FEWEST:
            return False
        own = source.keys.take(source.keys.searchsorted(self.keys), mode="clip") == self.keys
        foreign = np.unique(self.numbers[~own])
        places = source.distinct.searchsorted(foreign)
        found = (source.distinct.take(places, mode="clip") == foreign).sum()
        # A value is met by chance about twice as often as the source repeats the one beside it.
        chance = 2 * (source.counts.take(places - 1, mode="clip") > 1).sum()
        # A source with few values tells its repeats poorly.
        doubt = FEWEST * max(1, len(foreign) / len(source.distinct))
        return bool(found > doubt + 1.5 * chance + SIGMAS * np.sqrt(chance + 2 * doubt))


def _is_shuffled(numbers: Floats, source: Floats) -> bool:
    """Whether it has the very same values in another order, however coarse they are."""
    same = np.isclose(numbers.sum(), source.sum()) and (numbers != source).mean() > 0.5
    return bool(same and np.array_equal(np.sort(numbers), np.sort(source)))


def _counts_bins(in_order: Floats) -> bool:
    """Whether its values, in the source's order, say on how many rows in a row they stand.

    They may count more rows than these, or be weights that make the spectrum flat.
    """
    starts = np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))
    sizes, stated = np.diff(starts, append=len(in_order)), in_order[starts]
    counted = sizes[(stated > 2) & (sizes == stated)].sum()
    if len(starts) > 1 and counted >= max(1.5 * FEWEST, len(in_order) / 2):
        return True
    is_binned = 3 < len(starts) <= len(in_order) / 4 and (stated > 0).all()
    if not is_binned or not np.ptp(np.diff(stated)):  # Even steps number the bins.
        return False

    def fits(shape: Floats, errors: Floats) -> bool:
        """Most of them, since two neighbours with one count look like one bin."""
        expected = shape * np.quantile(sizes / shape, 0.5, method="lower")
        return bool((np.abs(sizes - expected) <= errors).mean() >= 0.75)

    chance = 2 * np.sqrt(sizes)
    if not (stated % 1).any() and (stated >= sizes).mean() >= 0.75 and stated.max() > sizes.max():
        return fits(stated, chance)
    # Where the spectrum is flat, a correction of about one would fit as well.
    errors = 1e-3 * sizes if fits(np.sqrt(sizes), chance) else chance
    return fits(stated, errors) or fits(1 / stated, errors)


def _is_typed(number: float, error: float) -> bool:
    """Whether it has as few digits as a number that someone chose."""
    near = [*KNOWN_MASSES, *1000 * KNOWN_MASSES, float(f"{number:.3e}"), 0]
    return bool(np.abs(np.subtract(near, number)).min() <= error + 1e-7 * abs(number))


def _holds_a_statistic(numbers: Floats, source: Floats) -> bool:
    """Whether it is the source's mean or median, or the source less such a number or over it.

    With the visible rows, that gives the hidden count. The number may be that of more rows than
    these, so it is known by its many digits.
    """
    head = np.stack([numbers[:LOWEST], source[:LOWEST]])
    head = head[:, np.isfinite(head.sum(axis=0))]
    if head.shape[1] < FEWEST:
        return False
    is_level = not np.ptp(head[0])
    is_linear = abs(np.corrcoef(head[0], head[1])[0, 1]) > 1 - 2e-6
    if _is_typed(head[0, 0], 0) if is_level else not is_linear:
        return False
    known = np.isfinite(numbers + source)
    numbers, source = numbers[known], source[known]
    mean, spread, reach = source.mean(), source.std(), SIGMAS / np.sqrt(len(source))
    middles = np.array([mean, np.median(source)])
    if is_level:
        return bool(np.abs(middles - numbers[0]).min() < reach * spread)
    slope, offset = np.polyfit(source, numbers, 1)
    zero, rounding = -offset / slope, (source - (numbers - offset) / slope).std()
    error = reach * rounding * (1 + abs(zero - mean) / spread) + 1e-7 * abs(mean)
    if abs(zero) > error:
        return bool(np.abs(middles - zero).min() < 1e-4 * spread or not _is_typed(zero, error))
    # A factor near one is a calibration.
    is_near = abs(1 / slope - mean) < spread and abs(slope - 1) > 0.5
    return bool(is_near and not _is_typed(1 / slope, error))


def of_other_rows(
    columns: dict[str, ak.Array], sources: Collection[ak.Array], events: Hashes
) -> set[str]:
    """Those of the columns that hold or follow the `sources` in other `events` than their own."""
    shown = {n: values_of(v) for n, v in columns.items() if arrays.kind(v) in ("int", "float")}
    read = [values_of(each) for each in sources if arrays.kind(each) in ("int", "float")]
    if not shown or not read or len(events) < FEWEST:
        return set()
    ranks = np.stack([_ranks(values.entry(0)[:LOWEST]) for values in shown.values()])
    entries = {name: _Entries(values, events, LOWEST) for name, values in shown.items()}
    flat = {name: values.numbers for name, values in shown.items() if values.counts is None}
    kinds = {name: len(np.unique(numbers[:LOWEST])) for name, numbers in flat.items()}
    stepped = [name for name in flat if 1 < kinds[name] <= min(len(events), LOWEST) / 2]
    heads = {name: flat[name][:FEW_ROWS] for name in flat if kinds[name] >= FEWEST}
    heads = {name: head for name, head in heads.items() if len(np.unique(head)) >= FEWEST}
    found = set[str]()
    for source in read:
        first, known = source.entry(0), _Entries(source, events)
        follow = _follow_neighbours(ranks, _ranks(first[:LOWEST]), events[:LOWEST])
        found |= {name for name, follows in zip(shown, follow, strict=True) if follows}
        found |= {name for name in shown if entries[name].are_among(known)}
        if len(np.unique(first)) > FEWEST:
            order = np.argsort(first)
            found |= {name for name in stepped if _counts_bins(flat[name][order])}
            found |= {n for n in flat if _holds_a_statistic(flat[n], first)}
            if heads:
                given = np.stack([*heads.values()]), first[:FEW_ROWS], events[:FEW_ROWS]
                found.update(compress(heads, _are_made_of_neighbours(*given)))
            # The rows of an event may hold each other's values.
            if (events[1:] != events[:-1]).all():
                found |= {name for name in flat if _is_shuffled(flat[name], first)}
    return found
