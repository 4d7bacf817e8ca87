"""What a note must tell whatever its authors and reviewers say: warnings, findings, regressions."""

from collections.abc import Iterator

from attobarn.analysis.audits.constants import unproven
from attobarn.analysis.note.format import escape
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Round
from attobarn.analysis.writing.account import check_table, reviews
from attobarn.analysis.writing.account.wording import counted, in_phases, listed, shortened

MAX_NAMES = 4
SEEN = {
    "partial": "after a tenth of the data had been seen",
    "full": "after unblinding",
    None: "before any hidden data had been seen",
}


def _judged(round_: Round) -> dict[str, Round]:
    """The last round of each phase before that of the note's own results."""
    earlier = round_.coded.phase.earlier
    return {e.phase.id: e for e in round_.so_far if e.phase in earlier and e.verdict}


def warnings_of(round_: Round) -> list[str]:
    """Those on the note's own results, and then those of each earlier phase as it passed."""
    own = round_.computed.audit.warnings
    earlier: dict[str, list[str]] = {}
    for phase, each in _judged(round_).items():
        for text in dict.fromkeys(each.computed.audit.warnings):
            earlier.setdefault(text, []).append(phase)
    told = (f"In {in_phases(ids)}: {text}" for text, ids in earlier.items() if text not in own)
    return [*dict.fromkeys(own), *told]


def notices(round_: Round) -> Iterator[str]:
    yield from reviews.notices(round_)
    if count := len(warnings_of(round_)):
        warnings = counted(warning=count)
        yield (
            f"The program's checks gave {warnings}, which the reviewers let pass. The appendix on "
            "checks has the details."
        )
    if still := unproven(round_.computed):
        names = list(dict.fromkeys(number.name for number in still))
        where = ", ".join([*names[:MAX_NAMES], "…"] if len(names) > MAX_NAMES else names)
        numbers = "number was" if len(still) == 1 else "numbers were"
        yield (
            f"{len(still)} whole or rounded {numbers} not seen to depend on the data, the "
            f"simulation or a declared input (in what the code calls {where}). The appendix on "
            "checks has the details."
        )
    for ticket in history.tickets(round_.analysis):
        if ticket.seen:
            yield f"A finding sent the analysis back to phase {ticket.origin} {SEEN[ticket.seen]}."
    # Of a phase that sees all the data anyway, the blinding record tells what changed.
    revised = {f.first for f in history.read(round_.analysis, history.Reopened) if f.unblinded}
    blind = (phase for phase in round_.phase.so_far if phase.view != "full")
    if first := next((phase for phase in blind if phase.id in revised), None):
        yield f"The phases from {first.id} on were revised after unblinding."


def _interventions(round_: Round) -> Iterator[str]:
    for ticket in history.tickets(round_.analysis):
        yield (
            f"On {ticket.date}, {SEEN[ticket.seen]}, the review of phase {ticket.raised_in} sent "
            f"the analysis back to phase {ticket.origin}, and the later phases were "
            f"{'done again' if ticket.set_aside else 'carried forward'}. "
            f"The reason: {shortened(ticket.findings[0].problem)}"
        )
    so_far = {phase.id for phase in round_.phase.so_far}
    for given in history.read(round_.analysis, history.FilesSupplied):
        if given.phase in so_far:
            yield escape(
                f"On {given.date}, {given.person} supplied {', '.join(given.files)} for round "
                f"{given.round} of phase {given.phase}. The same checks and reviews applied."
            )
    for said in history.read(round_.analysis, history.Steered):
        opening = f"On {said.date}, in phase {said.phase}, {said.person} told the agents:"
        yield f"{escape(opening)} “{shortened(said.text)}”"


def appendix(round_: Round) -> Iterator[str]:
    yield "# Checks and reviews"
    if warnings := warnings_of(round_):
        yield "The program's checks warn of the following, whatever the text says."
        yield listed(warnings)
    else:
        yield "The program's checks hold, with no warning."
    audit = round_.computed.audit
    if all(remark.check for remark in audit.remarks):
        earlier = [(each.phase, each.computed) for each in _judged(round_).values()]
        yield check_table.table([*earlier, (round_.coded.phase, round_.computed)])
    elif audit.statements:  # A record of format 1 does not say which check spoke.
        yield "They also record:"
        yield listed(audit.statements)
    yield from reviews.appendix(round_)
    yield from _interventions(round_)
