"""Checks on an analysis' code and numbers. A new one is a module here and a line below."""

from collections.abc import Iterable

from attobarn.analysis.audits import (
    closures,
    counting,
    dependence,
    literals,
    normalisation,
    refit,
    tuning,
    validity,
)
from attobarn.analysis.audits.base import Auditor, Subject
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
RERUNNING: tuple[Auditor, ...] = (dependence.audit, tuning.follows_a_reference)


def _gather(auditors: Iterable[Auditor], subject: Subject, found: Audit) -> None:
    lists = {"failure": found.failures, "warning": found.warnings, "statement": found.statements}
    for auditor in auditors:
        for remark in auditor(subject):
            lists[remark.weight].append(remark.text)


def audit(subject: Subject, *, handed_in: bool) -> Audit:
    found = Audit()
    if not subject.computed.problems:
        _gather(QUICK, subject, found)
        if handed_in and not found.failures:
            _gather(RERUNNING, subject, found)
    return found
