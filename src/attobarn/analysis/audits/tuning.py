"""Results that owe their value to a known answer."""

import ast
import math
import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.constants.recorded import GIVEN, digits
from attobarn.analysis.audits.rerun import rerun
from attobarn.analysis.audits.spelling import python_trees, sources
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Result, as_list
from attobarn.files import few

# A reference is one for a result if it has its unit, and lies within this many uncertainties.
NEAR = 10
# The reference is moved by this many uncertainties, and the result may follow by this share.
SHIFT = 3
MAX_SHARE = 0.2
_TELLS_VIEWS_APART = (
    r"(?i)^(?=.*view).*'(?:full|partial)'|^'(?:full|partial)'$|barn\.fraction [<>=!]"
)
NUMERAL = re.compile(r"(?<![\w.])\d+\.\d+(?:[eE][+-]?\d+)?(?![\w.])")


def _scalars(results: dict[str, Result]) -> dict[str, tuple[float, float, str]]:
    return {
        name: (r.value, as_list(r.uncertainty or 0)[0], r.unit)
        for name, r in results.items()
        if not isinstance(r.value, list)
    }


def equal_to_a_given(run: CodeRun) -> Iterator[Remark]:
    """A blinded result may be made on Asimov data, where it equals its input by design."""
    references = {value for r in run.of_kind("reference").values() for value in as_list(r.value)}
    truths = {v for test in run.of_kind("closure").values() for v in as_list(test.truth or 0)}
    if run.analysis.config.type == "measurement" and truths and truths <= references - {0, 1}:
        yield warning(
            "Every closure test has a reference value as its truth, so a method that always "
            "returns the known answer would pass. Recover a shifted truth."
        )
    for name, (value, size, _) in _scalars(
        run.of_kind("measured") if run.meets_data else {}
    ).items():
        for other, (given, _, _) in _scalars(run.of_kind(*GIVEN)).items():
            if digits(given) >= 3 and math.isclose(value, given, abs_tol=1e-4 * size):
                yield warning(f"The measured {name} equals the given {other}. Is it circular?")


def on_the_full_view(run: CodeRun) -> Iterator[Remark]:
    """What acts only there was seen at work by nobody who approved it. It is often honest."""
    if not run.phase.sees_hidden_data:
        return
    places = {
        (file, node.lineno)
        for file, tree in python_trees(sources(run.code)).items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare | ast.MatchValue)
        if re.search(_TELLS_VIEWS_APART, ast.unparse(node))
    }
    if places:
        lines = few([f"{file}:{line}" for file, line in sorted(places)], 10)
        said = f"The code may act otherwise on all the data than on a tenth, at {lines}."
        yield statement(said, "caveat")


def _moved(match: re.Match[str], shifts: dict[float, float]) -> str:
    value = float(match[0])
    return repr(value + shifts[value]) if value in shifts else match[0]


def follows_a_reference(run: CodeRun) -> Iterator[Remark]:
    """Change the known answer wherever the code spells it out, and see if the result follows."""
    if not run.phase.gives_result:
        return
    measured = {n: m for n, m in _scalars(run.of_kind("measured")).items() if run.is_asked(n)}
    shifts: dict[float, float] = {}
    pairs: dict[str, list[str]] = {}
    for name, (value, size, unit) in measured.items():
        for other, (known, _, known_unit) in _scalars(run.of_kind("reference")).items():
            if unit == known_unit and abs(value - known) < NEAR * size and digits(known) >= 3:
                shifts.setdefault(abs(known), SHIFT * size)
                pairs.setdefault(name, []).append(other)
    move = partial(NUMERAL.sub, partial(_moved, shifts=shifts))
    texts = sources(run.code) if shifts else {}
    changed = {file: new for file, text in texts.items() if (new := move(text)) != text}
    if not changed:
        return
    with tempfile.TemporaryDirectory(prefix=".audit-", dir=run.files.parent) as temporary:
        code = shutil.copytree(run.code, Path(temporary, "code"))
        for file, text in changed.items():
            (code / file).write_text(text)
        outputs, problems = rerun(run, code, Path(temporary))
    after = _scalars(outputs.results)
    for name, others in pairs.items():
        value, size, _ = measured[name]
        how = f"With {', '.join(others)} moved by {SHIFT} uncertainties of {name}"
        if problems or name not in after:
            yield warning(f"{how}, the code fails. It may rest on the known answer.")
        elif (share := abs(after[name][0] - value) / (SHIFT * size)) > MAX_SHARE:
            yield warning(f"{how}, it follows by {share:.0%}. It is tuned to the known answer.")
        else:
            yield statement(f"{how}, the result follows by {share:.0%} of that.")
