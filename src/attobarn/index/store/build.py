"""Building a whole index. It takes the old one's place in one step, and never changes after."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.index.disk import replacing
from attobarn.index.registry import Codebase
from attobarn.index.store import rows, schema, tree, workers
from attobarn.index.store.schema import FOLDER, OTHER, File

MAX_FILES = 1_000_000
ABANDONED_SECONDS = 3600


def build(codebase: Codebase, folder: Path) -> None:
    """Index the codebase into the folder. OSError if that cannot be written."""
    with replacing(folder / schema.INDEX_NAME) as partial:
        partial.touch()
        _clear_abandoned(folder)
        # Nobody else knows the file yet, so it needs no journal and none of the locks that
        # cluster file systems lack.
        uri = f"{partial.as_uri()}?nolock=1"
        try:
            with closing(sqlite3.connect(uri, uri=True, autocommit=True)) as db:
                db.executescript(
                    "PRAGMA page_size=16384; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;"
                    "PRAGMA cache_size=-65536; PRAGMA temp_store=MEMORY;"
                    "PRAGMA locking_mode=EXCLUSIVE;"
                )
                _fill(db, codebase)
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot write the index in {folder}: {error}") from None
        with partial.open("rb") as stream:
            os.fsync(stream.fileno())


def _fill(db: sqlite3.Connection, codebase: Codebase) -> None:
    schema.create_tables(db)
    listed: list[File] = []
    wanted: list[File] = []
    for number, (path, stamp) in enumerate(tree.walk(codebase.root, "", codebase.exclude), 1):
        if number > MAX_FILES:
            raise AttobarnError(f"{codebase.root} has more than {MAX_FILES} files; exclude some")
        file = rows.listed(number, path, stamp)
        (listed if file.role in (FOLDER, OTHER) else wanted).append(file)
    workers.scan(db, codebase.root, wanted)
    db.execute("BEGIN")
    schema.insert_files(db, listed)
    schema.create_indexes(db)
    meta = {"made_by": schema.maker(codebase.exclude), "token": os.urandom(8).hex()}
    db.executemany("INSERT INTO meta VALUES (?,?)", meta.items())
    db.execute("COMMIT")


def _clear_abandoned(folder: Path) -> None:
    """Remove what killed builds left."""
    for path in folder.glob(".attobarn-*.partial"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                path.unlink()
