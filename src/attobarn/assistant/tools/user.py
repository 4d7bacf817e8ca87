"""Asking the user, and remembering them in USER.md."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.assistant.screen import Screen
from attobarn.files import read_text, write_atomic
from attobarn.models.settings import config_folder

MAX_BYTES = 2**20

Heading = Literal["Preferences", "Goals", "Projects", "Expertise", "Interests", "Constraints"]
Note = Annotated[str, Field(min_length=1, max_length=500, description="One short sentence.")]


def question_tool(screen: Screen) -> Tool:
    def ask_user(question: str) -> str:
        """Ask the user for something that you need and cannot find out yourself."""
        if not screen.attended:
            raise ToolError(
                "Nobody is there. State what you assume, or end by saying what you need."
            )
        return screen.prompt(question).strip() or "The user gave no answer."

    return tool(ask_user)


def profile_path() -> Path:
    return config_folder() / "USER.md"


def user_profile() -> str:
    """The user's USER.md; until there is one, the one that hepagent kept."""
    for path in (profile_path(), Path.home() / ".hepagent" / "USER.md"):
        if path.is_file():
            return read_text(path, MAX_BYTES).strip()
    return ""


def _line(observation: str) -> str:
    return f"- {' '.join(observation.split())}"


def update_user_profile(category: Heading, observation: Note) -> str:
    """Remember a lasting fact about the user, for later chats. Never a key or a password."""
    lines, new = (user_profile() or "# User").split("\n"), _line(observation)
    if new in lines:
        return "That is known already."
    heading = re.compile(rf"#+\s*{category}\s*", re.IGNORECASE)
    start = next((n for n, line in enumerate(lines) if heading.fullmatch(line)), None)
    if start is None:
        lines += ["", f"## {category}", new]
    else:
        end = next((n for n in range(start + 1, len(lines)) if lines[n][:1] == "#"), len(lines))
        while not lines[end - 1].strip():
            end -= 1
        lines.insert(end, new)
    write_atomic(profile_path().resolve(), "\n".join(lines) + "\n", mode=0o600)
    return f"Noted in {profile_path()}."


def memory_tool() -> Tool:
    def preview(category: str, observation: str) -> str:
        return f"{profile_path()}, under {category}:\n{_line(observation)}"

    return tool(update_user_profile, preview=preview)
