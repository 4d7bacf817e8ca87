"""An observed sample, as far as it is needed to know its events again.

Memory holds a bounded draw of its rows, half of it for those in the blinded regions.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays, formats, parallel, syntax
from attobarn.analysis.data.arrays import Floats, Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import Holder
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.copies import matching, unpacking
from attobarn.analysis.data.reading.copies.matching import Index
from attobarn.analysis.data.reading.copies.rounded import Spectra
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.regions import hiding
from attobarn.analysis.data.reading.values import values_of
from attobarn.analysis.data.samples import Sample, Scale, function_of
from attobarn.errors import UsageError
from attobarn.files import sha256

MOST_COLUMNS = 32
MOST_ROWS = 25_000
INDEX_CELLS = 2_000_000
_COUNTER = re.compile(
    r"id|num|index|idx|entry|row|seed|time|key|(?<![kmgt])ev|bx|orbit", re.IGNORECASE
)


def selected_chunks(
    table: Table, columns: set[str], sample: Sample | None
) -> Iterator[tuple[Chunk, Mask]]:
    """Each chunk, and its rows that belong to the sample."""
    if not (sample and sample.preselect):
        yield from ((chunk, np.ones(chunk.size, dtype=bool)) for chunk in table.chunks(columns))
        return
    for chunk in table.chunks(columns | columns_read(sample.preselect, sample.define, table)):
        yield chunk, Evaluator(table, chunk, sample.define).condition(sample.preselect)


def column_of(flat: str, table: Table) -> str | None:
    """The table's column that one of `as_numbers` came from."""
    starts = {flat, *(flat[: mark.start()] for mark in re.finditer(r"[.[]", flat))}
    fits = (column for column in table.columns if column.casefold() in starts)
    return max(fits, key=len, default=None)


@dataclass
class _Draw:
    """Of the files that have these columns, the rows with the lowest hashes, hidden and not."""

    columns: list[str]
    number: str | None
    files: dict[str, Table] = field(default_factory=dict)
    # Only the visible rows decide this, since it is told.
    is_partial: bool = False
    spectra: Spectra = field(default_factory=lambda: Spectra({}))

    @staticmethod
    def suited_to(table: Table, sample: Sample, root: Path) -> "_Draw | None":
        chunks = table.chunks(table.columns)  # The file is open as long as this is held.
        if (chunk := next(chunks, None)) is None:
            return None
        read = hiding.in_regions(hiding.regions_of(sample, root), table, chunk)[1]
        blinded = [name for rows in read for name in rows]
        blinded += sample.blind.scale if isinstance(sample.blind, Scale) else ()
        wanted = {name.casefold() for name in blinded}
        ids = {name.casefold() for name in sample.event_id or ()}
        variety, whole = {}, set()
        for column in table.content():
            for name, values in unpacking.numbers(chunk, [column]).items():
                values = values[np.isfinite(values)][:2000]
                variety[name] = len(np.unique(values))
                if np.all(values == np.rint(values)):
                    whole.add(name)
        names = sorted(variety, key=lambda n: (n.partition("[")[0] not in wanted, -variety[n]))
        counters = [
            n
            for n in names
            if n in ids or (n in whole and (identity.role(n) or _COUNTER.search(n)))
        ]
        # Whole numbers are measurements only where a table shows that it stores them so.
        measured = [
            name
            for name in names
            if name not in counters
            and (name not in whole or name.partition("[")[0] in wanted or whole == set(names))
        ]
        number = max(counters, key=variety.__getitem__, default=None)
        return _Draw(measured[:MOST_COLUMNS], number) if measured else None

    def fits(self, table: Table) -> bool:
        return 2 * sum(bool(column_of(name, table)) for name in self.columns) > len(self.columns)

    @property
    def most_rows(self) -> int:
        return min(MOST_ROWS, INDEX_CELLS // (2 * matching.VERSIONS * len(self.columns)))

    def _lowest(self, rows: Floats) -> Floats:
        count, hashes = self.most_rows, np.zeros(len(rows), dtype=np.uint64)
        for values in rows.T:
            hashes = identity.mix(hashes ^ values.view(np.uint64))
        picks = (
            np.argpartition(hashes, count)[:count] if len(rows) > count else np.arange(len(rows))
        )
        return rows[picks[np.argsort(hashes[picks])]]

    def _of_file(self, sample: Sample, root: Path, file: str) -> list[Floats]:
        table, names = self.files[file], [self.number or "", *self.columns]
        kept = [np.zeros((0, len(names)))] * 2
        with about(file):
            regions = hiding.regions_of(sample, root)
            columns = list(set(filter(None, (column_of(name, table) for name in names))))
            needed = set(columns).union(*(each.columns(table) for each in regions))
            for chunk, selected in selected_chunks(table, needed, sample):
                block, hidden = (
                    unpacking.numbers(chunk, columns),
                    hiding.in_regions(regions, table, chunk)[0],
                )
                rows = np.stack([block.get(n, np.full(chunk.size, np.nan)) for n in names], axis=1)
                kept = [
                    self._lowest(np.concatenate([old, rows[selected & part]]))
                    for old, part in zip(kept, (hidden, ~hidden), strict=True)
                ]
        return kept

    def index(self, sample: Sample, root: Path, processes: int) -> Index:
        kept = [np.zeros((0, len(self.columns) + 1))] * 2
        for _, more in parallel.each(partial(self._of_file, sample, root), self.files, processes):
            kept = [self._lowest(np.concatenate(both)) for both in zip(kept, more, strict=True)]
        self.is_partial = len(kept[1]) == self.most_rows
        numbers, *columns = np.concatenate(kept).T
        block = dict(zip(self.columns, columns, strict=True))
        self.spectra = Spectra(block)
        return Index(block, numbers)


class Observed:
    """A sample that hides something, and the means to know its events again."""

    def __init__(self, name: str, holder: Holder, root: Path, processes: int) -> None:
        self.name, self.sample = name, holder.sample
        self.sizes: dict[int, list[Path]] = {}
        draws: list[_Draw] = []
        try:
            for file, source in holder.sources.items():
                self.sizes.setdefault((root / source).stat().st_size, []).append(root / source)
                with about(file):
                    if not (table := formats.open_table(file, root / source, self.sample.tree)):
                        continue
                    draw = next((each for each in draws if each.fits(table)), None)
                    if not draw and (draw := _Draw.suited_to(table, self.sample, root)):
                        draws.append(draw)
                    if draw:
                        draw.files[file] = table
            self.indices = [draw.index(self.sample, root, processes) for draw in draws]
        except UsageError as error:
            raise UsageError(f"Sample {name}: {error}") from None
        self.holder, self.draws = holder, draws
        self.tables = {file: table for draw in draws for file, table in draw.files.items()}
        self.names = {name for draw in draws for name in (*draw.columns, draw.number) if name}

    @cached_property
    def blinded(self) -> list[str]:
        """What the regions are stated in: each side of a comparison, and the names there."""
        found: list[ast.expr] = []
        for region in (text for text in self.sample.region or () if not function_of(text)):
            for node in ast.walk(syntax.parse(region)):
                found += [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
                found += [node] if isinstance(node, ast.Name) else []
        return list(dict.fromkeys(map(ast.unparse, found)))

    def quantities(self, file: str, table: Table) -> Iterator[dict[str, Floats]]:
        """For each chunk, what a histogram might be of: columns, and what the sample computes."""
        draw, define = next(draw for draw in self.draws if file in draw.files), self.sample.define
        texts = [*define, *self.blinded]
        columns = set(filter(None, (column_of(name, table) for name in draw.columns)))
        read = set(columns)
        for text in texts:
            with suppress(UsageError):  # A definition that nothing uses may not suit this file.
                read |= columns_read(text, define, table)
        for chunk, selected in selected_chunks(table, read, self.sample):
            found = {name: chunk[name] for name in sorted(columns)}
            for text in texts:
                with suppress(UsageError):
                    found[text] = Evaluator(table, chunk, define).value(syntax.parse(text))
            yield {
                name: values_of(values[selected]).numbers
                for name, values in found.items()
                if isinstance(values, ak.Array) and arrays.kind(values) in ("int", "float")
            }

    def totals(self) -> set[int]:
        """The number of rows in each file and in all, before and after `preselect:`."""
        counts = np.zeros((len(self.tables), 2), dtype=np.int64)
        for count, (file, table) in zip(counts, self.tables.items(), strict=True):
            with about(file):
                for chunk, selected in selected_chunks(table, {table.columns[0]}, self.sample):
                    count[:] += chunk.size, int(selected.sum())
        return {*counts.ravel().tolist(), *counts.sum(axis=0).tolist()}

    def has_file(self, path: Path) -> bool:
        """For what has too few numbers to be known by them, such as a file of histograms."""
        twins = self.sizes.get(path.stat().st_size or -1, ())
        return any(sha256(path) == _digest(twin) for twin in twins)


_digest = cache(sha256)
