"""Counting the events that blinded views share. Their hashes wait on disk."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from attobarn.analysis.data import arrays, formats
from attobarn.analysis.data.books.overlaps import FILE, Overlaps, Shown, Views
from attobarn.analysis.data.messages import WORK
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.repeats import AT_ONCE, SLICES, Spill
from attobarn.analysis.data.reading.serving import serve
from attobarn.files import save


def _keys(columns: list[str]) -> dict[str, str]:
    """A run and an event name the event, so the block matters only where there is no run."""
    keys = {identity.role(column) or column.casefold(): column for column in columns}
    is_spare = {"run", "event"} <= keys.keys()
    return {key: column for key, column in keys.items() if not (is_spare and key == "lumi")}


def _hashes(shown: Shown, root: Path) -> Iterator[Hashes]:
    for file, path in shown.files.items():
        with about(file):
            table = formats.open_table(file, root / path, shown.trees.get(file))
            own = _keys(table.columns) if table else {}
            ids = {
                key: column if table and column in table.columns else own.get(key, "")
                for key, column in _keys(shown.ids).items()
            }
            for chunk in table.chunks(set(ids.values())) if table and all(ids.values()) else ():
                known = ~np.any([arrays.missing(chunk[name]) for name in ids.values()], axis=0)
                yield identity.event_hashes(chunk, ids, numbered=False)[known]


def count(views: Views, root: Path) -> None:
    spills = {name: Spill(root / WORK / f"{n}.events") for n, name in enumerate(views.samples)}
    for name, spill in spills.items():
        spill.path.touch()
        for hashes in _hashes(views.samples[name], root):
            spill.add(hashes)
    keys = {name: (_keys(s.ids).keys(), s.numbering) for name, s in views.samples.items()}
    pairs = Counter({(a, b): 0 for a, b in combinations(spills, 2) if keys[a] == keys[b]})
    in_any, sizes, repeats = Counter[str](), Counter[str](), 0
    step = max(1, SLICES * AT_ONCE // max(1, sum(spill.count for spill in spills.values())))
    for first in range(0, SLICES, step):
        own = {n: np.unique(s.read(first, min(first + step, SLICES))) for n, s in spills.items()}
        values, counts = np.unique(np.concatenate(list(own.values())), return_counts=True)
        shared = {n: np.intersect1d(h, values[counts > 1], True) for n, h in own.items()}
        sizes.update({name: len(hashes) for name, hashes in own.items()})
        repeats += int(counts.sum()) - len(values)
        in_any.update({name: len(hashes) for name, hashes in shared.items()})
        pairs.update({(a, b): len(np.intersect1d(shared[a], shared[b], True)) for a, b in pairs})
    found = Overlaps(any=dict(in_any), together=sum(sizes[name] for name in +in_any) - repeats)
    for (a, b), events in pairs.items():
        found.pairs.setdefault(a, {})[b] = found.pairs.setdefault(b, {})[a] = events
    save(root / FILE, found)


if __name__ == "__main__":
    serve(Views, count)
