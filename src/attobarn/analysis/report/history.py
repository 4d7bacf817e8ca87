"""The course of an analysis: each phase's rounds, their transcripts, and each finding's fate."""

from dataclasses import dataclass, field

from attobarn.agent.journal import Totals, restore
from attobarn.agent.state import State
from attobarn.analysis import gate
from attobarn.analysis.folder import Analysis, Round, load_if_there
from attobarn.analysis.phases import PHASES, REVIEWERS, TURNS, Phase
from attobarn.analysis.records import Approval, Check, Finding, Review, Ruling, Verdict


@dataclass
class Told:
    """One round, as far as it has come."""

    number: int
    check: Check | None
    reviews: dict[str, Review]
    verdict: Verdict | None
    guidance: str
    transcripts: dict[str, State]


@dataclass
class Followed:
    """A finding, and each ruling on it by round."""

    finding: Finding
    rulings: dict[int, Ruling] = field(default_factory=dict)
    fate: str = "awaits the arbiter"


@dataclass
class History:
    phase: Phase
    set_aside: str
    rounds: list[Told]
    approval: Approval | None

    @property
    def id(self) -> str:
        return "-".join(filter(None, [self.phase.id, self.set_aside]))

    @property
    def spent(self) -> Totals:
        return sum((s.totals for r in self.rounds for s in r.transcripts.values()), Totals())

    @property
    def findings(self) -> list[Followed]:
        followed: dict[str, Followed] = {}
        for told in self.rounds:
            verdict = told.verdict
            raised = [finding for review in told.reviews.values() for finding in review.findings]
            for finding in [*raised, *(verdict.open if verdict else ())]:
                entry = followed.setdefault(finding.id, Followed(finding))
                entry.fate = "suggestion" if verdict else entry.fate
            for ruling in verdict.rulings if verdict else ():
                if ruled := followed.get(ruling.id):
                    ruled.rulings[told.number] = ruling
                    ruled.fate = "suggestion" if ruling.ruling == "upheld" else ruling.ruling
            for finding in verdict.open if verdict else ():
                followed[finding.id].fate = "open"
        return sorted(followed.values(), key=lambda entry: entry.finding.grade)


def rounds_of(analysis: Analysis, phase: Phase) -> list[Round]:
    """The rounds that have begun."""
    names = (path.name for path in analysis.folder(phase).glob("rounds/*/"))
    return [Round(analysis, phase, n) for n in sorted(map(int, filter(str.isdecimal, names)))]


def _tell(round_: Round) -> Told:
    reviews = {role: load_if_there(round_.folder / f"{role}.json", Review) for role in REVIEWERS}
    journals = {path.stem: path for path in sorted(round_.folder.glob("journal/*.jsonl"))}
    roles = [role for role in dict.fromkeys([*TURNS, *journals]) if role in journals]
    return Told(
        round_.number,
        load_if_there(round_.folder / "check.json", Check),
        {role: review for role, review in reviews.items() if review and review.held},
        round_.verdict,
        round_.guidance,
        {role: restore(journals[role]) for role in roles},
    )


def histories(analysis: Analysis) -> list[History]:
    """The seven phases, and then those that were set aside and done again."""
    aside = {path.name: Analysis(path) for path in sorted(analysis.root.glob("set_aside/*/"))}
    return [
        History(
            phase,
            name,
            [_tell(round_) for round_ in rounds_of(folder, phase)],
            load_if_there(gate.approval_path(folder, phase), Approval),
        )
        for name, folder in {"": analysis, **aside}.items()
        for phase in PHASES
        if not name or rounds_of(folder, phase)
    ]
