"""Building a view of a sample: the side that reads the data, inside the tools image.

A first pass over all files finds the events to hide, or the precision of the columns to scale. A
second writes the view, and a third reads the blinded view back for its profile. Each pass takes
several files at once. Memory holds one chunk for each process, and eight bytes for each hidden row.
"""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from attobarn.analysis.data import formats, parallel
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import ANSWER_MARK, PASS_FILE, Answer, Job, Pass, ViewReport
from attobarn.analysis.data.reading import identity, scaling
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.profiler import make_profile
from attobarn.analysis.data.reading.region import ExpressionRegion, FunctionRegion
from attobarn.analysis.data.samples import FRACTION, Scale, needs_copy
from attobarn.errors import UsageError


@contextmanager
def _about(file: str) -> Iterator[None]:
    """Name the file in any failure. Readers raise errors of every kind on a damaged one."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise UsageError(
            f"{file}: no view could be made of it ({type(error).__name__}: {reason}). "
            "Check that it is whole, and in the format that its name says."
        ) from error


def _few(files: list[str]) -> str:
    return ", ".join(files[:5]) + (f" and {len(files) - 5} more" if len(files) > 5 else "")


class Builder:
    """One view of one sample."""

    def __init__(self, job: Job, root: Path) -> None:
        self.job, self.root, self.sample = job, root, job.sample
        self.hides = job.sample.hides(job.view)
        self.report = ViewReport()
        self.tables: dict[str, Table] = {}
        self.ids: dict[str, dict[str, str]] = {}
        self.unnumbered: list[str] = []
        self.hidden = identity.HashSet([])
        self.grids: list[scaling.Grid] = []
        self.kept = hashlib.sha256()

    def build(self) -> ViewReport:
        self._tell(Pass(doing="opening"))
        self._open_all()
        if self.hides and (self.job.view == "partial" or self.sample.blind is not None):
            self._identify()
        if self.hides and isinstance(self.sample.blind, Scale):
            self._survey(self.sample.blind)
        if self.job.view == "blinded" and self.sample.region is not None:
            self._find_hidden(self.sample.region)
        self.report.kept = dict(zip(self.tables, self._each("writing", self._write), strict=True))
        if self.job.view == "blinded":
            shown = {f: self._shown(f) for f in self.job.sources if f not in self.report.withheld}
            work = self.root / self.job.output
            self._tell(Pass(doing="describing"))
            self.report.profile = make_profile(self.sample, shown, work, self.job.processes)
        return self.report

    def _tell(self, now: Pass) -> None:
        self._target(PASS_FILE).write_text(now.model_dump_json())

    def _each[Result](self, doing: str, work: Callable[[str], Result]) -> Iterator[Result]:
        self._tell(Pass(doing=doing, total=len(self.tables)))
        for done, (_, result) in enumerate(parallel.each(work, self.tables, self.job.processes), 1):
            self._tell(Pass(doing=doing, done=done, total=len(self.tables)))
            yield result

    def _copied(self, file: str) -> bool:
        return needs_copy(self.sample, self.job.view, file)

    def _source(self, file: str) -> Path:
        return self.root / self.job.sources[file]

    def _shown(self, file: str) -> Path:
        """The file that agents get."""
        return self._target(file) if self._copied(file) else self._source(file)

    def _target(self, file: str) -> Path:
        return self.root / self.job.output / file

    def _warn(self, text: str) -> None:
        self.report.warnings.append(f"Sample {self.job.name}: {text}")

    def _open(self, file: str) -> tuple[Table, list[str]] | None:
        """The file's table, and the columns that the view has of it."""
        try:
            with _about(file):
                if not (table := formats.open_table(file, self._source(file), self.sample.tree)):
                    return None
                table.hiding = self.hides
                copied = self._copied(file)
                return table, table.select(self.sample.columns) if copied else table.columns
        except UsageError:
            if self._copied(file):
                raise
            return None  # It is mounted as it is, and only goes without a description.

    def _open_all(self) -> None:
        whole = []
        for file, opened in parallel.each(self._open, self.job.sources, self.job.processes):
            if opened:
                table, self.report.columns[file] = opened
                if table.tree:
                    self.report.tree[file] = table.tree
                if self._copied(file):
                    self.tables[file] = table
            elif self.hides:
                self.report.withheld.append(file)
            elif self._copied(file):
                shutil.copyfile(self._source(file), self._target(file))
                whole.append(file)
        if self.report.withheld:
            self._warn(
                f"what cannot be filtered by event is left out of the {self.job.view} view, and "
                f"stays hidden until unblinding: {_few(self.report.withheld)}. Views are made of "
                "CSV, TSV, Parquet, LHE, ROOT files with a tree, and HDF5 files with a table."
            )
        if whole:
            self._warn(f"`columns:` and `preselect:` find no events to narrow in {_few(whole)}.")
        if self.hides and (more := [file for file in self.tables if self.tables[file].has_more]):
            narrowed = needs_copy(self.sample, "full", more[0])
            self._warn(
                f"only the events of {_few(more)} are in the {self.job.view} view. Any headers, "
                "histograms and other tables there cannot be filtered by event, and stay hidden"
                + ("." if narrowed else " until unblinding.")
            )

    def _identify(self) -> None:
        for file, table in self.tables.items():
            with _about(file):
                self.ids[file] = identity.id_columns(table, self.sample.event_id)
        numbered = {file: ids for file, ids in self.ids.items() if ids}
        if len({frozenset(ids) for ids in numbered.values()}) > 1:
            shapes = {
                frozenset(ids): f"{f} by {', '.join(ids.values())}" for f, ids in numbered.items()
            }
            raise UsageError(
                f"its files identify events differently ({'; '.join(shapes.values())}). "
                "List columns that all of them have under `event_id:`."
            )
        self.unnumbered = [file for file in self.ids if file not in numbered]
        for file in self.unnumbered:
            self.ids[file] = {name.casefold(): name for name in self.tables[file].content()}
        if self.unnumbered:
            self._warn(
                f"no event number was found in {_few(self.unnumbered)}, so each row "
                "counts as an event, known by its content. If an event can have several rows, "
                "list the columns that identify it under `event_id:`."
            )

    def _hashes(self, file: str, chunk: Chunk) -> Hashes:
        return identity.event_hashes(chunk, self.ids[file], numbered=file not in self.unnumbered)

    def _survey(self, blind: Scale) -> None:
        def survey(file: str) -> list[scaling.Grid]:
            table, grids = self.tables[file], [scaling.Grid(name) for name in blind.scale]
            with _about(file):
                columns = [table.find(name) for name in blind.scale]
                if len(set(columns)) < len(columns):
                    raise UsageError("`scale:` names a column twice. Remove one.")
                for chunk in table.chunks(columns):
                    for grid, column in zip(grids, columns, strict=True):
                        grid.survey(chunk[column])
            return grids

        self.grids = [scaling.Grid(name) for name in blind.scale]
        for grids in self._each("surveying", survey):
            for grid, found in zip(self.grids, grids, strict=True):
                grid.include(found)

    def _find_hidden(self, text: str) -> None:
        def search(file: str) -> tuple[list[Hashes], ExpressionRegion | None]:
            # A region is made anew for each file, so that nothing depends on which came before.
            table, region = self.tables[file], self._region(text)
            with _about(file):
                chunks = table.chunks(region.columns(table) | set(self.ids[file].values()))
                hashes = [self._hashes(file, c)[region.hidden(table, c)] for c in chunks]
            return hashes, region if isinstance(region, ExpressionRegion) else None

        found, seen = [], None
        for hashes, region in self._each("blinding", search):
            found += hashes
            if region:
                seen = seen or region
                seen.include(region)
        self.hidden = identity.HashSet(found)
        for warning in seen.warnings() if seen else ():
            self._warn(warning)

    def _region(self, text: str) -> ExpressionRegion | FunctionRegion:
        if self.sample.function and self.job.script:
            script = self.root / self.job.script
            return FunctionRegion(script, self.sample.function[1], self.sample.define)
        return ExpressionRegion(text, self.sample.define)

    def _write(self, file: str) -> str:
        self.kept = hashlib.sha256(repr([vars(grid) for grid in self.grids]).encode())
        with _about(file):
            self.tables[file].write(self._target(file), self.report.columns[file], self._rows(file))
        return self.kept.hexdigest()

    def _rows(self, file: str) -> Iterator[tuple[Chunk, Mask]]:
        table, sample = self.tables[file], self.sample
        needed = {*self.report.columns[file], *self.ids.get(file, {}).values()}
        needed |= {table.find(grid.name) for grid in self.grids}
        if sample.preselect is not None:
            needed |= columns_read(sample.preselect, sample.define, table)
        if self.hides and self.job.view == "blinded" and sample.blind is None:
            return
        for chunk in table.chunks(needed):
            keep = self._disguise(file, chunk) if self.hides else np.ones(chunk.size, dtype=bool)
            # The cut comes after the scaling, or its edge would move by the secret factor.
            if sample.preselect is not None:
                keep &= Evaluator(table, chunk, sample.define).condition(sample.preselect)
            yield chunk, keep

    def _disguise(self, file: str, chunk: Chunk) -> Mask:
        """Scale the chunk's columns, and return the rows that this view may show."""
        table, hashes = self.tables[file], self._hashes(file, chunk)
        for grid in self.grids:
            column = table.find(grid.name)
            key = np.uint64(self.job.noise_key) ^ identity.text_word(grid.name)
            chunk.replaced[column] = scaling.scaled(
                chunk[column], grid, self.job.factor, identity.mix(hashes ^ key), typed=table.typed
            )
        if self.job.view == "partial":
            shown: Mask = hashes < np.uint64(FRACTION["partial"] * 2**64)
        else:
            shown = ~self.hidden.holds(hashes)
        self.kept.update(hashes[shown].tobytes())
        return shown


def main() -> None:
    job = Job.model_validate_json(sys.stdin.buffer.read())
    try:
        answer = Answer(report=Builder(job, Path(sys.argv[1])).build())
    except UsageError as error:
        answer = Answer(error=str(error))
    except BrokenExecutor:
        sys.exit("one of its processes was killed, perhaps for lack of memory")
    print(f"\n{ANSWER_MARK}{answer.model_dump_json()}", flush=True)


if __name__ == "__main__":
    main()
