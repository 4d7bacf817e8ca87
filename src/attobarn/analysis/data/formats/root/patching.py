"""Putting other values into a branch's stored entries: scaled numbers, or those of a counter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.formats.root.entries import Counts, Entries
from attobarn.analysis.data.formats.root.files import text

LENGTH_BYTES = 4


def patched(
    entries: Entries, how: Any, fields: tuple[str, ...], old: ak.Array, new: ak.Array
) -> Entries | None:
    """The entries with `new` for `old`, or None if those are not found where they should be.

    `how` is uproot's interpretation of the branch, and `fields` lead to the values in a record.
    """
    if arrays.kind(old) == "text":
        return _with_texts(entries, old, new) if old.ndim == 1 else None
    before, after = (ak.to_numpy(ak.flatten(each, axis=None)) for each in (old, new))
    if not len(before):
        return entries
    stored = getattr(getattr(how, "content", how), "from_dtype", None)
    stored = before.dtype.newbyteorder(">") if stored is None else stored.base
    kind, within = stored, 0
    if stored.names:
        if (name := "/".join(fields)) not in stored.names:
            return None
        kind, within = stored.fields[name][:2]
    each = kind.itemsize // kind.base.itemsize  # A field may be an array.
    for starts in _starts(entries, old, stored.itemsize, each):
        places = (starts[:, None] + within + np.arange(kind.itemsize)).ravel()
        if len(places) and places.min() >= 0:
            found = entries.data[places].view(kind.base)
            if len(found) == len(before) and np.array_equal(found, before, equal_nan=True):
                data = entries.data.copy()
                data[places] = after.astype(kind.base).view(np.uint8)
                return replace(entries, data=data)
    return None


def _starts(entries: Entries, values: ak.Array, stride: int, each: int) -> Iterator[Counts]:
    """Where the items may begin. They end their entry, and an inner list may have its length."""
    levels = []
    while values.ndim > 1:
        counts, values = arrays.unlisted(values)
        levels.append(counts)
    if each > 1:
        levels[-1] = levels[-1] // each
    for header in (LENGTH_BYTES, 0) if len(levels) > 1 else (0,):
        sizes = np.full(len(values) // each, stride)
        # From the inside out: how far each item lies before the end of the list that holds it.
        before_end, holder = sizes.copy(), np.arange(len(sizes))
        for counts in reversed(levels):
            running, ends = np.append(0, np.cumsum(sizes)), np.cumsum(counts)
            outer = np.repeat(np.arange(len(counts)), counts)[holder]
            before_end += running[ends[outer]] - running[holder + 1]
            sizes, holder = running[ends] - running[ends - counts] + header, outer
        yield entries.offsets[holder + 1] - before_end


def _with_texts(entries: Entries, old: ak.Array, new: ak.Array) -> Entries | None:
    data, pieces = entries.data.tobytes(), []
    for row, (before, after) in enumerate(zip(old.to_list(), new.to_list(), strict=True)):
        entry = data[entries.offsets[row] : entries.offsets[row + 1]]
        if before != after:
            head = entry.removesuffix(text(before))
            if len(head) not in (0, 6) or head == entry:
                return None
            # A member of a class has its length in bytes and a version before it.
            length = int.from_bytes(head[:4]) + len(text(after)) - len(text(before))
            entry = (length.to_bytes(4) + head[4:] if head else b"") + text(after)
        pieces.append(entry)
    sizes = np.array([len(piece) for piece in pieces], np.int64)
    return Entries(entries.count, np.frombuffer(b"".join(pieces), np.uint8), sizes)
