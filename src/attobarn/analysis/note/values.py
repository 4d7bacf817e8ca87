"""The values of placeholders and conditions. Only the operations listed here exist."""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

from jinja2 import nodes

from attobarn.analysis.data.samples import View
from attobarn.analysis.note.cells import Sheet, Unknown
from attobarn.analysis.note.rounding import Number, digits, numbers, percent, shared_places, split
from attobarn.analysis.note.spectra import Against, Spectrum
from attobarn.analysis.note.template import Expression, RenderError, expressions, parse
from attobarn.analysis.state.phases import KINDS
from attobarn.analysis.state.results import Outputs
from attobarn.files import suggest

type Printable = Number | list[Number] | Sheet | str

VIEWS = get_args(View)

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


def path(node: nodes.Node) -> tuple[Any, ...]:
    """`p3.mu.band[2] | bare` gives ("p3", "mu", "band", 2); any other expression gives ()."""
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getitem(node=inner, arg=nodes.Tuple(items=[row, column])):
            return path(nodes.Getitem(nodes.Getitem(inner, row, "load"), column, "load"))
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


def quoted(template: str) -> set[tuple[Any, ...]]:
    """The first two keys of each name that a template uses, and the first alone."""
    trees = (each.tree for each in expressions(parse(template)))
    return {path(n)[:2] for tree in trees for n in (tree, *tree.find_all(nodes.Expr))} - {()}


def _scope(outputs: Outputs) -> dict[str, Any]:
    places = shared_places(outputs)
    scope: dict[str, Any] = {name: Sheet(table, places) for name, table in outputs.tables.items()}
    for name, result in outputs.results.items():
        if result.edges:
            scope[name] = Spectrum(result, outputs.results, places)
            continue
        built = numbers(result, places)
        scope[name] = built if isinstance(result.value, list) else built[0]
    return scope


def _view_after(earlier: dict[str, Outputs]) -> View:
    """The view of the phase that follows these. One that only writes describes the full data."""
    for kind in KINDS.values():
        for phase in reversed(kind.phases):
            if phase.previous and f"p{phase.previous.id}" in earlier:
                return phase.view or "full"
    return "blinded"


class Values:
    """The results of this phase and of earlier ones, as templates see them."""

    def __init__(self, outputs: Outputs, earlier: dict[str, Outputs]) -> None:
        self._view = _view_after(earlier)
        self._earlier = {phase: _scope(records) for phase, records in earlier.items()}
        self._results = {"": outputs.results} | {p: own.results for p, own in earlier.items()}
        self._names = {"view": self._view} | _scope(outputs) | self._earlier

    def defined(self, keys: tuple[Any, ...]) -> bool:
        try:
            self._lookup(keys)
        except ValueError as error:
            return not isinstance(error, Unknown)
        return True

    def output(self, expression: Expression) -> Printable:
        try:
            return self._printable(expression.tree)
        except ValueError as error:
            raise _failure(expression, error) from None

    def with_unit(self, expression: Expression) -> tuple[Number, bool, list[str]] | None:
        """A placeholder's number as it is without `| bare`, and whether it prints a unit.

        Then what says what it is: its name and description, and a cell's heading and label.
        """
        printed, node, filters = self.output(expression), expression.tree, []
        while isinstance(node, nodes.Filter) and node.node:
            filters += [] if node.name == "bare" else [_filter(node)]
            node = node.node
        keys, number = path(node), self._printable(node)
        if isinstance(number, list) and isinstance(printed, list) and number:
            number, printed = number[0], printed[0]
        if not isinstance(number, Number) or not isinstance(printed, Number):
            return None
        phase, name = keys[:2] if keys[0] in self._earlier else ("", keys[0])
        result = self._results[phase].get(name)
        words = [f"{name} {result.description if result else ''}"]
        for end in range(1, len(keys)):
            if isinstance(sheet := self._lookup(keys[:end]), Sheet) and sheet.row is not None:
                table = sheet.table
                words += [table.columns[sheet.index(keys[end])], str(table.rows[sheet.row][0])]
        try:
            for apply in reversed(filters):
                number = apply(number)
        except ValueError as error:  # As in `mass | bare | percent`.
            raise _failure(expression, error) from None
        return number, bool(printed.unit), words

    def holds(self, expression: Expression) -> bool:
        try:
            return bool(self._evaluate(expression.tree))
        except (ValueError, ArithmeticError, TypeError) as error:
            raise _failure(expression, error) from None

    def settled(self, expression: Expression) -> bool | None:
        """Whether a condition holds, if the view alone decides that."""
        try:
            return self._settled(expression.tree)
        except ValueError as error:
            raise _failure(expression, error) from None

    def needed(self, node: nodes.Node) -> Iterator[tuple[Any, ...]]:
        """The names in an expression, but for its parts that the view decides."""
        if keys := path(node):
            yield keys
            return
        with suppress(ValueError):  # `settled` and `holds` report it.
            if self._settled(node) is not None:
                return
        for child in node.iter_child_nodes():
            yield from self.needed(child)

    def check_name(self, expression: Expression, keys: tuple[Any, ...]) -> None:
        try:
            self._lookup(keys)
        except ValueError as error:
            raise _failure(expression, error) from None

    def cell_at(self, keys: tuple[Any, ...]) -> tuple[int, int] | None:
        """The row and the column, if the keys lead into a table."""
        start = 2 if keys[0] in self._earlier else 1
        sheet = self._lookup(keys[:start])
        if not isinstance(sheet, Sheet) or len(keys) < start + 2:
            return None
        row = sheet.index(keys[start])
        return row, replace(sheet, row=row).index(keys[start + 1])

    def _settled(self, node: nodes.Node) -> bool | None:
        match node:
            case nodes.Not():
                return None if (inner := self._settled(node.node)) is None else not inner
            case nodes.And() | nodes.Or():
                sides = {self._settled(node.left), self._settled(node.right)}
                decisive = isinstance(node, nodes.Or)
                return decisive if decisive in sides else None if None in sides else not decisive
        # No result equals a word, so this is the view even if a result has that name.
        if not (test := _word_test(node)) or path(test[0]) != ("view",):
            return None
        _, words, wanted = test
        for word in words:
            if word not in VIEWS:
                raise ValueError(f"there is no view {word!r}{suggest(word, list(VIEWS))}")
        return (self._view in words) == wanted

    def _lookup(self, keys: tuple[Any, ...]) -> Any:
        name = keys[0]
        if name not in self._names:
            phases = [phase for phase, scope in self._earlier.items() if name in scope]
            hint = f"; did you mean '{phases[-1]}.{name}'?" if phases else ""
            raise Unknown(
                f"no result or table is named {name!r}{hint or suggest(name, list(self._names))}"
            )
        value = self._names[name]
        for key in keys[1:]:
            value = _part(value, key)
        return value

    def _printable(self, node: nodes.Node) -> Printable:
        if keys := path(node):
            value: Printable | Spectrum | Against | dict[str, Any] = self._lookup(keys)
            if isinstance(value, Spectrum):
                return value.sheet
            if isinstance(value, Against):
                raise ValueError("name a spectrum too, as in .against.NAME.chi2")
            if isinstance(value, list) and not all(isinstance(item, Number) for item in value):
                raise ValueError("give an index too")
            if isinstance(value, dict):
                raise ValueError(f"name one of its entries: {', '.join(list(value)[:40])}")
            if isinstance(value, Sheet) and value.row is not None:
                raise ValueError('name a column too, as in table["row"]["column"]')
            return value
        if not isinstance(node, nodes.Filter) or node.node is None:
            raise ValueError(
                "a placeholder holds a result's name, with no literal or arithmetic. "
                "Compute the number in the code and record it with barn.result"
            )
        value, apply = self._printable(node.node), _filter(node)
        if isinstance(value, Sheet | str):
            raise ValueError("only numbers take a filter, and not a table or text")
        return [apply(item) for item in value] if isinstance(value, list) else apply(value)

    def _evaluate(self, node: nodes.Node) -> float:
        if (settled := self._settled(node)) is not None:
            return settled
        if test := _word_test(node):
            subject, words, wanted = test
            if not isinstance(text := self._printable(subject), str):
                raise ValueError("only view and a cell of text can be compared with a word")
            return (text in words) == wanted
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
                'and, or, not, `| abs`, `is defined` and `view == "full"`'
            )
        value = self._printable(node)
        if not isinstance(value, Number):
            raise ValueError("a condition needs single numbers, not an array, a table or text")
        return float(value.value)


def _word_test(node: nodes.Node) -> tuple[nodes.Node, list[str], bool] | None:
    """`a not in ["b", "c"]` gives (a, ["b", "c"], False)."""
    if not isinstance(node, nodes.Compare) or len(node.ops) != 1:
        return None
    match node.expr, node.ops[0].op, node.ops[0].expr:
        case (nodes.Const(value=str(word)), "eq" | "ne" as op, subject) | (
            subject,
            "eq" | "ne" as op,
            nodes.Const(value=str(word)),
        ):
            return subject, [word], op == "eq"
        case subject, "in" | "notin" as op, nodes.List(items=items) | nodes.Tuple(items=items):
            words = [i.value for i in items if isinstance(i, nodes.Const) and type(i.value) is str]
            return (subject, words, op == "in") if len(words) == len(items) else None
    return None


def _part(value: Any, key: Any) -> Any:
    if isinstance(value, Sheet | Against):
        return value.part(key)
    if isinstance(value, Spectrum):
        return value.part(key) or _part(value.bins, key)
    if isinstance(value, list):
        if isinstance(key, str):
            return [_part(item, key) for item in value]
        if not isinstance(key, int) or not -len(value) <= key < len(value):
            raise Unknown(f"the index must be from 0 to {len(value) - 1}")
        return value[key]
    parts = value.parts if isinstance(value, Number) else value if isinstance(value, dict) else {}
    if key not in parts:
        raise Unknown(f"there is no {key!r} in it{suggest(str(key), list(parts))}")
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
