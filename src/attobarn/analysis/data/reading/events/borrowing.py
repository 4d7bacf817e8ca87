"""Columns that tell, in one row, what a region reads of other rows, which may be hidden."""

from collections.abc import Collection

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.events.counters import FEWEST, LEAST_TOTAL, LOWEST
from attobarn.analysis.data.reading.events.sums import SIGMAS
from attobarn.analysis.data.reading.identity import Hashes, mix
from attobarn.analysis.data.reading.values import Values, values_of

# Rows so far apart are neighbours. Up to twice as far, they show what the file's order does.
REACH = 10
LEAST_CORRELATION = 0.25
MOST_SOURCES = 32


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
    """Whether most values, in the source's order, stand on as many rows in a row as they say."""
    starts = np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))
    sizes, stated = np.diff(starts, append=len(in_order)), in_order[starts]
    counted = sizes[(stated > 2) & (sizes == stated)].sum()
    return bool(len(starts) > 1 and counted >= max(LEAST_TOTAL, len(in_order) / 2))


def _is_centred(numbers: Floats, source: Floats) -> bool:
    """Whether it is the source less its mean, so that its visible sum is minus the hidden one."""
    return bool(
        abs(numbers.mean()) < 1e-4 * numbers.std()
        and abs(np.corrcoef(numbers, source)[0, 1]) > 1 - 1e-6
    )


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
    whole = [name for name, numbers in flat.items() if not (numbers[:LOWEST] % 1).any()]
    found = set[str]()
    for source in read[:MOST_SOURCES]:
        first, known = source.entry(0), _Entries(source, events)
        follow = _follow_neighbours(ranks, _ranks(first[:LOWEST]), events[:LOWEST])
        found |= {name for name, follows in zip(shown, follow, strict=True) if follows}
        found |= {name for name in shown if entries[name].are_among(known)}
        if len(np.unique(first)) > FEWEST:
            order = np.argsort(first)
            found |= {name for name in whole if _counts_bins(flat[name][order])}
            found |= {name for name in flat if _is_centred(flat[name], first)}
            # The rows of an event may hold each other's values.
            if (events[1:] != events[:-1]).all():
                found |= {name for name in flat if _is_shuffled(flat[name], first)}
    return found
