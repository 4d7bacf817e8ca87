"""What a note must tell whatever its authors and reviewers say: warnings, findings, regressions."""

from collections.abc import Iterator, Sequence

from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Round

SEEN = {
    "partial": "after a tenth of the data had been seen",
    "full": "after unblinding",
    None: "before any hidden data had been seen",
}
MAX_WORDS = 45
MAX_WARNINGS = 60


def _rounds(round_: Round) -> list[Round]:
    analysis = round_.analysis
    return [
        Round(analysis, phase, number)
        for phase in round_.phase.so_far
        for number in range(1, analysis.current(phase).number + 1)
    ]


def _brief(text: str) -> str:
    words = text.split()
    return escape(" ".join(words if len(words) <= MAX_WORDS else [*words[:MAX_WORDS], "…"]))


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def in_phases(ids: Sequence[str]) -> str:
    return f"{'phase' if len(ids) == 1 else 'phases'} {joined(ids)}"


def warnings_of(round_: Round) -> list[str]:
    """Those on the note's own results, and then those of each earlier phase as it passed."""
    own, last = round_.computed.audit.warnings, round_.coded.phase
    judged = {e.phase.id: e for e in _rounds(round_) if e.phase in last.earlier and e.verdict}
    earlier: dict[str, list[str]] = {}
    for phase, each in judged.items():
        for text in dict.fromkeys(each.computed.audit.warnings):
            earlier.setdefault(text, []).append(phase)
    told = (f"In {in_phases(ids)}: {text}" for text, ids in earlier.items() if text not in own)
    return [*dict.fromkeys(own), *told]


def _blind_reviews(round_: Round) -> list[str]:
    return [
        f"Phase {each.phase.id}, round {each.number}: the {role} reviewer did not see {unseen} of "
        "the figures."
        for each in _rounds(round_)
        if each.verdict
        for role in each.phase.reviewers
        if (unseen := each.review(role).unseen)
    ]


def notices(round_: Round) -> Iterator[str]:
    if count := len(_blind_reviews(round_)):
        yield (
            f"{count} of the reviews {'was' if count == 1 else 'were'} made without figures, or "
            "without some of them. The appendix on checks has the details."
        )
    if count := len(warnings_of(round_)):
        warnings = "1 warning" if count == 1 else f"{count} warnings"
        yield (
            f"The program's checks gave {warnings}, which the reviewers let pass. The appendix on "
            "checks has the details."
        )
    for ticket in history.tickets(round_.analysis):
        if ticket.seen:
            yield f"A finding sent the analysis back to phase {ticket.origin} {SEEN[ticket.seen]}."


def listed(items: list[str]) -> str:
    if len(items) > MAX_WARNINGS:
        items = [*items[:MAX_WARNINGS], f"And {len(items) - MAX_WARNINGS} more."]
    return "\n".join(f"- {escape(item)}" for item in items)


def _findings(round_: Round) -> Iterator[str]:
    rows: dict[tuple[str, str], list[str]] = {}
    for each in _rounds(round_):
        if (verdict := each.verdict) is None:
            continue
        raised = [
            finding for role in each.phase.reviewers for finding in each.review(role).findings
        ]
        for finding in (*each.carried, *(f for f in raised if f.grade != "C"), *verdict.open):
            row = [each.phase.id, finding.grade, _brief(finding.problem), "open"]
            rows.setdefault((each.phase.id, finding.id), row)
        for ruling in verdict.rulings:
            if known := rows.get((each.phase.id, ruling.id)):
                word = (
                    f"{ruling.ruling} as {ruling.grade}"
                    if ruling.ruling == "upheld"
                    else ruling.ruling
                )
                known[-1] = f"{word.capitalize()}. {_brief(ruling.reason)}"
    if rows:
        columns = {"Phase": 9, "Grade": 9, "Finding": 41, "Last ruling": 41}
        caption = "Every finding that a reviewer or the arbiter graded A or B, and its fate."
        yield captioned_table(columns, list(rows.values()), caption)


def _interventions(round_: Round) -> Iterator[str]:
    for ticket in history.tickets(round_.analysis):
        yield (
            f"On {ticket.date}, {SEEN[ticket.seen]}, the review of phase {ticket.raised_in} sent "
            f"the analysis back to phase {ticket.origin}, and the later phases were done again. "
            f"The reason: {_brief(ticket.findings[0].problem)}"
        )
    so_far = {phase.id for phase in round_.phase.so_far}
    for given in history.read(round_.analysis, history.FilesSupplied):
        if given.phase in so_far:
            yield escape(
                f"On {given.date}, {given.person} supplied {', '.join(given.files)} for round "
                f"{given.round} of phase {given.phase}. The same checks and reviews applied."
            )


def appendix(round_: Round) -> Iterator[str]:
    yield "# Checks and reviews"
    if warnings := warnings_of(round_):
        yield "The program's checks warn of the following, whatever the text says."
        yield listed(warnings)
    else:
        yield "The program's checks hold, with no warning."
    if statements := round_.computed.audit.statements:
        yield "They also record:"
        yield listed(statements)
    if blind := _blind_reviews(round_):
        yield "Some reviewers took no pictures, had no room for them all, or did not open them all:"
        yield listed(blind)
    yield from _findings(round_)
    yield from _interventions(round_)
