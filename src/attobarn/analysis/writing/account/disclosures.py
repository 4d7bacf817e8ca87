"""What a note must tell whatever its authors and reviewers say: warnings, findings, regressions."""

from collections.abc import Iterator
from contextlib import suppress

from attobarn.analysis.audits.constants import unproven
from attobarn.analysis.audits.spelling import reads_earlier
from attobarn.analysis.note.format import escape
from attobarn.analysis.note.template import RenderError
from attobarn.analysis.note.values import quoted
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.records import Computed
from attobarn.analysis.writing.account import changes, check_list, reviews
from attobarn.analysis.writing.account.wording import Names, counted, listed, shortened

SEEN = {
    "partial": "after a tenth of the data had been seen",
    "full": "after unblinding",
    None: "before any hidden data had been seen",
}


def _quoted(round_: Round) -> set[tuple[str, ...]]:
    """Nothing, while the note is being written."""
    with suppress(RenderError):
        return quoted(round_.note.template) if (round_.folder / "note.json").is_file() else set()
    return set()


def _runs(round_: Round) -> check_list.Runs:
    """That of each earlier phase's last round, and then that of the note's own results."""
    own = round_.coded.phase
    judged = {e.phase.id: e for e in round_.so_far if e.phase in own.earlier and e.verdict}
    last, used, is_read = round_.computed, _quoted(round_), reads_earlier(round_.code)

    def standing(each: Round) -> Computed:
        return check_list.still_standing(
            each.computed, last, lambda name: is_read or (f"p{each.phase.id}", name) in used
        )

    return [*((each.phase, standing(each)) for each in judged.values()), (own, last)]


def warnings_of(round_: Round) -> list[str]:
    """Those on the note's own results, and then those of each earlier phase as it passed."""
    return check_list.warnings(_runs(round_))


def notices(round_: Round) -> Iterator[str]:
    said = list(reviews.notices(round_))
    if round_.coded.phase.id in changes.outdated(round_):
        said.append("The program's checks were not repeated on the present inputs.")
    if count := len(warnings_of(round_)):
        warnings = counted(warning=count)
        said.append(f"The program's checks gave {warnings}, which the reviewers let pass.")
    # The appendix alone tells of numbers that the text does not quote.
    used = {key for keys in _quoted(round_) for key in keys}
    if any(number.name in used or not used for number in unproven(round_.computed)):
        said += filter(None, [check_list.maybe_typed(round_.computed)])
    if said:
        yield " ".join([*said, "The appendix on checks has the details."])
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


def appendix(round_: Round, names: Names) -> Iterator[str]:
    yield "# Checks and reviews"
    runs, warnings = _runs(round_), warnings_of(round_)
    outcome = f"gave {counted(warning=len(warnings))}" if warnings else "hold, with no warning"
    outdated = changes.outdated(round_)
    if round_.coded.phase.id in outdated:
        yield (
            "The program's checks were not repeated on the present inputs. "
            f"On the earlier inputs they {outcome.replace('hold', 'held')}, and what follows is "
            "about those."
        )
    else:
        yield (
            f"The program's checks {outcome}. They test the analysis' code and its outputs, "
            "whatever the text says."
        )
    # A record of format 1 does not say which check spoke.
    if unnamed := check_list.warnings(runs, [""]):
        yield listed(unnamed)
    if all(remark.check for remark in round_.computed.audit.remarks):
        yield from check_list.entries(runs, names, outdated)
    else:
        if named := [text for text in warnings if text not in unnamed]:
            yield listed(named)
        if statements := round_.computed.audit.statements:
            yield "They also record:"
            yield listed(statements)
    yield from reviews.appendix(round_)
    yield from _interventions(round_)
