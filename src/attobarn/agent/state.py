"""Where a run stands, worked out from its events alone."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from attobarn.agent.events import (
    Answered,
    Asked,
    Briefed,
    Compacted,
    Consulted,
    Continued,
    Event,
    Replied,
    Started,
    Stopped,
)
from attobarn.agent.repair import Call, repair
from attobarn.models.endings import Flaw, explained, flaw_of
from attobarn.models.messages import text_of
from attobarn.models.types import Reply

Stop = Literal["done", "turns", "repeating", "no_submission", "declined"]


@dataclass(frozen=True)
class Totals:
    """Sums over model calls. `cost` is None if any call's price is unknown."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = 0.0
    known_cost: float = 0.0
    models: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, reply: Reply) -> "Totals":
        usage = reply.usage
        return cls(
            1,
            usage.prompt_tokens or 0,
            usage.completion_tokens or 0,
            usage.cost,
            usage.cost or 0.0,
            {reply.model} - {""},
        )

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.known_cost + other.known_cost,
            self.models | other.models,
        )


@dataclass
class AgentResult:
    """Why a run stopped, the last reply's text, and what a tool submitted.

    `problem` says what was wrong with the last reply, if anything. `shown` names the images
    that reached the model, as `images.name_of` does.
    """

    stop: Stop
    text: str
    final: dict[str, Any] | None
    totals: Totals
    problem: str = ""
    shown: set[str] = field(default_factory=set)


@dataclass
class Turn:
    """One reply, and all that was said back to it."""

    message: dict[str, Any]
    text: str
    calls: list[Call]
    flaw: Flaw | None
    problem: str
    results: dict[int, Answered] = field(default_factory=dict)
    advice: str | None = None  # None until the run has decided to go on
    stop: Stop | None = None

    @property
    def pending(self) -> list[int]:
        return [index for index in range(len(self.calls)) if index not in self.results]

    @property
    def final(self) -> dict[str, Any] | None:
        """The submission; of several in one reply, the last."""
        finals = (self.results[index].final for index in sorted(self.results, reverse=True))
        return next((final for final in finals if final is not None), None)


class State:
    def __init__(self) -> None:
        self.started = False
        self.start = Started(system="", task="")
        self.turns: list[Turn] = []
        self.compaction = Compacted()
        self.totals = Totals()
        self.token_ratio = 1.0  # the server's latest count of prompt tokens over our estimate
        self.idle = 0  # replies in a row with no call
        # A chat's messages from the user, by the number of turns before them; and the latest.
        self.said: dict[int, list[str]] = {}
        self.asked = Asked(text="")
        self.shown: set[str] = set()
        self._call_ids: set[str] = set()
        self._seen: set[bytes] = set()
        self._since_progress: Counter[bytes] = Counter()

    @property
    def done(self) -> bool:
        return self.spent > 0 and self.turns[-1].stop == "done"

    @property
    def spent(self) -> int:
        """The turns since the user last spoke."""
        return len(self.turns) - max(self.said, default=0)

    @property
    def repeats(self) -> int:
        """In how many turns one call has had one result, since anything new last happened."""
        return max(self._since_progress.values(), default=0)

    def result(self, stop: Stop) -> AgentResult:
        if not self.turns:
            return AgentResult(stop, "", None, self.totals)
        last = self.turns[-1]
        return AgentResult(stop, last.text, last.final, self.totals, last.problem, self.shown)

    def apply(self, event: Event) -> None:
        """Take in the next event; ValueError if it cannot follow those before it."""
        turn = self.turns[-1] if self.turns else None
        may_ask = self.started and (turn is None or turn.advice is not None)
        settled = self.started and not (turn and turn.pending)
        match event:
            case Started() if not self.started:
                self.started, self.start = True, event
            case Replied() if may_ask:
                self._add_turn(event)
            case Compacted() if settled:
                self.compaction = event
            case Asked() if settled:
                self._add_message(event)
            case Briefed() if settled:
                self.start = self.start.model_copy(
                    update={"system": event.system, "tools": event.tools}
                )
            case Consulted() if self.started:
                self.totals += Totals.of(event.reply)
            case Answered() if turn and event.index in turn.pending:
                turn.results[event.index] = event
                if not turn.pending:
                    self._count_repeats(turn)
            case Continued() if turn and not turn.pending:
                turn.advice = event.advice
            case Stopped() if turn and not turn.pending:
                turn.stop = event.stop
                self.idle = 0
                self._since_progress.clear()
            case _:
                raise ValueError(f"a {event.kind!r} line is out of place")

    def _add_message(self, event: Asked) -> None:
        self.asked = event
        self.said.setdefault(len(self.turns), []).append(event.text)
        if self.turns:
            self.turns[-1].advice = self.turns[-1].advice or ""
        self.idle = 0
        self._since_progress.clear()

    def _add_turn(self, event: Replied) -> None:
        reply = event.reply
        flaw = flaw_of(reply, has_tools=bool(self.start.tools))
        message, calls = repair(reply.message, self._call_ids)
        if flaw == "declined":
            # What a filter stopped halfway is not to be acted on.
            message, calls = {"role": "assistant", "content": "(withheld reply)"}, []
        problem = explained(reply, flaw) if flaw else ""
        self.turns.append(
            Turn(message | reply.origin, text_of(reply.message), calls, flaw, problem)
        )
        self.shown.update(event.shown)
        self.totals += Totals.of(reply)
        self.idle = 0 if calls else self.idle + 1
        if reply.usage.prompt_tokens and event.estimate:
            self.token_ratio = reply.usage.prompt_tokens / event.estimate

    def _count_repeats(self, turn: Turn) -> None:
        marks = set()
        for index, call in enumerate(turn.calls):
            result = turn.results[index]
            pair = [call.name, call.arguments, result.text, result.images]
            marks.add(hashlib.sha256(json.dumps(pair, sort_keys=True).encode()).digest())
        if not marks <= self._seen:
            self._seen |= marks
            self._since_progress.clear()
        self._since_progress.update(marks)
