"""Sending an analysis back to the phase in which a fault arose, a bounded number of times."""

import time
from pathlib import Path

from attobarn.analysis.blinding import gate
from attobarn.analysis.blinding.mounts import add_caveat
from attobarn.analysis.state.folder import Analysis, Round, now
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Ticket
from attobarn.errors import AttobarnError
from attobarn.files import load, save, write_atomic

FOLDER = "regressions"


class SentBack(AttobarnError):
    """The workflow must be planned anew, from an earlier phase."""

    exit_status = 75  # EX_TEMPFAIL


def aside_name(first: Phase) -> str:
    return f"set_aside/{time.strftime('%Y%m%d-%H%M%S')}-from-{first.id}"


def set_aside(analysis: Analysis, first: Phase, name: str) -> Path:
    """Move a phase, all that follows it and the final results to a folder, deleting nothing."""
    target = analysis.root / name
    target.mkdir(parents=True, exist_ok=True)
    if first.view and analysis.seen("full"):
        sentence = f"The phases from {first.id} on were done again after unblinding."
        add_caveat(analysis, f"redone-{first.id}", sentence)
    # The last first, so that a crash on the way leaves no phase without those it rests on.
    for folder in ("results", *(later.folder for later in reversed([first, *first.later]))):
        if (analysis.root / folder).exists():
            (analysis.root / folder).rename(target / folder)
    return target


def reopen(analysis: Analysis, phase: Phase) -> None:
    """What a person approved, and what was published, is about to change."""
    (analysis.folder(phase) / "passed.json").unlink(missing_ok=True)
    if (approval := gate.approval_path(analysis, phase)).exists():
        approval.replace(approval.with_suffix(".void.json"))


def _paths(analysis: Analysis) -> list[Path]:
    return sorted((analysis.root / FOLDER).glob("*/*.json"), key=lambda path: path.name)


def tickets(analysis: Analysis) -> list[Ticket]:
    return [load(path, Ticket) for path in _paths(analysis)]


def may_go_back(analysis: Analysis) -> bool:
    return len(_paths(analysis)) < analysis.config.max_regressions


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
        findings=[
            finding.model_copy(update={"id": f"{round_.phase.id}:{finding.id}"})
            for finding in verdict.open
            if finding.target == "analysis"
        ],
        seen=next((view for view in ("full", "partial") if analysis.seen(view)), None),
        set_aside=aside_name(origin.later[0]),
    )
    folder = analysis.root / FOLDER / f"phase{origin.id}"
    save(folder / f"{len(_paths(analysis)) + 1:03}.json", ticket)
    told = (_described(each) for each in tickets(analysis) if each.origin == origin.id)
    write_atomic(folder / "REGRESSION_TICKET.md", "\n".join(told))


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
    return any(not ticket.settled for ticket in tickets(analysis))


def settle(analysis: Analysis) -> None:
    """Carry out an open ticket. After a crash on the way it can be called again."""
    for path in _paths(analysis):
        ticket = load(path, Ticket)
        if not ticket.settled:
            origin = analysis.phase(ticket.origin)
            set_aside(analysis, origin.later[0], ticket.set_aside)
            reopen(analysis, origin)
            save(Round(analysis, origin, ticket.round).folder / "ticket.json", ticket)
            save(path, ticket.model_copy(update={"settled": True}))
