"""Saved chats: one journal each, in a folder that only the user can read."""

import re
import threading
import uuid
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from platformdirs import user_state_path

from attobarn.agent.events import Answered, Asked, Briefed, Consulted, Started
from attobarn.agent.journal import open_journal
from attobarn.agent.loop import Agent
from attobarn.errors import UsageError
from attobarn.models import Reply

CUT_SHORT = "Stopped before its result was known. It may have run in whole, in part or not at all."


def state_folder() -> Path:
    return user_state_path("attobarn")


def private_folder(name: str) -> Path:
    folder = state_folder() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def saved_chats() -> list[Path]:
    """The journals, oldest first."""
    return sorted(state_folder().glob("chats/*.jsonl"), key=lambda path: path.stat().st_mtime)


def first_message(path: Path) -> str:
    with path.open("rb") as lines, suppress(ValueError):
        for line in islice(lines, 1, 2):
            return Asked.model_validate_json(line).text
    return ""


def fresh_name() -> str:
    return f"repl-{uuid.uuid4().hex[:12]}"


class Chat:
    """An open conversation. One with no name is kept in memory only."""

    def __init__(self, name: str | None) -> None:
        if name is not None and not (re.fullmatch(r"\w[\w .+@:-]*", name) and len(name) <= 60):
            raise UsageError(
                f"{name!r} cannot name a chat. Use up to 60 letters, digits, spaces and _.+@:-"
            )
        self.name = name
        self._path = private_folder("chats") / f"{name}.jsonl" if name else None
        self._held = ExitStack()
        self._lock = threading.Lock()
        self.log = self._held.enter_context(open_journal(self._path))
        self.state = self.log.state
        self.settle()

    def settle(self) -> None:
        """Answer the calls that Ctrl-C or a crash left open. They are never run again."""
        for index in self.state.turns[-1].pending if self.state.turns else ():
            self.log.append(Answered(index=index, text=CUT_SHORT))

    def tell(self, text: str, agent: Agent) -> None:
        """Add the user's message, for this agent to answer."""
        schemas = [tool.schema for tool in agent.tools]
        if not self.state.started:
            self.log.append(Started(system=agent.system, task="", tools=schemas))
        elif (self.state.start.system, self.state.start.tools) != (agent.system, schemas):
            self.log.append(Briefed(system=agent.system, tools=schemas))
        self.log.append(Asked(text=text, agent=agent.role, model=agent.model.name))

    def charge(self, reply: Reply) -> None:
        """Count a reply that a tool got, from any thread."""
        with self._lock:
            self.log.append(Consulted(reply=reply))

    def close(self) -> None:
        if self._path and not self.state.started:
            self._path.unlink(missing_ok=True)
        self._held.close()
