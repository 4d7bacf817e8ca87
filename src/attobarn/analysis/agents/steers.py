"""What a person tells a running analysis. Every agent hears it, until the next version is made."""

from attobarn.agent.state import State
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.history import Heard, Steered


def standing(analysis: Analysis) -> list[Steered]:
    if not (facts := history.read(analysis, Steered)):
        return []
    made = len(versions.made(analysis))
    return [fact for fact in facts if fact.version > made]


def unheard(analysis: Analysis) -> list[Steered]:
    """What no agent that can act on it has been told."""
    facts = standing(analysis)
    heard = {fact.steering for fact in history.read(analysis, Heard)} if facts else set()
    return [fact for fact in facts if fact.number not in heard]


def _told(fact: Steered) -> str:
    return (
        f"The physicist steers the analysis (message {fact.number + 1}, in phase {fact.phase}). "
        f"Follow it where it bears on your task:\n<steering>\n{fact.text}\n</steering>"
    )


def news(analysis: Analysis, author: str | None, state: State) -> str:
    """What the next request would lack. `author` is the step, if it can change the work."""
    facts, turns = standing(analysis), state.turns[state.compaction.dropped :]
    known = [*state.said.get(0, ()), *(turn.advice or "" for turn in turns)]
    new = [fact for fact in facts if not any(_told(fact) in text for text in known)]
    if author:
        for fact in new:
            history.append(analysis, Heard(steering=fact.number, step=author))
    return "\n\n".join(map(_told, new))
