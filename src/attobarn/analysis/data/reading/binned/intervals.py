"""Whether an expression may be true anywhere within a bin, by interval arithmetic.

Trying points would miss a narrow window within a wide bin. What cannot be bounded may be anything,
so a bin is at worst hidden without need.
"""

import ast
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from attobarn.analysis.data import syntax

RISING = (
    *("sqrt", "exp", "log", "log10", "floor", "ceil", "sign", "minimum", "maximum"),
    *("sinh", "tanh", "arcsin", "arctan", "arcsinh", "arccosh", "arctanh"),
)
# These rise with the size of each argument.
EVEN = ("abs", "square", "cosh", "hypot")


class Interval(NamedTuple):
    """The least and the greatest value in each bin. A condition's are false or true."""

    low: Any
    high: Any

    @property
    def is_condition(self) -> bool:
        return bool(np.asarray(self.low).dtype == bool)


# It may be any number, or none.
ANYTHING = Interval(np.float64(np.nan), np.float64(np.nan))


def of_bins(edges: tuple[float, ...]) -> Interval:
    """With the flow bins. A bin holds its lower edge and not its upper one, as in ROOT."""
    # An edge such as 0.30000000000000004 is the 0.3 that was meant.
    inner = np.array([float(f"{edge:.13g}") for edge in edges])
    inner[np.abs(inner) < 1e-13 * np.ptp(inner)] = 0
    below = inner - 1e-9 * np.diff(inner, prepend=2 * inner[0] - inner[1])
    return Interval(np.append(-np.inf, inner), np.append(below, np.inf))


def _spanning(*values: Any, unless: Any = False) -> Interval:
    low, high = reduce(np.minimum, values) * 1.0, reduce(np.maximum, values) * 1.0
    return Interval(np.where(unless, np.nan, low), np.where(unless, np.nan, high))


def _size(value: Interval) -> Interval:
    low, high = value.low * 1.0, value.high * 1.0
    return Interval(np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high))


def _condition(value: Interval) -> Interval:
    return value if value.is_condition else Interval(np.False_, np.True_)


def _joined(both: bool, values: list[Interval]) -> Interval:
    join = np.logical_and if both else np.logical_or
    return Interval(*(reduce(join, ends) for ends in zip(*map(_condition, values), strict=True)))


def _negated(value: Interval) -> Interval:
    return Interval(*(np.logical_not(end) for end in reversed(_condition(value))))


def _compared(op: ast.cmpop, a: Interval, b: Interval) -> Interval:
    # A comparison with NaN is false, which here leaves both answers open.
    match op:
        case ast.Lt():
            return Interval(a.high < b.low, np.logical_not(a.low >= b.high))
        case ast.LtE():
            return Interval(a.high <= b.low, np.logical_not(a.low > b.high))
        case ast.Gt() | ast.GtE():
            return _compared(ast.Lt() if isinstance(op, ast.Gt) else ast.LtE(), b, a)
    equal = _joined(True, [_compared(ast.LtE(), a, b), _compared(ast.LtE(), b, a)])
    return equal if isinstance(op, ast.Eq) else _negated(equal)


def _computed(op: ast.operator, a: Interval, b: Interval) -> Interval:
    if isinstance(op, ast.BitAnd | ast.BitOr):
        logical = a.is_condition and b.is_condition
        return _joined(isinstance(op, ast.BitAnd), [a, b]) if logical else ANYTHING
    corners = [(one * 1.0, other * 1.0) for one in a for other in b]
    match op:
        case ast.Add():
            return _spanning(*(one + other for one, other in corners))
        case ast.Sub():
            return _spanning(*(one - other for one, other in corners))
        case ast.Mult():
            return _spanning(*(one * other for one, other in corners))
        case ast.Div():
            return _spanning(*(one / other for one, other in corners), unless=_size(b).low == 0)
        case ast.Pow() if np.all((b.low == b.high) & (b.low > 0)):
            base = _size(a) if np.all(b.low % 2 == 0) else a
            unreal = (base.low < 0) & (b.low % 1 != 0)
            return _spanning(*(np.float_power(end, b.low) for end in base), unless=unreal)
    return ANYTHING


def _value(node: ast.expr, axes: Mapping[str, Interval], define: Mapping[str, str]) -> Interval:
    def of(inner: ast.expr) -> Interval:
        return _value(inner, axes, define)

    match node:
        case ast.Constant(int(number) | float(number)):
            return Interval(np.float64(number), np.float64(number))
        case ast.Name(name) if name in define:
            return of(syntax.parse(define[name]))
        case ast.Name(name):
            return axes[name] if name != "pi" else of(ast.Constant(np.pi))
        case ast.BoolOp(op, operands):
            return _joined(isinstance(op, ast.And), list(map(of, operands)))
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            return _negated(of(operand))
        case ast.UnaryOp(op, operand):
            return _spanning(
                *(end * (-1 if isinstance(op, ast.USub) else 1) for end in of(operand))
            )
        case ast.BinOp(left, op, right):
            return _computed(op, of(left), of(right))
        case ast.Compare(left, ops, rest):
            sides = list(map(of, [left, *rest]))
            return _joined(True, list(map(_compared, ops, sides, sides[1:])))
        case ast.Call(ast.Name(name), arguments) if name in RISING + EVEN:
            values = [_size(of(each)) if name in EVEN else of(each) for each in arguments]
            ends = ([end * 1.0 for end in side] for side in zip(*values, strict=True))
            unknown = reduce(np.logical_or, (np.isnan(each.low) for each in values))
            return _spanning(*(getattr(np, name)(*side) for side in ends), unless=unknown)
    return ANYTHING


def may_hold(text: str, axes: Mapping[str, Interval], define: Mapping[str, str]) -> Any:
    """True for each bin that may reach into the region. `axes` has every name that it reads."""
    with np.errstate(all="ignore"):
        return _condition(_value(syntax.parse(text), axes, define)).high
