import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from support.views import build, read, view_of, write

from attobarn.analysis.data.formats import base
from attobarn.errors import UsageError

CLEAN = "Run,Event,M\n1,1,90.5\n1,2,125.25\n1,3,140.0\n"
BLINDED = "Run,Event,M\n1,1,90.5\n1,3,140.0\n"
WINDOW = "121 < M < 130"
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n\n"),
    "title": "Dimuons, 3 events\nExported,,\n\n" + CLEAN,
    "comments": "# 3 events\n" + CLEAN + "# that,was,3\n# end\n",
    "numpy": "# " + CLEAN,
    "padded": CLEAN.replace(",", " , "),
    "trailing": CLEAN.replace("\n", ",\n"),
    "index": ",Run,Event,M\n0,1,1,90.5\n1,1,2,125.25\n2,1,3,140.0\n",
    "quoted commas": 'Run,Event,M\n1,1,"90,5"\n1,2,"125,25"\n1,3,"140,0"',
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(tmp_path, form):
    file = tmp_path / "a.csv"
    file.write_bytes(SAVED[form].encode())
    assert (build(tmp_path, file, blind=WINDOW)[0] / "a.csv").read_text() == BLINDED
    assert (build(tmp_path, file, "full", blind=WINDOW)[0] / "a.csv").read_text() == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("125.25", "125 GeV").encode(), "row 2 of the table has digits among"),
        (CLEAN.replace("125.25", '"1,250"').encode(), "decimals or thousands"),
        (b"Event;M\n1;1.250\n2;90,5\n", "decimals or thousands"),
        (CLEAN.replace("125.25", "125,25").encode(), "row 2 below the header has 4 cell"),
        (CLEAN.replace("1,2,", "1,,").encode(), "no value in column 'Event'"),
        (CLEAN.encode() + b"Total,3,355\n", "row 4 of the table has a word"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.partition("\n")[2].encode(), "Add a header"),
        (b"M,M\n1,2\n", "two columns"),
        (b"", "empty"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        build(tmp_path, tmp_path / "a.csv", blind=WINDOW)


LHE = "<LesHouchesEvents>\n<init>\n1 1 1 1 0 0 1 1 -4 1\n1 1 1 1\n</init>\n<event>\n1 1 1 1 1 1\n"
LHE += "23 1 0 0 0 0 0 0 0 1 125.2x 0 9\n</event>\n</LesHouchesEvents>"


@pytest.mark.parametrize(
    ("name", "content", "blind"),
    [
        ("a.csv", CLEAN.replace("125.25", "125.25 GeV"), WINDOW),
        ("a.csv", CLEAN.replace("125.25", "~125"), {"scale": ["M"], "within": 0.02}),
        ("a.csv", "Event;M\n1;125.25\n2;125,5\n", WINDOW),
        ("a.csv", CLEAN.replace("1,2,", "1,125 2,"), WINDOW),
        ("a.csv", CLEAN, "region.py:hide"),
        ("a.lhe", LHE, "m[0] > 1"),
    ],
    ids=range(6),
)
def test_no_refusal_quotes_a_cell(tmp_path, name, content, blind):
    (tmp_path / "region.py").write_text("def hide(events):\n    raise ValueError(events.M[1])\n")
    (tmp_path / name).write_text(content)
    with pytest.raises(UsageError, match=name) as refusal:
        build(tmp_path, tmp_path / name, blind=blind)
    assert "125" not in str(refusal.value)


def test_text_cells_survive(tmp_path):
    columns = {"event": [1, 2], "say, it": ['a "b", c', "d"]}
    assert view_of(tmp_path, write(tmp_path / "a.csv", columns), blind="none") == columns


def test_parquet_view_is_the_same_whatever_was_hidden(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 4)

    def view(events):
        table = pa.table(
            {
                "event": events,
                "tag": pa.array([f"tag{n}" for n in events]).dictionary_encode(),
                "__index_level_0__": range(len(events)),
            },
            metadata={"rows": str(len(events))},
        )
        pq.write_table(table, tmp_path / "a.parquet")
        output, _ = build(tmp_path, tmp_path / "a.parquet", blind="event % 2 == 1")
        return (output / "a.parquet").read_bytes()

    assert view(list(range(20))) == view(list(range(0, 20, 2)))


def test_root_view_holds_one_tree_in_even_baskets(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 4)
    with uproot.recreate(tmp_path / "a.root") as file:
        file["cutflow"] = np.histogram([1, 2, 3])
        file.mktree("in/here", {"event": "int64"}, title="20 events")
        for start in range(0, 20, 5):
            file["in/here"].extend({"event": np.arange(start, start + 5) ** 3})
    output, report = build(tmp_path, tmp_path / "a.root", blind="event % 2 == 1")
    assert report.tree == {"a.root": "in/here"}
    with uproot.open(output / "a.root") as file:
        assert file.keys(cycle=False) == ["in", "in/here"] and file["in/here"].title == ""
        assert file["in/here/event"].entry_offsets == [0, 4, 8, 10]
        assert file["in/here/event"].array().to_list() == [n**3 for n in range(0, 20, 2)]


def test_files_without_events_are_withheld(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file["summary"] = "3 events"
    (tmp_path / "b.hepmc").write_text("E 0 1 2")
    for view in ("blinded", "partial"):
        output, report = build(tmp_path, [tmp_path / "a.root", tmp_path / "b.hepmc"], view)
        assert report.withheld == ["a.root", "b.hepmc"] and not list(output.iterdir())
        assert "until unblinding" in report.warnings[0]


@pytest.mark.parametrize("name", ["a.root", "a.parquet", "a.csv.gz"])
def test_damaged_files_are_named(tmp_path, name):
    (tmp_path / name).write_text("not what it says")
    with pytest.raises(UsageError, match=f"{name}: no view could be made"):
        build(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "blind"),
    [
        ("uproot-small-flat-tree.root", "Int32 > 40"),
        ("uproot-HZZ.root", "NMuon > 1"),
        ("uproot-issue31.root", "size > 4"),
        ("Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root", "nMuon > 2"),
    ],
)
def test_real_root_files(open_data, tmp_path, name, blind):
    source = open_data(f"format_samples/{name}")
    output, report = build(tmp_path, source, blind=blind)
    before, after = read(source, report.tree[name]), read(output / name, report.tree[name])
    column, _, limit = blind.split()
    keep = np.array(before[column]) <= int(limit)
    # Each of the flat tree's arrays is filled with its entry's number, and so is a counter.
    counters = {key for key in before if "flat-tree" in name and key.startswith(("Array", "Slice"))}
    assert keep.any() and set(after) == set(before) - {"_collection0"} - counters
    assert bool(report.renumbered) == ("flat-tree" in name)  # Each of its numbers is the entry's.
    for key, values in after.items():
        assert (values == ak.Array(before[key])[keep].to_list()) != (key in report.renumbered)
    empty = view_of(tmp_path, source)
    assert empty == {name: [] for name in after}


def test_wildcards_bring_their_counters(open_data, tmp_path):
    source = open_data("format_samples/nanoAOD_2015_CMS_Open_Data_ttbar.root")
    view = view_of(tmp_path, source, "full", columns=["Jet_p*"])
    assert sum(view["nJet"]) == 537 and "Jet_eta" not in view
    assert sum(map(sum, view["Jet_pt"])) == pytest.approx(16785.617)


def test_one_of_several_trees_is_named(open_data, tmp_path):
    source = open_data("format_samples/uproot-nesteddirs.root")
    with pytest.raises(UsageError, match="Name one with `tree:`"):
        build(tmp_path, source)
    view = view_of(
        tmp_path,
        source,
        tree="three/tree",
        blind="none",
        preselect="I32 <= 2",
        columns=["StlVecI32"],
    )
    assert view["StlVecI32"] == [[], [1], [2, 2]]


def test_repeated_rows_are_drawn_by_event(open_data, tmp_path):
    source = open_data("cms_zmumu_root/uproot-Zmumu.root")
    tenth, whole = view_of(tmp_path, source, "partial")["Event"], read(source)["Event"]
    assert 30 < len(set(tenth)) < 70
    assert tenth == [event for event in whole if event in set(tenth)]


def test_the_higgs_window_loses_its_twelve_events(open_data, tmp_path):
    files = sorted(open_data("cms_h4l/data").iterdir())
    output, report = build(tmp_path, files, blind=WINDOW)
    assert sum(len(read(output / file.name)["M"]) for file in files) == 278 - 12
    assert not report.warnings
