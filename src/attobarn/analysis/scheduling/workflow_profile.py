"""Snakemake profiles: where an analysis' steps run, and with what resources."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attobarn.analysis.scheduling.schedulers import SCHEDULERS
from attobarn.analysis.scheduling.schedulers.base import Scheduler
from attobarn.errors import UsageError
from attobarn.files import read_data, suggest
from attobarn.resources import shipped


@dataclass(frozen=True)
class WorkflowProfile:
    folder: Path
    settings: dict[str, Any]

    @property
    def executor(self) -> str:
        return str(self.settings.get("executor") or "local")

    @property
    def scheduler(self) -> Scheduler:
        return SCHEDULERS.get(self.executor) or Scheduler(self.executor)

    def check(self) -> None:
        if problem := self.scheduler.problem():
            raise UsageError(
                f"The profile {self.folder.name} needs {problem}. "
                "Give --profile local to run on this machine."
            )

    def resources(self, rule: str) -> dict[str, object]:
        """What a rule's first attempt asks for."""
        usual = self.settings.get("default-resources") or {}
        own = (self.settings.get("set-resources") or {}).get(rule) or {}
        if not (isinstance(usual, dict) and isinstance(own, dict)):
            raise UsageError(f"In the profile {self.folder}, write resources as `name: value`.")
        return {key: _first_attempt(value) for key, value in (usual | own).items()}


def _first_attempt(value: object) -> object:
    scaled = re.fullmatch(r"(\d+)\s*\*\s*attempt|attempt\s*\*\s*(\d+)", str(value))
    return (scaled[1] or scaled[2]) if scaled else value


def is_shipped(name: str) -> bool:
    return name in _names()


def _names() -> list[str]:
    return sorted(path.name for path in shipped("profiles").iterdir() if path.is_dir())


def find_profile(name: str, root: Path) -> WorkflowProfile:
    """A profile by its name, the analysis' own copy first, by its folder, or by its scheduler."""
    for folder in (root / "profiles" / name, shipped("profiles") / name, Path(name).expanduser()):
        for file in ("config.yaml", "profile.yaml"):
            if (folder / file).is_file():
                settings = read_data(folder / file) or {}
                if not isinstance(settings, dict):
                    raise UsageError(f"{folder / file} must map Snakemake's options to values.")
                return WorkflowProfile(folder.absolute(), settings)
    if name in SCHEDULERS:
        general = find_profile("queue", root)
        return WorkflowProfile(general.folder, general.settings | {"executor": name})
    raise UsageError(f"There is no profile or profile folder {name!r}{suggest(name, _names())}")
