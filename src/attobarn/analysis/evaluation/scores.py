"""What an evaluation keeps in `evaluation.json`."""

import math
import statistics
from typing import Literal

from pydantic import Field

from attobarn.analysis.state.records import Stored
from attobarn.files import Strict

FILE = "evaluation.json"
# The global significance from which a search claims a signal.
CLAIM = 3.0
# The p-value below which a spectrum disagrees with another.
AGREES = 0.01

type Outcome = (
    Literal["measured", "nothing", "false discovery", "found", "wrong mass", "missed"]
    | Literal["agrees", "disagrees", "too loose"]
)


class Truth(Strict):
    """A resonance's mass in GeV, and in a search its cross-section in fb: zero if there is none.

    Or the `shape` that makes a true spectrum from the simulation's.
    """

    mass: float | None = None
    cross_section: float | None = None
    shape: list[float] = []


class Answer(Strict):
    """What a finished analysis reported. `value` is the cross-section, or else the mass.

    A spectrum has its `chi2` against the truth. `simulation_chi2` is what the simulation's own
    truth would have scored, with the same covariance.
    """

    value: float | None = None
    uncertainty: float | None = None
    pull: float | None = None
    mass: float | None = None
    significance: float | None = None
    limit: float | None = None
    chi2: float | None = None
    simulation_chi2: float | None = None
    bins: int | None = None
    outcome: Outcome


class Trial(Strict):
    """One analysis. `folder` is a random word, since a container can read its mounts' paths."""

    task: str
    seed: int
    truth: Truth
    folder: str = Field(pattern=r"^[0-9a-f]+$")
    state: Literal["pending", "halted", "done"] = "pending"
    message: str = ""
    answer: Answer | None = None
    failed_checks: int = 0
    rounds: int = 0
    turns: int = 0
    tokens: int = 0
    cost: float | None = 0.0


class Summary(Strict):
    """Only finished trials count as searches or give pulls; all count towards the effort."""

    trials: int
    finished: int
    without_signal: int
    false_discoveries: int
    with_signal: int
    found: int
    pulls: int
    pull_mean: float | None
    pull_rms: float | None
    failed_checks: int
    turns: int
    cost: float | None


class Evaluation(Stored):
    """`replay` names who wrote the recorded replies, if no model answered afresh."""

    model: str
    replay: str | None = None
    simulated: Literal[True] = True
    trials: list[Trial] = []

    @property
    def label(self) -> str:
        if self.replay:
            return f"Replay of recorded replies by {self.replay}, on simulated data"
        return f"{self.model}, on simulated data"

    @property
    def summary(self) -> Summary:
        answers = [trial.answer for trial in self.trials if trial.answer]
        outcomes = [answer.outcome for answer in answers]
        pulls = [answer.pull for answer in answers if answer.pull is not None]
        costs = [trial.cost for trial in self.trials if trial.cost is not None]
        return Summary(
            trials=len(self.trials),
            finished=sum(trial.state == "done" for trial in self.trials),
            without_signal=sum(word in ("nothing", "false discovery") for word in outcomes),
            false_discoveries=outcomes.count("false discovery"),
            with_signal=sum(word in ("found", "wrong mass", "missed") for word in outcomes),
            found=outcomes.count("found"),
            pulls=len(pulls),
            pull_mean=statistics.fmean(pulls) if pulls else None,
            pull_rms=math.hypot(*pulls) / math.sqrt(len(pulls)) if pulls else None,
            failed_checks=sum(trial.failed_checks for trial in self.trials),
            turns=sum(trial.turns for trial in self.trials),
            cost=math.fsum(costs) if len(costs) == len(self.trials) else None,
        )
