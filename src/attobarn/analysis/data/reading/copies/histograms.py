"""Histograms in a file of any kind, and whether the observed events filled one.

Two independent samples differ in each bin by their Poisson fluctuations. A histogram that follows
the observed counts more closely than that shares their events.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from attobarn.analysis.data import parallel
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading import bins, identity, naming
from attobarn.analysis.data.reading.copies import unpacking
from attobarn.analysis.data.reading.passes import about

# A table of bins is no larger than this.
MOST_BYTES = 2**20
UNITS = np.array([1, 1e3, 1e-3])
# The observed files are counted in up to this many groups, since a histogram may be of a channel.
MOST_GROUPS, GROUP_EDGES = 16, 100_000
# The log of a chance that no honest file reaches, if it has one histogram.
LOG_CHANCE = -10


@dataclass
class Histogram:
    file: str
    name: str
    contents: Floats
    edges: Floats | None = None

    @property
    def is_named_observed(self) -> bool:
        """`data_obs` is the name that Combine demands. Others tell only of whole numbers."""
        if re.search(r"\bdata ?obs\b", naming.words(self.name)):
            return True
        whole = f"{PurePosixPath(self.file).name} {self.name}"
        own = self.name.rpartition("/")[2]
        named = naming.says_observed(own) or naming.says_observed(whole)
        return named and not naming.is_condition(whole) and bins.are_counts(self.contents)


def _lists(node: object, name: str) -> Iterator[tuple[str, Floats]]:
    if isinstance(node, dict):
        for key, inner in node.items():
            # In pyhf and ROOT's JSON, any list of numbers is called so.
            yield from _lists(inner, name if key == "data" and name else f"{name}/{key}".strip("/"))
    elif isinstance(node, list) and all(isinstance(each, int | float) for each in node):
        yield name, np.array(node, dtype=np.float64)
    elif isinstance(node, list):
        for inner in node:
            yield from _lists(inner, name)


def _edges(axis: Floats) -> list[Floats]:
    """The bins' places may be their lower edges, their upper edges or their centres."""
    wide = np.concatenate([[2 * axis[0] - axis[1]], axis, [2 * axis[-1] - axis[-2]]])
    return [wide[1:], wide[:-1], (wide[1:] + wide[:-1]) / 2]


class Finder:
    """The histograms of one file, whose edges and contents may lie in different members."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.whole: list[Histogram] = []
        self.columns: list[tuple[str, Floats]] = []

    def read(self, member: str, path: Path) -> None:
        head = unpacking.head_of(path)
        with unpacking.as_far_as_readable():
            if head.startswith(b"root"):
                self._read_root(member, path)
            elif path.stat().st_size <= MOST_BYTES:
                self.columns += [
                    (f"{member} {name}".strip(), values)
                    for name, values in self._columns(path, head)
                    if bins.FEWEST <= len(values) <= bins.MOST
                ]

    def _read_root(self, member: str, path: Path) -> None:
        import uproot  # noqa: PLC0415

        with path.open("rb") as stream, uproot.open(stream) as file:
            for key in file.keys(cycle=False, filter_classname="TH[123]*"):
                with unpacking.as_far_as_readable():
                    held, name = file[key], f"{member} {key}".strip()
                    values = held.values().astype(np.float64)
                    for place, axis in enumerate(held.axes):
                        contents = np.moveaxis(values, place, 0).reshape(len(axis), -1).sum(axis=1)
                        self.whole.append(Histogram(self.file, name, contents, axis.edges()))

    @staticmethod
    def _columns(path: Path, head: bytes) -> Iterator[tuple[str, Floats]]:
        def read(table: Table) -> Iterator[dict[str, Floats]]:
            columns = table.content()
            for chunk in table.chunks(columns) if len(columns) <= bins.MOST_COLUMNS else ():
                yield unpacking.numbers(chunk, columns)

        if head.lstrip().startswith((b"{", b"[")):
            yield from _lists(json.loads(path.read_bytes()), "")
            return
        if any(identity.id_columns(table, None) for table in unpacking.tables(path)):
            return  # Its rows are events.
        for block in unpacking.blocks(path, read):
            yield from block.items()
        # The edges may be part of a text, such as "(120, 125]".
        for block in () if b"\0" in head else unpacking.loose(path):
            yield from ((f"column {int(name) + 1}", values) for name, values in block.items())

    def histograms(self) -> Iterator[Histogram]:
        yield from self.whole
        axes: dict[int, dict[bytes, tuple[Floats, list[slice]]]] = {}
        for _, values in self.columns:
            if stretches := list(bins.axes(values)):
                axes.setdefault(len(values), {})[values.tobytes()] = values, stretches
        for name, values in self.columns:
            if "observations" in name.split("/"):  # pyhf keeps no edges.
                yield Histogram(self.file, name, values)
            for axis, _ in axes.get(len(values) + 1, {}).values():
                yield Histogram(self.file, name, values, axis)
            for axis, stretches in axes.get(len(values), {}).values():
                for rows in () if np.array_equal(axis, values) else stretches:
                    for edges in _edges(axis[rows]):
                        yield Histogram(self.file, name, values[rows], edges)


def _log_chance(contents: Floats, counts: Floats) -> float:
    """That a sample of other events is as like one of these rows of observed counts."""
    counts = counts[np.count_nonzero(counts, axis=1) >= bins.FEWEST]
    totals, is_whole = counts.sum(axis=1, keepdims=True), bins.are_counts(contents)
    scaled = contents * totals / contents.sum()
    # Normalised contents have no fluctuations of their own, and must be in exact proportion.
    same = np.all(np.abs(scaled - counts) <= 1e-3 * counts, axis=1) & (np.ptp(counts, axis=1) > 1)
    best = np.min(-0.5 * np.log1p(4 * np.pi * counts[same]).sum(axis=1), initial=0)
    if is_whole and len(counts):
        both = contents + counts
        share = contents.sum() / (contents.sum() + totals)
        spread, filled = np.where(both > 0, both * share * (1 - share), np.inf), (both > 0).sum(1)

        def misfit(to: Floats) -> Floats:
            # Whole numbers cannot agree more closely than their rounding.
            squares = np.square(contents * (1 - share) - to * share) + 1 / 12
            found: Floats = (squares / spread).sum(axis=1) / filled
            return found

        padded = np.pad(counts, [(0, 0), (1, 1)], mode="edge")
        ratio, smoothed = misfit(counts), misfit((padded[:, 2:] + padded[:, :-2]) / 2)
        # Chernoff's bound on a small chi-square. A smooth curve has one too, with any neighbours.
        logs = (filled - 1) / 2 * (1 - ratio + np.log(ratio))
        best = np.min(logs[(ratio < 0.5) & (ratio < smoothed / 1.5)], initial=best)
    return float(best)


def of_observed(
    found: list[Histogram],
    tables: dict[str, Table],
    quantities: Callable[[str, Table], Iterator[dict[str, Floats]]],
    processes: int,
) -> Histogram | None:
    """The first that one of the quantities filled, in all of these files or in some."""
    usable = [
        (each, each.edges)
        for each in found
        if each.edges is not None
        and np.all((each.contents >= 0) & np.isfinite(each.contents))
        and np.count_nonzero(each.contents) >= bins.FEWEST
    ]
    if not (usable and tables):
        return None
    places = np.unique(np.outer(UNITS, np.unique(np.concatenate([edges for _, edges in usable]))))
    groups = max(1, min(MOST_GROUPS, len(tables), GROUP_EDGES // len(places)))

    def count(file: str) -> dict[str, Floats]:
        below: dict[str, Floats] = {}
        with about(file):
            for chunk in quantities(file, tables[file]):
                for name, values in chunk.items():
                    more = np.sort(values).searchsorted(places).astype(np.float64)
                    below[name.casefold()] = below.get(name.casefold(), 0) + more
        return below

    sums: dict[str, Floats] = {}
    for number, (_, below) in enumerate(parallel.each(count, tables, processes)):
        for name, more in below.items():
            if name not in sums:
                sums[name] = np.zeros((groups, len(places)))
            sums[name][number * groups // len(tables)] += more
    if not sums:
        return None
    stacked, last = np.stack(list(sums.values())), np.zeros(0)
    for each, edges in sorted(usable, key=lambda pair: pair[1].tobytes()):
        if not np.array_equal(edges, last):
            last = edges
            at = places.searchsorted(np.outer(UNITS, edges))
            parts = np.concatenate([np.diff(stacked[:, :, unit]) for unit in at])
            parts = parts[np.count_nonzero(parts.sum(axis=1), axis=1) >= bins.FEWEST]
        within = np.all(parts <= each.contents, axis=2, keepdims=True)
        counts = np.concatenate([parts.sum(axis=1), (parts * within).sum(axis=1)])
        if groups > 1 and not bins.are_counts(each.contents):
            # A scaled histogram does not tell by its size which files may be in it.
            counts = np.concatenate([counts, parts.reshape(-1, parts.shape[-1])])
        if _log_chance(each.contents, counts) + np.log(len(usable)) < LOG_CHANCE:
            return each
    return None
