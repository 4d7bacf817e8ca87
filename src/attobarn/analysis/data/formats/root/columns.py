"""The columns of a branch or a field. Each member of a record is a column of its own."""

import bisect
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import awkward as ak
import numpy as np
from uproot.interpretation import jagged, strings

from attobarn.analysis.data.formats.root.branches import Branch

type Fields = tuple[str, ...]
# An "opaque" branch can be copied, and read by ROOT, but not by uproot.
type Shape = Literal["number", "flag", "length", "text", "list", "opaque"]

# A flag in the first byte of a list's version, which follows four bytes of its length.
BY_MEMBER = 0x40


class Column(NamedTuple):
    """`place` is that of its branch or field among all, and `counters` those of its counters."""

    place: int
    key: str
    fields: Fields
    shape: Shape
    counters: tuple[int, ...] = ()


def members(kind: Any, fields: Fields = (), depth: int = 0) -> Iterator[tuple[Fields, Shape]]:
    """The way to each number or text within an awkward type."""
    if kind.parameter("__array__") in ("string", "bytestring"):
        yield fields, "list" if depth else "text"
    elif isinstance(kind, ak.types.RecordType):
        for index, content in enumerate(kind.contents):
            name = kind.index_to_field(index)
            if not name.startswith("@"):  # uproot's own notes on an object's header.
                yield from members(content, (*fields, name), depth)
    elif isinstance(kind, ak.types.NumpyType):
        yield fields, "list" if depth else "flag" if kind.primitive == "bool" else "number"
    elif hasattr(kind, "content"):
        yield from members(
            kind.content, fields, depth + (not isinstance(kind, ak.types.OptionType))
        )
    else:
        yield fields, "list"


def _is_by_member(model: Any) -> bool:
    """Whether a list stores its objects member by member, which uproot takes for other numbers."""
    if not (model.num_entries and model.interpretation.header_bytes):
        return False
    return bool(model.basket(0).data[4] & BY_MEMBER)


def of_branch(branch: Branch) -> list[tuple[Fields, Shape]]:
    """Nothing if uproot cannot read it."""
    model, how = branch.model, branch.interpretation
    # An object's bits are longer where it is referred to, which uproot does not expect.
    if model.name.rpartition(".")[2] == "fBits":
        return []
    if model.tree.num_entries and not model.num_baskets:
        return []
    if branch.is_plain:
        if isinstance(how, strings.AsStrings):
            return [((), "text")]
        if isinstance(how, jagged.AsJagged) or how.to_dtype.shape:
            return [((), "list")]
        return [((), "flag" if how.to_dtype.kind == "b" else "number")]
    try:
        how.awkward_form(model.file)
        if isinstance(how, jagged.AsJagged) and _is_by_member(model):
            return []
        return list(members(model.array(entry_stop=1).type.content))
    except MemoryError:
        raise
    except Exception:  # It raises errors of every kind on an odd class.
        return []


def unread(rows: int) -> ak.Array:
    """What stands for an opaque column: records, which nothing measures or scales."""
    return ak.Array({"unread": np.zeros(rows, bool)})


class Decoder:
    """Reads a branch or a field forwards, so that each compressed block is unpacked once."""

    def __init__(self, source: Any, edges: list[int]) -> None:
        self.source, self.edges = source, edges
        self.start = self.stop = 0
        self.held: Any = None

    def read(self, start: int, stop: int) -> ak.Array:
        if stop > self.stop:
            end = self.edges[bisect.bisect_left(self.edges, stop)]
            fresh = self.source.array(entry_start=max(start, self.stop), entry_stop=end)
            if start < self.stop:
                # A slice of lists holds on to all their entries, and would bring those along.
                rest = ak.to_packed(self.held[start - self.start :])
                fresh = ak.to_packed(ak.concatenate([rest, fresh]))
            self.held, self.start, self.stop = fresh, start, end
        if (start, stop) == (self.start, self.stop):
            return self.held
        return self.held[start - self.start : stop - self.start]
