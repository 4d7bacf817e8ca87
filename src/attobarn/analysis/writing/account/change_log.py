"""What each version of the note changed, and what was left for a further one."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attobarn.analysis.note.format import escape
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.comments import Comment
from attobarn.analysis.state.findings import Ledger, is_comment
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.frozen import result_hash
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing import responses
from attobarn.analysis.writing.account.wording import in_phases, joined
from attobarn.files import write_atomic

SUGGESTIONS = "SUGGESTIONS.md"
ANSWERED = {
    "reply": "a reply",
    "prose": "a change of the text",
    "cross-check": "a new cross-check",
    "change": "a change to the analysis",
}


def _facts(round_: Round) -> Iterator[str]:
    analysis, last = round_.analysis, versions.latest(round_.analysis)
    assert last
    if comments := responses.comments_for(round_):
        note = round_.note.responses if (round_.folder / "note.json").exists() else ""
        done = Counter(each.action for each in responses.sections(note) if each.number in comments)
        ways = [f"{done[action]} by {words}" for action, words in ANSWERED.items() if done[action]]
        count = "1 comment" if len(comments) == 1 else f"{len(comments)} comments"
        yield f"It answers {count} on version {last.version}{': ' + joined(ways) if ways else ''}."
    for given in history.read(analysis, history.FilesSupplied)[last.basis.supplies :]:
        yield f"{given.person} supplied {', '.join(given.files)} for phase {given.phase}."
    for aside in history.read(analysis, history.SetAside)[last.basis.set_asides :]:
        yield f"The phases from {aside.first} on were done again."
    yield from (fact.reason for fact in versions.begun(analysis, last.version + 1))
    coded = [*map(analysis.passed, round_.phase.earlier), round_]
    changed = [
        each.phase.id
        for each in coded
        if each.phase.view and each.draft.code != last.basis.code[each.phase.id]
    ]
    if result_hash(round_.code) != last.basis.frozen:
        yield f"The result's code changed in {in_phases(changed)}, and was run and reviewed again."
    elif changed:
        yield f"The result's code is the same. Other code changed in {in_phases(changed)}."
    else:
        yield "No code changed."


def entry(round_: Round, outputs: Outputs) -> list[str]:
    """That of the version that is due, as lines of Markdown. The first version has none."""
    if not versions.is_due(round_.analysis):
        return []
    return [*map(escape, dict.fromkeys(_facts(round_))), *responses.changes(round_, outputs)]


def appendix(round_: Round, outputs: Outputs) -> Iterator[str]:
    if round_.phase.later:
        return
    made = versions.made(round_.analysis)
    entries = {fact.version: fact.changes for fact in made[1:]}
    if due := entry(round_, outputs):
        entries[len(made) + 1] = due
    if entries:
        yield "# Change log"
    for version, lines in reversed(entries.items()):
        yield f"Version {version}:"
        yield "\n".join(f"- {line}" for line in lines)


def suggestions(analysis: Analysis) -> list[Comment]:
    """What reviewers suggested and no author took up, as comments that a person may send."""
    ledger = Ledger(analysis.current(analysis.phases[-1]).so_far)
    return [
        Comment(
            source=SUGGESTIONS,
            text=" ".join(f"{each.finding.problem} {each.finding.remedy} ({name})".split()),
        )
        for name, each in ledger.entries.items()
        if each.fate == "suggested" and not is_comment(each.finding)
    ]


def write_suggestions(analysis: Analysis, folder: Path) -> None:
    """As a list of comments, from which a person can strike what they do not want."""
    lines = [f"{n}. {comment.text}\n" for n, comment in enumerate(suggestions(analysis), 1)]
    if lines:
        write_atomic(folder / SUGGESTIONS, "\n".join(lines))
    else:
        (folder / SUGGESTIONS).unlink(missing_ok=True)
