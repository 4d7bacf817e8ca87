"""Whether the recorded fits, tables and uncertainties are sound, whatever the prose says."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.covariance import chi2_tail
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Cell, Outputs, as_list, sides

FIT_P = 0.01
CIRCULAR_CHI2 = 0.1  # for each degree of freedom
NO_SHIFT = 1e-9  # of the whole uncertainty: what rounding leaves of a variation that does nothing

type Rule = Callable[[Outputs, Phase, Config], Iterator[str]]


def fits_are_valid(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    if "fit" in phase.checks and not outputs.fits and not outputs.unfoldings:
        yield "No fit is recorded. Record each fit that a result rests on with barn.fit."
    for name, fit in outputs.fits.items():
        if not fit.converged:
            yield f"The fit {name} did not converge."
        if not fit.covariance_ok:
            yield f"The fit {name} has no positive-definite covariance."
        if fit.at_bound:
            yield f"The fit {name} ended with {', '.join(fit.at_bound)} at a bound."


def _rising(outputs: Outputs) -> Iterator[tuple[str, str, bool]]:
    """Each column of a cutflow that rises, and whether it holds anything but plain counts."""
    for name, table in outputs.tables.items():
        if table.role != "cutflow":
            continue
        for title, *entries in zip(table.columns, *table.rows, strict=True):
            values = (entry.value if isinstance(entry, Cell) else entry for entry in entries)
            counts = [value for value in values if isinstance(value, int | float)]
            if any(b > a and not math.isclose(a, b) for a, b in pairwise(counts)):
                cells = (entry for entry in entries if isinstance(entry, Cell))
                is_poisson = all(math.isclose(c.uncertainty**2, c.value) for c in cells)
                yield name, str(title), not is_poisson or any(c % 1 or c < 0 for c in counts)


def tables_are_sound(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    roles = {table.role for table in outputs.tables.values()}
    if any(result.has_budget for result in outputs.results.values()):
        roles.add("systematics")
    for role in ("cutflow", "systematics"):
        if role in phase.checks and role not in roles:
            yield f'There is no {role} table. Record one: barn.table(..., role="{role}").'
    for name, title, is_weighted in _rising(outputs):
        if not is_weighted:
            yield (
                f"The cutflow {name} rises in column {title!r}, which a count cannot. If these are "
                "sums of weights, give each as (value, uncertainty)."
            )


def weighted_cutflows(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    for name, title, is_weighted in _rising(outputs):
        if is_weighted:
            yield (
                f"The cutflow {name} rises in column {title!r}, as a sum of weights can with "
                "negative weights or scale factors."
            )


def question_is_answered(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    if "answer" not in phase.checks:
        return
    for name in config.results:
        if name not in outputs.results:
            yield f"The question asks for the result {name}, which the code does not record."
    wanted = config.kind.answers
    if phase.sees_hidden_data and not any(
        result.kind in wanted for result in outputs.results.values()
    ):
        yield f"A {config.type} on data needs a result of kind {' or '.join(wanted)}."


def suspicious_fits(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    for name, fit in outputs.fits.items():
        if fit.chi2 is None or not fit.ndf or fit.ndf < 0:
            continue
        if (p_value := chi2_tail(fit.chi2, min(fit.ndf, 10**6))) < FIT_P:
            yield f"The fit {name} describes its data badly: p = {p_value:.2g}."
        elif not fit.asimov and fit.ndf > 2 and fit.chi2 < CIRCULAR_CHI2 * fit.ndf:
            yield f"The fit {name} has a chi-square near zero, and no asimov=True. Is it circular?"


def suspicious_systematics(outputs: Outputs, phase: Phase, config: Config) -> Iterator[str]:
    for name, result in outputs.results.items():
        first_with: dict[tuple[str, ...], str] = {}
        bins = result.elements() if result.components else []
        for source in result.components:
            sizes = [(sides(b.components[source]), as_list(b.uncertainty or 0)[0]) for b in bins]
            rounded = tuple(f"{side:.6g}" for pair, _ in sizes for side in pair)
            if all(max(pair) <= NO_SHIFT * whole for pair, whole in sizes):
                yield f"The uncertainty {source!r} of {name} is zero. Does it vary anything?"
            elif (twin := first_with.setdefault(rounded, source)) != source:
                yield f"The uncertainties {twin!r} and {source!r} of {name} are identical."


FAILURES: tuple[Rule, ...] = (fits_are_valid, tables_are_sound, question_is_answered)
WARNINGS: tuple[Rule, ...] = (suspicious_fits, suspicious_systematics)
STATEMENTS: tuple[Rule, ...] = (weighted_cutflows,)


def audit(run: CodeRun) -> Iterator[Remark]:
    for rules, remark in ((FAILURES, failure), (WARNINGS, warning), (STATEMENTS, statement)):
        for rule in rules:
            yield from map(remark, rule(run.outputs, run.phase, run.analysis.config))
    for name, fit in run.outputs.fits.items():
        if fit.touches:
            said = f"The fit {name} ended with {', '.join(fit.touches)} at a bound"
            yield statement(f"{said}, which the code allows as a physical one.", "caveat")
