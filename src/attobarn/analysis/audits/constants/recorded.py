"""Every number that a run of the code recorded, and how to find it again in another run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from attobarn.analysis.audits.spelling import rounded
from attobarn.analysis.note.claims import YEARS
from attobarn.analysis.note.numerals import as_read, numerals
from attobarn.analysis.state.results import Cell, Entry, Outputs, Result, Table, as_list, sides

GIVEN = ("input", "reference")
_NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})++|\d++)?(?:\.\d++)?(?:(?<=\d)[eE][+-]?\d{1,2}(?!\d))?")

# Headings of what an analysis finds, and of what it chooses or looks up.
_FOUND = re.compile(
    r"""(?ix) (?<![a-z]) (?: obs(?:erved)? | exp(?:ected)? | predicted | measured | fitted | data
    | events | candidates | entries | counts? | yields? | signal | background | bkg | significance
    | limit | efficiency | ^n$ ) (?![a-z])"""
)
_CHOSEN = re.compile(
    r"""(?ix) (?<![a-z]) (?: inject\w+ | true | truth | generated | assumed | hypothes\w+ | toys?
    | bins? | cuts? | thresholds? | windows? | regions? | models? | order | degree | samples?
    | sets? | periods? | years? | runs? | seeds? | ids? | number$ | per | point | working | target
    | (?:low|upp)er(?!\slimit) | min\w* | max\w* ) (?![a-z])"""
)
_SCANNED = re.compile(r"(?i)mass|eV\b|\bm(?:_|\b)|strength|μ|\bmu\b")


@dataclass(frozen=True)
class Number:
    """A number without its sign. `place` is as in a Remark.

    A "part" belongs to a result, and a "label" says what a table's row is about. `homes` are where
    to look for it in another run, the nearest first: rows may be sorted anew, and arrays may grow.
    """

    name: str
    place: str
    value: float
    role: Literal["result", "part", "entry", "label"]
    homes: tuple[str, ...]


def digits(value: float) -> int:
    """How many significant digits it takes to write this number."""
    return len(re.sub(r"\D", "", repr(float(value)).partition("e")[0]).strip("0"))


def _is_axis(values: list[float]) -> bool:
    steps = {rounded(b - a) for a, b in pairwise(values)}
    return len(set(values)) == len(values) > 2 and len(steps) == 1


def _of_result(name: str, result: Result) -> Iterator[Number]:
    fields = {name: result.value}
    # A closure test's truth, and the precision that it must meet, are chosen.
    if result.kind != "closure":
        for source, size in result.components.items():
            larger = [*map(max, size)] if isinstance(size, list) else max(sides(size))
            fields[f"{name}.components.{source}"] = larger
        if not result.components:
            own: dict[str, float | list[float] | None] = {"up": result.up, "down": result.down}
            own = own if result.up is not None else {"uncertainty": result.uncertainty}
            fields |= {f"{name}.{part}": size for part, size in own.items() if size}
        fields |= {f"{name}.band": result.band} if result.band else {}
    for field, values in fields.items():
        if not isinstance(values, list):
            yield Number(
                name, field, rounded(values), "part" if "." in field else "result", (field,)
            )
            continue
        role: Literal["label", "entry"] = "label" if _is_axis(values) else "entry"
        for index, value in enumerate(values):
            homes = f"{field}[{index}] of {len(values)}", field
            yield Number(name, f"{field}[{index}]", rounded(value), role, homes)


def _in_entry(entry: Entry) -> list[float]:
    if isinstance(entry, Cell):
        return [entry.value, entry.uncertainty]
    if not isinstance(entry, str):
        return [] if entry is None else [entry]
    if not re.search(r"\d", entry):
        return []
    whole = _NUMBER.fullmatch(entry.strip(" $+-−"))
    found = [whole] if whole else [_NUMBER.match(entry, each.start) for each in numerals(entry)]
    return [float(match[0].replace(",", "")[:300]) for match in found if match and match[0]]


def _holds_results(heading: str, entries: tuple[Entry, ...]) -> bool:
    """Whether a column that could be one of labels is not, by its heading or its ragged counts."""
    heading = as_read(heading).strip()
    if any(isinstance(entry, Cell) for entry in entries):
        return True
    is_scanned = _SCANNED.search(heading) and not re.search(r"(?i)fitted|measured|limit", heading)
    if _CHOSEN.search(heading) or is_scanned:
        return False
    lone = (e for e in entries if not isinstance(e, str) or _NUMBER.fullmatch(e.strip(" $")))
    values = [value for entry in lone for value in _in_entry(entry)]
    if all(value in YEARS for value in values) and not re.match(r"(?i)obs|ev", heading):
        return False
    # Few would choose 4417, which is neither round nor a power of two.
    counts = (int(value) for value in values if value > 100 and float(value).is_integer())
    is_ragged = not _is_axis(values) and any(n % 5 and n & (n - 1) for n in counts)
    return is_ragged or bool(values and _FOUND.search(heading))


def _of_table(name: str, table: Table) -> Iterator[Number]:
    rows = [[_in_entry(entry) for entry in row] for row in table.rows]
    axes = [_is_axis([v for entry in column for v in entry]) for column in zip(*rows, strict=True)]
    columns = zip(table.columns, zip(*table.rows, strict=True), strict=False)
    found = [_holds_results(*column) for column in columns]
    for down, row in enumerate(rows):
        for across, values in enumerate(row):
            labels = not found[across] and (axes[across] or (across == 0 and any(row[1:])))
            column = f"{name}[:][{across}]"
            homes = f"{column} of {table.rows[down][0]!r}", column
            for value in values:
                role: Literal["label", "entry"] = "label" if labels else "entry"
                yield Number(name, f"{name}[{down}][{across}]", rounded(value), role, homes)


def recorded(outputs: Outputs) -> Iterator[Number]:
    """All but the inputs and references, which the note lists with their sources."""
    for name, result in outputs.results.items():
        if result.kind not in GIVEN:
            yield from _of_result(name, result)
    for name, table in outputs.tables.items():
        yield from _of_table(name, table)


def given(outputs: Outputs, *kinds: str) -> set[float]:
    return {
        rounded(value)
        for result in outputs.results.values()
        if result.kind in kinds
        for field in (result.value, result.uncertainty, result.up, result.down)
        for value in as_list(field or 0)
    }


def unmoved(
    numbers: list[Number], rerun: Outputs, slack: Callable[[Number], float]
) -> list[Number]:
    """Those that the rerun gave again, to within their `slack`, or never came to."""
    held: dict[str, set[float]] = {}
    for number in recorded(rerun):
        for home in number.homes:
            held.setdefault(home, set()).add(number.value)

    def stays(number: Number) -> bool:
        values = next((held[home] for home in number.homes if home in held), {number.value})
        if number.value in values:
            return True
        room = slack(number)
        return room > 0 and any(abs(value - number.value) < room for value in values)

    return list(filter(stays, numbers))
