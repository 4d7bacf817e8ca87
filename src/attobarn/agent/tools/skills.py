"""Loading a skill, reading its files, and adding to its logbook."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Annotated

import platformdirs
from pydantic import Field

from attobarn.agent.output import shorten
from attobarn.agent.skills import LOGBOOK, MAX_FILE_BYTES, Skill
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.files import read_text, suggest

MAX_TEXT = 40000
MAX_LOGBOOK = 8000

Line = Annotated[str, Field(max_length=1000)]


def logbook_of(name: str) -> Path:
    """The user's own, since a skill's folder may be shared or read-only."""
    return platformdirs.user_data_path("attobarn") / "logbooks" / f"{name}.md"


def skill_tools(skills: Sequence[Skill]) -> list[Tool]:
    by_name = {skill.name: skill for skill in skills}

    def named(name: str) -> Skill:
        if name not in by_name:
            raise ToolError(f"There is no skill {name!r}{suggest(name, list(by_name))}")
        return by_name[name]

    def load_skill(name: str) -> str:
        """Get a skill's instructions, the names of its other files, and its logbook."""
        skill = named(name)
        parts = [shorten(skill.text(str(skill.folder)), MAX_TEXT)]
        if files := skill.files():
            parts.append(f"Files for read_skill_file, in {skill.folder}: {', '.join(files)}")
        for logbook in (skill.file(LOGBOOK), logbook_of(name)):
            if logbook and logbook.exists():
                parts.append(f"Lessons from earlier use:\n{read_text(logbook)[-MAX_LOGBOOK:]}")
        return "\n\n".join(parts)

    def read_skill_file(name: str, path: str) -> str:
        """Read one of a skill's files, by its path in the skill's folder."""
        skill = named(name)
        if "\0" in path or not (file := skill.file(path)):
            raise ToolError(f"{name} has no file {path!r}{suggest(path, skill.files())}")
        return shorten(read_text(file, MAX_FILE_BYTES), MAX_TEXT) or "[The file is empty.]"

    def update_logbook(name: str, observation: Line, correction: Line = "") -> str:
        """Note what surprised you in using a skill, and what worked instead. Whoever loads the
        skill later reads it."""
        path = logbook_of(named(name).name)
        path.parent.mkdir(parents=True, exist_ok=True)
        entry = f"{observation} Instead: {correction}" if correction else observation
        with path.open("a", encoding="utf-8") as logbook:
            logbook.write(f"- {date.today()}: {' '.join(entry.split())}\n")
        return f"Noted in {path}."

    reading = [tool(load_skill, read_only=True), tool(read_skill_file, read_only=True)]
    return [*reading, tool(update_logbook)]
