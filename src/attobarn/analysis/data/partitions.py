"""Parquet data sets that keep a column in their folders' names, as `run=1/part-0.parquet` does."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from attobarn.analysis.data import formats
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError


def _has_column(path: Path, name: str) -> bool:
    """By the way the footer spells a field's name, since only the tools image can read Parquet."""
    with path.open("rb") as stream:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(size - 8, 0))
        stream.seek(max(size - 8 - int.from_bytes(stream.read(4), "little"), 0))
        return bytes([0x18, len(name.encode())]) + name.encode() in stream.read()


def refuse_partitions(name: str, sample: Sample, files: Iterable[Path], base: Path) -> None:
    """A view has no folders, so it would lose the column. Whoever names one such folder knows."""
    entries = (os.path.realpath(base / os.path.expanduser(entry)) for entry in sample.files)  # noqa: PTH111
    named = {part for entry in entries for part in Path(entry).parts} | set(base.resolve().parts)
    for path in (path for path in files if formats.find(path) == "parquet"):
        for folder in (part for part in path.parent.parts if part not in named):
            key = re.fullmatch(r"(\w{1,60})=.*", folder)
            if key and not _has_column(path, key[1]):
                raise UsageError(
                    f"Sample {name} is partitioned by {key[1]!r}. That column is only in the names "
                    f"of folders such as {path.parent}, and agents would get the files without "
                    "it. Write it into the files, as `pandas.read_parquet(FOLDER).to_parquet("
                    "'whole.parquet')` does. If it is not needed, name each of those folders."
                )
