"""What a run and a campaign have spent, against what they may."""

from dataclasses import dataclass

from attobarn.campaign.claims import Slot
from attobarn.campaign.config import Budget
from attobarn.campaign.folder import Campaign
from attobarn.campaign.runs import OwnRun, all_runs
from attobarn.campaign.tally import Tally, Work
from attobarn.errors import AttobarnError
from attobarn.models import Model, Reply, Request


@dataclass
class Spent:
    """A running job counts in full: as one job, and as its nodes for its whole walltime."""

    whose: str
    budget: Budget
    jobs: int
    node_hours: float

    def exceeded(self, jobs: int = 0, node_hours: float = 0) -> str | None:
        """Which budget would not cover that much more."""
        if (limit := self.budget.jobs) and self.jobs + jobs > limit:
            return f"the {self.whose}'s budget of {limit} jobs is spent"
        if (hours := self.budget.node_hours) and self.node_hours + node_hours > hours:
            return f"the {self.whose}'s budget of {hours:g} node-hours cannot cover another job"
        return None


def _spent(whose: str, budget: Budget, works: list[Work], held: list[Slot]) -> Spent:
    ended = sum(w.results + w.failed + w.duplicates + w.comparisons + w.withdrawn for w in works)
    hours = sum(work.node_hours for work in works) + sum(s.job.reserved for s in held if s.job)
    return Spent(whose, budget, ended + len(held), hours)


def spending(campaign: Campaign, tally: Tally, run: str, budget: Budget) -> list[Spent]:
    held = tally.running()
    own = [slot for slot in held if slot.run == run]
    return [
        _spent("campaign", campaign.config.budget, list(tally.work.values()), held),
        _spent("run", budget, [tally.work.get(run, Work())], own),
    ]


class OutOfBudget(AttobarnError):
    """No further model call may be made."""


class Metered:
    """A model whose calls are charged to a run, and refused once a cost budget is spent."""

    def __init__(self, model: Model, campaign: Campaign, run: OwnRun, limit: float | None) -> None:
        self.name = model.name
        self._model, self._campaign, self._run, self._limit = model, campaign, run, limit

    @property
    def takes_images(self) -> bool:
        return self._model.takes_images

    @property
    def context_tokens(self) -> int | None:
        return self._model.context_tokens

    def complete(self, request: Request) -> Reply:
        own, whole = self._run.meta, self._campaign.config.budget.cost
        if self._limit and own.cost >= self._limit:
            raise OutOfBudget(f"the run's budget of ${self._limit:g} for models is spent")
        if whole and sum(run.meta.cost for run in all_runs(self._campaign)) >= whole:
            raise OutOfBudget(f"the campaign's budget of ${whole:g} for models is spent")
        if (self._limit or whole) and own.unpriced:
            raise OutOfBudget(
                "a cost budget cannot be kept, as the model's price is unknown; "
                "set input_price and output_price in providers.toml"
            )
        reply = self._model.complete(request)
        self._run.charge(reply.usage.cost)
        return reply
