"""File handling that every part of the index shares."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attobarn.errors import AttobarnError

MAX_TOML_BYTES = 4 * 2**20


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new name beside `path`. What is written there takes its place at once, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(8).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_toml(path: Path) -> dict[str, Any]:
    """A file that people edit by hand."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise AttobarnError(f"{path} is larger than the limit of {MAX_TOML_BYTES >> 20} MiB")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AttobarnError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise AttobarnError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AttobarnError(f"{path} is not valid TOML: {error}") from None
