"""Where a campaign keeps what."""

import os
import shutil
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from attobarn.campaign.config import Config
from attobarn.errors import UsageError
from attobarn.files import load, suggest

SITE_VARIABLE = "ATTOBARN_SITE"
VIEWS = ("results.jsonl", "LOGBOOK.md", "JOURNAL.md")
EXAMPLE, SKELETON = (Path(__file__).with_name(name) for name in ("example", "skeleton"))


@dataclass
class Campaign:
    """`shared/sites/SITE` is written at that site alone, so copying it loses nothing."""

    root: Path
    config: Config
    config_path: Path

    @classmethod
    def open(cls, root: Path, config_name: str = "config.json") -> "Campaign":
        path = root.resolve() / config_name
        if not path.is_file():
            raise UsageError(
                f"{root.resolve()} has no {config_name}. Go to a campaign's folder, name one with "
                "--dir, or make one with `attobarn campaign init DIR`."
            )
        return cls(root.resolve(), load(path, Config), path)

    @cached_property
    def shared(self) -> Path:
        return self.root / Path(self.config.shared).expanduser()

    @cached_property
    def site(self) -> Path:
        """The part of the shared folder that this machine writes."""
        name, sites = os.environ.get(SITE_VARIABLE, ""), list(self.config.sites)
        if sites and name not in sites:
            raise UsageError(f"Set {SITE_VARIABLE} to this machine's site{suggest(name, sites)}")
        return self.shared / "sites" / (name if sites else "main")

    def sites(self) -> list[Path]:
        return sorted(path for path in self.shared.glob("sites/*") if path.is_dir())

    def share_with_group(self) -> None:
        """If the shared folder is a group's to write, so is all that this process makes in it."""
        if self.shared.is_dir() and self.shared.stat().st_mode & stat.S_IWGRP:
            os.umask(os.umask(0o077) & ~stat.S_IRWXG)

    def prepare(self) -> None:
        """Make this site's folder, unless another program's files would be overwritten."""
        foreign = [name for name in VIEWS if (self.shared / name).exists()]
        if foreign and not self.sites():
            raise UsageError(
                f"{self.shared} already holds {', '.join(foreign)}, which attobarn would replace. "
                'Move them, or name another folder under "shared" in config.json.'
            )
        self.site.mkdir(parents=True, exist_ok=True)


def create(root: Path, source: Path) -> list[str]:
    """Copy a shipped folder, and return the names of its files. Nothing is overwritten."""
    entries = sorted(path for path in source.iterdir() if path.name != "__pycache__")
    if taken := [path.name for path in entries if (root / path.name).exists()]:
        raise UsageError(f"{root} already has {', '.join(taken)}. Move that, or choose another.")
    root.mkdir(parents=True, exist_ok=True)
    for path in entries:
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, root / path.name)
    return [path.name for path in entries]
