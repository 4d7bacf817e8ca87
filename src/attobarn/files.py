"""Reading and writing the files that hold all state."""

import difflib
import errno
import hashlib
import logging
import os
import threading
import time
import tomllib
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from attobarn.errors import UsageError

MAX_CONFIG_BYTES = 16 * 2**20
# An unfolded spectrum with the most bins allowed takes about a third of this.
MAX_RECORD_BYTES = 64 * 2**20
MAX_YAML_DEPTH = 64
MAX_YAML_VALUES = 1_000_000
WATCH_SECONDS = 0.5
SILENCE_SECONDS = 60
SPACE_SECONDS = 1800
NO_SPACE = (
    f"The disk is full. Make room on it within {SPACE_SECONDS // 60} minutes, and the work goes on."
)
# A wait for space gives one warning here, and a debug record for each further try.
SPACE_LOG = logging.getLogger("attobarn.space")


class Strict(BaseModel):
    """A record that refuses unknown keys, and names the nearest known one."""

    # Every step is a new process that uses few of the records, so they are built on first use.
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise ValueError(f"unknown key {key!r}{suggest(str(key), known)}")
        return data


def suggest(word: str, choices: list[str]) -> str:
    """The end of an error message: the nearest choice, or else all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if len(word) == 1 and (begun := [each for each in choices if each.startswith(word)])[1:]:
        return f"; did you mean one of {few(begun)}?"
    if near := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"; did you mean {by_lower[near[0]]!r}?"
    return f"; known: {few(choices, 40)}" if choices else ""


def few(names: list[str], most: int = 5) -> str:
    """The first names, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def explain(error: ValidationError) -> str:
    """A validation error on one line, with the path to each offending field."""
    parts = []
    for item in error.errors():
        where = ".".join(map(str, item["loc"]))
        message = item["msg"].removeprefix("Value error, ")
        parts.append(f"{where}: {message}" if where else message)
    return "; ".join(parts)


def write_atomic(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Write a file so that readers see the old content or the new, even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def await_space[Result](write: Callable[[], Result]) -> Result:
    """Write what has been paid for and cannot be had again, waiting out a full disk."""
    deadline = time.monotonic() + SPACE_SECONDS
    level = logging.WARNING
    while True:
        try:
            return write()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or time.monotonic() > deadline:
                raise
        SPACE_LOG.log(level, NO_SPACE)
        level = logging.DEBUG
        time.sleep(1)


@contextmanager
def watching(look: Callable[[], None]) -> Iterator[None]:
    """Call `look` every so often. A file that it reads may be half written."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(WATCH_SECONDS):
            with suppress(OSError, ValueError):
                look()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


@contextmanager
def heartbeat(path: Path) -> Iterator[None]:
    """Keep touching a file, to show life to other machines."""
    os.utime(path)
    with watching(lambda: os.utime(path)):
        yield


def has_heartbeat(path: Path) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime < SILENCE_SECONDS


def save(path: Path, record: BaseModel) -> None:
    """Store a record as JSON."""
    write_atomic(path, record.model_dump_json(indent=1, by_alias=True) + "\n")


def read_text(path: Path, limit: int = MAX_CONFIG_BYTES) -> str:
    """A user's text file, in UTF-8 with or without a byte-order mark."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(limit + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit >> 20} MiB.")
    return text


def _measure_yaml(text: str) -> None:
    """Refuse what would overflow the parser's stack, or grow vast as its aliases are followed."""
    import yaml  # noqa: PLC0415

    count = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if len(opened) > MAX_YAML_DEPTH:
            raise ValueError(f"it is nested more than {MAX_YAML_DEPTH} deep")
        if count > MAX_YAML_VALUES:
            raise ValueError(f"it holds more than {MAX_YAML_VALUES:,} values")


def _refuse_repeated_keys(loader: Any, node: Any, done: set[int]) -> None:
    """YAML's readers keep the last of two equal keys, and drop the first in silence."""
    if node.id == "scalar" or id(node) in done:
        return
    done.add(id(node))
    lines: dict[object, int] = {}
    for key, value in node.value if node.id == "mapping" else ((None, v) for v in node.value):
        if key and key.id == "scalar" and key.value not in ("<<", "="):
            name, line = loader.construct_object(key), key.start_mark.line + 1
            if name in lines:
                raise ValueError(
                    f"the key {key.value!r} on line {line} repeats that on line {lines[name]}. "
                    "Give it once; several values go in a list"
                )
            lines[name] = line
        _refuse_repeated_keys(loader, value, done)


def parse_yaml(text: str, *, as_text: bool = False) -> Any:
    """What a person or a model wrote. Any fault is a ValueError, on one line.

    With `as_text`, values such as `2048` and `no` stay text.
    """
    import yaml  # noqa: PLC0415

    try:
        _measure_yaml(text)
        loader = (yaml.CBaseLoader if as_text else yaml.CSafeLoader)(text)
        if (node := loader.get_single_node()) is None:
            return None
        _refuse_repeated_keys(loader, node, set())
        return loader.construct_document(node)
    except yaml.YAMLError as error:
        said = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        if any(slip in said for slip in ("mapping values are not", "expected key", "a tab")):
            said += (
                ". Indent the keys of one entry equally and with spaces, and put a value that "
                "holds a colon in quotes"
            )
        elif "cannot start any token" in said or "alias" in said or "a tag" in said:
            said += ". Indent with spaces, and put a value that begins with a symbol in quotes"
        raise ValueError(said) from None


def read_data(path: Path) -> Any:
    """The content of a TOML or YAML file, by its suffix."""
    text = read_text(path)
    try:
        return tomllib.loads(text) if path.suffix == ".toml" else parse_yaml(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be parsed: {error}") from None


def load[Record: BaseModel](
    path: Path, kind: type[Record], limit: int = MAX_RECORD_BYTES
) -> Record:
    """Read and validate a JSON, TOML or YAML file."""
    try:
        if path.suffix == ".json":
            return kind.model_validate_json(read_text(path, limit))
        return kind.model_validate(read_data(path) or {})
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from None


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def tree_hash(root: Path, without: str | None = None) -> str:
    """One digest of the names and contents of all files below a folder, less one subfolder."""
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*")):
        if path.is_file() and path.relative_to(root).parts[0] != without:
            digest.update(f"{path.relative_to(root)}\0{sha256(path)}\0".encode())
    return digest.hexdigest()
