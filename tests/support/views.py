"""Building views in the test's own process, and writing the same events in every format."""

import tempfile
from pathlib import Path

import awkward as ak
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import uproot

from attobarn.analysis.data.messages import PASS_FILE, Job
from attobarn.analysis.data.reading.view import Builder
from attobarn.analysis.data.samples import Sample

FACTOR = 1.0123456789
SUFFIXES = [".csv", ".tsv.gz", ".root", ".parquet"]


def build(
    folder, files, view="blinded", processes=1, factor=FACTOR, noise_key=7, number_key=0, **settings
):
    """The new folder that holds the view, and its report."""
    files = files if isinstance(files, list) else [files]
    output = Path(tempfile.mkdtemp(dir=folder))
    job = Job(
        final=settings.pop("final", False),
        new_files=settings.pop("new_files", False),
        tenth_key=settings.pop("tenth_key", 0),
        name="data",
        sample=Sample(**{"kind": "data", "files": list(map(str, files)), **settings}),
        view=view,
        sources={path.name: str(path) for path in files},
        output=str(output),
        factor=factor,
        noise_key=noise_key,
        number_key=number_key,
        processes=processes,
    )
    report = Builder(job, folder).build()
    (output / PASS_FILE).unlink(missing_ok=True)  # The host, too, leaves it out of a view.
    return output, report


def view_of(folder, file, view="blinded", **settings):
    """The columns of one file's view, as lists."""
    output, report = build(folder, file, view, **settings)
    return read(output / file.name, report.tree.get(file.name))


def write(path, columns):
    if path.suffix == ".root":
        arrays = {name: ak.Array(values) for name, values in columns.items()}
        with uproot.recreate(path) as file:
            file.mktree("events", {name: a.type.content for name, a in arrays.items()})
            file["events"].extend(arrays)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.table(columns), path)
    else:
        options = pyarrow.csv.WriteOptions(delimiter="\t" if ".tsv" in path.name else ",")
        with pa.output_stream(path) as stream:
            pyarrow.csv.write_csv(pa.table(columns), stream, options)
    return path


def read(path, tree=None):
    if path.suffix == ".root":
        with uproot.open(path) as file:
            arrays = file[tree or "events"].arrays()
        return {name: arrays[name].to_list() for name in arrays.fields}
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pydict()
    options = pyarrow.csv.ParseOptions(delimiter="\t" if ".tsv" in path.name else ",")
    return pyarrow.csv.read_csv(path, parse_options=options).to_pydict()
