"""Checks on an analysis' code and numbers. A new one is a module here and a line below."""

from collections.abc import Iterable

from attobarn.analysis.audits import (
    closures,
    constants,
    counting,
    dependence,
    literals,
    normalisation,
    refit,
    tuning,
    validity,
)
from attobarn.analysis.audits.base import Auditor, CodeRun
from attobarn.analysis.state.records import Audit

QUICK: tuple[Auditor, ...] = (
    validity.audit,
    closures.audit,
    literals.audit,
    counting.audit,
    normalisation.audit,
    tuning.equal_to_a_given,
    refit.audit,
)
# These run the code again, so they wait until it is handed in and all else holds.
RERUNNING: tuple[Auditor, ...] = (dependence.audit, constants.audit, tuning.follows_a_reference)


def _gather(auditors: Iterable[Auditor], run: CodeRun, found: Audit) -> None:
    for auditor in auditors:
        check = auditor.__module__.rpartition(".")[2]
        found.remarks += [remark.model_copy(update={"check": check}) for remark in auditor(run)]


def audit(run: CodeRun, *, handed_in: bool) -> Audit:
    found = Audit()
    if not run.computed.problems:
        _gather(QUICK, run, found)
        if handed_in and not found.failures:
            _gather(RERUNNING, run, found)
    return found
