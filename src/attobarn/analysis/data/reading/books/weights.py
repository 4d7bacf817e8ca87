"""The weights of a table's events, and the generator's share in them."""

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import awkward as ak
import numpy as np

from attobarn.analysis.data import syntax
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.errors import UsageError

_GENERATOR = re.compile(
    r"(?i)(?:.*[.:])?(?:(?:gen|generator|mc|mc_?event|event|evt)?_?(?:weights?|wgt)|weight_mc\w*)"
)
XAOD = "mcEventWeights"


def spelt(column: str) -> str:
    """A column as an expression."""
    is_plain = all(part.isidentifier() for part in column.split("."))
    return column if is_plain else f"column({column!r})"


def generator_columns(table: Table) -> list[str]:
    """Those with a name that a generator's weight usually has. NanoAOD has it twice."""
    columns = [column for column in table.columns if _GENERATOR.fullmatch(column)]
    return ["genWeight"] if "genWeight" in columns else columns


def weight_columns(table: Table) -> list[str]:
    """Those that may be any kind of weight."""
    return [column for column in table.columns if re.search(r"(?i)weight|wgt|^wt?$", column)]


def nominal(column: str) -> str:
    return f"{spelt(column)}[0]" if column.endswith(XAOD) else spelt(column)


def _factors(node: ast.expr, define: Mapping[str, str]) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            yield from _factors(left, define)
            yield from _factors(right, define)
        case ast.BinOp(left, ast.Div(), right):
            yield from _factors(left, define)
            yield ast.BinOp(ast.Constant(1), ast.Div(), right)
        case ast.Name(name) if name in define:
            yield from _factors(syntax.parse(define[name]), define)
        case _:
            yield node


def _reads(node: ast.expr, define: Mapping[str, str]) -> Iterator[str]:
    for name in syntax.names(node):
        yield from syntax.columns_used(define[name], define) if name in define else [name]


def generator_factor(weight: str, define: Mapping[str, str], of: re.Pattern[str]) -> str | None:
    """The factor of the weight that is such a column or an entry of it, if no other reads one."""
    factors = _factors(syntax.parse(weight), define)
    match [factor for factor in factors if any(map(of.fullmatch, _reads(factor, define)))]:
        case [ast.Name(name)]:
            return spelt(name)
        case [ast.Subscript(ast.Name(name), ast.Constant(int(index)))]:
            return f"{spelt(name)}[{index}]"
    return None


def summed_part(weight: str, define: Mapping[str, str]) -> str:
    """What to add up over whole files. A scale factor in the sum would cancel out of the yield."""
    if not syntax.columns_used(weight, define):
        return "1"
    if factor := generator_factor(weight, define, _GENERATOR):
        return factor
    raise UsageError(
        f"it is unclear which part of the weight `{weight}` is the generator's. Name that part, as "
        "in `sum_of_weights: {whole: genWeight}`, or write `{whole: '1'}` if it has none."
    )


def add_up(
    table: Table, texts: Sequence[str], define: Mapping[str, str], cut: str | None = None
) -> list[float]:
    """Each expression's sum over the rows that pass the cut."""
    every = [*texts, cut] if cut else texts
    needed = {column for text in every for column in columns_read(text, define, table)}
    sums = [0.0] * len(texts)
    for chunk in table.chunks(needed):
        evaluator = Evaluator(table, chunk, define)
        keep = evaluator.condition(cut) if cut else np.ones(chunk.size, dtype=bool)
        for place, text in enumerate(texts):
            values = evaluator.value(syntax.parse(text))
            if isinstance(values, ak.Array) and values.ndim > 1:
                raise UsageError(f"`{text}` gives a list for each row. Pick one, as with [0].")
            numbers = np.broadcast_to(np.asarray(values, dtype=np.float64), keep.shape)
            sums[place] += float(numbers[keep].sum())
            if not math.isfinite(sums[place]):
                raise UsageError(f"`{text}` is missing or infinite in some rows. Mend or cut them.")
    return sums
