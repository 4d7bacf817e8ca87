"""From a name that a user typed to the definitions that it means."""

import os
import re
from pathlib import Path

from attobarn.index.resolve.base import Resolver
from attobarn.index.resolve.cpp import CppResolver
from attobarn.index.resolve.fortran import FortranResolver
from attobarn.index.resolve.generics import Generics
from attobarn.index.resolve.python import PythonResolver
from attobarn.index.resolve.scoped import ScopedResolver
from attobarn.index.resolve.table import TYPES, Definition, Table, family
from attobarn.index.store.schema import ROW_BITS, SOURCE, File
from attobarn.index.store.store import Store

DECLARATIONS = frozenset({"prototype", "externvar"})
CALLABLE = frozenset({"function", "method", "subroutine", "entry", "program", "interface", "macro"})


class Names(Table):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.python = PythonResolver(self)
        self.scoped = ScopedResolver(self)
        self.fortran = FortranResolver(self)
        self.generics = Generics(self.fortran)
        self._resolvers = {"Python": self.python, "Fortran": self.fortran, "C++": CppResolver(self)}

    def resolver(self, language: str) -> Resolver:
        return self._resolvers.get(family(language), self.scoped)

    def locate(self, name: str) -> list[Definition]:
        """A plain name; or a qualified one as it stands, re-exported, as a suffix, or inherited."""
        parts = split(name)
        found = self.named(name)
        if not found and (place := re.fullmatch(r"([^:]*[./][^:]*):([^:].*)", name)):
            ids = {file.id for file in self.files_at(place[1])}
            return [each for each in self.locate(place[2]) if each.file.id in ids]
        if not found and len(parts) == 1:
            found = self.named(parts[0])
        if not found and len(parts) > 1:
            wanted = f".{'.'.join(parts)}"
            written = [(each, self._dotted(each, wanted)) for each in self.named(parts[-1])]
            found = (
                [each for each, (full, typed) in written if full == typed]
                or self.python.absolute(wanted[1:])
                or [each for each, (full, typed) in written if full.endswith(typed)]
                or self._inherited(parts)
                or (self.locate("::".join(parts[1:])) if parts[0] in self.unseen_namespaces else [])
            )
        return sorted(found, key=rank)

    def files_at(self, path: str) -> list[File]:
        """The source file with this path, absolute or relative, or those whose path ends in it."""
        root, paths = self.codebase.root, self.store.paths
        file = paths.get(path.removeprefix("./"))
        if file is None and (real := Path(os.path.realpath(root / path))).is_relative_to(
            root.resolve()
        ):
            file = paths.get(str(real.relative_to(root.resolve())))
        found = [file] if file else [paths[each] for each in paths if each.endswith(f"/{path}")]
        return sorted((each for each in found if each.role == SOURCE), key=lambda each: each.path)

    def _dotted(self, found: Definition, wanted: str) -> tuple[str, str]:
        full = "." + self.qualname(found).replace("::", ".")
        return full, wanted.lower() if found.language == "Fortran" else wanted

    def _inherited(self, parts: list[str]) -> list[Definition]:
        owners = self.locate("::".join(parts[:-1])) if len(parts) < 20 else []
        found = (
            each
            for owner in owners
            if owner.kind in TYPES or owner.kind in ("module", "typedef")
            for each in self.resolver(owner.language).member(owner, parts[-1]) or []
        )
        return list(dict.fromkeys(found))

    def containing(self, text: str) -> list[tuple[int, str, str]]:
        """The ids, names and kinds of definitions whose name holds the text, in any letter case."""
        pattern = "%" + re.sub(r"[\\%_]", r"\\\g<0>", text) + "%"
        return self.store.select("symbols", "name, kind", r"name LIKE ?1 ESCAPE '\'", pattern)

    def like(self, name: str) -> set[str]:
        """Names that could be a mistyped one's, to choose the nearest from."""
        rows = self.store.select(
            "symbols",
            "name",
            "abs(length(name) - ?1) <= 3 AND (name LIKE ?2 OR name LIKE ?3)",
            *(len(name), f"{name[:2]}%", f"%{name[-3:]}"),
        )
        return {row[1] for row in rows}

    def member_names(self, owner: Definition) -> set[str]:
        """The names inside a definition, with those that it inherits or imports."""
        found = set()
        for each in self.resolver(owner.language).lineage(owner):
            if each.language == "Python":
                found |= {d.name for d in self.in_file(each.file) if d.scope == each.inner}
                imports = self.facts(each.file).imports
                found |= {name for scope, name in imports if scope == each.inner}
            else:
                found |= {d.name for d in self.where("scope = ?1", each.inner)}
        return found

    def by_id(self, id_: int) -> Definition:
        return self.where("id = ?1", id_)[0]

    def module_of(self, file: File) -> Definition:
        return self.by_id(file.id << ROW_BITS)


def split(name: str) -> list[str]:
    """The parts of `a.b`, `a::b`, `a->b`, `a%b` or `` a`b ``, with no arguments or templates."""
    head, operator, tail = re.split(r"(\boperator\b|$)", name.strip(), maxsplit=1)
    head = re.sub(r"<[^:]*>|\(.*\)$|\[.*\]$", "", head)
    parts = re.split(r"::|->|[.%`]", head + operator)
    parts[-1] += tail
    return [part.strip() for part in parts if part.strip()] or [name]


def rank(found: Definition) -> tuple[int, bool, str, int]:
    """Classes, then what runs, then the rest; and a test's definitions after the product's."""
    if found.kind in TYPES:
        order = 0
    elif found.kind in CALLABLE or found.kind in ("module", "namespace"):
        order = 1
    else:
        order = 2 if found.kind in DECLARATIONS else 3
    path = found.file.path
    return order, path.startswith("test") or "/test" in path, path, found.line
