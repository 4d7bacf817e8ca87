"""Histograms in a file of any kind, and whether the observed events filled one.

Two independent samples differ in each bin by their Poisson fluctuations. A histogram that follows
the observed counts more closely than that shares their events. After hard cuts that no longer
shows, so bins of a blinded quantity that may have been made of those events are doubted too.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from attobarn.analysis.data import parallel
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading import bins, identity, naming
from attobarn.analysis.data.reading.copies import unpacking
from attobarn.analysis.data.reading.copies.observed import Observed
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.scatter import LOG_CHANCE, scatters

# A table of bins is no larger than this.
MOST_BYTES = 2**20
UNITS = np.array([1, 1e3, 1e-3])
# The observed files are counted in up to this many groups, since a histogram may be of a channel.
MOST_GROUPS, GROUP_EDGES = 16, 100_000
# What corrections are binned in.
_OTHER_AXES = {"pt", "et", "eta", "abseta", "phi", "npv", "nvtx", "rho", "run"}


@dataclass
class Histogram:
    file: str
    name: str
    contents: Floats
    edges: Floats | None = None
    axis: str = ""

    @property
    def called(self) -> str:
        return f"{PurePosixPath(self.file).name} {self.name}"

    @property
    def is_named_observed(self) -> bool:
        """`data_obs` is the name that Combine demands. Others tell only of whole numbers."""
        if re.search(r"\bdata ?obs\b", naming.words(self.name)):
            return True
        whole, own = self.called, self.name.rpartition("/")[2]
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
                        title = str(axis.member("fTitle"))
                        self.whole.append(Histogram(self.file, name, contents, axis.edges(), title))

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
        named = [item for block in unpacking.blocks(path, read) for item in block.items()]
        yield from named
        known = {values.astype(np.float32).tobytes() for _, values in named}
        # The edges may be part of a text, such as "(120, 125]".
        for block in () if b"\0" in head else unpacking.loose(path):
            for name, values in block.items():
                if values.astype(np.float32).tobytes() not in known:
                    yield f"column {int(name) + 1}", values

    def histograms(self) -> Iterator[Histogram]:
        yield from self.whole
        axes: dict[int, dict[bytes, tuple[str, Floats, list[slice]]]] = {}
        for name, values in reversed(self.columns):
            if stretches := list(bins.axes(values)):
                axes.setdefault(len(values), {})[values.tobytes()] = name, values, stretches
        for name, values in self.columns:
            if "observations" in name.split("/"):  # pyhf keeps no edges.
                yield Histogram(self.file, name, values)
            for title, axis, _ in axes.get(len(values) + 1, {}).values():
                yield Histogram(self.file, name, values, axis, title)
            for title, axis, stretches in axes.get(len(values), {}).values():
                for rows in () if np.array_equal(axis, values) else stretches:
                    for edges in _edges(axis[rows]):
                        yield Histogram(self.file, name, values[rows], edges, title)


def log_chance(contents: Floats, counts: Floats) -> float:
    """That a sample of other events is as like one of these rows of observed counts."""
    counts = counts[np.count_nonzero(counts, axis=1) >= bins.FEWEST]
    totals, is_whole = counts.sum(axis=1, keepdims=True), bins.are_counts(contents)
    scaled = contents * totals / contents.sum()
    # Normalised contents have no fluctuations of their own, and must be in exact proportion.
    same = np.all(np.abs(scaled - counts) <= 1e-3 * counts, axis=1) & (np.ptp(counts, axis=1) > 1)
    best = np.min(-0.5 * np.log1p(4 * np.pi * counts[same]).sum(axis=1), initial=0)
    if is_whole and len(counts):
        both = contents + counts
        share, rest = (each / (contents.sum() + totals) for each in (contents.sum(), totals))
        spread, filled = np.where(both > 0, both * share * rest, np.inf), (both > 0).sum(1)

        def misfit(to: Floats) -> Floats:
            # Whole numbers cannot agree more closely than their rounding.
            squares = np.square(contents * rest - to * share) + 1 / 12
            found: Floats = (squares / spread).sum(axis=1) / filled
            return found

        padded = np.pad(counts, [(0, 0), (1, 1)], mode="edge")
        ratio, smoothed = misfit(counts), misfit((padded[:, 2:] + padded[:, :-2]) / 2)
        # Chernoff's bound on a small chi-square. A smooth curve has one too, with any neighbours.
        logs = (filled - 1) / 2 * (1 - ratio + np.log(ratio))
        best = np.min(logs[(ratio < 0.5) & (ratio < smoothed / 1.5)], initial=best)
    return float(best)


def _unsummed(found: list[Histogram]) -> Iterator[Histogram]:
    """Each, and also the steps of whole numbers that may be a running sum from the right."""
    for each in found:
        yield each
        if bins.are_counts(each.contents) and np.all(np.diff(each.contents) <= 0):
            yield replace(each, contents=-np.diff(each.contents, append=each.contents[-1]))


def _below(observed: Observed, places: Floats, processes: int) -> dict[str, Floats]:
    """For each quantity and each group of files, how many values lie below each place."""
    tables = observed.tables
    groups = max(1, min(MOST_GROUPS, len(tables), GROUP_EDGES // len(places)))

    def count(file: str) -> dict[str, Floats]:
        below: dict[str, Floats] = {}
        with about(file):
            for chunk in observed.quantities(file, tables[file]):
                for name, values in {name.casefold(): v for name, v in chunk.items()}.items():
                    more = np.sort(values).searchsorted(places).astype(np.float64)
                    below[name] = below.get(name, 0) + more
        return below

    sums: dict[str, Floats] = {}
    for number, (_, below) in enumerate(parallel.each(count, tables, processes)):
        for name, more in below.items():
            if name not in sums:
                sums[name] = np.zeros((groups, len(places)))
            sums[name][number * groups // len(tables)] += more
    return sums


def _is_filled_by(contents: Floats, parts: Floats, trials: float) -> bool:
    """Whether one of the quantities filled it, in all groups of files or in some."""
    if not np.all((contents >= 0) & np.isfinite(contents)):
        return False
    within = np.all(parts <= contents, axis=2, keepdims=True)
    counts = np.concatenate([parts.sum(axis=1), (parts * within).sum(axis=1)])
    if parts.shape[1] > 1 and not bins.are_counts(contents):
        # A scaled histogram does not tell by its size which files may be in it.
        counts = np.concatenate([counts, parts.reshape(-1, parts.shape[-1])])
    return log_chance(contents, counts) + trials < LOG_CHANCE


def _looks_compared(contents: Floats) -> bool:
    """Ratios lie about one, and pulls and differences about zero."""
    known = contents[np.isfinite(contents) & (contents != 0)]
    low, high = np.quantile(known, [0.25, 0.75]) if len(known) else (0, 0)
    return bool(low < 0 < high or (0.5 < low < 1.2 and 0.8 < high < 2)) and not bins.are_counts(
        contents
    )


def _doubt(each: Histogram, blinded: Floats, observed: Observed) -> str | None:
    """`blinded` has the observed counts in its bins, of each quantity that the regions name."""
    said = set(naming.words(f"{each.name} {each.axis}").split())
    own = set(naming.words(" ".join(observed.blinded)).split())
    if not len(blinded) or (said & _OTHER_AXES - own and not said & own):
        return None
    # It is another column of edges, or one of events.
    if np.all(np.diff(each.contents) >= 0) or each.name.casefold() in observed.names:
        return None
    if naming.says_compared(each.called):
        return "bins that are named as a comparison with"
    if naming.says_simulated(each.called) or naming.is_correction(each.called):
        return None
    if _looks_compared(each.contents) and (said & own or np.median(blinded, axis=1).any()):
        return "ratios or differences in bins of a blinded quantity, which may be those of"
    fits = bins.are_counts(each.contents) and np.all(each.contents <= blinded, axis=1).any()
    return "counts that no name calls simulated, and that may be a selection of" if fits else None


def of_observed(
    found: list[Histogram], observed: Observed, processes: int
) -> Iterator[tuple[Histogram, str]]:
    """Those that were made of the observed events, then those that may be, each with what it is."""
    usable = [
        (each, each.edges)
        for each in _unsummed(found)
        if each.edges is not None and np.count_nonzero(each.contents) >= bins.FEWEST
    ]
    if not (usable and observed.tables):
        return
    places = np.unique(np.outer(UNITS, np.unique(np.concatenate([edges for _, edges in usable]))))
    if not (sums := _below(observed, places, processes)):
        return
    stacked, last, trials = np.stack(list(sums.values())), np.zeros(0), np.log(len(usable))
    named = np.tile(np.isin(list(sums), [n.casefold() for n in observed.blinded]), len(UNITS))
    doubts = []
    for each, edges in sorted(usable, key=lambda pair: pair[1].tobytes()):
        if not np.array_equal(edges, last):
            last = edges
            at = places.searchsorted(np.outer(UNITS, edges))
            parts = np.concatenate([np.diff(stacked[:, :, unit]) for unit in at])
            filled = np.count_nonzero(parts.sum(axis=1), axis=1) >= bins.FEWEST
            parts, blinded = parts[filled], parts[filled & named].sum(axis=1)
            rests = scatters(parts.sum(axis=1), parts.sum(axis=1), edges)
        if _is_filled_by(each.contents, parts, trials):
            yield each, "a histogram of"
        elif any(rest.log_chance(each.contents) + trials < LOG_CHANCE for rest in rests):
            yield each, "bins that rise and fall with"
        elif doubt := _doubt(each, blinded, observed):
            doubts.append((each, doubt))
    yield from doubts
