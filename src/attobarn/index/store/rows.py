"""From files to rows: read each, scan it, and put what it says in a database."""

import json
import os
import re
import sqlite3
import subprocess
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from attobarn.index import languages
from attobarn.index.languages import ctags, suffix_of
from attobarn.index.languages.base import Scan, Symbol
from attobarn.index.store import data, schema
from attobarn.index.store.schema import DATA, FOLDER, OTHER, SOURCE, File
from attobarn.index.store.tree import settled_stamp

MAX_SOURCE_BYTES = 16_000_000
# Larger ones are generated, as the search index of a manual is.
MAX_FOREIGN_BYTES = 1_000_000

# The programs that are left to ctags. Event files, grids and markup are only searched.
CTAGS_NAMES = frozenset({"GNUmakefile", "Makefile", "makefile", "CMakeLists.txt"})
CTAGS_SUFFIXES = frozenset(
    """.sh .bash .zsh .ksh .pl .pm .tcl .awk .mk .am .ac .m4 .cmake .pyx .pxd .jl .r .R .rs .go
    .java .kt .cs .js .mjs .ts .php .rb .lua .ml .mli .hs .el .lisp .scm .sql .proto .y .v .sv .vhd
    .vhdl .pas .d .mm .m""".split()  # noqa: SIM905
)


def role(path: str) -> str:
    """A file with no suffix may be a script, or become one."""
    ending = suffix_of(path)
    if ending.lower() in data.FORMATS:
        return DATA
    return SOURCE if not ending or ending in languages.SUFFIXES or is_foreign(path) else OTHER


def listed(number: int, path: str, found: int | str | None) -> File:
    """The row of something that `walk` gave, before it is read."""
    if isinstance(found, str):
        return File(number, path, OTHER, problem=found)
    return File(number, path, role(path) if found is None else FOLDER, found or 0)


def is_foreign(path: str) -> bool:
    return suffix_of(path) in CTAGS_SUFFIXES or path.rpartition("/")[2] in CTAGS_NAMES


def read(root: Path, file: File) -> tuple[File, bytes | None]:
    """A file's content, and its row with the stamp and checksum of that content."""
    limit = data.MAX_BYTES if file.role == DATA else MAX_SOURCE_BYTES
    path = f"{root}/{file.path}"
    try:
        # The stamp is taken first, so a write during the read shows as a change.
        status = os.lstat(path)
        file = file._replace(stamp=settled_stamp(status), crc=-1)
        with open(path, "rb", buffering=0, opener=_plain) as stream:
            unnamed = not suffix_of(file.path) and not is_foreign(file.path)
            if unnamed and os.pread(stream.fileno(), 2, 0) != b"#!":
                return file, None
            if status.st_size > limit:
                return file._replace(problem=_too_large(limit)), None
            content = stream.readall() or b""
    except OSError as error:
        return file._replace(problem=str(error.strerror)), None
    return file._replace(crc=zlib.crc32(content)), content


def _too_large(limit: int) -> str:
    return f"larger than {limit / 1e6:.0f} MB"


def _plain(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def add_files(db: sqlite3.Connection, root: Path, files: Iterable[File]) -> None:
    """Scan files into the database. One that cannot be scanned gets a `problem`, and no more."""
    done, foreign = [], []
    db.execute("BEGIN")
    for file in files:
        file, content = read(root, file)
        if content and not languages.is_utf8(content):
            db.execute("INSERT INTO main.not_utf8 VALUES (?)", (file.id << schema.ROW_BITS,))
        try:
            if content is None:
                pass
            elif file.role == DATA:
                file = _add_data(db, file, content)
            elif scan := languages.scan(file.path, content):
                file = _add_scan(db, root, file, scan)
            elif b"\0" not in content[:8192]:
                if len(content) <= MAX_FOREIGN_BYTES:
                    foreign.append(file)
                    continue
                file = file._replace(problem=_too_large(MAX_FOREIGN_BYTES))
        except (RecursionError, UnicodeError) as error:
            file = file._replace(problem=_brief(error))
        done.append(file)
    done += _add_foreign(db, root, foreign)
    schema.insert_files(db, done)
    db.execute("COMMIT")


def _add_foreign(db: sqlite3.Connection, root: Path, files: list[File]) -> list[File]:
    try:
        scans = ctags.scan_files(root, [file.path for file in files])
    except FileNotFoundError:
        return [file._replace(problem="ctags is not installed") for file in files]
    except (subprocess.SubprocessError, OSError, ValueError):
        return [file._replace(problem="ctags failed; is it Universal Ctags?") for file in files]
    return [
        _add_scan(db, root, file, scans[file.path]) if file.path in scans else file
        for file in files
    ]


def _add_data(db: sqlite3.Connection, file: File, content: bytes) -> File:
    text = languages.decode(content)
    try:
        paths, truncated = data.key_paths(text, suffix_of(file.path).lower())
    except Exception as error:  # Each parser has errors of its own, and PyYAML may be missing.
        paths, truncated, file = {}, False, file._replace(problem=_brief(error))
    stored = text if len(content) <= data.MAX_STORED_BYTES else None
    listed = json.dumps([[path, *found] for path, found in paths.items()])
    db.execute(
        "INSERT INTO main.data VALUES (?,?,?,?,?)",
        (file.id << schema.ROW_BITS, len(content), truncated, listed, stored),
    )
    return file._replace(language=data.FORMATS[suffix_of(file.path).lower()])


def _add_scan(db: sqlite3.Connection, root: Path, file: File, scan: Scan) -> File:
    first = file.id << schema.ROW_BITS
    symbols = scan.symbols
    if scan.language == "Python":
        *_, folder, name = f"{root}/{file.path}".removesuffix(suffix_of(file.path)).split("/")
        name = folder if name == "__init__" else name
        symbols = [Symbol(name, "", "module", 1, doc=scan.doc), *symbols]
    rows = [
        (row, name, scope, kind, line, signature, doc, json.dumps(more) if any(more) else "")
        for row, (name, scope, kind, line, signature, doc, *more) in enumerate(symbols, first)
    ]
    try:
        db.executemany("INSERT INTO main.symbols VALUES (?,?,?,?,?,?,?,?)", rows)
    except UnicodeEncodeError:  # A docstring may spell out a lone surrogate.
        db.executemany("REPLACE INTO main.symbols VALUES (?,?,?,?,?,?,?,?)", map(_encodable, rows))
    db.executemany(
        "INSERT INTO main.calls VALUES (?,?,?,?,?,?,?)",
        [
            (row, leaf(callee), caller, callee, at[0], str(at) if len(at) > 1 else 1, int(certain))
            for row, (caller, callee, at, certain) in enumerate(scan.calls, first)
        ],
    )
    db.executemany(
        "INSERT INTO main.links VALUES (?,?,?,?)",
        [(row, *link) for row, link in enumerate(_links(scan, symbols, first), first)],
    )
    if scan.imports or scan.bindings or scan.exports is not None:
        facts = map(json.dumps, (scan.imports, scan.bindings, scan.exports))
        db.execute("INSERT INTO main.facts VALUES (?,?,?,?)", (first, *facts))
    if scan.keys:
        db.execute("INSERT INTO main.keys VALUES (?,?)", (first, json.dumps(scan.keys)))
    return file._replace(language=scan.language, n_symbols=len(symbols))


def _links(scan: Scan, symbols: list[Symbol], first: int) -> Iterator[tuple[str, int, str]]:
    for row, symbol in enumerate(symbols, first):
        for base in symbol.bases:
            yield leaf(re.split(r"[<\[(]", base)[0]), row, ""
    for _, name, target, _ in scan.imports:
        if name != "*" and leaf(name) != leaf(target):
            yield leaf(target), 0, name


def leaf(name: str) -> str:
    """The last part of a dotted or `::` name."""
    if name.isidentifier():
        return name
    return name.rpartition("|")[2].rpartition(".")[2].rpartition(":")[2]


def _encodable(row: tuple[Any, ...]) -> list[Any]:
    return [
        part.encode(errors="replace").decode() if isinstance(part, str) else part for part in row
    ]


def _brief(error: Exception) -> str:
    return " ".join(ascii(str(error))[1:-1].replace("\\n", " ").split())[:200]
