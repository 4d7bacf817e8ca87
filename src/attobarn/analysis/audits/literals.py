"""A fit's health that was typed into the code. A healthy fit stays so, so no rerun can show it."""

import ast
from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, warning
from attobarn.analysis.audits.spelling import parsed, sources
from attobarn.analysis.state.records import Remark


def _calls(text: str, function: str) -> Iterator[tuple[object, dict[str | None, ast.expr], int]]:
    """The name, the arguments and the line of each call that spells its name out."""
    for call in ast.walk(tree) if (tree := parsed(text)) else ():
        match call:
            case ast.Call(func=ast.Attribute(attr=own) | ast.Name(id=own)) if own == function:
                given = {each.arg: each.value for each in call.keywords}
                given |= zip(("name", "value"), call.args, strict=False)
                if isinstance(name := given.get("name"), ast.Constant):
                    yield name.value, given, call.lineno


def _typed_fits(text: str) -> Iterator[tuple[object, int]]:
    """The name and the line of each call of `fit` that gives a constant for `converged`."""
    for name, given, line in _calls(text, "fit"):
        if ast.Name not in map(type, ast.walk(given.get("converged", ast.Name(id="")))):
            yield name, line


def degrees_of_freedom(run: CodeRun) -> Iterator[str]:
    """The results that are a fit's `ndf`, in their value and in the expression that gives it.

    Bins and parameters fix that number, so no change of the data need move it.
    """
    for text in (text for file, text in sources(run.code).items() if file.endswith(".py")):
        known = [
            (ast.dump(given["ndf"]), fit.ndf)
            for name, given, _ in _calls(text, "fit")
            if "ndf" in given and (fit := run.outputs.fits.get(str(name)))
        ]
        for name, given, _ in _calls(text, "result") if known else ():
            result = run.outputs.results.get(str(name))
            if result and "value" in given and (ast.dump(given["value"]), result.value) in known:
                yield str(name)


def audit(run: CodeRun) -> Iterator[Remark]:
    for file, text in sources(run.code).items():
        for name, line in _typed_fits(text) if file.endswith(".py") else ():
            if name in run.outputs.fits:
                yield warning(
                    f"The health of the fit {name} is typed into the code ({file}, line {line}), "
                    "not computed."
                )
