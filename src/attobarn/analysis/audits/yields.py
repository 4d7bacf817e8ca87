"""Whether the code's simulated events add up to what the program's own bookkeeping gives."""

import math
import re
from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, failure, statement
from attobarn.analysis.blinding.books import accounts
from attobarn.analysis.data.books.accounts import Line
from attobarn.analysis.data.samples import FRACTION
from attobarn.analysis.state.records import Remark
from attobarn.files import few

TOLERANCE = 1e-3


def result_name(line: str) -> str:
    """As `barn.total_yield` names it."""
    return "total_yield_" + re.sub(r"\W", "_", line, flags=re.ASCII)


def _agrees(run: CodeRun, value: object, wanted: float) -> bool:
    shares = (1, FRACTION[run.phase.view or "full"])
    return isinstance(value, int | float) and any(
        math.isclose(value, wanted * share, rel_tol=TOLERANCE) for share in shares
    )


def _lines(run: CodeRun) -> Iterator[tuple[str, Line, bool]]:
    """Each, and whether the code must record it. It need not use a variation."""
    selects = "cutflow" in run.phase.checks
    for name, account in accounts(run.analysis).items():
        yield name, account, selects and not run.analysis.config.samples[name].varies
        for key, line in account.variations.items():
            yield f"{name}__{key}", line, False


def audit(run: CodeRun) -> Iterator[Remark]:
    compared, missing = [], []
    for name, line, is_due in _lines(run):
        declared = run.outputs.normalisations.get(result_name(name).removeprefix(result_name("")))
        if declared and line.scale and not _agrees(run, declared.weight, line.scale):
            yield failure(
                f"The normalisation {name} has the weight {declared.weight:.4g}, but the settings "
                f"give {line.scale:.4g}. Take it from barn.scale."
            )
        result = run.outputs.results.get(result_name(name))
        if line.expected is None or not (result or is_due):
            continue
        if not result:
            missing.append(name)
        elif run.trial or _agrees(run, result.value, line.expected):
            compared.append(name)
        else:
            # The right number is not told, or it could be typed in.
            yield failure(
                f"The yield of {name} before any cut, {result.value}, is not what the program "
                f"finds in its files. Add up barn.scale times `{line.weight}` over every row of "
                "every file, once."
            )
    if missing:
        yield failure(
            f"The code records no yield of {few(missing, 20)}. Call barn.total_yield for each."
        )
    if compared and not run.trial:
        yield statement(
            f"The yields of {few(compared, 20)} before the code's cuts agree with the program's "
            "own, from the luminosity, the cross-sections and the sums of weights."
        )
