"""Making room in the context. No model is asked, so that a replay stays in step."""

import sys
from bisect import bisect_left

from attobarn.agent.events import Compacted
from attobarn.agent.messages import render
from attobarn.agent.state import State
from attobarn.models.messages import estimate_tokens
from attobarn.models.types import ContextOverflow, Model

MAX_TOKEN_RATIO = 3.0
KEEP_TURNS = 3
# Each compaction empties the provider's prompt cache, so it is rare and frees much.
NEARLY_FULL = 0.8
TARGET = 0.5
# The rest of the window is for the reply.
FULL = 0.9


def estimate(state: State, model: Model, compaction: Compacted) -> int:
    """Roughly how many tokens the next request would have."""
    messages = render(state, compaction, str if model.takes_images else None)
    return estimate_tokens(messages, state.start.tools)


def make_room(state: State, model: Model, *, refused: bool) -> Compacted | None:
    """The compaction that the next request needs, if any.

    `refused` says that the server has just called the request too long.
    """
    # The server's count only ever raises the estimate: some leave cached tokens out of it.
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
    # The latest turns are touched only if the request cannot be answered otherwise.
    for keep in (1, 0):
        if size(chosen) > FULL * window:
            chosen = mildest(keep, NEARLY_FULL * window)
    if size(chosen) > window:
        limit = f" of {model.context_tokens} tokens" if model.context_tokens else ""
        raise ContextOverflow(
            f"The instructions, task, tools and latest turn (about {size(chosen):.0f} tokens) "
            f"do not fit in the context{limit} of {model.name}, and nothing more can be left out. "
            "Use a model with a larger context, or a shorter task. For Ollama, set a larger "
            "context_tokens in providers.toml."
        )
    return None if chosen == state.compaction else chosen


def _steps(state: State, keep: int) -> list[Compacted]:
    """Ever harsher compactions that leave the last `keep` turns whole and never drop the last."""
    now, count, figures = state.compaction, len(state.turns), len(state.start.images)
    steps = [now]

    def add(field: str, last: int) -> None:
        for value in range(getattr(steps[-1], field) + 1, last + 1):
            steps.append(steps[-1].model_copy(update={field: value}))

    add("elided", count - max(keep, 1))
    if keep <= 1 or count > keep:
        add("images", figures)
    add("elided", count - keep)
    add("dropped", count - max(keep, 1))
    return steps
