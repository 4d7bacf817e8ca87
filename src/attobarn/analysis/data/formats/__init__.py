"""The formats that can be filtered by event. A new one is a module here and a line below."""

import importlib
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


def find(name: str | Path) -> str | None:
    """The module that reads a file of this name."""
    return next((key for key, ends in MODULES.items() if str(name).lower().endswith(ends)), None)


def open_table(name: str, path: Path, tree: str | None) -> "Table | None":
    """The file's events, or None if it has none that can be told apart."""
    if (module := find(name)) is None:
        return None
    table: Table | None = importlib.import_module(f"{__name__}.{module}").load(name, path, tree)
    return table
