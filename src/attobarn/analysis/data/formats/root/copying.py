"""Copying a TTree, or some of its rows and branches, into new baskets.

The stored bytes of each entry are moved as they are, so every class keeps its layout, and a copy
needs no software of the experiment's.
"""

import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import uproot

from attobarn.analysis.data.formats import base
from attobarn.analysis.data.formats.root import pointers
from attobarn.analysis.data.formats.root.branches import Branch, branches_of, with_support
from attobarn.analysis.data.formats.root.entries import Entries, Reader, joined
from attobarn.analysis.data.formats.root.files import KEY_BYTES, TREE_CLASSES, Output, text
from attobarn.analysis.data.formats.root.record import BASKET_BYTES, Record, Written

type Rows = dict[Branch, Entries]
type Map = Callable[..., Iterable[Any]]

CLUSTER_BYTES = 2**24
_KEY, _BASKET = struct.Struct(">ihiIhhqq"), struct.Struct(">HiiiiB")
_FIRST_DAY, _TOP_DIRECTORY = 1 << 22 | 1 << 17, 100


def _packed(data: bytes) -> bytes:
    return bytes(uproot.compression.compress(data, uproot.ZLIB(1)))


def in_clusters(pieces: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows, cut by their own sizes alone. Other cuts would tell how many were lost."""
    waiting: list[Rows] = []
    rows = size = 0

    def cluster() -> Rows:
        return {branch: joined([each.pop(branch) for each in waiting]) for branch in [*waiting[0]]}

    for piece in pieces:
        count = next(iter(piece.values())).count
        sizes = np.full(count, sum(each.width for each in piece.values() if each.sizes is None))
        for each in piece.values():
            if each.sizes is not None:
                sizes += each.sizes + 4
        ends, start = np.append(0, np.cumsum(sizes)), 0
        while start < count:
            full = int(ends.searchsorted(ends[start] + CLUSTER_BYTES - size))
            stop = min(full, start + base.MAX_CHUNK_ROWS - rows, count)
            waiting.append({branch: each.between(start, stop) for branch, each in piece.items()})
            rows, size, start = rows + stop - start, size + ends[stop] - ends[start], stop
            if rows == base.MAX_CHUNK_ROWS or size >= CLUSTER_BYTES:
                yield cluster()
                waiting, rows, size = [], 0, 0
    if waiting:
        yield cluster()


class TreeCopy:
    """The copy of some branches, and of those that they cannot do without."""

    def __init__(
        self, output: Output, tree: Any, every: list[Branch], chosen: Collection[Branch]
    ) -> None:
        self.output, self.tree = output, tree
        needed = with_support(chosen)
        self.written = {branch: Written() for branch in every if branch in needed}
        self.readers = {b: Reader(b) for b in self.written if b.model.num_baskets}
        self.counters = {c for b in self.written for c in b.counters if len(c.leaves) == 1}

    def _basket(self, branch: Branch, entries: Entries) -> tuple[bytes, bytes, int]:
        """The end of its key, its packed content, and the size of that when it is unpacked."""
        names = text("TBasket") + text(branch.model.name) + text(self.tree.name)
        start = _KEY.size + len(names) + _BASKET.size
        data = pointers.moved(branch.model, entries, start).tobytes()
        last, room = start + len(data), entries.width
        if entries.sizes is not None:
            room = entries.count + 1
            data += np.concatenate(
                [[room], entries.offsets[:-1] + start, [0]], dtype=">i4"
            ).tobytes()
        buffer = max(BASKET_BYTES, start + len(data))
        return (
            names + _BASKET.pack(3, buffer, room, entries.count, last, 0),
            _packed(data),
            len(data),
        )

    def add(self, rows: Rows, each: Map = map) -> None:
        """Write one basket of each branch. `each` may work on several at once."""
        baskets = list(each(self._basket, rows.keys(), rows.values()))
        address = self.output.reserve(sum(_KEY.size + len(b[0]) + len(b[1]) for b in baskets))
        for (branch, entries), (names, data, size) in zip(rows.items(), baskets, strict=True):
            new, start = self.written[branch], _KEY.size + len(names)
            key = _KEY.pack(
                start + len(data), 1004, size, _FIRST_DAY, start, 0, address, _TOP_DIRECTORY
            )
            self.output.sink.write(address, key + names + data)
            new.addresses.append(address)
            new.sizes.append(start + len(data))
            new.counts.append(entries.count)
            new.unpacked += start + size
            new.has_offsets |= entries.sizes is not None
            longest = entries.width if entries.sizes is None else int(entries.sizes.max())
            new.longest = max(new.longest, longest)
            if branch in self.counters and longest == entries.width in (1, 2, 4, 8):
                new.largest = max(new.largest or 0, int(entries.data.view(f">u{longest}").max()))
            address += start + len(data)

    def finish(self, path: str, title: str, clusters: list[int]) -> None:
        kind, (folder, _, name) = self.tree.classname, path.rpartition("/")
        start = KEY_BYTES + len(text(kind) + text(name) + text(title))
        data = Record(self.written, clusters, start).tree(self.tree, title)
        self.output.add(folder, (kind, name, title), _packed(data), len(data), big=True)
        self.output.describe_trees()
        models = (part for branch in self.written for part in (branch.model, *branch.leaves))
        if kind != "TTree" or not all(model.classname in TREE_CLASSES for model in models):
            self.output.describe_classes()


def copy_whole(output: Output, path: str, wanted: Callable[[str], object] | None = None) -> None:
    """Copy all rows of a tree, basket by basket. `wanted` chooses branches by their names."""
    tree = output.source[path]
    every = branches_of(tree)
    chosen = [b for b in every if b.is_copyable and (not wanted or wanted(b.key))]
    if wanted and not chosen:
        return
    copy = TreeCopy(output, tree, every, chosen)
    for branch, reader in copy.readers.items():
        for number in range(branch.model.num_baskets):
            if (entries := reader.basket(number)).count:
                copy.add({branch: entries})
    events = int(tree.num_entries)
    # The clusters are the original's, as far as all branches agree on them.
    cuts = [set(reader.edges) for reader in copy.readers.values()] or [set()]
    edges = sorted({0, events, *(edge for edge in set.intersection(*cuts) if edge < events)})
    copy.finish(path, "" if wanted else tree.title, np.diff(edges).tolist())
