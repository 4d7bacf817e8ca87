"""Building a view of a sample: the side that reads the data, inside the tools image.

A first pass over all files finds the events to hide, or the precision of the columns to scale. A
second writes the view. Memory holds one chunk, and eight bytes for each hidden row.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from attobarn.analysis.data import formats, identity, scaling
from attobarn.analysis.data.expressions import Evaluator, columns_read
from attobarn.analysis.data.formats.base import Chunk, Mask, Table
from attobarn.analysis.data.identity import Hashes
from attobarn.analysis.data.job import ANSWER_MARK, Answer, Job, ViewReport
from attobarn.analysis.data.region import ExpressionRegion, FunctionRegion
from attobarn.analysis.data.samples import FRACTION, Scale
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


class Builder:
    """One view of one sample."""

    def __init__(self, job: Job, root: Path) -> None:
        self.job, self.root, self.sample = job, root, job.sample
        self.hides = job.sample.hides(job.view)
        self.report = ViewReport()
        self.tables: dict[str, Table] = {}
        self.ids: dict[str, dict[str, str]] = {}
        self.unnumbered: list[str] = []
        self.hidden: Hashes = np.zeros(0, dtype=np.uint64)
        self.grids: list[scaling.Grid] = []

    def build(self) -> ViewReport:
        for file in self.job.sources:
            self._open(file)
        if self.hides and (self.job.view == "partial" or self.sample.blind is not None):
            self._identify()
        if self.hides and isinstance(self.sample.blind, Scale):
            self._survey(self.sample.blind)
        if self.job.view == "blinded" and self.sample.region is not None:
            self._find_hidden(self.sample.region)
        for file, table in self.tables.items():
            with _about(file):
                table.write(self._target(file), self.report.columns[file], self._rows(file))
        return self.report

    def _target(self, file: str) -> Path:
        return self.root / self.job.output / file

    def _warn(self, text: str) -> None:
        self.report.warnings.append(f"Sample {self.job.name}: {text}")

    def _open(self, file: str) -> None:
        source = self.root / self.job.sources[file]
        copied = formats.needs_copy(self.sample, self.job.view, file)
        try:
            with _about(file):
                table = formats.open_table(file, source, self.sample.tree)
                if table:
                    columns = table.select(self.sample.columns) if copied else table.columns
        except UsageError:
            if copied:
                raise
            return  # It is mounted as it is, and only goes without a description.
        if table:
            self.report.columns[file] = columns
            if table.tree:
                self.report.tree[file] = table.tree
            if copied:
                self.tables[file] = table
        elif self.hides:
            self.report.withheld.append(file)
            self._warn(
                f"{file} cannot be filtered by event, so it is left out of the {self.job.view} "
                "view and stays hidden until phase 4c. Views are made of CSV, TSV, Parquet, and "
                "ROOT files with a tree."
            )
        elif copied:
            shutil.copyfile(source, self._target(file))
            self._warn(f"{file} holds no tree, so `columns:` and `preselect:` leave it as it is.")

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
                f"no event number was found in {', '.join(self.unnumbered[:5])}, so each row "
                "counts as an event, known by its content. If an event can have several rows, "
                "list the columns that identify it under `event_id:`."
            )

    def _hashes(self, file: str, chunk: Chunk) -> Hashes:
        return identity.event_hashes(chunk, self.ids[file], numbered=file not in self.unnumbered)

    def _survey(self, blind: Scale) -> None:
        self.grids = [scaling.Grid(name) for name in blind.scale]
        for file, table in self.tables.items():
            with _about(file):
                columns = [table.find(name) for name in blind.scale]
                if len(set(columns)) < len(columns):
                    raise UsageError("`scale:` names a column twice. Remove one.")
                for chunk in table.chunks(columns):
                    for grid, column in zip(self.grids, columns, strict=True):
                        grid.survey(chunk[column])

    def _find_hidden(self, text: str) -> None:
        region: ExpressionRegion | FunctionRegion
        if self.sample.function and self.job.script:
            script = self.root / self.job.script
            region = FunctionRegion(script, self.sample.function[1], self.sample.define)
        else:
            region = ExpressionRegion(text, self.sample.define)
        found = [self.hidden]
        for file, table in self.tables.items():
            with _about(file):
                for chunk in table.chunks(region.columns(table) | set(self.ids[file].values())):
                    found.append(self._hashes(file, chunk)[region.hidden(table, chunk)])
        self.hidden = np.concatenate(found)
        self.hidden.sort()
        for warning in region.warnings():
            self._warn(warning)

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
            return hashes < np.uint64(FRACTION["partial"] * 2**64)
        return ~_among(hashes, self.hidden)


def _among(hashes: Hashes, known: Hashes) -> Mask:
    """Which hashes are in the sorted array. They are looked up in order, for the cache's sake."""
    found = np.zeros(len(hashes), dtype=bool)
    if len(known):
        order = np.argsort(hashes)
        ordered = hashes[order]
        found[order] = known.take(np.searchsorted(known, ordered), mode="clip") == ordered
    return found


def main() -> None:
    job = Job.model_validate_json(sys.stdin.buffer.read())
    try:
        answer = Answer(report=Builder(job, Path(sys.argv[1])).build())
    except UsageError as error:
        answer = Answer(error=str(error))
    print(f"\n{ANSWER_MARK}{answer.model_dump_json()}", flush=True)


if __name__ == "__main__":
    main()
