"""Making room in the context. No model is asked, so that a replay stays in step."""

import json
import sys
from bisect import bisect_left

from attobarn.agent.events import Compacted
from attobarn.agent.messages import render
from attobarn.agent.state import State
from attobarn.models.types import ContextOverflow, Model

CHARACTERS_PER_TOKEN = 4
IMAGE_TOKENS = 1500
MAX_TOKEN_RATIO = 3.0
KEEP_TURNS = 3
# Each compaction empties the provider's prompt cache, so it is rare and frees much.
NEARLY_FULL = 0.8
TARGET = 0.5


def estimate(state: State, model: Model, compaction: Compacted) -> int:
    """Roughly how many tokens the next request would have."""
    blank = "x" * (IMAGE_TOKENS * CHARACTERS_PER_TOKEN)
    messages = render(state, compaction, (lambda _: blank) if model.takes_images else None)
    text = json.dumps([messages, state.start.tools], ensure_ascii=False)
    return len(text) // CHARACTERS_PER_TOKEN


def make_room(state: State, model: Model, *, refused: bool) -> Compacted | None:
    """The compaction that the next request needs, if any.

    `refused` says that the server has just called the request too long.
    """
    # The server's count only ever raises the estimate: Ollama cuts a long prompt, then counts.
    ratio = min(max(state.token_ratio, 1.0), MAX_TOKEN_RATIO)

    def size(compaction: Compacted) -> float:
        return estimate(state, model, compaction) * ratio

    now = size(state.compaction)
    window = model.context_tokens or sys.maxsize
    if refused:
        window = min(window, int(now) - 1)
    elif now <= NEARLY_FULL * window:
        return None

    def mildest(keep: int, target: float) -> Compacted:
        steps = _steps(state, keep)
        enough = bisect_left(steps, True, key=lambda step: size(step) <= target)
        return steps[enough] if enough < len(steps) else min(steps, key=size)

    chosen = mildest(KEEP_TURNS, TARGET * window)
    # The latest turns are touched only if the request cannot be sent otherwise.
    for keep in (1, 0):
        if size(chosen) > window:
            chosen = mildest(keep, NEARLY_FULL * window)
    if size(chosen) > window:
        limit = f" of {model.context_tokens} tokens" if model.context_tokens else ""
        raise ContextOverflow(
            f"The instructions, task, tools and latest turn (about {size(chosen):.0f} tokens) "
            f"do not fit in the context{limit} of {model.name}, and nothing more can be left out. "
            "Use a model with a larger context, or a shorter task."
        )
    return None if chosen == state.compaction else chosen


def _steps(state: State, keep: int) -> list[Compacted]:
    """Ever harsher compactions that leave the last `keep` turns whole and never drop the last."""
    now, count = state.compaction, len(state.turns)
    most = max(now.elided, count - keep)
    elide = [Compacted(elided=n, dropped=now.dropped) for n in range(now.elided, most + 1)]
    drops = range(now.dropped + 1, count - max(keep, 1) + 1)
    return elide + [Compacted(elided=most, dropped=n) for n in drops]
