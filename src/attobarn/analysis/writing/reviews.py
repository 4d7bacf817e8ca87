"""What a note tells of its reviews."""

from collections.abc import Iterator

from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state.folder import Round
from attobarn.analysis.writing.wording import listed, shortened


def _blind_reviews(round_: Round) -> list[str]:
    return [
        f"Phase {each.phase.id}, round {each.number}: the {role} reviewer did not see {unseen} of "
        "the figures."
        for each in round_.so_far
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


def _findings(round_: Round) -> Iterator[str]:
    rows: dict[tuple[str, str], list[str]] = {}
    for each in round_.so_far:
        if (verdict := each.verdict) is None:
            continue
        raised = [
            finding for role in each.phase.reviewers for finding in each.review(role).findings
        ]
        for finding in (*each.carried, *(f for f in raised if f.grade != "C"), *verdict.open):
            row = [each.phase.id, finding.grade, shortened(finding.problem), "open"]
            rows.setdefault((each.phase.id, finding.id), row)
        for ruling in verdict.rulings:
            if known := rows.get((each.phase.id, ruling.id)):
                word = (
                    f"{ruling.ruling} as {ruling.grade}"
                    if ruling.ruling == "upheld"
                    else ruling.ruling
                )
                known[-1] = f"{word.capitalize()}. {shortened(ruling.reason)}"
    if rows:
        columns = {"Phase": 9, "Grade": 9, "Finding": 41, "Last ruling": 41}
        caption = "Every finding that a reviewer or the arbiter graded A or B, and its fate."
        yield captioned_table(columns, list(rows.values()), caption)


def appendix(round_: Round) -> Iterator[str]:
    if blind := _blind_reviews(round_):
        yield "Some reviewers took no pictures, had no room for them all, or did not open them all:"
        yield listed(blind)
    yield from _findings(round_)


def course(round_: Round) -> str:
    rows = []
    for phase in round_.phase.so_far:
        last = round_.analysis.current(phase).number
        rounds = [Round(round_.analysis, phase, number) for number in range(1, last + 1)]
        verdicts = [(each, verdict) for each in rounds if (verdict := each.verdict)]
        raised = sum(
            len(each.review(role).findings) for each, _ in verdicts for role in phase.reviewers
        )
        upheld = {finding.id for _, verdict in verdicts for finding in verdict.open}
        course = ", ".join(verdict.decision for _, verdict in verdicts) or "under review"
        rows.append((escape(f"{phase.id}: {phase.name}"), course, str(raised), str(len(upheld))))
    columns = {"Phase": 28, "Verdicts": 36, "Findings": 14, "Upheld as A or B": 20}
    return captioned_table(
        columns, rows, "The review rounds. Each phase's folder keeps them in full."
    )
