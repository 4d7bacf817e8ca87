"""Placeholders that no rerun finds: records of random numbers alone, and typed points in a plot.

The first move with the seed, and no rerun draws. Only what is known to read nothing counts.
"""

import ast
import re
from contextlib import suppress
from pathlib import Path

from attobarn.analysis.audits.constants.mixed import Flow, name_of
from attobarn.analysis.audits.spelling import python_trees, sources

_RANDOM = re.compile(r"random|default_rng|Random(State)?|rvs")
_PURE = re.compile(
    r"np|numpy|math|random|statistics|stats|scipy|default_rng"
    r"|abs|float|int|len|list|max|min|range|round|sorted|sum"
)
# Which argument of each has what is plotted.
_HEIGHTS = dict.fromkeys(("plot", "errorbar", "scatter", "bar", "barh", "step"), 1)
_HEIGHTS |= dict.fromkeys(("stairs", "histplot"), 0)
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
    return any(name_of(node) == name for target in targets for node in ast.walk(target))


def _listed(flow: Flow, node: ast.AST, depth: int = 3) -> set[float]:
    """The numbers of a list that is typed out, also behind a name or in an array."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            with suppress(ValueError, TypeError):
                return {abs(float(ast.literal_eval(item))) for item in items}
        case ast.Call(function, [inner, *_]) if name_of(function) in ("array", "asarray"):
            return _listed(flow, inner, depth)
        case ast.Name() if depth and len(values := flow.values[flow.variable(node)]) == 1:
            return _listed(flow, values[0][0], depth - 1)
    return set()


def typed_points(code: Path, declared: set[float]) -> list[str]:
    """Where three or more heights of a plot are typed. Fewer may be a guiding line."""
    flow, places = Flow(python_trees(sources(code))), []
    for call in flow.calls:
        if (place := _HEIGHTS.get(name_of(call.func))) is not None:
            heights = {n for each in call.args[place : place + 1] for n in _listed(flow, each)}
            # Points at 0, 1, 2 and so on are rows, whose values lie along the other axis.
            if len(heights - declared - set(range(len(heights) + 1))) >= 3:
                places.append(f"{flow.files[call]}, line {call.lineno}")
    return sorted(set(places))


def drawn(code: Path) -> set[str]:
    """The names of the results and tables of random numbers. A closure test is meant to be one."""
    flow, found = Flow(python_trees(sources(code))), set()
    for call in (call for call in flow.calls if name_of(call.func) in ("result", "table")):
        named = {each.arg: each.value for each in call.keywords}
        match call.args:
            case [ast.Constant(str(name)), *values]:
                values += [named[key] for key in ("value", "rows") if key in named]
                if getattr(named.get("kind"), "value", "") != "closure" and _is_drawn(flow, values):
                    found.add(name)
    return found
