"""The agent loop: ask the model, run its calls, decide whether to go on.

Each step reads the journal's state and appends an event, so resuming is the same as running.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from attobarn.agent.advice import advice, ending
from attobarn.agent.compaction import estimate, make_room
from attobarn.agent.dispatch import run_calls
from attobarn.agent.events import Answered, Asked, Continued, Replied, Started, Stopped
from attobarn.agent.journal import Journal, open_journal
from attobarn.agent.messages import render
from attobarn.agent.state import AgentResult, State, Totals
from attobarn.agent.tools.base import Tool
from attobarn.agent.tools.overflow import within_limit
from attobarn.models.images import data_url
from attobarn.models.types import ContextOverflow, Model, Request

__all__ = ["Agent", "AgentResult", "advance", "run_agent"]

RERUN = (
    "\n\n[The program was interrupted during this call, and has now made it again. The first "
    "attempt may have run in whole or in part: check for anything that was done twice.]"
)


@dataclass
class Agent:
    """`must_submit` names the tool that must end a run; without it, a reply with no call does."""

    model: Model
    system: str
    tools: Sequence[Tool] = ()
    max_turns: int = 20
    role: str = "assistant"
    must_submit: str | None = None

    def __post_init__(self) -> None:
        names = [tool.name for tool in self.tools]
        if len(set(names)) < len(names):
            raise ValueError(f"two tools share a name: {names}")
        if self.must_submit and self.must_submit not in names:
            raise ValueError(f"must_submit names {self.must_submit!r}, which is not in {names}")
        self.tools = within_limit(self.tools, self.must_submit)


def run_agent(
    agent: Agent,
    task: str,
    *,
    images: Sequence[bytes] = (),
    journal: Path | None = None,
    step: str = "run",
    before_call: Callable[[], None] | None = None,
    on_reply: Callable[[Totals], None] | None = None,
    news: Callable[[State], str] | None = None,
) -> AgentResult:
    """Run a task, or go on with the one in the journal.

    `before_call` precedes each model call and may raise to halt the run. `on_reply` gets the
    run's totals, earlier attempts included, once each reply is journalled. `news` gives what the
    model must be told before its next turn, which is journalled too.
    """
    with open_journal(journal) as log:
        state = log.state
        if not state.started:
            schemas = [tool.schema for tool in agent.tools]
            names = log.store_images(images)
            log.append(Started(system=agent.system, task=task, images=names, tools=schemas))
        return advance(agent, log, step=step, before_call=before_call, on_reply=on_reply, news=news)


def advance(
    agent: Agent,
    log: Journal,
    *,
    step: str = "run",
    before_call: Callable[[], None] | None = None,
    on_reply: Callable[[Totals], None] | None = None,
    news: Callable[[State], str] | None = None,
) -> AgentResult:
    """Go on with an open journal. In a chat, `max_turns` counts from the user's latest message."""
    state = log.state
    if state.done:
        return state.result("done")
    is_resumed = True
    while True:
        turns_left = agent.max_turns - state.spent
        if state.turns and state.turns[-1].advice is None:
            _answer_calls(agent, log, is_resumed=is_resumed)
            if stop := ending(state, agent.must_submit):
                log.append(Stopped(stop=stop))
                return state.result(stop)
            if turns_left > 0:
                log.append(Continued(advice=advice(state, agent.must_submit, turns_left)))
        if turns_left <= 0:
            return state.result("turns")
        if news and (said := news(state)):
            if state.turns:
                log.append(Continued(advice=f"{state.turns[-1].advice}\n\n{said}".strip()))
            else:
                log.append(Asked(text=said))
        _ask_model(agent, log, step, before_call)
        is_resumed = False
        if on_reply:
            on_reply(state.totals)


def _answer_calls(agent: Agent, log: Journal, *, is_resumed: bool) -> None:
    """Calls that change something run one by one, so only the first open one can have begun."""
    turn, acting = log.state.turns[-1], {tool.name for tool in agent.tools if not tool.read_only}
    begun = [i for i in turn.pending[:1] if is_resumed and turn.calls[i].name in acting]
    for index, result in run_calls(turn, agent.tools):
        names = log.store_images(result.images)
        text = result.text + (RERUN if index in begun and result.final is None else "")
        log.append(Answered(index=index, text=text, images=names, final=result.final))


def _ask_model(
    agent: Agent, log: Journal, step: str, before_call: Callable[[], None] | None
) -> None:
    """Journal one reply, compacting as often as the request is too long and can shrink."""
    state, model = log.state, agent.model
    shown: list[str] = []

    def image_url(name: str) -> str:
        shown.append(name)
        return data_url(log.image(name))

    refused = False
    while True:
        if compaction := make_room(state, model, refused=refused):
            log.append(compaction)
        shown.clear()
        request = Request(
            messages=render(state, state.compaction, image_url if model.takes_images else None),
            tools=state.start.tools,
            step=step,
            role=agent.role,
            turn=len(state.turns),
        )
        tokens = estimate(state, model, state.compaction)
        if before_call:
            before_call()
        try:
            reply = model.complete(request)
        except ContextOverflow:
            refused = True
        else:
            new = sorted(set(shown[reply.images_left_out :]) - state.shown)
            log.append(Replied(reply=reply, estimate=tokens, shown=new))
            return
