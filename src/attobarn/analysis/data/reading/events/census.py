"""One pass over a sample's event numbers, and over the columns that might be counters."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.events import counters, sharing, sums
from attobarn.analysis.data.reading.events.counters import TEXT_PARTS, Numbers, Tally
from attobarn.analysis.data.reading.events.sharing import Rows
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.passes import Passes

# A column, by its role or its name in lower case, and which run of digits if it holds text.
type Key = tuple[str, int]
# The lowest values of each part of a column.
type Lowest = dict[tuple[str, int], Floats]

KEPT = counters.LOWEST
COMPARED_COLUMNS = 32
# In a file whose numbers fall more often than this, the rows are in no order.
FALLS = 0.2


@dataclass
class Order:
    """How one file's event numbers run. `falls` are the rows at which they do, if that is rare."""

    low: int = 0
    high: int = 0
    falls: Numbers | None = None

    @property
    def span(self) -> int:
        return self.high - self.low + 1


@dataclass
class Census:
    """`commonest` counts, roughly, the rows of the events that were the commonest of a chunk."""

    rows: Rows
    tallies: dict[Key, Tally] = field(default_factory=dict)
    orders: dict[str, Order] = field(default_factory=dict)
    commonest: Counter[int] = field(default_factory=Counter)
    total: int = 0
    floats: bool = False


def numbers_of(chunk: Chunk, ids: dict[str, str]) -> tuple[Numbers, Hashes]:
    """Each row's event number, and a hash of the rest of its identity."""
    key = identity.number_key(ids)
    rest = {other: column for other, column in ids.items() if other != key}
    found = counters.whole_numbers(values := chunk[ids[key]])
    numbers = found[0] if found and found[1].all() else identity.words(values).view(np.int64)
    return numbers, identity.event_hashes(chunk, rest, numbered=False)


def _first_chunk(table: Table, columns: Collection[str]) -> dict[str, ak.Array]:
    return {name: chunk[name] for chunk in islice(table.chunks(columns), 1) for name in columns}


def _candidates(table: Table, columns: list[str], ids: dict[str, str]) -> dict[Key, str]:
    """Those of the columns that hold whole numbers at first, or text with digits."""
    names = {column: key for key, column in ids.items()}
    found = {}
    for column, values in _first_chunk(table, table.scalars(columns)).items():
        for part in range(TEXT_PARTS if arrays.kind(values) == "text" else 1):
            numbers = counters.whole_numbers(values[: counters.LOWEST], part)
            if numbers and numbers[1].any():
                found[names.get(column, column.casefold()), part] = column
    return found


def clocks(
    first: dict[str, ak.Array], watched: list[str], ids: dict[str, str]
) -> tuple[set[str], set[str], set[str]]:
    """Those of the `watched` columns that count events in a form which cannot be given other
    numbers, those that may do so once they are sorted, and those that may state a total."""
    steady, spread, level = sums.of_other_columns(first, watched), set(), set()
    starts = np.arange(min(counters.LOWEST, *map(len, first.values()))) if first else np.arange(0)
    if ids and len(starts):
        events = np.stack([identity.words(first[name][starts]) for name in ids.values()])
        starts = starts[np.append(True, (events[:, 1:] != events[:, :-1]).any(axis=0))]
    for name in watched if first else ():
        head = first[name][: counters.LOWEST]
        is_flat = len(starts) >= counters.FEWEST**2 and head.ndim == 1
        is_flat = is_flat and arrays.kind(head) != "other"
        by_event = parts = counters.all_parts(head).values()
        if len(starts) < len(head) and any(len(flat) > counters.FEWEST for flat in parts):
            by_event = counters.all_parts(head[starts]).values()
        if (
            any(counters.ticks(*part) for part in counters.fixed_parts(head))
            or any(map(sums.is_regular, by_event))
            or (is_flat and counters.cycles(identity.words(head)[starts]))
        ):
            steady.add(name)
        elif any(counters.may_be_shuffled(head, flat) for flat in parts):
            spread.add(name)
        numbers = counters.as_totals(head)
        if numbers is not None and 0 < len(np.unique(numbers)) <= len(head) / counters.LEAST_TOTAL:
            level.add(name)
    return steady, spread, level


def totals(passes: Passes, suspects: dict[str, set[str]], events: int) -> set[str]:
    """Those whose every value is the number of rows that have it, in one file or in all, or of
    the sample's `events`, or a whole multiple of all rows. `suspects` has each file's columns."""

    def read(file: str, table: Table) -> dict[str, Counter[int]]:
        rows: dict[str, Counter[int]] = {name: Counter() for name in suspects[file]}
        for chunk in table.chunks(suspects[file]) if suspects[file] else ():
            for name in list(rows):
                if (numbers := counters.as_totals(chunk[name])) is None or len(rows[name]) > KEPT:
                    del rows[name]
                else:
                    values, counts = np.unique(numbers, return_counts=True)
                    rows[name].update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        return rows

    def tells(rows: Counter[int]) -> bool:
        # One over a large number is stored to a few digits only.
        return bool(rows) and np.allclose(list(rows), list(rows.values()), rtol=1e-5, atol=0)

    def is_multiple(rows: Counter[int]) -> bool:
        # A round or a small total divides too many settings, such as a year or an energy.
        total = rows.total()
        return len(rows) == 1 and total > 100 and total % 10 > 0 and min(rows) % total == 0

    whole: dict[str, Counter[int]] = {}
    found = set[str]()
    for each in passes.each("identifying", read):
        for name, rows in each.items():
            found |= {name} if tells(rows) else set()
            whole.setdefault(name, Counter()).update(rows)
    return found | {
        name
        for name, rows in whole.items()
        if tells(rows) or is_multiple(rows) or list(rows) == [events]
    }


def shuffled_clocks(passes: Passes, suspects: dict[str, set[str]]) -> set[str]:
    """Those that count in one file or in all. `suspects` has each file's columns."""

    def add(lowest: Lowest, key: tuple[str, int], more: Floats) -> None:
        both = np.append(lowest.get(key, []), more)
        lowest[key] = np.partition(both, min(len(both), KEPT) - 1)[:KEPT] if len(both) else both

    def counts(key: tuple[str, int], values: Floats, rows: int) -> bool:
        # Whole numbers with even steps have been judged, and renumbered.
        is_even = key[1] != counters.WHOLE and counters.are_even(values, rows)
        return is_even or sums.is_regular(np.sort(values))

    def read(file: str, table: Table) -> tuple[Lowest, int]:
        lowest: Lowest = {}
        rows = 0
        for chunk in table.chunks(suspects[file]) if suspects[file] else ():
            rows += chunk.size
            for name in suspects[file]:
                for place, flat in counters.all_parts(chunk[name]).items():
                    add(lowest, (name, place), flat)
        return lowest, rows

    whole: Lowest = {}
    found, total = set[str](), 0
    for lowest, rows in passes.each("identifying", read):
        total += rows
        for key, values in lowest.items():
            found |= {key[0]} if counts(key, values, rows) else set()
            add(whole, key, values)
    return found | {key[0] for key, values in whole.items() if counts(key, values, total)}


class _FileCensus:
    def __init__(self, table: Table, index: int, ids: dict[str, str], compared: list[str]) -> None:
        self.table, self.index, self.ids, self.compared = table, index, ids, compared
        self.found = Census(np.zeros(0, sharing.row_type(len(compared))))
        self.run = next((name for name in table.columns if identity.role(name) == "run"), None)
        self.order = Order(2**63, -(2**63), np.zeros(0, np.int64))
        self.last = -(2**63)
        self.changes = 0

    def tally(self, chunk: Chunk, events: Hashes | None, candidates: dict[Key, str]) -> None:
        for key, column in list(candidates.items()):
            tally = self.found.tallies.setdefault(key, Tally())
            if not (found := counters.whole_numbers(chunk[column], key[1])):
                del candidates[key], self.found.tallies[key]
                continue
            numbers, known = found
            tally.add(numbers[known], None if events is None else events[known])
            tally.room = min(tally.room, counters.room(chunk[column], typed=self.table.typed))
            if not (tally.may_count() or column in self.ids.values()):
                del candidates[key]

    def follow(self, chunk: Chunk, numbers: Numbers) -> None:
        before, order = np.append(self.last, numbers[:-1]), self.order
        self.last, self.changes = int(numbers[-1]), self.changes + int((numbers != before).sum())
        order.low, order.high = (
            min(order.low, int(numbers.min())),
            max(order.high, int(numbers.max())),
        )
        if order.falls is not None:
            order.falls = np.append(order.falls, chunk.start + np.flatnonzero(numbers < before))
            if len(order.falls) > FALLS * max(self.changes, sharing.ROWS):
                order.falls = None

    def draw(self, chunk: Chunk, events: Hashes, wanted: int | None) -> None:
        """Add to the excerpt, which takes the `wanted` event before any other."""
        found = self.found
        numbers, group = numbers_of(chunk, self.ids)
        self.follow(chunk, numbers)
        found.floats |= arrays.kind(chunk[self.ids[identity.number_key(self.ids)]]) == "float"
        step = max(1, chunk.size // counters.LOWEST)
        seen, counts = np.unique(events[::step], return_counts=True)
        found.commonest[int(seen[counts.argmax()])] += step * int(counts.max())
        keys = sharing.keys(group, numbers)
        if wanted is not None:
            keys[events == np.uint64(wanted)] = 0
        if len(found.rows) == sharing.ROWS:
            limit = found.rows["key"][-1]
        else:
            limit = np.partition(keys, rank := min(sharing.ROWS, len(keys)) - 1)[rank]
        taken = np.flatnonzero(keys <= limit)
        rows = np.zeros(len(taken), found.rows.dtype)
        rows["key"], rows["event"] = keys[taken], events[taken]
        rows["group"], rows["number"] = group[taken], numbers[taken]
        rows["file"], rows["row"] = self.index, chunk.start + taken
        if self.compared and len(taken):
            rows["run"] = identity.words(chunk[self.run][taken]) if self.run else 0
            columns = (chunk[self.table.find(name)][taken] for name in self.compared)
            rows["values"] = np.column_stack([_level(values) for values in columns])
        found.rows = sharing.excerpt(found.rows, rows)


def _level(values: ak.Array) -> NDArray[np.float32]:
    """One number for each row: a list's sum, or a word for text."""
    if arrays.kind(values) not in ("bool", "int", "float"):
        return (identity.words(values) >> np.uint64(40)).astype(np.float32)
    while values.ndim > 1:
        values = ak.sum(values, axis=-1)
    with np.errstate(all="ignore"):
        numbers = np.asarray(ak.to_numpy(ak.fill_none(values * 1.0, np.nan)), np.float32)
    return np.nan_to_num(numbers)


def compared_columns(tables: dict[str, Table], ids: dict[str, dict[str, str]]) -> list[str]:
    """Some of the columns that all these files have beside their identity, floats before others."""
    first = next(iter(tables.values()))
    common = set.intersection(
        *(
            {n.casefold() for n in t.content() if n not in ids[f].values()}
            for f, t in tables.items()
        )
    )
    names = [name for name in first.content() if name.casefold() in common]
    heads = _first_chunk(first, names[: 8 * COMPARED_COLUMNS])
    kinds = {name: arrays.kind(values) for name, values in heads.items()}
    usable = (name for name in names if kinds.get(name) != "other")
    return sorted(usable, key=lambda name: kinds.get(name) != "float")[:COMPARED_COLUMNS]


def take(
    passes: Passes,
    ids: dict[str, dict[str, str]],
    watched: dict[str, list[str]],
    compared: list[str] | None = None,
    wanted: int | None = None,
) -> Census:
    """Tally each file's `watched` columns, and draw an excerpt with the `compared` ones."""
    indices = {file: index for index, file in enumerate(passes.tables)}

    def read(file: str, table: Table) -> Census:
        census = _FileCensus(table, indices[file], ids[file], compared or [])
        candidates = _candidates(table, watched[file], ids[file]) if watched.get(file) else {}
        columns = {*candidates.values(), *ids[file].values()}
        if compared and ids[file]:
            columns |= {*map(table.find, compared), *filter(None, [census.run])}
        for chunk in table.chunks(columns) if columns else ():
            events = identity.event_hashes(chunk, ids[file], numbered=True) if ids[file] else None
            census.found.total += chunk.size
            census.tally(chunk, events, candidates)
            if events is not None and chunk.size:
                census.draw(chunk, events, wanted)
            elif events is None and not candidates:
                break
        number = identity.number_key(ids[file]) if ids[file] else None
        for key, tally in census.found.tallies.items():
            tally.counted_in_a_file = tally.is_counter(
                numbers_events=key == (number, 0), numbered=bool(number)
            )
        if census.changes:
            falls = census.order.falls
            if falls is not None and len(falls) > FALLS * census.changes:
                census.order.falls = None
            census.found.orders[file] = census.order
        return census.found

    whole = Census(np.zeros(0, sharing.row_type(len(compared or []))))
    for found in passes.each("identifying", read):
        whole.rows = sharing.excerpt(whole.rows, found.rows)
        for key, tally in found.tallies.items():
            whole.tallies.setdefault(key, Tally()).include(tally)
        whole.orders |= found.orders
        whole.commonest += found.commonest
        whole.total += found.total
        whole.floats |= found.floats
    return whole
