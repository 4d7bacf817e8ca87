"""Moving entries that hold pointers.

An object behind a pointer is stored as its length, its class and its members. A class or an object
that the entry has had before is given by its place in the basket, which a move must correct.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import uproot

from attobarn.analysis.data.formats.root.entries import Bytes, Entries
from attobarn.errors import UsageError

_NEW_CLASS = re.compile(rb"\xff\xff\xff\xff([A-Za-z_][\w:<>,* ]+)\0")
LENGTH_MARK, CLASS_MARK, MAP_OFFSET = 0x40000000, 0x80000000, 2


def _places(entry: bytes, word: int, start: int) -> Iterator[int]:
    while (start := entry.find(word.to_bytes(4), start + 1)) >= 0:
        yield start


def _follows_length(entry: bytes, place: int) -> bool:
    length = int.from_bytes(entry[max(place - 4, 0) : place]) - LENGTH_MARK
    return 4 <= length <= len(entry) - place


class _Lookups(dict[int, Any]):
    """What uproot has met in an entry. It counts how often each place is referred to."""

    def __init__(self) -> None:
        self.asked = Counter[object]()

    def __contains__(self, tag: object) -> bool:
        self.asked[tag] += 1
        return super().__contains__(tag)


def _lookups(branch: Any, entry: bytes, origin: int) -> Counter[object] | None:
    met, file = _Lookups(), branch.file
    chunk = uproot.source.chunk.Chunk.wrap(file.source, np.frombuffer(entry, np.uint8))
    cursor = uproot.source.cursor.Cursor(0, origin=-origin, refs=met)
    try:
        branch.interpretation.model.read(
            chunk, cursor, dict(branch.context), file, file.detached, branch
        )
    except Exception:  # It raises errors of every kind on an odd class.
        return None
    return met.asked


def _references(branch: Any, entry: bytes, origin: int) -> Iterator[int]:
    """Where the entry has a place in its basket."""
    objects = []
    for match in _NEW_CLASS.finditer(entry):
        name, first = match[1].decode(), match.start()
        is_class = name in branch.file.streamers or re.fullmatch(r"T[A-Z]\w\w+", name)
        if is_class and _follows_length(entry, first):
            word = CLASS_MARK | (origin + first + MAP_OFFSET)
            again = [at for at in _places(entry, word, first) if _follows_length(entry, at)]
            objects += [place - 4 for place in (first, *again)]
            yield from again
    for start in objects:
        # Nothing marks the place of an object, so a number may look like one.
        if again := list(_places(entry, word := origin + start + MAP_OFFSET, start)):
            asked = _lookups(branch, entry, origin)
            if asked is None or asked[word] not in (0, len(again)):
                raise UsageError(
                    f"the objects of {branch.name} may point at each other in a way that cannot be "
                    "copied. List the columns that the analysis needs under `columns:`."
                )
            yield from again[: asked[word]]


def moved(branch: Any, entries: Entries, start: int) -> Bytes:
    """The entries' bytes, for a basket in which they begin at `start`."""
    if entries.origins is None:
        return entries.data
    old, new, offsets = entries.data.tobytes(), entries.data.copy(), entries.offsets
    marks = [match.start() for match in _NEW_CLASS.finditer(old)]
    for row in np.unique(offsets.searchsorted(marks, "right") - 1):
        begin, origin = int(offsets[row]), int(entries.origins[row])
        if shift := start + begin - origin:
            for place in _references(branch, old[begin : offsets[row + 1]], origin):
                word = slice(begin + place, begin + place + 4)
                new[word] = list((int.from_bytes(old[word]) + shift).to_bytes(4))
    return new
