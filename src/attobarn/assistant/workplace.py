"""Where an agent's commands run: the user's own shell, or a container around the working folder."""

import glob
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from attobarn.agent.tools.base import Tool
from attobarn.agent.tools.environment import MARK, agent_environment
from attobarn.agent.tools.files import Files
from attobarn.agent.tools.shell import SPILL_TARGET, sandbox_tools
from attobarn.assistant.changes import Changes
from attobarn.assistant.chats import state_folder
from attobarn.assistant.shell import LastingShell
from attobarn.errors import UsageError
from attobarn.models.settings import config_folder
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.images import borrow_system
from attobarn.sandbox.local import LocalShell
from attobarn.sandbox.runner import Runner

WORK = f"{ROOT}/work"
NOT_HIDDEN = {".agents", ".worktrees", ".github", ".gitignore"}
STORE = f"{ROOT}/shell"
MAX_MATCHES = 1000
BASH = (
    "Run a command in bash; get its output and exit status. `cd`, variables and `module load` last "
    "between calls, and the file tools follow `cd`. Background jobs end. There is no terminal."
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
        self._store = (scratch / "shell").resolve()
        self._store.mkdir()
        self.shell: Runner = (
            self._container(confinement)
            if confinement
            else LocalShell(self.folder, agent_environment())
        )
        self._start = WORK if confinement else str(self.folder)
        seen_as = STORE if confinement else str(self._store)
        self._lasting = LastingShell(self.shell, self._start, self._store, seen_as)
        self._files = Files(self.shell, self._locate)
        self.changes = Changes(self._files)

    @property
    def moved_to(self) -> str:
        """The shell's folder, if a `cd` has taken it out of the working folder."""
        return "" if self._lasting.folder == self._start else self._lasting.folder

    def _locate(self, path: str) -> str:
        return os.path.join(self.moved_to, path)  # noqa: PTH118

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
        mounts += [Mount(self._store, STORE, writable=True)]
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
            self._lasting,
            spill=self._spill,
            timeout=self.timeout,
            spill_target=SPILL_TARGET if self.confined else str(self._spill),
            watch=watch,
            files=self._files,
            writing=self.changes.writing,
        )

        def run(command: str) -> str:
            result = bash.run({"command": command}).text
            return f"{result}\n[in {self.moved_to}]" if self.moved_to else result

        schema = bash.schema | {"function": bash.schema["function"] | {"description": BASH}}
        return [replace(bash, schema=schema, function=run), *others]

    def has_file(self, path: str) -> bool:
        return not self.shell.capture(f"test -f {shlex.quote(self._locate(path))}")[0].status

    def is_private(self, name: str, arguments: dict[str, Any]) -> bool:
        """Whether a call reads a file that is hidden, or outside the working folder."""
        if self.confined or name not in ("read_file", "view_image"):
            return False
        return any(map(self._is_private, [arguments["path"], *arguments.get("more", ())]))

    def may_name_private(self, argument: str) -> bool:
        """Whether a command's argument, an option's value or a match of either is such a file."""
        if self.confined:
            return False
        for given in {argument, re.sub(r"^-\w|^[^=]*=", "", argument)}:
            if given.startswith("~") or self._is_private(given):
                return True
            found = glob.iglob(given.replace("[", "[[]"), root_dir=self.folder / self.moved_to)  # noqa: PTH207
            matches = list(islice(found, MAX_MATCHES))
            # A file named like an option would be taken for one.
            if len(matches) == MAX_MATCHES or any(
                self._is_private(each) or each.startswith("-") for each in matches
            ):
                return True
        return False

    def _is_private(self, given: str) -> bool:
        path = (self.folder / self._locate(given)).resolve()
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
