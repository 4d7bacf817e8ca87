"""C and C++: the type of the object in `jets[i].area().value()`, from the declarations."""

import re
from typing import NamedTuple

from attobarn.index.languages.source import split
from attobarn.index.resolve.base import Targets
from attobarn.index.resolve.scoped import ScopedResolver
from attobarn.index.resolve.table import TYPES, Definition, nearest_to, outward
from attobarn.index.store.schema import File

# Types whose methods are surely not the codebase's. Any other may be a template's parameter.
SEQUENCES = frozenset(
    {"vector", "set", "multiset", "unordered_set", "list", "deque", "array", "valarray", "span"}
    | {"queue", "priority_queue", "stack"}
)
MAPS = frozenset({"map", "multimap", "unordered_map"})
STANDARD = {"string", "pair", "ifstream", "ofstream", "ostream", "istream", "stringstream"}
STANDARD |= {"ostringstream", "istringstream", *SEQUENCES, *MAPS}
ELEMENTS = frozenset({"at", "front", "back", "top"})
OF_POINTERS = frozenset({"get", "reset", "swap", "unique", "use_count"})
ITERATOR = re.compile(r"c?r?(?:begin|end)|find|(?:lower|upper)_bound")
ITERATOR_OF = re.compile(r"(.*>|[\w:]+)::\w*iterator")
SMART = re.compile(r"\w*(?:_ptr|Ptr)|optional")
STEP = re.compile(r"\.[\w:~]+|\(\)|\[\]|\*")
QUALIFIERS = re.compile(
    r"^template ?<.*?> (?=\w)|&|\b(?:const|constexpr|static|inline|virtual|mutable|volatile|extern"
    r"|typedef|typename|struct|class|union|friend|register)\b"
)
MAX_ALIASES = 8


class Type(NamedTuple):
    """A type as it was written, with the place in which its names have their meaning."""

    text: str
    file: File
    scope: str

    @property
    def template(self) -> str:
        return self.text.partition("<")[0].rpartition("::")[2]

    def argument(self, number: int) -> "Type | None":
        inside = self.text.partition("<")[2].rpartition(">")[0]
        brackets = inside.replace("<", "(").replace(">", ")")
        parts = [inside[slice(*span)] for span in split(brackets, 0, len(inside))]
        return self._replace(text=parts[number]) if inside and number < len(parts) else None


def cleaned(text: str) -> str:
    """A type with no qualifiers or blanks. Of several words, all but the last are macros."""
    text = re.sub(r" *([<>,*]|::) *", r"\1", QUALIFIERS.sub(" ", text).strip())
    return re.sub(r"\w+ +", "", text)


def declared(found: Definition) -> Type:
    """The type of a variable, of a function's result, or that a typedef stands for."""
    if found.kind in TYPES:
        return Type(f"::{found.inner}", found.file, "")
    name = re.escape(found.name)
    parts = re.split(
        rf"(?:\w+(?:<[^<>]*>)? ?:: ?)*(?<!\w){name}(?!\w)", found.signature, maxsplit=1
    )
    before, after = parts[0], parts[-1].lstrip()
    if before.rstrip().endswith("using"):
        before = after.lstrip("= ")
    return Type(cleaned(before) + "*" * after.startswith("["), found.file, found.scope)


class CppResolver(ScopedResolver):
    def lookup(self, file: File, scope: str, name: str) -> Targets:
        held, _, written = name.rpartition("|")
        if "." not in written:
            return [] if held else super().lookup(file, scope, name)
        receiver, _, last = name.rpartition(".")
        return self._select(self._type(file, scope, receiver), last)

    def member(self, owner: Definition, name: str) -> Targets:
        if owner.kind != "typedef":
            return super().member(owner, name)
        # The members of `typedef struct { ... } Name` have the typedef for their scope.
        own = self._declared(owner.file, owner.inner, name)
        return own or self.once(
            ("member", owner.id, name), lambda: self._select(declared(owner), name)
        )

    def _select(self, type_: Type | None, name: str) -> Targets:
        """A member, after a `.` or a `->`."""
        if (
            type_
            and name in OF_POINTERS
            and SMART.fullmatch((own := self._expanded(type_)).template)
        ):
            # `p.reset()` is the smart pointer's own, and `p->reset()` its object's.
            pointed = self._select(own.argument(0), name) or []
            return [*(self._in(self._classes(own), name) or []), *pointed] or None
        if not (type_ := self._object(type_)):
            return None
        if classes := self._classes(type_):
            return self._in(classes, name.rpartition("::")[2])
        return [] if type_.template in STANDARD else None

    def _classes(self, type_: Type) -> list[Definition]:
        name = type_.text
        while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
            name = shorter
        found = (name and self.resolve(type_.file, type_.scope, name)) or []
        found = self._constructed(type_.file, found)
        classes = [each for each in found if each.kind in TYPES]
        return nearest_to(type_.file, classes or [d for d in found if d.kind == "typedef"])

    def _expanded(self, type_: Type) -> Type:
        """What a typedef stands for."""
        for _ in range(MAX_ALIASES):
            found = [] if type_.text.endswith("*") else self._classes(type_)
            if not found or found[0].kind != "typedef":
                break
            if self.table.where("scope = ?1", found[0].inner):
                break
            type_ = declared(found[0])
        return type_

    def _object(self, type_: Type | None) -> Type | None:
        """What stands behind any pointers and iterators."""
        for _ in range(MAX_ALIASES):
            if not type_:
                break
            type_ = self._expanded(type_)
            points = type_.text.endswith("*") or ITERATOR_OF.fullmatch(type_.text)
            if not points and not (SMART.fullmatch(type_.template) and "<" in type_.text):
                break
            type_ = self._element(type_, "*")
        return type_

    def _element(self, type_: Type, step: str) -> Type | None:
        """The type after a `[]`, or after a `*`, which also stands for a loop over a range."""
        type_ = self._expanded(type_)
        if type_.text.endswith("*"):
            return type_._replace(text=type_.text[:-1])
        if container := ITERATOR_OF.fullmatch(type_.text):
            return self._element(type_._replace(text=container[1]), "*")
        if type_.template in MAPS and step == "*":
            return type_._replace(text="pair<" + type_.text.partition("<")[2])
        if type_.template in MAPS:
            return type_.argument(1)
        if "<" in type_.text and (type_.template in SEQUENCES or SMART.fullmatch(type_.template)):
            return type_.argument(0)
        operators = self._in(self._classes(type_), f"operator{step}")
        return declared(operators[0]) if operators else None

    def _type(self, file: File, scope: str, expression: str) -> Type | None:
        held, _, written = expression.rpartition("|")
        first = re.split(r"[.(\[*]", written, maxsplit=1)[0]
        steps = STEP.findall(written, len(first))
        type_: Type | None
        if held.startswith("="):
            type_ = self._type(file, scope, held[1:])
        elif held:
            type_ = Type(cleaned(held), file, scope)
        elif first == "this":
            around = (d for each in outward(scope, "C++") for d in self.owners(file, each))
            type_ = next((Type(f"::{each.inner}*", each.file, "") for each in around), None)
        else:
            type_ = self._one(self.resolve(file, scope, first))
        named = not held  # Then a `()` calls what was just named, and that type is the result's.
        for step in steps:
            if not type_:
                break
            if step.startswith("."):
                type_ = self._member_type(type_, step[1:])
            elif step != "()" or not named:
                type_ = self._element(type_, step)
            named = step.startswith(".")
        return type_

    def _member_type(self, type_: Type, name: str) -> Type | None:
        if name in ("get", "lock") and SMART.fullmatch(self._expanded(type_).template):
            return type_
        if not (owner := self._object(type_)):
            return None
        if owner.template == "pair":
            return owner.argument(int(name == "second"))
        if owner.template in SEQUENCES | MAPS and name in ELEMENTS:
            return self._element(owner, "[]")
        if owner.template in SEQUENCES | MAPS and ITERATOR.fullmatch(name):
            return owner._replace(text=f"{owner.text}::iterator")
        return self._one(self._select(owner, name))

    def _one(self, found: Targets) -> Type | None:
        """The type of a name, unless its overloads differ in it."""
        if not found:
            return None
        types = [declared(each) for each in [d for d in found if d.kind in TYPES] or found]
        types = [each for each in types if each.text not in ("", "void", "#define")]
        return types[0] if len({each.template.rstrip("*") for each in types}) == 1 else None
