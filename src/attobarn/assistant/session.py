"""One user's sitting with an agent. `run`, the REPL and the TUI are three screens for it."""

import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from attobarn import stopping
from attobarn.agent.compaction import estimate
from attobarn.agent.events import Compacted
from attobarn.agent.loop import Agent, advance
from attobarn.agent.state import Totals
from attobarn.assistant.agents import PROMPTS, find_profile
from attobarn.assistant.chats import Chat, fresh_name, saved_chats
from attobarn.assistant.modes import NO_TERMINAL, Gate, Mode, Record
from attobarn.assistant.screen import Screen
from attobarn.assistant.toolbox import Toolbox
from attobarn.assistant.waiting import WatchedModel
from attobarn.assistant.workplace import Confinement, Workplace
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import suggest
from attobarn.models import DEFAULT_MODEL, Reply, Request
from attobarn.models.messages import thinking_of
from attobarn.models.settings import variables

MAX_TURNS = 40
MAX_MESSAGE = 2**22
MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|(\S*[^\s.,;:!?)]))""")
SUMMARISE = (
    "The earlier turns are about to be removed from your context. Call no tool. Write the notes "
    "that you need to go on: the goal, decisions, paths, job ids, numbers found, and what is left."
)


@dataclass(frozen=True)
class Choices:
    """What the command line says. None leaves it to the chat, the agent's file or the default."""

    usual_agent: str = "scientist"
    agent: str | None = None
    model: str | None = None
    max_turns: int | None = None
    mode: Mode = "confirm"
    chat: str | None = None
    confinement: Confinement | None = None
    timeout: float = 600
    folder: Path = field(default_factory=Path.cwd)


@dataclass
class Outcome:
    """How the work on one message ended. `problem` is empty only if it is done."""

    stop: Literal["done", "refused", "turns", "repeating", "error", "interrupted"]
    text: str = ""
    problem: str = ""
    exit_status: int = 0
    calls: list[Record] = field(default_factory=list)


class Session:
    def __init__(self, choices: Choices, screen: Screen) -> None:
        self.screen = screen
        self.folder = choices.folder
        self.chosen_turns = choices.max_turns
        self.seen_models: set[str] = set()  # for completion
        self._news: list[str] = []  # what the user did, for the model to read with the next message
        self._model: WatchedModel | None = None
        with ExitStack() as held:
            self.chat = Chat(choices.chat)
            held.callback(lambda: self.chat.close())
            last = self.chat.state.asked
            name = choices.agent or last.agent or choices.usual_agent
            self.profile = find_profile(name, self.folder, screen.note)
            usual = variables().get("ATTOBARN_MODEL", DEFAULT_MODEL)
            self.model_spec = choices.model or last.model or self.profile.model or usual
            scratch = TemporaryDirectory(prefix="attobarn-", ignore_cleanup_errors=True)
            self.workplace = place = Workplace(
                self.folder, Path(held.enter_context(scratch)), choices.confinement, choices.timeout
            )
            self.gate = Gate(choices.mode, screen, place)
            self.toolbox = held.enter_context(
                closing(Toolbox(place, self.gate, screen, self._consult))
            )
            self._held = held.pop_all()
        self._system = ""

    def close(self) -> None:
        self._held.close()

    @property
    def model(self) -> WatchedModel:
        """Connected on first use, so that the REPL opens, and /model works, with no key."""
        if self._model is None:
            self.use_model(self.model_spec)
        assert self._model
        return self._model

    @property
    def title(self) -> str:
        mode = f"{self.gate.mode}, sandbox" if self.workplace.confined else self.gate.mode
        return f"{self.profile.name} · {self.model_spec} · {mode}"

    @property
    def max_turns(self) -> int:
        return self.chosen_turns or self.profile.max_turns or MAX_TURNS

    @property
    def totals(self) -> Totals:
        return self.chat.state.totals

    def use_model(self, spec: str) -> None:
        self._model = WatchedModel(spec, self.screen, self.folder, self.chat.name or fresh_name())
        self.model_spec = self._model.name

    def use_agent(self, name: str) -> None:
        profile = find_profile(name, self.folder, self.toolbox.warn)
        if profile.model:
            self.use_model(profile.model)
        self.profile, self._system = profile, ""

    def clear(self) -> None:
        """Begin another chat. The old one stays saved."""
        self._change_chat(Chat(fresh_name() if self.chat.name else None))

    def resume(self, name: str) -> None:
        """Go on with a saved chat, with the agent and the model that it last had."""
        names = [path.stem for path in saved_chats()]
        if name not in names:
            raise UsageError(f"There is no chat {name!r}{suggest(name, names)}")
        if name == self.chat.name:
            return
        with ExitStack() as unless_done:
            chat = unless_done.enter_context(closing(Chat(name)))
            last = chat.state.asked
            self.profile = find_profile(
                last.agent or self.profile.name, self.folder, self.toolbox.warn
            )
            unless_done.pop_all()
        self.model_spec, self._model = last.model or self.model_spec, None
        self._change_chat(chat)

    def _change_chat(self, chat: Chat) -> None:
        old, self.chat = self.chat, chat
        old.close()
        self._system, self._news, self.gate.allowances.chat = "", [], []
        self.workplace.changes.forget()

    def run_command(self, command: str) -> None:
        """Run what the user typed after a `!`, in the agent's shell."""
        result = self.toolbox.for_user("bash", command=command)
        self._news.append(
            f"[Before this message, the user ran: {self.gate.keyless(command)}]\n{result}"
        )

    def undo(self) -> str:
        done = self.workplace.changes.undo()
        self._news.append(f"[Before this message, the user typed /undo]\n{done}")
        return done

    def _attached(self, typed: str) -> Iterator[str]:
        """The text of each @file. Any other word after an @, as in pasted code, is left alone."""
        for name in dict.fromkeys(quoted or bare for quoted, bare in MENTION.findall(typed)):
            path = os.path.expanduser(name)  # noqa: PTH111
            if self.workplace.has_file(path):
                yield f"[The user attached {name}]\n{self.toolbox.for_user('read_file', path=path)}"
            elif re.fullmatch(r"[\w~./ -]*[./][\w./ -]+", name):
                self.screen.note(f"@{name} is not a file, so nothing is attached for it.")

    def ask(self, text: str, typed: str | None = None) -> Outcome:
        """Work on a message until it is answered, fails or is stopped. The chat can then go on.

        If some of it came from a pipe, only the part that was `typed` can attach a file.
        """
        self.gate.records = []
        self.workplace.changes.next_message()
        try:
            with self.turn():
                outcome = self._answer(text, text if typed is None else typed)
        except KeyboardInterrupt:
            outcome = Outcome("interrupted", problem="Stopped.", exit_status=130)
        except AttobarnError as error:
            outcome = Outcome("error", problem=str(error), exit_status=error.exit_status)
        outcome.calls = self.gate.records
        return outcome

    def compact(self) -> str:
        """Replace the turns so far by the model's summary of them, and say what that saved."""
        state = self.chat.state
        if len(state.turns) - state.compaction.dropped < 2:
            return "There is nothing to compact yet."
        before = estimate(state, self.model, state.compaction)
        outcome = self.ask(SUMMARISE)
        if outcome.stop != "done":
            return f"{outcome.problem} Nothing was compacted."
        earlier = len(state.turns) - 1
        self.chat.log.append(Compacted(elided=earlier, dropped=earlier))
        after = estimate(state, self.model, state.compaction)
        return f"The context went from about {before:,} tokens to {after:,}."

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Whatever stops the work inside, the chat can go on afterwards."""
        try:
            yield
        finally:
            stopping.requested.clear()
            self.chat.settle()

    def _answer(self, text: str, typed: str) -> Outcome:
        if len(text) > MAX_MESSAGE:
            raise UsageError(f"A message is at most {MAX_MESSAGE:,} characters. Name a file.")
        agent = self._agent()
        self.chat.tell("\n\n".join([text, *self._attached(typed), *self._news]), agent)
        self._news = []
        result = advance(
            agent, self.chat.log, step="chat", before_call=stopping.pause, on_reply=self._show_reply
        )
        if result.stop == "turns":
            problem = f"Not finished after {self.max_turns} turns, the limit that --max-turn sets."
            return Outcome("turns", result.text, problem, 1)
        if result.stop != "done":
            stop: Literal["error", "repeating"] = "error" if result.problem else "repeating"
            return Outcome(
                stop, result.text, result.problem or "The model kept repeating itself.", 1
            )
        refused = [call.tool for call in self.gate.records if call.status == "refused"]
        if refused and not self.screen.attended:
            problem = f"{refused[0]} was not run: it needs approval, but {NO_TERMINAL}."
            return Outcome("refused", result.text, problem, 1)
        return Outcome("done", result.text)

    def _agent(self) -> Agent:
        model = self.model
        tools = self.toolbox.tools(self.profile, model.name)
        # Kept while the agent stays the same, since a change empties the provider's prompt cache.
        self._system = self._system or "\n\n".join(
            [
                self.profile.instructions,
                (PROMPTS / "conduct.md").read_text(encoding="utf-8").strip(),
                *self.toolbox.knowledge(tools),
                f"{self.workplace.describe()} The host is {platform.node()}. "
                f"Today is {time.strftime('%Y-%m-%d')}.",
            ]
        )
        return Agent(model, self._system, tools, self.max_turns, self.profile.name)

    def _show_reply(self, _: Totals) -> None:
        turn = self.chat.state.turns[-1]
        self.screen.replied(turn.text, thinking_of(turn.message), last=not turn.calls)

    def _consult(self, request: Request) -> Reply:
        reply = self.model.complete(request, shown=False)
        self.chat.charge(reply)
        return reply
