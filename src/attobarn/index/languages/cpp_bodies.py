"""Inside a C or C++ function: what it calls, and the classes of the objects it calls on."""

import re

from attobarn.index.languages.base import Binding, Call, Scan
from attobarn.index.languages.source import Source, Span, nested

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
# `a.b->f<T>(`, read backwards.
CALLEE = re.compile(
    r"\(\s*+(?!(?:fi|rof)\b)(?:>[\w\s:,*]{1,80}+<)?"
    r"(\w++~?(?:\s*+(?:\.|>-|::(?:>[\w\s:,*]{1,80}+<)?(?=\w))\s*+\w*+)*+)"
)
NOISE = re.compile(r"\s|<[^<>]*>")
DECLARED = rf"""\s*+(?:(?:const|static|struct)\s++)*+
    (?!(?:double|int|return|else|bool)\b)(?P<type>[A-Za-z_][\w:]*+(?:\s*+{ANGLES})?+)
    (?:\s++const\b)?+(?P<pointer>[\s*&]++)(?P<name>[A-Za-z_]\w*+)\s*+(?=(?P<next>[=;,(){{:\[]))"""
PARAMETER = re.compile(rf"[(,]{DECLARED}", re.VERBOSE)
LOCAL = re.compile(rf"[;{{}}](?:\s*+for\s*+\()?{DECLARED}", re.VERBOSE)
MADE = re.compile(r"\s*+(?:new\s++|(?:std::)?make_(?:shared|unique)\s*+<\s*+)?([\w:]++)\s*+[(<>{;]")
POINTER = re.compile(r"\w*(?:_ptr|Ptr)\s*+<\s*+(?:const\s++)?([\w:]++)")
TYPE_NAME = re.compile(r"[A-Za-z_][\w:]*+")


def class_of(declared: str) -> str:
    """The class whose members a variable of this type has, or "" for a built-in type."""
    if pointer := POINTER.search(declared[:200]):
        return pointer[1]
    names = [name for name in TYPE_NAME.findall(declared.partition("<")[0]) if name != "const"]
    return names[-1] if names and names[-1] not in KEYWORDS else ""


def read_body(source: Source, scan: Scan, caller: str, parameters: Span, body: Span) -> None:
    calls: dict[str, Call] = {}
    for callee, line, n in source.callees(CALLEE, [body]):
        if not callee.isidentifier():
            callee = NOISE.sub("", callee.replace("->", "."))
            callee = "?" + callee if callee[0] == "." else callee
        if callee not in KEYWORDS and not callee[0].isdigit():
            count(calls, Call(caller, callee, line, n))
    if not calls:
        return
    receivers = {callee.partition(".")[0] for callee in calls if "." in callee}
    declarations = list(PARAMETER.finditer(source.code, *parameters)) if receivers else []
    for found in (*declarations, *LOCAL.finditer(source.code, *body)):
        name = found["name"]
        constructed = found["next"] == "(" and name in calls and found["pointer"].isspace()
        if not constructed and name not in receivers:
            continue
        held = class_of(found["type"])
        if found["type"] == "auto" and (made := MADE.match(source.code, found.end() + 1)):
            held = made[1]
        if held and name in receivers:
            receivers.remove(name)
            scan.bindings.append(Binding(caller, name, held))
        if held and constructed:
            # `Vec4 p(1, 2)` calls Vec4, not p.
            count(calls, calls.pop(name)._replace(callee=held))
    scan.calls += calls.values()


def count(calls: dict[str, Call], call: Call) -> None:
    if known := calls.get(call.callee):
        call = call._replace(line=min(known.line, call.line), n=known.n + call.n)
    calls[call.callee] = call
