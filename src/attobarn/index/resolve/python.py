"""Python's names: scopes, imports, re-exports, bases, and attributes that a constructor made."""

import builtins
import sys

from attobarn.index.resolve.base import Resolver, Targets
from attobarn.index.resolve.table import Definition, bare, outward
from attobarn.index.store.schema import ROW_BITS, File

VALUES = ("variable", "attribute", "instance_attribute")


class PythonResolver(Resolver):
    def lookup(self, file: File, scope: str, name: str) -> Targets:
        owner, _, last = name.rpartition(".")
        if not owner:
            return self._name(file, scope, name)
        if owner == "super()":
            line = [each for cls in self._class_around(file, scope) for each in self.lineage(cls)]
            return self._inherited(line[1:], last) or ([] if line else None)
        if self._starts_with_import(file, scope, name):
            return self.absolute(name, file)
        return self._members(self._value(file, scope, owner), last)

    def absolute(self, name: str, near: File | None = None) -> Targets:
        """What a dotted name stands for, from the longest module's name that it starts with."""
        level = len(name) - len(name.lstrip("."))
        parts = name[level:].split(".") if name[level:] else []
        for length in range(len(parts), -1 if level else 0, -1):
            if module := self._module(parts[:length], level, near):
                found: Targets = [module]
                for part in parts[length:]:
                    found = self._members(found, part)
                return found
        return []

    def imported(self, file: File, target: str) -> Targets:
        """What `from a import b` gives: the package's own `b` first, and else its submodule."""
        package, _, name = target.rpartition(".")
        package += "." if target.startswith(".") and not package.strip(".") else ""
        owners = self.absolute(package, file) if package else None
        return (owners and self._members(owners, name)) or self.absolute(target, file)

    def member(self, owner: Definition, name: str) -> Targets:
        if owner.kind == "class":
            return self._inherited(self.lineage(owner), name)
        if owner.kind != "module":
            return self.table.at(owner.file, owner.inner, name) or None
        found = self._declared(owner.file, "", name)
        if found is None and owner.file.path.rpartition("/")[2] == "__init__.py":
            return [module] if (module := self._module([name], 1, owner.file)) else None
        return found

    def _members(self, owners: Targets, name: str) -> Targets:
        if not owners:
            return owners
        return [each for owner in owners for each in self.member(owner, name) or []] or None

    def _inherited(self, line: list[Definition], name: str) -> Targets:
        for cls in line:
            if found := self.table.at(cls.file, cls.inner, name):
                return found
        return None

    def _name(self, file: File, scope: str, name: str) -> Targets:
        if name in ("self", "cls"):
            return self._class_around(file, scope) or None
        for each in outward(scope, "Python"):
            # A method does not see its class's names.
            if each != scope and self.owners(file, each):
                continue
            if (found := self._declared(file, each, name)) is not None:
                return found
        return [] if hasattr(builtins, name) else None

    def _declared(self, file: File, scope: str, name: str) -> Targets:
        """What one scope defines or imports under a name."""

        def compute() -> Targets:
            facts = self.table.facts(file)
            own = self.table.at(file, scope, name)
            targets = facts.imports.get((scope, name), [])
            # `try: from a import f` and `except ImportError: f = None` mean the first.
            if own and not (targets and own[0].kind in VALUES):
                return own
            if targets:
                found = [self.imported(file, target) for target in targets]
                known = list(dict.fromkeys(d for each in found for d in each or []))
                return known or own or (None if None in found else [])
            for target in reversed(facts.imports.get((scope, "*"), [])):
                for module in self.absolute(target, file) or []:
                    exports = self.table.facts(module.file).exports
                    offered = name in exports if exports is not None else name[:1] != "_"
                    if offered and (starred := self.member(module, name)):
                        return starred
            return None

        return self.once(("declared", file.id, scope, name), compute)

    def _starts_with_import(self, file: File, scope: str, name: str) -> bool:
        """Whether a name starts with the `a.b` of an `import a.b`."""
        imports = self.table.facts(file).imports
        heads = [head for head in outward(name, "Python") if "." in head]
        return any((each, head) in imports for each in outward(scope, "Python") for head in heads)

    def _value(self, file: File, scope: str, name: str) -> Targets:
        """The modules or classes in which the attributes of an expression are to be found."""
        if self._starts_with_import(file, scope, name):
            return self.absolute(name, file)
        owner, _, last = name.rpartition(".")
        if not owner and name not in ("self", "cls"):
            for each in outward(scope, "Python"):
                bound = (each, name) in self.table.facts(file).bindings
                if bound and (each == scope or not self.owners(file, each)):
                    return self._types(file, each, name)
        if owner:
            for cls in self._value(file, scope, owner) or []:
                for base in self.lineage(cls) if cls.kind == "class" else []:
                    if (base.inner, last) in self.table.facts(base.file).bindings:
                        return self._types(base.file, base.inner, last)
        found = self.resolve(file, scope, name)
        if found and found[0].kind in VALUES:
            return self._types(found[0].file, found[0].scope, found[0].name)
        return found

    def _types(self, file: File, scope: str, name: str) -> Targets:
        found: list[Definition] = []
        for type_ in self.table.facts(file).bindings.get((scope, name), []):
            targets = self.resolve(file, scope, bare(type_))
            if not targets and self.owners(file, scope):  # Imported inside the constructor.
                targets = self.resolve(file, f"{scope}.__init__", bare(type_))
            found += [each for each in targets or [] if each.kind == "class"]
        return found or None

    def owners(self, file: File, scope: str) -> list[Definition]:
        outer, _, name = scope.rpartition(".")
        return [each for each in self.table.at(file, outer, name) if each.kind == "class"]

    def _class_around(self, file: File, scope: str) -> list[Definition]:
        return next(filter(None, (self.owners(file, s) for s in outward(scope, "Python"))), [])

    def _module(self, parts: list[str], level: int, near: File | None) -> Definition | None:
        """The module with this name, `level` dots up from a file."""
        paths = self.table.store.paths
        folder = near.path.split("/")[:-1] if near else []

        def inside(start: list[str]) -> File | None:
            stem = "/".join([*start, *parts])
            package = paths.get(f"{stem}/__init__.py".lstrip("/"))
            return package or (paths.get(f"{stem}.py") if parts else None)

        if level:
            file = inside(folder[: len(folder) - level + 1]) if level <= len(folder) + 1 else None
        elif parts[0] in sys.stdlib_module_names and near:
            file = None
        else:
            # A script, and Python 2, also find the modules beside them.
            named = self.table.modules.get(".".join(parts), [])
            beside = inside(folder) if near else None
            file = named[0] if len(named) == 1 else None
            file = file or (beside if beside != near else None) or inside([])
            file = file or min(named, key=lambda each: each.path, default=None)
        if file is None or file.language != "Python":
            return None
        found = self.once(
            ("module", file.id), lambda: self.table.where("id = ?1", file.id << ROW_BITS)
        )
        return found[0] if found else None
