"""Chains of keys in Python, as in `cfg["scan"].get("points", 10)`: how code reads its settings."""

import re
from bisect import bisect_left
from typing import NamedTuple

from attobarn.index.languages.base import KeyUse
from attobarn.index.languages.source import MAX_NAME, Source, Span, nested, split

MAX_KEYS = 16
METHODS = {"get": "get", "setdefault": "set", "pop": "del", "has_key": "in"}
METHOD = "|".join(METHODS)

# Only a statement with one of these is looked at closely. Apart, they are found faster.
SIGNS = [
    re.compile(r'\[\s*+u?"'),
    re.compile(rf'\.(?:{METHOD})\(\s*+u?"'),
    re.compile(r' in (?:(?<=" in )|(?<=" not in ))'),
]
BASE = rf"[^\W\d]\w*+(?:\.(?!(?:{METHOD}|keys|items|values)\()\w++)*+"
ROOT = re.compile(
    rf'(?<![\w."])(?:(?P<tested>"++) (?:not )?in ++)?(?P<base>{BASE})(?(tested)|(?=[\[.]))'
)
STEP = re.compile(rf"(?:\.({METHOD})(?=\()|(?=\[))({nested('([{', ')]}', 6)})")
LITERAL = re.compile(r'\s*+u?("++)\s*+')
ASSIGNED = re.compile(r" *+(?:[-+*/|]?=(?!=))")
DELETED = re.compile(r"\s*+del\b")
VALUE = re.compile(rf"(?P<loop>in )?\s*+(?P<base>{BASE})")
# A string in brackets after these is a type or a list, not a key.
NOT_MAPPINGS = re.compile(
    r"(?:\w+\.)?(?:Literal|Optional|Union|List|Dict|Set|Tuple|Type|Sequence|Iterable|Iterator"
    r"|Callable|ClassVar|Annotated|list|set|tuple|type|in|return|yield|and|or|not|else|if|print)"
)

Values = dict[str, list[Span]]  # What a scope has assigned to each name so far, in order.


class Chain(NamedTuple):
    base: str
    keys: tuple[str, ...]
    access: str
    default: str
    end: int


class KeyReader:
    """Takes a file's statements in order, and follows names that stand for part of a chain."""

    def __init__(self, source: Source, uses: list[KeyUse]) -> None:
        self.source = source
        self.uses = uses
        self.aliases: dict[Span, Chain | None] = {}
        signs = (sign.start() for pattern in SIGNS for sign in pattern.finditer(source.code))
        self.signs = sorted([*signs, len(source.code)])
        self.next = self.signs[0]  # No chain with a literal key lies before this offset.

    def read(self, scope: str, values: Values, start: int, end: int) -> None:
        code = self.source.code
        deleted = DELETED.match(code, start, end)
        for root in ROOT.finditer(code, start, end):
            base, keys, access, default, stop = self.follow(values, root, end)
            if root["tested"] and not code.startswith("(", stop):
                keys, access, default = (*keys, self.key(*root.span("tested"))), "in", ""
            elif stop == root.end():
                continue
            elif access == "index" and ASSIGNED.match(code, stop, end):
                access = "set"
            elif deleted and root.start() <= deleted.end() + 1:
                access = "del"
            if keys.count("*") < len(keys) and not NOT_MAPPINGS.fullmatch(base):
                line = self.source.line(root.start())
                self.uses.append(KeyUse(base, root["base"], keys, access, default, scope, line))
        self.next = self.signs[bisect_left(self.signs, end)]

    def alias(self, values: Values, name: str, offset: int, hops: int) -> Chain | None:
        """The chain that `name` stands for, after `name = cfg["a"]` or `for name in cfg["a"]`."""
        spans = values[name]
        earlier = bisect_left(spans, offset, key=lambda span: span[1])
        if not earlier or hops > MAX_KEYS:
            return None
        span = spans[earlier - 1]
        if span not in self.aliases:
            self.aliases[span] = None
            if root := VALUE.match(self.source.code, *span):
                chain = self.follow(values, root, span[1], hops + 1)
                rest = self.source.code[chain.end : span[1]].strip()
                named = chain.keys.count("*") < len(chain.keys)
                if root["loop"]:
                    if named and rest in ("", ".items()", ".values()"):
                        self.aliases[span] = chain._replace(keys=(*chain.keys, "*"))
                elif not rest and (named or (not chain.keys and "." in root["base"])):
                    self.aliases[span] = chain
        return self.aliases[span]

    def follow(self, values: Values, root: re.Match[str], end: int, hops: int = 0) -> Chain:
        code = self.source.code
        base, access, default, offset = root["base"], "index", "", root.end()
        keys: tuple[str, ...] = ()
        if base in values and (alias := self.alias(values, base, offset, hops)):
            base, keys = alias.base, alias.keys
        elif base.startswith(("self.", "cls.")):
            base = base.partition(".")[2]
        while len(keys) < MAX_KEYS and (step := STEP.match(code, offset, end)):
            key, rest = (step.start(2) + 1, step.end() - 1), []
            if step[1] and "," in step[2]:
                key, *rest = split(code, *key)
            keys += (self.key(*key),)
            access = METHODS.get(step[1], "index")
            default = self.source.show(*rest[0], MAX_NAME) if rest else ""
            offset = step.end()
        return Chain(base[:MAX_NAME], keys[:MAX_KEYS], access, default, offset)

    def key(self, start: int, end: int) -> str:
        literal = LITERAL.fullmatch(self.source.code, start, end)
        return self.source.text[slice(*literal.span(1))][1:-1][:MAX_NAME] if literal else "*"
