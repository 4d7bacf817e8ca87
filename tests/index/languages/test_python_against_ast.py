"""The Python scanner has no parser of its own to trust, so `ast` is its judge on real files."""

import ast
import inspect
import random
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

from attobarn.index.languages import decode, scan
from attobarn.index.languages.source import MAX_DOC

LIBRARY = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def dotted(node):
    if isinstance(node, ast.Attribute):
        return (base := dotted(node.value)) and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def names(target):
    if isinstance(target, ast.Tuple | ast.List):
        return [name for element in target.elts for name in names(element)]
    if isinstance(target, ast.Starred):
        return names(target.value)
    return [target.id] if isinstance(target, ast.Name) else []


def facts(node, scope="", local=False):
    """What the scanner should find below `node`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINITIONS):
            doc = inspect.cleandoc(ast.get_docstring(child, clean=False) or "").strip()[:MAX_DOC]
            shape = len(child.decorator_list), len(getattr(child, "bases", ()))
            yield "definition", scope, child.name, child.lineno, doc, shape
            inner = f"{scope}.{child.name}".lstrip(".")
            yield from facts(ast.Module(child.body), inner, not isinstance(child, ast.ClassDef))
            heading = [part for part in ast.iter_child_nodes(child) if part not in child.body]
            yield from facts(ast.Module(heading), scope, local)
            continue
        if isinstance(child, ast.Call) and (callee := dotted(child.func)) not in (None, "super"):
            yield "call", scope, callee
        elif isinstance(child, ast.Import | ast.ImportFrom):
            yield from (("import", scope, alias.asname or alias.name) for alias in child.names)
        elif isinstance(child, ast.Assign | ast.AnnAssign):
            listed = not local or isinstance(child.value, ast.Lambda)
            for target in getattr(child, "targets", None) or [child.target]:
                yield from (("variable", scope, name) for name in names(target) if listed)
        yield from facts(child, scope, local)


def found(result):
    for s in result.symbols:
        if s.kind in ("class", "function", "method") and not s.signature.startswith(s.name + " = "):
            yield "definition", s.scope, s.name, s.line, s.doc, (len(s.decorators), len(s.bases))
        elif s.kind != "instance_attribute":
            yield "variable", s.scope, s.name
    for call in result.calls:
        if not call.callee.startswith(("?", "super()")):
            yield from [("call", call.caller, call.callee)] * len(call.lines)
    yield from (("import", i.scope, i.name) for i in result.imports)


def compare(data):
    return Counter(facts(ast.parse(decode(data)))), Counter(found(scan("x.py", data)))


@pytest.mark.parametrize("path", random.Random(1).sample(LIBRARY, 16), ids=lambda path: path.name)
def test_it_finds_what_ast_finds(path):
    expected, got = compare(path.read_bytes())
    assert got == expected


@pytest.mark.parametrize(
    "text", ["x = 1.\nlog.info()", "def f(): ...\ng()", "f'{id(x):#x}'", "(a\n  .b\n  .c())"]
)
def test_dots_and_marks_near_a_call(text):
    expected, got = compare(text.encode())
    assert got == expected
