"""The record that describes a copied TTree, in ROOT's own layout (TTree version 20).

Only what is named here is taken from the original. Its sizes, maxima, indices, friends, user
information and table of references could tell of the rows that the copy lacks.
"""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

from attobarn.analysis.data.formats.root.branches import COLLECTIONS, Branch
from attobarn.analysis.data.formats.root.files import text
from attobarn.analysis.data.formats.root.pointers import CLASS_MARK, LENGTH_MARK, MAP_OFFSET

ZLIB_1, BASKET_BYTES, OFFSETS = 101, 32_000, 1000
IN_MEMORY, REFERENCED = 0x03000000, 0x10
NO_IO_FEATURES = bytes.fromhex("40000007 0000 1aa12f10 00")
NTUPLES = {"TNtuple": 2, "TNtupleD": 1}
# How each class of leaf stores its minimum and its maximum.
WHOLE = {"TLeafB": "B", "TLeafS": "H", "TLeafI": "I", "TLeafC": "I", "TLeafL": "Q", "TLeafG": "Q"}
OTHER_BYTES = {"TLeafO": 1, "TLeafF16": 3, "TLeafF": 4, "TLeafD32": 4, "TLeafD": 8}


@dataclass
class Written:
    """A branch's new baskets. `largest` is its largest value, if it is a counter alone."""

    addresses: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    unpacked: int = 0
    has_offsets: bool = False
    longest: int = 0
    largest: int | None = None


class Record:
    """`start` is the length of its key, from which the places of objects are counted."""

    def __init__(self, written: Mapping[Branch, Written], clusters: list[int], start: int) -> None:
        self.written, self.clusters, self.start = written, clusters, start
        self.data = bytearray()
        self.places: dict[object, int] = {}
        self.owners = {id(part): b for b in written for part in (b.model, *b.leaves)}
        self.counters = {counter for branch in written for counter in branch.counters}
        self.counters |= {branch for branch in written if branch.member("fType") in COLLECTIONS}
        self.longest = max((each.longest for each in written.values()), default=0)

    def put(self, layout: str, *values: object) -> None:
        self.data += struct.pack(f">{layout}", *values)

    @contextmanager
    def counted(self, version: int | None) -> Iterator[None]:
        begin = len(self.data)
        self.put("I", 0)
        if version is not None:
            self.put("H", version)
        yield
        struct.pack_into(">I", self.data, begin, LENGTH_MARK | (len(self.data) - begin - 4))

    def pointer(self, model: Any, write: Callable[[Any], None]) -> None:
        if model is None or id(model) in self.places:
            self.put("I", self.places.get(id(model), 0))
            return
        self.places[id(model)] = place = self.start + len(self.data) + MAP_OFFSET
        with self.counted(None):
            if (kind := model.classname) in self.places:
                self.put("I", CLASS_MARK | self.places[kind])
            else:
                self.places[kind] = place + 4
                self.data += b"\xff\xff\xff\xff" + kind.encode() + b"\0"
            write(model)

    def array(self, models: Sequence[Any], write: Callable[[Any], None]) -> None:
        with self.counted(3):
            self.put("HIIBii", 1, 0, IN_MEMORY, 0, len(models), 0)
            for model in models:
                self.pointer(model, write)

    def named(self, model: Any, title: str | None = None) -> None:
        with self.counted(1):
            self.put("HII", 1, 0, (int(model.member("@fBits")) | IN_MEMORY) & ~REFERENCED)
            self.data += text(model.member("fName"))
            self.data += text(model.member("fTitle") if title is None else title)

    def style(self, layout: str, *values: object) -> None:
        with self.counted(2):
            self.put(layout, *values)

    def maximum(self, branch: Branch | None) -> int:
        """ROOT makes room for this many items. No list has more of them than bytes."""
        largest = self.written[branch].largest if branch else None
        return self.longest if largest is None else largest

    def leaf(self, model: Any) -> None:
        kind, member, owner = model.classname, model.member, self.owners.get(id(model))
        length, maximum = member("fLen"), self.maximum(owner) if member("fIsRange") else 0
        if kind == "TLeafC" and owner:
            length = maximum = max(self.written[owner].longest, 1)
        with self.counted(4 if kind == "TLeafObject" else model.instance_version):
            with self.counted(2):
                self.named(model)
                self.put("iii", length, member("fLenType"), member("fOffset"))
                self.put("??", member("fIsRange"), member("fIsUnsigned"))
                self.pointer(member("fLeafCount"), self.leaf)
            if kind == "TLeafElement":
                self.put("ii", member("fID"), member("fType"))
            elif kind == "TLeafObject":
                self.put("?", member("fVirtual"))
            elif kind in WHOLE:
                bits = 8 * struct.calcsize(f">{WHOLE[kind]}") - (not member("fIsUnsigned"))
                self.put(2 * WHOLE[kind], 0, min(maximum, 2**bits - 1))
            else:
                self.data += bytes(2 * OTHER_BYTES[kind])

    def branch(self, model: Any) -> None:
        branch = self.owners[id(model)]
        member = branch.member
        if model.classname == "TBranch":
            self._basic(branch)
        elif model.classname == "TBranchObject":
            with self.counted(1):
                self._basic(branch)
                self.data += text(member("fClassName"))
        else:
            with self.counted(10):
                self._basic(branch)
                for name in ("fClassName", "fParentName", "fClonesName"):
                    self.data += text(member(name, ""))
                self.put("IH", member("fCheckSum", 0), int(member("fClassVersion")) % 2**16)
                self.put("iii", *map(member, ("fID", "fType", "fStreamerType")))
                self.put("i", self.maximum(branch) if branch in self.counters else 0)
                # uproot cannot follow a pointer to a branch that it is still reading.
                above = branch.collection
                self.pointer(member("fBranchCount", above and above.model), self.branch)
                self.pointer(member("fBranchCount2"), self.branch)

    def _basic(self, branch: Branch) -> None:
        new, member = self.written[branch], branch.member
        baskets = len(new.counts)
        offsets = OFFSETS if new.has_offsets or member("fEntryOffsetLen") else 0
        with self.counted(13):
            self.named(branch.model)
            self.style("hh", 0, 1001)
            self.put("iiiiq", ZLIB_1, BASKET_BYTES, offsets, baskets, sum(new.counts))
            self.data += NO_IO_FEATURES
            self.put("iIi", member("fOffset"), baskets + 1, member("fSplitLevel", 0))
            self.put("qqqq", sum(new.counts or self.clusters), 0, new.unpacked, sum(new.sizes))
            self.array([b.model for b in branch.children if b in self.written], self.branch)
            self.array(branch.leaves, self.leaf)
            self.array([], self.leaf)
            self.put(f"B{baskets + 1}i", 1, *new.sizes, 0)
            self.put(f"B{baskets + 1}q", 1, 0, *accumulate(new.counts))
            self.put(f"B{baskets + 1}q", 1, *new.addresses, 0)
            self.data += text("")

    def _aliases(self, models: Any) -> None:
        with self.counted(5):
            self.put("HIIBi", 1, 0, IN_MEMORY, 0, len(models))
            for model in models:
                self.pointer(model, self.named)
                self.data += text("")

    def tree(self, model: Any, title: str) -> bytes:
        tops = [branch.model for branch in self.written if not branch.parent]
        if model.classname in NTUPLES:
            with self.counted(NTUPLES[model.classname]):
                self._tree(model, title, tops)
                self.put("i", len(tops))
        else:
            self._tree(model, title, tops)
        return bytes(self.data)

    def _tree(self, model: Any, title: str, tops: list[Any]) -> None:
        member, clusters = partial(model.member, none_if_missing=True), self.clusters
        unpacked = sum(each.unpacked for each in self.written.values())
        packed = sum(sum(each.sizes) for each in self.written.values())
        leaves = {id(leaf): leaf for branch in self.written for leaf in branch.leaves}
        weight = member("fWeight")
        with self.counted(20):
            self.named(model, title)
            self.style("hhh", 602, 1, 1)
            self.style("hh", 0, 1001)
            self.style("hhf", 1, 1, 1)
            self.put("qqqqq", sum(clusters), unpacked, packed, 0, 0)
            self.put("diiiiI", 1 if weight is None else weight, 0, 25, 0, OFFSETS, len(clusters))
            self.put("qqqqqq", 10**12, 10**12, 0, -3 * 10**8, max(clusters, default=0), 10**6)
            for numbers in ([end - 1 for end in accumulate(clusters)], clusters):
                self.put(f"?{len(numbers)}q", bool(numbers), *numbers)
            self.data += NO_IO_FEATURES
            self.array(tops, self.branch)
            self.array(list(leaves.values()), self.leaf)
            self.pointer(member("fAliases"), self._aliases)
            self.put("6i", *bytes(6))
