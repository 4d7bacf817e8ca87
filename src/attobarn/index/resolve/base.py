"""What every language's way of resolving names has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable

from attobarn.index.resolve.table import TYPES, Definition, Table, bare
from attobarn.index.store.schema import File

MAX_DEPTH = 60

# The definitions that a name may stand for. It is empty if the name is known to come from outside
# the codebase, and None if nothing is known, as with a method of an object of unknown type.
type Targets = list[Definition] | None


class Resolver(ABC):
    def __init__(self, table: Table) -> None:
        self.table = table
        self._known: dict[Hashable, Targets] = {}
        self._depth = 0

    def resolve(self, file: File, scope: str, name: str) -> Targets:
        """What a name, as written in a scope of a file, stands for."""
        return self.once((file.id, scope, name), lambda: self.lookup(file, scope, name))

    @abstractmethod
    def lookup(self, file: File, scope: str, name: str) -> Targets: ...

    @abstractmethod
    def member(self, owner: Definition, name: str) -> Targets:
        """What a class, with its bases, or a module holds under a name."""

    @abstractmethod
    def owners(self, file: File, scope: str) -> list[Definition]:
        """The classes that a scope is."""

    def once(self, key: Hashable, compute: Callable[[], Targets]) -> Targets:
        """Remember an answer. Circular imports and bases, and very long chains, give None."""
        if key not in self._known and self._depth < MAX_DEPTH:
            self._known[key] = None
            self._depth += 1
            try:
                self._known[key] = compute()
            finally:
                self._depth -= 1
        return self._known.get(key)

    def parents(self, owner: Definition) -> list[Definition]:
        found = (self.resolve(owner.file, owner.scope, bare(base)) or [] for base in owner.bases)
        return [base for each in found for base in each if base.kind in TYPES and base != owner]

    def lineage(self, owner: Definition) -> list[Definition]:
        """A class and its ancestors, each before its own bases, as Python orders them."""

        def compute() -> list[Definition]:
            line = [each for parent in self.parents(owner) for each in self.lineage(parent)]
            return [owner, *reversed(dict.fromkeys(reversed(line)))]

        return self.once(owner.id, compute) or [owner]

    def subclasses(self, owner: Definition) -> list[Definition]:
        ids, aliases = self.table.links(owner.name)
        ids += [each for alias in aliases for each in self.table.links(alias)[0]]
        found = (each for id_ in dict.fromkeys(ids) for each in self.table.where("id = ?1", id_))
        return [
            each
            for each in found
            if each.language == owner.language and owner in self.parents(each)
        ]
