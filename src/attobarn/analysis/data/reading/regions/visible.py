"""A few of the rows outside the regions, gathered while the files go by."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.identity import Hashes, HashSet
from attobarn.analysis.data.reading.regions import probes
from attobarn.analysis.data.reading.regions.probes import Rows

SAMPLE_ROWS = 2000
FILE_ROWS = 20
EXTREME_ROWS = 2
MOST_LABELS = 1000
# Files whose usual values differ by this power of ten may be in different units.
APART = 1.5


@dataclass
class Drawn:
    """Some rows, and the event of each."""

    rows: Rows
    events: Hashes

    def take(self, picks: NDArray[np.intp]) -> "Drawn":
        rows = {name: ak.to_packed(values[picks]) for name, values in self.rows.items()}
        return Drawn(rows, self.events[picks])

    @staticmethod
    def joined(pieces: list["Drawn"]) -> "Drawn":
        rows = {name: ak.concatenate([p.rows[name] for p in pieces]) for name in pieces[0].rows}
        return Drawn(rows, np.concatenate([piece.events for piece in pieces]))


def _lowest(values: NDArray[np.generic], among: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    return among if len(among) <= count else among[np.argpartition(values[among], count)[:count]]


def _fairly(drawn: Drawn, among: NDArray[np.intp], count: int) -> Drawn:
    picks = _lowest(drawn.events, among, count)
    return drawn.take(picks[np.argsort(drawn.events[picks], kind="stable")])


def _farthest(drawn: Drawn, among: NDArray[np.intp]) -> Drawn:
    picks = [among[:1]]
    for values in filter(probes.is_numeric, drawn.rows.values()):
        while values.ndim > 1:
            values = ak.fill_none(ak.max(values, axis=-1), 0)
        size = np.abs(probes.entries(values).astype(np.float64))
        real = among[(size[among] > 0) & ~probes.placeholders(size[among])]
        picks += [_lowest(size, real, EXTREME_ROWS), _lowest(-size, real, EXTREME_ROWS)]
    return drawn.take(np.unique(np.concatenate(picks)))


@dataclass
class Visible:
    """Of one file or several: rows drawn by their events' hashes, and those farthest out."""

    files: list[str]
    fair: Drawn
    extremes: Drawn
    labels: dict[str, set[str]] = field(default_factory=dict)

    @staticmethod
    def of(file: str, rows: Rows, events: Hashes, shown: Mask, count: int) -> "Visible":
        drawn, among = Drawn(rows, events), np.flatnonzero(shown)
        labels = {
            name: set(np.unique(probes.entries(values[shown]))[:MOST_LABELS].tolist())
            for name, values in rows.items()
            if arrays.kind(values) == "text"
        }
        return Visible([file], _fairly(drawn, among, count), _farthest(drawn, among), labels)

    @staticmethod
    def joined(pieces: list["Visible"], count: int = SAMPLE_ROWS) -> "Visible":
        fair = Drawn.joined([piece.fair for piece in pieces])
        extremes = Drawn.joined([piece.extremes for piece in pieces])
        labels = {
            name: set(sorted(set().union(*(p.labels[name] for p in pieces)))[:MOST_LABELS])
            for name in pieces[0].labels
        }
        return Visible(
            list(dict.fromkeys(file for piece in pieces for file in piece.files)),
            _fairly(fair, np.arange(len(fair.events)), count),
            _farthest(extremes, np.arange(len(extremes.events))),
            labels,
        )

    def without(self, hidden: HashSet) -> "Visible | None":
        """Less the rows that go with another row of their event. None if that is all."""
        fair, extremes = (
            each.take(np.flatnonzero(~hidden.holds(each.events)))
            for each in (self.fair, self.extremes)
        )
        if not len(fair.events):
            return None
        return Visible(self.files, fair, extremes if len(extremes.events) else fair, self.labels)

    @property
    def shape(self) -> frozenset[tuple[str, int, bool]]:
        """What pieces must share to be joined."""
        return frozenset(
            (name, values.ndim, arrays.kind(values) == "text")
            for name, values in self.fair.rows.items()
        )


def _scale(piece: Visible, name: str) -> float:
    values = piece.fair.rows[name]
    found = probes.measured(values) if probes.is_numeric(values) else ()
    return float(np.median(np.log10(np.abs(found)))) if len(found) else np.nan


def _split(pieces: list[Visible], name: str) -> list[list[Visible]]:
    scales = np.array([_scale(piece, name) for piece in pieces])
    if np.isnan(scales).all():
        return [pieces]
    scales[np.isnan(scales)] = np.nanmedian(scales)
    order = np.argsort(scales, kind="stable")
    cuts = np.flatnonzero(np.diff(scales[order]) > APART) + 1
    return [[pieces[place] for place in sorted(part)] for part in np.split(order, cuts)]


def by_unit(pieces: list[Visible]) -> Iterator[Visible]:
    """The files joined, but for those whose values are of another size, which stay apart."""
    alike: dict[object, list[Visible]] = {}
    for piece in pieces:
        alike.setdefault(piece.shape, []).append(piece)
    for same in alike.values():
        groups = [same]
        for name in same[0].fair.rows:
            if not identity.role(name):
                groups = [part for group in groups for part in _split(group, name)]
        yield from map(Visible.joined, groups)
