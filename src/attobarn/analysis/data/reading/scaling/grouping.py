"""A table with a row for each particle, read as one with a row of lists for each event."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np

from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.scaling.kinematics import Particle
from attobarn.analysis.data.reading.values import Frame, Values

# An event's rows may lie anywhere, so they are sorted into piles on disk of about so many values.
PILE_CELLS = 4_000_000


def grouped(frame: Frame, events: Hashes, listed: Collection[str]) -> Frame:
    """The flat columns, in rising order of `events`. All but the `listed` have one value each."""
    order = np.argsort(events, kind="stable")
    _, starts, counts = np.unique(events[order], return_index=True, return_counts=True)
    return {
        name: Values(values.numbers[order], counts)
        if name in listed
        else Values(values.numbers[order[starts]])
        for name, values in frame.items()
        if values.counts is None
    }


def listed_columns(
    frame: Frame, events: Hashes, particles: list[Particle], declared: list[str]
) -> list[str]:
    """Those that differ between an event's rows. None if a row holds a pair or more already."""
    same, listed = events[1:] == events[:-1], []
    for name, values in frame.items():
        if values.counts is None:
            steps = np.abs(np.diff(values.numbers)[same])
            if (steps > 0).sum() > 0.05 * np.isfinite(steps).sum():
                listed.append(name)
    varying = [each for each in particles if each.label in listed]
    own = [each for each in varying if not each.inputs.isdisjoint(declared)] or varying
    return listed if len({each.key for each in own}) <= 1 else []


def piles(
    pieces: Iterable[tuple[Frame, Hashes]], names: list[str], rows: int, work: Path
) -> Iterator[tuple[Frame, Hashes]]:
    """The same rows, in pieces that hold whole events."""
    kind = np.dtype([("event", np.uint64), ("values", np.float64, (len(names),))])
    count = 1 + rows * len(names) // PILE_CELLS
    with tempfile.TemporaryDirectory(dir=work) as folder:
        for frame, events in pieces:
            block = np.zeros(len(events), kind)
            block["event"] = events
            for place, name in enumerate(names):
                is_flat = name in frame and frame[name].counts is None
                block["values"][:, place] = frame[name].numbers if is_flat else np.nan
            pile = events % np.uint64(count)
            order = np.argsort(pile, kind="stable")
            numbers, starts = np.unique(pile[order], return_index=True)
            for number, part in zip(numbers, np.split(block[order], starts[1:]), strict=False):
                with Path(folder, str(number)).open("ab") as stream:
                    part.tofile(stream)
        for path in sorted(Path(folder).iterdir()):
            block = np.fromfile(path, kind)
            yield dict(zip(names, map(Values, block["values"].T), strict=True)), block["event"]
