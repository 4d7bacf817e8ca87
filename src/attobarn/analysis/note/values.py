"""The values of placeholders and conditions. Only the operations listed here exist."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jinja2 import nodes

from attobarn.analysis.note.format import Number, digits, numbers, percent, split
from attobarn.analysis.note.template import Expression, RenderError
from attobarn.analysis.state.results import Outputs, Table
from attobarn.files import suggest

type Printable = Number | list[Number] | Table

_FILTERS: dict[str, Callable[[Number], Number]] = {
    "bare": lambda number: replace(number, unit=""),
    "percent": percent,
    "split": split,
}
_OPERATORS: dict[str, Callable[[float, float], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}


class _Unknown(ValueError):
    """A name, part or index that does not exist."""


def path(node: nodes.Node) -> tuple[Any, ...]:
    """`p3.mu.band[2] | bare` gives ("p3", "mu", "band", 2); any other expression gives ()."""
    match node:
        case nodes.Name(name=name):
            return (name,)
        case (
            nodes.Getattr(node=inner, attr=key)
            | nodes.Getitem(node=inner, arg=nodes.Const(value=key))
        ):
            pass
        case nodes.Getitem(node=inner, arg=nodes.Neg(node=nodes.Const(value=int(index)))):
            key = -index
        case _:
            return ()
    return (*start, key) if (start := path(inner)) else ()


def _scope(outputs: Outputs) -> dict[str, Any]:
    scope: dict[str, Any] = dict(outputs.tables)
    for name, result in outputs.results.items():
        scope[name] = numbers(result) if isinstance(result.value, list) else numbers(result)[0]
    return scope


class Values:
    """The results of this phase and of earlier ones, as templates see them."""

    def __init__(self, outputs: Outputs, earlier: dict[str, Outputs]) -> None:
        self._earlier = {phase: _scope(records) for phase, records in earlier.items()}
        self._names = _scope(outputs) | self._earlier

    def defined(self, keys: tuple[Any, ...]) -> bool:
        try:
            self._lookup(keys)
        except _Unknown:
            return False
        return True

    def output(self, expression: Expression) -> Printable:
        try:
            return self._printable(expression.tree)
        except ValueError as error:
            raise _failure(expression, error) from None

    def holds(self, expression: Expression) -> bool:
        try:
            return bool(self._evaluate(expression.tree))
        except (ValueError, ArithmeticError, TypeError) as error:
            raise _failure(expression, error) from None

    def check_name(self, expression: Expression, keys: tuple[Any, ...]) -> None:
        try:
            self._lookup(keys)
        except _Unknown as error:
            raise _failure(expression, error) from None

    def _lookup(self, keys: tuple[Any, ...]) -> Any:
        name = keys[0]
        if name not in self._names:
            phases = [phase for phase, scope in self._earlier.items() if name in scope]
            hint = f"; did you mean '{phases[-1]}.{name}'?" if phases else ""
            raise _Unknown(
                f"no result or table is named {name!r}{hint or suggest(name, list(self._names))}"
            )
        value = self._names[name]
        for key in keys[1:]:
            value = _part(value, key)
        return value

    def _printable(self, node: nodes.Node) -> Printable:
        if keys := path(node):
            value: Printable | dict[str, Any] = self._lookup(keys)
            if isinstance(value, dict):
                raise ValueError(f"name one of its entries: {', '.join(list(value)[:40])}")
            return value
        if not isinstance(node, nodes.Filter) or node.node is None:
            raise ValueError(
                "a placeholder holds a result's name, with no literal or arithmetic. "
                "Compute the number in the code and record it with barn.result"
            )
        value, apply = self._printable(node.node), _filter(node)
        if isinstance(value, Table):
            raise ValueError("a table takes no filter")
        return [apply(item) for item in value] if isinstance(value, list) else apply(value)

    def _evaluate(self, node: nodes.Node) -> float:
        match node:
            case nodes.Const(value=int(number) | float(number)):
                return float(number)
            case nodes.And():
                return self._evaluate(node.left) and self._evaluate(node.right)
            case nodes.Or():
                return self._evaluate(node.left) or self._evaluate(node.right)
            case nodes.Not():
                return not self._evaluate(node.node)
            case nodes.Neg():
                return -self._evaluate(node.node)
            case nodes.Filter(name="abs", node=nodes.Node() as inner):
                return abs(self._evaluate(inner))
            case nodes.Test(name="defined" | "undefined") if keys := path(node.node):
                return self.defined(keys) == (node.name == "defined")
            case nodes.BinExpr() if node.operator in _OPERATORS:
                left, right = self._evaluate(node.left), self._evaluate(node.right)
                return float(_OPERATORS[node.operator](left, right))
            case nodes.Compare() if all(step.op in _OPERATORS for step in node.ops):
                terms = [self._evaluate(term) for term in (node.expr, *(s.expr for s in node.ops))]
                steps = zip(node.ops, terms, terms[1:], strict=False)
                return all(_OPERATORS[step.op](left, right) for step, left, right in steps)
        if not path(node) and not isinstance(node, nodes.Filter):
            raise ValueError(
                "a condition holds only results, numbers, + - * / **, comparisons, "
                "and, or, not, `| abs` and `is defined`"
            )
        value = self._printable(node)
        if not isinstance(value, Number):
            raise ValueError("a condition needs single numbers, not an array or a table")
        return float(value.value)


def _part(value: Any, key: Any) -> Any:
    if isinstance(value, list):
        if isinstance(key, str):
            return [_part(item, key) for item in value]
        if not isinstance(key, int) or not -len(value) <= key < len(value):
            raise _Unknown(f"the index must be from 0 to {len(value) - 1}")
        return value[key]
    parts = value.parts if isinstance(value, Number) else value if isinstance(value, dict) else {}
    if key not in parts:
        raise _Unknown(f"there is no {key!r} in it{suggest(str(key), list(parts))}")
    return parts[key]


def _filter(node: nodes.Filter) -> Callable[[Number], Number]:
    match node.name, node.args + node.kwargs:
        case "digits", [nodes.Const(value=int(count))] if 1 <= count <= 12:
            return lambda number: digits(number, count)
        case name, [] if name in _FILTERS:
            return _FILTERS[name]
    raise ValueError("the filters are bare, percent, split and digits(N), with N from 1 to 12")


def _failure(expression: Expression, error: Exception) -> RenderError:
    reason = "a number overflows" if isinstance(error, OverflowError) else str(error)
    stop = "" if reason.endswith("?") else "."
    return RenderError(f"line {expression.line}: {expression.source}: {reason}{stop}")
