"""An analysis' folder: where each thing lies, and how far the work has come."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from attobarn.analysis.data.samples import View
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.phases import REVIEWERS, Phase, Role
from attobarn.analysis.state.records import (
    Check,
    Computed,
    Draft,
    Finding,
    NoteDraft,
    Reopening,
    Review,
    Supplied,
    Ticket,
    Verdict,
    Views,
)
from attobarn.analysis.state.results import Outputs
from attobarn.errors import UsageError
from attobarn.files import load, read_text
from attobarn.sandbox.images import image_path

CONFIG = "analysis.yaml"
RESULTS = "results/results.json"
NOTE = "results/ANALYSIS_NOTE.pdf"
REOPENED = "reopened.json"
LEARNED = "logs/models"
FIRST_CALLS = "first_calls.jsonl"
HALT = "logs/halt.json"
PROGRESS = "logs/progress.log"
# A view's record lists every file's columns: 40 kB for a NanoAOD file.
MAX_VIEWS_BYTES = 2**30


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def load_if_there[Record: BaseModel](path: Path, kind: type[Record]) -> Record | None:
    return load(path, kind) if path.is_file() else None


@dataclass(frozen=True)
class Analysis:
    root: Path

    @cached_property
    def config(self) -> Config:
        return load(self.root / CONFIG, Config)

    def under(self, config: Config) -> "Analysis":
        """The analysis as it would be with these settings. Nothing is written."""
        other = Analysis(self.root)
        vars(other)["config"] = config
        return other

    @property
    def phases(self) -> list[Phase]:
        return self.config.kind.phases

    def phase(self, name: str) -> Phase:
        return self.config.kind.find(name)

    @property
    def image(self) -> Path:
        """The image in which its code and its agents' commands run."""
        own = self.config.image
        return self.path(own) if own else image_path("analysis", self.config.packages)

    @property
    def question(self) -> str:
        return read_text(self.root / "prompt.md").strip()

    def path(self, given: str) -> Path:
        """A path as `analysis.yaml` spells it."""
        return self.root / Path(given).expanduser()

    def folder(self, phase: Phase) -> Path:
        return self.root / phase.folder

    def views(self, view: View) -> Views:
        return load(self.root / f"views/{view}.json", Views, MAX_VIEWS_BYTES)

    def current(self, phase: Phase) -> "Round":
        """The round under way, or the one whose verdict stands."""
        round_ = Round(self, phase, 1)
        while round_.is_followed:
            round_ = Round(self, phase, round_.number + 1)
        return round_

    def has_passed(self, phase: Phase) -> bool:
        verdict = self.current(phase).verdict
        return verdict is not None and verdict.decision == "PASS"

    def passed(self, phase: Phase) -> "Round":
        if not self.has_passed(phase):
            raise UsageError(
                f"Phase {phase.id} has not passed. Go on with: attobarn analysis resume "
                f"--name {self.config.name} --from-phase {phase.id}"
            )
        return self.current(phase)

    @property
    def unfinished(self) -> Phase | None:
        """The first phase that has not passed."""
        return next((phase for phase in self.phases if not self.has_passed(phase)), None)

    def earlier_outputs(self, phase: Phase) -> dict[str, Outputs]:
        """The results of the phases before this one, by their names in a template."""
        return {f"p{p.id}": self.passed(p).computed.outputs for p in phase.earlier}

    def journals(self, *, set_aside: bool = True) -> list[Path]:
        pattern = "phase*/rounds/*/journal/*.jsonl"
        patterns = [pattern, f"set_aside/*/{pattern}"] if set_aside else [pattern]
        return sorted(path for each in patterns for path in self.root.glob(each))

    def paid_journals(self) -> list[Path]:
        """The agents' journals, and that of the calls which tried each model."""
        return [*self.journals(), *self.root.glob(FIRST_CALLS)]


@dataclass(frozen=True)
class Round:
    """One pass through a phase's steps."""

    analysis: Analysis
    phase: Phase
    number: int

    @property
    def folder(self) -> Path:
        return self.analysis.folder(self.phase) / "rounds" / str(self.number)

    @property
    def rendered(self) -> Path:
        """The filled-in documents, figures and results, as reviewers see them."""
        return self.folder / "rendered"

    @property
    def merged(self) -> Path:
        """A link to the output of the latest merge."""
        return self.folder / "scratch" / "merged"

    @property
    def before(self) -> "Round | None":
        """The round whose work this one goes on from, in this phase or the last."""
        if self.number > 1:
            return Round(self.analysis, self.phase, self.number - 1)
        return self.rests_on

    @property
    def rests_on(self) -> "Round | None":
        """The round of the phase before that this one builds on, or built on in its time."""
        if (previous := self.phase.previous) is None:
            return None
        round_ = self
        while round_.folder.exists():
            if (reopening := round_.reopening) and reopening.base:
                return Round(self.analysis, previous, reopening.base)
            round_ = Round(self.analysis, self.phase, round_.number + 1)
        return self.analysis.passed(previous)

    @property
    def reopening(self) -> Reopening | None:
        """What follows this round, if the phase was taken up again."""
        return load_if_there(self.folder / REOPENED, Reopening)

    @property
    def opening(self) -> Reopening | None:
        """Why there is this round, if it carries the last one's work forward."""
        return Round(self.analysis, self.phase, self.number - 1).reopening

    @property
    def first(self) -> "Round":
        """The round with which the phase began, or was last taken up again before this one."""
        rounds = (Round(self.analysis, self.phase, n) for n in range(self.number, 0, -1))
        return next(each for each in rounds if each.number == 1 or each.opening)

    @property
    def revises(self) -> bool:
        """Whether the phase has been taken up again, in this round or an earlier one."""
        return self.first.number > 1

    @property
    def attempt(self) -> int:
        """What `max_iterations` bounds."""
        return self.number - self.first.number + 1

    @property
    def changed_earlier(self) -> list["Round"]:
        """The rounds of earlier phases that have been held since this phase last passed."""
        opening, previous = self.first.opening, self.phase.previous
        if not (opening and opening.base and previous):
            return []
        numbers = range(opening.base + 1, self.analysis.current(previous).number + 1)
        rounds = [Round(self.analysis, previous, number) for number in numbers]
        earlier = [each for own in rounds if own.opening for each in own.changed_earlier]
        return list(dict.fromkeys([*earlier, *rounds]))

    @property
    def so_far(self) -> list["Round"]:
        """Every round of this phase and of the earlier ones."""
        return [
            Round(self.analysis, phase, number)
            for phase in self.phase.so_far
            for number in range(1, self.analysis.current(phase).number + 1)
        ]

    @property
    def coded(self) -> "Round":
        """The round that holds this one's code and results."""
        return (self.phase.view is None and self.rests_on) or self

    @property
    def code(self) -> Path:
        return self.coded.folder / "code"

    @property
    def draft(self) -> Draft:
        return load(self.coded.folder / "draft.json", Draft)

    @property
    def computed(self) -> Computed:
        return load(self.coded.folder / "computed.json", Computed)

    def files_of(self, computed: Computed) -> Path:
        return self.analysis.folder(self.coded.phase) / "computed" / computed.key

    @property
    def note(self) -> NoteDraft:
        """As it was handed in, with any edits by the arbiter."""
        if not self.phase.has_note:
            return NoteDraft()
        note = load(self.folder / "note.json", NoteDraft)
        for edit in verdict.edits if (verdict := self.verdict) else ():
            note.template = note.template.replace(edit.old, edit.new)
        return note

    @property
    def check(self) -> Check:
        return load(self.folder / "check.json", Check)

    @property
    def reviews(self) -> dict[Role, Review]:
        """Those that were held."""
        made = {role: load_if_there(self.folder / f"{role}.json", Review) for role in REVIEWERS}
        return {role: review for role, review in made.items() if review and review.held}

    @property
    def verdict(self) -> Verdict | None:
        return load_if_there(self.folder / "verdict.json", Verdict)

    @property
    def guidance(self) -> str:
        """What a person asked for after this round's verdict."""
        path = self.folder / "guidance.md"
        return read_text(path).strip() if path.is_file() else ""

    @property
    def ticket(self) -> Ticket | None:
        """The regression that reopened the phase after this round."""
        return load_if_there(self.folder / "ticket.json", Ticket)

    @property
    def carried(self) -> list[Finding]:
        """The findings that were put off to this phase, left open, or sent back to it."""
        opening, last = self.opening, Round(self.analysis, self.phase, self.number - 1)
        found = []
        if self.number == 1 or opening:
            rounds = self.changed_earlier if opening else self.so_far
            verdicts = filter(None, (each.verdict for each in rounds))
            found = [f for verdict in verdicts for f in verdict.deferred if f.due == self.phase.id]
        if verdict := last.verdict:
            # What was sent back is settled in the phase that it went to.
            found += [f for f in verdict.open if not (verdict.back_to and f.target == "analysis")]
        for reason in (last.ticket, opening):
            found += reason.findings if reason else []
        return found

    @property
    def supplied(self) -> Path:
        """The folder of what a person has handed in for this round."""
        return self.analysis.folder(self.phase) / "supplied" / str(self.number)

    @property
    def supplement(self) -> Supplied | None:
        return load_if_there(self.supplied / "supplied.json", Supplied)

    @property
    def is_followed(self) -> bool:
        """Whether another round comes after this one."""
        verdict = self.verdict
        if verdict is None:
            return False
        following = Round(self.analysis, self.phase, self.number + 1)
        reasons = (
            self.folder / "ticket.json",
            self.folder / REOPENED,
            following.supplied,
            following.folder / "verdict.json",
        )
        if self.guidance or any(path.exists() for path in reasons):
            return True
        return verdict.decision == "ITERATE" and self.attempt < self.analysis.config.max_iterations

    def step(self, role: str) -> str:
        return f"{self.phase.id}-{self.number}-{role}"

    def journal(self, role: str) -> Path:
        return self.folder / "journal" / f"{role}.jsonl"
