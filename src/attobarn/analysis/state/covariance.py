"""Correlations and chi-squares. Matrices are scaled to a unit diagonal first, since a spectrum's
variances may span twenty decades."""

import math
from collections.abc import Sequence

from attobarn.analysis.state.results import Matrix, Result, as_list

# What is left of a bin's variance, as a share, when the other bins fix its value.
SINGULAR = 1e-9


def chi2_tail(chi2: float, ndf: int) -> float:
    """The chance of a chi-square at least this large (Abramowitz and Stegun, 26.4.4 and 26.4.5)."""
    if chi2 <= 0:
        return 1.0
    if math.isinf(chi2):
        return 0.0
    half, odd = chi2 / 2, ndf % 2
    powers = (k + odd / 2 for k in range(ndf // 2))
    terms = (math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return min(1.0, odd * math.erfc(math.sqrt(half)) + math.fsum(terms))


def times(matrix: Matrix, vector: Sequence[float]) -> list[float]:
    return [math.sumprod(row, vector) for row in matrix]


def added(first: Matrix, second: Matrix, factor: float = 1) -> Matrix:
    rows = zip(first, second, strict=True)
    return [[a + factor * b for a, b in zip(*pair, strict=True)] for pair in rows]


def sizes(covariance: Matrix) -> list[float]:
    return [math.sqrt(abs(row[index])) for index, row in enumerate(covariance)]


def correlation(covariance: Matrix) -> Matrix:
    """A bin without variance is correlated with nothing, not even itself."""
    scales = [size or math.inf for size in sizes(covariance)]
    return [
        [entry / a / b for entry, b in zip(row, scales, strict=True)]
        for row, a in zip(covariance, scales, strict=True)
    ]


def cholesky(matrix: Matrix) -> tuple[Matrix, list[int]]:
    """Of a correlation matrix: a factor with a column for each independent bin, and those bins."""
    factor: Matrix = [[] for _ in matrix]
    left, order = [row[index] for index, row in enumerate(matrix)], list[int]()
    while left[pivot := max(range(len(left)), key=left.__getitem__)] > SINGULAR:
        root, own = math.sqrt(left[pivot]), factor[pivot].copy()
        for index, row in enumerate(factor):
            row.append((matrix[index][pivot] - math.sumprod(row, own)) / root)
            left[index] -= row[-1] ** 2
        order.append(pivot)
    return factor, order


def is_positive(covariance: Matrix) -> bool:
    """Whether no combination of bins has a negative variance, beyond single precision."""
    if any(row[i] < 0 or (not row[i] and any(row)) for i, row in enumerate(covariance)):
        return False
    padded = correlation(covariance)
    for index, row in enumerate(padded):
        row[index] += 1e-5
    return len(cholesky(padded)[1]) == len(padded)


def chi2(differences: Sequence[float], covariance: Matrix) -> tuple[float, int]:
    """With its degrees of freedom. Bins that are empty, or fixed by the others, do not count."""
    factor, order = cholesky(correlation(covariance))
    scales, pulls = sizes(covariance), list[float]()
    for step, index in enumerate(order):
        known = math.sumprod(factor[index][:step], pulls)
        pulls.append((differences[index] / scales[index] - known) / factor[index][step])
    return math.sumprod(pulls, pulls), len(pulls)


def are_comparable(first: Result, second: Result) -> bool:
    """Whether two spectra have the same bins and unit, and either has a covariance."""
    own, other = ([e for axis in each.axis_edges for e in axis] for each in (first, second))
    return (
        bool(own and (first.covariance or second.covariance))
        and first.unit == second.unit
        and [*map(len, first.axis_edges)] == [*map(len, second.axis_edges)]
        and all(math.isclose(a, b, rel_tol=1e-6) for a, b in zip(own, other, strict=True))
    )


def compared(first: Result, second: Result) -> tuple[float, int]:
    """The chi-square between comparable spectra, whose uncertainties are taken as independent."""
    own, *other = (each.covariance for each in (first, second) if each.covariance)
    pairs = zip(as_list(first.value), as_list(second.value), strict=True)
    return chi2([a - b for a, b in pairs], added(own, other[0]) if other else own)
