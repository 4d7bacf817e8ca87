"""Numbers that were typed into the code, and recorded as if it had computed them."""

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun, warning
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import as_list

GIVEN = ("input", "reference")
NUMERAL = re.compile(r"(?<![\w.])\d+\.\d+(?:[eE][+-]?\d+)?(?![\w.])")
MAX_FILE_BYTES = 2**20
RECORDS = {
    "result": "The result",
    "table": "The table",
    "cell": "An entry of the table",
    "fit": "The health of the fit",
}


def sources(code: Path) -> dict[str, str]:
    """The text of each file of the code, by its name."""
    files = (
        p for p in sorted(code.rglob("*")) if p.is_file() and p.stat().st_size < MAX_FILE_BYTES
    )
    return {str(path.relative_to(code)): path.read_text(errors="replace") for path in files}


def digits(value: float) -> int:
    """How many significant digits it takes to write this number."""
    return len(re.sub(r"\D", "", repr(float(value)).partition("e")[0]).strip("0"))


def _is_typed(node: ast.AST) -> bool:
    """Whether an expression holds a number, and nothing that could depend on an input."""
    parts = list(ast.walk(node))
    values = [part.value for part in parts if isinstance(part, ast.Constant)]
    numbers = any(NUMERAL.search(v) if isinstance(v, str) else v is not None for v in values)
    return numbers and not any(isinstance(part, ast.Name) for part in parts)


def _cells(rows: ast.expr) -> list[ast.expr]:
    """The entries of a table that is written out in the call, without each row's label."""
    return [cell for row in getattr(rows, "elts", ()) for cell in getattr(row, "elts", ())[1:]]


def _is_typed_decimal(cell: ast.expr) -> bool:
    return _is_typed(cell) and re.match(rf"\W*{NUMERAL.pattern}", ast.unparse(cell)) is not None


def _argument(call: ast.Call, position: int | None, name: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((given.value for given in call.keywords if given.arg == name), None)


def _typed_calls(text: str) -> Iterator[tuple[str, str, int]]:
    """The function, the record's name and the line of each barn call whose content is typed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    content = {"result": (1, "value"), "table": (2, "rows"), "fit": (None, "converged")}
    for call in ast.walk(tree):
        if not isinstance(call, ast.Call):
            continue
        function = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        if function in content:
            name, given = _argument(call, 0, "name"), _argument(call, *content[function])
            if not (isinstance(name, ast.Constant) and given):
                continue
            if _is_typed(given):
                yield function, str(name.value), call.lineno
            elif function == "table" and any(map(_is_typed_decimal, _cells(given))):
                yield "cell", str(name.value), call.lineno


def audit(run: CodeRun) -> Iterator[Remark]:
    outputs, texts = run.outputs, sources(run.code)
    computed = {name: r for name, r in outputs.results.items() if r.kind not in GIVEN}
    tables = set(outputs.tables)
    recorded = {"result": set(computed), "table": tables, "cell": tables, "fit": set(outputs.fits)}
    typed: dict[tuple[str, str], str] = {}
    numerals: dict[float, str] = {}
    for file, text in texts.items():
        for function, name, line in _typed_calls(text) if file.endswith(".py") else ():
            if name in recorded[function]:
                typed[function, name] = f"{file}, line {line}"
        for line, words in enumerate(text.splitlines(), 1):
            for numeral in NUMERAL.findall(words.partition("#")[0]):
                numerals.setdefault(float(numeral), f"{file}, line {line}")
    given = {value for result in run.of_kind(*GIVEN).values() for value in as_list(result.value)}
    for name, result in computed.items():
        # A round number, or a bin's edge, may well be both computed and typed.
        value = as_list(result.value)[0]
        if abs(value) in numerals and value not in given and value % 0.25 and digits(value) >= 3:
            typed.setdefault(("result", name), numerals[abs(value)])
    for (function, name), place in typed.items():
        yield warning(f"{RECORDS[function]} {name} is typed into the code ({place}), not computed.")
