"""config_keys: the keys that Python code reads, set against those that example files give."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from attobarn.index.queries.data import Keys, data_in, starts_with
from attobarn.index.queries.results import Result
from attobarn.index.resolve.names import Names
from attobarn.index.store.schema import File

MAX_PLACES = 3
MAX_VALUES = 5


class Use(NamedTuple):
    file: File
    base: str
    written: str
    keys: list[str]
    access: str
    default: str
    scope: str
    line: int


def uses_in(names: Names) -> list[Use]:
    rows = names.by_path("keys", "uses")
    return [Use(file, *use) for file, (text,) in rows for use in json.loads(text)]


def bases(names: Names) -> list[Result]:
    groups = defaultdict(list)
    for use in uses_in(names):
        groups[use.base].append(use)
    return [
        {
            "codebase": names.codebase.id,
            "base": base,
            "n_uses": len(uses),
            "n_key_paths": len({tuple(use.keys) for use in uses}),
            "written_as": [name for name, _ in Counter(u.written for u in uses).most_common(5)],
        }
        for base, uses in groups.items()
    ]


def data_keys(names: Names, prefix: Keys) -> list[Result]:
    return [
        {"codebase": names.codebase.id, "keys": list(keys), "data": _merged(examples)}
        for keys, examples in sorted(_examples(names, (), None).items())
        if starts_with(keys, prefix)
    ]


def code_keys(names: Names, base: str, prefix: Keys, mount: Keys | None) -> list[Result]:
    """The keys under a base. With a `mount`, also those that data files give below that path."""
    read: dict[Keys, list[Use]] = defaultdict(list)
    for use in uses_in(names):
        if use.base == base:
            read[tuple(use.keys)].append(use)
    if not read:
        return []
    given = _examples(names, mount, {keys[0] for keys in read}) if mount is not None else {}
    patterns = [keys for keys in read if "*" in keys]
    # Reading `a/b` reads `a` too.
    passed = {keys[:n] for keys in read for n in range(1, len(keys))}
    results = []
    for keys in sorted(read.keys() | given.keys()):
        if not starts_with(keys, prefix):
            continue
        uses = read.get(keys, [])
        places = (f"{u.file.path}:{u.line} ({u.scope or '<module>'})" for u in uses)
        result: Result = {
            "codebase": names.codebase.id,
            "keys": list(keys),
            "accesses": dict(Counter(use.access for use in uses)),
            "defaults": list(dict.fromkeys(use.default for use in uses if use.default)),
            "n_uses": len(uses),
            "locations": list(dict.fromkeys(places))[:MAX_PLACES],
        }
        if keys in given:
            result["data"] = _merged(given[keys])
        if mount is not None:
            via = [each for each in patterns if len(each) == len(keys) and _covers(each, keys)]
            if via and not uses:
                result["read_via"] = list(min(via, key=lambda each: each.count("*")))
            if uses and keys not in given:
                result["status"] = "pattern" if "*" in keys else "read_only"
            else:
                result["status"] = "read+set" if uses or via or keys in passed else "set_only"
        results.append(result)
    return results


def _covers(pattern: Keys, keys: Keys) -> bool:
    return all(a in ("*", b) for a, b in zip(pattern, keys, strict=True))


type Example = tuple[str, list[str], list[object]]


def _examples(names: Names, mount: Keys, tops: set[str] | None) -> dict[Keys, list[Example]]:
    """The keys below `mount`, from the files that give one of the first keys `tops` there."""
    found = defaultdict(list)
    depth = len(mount)
    for data in data_in(names):
        below = [each for each in data.paths if each[0][depth:] and starts_with(each[0], mount)]
        if tops is None or mount or any(keys[0] in tops - {"*"} for keys, _, _ in below):
            for keys, types, values in below:
                found[keys[depth:]].append((data.file.path, types, values))
    return found


def _merged(examples: Iterable[Example]) -> Result:
    paths, types, values = zip(*examples, strict=True)
    files = list(dict.fromkeys(paths))
    distinct = list({repr(v): v for each in values for v in each}.values())
    return {
        "n_files": len(files),
        "files": files[:MAX_PLACES],
        "types": sorted({name for each in types for name in each}),
        "values": distinct[:MAX_VALUES],
    }
