"""Passes over the tables of one sample, several files at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.analysis.data import parallel
from attobarn.analysis.data.formats.base import NoColumnError, Table
from attobarn.analysis.data.messages import PASS_FILE, Job, Pass, ViewReport
from attobarn.analysis.data.reading.calling import without_values
from attobarn.errors import UsageError


@contextmanager
def about(file: str) -> Iterator[None]:
    """Name the file in any failure. Readers raise errors of every kind on a damaged one."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    except Exception as error:
        raise UsageError(
            f"{file}: no view could be made of it ({without_values(error)}). Check that it is "
            "whole, in the format that its name says, and has numbers where they belong."
        ) from None


@dataclass
class Passes:
    """`tables` are those of the files that the view holds a copy of."""

    job: Job
    root: Path
    tables: dict[str, Table] = field(default_factory=dict)
    report: ViewReport = field(default_factory=ViewReport)

    def tell(self, now: Pass) -> None:
        (self.root / self.job.output / PASS_FILE).write_text(now.model_dump_json())

    def warn(self, text: str) -> None:
        self.report.warnings.append(f"Sample {self.job.name}: {text}")

    @contextmanager
    def about(self, file: str) -> Iterator[None]:
        """As `about`, with the cure for a column that only other files have."""
        with about(file):
            try:
                yield
            except NoColumnError as error:
                having = [
                    name for name, table in self.tables.items() if error.name in table.columns
                ]
                if not having:
                    raise
                raise UsageError(
                    f"{str(error).rstrip('.')}. {having[0]} has it, but the files of a sample are "
                    "not joined, and each needs every column that the settings name. If they "
                    "describe the same events, merge them into one table by the event's number, "
                    "as `muons.merge(events, on=['run', 'event'])` does in pandas. Otherwise give "
                    "the column one name in all files, or make them separate samples."
                ) from None

    def each[Result](self, doing: str, work: Callable[[str, Table], Result]) -> Iterator[Result]:
        """What `work` gives for each file, in order. It may run in another process."""

        def named(file: str) -> Result:
            with self.about(file):
                return work(file, self.tables[file])

        self.tell(Pass(doing=doing, total=len(self.tables)))
        results = parallel.each(named, self.tables, self.job.processes)
        for done, (_, result) in enumerate(results, 1):
            self.tell(Pass(doing=doing, done=done, total=len(self.tables)))
            yield result
