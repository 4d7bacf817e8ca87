"""Writing numbers and tables as plain text, markdown or LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Literal

from attobarn.analysis.note.rounding import (
    EXACT,
    Number,
    Places,
    cell,
    is_sigma,
    rounded,
)
from attobarn.analysis.note.rounding import numbers as numbers
from attobarn.analysis.note.rounding import pdg_place as pdg_place
from attobarn.analysis.state.results import Cell, Result, Table

Style = Literal["plain", "markdown", "math"]

_PLAIN_EXPONENTS = range(-3, 6)
_NBSP = "\u00a0"
_MATH = re.compile(r"\$([^\s$](?:[^$]*[^\s$\\])?)\$(?!\d)")
_POWER = re.compile(r"\^(?:\{([-−]?\d+)\}|([-−]?\d+))")


def write(number: Number, style: Style) -> str:
    """A number with its uncertainties and unit. The style "math" is LaTeX without dollars."""
    value, errors, exponent = _digits(number)
    if number.errors and not number.parts:
        value = ""
    asymmetric = any(down != up for down, up, _ in errors)
    # Markdown has no stacked indices, so it borrows math for them.
    latex = style == "math" or (style == "markdown" and bool(asymmetric or exponent))
    text = value
    for down, up, label in errors:
        if down == up:
            text += rf" \pm {up}" if latex else f" ± {up}"
        else:
            base = "" if text[-1:].isdigit() and text == value else "{}"
            text += f"{base}^{{+{up}}}_{{-{down}}}" if latex else f" +{up} -{down}"
        if label:
            text += rf"\,\text{{({label})}}" if latex else f" ({label})"
    text = text.strip()
    if value and errors and (exponent or number.unit == "%"):
        text = f"({text})"
    if exponent:
        text += rf" \times 10^{{{exponent}}}" if latex else f" × 10^{exponent}"
    if style == "markdown":
        text = f"${text}$" if latex else text.replace("-", "−").replace(" ± ", f"{_NBSP}± ")
    return text + _unit(number.unit, style)


def _digits(number: Number) -> tuple[str, list[tuple[str, str, str]], int]:
    """The value, each (down, up, label) and their common power of ten."""
    sizes = [abs(number.value), *(max(error.down, error.up) for error in number.errors)]
    largest = rounded(max(sizes), number.place)
    exponent = largest.adjusted()
    if number.exact or number.fixed or not largest or exponent in _PLAIN_EXPONENTS:
        exponent = 0

    def text(value: Decimal, place: int) -> str:
        shown = rounded(value, place).scaleb(-exponent, EXACT)
        return f"{shown if shown else abs(shown):f}"

    errors = [
        (text(e.down, number.place - e.extra), text(e.up, number.place - e.extra), e.label)
        for e in number.errors
    ]
    return text(number.value, 0 if number.exact else number.place), errors, exponent


def unit_text(unit: str) -> str:
    """A unit with its powers as math."""
    if "$" in unit:
        return unit
    return _POWER.sub(lambda m: f"$^{{{(m[1] or m[2]).replace('−', '-')}}}$", unit)


def _unit(unit: str, style: Style) -> str:
    """A unit with the space before it."""
    unit = " ".join(unit.split())
    if is_sigma(unit):
        unit = "σ"
    if not unit:
        return ""
    tight = unit in ("%", "σ", "°")
    if style == "plain":
        return unit if tight else f" {unit}"
    unit = unit_text(unit)
    if style == "markdown":
        return unit if tight else _NBSP + with_math(unit)
    if tight:
        return {"%": r"\%", "σ": r"\sigma", "°": r"^{\circ}"}[unit]
    return r"\ " + write_text(unit, "math")


def write_text(text: str, style: Style) -> str:
    """Words that may hold $math$."""
    if style != "math":
        return text if style == "plain" else with_math(text)
    pieces = _MATH.split(text)
    words = (re.sub(r"([%&#_$])", r"\\\1", re.sub(r"[\\{}]", "", part)) for part in pieces[::2])
    pieces[::2] = [rf"\text{{{part}}}" if part else "" for part in words]
    return "".join(pieces)


def _listed(result: Result, places: Places | None, style: Style) -> str:
    *first, last = numbers(result, places)
    first = [replace(number, unit="") for number in first] if result.edges else first
    return ", ".join(write(number, style) for number in (*first, last))


def plain(result: Result, places: Places | None = None) -> str:
    """A result for a terminal or a prompt. With its run's `places`, it reads as in the note."""
    return _listed(result, places, "plain")


def markdown(result: Result, places: Places | None = None) -> str:
    """A result for pandoc markdown, outside math."""
    return _listed(result, places, "markdown")


def escape(text: str) -> str:
    """Any text as one literal line of pandoc markdown, fit for a table's cell too."""
    return _escape_start(_escape_inline(" ".join(text.split())))


def _escape_inline(text: str) -> str:
    return re.sub(r"""[\\`*_{}\[\]<>#|$@^~&"']|(?<=-)-|(?<=\.)\.""", r"\\\g<0>", text)


def _escape_start(text: str) -> str:
    """Defuse what would open a list, a caption or a title block."""
    return re.sub(r"^(?:(\w+)(?=[.):](?: |$))|([Tt]able)(?=:)|(?=[-+:%(=]))", r"\g<0>\\", text)


def with_math(text: str) -> str:
    """Like `escape`, but $math$ stays math."""
    pieces = _MATH.split(" ".join(text.split()))
    pieces[::2] = map(_escape_inline, pieces[::2])
    pieces[1::2] = [f"${formula}$" for formula in pieces[1::2]]
    return "".join(pieces)


def _body(table: Table, style: Style, places: Places | None) -> list[list[str]]:
    def written(column: int, entry: str | float | Cell | None) -> str:
        if entry is None:
            return "–"
        if isinstance(entry, str):
            return write_text(entry, style)
        return write(cell(table, column, entry, places), style)

    return [[written(*each) for each in enumerate(row)] for row in table.rows]


def plain_rows(table: Table, places: Places | None = None) -> list[list[str]]:
    """The header and the rows, as plain text."""
    return [table.columns, *_body(table, "plain", places)]


def pipe_table(table: Table, places: Places | None = None) -> str:
    """A pandoc pipe table, whose dashes give the columns' relative widths."""
    rules, texts = [], _body(table, "plain", places)
    for column, (title, *entries) in enumerate(zip(table.columns, *table.rows, strict=True)):
        longest = max(_width(row[column]) for row in texts)
        longest_word = max(map(_width, title.split()), default=0)
        dashes = "-" * (min(max(longest, longest_word, _width(title) // 2, 3), 40) + 2)
        textual = any(isinstance(entry, str) for entry in entries)
        numeric = any(isinstance(entry, int | float | Cell) for entry in entries)
        rules.append(f":{dashes}" if textual and not numeric else f"{dashes}:")
    body = _body(table, "markdown", places)
    rows = [[with_math(title) for title in table.columns], rules, *body]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def captioned_table(columns: dict[str, int], rows: Sequence[Sequence[str]], caption: str) -> str:
    """`columns` maps each title to its relative width; the cells are markdown already."""
    lines = [list(columns), [":" + "-" * width for width in columns.values()], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + f"\n\nTable: {caption}"


def _width(text: str) -> int:
    """About how many characters wide a text is when typeset."""
    return len(
        re.sub(r"\\(?:text|math)[a-z]*|[${}^]", "", re.sub(r"\\(?!text|math)[A-Za-z]+", "x", text))
    )
