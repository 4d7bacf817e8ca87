"""The course of an analysis: each phase's rounds, their transcripts, and each finding's fate."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from attobarn.agent.journal import Totals, restore
from attobarn.agent.state import State
from attobarn.analysis.blinding import gate
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, Round, load_if_there
from attobarn.analysis.state.history import Approved, Voided
from attobarn.analysis.state.phases import TURNS, Phase
from attobarn.analysis.state.records import (
    Check,
    Discussion,
    Exchange,
    Finding,
    Review,
    Ruling,
    Supplied,
    Ticket,
    Verdict,
)

# What a role does at a gate. Its journal is then named ROLE.TASK.HASH.
TASKS = {"answer": "answering a person", "readjudicate": "judging anew after the discussion"}


@dataclass
class Transcript:
    journal: Path

    @property
    def role(self) -> str:
        return self.journal.stem.partition(".")[0]

    @property
    def task(self) -> str:
        return self.journal.stem.partition(".")[2].partition(".")[0]

    @property
    def title(self) -> str:
        return f"{self.role}, {TASKS.get(self.task, self.task)}" if self.task else self.role

    @property
    def order(self) -> tuple[int, float]:
        """The usual steps in their order, and then what was said at the gate, as it came."""
        usual: list[str] = list(TURNS)
        if self.journal.stem in usual:
            return usual.index(self.journal.stem), 0
        return len(usual), self.journal.stat().st_mtime

    @cached_property
    def state(self) -> State:
        return restore(self.journal)


@dataclass
class Told:
    """One round, as far as it has come. `ticket` is the regression that reopened it."""

    number: int
    supplied: Supplied | None
    check: Check | None
    reviews: dict[str, Review]
    verdict: Verdict | None
    exchanges: list[Exchange]
    guidance: str
    ticket: Ticket | None
    transcripts: list[Transcript]

    @property
    def readjudications(self) -> list[dict[str, Any]]:
        states = (each.state for each in self.transcripts if each.task == "readjudicate")
        return [final for state in states if (final := state.result("done").final)]


@dataclass
class Followed:
    """A finding, and each ruling on it by round. Two regressions may bring the same id."""

    finding: Finding
    anchor: str
    fate: str = "awaits the arbiter"
    rulings: dict[int, Ruling] = field(default_factory=dict)


@dataclass
class Course:
    phase: Phase
    set_aside: str
    rounds: list[Told]
    approval: Approved | None
    voided: list[Approved]

    @property
    def id(self) -> str:
        return "-".join(filter(None, [self.phase.id, self.set_aside]))

    @property
    def transcripts(self) -> list[Transcript]:
        return [each for told in self.rounds for each in told.transcripts]

    @property
    def spent(self) -> Totals:
        return sum((each.state.totals for each in self.transcripts), Totals())

    @cached_property
    def findings(self) -> list[Followed]:
        entries: list[Followed] = []
        by_id: dict[str, Followed] = {}

        def add(finding: Finding, anchor: str, fate: str) -> None:
            entries.append(Followed(finding, anchor, fate))
            by_id[finding.id] = entries[-1]

        for told in self.rounds:
            verdict = told.verdict
            raised = [finding for review in told.reviews.values() for finding in review.findings]
            for finding in [*raised, *(verdict.open if verdict else ())]:
                if finding.id not in by_id:
                    add(finding, finding.id, "suggestion" if verdict else "awaits the arbiter")
            if verdict is None:
                continue
            for ruling in verdict.rulings:
                if ruled := by_id.get(ruling.id):
                    ruled.rulings[told.number] = ruling
                    ruled.fate = "suggestion" if ruling.ruling == "upheld" else ruling.ruling
            for finding in verdict.open:
                goes_back = verdict.back_to and finding.target == "analysis"
                by_id[finding.id].fate = f"sent to phase {verdict.back_to}" if goes_back else "open"
            for finding in told.ticket.findings if told.ticket else ():
                add(finding, f"{told.number}-{finding.id}", "open")
        return sorted(entries, key=lambda entry: entry.finding.grade)


def rounds_of(analysis: Analysis, phase: Phase) -> list[Round]:
    """The rounds that have begun."""
    names = (path.name for path in analysis.folder(phase).glob("rounds/*/"))
    return [Round(analysis, phase, n) for n in sorted(map(int, filter(str.isdecimal, names)))]


def _tell(round_: Round) -> Told:
    reviews = {
        role: load_if_there(round_.folder / f"{role}.json", Review)
        for role in round_.phase.reviewers
    }
    discussion = load_if_there(round_.folder / "discussion.json", Discussion)
    transcripts = map(Transcript, round_.folder.glob("journal/*.jsonl"))
    return Told(
        number=round_.number,
        supplied=round_.supplement,
        check=load_if_there(round_.folder / "check.json", Check),
        reviews={role: review for role, review in reviews.items() if review and review.held},
        verdict=round_.verdict,
        exchanges=discussion.exchanges if discussion else [],
        guidance=round_.guidance,
        ticket=round_.ticket,
        transcripts=sorted(transcripts, key=lambda each: each.order),
    )


def courses(analysis: Analysis) -> list[Course]:
    """The phases, and then those that were set aside and done again."""
    aside = {path.name: Analysis(path) for path in sorted(analysis.root.glob("set_aside/*/"))}
    approvals = history.read(analysis, Approved)
    ended = {fact.approval: Path(fact.set_aside).name for fact in history.read(analysis, Voided)}

    def course(phase: Phase, name: str, folder: Analysis) -> Course:
        rounds = [_tell(round_) for round_ in rounds_of(folder, phase)]
        past = [a for a in approvals if a.phase == phase.id and ended.get(a.number) == name]
        if name:
            return Course(phase, name, rounds, past[-1] if past else None, [])
        return Course(phase, name, rounds, gate.approval_of(analysis, phase), past)

    return [
        course(phase, name, folder)
        for name, folder in {"": analysis, **aside}.items()
        for phase in analysis.phases
        if not name or rounds_of(folder, phase)
    ]
