"""Sending an analysis back to an earlier phase: for a fault, for a comment or for a person's edit.

The later phases are then either set aside and done again, or carried forward in further rounds.
"""

import shutil
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.state import history, migration, versions
from attobarn.analysis.state.folder import REOPENED, Analysis, Round, now
from attobarn.analysis.state.migration import OPEN_TICKET
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Finding, Reopening, Ticket
from attobarn.errors import AttobarnError
from attobarn.files import load, save, write_atomic


class SentBack(AttobarnError):
    """The workflow must be planned anew, from an earlier phase."""

    exit_status = 75  # EX_TEMPFAIL


def aside_name(analysis: Analysis, first: Phase) -> str:
    name = f"set_aside/{time.strftime('%Y%m%d-%H%M%S')}-from-{first.id}"
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if not (analysis.root / each).exists())


def set_aside(analysis: Analysis, first: Phase, name: str) -> Path:
    """Move a phase, all that follows it and the final results to a folder, deleting nothing."""
    target = analysis.root / name
    target.mkdir(parents=True, exist_ok=True)
    unblinded = history.seen(analysis, "full") is not None
    history.append(analysis, history.SetAside(first=first.id, folder=name, unblinded=unblinded))
    for phase in (first, *first.later):
        gate.void(analysis, phase, name)
    shutil.rmtree(analysis.root / versions.MIRROR, ignore_errors=True)
    # The last first, so that a crash on the way leaves no phase without those it rests on.
    for folder in ("results", *(later.folder for later in reversed([first, *first.later]))):
        if (analysis.root / folder).exists():
            (analysis.root / folder).rename(target / folder)
    versions.mirror(analysis)
    return target


def reopen(analysis: Analysis, phase: Phase) -> None:
    """What a person approved, and what was published, is about to change."""
    (analysis.folder(phase) / "passed.json").unlink(missing_ok=True)
    gate.void(analysis, phase)


def _last_judged(analysis: Analysis, phase: Phase) -> Round | None:
    round_ = analysis.current(phase)
    return round_ if round_.verdict else round_.before if round_.number > 1 else None


def _take_up(last: Round, findings: Sequence[Finding]) -> None:
    """Let a round follow that carries this one forward. Doing so twice changes nothing."""
    analysis, phase = last.analysis, last.phase
    reopen(analysis, phase)
    base = phase.previous and _last_judged(analysis, phase.previous)
    reopening = last.reopening or Reopening(base=base.number if base else None)
    due = (f.model_copy(update={"due": ""}) for f in findings if f.due == phase.id)
    reopening.findings += [finding for finding in due if finding not in reopening.findings]
    save(last.folder / REOPENED, reopening)


def is_built_on(analysis: Analysis, phase: Phase) -> bool:
    """Whether later work rests on this phase as it was, and is not yet to be carried forward."""
    if not phase.later:
        return False
    round_ = analysis.current(phase.later[0])
    return round_.folder.exists() or (round_.number > 1 and not round_.opening)


def carry_forward(analysis: Analysis, first: Phase, findings: Sequence[Finding] = ()) -> None:
    """Give every later phase a further round, in which its work meets what `first` changes.

    Each of the `findings` goes to the phase in which it is due. Work that no verdict has followed
    is set aside. After a crash on the way it can be called again.
    """
    judged = {phase.id: _last_judged(analysis, phase) for phase in (first, *first.later)}
    for phase in first.later:
        round_ = analysis.current(phase)
        is_sealed = not judged[phase.id] and (analysis.folder(phase) / "sealed.json").exists()
        if round_.verdict or not (round_.folder.exists() or is_sealed):
            continue
        name = aside_name(analysis, phase)
        if judged[phase.id]:
            target = analysis.root / name / round_.folder.relative_to(analysis.root)
            target.parent.mkdir(parents=True)
            round_.folder.rename(target)
        else:
            set_aside(analysis, phase, name)
    own, *later = judged.values()
    if not (own and any(later)):
        return
    fact = history.Reopened(
        first=first.id,
        round=own.number,
        version=len(versions.made(analysis)),
        unblinded=history.seen(analysis, "full") is not None,
    )
    history.append(analysis, fact)
    # A round of `first` that is under way goes on as it began.
    is_under_way = Round(analysis, first, own.number + 1).folder.exists()
    for last in filter(None, later if is_under_way else [own, *later]):
        _take_up(last, findings)


def may_go_back(analysis: Analysis) -> bool:
    return len(history.tickets(analysis)) < analysis.config.max_regressions


def open_ticket(round_: Round) -> None:
    """Record what a verdict sends back. `settle` carries it out."""
    analysis, verdict = round_.analysis, round_.verdict
    assert verdict and verdict.back_to
    origin = analysis.phase(verdict.back_to)
    ticket = Ticket(
        date=now(),
        raised_in=round_.phase.id,
        origin=origin.id,
        round=analysis.passed(origin).number,
        summary=verdict.summary,
        findings=[finding for finding in verdict.open if finding.target == "analysis"],
        seen=next((view for view in ("full", "partial") if history.seen(analysis, view)), None),
        set_aside="" if round_.revises else aside_name(analysis, origin.later[0]),
    )
    save(analysis.root / OPEN_TICKET, ticket)


def _described(ticket: Ticket) -> str:
    findings = "".join(
        f"\n## {f.id}: {f.grade}\n\n{f.problem}\n\nEvidence: {f.evidence}\n\nChange: {f.remedy}\n"
        for f in ticket.findings
    )
    aside = f"done again, and their old versions are in {ticket.set_aside}"
    return (
        f"# From phase {ticket.raised_in} back to {ticket.origin}, {ticket.date}\n\n"
        f"{ticket.summary}\n\nThe later phases are "
        f"{aside if ticket.set_aside else 'carried forward'}.\n{findings}"
    )


def _has_ticket(analysis: Analysis) -> bool:
    return (analysis.root / OPEN_TICKET).exists() or migration.has_open_ticket(analysis)


def _owes_answers(final: Round) -> bool:
    """Whether comments have been passed on, or have come, since the last phase's verdict."""
    if (verdict := final.verdict) is None or verdict.back_to:
        return False
    pending = versions.pending(final.analysis)
    return verdict.decision == "REFER" or not pending.keys() <= set(final.note.comments)


def is_unsettled(analysis: Analysis) -> bool:
    return _has_ticket(analysis) or _owes_answers(analysis.current(analysis.phases[-1]))


def settle(analysis: Analysis) -> None:
    """Open the rounds that a ticket or comments call for. After a crash it can be called again."""
    if _has_ticket(analysis):
        _settle_ticket(analysis)
    final = analysis.current(analysis.phases[-1])
    if _owes_answers(final):
        assert final.verdict
        due = {finding.due for finding in final.verdict.referred}
        if first := next((phase for phase in analysis.phases if phase.id in due), None):
            carry_forward(analysis, first, final.verdict.referred)
        else:
            _take_up(final, [])


def _settle_ticket(analysis: Analysis) -> None:
    migration.migrate(analysis)
    path = analysis.root / OPEN_TICKET
    ticket = load(path, Ticket)
    origin = analysis.phase(ticket.origin)
    history.append(analysis, history.Regressed(date=ticket.date, ticket=ticket))
    told = (_described(each) for each in history.tickets(analysis) if each.origin == origin.id)
    write_atomic(path.parent / f"phase{origin.id}" / "REGRESSION_TICKET.md", "\n".join(told))
    if ticket.set_aside:
        set_aside(analysis, origin.later[0], ticket.set_aside)
    else:
        carry_forward(analysis, origin)
    reopen(analysis, origin)
    path.replace(Round(analysis, origin, ticket.round).folder / "ticket.json")
