"""The formats that can be filtered by event. A new one is a module here and a line below."""

import importlib
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attobarn.analysis.data.formats.base import Table

MODULES = {
    "text": (".csv", ".tsv", ".csv.gz", ".tsv.gz"),
    "root": (".root",),
    "parquet": (".parquet", ".pq"),
    "hdf5": (".h5", ".hdf5", ".hdf", ".lheh5"),
    "lhe": (".lhe", ".lhe.gz"),
}
MARKS = {b"root\0": ".root", b"PAR1\x15": ".parquet", b"\x89HDF": ".h5"}
HEAD_BYTES = 1024


def find(name: str | Path) -> str | None:
    """The module that reads a file of this name. The grid numbers its attempts: `a.root.1`."""
    name = re.sub(r"(?<=\.root)(\.\d+)+$", "", str(name).lower())
    return next((key for key, ends in MODULES.items() if name.endswith(ends)), None)


def suffix_for(head: bytes) -> str:
    """That of a file which starts with these bytes. It is empty if they do not tell."""
    if head.lstrip().startswith(b"<") and b"<LesHouchesEvents" in head:
        return ".lhe"
    return next((suffix for mark, suffix in MARKS.items() if head.startswith(mark)), "")


def is_root(path: Path) -> bool:
    with path.open("rb") as stream:
        return suffix_for(stream.read(HEAD_BYTES)) == ".root"


def known_as(name: str, path: Path) -> str:
    """The name to give `find`: with one more suffix, if the file's content asks for that."""
    suffix = ""
    with suppress(OSError), path.open("rb") as stream:  # Whoever reads it says what is wrong.
        suffix = suffix_for(stream.read(HEAD_BYTES))
    return name if find(suffix) in (None, find(name)) else name + suffix


def open_table(name: str, path: Path, tree: str | None) -> "Table | None":
    """The file's events, or None if it has none that can be told apart."""
    if (module := find(name := known_as(name, path))) is None:
        return None
    table: Table | None = importlib.import_module(f"{__name__}.{module}").load(name, path, tree)
    return table
