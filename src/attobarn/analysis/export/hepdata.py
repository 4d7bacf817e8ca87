"""A HEPData submission: the main results, the note's tables and figures, and the likelihoods."""

import html
import math
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from attobarn.analysis.export import combine, histfactory
from attobarn.analysis.note.format import pdg_place
from attobarn.analysis.note.render import render
from attobarn.analysis.note.template import RenderError
from attobarn.analysis.state.comparison import workspaces
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.results import (
    Cell,
    Likelihood,
    Matrix,
    Outputs,
    Pair,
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
MAX_ARCHIVE_BYTES = 50 * 10**6
MAX_HEAT_MAP = 5000  # HEPData advises a file for a matrix with more entries.
DIGITS = 6
KEYWORDS = ("cmenergies", "reactions", "observables", "phrases")
_NUMBER = r"[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*-\s*({_NUMBER})")
_CAPTIONED = re.compile(r"\{\{\s*(\w+)\s*\}\}\s*\nTable:(.*?)(?:\{#tbl:[^}]*\}|\n\s*\n|\Z)", re.S)
_FIGURE = re.compile(r"!\[((?:(?!\n\s*\n|!\[).)*?)\]\(figures/([\w-]+)\.(?:png|pdf)\)", re.S)
_BARNS = re.compile(r"[munpfaµμ]?b(\s*/.+)?")
_PARTS = {"fig": "figure", "tbl": "table", "eq": "equation", "sec": "section"}
_REFERENCE = re.compile(rf"@({'|'.join(_PARTS)}):([\w-]+)")

type Variable = dict[str, Any]
type Errors = dict[str, Pair]
type Keywords = dict[str, list[str | float]]


@dataclass
class Sheet:
    """`files` are its resources: for each name, a description and the content."""

    name: str
    description: str
    independent: list[Variable]
    dependent: list[Variable]
    keywords: Keywords = field(default_factory=dict)
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)


def parse_keywords(given: Iterable[str]) -> Keywords:
    keywords: Keywords = {}
    for each in given:
        name, _, value = map(str.strip, each.partition("="))
        if name not in KEYWORDS or not 0 < len(value) <= 128:
            raise UsageError(
                f"{each!r} is no keyword. Write NAME=VALUE, with one of {', '.join(KEYWORDS)} and "
                "at most 128 characters."
            )
        if name == "cmenergies" and not re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
            raise UsageError("cmenergies is a number in GeV, as in cmenergies=13000.")
        keywords.setdefault(name, []).append(float(value) if name == "cmenergies" else value)
    return keywords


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


def _errors(result: Result) -> Errors:
    """Of one number: the components if they make up the whole uncertainty, and else the whole."""
    if not isinstance(size := result.uncertainty, int | float):
        return {}
    whole = (size, size) if result.down is None or result.up is None else (result.down, result.up)
    parts = {label: sides(part) for label, part in result.components.items()}
    added = [math.hypot(*side) for side in zip(*parts.values(), strict=True)]
    if parts and all(math.isclose(a, b, rel_tol=0.02) for a, b in zip(added, whole, strict=True)):
        return parts
    return {"total": whole}


def _result_variables(name: str, result: Result) -> Iterator[Variable]:
    values = [_value(as_list(each.value)[0], _errors(each)) for each in result.elements()]
    level = {"CL": f"{100 * result.cl:g}%"} if result.cl else {}
    yield _variable(name, values, result.unit, Kind=result.kind, **level)
    if band := result.band:
        errors = {f"{n} s.d.": (band[2] - band[2 - n], band[2 + n] - band[2]) for n in (1, 2)}
        median = [_value(band[2], errors)]
        yield _variable(f"{name} (expected)", median, result.unit, Kind="expected limit", **level)


def _bins(label: str, ranges: Iterable[Pair], unit: str = "") -> Variable:
    return _variable(label, [{"low": low, "high": high} for low, high in ranges], unit)


def _axes(result: Result, bins: Sequence[tuple[Pair, ...]], suffix: str = "") -> list[Variable]:
    return [
        _bins(axis.label + suffix, ranges, axis.unit)
        for axis, ranges in zip(result.axes, zip(*bins, strict=True), strict=True)
    ]


def _observables(results: Iterable[Result]) -> Keywords:
    """Only what a unit leaves in no doubt: HEPData would rather have none than a wrong one."""
    units = [_BARNS.fullmatch(each.unit) for each in results if each.kind != "input"]
    whole: Keywords = {"observables": ["SIG"]} if any(u and not u[1] for u in units) else {}
    return whole | ({"phrases": ["Cross Section"]} if any(units) else {})


def _matrix_sheet(name: str, result: Result, title: str, matrix: Matrix) -> Sheet:
    """Its entries are not rounded, since that can leave a matrix that is not positive."""
    bins, unit = result.ranges, result.unit and f"({result.unit})^2"
    sheet = Sheet(f"{name} {title}", f"The {title} of the bins of {name}.", [], [])
    if len(bins) ** 2 > MAX_HEAT_MAP:
        rows = "".join(",".join(map(repr, row)) + "\n" for row in matrix)
        about = f"The matrix, with rows and columns in the order of the table {name}."
        sheet.files[f"{name[:200]}_{title.replace(' ', '_')}.csv"] = about, rows.encode()
        return sheet
    sheet.independent += _axes(result, [row for row in bins for _ in bins], " (row)")
    sheet.independent += _axes(result, bins * len(bins), " (column)")
    entries = [{"value": entry} for row in matrix for entry in row]
    sheet.dependent.append(_variable(title.capitalize(), entries, unit))
    return sheet


def _array_sheets(name: str, result: Result) -> Iterator[Sheet]:
    index = [_variable("Index", [{"value": n} for n in range(len(as_list(result.value)))])]
    rows = _axes(result, result.ranges) if result.edges else index
    columns = list(_result_variables(name, result))
    yield Sheet(name, result.description or name, rows, columns, _observables([result]))
    whole, stat = result.covariance, result.stat_covariance
    if whole and (result.kind == "measured" or len(result.components) > 1):
        yield _matrix_sheet(name, result, "covariance", whole)
        if stat and stat != whole:
            yield _matrix_sheet(name, result, "statistical covariance", stat)


def result_sheets(outputs: Outputs, asked: list[str], template: str) -> Iterator[Sheet]:
    """Those asked for or tied to a likelihood, or else the measured ones that the note quotes.

    Then come the spectra that it quotes or compares with.
    """
    quoted = set(re.findall(r"(?:\{\{\s*|\.against\.)(\w+)", template))
    shown = {name: result for name, result in outputs.results.items() if name in quoted}
    names = [*asked, *(n for each in outputs.likelihoods.values() for n in each.results.values())]
    names = names or [n for n, r in shown.items() if r.kind in ("measured", "limit", "statistic")]
    names += [name for name, result in shown.items() if result.edges]
    chosen = {name: outputs.results[name] for name in names if name in outputs.results}
    single = {name: r for name, r in chosen.items() if not isinstance(r.value, list)}
    if single:
        told = [f"{name}: {r.description}." for name, r in single.items() if r.description]
        columns = [v for name, result in single.items() for v in _result_variables(name, result)]
        about = " ".join(["The main results.", *told])
        yield Sheet("Results", about, [], columns, _observables(single.values()))
    for name, result in chosen.items():
        if isinstance(result.value, list):
            yield from _array_sheets(name, result)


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


def _captions(round_: Round, outputs: Outputs, found: Iterable[tuple[str, str]]) -> dict[str, str]:
    earlier, captions = round_.analysis.earlier_outputs(round_.phase), {}
    for name, caption in found:
        try:
            caption = " ".join(render(caption, outputs, earlier).split())
            caption = _REFERENCE.sub(lambda m: f"the note's {_PARTS[m[1]]} ({m[2]})", caption)
        except RenderError:
            caption = ""  # It stands in a branch of the note that was not taken.
        captions[name] = caption or name
    return captions


def add_figures(sheets: list[Sheet], captions: dict[str, str], folder: Path) -> None:
    """A figure goes with the table of its name, or else into a table with no numbers."""
    for name, caption in captions.items():
        if (sheet := next((each for each in sheets if each.name == name), None)) is None:
            sheets.append(sheet := Sheet(f"Figure {name}", caption, [], []))
        for file in (folder / f"{name}.{suffix}" for suffix in ("png", "pdf")):
            if file.is_file():
                sheet.files[f"figure_{file.name[-200:]}"] = caption, file.read_bytes()


def yield_sheets(name: str, file: Path, record: Likelihood) -> Iterator[Sheet]:
    """Each channel's counts, and its samples before any fit."""
    workspace = histfactory.read(file)
    for channel in workspace.channels:
        seen = workspace.observed[channel.name]
        rows = _variable("Bin", [{"value": n + 1} for n in range(len(seen))])
        if (axis := record.bins.get(channel.name)) and len(axis.edges) == len(seen) + 1:
            rows = _bins(axis.label, pairwise(axis.edges), axis.unit)
        columns = [(f"Data ({record.data})", seen), *((s.name, s.data) for s in channel.samples)]
        yield Sheet(
            f"{name} {channel.name}",
            f"Counts in the channel {channel.name} of the likelihood {name}, and each sample's "
            "nominal yield, before any fit.",
            [rows],
            [_variable(title, list(map(_value, row))) for title, row in columns],
            {"observables": ["N"]},
        )


def _distinct(name: str, taken: set[str], limit: int | None = None) -> str:
    own, number = name[:limit], 1
    while own in taken:
        own = f"{name[: limit and limit - 8]} ({(number := number + 1)})"
    taken.add(own)
    return own


def _text(text: str) -> str:
    """HEPData shows a description as HTML."""
    return html.escape(text, quote=False)


def _attached(files: dict[str, tuple[str, bytes]], folder: Path) -> list[dict[str, str]]:
    for location, (_, content) in files.items():
        write_atomic(folder / location, content)
    return [{"location": name, "description": _text(about)} for name, (about, _) in files.items()]


def write_sheets(
    sheets: Sequence[Sheet], head: dict[str, Any], folder: Path, keywords: Keywords | None = None
) -> None:
    documents, tables = [head], set[str]()
    for number, sheet in enumerate(sheets, 1):
        name, columns = _distinct(sheet.name, tables, MAX_NAME), set[str]()
        for variable in (*sheet.independent, *sheet.dependent):
            variable["header"]["name"] = _distinct(variable["header"]["name"], columns)
        content = {
            "independent_variables": sheet.independent,
            "dependent_variables": sheet.dependent,
        }
        text = yaml.safe_dump(content, sort_keys=False)
        if len(text) > MAX_TABLE_BYTES:
            raise UsageError(f"The table {name} is over HEPData's limit of 10 MiB.")
        file = f"table_{number}.yaml"
        write_atomic(folder / file, text)
        own = (sheet.keywords | (keywords or {})).items()
        document = {
            "name": name,
            "description": _text(sheet.description),
            "keywords": [{"name": key, "values": [*values]} for key, values in own],
            "data_file": file,
        }
        resources = _attached(sheet.files, folder)
        documents.append(document | ({"additional_resources": resources} if resources else {}))
    write_atomic(folder / "submission.yaml", yaml.safe_dump_all(documents, sort_keys=False))


def write(round_: Round, pdf: Path, notices: list[str], export: Path, keywords: Keywords) -> None:
    """Write hepdata/, and the same as hepdata.zip, from the results that lie beside `pdf`."""
    config, folder, template = round_.analysis.config, export / FOLDER, round_.note.template
    outputs, _ = read_outputs(pdf.parent)
    sheets = list(result_sheets(outputs, config.results, template))
    tables = (each for each in _CAPTIONED.findall(template) if each[0] in outputs.tables)
    for name, caption in _captions(round_, outputs, tables).items():
        sheets.append(table_sheet(name, outputs.tables[name], caption))
    resources = _attached({pdf.name: ("The analysis note.", pdf.read_bytes())}, folder)
    for name, file in workspaces(outputs, pdf.parent).items():
        record, location = outputs.likelihoods[name], f"likelihood_{name[:200]}.json"
        sheets += yield_sheets(name, file, record)
        about = f"The likelihood {name}, as a pyhf workspace with {record.data} data."
        (resource,) = _attached({location: (about, file.read_bytes())}, folder)
        resources.append(resource | {"type": "HistFactory"})
    if (export / combine.FOLDER).is_dir():
        cards = shutil.make_archive(str(folder / "datacards"), "gztar", export, combine.FOLDER)
        about = "Each likelihood as a Combine datacard with shapes."
        resources.append({"location": Path(cards).name, "description": about})
    figures = ((name, text) for text, name in _FIGURE.findall(template) if name in outputs.figures)
    add_figures(sheets, _captions(round_, outputs, figures), pdf.parent / "figures")
    made = f"The analysis {config.name}, written and reviewed by language-model agents."
    comment = _text(" ".join([made, *notices, config.credit]).strip())
    write_sheets(sheets, {"comment": comment, "additional_resources": resources}, folder, keywords)
    if Path(shutil.make_archive(str(folder), "zip", folder)).stat().st_size > MAX_ARCHIVE_BYTES:
        raise UsageError("The submission is over HEPData's limit of 50 MB. Leave out --hepdata.")
