"""The tables of an index, and their rows."""

import sqlite3
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

FORMAT = 1
INDEX_NAME = f"attobarn-{FORMAT}.db"
CHANGES_NAME = f"attobarn-{FORMAT}.changes"

# A row's id is its file's id followed by this many bits, so a file's rows need no index.
ROW_BITS = 24

TABLES = {
    "meta": "key TEXT PRIMARY KEY, value",
    "files": "id INTEGER PRIMARY KEY, path, role, stamp, crc, language, n_symbols, problem",
    "symbols": "id INTEGER PRIMARY KEY, name COLLATE NOCASE, scope, kind, line, signature, doc,"
    " more",
    # `n` is the list of all lines, where there are several. It once was their number.
    "calls": "id INTEGER PRIMARY KEY, leaf, caller, callee, line, n, certain",
    # A class's bases and an import's other name, by the last part of what they refer to.
    "links": "id INTEGER PRIMARY KEY, leaf, symbol, alias",
    "facts": "id INTEGER PRIMARY KEY, imports, bindings, exports",
    "keys": "id INTEGER PRIMARY KEY, uses",
    "data": "id INTEGER PRIMARY KEY, size, truncated, paths, text",
    "not_utf8": "id INTEGER PRIMARY KEY",
}
INDEXES = (("symbols", "name, kind"), ("symbols", "scope"), ("calls", "leaf"), ("links", "leaf"))

# The roles of a path. Only the content of SOURCE and DATA files is read and watched.
FOLDER, SOURCE, DATA, OTHER, GONE = "folder", "source", "data", "other", "gone"


class File(NamedTuple):
    id: int
    path: str
    role: str
    stamp: int = 0
    crc: int = -1
    language: str = ""
    n_symbols: int = 0
    problem: str = ""


def create_tables(db: sqlite3.Connection) -> None:
    for table, columns in TABLES.items():
        db.execute(f"CREATE TABLE {table} ({columns})")


def create_indexes(db: sqlite3.Connection) -> None:
    for number, (table, columns) in enumerate(INDEXES):
        db.execute(f"CREATE INDEX {table}_{number} ON {table} ({columns})")


def insert_files(db: sqlite3.Connection, files: list[File]) -> None:
    db.executemany("INSERT OR REPLACE INTO main.files VALUES (?,?,?,?,?,?,?,?)", files)


def rows_of(file: int) -> tuple[int, int]:
    """The first and last id that a file's rows can have."""
    return file << ROW_BITS, ((file + 1) << ROW_BITS) - 1


@cache
def fingerprint() -> int:
    """A checksum of the code that makes the rows. An index made by other code is built again."""
    here = Path(__file__).parent
    crc = 0
    for path in sorted([*here.glob("*.py"), *here.with_name("languages").rglob("*.py")]):
        crc = zlib.crc32(path.read_bytes(), crc)
    return crc


def maker(exclude: tuple[str, ...]) -> str:
    """All but the files that an index's content depends on."""
    return ascii((fingerprint(), exclude))
