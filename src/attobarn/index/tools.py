"""The ten tools. Their names, parameters and result fields are those of hep-index."""

import os
from collections.abc import Callable
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.index.errors import NotFound, nearest, unknown
from attobarn.index.library import Library
from attobarn.index.queries import keys, read
from attobarn.index.queries.calls import call_graph
from attobarn.index.queries.data import data_files, split_keys
from attobarn.index.queries.find import find_symbol
from attobarn.index.queries.outline import outline
from attobarn.index.queries.results import cut
from attobarn.index.queries.search import search
from attobarn.index.queries.wrong_names import not_found
from attobarn.index.recipes import excludes
from attobarn.index.registry import Codebase
from attobarn.index.resolve.names import Names
from attobarn.index.store.schema import FOLDER, ROW_BITS

READ_ONLY: tuple[str, ...] = ("list_codebases", "search_code", "find_symbol", "read_file")
READ_ONLY += ("outline", "call_graph", "config_keys", "data_files")
WRITING = ("index_codebase", "fetch_codebase")
DIRECTIONS = ("both", "calls", "callers")
MAX_RESULTS = 10_000
MAX_TEXT_LENGTH = 4000


class Tools:
    def __init__(self, library: Library) -> None:
        self.library = library

    def list_codebases(self) -> list[dict[str, Any]]:
        """List the indexed codebases, with their IDs (name@version), folders and sizes.

        Every `codebase` parameter takes an ID, or a name for its highest version; none means all.
        """
        return [self.library.describe(codebase) for codebase in self.library.codebases()]

    def search_code(
        self,
        query: str,
        codebase: str | None = None,
        glob: str | None = None,
        max_results: int = 50,
    ) -> list[dict[str, Any]]:
        """Search the lines of all files for a regular expression, as ripgrep does.

        Letter case counts unless the query starts with (?i). `glob` narrows the files, as in
        `*.{f,inc}`. To find where something is defined, find_symbol is better.
        """
        _check(query=query, glob=glob or None)
        return search(self.library.codebases(codebase), query, glob, _limit(max_results))

    def find_symbol(
        self, name: str, codebase: str | None = None, kind: str | None = None, max_results: int = 50
    ) -> list[dict[str, Any]]:
        """Find where a name is defined, with its signature and summary, in any language.

        `name` may be qualified: `pyhf.infer.hypotest`, `Pythia::init`. If nothing has exactly that
        name, names that contain it are given. `kind` narrows to one of class, function, method,
        subroutine, common, variable and so on.
        """
        _check(name=name)
        limit = _limit(max_results)
        return self._ask(codebase, lambda every: find_symbol(every, name.strip(), kind, limit))

    def read_file(
        self,
        path: str,
        offset: int = 1,
        limit: int = 200,
        center: int | None = None,
        before: int = 10,
        after: int = 10,
    ) -> dict[str, Any]:
        """Read numbered lines of a file in an indexed codebase, at most 1000 at a time.

        `path` is absolute, or relative to a codebase's folder. With `center`, a line's number,
        the lines from `before` it to `after` it are read, and `offset` and `limit` are ignored.
        """
        _check(path=path)
        if center is not None:
            offset = max(1, center - max(0, before))
            limit = max(1, center + max(0, after) - offset + 1)
        offset, limit = max(1, offset), _limit(limit, "limit")
        places = read.places_of(self.library.codebases(), path)
        for codebase, relative in places:
            if os.path.isfile(codebase.root / relative):  # noqa: PTH113
                text = read.text_of(codebase.root / relative)
                return read.excerpt(codebase, relative, text, offset, limit)

        def stored(every: list[Names]) -> dict[str, Any]:
            for names, (codebase, relative) in zip(every, places, strict=True):
                if file := names.store.paths.get(str(relative)):
                    where = ("id = ?1 AND text IS NOT NULL", file.id << ROW_BITS)
                    for _, text in names.store.select("data", "text", *where):
                        found = read.excerpt(codebase, relative, text, offset, limit)
                        return found | {"source": "index"}
                    raise AttobarnError(f"not a file: {path}; {codebase.root} is gone")
            files = (file for names in every for file in names.store.files.values())
            raise read.missing(path, [file.path for file in files if file.role != FOLDER])

        return self.library.query([codebase for codebase, _ in places], stored)

    def outline(
        self,
        target: str,
        codebase: str | None = None,
        include_private: bool = False,
        max_members: int = 200,
    ) -> list[dict[str, Any]]:
        """Show the documentation and members of a class, module, namespace, routine or file.

        `target` is a name, qualified or not, or a file's path in any language. A class comes with
        its bases and subclasses, a package with its submodules and re-exports. Python's private
        names are left out unless `include_private`.
        """
        _check(target=target)
        target, limit = target.strip(), _limit(max_members, "max_members")

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            found = (outline(names, target, include_private, limit) for names in every)
            return [each for each in found if each] or not_found(every, target)

        return self._ask(codebase, ask)

    def call_graph(
        self, name: str, codebase: str | None = None, direction: str = "both", max_results: int = 50
    ) -> list[dict[str, Any]]:
        """Show what a function, method or routine calls, and what calls it.

        `direction` is both, calls or callers. `called_by` holds the calls that resolve to this
        definition. `possible_callers` only may reach it: the object's type is unknown, the method
        overrides a base's, or several files define the name. `path/to/file:name` picks one file's.
        """
        _check(name=name)
        if direction not in DIRECTIONS:
            raise unknown("direction", direction, DIRECTIONS)
        name, limit = name.strip(), _limit(max_results)

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            found = [each for names in every for each in call_graph(names, name, direction, limit)]
            return found or not_found(every, name)

        return self._ask(codebase, ask)

    def config_keys(
        self,
        base: str | None = None,
        codebase: str | None = None,
        prefix: str | None = None,
        include_data: bool = True,
        data_prefix: str | None = None,
        max_results: int = 200,
    ) -> list[dict[str, Any]]:
        """Show the configuration keys that Python code reads, with defaults and example values.

        With no arguments: the dictionaries (bases) that the code reads keys from. With `base`: its
        key paths, set against the JSON, YAML and TOML files. With `prefix` alone: those files'
        keys. A prefix is written `Setup/Type`, and `*` is any key or list element. `data_prefix`
        says where in the files the base lies, as in `Codes/*`.
        """
        limit, start = _limit(max_results), split_keys(prefix)

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            if base:
                name = base.strip().removeprefix("self.").removeprefix("cls.")
                mount = split_keys(data_prefix) if include_data else None
                found = [e for names in every for e in keys.code_keys(names, name, start, mount)]
                known = {use.base for names in every if not found for use in keys.uses_in(names)}
                if not found and name not in known and (hint := nearest(name, known)):
                    raise NotFound(f"no keys are read from {name!r}{hint}")
                return sorted(found, key=lambda each: each["keys"])
            if prefix:
                return [each for names in every for each in keys.data_keys(names, start)]
            found = [each for names in every for each in keys.bases(names)]
            return sorted(found, key=lambda each: (-each["n_uses"], each["base"]))

        return cut(self._ask(codebase, ask), limit, "give a codebase, a base or a longer prefix")

    def data_files(
        self,
        codebase: str | None = None,
        glob: str | None = None,
        has_key: str | None = None,
        max_results: int = 100,
    ) -> list[dict[str, Any]]:
        """List the JSON, YAML and TOML files, such as example configurations, with their top keys.

        `glob` narrows by path. `has_key` keeps the files with a key path, such as `A/*/B`.
        """
        limit = _limit(max_results)
        found = self._ask(
            codebase, lambda every: [e for names in every for e in data_files(names, glob, has_key)]
        )
        return cut(found, limit, "give a codebase, a glob or a key")

    def index_codebase(
        self,
        path: str,
        name: str,
        version: str,
        recipe: str | None = None,
        exclude: list[str] | None = None,
    ) -> dict[str, Any]:
        """Register a local folder as name@version and index it. The index then follows the files.

        `exclude` lists globs to leave out. `recipe` adds those of madgraph, madanalysis or delphes.
        """
        return self._added(self.library.add(path, name, version, excludes(recipe, exclude)))

    def fetch_codebase(
        self, name: str, version: str | None = None, root: str | None = None
    ) -> dict[str, Any]:
        """Download a package of the catalog, such as pythia8 or madgraph, and index it.

        `version` must be one that the catalog lists, by default its latest. The source goes into
        a new folder under `root`.
        """
        return self._added(self.library.fetch(name, version, root))

    def _added(self, codebase: Codebase) -> dict[str, Any]:
        facts = self.library.describe(codebase)
        keys = ("path", "n_files", "n_symbols", "ctags_used", "git_head", "n_skipped")
        return {"codebase": codebase.id} | {key: facts[key] for key in keys}

    def _ask[T](self, codebase: str | None, ask: Callable[[list[Names]], T]) -> T:
        return self.library.query(self.library.codebases(codebase), ask)


def _limit(value: int, parameter: str = "max_results") -> int:
    if value < 1:
        raise AttobarnError(f"{parameter} must be at least 1")
    if value > MAX_RESULTS and parameter != "limit":
        raise AttobarnError(f"{parameter} must be at most {MAX_RESULTS}")
    return value


def _check(**texts: str | None) -> None:
    for parameter, text in texts.items():
        if text is None:
            continue
        if not text.strip() or len(text) > MAX_TEXT_LENGTH:
            raise AttobarnError(f"{parameter} must have 1 to {MAX_TEXT_LENGTH} characters")
        if "\0" in text or text.encode(errors="replace").decode() != text:
            raise AttobarnError(f"{parameter} has a character that is not text")
