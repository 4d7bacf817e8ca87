"""What a note must tell whatever its authors and reviewers say: warnings, findings, regressions."""

from collections.abc import Iterator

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


def warnings_of(round_: Round) -> list[str]:
    """The warnings on the note's own results, and those that only the tenth could give."""
    found = list(round_.computed.audit.warnings)
    if round_.phase.latest_on("full") and (tenth := round_.phase.latest_on("partial")):
        remarks = round_.analysis.passed(tenth).computed.audit.remarks
        on_tenth = (r.text for r in remarks if r.weight == "warning" and r.code == "view_share")
        found += [f"In phase {tenth.id}: {text}" for text in on_tenth]
    return found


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


def _listed(items: list[str]) -> str:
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
        yield _listed(warnings)
    else:
        yield "The program's checks hold, with no warning."
    if statements := round_.computed.audit.statements:
        yield "They also record:"
        yield _listed(statements)
    if blind := _blind_reviews(round_):
        yield "Some reviewers took no pictures, had no room for them all, or did not open them all:"
        yield _listed(blind)
    yield from _findings(round_)
    yield from _interventions(round_)
