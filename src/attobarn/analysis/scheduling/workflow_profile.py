"""Snakemake profiles: where an analysis' steps run, and with what resources."""

import asyncio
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
    file: Path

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
        try:
            return _first_attempt(self.file, rule)
        except Exception as error:  # A resource may be any expression of Python.
            raise UsageError(
                f"Snakemake cannot read the resources in {self.file}: {error}"
            ) from None


def _first_attempt(file: Path, rule: str) -> dict[str, object]:
    from snakemake.cli import parse_set_resources  # noqa: PLC0415
    from snakemake.iocontainers import InputFiles, Wildcards  # noqa: PLC0415
    from snakemake.profiles import ProfileConfigFileParser  # noqa: PLC0415
    from snakemake.resources import Resources  # noqa: PLC0415

    with file.open(encoding="utf-8") as stream:
        options = ProfileConfigFileParser().parse(stream)

    def listed(option: str) -> list[str]:
        value = options.get(option, [])
        return [value] if isinstance(value, str) else value

    resources = Resources.parse(listed("default-resources"), allow_expressions=True)
    resources.update(parse_set_resources(listed("set-resources")).get(rule, {}))
    given = {"input": InputFiles(), "attempt": 1, "threads": 1, "rulename": rule}
    return {
        name: resource.evaluate(Wildcards(), async_run=asyncio.run, **given).value
        for name, resource in resources.items()
    }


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
                return WorkflowProfile(folder.absolute(), settings, (folder / file).absolute())
    if name in SCHEDULERS:
        general = find_profile("queue", root)
        return WorkflowProfile(general.folder, general.settings | {"executor": name}, general.file)
    raise UsageError(f"There is no profile or profile folder {name!r}{suggest(name, _names())}")
