"""Choosing an agent's tools from all that this machine offers, and what it is told besides."""

import codecs
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import cached_property

from attobarn.agent import project
from attobarn.agent.skills import Skill, find_skills, skills_prompt
from attobarn.agent.tools.base import Tool
from attobarn.agent.tools.toolbox import open_tools
from attobarn.assistant.agents import Profile
from attobarn.assistant.modes import Gate
from attobarn.assistant.screen import Screen
from attobarn.assistant.tools.analyses import analysis_tools
from attobarn.assistant.tools.specialists import specialists_tool
from attobarn.assistant.tools.user import memory_tool, question_tool, user_profile
from attobarn.assistant.tools.worktrees import worktree_tool
from attobarn.assistant.waiting import abandoned
from attobarn.assistant.workplace import Workplace
from attobarn.files import suggest
from attobarn.models import Reply, Request


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


class Toolbox:
    def __init__(
        self, place: Workplace, gate: Gate, screen: Screen, consult: Callable[[Request], Reply]
    ) -> None:
        self._place = place
        self._gate = gate
        self._screen = screen
        self._consult = consult
        self._held = ExitStack()
        self._others: list[Tool] | None = None
        self._warned: set[str] = set()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    @cached_property
    def skills(self) -> list[Skill]:
        return find_skills(self._place.folder, self.warn)

    def warn(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._screen.note(line)

    def tools(self, profile: Profile, model: str) -> list[Tool]:
        """Each behind the gate, but for the question to the user."""
        asking = question_tool(self._screen)
        offered = self._offered(model, asking.name) if profile.tools else []
        names = [asking.name, *(tool.name for tool in offered)]
        for pattern in () if self._place.confined else profile.tools:
            if not any(_matches(name, [pattern]) for name in names):
                self.warn(f"{profile.path}: no tool here is {pattern!r}{suggest(pattern, names)}")
        chosen = (
            tool
            for tool in offered
            if _matches(tool.name, profile.tools) and not _matches(tool.name, profile.without)
        )
        return [*map(self._gate.guard, chosen), asking]

    def for_user(self, name: str, /, **arguments: str) -> str:
        """Use the shell or a file tool at the user's own word."""
        tools = {tool.name: tool for tool in self._place.tools(self._show_output)}
        return self._gate.for_user(tools[name], **arguments)

    def knowledge(self, tools: list[Tool]) -> list[str]:
        """The sections on skills, the project and the user."""
        can_load = any(tool.name == "load_skill" for tool in tools)
        about = user_profile()
        sections = [
            skills_prompt(self.skills) if can_load else "",
            project.instructions(self._place.folder, self.warn),
            about and f"# What is known of the user\n\n{about}",
        ]
        return list(filter(None, sections))

    def close(self) -> None:
        self._held.close()

    def _offered(self, model: str, asking: str) -> list[Tool]:
        place = self._place
        own = [*place.tools(self._show_output), specialists_tool(self._consult)]
        if not place.confined:
            own += [memory_tool(), worktree_tool(place.shell, place.folder)]
            own += analysis_tools(place.folder, model)
        if self._others is None:
            opening = open_tools(
                place.folder,
                self.skills,
                allow=self._gate.allows_server,
                warn=self.warn,
                confined=place.confined,
                taken=[asking, *(tool.name for tool in own)],
            )
            self._others = self._held.enter_context(opening)
        # These run outside the container, so a confined agent gets only those that change nothing.
        return [*own, *(tool for tool in self._others if tool.read_only or not place.confined)]

    def _show_output(self, chunk: bytes) -> None:
        if not abandoned():
            self._screen.piece("output", self._decoder.decode(chunk[-8000:]))
