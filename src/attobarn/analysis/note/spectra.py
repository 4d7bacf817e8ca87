"""A spectrum as a template sees it: its tables, its bins, and its chi-square against another."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from attobarn.analysis.note.cells import Sheet, Unknown
from attobarn.analysis.note.format import unit_text, write
from attobarn.analysis.note.rounding import Error, Number, Places, decimal, numbers, rounded, split
from attobarn.analysis.state import covariance
from attobarn.analysis.state.results import Axis, Entry, Matrix, Result, Table, as_list
from attobarn.files import suggest

# A table that is wider than this goes on below, with its remaining columns.
MATRIX_COLUMNS, COMPONENT_COLUMNS = 26, 9
MAX_MATRIX = 100
MAX_EXTRA = 3
# Values that span more than this are all written with a power of ten.
PLAIN_SPAN = 1e4


def _edge(value: float, axis: Axis) -> Number:
    short = decimal(float(f"{value:.6g}")).normalize()
    return Number(short, min(int(short.as_tuple().exponent), 0), unit=axis.unit)


def bin_names(result: Result) -> list[list[str]]:
    """For each bin, its range along each axis, without the unit."""

    def text(edge: float) -> str:
        return write(_edge(edge, Axis(label="")), "markdown")

    return [
        [f"{text(low)}{' to ' if low < 0 else '–'}{text(high)}" for low, high in ranges]
        for ranges in result.ranges
    ]


def _heading(label: str, unit: str) -> str:
    return f"{label} [{unit_text(unit)}]" if unit else label


def _with_power(number: Number) -> str:
    largest = max([abs(number.value), *(max(e.down, e.up) for e in number.errors)])
    if not largest or number.exact:
        return write(number, "math")
    power = (rounded(largest, number.place) or largest).adjusted()
    errors = tuple(Error(e.down.scaleb(-power), e.up.scaleb(-power)) for e in number.errors)
    value, place = number.value.scaleb(-power), number.place - power
    text = write(replace(number, value=value, place=place, errors=errors, fixed=True), "math")
    return (f"({text})" if errors else text) + rf" \times 10^{{{power}}}"


def _last_place(number: Number) -> int:
    """Down to the first digit of the statistical uncertainty, since the table gives that too."""
    stat = number.parts.get("components", {}).get("stat")
    if not (stat and stat.value and number.errors):
        return number.place
    return max(min(number.place, int(stat.value.adjusted())), number.place - MAX_EXTRA)


def _percent(error: Error, of: Number) -> str:
    if not of.value:
        return "–"

    def text(size: float) -> str:
        return f"{size:.{0 if size >= 9.95 or not size else 1 if size >= 0.995 else 2}f}"

    down, up = (text(float(100 * side / abs(of.value))) for side in (error.down, error.up))
    return up if down == up else f"+{up}/−{down}"


def _folded(labels: int, rows: Sequence[Sequence[Entry]], most: int) -> Table:
    """The first row is the header, and the first `labels` columns are repeated in each block."""
    count = len(rows[0]) - labels
    width = math.ceil(count / math.ceil(count / most))
    lines: list[list[Entry]] = []
    for start in range(labels, labels + count, width):
        if width < count:  # The header is printed again on a new page, so it must suit any block.
            lines.append([*([""] * labels if lines else rows[0][:labels]), *[""] * width])
        for row in [[*[""] * labels, *rows[0][labels:]], *rows[1:]] if width < count else rows:
            own = row[start : start + width]
            if any(entry != "" for entry in own):
                lines.append([*row[:labels], *own, *[""] * (width - len(own))])
    return Table(columns=[str(title) for title in lines[0]], rows=lines[1:])


@dataclass(frozen=True)
class Against:
    """The other spectra of the run, to be compared with one."""

    result: Result
    others: Mapping[str, Result]

    def part(self, key: Any) -> dict[str, Number]:
        if (other := self.others.get(key)) is None or not other.edges:
            names = [name for name, each in self.others.items() if each.edges]
            raise Unknown(f"no spectrum is named {key!r}{suggest(str(key), names)}")
        if not covariance.are_comparable(self.result, other):
            raise ValueError("both spectra need the same edges and unit, and one an uncertainty")
        chi2, ndf = covariance.compared(self.result, other)
        found = {"chi2": chi2, "ndf": ndf, "p": covariance.chi2_tail(chi2, ndf)}
        return {name: numbers(Result(kind="statistic", value=v))[0] for name, v in found.items()}


@dataclass(frozen=True)
class Spectrum:
    result: Result
    others: Mapping[str, Result]
    places: Places

    @cached_property
    def bins(self) -> list[Number]:
        built = []
        for number, ranges in zip(
            numbers(self.result, self.places), self.result.ranges, strict=True
        ):
            ends = {
                end: [
                    _edge(each[side], a) for each, a in zip(ranges, self.result.axes, strict=True)
                ]
                for side, end in enumerate(("low", "high"))
            }
            own = {end: edges if len(edges) > 1 else edges[0] for end, edges in ends.items()}
            built.append(replace(number, parts=number.parts | own))
        return built

    def _by_bin(self, columns: dict[str, list[str]], most: int) -> Sheet:
        header = ["Bin", *(_heading(axis.label, axis.unit) for axis in self.result.axes)]
        rows = zip(bin_names(self.result), *columns.values(), strict=True)
        body = [[index, *ranges, *rest] for index, (ranges, *rest) in enumerate(rows, 1)]
        return Sheet(_folded(len(header), [[*header, *columns], *body], most), {})

    @cached_property
    def sheet(self) -> Sheet:
        """Each bin's value and whole uncertainty, with the statistical and systematic shares."""
        sizes = [abs(value) for value in as_list(self.result.value) if value]
        is_steep = bool(sizes) and max(sizes) > PLAIN_SPAN * min(sizes)
        bare = [replace(number, unit="", place=_last_place(number)) for number in self.bins]
        values = [f"${_with_power(n) if is_steep else write(n, 'math')}$" for n in bare]
        columns = {_heading("Value", self.result.unit): values}
        if "stat" in self.result.components:
            apart = [{e.label: e for e in split(n).errors} if n.errors else {} for n in bare]
            for label in ("stat", "syst"):
                if any(label in errors for errors in apart):
                    columns[f"{label.capitalize()}. [%]"] = [
                        _percent(errors[label], number) if label in errors else "–"
                        for errors, number in zip(apart, bare, strict=True)
                    ]
        return self._by_bin(columns, len(columns))

    def _components(self) -> Sheet:
        columns = {
            f"{name} [%]": [
                _percent(Error(decimal(down), decimal(up)), number)
                for (down, up), number in zip(pairs, self.bins, strict=True)
            ]
            for name, pairs in self.result.components.items()
            if isinstance(pairs, list)
        }
        return self._by_bin(columns, COMPONENT_COLUMNS)

    def _correlation(self, matrix: Matrix) -> Sheet:
        """The lower triangle, in percent."""
        if len(matrix) > MAX_MATRIX:
            raise ValueError(f"a matrix of over {MAX_MATRIX} bins is not printed. Draw a figure")
        rows: list[list[Entry]] = [[r"$\rho$ [%]", *range(1, len(matrix) + 1)]]
        for count, row in enumerate(covariance.correlation(matrix), 1):
            rows.append([count, *(round(100 * r) for r in row[:count]), *[""] * (len(row) - count)])
        return Sheet(_folded(1, rows, MATRIX_COLUMNS), {})

    def part(self, key: Any) -> Any:
        """None for what is a part of each bin, or the index of one."""
        result = self.result
        match key:
            case "components" if result.components:
                return self._components()
            case "correlation" if result.covariance:
                return self._correlation(result.covariance)
            case "stat_correlation" if result.stat_covariance:
                return self._correlation(result.stat_covariance)
            case "edges":
                axes = zip(result.axis_edges, result.axes, strict=True)
                edges = [[_edge(edge, axis) for edge in own] for own, axis in axes]
                return edges[0] if len(edges) == 1 else edges
            case "bins":
                return Number(decimal(len(self.bins)), 0, exact=True)
            case "against":
                return Against(result, self.others)
        return None
