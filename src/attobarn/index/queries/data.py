"""data_files, and the key paths of a codebase's JSON, YAML and TOML files."""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from attobarn.index.queries.results import Result
from attobarn.index.resolve.names import Names
from attobarn.index.store.schema import File

MAX_TOP_KEYS = 50

type Keys = tuple[str, ...]


class DataFile(NamedTuple):
    file: File
    size: int
    stored: bool
    truncated: bool
    paths: list[tuple[Keys, list[str], list[Any]]]  # Each with its types and values.


def split_keys(path: str | None) -> Keys:
    return tuple(part for part in (path or "").split("/") if part)


def starts_with(keys: Sequence[str], prefix: Sequence[str]) -> bool:
    """`*`, on either side, stands for any one key."""
    pairs = zip(keys, prefix, strict=False)
    return len(keys) >= len(prefix) and all(a == b or "*" in (a, b) for a, b in pairs)


def data_in(names: Names) -> Iterator[DataFile]:
    columns = "size, text IS NOT NULL, truncated, paths"
    for file, (size, stored, cut, text) in names.by_path("data", columns):
        paths = [(tuple(keys), types, values) for keys, types, values in json.loads(text)]
        yield DataFile(file, size, bool(stored), bool(cut), paths)


def data_files(names: Names, glob: str | None, has_key: str | None) -> Iterator[Result]:
    wanted = split_keys(has_key)
    for data in data_in(names):
        path = data.file.path
        spellings = (path, f"/{path}", path.rpartition("/")[2])
        if glob and not any(fnmatchcase(each, glob) for each in spellings):
            continue
        if wanted and not any(starts_with(keys, wanted) for keys, _, _ in data.paths):
            continue
        top = [keys[0] for keys, _, _ in data.paths if len(keys) == 1]
        result = {
            "codebase": names.codebase.id,
            "path": names.path(data.file),
            "rel_path": path,
            "format": data.file.language,
            "size": data.size,
            "stored": data.stored,
            "top_keys": top[:MAX_TOP_KEYS],
        }
        if data.truncated or len(top) > MAX_TOP_KEYS:
            result |= {"truncated": True, "more": "Cut: not every key is listed. Use read_file."}
        yield result | ({"problem": data.file.problem} if data.file.problem else {})
