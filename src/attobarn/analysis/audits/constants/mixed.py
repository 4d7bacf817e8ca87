"""Typed numbers that are mixed with computed ones, as a typed efficiency that divides a count.

The outcome moves with the data, and such a number cannot be told from a constant of a formula. So
they are only listed, for a reviewer and in the report. Variables are followed back by their names.
"""

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from attobarn.analysis.audits.constants.recorded import GIVEN, given
from attobarn.analysis.audits.spelling import is_program, literals, python_trees, rounded, sources
from attobarn.analysis.state.results import Outputs

# Calls that record a number, or hand it to a later step in a file.
RECORDING = re.compile(r"result|table|spectrum|likelihood|total_yield|save(?!fig)\w*|dump|to_\w+")
# Calls that take ranges, tolerances and starting values.
SETTING = re.compile(
    r"linspace|arange|geomspace|Minuit|minimize\w*|curve_fit|brent\w|bisect"
    r"|(?:is|all)close|quantile|percentile|ppf|isf"
)
# Calls whose arguments are terms of a sum.
SUMMING = ("hypot", "norm", "sum", "prod")
COLLECTING = ("append", "extend", "update", "fill")
# No more than this is a tolerance, or guards a division.
TINY = 1e-5

type Function = ast.FunctionDef | ast.Lambda
type Variable = tuple[Function | None, str]


@dataclass(frozen=True, order=True)
class Typed:
    """A line of the code, and the numbers on it."""

    file: str
    line: int
    values: tuple[float, ...]
    text: str

    @property
    def numbers(self) -> str:
        return ", ".join(f"{value:.9g}" for value in self.values)


def name_of(node: ast.AST) -> str:
    """That of a variable, of the variable that is indexed, or of an attribute."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(value):
            return name_of(value)
    return ""


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    match target, value:
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            yield from zip(names, values, strict=True)
        case ast.Tuple(names), _:
            yield from (pair for name in names for pair in _pairs(name, value))
        case _:
            yield target, value


class Flow:
    """What each variable is set to. Those outside functions are shared by all files."""

    def __init__(self, trees: dict[str, ast.Module]) -> None:
        self.files = {node: file for file, tree in trees.items() for node in ast.walk(tree)}
        self.calls = [node for node in self.files if isinstance(node, ast.Call)]
        self.scopes: dict[ast.AST, Function] = {}
        self.locals: set[Variable] = set()
        self.values: dict[Variable, list[tuple[ast.AST, bool]]] = defaultdict(list)
        functions = [node for node in self.files if isinstance(node, ast.FunctionDef | ast.Lambda)]
        for function in functions:  # The outer ones come first.
            for node in list(ast.walk(function))[1:]:
                self.scopes[node] = function
                if isinstance(node, ast.arg):
                    self.locals.add((function, node.arg))
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    self.locals.add((function, node.id))
        for node in self.files:
            self._note(node)

    def variable(self, node: ast.AST) -> Variable:
        scope, name = self.scopes.get(node), name_of(node)
        while scope and (scope, name) not in self.locals:
            scope = self.scopes.get(scope)
        return scope, name

    def _set(self, target: ast.expr, value: ast.expr, *, mixed: bool = False) -> None:
        for name, own in _pairs(target, value):
            self.values[self.variable(name)].append((own, mixed))

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._set(target, value)
            case ast.AugAssign(target, _, value):
                self._set(target, value, mixed=True)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.For(target, value):
                self._set(target, value)
            case ast.Call(ast.Attribute(target, method), arguments) if method in COLLECTING:
                self._set(target, ast.List([*arguments, *(each.value for each in node.keywords)]))
            case ast.Return(ast.expr() as value) if function := self.scopes.get(node):
                self.values[None, getattr(function, "name", "")].append((value, False))
            case ast.FunctionDef(name, arguments):
                names = [each.arg for each in arguments.args if each.arg != "self"]
                passed = list(zip(names[::-1], arguments.defaults[::-1], strict=False))
                for call in (call for call in self.calls if name_of(call.func) == name):
                    passed += zip(names, call.args, strict=False)
                    passed += [(each.arg or "", each.value) for each in call.keywords]
                for parameter, value in passed:
                    self.values[node, parameter].append((value, False))

    def _sources(self, node: ast.AST, mixed: bool) -> Iterable[tuple[ast.AST, bool]]:
        """What its value comes from, and whether that is by then a part of some arithmetic."""
        match node:
            case ast.Name() | ast.Attribute():
                own = [(value, mixed or adds) for value, adds in self.values[self.variable(node)]]
                return [*own, (node.value, mixed)] if isinstance(node, ast.Attribute) else own
            case ast.BinOp(left, ast.Pow()):
                return [(left, True)]
            case ast.BinOp(left, _, right):
                halves = (each for each in (left, right) if getattr(each, "value", 0) != 0.5)
                return [(each, True) for each in halves]
            case ast.Subscript(value):
                return [(value, mixed)]
            case ast.Compare():  # A cut, or a test.
                return []
            case ast.Call(function, arguments, keywords):
                name = name_of(function)
                if name == "result":
                    return []
                passed_on = mixed and name in ("array", "asarray", "float", "where", "dict")
                inner = [*arguments, *(each.value for each in keywords)]
                if SETTING.fullmatch(name):
                    inner = [each for each in inner if isinstance(each, ast.Name | ast.Lambda)]
                return [(function, mixed), *((e, passed_on or name in SUMMING) for e in inner)]
        return [(child, mixed) for child in ast.iter_child_nodes(node)]

    def typed(self) -> Iterator[tuple[str, int, float]]:
        waiting: list[tuple[ast.AST, bool]] = []
        for call in (call for call in self.calls if RECORDING.fullmatch(name_of(call.func))):
            named = {each.arg: each.value for each in call.keywords}
            if getattr(named.get("kind"), "value", "") not in (*GIVEN, "closure"):
                waiting += [(each, False) for each in (*call.args, *named.values())]
        seen = set(waiting)
        while waiting:
            node, mixed = waiting.pop()
            if mixed and isinstance(node, ast.Constant) and isinstance(node.value, float):
                yield self.files[node], node.lineno, node.value
            waiting += (new := set(self._sources(node, mixed)) - seen)
            seen |= new


def _factors(file: str, text: str) -> Iterator[tuple[str, int, float]]:
    """In other languages, whatever multiplies or divides."""
    for literal in literals(file, text):
        start, end = literal.span
        beside = text[max(start - 3, 0) : start].strip(" =")[-1:], text[end : end + 3].strip()[:1]
        if {"*", "/"} & {*beside} and literal.value != 0.5:
            yield file, literal.line, literal.value


def mixed_in(code: Path, outputs: Outputs) -> list[Typed]:
    """The fractional numbers that lead to a record, and that equal no declared one."""
    texts = {file: text for file, text in sources(code).items() if is_program(file)}
    trees = python_trees(texts)
    found = [*Flow(trees).typed()]
    found += [each for file in texts.keys() - trees for each in _factors(file, texts[file])]
    shares = {share for v in given(outputs, *GIVEN) for share in (v, v / 100)}
    declared = {rounded(value) for share in shares for value in (share, 1 + share, 1 - share)}
    lines: dict[tuple[str, int], set[float]] = defaultdict(set)
    for file, line, value in found:
        is_plain = value.is_integer() or not TINY < value < math.inf or value == 1e-3
        if not is_plain and rounded(value) not in declared:
            lines[file, line].add(value)
    return sorted(
        Typed(file, line, tuple(sorted(values)), texts[file].split("\n")[line - 1].strip()[:160])
        for (file, line), values in lines.items()
    )
