"""The gate that every tool call passes: who must approve it, and what the model is told."""

import threading
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from attobarn import stopping
from attobarn.agent.output import shorten
from attobarn.agent.tools.base import Tool, ToolError, ToolResult
from attobarn.agent.tools.environment import secret_values
from attobarn.assistant.allowances import Allowances, Scope
from attobarn.assistant.screen import Screen
from attobarn.assistant.waiting import stoppable
from attobarn.assistant.workplace import Workplace
from attobarn.errors import AttobarnError

type Mode = Literal["confirm", "yolo", "human"]
MODES: dict[Mode, str] = {
    "confirm": "asks before anything that changes something or spends allocation",
    "yolo": "never asks",
    "human": "asks before every tool call, and only a typed y approves",
}
SCOPES: dict[str, Scope] = {"a": "chat", "p": "project"}
GRACE_SECONDS = 3
MAX_RESULT = 100_000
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
    def __init__(self, mode: Mode, screen: Screen, place: Workplace) -> None:
        self.mode = mode
        self.records: list[Record] = []
        self._screen = screen
        self._place = place
        self.allowances = Allowances(place, screen.note)
        self._one_at_a_time = threading.Lock()
        self._secrets = secret_values()

    def guard(self, tool: Tool) -> Tool:
        # A question may be put only from the loop's own thread, not from calls side by side.
        side_by_side = tool.read_only and self.mode == "yolo"
        function = partial(self._call, tool, False)
        return replace(tool, function=function, parameters=None, read_only=side_by_side)

    def for_user(self, tool: Tool, /, **arguments: Any) -> str:
        """Make a call that the user typed. It needs no approval, but keys are still hidden."""
        return self._call(tool, True, **arguments).text

    def keyless(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text

    def allows_server(self, command: str) -> bool:
        """Whether a program that the working folder names may be started."""
        self._screen.calling("an MCP server", command)
        try:
            self._approve("this server")
        except _Refused as refusal:
            self._screen.answered(str(refusal))
            return False
        return True

    def _call(self, tool: Tool, typed: bool, /, **arguments: Any) -> ToolResult:
        stopping.pause()
        self.records.append(record := Record(tool.name, arguments))
        try:
            with self._one_at_a_time:
                self._screen.calling(tool.name, self.keyless(tool.describe(arguments)))
                command = arguments["command"] if tool.name == "bash" else ""
                reads = tool.read_only and not self._place.is_private(tool.name, arguments)
                if not typed:
                    self._approve(tool.name, command, harmless=reads)
            with self.allowances.guarded():
                result = stoppable(partial(tool.run, arguments), GRACE_SECONDS)
            record.status = "done"
        except (Exception, SystemExit) as error:  # A tool's bug must not end the chat.
            kind = "" if isinstance(error, AttobarnError) else f"{type(error).__name__}: "
            record.status = "refused" if isinstance(error, _Refused) else "error"
            result = ToolResult(f"Error: {kind}{error}")
        record.result = shorten(self.keyless(result.text), MAX_RESULT)
        self._screen.answered(record.result)
        return ToolResult(record.result, result.images)

    def _approve(self, name: str, command: str = "", *, harmless: bool = False) -> None:
        harmless = harmless or self.allowances.covers(command)
        while self.mode == "human" or (self.mode == "confirm" and not harmless):
            if not self._screen.attended:
                raise _Refused(f"Not run: it needs the user's approval, but {NO_TERMINAL}.")
            approves = "Enter" if self.mode == "confirm" else "y"
            where = f" in {self._place.moved_to}" if command and self._place.moved_to else ""
            question = (
                f"Run {name}{where}? {approves} approves; n or a reason refuses; yolo stops asking."
            )
            rules = self.allowances.offer(command) if self.mode == "confirm" else []
            if rules:
                listed = ", ".join(f"`{rule}`" for rule in rules)
                question += f"\na allows {listed} for this chat, and p for this project."
            answer = self._screen.prompt(question).strip()
            word = answer.lower()
            if word in ("yolo", "/mode yolo"):
                self.mode = "yolo"
            elif word in SCOPES and rules:
                self.allowances.grant(rules, SCOPES[word])
                return
            elif word in SCOPES:
                self._screen.note("This call can only be approved once, or refused.")
            elif word in ("y", "yes") or (not word and self.mode == "confirm"):
                return
            elif word:
                reason = "" if word in ("n", "no") else f" They said: {answer}"
                raise _Refused(f"Not run: the user refused.{reason}")
