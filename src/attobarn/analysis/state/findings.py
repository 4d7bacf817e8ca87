"""Every finding of an analysis, followed from its review to its fate.

An id such as `4a:critical-1.2` gives the phase, the reviewer, the round and a number. A phase that
is done a second time is `4a.2` there.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Answer, Draft, Finding, NoteDraft, Ruling, Verdict

type Author = Literal["analyst", "writer"]
type Fate = Literal[
    "awaits the arbiter",
    "open",
    "sent back",
    "refuted",
    "resolved",
    "duplicate",
    "accepted",
    "suggested",
    "done",
    "declined",
    "not answered",
]
# One brief holds no more. The others wait for the next.
MAX_GIVEN = 30


def prefix(round_: Round) -> str:
    analysis, phase = round_.analysis, round_.phase
    asides = history.read(analysis, history.SetAside)
    times = 1 + sum(analysis.phase(aside.first) in phase.so_far for aside in asides)
    return phase.id if times == 1 else f"{phase.id}.{times}"


def meant(given: str, ids: Collection[str], phase: Phase) -> str:
    """The id for which `given` stands. Its phase may be left out, and is then the present one."""
    where, _, rest = given.strip().rpartition(":")
    like = [each for each in ids if each.rpartition(":")[2] == rest]
    there = [each for each in like if each.partition(":")[0].split(".")[0] == (where or phase.id)]
    if given in ids or not (there or len(like) == 1):
        return given
    return (there or like)[-1]


def is_comment(finding: Finding) -> bool:
    """One that a person sent, such as `v1:comment-3`, and that the note writer has passed on."""
    return ":comment-" in finding.id


def is_on_note(finding: Finding, phase: Phase) -> bool:
    return phase.view is None or (phase.has_note and finding.target == "note")


def owner(finding: Finding, phase: Phase) -> Author:
    """Who can act, in this phase, on a finding that stands in it."""
    return "writer" if is_on_note(finding, phase) and "writer" in phase.roles else "analyst"


@dataclass
class Followed:
    """A finding, with each ruling on it and each answer to it. `phase` is where it last stood."""

    finding: Finding
    raised_in: Round
    phase: Phase
    fate: Fate
    rulings: list[tuple[Round, Ruling]] = field(default_factory=list)
    answers: list[tuple[Round, Author, Answer]] = field(default_factory=list)

    @property
    def waits(self) -> bool:
        """Whether an author is yet to take it up."""
        return self.fate in ("suggested", "accepted")

    def is_for(self, author: Author, phase: Phase) -> bool:
        return author == ("writer" if phase.view is None else owner(self.finding, self.phase))

    @property
    def last_word(self) -> str:
        """The reason for its fate."""
        if self.fate in ("done", "declined"):
            return self.answers[-1][2].reason
        return self.rulings[-1][1].reason if self.rulings else ""


class Ledger:
    """What these rounds, in their order, have done to each finding."""

    def __init__(self, rounds: Iterable[Round]) -> None:
        self.entries: dict[str, Followed] = {}
        for round_ in rounds:
            for finding in opening.findings if (opening := round_.opening) else ():
                self._entry(round_, finding).fate = "open"
            self._answered(round_, "analyst", load_if_there(round_.folder / "draft.json", Draft))
            self._answered(round_, "writer", load_if_there(round_.folder / "note.json", NoteDraft))
            verdict = round_.verdict
            for review in round_.reviews.values():
                for finding in review.findings:
                    self._entry(round_, finding).fate = (
                        "suggested" if verdict else "awaits the arbiter"
                    )
            if verdict:
                self._judged(round_, verdict)
            for finding in ticket.findings if (ticket := round_.ticket) else ():
                self._entry(round_, finding).fate = "open"

    @staticmethod
    def _id(round_: Round, name: str) -> str:
        """Stored records may have ids with no phase."""
        return name if ":" in name else f"{round_.phase.id}:{name}"

    def _entry(self, round_: Round, finding: Finding) -> Followed:
        finding = finding.model_copy(update={"id": self._id(round_, finding.id)})
        return self.entries.setdefault(finding.id, Followed(finding, round_, round_.phase, "open"))

    def _answered(self, round_: Round, author: Author, work: Draft | NoteDraft | None) -> None:
        if work is None:
            return
        answers = {self._id(round_, answer.id): answer for answer in work.answers}
        for name in dict.fromkeys([*work.given, *answers]):
            if not (entry := self.entries.get(name)):
                continue
            if answer := answers.get(name):
                entry.answers.append((round_, author, answer))
            # What was put off is closed by the arbiter of its phase, and by no author.
            if entry.waits and entry.is_for(author, round_.phase) and not entry.finding.due:
                if answer:
                    entry.fate = answer.fate
                elif entry.fate == "suggested":
                    entry.fate = "not answered"

    def _judged(self, round_: Round, verdict: Verdict) -> None:
        for ruling in verdict.rulings:
            if entry := self.entries.get(self._id(round_, ruling.id)):
                entry.rulings.append((round_, ruling))
                entry.phase, entry.finding.due = round_.phase, ruling.due
                minor = ruling.ruling == "accepted" and entry.finding.grade == "C"
                entry.fate = "suggested" if ruling.ruling == "upheld" or minor else ruling.ruling
        for finding in verdict.suggested:
            self._entry(round_, finding).fate = "suggested"
        for edit in verdict.edits:
            self.entries[self._id(round_, edit.finding)].fate = "resolved"
        for finding in verdict.open:
            back = verdict.back_to and finding.target == "analysis"
            self._entry(round_, finding).fate = "sent back" if back else "open"

    def given_to(self, author: Author, phase: Phase) -> list[Followed]:
        """Those that wait. The analyst goes first and can compute, so it sees the writer's too."""
        waiting = [
            entry
            for entry in self.entries.values()
            if entry.waits and (author == "analyst" or entry.is_for(author, phase))
        ]
        return sorted(waiting, key=lambda entry: entry.finding.grade)[:MAX_GIVEN]

    def answered_in(self, round_: Round) -> list[tuple[Finding, Author, Answer]]:
        return [
            (entry.finding, author, answer)
            for entry in self.entries.values()
            for when, author, answer in entry.answers
            if when == round_
        ]
