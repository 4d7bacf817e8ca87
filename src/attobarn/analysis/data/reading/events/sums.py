"""Running sums, such as of hits: counters with uneven steps. A hidden event leaves a longer one."""

from collections.abc import Iterator

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.events import counters
from attobarn.analysis.data.reading.events.counters import FEWEST

# Standard deviations by which a count must exceed what chance gives.
SIGMAS = 5
# Each column that might be a sum is held against this many cells of the others.
MOST_CELLS = 2**20


def is_regular(values: Floats) -> bool:
    """Whether values rise and keep their distance. Between random ones, short gaps are commonest.

    So a gap of twice the usual size would stand out, even if no column says what was added up.
    """
    gaps = np.diff(values)
    if len(gaps) < FEWEST or (gaps < 0).mean() > 0.1:
        return False
    if not (usual := np.quantile(gaps, 0.5, method="lower")):
        return False
    is_whole = (values == np.rint(values)).all() and np.abs(values).max() < 2**53
    # The gaps of rounded values are multiples of one, and the usual gap itself is not counted.
    top = max(usual - 0.5 if is_whole else 0, 0.95 * usual)
    short = np.count_nonzero((gaps >= 0) & (gaps < 0.51 * usual))
    counts = np.unique(gaps[(gaps >= 0.51 * usual) & (gaps < top)], return_counts=True)[1]
    # Nor is the commonest below it, since a float with few bits has a finer grid near zero.
    longer = counts.sum() - counts.max(initial=0)
    return bool(longer - short > SIGMAS * np.sqrt(longer + short))


def _amounts(columns: dict[str, ak.Array]) -> Iterator[tuple[str, Floats]]:
    """Each column's numbers, or the lengths of its lists."""
    for name, values in columns.items():
        if values.ndim > 1:
            yield name, arrays.unlisted(values)[0].astype(float)
        elif not values.fields and arrays.kind(values) in ("bool", "int", "float"):
            yield name, np.ma.filled(ak.to_numpy(values).astype(float), np.nan)


def _adds_up(sums: Floats, terms: Floats) -> bool:
    """Whether its steps are one of the rows of `terms`, as it is stored or once it is sorted."""
    is_whole = (sums == np.rint(sums)).all() and np.abs(sums).max() < 2**24
    slack = 0 if is_whole else 2 * np.spacing(np.abs(sums).astype(np.float32))
    rows = MOST_CELLS // len(terms)
    for order in (np.arange(len(sums))[:rows], np.argsort(sums, kind="stable")[:rows]):
        steps, near = np.diff(sums[order]), np.broadcast_to(slack, sums.shape)[order[1:]]
        moves, ordered = np.abs(steps) > 4 * near, terms[:, order]
        # A sum may hold its own row's term or not. The term of a third row gives the chance.
        own, before, chance = (
            ((np.abs(np.roll(ordered, shift, axis=1)[:, 1:] - steps) <= near) & moves).sum(axis=1)
            for shift in (0, 1, 4)
        )
        found = np.maximum(own, before)
        # Sorted, a part of a shuffled file has few neighbours. In its own order, it has all.
        least = 0 if (steps >= 0).all() else 0.9 * moves.sum()
        if ((found - chance > FEWEST + SIGMAS * np.sqrt(2 * chance)) & (found >= least)).any():
            return True
    return False


def of_other_columns(columns: dict[str, ak.Array], watched: list[str]) -> set[str]:
    """Those of the `watched` that add up another column, or the lengths of a list."""
    amounts = dict(_amounts(columns))
    # The lists of one collection all have the same lengths.
    varied = {a.tobytes(): a for a in amounts.values() if (a != a[:1]).any()}
    found = set()
    for name in (name for name in watched if name in amounts and columns[name].ndim == 1):
        sums = amounts[name]
        others = [each for key, each in varied.items() if key != sums.tobytes()]
        may_be = others and np.isfinite(sums).all() and counters.is_spread(sums, len(sums), 3)
        if may_be and _adds_up(sums, np.stack(others)):
            found.add(name)
    return found
