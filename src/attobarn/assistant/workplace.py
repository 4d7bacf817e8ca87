"""Where an agent's commands run: the user's own shell, or a container around the working folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from attobarn.agent.tools.base import Tool
from attobarn.agent.tools.environment import MARK, agent_environment
from attobarn.agent.tools.shell import SPILL_TARGET, sandbox_tools
from attobarn.assistant.chats import state_folder
from attobarn.errors import UsageError
from attobarn.models.settings import config_folder
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.images import borrow_system
from attobarn.sandbox.local import LocalShell
from attobarn.sandbox.runner import Runner

WORK = f"{ROOT}/work"
NOT_HIDDEN = {".agents", ".worktrees", ".github", ".gitignore"}
LOCAL_BASH = (
    "Run a command in a new bash shell in the working folder; get its output and exit status. "
    "Variables, `cd` and background jobs do not last between calls. There is no terminal."
)


@dataclass(frozen=True)
class Confinement:
    """With no image, the container borrows the host's /usr. Mounts are read-only."""

    image: Path | None = None
    mounts: Sequence[Path] = ()


class Workplace:
    def __init__(
        self, folder: Path, scratch: Path, confinement: Confinement | None, timeout: float
    ) -> None:
        self.folder = folder.resolve()
        self.confined = confinement is not None
        self.timeout = timeout
        self._scratch = scratch
        self._spill = (scratch / "output").resolve()
        self._spill.mkdir()
        self.shell: Runner = (
            self._container(confinement)
            if confinement
            else LocalShell(self.folder, agent_environment())
        )

    def _container(self, confinement: Confinement) -> Sandbox:
        extra = [path.resolve() for path in confinement.mounts]
        private = (Path.home(), Path.home() / ".hepagent", config_folder(), state_folder())
        for folder in (self.folder, *extra):
            for path in private:
                if path.resolve().is_relative_to(folder):
                    raise UsageError(
                        f"--sandbox cannot show {folder}: that includes {path}, where keys or "
                        "chats may lie. Use a folder of the project's own."
                    )
        mounts = [Mount(self.folder, WORK, writable=True), Mount(self._spill, SPILL_TARGET)]
        mounts += [Mount(path, str(path)) for path in extra]
        image = confinement.image
        if image is None:
            image = self._scratch / "root"
            mounts += borrow_system(image)
            for path in extra:
                point = image / path.relative_to("/")
                point.parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    point.mkdir(exist_ok=True)
                else:
                    point.touch()
        sandbox = Sandbox(image, mounts, {MARK: "1"})
        sandbox.capture(":")  # A container that cannot start says so before a model is paid.
        return sandbox

    def tools(self, watch: Callable[[bytes], None]) -> list[Tool]:
        bash, *others = sandbox_tools(
            self.shell,
            spill=self._spill,
            timeout=self.timeout,
            spill_target=SPILL_TARGET if self.confined else str(self._spill),
            watch=watch,
        )
        if not self.confined:
            function = bash.schema["function"] | {"description": LOCAL_BASH}
            bash = replace(bash, schema=bash.schema | {"function": function})
        return [bash, *others]

    def is_private(self, name: str, arguments: dict[str, Any]) -> bool:
        """Whether a call reads a file that is hidden, or outside the working folder."""
        if self.confined or name not in ("read_file", "view_image"):
            return False
        return any(map(self._is_private, [arguments["path"], *arguments.get("more", ())]))

    def _is_private(self, given: str) -> bool:
        path = (self.folder / given).resolve()
        if not path.is_relative_to(self.folder):
            return not path.is_relative_to(self._spill)
        parts = set(path.relative_to(self.folder).parts) - NOT_HIDDEN
        return any(part.startswith(".") for part in parts)

    def describe(self) -> str:
        if self.confined:
            return (
                f"Commands run in a container with no network. The working folder is {WORK}; "
                "nothing else can be changed."
            )
        return f"The working folder is {self.folder}. Commands run as the user."
