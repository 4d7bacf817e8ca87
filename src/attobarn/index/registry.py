"""`codebases.toml`: which source trees are indexed. People edit it, so every call reads it anew."""

import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attobarn.errors import AttobarnError
from attobarn.index.disk import read_toml, replacing
from attobarn.index.errors import NotFound, nearest, unknown
from attobarn.index.places import expand
from attobarn.locks import lock

FORMAT = 1  # Also that of a file which states none, as those of hep-index.
KEYS = ("name", "version", "path", "exclude", "added_at")
MAX_NAME_LENGTH = 100


class Codebase(NamedTuple):
    name: str
    version: str
    root: Path
    exclude: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def folder(self) -> str:
        """The name of its folder in the cache, and of the folder that it is fetched to."""
        return f"{self.name}-{self.version}".replace("/", "%2F")


def check_label(key: str, value: str) -> None:
    """Refuse a name or version that could not be part of an ID and of a folder's name."""
    if not value.strip() or not value.isprintable() or len(value.encode()) > MAX_NAME_LENGTH:
        raise AttobarnError(f"the {key} must be 1 to {MAX_NAME_LENGTH} printable characters")
    if key == "name" and "@" in value:
        raise AttobarnError(f"the name {value!r} has an @; give the version on its own")


def load(path: Path) -> list[Codebase]:
    """The registered codebases, in the file's order."""
    if not path.exists():
        return []
    document = read_toml(path)
    codebases: dict[str, Codebase] = {}
    where = str(path)
    try:
        if (version := document.get("format", FORMAT)) != FORMAT:
            raise AttobarnError(f"it has format {version!r}, and this attobarn reads {FORMAT}")
        for key in document.keys() - {"codebase", "format"}:
            raise unknown("key", key, ["codebase", "format"])
        tables = document.get("codebase", [])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise AttobarnError("each entry must start with [[codebase]], in double brackets")
        for number, table in enumerate(tables, 1):
            where = f"{path}, entry {number}"
            codebase = _entry(table, path.parent)
            if codebases.setdefault(codebase.id, codebase) != codebase:
                raise AttobarnError(f"{codebase.id} is there twice; remove one")
    except AttobarnError as error:
        raise AttobarnError(f"{where}: {error}") from None
    return list(codebases.values())


def _entry(table: dict[str, Any], folder: Path) -> Codebase:
    for key in table.keys() - set(KEYS):
        raise unknown("key", key, KEYS)
    for key in ("name", "version", "path"):
        if table.get(key, "") == "":
            raise AttobarnError(f"{key} is missing")
        if not isinstance(table[key], str):  # As a number, 3.10 would be read as 3.1.
            raise AttobarnError(f"{key} must be text; put its value in quotes")
    name, version = table["name"].strip(), table["version"].strip()
    check_label("name", name)
    check_label("version", version)
    exclude = table.get("exclude", [])
    exclude = [exclude] if isinstance(exclude, str) else exclude
    if not isinstance(exclude, list) or not all(isinstance(glob, str) for glob in exclude):
        raise AttobarnError('exclude must be a list of globs, such as ["*.root"]')
    return Codebase(name, version, folder / expand(table["path"]), tuple(exclude))


def matching(codebases: Sequence[Codebase], selector: str) -> list[Codebase]:
    """The codebase with this ID, or all versions of this name, the highest last."""
    found = [codebase for codebase in codebases if selector in (codebase.id, codebase.name)]
    if not found:
        ids = [codebase.id for codebase in codebases]
        hint = nearest(selector, ids if "@" in selector else [each.name for each in codebases])
        raise NotFound(
            f"not registered: {selector!r} (available: {', '.join(ids) or 'none'}){hint}"
        )
    return sorted(found, key=lambda codebase: version_order(codebase.version))


def version_order(version: str) -> list[tuple[int, int, str]]:
    """A key by which 1.9 < v1.10rc1 < 1.10 < 1.10.1. A tag's prefix does not count."""
    parts = re.findall(r"[0-9]+|[a-z]+", re.sub(r"^[^0-9]+(?=[0-9])", "", version.lower()))
    return [(2, int(part), "") if part.isdigit() else (0, 0, part) for part in parts] + [(1, 0, "")]


def refuse_twin(path: Path, codebase: Codebase) -> None:
    for other in load(path):
        if other.id == codebase.id:
            raise AttobarnError(f"already registered: {codebase.id}")
        if other.folder == codebase.folder:
            raise AttobarnError(f"{codebase.id} would share a folder with {other.id}; rename it")


def add(path: Path, codebase: Codebase) -> None:
    entry: dict[str, Any] = {
        "name": codebase.name,
        "version": codebase.version,
        "path": str(codebase.root),
        "exclude": list(codebase.exclude),
        "added_at": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
    }
    with lock(path.resolve()):
        refuse_twin(path, codebase)
        old = path.read_text(encoding="utf-8-sig") if path.exists() else f"format = {FORMAT}"
        if re.search(r"(?m)^\s*codebase\s*=", old):  # An inline array cannot be added to as text.
            import tomlkit  # noqa: PLC0415

            document: Any = tomlkit.parse(old)
            document["codebase"].append(entry)
            return _write(path, tomlkit.dumps(document))
        # JSON's strings and lists are valid TOML, and this way a container needs no TOML writer.
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        _write(path, "\n".join([old.rstrip(), "", "[[codebase]]", *lines, ""]).lstrip())


def remove(path: Path, selector: str) -> list[Codebase]:
    """Take out one codebase, or every version of a name. The file's comments stay."""
    import tomlkit  # noqa: PLC0415

    matching(load(path), selector)
    with lock(path.resolve()):
        gone = matching(load(path), selector)
        document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
        tables = document["codebase"]
        for number in reversed(range(len(tables))):
            if _entry(tables[number].unwrap(), path.parent) in gone:
                del tables[number]
        _write(path, tomlkit.dumps(document))
    return gone


def _write(path: Path, text: str) -> None:
    with replacing(path.resolve()) as partial, partial.open("w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
