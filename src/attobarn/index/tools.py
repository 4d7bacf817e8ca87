"""The tools. Those that hep-index has keep its names, parameters and result fields."""

import os
from collections.abc import Callable
from typing import Any

from attobarn.errors import AttobarnError
from attobarn.index.errors import NotFound, nearest, unknown
from attobarn.index.library import Library
from attobarn.index.progress import LISTENER
from attobarn.index.queries import keys, read
from attobarn.index.queries.calls import call_graph
from attobarn.index.queries.cards import card_keys
from attobarn.index.queries.data import data_files, split_keys
from attobarn.index.queries.find import find_symbol
from attobarn.index.queries.outline import outline
from attobarn.index.queries.references import find_references
from attobarn.index.queries.results import Nothing, Result, cut
from attobarn.index.queries.search import search
from attobarn.index.queries.wrong_names import not_found
from attobarn.index.recipes import excludes
from attobarn.index.registry import Codebase
from attobarn.index.resolve.names import Names
from attobarn.index.store.schema import FOLDER, ROW_BITS

READ_ONLY: tuple[str, ...] = ("list_codebases", "search_code", "find_symbol", "read_file")
READ_ONLY += ("outline", "call_graph", "config_keys", "data_files", "find_references", "card_keys")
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
        chosen = self._chosen(codebase)
        if not (found := search(self.library, chosen, query, glob, _limit(max_results))):
            self.library.query(chosen, len)  # So that all that is left out today gets named.
        return _noting(found, self.library.gaps(chosen, of_search=True))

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
        places = read.places_of(self._chosen(None), path)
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

        `direction` is both, calls or callers. `called_by` holds each line that calls this
        definition, in Fortran also by a generic name, a bound procedure or an operator.
        `possible_callers` only may reach it: the object's type is unknown, the method
        overrides a base's, or several files define the name. `path/to/file:name` picks one file's.
        A routine that is passed as an argument is found by find_references.
        """
        _check(name=name)
        if direction not in DIRECTIONS:
            raise unknown("direction", direction, DIRECTIONS)
        name, limit = name.strip(), _limit(max_results)

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            found = [each for names in every for each in call_graph(names, name, direction, limit)]
            return found or not_found(every, name)

        return self._ask(codebase, ask)

    def find_references(
        self, name: str, codebase: str | None = None, max_results: int = 50
    ) -> list[dict[str, Any]]:
        """Find the lines that use a variable, a data member, a type or a routine.

        `name` may be qualified, as in `Candidate::PID` or `grid_def%dy`. `used_by` holds the uses
        that resolve to this definition, and `possible_uses` those on an object of unknown type.
        Comments, strings and local variables of the same name are passed over.
        """
        _check(name=name)
        name, limit = name.strip(), _limit(max_results)

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            found = [each for names in every for each in find_references(names, name, limit)]
            return found or not_found(every, name)

        return self._ask(codebase, ask)

    def card_keys(
        self, key: str | None = None, codebase: str | None = None, max_results: int = 50
    ) -> list[dict[str, Any]]:
        """Show where Delphes', Pythia's or MadGraph's cards set a key, and the code that reads it.

        `key` is a key (`PTMin`, `Beams:eCM`, `ptj`), a group (`Isolation`, `Beams`, `mass`) or both
        (`Isolation/PTMin`), in any letter case, with `*` for any text. With none, the groups and
        their keys are listed.
        """
        _check(key=key or None)
        wanted, limit = (key or "").strip(), _limit(max_results)

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            if found := card_keys(every, wanted, limit):
                return cut(found, limit, "give a key or a group")
            known = {name for group in card_keys(every, "", limit) for name in group["keys"]}
            if not known:
                return Nothing("no card of Delphes, Pythia or MadGraph is here; try config_keys")
            return Nothing(f"no card sets {wanted!r}{nearest(wanted, known)}")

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
        says where in the files the base lies, as in `Codes/*`. For the cards of Delphes, Pythia
        and MadGraph, use card_keys.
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
                found = [each for names in every for each in keys.data_keys(names, start)]
                return found or card_keys(every, prefix, limit)
            found = [each for names in every for each in keys.bases(names)]
            return sorted(found, key=lambda each: (-each["n_uses"], each["base"]))

        cure = "give a codebase, a base or a longer prefix"
        return self._ask(codebase, lambda every: cut(ask(every), limit, cure))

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

        def ask(every: list[Names]) -> list[dict[str, Any]]:
            found = [each for names in every for each in data_files(names, glob, has_key)]
            return cut(found, limit, "give a codebase, a glob or a key")

        return self._ask(codebase, ask)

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
        tell = LISTENER.get()

        def progress(done: int, total: int | None) -> None:
            tell(f"downloaded {done / 1e6:.0f} MB")

        return self._added(self.library.fetch(name, version, root, progress=progress))

    def _added(self, codebase: Codebase) -> dict[str, Any]:
        facts = self.library.describe(codebase)
        keys = ("path", "n_files", "n_symbols", "ctags_used", "git_head", "n_skipped", "skipped")
        return {"codebase": codebase.id} | {key: facts[key] for key in keys if key in facts}

    def _chosen(self, codebase: str | None) -> list[Codebase]:
        if not self.library.registered():
            raise NotFound(
                "no codebases are registered; add one with `attobarn index add` or "
                "`attobarn index fetch` (over MCP, index_codebase or fetch_codebase)"
            )
        return self.library.codebases(codebase)

    def _ask(
        self, codebase: str | None, ask: Callable[[list[Names]], list[Result]]
    ) -> list[Result]:
        chosen = self._chosen(codebase)
        try:
            return _noting(self.library.query(chosen, ask), self.library.gaps(chosen))
        except NotFound as error:
            raise NotFound(f"{error}\n{self.library.gaps(chosen)}".strip()) from None


def _noting(found: list[Result], gaps: str) -> list[Result]:
    """An answer with what it does not cover, in its last result."""
    if gaps and not found:
        return Nothing(f"{getattr(found, 'hint', '')}\n{gaps}".strip())
    return [*found[:-1], found[-1] | {"not_covered": gaps}] if gaps else found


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
