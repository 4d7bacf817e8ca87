"""Figures' axes, legends and text, from the account that barn.figure leaves in each PNG.

What is surely a fault is a warning. What rests on a guess, or on where the data happen to fall, is
advice: the author is warned of it, and the note states it.
"""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from PIL import Image

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.constants.drawn import typed_points
from attobarn.analysis.audits.spelling import python_trees, sources
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import as_list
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
_FOUND = r"mean|average|median|peak|rms|significance|(?:fitted|measured|observed)(?: \w+)?"
# A value with its uncertainty or after a word for a finding, a significance, a test's outcome, or a
# count that is not round, before its word or after its symbol.
_RESULT = re.compile(
    rf"{_NUMBER} ?(?:±|pm|\+/-) ?[\d.]+|(?<![\w.])\d+\.\d+ ?(?:σ|sigma)"
    rf"|(?:(?:χ²|chi\^?2)(?: ?/ ?\w+)?|\bp(?:.value)?|\bCL_?s) ?= ?{_NUMBER}"
    rf"|(?i:\b(?:{_FOUND})(?: of| at| is|:| ?=)? ?)(?<![\w.])\d+\.\d++(?! ?(?:TeV|<|>|-|–|to ))"
    r"|(?:\bN(?:_(?i:obs|sig|bkg|data|ev|sel|cand|tot|pass|[sbz]\b)\w*)? ?[=≈]"
    r"|(?i:\b(?:events|entries|candidates|yield|observed) ?[=:])) ?(?!\d\d?00+\b)\d[\d,]*\d"
    r"|(?:\bS/\w+ ?=|(?i:efficiency|purity)(?: of|:| ?=)) ?\d[\d.]*+"
    r"|\bData \((?!(?:19|20)\d\d\))\d\d+\)"
    r"|(?<![\w.])(?<!per )(?<!/ )(?!(?:19|20)\d\d )\d+[1-9] (?:events|candidates)\b"
)
# Neither a generator's version nor the collider's energy is a finding.
_DECIMAL = re.compile(
    r"(?i)(?<![\w.])(?<!pythia )(?<!herwig )(?<!sherpa )\d+\.\d++(?! ?TeV)"
    r"|(?:(?-i:\bN(?:_\w+)?|\bS/\w+) ?= ?|(?:efficiency|purity):? )\d\d++"
)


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


def _filled_in(nodes: list[ast.AST]) -> Iterator[str]:
    """The stretches of f-strings that hold nothing but text and names that only a numeral sets."""
    stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store)
    stores.update(node.arg for node in nodes if isinstance(node, ast.arg))
    typed: dict[str, float] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(int(value) | float(value))) if (
                stores[name] == 1
            ):
                typed[name] = value

    def shown(part: ast.expr) -> str:
        match part:
            case ast.Constant(str(text)):
                return text
            case ast.FormattedValue(ast.Name(name), _, None) if name in typed:
                return str(typed[name])
            case ast.FormattedValue(ast.Name(name), _, ast.JoinedStr([ast.Constant(str(form))])):
                with suppress(KeyError, ValueError):
                    return format(typed[name], form)
        return "\0"

    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            yield from "".join(map(shown, node.values)).split("\0")


def strings(code: Path) -> set[str]:
    """The code's texts that hold a digit. Of an f-string, only the typed parts are there."""
    found = set()
    for tree in python_trees(sources(code)).values():
        nodes = list(ast.walk(tree))
        found |= {n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str}
        found |= {each for each in _filled_in(nodes) if _RESULT.search(_plain(each))}
    # A bare number is more often a key or a name than a figure's text.
    return {each for each in found if re.search(r"\d", each) and re.search(r"[^\d.]", each)}


def declared(run: CodeRun) -> set[float]:
    """The inputs and references of this phase and the earlier ones, with their uncertainties."""
    results = (r for each in (run.outputs, *run.earlier.values()) for r in each.results.values())
    given = (r for r in results if r.kind in ("input", "reference"))
    return {abs(n) for r in given for n in (*as_list(r.value), *as_list(r.uncertainty or 0))}


def _undeclared(pattern: re.Pattern[str], text: str, known: set[float]) -> bool:
    numbers = (n for found in pattern.findall(_plain(text)) for n in re.findall(_NUMBER, found))
    return any(float(number) not in known for number in numbers)


def states_a_result(text: str, known: set[float]) -> bool:
    return _undeclared(_RESULT, text, known)


def holds_a_decimal(text: str, known: set[float]) -> bool:
    return _undeclared(_DECIMAL, text, known)


def faults(figure: Drawn, texts: set[str], known: set[float]) -> Iterator[tuple[bool, str]]:
    """Each fault, after whether it is sure."""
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
    for typed in sorted(each for each in texts if any(each in text for text in figure.texts)):
        if states_a_result(typed, known):
            yield True, f"shows a result that is typed into the code, {typed[:MAX_TEXT]!r}"
        elif holds_a_decimal(typed, known):
            yield False, f"shows a typed number that is no declared input, {typed[:MAX_TEXT]!r}"
    if figure.covering:
        yield False, f"has its legend on the data, at {figure.covering[0][:MAX_TEXT]!r}"


def audit(run: CodeRun) -> Iterator[Remark]:
    figures = {name: drawn(run.files / "figures" / f"{name}.png") for name in run.outputs.figures}
    if not any(figures.values()):
        return
    unread = few([name for name, figure in figures.items() if figure is None], MAX_NAMED)
    said = f"Not checked: {unread}." if unread else "Each figure was checked."
    yield statement(said, "caveat" if unread else "")
    texts, known = strings(run.code), declared(run)
    if places := typed_points(run.code, known):
        yield warning(f"A figure has points that are typed into the code: {'; '.join(places)}.")
    for name, figure in figures.items():
        for is_sure, fault in faults(figure, texts, known) if figure else ():
            text = f"The figure {name} {fault}."
            yield warning(text) if is_sure else Remark(weight="statement", text=text, code="advice")
