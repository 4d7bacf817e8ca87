"""Inside the tools image: the columns that identify an event in each file, by its header."""

from pathlib import Path

from attobarn.analysis.data import formats
from attobarn.analysis.data.messages import Holder, ViewReport
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.passes import about
from attobarn.analysis.data.reading.serving import serve


def find(job: Holder, root: Path) -> ViewReport:
    report = ViewReport()
    for file, path in job.sources.items():
        with about(file):
            if table := formats.open_table(file, root / path, job.sample.tree):
                report.columns[file] = sorted(identity.id_columns(table, None).values())
    return report


if __name__ == "__main__":
    serve(Holder, find)
