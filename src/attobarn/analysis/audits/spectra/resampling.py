"""What a spectrum does on resampled data. The check `dependence` judges how far its bins move,
and this whether they move together as its covariance says."""

import math
import random
from collections.abc import Iterator, Sequence

from attobarn.analysis.audits.base import failure, statement, warning
from attobarn.analysis.audits.spectra.matrices import statistical
from attobarn.analysis.audits.spectra.unfolding import share_of
from attobarn.analysis.state.covariance import cholesky, correlation, sizes, times
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Matrix, Outputs, Result, as_list

# So many pairs of neighbours, over all copies, show a correlation of 0.3.
PAIRS, MIN_COPIES, MAX_COPIES = 240, 4, 24
MAX_BINS = 60
# A mean correlation is wrong if none of so many toys strays as far, and it is off by this much.
TOYS, MIN_GAP = 1000, 0.15
# A nearly empty bin has long tails.
MAX_SHIFT = 3
MIN_FOLLOWING = 0.25


def copies_for(result: Result) -> int:
    """How many resampled copies the test of a result's correlations asks for."""
    pairs = len(result.ranges) - 1
    if pairs < 1 or not statistical(result):
        return 0
    return min(math.ceil(PAIRS / min(pairs, MAX_BINS)), MAX_COPIES)


def _means(copies: Matrix) -> tuple[float, float]:
    """The mean correlation of neighbouring bins, and of any two, whatever the errors' scale."""
    rows = [[min(max(z, -MAX_SHIFT), MAX_SHIFT) for z in row] for row in copies]
    count = len(rows[0])
    squares = sum(math.sumprod(row, row) for row in rows) or math.inf
    neighbours = sum(math.sumprod(row[1:], row[:-1]) for row in rows)
    every = sum(sum(row) ** 2 - math.sumprod(row, row) for row in rows)
    return neighbours / squares * count / (count - 1), every / squares / (count - 1)


def correlations(name: str, result: Result, copies: Sequence[Result]) -> Iterator[Remark]:
    quoted, values = statistical(result), as_list(result.value)
    moved = [as_list(copy.value) for copy in copies if len(as_list(copy.value)) == len(values)]
    if quoted is None or len(moved) < MIN_COPIES:
        return
    errors, matrix = sizes(quoted), correlation(quoted)
    bins = [i for i, v in enumerate(values) if errors[i] and any(c[i] != v for c in moved)]
    if len(bins := bins[:MAX_BINS]) < 2:
        return
    seen = _means([[(copy[i] - values[i]) / errors[i] for i in bins] for copy in moved])
    factor, order = cholesky([[matrix[i][j] for j in bins] for i in bins])
    gauss = random.Random(0).gauss
    toys = [_means([times(factor, [gauss() for _ in order]) for _ in moved]) for _ in range(TOYS)]
    for index, which in enumerate(("neighbouring bins", "all bins")):
        expected = sorted(toy[index] for toy in toys)
        middle = expected[TOYS // 2]
        said = (
            f"In {len(moved)} resampled copies of the data, {which} of {name} have a mean "
            f"correlation of {seen[index]:+z.2f}, where its covariance leads one to expect "
            f"{middle:+z.2f} ± {(expected[TOYS * 84 // 100] - expected[TOYS * 16 // 100]) / 2:.2f}"
        )
        if not expected[0] <= seen[index] <= expected[-1] and abs(seen[index] - middle) > MIN_GAP:
            yield warning(f"{said}. Any chi-square from that covariance is wrong.")
            return
        if not index:
            agreed = statement(f"{said}.")
    yield agreed


def follows_its_unfolding(name: str, own: Outputs, copies: Sequence[Outputs]) -> Iterator[Remark]:
    """A `scale` that is computed from the data could turn a sound unfolding into anything."""
    if (published := own.unfoldings.get(name)) is None:
        return
    values, errors = as_list(own.results[name].value), sizes(published.propagated)
    put, found = list[float](), list[float]()
    for copy in copies:
        other, result = copy.unfoldings.get(name), copy.results.get(name)
        if not other or not result or len(other.truth) != len(published.truth):
            continue
        if len(result.ranges) == len(values) > 2:
            for shifts, new in (
                (put, times(published.conversion, other.unfolded)),
                (found, as_list(result.value)),
            ):
                shifts += [(n - v) / e for n, v, e in zip(new, values, errors, strict=True) if e]
    if math.hypot(*put) > 5 and (share := share_of(found, put)) < MIN_FOLLOWING:
        yield failure(
            f"On resampled data, {name} follows its own unfolding by {share:z.0%}: its scale moves "
            "with the data, and undoes it."
        )
