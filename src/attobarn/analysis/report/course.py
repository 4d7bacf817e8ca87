"""The course of an analysis: each phase's rounds, their transcripts, and each finding's fate."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from attobarn.agent.journal import Totals, restore
from attobarn.agent.state import State
from attobarn.analysis.blinding import gate
from attobarn.analysis.state import history
from attobarn.analysis.state.findings import Followed, Ledger
from attobarn.analysis.state.folder import Analysis, Round, load_if_there
from attobarn.analysis.state.history import Approved, Voided
from attobarn.analysis.state.phases import TURNS, Phase, Role
from attobarn.analysis.state.records import (
    Check,
    Discussion,
    Exchange,
    Review,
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
    reviews: dict[Role, Review]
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
class Course:
    phase: Phase
    set_aside: str
    rounds: list[Told]
    approval: Approved | None
    voided: list[Approved]
    findings: list[Followed]

    @property
    def id(self) -> str:
        return "-".join(filter(None, [self.phase.id, self.set_aside]))

    @property
    def transcripts(self) -> list[Transcript]:
        return [each for told in self.rounds for each in told.transcripts]

    @property
    def spent(self) -> Totals:
        return sum((each.state.totals for each in self.transcripts), Totals())


def rounds_of(analysis: Analysis, phase: Phase) -> list[Round]:
    """The rounds that have begun."""
    names = (path.name for path in analysis.folder(phase).glob("rounds/*/"))
    return [Round(analysis, phase, n) for n in sorted(map(int, filter(str.isdecimal, names)))]


def _tell(round_: Round) -> Told:
    discussion = load_if_there(round_.folder / "discussion.json", Discussion)
    transcripts = map(Transcript, round_.folder.glob("journal/*.jsonl"))
    return Told(
        number=round_.number,
        supplied=round_.supplement,
        check=load_if_there(round_.folder / "check.json", Check),
        reviews=round_.reviews,
        verdict=round_.verdict,
        exchanges=discussion.exchanges if discussion else [],
        guidance=round_.guidance,
        ticket=round_.ticket,
        transcripts=sorted(transcripts, key=lambda each: each.order),
    )


def courses(analysis: Analysis) -> list[Course]:
    """The phases, and then those that were set aside and done again."""
    aside = {path.name: Analysis(path) for path in sorted(analysis.root.glob("set_aside/*/"))}
    folders = {"": analysis, **aside}
    ledgers = {
        name: Ledger(each for phase in analysis.phases for each in rounds_of(folder, phase))
        for name, folder in folders.items()
    }
    approvals = history.read(analysis, Approved)
    ended = {fact.approval: Path(fact.set_aside).name for fact in history.read(analysis, Voided)}

    def course(phase: Phase, name: str, folder: Analysis) -> Course:
        rounds = [_tell(round_) for round_ in rounds_of(folder, phase)]
        past = [a for a in approvals if a.phase == phase.id and ended.get(a.number) == name]
        raised = (each for each in ledgers[name].entries.values() if each.raised_in.phase == phase)
        findings = sorted(raised, key=lambda entry: entry.finding.grade)
        if name:
            return Course(phase, name, rounds, past[-1] if past else None, [], findings)
        return Course(phase, name, rounds, gate.approval_of(analysis, phase), past, findings)

    return [
        course(phase, name, folder)
        for name, folder in folders.items()
        for phase in analysis.phases
        if not name or rounds_of(folder, phase)
    ]
