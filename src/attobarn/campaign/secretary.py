"""Answering questions from the campaign's files, so that no agent is disturbed."""

import re
import uuid
from collections.abc import Callable

from attobarn.agent.loop import Agent, run_agent
from attobarn.campaign import wording
from attobarn.campaign.folder import Campaign
from attobarn.campaign.queries import Queries
from attobarn.campaign.runs import all_cycles
from attobarn.campaign.status import best_line, status, summary, who_lines
from attobarn.errors import AttobarnError, UsageError
from attobarn.models import Model

MAX_CHARACTERS = 2000
# A question is a usual one only if it has no word but these beside its topic.
FILLER = set(
    "a agent agents are at campaign conclude concluded conclusion current currently did do does "  # noqa: SIM905
    "far find found going have how in is it last latest me now of on one please point result "
    "results right s show so tell the there us we what whats which".split()
)


def _conclusions(campaign: Campaign, numbers: list[int]) -> str:
    cycles = [cycle for cycle in all_cycles(campaign) if not numbers or cycle.number in numbers]
    return (
        "\n".join(
            f"{cycle.run}, cycle {cycle.number}: {wording.line(cycle.conclusion, 1000)}"
            for cycle in cycles[-3 if numbers else -1 :]
        )
        or "No such cycle has been written up."
    )


def usual_answer(campaign: Campaign, question: str) -> str | None:
    """The best result, who is running, the status, or what a cycle concluded."""
    words = re.findall(r"[^\W\d]+|\d{1,9}", question.lower())
    topic = {word for word in words if not word.isdecimal()} - FILLER
    numbers = [int(word) for word in words if word.isdecimal()]
    if topic == {"cycle"}:
        return _conclusions(campaign, numbers)
    if numbers:
        return None
    if topic == {"best"}:
        return best_line(status(campaign))
    if topic and topic <= {"who", "running", "alive", "working"}:
        return "\n".join(who_lines(status(campaign)))
    return summary(status(campaign)) if topic <= {"status", "progress"} else None


def answer(campaign: Campaign, question: str, connect: Callable[[], Model]) -> str:
    """Usual questions need no model. If none can be had for another, the summary must do."""
    if not 0 < len(question.strip()) <= MAX_CHARACTERS:
        raise UsageError(f"A question has 1 to {MAX_CHARACTERS} characters.")
    if usual := usual_answer(campaign, question):
        return usual
    known = f"{summary(status(campaign))}\nLatest cycle: {_conclusions(campaign, [])}"
    try:
        model = connect()
        if model.name.startswith("replay:"):
            raise UsageError("A recording answers no new question.")
        system = wording.prompt("secretary", summary=known)
        agent = Agent(model, system, Queries(campaign).tools(), max_turns=6, role="secretary")
        result = run_agent(agent, question, step=f"ask-{uuid.uuid4().hex[:8]}")
        if result.stop != "done":
            raise AttobarnError("The model came to no answer.")
    except AttobarnError as error:
        return f"{known}\n(Only this summary could be given: {wording.line(error)})"
    return "\n".join(wording.line(part, 3000) for part in result.text.strip().splitlines())
