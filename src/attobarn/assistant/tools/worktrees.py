"""A git worktree for each feature, so that the user's checkout stays as it is."""

import shlex
from pathlib import Path
from typing import Annotated

from pydantic import Field

from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.sandbox.runner import Runner

FOLDER = ".worktrees"

Branch = Annotated[str, Field(pattern=r"^\w[\w./-]{0,99}$", description="A new branch's name.")]
Commit = Annotated[str, Field(pattern=r"^\w[\w./~^@-]{0,99}$", description="Where it starts.")]


def worktree_tool(shell: Runner, folder: Path) -> Tool:
    def place(branch: str) -> str:
        return f"{FOLDER}/{branch.replace('/', '-')}"

    def command(branch: str, base: str) -> str:
        add = shlex.join(["git", "worktree", "add", "-b", branch, place(branch), base])
        return f"{add} &&\necho '*' > {FOLDER}/.gitignore"

    def create_worktree(branch: Branch, base: Commit = "HEAD") -> str:
        """Make a branch and a git worktree for it. List and remove worktrees with bash."""
        outcome, output = shell.capture(command(branch, base), timeout=600, limit=4000)
        if outcome.status:
            raise ToolError(f"git failed: {output.decode(errors='replace').strip()}")
        return f"The branch {branch} is checked out in {folder / place(branch)}. Work there."

    return tool(create_worktree, preview=command)
