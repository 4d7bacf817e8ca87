"""Sending an analysis back to the phase in which a fault arose, a bounded number of times."""

import time
from itertools import count
from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.state import history, migration
from attobarn.analysis.state.folder import Analysis, Round, now
from attobarn.analysis.state.migration import OPEN_TICKET
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Ticket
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
    # The last first, so that a crash on the way leaves no phase without those it rests on.
    for folder in ("results", *(later.folder for later in reversed([first, *first.later]))):
        if (analysis.root / folder).exists():
            (analysis.root / folder).rename(target / folder)
    return target


def reopen(analysis: Analysis, phase: Phase) -> None:
    """What a person approved, and what was published, is about to change."""
    (analysis.folder(phase) / "passed.json").unlink(missing_ok=True)
    gate.void(analysis, phase)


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
        set_aside=aside_name(analysis, origin.later[0]),
    )
    save(analysis.root / OPEN_TICKET, ticket)


def _described(ticket: Ticket) -> str:
    findings = "".join(
        f"\n## {f.id}: {f.grade}\n\n{f.problem}\n\nEvidence: {f.evidence}\n\nChange: {f.remedy}\n"
        for f in ticket.findings
    )
    return (
        f"# From phase {ticket.raised_in} back to {ticket.origin}, {ticket.date}\n\n"
        f"{ticket.summary}\n\nThe later phases are done again, and their old versions are in "
        f"{ticket.set_aside}.\n{findings}"
    )


def is_unsettled(analysis: Analysis) -> bool:
    return (analysis.root / OPEN_TICKET).exists() or migration.has_open_ticket(analysis)


def settle(analysis: Analysis) -> None:
    """Carry out the open ticket, if any. After a crash on the way it can be called again."""
    if not is_unsettled(analysis):
        return
    migration.migrate(analysis)
    path = analysis.root / OPEN_TICKET
    ticket = load(path, Ticket)
    origin = analysis.phase(ticket.origin)
    history.append(analysis, history.Regressed(date=ticket.date, ticket=ticket))
    told = (_described(each) for each in history.tickets(analysis) if each.origin == origin.id)
    write_atomic(path.parent / f"phase{origin.id}" / "REGRESSION_TICKET.md", "\n".join(told))
    set_aside(analysis, origin.later[0], ticket.set_aside)
    reopen(analysis, origin)
    path.replace(Round(analysis, origin, ticket.round).folder / "ticket.json")
