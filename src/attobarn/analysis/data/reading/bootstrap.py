"""A Poisson bootstrap of event tables, inside the tools image.

How often an event is drawn follows from its identity alone, so all its rows, in every file, view
and skim, are drawn alike. Further copies get new event numbers, or code that removes repeated
events would remove them. Observed rows with no number differ in their last digits instead.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays, formats
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import Source
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.binned import redrawing
from attobarn.analysis.data.reading.events import counters, shuffling
from attobarn.errors import UsageError

# A few steps of single precision.
NUDGE = 2**-21
_POISSON_STEPS = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)])


def draws(hashes: identity.Hashes, replica: int) -> NDArray[np.intp]:
    """How often each event is in this replica: Poisson numbers with a mean of one."""
    mixed = identity.mix(hashes ^ identity.text_word(f"replica {replica}"))
    return np.searchsorted(_POISSON_STEPS, mixed / 2.0**64)


def _renumbered(numbers: ak.Array, copy: int) -> ak.Array:
    """Other numbers of the same type, which differ among themselves as these do."""
    if numbers.ndim == 1 and arrays.kind(numbers) == "text":
        found, known = counters.whole_numbers(numbers) or (np.zeros(0, np.int64), np.zeros(0, bool))
        flipped = found ^ int(identity.text_word(f"copy {copy}")) % 2**31
        return shuffling.put(numbers, flipped, known, 0, typed=True)
    if numbers.ndim > 1 or arrays.kind(numbers) not in ("int", "float"):
        return numbers
    old = np.ma.getdata(ak.to_numpy(numbers))
    bits = np.finfo(old.dtype).nmant if old.dtype.kind == "f" else 8 * old.itemsize - 1
    flips = int(identity.text_word(f"copy {copy}")) % 2 ** min(bits, 31)
    return ak.Array((old.astype(np.int64) ^ flips).astype(old.dtype))


def _measured(chunk: Chunk, columns: list[str]) -> dict[str, NDArray[np.floating]]:
    """The columns of fractions that seldom repeat, and so are no codes."""
    flat = (n for n in columns if chunk[n].ndim == 1 and arrays.kind(chunk[n]) == "float")
    found = {name: np.ma.filled(ak.to_numpy(chunk[name]), np.nan) for name in flat}
    return {name: each for name, each in found.items() if 2 * len(np.unique(each)) > chunk.size}


def _too_few(table: Table, ids: dict[str, str]) -> bool:
    """Whether the views, too, took each row for an event."""
    numbers: set[int] = set()
    events: set[int] = set()
    rows = 0
    for chunk in table.chunks(set(ids.values())):
        numbers.update(np.unique(identity.words(chunk[ids["event"]])).tolist())
        if len(numbers) > identity.FEW_NUMBERS:
            return False
        events.update(np.unique(identity.event_hashes(chunk, ids, numbered=False)).tolist())
        rows += chunk.size
    return identity.too_few(len(numbers), rows, len(events))


def _rows(
    table: Table, ids: dict[str, str], replica: int, *, nudge: bool
) -> Iterator[tuple[Chunk, Mask]]:
    known_by = ids or {name.casefold(): name for name in table.content()}
    number = ids[identity.number_key(ids)] if ids else None
    for chunk in table.chunks({*table.columns, *known_by.values()}):
        counts = draws(identity.event_hashes(chunk, known_by, numbered=False), replica)
        numbers = chunk[number] if number else None
        measured = _measured(chunk, table.select(None)) if nudge else {}
        for copy in range(int(counts.max(initial=0))):
            if copy and number:
                chunk.replaced[number] = _renumbered(numbers, copy)
            for name, values in measured.items() if copy else ():
                nudged = values * (1 + copy * NUDGE)
                chunk.replaced[name] = ak.Array(np.where(values == values.round(), values, nudged))
            yield chunk, counts > copy


def write_replica(source: Source, path: Path, target: Path, replica: int) -> None:
    """Write nothing for a file that cannot be read and written event by event."""
    try:
        table = formats.open_table(source.name, path, source.tree)
        if table is None:
            if source.aux_histograms is not None:
                redrawing.write_replica(path, target, source.aux_histograms, replica)
            return
        known = {*table.columns, identity.AS_GIVEN, identity.RESTARTING, identity.EACH_ROW}
        named = source.event_id if source.event_id and set(source.event_id) <= known else None
        ids = identity.id_columns(table, named)
        if ids or not source.skim:
            if "event" in ids and identity.AS_GIVEN not in (named or ()) and _too_few(table, ids):
                ids = {}
            table.hiding = False
            target.parent.mkdir()
            rows = partial(_rows, table, ids, replica)
            nudge = not ids and source.aux_histograms is not None  # Only observed files have that.
            try:
                table.write(target, table.select(None), rows(nudge=nudge))
            except UsageError:  # Some branches can only be copied.
                if not nudge:
                    raise
                target.unlink(missing_ok=True)
                table.write(target, table.select(None), rows(nudge=False))
    except (UsageError, ValueError, OSError) as error:
        target.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno:
            raise
