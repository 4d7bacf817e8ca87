"""Evaluating an expression on a chunk of rows, and knowing where its answer is in doubt."""

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays, syntax
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, NoColumnError, Table
from attobarn.errors import UsageError
from attobarn.files import suggest

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FILLERS = {"bool": False, "text": ""}
_MISFIT = (
    "its parts do not fit together. Lists must be equally long, and each side of `&` or `|` "
    "needs parentheses"
)


class _MisfitError(TypeError):
    pass


def columns_read(text: str, define: Mapping[str, str], table: Table) -> set[str]:
    """The table's columns that an expression needs; UsageError if one is not there."""
    names = syntax.columns_used(text, define)
    return {_place(n, define, table)[0] for n in names if n != "pi" or n in table.columns}


def _place(name: str, define: Mapping[str, str], table: Table) -> tuple[str, list[str]]:
    """The column that a name reads, and the fields within it: `Jet.pt` may lie in `Jet`."""
    try:
        return table.find(name, define), []
    except NoColumnError as error:
        parts = name.split(".")
        for cut in range(len(parts) - 1, 0, -1):
            with suppress(NoColumnError):
                return table.find(".".join(parts[:cut])), parts[cut:]
        if name.isidentifier():
            said = str(error) if str(error).endswith("?") else f"{error}."
            error.args = (
                f"{said} To compute it from other columns, write `define: {{{name}: EXPRESSION}}` "
                "in the sample's settings",
            )
        raise


def _field(values: ak.Array, column: str, fields: list[str]) -> ak.Array:
    for field in fields:
        alike = [each for each in values.fields if each.casefold() == field.casefold()]
        if field not in alike and len(alike) != 1:
            raise UsageError(f"{column!r} has no field {field!r}{suggest(field, values.fields)}")
        values, column = values[field if field in alike else alike[0]], f"{column}.{field}"
    if values.ndim > 1 and values.fields:
        raise UsageError(
            f"{column!r} holds records. Name a field, as in `count({column}.{values.fields[0]})`."
        )
    return values


def _filled(values: ak.Array, number: float = np.nan) -> ak.Array:
    """The values with this for a missing number, and no entries in a missing list."""
    for axis in range(values.ndim - 1):
        values = ak.fill_none(values, [], axis=axis)
    return ak.fill_none(values, _FILLERS.get(arrays.kind(values), number), axis=-1)


class Evaluator:
    """Computes expressions on one chunk. `doubt` gathers the rows where they met no value."""

    def __init__(self, table: Table, chunk: Chunk, define: Mapping[str, str]) -> None:
        self.table, self.chunk, self.define = table, chunk, define
        # The columns read so far, by the names that they were asked for.
        self.columns: dict[str, ak.Array] = {}
        self.doubt: Mask = np.zeros(chunk.size, dtype=bool)
        # The rows that `and` and `or` have not yet decided: `n > 1 and pt[1] > 5` is sure at n = 1.
        self._open: Mask = np.ones(chunk.size, dtype=bool)

    def condition(self, text: str) -> Mask:
        """The rows for which the expression is true."""
        node = syntax.parse(text)
        value = self._boolean(node)
        if not isinstance(value, ak.Array):
            raise UsageError(f"`{text}` uses no column, so it is the same for every event.")
        if value.ndim > 1:
            raise UsageError(f"`{text}` gives a list for each event. Wrap it in any() or all().")
        return arrays.per_row(value)

    def name(self, name: str) -> Any:
        """A definition, a column or pi."""
        if name in self.define:
            return self.value(syntax.parse(self.define[name]))
        if name == "pi" and name not in self.table.columns:
            return np.pi
        if name not in self.columns:
            column, fields = _place(name, self.define, self.table)
            if column in self.table.opaque:
                raise UsageError(f"only ROOT can read {column!r}. Use other columns.")
            values = _field(self.chunk[column], column, fields)
            self.doubt |= arrays.missing(values)
            # Narrow and unsigned types would wrap around in arithmetic.
            if wide := {"int": np.int64, "float": np.float64}.get(arrays.kind(values)):
                values = ak.values_astype(values, wide)
            lacking = any(ak.any(ak.is_none(values, axis=axis)) for axis in range(values.ndim))
            self.columns[name] = _filled(values, np.nan if lacking else 0)
        return self.columns[name]

    def value(self, node: ast.expr) -> Any:
        try:
            with np.errstate(all="ignore"):
                value = self._compute(node)
        except (ValueError, TypeError, IndexError) as error:
            # A library's own words may give a value or the number of rows.
            reason = error if isinstance(error, _MisfitError) else _MISFIT
            raise UsageError(f"`{ast.unparse(node)}` cannot be computed: {reason}.") from None
        if arrays.kind(value) == "float" and not isinstance(node, ast.Name):
            self.doubt |= self._open & arrays.per_row(np.isnan(value))
        return value

    def _number(self, node: ast.expr) -> Any:
        return self._as_number(node, self.value(node))

    def _as_number(self, node: ast.expr, value: Any) -> Any:
        value = arrays.as_flags(value)
        if arrays.kind(value) in ("text", "other"):
            raise arrays.not_numbers(f"`{ast.unparse(node)}`", value, self.chunk.start)
        return value * 1 if arrays.kind(value) == "bool" else value

    def _boolean(self, node: ast.expr) -> Any:
        value = arrays.as_flags(self.value(node))
        if arrays.kind(value) != "bool":
            raise UsageError(
                f"`{ast.unparse(node)}` is not true or false. Compare it, as in `M > 100`."
            )
        return value

    def _compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.name(name)
            case ast.BoolOp(op, operands):
                return self._logic(isinstance(op, ast.And), operands)
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return np.logical_not(self._boolean(operand))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self._number(operand))
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
                return _OPERATORS[type(op)](self.value(left), self.value(right))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._number(left), self._number(right))
            case ast.Compare(left, ops, rest):
                return self._compare([left, *rest], ops)
            case ast.Subscript(lists, index):
                return self._index(lists, index)
            case ast.Call(ast.Name(name), [argument]) if name in syntax.REDUCERS:
                return self._reduce(name, argument)
            case ast.Call(ast.Name("where"), [test, yes, no]):
                return np.where(self._boolean(test), self._number(yes), self._number(no))
            case ast.Call(ast.Name(name), arguments):
                return getattr(np, name)(*map(self._number, arguments))
        raise AssertionError(f"the grammar let {ast.dump(node)} through")

    def _logic(self, both: bool, operands: list[ast.expr]) -> Any:
        before = self._open
        result = self._boolean(operands[0])
        for operand in operands[1:]:
            self._open = before & arrays.per_row(result if both else np.logical_not(result))
            result = (np.logical_and if both else np.logical_or)(result, self._boolean(operand))
        self._open = before
        return result

    def _compare(self, nodes: list[ast.expr], ops: list[ast.cmpop]) -> Any:
        values = [self.value(node) for node in nodes]
        result: Any = True
        for index, op in enumerate(ops):
            pair = values[index : index + 2]
            as_text = isinstance(op, ast.Eq | ast.NotEq) and any(isinstance(v, str) for v in pair)
            if not as_text:
                pair = [self._as_number(nodes[index + i], pair[i]) for i in (0, 1)]
            elif others := [v for v in pair if arrays.kind(v) != "text"]:
                # A text table's column has no type in a chunk where it is all empty.
                if not (isinstance(others[0], ak.Array) and arrays.missing(others[0]).all()):
                    raise _MisfitError("it compares a number with text")
                pair = [others[0], np.nan]
            result = np.logical_and(result, _OPERATORS[type(op)](*pair))
        return result

    def _lists(self, value: Any) -> ak.Array:
        if not isinstance(value, ak.Array) or value.ndim < 2:
            raise _MisfitError("it needs a list for each event")
        return ak.from_regular(value, axis=None)

    def _index(self, node: ast.expr, index: ast.expr) -> ak.Array:
        lists, position = self._lists(self.value(node)), syntax.number(index)
        if not isinstance(position, int):
            return lists[self._lists(self._boolean(index))]
        picked = ak.firsts(lists[:, position : position + 1 or None], axis=1)
        self.doubt |= self._open & arrays.per_row(ak.is_none(picked))
        return _filled(picked)

    def _reduce(self, name: str, node: ast.expr) -> ak.Array:
        read = {"any": self._boolean, "all": self._boolean, "count": self.value}
        lists = self._lists(read.get(name, self._number)(node))
        if name != "count":
            return _filled(getattr(ak, name)(lists, axis=-1))
        return ak.sum(lists, axis=-1) if arrays.kind(lists) == "bool" else ak.num(lists, axis=-1)
