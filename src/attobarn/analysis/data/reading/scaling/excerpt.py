"""A random choice of a sample's rows, small enough to keep in memory and the same in every view."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading.identity import Hashes, mix, text_word
from attobarn.analysis.data.reading.scaling.followers import CATEGORIES
from attobarn.analysis.data.reading.values import Frame, Values, entries, joined, values_of

CELLS = 1_000_000
FEWEST_ROWS, MOST_ROWS = 1000, 20_000
_MEASURED = re.compile(r"\d+(?:[.,p]\d+|\s*[kMGT]eV)")
_TIME = re.compile(r"\d\d:\d\d:\d\d[.,]\d+")


def _code(text: str) -> float:
    return float(text_word(text) % np.uint64(2**40))


def _number(cell: object) -> float:
    try:
        return float(str(cell))
    except ValueError:
        return np.nan


def _from_text(column: ak.Array) -> tuple[Values, Counter[str] | None]:
    """One odd cell makes text of a column of numbers. Other text may name a category, or hold a
    whole number, and comes with the fractions and energies that it spells."""
    flat, counts = entries(column)
    cells = flat.to_list()
    numbers = np.array([_number(cell) for cell in cells])
    if 2 * np.isnan(numbers).sum() <= len(cells):
        return Values(numbers, counts), None
    texts = list(map(str, cells))
    longest = [max(re.findall(r"\d{1,15}", text), key=len, default="") for text in texts]
    numbers = np.array(
        list(map(_number, longest) if len(set(longest)) > CATEGORIES else map(_code, texts))
    )
    return Values(numbers, counts), Counter(_MEASURED.findall(_TIME.sub("", "|".join(texts))))


@dataclass
class Excerpt:
    """The rows of lowest `rank`, in that order.

    `origins` has a number for each row's file, and `records` are columns that hold several fields.
    `texts` has the numbers that each column of text spells.
    """

    rank: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    frame: Frame = field(default_factory=dict)
    origins: Floats = field(default_factory=lambda: np.zeros(0))
    records: set[str] = field(default_factory=set)
    texts: dict[str, Counter[str]] = field(default_factory=dict)
    rows: int = 0

    @property
    def spelling(self) -> set[str]:
        """The texts that spell measured values. Those of a label are few, and recur."""
        return {
            name
            for name, numbers in self.texts.items()
            if len(numbers) > min(CATEGORIES, numbers.total() / 2)
        }

    def _column(self, name: str, beside: Values) -> Values:
        if name in self.frame:
            return self.frame[name]
        if beside.counts is None:
            return Values(np.full(len(self.rank), np.nan))
        return Values(np.zeros(0), np.zeros(len(self.rank), np.int64))

    def include(self, other: "Excerpt", size: int) -> None:
        rank = np.concatenate([self.rank, other.rank])
        rows = np.argsort(rank, kind="stable")[:size]
        self.frame = {
            name: joined([self._column(name, some), other._column(name, some)]).take(rows)
            for name, some in (self.frame | other.frame).items()
        }
        self.rank, self.origins = rank[rows], np.append(self.origins, other.origins)[rows]
        self.records |= other.records
        for name, numbers in other.texts.items():
            self.texts.setdefault(name, Counter()).update(numbers)
        self.rows += other.rows


def excerpt_size(columns: int) -> int:
    return min(max(CELLS // max(columns, 1), FEWEST_ROWS), MOST_ROWS)


def read_excerpt(
    file: str,
    table: Table,
    columns: Mapping[str, str],
    numeric: Iterable[str],
    size: int,
    events: Callable[[Chunk], Hashes] | None,
    ids: Iterable[str],
) -> Excerpt:
    """`columns` has the table's own name for each. Those in `numeric` must hold numbers.

    Given the `events` of a chunk, which reads `ids`, the rows of an event have one rank.
    """
    excerpt = Excerpt()
    for chunk in table.chunks({*columns.values(), *ids}):
        for name in numeric:
            if arrays.kind(column := chunk[columns[name]]) not in ("int", "float"):
                raise arrays.not_numbers(f"column {name!r}", column, chunk.start)
        places = np.arange(excerpt.rows, excerpt.rows + chunk.size, dtype=np.uint64)
        rank = mix(events(chunk) if events else places + text_word(file))
        worst = excerpt.rank[-1] if len(excerpt.rank) == size else np.iinfo(np.uint64).max
        rows = np.flatnonzero(rank <= worst)
        rows = rows[np.argsort(rank[rows], kind="stable")[:size]]
        found = Excerpt(rank[rows], origins=np.full(len(rows), _code(file)), rows=chunk.size)
        for name, own in columns.items():
            if chunk[own].fields:
                found.records.add(name)
            elif arrays.kind(chunk[own]) in ("text", "other"):
                found.frame[name], spelled = _from_text(chunk[own][rows])
                if spelled is not None:
                    found.texts[name] = spelled
            else:
                found.frame[name] = values_of(chunk[own]).take(rows)
        excerpt.include(found, size)
    return excerpt
