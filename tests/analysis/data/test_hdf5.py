"""HDF5 needs h5py, so these files are written and read back in the analysis image, as agents do."""

import json
from dataclasses import replace

import pytest

from attobarn.analysis.data.building import build_views, secret_factor
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image

pytestmark = pytest.mark.xdist_group("hdf5")

WRITE = """
import h5py, numpy as np
event, m = np.array([1, 2, 3]), np.array([90.123, 125.0, 140.456])
lists = np.empty(3, h5py.vlen_dtype("f4"))
lists[:] = [np.array(values, "f4") for values in ([1, 2], [], [3, 4])]
rows = np.zeros(3, [("event", ">i4"), ("m", "f8"), ("tag", h5py.string_dtype()), ("p", "f2", 2)])
rows["event"], rows["m"], rows["tag"], rows["p"] = event, m, ["a", "hidden", "c"], [[1], [2], [3]]

def named(file, key, values, names):
    file[key] = np.array(values, float)
    file[key].attrs["properties"] = names.split()

with h5py.File("compound.h5", "w") as file:
    file["ntuple"], file["counts"], file.attrs["events"] = rows, [7, 7], 3
with h5py.File("columns.hdf5", "w") as file:
    file["in/event"], file["in/m"], file["in/pt"] = event, m, lists
    file["in/image"] = np.arange(6).reshape(3, 1, 2)
with h5py.File("matrix.h5", "w") as file:
    named(file, "table", np.column_stack([event, m]), "event m")
with h5py.File("histogram.h5", "w") as file:
    file["m"], file["edges"] = m, [1, 2, 3, 4]
with h5py.File("virtual.h5", "w") as file:
    layout = h5py.VirtualLayout((3,), "f8")
    layout[:] = h5py.VirtualSource("absent.h5", "m", (3,))
    file.create_virtual_dataset("m", layout)
    file["event"] = event
with h5py.File("pandas.h5", "w") as file:
    file["frame/table"], file["frame"].attrs["pandas_type"] = rows, "frame_table"
with h5py.File("two.h5", "w") as file:
    file["signal"], file["sideband"] = rows, rows
counted = np.zeros(40, [("entry", ">i2"), ("name", "S16"), ("short", "S4"), ("m", "f8")])
counted["entry"], counted["m"] = np.arange(40), np.random.default_rng(1).uniform(100, 150, 40)
counted["name"] = counted["short"] = [f"e{n}" for n in range(40)]
with h5py.File("counted.h5", "w") as file:
    file["ntuple"] = counted
with h5py.File("les.h5", "w") as file:
    counts = [1, 2, 1]
    named(file, "events", [[1, n, start, 2.5] for n, start in zip(counts, [0, 1, 3])],
          "pid nparticles start NOMINAL")
    particles = [[23, 1, 0, 0, 0, 0, 1, 2, 3, 200, mass, 0, 9] for mass in np.repeat(m, counts)]
    named(file, "particles", particles,
          "id status mother1 mother2 color1 color2 px py pz e m lifetime spin")
    named(file, "init", [2212, 2212, 7e3, 7e3, 0, 0, 1, 1, 1, 1], "beamA beamB energyA energyB "
          "PDFgroupA PDFgroupB PDFsetA PDFsetB weightingStrategy numProcesses")
    named(file, "procInfo", [[1, 4, -1, 777, 7, 7]], "procId npLO npNLO xSection error unitWeight")
"""
READ = """
import h5py, json, numpy as np, pathlib, pylhe

def content(path):
    found = {}
    def note(key, item):
        if isinstance(item, h5py.Dataset):
            found[key] = item[()]
        found.update({f"{key}@{name}": value for name, value in item.attrs.items()})
    with h5py.File(path) as file:
        note("", file)
        file.visititems(note)
    if path.name == "les.h5":
        found["pylhe"] = [[p.m for p in e.particles] for e in pylhe.LHEFile.fromfile(path).events]
    return found

plain = lambda value: value.decode() if isinstance(value, bytes) else value.tolist()
print(json.dumps({str(p): content(p) for p in pathlib.Path().glob("*/*")}, default=plain))
"""
TABLES = ["compound.h5", "columns.hdf5", "matrix.h5"]
SCALE = {"scale": ["m", "pt"], "within": 0.02}
VIEWS = {
    "region": ([*TABLES, "histogram.h5", "virtual.h5", "pandas.h5"], {"blind": "121 < m < 130"}),
    "narrow": (TABLES, {"blind": "121 < m < 130", "columns": ["event"]}),
    "scaled": (["columns.hdf5"], {"blind": SCALE}),
    "counted": (["counted.h5"], {"blind": "121 < m < 130", "columns": ["entry", "name"]}),
    "les": (["les.h5"], {"blind": "any(abs(m - 125) < 4)"}),
    "simulated": (["compound.h5"], {"kind": "mc", "columns": ["event"], "preselect": "m > 130"}),
    "empty": (["les.h5", *TABLES], {}),
}


def run(folder, script):
    sandbox = Sandbox(build_image("analysis"))
    sandbox = replace(sandbox, mounts=[Mount(folder, sandbox.workdir, writable=True)])
    outcome, output = sandbox.capture("python -", stdin=script.encode())
    assert outcome.status == 0, output.decode()
    return output


def build(folder, name, files, settings):
    sample = Sample(**{"kind": "data", "files": files, **settings})
    options = {"secret": "s", "base": folder, "sandbox": Sandbox(build_image("tools"))}
    return build_views("data", sample, sample.resolve(folder), folder / name, "blinded", **options)


@pytest.fixture(scope="module")
def folder(containers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hdf5")
    run(folder, WRITE)
    return folder


@pytest.fixture(scope="module")
def reports(folder):
    return {name: build(folder, name, *view) for name, view in VIEWS.items()}


@pytest.fixture(scope="module")
def views(folder, reports):
    return json.loads(run(folder, READ))


def test_each_layout_keeps_its_shape_and_nothing_else(views):
    rows = [[1, 90.123, "a", [1, 1]], [3, 140.456, "c", [3, 3]]]
    assert views["region/compound.h5"] == {"ntuple": rows}
    assert views["region/columns.hdf5"] == {
        "in/event": [1, 3],
        "in/m": [90.123, 140.456],
        "in/pt": [[1, 2], [3, 4]],
        "in/image": [[[0, 1]], [[4, 5]]],
    }
    table = {"table": [row[:2] for row in rows], "table@properties": ["event", "m"]}
    assert views["region/matrix.h5"] == table


def test_what_is_no_table_is_withheld_and_the_user_is_told(reports, views):
    report = reports["region"]
    assert report.withheld == ["histogram.h5", "virtual.h5", "pandas.h5"]
    assert "region/virtual.h5" not in views
    assert "until unblinding: histogram.h5, virtual.h5" in report.warnings[0]
    assert "only the events of compound.h5 are" in report.warnings[1]
    assert report.tree == {"compound.h5": "ntuple", "columns.hdf5": "in", "matrix.h5": "table"}
    assert (report.profile.rows, report.profile.events.in_several_files) == (6, 2)


def test_columns_are_dropped(views):
    assert views["narrow/compound.h5"] == {"ntuple": [[1], [3]]}
    assert views["narrow/columns.hdf5"] == {"in/event": [1, 3]}
    assert views["narrow/matrix.h5"] == {"table": [[1], [3]], "table@properties": ["event"]}


def test_narrowed_simulation_keeps_its_other_datasets(views):
    view = views["simulated/compound.h5"]
    assert view == {"ntuple": [[3]], "counts": [7, 7], "@events": 3}


def test_columns_are_scaled(views):
    factor = secret_factor("s", "data", Sample(kind="data", files=["a"], blind=SCALE).blind)
    view = views["scaled/columns.hdf5"]
    assert view["in/m"] == pytest.approx([m * factor for m in (90.123, 125, 140.456)], abs=1e-3)
    assert list(map(len, view["in/pt"])) == [2, 0, 2] and view["in/pt"][0] != [1, 2]


def test_counters_get_other_numbers_if_those_fit(folder, reports, views):
    entries, names = zip(*views["counted/counted.h5"]["ntuple"], strict=True)
    assert reports["counted"].renumbered == ["entry", "name"]
    assert len(set(entries)) == len(set(names)) == len(entries) > 25
    assert max(entries) > 10_000 and {len(name) for name in names} == {11}
    with pytest.raises(UsageError, match="4 characters is too short"):
        build(folder, "short", ["counted.h5"], {"blind": "121 < m < 130"})


def test_les_houches_events_take_their_particles_along(views):
    view = views["les/les.h5"]
    assert view["pylhe"] == [[90.123], [140.456]] and len(view["particles"]) == 2
    assert [row[2] for row in view["events"]] == [0, 1]
    assert view["procInfo"] == [[1, 4, -1, 0, 0, 0]]


def test_an_empty_view_can_be_read(views):
    assert views["empty/les.h5"]["pylhe"] == [] and views["empty/compound.h5"] == {"ntuple": []}


def test_two_tables_are_not_taken_for_one(folder):
    with pytest.raises(UsageError, match=r"sideband, signal\. Name one with `tree:`"):
        build(folder, "two", ["two.h5"], {"blind": "m > 1"})
