"""Checks on an analysis' code and numbers. A new one is a module here and a line below."""

import errno
import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from attobarn.analysis.audits import (
    closures,
    constants,
    counting,
    dependence,
    figures,
    headings,
    literals,
    normalisation,
    profiles,
    refit,
    rehearsal,
    spectra,
    stability,
    tuning,
    validity,
    weighting,
    yields,
)
from attobarn.analysis.audits.base import Auditor, CodeRun, failure
from attobarn.analysis.state.folder import load_if_there
from attobarn.analysis.state.progress import doing
from attobarn.analysis.state.records import Audit, Remark
from attobarn.errors import AttobarnError
from attobarn.files import save

QUICK: tuple[Auditor, ...] = (
    validity.audit,
    closures.audit,
    stability.audit,
    spectra.audit,
    literals.audit,
    counting.audit,
    normalisation.audit,
    yields.audit,
    tuning.equal_to_a_given,
    tuning.on_the_full_view,
    profiles.audit,
    refit.audit,
    figures.audit,
    headings.audit,
)
# These run the code again, so they wait until it is being handed in and all else holds.
RERUNNING: tuple[Auditor, ...] = (
    dependence.audit,
    spectra.on_resampled,
    constants.audit,
    tuning.follows_a_reference,
    weighting.audit,
)


def _remarks(auditor: Auditor, run: CodeRun, check: str) -> list[Remark]:
    """What the code wrote may break a check. That fails the round; the machine's faults halt it."""
    remarks: list[Remark] = []
    doing(f"the check {check}")
    try:
        remarks.extend(auditor(run))
    except (AttobarnError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno != errno.ENAMETOOLONG:
            raise
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        remarks.append(
            failure(
                f"The check {check!r} cannot judge what the code recorded ({cause!a}). Look there "
                "for a value that is empty, zero, vast or malformed."
            )
        )
    return remarks


def _gather(auditors: Iterable[Auditor], run: CodeRun, found: Audit) -> None:
    for auditor in auditors:
        check = auditor.__module__.rpartition(".")[2]
        remarks = _remarks(auditor, run, check)
        found.remarks += [remark.model_copy(update={"check": check}) for remark in remarks]


def _on_stand_ins(run: CodeRun, realistic: bool) -> list[Remark]:
    """A refit is slow, and tells nothing where the signal region is made up. The simulation's
    yields are those of the real run, and no figure is drawn."""
    found = Audit()
    spared = (yields.audit, figures.audit, *(() if realistic else (profiles.audit, refit.audit)))
    _gather((each for each in QUICK if each not in spared), run, found)
    return found.remarks


def _kept(run: CodeRun) -> Path:
    """Beside the clean run, where agents cannot write, until the round's `compute` has ended."""
    given = f"{run.round.number} {run.analysis.config.model_dump_json()}"
    return run.files.with_suffix(f".{hashlib.sha256(given.encode()).hexdigest()[:16]}.json")


def rerun_audit(run: CodeRun, *, keep: bool = False) -> Audit:
    """The checks that run the code again. What `submit` keeps, `compute` does not repeat."""
    if (found := load_if_there(_kept(run), Audit)) is None:
        found = Audit()
        with constants.begun(run):
            _gather(RERUNNING, run, found)
        if keep:
            save(_kept(run), found)
    return found


def audit(run: CodeRun, *, handed_in: bool) -> Audit:
    found = Audit()
    if not run.computed.problems:
        _gather(QUICK, run, found)
        for remark in (each for each in found.remarks if each.code == "advice" and not handed_in):
            remark.weight = "warning"
            remark.text += " If you leave it, the note states it, and counts no warning."
        if not found.failures:
            rehearse = partial(rehearsal.audit, judge=_on_stand_ins, handed_in=handed_in)
            remarks = _remarks(rehearse, run, "rehearsal")
            found.remarks += [each.model_copy(update={"check": "rehearsal"}) for each in remarks]
        if handed_in and not found.failures:
            found.remarks += rerun_audit(run).remarks
    return found
