"""Which routine a generic name or an operator of Fortran runs, by its arguments' types and ranks.

The index keeps no local variables, so the files in question are read again.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from attobarn.index.languages import decode, load, suffix_of
from attobarn.index.languages.source import nested, split
from attobarn.index.resolve.fortran import EXTERNAL, FRONTS, FortranResolver
from attobarn.index.resolve.table import Call, Definition, outward
from attobarn.index.store.schema import File

if TYPE_CHECKING:
    from attobarn.index.languages.fortran import Reader

type Read = tuple[Reader, dict[tuple[str, str], list[str]]]

SHAPE = re.compile(rf"([\w$]++) *+({nested('(', ')', 4)})")
TOKEN = re.compile(
    r"""(?:\d+(?:\.(?![a-z]+\.)\d*)?|\.\d+)(?:[edq][-+]?\d+)?(?:_\w+)?|\.[a-z]+\.|[a-z_][\w$]*|"+"""
    r"|\*\*|//|[=/<>]=|=>|\(/(?![/=)])|(?<!\()/\)|\S"
)
BASE = re.compile(
    r"\b(?:(integer|real|complex|logical|character)(?: *[(*] *(?:kind *= *)?(\w+))?"
    r"|double *(precision|complex)"
    r"|(?:type|class) *\( *(\w+))"
)
ATTRIBUTE = re.compile(r"\n *+(optional\b|external\b|procedure *+\([^\n:]*+)([^\n]*+)")
SYNONYMS = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">="}
LOGICAL = {".eqv.": 2, ".neqv.": 2, ".or.": 3, ".and.": 4} | dict.fromkeys(SYNONYMS.values(), 6)
PRECEDENCE = LOGICAL | {"//": 7, "+": 8, "-": 8, "*": 9, "/": 9, "**": 10}
NUMBERS = ("integer", "real", "complex")
# What an intrinsic gives: a type, or "" for its first argument's, and whether it keeps the rank.
INTRINSICS = {
    name: result
    for result, names in {
        ("", True): "abs sqrt exp log log10 sin cos tan asin acos atan min max mod sign merge trim",
        ("real", True): "real dble float aimag",
        ("integer", True): "int nint floor ceiling",
        ("complex", True): "cmplx",
        ("integer", False): "size len len_trim index count",
        ("logical", False): "present allocated associated",
    }.items()
    for name in names.split()
}


class Value(NamedTuple):
    """A type's name and a number of dimensions. Either is None if it is not known."""

    type: str | None = None
    rank: int | None = None
    optional: bool = False
    kind: str | None = None  # As written, such as `dp`.

    @property
    def derived(self) -> bool:
        return self.type not in (None, *NUMBERS, "logical", "character", "procedure")


class Choice(NamedTuple):
    """One use of a generic name, with the routines that its arguments fit."""

    name: str
    line: int
    routines: list[Definition]
    certain: bool


type Arguments = list[tuple[str, Value]]  # Each with its keyword, if it has one.


def declared(name: str, signatures: list[str]) -> Value:
    """What the statements that declare a variable say of it."""
    type_, rank, kind = None, 0, None
    for signature in signatures:
        if base := BASE.match(signature):
            type_ = base[1] or base[4] or base[3].replace("precision", "real")
            kind = "double" if base[3] else base[2] or ""
        entity = signature.partition("::")[2] or signature
        shapes = [m for m in SHAPE.finditer(entity.partition("= ")[0]) if m[1] == name]
        shapes += [m for m in SHAPE.finditer(signature) if m[1] == "dimension"]
        for shape in shapes[:1]:
            rank = len(list(split(shape[2], 1, len(shape[2]) - 1)))
    optional = any(re.search(r"\boptional\b", each) for each in signatures)
    if any(re.search(r"^procedure\b|\bexternal\b", each) for each in signatures):
        return Value("procedure", None, optional)
    return Value(type_, rank, optional, kind)


class Generics:
    def __init__(self, resolver: FortranResolver) -> None:
        self.resolver = resolver
        self._read: dict[int, Read] = {}
        self._choices: dict[tuple[int, int], list[Choice]] = {}

    def read(self, file: File) -> Read:
        """A file's units, and the declarations of its variables by scope and name."""
        if file.id not in self._read:
            text = decode(self.resolver.table.content(file) or b"")
            reader = load("fortran").Reader(text, suffix_of(file.path), "", with_locals=True)
            variables: dict[tuple[str, str], list[str]] = {}
            symbols = reader.read().symbols
            arguments = {(unit.name, name) for unit in reader.units for name in unit.arguments}
            for each in symbols:
                if each.kind in ("variable", "component"):
                    variables.setdefault((each.scope, each.name), []).append(each.signature)
                elif each.kind == "prototype" and (each.scope, each.name) in arguments:
                    variables[each.scope, each.name] = ["procedure"]
            for unit in reader.units:
                for found in (
                    m for s in unit.spans for m in ATTRIBUTE.finditer(reader.source.code, *s)
                ):
                    for name in re.findall(r"[\w$]+", found[2]):
                        if name in unit.arguments:
                            variables.setdefault((unit.name, name), []).append(found[1])
            self._read[file.id] = reader, variables
        return self._read[file.id]

    def at(self, file: File, scope: str, offset: int) -> list[Choice]:
        """The choices in the statement around an offset."""
        code = self.read(file)[0].source.code
        start = code.rfind("\n", 0, offset) + 1
        if (file.id, start) not in self._choices:
            statement = Statement(self, file, scope, start, code.find("\n", start))
            try:
                self._choices[file.id, start] = statement.read()
            except RecursionError:
                self._choices[file.id, start] = []
        return self._choices[file.id, start]

    def of(self, call: Call, line: int) -> list[Choice]:
        """The choices of a call on one of its lines."""
        source, name = self.read(call.file)[0].source, call.written.rpartition(".")[2]
        places = re.compile(re.escape(name)).finditer(
            source.code, source.offset(line), source.offset(line + 1)
        )
        found = [self.at(call.file, call.caller, place.start()) for place in places]
        distinct = {id(each): each for each in found}.values()
        return [c for each in distinct for c in each if (c.name, c.line) == (name, line)]

    def uses(self, operator: str) -> Iterator[tuple[File, str, Choice]]:
        """Each use of an `operator(+)` or of `assignment(=)`, with its file and scope."""
        table, sign = self.resolver.table, operator.partition("(")[2][:-1]
        sign = SYNONYMS.get(sign, sign)
        signs = [sign, *(old for old, new in SYNONYMS.items() if new == sign)]
        pattern = re.compile(rf"(?:{'|'.join(map(re.escape, signs))})[^\n]*")
        homes = {each.file.id for each in table.named(operator)}
        bound = any(each.kind == "method" for each in table.named(operator))
        for file in (each for each in table.store.files.values() if each.language == "Fortran"):
            scopes = {scope for scope, _ in table.facts(file).imports}
            sees = any(bound or self.resolver.resolve(file, each, operator) for each in scopes)
            if not sees and file.id not in homes:
                continue
            reader = self.read(file)[0]
            for unit in reader.units:
                for span in unit.spans if unit.kind not in ("interface", "type", "module") else ():
                    for found in pattern.finditer(reader.source.code, *span):
                        for choice in self.at(file, unit.name, found.start()):
                            if choice.name in signs:
                                yield file, unit.name, choice

    def variable(self, file: File, scope: str, name: str) -> Value | None:
        signatures = self.read(file)[1].get((scope, name))
        return declared(name, signatures) if signatures else None

    def result(self, routine: Definition, arguments: Arguments) -> Value:
        prefix, _, rest = routine.signature.partition("function")
        named = re.search(r"\bresult *\( *(\w+)", rest)
        found = self.variable(routine.file, routine.inner, named[1] if named else routine.name)
        typed = (base := BASE.search(prefix)) and declared("", [prefix[base.start() :]])
        found = typed or found or Value()
        return found._replace(rank=widest(arguments)) if "elemental" in prefix else found

    def fits(self, routine: Definition, arguments: Arguments, *, in_kind: bool = False) -> bool:
        """Two ways to write a kind may mean the same, so kinds count only if asked for."""
        listed = re.search(rf"{re.escape(routine.name)} *\(([^()]*)", routine.signature)
        dummies = {
            name: self.variable(routine.file, routine.inner, name) or Value()
            for name in re.findall(r"[\w$]+", listed[1] if listed else "")
        }
        places = list(dummies)
        given = {
            keyword or (places[n] if n < len(places) else ""): value
            for n, (keyword, value) in enumerate(arguments)
        }
        if given.keys() - dummies.keys() or len(given) < len(arguments):
            return False
        for name, dummy in dummies.items():
            if (actual := given.get(name)) is None:
                if not dummy.optional and dummy.type:
                    return False
            elif (
                (in_kind and actual.type in NUMBERS and actual.kind not in (None, dummy.kind))
                or not self._is_a(routine, actual.type, dummy.type)
                or (
                    None not in (actual.rank, dummy.rank)
                    and actual.rank != dummy.rank
                    and "elemental" not in routine.signature
                )
            ):
                return False
        return True

    def _is_a(self, near: Definition, actual: str | None, wanted: str | None) -> bool:
        if actual is None or wanted in (None, actual):
            return True
        types = self.resolver.type_named(near.file, near.scope, actual)
        return any(d.name == wanted for each in types for d in self.resolver.lineage(each))


def agreed[T](values: set[T]) -> T | None:
    return values.pop() if len(values) == 1 else None


def widest(arguments: Arguments) -> int | None:
    ranks = [value.rank for _, value in arguments]
    return max(filter(None, ranks), default=None if None in ranks else 0)


class Statement:
    """Reads any statement as a row of expressions, and passes over what is none."""

    def __init__(self, generics: Generics, file: File, scope: str, start: int, end: int) -> None:
        self.generics, self.resolver = generics, generics.resolver
        self.file, self.scope = file, scope
        self.source = generics.read(file)[0].source
        self.tokens = list(TOKEN.finditer(self.source.code, start, max(start, end)))[::-1]
        self.choices: list[Choice] = []
        self.offset = start

    def peek(self, ahead: int = 1) -> str:
        token = self.tokens[-ahead][0] if len(self.tokens) >= ahead else ""
        return SYNONYMS.get(token, token)

    def take(self) -> str:
        token = self.peek()
        self.offset = self.tokens.pop().start() if token else self.offset
        return token

    def read(self) -> list[Choice]:
        while self.tokens:
            target = self.expression()
            if self.peek() == "=":
                sign, offset = self.take(), self.offset
                self.operate(sign, offset, [target, self.expression()])
        return self.choices

    def expression(self, least: int = 0) -> Value:
        left = self.primary()
        while True:
            sign = self.peek()
            level = PRECEDENCE.get(sign, 1 if re.fullmatch(r"\.[a-z]+\.", sign) else 0)
            if level <= least:
                return left
            _, offset = self.take(), self.offset
            left = self.operate(sign, offset, [left, self.expression(level)])

    def operate(self, sign: str, offset: int, operands: list[Value]) -> Value:
        arguments = [("", each) for each in operands]
        own = sign in PRECEDENCE or sign in ("=", ".not.")
        derived = [each for each in operands if each.derived]
        if derived or not own or any(each.type is None for each in operands):
            spellings = [sign, *(old for old, new in SYNONYMS.items() if new == sign)]
            names = [f"{'assignment' if sign == '=' else 'operator'}({s})" for s in spellings]
            fronts = [d for name in names for d in self.named(name)]
            fronts += [d for each in derived[:1] for name in names for d in self.part(each, name)]
            certain = bool(derived) or not own
            if (value := self.choose(sign, offset, fronts, arguments, certain)) or certain:
                return value if value and certain else Value()
        types = [each.type for each in operands]
        if sign in LOGICAL:
            return Value("logical", widest(arguments))
        numbers = [each for each in NUMBERS if each in types]
        type_ = None if None in types else (numbers or types)[-1]
        kinds = {each.kind for each in operands if each.type == type_}
        return Value(type_, widest(arguments), kind=agreed(kinds))

    def choose(
        self, name: str, offset: int, fronts: list[Definition], arguments: Arguments, certain: bool
    ) -> Value | None:
        every = dict.fromkeys(d for each in fronts for d in self.resolver.routines(each))
        fitting = [each for each in every if self.generics.fits(each, arguments)]
        if len(fitting) > 1:
            exact = [each for each in fitting if self.generics.fits(each, arguments, in_kind=True)]
            fitting = exact or fitting
        if name[0].isalpha() and (len(every) == 1 or not fitting):  # One of them is run for sure.
            fitting, certain = list(every), len(every) == 1
        if not fitting:
            return None
        certain = certain and len(fitting) == 1
        self.choices.append(Choice(name, self.source.line(offset), fitting, certain))
        results = [self.generics.result(each, arguments) for each in fitting]
        types, ranks = agreed({r.type for r in results}), agreed({r.rank for r in results})
        return Value(types, ranks, kind=agreed({each.kind for each in results}))

    def named(self, name: str) -> list[Definition]:
        return self.resolver.resolve(self.file, self.scope, name) or []

    def part(self, whole: Value, name: str) -> list[Definition]:
        types = self.resolver.type_named(self.file, self.scope, whole.type) if whole.type else []
        return [d for each in types[:1] for d in self.resolver.member(each, name) or []]

    def arguments(self, closing: str) -> Arguments:
        """Up to the closing bracket. A range, as in `a(1:n)`, has rank 1."""
        found: Arguments = []
        while self.peek() not in (closing, ""):
            keyword = ""
            if self.peek(2) == "=":
                keyword, _ = self.take(), self.take()
            value = Value()
            while self.peek() not in (",", closing, ""):
                if self.peek() == ":":
                    _, value = self.take(), Value(":", 1)
                else:
                    each = self.expression()
                    value = value if value.type == ":" else each
            found.append((keyword, value))
            if self.peek() == ",":
                self.take()
        self.take()
        return found

    def primary(self) -> Value:
        token, offset = self.take(), self.offset
        if token in ("(", "(/", "["):
            inside = self.arguments({"(": ")", "(/": "/)", "[": "]"}[token])
            first = inside[0][1] if inside else Value()
            if token != "(":
                return Value(first.type, 1)
            return Value("complex", 0) if len(inside) == 2 else first
        if token in (".true.", ".false."):
            return Value("logical", 0)
        if token in ("+", "-") or re.fullmatch(r"\.[a-z]+\.", token):
            level = {"+": 8, "-": 8, ".not.": 5}.get(token, 11)
            return self.operate(token, offset, [self.expression(level)])
        if token.startswith('"'):
            return Value("character", 0)
        if token.lstrip(".")[:1].isdigit():
            number, _, kind = token.partition("_")
            kind = kind or "double" * ("d" in number)
            return Value("integer" if number.isdigit() else "real", 0, kind=kind)
        return self.designator(token, offset) if token[:1].isalpha() else Value()

    def designator(self, name: str, offset: int) -> Value:
        """`a(i)%b%f(x)`, from after its first name."""
        scopes = outward(self.scope, "Fortran")
        value = next(
            filter(None, (self.generics.variable(self.file, s, name) for s in scopes)), None
        )
        is_call = self.peek() == "(" and value and not value.rank and value.type != "character"
        found, whole = self.named(name) if is_call or not value else [], None
        while True:
            arguments = self.arguments(")") if self.peek() == "(" and self.take() else None
            fronts = [each for each in found if each.kind in FRONTS]
            kind = found[0].kind if found else ""
            if kind in ("variable", "component"):
                value = declared(name, [each.signature for each in found])
            if fronts:
                given = [*([("", whole)] if whole else []), *(arguments or [])]
                value = self.choose(name, offset, fronts, given, True) or Value()
            elif kind in (*EXTERNAL, "prototype") and arguments is not None:
                value = self.generics.result(found[0], arguments)
            elif kind in (*EXTERNAL, "prototype"):  # Inside a function, its name is its result.
                value = Value(None if found[0].inner in scopes else "procedure")
            elif kind == "type":
                value = Value(name, 0)
            elif value is None:
                value = Value() if whole or not arguments else intrinsic(name, arguments)
            elif arguments is not None and value.type == "procedure":
                value = Value()
            elif arguments and value.rank:
                ranks = [each.rank for _, each in arguments]
                value = value._replace(rank=None if None in ranks else sum(map(bool, ranks)))
            if whole and not value.rank and not fronts and whole.rank != 0:
                value = value._replace(rank=whole.rank)
            if self.peek() != "%":
                return value
            _, name, offset = self.take(), self.take(), self.offset
            found, whole, value = self.part(value, name), value, None


def intrinsic(name: str, arguments: Arguments) -> Value:
    first = arguments[0][1]
    if name in ("sum", "maxval", "minval", "product"):
        return first._replace(rank=0 if len(arguments) == 1 else None)
    if name in ("lbound", "ubound"):
        return Value("integer", int(len(arguments) == 1))
    if name not in INTRINSICS:
        return Value()
    type_, elemental = INTRINSICS[name]
    return Value(
        type_ or first.type, first.rank if elemental else 0, kind=None if type_ else first.kind
    )
