"""Stability tests: one quantity in subsamples or under variations, graded by its shifts.

The data may truly disagree, and to force agreement would be tuning. So the worst is a warning.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.closures import ever_failed
from attobarn.analysis.state.covariance import chi2_tail
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Result, as_list

STABLE_P = 0.01
# Nested samples that are almost the same leave next to no uncertainty on a shift. With this share
# of the nominal uncertainty as its least, no shift is flagged that the nominal one covers.
MIN_SHARE = 0.4
POWER = 0.8
UNSTABLE = "unstable.json"


def _ordinal(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return f"{number}{({1: 'st', 2: 'nd', 3: 'rd'}).get(last, 'th')}"


@dataclass(frozen=True)
class Grade:
    """`shifts` are each element's, with its uncertainty. `p_overall` is their chi-square's."""

    shifts: dict[int, tuple[float, float]]
    p_overall: float | None = None

    @property
    def worst(self) -> tuple[int, float]:
        pulls = ((index, abs(shift) / size) for index, (shift, size) in self.shifts.items())
        return max(pulls, key=lambda each: each[1])

    @property
    def p_value(self) -> float:
        """One element may stand out, or all may drift. Each way has its share of the chance."""
        single = len(self.shifts) * math.erfc(self.worst[1] / math.sqrt(2))
        return min(single if self.p_overall is None else 2 * min(single, self.p_overall), 1)

    def reach(self, threshold: float) -> float:
        """The shift that it finds four times in five, even in its least precise element."""
        share = threshold / len(self.shifts) / (1 if self.p_overall is None else 2)
        sigmas = NormalDist().inv_cdf(POWER) - NormalDist().inv_cdf(share / 2)
        return sigmas * max(size for _, size in self.shifts.values())

    def __str__(self) -> str:
        p_value = f"p = {self.p_value:.2g}" if self.p_value > 1e-9 else "p < 1e-9"
        return (
            f"its {_ordinal(self.worst[0] + 1)} value differs most, by {self.worst[1]:.1f} sigma "
            f"({p_value} for the whole test)"
        )


def grade(test: Result) -> Grade:
    values, sizes = as_list(test.value), as_list(test.uncertainty or 0)
    points = list(enumerate(zip(values, sizes, strict=True)))
    if test.nested:  # A subset's variance is the whole's and the shift's together.
        least = MIN_SHARE * sizes[0]
        shifts = {
            index: (value - values[0], max(math.sqrt(abs(size**2 - sizes[0] ** 2)), least))
            for index, (value, size) in points[1:]
        }
        return Grade(shifts)
    weights = [size**-2 for size in sizes]
    total = math.fsum(weights)
    mean = math.fsum(value * weight for value, weight in zip(values, weights, strict=True)) / total
    shifts = {}
    for index, (value, size) in points:  # Each against the mean of the others.
        others = max(total - weights[index], min(weights))
        shifts[index] = (value - mean) * total / others, math.sqrt(size**2 + 1 / others)
    if len(values) == 2:
        return Grade({1: shifts[1]})
    chi2 = math.fsum(((value - mean) / size) ** 2 for _, (value, size) in points)
    return Grade(shifts, chi2_tail(chi2, len(values) - 1))


def audit(run: CodeRun) -> Iterator[Remark]:
    tests = run.of_kind("stability")
    threshold = STABLE_P / (len(tests) or 1)
    grades = {name: grade(test) for name, test in tests.items()}
    unstable = {name: tests[name] for name, each in grades.items() if each.p_value < threshold}
    for name, each in grades.items():
        if name in unstable:
            yield warning(f"The stability test {name} fails: {each}.")
        else:
            reach, unit = each.reach(threshold), tests[name].unit
            found = f"{float(f'{reach:.2g}'):g} {unit}"
            if not unit:  # A bare number would not say what it counts.
                largest = max(as_list(tests[name].uncertainty or 0))
                found = f"{reach / largest:.1f} times the largest of their uncertainties"
            yield statement(
                f"The test {name} holds: {each}. Had one value been off by {found}, the test "
                "would have failed four times in five."
            )
    for name, old in ever_failed(run, UNSTABLE, unstable, [run.phase]).items():
        was = f"The stability test {name} failed, as {grade(old)}"
        if name not in tests:
            yield warning(f"{was}, and was then removed.")
        elif name not in unstable:
            # A bug may have been mended; but once hidden data are seen, it may be tuning.
            kept = len(values := as_list(tests[name].value)) == len(as_list(old.value))
            mended = kept and values != old.value and not run.phase.sees_hidden_data
            yield (statement if mended else warning)(
                f"{was}, and the code was then changed so that it holds."
            )
