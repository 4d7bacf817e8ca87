"""A worker's life. Each build starts several, so this imports no more than a scan needs."""

import gc
import marshal
import os
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

from attobarn.index.store import rows, schema


def serve() -> None:
    """Answer batches until there are no more. The garbage collector is off."""
    gc.freeze()
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as replies:
        while True:
            root, batch = marshal.load(sys.stdin.buffer)
            with closing(sqlite3.connect(":memory:", autocommit=True)) as db:
                schema.create_tables(db)
                rows.add_files(db, Path(root), map(schema.File._make, batch))
                marshal.dump(db.serialize(), replies)
            replies.flush()
            gc.collect(0)  # A scan makes many small objects; once for each batch is enough.
