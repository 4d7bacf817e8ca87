"""Tables whose rows are the bins of a histogram, and not events."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading import naming
from attobarn.analysis.data.reading.values import values_of

FEWEST, MOST = 3, 5000
MOST_COLUMNS = 32
_COUNTS = re.compile(
    r"((n|num|number|bin) (of )?)?"
    r"(n|n?counts?|n?entries|n?events|yields?|contents?|frequency|n?data|n?obs|observed)"
)


def are_counts(values: Floats) -> bool:
    """Whole numbers, but for those that only number the rows or are all alike."""
    whole = np.all((values >= 0) & (values == np.rint(values)) & np.isfinite(values))
    return bool(whole and len(values) >= FEWEST and np.ptp(np.diff(values)))


def axes(values: Floats) -> Iterator[slice]:
    """If the column could give the places of bins, the rows of each histogram in turn."""
    ends = [0, *(np.flatnonzero(~(values[1:] > values[:-1])) + 1), len(values)]
    # Measured values rise four times in a row now and then, but not all the time.
    if np.median(np.diff(ends)) >= FEWEST + (len(ends) > 2) and np.isfinite(values[1:-1]).all():
        yield from (slice(*pair) for pair in pairwise(ends) if pair[1] - pair[0] >= FEWEST)


def counts_in(table: Table) -> str | None:
    """The column that is named as counts are, beside one that could be their axis."""
    named = [name for name in table.columns if _COUNTS.fullmatch(naming.words(name))]
    if not named or len(table.columns) > MOST_COLUMNS:
        return None
    for chunk in islice(table.chunks(table.columns), 1):
        found = {
            name: values_of(chunk[name]).numbers
            for name in table.content()
            if chunk.size <= MOST and arrays.kind(chunk[name]) in ("int", "float")
        }
        places = [name for name, values in found.items() if any(axes(values))]
        places += [name for name in table.columns if "bin" in naming.words(name).split()]
        lists = (values_of(chunk[name]).counts for name in found)
        lengths = [counts for counts in lists if counts is not None]
        for name in filter(found.__contains__, named):
            if any(np.array_equal(found[name], counts) for counts in lengths):
                continue  # It counts the entries of an event's list.
            alike = {each for each in places if chunk[each].ndim == chunk[name].ndim}
            if are_counts(found[name]) and alike - {name}:
                return name
    return None
