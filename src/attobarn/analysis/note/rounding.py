"""Which digits of a number are printed. docs/numbers.md gives the rules."""

import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from attobarn.analysis.state.results import Cell, Outputs, Result, Table, as_list, sides

# The last digit of each computed value of a run, wherever the run recorded that value.
type Places = Mapping[str, int]

# Wide enough for the largest float rounded at the last digit of the smallest.
EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_GIVEN = ("input", "reference")
# Few inputs are known to over seven digits. These are their first six, in any decimal unit.
_CONSTANTS = {
    "1.16638",  # Fermi's constant
    *("7.29735", "1.37036"),  # the fine-structure constant, and its inverse
    *("2.99792", "1.60218", "6.02214", "8.61733"),  # c, e, Avogadro's and Boltzmann's
    *("6.62607", "1.05457", "6.58212", "1.97327", "3.89379"),  # h, ħ in J s and eV s, ħc, (ħc)²
    *("5.10999", "1.05658", "1.39570", "9.38272", "9.39565"),  # masses: e, μ, π, p, n
    *("1.87561", "9.31494", "2.19698", "2.81794"),  # the deuteron's, u, μ's lifetime, e's radius
}


@dataclass(frozen=True)
class Error:
    down: Decimal
    up: Decimal
    label: str = ""
    extra: int = 0  # digits past the value's last


@dataclass(frozen=True)
class Number:
    """A value ready to print. `place` is the power of ten of its last printed digit."""

    value: Decimal
    place: int
    errors: tuple[Error, ...] = ()
    unit: str = ""
    exact: bool = False  # an integer that is printed in full
    parts: dict[str, Any] = field(default_factory=dict)  # what a template reaches with a dot
    fixed: bool = False  # never with a power of ten


def decimal(value: float) -> Decimal:
    return Decimal(str(value))


def rounded(value: Decimal, place: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(place), context=EXACT)


def is_sigma(unit: str) -> bool:
    return unit.strip() in ("σ", "sigma", r"\sigma", r"$\sigma$")


def pdg_place(uncertainty: float) -> int:
    """Two digits if the leading three are at most 354, else one; 950 to 999 round up to 1.0."""
    number = Decimal(f"{uncertainty:.12g}")
    leading = int(number.scaleb(2 - number.adjusted()))
    return number.adjusted() - (leading <= 354)


def _significant_place(value: Decimal, digits: int) -> int:
    if not value:
        return 0
    return Context(prec=digits, rounding=ROUND_HALF_UP).plus(value).adjusted() - digits + 1


def _keeping(place: int, *sizes: Decimal) -> int:
    """`place`, or a finer one if an uncertainty would there lose a digit that the PDG keeps."""
    for size in filter(None, sizes):
        own = pdg_place(abs(float(size)))
        if own < place and rounded(size, own) != rounded(size, place):
            return _keeping(own, *sizes)
    return place


def _typed_place(value: float, digits: int) -> int | None:
    """The last digit of a value that a person could have typed; None for a computed one."""
    short = f"{value:.{digits}g}"
    if not math.isclose(float(short), value, rel_tol=10.0 ** -min(digits + 5, 15)):
        short = f"{value:.6g}"  # It may have passed through single precision.
        if abs(value) > 1e38 or struct.unpack("f", struct.pack("f", float(short)))[0] != value:
            return None
    return int(Decimal(short).normalize().as_tuple().exponent)


def _computed_place(value: float, digits: int) -> int:
    """Zeros never stand for digits that are known: 8003.2 is 8003, and not 8000."""
    place = _significant_place(decimal(value), digits)
    return min(place, 0) if abs(value) < 1e6 else place


def _given_place(kind: str, value: float, errors: list[float]) -> int:
    long = kind == "reference" or value == int(value) or f"{abs(value):.5e}"[:7] in _CONSTANTS
    typed = _typed_place(value, 12 if long else 7)
    if not errors:
        return _computed_place(value, 4) if typed is None else typed
    place = pdg_place(min(errors))
    quoted = [_typed_place(error, 3) for error in errors]
    if typed is None or None in quoted:
        return place
    last = min(typed, *(each for each in quoted if each is not None))
    return last if kind == "reference" or last >= place - 1 else place


def _place(kind: str, value: float, errors: list[float], unit: str) -> int:
    if kind in _GIVEN:
        return _given_place(kind, value, errors)
    if errors:
        return pdg_place(min(errors))
    if is_sigma(unit):
        return max(_computed_place(value, 3), -2) if value else -2
    if kind == "statistic" and not unit and abs(value) < 0.95:
        return _computed_place(value, 2)
    return min(_computed_place(value, 3), 0) if kind == "count" else _computed_place(value, 3)


def _number(kind: str, value: float, down: float, up: float, unit: str = "") -> Number:
    errors = [side for side in (down, up) if side]
    exact = (isinstance(value, int) and not errors) or (kind == "count" and value == int(value))
    place = _place(kind, value, errors, unit)
    if exact:
        place = min(place, 0) if errors else 0
    error = (Error(decimal(down), decimal(up)),) if errors else ()
    return Number(decimal(value), place, error, unit, exact)


def _key(value: Decimal) -> str:
    return f"{abs(float(value)):.11e}"


def _shared(number: Number, places: Places | None) -> Number:
    """The number with the digits that its value has elsewhere in the run."""
    place = places.get(_key(number.value)) if places and not number.exact else None
    if place is None:
        return number
    if not number.errors:  # With nothing beside it to say why, it must not dwindle to zero.
        return replace(number, place=_keeping(place, number.value))
    return replace(number, place=place) if 0 < number.place - place <= 2 else number


def _stat_and_syst(total: Error, components: dict[str, Error]) -> list[Error]:
    stat = components["stat"]
    if others := [error for name, error in components.items() if name != "stat"]:
        down = math.hypot(*(error.down for error in others))
        up = math.hypot(*(error.up for error in others))
    else:
        # What is left of a total that equals the statistical part is only the floats' noise.
        down, up = (
            math.sqrt(whole**2 - part**2) if whole > part * Decimal("1.000001") else 0
            for whole, part in ((total.down, stat.down), (total.up, stat.up))
        )
    syst = [Error(decimal(down), decimal(up), "syst")] if down or up else []
    return [replace(stat, label="stat"), *syst]


def _whole(result: Result, value: float, down: float, up: float) -> Number:
    """It takes one more digit if `split` needs that, so that both print the same value."""
    whole = _number(result.kind, value, down, up, result.unit)
    if "stat" not in result.components or not whole.errors:
        return whole
    components = {
        name: Error(decimal(sides(size)[0]), decimal(sides(size)[1]))
        for name, size in result.components.items()
    }
    apart = _stat_and_syst(whole.errors[0], components)
    needed = [_keeping(whole.place, error.down, error.up) for error in apart]
    return replace(whole, place=whole.place - 1) if whole.place - 1 in needed else whole


def numbers(result: Result, places: Places | None = None) -> list[Number]:
    """A result's value, or each element of its array, with all the parts that prose may quote."""
    if result.edges:
        return [number for each in result.elements() for number in numbers(each, places)]
    values = as_list(result.value)
    totals = as_list(result.uncertainty or [0.0] * len(values))
    built = []
    for index, (value, total) in enumerate(zip(values, totals, strict=True)):
        down, up = (total, total)
        if result.down is not None and result.up is not None:
            down, up = result.down, result.up
        whole = _whole(result, value, down, up)
        if result.kind not in _GIVEN:
            whole = _shared(whole, places)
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
            edges = (_number("limit", edge, 0, 0, result.unit) for edge in result.band)
            parts["band"] = [_shared(edge, places) for edge in edges]
        if result.cl is not None:
            parts["cl"] = percent(_number("input", result.cl, 0, 0))
        built.append(replace(whole, parts=parts))
    return built


def _size(whole: Number, down: float, up: float) -> Number:
    """An uncertainty on its own. An asymmetric one prints as its two sides and has no parts."""
    error = Error(decimal(down), decimal(up))
    place = _keeping(whole.place, error.down, error.up)
    errors = () if down == up else (error,)
    return Number(decimal((down + up) / 2), place, errors, whole.unit, fixed=whole.fixed)


def cell(table: Table, column: int, entry: float | Cell, places: Places | None = None) -> Number:
    """A table's entry, with the parts that prose may quote."""
    value, size = (entry.value, entry.uncertainty) if isinstance(entry, Cell) else (entry, 0)
    typed = _typed_place(value, 6) is not None and (value != int(value) or abs(value) >= 1e15)
    kind = "measured" if size else "input" if typed else "count"
    whole = _shared(_number(kind, value, size, size), places)
    if (decimals := table.precision.get(table.columns[column])) is not None:
        # What is left of a difference that should be zero is only the floats' noise.
        others = (abs(each) for row in table.rows if isinstance(each := row[column], float))
        is_shown = table.role == "systematics" and abs(value) > 1e-12 * max(others, default=0)
        component = value if is_shown else 0
        place = _keeping(-decimals, decimal(size or component))
        whole = replace(whole, place=place, exact=False, fixed=True)
    elif table.role == "systematics" and 1e-6 <= abs(value) < 1:
        # Among plain decimals, a small source has no power of ten either.
        entries = (row[column] for row in table.rows)
        whole = replace(whole, fixed=any(isinstance(e, float) and abs(e) >= 1e-3 for e in entries))
    parts = {"value": replace(whole, errors=())}
    if isinstance(entry, Cell):
        parts["uncertainty"] = _size(whole, size, size)
    return replace(whole, parts=parts)


def _sizes(number: Number) -> Iterator[Number]:
    if number.errors:
        yield number.parts["uncertainty"]
        yield from number.parts.get("components", {}).values()
        if "stat" in number.parts.get("components", {}):
            yield from (_size(number, float(e.down), float(e.up)) for e in split(number).errors)


def shared_places(outputs: Outputs) -> Places:
    """A value of over six digits that a run records twice is one quantity, since no two agree so
    far by chance. Its smallest uncertainty sets its digits; if it has none, the finest rule."""

    def finest(found: list[Number]) -> dict[str, int]:
        ordered = sorted(found, key=lambda number: -number.place)
        computed = (n for n in ordered if not n.exact and _typed_place(float(n.value), 6) is None)
        return {_key(number.value): number.place for number in computed}

    results = [result for result in outputs.results.values() if result.kind not in _GIVEN]
    recorded = [number for result in results for number in numbers(result)]
    recorded += [
        cell(table, column, entry)
        for table in outputs.tables.values()
        for row in table.rows
        for column, entry in enumerate(row)
        if isinstance(entry, Cell) and entry.uncertainty
        if table.columns[column] not in table.precision
    ]
    uncertain = finest([number for number in recorded if number.errors])
    sizes = [
        replace(size, value=side)
        for result in results
        if isinstance(result.uncertainty, float)
        for size in _sizes(numbers(result, uncertain)[0])
        for side in (size.value, *(each for e in size.errors for each in (e.down, e.up)))
    ]
    given = [n for r in outputs.results.values() if r.kind in _GIVEN for n in numbers(r)]
    return finest(recorded) | finest(given) | finest(sizes) | uncertain


def percent(number: Number) -> Number:
    if number.unit == "%":
        return number
    if number.unit:
        raise ValueError(f"percent needs a fraction, and this is in {number.unit}")
    errors = tuple(replace(e, down=e.down * 100, up=e.up * 100) for e in number.errors)
    components = {k: percent(v) for k, v in number.parts.get("components", {}).items()}
    parts = {"components": components} if number.parts else {}
    value, place = number.value * 100, number.place + 2
    return replace(number, value=value, place=place, errors=errors, unit="%", parts=parts)


def digits(number: Number, count: int) -> Number:
    """Keep `count` significant digits of the uncertainty, or of the value if there is none."""
    sizes = [side for error in number.errors for side in (error.down, error.up) if side]
    place = _significant_place(min(sizes, default=number.value), count)
    errors = tuple(replace(error, extra=0) for error in number.errors)
    return replace(number, place=place, errors=errors, exact=False, fixed=False)


def split(number: Number) -> Number:
    """The same number with its statistical and systematic uncertainties apart."""
    components = {
        name: part.errors[0] if part.errors else Error(part.value, part.value)
        for name, part in number.parts.get("components", {}).items()
    }
    if "stat" in components and not number.errors and not number.value:
        return number  # An empty bin of a spectrum.
    if "stat" not in components or not number.errors:
        raise ValueError("split needs a result with a component named 'stat'")
    errors = tuple(
        replace(error, extra=number.place - _keeping(number.place, error.down, error.up))
        for error in _stat_and_syst(number.errors[0], components)
    )
    return replace(number, errors=errors)
