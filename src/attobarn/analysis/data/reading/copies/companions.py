"""Files that repeat no observed value and still show the hidden events: friends and histograms."""

import re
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
    wanted = np.unique(np.concatenate(list(heads.values())))
    met, own = np.zeros(len(wanted), dtype=bool), dict.fromkeys(observed.sources, 0)
    for file in own:
        for numbers in _numbers(observed, root, file):
            met |= np.isin(wanted, numbers)
            own[file] += len(numbers)
    for file, head in heads.items():
        # Any two tables that count their events from one have numbers in common.
        is_sparse = np.median(np.diff(head)) > 2
        as_long = lengths[file] in (*own.values(), sum(own.values()))
        if np.isin(head, wanted[met]).mean() > 0.9 and (is_sparse or as_long):
            return file
    return None


def observed_histogram_in(other: Holder, root: Path) -> str | None:
    """`data_obs` is the name that Combine demands for the observed spectrum."""
    for file, source in other.sources.items():
        if formats.find(file) == "root":
            import uproot  # noqa: PLC0415

            with suppress(Exception), (root / source).open("rb") as raw, uproot.open(raw) as held:
                for key in held.keys(cycle=False, filter_classname="TH*"):
                    if re.search(r"(?<![a-z])data_?obs(?![a-z])", key.lower()):
                        return f"{key} in {file}"
    return None
