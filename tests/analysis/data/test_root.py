"""What a view of a ROOT file keeps, changes and does not tell."""

import random
import struct
from types import SimpleNamespace

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from support.views import FACTOR, build, write

from attobarn.analysis.data import formats
from attobarn.analysis.data.formats.root import copying, patching, pointers, tables
from attobarn.analysis.data.formats.root.entries import Entries
from attobarn.errors import UsageError

EVENTS = {"event": np.arange(20) ** 3, "m": np.linspace(100, 140, 20)}


def tree(file, name, columns, **options):
    arrays = {key: ak.Array(values) for key, values in columns.items()}
    file.mktree(name, {key: a.type.content for key, a in arrays.items()}, **options).extend(arrays)


@pytest.fixture
def nano(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        tree(file, "Events", EVENTS)
        tree(file, "syst/JES_up", {"m": EVENTS["m"] * 1.1, "jets": [[1.0, 2.0], []] * 10})
        tree(file, "Runs", {"run": [315267], "nEvents": [20]}, title="20 events")
        file.mkrntuple("sums", {"total": "float64"}).extend({"total": np.array([7.5])})
        file["cutflow"] = np.histogram(EVENTS["m"])
        file["tag"], file["summary"] = "untagged", "20 events"
    return tmp_path / "a.root"


def test_an_xaod_needs_no_tree_and_no_colon(tmp_path):
    with uproot.recreate(source := tmp_path / "a.root") as file:
        tree(file, "MetaData", {"n": [20]})
        columns = {"event": EVENTS["event"], "JetsAuxDyn:m": EVENTS["m"]}
        file.mkrntuple("EventData", {k: v.dtype for k, v in columns.items()}).extend(columns)
    output, _ = build(tmp_path, source, blind="JetsAuxDyn.m > 120", columns=["JetsAuxDyn.*"])
    assert uproot.open(output / "a.root")["EventData"].num_entries == 10


def test_narrowed_simulation_keeps_all_that_lies_beside_its_table(tmp_path, nano):
    output, _ = build(tmp_path, nano, kind="mc", preselect="m > 130", columns=["m"])
    old, new = uproot.open(nano), uproot.open(output / "a.root")
    assert new.classnames() == old.classnames()
    assert new["Events"].keys() == ["m"] and new["Events"].num_entries == 5
    for name in ("syst/JES_up", "Runs", "sums"):
        assert new[name].arrays().to_list() == old[name].arrays().to_list()
    assert new["cutflow"].values().sum() == 20 and new["summary"] == "20 events"


@pytest.mark.parametrize("settings", [{"blind": "m > 130"}, {"blind": "none", "columns": ["m"]}])
def test_observed_data_keep_only_what_says_nothing_of_their_events(tmp_path, nano, settings):
    new = uproot.open(build(tmp_path, nano, **settings)[0] / "a.root")
    assert sorted(new.keys()) == ["Events;1", "Runs;1", "tag;1"]
    assert new["Runs"].arrays().to_list() == [{"run": 315267}] and not new["Runs"].title


def test_parquet_keeps_the_metadata_of_simulation(tmp_path):
    pq.write_table(pa.table(EVENTS, metadata={"sumw": "7.5"}), tmp_path / "a.parquet")
    for kind, blind, kept in (("mc", None, {b"sumw": b"7.5"}), ("data", "none", None)):
        output, _ = build(tmp_path, tmp_path / "a.parquet", kind=kind, blind=blind, columns=["m"])
        assert pq.read_schema(output / "a.parquet").metadata == kept


@pytest.mark.parametrize("processes", [1, 3])
def test_a_tree_is_the_same_whatever_was_hidden(tmp_path, monkeypatch, processes):
    monkeypatch.setattr(copying, "CLUSTER_BYTES", 100)
    monkeypatch.setattr(tables, "BRANCH_BYTES", 300)

    def view(numbers, step):
        with uproot.recreate(tmp_path / "a.root") as file:
            kinds = {"event": "int64", "pt": "var * float32", "tag": "string"}
            file.mktree("Events", kinds, title=f"{len(numbers)} events")
            for start in range(0, len(numbers), step):
                some = numbers[start : start + step]
                lengths = [50 if number % 2 else number % 7 for number in some]
                pt = ak.unflatten(np.ones(sum(lengths), np.float32), lengths)
                tags = ak.Array(["x" * length for length in lengths])
                file["Events"].extend({"event": np.array(some) ** 3, "pt": pt, "tag": tags})
        output, _ = build(
            tmp_path, tmp_path / "a.root", "blinded", processes, blind="event % 2 > 0"
        )
        new = uproot.open(output / "a.root")["Events"]
        assert new["npt"].member("fLeaves")[0].member("fMaximum") == 6
        assert new["pt"].num_baskets > 2
        baskets = [[each.basket(n).raw_data.tobytes() for n in range(3)] for each in new.branches]
        return new.chunk.raw_data.tobytes(), baskets, (output / "a.root").stat().st_size

    assert view(list(range(40)), 3) == view(list(range(0, 40, 2)), 20)


def test_a_chunk_holds_so_many_bytes_however_long_its_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BRANCH_BYTES", 80_000)
    with uproot.recreate(path := tmp_path / "a.root") as file:
        file.mktree("Events", {"x": "var * float64"})
        for _ in range(10):
            file["Events"].extend({"x": ak.unflatten(np.zeros(13_000), np.full(130, 100))})
    chunks = formats.open_table("a.root", path, None).chunks(["x"])
    rows, held = zip(*((chunk.size, chunk["x"].nbytes) for chunk in chunks), strict=True)
    assert sum(rows) == 1300 and 90 < max(rows) <= 100
    assert max(held) < 80_000 + 110_000  # What is left of the chunk's last basket, too.


@pytest.mark.parametrize("name", ["mc20:skim.pool.root.1", "skim", "skim.csv"])
@pytest.mark.parametrize("suffix", [".root", ".parquet"])
def test_a_file_is_known_by_its_content(tmp_path, name, suffix):
    path = write(tmp_path / f"a{suffix}", EVENTS).rename(tmp_path / name)
    for settings in ({"blind": "m > 130"}, {"kind": "mc", "preselect": "m <= 130"}):
        assert build(tmp_path, path, **settings)[1].profile.rows == 15


def nested(value, depth):
    """As ROOT stores a std::vector of vectors of floats."""
    if not depth:
        return struct.pack(">f", value)
    return struct.pack(">i", len(value)) + b"".join(nested(each, depth - 1) for each in value)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_numbers_are_replaced_where_they_are_stored(depth):
    draw = random.Random(depth)

    def lists(depth):
        return [lists(depth - 1) for _ in range(draw.randrange(4))] if depth else draw.random()

    def entries(rows):
        pieces = [b"header" + nested(row, depth) for row in rows.to_list()]
        data = np.frombuffer(b"".join(pieces), np.uint8)
        return Entries(len(pieces), data, np.array([len(piece) for piece in pieces]))

    old = ak.values_astype(ak.Array([lists(depth) for _ in range(100)]), np.float32)
    patched = patching.patched(entries(old), None, (), old, old * 2)
    assert patched.data.tobytes() == entries(old * 2).data.tobytes()
    assert patching.patched(entries(old + 1), None, (), old, old * 2) is None


def test_pointers_follow_their_entry():
    def entry(start, last=7):
        """Two objects of one class, and a number."""
        first = struct.pack(">Ii5si", 0x4000000D, -1, b"Muon", 1)
        return first + struct.pack(">IIii", 0x40000008, 0x80000000 + start + 6, 2, last)

    def moved(*pieces):
        data, sizes = np.frombuffer(b"".join(pieces), np.uint8), np.array([33, 33])
        file = SimpleNamespace(streamers={"Muon"}, source=None)
        branch = SimpleNamespace(name="muons", file=file)
        return pointers.moved(branch, Entries(2, data, sizes, np.array([500, 900])), 70).tobytes()

    assert moved(entry(500), entry(900)) == entry(70) + entry(103)
    with pytest.raises(UsageError, match="muons may point at each other"):
        moved(entry(500), entry(900, last=902))


def test_the_secret_factor_reaches_into_objects(open_data, tmp_path):
    source = open_data("root_files/uproot-issue57.root")
    names = [f"sel_lep.{name}" for name in ("fE", "fP.fX", "fP.fY", "fP.fZ")]
    blind = {"scale": names, "within": 0.02}
    output, _ = build(tmp_path, source, blind=blind, columns=["sel_lep"])
    old, new = (uproot.open(f)["outtree/sel_lep"] for f in (source, output / source.name))
    assert new.typename == old.typename
    for fields in (("fE",), ("fP", "fZ")):
        before, after = (ak.flatten(each.array()[fields]).to_numpy() for each in (old, new))
        # Rows near a cut are withheld, so each value is held against the nearest.
        assert np.median(abs(after[:, None] / before - FACTOR).min(axis=1)) < 1e-4


def test_a_counter_in_a_split_object_is_renumbered(open_data, tmp_path):
    source = open_data("format_samples/uproot-nesteddirs.root")
    settings = {"tree": "three/tree", "blind": "F64 > 50", "columns": ["I32", "StdStr", "SliceF32"]}
    output, report = build(tmp_path, source, **settings)
    new = uproot.open(output / source.name)["three/tree"]
    assert new.keys() == ["evt", "evt/I32", "evt/N", "evt/StdStr"]
    assert "lack SliceF32, whose steps" in report.notices[0]
    assert report.renumbered == ["I32", "StdStr"]
    for name in report.renumbered:
        numbers = {int(str(each).removeprefix("std-")) for each in new[name].array().to_list()}
        assert len(numbers) == 51 and max(numbers) > 100


def test_a_number_that_cannot_be_scaled_is_refused(open_data, tmp_path):
    source = open_data("root_files/uproot-issue187.root")
    blind = {"scale": ["fZvtx"], "within": 0.02}
    with pytest.raises(UsageError, match=r"fZvtx needs other values.*Double32_t"):
        build(tmp_path, source, blind=blind, columns=["fZvtx"])
