"""Building a view of a sample: the side that reads the data, inside the tools image.

Passes over all files settle what an event is, find the events to hide or the precision of the
columns to scale, write the view, and read the blinded view back for its profile. Each pass takes
several files at once. Memory holds one chunk for each process, and eight bytes for each hidden row.
"""

import hashlib
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from attobarn.analysis.data import formats, parallel
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import Job, Pass, ViewReport
from attobarn.analysis.data.reading import identity, skimming
from attobarn.analysis.data.reading.binned import views as binned
from attobarn.analysis.data.reading.books import tallies
from attobarn.analysis.data.reading.copies import strays, twins
from attobarn.analysis.data.reading.events import swapping
from attobarn.analysis.data.reading.events.identifying import Events
from attobarn.analysis.data.reading.events.renumbering import Renumbering
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.passes import Passes, about
from attobarn.analysis.data.reading.profiler import make_profile
from attobarn.analysis.data.reading.regions import hiding
from attobarn.analysis.data.reading.scaling.scaler import Scaler
from attobarn.analysis.data.reading.serving import serve
from attobarn.analysis.data.samples import FRACTION, Scale, needs_copy
from attobarn.errors import UsageError
from attobarn.files import few


class Builder:
    """One view of one sample."""

    def __init__(self, job: Job, root: Path) -> None:
        self.job, self.root, self.sample = job, root, job.sample
        self.hides = job.sample.hides(job.view)
        self.passes = Passes(job, root)
        self.report, self.tables = self.passes.report, self.passes.tables
        self.opened: dict[str, Table] = {}
        self.events = Events(self.passes)
        self.hidden = identity.HashSet([])
        self.scaler = Scaler(self.passes)
        self.kept = hashlib.sha256()
        self.mine = set(job.sources if job.only is None else job.only) - set(job.made)

    def build(self) -> ViewReport:
        self.passes.tell(Pass(doing="opening"))
        self._open_all()
        self.report.books = tallies.tallies(self.job, self.root)
        if self.sample.kind == "data":
            if self.job.view == "blinded" and not self.job.final:
                strays.refuse_simulation(self.opened, self.job.processes)
            self._identify()
            is_judged = not (self.job.final or self.sample.trust_blind or self.job.only)
            if self.hides and self.job.view == "blinded" and is_judged:
                swapping.refuse_swapped(self.events)
        self._refuse_twins()
        if self.hides and isinstance(self.sample.blind, Scale):
            self.scaler.survey(self.sample.blind, self.events)
        self._warn_of_more()
        self.renumbering = Renumbering(self.events)
        if self.job.view == "blinded" and self.sample.region is not None:
            self.hidden = hiding.hidden_events(self.passes, self.events.ids, self.events.hashes)
        kept = self.passes.each("writing", self._write)
        self.report.kept |= dict(zip(self.tables, kept, strict=True))
        if self.job.view == "blinded" and self.job.only is None:
            shown = {f: self._shown(f) for f in self.job.sources if f not in self.report.withheld}
            work = self.root / self.job.output
            self.passes.tell(Pass(doing="describing"))
            ids = {file: self.events.numbered(file) for file in self.events.ids}
            self.report.profile = make_profile(
                self.sample, shown, ids, self.report, work, self.job.processes
            )
        layouts = {tuple(names): file for file, names in reversed(self.report.columns.items())}
        self.report.columns = {file: list(names) for names, file in layouts.items()}
        return self.report

    def _refuse_twins(self) -> None:
        job = self.job
        if job.view != "blinded" or job.only is not None or (job.final and not job.new_files):
            return
        if self.sample.kind == "data":
            ranges = {file: (o.low, o.high) for file, o in self.events.census.orders.items()}
            twins.refuse(self.opened, ranges, job.processes)
        elif self.sample.kind == "mc":
            ends = {file: twins.ends(self._source(file)) for file in self.opened}
            twins.refuse(self.opened, ends, job.processes)

    def _copied(self, file: str) -> bool:
        if file in self.tables:
            return True
        return needs_copy(self.sample, self.job.view, formats.known_as(file, self._source(file)))

    def _source(self, file: str) -> Path:
        return self.root / self.job.sources[file]

    def _shown(self, file: str) -> Path:
        """The file that agents get."""
        if file in self.job.made:
            return self.root / self.job.made[file]
        return self._target(file) if self._copied(file) else self._source(file)

    def _target(self, file: str) -> Path:
        return self.root / self.job.output / file

    def _open(self, file: str) -> tuple[Table, list[str]] | None:
        """The file's table, and the columns that the view has of it."""
        try:
            with about(file):
                if not (table := formats.open_table(file, self._source(file), self.sample.tree)):
                    return None
                table.hiding, table.observed = self.hides, self.sample.kind == "data"
                table.threads = max(1, self.job.processes // max(1, len(self.mine)))
                if not self._copied(file):
                    return table, table.columns
                columns = table.select(tallies.kept_columns(self.sample, table))
                skim = self.job.skim
                return table, skimming.widened(skim, table, columns) if skim else columns
        except UsageError:
            if self._copied(file):
                raise
            return None  # It is mounted as it is, and only goes without a description.

    def _open_all(self) -> None:
        whole, share = [], parallel.Sharing()
        for file, opened in parallel.each(self._open, self.job.sources, self.job.processes):
            if opened:
                table = share.attributes(opened[0])
                self.report.columns[file] = share("shown", opened[1])
                self.opened[file] = table
                if table.tree:
                    self.report.tree[file] = table.tree
                if self._copied(file):
                    self.tables[file] = table
            elif self.hides or (self.sample.histograms and self._copied(file)):
                self.report.withheld.append(file)
            elif self._copied(file):
                shutil.copyfile(self._source(file), self._target(file))
                whole.append(file)
        binned.write_views(self.passes)
        if self.report.withheld:
            self.passes.warn(
                f"what cannot be filtered by event is left out of the {self.job.view} view, and "
                f"stays hidden until unblinding: {few(self.report.withheld)}. Views are made of "
                "CSV, TSV, Parquet, LHE, ROOT files with a tree or histograms, and HDF5 files "
                "with a table."
            )
        if whole:
            self.passes.warn(
                f"`columns:` and `preselect:` find no events to narrow in {few(whole)}."
            )

    def _warn_of_more(self) -> None:
        if self.sample.columns is None and (
            unread := {name: None for table in self.tables.values() for name in table.left_out}
        ):
            self.passes.warn(
                "its views lack the branches from which nothing can be read, event by event, "
                f"without the experiment's software: {', '.join(unread)}."
            )
        if self.hides and (more := [file for file in self.tables if self.tables[file].has_more]):
            narrowed = needs_copy(self.sample, "full", more[0]) or self.events.scope != "sample"
            self.passes.warn(
                f"only the events of {few(more)} are in the {self.job.view} view. Any headers, "
                "histograms and other tables there cannot be filtered by event, and stay hidden"
                + ("." if narrowed else " until unblinding.")
            )

    def _identify(self) -> None:
        """A view that hides nothing must still give restarting numbers as the others do."""
        if self.hides:
            self.events.identify()
            return
        self.events = Events(Passes(self.job, self.root, self.opened, self.report))
        try:
            self.events.identify()
        except UsageError as error:
            # The partial view cannot do without an identity, and by then models have been paid.
            if self.job.view == "blinded" and not self.job.final:
                raise
            self.passes.warn(str(error))
            self.events = Events(self.passes)
        if self.events.scope != "sample":
            for file, table in self.opened.items():
                with about(file):
                    self.report.columns[file] = table.select(
                        tallies.kept_columns(self.sample, table)
                    )
            self.tables.update(self.opened)

    def _write(self, file: str, table: Table) -> str:
        if file not in self.mine:
            return ""
        self.kept = hashlib.sha256((self.scaler.state + self.renumbering.state).encode())
        if cut := self.sample.preselect:
            # Otherwise a variation would differ from its sample by the cut as well.
            trees = filter(None, (each.tree for each in self.sample.variations.values()))
            table.cuts = dict.fromkeys(trees, partial(self._passing, cut))
        table.write(self._target(file), self.report.columns[file], self._rows(file))
        return self.kept.hexdigest()

    def _passing(self, cut: str, table: Table) -> Iterator[tuple[Chunk, Mask]]:
        for chunk in table.chunks(table.columns):
            yield chunk, Evaluator(table, chunk, self.sample.define).condition(cut)

    def _rows(self, file: str) -> Iterator[tuple[Chunk, Mask]]:
        table, sample = self.tables[file], self.sample
        needed = {*self.report.columns[file], *self.events.ids.get(file, {}).values()}
        needed |= self.scaler.columns(file)
        if sample.preselect is not None:
            needed |= columns_read(sample.preselect, sample.define, table)
        if certified := tallies.certified(sample, table, self.root):
            needed |= set(certified.columns)
        if self.hides and self.job.view == "blinded" and sample.blind is None:
            return
        renumber = self.renumbering.of(file) if self.report.renumbered else None
        for chunk in table.chunks(needed):
            keep = np.ones(chunk.size, dtype=bool)
            if self.hides or renumber:
                hashes = self.events.hashes(file, chunk)
            if self.hides:
                keep = self._disguise(file, chunk, hashes)
            # The cut comes after the scaling, or its edge would move by the secret factor.
            if sample.preselect is not None:
                keep &= Evaluator(table, chunk, sample.define).condition(sample.preselect)
            if certified:
                keep &= certified(chunk)
            if renumber:
                renumber(chunk, hashes)
            yield chunk, keep

    def _disguise(self, file: str, chunk: Chunk, hashes: Hashes) -> Mask:
        """Scale the chunk's columns, and return the rows that this view may show."""
        allowed = self.scaler.apply(file, chunk, hashes)
        if self.job.view == "partial":
            key = np.uint64(self.job.tenth_key)
            lots = identity.mix(hashes ^ key) if key else hashes
            shown: Mask = lots < np.uint64(FRACTION["partial"] * 2**64)
        else:
            shown = ~self.hidden.holds(hashes)
        shown &= allowed
        self.kept.update(hashes[shown].tobytes())
        return shown


if __name__ == "__main__":
    serve(Job, lambda job, root: Builder(job, root).build())
