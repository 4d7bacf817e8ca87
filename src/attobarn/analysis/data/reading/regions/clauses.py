"""Taking a region's expression apart, into the conditions that must each be able to hold."""

import ast
from collections.abc import Iterator, Mapping

from attobarn.analysis.data import syntax


def _negated(node: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), node)


def _operands(node: ast.expr, define: Mapping[str, str]) -> tuple[bool, list[ast.expr]] | None:
    """Whether all of its operands must hold or one is enough, and those operands."""
    match node:
        case ast.Name(name) if name in define:
            return True, [syntax.parse(define[name])]
        case ast.Call(ast.Name("any"), [inner]):
            return True, [inner]
        case ast.BoolOp(op, operands):
            return isinstance(op, ast.And), operands
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
            return isinstance(op, ast.BitAnd), [left, right]
        case ast.UnaryOp(ast.Not() | ast.Invert(), ast.UnaryOp(ast.Not() | ast.Invert(), inner)):
            return True, [inner]
        case ast.UnaryOp(ast.Not() | ast.Invert(), inner) if not isinstance(inner, ast.Call):
            if found := _operands(inner, define):
                return not found[0] or len(found[1]) == 1, list(map(_negated, found[1]))
    return None


def _conjuncts(node: ast.expr, define: Mapping[str, str]) -> list[ast.expr]:
    both, operands = _operands(node, define) or (False, [])
    return [part for each in operands for part in _conjuncts(each, define)] if both else [node]


def columns_of(node: ast.expr, define: Mapping[str, str]) -> frozenset[str]:
    names = set(syntax.names(node))
    defined = (syntax.columns_used(define[name], define) for name in names & set(define))
    return frozenset(names - set(define)).union(*defined) - {"pi"}


def clauses(node: ast.expr, define: Mapping[str, str]) -> Iterator[ast.expr]:
    """Each side of an `or`, and of an `and` what it asks of each quantity.

    So `m > 120 and n > 1 and m < 130` has two clauses. One within `any()` is true or false for
    each entry of a list.
    """
    asked: dict[frozenset[str], list[ast.expr]] = {}
    for part in _conjuncts(node, define):
        asked.setdefault(columns_of(part, define), []).append(part)
        if found := _operands(part, define):
            for side in found[1]:
                yield from clauses(side, define)
    for columns, parts in asked.items():
        if columns and len(parts) > 1:
            yield ast.BoolOp(ast.And(), parts)
        elif columns and not _operands(parts[0], define):
            yield parts[0]


def literals(tree: ast.AST, define: Mapping[str, str]) -> set[float | str]:
    """The numbers and the texts that are written in it, and in the definitions that it uses."""
    found: set[float | str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in define:
            found |= literals(syntax.parse(define[node.id]), define)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.add(node.value)
        elif (number := syntax.number(node)) is not None and abs(number) < 2**62:
            found.add(number)
    return found
