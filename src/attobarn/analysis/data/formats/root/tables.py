"""A TTree or an RNTuple as a table, and what a view keeps of the rest of its file."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats import base
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.formats.root import copying, files, patching
from attobarn.analysis.data.formats.root.branches import Branch, branches_of
from attobarn.analysis.data.formats.root.columns import Column, Decoder, members, of_branch, unread
from attobarn.analysis.data.formats.root.entries import Entries, Reader
from attobarn.analysis.data.formats.root.files import Output
from attobarn.errors import UsageError

type Marked = Iterable[tuple[Chunk, Mask]]

# With a thousand branches, most of them flags or short lists, small chunks cost more than the data.
WIDE_ROWS = 5000
# So many entries tell whether a branch that cannot be read holds anything.
FIRST_ROWS = 200
# What a chunk may take of all its branches, and of any one, as they are stored unpacked.
CHUNK_BYTES, BRANCH_BYTES = 2**25, 2**22
# The branches of NanoAOD's and PHYSLITE's other trees that say nothing of the events.
NEUTRAL = {
    "Runs": re.compile("run$"),
    "LuminosityBlocks": re.compile("(run|luminosityBlock)$"),
    "MetaData": re.compile("FileMetaData|TriggerMenu|EventFormat"),
}


class _RootTable(Table):
    tree: str
    left_out: list[str]

    def __init__(self, path: Path, name: str, tree: Any) -> None:
        self.path, self.tree, self.left_out = path, name, []
        self.places: dict[str, Column] = {}
        for label, column in self._columns(tree):
            name = ".".join([label.rstrip("."), *column.fields]) if column.fields else label
            self.places[f"{name}#{column.place}" if name in self.places else name] = column
        self.columns = list(self.places)
        self.opaque = [name for name, column in self.places.items() if column.shape == "opaque"]

    @abstractmethod
    def _columns(self, tree: Any) -> Iterator[tuple[str, Column]]:
        """Each with the name of its branch or field. What no view can hold goes to `left_out`."""

    @abstractmethod
    def _sources(self, tree: Any) -> list[Any]:
        """The branches or fields, by their places."""

    @abstractmethod
    def _edges(self, tree: Any, source: Any) -> list[int]:
        """The rows at which its compressed blocks begin, and the end of the last."""

    @abstractmethod
    def _write(self, output: Output, columns: list[str], rows: Marked) -> None: ...

    def content(self) -> list[str]:
        return [name for name, column in self.places.items() if column.shape != "opaque"]

    def scalars(self, columns: list[str]) -> list[str]:
        return [name for name in columns if self.places[name].shape in ("number", "text")]

    def find(self, name: str, others: Iterable[str] = ()) -> str:
        """The end of a column's path will do, and a dot where an xAOD's RNTuple has a colon."""
        every = () if name in self.places else self.columns
        ends = [c for c in every if c.endswith(f"/{name}") or c.replace(":", ".") == name]
        return ends[0] if len(ends) == 1 else super().find(name, others)

    def members(self, name: str) -> list[str]:
        return [each for each, column in self.places.items() if f"/{name}/" in f"/{column.key}/"]

    def written_with(self, columns: set[str]) -> set[str]:
        gone = {self.places[name].place for name in columns}
        return {name for name, c in self.places.items() if gone & {c.place, *c.counters}}

    def writable(self, columns: list[str]) -> list[str]:
        chosen = [self.places[name] for name in columns]
        needed = {place for column in chosen for place in (column.place, *column.counters)}
        return [name for name, column in self.places.items() if column.place in needed]

    def _rows(self, columns: Collection[str]) -> int:
        flat = sum(self.places[name].shape in ("number", "flag", "length") for name in columns)
        rows = base.chunk_rows(flat, len(columns) - flat)
        return min(base.MAX_CHUNK_ROWS, max(rows, min(4 * rows, WIDE_ROWS)))

    def _step(self, sources: list[Any], columns: Collection[str]) -> int:
        return self._rows(columns)

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        with files.opened(self.path) as file:
            tree = file[self.tree]
            sources, total = self._sources(tree), int(tree.num_entries)
            step = self._step(sources, columns)
            decoders: dict[int, Decoder] = {}

            def whole(start: int, stop: int, place: int) -> ak.Array:
                if place not in decoders:
                    decoders[place] = Decoder(sources[place], self._edges(tree, sources[place]))
                return decoders[place].read(start, stop)

            def stored(start: int, stop: int, name: str) -> ak.Array:
                if (column := self.places[name]).shape == "opaque":
                    return unread(stop - start)
                values = whole(start, stop, column.place)
                return values[column.fields] if column.fields else values

            for start in range(0, total, step):
                stop = min(start + step, total)
                rows = partial(whole, start, stop)
                yield Chunk(stop - start, partial(stored, start, stop), rows=rows)

    def without_rows(self, columns: Collection[str]) -> dict[str, ak.Array]:
        wanted = {n: self.places[n] for n in columns if self.places[n].shape != "opaque"}
        with files.opened(self.path) as file:
            sources = self._sources(file[self.tree])
            places = {column.place for column in wanted.values()}
            whole = {place: sources[place].array(entry_stop=0) for place in places}
        return {
            name: whole[column.place][column.fields] if column.fields else whole[column.place]
            for name, column in wanted.items()
        }

    def write(self, target: Path, columns: list[str], rows: Marked) -> None:
        with files.opened(self.path) as file, files.created(target, file) as output:
            keep = self._keep if self.keeps_all else _keep_if_neutral
            # Objects come first, while their keys can be as short as they were.
            for folder, key in sorted(files.contents(file), key=lambda f: f[1].fClassName in KINDS):
                if folder + key.fName != self.tree:
                    keep(output, folder, key)
            self._write(output, columns, rows)

    def _keep(self, output: Output, folder: str, key: Any) -> None:
        path, kind = folder + key.fName, key.fClassName
        if kind.startswith("TDirectory"):
            output.directory(path)
        elif KINDS.get(kind) is TreeTable and path not in self.cuts:
            copying.copy_whole(output, path)
        elif kind in KINDS:
            table = KINDS[kind](self.path, path, output.source[path])
            table.hiding, table.threads = False, self.threads
            table._write(output, table.columns, self.cuts.get(path, _all_rows)(table))
        else:
            output.copy(folder, key)


def _all_rows(table: Table) -> Marked:
    return ((chunk, np.ones(chunk.size, bool)) for chunk in table.chunks(table.columns))


def _keep_if_neutral(output: Output, folder: str, key: Any) -> None:
    """Only what is known to say nothing of the events. A text with a digit may count them."""
    path, kind = folder + key.fName, key.fClassName
    if kind == "TTree" and path in NEUTRAL:
        copying.copy_whole(output, path, NEUTRAL[path].match)
    elif kind == "TProcessID" or (kind == "TObjString" and not re.search(r"\d", path + key.get())):
        output.copy(folder, key)


class TreeTable(_RootTable):
    def _columns(self, tree: Any) -> Iterator[tuple[str, Column]]:
        places = {branch: place for place, branch in enumerate(branches_of(tree))}
        leaves = [branch for branch in places if not branch.children]
        short = max(Counter(branch.model.name for branch in leaves).values(), default=1) == 1
        counting = {counter for branch in places for counter in branch.counters}
        for branch in leaves:
            label = branch.model.name if short else branch.key
            copyable = all(each.follows_events for each in (branch, *branch.counters))
            found = of_branch(branch) if copyable else []
            if not (found or (copyable and branch.is_described)):
                self.left_out.append(label)
                continue
            counters = tuple(places[each] for each in branch.counters if each is not branch)
            ranges = [(leaf.member("fName"),) for leaf in branch.leaves if leaf.member("fIsRange")]
            for fields, shape in found or [((), "opaque")]:
                is_length = shape == "number" and branch in counting and fields in ((), *ranges)
                kind = "length" if is_length else shape
                yield label, Column(places[branch], branch.key, fields, kind, counters)

    def _sources(self, tree: Any) -> list[Any]:
        return [each for top in tree.branches for each in (top, *self._sources(top))]

    def _edges(self, tree: Any, source: Any) -> list[int]:
        return list(source.entry_offsets)

    def _step(self, sources: list[Any], columns: Collection[str]) -> int:
        read = (sources[place] for place in {self.places[name].place for name in columns})
        sizes = [1, *(each.member("fTotBytes") / max(each.num_entries, 1) for each in read)]
        fitting = min(CHUNK_BYTES / sum(sizes), BRANCH_BYTES / max(sizes))
        return max(1, min(self._rows(columns), int(fitting)))

    def unread_entries(self, columns: Collection[str]) -> dict[str, list[bytes]]:
        found: dict[str, list[bytes]] = {name: [] for name in columns}
        with files.opened(self.path) as file:
            every = branches_of(file[self.tree])
            for name, branch in ((name, every[self.places[name].place]) for name in columns):
                if rows := branch.model.num_baskets and min(branch.model.num_entries, FIRST_ROWS):
                    entries = Reader(branch).read(0, rows)
                    found[name] = [entries.between(n, n + 1).data.tobytes() for n in range(rows)]
        return found

    def _write(self, output: Output, columns: list[str], rows: Marked) -> None:
        tree = output.source[self.tree]
        every = branches_of(tree)
        names: dict[Branch, list[str]] = {}
        for name in columns:
            names.setdefault(every[self.places[name].place], []).append(name)
        copy = copying.TreeCopy(output, tree, every, names)

        def kept(chunk: Chunk, keep: Mask, branch: Branch) -> Entries:
            entries = copy.readers[branch].read(chunk.start, chunk.start + chunk.size)
            for name in chunk.replaced.keys() & names.get(branch, ()):
                entries = self._patched(entries, branch, name, chunk)
            return entries.where(keep)

        clusters = []
        with ThreadPoolExecutor(self.threads) as pool:
            each: Callable[..., Iterable[Any]] = pool.map if self.threads > 1 else map
            pieces = (
                dict(zip(copy.readers, each(partial(kept, *marked), copy.readers), strict=True))
                for marked in rows
                if marked[1].any() and copy.readers
            )
            for cluster in copying.in_clusters(pieces):
                copy.add(cluster, each)
                clusters.append(next(iter(cluster.values())).count)
        copy.finish(self.tree, "" if self.hiding else tree.title, clusters)

    def _patched(self, entries: Entries, branch: Branch, name: str, chunk: Chunk) -> Entries:
        column, old, new = self.places[name], chunk.stored(name), chunk[name]
        patched = patching.patched(entries, branch.interpretation, column.fields, old, new)
        if not patched or column.shape == "length":
            raise UsageError(
                f"{name} needs other values in the view, as it is scaled or counts the events, "
                f"but this {branch.model.typename} is stored in a way that cannot be changed. "
                "List the columns that the analysis needs under `columns:`, without this branch."
            )
        return patched


class NTupleTable(_RootTable):
    def _columns(self, tree: Any) -> Iterator[tuple[str, Column]]:
        fields, empty = self._sources(tree), tree.arrays(entry_stop=0).type.content
        for place, field in enumerate(fields):
            if field.name.startswith("_collection"):
                continue  # ROOT's own name for what the other fields show.
            kind = empty.content(field.name)
            found = [] if re.search(r"\bunknown\b(?!:)", str(kind)) else list(members(kind))
            self.left_out += [] if found else [field.name]
            for within, shape in found:
                yield field.name, Column(place, field.name, within, shape)

    def _sources(self, tree: Any) -> list[Any]:
        return files.fields_of(tree)

    def _edges(self, tree: Any, source: Any) -> list[int]:
        return [*(cluster.num_first_entry for cluster in tree.cluster_summaries), tree.num_entries]

    def _write(self, output: Output, columns: list[str], rows: Marked) -> None:
        places = {self.places[name].key: self.places[name].place for name in columns}

        def piece(chunk: Chunk, keep: Mask) -> ak.Array:
            whole = {key: chunk.rows(place) for key, place in places.items()}
            for name in chunk.replaced.keys() & columns:
                key, within = self.places[name].key, self.places[name].fields
                whole[key] = (
                    ak.with_field(whole[key], chunk[name], within) if within else chunk[name]
                )
            return ak.to_packed(ak.zip(whole, depth_limit=1)[keep])

        empty = output.source[self.tree].arrays(entry_stop=0).type.content
        written = output.file.mkrntuple(self.tree, {key: empty.content(key) for key in places})
        pieces = (piece(chunk, keep) for chunk, keep in rows)
        for batch in base.rebatch(pieces, self._rows(columns), ak.concatenate):
            written.extend(ak.to_packed(batch))


KINDS: dict[str, type[TreeTable | NTupleTable]] = {
    "TTree": TreeTable,
    "TNtuple": TreeTable,
    "TNtupleD": TreeTable,
    "ROOT::RNTuple": NTupleTable,
}
