"""Friends: tables of other columns of the observed events, the hidden ones too."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from attobarn.analysis.data import arrays, formats
from attobarn.analysis.data.messages import Holder
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.identity import Hashes

FEWEST_EVENTS = 20


def _numbers(holder: Holder, root: Path, file: str, *, friend: bool = False) -> Iterator[Hashes]:
    """A file's event numbers. A friend has other columns too, unlike a list of events to veto."""
    with suppress(Exception):  # What is wrong with an observed file is told where it is blinded.
        if table := formats.open_table(file, root / holder.sources[file], holder.sample.tree):
            ids = identity.id_columns(table, None)
            if ids and not (friend and len(ids) == len(table.columns)):
                for chunk in table.chunks({ids["event"]}):
                    if arrays.kind(values := chunk[ids["event"]]) in ("int", "float"):
                        yield identity.words(values)


def friend_in(other: Holder, observed: Holder, root: Path) -> str | None:
    """The file that has a row for each observed event, by their numbers."""
    heads: dict[str, Hashes] = {}
    lengths: dict[str, int] = {}
    for file in other.sources:
        for numbers in _numbers(other, root, file, friend=True):
            heads.setdefault(file, np.unique(numbers[:1000]))
            lengths[file] = lengths.get(file, 0) + len(numbers)
    if not (heads := {file: head for file, head in heads.items() if len(head) >= FEWEST_EVENTS}):
        return None
    beside = {file: head + np.gcd.reduce(np.diff(head)) for file, head in heads.items()}
    wanted = np.unique(np.concatenate([*heads.values(), *beside.values()]))
    met, own = np.zeros(len(wanted), dtype=bool), dict.fromkeys(observed.sources, 0)
    for file in own:
        for numbers in _numbers(observed, root, file):
            met |= np.isin(wanted, numbers)
            own[file] += len(numbers)
    for file, head in heads.items():
        # Any two tables that count their events from one have numbers in common.
        is_sparse = np.isin(beside[file], wanted[met]).mean() < 0.5
        as_long = lengths[file] in (*own.values(), sum(own.values()))
        telling = is_sparse or (as_long and other.sample.kind == "aux")
        if telling and np.isin(head, wanted[met]).mean() > 0.9:
            return file
    return None
