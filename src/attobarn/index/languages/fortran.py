"""Fortran in fixed and free form: program units, their data, and the calls between them."""

import re

from attobarn.index.languages.base import BEHIND, Binding, Call, Import, Scan, Symbol
from attobarn.index.languages.fortran_forms import is_fixed, is_fortran, mask
from attobarn.index.languages.source import (
    MAX_LINKS,
    MAX_NAME,
    MAX_NESTING,
    Source,
    Span,
    comment_text,
    nested,
    split,
)

PARENS = nested("(", ")", 6, never="\n")
NAME = r"[a-z][\w$]*+"
TYPE = rf"""(?:(?:integer|real|complex|logical|character|double\ *+(?:precision|complex)|byte)
    (?:\ *+\*\ *+(?:\d++|{PARENS})|\ *+{PARENS}|\b) | (?:type|class)\ *+{PARENS})"""
PREFIX = r"(?:recursive|non_recursive|pure|impure|elemental|module)\b"
STATEMENT = re.compile(
    rf"""\n\ *+[ \d]*+(?=[abcdefgilmnprstu][a-z][a-z])(?!call)(?P<all>
      end\ *+(?P<end>subroutine|function|program|module|submodule|block\ *+data|interface|type
        |procedure|(?=\n))
    | (?:(?:{PREFIX}|{TYPE})\ *+){{0,5}}+(?P<procedure>subroutine|function)\ *+
        (?=(?<=subroutine)|[\w$]++[ *\d]*+\(|(?<=\ ))
    | (?P<declaration>{TYPE}|(?:dimension|enumerator|parameter)\b)
    | (?P<word>program|module\ ++procedure|module|submodule|block\ *+data|entry|common|namelist
        |(?:abstract\ ++)?interface|type|use|contains|procedure|generic|final|public|private)\b
    )(?P<rest>[^\n]*+)""",
    re.VERBOSE | re.ASCII,
)
NAMED = re.compile(rf" *+({NAME})")
UNIT = re.compile(rf" *+(?:\([\w: ]++\) *+)?({NAME})? *+")
PROCEDURE = re.compile(
    rf"({NAME}) *+(?:\* *+\d++ *+)?(?:\(([^()]*+)\)(?:[^=(]++|{PARENS})*+|bind.*)?"
)
DERIVED_TYPE = re.compile(rf"(?:([^:]*+)::)? *+({NAME}) *+(?:\([\w, ]*+\) *+)?")
GENERIC = re.compile(rf" *+({NAME}(?: *+\([^()]*+\))?)? *+")
USE = re.compile(rf"(?:[^:]*+::)? *+({NAME}) *+(, *+only *+:)?(.*)")
SPECIFIER = rf"{NAME}(?: *+\([^()]*+\))?"
RENAME = re.compile(rf"({SPECIFIER})(?: *+=> *+({SPECIFIER}))?")
BLOCK = re.compile(rf"/ *+({NAME}) *+/[^/]*+")
ARRAY = re.compile(rf"(?<![\w$])({NAME}) *+\(", re.ASCII)
# In fixed form blanks mean nothing, so `CALLMY SUB` is a call and `CALL X = 1` is none.
CALL = re.compile(
    rf"call(?<![\w$%]call) *+([a-z][\w$ ]{{0,200}}+(?:(?:{PARENS} *+)?% *+{NAME} *+)*+ *+)"
    rf"(?=\n|$|\((?!(?:[^()\n]++|{PARENS})*+\) *+[^ \n]))"
)
# What is assigned to with brackets is an array or a statement function, and so no routine.
ASSIGNED = re.compile(rf"[ \d]*+({NAME}) *+\([^()\n]*+\) *+=")
COMMENT_MARK = re.compile(r"(?:[cC]++(?![a-zA-Z])|.)\.*+")
SUBSCRIPTS = re.compile(rf"{PARENS}| ")
# `a(i)%f(`, read backwards, unless it follows `call`.
LINKS = rf"(?: *+% *+(?:{nested(')', '(', 4, never='\n')} *+)?[\w$]++){{0,{MAX_LINKS}}}+"
REFERENCE = re.compile(rf"\((?= *+(?!fi\b)([\w$]++(?>(?= *+%){LINKS}|))(?! *+llac\b))", re.ASCII)

PROCEDURES = ("subroutine", "function")
NOT_FUNCTIONS = frozenset(
    """abs access achar acos adjustl adjustr aimag aint all allocate allocated alog alog10 amax1
    amin1 and anint any asin associate associated atan atan2 backspace bind btest cabs case cdabs
    ceiling char character class close cmplx common complex conjg cos cosh count csqrt dabs dacos
    dasin data datan datan2 dble dcmplx dconjg dcos dcosh deallocate dexp dimag dimension dlog
    dlog10 dmax1 dmin1 dot_product dreal dsign dsin dsinh dsqrt dtan elseif epsilon equivalence exp
    float floor forall format goto huge iabs iachar iand ichar idint ieor ifix implicit index
    inquire int integer intent ior is ishft isign kind lbound len len_trim log log10 logical matmul
    max max0 maxloc maxval merge min min0 minloc minval mod modulo nint not nullify open operator
    parameter precision present procedure product read real repeat reshape result rewind
    selectcase selected_int_kind selected_real_kind shape sign sin sinh size sngl sqrt sum tan tanh
    tiny to transfer transpose trim type ubound where while write""".split()  # noqa: SIM905
)


def scan(text: str, suffix: str, word: str) -> Scan | None:
    if suffix in (".h", ".inc") and not is_fortran(f"\n{text}\n", suffix):
        return None
    return Reader(text, suffix, word.lower(), with_locals=bool(word)).read()


class Unit:
    """A program unit, an interface or a derived type, while its body is being read."""

    def __init__(self, name: str, kind: str) -> None:
        self.name = name
        self.kind = kind
        self.contains = False
        self.spans: list[Span] = []
        self.arrays: set[str] = set()
        self.arguments: list[str] = []
        self.generic = ""  # An interface's qualified name, if it has one.


class Reader:
    def __init__(self, text: str, suffix: str, word: str, *, with_locals: bool) -> None:
        text = f"\n{text}\n"
        self.fixed = is_fixed(text, suffix)
        self.source = Source(text, mask(text, self.fixed), word)
        self.with_locals = with_locals
        self.units: list[Unit] = []
        self.scan = Scan("Fortran")
        self.stack = [Unit("", "file")]
        self.entered = 0  # Where the executable code of the innermost unit last began.

    def read(self) -> Scan:
        for statement in STATEMENT.finditer(self.source.code):
            _, end, procedure, declaration, word, rest = statement.groups()
            if end is not None:
                self.end(statement)
            elif declaration:
                self.declare(statement)
            elif procedure or word == "entry":
                self.procedure(statement)
            elif word in ("common", "namelist"):
                self.blocks(statement)
            elif word == "use":
                self.use(statement)
            elif word == "contains":
                self.stack[-1].contains |= not rest.strip()
            elif word in ("public", "private"):
                self.access(word, [name for name, _ in RENAME.findall(rest)] or ["*"])
            elif word in ("procedure", "generic", "final"):
                self.methods(statement)
            else:
                self.unit(statement)
        while self.stack:
            self.close(len(self.source.code))
        return self.scan

    def add(self, name: str, kind: str, span: Span, bases: tuple[str, ...] = ()) -> None:
        line = self.source.line(span[0])
        # In the mask, the comments after a statement are blanks at its end.
        last = span[0] + len(self.source.code[slice(*span)].rstrip()) - 1
        doc = self.doc(line, self.source.line(last))
        signature = self.source.show(*span)
        self.scan.symbols.append(
            Symbol(name, self.stack[-1].name, kind, line, signature, doc, bases)
        )

    def doc(self, first: int, last: int) -> str:
        """The comment right below a unit's first statement, or else the nearest above or below."""
        text_of = self.source.text_of
        below = range(last + 1, last + 60)
        above = range(first - 1, max(first - 60, 0), -1)
        for numbers in (below, above) if text_of(last + 1).strip() else (above, below):
            comment = []
            for number in numbers:
                line = text_of(number)[:MAX_NAME]
                if self.fixed and line.startswith(("c", "C", "*")):
                    comment.append(COMMENT_MARK.sub("", line, count=1))
                elif line.lstrip().startswith("!"):
                    comment.append(line)
                elif line.strip() or comment:
                    break
            if doc := comment_text(comment[:: numbers.step], "!*>"):
                return doc
        return ""

    def skip(self, start: int, end: int) -> None:
        """Leave a statement out of the code that is searched for calls."""
        end = start if self.source.word else end
        if start > self.entered:
            self.stack[-1].spans.append((self.entered, start))
        self.entered = end

    def open(self, name: str, kind: str, statement: re.Match[str]) -> None:
        self.skip(*statement.span())
        outer = self.stack[-1].name
        if len(self.stack) <= MAX_NESTING:
            name = name[:MAX_NAME]
            self.stack.append(Unit(f"{outer}::{name}" if outer and name else outer or name, kind))

    def close(self, offset: int) -> None:
        self.skip(offset, offset)
        source, unit = self.source, self.stack.pop()
        self.units.append(unit)
        called: dict[str, list[int]] = {}
        for span in unit.spans if not source.word else ():
            for call in CALL.finditer(source.code, *span):
                before = source.code[max(0, call.start() - MAX_NAME) : call.start()]
                if before.rstrip(" 0123456789")[-1:] in "\n)":
                    called.setdefault(dotted(call[1]), []).append(source.line(call.start(1)))
        arrays = unit.arrays.union(*(outer.arrays for outer in self.stack))

        def wanted(name: str) -> bool:
            return name not in arrays and name not in NOT_FUNCTIONS and name[0].isalpha()

        used: dict[str, list[int]] = {}
        for name, lines in source.callees(
            REFERENCE, LINKS, unit.spans, None if source.word else wanted
        ):
            first = not source.word and ASSIGNED.match(source.code, source.offset(lines[0]))
            if not first or first[1] != name:
                used.setdefault(dotted(name), []).extend(lines)
        arguments = {name for each in (unit, *self.stack) for name in each.arguments}
        for certain, calls in ((True, called), (False, used)):
            for name, lines in calls.items():
                callee = f"argument|{name}" if name in arguments else name
                self.scan.calls.append(Call(unit.name, callee, sorted(lines), certain))

    def access(self, word: str, names: list[str]) -> None:
        if (unit := self.stack[-1]).kind == "module":
            mark = f"{'-' if word == 'private' else ''}{unit.name}::"
            self.scan.exports = self.scan.exports or []
            self.scan.exports += (mark + name.replace(" ", "") for name in names)

    def leads_to(self, front: str, targets: list[str], offset: int) -> None:
        """A call to a generic name or to a bound procedure leads on to one of those behind it."""
        for target in filter(None, targets if front and not self.source.word else ()):
            self.scan.calls.append(Call(front, BEHIND + target, [self.source.line(offset)]))

    def end(self, statement: re.Match[str]) -> None:
        kind = statement["end"]
        if len(self.stack) == 1 or not GENERIC.fullmatch(statement["rest"]):
            return
        if kind not in ("interface", "type") or self.stack[-1].kind == kind:
            self.close(statement.start())

    def procedure(self, statement: re.Match[str]) -> None:
        found = PROCEDURE.fullmatch(statement["rest"].replace(" ", ""))
        kind = statement["procedure"] or "entry"
        if not found or (kind == "function" and found[2] is None):
            return
        outer = self.stack[-1]
        if kind == "entry":
            # An entry is as visible as the procedure that holds it, and shares its calls.
            self.skip(*statement.span())
            self.add(found[1], kind, whole(statement))
            scope = self.stack[-2].name if len(self.stack) > 1 else ""
            self.scan.symbols[-1] = self.scan.symbols[-1]._replace(scope=scope)
            return
        if outer.kind in (*PROCEDURES, "program") and not outer.contains:
            # A second heading, as in another branch of an #if, or after a lost END.
            self.close(statement.start())
        self.add(found[1], "prototype" if outer.kind == "interface" else kind, whole(statement))
        self.leads_to(outer.generic, [found[1]], statement.start("all"))
        self.open(found[1], kind, statement)
        self.stack[-1].arguments = (found[2] or "").split(",")

    def unit(self, statement: re.Match[str]) -> None:
        kind, rest = statement["word"].split()[-1], statement["rest"]
        bases: tuple[str, ...] = ()
        if kind == "interface":
            found = GENERIC.fullmatch(rest)
            name = found and (found[1] or "").replace(" ", "")
        elif kind == "type":
            found = DERIVED_TYPE.fullmatch(rest)
            name = found[2] if found and found[2] != "is" else None
            bases = tuple(re.findall(r"extends *\( *(\w+)", rest))
            if name and (stated := re.search(r"\b(public|private)\b.*::", rest)):
                self.access(stated[1], [name])
        elif kind == "procedure" and self.stack[-1].kind == "interface":
            self.methods(statement)
            return
        else:
            found = UNIT.fullmatch(rest)
            name = found and (found[1] or "")
            kind = "blockData" if kind.endswith("data") else kind.replace("procedure", "subroutine")
        if name is None:
            return
        if name:
            self.add(name, kind, whole(statement), bases)
        self.open("" if kind == "interface" else name, kind, statement)
        if kind == "interface" and name:
            self.stack[-1].generic = f"{self.stack[-1].name}::{name[:MAX_NAME]}".removeprefix("::")

    def declare(self, statement: re.Match[str]) -> None:
        source, unit = self.source, self.stack[-1]
        declared, (start, end) = statement["declaration"], statement.span("rest")
        colons = source.code.find("::", start, end)
        if colons < 0 and "=" in statement["rest"] and declared != "parameter":
            return  # An assignment to a variable that is named like a type.
        self.skip(*statement.span())
        if last := statement["rest"].rfind("(") + 1:
            unit.arrays.update(ARRAY.findall(source.code, start, start + last))
        shaped = colons >= 0 and "dimension" in source.code[start:colons]
        derived = declared.startswith(("type", "class"))
        local = not self.with_locals and (unit.kind in PROCEDURES or declared == "dimension")
        if local and not shaped and not derived:
            return
        if declared == "parameter" and colons < 0:
            start, end = (
                start + statement["rest"].find("(") + 1,
                start + statement["rest"].rfind(")"),
            )
        start = max(start, colons + 2)
        prefix = source.show(statement.start("all"), start, MAX_NAME).rstrip("( ")
        kind = "component" if unit.kind == "type" else "variable"
        kind = "enumerator" if declared == "enumerator" else kind
        for span in split(source.code, start, end):
            if not (named := NAMED.match(source.code, *span)):
                continue
            if shaped:
                unit.arrays.add(named[1])
            if stated := re.search(r"\b(?:public|private)\b", prefix):
                self.access(stated[0], [named[1]])
            if derived:
                held = declared.partition("(")[2].strip(") ")[:MAX_NAME]
                self.scan.bindings.append(Binding(unit.name, named[1], held))
            if not local:
                line, signature = source.line(named.start(1)), f"{prefix} {source.show(*span)}"
                self.scan.symbols.append(Symbol(named[1], unit.name, kind, line, signature))

    def blocks(self, statement: re.Match[str]) -> None:
        """A COMMON block is global, but each unit that declares it is listed as a place of it."""
        if "=" in statement["rest"]:
            return
        source, unit, kind = self.source, self.stack[-1], statement["word"]
        self.skip(*statement.span())
        unit.arrays.update(ARRAY.findall(statement["rest"], 0, statement["rest"].rfind("(") + 1))
        for block in BLOCK.finditer(source.code, *statement.span("rest")):
            line, signature = source.line(block.start(1)), source.show(*block.span()).rstrip(",")
            self.scan.symbols.append(Symbol(block[1], unit.name, kind, line, f"{kind} {signature}"))

    def methods(self, statement: re.Match[str]) -> None:
        source, unit, (start, end) = self.source, self.stack[-1], statement.span("rest")
        if unit.kind == "interface":
            listed = statement["rest"].replace(" ", "").removeprefix("::").split(",")
            self.leads_to(unit.generic, listed, start)
        if unit.kind != "type":
            return
        self.skip(*statement.span())
        start = max(start, source.code.find("::", start, end) + 2)
        spans = [(start, end)] if statement["word"] == "generic" else split(source.code, start, end)
        for span in spans:
            name, _, targets = source.code[slice(*span)].replace(" ", "").partition("=>")
            if not name or not GENERIC.fullmatch(name):
                continue
            kind, line = "method" if unit.contains else "component", source.line(span[0])
            signature = source.show(*whole(statement) if statement["word"] == "generic" else span)
            self.scan.symbols.append(Symbol(name, unit.name, kind, line, signature))
            if unit.contains and "deferred" not in statement["rest"].partition("::")[0]:
                behind = (targets or name).split(",")
                self.leads_to(f"{unit.name}::{name[:MAX_NAME]}", behind, span[0])

    def use(self, statement: re.Match[str]) -> None:
        if not (found := USE.fullmatch(statement["rest"])):
            return
        scope, line = self.stack[-1].name, self.source.line(statement.start("all"))
        module = found[1][:MAX_NAME]
        if not found[2]:
            self.scan.imports.append(Import(scope, "*", module, line))
        for name, original in RENAME.findall(found[3].replace(" ", "")):
            self.scan.imports.append(Import(scope, name, f"{module}::{original or name}", line))


def dotted(name: str) -> str:
    return SUBSCRIPTS.sub("", name).replace("%", ".") if "%" in name else name.replace(" ", "")


def whole(statement: re.Match[str]) -> Span:
    return statement.start("all"), statement.end()
