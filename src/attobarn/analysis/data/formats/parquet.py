"""Parquet files."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import pyarrow as pa
import pyarrow.parquet as pq

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats import base
from attobarn.analysis.data.formats.base import Chunk, Table

# The entries of a file's metadata that describe its columns and rows as they were.
LAYOUTS = (b"pandas", b"awkward_array_metadata", b"ak:parameters")


def load(name: str, path: Path, tree: str | None) -> Table:
    return ParquetTable(path)


def _plain(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _decode(column: Any) -> ak.Array:
    kind = _plain(column.type)
    return ak.from_arrow(column.cast(pa.float64() if pa.types.is_decimal(kind) else kind))


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.path = path
        # Metadata and pandas' row index both record the original number of rows.
        self.fields = {
            field.name: field.remove_metadata()
            for field in pq.read_schema(path)
            if not re.fullmatch(r"__index_level_\d+__", field.name)
        }
        self.columns = list(self.fields)

    def _rows(self, columns: Collection[str]) -> int:
        lists = sum(pa.types.is_nested(self.fields[name].type) for name in columns)
        return base.chunk_rows(len(columns) - lists, lists)

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        with pq.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(self._rows(columns), columns=list(columns)):
                yield Chunk(len(batch), batch.column, _decode)

    def without_rows(self, columns: Collection[str]) -> dict[str, ak.Array]:
        return {name: _decode(pa.array([], self.fields[name].type)) for name in columns}

    def scalars(self, columns: list[str]) -> list[str]:
        return [name for name in columns if not pa.types.is_nested(self.fields[name].type)]

    def writable(self, columns: list[str]) -> list[str]:
        types = {name: str(_plain(self.fields[name].type)) for name in columns}
        base.refuse_unwritable({name: t for name, t in types.items() if "dictionary<" in t})
        return columns

    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        schema = pa.schema([self.fields[name] for name in columns])
        # A categorical column's dictionary lists the hidden rows' values too, so it is rebuilt.
        plain = pa.schema([field.with_type(_plain(field.type)) for field in schema])

        def piece(chunk: Chunk, keep: Mask) -> Any:
            arrays = [
                ak.to_arrow(chunk[name], extensionarray=False)
                if name in chunk.replaced
                else chunk.stored(name)
                for name in columns
            ]
            return pa.table(arrays, names=columns).cast(plain).filter(keep)

        if self.keeps_all:
            notes = pq.read_schema(self.path).metadata or {}
            schema = schema.with_metadata({k: v for k, v in notes.items() if k not in LAYOUTS})
        with pq.ParquetWriter(target, schema) as writer:
            pieces = (piece(chunk, keep) for chunk, keep in rows)
            for batch in base.rebatch(pieces, self._rows(columns), pa.concat_tables):
                arrays = [
                    array.dictionary_encode() if pa.types.is_dictionary(field.type) else array
                    for field, array in zip(schema, batch.combine_chunks().columns, strict=True)
                ]
                writer.write_table(pa.table(arrays, names=columns).cast(schema))
