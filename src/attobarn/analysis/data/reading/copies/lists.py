"""Lists of events, such as the candidates of a signal region, which name the hidden ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.copies import unpacking
from attobarn.analysis.data.reading.copies.observed import Observed, selected_chunks
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.regions import hiding

MOST_BYTES = 2**20
# Event numbers are sparse if they take up less than this share of their range.
SPARSE = 0.01
# Chance gives so large a share of hidden events to fewer than one list in a million.
SURPRISE = np.log(1e6)
_PICKED = re.compile(rb"(?m)^[ \t]*\d+:(?:\d+:)?(\d{1,18})(?![\w.:])")
_LARGE = re.compile(rb"(?<![\w.])-?\d{5,18}(?![\w.])")


@dataclass
class Listed:
    """Distinct numbers in a file. They are `named` if it says that they are those of events."""

    file: str
    numbers: Hashes
    named: bool


def _numbers(path: Path, *, simulated: bool) -> Iterator[tuple[Hashes, bool]]:
    for table in unpacking.tables(path):
        if ids := identity.id_columns(table, None):
            # Simulated events may share their numbers with observed ones.
            if not simulated or len(ids) == len(table.columns):
                columns = (chunk[ids["event"]] for chunk in table.chunks({ids["event"]}))
                yield np.concatenate([identity.words(values) for values in columns]), True
            return
    if b"\0" not in unpacking.head_of(path):
        picked = _PICKED.findall(text := path.read_bytes())
        if found := picked or _LARGE.findall(text):
            yield identity.words(ak.Array(np.array(list(map(int, found))))), bool(picked)


def read(file: str, path: Path, *, simulated: bool) -> list[Listed]:
    found = []
    with unpacking.as_far_as_readable():
        small = path.stat().st_size <= MOST_BYTES
        for numbers, named in _numbers(path, simulated=simulated) if small else ():
            steps = np.diff(distinct := np.unique(numbers))
            # A table that counts its own rows names no event.
            if len(steps) < 2 or steps.min() < steps.max():
                found.append(Listed(file, distinct, named))
    return found


def _events(observed: Observed, root: Path) -> Iterator[tuple[Hashes, arrays.Mask]]:
    """For each chunk, its rows' event numbers and which of them lie in a region."""
    for file, table in observed.tables.items():
        with about(file):
            if not (ids := identity.id_columns(table, observed.sample.event_id)):
                continue
            number, regions = (
                ids[identity.number_key(ids)],
                hiding.regions_of(observed.sample, root),
            )
            columns = {number}.union(*(region.columns(table) for region in regions))
            for chunk, selected in selected_chunks(table, columns, observed.sample):
                hidden = hiding.in_regions(regions, table, chunk)[0]
                yield identity.words(chunk[number])[selected], hidden[selected]


def _surprise(share: float, usual: float) -> float:
    """Chernoff's exponent, for each draw, of a share above the usual one."""
    pairs = ((share, usual), (1 - share, 1 - usual))
    return sum(p * float(np.log(p / q)) for p, q in pairs if p) if share > 2 * usual else 0


def of_hidden(lists: list[Listed], observed: Observed, root: Path) -> str | None:
    """The file that singles out hidden events, or has them all. A list to veto does neither."""
    if not (lists and observed.sample.region):
        return None
    wanted = np.unique(np.concatenate([each.numbers for each in lists]))
    met, met_hidden = np.zeros((2, len(wanted)), dtype=np.int64)
    rows, hidden_rows, ends = 0, 0, list[int]()
    for numbers, hidden in _events(observed, root):
        known = np.isin(numbers, wanted)
        np.add.at(met, wanted.searchsorted(numbers[known]), 1)
        np.add.at(met_hidden, wanted.searchsorted(numbers[known & hidden]), 1)
        rows, hidden_rows = rows + len(numbers), hidden_rows + int(hidden.sum())
        ends += [int(numbers.min()), int(numbers.max())] if len(numbers) else []
    if not hidden_rows:
        return None
    sparse = rows < SPARSE * (max(ends) - min(ends))
    for each in lists:
        places = wanted.searchsorted(each.numbers)
        every, hits = met[places], met_hidden[places]
        if not (hits.any() and (sparse or each.named)):
            continue
        surprise = np.count_nonzero(every) * _surprise(hits.sum() / every.sum(), hidden_rows / rows)
        mostly = 2 * np.count_nonzero(hits) >= len(places) or hits.sum() > 0.9 * hidden_rows
        if surprise > SURPRISE or (sparse and mostly):
            return each.file
    return None
