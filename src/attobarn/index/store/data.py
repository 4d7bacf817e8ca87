"""The key paths of a JSON, YAML or TOML file."""

import json
from collections import deque
from typing import Any

FORMATS = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}
MAX_BYTES = 2_000_000
MAX_STORED_BYTES = 64_000
MAX_PATHS = 5000
MAX_DEPTH = 32
MAX_NODES = 200_000
MAX_VALUES = 5
MAX_VALUE_LENGTH = 80

# Each path of keys, with the types and the first few values that are found there.
type KeyPaths = dict[tuple[str, ...], tuple[list[str], list[Any]]]


def key_paths(text: str, suffix: str) -> tuple[KeyPaths, bool]:
    """The paths, shallow ones first, and whether some were left out. `*` is a list's element."""
    paths: KeyPaths = {}
    queue: deque[tuple[tuple[str, ...], Any]] = deque(((), top) for top in _parse(text, suffix))
    truncated, nodes = False, 0
    while queue:
        path, value = queue.popleft()
        if path not in paths and len(paths) >= MAX_PATHS:
            truncated = True
            continue
        if path:
            types, values = paths.setdefault(path, ([], []))
            if type(value).__name__ not in types:
                types.append(type(value).__name__)
        if isinstance(value, dict | list):
            nodes += len(value)  # YAML's aliases can make a small file a vast tree.
            if len(path) >= MAX_DEPTH or nodes > MAX_NODES:
                truncated = True
            elif isinstance(value, dict):
                queue.extend(((*path, str(key)), item) for key, item in value.items())
            else:
                queue.extend(((*path, "*"), item) for item in value)
        elif path and len(values) < MAX_VALUES and (shown := _shown(value)) not in values:
            values.append(shown)
    return paths, truncated


def _parse(text: str, suffix: str) -> list[Any]:
    if FORMATS[suffix] == "json":
        return [json.loads(text)]
    if FORMATS[suffix] == "toml":
        import tomllib  # noqa: PLC0415

        return [tomllib.loads(text)]
    import yaml  # noqa: PLC0415

    class Loader(yaml.CSafeLoader):
        """Reads what stands behind a program's own tags, and keeps `on` and `y` as keys."""

        def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
            self.flatten_mapping(node)
            return {str(key.value): self.construct_object(item, deep) for key, item in node.value}

    def untagged(loader: Loader, _: str, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return loader.construct_mapping(node)
        return (
            loader.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value
        )

    Loader.add_multi_constructor("", untagged)
    depth = 0
    for event in yaml.parse(text, Loader):  # The C loader crashes on very deep nesting.
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > 10 * MAX_DEPTH:
            raise ValueError("it is nested too deeply")
    return list(yaml.load_all(text, Loader))


def _shown(value: Any) -> Any:
    """A value that any reader of JSON takes: no NaN, no date, no lone surrogate."""
    if value is None or (isinstance(value, int | float) and abs(value) < 1e300):
        return value
    return str(value)[:MAX_VALUE_LENGTH].encode(errors="replace").decode()
