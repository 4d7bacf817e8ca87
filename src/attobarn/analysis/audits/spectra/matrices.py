"""Whether a spectrum's covariances could be covariances at all, and agree with its errors."""

import math
import re
from collections.abc import Iterator

from attobarn.analysis.audits.base import failure, warning
from attobarn.analysis.state.covariance import added, correlation, is_positive, sizes
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Matrix, Result, as_list, diagonal, sides

TOLERANCE = 0.02
# The share of the statistical variance that the total may lack, in any combination of bins.
LACKING = 0.2
UNCORRELATED = 0.05
_INDEPENDENT = re.compile(r"(?i)stat|uncor|indep|mc|sim")


def statistical(result: Result) -> Matrix | None:
    """With no components, all of an uncertainty is taken to be statistical."""
    return result.stat_covariance if result.components else result.covariance


def _flaw(matrix: Matrix) -> str:
    scaled = correlation(matrix)
    if any(abs(r - scaled[j][i]) > 1e-5 for i, row in enumerate(scaled) for j, r in enumerate(row)):
        return "is not symmetric"
    return "" if is_positive(matrix) else "gives some combination of bins a negative variance"


def _is_diagonal(matrix: Matrix) -> bool:
    scaled = correlation(matrix)
    return all(abs(r) < UNCORRELATED for i, row in enumerate(scaled) for r in row[:i])


def _mismatches(result: Result) -> Iterator[str]:
    """An asymmetric component may enter the covariance with either side, or anything between."""
    assert result.covariance
    stat = sizes(result.stat_covariance or result.covariance)
    bins = zip(result.elements(), sizes(result.covariance), stat, strict=True)
    for index, (each, whole, part) in enumerate(bins, 1):
        quoted = as_list(each.uncertainty or 0)[0]
        pairs = [sides(size) for size in each.components.values()] or [(quoted, quoted)]
        claims = [("covariance", whole, pairs), ("uncertainty", quoted, pairs)]
        if "stat" in each.components:
            claims.append(("statistical covariance", part, [sides(each.components["stat"])]))
        for what, size, among in claims:
            low, high = (math.hypot(*map(side, among)) for side in (min, max))
            if not (1 - TOLERANCE) * low <= size <= (1 + TOLERANCE) * high:
                yield (
                    f"its {what} gives {size:.3g} in bin {index}, where its quoted errors give "
                    f"{min(max(size, low), high):.3g}"
                )


def judged(name: str, result: Result) -> Iterator[Remark]:
    total, stat = result.covariance, result.stat_covariance
    if total is None:
        return
    if result.kind == "measured" and not any(sizes(total)):
        yield warning(f"The spectrum {name} is empty, and has no uncertainty.")
        return
    # A published matrix has been rounded, and is not the code's to mend.
    fault = warning if result.kind in ("input", "reference") else failure
    for what, matrix in (("covariance", total), ("statistical covariance", stat)):
        if matrix and (flaw := _flaw(matrix)):
            yield fault(f"The {what} of {name} {flaw}.")
            return
    if mismatch := next(_mismatches(result), ""):
        yield fault(f"The spectrum {name} disagrees with itself: {mismatch}.")
        return
    if stat is None:
        return
    rest = added(total, stat, -1)
    both = zip(sizes(stat), sizes(total), strict=True)
    slack = diagonal([math.hypot(LACKING**0.5 * part, 0.01 * whole) for part, whole in both])
    is_flattened = not _is_diagonal(stat) and not any(any(r[:i]) for i, r in enumerate(total))
    if is_flattened or not is_positive(added(rest, slack)):
        yield fault(
            f"The covariance of {name} lacks the correlations of its statistical part. Make it the "
            "sum of that matrix and those of the other components."
        )
        return
    shared = [source for source in result.components if not _INDEPENDENT.search(source)]
    if shared and result.kind == "measured" and len(total) > 1 and _is_diagonal(rest):
        yield warning(
            f"The covariance of {name} takes {', '.join(shared[:5])} to be independent from bin to "
            "bin. A source that moves the bins together must correlate them."
        )
