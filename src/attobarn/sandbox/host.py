"""The engine "none": an image's programs run on the host, with no isolation."""

import re
from collections.abc import Sequence
from pathlib import Path

from attobarn.errors import UsageError
from attobarn.sandbox.mounts import ROOT, Mount, place

# /job where it starts a path, so neither /home/job nor $HOME/job nor /jobs.
JOB_PATH = re.compile(rf"(?<![\w.~*}})]){ROOT}(?![\w.-])")


def mirror(mounts: Sequence[Mount], job: Path) -> None:
    """Fill the folder `job` with links that stand for the mounts."""
    for mount in mounts:
        if link := place(job, mount.target):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(mount.source.resolve())
        elif Path(mount.target).resolve() != mount.source.resolve():
            raise UsageError(
                f"Without a container, {mount.source} cannot appear at {mount.target}. "
                f"Mount it at its own path, or below {ROOT}."
            )


def rewrite(text: str, job: Path) -> str:
    """Point the paths below /job at their mirror."""
    return JOB_PATH.sub(lambda _: str(job), text)
