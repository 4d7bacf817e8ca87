"""Les Houches events in HDF5 (arXiv:2309.13154): each row of `events` points into `particles`."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats import base, datasets, lhe
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.errors import UsageError

SETUP = ("init", "procInfo", "version")
PROCESS_IDS = 3  # The later columns of procInfo are cross-sections, which tell of all events.


def load(path: Path, file: Any) -> Table | None:
    events, particles = datasets.labels(file["events"]), datasets.labels(file["particles"])
    if not (events and particles and {"start", "nparticles"} <= set(events[1])):
        return None
    return None if set(events[1]) & set(particles[1]) else LheH5Table(path, events[1], particles[1])


class LheH5Table(Table):
    has_more = True

    def __init__(self, path: Path, event: list[str], particle: list[str]) -> None:
        self.path, self.event, self.particle = path, event, particle
        # `start` is no column: its gaps would count the hidden events, so a view gets its own.
        self.columns = [name for name in event if name != "start"] + particle
        self.step = base.chunk_rows(2 * len(event), 4 * len(particle))

    def scalars(self, columns: list[str]) -> list[str]:
        return [name for name in columns if name in self.event and name != "nparticles"]

    def writable(self, columns: list[str]) -> list[str]:
        return lhe.refuse_fewer(self, columns)

    def _chunk(self, events: NDArray[Any], dataset: Any) -> Chunk:
        starts, counts = (
            events[:, self.event.index(name)].astype(np.int64) for name in ("start", "nparticles")
        )
        ends = starts + counts
        if min(starts[0], counts.min(), len(dataset) - ends[-1]) < 0 or any(starts[1:] < ends[:-1]):
            raise UsageError("its events do not point to their own particles, in order.")
        block = datasets.decode(dataset[starts[0] : ends[-1]]).layout
        offsets = (ak.index.Index64(edges - starts[0]) for edges in (starts, ends))
        particles = ak.Array(ak.contents.ListArray(*offsets, block))

        def stored(name: str) -> ak.Array:
            if name in self.event:
                return datasets.decode(events[:, self.event.index(name)])
            return ak.to_packed(particles[:, :, self.particle.index(name)])

        return Chunk(len(events), stored, lambda array: array)

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        with datasets.open_file(self.path) as file:
            for start in range(0, len(file["events"]), self.step):
                yield self._chunk(file["events"][start : start + self.step], file["particles"])

    def _begin(self, file: Any, *, empty: bool) -> None:
        with datasets.open_file(self.path) as source:
            for key in ("events", "particles"):
                if empty:  # pylhe cannot read an empty dataset that could grow.
                    file[key] = source[key][:0]
                else:
                    datasets.create(file, key, source[key].dtype, source[key].shape[1:])
            for key in filter(source.__contains__, SETUP):
                values = source[key][()]
                if self.hiding and key == "procInfo":
                    values[..., PROCESS_IDS:] = 0
                file[key] = values
            for key, dataset in file.items():
                for name in {*datasets.NAME_ATTRIBUTES, key} & set(source[key].attrs):
                    dataset.attrs[name] = source[key].attrs[name]
            if self.keeps_all:
                datasets.copy_rest(source, file, ())

    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        pieces = (
            ak.to_packed(ak.zip({name: chunk[name] for name in columns}, depth_limit=1)[keep])
            for chunk, keep in rows
        )
        with datasets.open_file(target, "w") as file:
            batches = base.rebatch(pieces, self.step, ak.concatenate)
            first = list(islice(batches, 1))
            self._begin(file, empty=not first)
            for batch in chain(first, batches):
                flat = {name: ak.to_numpy(ak.flatten(batch[name], axis=None)) for name in columns}
                counts = ak.to_numpy(ak.num(batch[self.particle[0]]))
                flat["start"] = len(file["particles"]) + np.cumsum(counts) - counts
                for key, names in (("events", self.event), ("particles", self.particle)):
                    datasets.append(file[key], np.column_stack([flat[name] for name in names]))
