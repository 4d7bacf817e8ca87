"""The gate that every tool call passes: who must approve it, and what the model is told."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from attobarn import stopping
from attobarn.agent.output import shorten
from attobarn.agent.tools.base import Tool, ToolError, ToolResult
from attobarn.agent.tools.environment import secret_names
from attobarn.assistant.screen import Screen
from attobarn.assistant.waiting import stoppable
from attobarn.errors import AttobarnError
from attobarn.models import settings

type Mode = Literal["confirm", "yolo", "human"]
MODES: dict[Mode, str] = {
    "confirm": "asks before anything that changes something or spends allocation",
    "yolo": "never asks",
    "human": "asks before every tool call, and only a typed y approves",
}
GRACE_SECONDS = 3
MAX_RESULT = 100_000
SHORTEST_SECRET = 8
NO_TERMINAL = "there is no terminal to ask on. Run it in one, or allow everything with --yolo"


@dataclass
class Record:
    """One call, as `run --json` lists it."""

    tool: str
    arguments: dict[str, Any]
    status: Literal["done", "error", "refused", "stopped"] = "stopped"
    result: str = ""


class _Refused(ToolError):
    pass


class Gate:
    def __init__(
        self, mode: Mode, screen: Screen, is_private: Callable[[str, dict[str, Any]], bool]
    ) -> None:
        """`is_private` picks the read-only calls that need approval all the same."""
        self.mode = mode
        self.records: list[Record] = []
        self._screen = screen
        self._is_private = is_private
        self._one_at_a_time = threading.Lock()
        known = settings.variables()
        values = {known.get(name, "") for name in secret_names()}
        self._secrets = sorted((v for v in values if len(v) >= SHORTEST_SECRET), key=len)

    def guard(self, tool: Tool) -> Tool:
        # A question may be put only from the loop's own thread, not from calls side by side.
        side_by_side = tool.read_only and self.mode == "yolo"
        function = partial(self._call, tool)
        return replace(tool, function=function, parameters=None, read_only=side_by_side)

    def allows_server(self, command: str) -> bool:
        """Whether a program that the working folder names may be started."""
        self._screen.calling("an MCP server", command)
        try:
            self._approve("this server")
        except _Refused as refusal:
            self._screen.answered(str(refusal))
            return False
        return True

    def _call(self, tool: Tool, /, **arguments: Any) -> ToolResult:
        stopping.pause()
        self.records.append(record := Record(tool.name, arguments))
        try:
            with self._one_at_a_time:
                self._screen.calling(tool.name, tool.describe(arguments))
                harmless = tool.read_only and not self._is_private(tool.name, arguments)
                self._approve(tool.name, harmless=harmless)
            result = stoppable(partial(tool.run, arguments), GRACE_SECONDS)
            record.status = "done"
        except (Exception, SystemExit) as error:  # A tool's bug must not end the chat.
            kind = "" if isinstance(error, AttobarnError) else f"{type(error).__name__}: "
            record.status = "refused" if isinstance(error, _Refused) else "error"
            result = ToolResult(f"Error: {kind}{error}")
        text = result.text
        for secret in reversed(self._secrets):
            text = text.replace(secret, "[key]")
        record.result = shorten(text, MAX_RESULT)
        self._screen.answered(record.result)
        return ToolResult(record.result, result.images)

    def _approve(self, name: str, *, harmless: bool = False) -> None:
        while self.mode == "human" or (self.mode == "confirm" and not harmless):
            if not self._screen.attended:
                raise _Refused(f"Not run: it needs the user's approval, but {NO_TERMINAL}.")
            approves = "Enter" if self.mode == "confirm" else "y"
            answer = self._screen.prompt(
                f"Run {name}? {approves} approves; n or a reason refuses; yolo stops asking."
            ).strip()
            word = answer.lower()
            if word in ("yolo", "/mode yolo"):
                self.mode = "yolo"
            elif word in ("y", "yes") or (not word and self.mode == "confirm"):
                return
            elif word:
                reason = "" if word in ("n", "no") else f" They said: {answer}"
                raise _Refused(f"Not run: the user refused.{reason}")
