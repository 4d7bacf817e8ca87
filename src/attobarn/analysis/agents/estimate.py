"""How many model calls an analysis will make, and their cost. docs/preview.md has the method."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from attobarn.agent.compaction import NEARLY_FULL
from attobarn.analysis.agents.dossier import MAX_FIGURES
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.phases import REVIEWERS, TURNS, Phase, Role
from attobarn.models import catalog
from attobarn.models.messages import CHARACTERS_PER_TOKEN, IMAGE_TOKENS
from attobarn.models.settings import resolve
from attobarn.models.usage import price

AUTHORS: tuple[Role, ...] = ("executor", "fixer", "writer")
# For a model whose window neither the table nor the user states.
WINDOW = 200_000


@dataclass(frozen=True)
class Assumptions:
    """One end of the range. Sizes are in tokens, and a reply includes its reasoning."""

    share_of_rounds: float  # of those that max_iterations allows after the first
    share_of_turns: float  # of the role's limit
    brief: int
    figures: int
    authors_reply: int
    reviewers_reply: int
    tool_result: int
    cache_hits: float


LOW = Assumptions(
    share_of_rounds=0,
    share_of_turns=0,
    brief=4000,
    figures=0,
    authors_reply=1000,
    reviewers_reply=250,
    tool_result=500,
    cache_hits=1,
)
HIGH = Assumptions(
    share_of_rounds=0.5,
    share_of_turns=0.5,
    brief=12_000,
    figures=MAX_FIGURES,
    authors_reply=3000,
    reviewers_reply=2000,
    tool_result=2500,
    cache_hits=0.8,
)


class Estimate(BaseModel):
    """`cost` is in US dollars, and None if any model is `unpriced`.

    `capped` says that the work may cost more than `max_cost`, and would then halt unfinished.
    """

    calls: tuple[int, int]
    cost: tuple[float, float] | None
    capped: bool = False
    unpriced: list[str] = []
    replay: bool = False

    def __str__(self) -> str:
        calls = f"Estimate: {self.calls[0]} to {self.calls[1]} model calls"
        if self.replay:
            return f"{calls}, all replayed from a recording, at no cost."
        if self.cost is None:
            return f"{calls}. The cost is unknown: {' and '.join(self.unpriced)} has no price."
        low, high = self.cost
        if not high:
            return f"{calls}, at no cost."
        if not self.capped:
            return f"{calls}, ${low:,.2f} to ${high:,.2f}. --max-cost sets a limit."
        if low == high:
            return f"{calls}. --max-cost will halt it unfinished at ${high:g}."
        return f"{calls}, ${low:,.2f} to ${high:,.2f}, where --max-cost halts it."


def _steps(config: Config, until: Phase, end: Assumptions) -> Counter[Role]:
    """How often each role works."""
    rounds = 1 + math.ceil(end.share_of_rounds * (config.max_iterations - 1))
    steps: Counter[Role] = Counter()
    for phase in until.so_far:
        if phase.view:
            steps["executor"] += 1
            steps["fixer"] += rounds - 1
        if "writer" in phase.roles:
            steps["writer"] += rounds
        for role in REVIEWERS if config.panel else phase.reviewers:
            steps[role] += rounds
        # It is asked only about an A or a B, which a further round presupposes.
        steps["arbiter"] += rounds if config.panel or end.share_of_rounds else 0
    return +steps


def _turns(config: Config, role: Role, end: Assumptions) -> int:
    """A lower limit cuts a step short, and a higher one is set by someone who expects its use."""
    limit = config.turns_of(role)
    fewest = 2 if role in AUTHORS else 1
    return min(limit, max(fewest, math.ceil(end.share_of_turns * max(limit, TURNS[role]))))


def _prompts(first: int, growth: int, most: int, turns: int) -> Iterator[tuple[int, int, int]]:
    """A prompt's size, how much of it the turn before had sent, and in how many turns."""
    prompt, sent = min(first, most), 0
    while turns and sent < most:
        yield prompt, sent, 1
        prompt, sent, turns = min(prompt + growth, most), prompt, turns - 1
    if turns:
        yield most, max(most - growth, 0), turns


def _step_cost(config: Config, role: Role, end: Assumptions) -> float | None:
    spec = config.model_of(role)
    if spec.startswith("replay:"):
        return 0
    if spec.startswith("relay:"):
        return None
    endpoint = resolve(spec, need_key=False)
    listed = catalog.entry(endpoint.provider, endpoint.model)
    window = endpoint.options.context_tokens or listed.get("max_input_tokens") or WINDOW
    first = end.brief
    if role in REVIEWERS and endpoint.options.images is not False:
        first += end.figures * IMAGE_TOKENS
    reply = end.authors_reply if role in AUTHORS else end.reviewers_reply
    growth = reply + min(end.tool_result, config.output_limit // CHARACTERS_PER_TOKEN)
    turns, total = _turns(config, role, end), 0.0
    for prompt, sent, times in _prompts(first, growth, int(NEARLY_FULL * window), turns):
        cached = int(end.cache_hits * sent)
        one = price(spec, prompt=prompt, completion=reply, cached=cached, written=prompt - cached)
        if one is None:
            return None
        total += times * one
    return total


def estimate(config: Config, until: Phase | None = None) -> Estimate:
    """The range for a new analysis, to its end or to the end of the phase `until`."""
    calls, costs, models, unpriced = [], [], set(), set()
    for end in (LOW, HIGH):
        steps = _steps(config, until or config.kind.phases[-1], end)
        each = {role: _step_cost(config, role, end) for role in steps}
        calls.append(sum(count * _turns(config, role, end) for role, count in steps.items()))
        costs.append(sum(count * (each[role] or 0) for role, count in steps.items()))
        models |= {config.model_of(role) for role in steps}
        unpriced |= {config.model_of(role) for role in steps if each[role] is None}
    if unpriced:
        return Estimate(calls=calls, cost=None, unpriced=sorted(unpriced))
    limit = config.max_cost or math.inf
    cents = math.floor(100 * costs[0]), math.ceil(100 * costs[1])
    return Estimate(
        calls=calls,
        cost=[min(amount / 100, limit) for amount in cents],
        capped=costs[1] > limit,
        replay=all(spec.startswith("replay:") for spec in models),
    )
