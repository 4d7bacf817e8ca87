"""Fortran's names: hosts, `use`, `private`, generic interfaces and the components of a type."""

from attobarn.index.languages.base import BEHIND
from attobarn.index.resolve.base import Targets
from attobarn.index.resolve.scoped import ScopedResolver
from attobarn.index.resolve.table import Definition, nearest_to, outward
from attobarn.index.store.schema import File

# The kinds of name that only lead on to other routines: generic names and bound procedures.
FRONTS = ("interface", "method")
EXTERNAL = ("subroutine", "function", "entry")


class FortranResolver(ScopedResolver):
    def lookup(self, file: File, scope: str, name: str) -> Targets:
        if name.startswith(BEHIND):
            outer, _, inner = scope.rpartition("::")
            name, fronts = name.removeprefix(BEHIND), self.table.at(file, outer, inner)
            # A generic binding names other bindings, and any other a routine of the module.
            if any(each.signature.startswith("generic") for each in fronts):
                return self._in(self.owners(file, outer), name)
            outer = outer.rpartition("::")[0] if self.owners(file, outer) else outer
            found = [d for d in self._named(file, outer, name) if d.kind not in (*FRONTS, "type")]
            return self._linked(file, found)
        if "|" in name:  # A routine that was passed as an argument.
            return []
        receiver, _, last = name.rpartition(".") if "(" not in name else ("", "", name)
        if receiver:
            return self._in(self._types(file, scope, receiver), last)
        found = self._named(file, scope, name)
        # A generic name may also be that of a type, or of one of its own routines.
        if any(each.kind == "interface" for each in found):
            return [each for each in found if each.kind in ("interface", "type")]
        return self._linked(file, found)

    def _named(self, file: File, scope: str, name: str) -> list[Definition]:
        found: list[Definition] = []
        for each in outward(scope, "Fortran"):
            found += self._inside(file, each, name) if each else []
            # A generic name has all that any visible interface gives it.
            if found and not any(d.kind == "interface" for d in found):
                break
        return list(dict.fromkeys(found)) or self._global(file, name)

    def _linked(self, file: File, found: list[Definition]) -> list[Definition]:
        """The routine itself, where a declaration only says that it is elsewhere."""
        if found and all(d.kind == "prototype" or "external" in d.signature for d in found):
            return self.externals(file, found[0].name) or found
        return found

    def externals(self, file: File, name: str) -> list[Definition]:
        return [each for each in self._declared(file, "", name) if each.kind in EXTERNAL]

    def member(self, owner: Definition, name: str) -> Targets:
        if owner.kind != "module":
            return super().member(owner, name)
        return self.once(
            ("member", owner.id, name), lambda: self._inside(owner.file, owner.inner, name)
        )

    def behind(self, front: Definition) -> list[Definition]:
        """The routines that a generic name or a bound procedure leads to."""

        def compute() -> Targets:
            calls = self.table.calls_in(front.file, front.inner)
            found = (
                routine
                for call in calls
                if call.callee.startswith(BEHIND)
                for each in self.resolve(front.file, front.inner, call.callee) or []
                for routine in self.routines(each)
            )
            return list(dict.fromkeys(found))

        return self.once(("behind", front.id), compute) or []

    def routines(self, found: Definition) -> list[Definition]:
        return self.behind(found) if found.kind in FRONTS else [found]

    def _global(self, file: File, name: str) -> list[Definition]:
        """A routine outside any module, or else what an include file declares."""
        declared = (each for each in self._declared(file, "", name) if each.kind != "module")
        return self.externals(file, name) or list(declared)

    def _inside(self, file: File, scope: str, name: str) -> list[Definition]:
        """What one unit declares under a name, or takes from the modules that it uses."""
        found = [
            d for d in self.table.at(file, scope, name) if d.kind not in ("common", "namelist")
        ]
        if found and not any(each.kind == "interface" for each in found):
            return found
        imports = self.table.facts(file).imports
        wanted = [target.partition("::")[::2] for target in imports.get((scope, name), [])]
        for module in imports.get((scope, "*"), []):
            # `use m, b => a` hides the name a.
            if not any(
                s == scope and f"{module}::{name}" in each for (s, _), each in imports.items()
            ):
                wanted.append((module, name))
        for module, original in wanted:
            modules = [d for d in self._declared(file, "", module) if d.kind == "module"]
            for each in nearest_to(file, modules):
                if self._offers(each, original):
                    found += self.member(each, original) or []
        return found

    def _offers(self, module: Definition, name: str) -> bool:
        stated = self.table.facts(module.file).exports or ()
        if f"{module.name}::{name}" in stated:
            return True
        return f"-{module.name}::{name}" not in stated and f"-{module.name}::*" not in stated

    def _types(self, file: File, scope: str, expression: str) -> Targets:
        """The derived types of a variable, or of a chain of components."""
        receiver, _, name = expression.rpartition(".")
        if receiver:
            owners = self._types(file, scope, receiver) or []
            parents = [d for each in owners for d in self.lineage(each)[1:] if d.name == name]
            variables = self._in(owners, name)
            if parents:
                return parents
        else:
            for each in outward(scope, "Fortran"):
                if (each, name) in self.table.facts(file).bindings:
                    return self._bound(file, each, name)
            variables = self.resolve(file, scope, name)
        return next((self._bound(d.file, d.scope, d.name) for d in variables or []), None)

    def _bound(self, file: File, scope: str, name: str) -> Targets:
        types = self.table.facts(file).bindings.get((scope, name), [])
        return [d for each in types for d in self.type_named(file, scope, each)] or None

    def type_named(self, file: File, scope: str, name: str) -> list[Definition]:
        found = [each for each in self.resolve(file, scope, name) or [] if each.kind == "type"]
        # A type may come from an include file, or a module that is not in the tree.
        return nearest_to(file, found or [d for d in self.table.named(name) if d.kind == "type"])
