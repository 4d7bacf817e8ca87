"""The registered codebases: choosing them, changing the list, and reaching their indexes."""

import os
import sqlite3
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.index import recipes, registry
from attobarn.index.places import Places, expand
from attobarn.index.registry import Codebase
from attobarn.index.resolve.names import Names
from attobarn.index.store import schema
from attobarn.index.store.build import build
from attobarn.index.store.store import Store
from attobarn.index.store.tree import LEFT_OUT

MAX_SKIPPED = 100


class Library:
    """The codebases of one registry.

    Threads may share it. It keeps the indexes open, so later queries are faster than the first.
    """

    def __init__(self, places: Places | None = None) -> None:
        self.places = places or Places.find()
        self._lock = threading.RLock()
        self._open: dict[str, Names] = {}

    def registered(self) -> list[Codebase]:
        return registry.load(self.places.registry)

    def codebases(self, selector: str | None = None) -> list[Codebase]:
        """All of them, or the one with an ID, or the highest version of a name."""
        every = self.registered()
        return registry.matching(every, selector)[-1:] if selector else every

    def folder(self, codebase: Codebase) -> Path:
        return self.places.cache / codebase.folder

    def query[T](self, codebases: Sequence[Codebase], ask: Callable[[list[Names]], T]) -> T:
        """Ask the codebases' indexes, once they agree with the files."""
        with self._lock:
            try:
                return ask([self._fresh(codebase) for codebase in codebases])
            except sqlite3.DatabaseError:
                # On NFS an index that another host replaces goes stale while it is open.
                self.close()
            try:
                return ask([self._fresh(codebase) for codebase in codebases])
            except sqlite3.DatabaseError as error:
                self.close()
                raise AttobarnError(
                    f"an index in {self.places.cache} cannot be read ({error}); "
                    "`attobarn index reindex NAME` builds it again"
                ) from None

    def gaps(self, codebases: Sequence[Codebase], *, of_search: bool = False) -> str:
        """What an answer about these codebases cannot cover, as of their last query."""
        notes = []
        for codebase in codebases:
            with self._lock:
                names = self._open.get(codebase.id) or self.query([codebase], lambda n: n[0])
                roles = (schema.OTHER,) if of_search else (schema.OTHER, schema.SOURCE)
                paths = names.unindexed(roles)
            if not codebase.root.is_dir():
                notes.append(f"{codebase.id}: its folder is gone, and only its index is left")
            elif paths:
                others = f" and {len(paths) - 3} more" if paths[3:] else ""
                notes.append(f"{codebase.id}: {', '.join(paths[:3])}{others}")
        return f"Not covered: {'; '.join(notes)}. list_codebases says why." if notes else ""

    def _fresh(self, codebase: Codebase) -> Names:
        names = self._open.get(codebase.id)
        if names and names.codebase != codebase:
            self._open.pop(codebase.id).store.close()
            names = None
        store = names.store if names else Store(codebase, self.folder(codebase))
        try:
            store.refresh()
        except OSError as error:
            raise AttobarnError(f"cannot read {codebase.root}: {error.strerror}") from None
        if names is None or names.generation != store.generation:
            names = self._open[codebase.id] = Names(store)
        return names

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].store.close()

    def add(self, path: str, name: str, version: str, exclude: Sequence[str] = ()) -> Codebase:
        """Index a folder and register it. A build that fails registers nothing."""
        registry.check_label("name", name)
        registry.check_label("version", version)
        root = Path(os.path.realpath(expand(path)))
        if not os.path.isdir(root) or not path:  # noqa: PTH112
            raise AttobarnError(f"not a directory: {path}")
        if not all(text.isprintable() for text in (str(root), *exclude)):
            raise AttobarnError(f"{path!r} or a glob has a character that cannot be printed")
        codebase = Codebase(name.strip(), version.strip(), root, tuple(exclude))
        registry.refuse_twin(self.places.registry, codebase)
        self.rebuild(codebase)
        registry.add(self.places.registry, codebase)
        return codebase

    def fetch(
        self,
        name: str,
        version: str | None = None,
        root: str | None = None,
        exclude: Sequence[str] = (),
        progress: Callable[[int, int | None], None] | None = None,
    ) -> Codebase:
        """Download a catalog package, index it and register it."""
        from attobarn.index import catalog, fetch  # noqa: PLC0415

        package, version = catalog.select(name, version)
        codebase = Codebase(name, version, Path())
        registry.refuse_twin(self.places.registry, codebase)
        globs = recipes.excludes(package.recipe, exclude)
        target = (expand(root).absolute() if root else self.places.sources) / codebase.folder
        fetch.fetch(package, version, target, progress)
        return self.add(str(target), name, version, globs)

    def rebuild(self, codebase: Codebase) -> None:
        if not codebase.root.is_dir():
            raise AttobarnError(f"not a directory: {codebase.root}")
        try:
            build(codebase, self.folder(codebase))
        except OSError as error:
            raise AttobarnError(
                f"cannot write the index of {codebase.id}: {error}. "
                "Set HEP_INDEX_CACHE to a folder that you can write to."
            ) from None

    def remove(self, selector: str) -> list[Codebase]:
        """Forget codebases and delete their indexes. Their source stays."""
        gone = registry.remove(self.places.registry, selector)
        self.close()
        for folder in map(self.folder, gone):
            for name in (schema.INDEX_NAME, schema.CHANGES_NAME, "index.db", "meta.json"):
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        return gone

    def describe(self, codebase: Codebase) -> dict[str, Any]:
        files, problems = self.query(
            [codebase], lambda names: (list(names[0].store.files.values()), names[0].skipped)
        )
        files = [f for f in files if f.role != schema.FOLDER and not f.path.endswith(LEFT_OUT)]
        present = codebase.root.is_dir()
        ours = ("", "Python", "C", "C++", "Fortran", "Wolfram")
        return {
            "name": codebase.name,
            "version": codebase.version,
            "id": codebase.id,
            "path": str(codebase.root),
            "ok": present,
            "n_files": len(files),
            "n_symbols": sum(file.n_symbols for file in files),
            "git_head": _git_head(codebase.root),
            "stale": not present,
            "ctags_used": any(file.n_symbols and file.language not in ours for file in files),
            "n_skipped": len(problems),
        } | ({"skipped": problems[:MAX_SKIPPED]} if problems else {})


def _git_head(root: Path) -> str | None:
    if not os.path.exists(root / ".git"):  # noqa: PTH110
        return None
    try:
        command = ["git", f"--git-dir={root / '.git'}", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None
