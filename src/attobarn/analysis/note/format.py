"""Rounding numbers, and writing them as plain text, markdown or LaTeX."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any, Literal

from attobarn.analysis.state.results import Cell, Result, Table, as_list, sides

Style = Literal["plain", "markdown", "math"]

# Wide enough for the largest float rounded at the last digit of the smallest.
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_PLAIN_EXPONENTS = range(-3, 6)
_NBSP = "\u00a0"
_MATH = re.compile(r"\$([^\s$](?:[^$]*[^\s$\\])?)\$(?!\d)")
_POWER = re.compile(r"\^(?:\{([-−]?\d+)\}|([-−]?\d+))")


@dataclass(frozen=True)
class Error:
    down: Decimal
    up: Decimal
    label: str = ""


@dataclass(frozen=True)
class Number:
    """A value ready to print. `place` is the power of ten of its last printed digit."""

    value: Decimal
    place: int
    errors: tuple[Error, ...] = ()
    unit: str = ""
    exact: bool = False  # an integer that is printed in full
    parts: dict[str, Any] = field(default_factory=dict)  # what a template reaches with a dot


def decimal(value: float) -> Decimal:
    return Decimal(str(value))


def pdg_place(uncertainty: float) -> int:
    """Two digits if the leading three are at most 354, else one; 950 to 999 round up to 1.0."""
    number = Decimal(f"{uncertainty:.12g}")
    leading = int(number.scaleb(2 - number.adjusted()))
    return number.adjusted() - (leading <= 354)


def significant_place(value: Decimal, digits: int) -> int:
    if not value:
        return 0
    return Context(prec=digits, rounding=ROUND_HALF_UP).plus(value).adjusted() - digits + 1


def _last_place(text: str) -> int:
    return int(Decimal(text).normalize().as_tuple().exponent)


def _typed_place(value: float, digits: int = 12) -> int | None:
    """The last digit of a value that a person could have typed; None for a computed one."""
    short = f"{value:.{digits}g}"
    return _last_place(short) if math.isclose(float(short), value, rel_tol=1e-15) else None


def _place(kind: str, value: float, errors: list[float]) -> int:
    if kind in ("input", "reference"):
        typed = [_typed_place(number) for number in (value, *errors)]
        if None not in typed:
            return min(place for place in typed if place is not None)
        if not errors:
            return _last_place(f"{value:.6g}")
    if errors:
        return pdg_place(min(errors))
    place = significant_place(decimal(value), 3)
    return min(place, 0) if kind == "count" else place


def _number(kind: str, value: float, down: float, up: float, unit: str = "") -> Number:
    errors = [side for side in (down, up) if side]
    exact = (isinstance(value, int) and not errors) or (kind == "count" and value == int(value))
    place = _place(kind, value, errors)
    if exact:
        place = min(place, 0) if errors else 0
    error = (Error(decimal(down), decimal(up)),) if errors else ()
    return Number(decimal(value), place, error, unit, exact)


def numbers(result: Result) -> list[Number]:
    """A result's value, or each element of its array, with all the parts that prose may quote."""
    values = as_list(result.value)
    totals = as_list(result.uncertainty or [0.0] * len(values))
    built = []
    for index, (value, total) in enumerate(zip(values, totals, strict=True)):
        down, up = (total, total)
        if result.down is not None and result.up is not None:
            down, up = result.down, result.up
        whole = _number(result.kind, value, down, up, result.unit)
        parts: dict[str, Any] = {"value": replace(whole, errors=())}
        if result.uncertainty is not None:
            sizes = {"uncertainty": total, "up": up, "down": down}
            parts |= {name: _size(whole, size, size) for name, size in sizes.items()}
        if result.components:
            parts["components"] = {
                name: _size(whole, *sides(size)) for name, size in result.components.items()
            }
        if result.truth is not None:
            parts["truth"] = Number(
                decimal(as_list(result.truth)[index]), whole.place, unit=result.unit
            )
        if result.band:
            parts["band"] = [_number("limit", edge, 0, 0, result.unit) for edge in result.band]
        if result.cl is not None:
            parts["cl"] = percent(_number("input", result.cl, 0, 0))
        built.append(replace(whole, parts=parts))
    return built


def _size(whole: Number, down: float, up: float) -> Number:
    """An uncertainty on its own. An asymmetric one prints as its two sides and has no parts."""
    mean = decimal((down + up) / 2)
    place = min(whole.place, mean.adjusted()) if mean else whole.place
    errors = () if down == up else (Error(decimal(down), decimal(up)),)
    return Number(mean, place, errors, whole.unit)


def percent(number: Number) -> Number:
    if number.unit == "%":
        return number
    if number.unit:
        raise ValueError(f"percent needs a fraction, and this is in {number.unit}")
    errors = tuple(Error(e.down * 100, e.up * 100, e.label) for e in number.errors)
    components = {k: percent(v) for k, v in number.parts.get("components", {}).items()}
    parts = {"components": components} if number.parts else {}
    return Number(number.value * 100, number.place + 2, errors, "%", number.exact, parts)


def digits(number: Number, count: int) -> Number:
    """Keep `count` significant digits of the uncertainty, or of the value if there is none."""
    sizes = [side for error in number.errors for side in (error.down, error.up) if side]
    place = significant_place(min(sizes, default=number.value), count)
    return replace(number, place=place, exact=False)


def split(number: Number) -> Number:
    """The same number with its statistical and systematic uncertainties apart."""
    others = {
        name: part.errors[0] if part.errors else Error(part.value, part.value)
        for name, part in number.parts.get("components", {}).items()
    }
    if "stat" not in others or not number.errors:
        raise ValueError("split needs a result with a component named 'stat'")
    stat, total = others.pop("stat"), number.errors[0]
    if others:
        down = math.hypot(*(error.down for error in others.values()))
        up = math.hypot(*(error.up for error in others.values()))
    else:
        down = math.sqrt(max(float(total.down**2 - stat.down**2), 0))
        up = math.sqrt(max(float(total.up**2 - stat.up**2), 0))
    syst = (Error(decimal(down), decimal(up), "syst"),) if down or up else ()
    return replace(number, errors=(replace(stat, label="stat"), *syst))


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
    largest = _round(max(sizes), number.place)
    exponent = largest.adjusted()
    if number.exact or not largest or exponent in _PLAIN_EXPONENTS:
        exponent = 0

    def text(value: Decimal, place: int) -> str:
        rounded = _round(value, place).scaleb(-exponent, _EXACT)
        return f"{rounded if rounded else abs(rounded):f}"

    def size(value: Decimal) -> str:
        vanishes = value and not _round(value, number.place)
        return text(value, value.adjusted() if vanishes else number.place)

    errors = [(size(error.down), size(error.up), error.label) for error in number.errors]
    return text(number.value, 0 if number.exact else number.place), errors, exponent


def _round(value: Decimal, place: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(place), context=_EXACT)


def _unit(unit: str, style: Style) -> str:
    """A unit with the space before it."""
    unit = " ".join(unit.split())
    if unit in ("sigma", r"\sigma", r"$\sigma$"):
        unit = "σ"
    if not unit:
        return ""
    tight = unit in ("%", "σ", "°")
    if style == "plain":
        return unit if tight else f" {unit}"
    if "$" not in unit:
        unit = _POWER.sub(lambda m: f"$^{{{(m[1] or m[2]).replace('−', '-')}}}$", unit)
    if style == "markdown":
        return unit if tight else _NBSP + with_math(unit)
    if tight:
        return {"%": r"\%", "σ": r"\sigma", "°": r"^{\circ}"}[unit]
    pieces = _MATH.split(unit)
    words = (re.sub(r"([%&#_$])", r"\\\1", re.sub(r"[\\{}]", "", text)) for text in pieces[::2])
    pieces[::2] = [rf"\text{{{text}}}" if text else "" for text in words]
    return r"\ " + "".join(pieces)


def plain(result: Result) -> str:
    """A result for a terminal or a prompt."""
    return ", ".join(write(number, "plain") for number in numbers(result))


def markdown(result: Result) -> str:
    """A result for pandoc markdown, outside math."""
    return ", ".join(write(number, "markdown") for number in numbers(result))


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


def _entry(entry: str | float | Cell | None, style: Style) -> str:
    if entry is None:
        return "–"
    if isinstance(entry, str):
        return entry if style == "plain" else with_math(entry)
    if isinstance(entry, Cell):
        if entry.uncertainty:
            cell = Result(kind="measured", value=entry.value, uncertainty=entry.uncertainty)
            return write(numbers(cell)[0], style)
        entry = entry.value
    computed = _typed_place(entry, 6) is None or (entry == int(entry) and abs(entry) < 1e15)
    return write(_number("count" if computed else "input", entry, 0, 0), style)


def plain_rows(table: Table) -> list[list[str]]:
    """The header and the rows, as plain text."""
    return [table.columns, *([_entry(entry, "plain") for entry in row] for row in table.rows)]


def pipe_table(table: Table) -> str:
    """A pandoc pipe table, whose dashes give the columns' relative widths."""
    rules = []
    for title, *entries in zip(table.columns, *table.rows, strict=True):
        longest = max(_width(_entry(entry, "plain")) for entry in entries)
        longest_word = max(map(_width, title.split()), default=0)
        dashes = "-" * (min(max(longest, longest_word, _width(title) // 2, 3), 40) + 2)
        textual = any(isinstance(entry, str) for entry in entries)
        numeric = any(isinstance(entry, int | float | Cell) for entry in entries)
        rules.append(f":{dashes}" if textual and not numeric else f"{dashes}:")
    body = [[_entry(entry, "markdown") for entry in row] for row in table.rows]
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
