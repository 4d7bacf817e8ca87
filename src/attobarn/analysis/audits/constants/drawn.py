"""Records that are made of random numbers and typed constants alone, as a placeholder may be.

They move with the seed, so a rerun would clear them. Only what is known to read nothing counts.
"""

import ast
import re
from pathlib import Path

from attobarn.analysis.audits.constants.mixed import Flow, name_of
from attobarn.analysis.audits.spelling import parsed, sources

_RANDOM = re.compile(r"random|default_rng|Random(State)?|rvs")
_PURE = re.compile(
    r"np|numpy|math|random|statistics|stats|scipy|default_rng"
    r"|abs|float|int|len|list|max|min|range|round|sorted|sum"
)
_READING = re.compile(r"load\w*|genfromtxt|fromfile|memmap")


def _is_drawn(flow: Flow, values: list[ast.expr]) -> bool:
    waiting: list[ast.AST] = [*values]
    seen, is_random = set(waiting), False
    for node in waiting:
        behind = [*ast.iter_child_nodes(node)]
        if isinstance(node, ast.Name | ast.Attribute):
            name, known = name_of(node), flow.values[flow.variable(node)]
            is_open = isinstance(node, ast.Name) and not known and not _PURE.fullmatch(name)
            if _READING.fullmatch(name) or (is_open and not _is_counter(flow, name)):
                return False
            is_random |= bool(_RANDOM.fullmatch(name))
            behind += [value for value, _ in known]
        waiting += [each for each in behind if each not in seen]
        seen.update(behind)
    return is_random


def _is_counter(flow: Flow, name: str) -> bool:
    """A comprehension's variable, whose source is met beside it."""
    targets = (node.target for node in flow.files if isinstance(node, ast.comprehension))
    return any(name_of(target) == name for target in targets)


def drawn(code: Path) -> set[str]:
    """The names of such results and tables. A closure test is meant to be one."""
    texts = {file: text for file, text in sources(code).items() if file.endswith(".py")}
    if not any(map(_RANDOM.search, texts.values())):
        return set()
    flow = Flow({file: tree for file, text in texts.items() if (tree := parsed(text))})
    found = set()
    for call in (call for call in flow.calls if name_of(call.func) in ("result", "table")):
        named = {each.arg: each.value for each in call.keywords}
        match call.args:
            case [ast.Constant(str(name)), *values]:
                values += [named[key] for key in ("value", "rows") if key in named]
                if getattr(named.get("kind"), "value", "") != "closure" and _is_drawn(flow, values):
                    found.add(name)
    return found
