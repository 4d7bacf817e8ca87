import numpy as np
import pytest
from support.views import SUFFIXES, build, read, write

from attobarn.analysis.data import parallel
from attobarn.analysis.data.formats import base, text
from attobarn.analysis.data.profile import Column, Events, Profile, describe
from attobarn.analysis.data.reading import profiler, repeats

pytestmark = pytest.mark.thorough

WINDOW = "121 < M < 130"
NAN, INF = float("nan"), float("inf")
every_format = pytest.mark.parametrize("suffix", SUFFIXES)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 150)
    monkeypatch.setattr(text, "BLOCK_BYTES", 6000)
    monkeypatch.setattr(repeats, "AT_ONCE", 100)


def profile_of(folder, files, **settings):
    return build(folder, files, **settings)[1].profile


@every_format
def test_columns_and_repeats(tmp_path, suffix):
    first = {"event": [1, 1, 2, 3], "M": [90.0, 90.0, 100.5, 140.0], "x": [1.5, 1.5, NAN, INF]}
    second = {"event": [2, 3, 4], "M": [100.5, 141.0, 80.0], "x": [NAN, -2.0, 0.0]}
    files = [write(tmp_path / f"a{suffix}", first), write(tmp_path / "b.parquet", second)]
    assert profile_of(tmp_path, files, blind=WINDOW) == Profile(
        files=2,
        rows=7,
        repeated_rows=2,
        rows_in_several_files=1,
        events=Events(
            columns=["event"], rows=7, count=4, with_several_rows=3, most_rows=2, in_several_files=2
        ),
        columns={
            "event": Column(type="int", files=2, low=1, high=4),
            "M": Column(type="float", files=2, low=80, high=141),
            "x": Column(type="float", files=2, low=-2, high=1.5, missing=2, infinite=1),
        },
    )


def test_repeats_are_exact_across_chunks(tmp_path):
    events = np.random.default_rng(1).integers(0, 2000, (3, 1000))
    files = [write(tmp_path / f"{i}.root", {"event": events[i]}) for i in range(3)]
    found = profile_of(tmp_path, files, kind="mc").events
    counts = np.bincount(events.ravel())
    holders = np.bincount(np.concatenate([np.unique(numbers) for numbers in events]))
    assert (found.count, found.most_rows) == ((counts > 0).sum(), counts.max())
    assert found.with_several_rows == (counts > 1).sum()
    assert found.in_several_files == (holders > 1).sum()


def test_rows_that_differ_slightly_are_no_copies(tmp_path):
    columns = {
        "x": [1.0, 1.0 + 1e-12, 1.0, 1.0, 1.0, 1.0],
        "n": [2**60, 2**60, 2**60 + 1, 2**60, 2**60, 2**60],
        "pt": [[1, 2], [1, 2], [1, 2], [2, 1], [1, 2], [1, 2]],
        "tag": ["a", "a", "a", "a", None, "a"],
        "jets": [[{"pt": 1.0}]] * 6,
        "raw": [b"a"] * 6,
    }
    found = profile_of(tmp_path, write(tmp_path / "a.parquet", columns), kind="mc")
    assert found.repeated_rows == 1 and found.events is None
    assert found.columns["pt"] == Column(type="list of int", low=1, high=2)
    assert found.columns["tag"] == Column(type="text", missing=1)


@every_format
def test_hidden_events_leave_no_trace(tmp_path, suffix):
    def told(hidden):
        rng = np.random.default_rng(1)
        files = []
        for name in "ab":
            visible = [(n, 90.5, n / 7) for n in rng.integers(0, 500, 400).tolist()]
            rows = visible[:100] + hidden + visible[100:]
            columns = dict(
                zip(("event", "M", "x"), map(list, zip(*rows, strict=True)), strict=True)
            )
            files.append(write(tmp_path / f"{name}{suffix}", columns))
        report = build(tmp_path, files, blind=WINDOW, event_id=["as given"])[1]
        return report.model_dump_json(), describe({"data": report.profile})

    # Copies, extremes, missing values, and a row outside the window that goes with its event.
    hidden = [(900, 125.0, 1e9)] * 300 + [(901, NAN, NAN), (902, 122.0, INF), (902, 5.0, -1.0)]
    assert told(hidden) == told([])
    assert told([(902, 5.0, -1.0)]) != told([])


def test_a_scaled_column_has_no_range(tmp_path):
    def told(pt):
        file = write(tmp_path / "a.root", {"event": [1, 2], "pt": pt})
        return profile_of(tmp_path, file, blind={"scale": ["PT"], "within": 0.02})

    assert told([20.0, 55.5]) == told([21.0, 70.0])
    assert "- `pt`: float, secretly scaled" in describe({"data": told([20.0, 55.5])})


@pytest.mark.parametrize("name", ["a.root", "a.parquet"])
def test_no_blind_gives_only_the_columns_and_their_types(tmp_path, name):
    found = profile_of(tmp_path, write(tmp_path / name, {"event": [1, 1], "pt": [[9.0], [8.0]]}))
    found.columns.pop("npt", None)  # A tree counts each list's entries.
    types = {"event": Column(type="int"), "pt": Column(type="list of float")}
    assert found == Profile(files=1, columns=types)


def test_an_unreadable_simulation_does_not_stop_the_analysis(tmp_path):
    (tmp_path / "a.root").write_text("not what it says")
    (tmp_path / "b.json").write_text("{}")
    files = [tmp_path / "a.root", tmp_path / "b.json", write(tmp_path / "c.csv", {"x": [1]})]
    found = profile_of(tmp_path, files, kind="mc")
    assert list(found.unread) == ["a.root", "b.json"] and found.rows == 1


def test_a_huge_sample_is_read_in_part_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "MAX_CELLS", 200)
    found = profile_of(tmp_path, write(tmp_path / "a.root", {"event": np.arange(999)}), kind="mc")
    assert found.rows == 300 and "first rows" in describe({"mc": found})
    assert found.events.count == 999


@pytest.mark.parametrize("samples", [1, 3, 300])
def test_the_brief_is_bounded(samples):
    wide = Profile(files=1, columns={f"Jet_{n}": Column(type="int") for n in range(1000)})
    narrow = Profile(files=1, columns={"M": Column(type="float")})
    profiles = {"data": narrow} | {f"mc{n}": wide for n in range(samples)}
    short = describe(profiles, 3000)
    assert 2500 < len(short) <= 3000
    assert ("`M`" in short and f"`mc{samples - 1}`" in short) == (samples < 300)
    assert describe(profiles).count("`Jet_999`") == samples


def test_samples_that_are_alike_leave_room_for_the_ranges_of_the_first():
    columns = {f"lep_{n}": Column(type="float", low=5, high=9000) for n in range(46)}
    brief = describe({f"s{n}": Profile(files=1, columns=columns) for n in range(6)}, 6000)
    assert (brief.count("5 to 9000"), brief.count("As in `s0`")) == (46, 5)


@pytest.mark.parametrize("form", ["{}_{}", "Analysis{}AuxDyn.{}"])
def test_wide_samples_are_described_by_collection(form):
    def having(collections):
        fields = [*(f"someLongFieldName{n}" for n in range(37)), "phi", "eta", "pt"]
        names = ["run", *(form.format(each, field) for each in collections for field in fields)]
        return Profile(files=1, columns={name: Column(type="float") for name in names})

    shared = [f"Thing{n}" for n in range(40)]
    simulated = {f"mc{n}": having([*shared[1:], "Gen"]) for n in range(9)}
    brief = describe({"data": having(shared)} | simulated, 6000)
    assert len(brief) <= 6000 and "In no collection (1): run" in brief
    for name in (*shared, "Gen"):
        assert brief.count(f"`{form.format(name, '*')}` (40): pt, eta, phi, ") == 1
    assert f"As in `data`, less {form.format('Thing0', '*')}, but for:" in brief
    assert brief.count("As in `mc0`") == 8
    assert len(terse := describe({"data": having(shared)}, 150)) <= 150 and "1601" in terse


def test_a_collection_for_each_trigger_crowds_out_no_other():
    names = [f"TrigMatch_HLT_mu{n}_ivarAuxDyn.{field}" for n in range(300) for field in "ab"]
    names += [f"JetsAuxDyn.{field}" for field in ("eta", "pt")]
    brief = describe({"a": Profile(columns={name: Column(type="float") for name in names})}, 2000)
    assert "`JetsAuxDyn.*` (2): pt, eta" in brief and "`TrigMatch_*` (600): HLT_mu" in brief


def test_the_dimuon_file_has_500_events(open_data, tmp_path):
    found = profile_of(tmp_path, open_data("cms_zmumu_root/uproot-Zmumu.root"), blind="none")
    assert (found.rows, found.events.count, found.events.most_rows) == (2304, 500, 26)
    assert "2304 rows are 500 events" in describe({"data": found})


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("blind", [WINDOW, {"scale": ["M"], "within": 0.02}, "region.py:hide"])
def test_any_number_of_processes_gives_the_same(tmp_path, blind):
    (tmp_path / "region.py").write_text(
        "calls = []\ndef hide(e):\n    calls.append(1)\n    return e.M > 180 - len(calls)"
    )
    rng = np.random.default_rng(2)
    files = [
        write(
            tmp_path / f"a{suffix}",
            {"event": rng.integers(0, 900, 400), "M": rng.uniform(70, 180, 400).round(digits)},
        )
        for digits, suffix in enumerate(SUFFIXES)
    ]

    def made(processes):
        settings = {"blind": blind, "processes": processes, "event_id": ["as given"]}
        output, report = build(tmp_path, files, **settings)
        return report, {file.name: read(file) for file in output.iterdir()}

    assert made(1) == made(3)


@pytest.mark.parametrize(
    ("cpus", "granted", "expected"),
    [
        (2, {}, 2),
        (64, {}, 4),
        (64, {"CPUS_PER_TASK": "3"}, 3),
        (2, {"CPUS_PER_TASK": "8", "MEM_PER_NODE": "64000"}, 2),
        (64, {"CPUS_PER_TASK": "16", "MEM_PER_CPU": "2000"}, 16),
        (8, {"MEM_PER_NODE": "100"}, 1),
    ],
)
def test_processes_fit_the_job(monkeypatch, cpus, granted, expected):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cpus)))
    monkeypatch.setattr("os.environ", {f"SLURM_{key}": value for key, value in granted.items()})
    assert parallel.process_count(["a.root"]) == expected
    assert parallel.process_count(["a.parquet"]) == (3 if expected == 4 else expected)


def test_events_with_only_empty_lists_are_no_copies(tmp_path):
    columns = {"n": [0, 0, 0, 1, 1], "pt": [[], [], [], [1.5], [1.5]]}
    other = {name: values[1:] for name, values in columns.items()}
    files = [write(tmp_path / "a.parquet", columns), write(tmp_path / "b.parquet", other)]
    assert profile_of(tmp_path, files, kind="mc").repeated_rows == 3
