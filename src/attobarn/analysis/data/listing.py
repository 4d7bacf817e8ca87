"""What an entry of `files:` stands for: a file, a folder, a glob, an address or a file list."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from attobarn.analysis.data.addresses import is_address
from attobarn.analysis.data.formats import find
from attobarn.errors import UsageError
from attobarn.files import few, read_text

SNIFF_BYTES = 2**16
MOST_STEMS = 12
# A software folder may be as large as /cvmfs, so no walk goes further.
MOST_ENTRIES = 20_000
TEMPLATE = re.compile(r"\$?\{[^/]*?\}+|<[^/]*?>|\$\w+|%\(\w+\)[sd]|%\d*[sd]")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            yield number, line


def file_list(entry: str, base: Path) -> Path | None:
    """The file that this entry names, if it lists other entries."""
    if is_address(entry) or not entry.lower().endswith((".list", ".txt")):
        return None
    path = base / Path(entry).expanduser()
    if not os.access(path, os.R_OK) or not path.is_file():
        return None
    if path.suffix.lower() == ".list":
        return path
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        _, first = next(_lines(stream.read(SNIFF_BYTES)), (0, ""))
    # Any other text file is a sample's own file, such as a table of cross-sections.
    one_word = len(first.split()) == 1 and "," not in first
    named = first and (os.path.lexists(path.parent / first) or (one_word and find(first)))
    return path if named or (one_word and is_address(first)) else None


def expand(entry: str, base: Path) -> list[Path | str]:
    """The files, as paths, and the addresses, as text."""
    if not (path := file_list(entry, base)):
        return _expand(entry, base)
    found = []
    for number, line in _lines(read_text(path)):
        try:
            found += _expand(line, path.parent)
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
    if not found:
        raise UsageError(f"{path} lists no file. Write a path or a URL on each line.")
    return found


def _expand(entry: str, base: Path) -> list[Path | str]:
    if is_address(entry):
        return [entry]
    pattern = Path(os.path.expanduser(entry))  # noqa: PTH111 (it raises no error for ~nobody)
    if os.path.exists(base / pattern):  # noqa: PTH110 (nor this for a name that is too long)
        matches = [base / pattern]
    else:
        # A folder that exists is taken by its name, whatever brackets that holds.
        top = next(filter(os.path.isdir, (base / pattern).parents), base)
        rest = str((base / pattern).relative_to(top))
        names = glob.glob(rest, root_dir=top, recursive=True)  # noqa: PTH207
        matches = [top / name for name in sorted(names)]
    files: list[Path | str] = [
        Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
        for match in matches
        for path in (_visible_below(match) if match.is_dir() else [match])
        if _is_file(path)
    ]
    if not files:
        raise UsageError(f"No file found at {base / pattern}. {_cure(base / pattern)}")
    return files


def _cure(path: Path) -> str:
    missing = (part.name for part in (path, *path.parents) if not os.path.lexists(part))
    if template := TEMPLATE.search("/".join(missing)):
        return f"{template[0]} is not filled in. Write * in its place, or name each file."
    return "Correct the path. An analysis that exists has it in its analysis.yaml."


def _visible_below(folder: Path) -> list[Path]:
    """Links to folders are followed last, and none to where the walk has been, or to above it."""
    found, waiting, linked = list[Path](), [folder], list[Path]()
    seen = set(folder.resolve().parents)
    while waiting or linked:
        place = waiting.pop() if waiting else linked.pop(0)
        if place.resolve() in seen:
            continue
        seen.add(place.resolve())
        try:
            paths = sorted(path for path in place.iterdir() if not path.name.startswith("."))
        except OSError as error:
            raise UsageError(f"The folder {place} cannot be listed: {error.strerror}.") from None
        for path in paths:
            (found if not path.is_dir() else linked if path.is_symlink() else waiting).append(path)
    return sorted(found)


def _is_file(path: Path) -> bool:
    """A link to a disk that is not mounted must not make the sample smaller in silence."""
    if path.is_symlink() and not path.exists():
        raise UsageError(f"{path} is a link to {path.readlink()}, which is not there.")
    return path.is_file()


def stems(names: Collection[str]) -> str:
    """The files' names, so that a glob which took in two processes is seen to have done so.

    Where there are many, those that differ only in their numbers are counted together.
    """
    bare = [re.sub(r"\.\w+(\.(gz|bz2|xz|zst))?$", "", name) for name in names]
    if len(bare) <= MOST_STEMS:
        return ", ".join(bare)
    alike: dict[str, list[str]] = {}
    for stem in bare:
        alike.setdefault(re.sub(r"\d+", "*", stem), []).append(stem)
    told = [f"{shape} ({len(own)})" if own[1:] else own[0] for shape, own in alike.items()]
    return few(told, MOST_STEMS)


def entries_below(folder: Path) -> Iterator[os.DirEntry[str]]:
    """The topmost first. No link is followed, and what cannot be listed is passed over."""
    waiting = [str(folder)]
    for path in waiting:
        with suppress(OSError), os.scandir(path) as found:
            for entry in found:
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    waiting.append(entry.path)
                yield entry
