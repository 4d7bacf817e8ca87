"""Judging an unfolding by what barn.unfolding saw it do with the data, and with other data."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from attobarn.analysis.audits.base import failure, statement, warning
from attobarn.analysis.audits.spectra.matrices import statistical
from attobarn.analysis.state.covariance import chi2_tail, correlation, sizes, times
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Matrix, Result, Unfolding, as_list

# So much of a change in the truth's shape must come back, if the data could show it by CLEAR sigma.
MIN_SHARE, CLEAR = 0.5, 5
# No bin counts as better known than this, or the first of a falling spectrum would decide alone.
FINEST = 0.02
# Bins whose events fix them to these shares: for a bias to show, and for errors to be linear.
PRECISE, FILLED = 0.05, 0.15
MAX_BIAS = 0.1
# A regularised result need not give the data back to better than this.
FOLD_SLACK, FOLD_P = 0.05, 1e-3
SIZE_RATIO = (0.7, 1.5)
# Correlations count if their squares add up to this, and then this share of them must be quoted.
CORRELATED, MIN_QUOTED = 0.15, 0.6


def share_of(found: Sequence[float], put: Sequence[float]) -> float:
    """How much of a pattern is in what was found."""
    return math.sumprod(found, put) / (math.sumprod(put, put) or math.inf)


@dataclass
class _Judge:
    name: str
    unfolding: Unfolding
    result: Result

    @cached_property
    def values(self) -> list[float]:
        return times(self.unfolding.conversion, self.unfolding.unfolded)

    @cached_property
    def precisions(self) -> dict[int, float]:
        """By reported bin: the share to which its events would fix it, if no other bin had any."""
        u, found = self.unfolding, {}
        for index, row in enumerate(u.conversion):
            own = [t * bool(weight) for t, weight in zip(u.trials[0].truth, row, strict=True)]
            seen = zip(times(u.response, own), u.variances, strict=True)
            information = sum(events**2 / variance for events, variance in seen if variance)
            if information and math.sumprod(row, own):
                found[index] = information**-0.5
        return found

    def _within(self, precision: float) -> list[int]:
        return [index for index, own in self.precisions.items() if own < precision]

    def _reported(self, trial: int) -> tuple[list[float], list[float]]:
        conversion, made = self.unfolding.conversion, self.unfolding.trials[trial]
        return times(conversion, made.truth), times(conversion, made.unfolded)

    def _shape(self, before: list[float], after: list[float]) -> list[float]:
        """Each bin's relative change, less the common part, over how well the bin is known."""
        truth = self._reported(0)[0]
        changes = [(after[i] - before[i]) / truth[i] for i in self.precisions]
        weights = [1 / (own**2 + FINEST**2) for own in self.precisions.values()]
        mean = statistics.fmean(changes, weights)
        return [(c - mean) * math.sqrt(w) for c, w in zip(changes, weights, strict=True)]

    def recovery(self) -> Iterator[Remark]:
        trials = [self._reported(index) for index in range(len(self.unfolding.trials))]
        put, found = (
            [each for trial in trials[1:] for each in self._shape(trials[0][side], trial[side])]
            for side in (0, 1)
        )
        share, sigmas = share_of(found, put), math.hypot(*put)
        said = (
            f"The unfolding of {self.name} recovers {share:z.0%} of a change in the truth's shape"
        )
        if len(self.precisions) > 1 and share < (MIN_SHARE if sigmas > CLEAR else MIN_SHARE / 5):
            yield (failure if sigmas > CLEAR else warning)(
                f"{said}: it returns the simulation more than the data. Regularise less."
            )
            return
        errors = as_list(self.result.uncertainty or [0.0] * len(self.values))
        biases = [
            (abs(unfolded[i] / truth[i] - 1), i)
            for truth, unfolded in trials
            for i in self._within(PRECISE)
            if truth[i]
        ]
        stated = as_list(self.result.value)
        if uncovered := [
            (b, i) for b, i in biases if b > MAX_BIAS and b * abs(stated[i]) > errors[i]
        ]:
            bias, index = max(uncovered)
            yield warning(
                f"The unfolding of {self.name} misses a known truth by {bias:.0%} in bin "
                f"{index + 1}, which is more than that bin's uncertainty."
            )
        elif len(self.precisions) > 1:
            worst = (
                f", and misses no well-filled bin by over {max(biases)[0]:.1%}" if biases else ""
            )
            yield statement(f"{said}{worst}.")

    def folding(self) -> Iterator[Remark]:
        """In the measured bins that the reported ones feed most. An empty bin has no variance."""
        u = self.unfolding
        reported = [any(column) for column in zip(*u.conversion, strict=True)]
        inner = times(u.response, [t * own for t, own in zip(u.truth, reported, strict=True)])
        whole, folded = times(u.response, u.truth), times(u.response, u.unfolded)
        strict, loose = list[float](), list[float]()
        for i, (seen, variance) in enumerate(zip(u.data, u.variances, strict=True)):
            if variance and seen and inner[i] > whole[i] / 2:
                expected = folded[i] + u.background[i]
                variance *= max(expected / seen, 1)
                strict.append((expected - seen) ** 2 / variance)
                loose.append((expected - seen) ** 2 / (variance + (FOLD_SLACK * seen) ** 2))
        said = (
            f"Folded back, {self.name} has a chi-square of {sum(strict):.1f} against its data in "
            f"{len(strict)} bins"
        )
        if chi2_tail(sum(loose), len(loose)) < FOLD_P:
            yield warning(f"{said}, and misses them by well over {FOLD_SLACK:.0%}.")
        elif strict:
            yield statement(f"{said}. Its response is taken on trust.")

    def continuity(self) -> Iterator[Remark]:
        errors, nearby = sizes(self.unfolding.propagated), self.unfolding.nearby
        jumps = [
            abs(nearby[i] - self.values[i]) > max(errors[i], 1e-4 * abs(self.values[i]))
            for i in self._within(FILLED)
        ]
        if 3 * sum(jumps) > len(jumps):
            yield failure(
                f"The unfolding of {self.name} gives one answer for the data, and quite another "
                "for data that differ by less than their uncertainty. It must treat all alike."
            )

    def _propagated(self) -> Matrix:
        """A spectrum that adds up to one has lost the fluctuation of its sum."""
        matrix, values = self.unfolding.propagated, self.values
        widths = [math.prod(high - low for low, high in each) for each in self.result.ranges]
        for weights in (widths, [1.0] * len(values)):
            if math.isclose(math.sumprod(weights, values), 1, rel_tol=1e-6):
                with_sum = times(matrix, weights)
                of_sum, bins = math.sumprod(weights, with_sum), range(len(values))
                return [
                    [
                        matrix[i][j]
                        - values[i] * with_sum[j]
                        - values[j] * with_sum[i]
                        + values[i] * values[j] * of_sum
                        for j in bins
                    ]
                    for i in bins
                ]
        return matrix

    def errors(self) -> Iterator[Remark]:
        if (quoted := statistical(self.result)) is None:
            if self.result.components:
                yield failure(f'The unfolded spectrum {self.name} needs a component "stat".')
            return
        own, filled = self._propagated(), self._within(FILLED)
        found, stated = sizes(own), sizes(quoted)
        ratios = sorted(stated[i] / found[i] for i in filled if found[i])
        if not ratios:
            return
        low, middle = ratios[len(ratios) // 4], statistics.median(ratios)
        said = f"The statistical uncertainty of {self.name}"
        source = "the data's variances give through the unfolding"
        pairs, matrices = list(combinations(filled, 2)), map(correlation, (quoted, own))
        claimed, real = ([matrix[i][j] for i, j in pairs] for matrix in matrices)
        share = share_of(claimed, real)
        if low < SIZE_RATIO[0]:
            yield failure(f"{said} is, in some bins, {low:.2g} times what {source}.")
        elif math.sumprod(real, real) > CORRELATED and share < MIN_QUOTED:
            yield failure(
                f"{said} has {share:z.0%} of the correlations that {source}, which reach "
                f"{max(real, key=abs):+.2f}. Give it as a covariance matrix. If the data's own "
                "bins are correlated, give barn.unfolding their covariance as `variances`."
            )
        elif middle > SIZE_RATIO[1]:
            yield warning(f"{said} is {middle:.2g} times what {source}.")
        else:
            yield statement(f"{said} is {middle:.2f} times what {source}.")


def judged(name: str, unfolding: Unfolding, result: Result | None) -> Iterator[Remark]:
    if not result or len(result.ranges) != len(unfolding.conversion):
        yield failure(
            f"The unfolding {name} needs a spectrum of that name, with its "
            f"{len(unfolding.conversion)} bins. Record it with barn.spectrum."
        )
        return
    judge = _Judge(name, unfolding, result)
    errors = as_list(result.uncertainty or [0.0] * len(judge.values))
    for index, (own, stated) in enumerate(zip(judge.values, as_list(result.value), strict=True)):
        if not math.isclose(own, stated, rel_tol=1e-5, abs_tol=0.01 * errors[index]):
            yield failure(
                f"The spectrum {name} has {stated:.5g} in bin {index + 1}, where its published "
                f"unfolding gives {own:.5g}. Record what barn.unfolding returns."
            )
            return
    if not judge.precisions:
        yield warning(f"The unfolding of {name} was not tested: no data with a variance feed it.")
        return
    for check in (judge.recovery, judge.continuity, judge.folding, judge.errors):
        yield from check()
