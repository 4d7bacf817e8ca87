"""A fit's health that was typed into the code. A healthy fit stays so, so no rerun can show it."""

import ast
import warnings
from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, warning
from attobarn.analysis.audits.spelling import sources
from attobarn.analysis.state.records import Remark


def _typed_fits(text: str) -> Iterator[tuple[object, int]]:
    """The name and the line of each call of `fit` that gives a constant for `converged`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for call in ast.walk(tree):
        match call:
            case ast.Call(func=ast.Attribute(attr="fit") | ast.Name(id="fit")):
                given = {each.arg: each.value for each in call.keywords}
                name = call.args[0] if call.args else given.get("name")
                parts = set(map(type, ast.walk(given.get("converged", ast.Name(id="")))))
                if isinstance(name, ast.Constant) and ast.Name not in parts:
                    yield name.value, call.lineno


def audit(run: CodeRun) -> Iterator[Remark]:
    for file, text in sources(run.code).items():
        for name, line in _typed_fits(text) if file.endswith(".py") else ():
            if name in run.outputs.fits:
                yield warning(
                    f"The health of the fit {name} is typed into the code ({file}, line {line}), "
                    "not computed."
                )
