"""ROOT files: one TTree or RNTuple of each. Their other objects never reach a view."""

import bisect
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import awkward as ak
import uproot

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats import base
from attobarn.analysis.data.formats.base import Chunk, Table

# uproot writes a list only with a branch that counts it, which std::vector branches lack.
ADDED_COUNTER = "attobarn_n_"
# With a thousand branches, most of them flags or short lists, small chunks cost more than the data.
WIDE_ROWS = 5000

# Compressing takes most of a view's time, and libdeflate is a faster library for zlib's format.
if find_spec("deflate"):
    # uproot reads with this class, from which its ZLIB, that writes, inherits.
    uproot.compression._DecompressZLIB.library = "deflate"


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    # Given a name, uproot would read a colon in it as the start of an object's path.
    with path.open("rb") as stream, uproot.open(stream, array_cache=None) as file:
        yield file


def load(name: str, path: Path, tree: str | None) -> Table | None:
    with _open(path) as file:
        classes = file.classnames(cycle=False)
        kinds = {key: _KINDS[kind] for key, kind in classes.items() if kind in _KINDS}
        if not kinds:
            return None
        tree = base.choose_tree(list(kinds), tree)
        table = kinds[tree](path, tree, file[tree])
        table.has_more = sum(not kind.startswith("TDirectory") for kind in classes.values()) > 1
        return table


class _Column:
    """Reads a column forwards, so that each compressed block is unpacked once."""

    def __init__(self, source: Any, edges: list[int]) -> None:
        self.source, self.edges = source, edges
        self.start = self.stop = 0
        self.held: Any = None

    def read(self, start: int, stop: int) -> ak.Array:
        if stop > self.stop:
            end = self.edges[bisect.bisect_left(self.edges, stop)]
            fresh = self.source.array(entry_start=max(start, self.stop), entry_stop=end)
            if start < self.stop:
                fresh = ak.concatenate([self.held[start - self.start :], fresh])
            self.held, self.start, self.stop = fresh, start, end
        return self.held[start - self.start : stop - self.start]


class _RootTable(Table):
    tree: str

    def __init__(self, path: Path, name: str, tree: Any) -> None:
        self.path, self.tree = path, name
        self.types = self._types(tree)
        self.columns = list(self.types)

    @abstractmethod
    def _types(self, tree: Any) -> dict[str, Any]:
        """Each column's awkward type, or its C++ name if it cannot be written."""

    @abstractmethod
    def _column(self, tree: Any, name: str) -> _Column: ...

    @abstractmethod
    def _create(self, file: Any, columns: list[str]) -> Any: ...

    def content(self) -> list[str]:
        return [name for name in self.columns if not isinstance(self.types[name], str)]

    def scalars(self, columns: list[str]) -> list[str]:
        def flat(kind: Any) -> bool:
            if isinstance(kind, ak.types.NumpyType):
                return bool(kind.primitive != "bool")
            return not isinstance(kind, str) and kind.parameter("__array__") == "string"

        return [name for name in columns if flat(self.types[name])]

    def _rows(self, columns: Collection[str]) -> int:
        flat = sum(isinstance(self.types[name], ak.types.NumpyType) for name in columns)
        rows = base.chunk_rows(flat, len(columns) - flat)
        return min(base.MAX_CHUNK_ROWS, max(rows, min(4 * rows, WIDE_ROWS)))

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        with _open(self.path) as file:
            tree, step = file[self.tree], self._rows(columns)
            readers: dict[str, _Column] = {}

            def chunk(start: int, stop: int) -> Chunk:
                def stored(name: str) -> ak.Array:
                    if name not in readers:
                        readers[name] = self._column(tree, name)
                    return readers[name].read(start, stop)

                return Chunk(stop - start, stored)

            for start in range(0, tree.num_entries, step):
                yield chunk(start, min(start + step, tree.num_entries))

    def writable(self, columns: list[str]) -> list[str]:
        base.refuse_unwritable(
            {n: self.types[n] for n in columns if isinstance(self.types[n], str)}
        )
        return columns

    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        pieces = (
            ak.to_packed(ak.zip({name: chunk[name] for name in columns}, depth_limit=1)[keep])
            for chunk, keep in rows
        )
        with target.open("w+b") as stream, uproot.recreate(stream) as file:
            tree = self._create(file, columns)
            for batch in base.rebatch(pieces, self._rows(columns), ak.concatenate):
                tree.extend({name: ak.to_packed(batch[name]) for name in columns})


def _fits_a_branch(kind: Any) -> bool:
    if kind.parameter("__array__") == "string":
        return True
    if isinstance(kind, ak.types.ListType):
        kind = kind.content
    while isinstance(kind, ak.types.RegularType):
        kind = kind.content
    return isinstance(kind, ak.types.NumpyType)


class TreeTable(_RootTable):
    def _types(self, tree: Any) -> dict[str, Any]:
        leaves = {key: branch for key, branch in tree.iteritems() if not branch.branches}
        short = len({branch.name for branch in leaves.values()}) == len(leaves)
        self.keys = {branch.name if short else key: key for key, branch in leaves.items()}
        self.counters: dict[str, str] = {}
        types: dict[str, Any] = {}
        for name, key in self.keys.items():
            branch = leaves[key]
            try:
                kind = branch.interpretation.awkward_form(tree.file).type
            except (uproot.interpretation.objects.CannotBeAwkward, uproot.UnknownInterpretation):
                kind = None
            types[name] = kind if kind and _fits_a_branch(kind) else branch.typename
            counter = branch.count_branch
            if counter is not None and counter.name in self.keys:
                self.counters[name] = counter.name
        return types

    def _column(self, tree: Any, name: str) -> _Column:
        branch = tree[self.keys[name]]
        return _Column(branch, branch.entry_offsets)

    def scalars(self, columns: list[str]) -> list[str]:
        lengths = set(self.counters.values())
        return super().scalars([name for name in columns if name not in lengths])

    def writable(self, columns: list[str]) -> list[str]:
        needed = {*columns, *(self.counters.get(name) for name in columns)}
        return super().writable([name for name in self.columns if name in needed])

    def _create(self, file: Any, columns: list[str]) -> Any:
        return file.mktree(
            self.tree,
            {name: self.types[name] for name in columns},
            counter_name=lambda name: self.counters.get(name, ADDED_COUNTER + name),
        )


class NTupleTable(_RootTable):
    def _types(self, tree: Any) -> dict[str, Any]:
        empty = tree.arrays(entry_stop=0)
        return {
            name: empty[name].type.content
            for name in empty.fields
            if not name.startswith("_collection")
        }

    def _column(self, tree: Any, name: str) -> _Column:
        starts = [cluster.num_first_entry for cluster in tree.cluster_summaries]
        return _Column(tree[name], [*starts, tree.num_entries])

    def _create(self, file: Any, columns: list[str]) -> Any:
        return file.mkrntuple(self.tree, {name: self.types[name] for name in columns})


_KINDS: dict[str, type[TreeTable | NTupleTable]] = {
    "TTree": TreeTable,
    "TNtuple": TreeTable,
    "TNtupleD": TreeTable,
    "ROOT::RNTuple": NTupleTable,
}
