"""Whether rows of numbers are observed events, whatever their columns are called.

Two rows match where they hold the same single-precision value. How often that happens by chance is
measured by how often each column repeats itself, and a copy is what chance cannot explain.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.identity import HashSet, firsts

type Block = dict[str, Floats]

# A value that many observed rows hold stands for the first few of them.
ROWS_OF_A_VALUE = 6
CELLS_AT_ONCE = 200_000
# A copy has this many times the matches that chance gives, and this log of a chance to have them.
EXCESS, LOG_CHANCE = 4, -14
# Columns are not independent, so each further one that matches counts this much less.
CORRELATION = 10
# A column that happens to show no two equal values might have shown this many pairs.
UNSEEN_TIES = 4
COMMON = 4
VERSIONS = 10
_MATCH = np.dtype(
    [
        *[(name, np.int32) for name in ("row", "first", "second")],
        *[(name, np.uint64) for name in ("columns", "values")],
        ("numbered", bool),
        ("log_chance", np.float64),
    ]
)


def _single(values: Floats) -> NDArray[np.float32]:
    """NaN where there is nothing to compare."""
    with np.errstate(all="ignore"):
        single = values.astype(np.float32)
    return np.where(np.isfinite(single) & (single != 0), single, np.float32(np.nan))


def _words(values: NDArray[np.float32]) -> identity.Hashes:
    return identity.mix(values.view(np.uint32).astype(np.uint64))


def _to_digits(values: Floats, digits: int) -> Floats:
    with np.errstate(all="ignore"):
        scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.abs(values))))
        rounded: Floats = np.rint(values * scale) / scale
    return rounded


def _versions(values: Floats) -> list[NDArray[np.float32]]:
    """The column as it is, in another unit, and as programs print it."""
    kept: list[NDArray[np.float32]] = []
    rounded = (values.round(decimals) for decimals in range(6, 0, -1))
    for version in map(
        _single, (values, values * 1e3, values / 1e3, _to_digits(values, 6), *rounded)
    ):
        if all(np.sum(version == old) <= np.isfinite(old).sum() / 2 for old in kept):
            kept.append(version)
    return kept


def _chances(values: NDArray[np.float32], more_ties: int) -> Floats:
    """For each value, the chance that another row drawn like these has it too."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True, equal_nan=False)
    usual = np.sort(counts)
    usual[-3:][usual[-3:] > COMMON] = 0  # Placeholders say nothing of the other values.
    size = max(np.isfinite(values).sum(), 2)
    rate = (np.sum(usual * (usual - 1.0)) + 2 * more_ties) / (size * (size - 1.0))
    chances: Floats = np.maximum(rate, (counts[places] - 1) / size)
    return chances


def _follows(given: Floats, other: Floats) -> bool:
    """Whether rows that are alike in one column are alike in the other."""
    both = np.flatnonzero(np.isfinite(given) & np.isfinite(other))[:3000]
    if len(both) < 2:
        return False
    order = both[np.argsort(given[both], kind="stable")]
    steps = np.abs(np.diff(np.sort(other[both]).searchsorted(other[order])))
    tied = steps[np.diff(given[order]) == 0]
    return bool(np.median(steps) <= max(1, len(both) / 50) or 2 * np.sum(tied == 0) > len(tied) > 2)


def _uncommon(values: Floats) -> Floats:
    """Less the flags and placeholders."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(counts[places] > max(COMMON, len(values) / 20), np.nan, values)


def _starts(keys: NDArray[np.generic]) -> NDArray[np.intp]:
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])


def _ranks(keys: NDArray[np.generic]) -> NDArray[np.intp]:
    """Each sorted key's place among its equals."""
    starts = _starts(keys)
    return np.arange(len(keys)) - np.repeat(starts, np.diff(starts, append=len(keys)))


@dataclass
class Tally:
    """Each observed row's best match, among all `rows` and among those `numbered` as it is."""

    rows: int = 0
    numbered: int = 0
    width: int = 1
    matches: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _MATCH))

    def add(self, other: "Tally") -> None:
        self.rows, self.numbered = self.rows + other.rows, self.numbered + other.numbered
        self.width = max(self.width, other.width)
        if len(other.matches):
            found = np.concatenate([self.matches, other.matches])
            found = found[np.argsort(found["log_chance"], kind="stable")]
            self.matches = found[firsts(found["row"], found["numbered"])]


class Index:
    """Some observed rows, by their values. The first rows are the most wanted.

    An event's number is no evidence, as simulation may share it. It says which rows to compare.
    """

    def __init__(self, block: Block, numbers: Floats) -> None:
        distinct = firsts(
            *(_single(values).view(np.uint32) for values in (numbers, *block.values()))
        )
        numbers = numbers[distinct]
        columns, families, with_number = [_single(_uncommon(numbers))], [-1], [False]
        heads: list[Floats] = []
        for values in (_uncommon(values[distinct]) for values in block.values()):
            # One chance match of a quantity is a match of all that is computed from it.
            kin = (n for n, h in enumerate(heads) if _follows(h, values) or _follows(values, h))
            if (family := next(kin, len(heads))) == len(heads):
                heads.append(values)
            versions = _versions(values)
            columns += versions
            families += [family] * len(versions)
            with_number += [not _follows(numbers, values)] * len(versions)
        self.families, self.with_number = np.array(families), np.array(with_number)
        table = np.stack(columns, axis=1)
        rows, places = np.nonzero(np.isfinite(table))
        order = np.argsort(table[rows, places], kind="stable")
        order = order[_ranks(table[rows, places][order]) < ROWS_OF_A_VALUE]
        self.row, self.column = rows[order].astype(np.int32), places[order].astype(np.int32)
        self.values = table[self.row, self.column]
        chances = np.stack([_chances(c, UNSEEN_TIES).astype(np.float32) for c in columns], axis=1)
        # People type round numbers, so these meet more often than measured ones.
        is_round = _single(_to_digits(self.values.astype(np.float64), 3)) == self.values
        self.chance = np.maximum(chances[self.row, self.column], np.where(is_round, 1e-3, 0))
        self.indexed = np.zeros(table.shape, dtype=bool, order="F")
        self.indexed[self.row, self.column] = True
        self.known = HashSet([_words(self.values)])

    def compare(self, block: Block, tally: Tally) -> None:
        size, step = (
            len(next(iter(block.values()), ())),
            max(CELLS_AT_ONCE // (len(block) or 1), 500),
        )
        for start in range(0, size, step):
            part = {name: _single(values[start : start + step]) for name, values in block.items()}
            tally.add(self._compared(part, tally.rows))

    def _cells(self, values: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each pair of a row of this column and an indexed cell that has its value."""
        rows = np.flatnonzero(self.known.holds(_words(values)))
        first, last = (self.values.searchsorted(values[rows], side) for side in ("left", "right"))
        rows = np.repeat(rows, last - first)
        return rows, np.repeat(first, last - first) + _ranks(rows)

    def _compared(self, block: dict[str, NDArray[np.float32]], before: int) -> Tally:
        tally = Tally(rows=len(next(iter(block.values()))), width=len(block))
        found = []
        for name, values in block.items():
            rows, cells = self._cells(values)
            if len(rows):
                chances = np.maximum(self.chance[cells], _chances(values, 0)[rows])
                pairs = rows * len(self.indexed) + self.row[cells]
                found.append((pairs, cells, chances, np.full(len(rows), identity.text_word(name))))
        if not found:
            return tally
        pairs, cells, chances, names = map(np.concatenate, zip(*found, strict=True))
        is_number = self.column[cells] == 0
        numbered = np.unique(pairs[is_number])
        tally.numbered = len(numbered)
        ordered = np.sort(pairs)
        several = HashSet([identity.mix(ordered[1:][np.diff(ordered) == 0].astype(np.uint64))])
        telling = chances * (before + tally.rows) * EXCESS < 1
        keep = np.flatnonzero(
            ~is_number & (telling | several.holds(identity.mix(pairs.astype(np.uint64))))
        )
        keep = keep[np.lexsort((chances[keep], pairs[keep]))]
        keep = keep[firsts(pairs[keep], self.families[self.column[cells[keep]]])]
        keep = keep[firsts(pairs[keep], np.abs(self.values[cells[keep]]).view(np.uint32))]
        same = keep[np.isin(pairs[keep], numbered) & self.with_number[self.column[cells[keep]]]]
        matches = [self._matches(pairs[k], cells[k], chances[k], names[k]) for k in (keep, same)]
        matches[1]["numbered"] = True
        matches[1]["values"] ^= matches[1]["row"].astype(np.uint64)
        tally.matches = np.concatenate(matches)
        return tally

    def _matches(
        self,
        pairs: NDArray[np.intp],
        cells: NDArray[np.intp],
        chances: Floats,
        names: identity.Hashes,
    ) -> NDArray[np.void]:
        """One record for each pair of rows, whose cells come with the rarest first."""
        starts = _starts(pairs)
        matches = np.zeros(len(starts), _MATCH)
        if not len(starts):
            return matches
        counts = np.diff(starts, append=len(pairs))
        # Two quantities may give a third, as pt and phi give px, so half of many are believed.
        believed = _ranks(pairs) < np.repeat(np.maximum(2, counts // 2), counts)
        logs = np.where(believed, np.log(np.minimum(chances * CORRELATION, 1)), 0)
        logs[starts] = np.log(chances[starts])
        matches["log_chance"] = np.add.reduceat(logs, starts)
        matches["row"] = self.row[cells[starts]]
        for key, places in {"first": starts, "second": starts + (counts > 1)}.items():
            matches[key] = self.column[cells[places]]
            matches["columns"] += identity.mix(names[places] ^ matches[key].astype(np.uint64))
            matches["values"] += _words(self.values[cells[places]])
        return matches

    def is_copied(self, tally: Tally) -> bool:
        """Whether more rows match, in the same columns, than chance explains."""
        found = tally.matches[firsts(tally.matches["columns"], tally.matches["values"])]
        hopeless = found["log_chance"] + np.log(max(tally.rows, 1) * EXCESS) > 0
        found = found[found["numbered"] | ~hopeless]
        found = found[np.lexsort((found["log_chance"], found["columns"], found["numbered"]))]
        kinds = found["columns"] + found["numbered"]
        for alike in np.split(found, _starts(kinds))[1:]:
            first, second = alike["first"][0], alike["second"][0]
            rows = np.count_nonzero(self.indexed[:, first] & self.indexed[:, second])
            pairs = tally.numbered if alike["numbered"][0] else rows * tally.rows
            seen = np.arange(1, len(alike) + 1)
            share = np.minimum(np.log(pairs / seen) + alike["log_chance"], 0)
            # Chernoff's bound on a Poisson tail, for each of the ways to pair the columns.
            tail = seen * (share + 1 - np.exp(share))
            ways = np.log(self.indexed.shape[1] * tally.width) * (1 if first == second else 2)
            if np.any((share < -np.log(EXCESS)) & (tail + ways < LOG_CHANCE)):
                return True
        return False
