"""A table of cross-sections, as people keep it in CSV, TSV, YAML or JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import Any

from attobarn.analysis.data.weighing.quantities import CrossSection, number, parted, prefix_of
from attobarn.errors import UsageError
from attobarn.files import parse_yaml, read_text

MAX_BYTES = 64 * 2**20
DELIMITERS = (",", ";", "\t", "|", " ")
# By a heading's letters and digits, less its unit.
HEADINGS = {
    "name": "(sample|process|dataset|short|file)?_?(name)?|physicsshort|key|id|dsid|datasetnumber"
    "|(dataset|sample|mcchannel|channel)(id|number)",
    "cross_section": "(cross|x)s(ec(tion)?)?|sigma|σ",
    "unit": "((cross|x)s(ec(tion)?)?)?units?",
    "k_factor": "k(f(ac(t(or)?)?)?)?",
    "filter_efficiency": "(gen)?filt(er)?(eff(iciency)?)?|(gen)?eff(iciency)?",
    "branching": "br|bf|branching(ratio|fraction)?",
    "sum_of_weights": "(genevent|n)?sum(of)?(gen|event|mc)?w(eights?)?|sow",
    "reduction": "redeff",
    "group": "(plot)?group",
}
_ABOUT_A_FACTOR = re.compile(r"eff|fac|branching|scale|frac|corr|norm|weight|^(br|sf|k)(?![a-z])")
_HARMLESS = re.compile(r"unc|err|squared|w2$|up$|down$")
_BLANK = ("", "-", "–", "n/a", "na", "nan", "none", "null", "~")

type Cells = list[tuple[str, Any]]


def _heading(text: str) -> tuple[str | None, str]:
    """What a column holds, and the unit that its heading gives."""
    words = re.findall(r"[^\W_]+", re.sub(r"/[CDFI]$", "", text.strip()).lower())
    unit = words.pop() if len(words) > 1 and prefix_of(words[-1], inverse=False) is not None else ""
    bare = "".join(words).removesuffix("in") if unit else "".join(words)
    return next((key for key, known in HEADINGS.items() if re.fullmatch(known, bare)), None), unit


def _is_blank(value: object) -> bool:
    return str(value).strip().lower() in _BLANK


def _refuse_unknown_factor(heading: str, value: object) -> None:
    if _ABOUT_A_FACTOR.search(heading.lower()) and not _HARMLESS.search(heading.lower()):
        try:
            is_factor = number(value) != 1
        except ValueError:
            return
        if is_factor:
            raise ValueError(
                f"{heading!r} looks like a factor, and its meaning is not known. Call it k_factor, "
                "filter_efficiency, branching_ratio or sum_of_weights, or remove it"
            )


def _values(cells: Cells) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for heading, value in cells:
        key, unit = _heading(heading)
        if key == "name" or _is_blank(value):
            continue
        if key is None:
            _refuse_unknown_factor(heading, value)
        elif found.setdefault(key, value) != value:
            raise ValueError(f"two columns give its {key}. Remove one")
        elif unit and key == "cross_section":
            found["heading"] = unit
    return found


def settings_in(cells: Cells, unit: str, file: str) -> dict[str, Any]:
    """A sample's settings from a row. `unit` serves if the row has none. ValueError if unclear."""
    found = _values(cells)
    keys = ("k_factor", "filter_efficiency", "group")
    settings = {key: found[key] for key in keys if key in found}
    folded = {}
    if isinstance(given := found.get("cross_section"), dict):
        settings["cross_section"] = given
    elif given is not None:
        value, own = parted(str(given))
        units = [each for each in (own, found.get("unit"), found.get("heading")) if each] or [unit]
        if not units[0]:
            raise ValueError(
                "its cross-section has no unit. Name it in the heading, as in `xsec_pb`, or set "
                "`cross_section_unit: pb`"
            )
        if (prefix_of(units[0], inverse=False)) is None:
            raise ValueError(f"{units[0]!r} is not a unit of a cross-section, such as pb")
        if len({prefix_of(each, inverse=False) for each in units}) > 1:
            raise ValueError(f"its cross-section is in {' and in '.join(units)}. Give one unit")
        folded["cross_section"] = number(value), number(found.get("branching", 1))
        value_in_all = math.prod(folded["cross_section"])
        settings["cross_section"] = str(CrossSection(value=value_in_all, unit=units[0]))
    if "sum_of_weights" in found:
        total = number(found["sum_of_weights"])
        folded["sum_of_weights"] = total, number(found.get("reduction", 1))
        settings["sum_of_weights"] = math.prod(folded["sum_of_weights"])
    elif number(found.get("reduction", 1)) != 1:
        raise ValueError("its red_eff is a factor on a sum of weights, which it does not give")
    if settings.keys() & {"cross_section", "sum_of_weights"}:
        settings["listed_as"] = file
        settings["folded"] = {key: pair for key, pair in folded.items() if pair[1] != 1}
    return settings


@dataclass
class Row:
    names: list[str]
    cells: Cells


def _row(cells: Cells, key: object = None) -> Row:
    names = [value for heading, value in cells if _heading(heading)[0] == "name"]
    given = [key] if key is not None else names or [cells[0][1]]
    return Row([str(name).strip() for name in given if not _is_blank(name)], cells)


def _with_a_point(cell: str, delimiter: str) -> str:
    """A spreadsheet that parts cells by semicolons writes decimal commas."""
    if re.match(r"\d{1,3}(,\d{3})+\.\d|\d{1,3}(,\d{3}){2,}(?!\d)", cell):
        return cell.replace(",", "")
    may_be_thousands = delimiter != ";" and re.match(r"[1-9]\d{0,2},\d{3}(?!\d)", cell)
    return cell if may_be_thousands else re.sub(r"^(\d+),(\d+)", r"\1.\2", cell)


def _cut(text: str, delimiter: str) -> Iterator[list[str]]:
    for cells in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True):
        # ATLAS' tables have a header in the manner of TTree::ReadFile.
        if delimiter == " " and cells and re.match(r"\w+/[CDFI]:", cells[0]):
            yield cells[0].split(":")
        else:
            yield [cell.strip() for cell in cells]


def _text_rows(text: str) -> Iterator[Row]:
    for delimiter in DELIMITERS:
        lines = _cut(text.replace("\t", " ") if delimiter == " " else text, delimiter)
        for header in lines:
            header = header[1:] if delimiter == " " and header[:1] == ["#"] else header
            if len(header) > 1 and "cross_section" in (_heading(cell)[0] for cell in header):
                break
        else:
            continue
        for cells in lines:
            if any(cells) and not cells[0].startswith("#"):
                values = [_with_a_point(cell, delimiter) for cell in cells]
                row = _row(list(zip(header, values, strict=False)))
                written = takewhile(lambda value: not value.startswith("#"), values[1:])
                if any(value and not name for name, value in zip_longest(header[1:], written)):
                    row.cells = []
                yield row
        return


def _nested_rows(content: Any) -> Iterator[Row]:
    if isinstance(content, list):
        yield from (_row(_cells(item)) for item in content if item and isinstance(item, dict))
    elif isinstance(content, dict):
        for key in ("samples", "datasets", "processes", "cross_sections", "xsecs"):
            if isinstance(content.get(key), dict | list):
                shared = [(k, v) for k, v in _cells(content) if _heading(k)[0] == "unit"]
                for row in _nested_rows(content[key]):
                    has_unit = any(_heading(k)[0] == "unit" for k, _ in row.cells)
                    yield row if has_unit else Row(row.names, row.cells + shared)
                return
        for name, item in content.items():
            yield _row(_cells(item if isinstance(item, dict) else {"xsec": item}), name)


def _cells(item: Mapping[Any, Any]) -> Cells:
    return [("xsec" if key == "value" else str(key), value) for key, value in item.items()]


class CrossSections:
    """Rows that no sample asks for are not judged."""

    def __init__(self, path: Path, unit: str) -> None:
        self.path, self.unit = path, unit
        text = read_text(path, MAX_BYTES)
        try:
            if path.suffix.lower() == ".json":
                rows = list(_nested_rows(json.loads(text)))
            elif path.suffix.lower() in (".yaml", ".yml"):
                rows = list(_nested_rows(parse_yaml(text)))
            else:
                rows = list(_text_rows(text))
        except (ValueError, RecursionError, csv.Error) as error:
            raise UsageError(f"{path} cannot be parsed: {error}") from None
        if not rows:
            raise UsageError(
                f"{path} holds no cross-sections. It needs a header such as `sample,xsec_pb`, and "
                "a row for each sample."
            )
        self.rows: dict[str, list[Row]] = {}
        for row in rows:
            for name in row.names:
                self.rows.setdefault(name.casefold(), []).append(row)

    @property
    def names(self) -> list[str]:
        return [row.names[0] for rows in self.rows.values() for row in rows]

    def find(self, name: str) -> str | None:
        """The key of the row for a sample or a file: its name, or ATLAS' dataset number in it."""
        keys = [name, name.rpartition(".")[0], *re.findall(r"(?<![^\W_])\d{6}(?![^\W_])", name)]
        return next((key.casefold() for key in keys if key.casefold() in self.rows), None)

    def settings(self, key: str) -> dict[str, Any]:
        try:
            if not all(row.cells for row in self.rows[key]):
                raise ValueError(
                    "it has a cell under no heading. Align it, and use a decimal point"
                )
            rows = (settings_in(row.cells, self.unit, self.path.name) for row in self.rows[key])
            first, *others = rows
            if any(other | {"folded": {}} != first | {"folded": {}} for other in others):
                raise ValueError("it is given twice, with other values. Remove one")
            if "cross_section" not in first:
                raise ValueError("it has no cross-section. Fill it in")
        except ValueError as error:
            raise UsageError(
                f"{self.path}, the row {self.rows[key][0].names[0]}: {error}."
            ) from None
        return first
