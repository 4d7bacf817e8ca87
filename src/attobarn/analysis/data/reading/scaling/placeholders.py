"""Values that stand for no measurement. Everyone knows them, so scaled they would be the factor."""

from dataclasses import dataclass

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.scaling.digits import Grid
from attobarn.analysis.data.reading.values import Values

_NINES = [10.0**n - part for n in range(1, 10) for part in (1, 0.1, 0.01, 0.001)]
_NINES += [999e3, 9999e3, 99999e3]
_LARGE = [*_NINES, *(10.0**n for n in range(3, 39)), 2.0**15 - 1, 2.0**15, 2.0**16 - 1, 2.0**31]
USUAL = np.array([-1, -10, -100, -0.999, *_LARGE, *np.negative(_LARGE)], dtype=np.float32)
NEIGHBOURS = 6
# More frequent values than this are rows that were rounded more coarsely than the rest.
MOST = 12


@dataclass(frozen=True)
class Placeholders:
    """`known` is in single precision, which is what all formats share."""

    known: tuple[float, ...]
    negative: bool

    def without(self, values: Values) -> Values:
        """The values with NaN for each placeholder. Zero needs no care, as no factor moves it."""
        numbers = values.numbers
        marked = np.isin(numbers.astype(np.float32), self.known) | ~(np.abs(numbers) < 1e38)
        return values.like(np.where(marked | (self.negative & (numbers < 0)), np.nan, numbers))


def _frequent(distinct: Floats, counts: Floats) -> Floats:
    """Those that are repeated far more often than their neighbours are."""
    if len(distinct) < 2:
        return distinct[counts >= 3]
    repeated = np.flatnonzero(counts >= 3)
    value, count = distinct[repeated], counts[repeated]
    around = np.lib.stride_tricks.sliding_window_view(
        np.pad(counts, NEIGHBOURS, mode="reflect"), 2 * NEIGHBOURS + 1
    )[repeated]
    typical = np.median(np.delete(around, NEIGHBOURS, axis=1), axis=1)
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    apart = np.minimum(gaps[repeated], gaps[repeated + 1]) > 20 * np.median(gaps[1:-1])
    rounded = np.abs(np.array([float(f"{v:.2g}") for v in value]) / value - 1) < 1e-6
    # An object that is in many rows of its event is repeated too, but not as often as this.
    often = count > np.maximum(20 * typical, np.minimum(counts.sum() / 100, 30 * typical))
    step = Grid().survey(distinct).step(value)
    near = np.searchsorted(distinct, value + 10 * step) - np.searchsorted(
        distinct, value - 10 * step
    )
    sparse = (near <= 2) | (count > 8 * typical + 8)
    return np.extract(often | (rounded & (apart | sparse) & (count > 2 * typical)), value)


def find_placeholders(numbers: Floats) -> Placeholders:
    """From an excerpt of a column, which need not hold the rare ones."""
    numbers = numbers[(np.abs(numbers) < 1e38) & (numbers != 0)]
    distinct, counts = np.unique(numbers, return_counts=True)
    frequent = _frequent(distinct, counts.astype(np.float64)).astype(np.float32)
    single = distinct.astype(np.float32)
    rest = single[~np.isin(single, USUAL) & ~np.isin(single, frequent)]
    # One of the usual values is a measurement if others lie close beside it.
    reach = np.abs(USUAL) * np.where(np.abs(USUAL) > 900, 0.01, 0.2)
    usual = USUAL[np.searchsorted(rest, USUAL - reach) == np.searchsorted(rest, USUAL + reach)]
    if len(rest) and rest[0] < 0:
        usual = usual[(usual < rest[0]) | (np.abs(usual) > 90)]
    if len(frequent) > MOST:
        frequent = frequent[np.isin(frequent, USUAL) & (frequent < 0)]
    known = tuple(np.union1d(frequent, usual).tolist())
    return Placeholders(known, negative=len(rest) >= 100 and bool(rest[2] > 0))
