"""CSV and TSV tables, plain or gzipped. Cells keep their digits on the way into a view."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.formats.header import find_header
from attobarn.errors import UsageError

BLOCK_BYTES = 4 * 2**20
HEAD_BYTES = 2**20
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan"]

_INDEX = re.compile(r"\d+([.,]0)?")
_WITH_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_WITH_POINT = r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def load(name: str, path: Path, tree: str | None) -> Table:
    return TextTable(name.lower(), path)


def _decode(cells: Any) -> ak.Array:
    """Whole numbers, else numbers, else text; an empty cell is missing."""
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    for kind in (pa.int64(), pa.uint64(), pa.float64()):
        try:
            cells[:16].cast(kind)  # A cast that fails is slow, so let it fail on a few cells.
            return ak.from_arrow(cells.cast(kind))
        except pa.ArrowInvalid:
            continue
    return ak.from_arrow(cells)


class _Decimals:
    """Turns decimal commas into points, and stops where a comma could mean something else."""

    def __init__(self, separator: str) -> None:
        self.certain = separator == ";"
        # The first column with each. A cell may be a hidden event's, so none is quoted.
        self.comma: str | None = None
        self.point: str | None = None

    def tidy(self, columns: dict[str, Any]) -> dict[str, Any]:
        for name, cells in columns.items():
            if not self.point and pc.any(pc.match_substring_regex(cells, _WITH_POINT)).as_py():
                self.point = name
            if b"," not in (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
                continue
            marked = pc.match_substring_regex(cells, _WITH_COMMA)
            if len(numbers := cells.filter(marked)):
                self.comma = self.comma or name
                doubtful = pc.all(pc.match_substring_regex(numbers, _MAYBE_THOUSANDS)).as_py()
                self.certain = self.certain or not doubtful
                columns[name] = pc.if_else(marked, pc.replace_substring(cells, ",", "."), cells)
        if self.comma and (self.point or not self.certain):
            beside = f", as column {self.point!r} has points" if self.point else ""
            raise UsageError(
                f"it is unclear whether a comma in column {self.comma!r} marks decimals or "
                f"thousands{beside}. Save the table with decimal points and no thousands "
                "separators."
            )
        return columns


class TextTable(Table):
    typed = False

    def __init__(self, name: str, path: Path) -> None:
        self.path = path
        self.compression = "gzip" if name.endswith(".gz") else None
        self.separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        with pa.input_stream(path, self.compression) as stream:
            head = stream.read(HEAD_BYTES)
        self.header = find_header(head if len(head) < HEAD_BYTES else head.rpartition(b"\n")[0])
        self.empty = len(head) < HEAD_BYTES and not head[self.header.end :].strip()
        self.named = [n for n in self.header.names if not re.fullmatch(r"(Unnamed: \d+)?", n)]
        self.blank: list[int] = []
        self.places = dict(self._places(head[self.header.end :]))
        self.columns = list(self.places)
        if twice := [name for name, count in Counter(self.named).items() if count > 1]:
            raise UsageError(f"two columns are named {twice[0]!r}. Rename one.")

    def _places(self, head: bytes) -> Iterator[tuple[str, int]]:
        """Columns with no name get the one that pandas gives them, unless they begin empty.

        Whole numbers in front are a row index, whose gaps would count the hidden rows.
        """
        names = self.header.names
        first = names.index(self.named[0]) if self.named else len(names)
        lines = head.decode(errors="replace").splitlines() if names != self.named else []
        rows = [
            row
            for row in csv.reader(lines, delimiter=self.header.separator)
            if len(row) == len(names) and not row[0].lstrip().startswith("#")
        ]
        for place, name in enumerate(names):
            filled = [] if name in self.named else [c for row in rows if (c := row[place].strip())]
            if name not in self.named and not filled:
                self.blank.append(place)
            elif place >= first or not all(map(_INDEX.fullmatch, filled)):
                yield name or f"Unnamed: {place}", place

    def content(self) -> list[str]:
        return self.named

    def _batches(self) -> Iterator[Any]:
        width = len(self.header.names)
        keys = [str(index) for index in range(width)]
        ragged: list[Any] = []

        def uneven(row: Any) -> str:
            if row.text.strip(' \t,;"')[:1] in ("", "#"):
                return "skip"
            ragged.append(row)
            return "error"

        with pa.input_stream(self.path, self.compression) as stream:
            stream.read(self.header.end)
            try:
                yield from pyarrow.csv.open_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        use_threads=False, block_size=BLOCK_BYTES, column_names=keys
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.header.separator,
                        newlines_in_values=True,
                        invalid_row_handler=uneven,
                    ),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
                )
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                # The row may be a hidden event's, so none of it is quoted.
                raise UsageError(
                    f"row {ragged[0].number} below the header has {ragged[0].actual_columns} "
                    f"cell(s), and the header has {width}. Correct or remove it."
                ) from None

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        decimals = _Decimals(self.header.separator)
        for batch in () if self.empty else self._batches():
            cells = [pc.utf8_trim_whitespace(column) for column in batch.columns]
            filled = functools.reduce(pc.or_, (pc.not_equal(column, "") for column in cells))
            comment = pc.and_not(pc.starts_with(cells[0], "#"), pc.equal(cells[0], "#N/A"))
            rows = pc.and_not(filled, comment)
            for place in self.blank:
                if pc.any(pc.and_(rows, pc.not_equal(cells[place], ""))).as_py():
                    raise UsageError(
                        f"column {place + 1} has no name and begins empty, but has values further "
                        "down. Name it, or remove it."
                    )
            named = {name: cells[place] for name, place in self.places.items()}
            if rows.false_count:
                named = {name: column.filter(rows) for name, column in named.items()}
            tidy = decimals.tidy(named)
            if rows.true_count:
                yield Chunk(rows.true_count, tidy.__getitem__, _decode)

    def _quote(self, cells: Any) -> Any:
        stored = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if not any(mark in stored for mark in f'"\r\n{self.separator}'.encode()):
            return cells
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        return pc.if_else(
            pc.match_substring_regex(cells, f'["\r\n{self.separator}]'), quoted, cells
        )

    def _lines(self, columns: list[Any]) -> Any:
        # Arrow's own writer quotes all text or none, and here numbers are text too.
        lines = pc.binary_join_element_wise(*map(self._quote, columns), self.separator)
        lines = pc.binary_join_element_wise(lines, "", "\n")
        whole = pa.ListArray.from_arrays([0, len(lines)], lines)
        return pc.binary_join(whole, "")[0].as_buffer()

    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        def cells(chunk: Chunk, name: str) -> Any:
            if name not in chunk.replaced:
                return chunk.stored(name)
            if arrays.kind(chunk[name]) == "text":
                return (
                    ak.to_arrow(chunk[name], extensionarray=False).cast(pa.string()).fill_null("")
                )
            whole = arrays.kind(chunk[name]) == "int" and not arrays.missing(chunk[name]).any()
            values = ak.to_numpy(chunk[name] if whole else ak.fill_none(chunk[name], np.nan))
            return pa.array(values, from_pandas=True).cast(pa.string()).fill_null("")

        with pa.output_stream(target, self.compression) as stream:
            stream.write(self._lines([pa.array([name]) for name in columns]))
            for chunk, keep in rows:
                if keep.any():
                    stream.write(self._lines([cells(chunk, name).filter(keep) for name in columns]))
