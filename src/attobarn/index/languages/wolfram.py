"""The Wolfram Language: definitions, their usage strings, and the calls in them."""

import re

from attobarn.index.languages.base import Call, Import, Scan, Symbol
from attobarn.index.languages.source import MAX_DOC, MAX_NAME, Source

NOT_CODE = re.compile(r'"(?:[^"\\]++|\\[\s\S]?)*+"?|\(\*|\\\[\w++\]|\\\n')
COMMENT_MARK = re.compile(r"\(\*|\*\)")
BRACKET = re.compile(r"[\[({\])}]|<\||\|>")
NAME = r"(?:[^\W\d_]|[$`])(?:[^\W_]|[$`])*+"
START = re.compile(r"[\s;,]*+")
# A newline ends an expression only if that is complete.
MARK = re.compile(
    r"[\[({\])},]|<\||\|>|;;|;|\^?:=|===|=!=|[=!<>]=|\^?=\.?(?<!\.)|/[;:]\s*+|[-+*/^@>|,~<.:?]\s*+|&&\s*+|\n"
)
HEAD = re.compile(rf"({NAME})(?:::(\w++)(?:::\w++)?)?\s*+")
WRAPPED = re.compile(rf"\[\s*+({NAME})")
STRING = re.compile(r'\s*+\[?\s*+("++)')
CALLEE = re.compile(r"[\[@](?<!\[\[)(?!\[)[@/]*+ *+((?:[^\W_]|[$`])++)(?![_#])")
OTHER_LANGUAGE = re.compile(r"^[ \t]*+(?:%|function\b[^\n]*[=(]|#import|#include|@interface)", re.M)
# `Options[f] = ...` says something of f, and defines no `Options`.
PROPERTIES = frozenset(
    """Attributes Default DownValues Format MakeBoxes Messages N Options SyntaxInformation
    UpValues""".split()  # noqa: SIM905
)
ASSIGNMENTS = ("=", ":=", "^=", "^:=")


def scan(text: str, suffix: str, word: str) -> Scan | None:
    if suffix == ".m" and OTHER_LANGUAGE.search(text, 0, 4000) and "(*" not in text:
        return None  # MATLAB or Objective-C.
    text = "\n" + text + "\n"
    return Reader(Source(text, mask(text))).read()


def mask(text: str) -> str:
    parts = []
    done = 0
    while found := NOT_CODE.search(text, done):
        end = found.end()
        if found[0] == "(*":
            depth = 1
            while depth and (mark := COMMENT_MARK.search(text, end)):
                depth, end = depth + (1 if mark[0] == "(*" else -1), mark.end()
            end = len(text) if depth else end
        # A named character, such as \[Alpha], is a letter.
        filler = '"' if found[0][0] == '"' else "x" if found[0][-1] == "]" else " "
        parts += [text[done : found.start()], filler * (end - found.start())]
        done = end
    return "".join(parts) + text[done:]


class Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.scan = Scan("Wolfram")
        self.usage: dict[str, Symbol] = {}
        self.closing: dict[int, int] = {}
        opened = []
        for bracket in BRACKET.finditer(source.code):
            if bracket[0] in ("[", "(", "{", "<|"):
                opened.append(bracket.start())
            elif opened:
                self.closing[opened.pop()] = bracket.end()

    def read(self) -> Scan:
        code = self.source.code
        spans = [(0, len(code), True)]
        while spans:
            offset, end, top = spans.pop()
            while (gap := START.match(code, offset, end)) and (start := gap.end()) < end:
                operator, stop, groups = self.expression(start, end, top)
                if operator:
                    self.define(start, operator, stop, top)
                else:
                    self.package(start, stop)
                    # Definitions also stand inside If[...], Module[...] and parentheses.
                    spans += [(first + 1, last - 1, False) for first, last in groups]
                offset = max(stop, start + 1)
        symbols = self.scan.symbols
        defined = {symbol.name for symbol in symbols}
        symbols[:] = [
            symbol._replace(doc=self.usage[symbol.name].doc)
            if symbol.name in self.usage
            else symbol
            for symbol in symbols
        ]
        symbols += [symbol for name, symbol in self.usage.items() if name not in defined]
        symbols.sort(key=lambda symbol: symbol.line)
        return self.scan

    def expression(
        self, offset: int, end: int, top: bool
    ) -> tuple[re.Match[str] | None, int, list[tuple[int, int]]]:
        """An expression's first assignment operator, its end, and its brackets other than lists."""
        code, operator = self.source.code, None
        groups: list[tuple[int, int]] = []
        while mark := MARK.search(code, offset, end):
            offset = mark.end()
            if mark[0] in (";", ",") or (mark[0] == "\n" and top):
                return operator, mark.start(), groups
            if mark.start() in self.closing:
                offset = self.closing[mark.start()]
                if mark[0] in "[(":
                    groups.append((mark.start(), offset))
            elif mark[0] in ASSIGNMENTS:
                operator = operator or mark
                while offset < end and code[offset].isspace():
                    offset += 1
        return operator, end, groups

    def define(self, start: int, operator: re.Match[str], end: int, top: bool) -> None:
        source = self.source
        if not (head := HEAD.match(source.code, start, operator.start())):
            return
        line, bare = source.line(start), head.end() == operator.start()
        named = head
        if head[1] in PROPERTIES or head[1] == "HoldPattern" or operator[0][0] == "^":
            named = WRAPPED.match(source.code, head.end(), operator.start()) or head
        name = self.name(*named.span(1))
        if head[2]:
            if head[2] == "usage" and (string := STRING.search(source.code, operator.end(), end)):
                self.usage[name] = Symbol(name, "", "symbol", line, name, self.string(string))
            return
        if not top and operator[0] == "=" and "_" not in source.code[start : operator.start()]:
            return  # A step of a calculation.
        written = " ".join(source.text[start : operator.start()][:1000].split())
        kind = "variable" if bare else "property" if head[1] in PROPERTIES else "function"
        signature, value = written, ""
        if kind != "function":
            signature, value = source.assignment(written, operator.end(), end)
        self.scan.symbols.append(Symbol(name, "", kind, line, signature, value=value))
        for callee, lines in source.callees(CALLEE, "", [(operator.end(), end)]):
            if not callee[0].isdigit():
                self.scan.calls.append(Call(name, callee.rpartition("`")[2] or callee, lines))

    def name(self, start: int, end: int) -> str:
        """A symbol's name, less its context."""
        name = self.source.text[start:end]
        return (name.rpartition("`")[2] or name)[:MAX_NAME]

    def string(self, found: re.Match[str]) -> str:
        text = self.source.text[slice(*found.span(1))][1:-1]
        escapes = {"n": "\n", "t": "\t", "\n": ""}
        return re.sub(r'\\([nt"\\\n])', lambda e: escapes.get(e[1], e[1]), text).strip()[:MAX_DOC]

    def package(self, start: int, end: int) -> None:
        source = self.source
        head = HEAD.match(source.code, start, end)
        if not head or not (string := STRING.match(source.code, head.end(), end)):
            return
        if head[1] == "BeginPackage" and (name := self.string(string).rstrip("`")):
            signature = source.show(start, end)
            self.scan.symbols.append(Symbol(name, "", "package", source.line(start), signature))
        elif head[1] in ("Needs", "Get"):
            self.scan.imports.append(Import("", "*", self.string(string), source.line(start)))
