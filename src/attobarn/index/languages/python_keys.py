"""Chains of keys in Python, such as `cfg["scan"].get("points", 10)`: how code reads its settings."""

import re
from typing import NamedTuple

from attobarn.index.languages.base import KeyUse
from attobarn.index.languages.source import MAX_NAME, Source, nested, split

MAX_KEYS = 16
METHODS = {"get": "get", "setdefault": "set", "pop": "del", "has_key": "in"}
METHOD = "|".join(METHODS)

# Only a statement with one of these is looked at closely.
SIGN = re.compile(rf'\[\s*+u?"|\.(?:{METHOD})\(\s*+u?"|" ++(?:not ++)?in\b')
BASE = rf"[^\W\d]\w*+(?:\.(?!(?:{METHOD}|keys|items|values)\()\w++)*+"
ROOT = re.compile(rf'(?<![\w."])(?:(?P<tested>"++) ++(?:not ++)?in ++)?(?P<base>{BASE})')
STEP = re.compile(rf"(?:\.({METHOD})(?=\()|(?=\[))({nested('([{', ')]}', 6)})")
LITERAL = re.compile(r'\s*+u?("++)\s*+')
ASSIGNED = re.compile(r" *+(?:[-+*/|]?=(?!=))")
DELETED = re.compile(r"\s*+del\b")
VALUE = re.compile(rf"\s*+(?P<base>{BASE})")
LOOP = re.compile(rf" *+(?:\w++ *+, *+)?(?P<name>\w++) ++in ++(?P<base>{BASE})")
# A string in brackets after these is a type or a list, not a key.
NOT_MAPPINGS = re.compile(
    r"(?:\w+\.)?(?:Literal|Optional|Union|List|Dict|Set|Tuple|Type|Sequence|Iterable|Iterator"
    r"|Callable|ClassVar|Annotated|list|set|tuple|type|in|return|yield|and|or|not|else|if|print)"
)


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
        self.aliases: dict[tuple[str, str], Chain] = {}
        self.next = 0  # No chain with a literal key lies before this offset.

    def read(self, scope: str, start: int, end: int) -> None:
        code = self.source.code
        deleted = DELETED.match(code, start, end)
        for root in ROOT.finditer(code, start, end):
            if not root["tested"] and code[root.end() : root.end() + 1] not in ("[", "."):
                continue
            base, keys, access, default, stop = self.follow(scope, root, end)
            if root["tested"] and not code.startswith("(", stop):
                keys, access, default = (*keys, self.key(*root.span("tested"))), "in", ""
            elif stop == root.end():
                continue
            elif access == "index" and ASSIGNED.match(code, stop, end):
                access = "set"
            elif deleted and root.start() <= deleted.end() + 1:
                access = "del"
            if set(keys) != {"*"} and not NOT_MAPPINGS.fullmatch(base):
                line = self.source.line(root.start())
                self.uses.append(KeyUse(base, root["base"], keys, access, default, scope, line))
        sign = SIGN.search(code, end)
        self.next = sign.start() if sign else len(code)

    def assign(self, scope: str, name: str, start: int, end: int) -> None:
        """After `name = cfg["a"]`, the name stands for that chain, until it is bound again."""
        code = self.source.code
        if start >= 0 and (root := VALUE.match(code, start, end)):
            chain = self.follow(scope, root, end)
            named = set(chain.keys) - {"*"} or (not chain.keys and "." in root["base"])
            if named and not code[chain.end : end].strip():
                self.aliases[scope, name] = chain
                return
        self.aliases.pop((scope, name), None)

    def loop(self, scope: str, start: int, end: int) -> None:
        """In `for name in cfg["a"]`, the name stands for any element."""
        if root := LOOP.match(self.source.code, start, end):
            chain = self.follow(scope, root, end)
            rest = self.source.code[chain.end : end].strip()
            self.aliases.pop((scope, root["name"]), None)
            if set(chain.keys) - {"*"} and rest in ("", ".items()", ".values()"):
                self.aliases[scope, root["name"]] = chain._replace(keys=(*chain.keys, "*"))

    def follow(self, scope: str, root: re.Match[str], end: int) -> Chain:
        code = self.source.code
        base, access, default, offset = root["base"], "index", "", root.end()
        keys: tuple[str, ...] = ()
        if alias := self.aliases.get((scope, base)):
            base, keys = alias.base, alias.keys
        elif base.startswith(("self.", "cls.")):
            base = base.partition(".")[2]
        while len(keys) < MAX_KEYS and (step := STEP.match(code, offset, end)):
            key, rest = (step.start(2) + 1, step.end() - 1), []
            if step[1]:
                key, *rest = split(code, *key)
            keys += (self.key(*key),)
            access = METHODS.get(step[1], "index")
            default = self.source.show(*rest[0], MAX_NAME) if rest else ""
            offset = step.end()
        return Chain(base[:MAX_NAME], keys[:MAX_KEYS], access, default, offset)

    def key(self, start: int, end: int) -> str:
        literal = LITERAL.fullmatch(self.source.code, start, end)
        return self.source.text[slice(*literal.span(1))][1:-1][:MAX_NAME] if literal else "*"
