"""What the folder in which an agent starts has to say to it."""

import os
from collections.abc import Callable
from pathlib import Path

from attobarn.agent.output import shorten
from attobarn.errors import UsageError
from attobarn.files import read_text

FILE = "AGENTS.md"
MAX_INSTRUCTIONS = 32000
TRUST_VARIABLE = "ATTOBARN_TRUST"

Warn = Callable[[str], None]


def project_paths(cwd: Path, name: str, warn: Warn) -> list[Path]:
    """Each trusted `name` from `cwd` up to the top of its git repository, nearest first.

    On a shared file system anyone may have put one there, so another user's needs ATTOBARN_TRUST.
    """
    cwd = cwd.resolve()
    folders = [cwd, *cwd.parents]
    top = next((n for n, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)  # noqa: PTH110
    listed = [Path(p).resolve() for p in os.environ.get(TRUST_VARIABLE, "").split(os.pathsep) if p]
    found = []
    for folder in folders[: top + 1]:
        try:
            owner = (folder / name).lstat().st_uid
        except OSError:
            continue
        if owner in (0, os.getuid()) or any(map(folder.is_relative_to, listed)):
            found.append(folder / name)
        else:
            cure = f"To use it, set {TRUST_VARIABLE}={folder}"
            warn(f"{folder / name} belongs to another user, so it is left out. {cure}")
    return found


def read_instructions(path: Path, warn: Warn) -> str:
    """The text of an AGENTS.md, or nothing."""
    try:
        # A link in a cloned repository could otherwise send any of the user's files to a model.
        if not path.resolve().is_relative_to(path.parent.resolve()):
            raise UsageError(f"{path} is a link out of its folder, so it is left out.")
        text = read_text(path).strip()
    except UsageError as error:
        warn(str(error))
        return ""
    if len(text) > MAX_INSTRUCTIONS:
        warn(f"{path} is cut to the limit of {MAX_INSTRUCTIONS} characters.")
    return shorten(text, MAX_INSTRUCTIONS)


def instruction_files(cwd: Path, warn: Warn) -> dict[Path, str]:
    """Each AGENTS.md with its text, the nearest last."""
    paths = reversed(project_paths(cwd, FILE, warn))
    return {path: text for path in paths if (text := read_instructions(path, warn))}


def instructions(cwd: Path, warn: Warn) -> str:
    """The prompt's section with each AGENTS.md, or nothing."""
    parts = [f"## {path}\n\n{text}" for path, text in instruction_files(cwd, warn).items()]
    heading = "# The project's instructions\n\nWhere these files disagree, the later one wins."
    return "\n\n".join([heading, *parts]) if parts else ""
