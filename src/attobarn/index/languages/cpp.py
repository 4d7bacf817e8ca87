"""C and C++: the declarations of a file, read without its headers and without expanding macros."""

import re
from typing import NamedTuple

from attobarn.index.languages.base import Import, Scan, Symbol
from attobarn.index.languages.cpp_bodies import KEYWORDS, read_body
from attobarn.index.languages.cpp_mask import mask, preprocess
from attobarn.index.languages.source import (
    MAX_DOC,
    MAX_NAME,
    MAX_NESTING,
    Source,
    comment_text,
    nested,
    places,
)

PARENS = nested("(", ")", 10, never=";")
HEAD = re.compile(rf"(?:[^;{{}}(]++|{PARENS}|\()*+")
OPERATOR = re.compile(
    r"""operator(?<!\woperator)\b\s*+
    (?:\(\s*+\) | ""\s*+\w++ | (?:new|delete)\b(?:\s*+\[\s*+\])? | \[\s*+\] | [-+*/%^&|~!=<>,]{1,3}+
    | [^(;]{1,200}(?<!\s))""",
    re.VERBOSE,
)
GROUP = re.compile(
    rf"{PARENS}|{nested('[', ']', 4)}|{nested('{', '}', 8)}|<(?<!<<)(?![<=])"
    + nested("<", ">", 8, never=";{}").removeprefix("[<]")
)
ATTRIBUTE = re.compile(r"(?:__attribute__|__declspec|alignas)\s*+\( *+\)")
# Labels, and macros that stand with no semicolon before the declaration itself.
LEAD = re.compile(
    r"""(?:\s*+(?:(?:public|protected|private|signals|Q_SIGNALS)(?:\s++\w++)?\s*+:(?!:)
    | \w++\s*+\(\ *+\)(?=\s*+(?!(?:const|noexcept|override|final|throw|try|requires)\b)
        (?![A-Z_\d]++\s*+(?:$|[:=]))[A-Za-z_~])
    | [A-Z][A-Z\d]*+_[A-Z\d_]*+(?=\ *+\n\ *+(?:\n|[A-Z_\d]++\()
        |\s++(?:namespace|class|struct|enum|union|using|typedef|template|extern|public|protected|private)\b)
    ))*+\s*+""",
    re.VERBOSE,
)
NAMESPACE = re.compile(r'(?:inline\s++)?namespace\b\s*+([\w:]*+)[^=]*+|extern\s*+"++\s*+')
RECORD = re.compile(
    r'((?:[\w"]++\s++){0,8}?)(class|struct|union|enum)\b(?:\s++(?:class|struct)\b)?'
    r"((?:\s++|[A-Z_][A-Z\d_]++\( *+\)(?=\s*+(?!const|override|final|noexcept)\w)|"
    r"\w++|::)*+)(?::(.*+))?",
    re.DOTALL,
)
# A qualified name, read backwards from its end.
LAST_NAME = re.compile(r"[\s)]*+(\w++(?:\s*+~)?(?:\s*+::\s*+\w++)*+)")
POINTER = re.compile(
    r"\(\s*+(?:(?:\w++\s*+::\s*+)++|[A-Z_]++\s++(?=\*\w++\)\s*+\())?[*&][\s*]*+(?:const\s++)?([\w:]++)\s*+([)\[(])"
)
BEFORE_HEADING = re.compile(
    r"\( *+\)\s*+(?!(?:const|noexcept|throw|requires)\b)\w[\w:]*+[\s*&]++\w[\w\s:*&]*+\("
)
NAMED_BEFORE = re.compile(r"\b(?:void|int|char|double)[\s*]++(\w++)\s++$")
DECLARATOR = re.compile(r"(?:[^=\[{(:]++|::)*+")
INITIALISERS = re.compile(r"\)[\w\s]*+:(?!:)")
OLD_STYLE = re.compile(
    r"\(\s*+\w++(?:\s*+,\s*+\w++)*+\s*+\)(?=(?:\s*+\w[^;{}]{2,200}+;){1,40}+\s*+\{)"
)
ARGUMENT = re.compile(r'\(\s*+[-\d".]')
USING = re.compile(r"using\s++(?:(namespace)\s++|typename\s++)?([\w:]++)\s*+(=)?")
NOT_A_DEFINITION = re.compile(
    r"(?:template\s++)?(?:friend|static_assert|namespace|return)\b"
    r"|(?:\w++\s++){0,3}?(?:class|struct|union|enum)\s++[\w:]++\s*+$"
)
TYPE_WORDS = ("typedef", "using", "struct", "class", "union", "enum")
LOCAL_TYPE = re.compile(
    r"[;{}](?=\s*+(?:typedef\b|using\b|(?:static\s++)?(?:struct|class|union|enum)\b[\w\s]*+(?:\{|:[^:])))"
)
ENUMERATOR = re.compile(r"(\w++)[^,]*+")
MACRO = re.compile(r"\s*+((\w++)(?:\([^()]*+\))?)\s*+")
NOT_BASES = re.compile(r"\b(?:public|protected|private|virtual)\b|\s|\.\.\.")


def scan(text: str, suffix: str, word: str) -> Scan:
    text = "\n" + text
    masked = mask(text)
    code, macros = preprocess(masked)
    source = Source(text, code, word)
    reader = Reader(source, Scan("C" if suffix == ".c" else "C++"))
    reader.block(0, len(code), Scope("", False, 0))
    if macros:
        source.use_mask(masked)
    for start, end in macros:
        if macro := MACRO.match(masked, start, end):
            signature = f"#define {source.show(macro.start(1), end, MAX_NAME)}"
            reader.scan.symbols.append(Symbol(macro[2], "", "macro", source.line(start), signature))
            read_body(source, reader.scan, macro[2], (start, start), (macro.end(), end))
    reader.scan.symbols.sort(key=lambda symbol: symbol.line)
    return reader.scan


def flatten(head: str) -> str:
    """Empty all brackets, drop template arguments, and make an operator's name a plain word."""
    if "operator" in head:
        head = OPERATOR.sub(lambda found: "operator".ljust(len(found[0]), "_"), head)
    head = GROUP.sub(hollow, head)
    if "__" in head or "alignas" in head:
        head = ATTRIBUTE.sub(lambda found: " " * len(found[0]), head)
    return head


def hollow(group: re.Match[str]) -> str:
    text = group[0]
    if text.startswith(("<", "[[")):
        return " " * len(text)
    return text[0].ljust(len(text) - 1) + text[-1]


class Scope(NamedTuple):
    name: str
    is_class: bool
    depth: int

    def join(self, name: str) -> str:
        return (
            f"{self.name}::{name[:MAX_NAME]}"
            if self.name and name
            else self.name or name[:MAX_NAME]
        )


class Head(NamedTuple):
    """A declaration, up to its body or its semicolon."""

    start: int
    flat: str
    gap: int  # Where the blanks and comments before it begin.

    @property
    def end(self) -> int:
        return self.start + len(self.flat)


class Reader:
    def __init__(self, source: Source, scan: Scan) -> None:
        self.source = source
        self.scan = scan
        self.closing: dict[int, int] = {}
        self.aliases: dict[str, str] = {}  # A method may be defined under its class's typedef.
        opened = []
        for at in places(source.code, "{}"):
            if source.code[at] == "{":
                opened.append(at)
            elif opened:
                self.closing[opened.pop()] = at

    def stop(self, offset: int, end: int) -> int:
        """The next semicolon or brace outside parentheses."""
        found = HEAD.match(self.source.code, offset, end)
        return found.end() if found else end

    def statement_end(self, offset: int, end: int) -> int:
        while (offset := self.stop(offset, end)) < end and self.source.code[offset] == "{":
            offset = min(self.closing.get(offset, end) + 1, end)
        return offset

    def block(self, offset: int, end: int, scope: Scope) -> None:
        """Read the declarations of a file, a namespace or a class."""
        while offset < end:
            offset = self.statement(offset, end, scope)

    def statement(self, offset: int, end: int, scope: Scope) -> int:
        """Read one declaration, and give the offset after it."""
        code = self.source.code
        stop = self.stop(offset, end)
        written = code[offset:stop].lstrip()
        if not written and not code.startswith("{", stop):
            return stop + 1
        start, flat = stop - len(written), flatten(written)
        if "(" in flat and not scope.is_class and (length := self.old_style(start, flat)):
            return self.braced(
                Head(start, flat[:length], offset), code.index("{", stop), end, scope
            )
        if (lead := LEAD.match(flat)) and lead[0]:
            offset, start, flat = (
                start + len(lead[0].rstrip()),
                start + lead.end(),
                flat[lead.end() :],
            )
        if code.startswith("{", stop, end):
            return self.braced(Head(start, flat, offset), stop, end, scope)
        self.declaration(Head(start, flat, offset), scope)
        return stop + 1

    def old_style(self, start: int, flat: str) -> int:
        """The length of the heading, if this is `f(a, b) int a, b; {`, as C had it before 1989."""
        found = OLD_STYLE.match(self.source.code, start + flat.index("("))
        return found.end() - start if found and found.end() < start + len(flat) else 0

    def braced(self, head: Head, brace: int, end: int, scope: Scope) -> int:
        """Read what has a body or a braced value, and give the offset after it."""
        close = min(self.closing.get(brace, end), end)
        if scope.depth > MAX_NESTING:
            return close + 1
        if not head.flat:  # An unnamed ROOT macro.
            read_body(self.source, self.scan, scope.name, (brace, brace), (brace, close))
            return close + 1
        if found := NAMESPACE.fullmatch(head.flat):
            if found[1]:
                self.add(head, found[1], "namespace", head.start + found.start(1), scope)
            self.block(brace + 1, close, Scope(scope.join(found[1] or ""), False, scope.depth + 1))
            return close + 1
        if found := RECORD.fullmatch(head.flat):
            return self.record(head, found, (brace + 1, close), end, scope)
        if not (function := self.function(head)):
            stop = self.statement_end(brace, end)
            flat = head.flat + "{" + " " * (close - brace - 1) + "}"
            self.declaration(
                head._replace(flat=flat + flatten(self.source.code[close + 1 : stop])), scope
            )
            return stop + 1
        name, at, opening = function
        body = brace
        if initialisers := INITIALISERS.search(head.flat, opening - head.start):
            body = head.start + initialisers.end()
            head = head._replace(flat=head.flat[: initialisers.end() - 1])
            code, done = self.source.code, body
            # In `A() : x{1}, y{2} {`, a brace after a name is not yet the body.
            while close < end and code[done:brace].rstrip()[-1:] not in ("", ")", "}", "."):
                done, brace = close, self.stop(close + 1, end)
                close = min(self.closing.get(brace, brace), end)
        caller = self.add(head, name, "function", at, scope)
        body = head.start if self.source.word else body
        read_body(self.source, self.scan, caller, (opening, head.end), (body, close))
        # Of a function's own declarations, only its types are listed.
        offset = brace
        has_types = any(map(self.source.code[brace:close].__contains__, TYPE_WORDS))
        while has_types and (local := LOCAL_TYPE.search(self.source.code, offset, close)):
            offset = self.statement(local.end(), close, Scope(caller, False, scope.depth + 1)) - 1
        return close + 1

    def function(self, head: Head) -> tuple[str, int, int] | None:
        """The name that a heading declares, its offset, and the offset of its parameters."""
        flat, code = head.flat, self.source.code
        done, equals = 0, flat.find("=")
        while (opening := flat.find("(", done)) >= 0 and not 0 <= equals < opening:
            at = head.start + opening
            if (pointer := POINTER.match(code, at)) and pointer[2] == "(":
                return pointer[1], pointer.start(1), pointer.start(2)  # It returns a pointer.
            name, offset = last_name(flat, done, opening)
            if pointer or not name:
                return None
            # In `void f VARARGS(a, b)`, a macro stands for the parameters.
            named = name.isupper() and NAMED_BEFORE.search(flat, max(0, offset - MAX_NAME), offset)
            if named and named[1] not in KEYWORDS and not named[1].isupper():
                return named[1], head.start + named.start(1), at
            # In `template <class T> DEPRECATED("why") T f()`, the first brackets are a macro's.
            is_macro = name.isupper() and BEFORE_HEADING.match(flat, opening)
            if (name not in KEYWORDS or name == "operator") and not is_macro:
                if (word := name.rfind("operator_")) >= 0:
                    symbol = self.source.show(
                        head.start + flat.rfind("operator_", 0, opening) + 8, at
                    )
                    name = (
                        name[:word] + ("operator " if symbol[:1].isalpha() else "operator") + symbol
                    )
                return name, head.start + offset, at
            done = opening + 1
        return None

    def record(
        self, head: Head, found: re.Match[str], body: tuple[int, int], end: int, scope: Scope
    ) -> int:
        """Read a class, struct, union or enum, and the names that follow its body."""
        code, kind = self.source.code, found[2]
        # The last word is the name: those before it are export macros.
        name, at = last_name(head.flat, found.start(3), found.end(3))
        if name == "final":
            name, at = last_name(head.flat, found.start(3), at)
        stop = self.stop(min(body[1] + 1, end), end)
        after = flatten(code[body[1] + 1 : stop])
        typedef = "typedef" in found[1].split()
        inner = name or (last_name(after.partition(",")[0], 0, len(after))[0] if typedef else "")
        if name:
            bases = NOT_BASES.sub("", found[4] or "").split(",") if kind != "enum" else []
            self.add(head, name, kind, head.start + at, scope, tuple(filter(None, bases)))
        if self.source.word:
            self.initialiser(head, scope)
        if kind == "enum":
            holder = scope.join(inner)
            for word in ENUMERATOR.finditer(flatten(code[slice(*body)])):
                first, last = body[0] + word.start(), body[0] + word.end()
                line, signature = self.source.line(first), self.source.show(first, last)
                self.scan.symbols.append(Symbol(word[1], holder, "enumerator", line, signature))
        else:
            self.block(*body, Scope(scope.join(inner), True, scope.depth + 1))
        if code.startswith("{", stop, end) and "=" not in after:
            return body[1] + 1  # The semicolon is missing.
        stop = self.statement_end(stop, end)
        if after.strip():
            rest = Head(body[1] + 1, flatten(code[body[1] + 1 : stop]), body[1] + 1)
            self.variables(rest, scope, typedef, f"{found[1]}{kind} {name}".strip())
        return stop + 1

    def declaration(self, head: Head, scope: Scope) -> None:
        """Read what ends in a semicolon."""
        flat = head.flat
        if self.source.word or "=" in flat:
            self.initialiser(head, scope)
        if NOT_A_DEFINITION.match(flat):
            return
        if found := USING.match(flat.removeprefix("template").lstrip()):
            if found[3]:
                self.add(head, found[2], "typedef", head.start, scope)
            else:
                name = "*" if found[1] else found[2].rpartition("::")[2]
                line = self.source.line(head.start)
                self.scan.imports.append(Import(scope.name, name, found[2], line))
            return
        typedef = "typedef" in flat and "typedef" in flat.split()
        if typedef and len(words := flat.split()) == 3 and words[1].isidentifier():
            self.aliases[scope.join(words[2])] = words[1]
        function = None if typedef else self.function(head)
        if function and not ARGUMENT.match(self.source.code, function[2]):
            name, at, _ = function
            # With no type before it, only a constructor or the like is not a macro.
            special = name.lstrip("~") == scope.name.rpartition("::")[2] or "operator" in name
            if at > head.start or special:
                self.add(head, name, "prototype", at, scope)
        elif not flat.startswith("extern") or "=" in flat:
            self.variables(head, scope, typedef)

    def initialiser(self, head: Head, scope: Scope) -> None:
        """Read the code in a declaration, such as the `f()` of `int n = f();`."""
        start = head.start + (0 if self.source.word else head.flat.index("="))
        if self.source.word or "(" in self.source.code[start : head.end]:
            span = (head.start, head.end)
            read_body(self.source, self.scan, scope.name, span, (start, head.end))

    def variables(self, head: Head, scope: Scope, typedef: bool, declared: str = "") -> None:
        source = self.source
        kind = "typedef" if typedef else "member" if scope.is_class else "variable"
        start = head.start
        doc = self.doc(head)
        for part in head.flat.split(","):
            stop = found.end() if (found := DECLARATOR.match(part)) else 0
            name, at = last_name(part, 0, stop)
            if pointer := POINTER.match(source.code, start + stop):
                name, at = pointer[1], pointer.start(1) - start
            if name and name not in KEYWORDS and (declared or part[:at].strip()):
                signature = source.show(start, start + len(part), MAX_NAME)
                if declared:
                    signature = f"{declared} {signature}"
                else:
                    declared = source.show(start, start + at, MAX_NAME).rstrip("*& ")
                outer, _, name = name.rpartition("::")
                holder, line = scope.join(outer), source.line(start + at)
                self.scan.symbols.append(Symbol(name, holder, kind, line, signature, doc))
            elif not declared:
                return
            start += len(part) + 1

    def add(
        self, head: Head, name: str, kind: str, at: int, scope: Scope, bases: tuple[str, ...] = ()
    ) -> str:
        """Record a definition, and give its qualified name."""
        outer = name.partition("operator ")[0].rpartition("::")[0]
        if real := outer and self.aliases.get(scope.join(outer)):
            name, outer = real + name.removeprefix(outer), real
        signature = self.source.show(head.start, head.end)
        self.scan.symbols.append(
            Symbol(
                name.removeprefix(outer + "::"),
                scope.join(outer),
                kind,
                self.source.line(at),
                signature,
                self.doc(head),
                bases,
            )
        )
        return scope.join(name)

    def doc(self, head: Head) -> str:
        """The last comment between the line of the previous declaration and this one."""
        gap = self.source.text[max(head.gap, head.start - MAX_DOC) : head.start]
        if "/" not in gap:
            return ""
        comment = gap.partition("\n")[2].rstrip().rpartition("\n\n")[2]
        return "" if "\n#" in "\n" + comment else comment_text(comment.split("\n"), "/*!")


def last_name(flat: str, start: int, end: int) -> tuple[str, int]:
    """The qualified name with which `flat[start:end]` ends, and its offset."""
    part = flat[start:end]
    found = LAST_NAME.match(part[::-1])
    if not found or found[1][-1].isdigit():
        return "", start
    return "".join(found[1][::-1].split()), start + len(part) - found.end()
