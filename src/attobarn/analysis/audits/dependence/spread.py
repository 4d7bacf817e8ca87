"""Whether a result's spread over resampled copies agrees with its uncertainty: the rule alone.

If it does, the squares of the shifts, in uncertainties, add up to a chi-square with one degree of
freedom for each copy. Wald's sequential test clears a result early, and the chi-square flags it.
"""

import math
from dataclasses import dataclass
from functools import cache

from attobarn.analysis.state.covariance import chi2_tail

# The chance that sound code is warned of, shared among its results and the two sides of each.
FALSE_ALARM = 0.01
# Each look at the copies is one more chance of a false alarm, so the last gets this share of it,
# and an earlier one must be clearer by the second factor.
LAST_LOOK, EARLY_LOOK = 0.8, 0.01
# A wrong uncertainty is cleared early, or else goes unflagged at the end, at most this often.
CLEARED_WRONGLY, MISSED = 0.2, 0.05
MIN_TO_CLEAR, MIN_TO_FLAG, MAX_COPIES = 2, 6, 40
FINE, COARSE, COARSEST = 2, 5, 10
# A coarse test is of results that few events may hold, or a bound: it lets this factor pass.
TOLERATED = 3


def _quantile(tail: float, ndf: int) -> float:
    low, high = 0.0, 100.0 + 10 * ndf
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if chi2_tail(middle, ndf) > tail else (low, middle)
    return low


@cache
def copies_to_find(factor: int, alarm: float) -> int:
    """The fewest that show an uncertainty too large by this factor, which is the harder side."""
    counts = range(MIN_TO_FLAG, 10 * MAX_COPIES)
    return next(n for n in counts if chi2_tail(factor**2 * _quantile(1 - alarm, n), n) <= MISSED)


@dataclass(frozen=True)
class Rule:
    """For one of so many `results`. Unless `two_sided`, too small a spread is no fault."""

    factor: int = FINE
    results: int = 1
    two_sided: bool = True

    @property
    def _alarm(self) -> float:
        return LAST_LOOK * FALSE_ALARM / 2 / self.results

    @property
    def copies(self) -> int:
        """The most that it asks for."""
        return min(copies_to_find(self.factor, self._alarm), MAX_COPIES)

    def reach(self, copies: int) -> int | None:
        """The least factor that it finds four times in five, if it may have so many copies."""
        factors = range(self.factor, COARSEST + 1)
        return next((f for f in factors if copies_to_find(f, self._alarm) <= copies), None)

    def clears(self, chi2: float, copies: int) -> bool:
        ratios = (self.factor, 1 / self.factor) if self.two_sided else (self.factor,)
        log_odds = (chi2 / 2 * (1 - ratio**-2) - copies * math.log(ratio) for ratio in ratios)
        return copies >= MIN_TO_CLEAR and max(log_odds) <= math.log(CLEARED_WRONGLY)

    def flags(self, chi2: float, copies: int, *, early: bool = False) -> bool:
        if copies < MIN_TO_FLAG:
            return False
        if self.factor >= COARSE and TOLERATED**-2 <= chi2 / copies <= TOLERATED**2:
            return False
        tail = chi2_tail(chi2, copies)
        chance = min(tail, 1 - tail) if self.two_sided else tail
        return chance < self._alarm * (EARLY_LOOK if early else 1)

    def decides(self, chi2: float, copies: int) -> bool:
        """Whether no further copy is needed."""
        return (
            copies >= self.copies
            or self.clears(chi2, copies)
            or self.flags(chi2, copies, early=True)
        )
