"""Which files of a source tree count, and whether one has changed."""

import os
import re
import time
from collections.abc import Callable, Container, Iterable, Iterator
from fnmatch import translate
from functools import cache
from pathlib import Path

from attobarn.index.languages import SUFFIXES, suffix_of

ALWAYS_EXCLUDED = ["._*", "__pycache__", "*.pyc", "node_modules", "*.o", "*.so", "*.a"]
# Ends the path of what was left out, so that a file may later take its name.
LEFT_OUT = "\t"
UNSETTLED = 0


@cache
def exclusion(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """A test of whether a relative path, or its last part, matches one of the globs.

    Hidden names are left out too, unless they are source files: .git, .venv and .env are not code.
    """
    every = [glob.removeprefix("./").rstrip("/") for glob in (*ALWAYS_EXCLUDED, *globs)]
    match = re.compile("|".join(map(translate, every))).match

    def excluded(path: str) -> bool:
        name = path.rpartition("/")[2]
        hidden = name.startswith(".") and suffix_of(name) not in SUFFIXES
        return bool(hidden or match(name) or (globs and match(path)))

    return excluded


def outputs(root: Path) -> tuple[str, ...]:
    """The folders at the top that hold a build's copies. Inside a package they are its modules."""
    return () if os.path.exists(root / "__init__.py") else ("build", "dist")  # noqa: PTH110


def stamp(status: os.stat_result) -> int:
    """A number that changes with a file. Its change time catches `cp -p` and `tar x`."""
    return (status.st_ctime_ns * 3 + status.st_mtime_ns + status.st_size) & (2**63 - 1)


def settled_stamp(status: os.stat_result) -> int:
    """The stamp to remember, or one that never matches if another write could still share it.

    File times tick every few milliseconds, and on Lustre every second.
    """
    tick = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
    return UNSETTLED if abs(time.time_ns() - status.st_ctime_ns) < tick else stamp(status)


def changed(root: Path, stamps: Iterable[tuple[str, int]]) -> list[str]:
    """The paths that are gone or have another stamp. Every query runs this loop."""
    paths = []
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for path, known in stamps:
            try:
                if stamp(os.lstat(path or ".", dir_fd=folder)) != known:
                    paths.append(path)
            except OSError:
                paths.append(path)
    finally:
        os.close(folder)
    return paths


def walk(
    root: Path, start: str, globs: tuple[str, ...], known: Container[str] = ()
) -> Iterator[tuple[str, int | str | None]]:
    """Folders with their stamps, and files with None, from `start` down.

    A folder's path ends in a slash, and the root's is empty. Folders that are `known` are named
    with None and not entered. Links are never followed: their targets are either in the tree
    anyway, or must not be read. What a user could miss comes with the reason why it is left out.
    """
    excluded = exclusion(globs)
    folders, real = [start], Path(os.path.realpath(root))
    while folders:
        folder = folders.pop()
        try:
            yield folder, settled_stamp((root / folder).stat())
            with os.scandir(root / folder) as listing:
                entries = list(listing)
        except OSError as error:
            if isinstance(error, PermissionError):
                yield folder + LEFT_OUT, str(error.strerror)
            continue
        for entry in entries:
            path = folder + entry.name
            if excluded(path):
                continue
            if not entry.name.isprintable():
                yield folder + ascii(entry.name) + LEFT_OUT, "its name is not printable text"
            elif entry.is_file(follow_symlinks=False):
                yield path, None
            elif entry.is_symlink():
                if not Path(os.path.realpath(entry.path)).is_relative_to(real):
                    yield path + LEFT_OUT, "a link out of the codebase; add its target as another"
            elif not folder and entry.is_dir() and path in outputs(root):
                yield path + LEFT_OUT, "taken for a build's output; add it as another codebase"
            elif entry.is_dir(follow_symlinks=False):
                if f"{path}/" in known:
                    yield f"{path}/", None
                else:
                    folders.append(f"{path}/")
