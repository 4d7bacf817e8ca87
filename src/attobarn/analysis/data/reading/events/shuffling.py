"""Other numbers for a counter: a secret shuffle of all that its type holds, the same in each view.

No remainder survives it, since the order of odd and even numbers alone would count the gaps.
"""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.reading.events.counters import DIGITS, Numbers
from attobarn.analysis.data.reading.identity import Hashes, mix
from attobarn.errors import UsageError

# What code may cast to a signed 32-bit integer.
USUAL_BITS = 31


def bits_for(name: str, low: int, high: int, room: int) -> int:
    """How many bits the new numbers get, so that those from `low` to `high` stay distinct."""
    needed = (high - low).bit_length()
    if low >= -(2**31) and high < 2**32:
        needed = min(needed, 32)  # An overflowed number and its unsigned value stay one event.
    if needed > room:
        raise UsageError(
            f"column {name!r} needs new numbers, and its type is too narrow for them. "
            "Store it as 64-bit integers."
        )
    return max(needed, min(USUAL_BITS, room - 1))


def shuffled(numbers: Numbers, keys: Hashes, bits: int) -> Numbers:
    """A Feistel network: under one key, numbers that differ in their lowest `bits` stay apart."""
    half = np.uint64(bits // 2)
    masks = np.uint64(2 ** (bits // 2) - 1), np.uint64(2 ** (bits - bits // 2) - 1)
    low, high = numbers.view(np.uint64) & masks[0], (numbers.view(np.uint64) >> half) & masks[1]
    for _ in range(3):
        keys = mix(keys)
        low = low ^ (mix(keys ^ high) & masks[0])
        high = high ^ (mix(~keys ^ low) & masks[1])
    return ((high << half) | low).view(np.int64)


def put(values: ak.Array, numbers: Numbers, known: Mask, part: int, *, typed: bool) -> ak.Array:
    """The column in its own type, with these numbers in the rows that are `known`."""
    kind = arrays.kind(values)
    if kind == "text":
        cells = values.to_list()
        for row in np.flatnonzero(known):
            run = list(DIGITS.finditer(cells[row]))[-1 - part]
            cells[row] = f"{cells[row][: run.start()]}{numbers[row]:010}{cells[row][run.end() :]}"
        return ak.Array(cells) if known.any() else values
    if not typed:
        texts = np.char.add(numbers.astype(str), ".0" if kind == "float" else "")
        return ak.Array(np.where(known, texts, ""))
    stored = ak.to_numpy(values)
    result = np.where(known, numbers.astype(stored.dtype), np.ma.getdata(stored))
    return (
        ak.mask(result, ~np.ma.getmaskarray(stored))
        if np.ma.is_masked(stored)
        else ak.Array(result)
    )


@dataclass
class Carry:
    """Gives each row the event at which its value began, from one chunk of a file to the next."""

    number: int | None = None
    event: int = 0

    def events(self, numbers: Numbers, events: Hashes) -> Hashes:
        begins = np.append(numbers[0] != self.number, numbers[1:] != numbers[:-1])
        found: Hashes = np.append(np.uint64(self.event), events[begins])[np.cumsum(begins)]
        self.number, self.event = int(numbers[-1]), int(found[-1])
        return found
