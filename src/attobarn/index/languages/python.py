"""Python 2 and 3: definitions, imports, calls and the classes of instances.

This reads statements by pattern. `ast` would take several times as long, and refuses Python 2,
newer Python and a file that is half edited. The tests hold it to what `ast` finds.
"""

import builtins
import codecs
import inspect
import keyword
import re
from contextlib import suppress
from functools import lru_cache

from attobarn.index.languages.base import Binding, Call, Import, Scan, Symbol
from attobarn.index.languages.python_keys import KeyReader
from attobarn.index.languages.source import (
    MAX_DOC,
    MAX_NAME,
    MAX_NESTING,
    Source,
    Span,
    nested,
    split,
)

STRING = "|".join(
    [rf"{q * 3}(?:[^{q}\\]++|\\[\s\S]?|{q}(?!{q * 2}))*+(?:{q * 3})?" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]++|\\[\s\S]?)*+{q}?" for q in "\"'"]
)
NOT_CODE = re.compile(rf"({STRING}|#[^\n]*+|\\\n)")
FIELD = re.compile(r"\{\{|\{([^{}\n\\]*+)\}")
GROUP = nested("([{", ")]}")
OPERAND = rf"(?:[^\n;=(\[{{]++|{GROUP}|[(\[{{])*+"
STATEMENT = re.compile(
    rf"""(?:[\s;]*\n(?P<indent>[ \t\f]*+)|[\s;]*+)
    (?: (?:async\ ++)?(?P<keyword>def|class|if|elif|else|for|while|try|except|finally|with)\b
        (?P<header>(?:[^\n:(\[{{]++|{GROUP}|:=|[(\[{{])*+):?
      | (?P<left>(?P<name>[\w.]++)\ *+(?==(?!=))|{OPERAND})
        (?:=(?P<right>{OPERAND}(?P<more>=(?:{OPERAND}=?)*+)?+))?+ )""",
    re.VERBOSE,
)
NAME = re.compile(r"\s*+(\w+)")
DOTTED = re.compile(r"[^\W\d][\w.]*+")
DOCSTRING = re.compile(r'\s*+([rRuU]{0,2})("++)(?= *+(?:[\n;]|\Z))')
ESCAPE = re.compile(r"""\\(?:[\n\\'"abfnrtv]|x\w\w|u\w{4}|U\w{8}|N\{[\w -]+\}|[0-3]?[0-7]{1,2})""")
IMPORT = re.compile(r"(?:from\b *+([\w.]+?) *+)?\bimport\b")
ALIAS = re.compile(r"([\w.]++|\*)(?:\s++as\s++(\w+))?")
ANNOTATED = re.compile(r"([^\W\d][\w.]*+) *+:")
TARGET = re.compile(rf"(?<![\w.])([^\W\d][\w.]*+)(?:\s*+{nested('([', ')]', 4)}[\w.]*+)*+")
LAMBDA = re.compile(r"\s*+lambda\b")
LOOP = re.compile(r" *+(?:\w++ *+, *+)?(\w++) ++(?=in )")
EQUALS = r"(?<![=!<>:])=(?!=)"
CONSTRUCTED = re.compile(rf"\s*+([^\W\d][\w.]*+) *+{nested('(', ')', 8)}\s*+(?:as +(\w+) *)?")
TYPED = re.compile(r"[(,]\s*+(\w++)\s*+:")
TYPE = re.compile(r"""\s*+["']?(?:(?:\w+\.)?Optional\[["']?)?([^\W\d][\w.]*+)(?!\[)""")
# `a.b.f(`, read backwards. It takes in a `super()` or a `def` before the name.
LINKS = r"(?:\s*+\.\s*+\w*+)*+(?:(?<=[.\s])\)[\w.,\s]{0,160}+\(repus\b| ++(?:fed|ssalc)\b)?+"
CALLEE = re.compile(rf"\( *+(\w++{LINKS})")
# A dot that ends the statement before, as in `x = 1.`, is no member access.
LINE_BEFORE = re.compile(r"^(?:\d\w*+\.|[\w\s.]*\.\.\.)\s++")
VARIABLES = {"module": "variable", "class": "attribute"}  # Their kind, by that of their scope.
BUILT_IN = frozenset(dir(builtins))
FUNCTIONS = ("function", "method")
KEYWORDS = frozenset(keyword.kwlist)
NOT_CALLED = KEYWORDS | {"super", ""}


def scan(text: str, suffix: str, word: str) -> Scan:
    text = "\n" + text
    return Reader(Source(text, mask(text), word)).read()


def mask(text: str) -> str:
    parts = NOT_CODE.split(text)
    for i in range(1, len(parts), 2):
        part = parts[i]
        if part[0] in "#\\":
            parts[i] = " " * len(part)
        elif "{" in part and parts[i - 1][-2:].lower().endswith(("f", "fr")):
            parts[i] = mask_formatted(part)
        else:
            parts[i] = '"' * len(part)
    return "".join(parts)


def mask_formatted(string: str) -> str:
    """An f-string's fields are code, where they hold a call or a key."""
    parts = []
    done = 0
    for field in FIELD.finditer(string):
        if field[1] and ("(" in field[1] or "[" in field[1]):
            code = mask(field[0].replace("#", " "))
            if code.count("(") + code.count("[") == code.count(")") + code.count("]"):
                parts += ['"' * (field.start() - done), code]
                done = field.end()
    return "".join(parts) + '"' * (len(string) - done)


def unescape(escape: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return codecs.decode(escape[0], "unicode_escape").encode().decode()
    return escape[0]


@lru_cache(maxsize=10_000)
def chain(written: str) -> str:
    """What stands before a bracket, as a `Call` holds it, or "" if that is no call."""
    if written.startswith(("def ", "class ")):
        return ""
    callee = "".join(LINE_BEFORE.sub("", written).split())
    if callee.startswith("super("):
        callee = "super()" + callee.partition(")")[2]
    elif callee[0] == "." or callee[0].isdigit():
        callee = "?." + callee.partition(".")[2]
    return "" if callee.rpartition(".")[2] in NOT_CALLED else callee


class Scope:
    """The module, a class or a function, while its body is being read."""

    def __init__(self, name: str, kind: str, indent: int, outer: "Scope | None" = None) -> None:
        self.name = name
        self.kind = kind
        self.indent = indent
        self.outer = outer
        self.spans: list[Span] = []
        self.values: dict[str, list[Span]] = {}  # What was assigned to each name.
        self.instance = ""  # What a method calls its object, with the dot,
        self.owner = ""  # and that object's class.


class Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.scan = Scan("Python")
        self.keys = KeyReader(source, self.scan.keys)
        self.stack = [Scope("", "module", -1)]
        self.scopes = self.stack[:]
        self.entered = 0  # Where the code of the innermost scope last began.
        self.decorators: list[str] = []
        self.attributes: set[tuple[str, str]] = set()

    def read(self) -> Scan:
        stack, keys = self.stack, self.keys
        self.scan.doc = self.docstring(0)
        column, tabs = 0, "\t" in self.source.code or "\f" in self.source.code
        for statement in STATEMENT.finditer(self.source.code):
            indent, word, header, left, name, right, more = statement.groups()
            if indent is not None:
                column = len(indent.lstrip("\f").expandtabs() if tabs else indent)
                while column <= stack[-1].indent:
                    self.switch(statement.start())
                    stack.pop()
            scope = stack[-1]
            if word in ("def", "class"):
                self.define(statement, column)
                continue
            if keys.next < statement.end():
                keys.read(scope.name, scope.values, *statement.span())
            if name and not more:
                if scope.kind in FUNCTIONS and "." not in name and "lambda" not in right:
                    scope.values.setdefault(name, []).append(value := statement.span("right"))
                    if scope.kind == "method" and "(" in right:
                        self.construct(scope.name, name, value)
                else:
                    self.bind(scope, name, statement.start("name"), statement.span("right"))
                    if name == "__all__":
                        self.imports(scope, statement)
            elif word == "for":
                if loop := LOOP.match(self.source.code, *statement.span("header")):
                    scope.values.setdefault(loop[1], []).append(
                        (loop.end(), statement.end("header"))
                    )
            elif word == "with":
                if (made := CONSTRUCTED.fullmatch(header)) and made[2]:
                    self.scan.bindings.append(Binding(scope.name, made[2], made[1]))
            elif not left:
                continue
            elif left[0] == "@":
                self.decorators.append(
                    self.source.show(statement.start("left") + 1, statement.end())
                )
            elif right is not None or ":" in left:
                self.assign(scope, statement)
            elif left.startswith(("import", "from", "__all__")):
                self.imports(scope, statement)
        while stack:
            self.switch(len(self.source.code))
            stack.pop()
        self.calls()
        self.scan.bindings[:] = dict.fromkeys(self.scan.bindings)
        return self.scan

    def switch(self, offset: int) -> None:
        self.stack[-1].spans.append((self.entered, offset))
        self.entered = offset

    def docstring(self, offset: int) -> str:
        found = DOCSTRING.match(self.source.code, offset)
        if not found:
            return ""
        string = self.source.text[slice(*found.span(2))]
        quotes = 3 if string[:3] in ('"""', "'''") else 1
        doc = string[quotes:-quotes]
        if "\\" in doc and "r" not in found[1].lower():
            doc = ESCAPE.sub(unescape, doc)
        return inspect.cleandoc(doc).strip()[:MAX_DOC]

    def define(self, statement: re.Match[str], column: int) -> None:
        source, outer = self.source, self.stack[-1]
        decorators, self.decorators = tuple(self.decorators), []
        start, end = statement.span("header")
        named = NAME.match(source.code, start, end)
        if not named or len(self.stack) > MAX_NESTING:
            return
        name = named[1][:MAX_NAME]
        kind = "method" if outer.kind == "class" else "function"
        kind = "class" if statement["keyword"] == "class" else kind
        scope = Scope(f"{outer.name}.{name}" if outer.name else name, kind, column, outer)
        opening = source.code.find("(", start, end) + 1
        bases: tuple[str, ...] = ()
        if kind == "class" and opening:
            parts = split(source.code, opening, max(opening, source.code.rfind(")", start, end)))
            bases = tuple(filter(None, (source.show(*p) for p in parts if not self.has_equals(p))))
        elif kind == "method" and "staticmethod" not in decorators:
            if first := NAME.match(source.code, opening or end, end):
                scope.instance, scope.owner = first[1] + ".", outer.name
        elif kind == "function":
            scope.instance, scope.owner = outer.instance, outer.owner
        if source.word and re.search(rf"[(,*]\s*+{source.word}\s*+[,:=)]", statement["header"]):
            scope.values[source.word] = []
            if statement["header"].count(source.word) == 1:  # The parameter is no use of the name.
                self.switch(start)
                self.entered = end
        if ":" in statement["header"]:
            for parameter in TYPED.finditer(source.code, start, end):
                self.annotate(scope.name, parameter[1], parameter.end())
        line = source.line(statement.start("keyword"))
        signature, doc = source.show(named.start(1), end), self.docstring(statement.end())
        self.scan.symbols.append(
            Symbol(name, outer.name, kind, line, signature, doc, bases, decorators)
        )
        self.switch(statement.end())
        self.stack.append(scope)
        self.scopes.append(scope)

    def has_equals(self, span: Span) -> bool:
        return "=" in self.source.code[slice(*span)]

    def annotate(self, scope: str, name: str, offset: int) -> None:
        if (found := TYPE.match(self.source.text, offset)) and not found[1].islower():
            self.scan.bindings.append(Binding(scope, name, found[1]))

    def assign(self, scope: Scope, statement: re.Match[str]) -> None:
        """Read a statement with `=` or `:` in it, which may or may not be an assignment."""
        code = self.source.code
        left, right = statement["left"].rstrip(), statement["right"]
        start, end = statement.start("left"), statement.end()
        if left.startswith("__all__"):
            self.imports(scope, statement)
        if not left or (right is not None and (right[:1] == "=" or left[-1] in "+-*/%&|^@<>!:")):
            return
        targets, value = [statement.span("left")], statement.span("right")
        if annotated := ANNOTATED.match(code, *targets[0]):
            # `case x: ...` does not match, but `lambda: x` does.
            if annotated[1] not in KEYWORDS:
                hint = ": " + self.source.show(annotated.end(), targets[0][1])
                if place := self.bind(scope, annotated[1], start, value, hint):
                    self.annotate(*place, annotated.end())
            return
        if right is None:
            return
        if statement["more"] and not LAMBDA.match(right):
            *targets, value = split(code, start, end, EQUALS)
        for target in targets:
            written = code[slice(*target)].strip()
            if DOTTED.fullmatch(written):
                self.bind(scope, written, target[0], value)
            elif written.startswith("type ") and written[5:].isidentifier():
                self.bind(scope, written[5:], target[0], value)
            elif "," in written or written.startswith(("(", "[")):
                for name in TARGET.finditer(code, *target):
                    if name[0] == name[1] and name[0] not in KEYWORDS:
                        self.bind(scope, name[0], name.start(), (-1, -1))

    def bind(
        self, scope: Scope, name: str, offset: int, value: Span, hint: str = ""
    ) -> tuple[str, str] | None:
        """Record `name = value`, and say in which scope which name was bound."""
        holder, kind = scope.name, VARIABLES.get(scope.kind)
        if "." not in name:
            scope.values.setdefault(name, []).append(value if value[0] >= 0 else (offset, offset))
        elif scope.instance and name.startswith(scope.instance) and name.count(".") == 1:
            holder, name = scope.owner, name.removeprefix(scope.instance)
            kind = None if (holder, name) in self.attributes else "instance_attribute"
            self.attributes.add((holder, name))
        else:
            return None
        if value[0] >= 0 and LAMBDA.match(self.source.code, *value) and holder == scope.name:
            kind = "method" if scope.kind == "class" else "function"
        if kind and name:
            signature, long = name + hint, ""
            if value[0] >= 0:
                signature, long = self.source.assignment(signature, *value)
            line = self.source.line(offset)
            self.scan.symbols.append(Symbol(name, holder, kind, line, signature, value=long))
        if value[0] >= 0 and (scope.kind != "function" or holder != scope.name):
            self.construct(holder, name, value)
        return holder, name

    def construct(self, scope: str, name: str, value: Span) -> None:
        made = CONSTRUCTED.fullmatch(self.source.code, *value)
        if made and made[1] not in BUILT_IN and made[1] not in KEYWORDS:
            self.scan.bindings.append(Binding(scope, name, made[1]))

    def imports(self, scope: Scope, statement: re.Match[str]) -> None:
        """Read an import, or a statement that sets or extends `__all__`."""
        source, start, end = self.source, statement.start("left"), statement.end()
        if found := IMPORT.match(source.code, start, end):
            module = found[1] or ""
            prefix = module + "." if module.strip(".") else module
            for name, alias in ALIAS.findall(source.code, found.end(), end):
                target = module if name == "*" else prefix + name
                self.scan.imports.append(
                    Import(scope.name, alias or name, target, source.line(start))
                )
        elif not scope.name and re.match(
            r"__all__ *(?:[+:]|$|\.(?:ext|app)end)", statement["left"]
        ):
            names = re.findall(r"""["'](\w+)["']""", source.show(start, end, end - start))
            extends = statement["left"].rstrip().endswith(("+", ")"))
            extends = extends or "__all__" in (statement["right"] or "")
            # A list that is computed says nothing about which names are public.
            if names or (statement["right"] or "").strip() in ("[]", "()"):
                self.scan.exports = ((extends and self.scan.exports) or []) + names

    def is_local(self, scope: Scope, name: str) -> bool:
        shared = re.compile(rf"\bglobal [\w, ]*\b{name}\b")
        return scope.kind in FUNCTIONS and not any(
            shared.search(self.source.code, *span) for span in scope.spans
        )

    def calls(self) -> None:
        for scope in self.scopes:
            for written, lines in self.source.callees(CALLEE, LINKS, scope.spans):
                if not (callee := chain(written)):
                    continue
                # A local variable's class matters only if something is called on it.
                receiver, holder = callee.partition(".")[0], scope
                while holder.outer and receiver not in holder.values:
                    holder = holder.outer
                if callee == self.source.word and self.is_local(holder, callee):
                    continue
                self.scan.calls.append(Call(scope.name, callee, lines))
                if holder.kind == "function":
                    for value in holder.values[receiver]:
                        self.construct(holder.name, receiver, value)
                    holder.values[receiver] = []
