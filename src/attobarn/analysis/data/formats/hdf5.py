"""HDF5 files: one table of each, as a dataset with named columns or a group of equal datasets."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import h5py
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats import base, lheh5
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.formats.datasets import (
    NAME_ATTRIBUTES,
    append,
    copy_rest,
    create,
    decode,
    labels,
    open_file,
)
from attobarn.errors import UsageError


def load(name: str, path: Path, tree: str | None) -> Table | None:
    with open_file(path) as file:
        datasets: dict[str, Any] = {}

        def note(key: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                datasets[key] = item

        file.visititems(note)  # It follows no link to another file.
        # Where the source of a virtual dataset is absent, HDF5 reads zeros and says nothing.
        if any(item.is_virtual or item.external for item in datasets.values()):
            return None
        if {"events", "particles", "init"} <= datasets.keys():
            return lheh5.load(path, file)
        if not (tables := _tables(datasets, tree)):
            return None
        tree = base.choose_tree(list(tables), tree and (tree.strip("/") or "/"))
        table = Hdf5Table(path, tree, {key: datasets[key] for key in tables[tree]})
        table.has_more = len(datasets) > len(tables[tree]) or any(
            set(item.attrs) - set(NAME_ATTRIBUTES) for item in (file, *datasets.values())
        )
        table.is_usual = tree == base.usual_tree(list(tables))
        return table


def _tables(datasets: dict[str, Any], tree: str | None) -> dict[str, list[str]]:
    """Each table's datasets, by the path that `tree:` would give."""
    groups: dict[str, list[str]] = {}
    for key, dataset in datasets.items():
        # pandas stores blocks of columns and a row index, which are no columns of an event.
        if dataset.shape and "pandas_type" not in dataset.parent.attrs:
            groups.setdefault(key.rpartition("/")[0] or "/", []).append(key)
    tables: dict[str, list[str]] = {}
    for group, keys in groups.items():
        named = [key for key in keys if datasets[key].dtype.names or labels(datasets[key])]
        tables |= {key: [key] for key in named}
        # That two tables are equally long does not make their rows the same events.
        asked = tree is not None and tree.strip("/") == group.strip("/")
        if len({len(datasets[key]) for key in keys}) == 1 and (asked or not named):
            tables[group] = keys
    return tables


@dataclass(frozen=True)
class _Place:
    """Where a column lies: a whole dataset, a field of it, or a position along its second axis."""

    dataset: str
    part: str | int | None
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def of(self, block: NDArray[Any]) -> NDArray[Any]:
        if self.part is None:
            return block
        return block[self.part] if isinstance(self.part, str) else block[:, self.part]

    @property
    def readable(self) -> bool:
        if h5py.check_string_dtype(self.dtype):
            return not self.shape
        inner = h5py.check_vlen_dtype(self.dtype)
        return np.dtype(inner or self.dtype).kind in "biuf" and not (inner and self.shape)


def _places(key: str, dataset: Any, prefix: str) -> dict[str, _Place]:
    kind, shape = dataset.dtype, dataset.shape[1:]
    if kind.names:
        return {prefix + n: _Place(key, n, kind[n].base, shape + kind[n].shape) for n in kind.names}
    if named := labels(dataset):
        return {prefix + name: _Place(key, index, kind, ()) for index, name in enumerate(named[1])}
    return {key.rpartition("/")[2]: _Place(key, None, kind.base, shape + kind.shape)}


def _encode(values: ak.Array, like: NDArray[Any]) -> NDArray[Any]:
    if text := h5py.check_string_dtype(like.dtype):
        texts = [cell.encode() for cell in values.to_list()]
        if text.length and max(map(len, texts)) > text.length:
            raise UsageError(
                f"a column of {text.length} characters is too short for the numbers that must "
                "replace its counter. Make it longer, or leave it out with `columns:`."
            )
        return np.array(texts, dtype=like.dtype)
    if like.dtype.kind != "O":
        return np.asarray(ak.to_numpy(values), dtype=like.dtype)
    cells = np.empty_like(like)
    for index, cell in enumerate(values):
        cells[index] = ak.to_numpy(cell).astype(h5py.check_vlen_dtype(like.dtype))
    return cells


class Hdf5Table(Table):
    def __init__(self, path: Path, tree: str, datasets: dict[str, Any]) -> None:
        self.path, self.tree = path, tree
        self.places: dict[str, _Place] = {}
        for key, dataset in datasets.items():
            prefix = f"{key.rpartition('/')[2]}." if len(datasets) > 1 else ""
            self.places |= _places(key, dataset, prefix)
        self.columns = list(self.places)

    def content(self) -> list[str]:
        return [name for name in self.columns if self.places[name].readable]

    def writable(self, columns: list[str]) -> list[str]:
        places = {name: self.places[name] for name in columns}
        base.refuse_unwritable({n: str(p.dtype) for n, p in places.items() if not p.readable})
        return columns

    def _rows(self, columns: Collection[str]) -> int:
        read = {self.places[name].dataset for name in columns}
        places = [place for place in self.places.values() if place.dataset in read]
        cells = sum(int(np.prod(p.shape)) * max(1, p.dtype.itemsize // 8) for p in places)
        return base.chunk_rows(2 * cells, 4 * sum(place.dtype.kind == "O" for place in places))

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        with open_file(self.path) as file:
            step, total = self._rows(columns), len(file[self.places[self.columns[0]].dataset])

            def chunk(start: int, stop: int) -> Chunk:
                blocks: dict[str, NDArray[Any]] = {}

                def stored(name: str) -> NDArray[Any]:
                    place = self.places[name]
                    if place.dataset not in blocks:
                        blocks[place.dataset] = file[place.dataset][start:stop]
                    return place.of(blocks[place.dataset])

                return Chunk(stop - start, stored, decode)

            for start in range(0, total, step):
                yield chunk(start, min(start + step, total))

    def _create(self, file: Any, source: Any, names: list[str]) -> Any:
        parts: list[Any] = [self.places[name].part for name in names]
        if isinstance(parts[0], str):
            fields = np.dtype([(part, source.dtype[part]) for part in parts])
            return create(file, source.name, fields, source.shape[1:])
        if named := labels(source):
            dataset = create(file, source.name, source.dtype, (len(parts),))
            dataset.attrs[named[0]] = [named[1][part] for part in parts]
            return dataset
        place = self.places[names[0]]
        return create(file, source.name, place.dtype, place.shape)

    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        places = [self.places[name] for name in columns]
        record = np.dtype([(n, p.dtype, p.shape) for n, p in zip(columns, places, strict=True)])
        members: dict[str, list[str]] = {}
        for name in columns:
            members.setdefault(self.places[name].dataset, []).append(name)

        def piece(chunk: Chunk, keep: Mask) -> NDArray[Any]:
            kept = np.zeros(keep.sum(), record)
            for name in columns:
                values = chunk.stored(name)
                kept[name] = (_encode(chunk[name], values) if name in chunk.replaced else values)[
                    keep
                ]
            return kept

        with open_file(target, "w") as file:
            with open_file(self.path) as source:
                made = {key: self._create(file, source[key], members[key]) for key in members}
                if self.keeps_all:
                    copy_rest(source, file, {place.dataset for place in self.places.values()})
            pieces = (piece(chunk, keep) for chunk, keep in rows)
            for batch in base.rebatch(pieces, self._rows(columns), np.concatenate):
                for key, dataset in made.items():
                    block = np.zeros((len(batch), *dataset.shape[1:]), dataset.dtype)
                    for index, name in enumerate(members[key]):
                        part = self.places[name].part
                        where = np.s_[:, index] if isinstance(part, int) else part or ...
                        block[where] = batch[name]
                    append(dataset, block)
