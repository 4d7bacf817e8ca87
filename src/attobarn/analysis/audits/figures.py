"""Figures' axes, legends and text, from the account that barn.figure leaves in each PNG.

What is surely a fault is a warning. What rests on a guess, or on where the data happen to fall, is
advice: the author is warned of it, and the note states it.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from PIL import Image

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.spelling import sources
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Outputs, as_list
from attobarn.files import Strict, few

MAX_NAMED = 6
MAX_TEXT = 60
_MATH = re.compile(r"\$[^$]*\$")
_VARIABLE = re.compile(r"[A-Za-z0-9]{2,}_[A-Za-z]|[A-Za-z]_[A-Za-z]{3,}")
_DIMENSIONED = re.compile(
    r"(?i:\b(mass|momentum|energy|lifetime|decay (time|length)|cross.section)\b)"
    r"|^(\w+ )*(m|M|[pEH]_?T\w*|m_\w+|M_\w+)( ?\(.*\))?$"
)
_UNIT = re.compile(r"\[.+\]|[kMGT]eV|\b([afpnμm]b|[fpnμ]s|[μmc]m)\b|%|\S ?/ ?\S")
_PURE = re.compile(
    r"(?i)\b(ratio|fraction|share|relative|normali[sz]ed|scale|pull|bins?|index|response|"
    r"resolution|correction|asymmetry|number|efficiency|events|log|ln)\b"
)
_NUMBER = r"(?<![\w.])\d+(?:\.\d+)?(?![\d.]*\d)"
# A value with its uncertainty, a significance or a test's outcome.
_RESULT = re.compile(
    rf"{_NUMBER} ?(?:±|pm|\+/-) ?[\d.]+|(?<![\w.])\d+\.\d+ ?(?:σ|sigma)"
    rf"|(?:(?:χ²|chi\^?2)(?: ?/ ?\w+)?|\bp(?:.value)?|\bCL_?s) ?= ?{_NUMBER}"
)
# Neither a generator's version nor the collider's energy is a finding.
_DECIMAL = re.compile(r"(?i)(?<![\w.])(?<!pythia )(?<!herwig )(?<!sherpa )\d+\.\d++(?! ?TeV)")


class Drawn(Strict):
    """`axes` are those that need a label, and `covering` the legends' entries that lie on data."""

    axes: list[tuple[Literal["x", "y"], str]]
    texts: list[str]
    covering: list[str]


def drawn(picture: Path) -> Drawn | None:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(picture, formats=["PNG"]) as png:
            return Drawn.model_validate_json(png.info["barn"])
    except (OSError, KeyError, ValueError, Image.DecompressionBombError):
        return None


def _plain(text: str) -> str:
    """Without the marks of TeX."""
    text = re.sub(r"\\(?:math\w+|text\w*|rm|it|[,;! ])|[${}]", "", text)
    return " ".join(text.replace("\\", "").split())


def _strings(code: Path) -> set[str]:
    """The code's texts that hold a digit. Of an f-string, only the typed parts are there."""
    found = set()
    for text in (text for file, text in sources(code).items() if file.endswith(".py")):
        try:
            with warnings.catch_warnings(action="ignore"):
                nodes = ast.walk(ast.parse(text))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        found |= {n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str}
    # A bare number is more often a key or a name than a figure's text.
    return {each for each in found if re.search(r"\d", each) and re.search(r"[^\d.]", each)}


def _declared(outputs: Outputs) -> set[float]:
    given = (r for r in outputs.results.values() if r.kind in ("input", "reference"))
    return {abs(n) for r in given for n in (*as_list(r.value), *as_list(r.uncertainty or 0))}


def faults(figure: Drawn, strings: set[str], declared: set[float]) -> Iterator[tuple[bool, str]]:
    """Each fault, after whether it is sure."""

    def undeclared(pattern: re.Pattern[str], text: str) -> bool:
        numbers = (n for found in pattern.findall(text) for n in re.findall(_NUMBER, found))
        return any(float(number) not in declared for number in numbers)

    for which, label in dict.fromkeys(figure.axes):
        plain, shown = _plain(label), repr(label[:MAX_TEXT])
        if not label:
            # Another panel's label may be meant for this one too.
            is_sure = not any(text for axis, text in figure.axes if axis == which)
            yield is_sure, f"has no label on {'its' if is_sure else "one panel's"} {which} axis"
        elif _VARIABLE.search(_MATH.sub("", label)):
            yield True, f"labels an axis with a variable's name, {shown}"
        elif _DIMENSIONED.search(plain) and not (_UNIT.search(plain) or _PURE.search(plain)):
            yield False, f"gives no unit for {shown}"
    for typed in sorted(each for each in strings if any(each in text for text in figure.texts)):
        if undeclared(_RESULT, _plain(typed)):
            yield True, f"shows a result that is typed into the code, {typed[:MAX_TEXT]!r}"
        elif undeclared(_DECIMAL, _plain(typed)):
            yield False, f"shows a typed number that is no declared input, {typed[:MAX_TEXT]!r}"
    if figure.covering:
        yield False, f"has its legend on the data, at {figure.covering[0][:MAX_TEXT]!r}"


def audit(run: CodeRun) -> Iterator[Remark]:
    figures = {name: drawn(run.files / "figures" / f"{name}.png") for name in run.outputs.figures}
    if not any(figures.values()):
        return
    unread = few([name for name, figure in figures.items() if figure is None], MAX_NAMED)
    yield statement(f"Not checked: {unread}." if unread else "Each figure was checked.")
    strings = _strings(run.code)
    declared = set().union(*map(_declared, (run.outputs, *run.earlier.values())))
    for name, figure in figures.items():
        for is_sure, fault in faults(figure, strings, declared) if figure else ():
            text = f"The figure {name} {fault}."
            yield warning(text) if is_sure else Remark(weight="statement", text=text, code="advice")
