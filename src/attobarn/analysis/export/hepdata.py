"""A HEPData submission: the main results, the note's tables, and the likelihoods."""

import json
import math
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from attobarn.analysis.note.format import pdg_place
from attobarn.analysis.note.render import render
from attobarn.analysis.note.template import RenderError
from attobarn.analysis.state.comparison import workspaces
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.results import (
    Cell,
    Outputs,
    Result,
    Table,
    as_list,
    read_outputs,
    sides,
)
from attobarn.errors import UsageError
from attobarn.files import write_atomic

FOLDER = "hepdata"
MAX_NAME = 64
MAX_TABLE_BYTES = 10 * 2**20
DIGITS = 6
_NUMBER = r"[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*-\s*({_NUMBER})")
_CAPTIONED = re.compile(r"\{\{\s*(\w+)\s*\}\}\s*\nTable:(.*?)(?:\{#tbl:[^}]*\}|\n\s*\n|\Z)", re.S)
_PARTS = {"fig": "figure", "tbl": "table", "eq": "equation", "sec": "section"}
_REFERENCE = re.compile(rf"@({'|'.join(_PARTS)}):([\w-]+)")

type Variable = dict[str, Any]
type Errors = dict[str, tuple[float, float]]


@dataclass
class Sheet:
    name: str
    description: str
    independent: list[Variable]
    dependent: list[Variable]


def _variable(name: str, values: Sequence[Any], unit: str = "", **qualifiers: Any) -> Variable:
    variable = {
        "header": {"name": name} | ({"units": unit} if unit else {}),
        "values": list(values),
    }
    listed = [{"name": key, "value": value} for key, value in qualifiers.items()]
    return variable | ({"qualifiers": listed} if listed else {})


def _value(value: float, errors: Errors | None = None) -> dict[str, Any]:
    """Rounded one digit past the PDG's rule. HEPData refuses uncertainties that are all zero."""
    sizes = [size for pair in (errors or {}).values() for size in pair if size]
    if not errors or not sizes:
        return {"value": value if value == int(value) else float(f"{value:.{DIGITS}g}")}
    digits = 1 - pdg_place(max(min(sizes), max(sizes) / 100))
    listed = []
    for label, pair in errors.items():
        down, up = (round(size, digits) for size in pair)
        size = {"symerror": up} if down == up else {"asymerror": {"minus": -down, "plus": up}}
        listed.append(size | ({"label": label} if label else {}))
    return {"value": round(value, digits), "errors": listed}


def _errors(result: Result, index: int) -> Errors:
    """The components if they make up the whole uncertainty, and else the whole."""
    if result.uncertainty is None:
        return {}
    size = as_list(result.uncertainty)[index]
    whole = (size, size) if result.down is None or result.up is None else (result.down, result.up)
    parts = {label: sides(part) for label, part in result.components.items()}
    added = [math.hypot(*side) for side in zip(*parts.values(), strict=True)]
    if parts and all(math.isclose(a, b, rel_tol=0.02) for a, b in zip(added, whole, strict=True)):
        return parts
    return {"total": whole}


def _result_variables(name: str, result: Result) -> Iterator[Variable]:
    values = [_value(v, _errors(result, i)) for i, v in enumerate(as_list(result.value))]
    level = {"CL": f"{100 * result.cl:g}%"} if result.cl else {}
    yield _variable(name, values, result.unit, Kind=result.kind, **level)
    if band := result.band:
        errors = {f"{n} s.d.": (band[2] - band[2 - n], band[2 + n] - band[2]) for n in (1, 2)}
        yield _variable(
            name, [_value(band[2], errors)], result.unit, Kind="expected limit", **level
        )


def result_sheets(outputs: Outputs, asked: list[str], template: str) -> Iterator[Sheet]:
    """Those asked for or tied to a likelihood; failing that, the measured ones in the note."""
    names = [*asked, *(n for each in outputs.likelihoods.values() for n in each.results.values())]
    names = names or [
        name
        for name, result in outputs.results.items()
        if result.kind in ("measured", "limit", "statistic")
        if re.search(rf"\{{\{{\s*{name}\b", template)
    ]
    chosen = {name: outputs.results[name] for name in names if name in outputs.results}
    single = {name: r for name, r in chosen.items() if not isinstance(r.value, list)}
    if single:
        told = [f"{name}: {r.description}." for name, r in single.items() if r.description]
        columns = [v for name, result in single.items() for v in _result_variables(name, result)]
        yield Sheet("Results", " ".join(["The main results.", *told]), [], columns)
    for name, result in chosen.items():
        if isinstance(result.value, list):
            index = _variable("Index", [{"value": n} for n in range(len(result.value))])
            columns = list(_result_variables(name, result))
            yield Sheet(name, result.description or name, [index], columns)


def _label(entry: str | float) -> dict[str, Any]:
    """HEPData wants a range as two numbers."""
    if not isinstance(entry, str):
        return _value(entry)
    span = _RANGE.fullmatch(entry.strip())
    return {"low": float(span[1]), "high": float(span[2])} if span else {"value": entry}


def _cell(entry: str | float | Cell | None) -> dict[str, Any]:
    if isinstance(entry, Cell):
        return _value(entry.value, {"": sides(entry.uncertainty)})
    return {"value": entry or "-"} if entry is None or isinstance(entry, str) else _value(entry)


def table_sheet(name: str, table: Table, caption: str) -> Sheet:
    """The first column labels the rows, unless it is the only one or holds measurements."""
    independent, dependent = [], []
    for place, (title, *entries) in enumerate(zip(table.columns, *table.rows, strict=True)):
        split = re.fullmatch(r"(.+?)\s*\[([^\[\]]+)\]", title)
        title, unit = split.groups() if split else (title, "")
        labels = all(isinstance(entry, str | int | float) for entry in entries)
        if place == 0 and labels and len(table.columns) > 1:
            independent.append(_variable(title, list(map(_label, entries)), unit))
        else:
            dependent.append(_variable(title, list(map(_cell, entries)), unit))
    return Sheet(name, caption, independent, dependent)


def _tables(round_: Round, outputs: Outputs) -> Iterator[Sheet]:
    earlier = round_.analysis.earlier_outputs(round_.phase)
    for name, caption in dict(_CAPTIONED.findall(round_.note.template)).items():
        if name in outputs.tables:
            try:
                caption = " ".join(render(caption, outputs, earlier).split())
                caption = _REFERENCE.sub(lambda m: f"the note's {_PARTS[m[1]]} ({m[2]})", caption)
            except RenderError:
                caption = name  # It stands in a branch of the note that was not taken.
            yield table_sheet(name, outputs.tables[name], caption or name)


def yield_sheets(name: str, file: Path, data: str) -> Iterator[Sheet]:
    """Each channel's counts, and its samples before any fit."""
    try:
        workspace = json.loads(file.read_bytes())
        counts = {each["name"]: each["data"] for each in workspace["observations"]}
        for channel in workspace["channels"]:
            seen = counts[channel["name"]]
            columns = {f"Data ({data})": seen} | {s["name"]: s["data"] for s in channel["samples"]}
            yield Sheet(
                f"{name} {channel['name']}",
                f"Counts in the channel {channel['name']} of the likelihood {name}, and each "
                "sample's nominal yield, before any fit.",
                [_variable("Bin", [{"value": n + 1} for n in range(len(seen))])],
                [_variable(title, list(map(_value, row))) for title, row in columns.items()],
            )
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise UsageError(f"{file} is not a pyhf workspace ({error!r}).") from None


def write_sheets(sheets: Sequence[Sheet], head: dict[str, Any], folder: Path) -> None:
    documents, taken = [head], set()
    for number, sheet in enumerate(sheets, 1):
        name = sheet.name[:MAX_NAME]
        name = f"{name[: MAX_NAME - 8]} ({number})" if name in taken else name
        taken.add(name)
        content = {
            "independent_variables": sheet.independent,
            "dependent_variables": sheet.dependent,
        }
        text = yaml.safe_dump(content, sort_keys=False)
        if len(text) > MAX_TABLE_BYTES:
            raise UsageError(f"The table {name} is over HEPData's limit of 10 MiB.")
        file = f"table_{number}.yaml"
        write_atomic(folder / file, text)
        documents.append(
            {"name": name, "description": sheet.description, "keywords": [], "data_file": file}
        )
    write_atomic(folder / "submission.yaml", yaml.safe_dump_all(documents, sort_keys=False))


# For each format of a likelihood: what HEPData calls it, and the tables of its yields.
LIKELIHOODS = {"pyhf": ("HistFactory", yield_sheets)}


def write(round_: Round, pdf: Path, notices: list[str], export: Path) -> None:
    """Write hepdata/, and the same as hepdata.zip, from the results that lie beside `pdf`."""
    config, folder = round_.analysis.config, export / FOLDER
    outputs, _ = read_outputs(pdf.parent)
    sheets = [
        *result_sheets(outputs, config.results, round_.note.template),
        *_tables(round_, outputs),
    ]
    write_atomic(folder / pdf.name, pdf.read_bytes())
    resources = [{"location": pdf.name, "description": "The analysis note."}]
    for name, file in workspaces(outputs, pdf.parent).items():
        record, location = outputs.likelihoods[name], f"likelihood_{name[:200]}.json"
        kind, read_yields = LIKELIHOODS[record.format]
        sheets += read_yields(name, file, record.data)
        write_atomic(folder / location, file.read_bytes())
        described = (
            f"The likelihood {name}, as a {record.format} workspace with {record.data} data."
        )
        resources.append({"location": location, "description": described, "type": kind})
    made = f"The analysis {config.name}, written and reviewed by language-model agents."
    comment = " ".join([made, *notices, config.credit]).strip()
    write_sheets(sheets, {"comment": comment, "additional_resources": resources}, folder)
    shutil.make_archive(str(folder), "zip", folder)
