"""One codebase's index, brought up to date before each query.

The built index is never written to, so it is read with no locks. What has changed in the tree
since is in a small database in memory, laid over it. That is saved for other processes where the
cache can be written; any saved copy will do, since it is checked against the tree in turn.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from attobarn.index.disk import replacing
from attobarn.index.registry import Codebase
from attobarn.index.store import rows, schema, tree, workers
from attobarn.index.store.build import build
from attobarn.index.store.schema import FOLDER, GONE, OTHER, ROW_BITS, File

# Past this many changed files, or this size, the whole index is built again.
MAX_CHANGED_FILES = 500
MAX_CHANGES_BYTES = 16 * 2**20


class Store:
    """Not for two threads at once."""

    def __init__(self, codebase: Codebase, folder: Path) -> None:
        self.codebase = codebase
        self.folder = folder
        self.files: dict[int, File] = {}
        self.paths: dict[str, File] = {}
        # Goes up when a query could give another answer.
        self.generation = 0
        self._db: sqlite3.Connection | None = None
        self._opened: tuple[int, int] | None = None
        self._token = ""
        self._current = False
        self._last_id = 0
        self._stamps: dict[str, int] = {}

    def select(self, table: str, columns: str, where: str = "1", *values: Any) -> list[Any]:
        """The rows that still hold, each starting with its id. Values are `?1`, `?2` and so on."""
        assert self._db
        part = f"SELECT id, {columns} FROM {{schema}}.{table} WHERE {where}"
        schemas = ("base", "main") if self._token else ("main",)
        sql = " UNION ALL ".join(part.format(schema=each) for each in schemas)
        return [row for row in self._db.execute(sql, values) if row[0] >> ROW_BITS in self.files]

    def refresh(self) -> None:
        """Take in whatever has changed. If the tree is gone, the index stays as it was."""
        if self._db is None or self._opened != self._identity():
            self._open()
        if not self.codebase.root.is_dir():
            return
        if not self._current and not self._rebuild():
            self._open(with_base=False)
        if suspects := tree.changed(self.codebase.root, self._stamps.items()):
            try:
                self._update(suspects)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _identity(self) -> tuple[int, int] | None:
        try:
            status = (self.folder / schema.INDEX_NAME).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _open(self, *, with_base: bool = True) -> None:
        self.close()
        self._db = db = sqlite3.connect(
            "file::memory:", uri=True, autocommit=True, check_same_thread=False
        )
        self._opened = self._identity()
        self.files, self.paths, self._stamps, self._last_id = {}, {}, {}, 0
        self._token, self._current = "", not with_base
        self.generation += 1
        built = [File(0, "", FOLDER)]  # With no index, the root is a folder that has changed.
        if with_base and self._opened:
            with suppress(sqlite3.DatabaseError, KeyError):
                uri = (self.folder / schema.INDEX_NAME).as_uri()
                db.execute("ATTACH ? AS base", (f"{uri}?immutable=1",))
                meta = dict(db.execute("SELECT key, value FROM base.meta"))
                built = list(map(File._make, db.execute("SELECT * FROM base.files")))
                self._token = meta["token"]
                self._current = meta["made_by"] == schema.maker(self.codebase.exclude)
        if saved := self._saved_changes():
            db.deserialize(saved)
        else:
            schema.create_tables(db)
            schema.create_indexes(db)
        self._note(built)
        self._note(list(map(File._make, db.execute("SELECT * FROM main.files"))))

    def _note(self, files: list[File]) -> None:
        for file in files:
            if old := self.paths.pop(file.path, None):
                del self.files[old.id]
                self._stamps.pop(file.path, None)
            if file.role != GONE:
                self.files[file.id] = self.paths[file.path] = file
                if file.role != OTHER:
                    self._stamps[file.path] = file.stamp
        self._last_id = max([self._last_id, *(file.id for file in files)])

    def _rebuild(self) -> bool:
        """False if the cache cannot be written."""
        try:
            build(self.codebase, self.folder)
        except OSError:
            return False
        self._open()
        return self._current

    def _update(self, suspects: list[str]) -> None:
        assert self._db
        root = self.codebase.root
        noted: list[File] = []
        wanted: list[File] = []
        gone: set[str] = set()
        for path, stamp in self._relist(
            [p for p in suspects if self.paths[p].role == FOLDER], gone
        ):
            if path not in self.paths:
                self._last_id += 1
                file = rows.listed(self._last_id, path, stamp)
                (noted if file.role in (FOLDER, OTHER) else wanted).append(file)
            elif isinstance(stamp, int) and stamp != self.paths[path].stamp:
                noted.append(self.paths[path]._replace(stamp=stamp))
        for old in (self.paths[path] for path in suspects if path not in gone):
            if old.role != FOLDER:
                now = rows.read(root, old)[0]
                if now[4:] != old[4:]:
                    wanted.append(self._new(old.path, old.role))
                elif now.stamp != old.stamp:
                    noted.append(now)
        noted = [file for file in noted if file.path not in gone]
        noted += [self._new(path, GONE) for path in sorted(gone)]
        if not noted and not wanted:
            return
        if self._token and len(wanted) + len(gone) > MAX_CHANGED_FILES and self._rebuild():
            return
        if wanted or any(file.path not in self.paths or file.role == GONE for file in noted):
            self.generation += 1
        self._forget([*wanted, *noted])
        schema.insert_files(self._db, noted)
        self._note(noted)
        if wanted:
            workers.scan(self._db, root, wanted)
            scanned = self._db.execute(
                "SELECT * FROM main.files WHERE id BETWEEN ? AND ? AND role IN ('source', 'data')",
                (wanted[0].id, wanted[-1].id),
            )
            self._note(list(map(File._make, scanned)))
        self._save_changes()

    def _relist(self, folders: list[str], gone: set[str]) -> Iterator[tuple[str, int | str | None]]:
        """What is now in the folders and in any new ones below. What is not goes into `gone`."""
        root, listed = self.codebase.root, set()
        for folder in folders:
            # A link that took a folder's place, here or further up, must not be followed.
            if (root / folder).resolve() == root.resolve() / folder:
                for path, stamp in tree.walk(root, folder, self.codebase.exclude, self.paths):
                    listed.add(path)
                    yield path, stamp
        if folders:
            relisted = set(folders)
            for path in self.paths.keys() - listed:
                if path and path[: path.rfind("/", 0, -1) + 1] in relisted:
                    gone.add(path)
            if below := tuple(path for path in gone if path.endswith("/")):
                gone.update(path for path in self.paths if path.startswith(below))

    def _new(self, path: str, role: str) -> File:
        self._last_id += 1
        return File(self._last_id, path, role)

    def _forget(self, files: list[File]) -> None:
        """Drop what the changes said of these paths before."""
        assert self._db
        earlier = dict(self._db.execute("SELECT path, id FROM main.files"))
        for file in files:
            if (old := earlier.get(file.path, file.id)) != file.id:
                self._db.execute("DELETE FROM main.files WHERE id = ?", (old,))
                for table in schema.TABLES.keys() - {"meta", "files"}:
                    sql = f"DELETE FROM main.{table} WHERE id BETWEEN ? AND ?"
                    self._db.execute(sql, schema.rows_of(old))

    def _seal(self, content: bytes) -> bytes:
        """Ties saved changes to their index, and shows a file that a crash left half written."""
        return zlib.crc32(content, zlib.crc32(self._token.encode())).to_bytes(4)

    def _saved_changes(self) -> bytes | None:
        with suppress(OSError):
            saved = (self.folder / schema.CHANGES_NAME).read_bytes()
            if self._token and saved[:4] == self._seal(saved[4:]):
                return saved[4:]
        return None

    def _save_changes(self) -> None:
        assert self._db
        if not self._token or not os.access(self.folder, os.W_OK):
            return
        content = self._db.serialize()
        if len(content) > MAX_CHANGES_BYTES and self._rebuild():
            return
        with suppress(OSError), replacing(self.folder / schema.CHANGES_NAME) as partial:
            partial.write_bytes(self._seal(content) + content)
