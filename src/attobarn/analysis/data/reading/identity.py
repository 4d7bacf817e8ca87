"""Which event a row belongs to, as a 64-bit hash that no order, split or format changes."""

import hashlib
import re
from collections.abc import Iterable, Mapping

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.errors import UsageError

type Hashes = NDArray[np.uint64]

_MISSING = np.uint64(2**63 + 1)
_NAN = np.float64(np.nan).view(np.uint64)
_NUMBER = "(number|num|nr|no|id)?"
ROLES = {
    "run": re.compile(f"run{_NUMBER}"),
    "lumi": re.compile(f"(lumi|ls|lb|lbn|(lumi|luminosity)(block|section)){_NUMBER}"),
    "event": re.compile(f"(event|evt){_NUMBER}"),
}
_RARE_EVENT = re.compile(
    "i(ev|evt|event)|(evt|event)(idx|index)|(ev|collision)(number|num|nr|no|id)"
)
# Beside or in place of columns, `event_id:` may hold these words.
AS_GIVEN, RESTARTING, EACH_ROW = "as given", "restarting", "each row"
FEW_NUMBERS = 10
# A text with digits, such as evt_12 or 1:5:207, and not a number with separators or a footer.
_LABEL = re.compile(r"(?=.*[0-9]).*[A-Za-z_:/#-].*")


def _bare(column: str) -> str:
    return re.sub(r"[\W_]", "", re.split("[.:]", column.rstrip("."))[-1]).lower()


def role(column: str) -> str | None:
    """Whether the name is a usual one for a run, a luminosity block or an event."""
    return next((name for name, pattern in ROLES.items() if pattern.fullmatch(_bare(column))), None)


def id_columns(table: Table, named: list[str] | None) -> dict[str, str]:
    """The columns that identify an event, each under its role; empty if there are none."""
    if named is not None:
        if EACH_ROW in named:
            return {}
        named = [name for name in named if name not in (AS_GIVEN, RESTARTING)]
        # A run or a luminosity block holds many events, so the usual names must serve after all.
        if all(role(name) in ("run", "lumi") for name in map(table.find, named)):
            named = None
    found: dict[str, str] = {}
    for column in table.columns if named is None else map(table.find, named):
        key = role(column)
        if named is not None:
            found[key if key and key not in found else column.casefold()] = column
        elif key and found.setdefault(key, column) != column:
            raise UsageError(
                f"both {found[key]!r} and {column!r} look like the {key} number. "
                "List the columns that identify an event under `event_id:`."
            )
    if not named and "event" not in found:
        bare = {_bare(column): column for column in table.columns}
        if rare := [name for name in bare if _RARE_EVENT.fullmatch(name)]:
            found["event"] = bare[rare[0]]
        elif {"entry", "subentry"} <= bare.keys():  # As awkward flattens lists for pandas.
            found["event"] = bare["entry"]
    return found if named or "event" in found else {}


def number_key(ids: Mapping[str, str]) -> str:
    """Which part of an identity is the event's own number."""
    return "event" if "event" in ids else [key for key in ids if key not in ROLES][-1]


def too_few(numbers: int, rows: int, events: int) -> bool:
    """Whether an event column of so few values is a constant or a category, and numbers nothing."""
    constant = numbers == 1 and rows >= max(8, events + 1)
    return constant or (numbers <= FEW_NUMBERS and rows >= 10 * events > 0)


def mix(values: Hashes) -> Hashes:
    """The finaliser of SplitMix64: each input bit reaches every output bit."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def firsts(*keys: NDArray[np.generic]) -> NDArray[np.intp]:
    """The first place of each combination of keys."""
    hashes = np.zeros(len(keys[0]), dtype=np.uint64)
    for key in keys:
        hashes = mix(hashes ^ key.astype(np.uint64))
    return np.sort(np.unique(hashes, return_index=True)[1])


def text_word(text: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()))


def _sums(entries: Hashes, counts: NDArray[np.int64]) -> Hashes:
    running, ends = np.cumsum(np.append(np.uint64(0), entries)), np.cumsum(counts)
    sums: Hashes = running[ends] - running[ends - counts]
    return sums


def words(values: ak.Array) -> Hashes:
    """One word for each row, the same for equal values of whatever type."""
    if values.ndim > 1:
        counts, entries = arrays.unlisted(values)
        return _sums(mix(words(entries)), counts)
    if arrays.kind(values) in ("text", "other"):
        return np.array([_cell_word(cell) for cell in values.to_list()], dtype=np.uint64)
    stored = ak.to_numpy(values)
    result = _number_words(np.ma.getdata(stored))
    result[np.ma.getmaskarray(stored)] = _MISSING
    return result


def _number_words(numbers: NDArray[np.generic]) -> Hashes:
    with np.errstate(all="ignore"):
        whole = numbers.astype(np.int64)
        result = whole.view(np.uint64)
        # An event number that overflowed a signed 32-bit integer is still the same event.
        if whole.min(initial=0) < 0:
            result = np.where((whole < 0) & (whole >= -(2**31)), result + 2**32, result)
        if numbers.dtype.kind == "f":
            # Single precision is what a text table and a ROOT file of the same events share.
            bits = numbers.astype(np.float32).view(np.uint32).astype(np.uint64) << np.uint64(32)
            result = np.where(whole == numbers, result, np.where(np.isnan(numbers), _MISSING, bits))
    return result


def _cell_word(cell: object) -> np.uint64:
    # One odd cell makes text of a chunk's numbers, which must still hash as numbers.
    for number in (np.int64, np.float64):
        try:
            word: np.uint64 = _number_words(
                np.array([number("nan" if cell is None else str(cell))])
            )[0]
        except (ValueError, OverflowError):
            continue
        return word
    return text_word(str(cell))


def _exact_words(values: ak.Array) -> Hashes:
    """As `words`, but every bit of a number counts, and so does the order within a list."""
    if (numbers := arrays.plain(values)) is None:
        if values.ndim > 1:
            counts, entries = arrays.unlisted(values)
            places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            return _sums(mix(mix(_exact_words(entries)) ^ places.view(np.uint64)), counts)
        if values.fields:
            return row_hashes(Chunk(len(values), values.__getitem__), values.fields)
        if arrays.kind(values) not in ("bool", "int", "float"):
            cells = values.to_list()
            known = {text: text_word(text) for text in set(map(str, cells))}
            return np.array([known[str(cell)] for cell in cells], dtype=np.uint64)
        stored = ak.to_numpy(values)
        result = _exact_words(ak.Array(np.ma.getdata(stored)))
        return np.where(np.ma.getmaskarray(stored), _NAN, result)
    if numbers.dtype.kind in "mM":
        return numbers.view(np.uint64)
    # A text table's column may be whole in one chunk and not in the next, so all become floats.
    result = numbers.astype(np.float64).view(np.uint64)
    if numbers.dtype.kind in "iu" and numbers.itemsize == 8:
        result = np.where(np.abs(numbers) > 2**53, numbers.view(np.uint64), result)
    return result


def row_hashes(chunk: Chunk, columns: Iterable[str]) -> Hashes:
    """A hash for each row, which only its exact copies share."""
    hashes = np.zeros(chunk.size, dtype=np.uint64)
    for column in sorted(columns, key=str.casefold):
        hashes = mix(hashes ^ _exact_words(chunk[column]))
    return hashes


def event_hashes(chunk: Chunk, columns: Mapping[str, str], *, numbered: bool) -> Hashes:
    """A hash for each row. `numbered` columns are event numbers, which no row may lack."""
    hashes = np.zeros(chunk.size, dtype=np.uint64)
    for key, column in sorted(columns.items()):
        values = chunk[column]
        if numbered and key in ROLES and arrays.kind(values) == "text":
            cells = values.to_list() if key == "event" else [None]
            if not all(isinstance(cell, str) and _LABEL.fullmatch(cell) for cell in cells):
                raise arrays.not_numbers(f"column {column!r}", values, chunk.start)
        if numbered and arrays.missing(values).any():
            raise UsageError(
                f"a row has no value in column {column!r}, so its event is unknown. Fill in or "
                "remove the row, or name other columns under `event_id:`."
            )
        hashes = mix(hashes ^ words(values))
    return hashes


class HashSet:
    """Many hashes. A table of their leading bits rules most others out without a search."""

    BITS = 23

    def __init__(self, pieces: list[Hashes]) -> None:
        self.sorted = np.concatenate([np.zeros(0, dtype=np.uint64), *pieces])
        self.sorted.sort()
        self.possible = np.zeros(2**self.BITS, dtype=bool)
        for piece in pieces:
            self.possible[piece >> np.uint64(64 - self.BITS)] = True

    def holds(self, hashes: Hashes) -> Mask:
        found: Mask = self.possible[hashes >> np.uint64(64 - self.BITS)]
        rows = np.flatnonzero(found)
        rows = rows[np.argsort(hashes[rows])]  # In order, for the cache's sake.
        nearest = self.sorted.searchsorted(hashes[rows])
        found[rows] = self.sorted.take(nearest, mode="clip") == hashes[rows]
        return found
