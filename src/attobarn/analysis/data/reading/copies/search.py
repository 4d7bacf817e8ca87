"""Inside the tools image: looking for observed events in all else that agents are given.

Memory holds a bounded draw of the observed rows, half of it for those in the blinded regions, and a
chunk of the file that is compared with them.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import formats, parallel
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import Holder, Search
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.copies import companions, matching, unpacking
from attobarn.analysis.data.reading.copies.matching import Block, Index, Tally
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.regions import hiding
from attobarn.analysis.data.reading.serving import serve
from attobarn.analysis.data.samples import Sample, Scale
from attobarn.errors import UsageError
from attobarn.files import sha256

MOST_COLUMNS = 32
MOST_ROWS = 25_000
INDEX_CELLS = 2_000_000
WIDE = 64
# A software folder may be as large as /cvmfs, so it is searched from its top down to these limits.
SOFTWARE_ENTRIES, SOFTWARE_BYTES = 20_000, 2**28
_DATA_FILE = re.compile(
    r"\.([ct]sv|txt|dat|jsonl?|root|parquet|pq|h5|hdf5?|lhe|np[yz]|pkl|feather|arrow|xlsx"
    r"|t?gz|bz2|xz|zst|lz4|zip|tar|bak)$",
    re.IGNORECASE,
)
_COUNTER = re.compile(r"id|num|index|idx|entry|row|seed|time|key|ev|bx|orbit", re.IGNORECASE)


def _numbers(chunk: Chunk, columns: list[str]) -> Block:
    return {k: v for c in columns for k, v in unpacking.as_numbers(c.casefold(), chunk[c]).items()}


def _chunks(table: Table, columns: set[str], sample: Sample | None) -> Iterator[tuple[Chunk, Mask]]:
    """Each chunk, and its rows that belong to the sample."""
    if not (sample and sample.preselect):
        yield from ((chunk, np.ones(chunk.size, dtype=bool)) for chunk in table.chunks(columns))
        return
    for chunk in table.chunks(columns | columns_read(sample.preselect, sample.define, table)):
        yield chunk, Evaluator(table, chunk, sample.define).condition(sample.preselect)


def _column(flat: str, table: Table) -> str | None:
    """The table's column that one of `as_numbers` came from."""
    fits = (c for c in table.columns if re.match(rf"{re.escape(c.casefold())}($|[.[])", flat))
    return max(fits, key=len, default=None)


@dataclass
class _Draw:
    """Of the files that have these columns, the rows with the lowest hashes, hidden and not."""

    columns: list[str]
    number: str | None
    files: dict[str, Table] = field(default_factory=dict)

    @staticmethod
    def suited_to(table: Table, sample: Sample, root: Path) -> "_Draw | None":
        chunks = table.chunks(table.columns)  # The file is open as long as this is held.
        if (chunk := next(chunks, None)) is None:
            return None
        read = hiding.in_regions(hiding.regions_of(sample, root), table, chunk)[1]
        blinded = [name for rows in read for name in rows]
        blinded += sample.blind.scale if isinstance(sample.blind, Scale) else ()
        wanted = {name.casefold() for name in blinded}
        ids = {name.casefold() for name in sample.event_id or ()}
        variety, whole = {}, set()
        for column in table.content():
            for name, values in _numbers(chunk, [column]).items():
                values = values[np.isfinite(values)][:2000]
                variety[name] = len(np.unique(values))
                if np.all(values == np.rint(values)):
                    whole.add(name)
        names = sorted(variety, key=lambda n: (n.partition("[")[0] not in wanted, -variety[n]))
        counters = [
            n
            for n in names
            if n in ids or (n in whole and (identity.role(n) or _COUNTER.search(n)))
        ]
        # Whole numbers are measurements only where a table shows that it stores them so.
        measured = [
            name
            for name in names
            if name not in counters
            and (name not in whole or name.partition("[")[0] in wanted or whole == set(names))
        ]
        number = max(counters, key=variety.__getitem__, default=None)
        return _Draw(measured[:MOST_COLUMNS], number) if measured else None

    def fits(self, table: Table) -> bool:
        return 2 * sum(bool(_column(name, table)) for name in self.columns) > len(self.columns)

    def _lowest(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        count = min(MOST_ROWS, INDEX_CELLS // (2 * matching.VERSIONS * len(self.columns)))
        hashes = np.zeros(len(rows), dtype=np.uint64)
        for values in rows.T:
            hashes = identity.mix(hashes ^ values.view(np.uint64))
        picks = (
            np.argpartition(hashes, count)[:count] if len(rows) > count else np.arange(len(rows))
        )
        return rows[picks[np.argsort(hashes[picks])]]

    def _of_file(self, sample: Sample, root: Path, file: str) -> list[NDArray[np.float64]]:
        table, names = self.files[file], [self.number or "", *self.columns]
        kept = [np.zeros((0, len(names)))] * 2
        with about(file):
            regions = hiding.regions_of(sample, root)
            columns = list(set(filter(None, (_column(name, table) for name in names))))
            needed = set(columns).union(*(each.columns(table) for each in regions))
            for chunk, selected in _chunks(table, needed, sample):
                block, hidden = (
                    _numbers(chunk, columns),
                    hiding.in_regions(regions, table, chunk)[0],
                )
                rows = np.stack([block.get(n, np.full(chunk.size, np.nan)) for n in names], axis=1)
                kept = [
                    self._lowest(np.concatenate([old, rows[selected & part]]))
                    for old, part in zip(kept, (hidden, ~hidden), strict=True)
                ]
        return kept

    def index(self, sample: Sample, root: Path, processes: int) -> Index:
        kept = [np.zeros((0, len(self.columns) + 1))] * 2
        for _, more in parallel.each(partial(self._of_file, sample, root), self.files, processes):
            kept = [self._lowest(np.concatenate(both)) for both in zip(kept, more, strict=True)]
        numbers, *columns = np.concatenate(kept).T
        return Index(dict(zip(self.columns, columns, strict=True)), numbers)


class Observed:
    """A sample that hides something, and the means to know its events again."""

    def __init__(self, name: str, holder: Holder, root: Path, processes: int) -> None:
        self.name, self.sample = name, holder.sample
        self.sizes: dict[int, list[Path]] = {}
        draws: list[_Draw] = []
        try:
            for file, source in holder.sources.items():
                self.sizes.setdefault((root / source).stat().st_size, []).append(root / source)
                with about(file):
                    if not (table := formats.open_table(file, root / source, self.sample.tree)):
                        continue
                    draw = next((each for each in draws if each.fits(table)), None)
                    if not draw and (draw := _Draw.suited_to(table, self.sample, root)):
                        draws.append(draw)
                    if draw:
                        draw.files[file] = table
            self.indices = [draw.index(self.sample, root, processes) for draw in draws]
        except UsageError as error:
            raise UsageError(f"Sample {name}: {error}") from None
        self.names = {name for draw in draws for name in (*draw.columns, draw.number) if name}

    def has_file(self, path: Path) -> bool:
        """For what has too few numbers to be known by them, such as a file of histograms."""
        twins = self.sizes.get(path.stat().st_size or -1, ())
        return any(sha256(path) == _digest(twin) for twin in twins)


_digest = cache(sha256)


def _copy_in(
    sources: dict[str, Path],
    sample: Sample | None,
    observed: Observed,
    work: Path,
    processes: int,
) -> str | None:
    """Where among these files there are observed events, if anywhere."""
    # The view of an observed sample has only its own tree, and of any sample only what it selects.
    tree = sample.tree if sample and sample.kind == "data" else None
    selects = any(each and (each.preselect or each.tree) for each in (sample, observed.sample))

    def read(viewed: bool, table: Table) -> Iterator[Block]:
        columns = table.content()
        if len(columns) > WIDE:
            named = set(filter(None, (_column(name, table) for name in observed.names)))
            columns = list(named) if len(named) > 3 else columns
        for chunk, selected in _chunks(table, set(columns), sample if viewed else None):
            yield {name: values[selected] for name, values in _numbers(chunk, columns).items()}

    def is_copied(tallies: list[Tally]) -> bool:
        return any(map(Index.is_copied, observed.indices, tallies))

    def search(file: str) -> str | list[Tally]:
        viewed, totals = bool(formats.find(file)), [Tally() for _ in observed.indices]
        if sample and sample.kind == "data" and sample.blind != "none" and not viewed:
            return totals  # It is withheld.
        for member, path in unpacking.unpacked(sources[file], work):
            tallies = [Tally() for _ in observed.indices]
            for block in unpacking.blocks(path, partial(read, viewed), tree):
                for index, tally in zip(observed.indices, tallies, strict=True):
                    index.compare(block, tally)
            if is_copied(tallies) or (not selects and observed.has_file(path)):
                return f"{member} in {file}" if member else file
            for total, tally in zip(totals, tallies, strict=True):
                total.add(tally)
        return totals

    totals = [Tally() for _ in observed.indices]
    for _, found in parallel.each(search, sources, processes):
        if isinstance(found, str):
            return found
        for total, tally in zip(totals, found, strict=True):
            total.add(tally)
    return "spread over its files" if is_copied(totals) else None


def _data_files(folder: Path) -> Iterator[Path]:
    def entries() -> Iterator[os.DirEntry[str]]:
        waiting = [str(folder)]
        for path in waiting:
            if os.access(path, os.R_OK | os.X_OK) and Path(path).is_dir():
                with os.scandir(path) as listing:
                    for entry in listing:
                        waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []
                        yield entry

    left = SOFTWARE_BYTES
    for entry in islice(entries(), SOFTWARE_ENTRIES):
        is_file = entry.is_file(follow_symlinks=False) and os.access(entry.path, os.R_OK)
        if left > 0 and is_file and _DATA_FILE.search(entry.name):
            left -= entry.stat().st_size
            yield Path(entry.path)


def _refuse_companions(name: str, observed: Holder, other: str, held: Holder, root: Path) -> None:
    if held.sample.kind == "aux" and (file := companions.friend_in(held, observed, root)):
        raise UsageError(
            f"Sample {other} has a row for each event of sample {name} ({file}), and agents would "
            "see the hidden ones too. Put those columns into the observed files, or leave the file "
            "out. If it belongs to a simulation, declare it with `kind: mc`."
        )
    if held.sample.kind != "data" and (where := companions.observed_histogram_in(held, root)):
        raise UsageError(
            f"Sample {other} holds a histogram of the observed data ({where}), which agents would "
            "see unblinded. Give a copy of the file without it."
        )


def refuse_copies(job: Search, root: Path) -> None:
    """UsageError if agents would be given events that a sample hides. It names no number."""
    software = {
        f"{known}/{path.relative_to(root / inside)}": path
        for known, inside in job.software.items()
        for path in _data_files(root / inside)
    }
    for name, holder in job.samples.items():
        suspects = {n: h for n, h in job.samples.items() if h.sample.exposes(holder.sample)}
        if not (suspects or (software and holder.sample.hides("blinded"))):
            continue
        observed = Observed(name, holder, root, job.processes)
        look = partial(_copy_in, observed=observed, work=root / job.work, processes=job.processes)
        for other, suspect in suspects.items():
            sources = {file: root / source for file, source in suspect.sources.items()}
            if where := look(sources, suspect.sample):
                cure = (
                    f"Let its `blind:` hide all that {name}'s does, or keep the two apart with "
                    "`preselect:`."
                    if suspect.sample.kind == "data"
                    else "Leave those events out of it, or declare them with `kind: data`."
                )
                raise UsageError(
                    f"Sample {other} holds the observed data of sample {name} ({where}), which "
                    f"agents would then see unblinded. {cure}"
                )
            _refuse_companions(name, holder, other, suspect, root)
        if where := look(software, None):
            raise UsageError(
                f"A software folder holds the observed data of sample {name} ({where}), which "
                "agents would then see unblinded. Move that file out of the folder."
            )


if __name__ == "__main__":
    serve(Search, refuse_copies)
