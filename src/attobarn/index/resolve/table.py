"""The definitions, calls and imports of one codebase, read from its store as they are asked for."""

import json
import re
from functools import cached_property
from typing import Any, NamedTuple

from attobarn.index.languages import suffix_of
from attobarn.index.languages.base import separator
from attobarn.index.store import rows
from attobarn.index.store.schema import ROW_BITS, File, rows_of
from attobarn.index.store.store import Store
from attobarn.index.store.tree import LEFT_OUT

COLUMNS = "name, scope, kind, line, signature, doc, more"
TYPES = frozenset({"class", "struct", "union", "type"})


class Definition(NamedTuple):
    id: int
    name: str
    scope: str
    kind: str
    line: int
    signature: str
    doc: str
    more: str
    file: File

    @property
    def language(self) -> str:
        return self.file.language

    @property
    def inner(self) -> str:
        """The scope of what it holds: its qualified name, less the module in Python."""
        if self.kind == "module" and self.language == "Python":
            return ""
        return f"{self.scope}{separator(self.language)}{self.name}" if self.scope else self.name

    @property
    def bases(self) -> list[str]:
        return json.loads(self.more)[0] if self.more else []


class Call(NamedTuple):
    file: File
    caller: str
    callee: str
    lines: list[int]
    certain: bool

    @property
    def written(self) -> str:
        """The callee without the type of its first name."""
        return self.callee.rpartition("|")[2]


class Facts(NamedTuple):
    """A file's imports and the types of its variables, by scope and name, and its `__all__`."""

    imports: dict[tuple[str, str], list[str]]
    bindings: dict[tuple[str, str], list[str]]
    exports: list[str] | None


def family(language: str) -> str:
    """Languages of one family call each other's definitions by name."""
    return "C++" if language == "C" else language


def outward(scope: str, language: str) -> list[str]:
    """A scope and those around it, ending with the top of the file."""
    scopes = [scope]
    while scope:
        scopes.append(scope := scope.rpartition(separator(language))[0])
    return scopes


def bare(name: str) -> str:
    """A base or a type without its parameters: `Base<T>` and `Base[T]` are `Base`."""
    return re.split(r"[<\[(]", name, maxsplit=1)[0].strip()


class Table:
    """Remembers all that it reads, so it lasts only as long as the store's generation."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.codebase = store.codebase
        self.generation = store.generation
        self._named: dict[str, list[Definition]] = {}
        self._scoped: dict[str, dict[tuple[int, str], list[Definition]]] = {}
        self._facts: dict[int, Facts] = {}
        self._modules: dict[int, str] = {}

    def where(self, condition: str, *values: Any) -> list[Definition]:
        files = self.store.files
        return [
            Definition._make((*row, files[row[0] >> ROW_BITS]))
            for row in self.store.select("symbols", COLUMNS, condition, *values)
        ]

    def named(self, name: str) -> list[Definition]:
        """The definitions with exactly this name. Fortran ignores letter case."""
        if name not in self._named:
            found = self.where("name = ?1", name)
            self._named[name] = [d for d in found if d.name == name or d.language == "Fortran"]
        return self._named[name]

    def at(self, file: File, scope: str, name: str) -> list[Definition]:
        """The definitions of a name in one scope of one file."""
        if name == "__init__":  # Every class has one, and few of them are ever asked for.
            found = self.where("id BETWEEN ?1 AND ?2 AND scope = ?3", *rows_of(file.id), scope)
            return [each for each in found if each.name == name and each.inner]
        if name not in self._scoped:
            places = self._scoped.setdefault(name, {})
            for each in self.named(name):
                if each.inner:
                    places.setdefault((each.file.id, each.scope), []).append(each)
        return self._scoped[name].get((file.id, scope), [])

    def in_file(self, file: File) -> list[Definition]:
        return self.where("id BETWEEN ?1 AND ?2", *rows_of(file.id))

    def calls(self, condition: str, *values: Any) -> list[Call]:
        rows = self.store.select("calls", "caller, callee, line, n, certain", condition, *values)
        return [
            Call(self.store.files[id_ >> ROW_BITS], caller, callee, lines, certain)
            for id_, caller, callee, line, n, certain in rows
            for lines in [json.loads(n) if isinstance(n, str) else [line] * n]
        ]

    def calls_in(self, file: File, scope: str) -> list[Call]:
        return self.calls("id BETWEEN ?1 AND ?2 AND caller = ?3", *rows_of(file.id), scope)

    def content(self, file: File) -> bytes | None:
        """The file as it is on disk, for what is too rarely asked to be worth storing."""
        return rows.read(self.codebase.root, file)[1]

    def by_path(self, table: str, columns: str) -> list[tuple[File, list[Any]]]:
        """Each file that has a row in the table, with that row, in order of their paths."""
        rows = self.store.select(table, columns)
        found = [(self.store.files[id_ >> ROW_BITS], row) for id_, *row in rows]
        return sorted(found, key=lambda each: each[0].path)

    def links(self, name: str) -> tuple[list[int], set[str]]:
        """The ids of classes with a base of this name, and the names that it is imported as."""
        rows = self.store.select("links", "symbol, alias", "leaf = ?1", name)
        return [row[1] for row in rows if row[1]], {row[2] for row in rows if row[2]}

    def facts(self, file: File) -> Facts:
        if file.id not in self._facts:
            facts = Facts({}, {}, None)
            columns = "imports, bindings, exports"
            for row in self.store.select("facts", columns, "id = ?1", file.id << ROW_BITS):
                imports, bindings, exports = map(json.loads, row[1:])
                for scope, name, target, _ in imports:
                    facts.imports.setdefault((scope, name), []).append(target)
                for scope, name, type_ in bindings:
                    facts.bindings.setdefault((scope, name), []).append(type_)
                facts = facts._replace(exports=exports)
            self._facts[file.id] = facts
        return self._facts[file.id]

    def module(self, file: File) -> str:
        """A Python file's dotted name: from its outermost package down, or else its whole path."""
        if file.id not in self._modules:
            parts = file.path.removesuffix(suffix_of(file.path)).split("/")
            if self._root_package:
                parts.insert(0, self._root_package)
            else:
                packages = (
                    n
                    for n in range(len(parts) - 1)
                    if "/".join([*parts[: n + 1], "__init__.py"]) in self.store.paths
                )
                parts = parts[next(packages, int(parts[0] == "src" and len(parts) > 1)) :]
            name = ".".join(parts).removesuffix(".__init__")
            self._modules[file.id] = self.codebase.root.name if name == "__init__" else name
        return self._modules[file.id]

    @cached_property
    def _root_package(self) -> str:
        """The root's name if it is itself a package, as an installed one is."""
        name, paths = self.codebase.root.name, self.store.paths
        holds_it = {f"{name}/__init__.py", f"{self.codebase.name}/__init__.py"} & paths.keys()
        return name if "__init__.py" in paths and name.isidentifier() and not holds_it else ""

    @cached_property
    def modules(self) -> dict[str, list[File]]:
        found: dict[str, list[File]] = {}
        for file in self.store.files.values():
            if file.language == "Python":
                found.setdefault(self.module(file), []).append(file)
        return found

    @cached_property
    def _lacking(self) -> list[File]:
        files = sorted((f for f in self.store.files.values() if f.problem), key=lambda f: f.path)
        return [file._replace(path=file.path.removesuffix(LEFT_OUT)) for file in files]

    @property
    def skipped(self) -> list[str]:
        """What the index lacks, each with the reason."""
        return [f"{file.path}: {file.problem}" for file in self._lacking]

    def unindexed(self, roles: tuple[str, ...]) -> list[str]:
        return [file.path for file in self._lacking if file.role in roles]

    @cached_property
    def unseen_namespaces(self) -> frozenset[str]:
        """Those that a macro opens, as FASTJET_BEGIN_NAMESPACE does. Scopes do not name them."""
        macros = self.where(
            "id IN (SELECT id FROM {schema}.symbols WHERE kind = 'macro' AND name LIKE '%namesp%')"
        )
        opened = (re.findall(r"\bnamespace (\w+) ?\{", each.signature) for each in macros)
        return frozenset(name for names in opened for name in names)

    def qualify(self, file: File, inner: str) -> str:
        """The full name of a scope in a file."""
        if file.language != "Python":
            return inner
        return f"{self.module(file)}.{inner}" if inner else self.module(file)

    def qualname(self, found: Definition) -> str:
        return self.qualify(found.file, found.inner)

    def path(self, file: File) -> str:
        return f"{self.codebase.root}/{file.path}"


def nearest_to(file: File, candidates: list[Definition]) -> list[Definition]:
    """Those in the same file, or else with the same stem, or else in its folder, or else all."""
    if len(candidates) < 2:
        return candidates
    stem, folder = file.path.rpartition(".")[0], file.path.rpartition("/")[0]
    return (
        [each for each in candidates if each.file.id == file.id]
        or [each for each in candidates if each.file.path.rpartition(".")[0] == stem]
        or [each for each in candidates if each.file.path.rpartition("/")[0] == folder]
        or candidates
    )
