"""Names in languages whose files share one space of nested scopes: C, C++, Fortran, Wolfram."""

from attobarn.index.languages.base import separator
from attobarn.index.resolve.base import Resolver, Targets
from attobarn.index.resolve.table import TYPES, Definition, family, nearest_to, outward
from attobarn.index.store.schema import File

# Their names are not those of things that can be called or have members.
UNNAMED = frozenset({"common", "namelist", "program", "blockData", "package"})


class ScopedResolver(Resolver):
    def lookup(self, file: File, scope: str, name: str) -> Targets:
        if name.startswith("::"):
            scope, name = "", name[2:]
        owner, _, last = name.rpartition("::")
        if owner == "std":
            return []
        if owner and not self._seen(owner):
            scope, name = "", last
        elif owner:
            found = self.resolve(file, scope, owner)
            return self._in(found and self._constructed(file, found), last)
        if not any(family(d.language) == family(file.language) for d in self.table.named(name)):
            return self._used(file, scope, name) or []
        for each in outward(scope, file.language)[:-1]:
            if found := self._visible(file, each, name):
                return found
        return self._used(file, scope, name) or self._declared(file, "", name) or None

    def member(self, owner: Definition, name: str) -> Targets:
        def compute() -> Targets:
            for each in self.lineage(owner):
                if found := self._declared(each.file, each.inner, name, is_type=each.kind in TYPES):
                    # Two programs in one tree may each have a class of this name.
                    return [d for d in found if each in self.owners(d.file, d.scope)] or found
            return None

        return self.once(("member", owner.id, name), compute)

    def owners(self, file: File, scope: str) -> list[Definition]:
        """The classes that a scope is, also where `using namespace` lets it be written shorter."""

        language = family(file.language)

        def compute() -> Targets:
            named = self.table.named(scope.rpartition(separator(file.language))[2])
            types = [d for d in named if d.kind in TYPES and family(d.language) == language]
            found = [each for each in types if self._seen(each.inner) == self._seen(scope)]
            return nearest_to(file, found or [d for d in types if d.inner.endswith(f"::{scope}")])

        return self.once(("owners", file.id, scope), compute) or []

    def _constructed(self, file: File, found: list[Definition]) -> list[Definition]:
        """Inside a subclass, a base's name finds its constructors, and means the class."""
        made = [each for each in found if each.scope.rpartition("::")[2] == each.name]
        classes = [d for each in made[:1] for d in self.owners(file, each.scope)]
        return [each for each in found if each not in made or each.kind in TYPES] + classes

    def _seen(self, scope: str) -> str:
        """A scope without the outer namespace that some files open by a macro and some by name."""
        outer, _, rest = scope.partition("::")
        return rest if outer and outer in self.table.unseen_namespaces else scope

    def _in(self, owners: Targets, name: str) -> Targets:
        if not owners:
            return owners
        # A namespace is opened in many files.
        unique = {(d.inner, d.file.id if d.kind != "namespace" else 0): d for d in owners}
        found = (each for owner in unique.values() for each in self.member(owner, name) or [])
        return list(dict.fromkeys(found)) or None

    def _visible(self, file: File, scope: str, name: str) -> Targets:
        if owners := self.owners(file, scope):
            # Inside a class its own name means the class, and not the constructor.
            return owners if owners[0].name == name else self._in(owners, name)
        return self._declared(file, scope, name)

    def _declared(
        self, file: File, scope: str, name: str, *, is_type: bool = False
    ) -> list[Definition]:
        """What one scope holds under a name, in any file."""

        def inside(each: Definition) -> bool:
            if (same := self._seen(each.scope) == self._seen(scope)) or not is_type:
                return same
            return scope.endswith(f"::{each.scope}") and not any(
                owner.inner == each.scope for owner in self.owners(each.file, each.scope)
            )

        language = family(file.language)
        return (
            self.once(
                (language, scope, name, is_type),
                lambda: [
                    each
                    for each in self.table.named(name)
                    if inside(each)
                    and each.kind not in UNNAMED
                    and family(each.language) == language
                ],
            )
            or []
        )

    def _used(self, file: File, scope: str, name: str) -> Targets:
        """What `using` brings into a scope."""
        imports = self.table.facts(file).imports
        for each in outward(scope, file.language) if imports else []:
            for target in imports.get((each, name), []):
                if found := self.resolve(file, "", f"::{target}"):
                    return found
            for target in imports.get((each, "*"), []):
                modules = self._declared(file, "", target) if "::" not in target else []
                if found := self._in(modules or self.resolve(file, "", f"::{target}"), name):
                    return found
        return None
