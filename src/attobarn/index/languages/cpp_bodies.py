"""Inside a C or C++ function: what it calls, and the types of the variables that it calls on."""

import re
from bisect import bisect_right
from functools import cache, lru_cache

from attobarn.index.languages.base import Call, Scan
from attobarn.index.languages.source import MAX_LINKS, MAX_NAME, Source, Span, nested

BUILT_IN = frozenset(
    """auto bool char const double float int long short signed size_t unsigned void
    volatile""".split()  # noqa: SIM905
)
KEYWORDS = BUILT_IN | frozenset(
    """alignas alignof and asm case catch co_return const_cast constexpr decltype defined delete do
    dynamic_cast else for goto if new noexcept not operator or reinterpret_cast return sizeof
    static_assert static_cast switch throw typeid while __attribute__ __declspec""".split()  # noqa: SIM905
)
ANGLES = nested("<", ">", 6, never=";{}")
PARENS = nested("(", ")", 5, never=";")
BRACKETS = nested("[", "]", 3, never=";")
# The `a[i].b()->` before a name, read backwards.
TEMPLATE = r"(?:>[\w\s:,*&]{0,80}+<)?"
GROUPS = rf"(?:\s*+(?:{nested(')', '(', 5, ';')}{TEMPLATE}|{nested(']', '[', 3, ';')})){{0,4}}+"
LINKS = rf"(?:\s*+(?:(?:\.|>-){GROUPS}|::{TEMPLATE}(?=\w))\s*+\w*+){{0,{MAX_LINKS}}}+"
CALLEE = re.compile(rf"\((?=\s*+(?!(?:fi|rof)\b){TEMPLATE}(\w++~?{LINKS}))")
PLAIN = re.compile(r"[A-Za-z_][\w.:]*+")
CHAIN = re.compile(r"[A-Za-z_:?~](?:[\w.:~]++|\(\)|\[\]|\*(?![\w(]))*+")
NOISE = re.compile(rf"\s|<[^<>]*>|(\()(?:[^()]++|{PARENS})*+(\))|(\[)(?:[^][]++|{BRACKETS})*+(\])")
BEFORE = re.compile(
    rf"\s*+(?:(?:return|else|delete|throw|do|case)\b|(?:if|while|for)\s*+{PARENS})?\s*+"
)
GROUP = re.compile(PARENS)
# What names its own type: a cast, or a new object.
TYPED = re.compile(
    rf"(?:std::)?(?:\w+_cast|make_shared|make_unique)\s*+<([^()]+)>\s*+{PARENS}"
    r"|new\s++([\w:]++)[\s\S]*+|\(([\w:\s]++\*)\s*+\)\s*+\w[\s\S]*+"
)
NAME = (
    r"(?P<pointer>[\s*&]++)(?:const\s++)?(?P<name>[A-Za-z_]\w*+)\s*+(?=(?P<next>[;,(){:\[]|=(?!=)))"
)


def declaration(never: str) -> str:
    return rf"""\s*+(?=[\w:]++\s*+[<*&\w])(?:(?:const|constexpr|static|struct|typename|register
            |(?:unsigned|long)(?=\s++(?:int|long|char|short|double)\b))\s++)*+
        (?!(?:return|else|delete|throw|new|case|goto|do{never})\b)
        (?P<type>[A-Za-z_][\w:]*+(?<!:)(?:\s*+{ANGLES}(?:\s*+::\w++)*+)?+)(?:\s++const\b)?+{NAME}"""


@cache
def declarations(never: str) -> tuple[re.Pattern[str], ...]:
    """Of a parameter, and of a local variable: in a statement, a `for`, an `if` or a lambda."""
    leads = ("[(,]", r"[;{}(](?:(?<!\()|(?<=[rf\]]\()|(?<=[rfe]\ \())")
    return tuple(re.compile(lead + declaration(never), re.VERBOSE) for lead in leads)


ANOTHER = re.compile(rf"(?:[^,;(){{}}]++|{PARENS})*+,(?={NAME.replace('++', '*+', 1)})")
VALUE = re.compile(rf"(?:[^,;(){{}}]++|{PARENS}){{0,40}}+")
FIRST = re.compile(r"\w*+(?!:)")

type Locals = dict[str, list[tuple[int, str]]]  # Each declaration of a name: its line and type.


@lru_cache(maxsize=10_000)
def chain(written: str) -> str:
    """An expression as a `Call` holds it, or "?" if it is more than a chain of members."""
    if PLAIN.fullmatch(text := written.replace("->", ".")):
        return text
    text, start = BEFORE.sub("", text, count=1), ""
    if typed := TYPED.match(text):
        start, text = f"{typed[1] or typed[2] or typed[3]}|?", text[typed.end() :]
    elif text.startswith("*") and len(text) < MAX_NAME:
        return chain(text[1:]) + "*"
    elif group := GROUP.match(text):
        start, text = chain(group[0][1:-1]), text[group.end() :]
    elif text.startswith("."):
        start = "?"
    text = start + NOISE.sub(r"\1\2\3\4", text)
    return text if CHAIN.fullmatch(text.rpartition("|")[2]) else "?"


def read_body(source: Source, scan: Scan, caller: str, parameters: Span, body: Span) -> None:
    found = []
    for written, lines in source.callees(CALLEE, LINKS, [body]):
        callee = written if written.isidentifier() else chain(written)
        if callee == "?" and not written[0].isdigit():
            callee = "?." + re.split(r"\W", written)[-1]
        if callee not in KEYWORDS and callee != "?":
            found.append((callee, lines))
    if not found:
        return
    known = _locals(source, parameters, body)
    calls: dict[str, list[int]] = {}
    for callee, lines in found:
        if not known or (first := _first(callee)) not in known:
            calls.setdefault(callee, []).extend(lines)
            continue
        declared = dict(known.get(callee, ()))
        if not declared and len(only := known[first]) == 1 and only[0][0] <= lines[0]:
            calls.setdefault(f"{only[0][1]}|{callee}", []).extend(lines)
            continue
        for line in lines:
            typed = _typed(callee, line, known)
            # `Vec4 p(1, 2)` calls Vec4, not p.
            if not source.word and (held := declared.get(line)):
                typed = held.partition("<")[0]
                if held.endswith("*") or held.startswith("="):
                    continue
            calls.setdefault(typed, []).append(line)
    scan.calls += [Call(caller, callee, sorted(lines)) for callee, lines in calls.items()]


@lru_cache(maxsize=10_000)
def _first(expression: str) -> str:
    found = FIRST.match(expression)
    return found[0] if found and "|" not in expression else ""


def _typed(expression: str, line: int, known: Locals) -> str:
    """With the type that its first name has on this line, if that is a local variable."""
    declared = known.get(_first(expression), [])
    before = bisect_right(declared, line, key=lambda each: each[0])
    return f"{declared[before - 1][1]}|{expression}" if before else expression


def _locals(source: Source, parameters: Span, body: Span) -> Locals:
    code = source.code
    known: Locals = {}
    # Nothing is called on a number, so only a search for a name's uses needs those variables.
    parameter, local = declarations("" if source.word else "|double|int|bool")
    for found in (*parameter.finditer(code, *parameters), *local.finditer(code, *body)):
        held, in_body = found["type"], found.re is local
        in_brackets = code[found.start()] == "("
        if in_body and in_brackets and found["next"] not in "=:" and code[found.start() - 1] != "]":
            continue  # As in `if (a && b)`.
        each: re.Match[str] | None = found
        while each:
            end = each.end("name")
            line = source.line(end - 1)
            type_ = held + "*" * (each["pointer"].count("*") + (each["next"] == "["))
            if held == "auto" and (value := VALUE.match(code, each.start("next") + 1)):
                type_ = "=" + _typed(chain(value[0]), line, known) + "*" * (each["next"] == ":")
            known.setdefault(each["name"], []).append(
                (line, type_ if len(type_) < MAX_NAME else "=?")
            )
            each = ANOTHER.match(code, end, body[1]) if in_body and not in_brackets else None
    return known
