"""read_file: numbered lines of a file inside a registered codebase, and of no other."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.index.errors import nearest
from attobarn.index.languages import decode
from attobarn.index.places import expand
from attobarn.index.queries.results import Result
from attobarn.index.registry import Codebase

MAX_LINES = 1000
MAX_LINE_LENGTH = 2000
MAX_CHARACTERS = 200_000
MAX_BYTES = 64 * 2**20


def places_of(codebases: Sequence[Codebase], path: str) -> list[tuple[Codebase, Path]]:
    """The codebases that the path lies in once links are resolved, with its place in each."""
    found = []
    for codebase in codebases:
        root = Path(os.path.realpath(codebase.root))
        if (real := Path(os.path.realpath(root / expand(path)))).is_relative_to(root):
            found.append((codebase, real.relative_to(root)))
    if not found:
        raise AttobarnError(f"outside every registered codebase: {path}")
    return found


def text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AttobarnError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB; search it")
        text = decode(path.read_bytes())
    except OSError as error:
        raise AttobarnError(f"cannot read {path}: {error.strerror}") from None
    if "\0" in text[:8192]:
        raise AttobarnError(f"not a text file: {path}")
    return text


def missing(path: str, known: Iterable[str]) -> AttobarnError:
    """Names the files with the same name elsewhere, or else with a similar one."""
    name = path.rstrip("/").rpartition("/")[2]
    by_name = {each.rpartition("/")[2]: each for each in sorted(known, reverse=True)}
    hint = f"; did you mean {by_name[name]!r}?" if name in by_name else nearest(name, by_name)
    return AttobarnError(f"not a file: {path}{hint}")


def excerpt(codebase: Codebase, relative: Path, text: str, first: int, count: int) -> Result:
    lines = text.removesuffix("\n").split("\n") if text else []
    content, size = [], 0
    for number, line in enumerate(lines[first - 1 : first - 1 + min(count, MAX_LINES)], first):
        if size > MAX_CHARACTERS:
            break
        if (extra := len(line) - MAX_LINE_LENGTH) > 0:
            line = f"{line[:MAX_LINE_LENGTH]} [cut: {extra} more characters]"
        content.append(f"{number}: {line}")
        size += len(line)
    result = {
        "codebase": codebase.id,
        "rel_path": str(relative),
        "offset": first,
        "total_lines": len(lines),
        "content": content,
    }
    if (rest := first + len(content)) <= len(lines):
        result["more"] = f"The file goes on. Use offset={rest} for the next lines."
    return result
