"""What a container sees of the host."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from attobarn.errors import UsageError

ROOT = "/job"
# So many files or folders are mounted one by one. Each slows the start, and 2,000 stop Apptainer.
MAX_SINGLE = 64


@dataclass(frozen=True)
class Mount:
    """A host file or folder, and the absolute path that it has in the container.

    `bound` has host files that appear read-only in the folder, each over an empty one of its name.
    The folder's `emptied` files appear with nothing in them.
    """

    source: Path
    target: str
    writable: bool = False
    bound: tuple[tuple[str, str], ...] = ()
    emptied: tuple[str, ...] = ()


def check_mounts(mounts: Sequence[Mount]) -> None:
    """Refuse missing sources, and targets that are relative, repeated or nested."""
    targets: set[PurePosixPath] = set()
    for mount in mounts:
        target = PurePosixPath(mount.target)
        if target.root != "/" or ".." in target.parts or str(target) in ("/", ROOT):
            raise UsageError(
                f"Cannot mount at {mount.target!r}: give an absolute path other than / and {ROOT}."
            )
        if target in targets:
            raise UsageError(f"Two mounts have the target {target}. Give each its own.")
        targets.add(target)
        try:
            mount.source.stat()
        except OSError as error:
            raise UsageError(f"Cannot mount {mount.source}: {error.strerror}.") from None
    for target in targets:
        if outer := targets.intersection(target.parents):
            raise UsageError(f"The mount {target} lies inside the mount {min(outer)}. Move one.")


def place(job: Path, target: str) -> Path | None:
    """Where a container path lies in `job`, the host folder that stands for /job."""
    path = PurePosixPath(target)
    return job / path.relative_to(ROOT) if path.is_relative_to(ROOT) else None


def overlap(first: str, second: str) -> bool:
    """Whether two container paths are the same, or one holds the other."""
    one, other = PurePosixPath(first), PurePosixPath(second)
    return one.is_relative_to(other) or other.is_relative_to(one)


def with_emptied(mounts: Sequence[Mount], scratch: Path) -> list[Mount]:
    """An empty file lies over each emptied one. It is bound there only if they are many."""
    if not (count := sum(len(mount.emptied) for mount in mounts)):
        return list(mounts)
    (empty := scratch / "empty").touch()
    if count <= MAX_SINGLE:
        return [*mounts, *(Mount(empty, f"{m.target}/{n}") for m in mounts for n in m.emptied)]
    return [replace(m, bound=(*m.bound, *((n, str(empty)) for n in m.emptied))) for m in mounts]


def binding(mounts: Sequence[Mount], scratch: Path) -> list[str]:
    """The words that must stand before the container's command, if any mount has bound files."""
    pairs = [(f"{m.source.absolute()}/{name}", source) for m in mounts for name, source in m.bound]
    if not pairs:
        return []
    (scratch / "bound.json").write_text(json.dumps(pairs))
    binder = Path(__file__).with_name("binder.py")
    return [sys.executable, "-IS", str(binder), str(scratch / "bound.json")]
