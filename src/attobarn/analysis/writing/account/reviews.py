"""What a note tells of its reviews."""

from collections import Counter
from collections.abc import Iterator

from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state.findings import Followed, Ledger, is_comment
from attobarn.analysis.state.folder import Round
from attobarn.analysis.writing.account.wording import joined, listed, shortened


def _blind_reviews(round_: Round) -> list[str]:
    return [
        f"Phase {each.phase.id}, round {each.number}: the {role} reviewer did not see "
        f"{review.unseen} of the figures or pages."
        for each in round_.so_far
        if each.verdict
        for role, review in each.reviews.items()
        if review.unseen
    ]


def _judged(round_: Round) -> list[Followed]:
    entries = Ledger(each for each in round_.so_far if each.verdict).entries.values()
    return [entry for entry in entries if not is_comment(entry.finding)]


def notices(round_: Round) -> Iterator[str]:
    if count := len(_blind_reviews(round_)):
        yield (
            f"{count} of the reviews {'was' if count == 1 else 'were'} made without figures, or "
            "without some of them."
        )


def _items(entries: list[Followed]) -> list[str]:
    """One for each fault. A duplicate goes with what covers it, if of no lower grade."""
    grades = {e.finding.id: e.finding.grade for e in entries if e.fate != "duplicate"}
    covered = {
        entry.finding.id: of
        for entry in entries
        if entry.fate == "duplicate"
        and grades.get(of := entry.rulings[-1][1].of, "C") <= entry.finding.grade
    }
    items = []
    for entry in entries:
        name = entry.finding.id
        if name not in covered:
            names = joined([name, *(n for n, of in covered.items() if of == name)])
            items.append(
                f"- **{escape(names)}, grade {entry.finding.grade}.** "
                f"{shortened(entry.finding.problem)} **{entry.fate.capitalize()}.** "
                f"{shortened(entry.last_word)}"
            )
    return items


def _findings(round_: Round) -> Iterator[str]:
    entries = _judged(round_)
    if items := _items([entry for entry in entries if entry.finding.grade != "C"]):
        yield (
            "The reviewers, and the arbiter that rules on their findings, are language-model "
            "agents. Here is each finding of grade A (the result may be wrong) or B (a weakness), "
            "with what became of it. The analysis' report has them in full."
        )
        yield "\n".join(items)
    fates = Counter(entry.fate for entry in entries if entry.finding.grade == "C")
    if fates:
        told = (f"{n} {'still open' if f == 'suggested' else f}" for f, n in fates.items())
        yield f"The reviewers' minor suggestions are in the analysis' report: {joined([*told])}."
    if edits := sum(len(each.verdict.edits) for each in round_.so_far if each.verdict):
        places = "one place" if edits == 1 else f"{edits} places"
        yield f"The arbiter edited the text in {places}. The checks held, and no review followed."


def appendix(round_: Round) -> Iterator[str]:
    if blind := _blind_reviews(round_):
        yield "Some reviewers took no pictures, had no room for them all, or did not open them all:"
        yield listed(blind)
    yield from _findings(round_)


def course(round_: Round) -> str:
    """A row for each round, since a later one may have had fewer reviewers than the first."""
    rows, raised = [], Counter(entry.raised_in.folder for entry in _judged(round_))
    for each in round_.so_far:
        name = escape(f"{each.phase.id}: {each.phase.name}") if each.number == 1 else ""
        told = "", "under review", ""
        if verdict := each.verdict:
            told = ", ".join(each.reviews) or "none", verdict.decision, str(raised[each.folder])
        rows.append((name, str(each.number), *told))
    columns = {"Phase": 26, "Round": 9, "Reviewers": 36, "Verdict": 16, "Findings": 12}
    return captioned_table(
        columns, rows, "The review rounds. Each phase's folder keeps them in full."
    )
