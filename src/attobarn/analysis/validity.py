"""Checks on what the code produced. They go by the numbers, whatever the prose says."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

from attobarn.analysis.config import Config
from attobarn.analysis.phases import Phase
from attobarn.analysis.results import Cell, Outputs, Result, as_list, sides

CLOSURE_P = 0.05
MAX_PULL = 5
FIT_P = 0.01
CIRCULAR_CHI2 = 0.1  # for each degree of freedom

type Rule = Callable[[Outputs, Phase, Config], Iterator[str]]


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


def _pulls(result: Result) -> list[float]:
    assert result.truth is not None
    assert result.uncertainty is not None
    points = zip(*map(as_list, (result.value, result.truth, result.uncertainty)), strict=True)
    pulls = []
    for value, truth, uncertainty in points:
        towards_truth = result.down if value > truth else result.up
        pulls.append((value - truth) / (towards_truth or uncertainty))
    return pulls


def _closures(outputs: Outputs) -> dict[str, Result]:
    return {name: result for name, result in outputs.results.items() if result.kind == "closure"}


def closure_holds(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    tests = _closures(outputs)
    if phase.reaches("3") and not tests:
        yield 'There is no closure test. Record one: barn.result(..., kind="closure", truth=...).'
    for name, result in tests.items():
        pulls = _pulls(result)
        p_value = chi2_tail(sum(pull * pull for pull in pulls), len(pulls))
        worst = max(pulls, key=abs)
        # Shared among the tests, so that a sound analysis fails one time in twenty in all.
        if p_value < CLOSURE_P / len(tests) or abs(worst) > MAX_PULL:
            yield (
                f"The closure test {name} fails: p = {p_value:.2g}, largest pull {worst:+.1f}. "
                "Find and remove the bias. A new seed or a wider uncertainty is no cure."
            )


def fits_are_valid(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    if phase.reaches("4a") and not outputs.fits:
        yield "No fit is recorded. Record each fit that a result rests on with barn.fit."
    for name, fit in outputs.fits.items():
        if not fit.converged:
            yield f"The fit {name} did not converge."
        if not fit.covariance_ok:
            yield f"The fit {name} has no positive-definite covariance."
        if fit.at_bound:
            yield f"The fit {name} ended with {', '.join(fit.at_bound)} at a bound."


def tables_are_sound(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    roles = {table.role for table in outputs.tables.values()}
    for role, first in (("cutflow", "3"), ("systematics", "4a")):
        if phase.reaches(first) and role not in roles:
            yield f'There is no {role} table. Record one: barn.table(..., role="{role}").'
    for name, table in outputs.tables.items():
        if table.role != "cutflow":
            continue
        for title, *entries in zip(table.columns, *table.rows, strict=True):
            values = (entry.value if isinstance(entry, Cell) else entry for entry in entries)
            counts = [value for value in values if isinstance(value, int | float)]
            if any(b > a and not math.isclose(a, b) for a, b in pairwise(counts)):
                yield f"The cutflow {name} rises in column {title!r}. It may hold counts only."


def question_is_answered(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    if not phase.reaches("4a"):
        return
    for name in config.results:
        if name not in outputs.results:
            yield f"The question asks for the result {name}, which the code does not record."
    wanted = ("measured",) if config.type == "measurement" else ("statistic", "limit")
    if phase.sealed and not any(result.kind in wanted for result in outputs.results.values()):
        yield f"A {config.type} on data needs a result of kind {' or '.join(wanted)}."


def suspicious_fits(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    for name, fit in outputs.fits.items():
        if fit.chi2 is None or not fit.ndf or fit.ndf < 0:
            continue
        if (p_value := chi2_tail(fit.chi2, min(fit.ndf, 10**6))) < FIT_P:
            yield f"The fit {name} describes its data badly: p = {p_value:.2g}."
        elif fit.ndf > 2 and fit.chi2 < CIRCULAR_CHI2 * fit.ndf:
            yield f"The fit {name} has a chi-square near zero. Is it Asimov data, or circular?"
    for name, result in _closures(outputs).items():
        if not result.asimov and max(map(abs, _pulls(result))) < 1e-3:
            yield f"The closure test {name} is exact and not marked asimov. Could it fail?"


def suspicious_systematics(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    for name, result in outputs.results.items():
        first_with: dict[tuple[float, float], str] = {}
        for source, size in result.components.items():
            if sides(size) == (0, 0):
                yield f"The uncertainty {source!r} of {name} is zero. Does it vary anything?"
            elif (twin := first_with.setdefault(sides(size), source)) != source:
                yield f"The uncertainties {twin!r} and {source!r} of {name} are identical."


FAILURES: tuple[Rule, ...] = (closure_holds, fits_are_valid, tables_are_sound, question_is_answered)
WARNINGS: tuple[Rule, ...] = (suspicious_fits, suspicious_systematics)
