"""Observed events are known again in any guise, and simulation is not taken for them."""

import bz2
import gzip
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
import zlib
from contextlib import closing, nullcontext

import numpy as np
import pyarrow as pa
import pytest
import uproot
from support.views import write

from attobarn.analysis.data.messages import Holder, Search
from attobarn.analysis.data.reading.copies import observed
from attobarn.analysis.data.reading.copies import search as copies
from attobarn.analysis.data.reading.copies.rounded import Spectra
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError

pytestmark = pytest.mark.thorough

WINDOW = "120 < m < 130"


def events(seed, count=1000, decimals=None, peak=None):
    """Every draw has the same run and event numbers, and columns that follow from others."""
    rng = np.random.default_rng(seed)
    m = rng.normal(peak, 0.5, count) if peak else 70 + rng.exponential(40, count)
    pt, phi = m / 2 * rng.beta(8, 2, count), rng.uniform(-np.pi, np.pi, count)
    measured = {"m": m, "pt": pt, "phi": phi, "eta": rng.uniform(-2.4, 2.4, count)}
    if decimals:
        measured = {name: values.round(decimals) for name, values in measured.items()}
    number = np.arange(count)
    return measured | {
        "px": measured["pt"] * np.cos(measured["phi"]),
        "log_m": np.log(measured["m"]),
        "run": np.ones(count, int),
        "event": number + 1,
        "charge": rng.choice([-1, 1], count),
        "jet_pt": np.where(rng.random(count) < 0.6, -999, rng.exponential(50, count).round(1)),
        "beam_x": np.sin(number // 3 + 1.0),
        "beam_y": np.sin(7.0 * (number // 3) + 1),
    }


DATA = events(1)
HIDDEN = np.flatnonzero((DATA["m"] > 120) & (DATA["m"] < 130))


def some(table, rows=slice(None), columns=None):
    return {name: table[name][rows] for name in columns or table}


def merged(*tables):
    order = np.random.default_rng(0).permutation(sum(len(table["m"]) for table in tables))
    return {name: np.concatenate([table[name] for table in tables])[order] for name in tables[0]}


def renamed(table):
    return {f"x{n}": values for n, values in enumerate(reversed(table.values()))}


@pytest.fixture
def search(tmp_path):
    def holder(files, **settings):
        files = files if isinstance(files, list) else [files]
        sample = Sample(files=["unread"], **settings)
        return Holder(sample=sample, sources={path.name: str(path) for path in files})

    def search(files=(), data=DATA, software=None, blind=WINDOW, own=None, rule=None, **other):
        data = write(tmp_path / "data.csv", data) if isinstance(data, dict) else data
        samples = {"data": holder(data, kind="data", blind=blind, **own or {})}
        if files:
            samples["other"] = holder(files, **{"kind": "mc", **other, **(rule or {})})
        folders = {"/sw": str(software)} if software else {}
        return copies.refuse_copies(Search(samples=samples, software=folders, work="."), tmp_path)

    return search


def refused(*words):
    return pytest.raises(UsageError, match=".*".join(["holds the observed data", *words]))


DISGUISES = {
    "whole": DATA,
    "float32": {name: values.astype(np.float32) for name, values in DATA.items()},
    "shuffled and renamed": renamed(merged(DATA)),
    "signal region": some(DATA, HIDDEN),
    "two events": some(DATA, HIDDEN[:2]),
    "one column": some(DATA, HIDDEN[:8], ["m"]),
    "columns added": some(DATA, HIDDEN, ["eta"]) | {"weight": np.linspace(0, 1, len(HIDDEN))},
    "merged": renamed(merged(events(2, 20_000), some(DATA, HIDDEN[:5]))),
    "in MeV": {"m": DATA["m"] * 1000},
    "rounded": {name: values.round(2) for name, values in some(DATA, HIDDEN).items()},
    "in lists": {"x": [[a, b] for a, b in zip(DATA["pt"], DATA["eta"], strict=True)]},
}


@pytest.mark.parametrize("name", DISGUISES)
def test_other_rows_and_columns(search, tmp_path, name):
    with refused("mc.parquet"):
        search(write(tmp_path / "mc.parquet", DISGUISES[name]))


@pytest.mark.parametrize("numbers", [DATA["event"], DATA["event"] * 7919 % 10**6 * 1000])
def test_a_friend_of_the_observed_files(search, tmp_path, numbers):
    data, score = DATA | {"event": numbers}, np.random.default_rng(5).random(len(numbers))
    friend = write(tmp_path / "friend.root", {"event": numbers, "score": score})
    with pytest.raises(UsageError, match="has a row for each event of sample data"):
        search(friend, data, kind="aux")
    search(friend, data, kind="aux", trust_files=["friend.root"])
    with pytest.raises(UsageError) if numbers.max() > len(numbers) else nullcontext():
        search(friend, data, kind="mc")
    search(write(tmp_path / "veto.csv", {"event": numbers[:50]}), data, kind="aux")
    weights = {"event": np.arange(1, 701), "weight": score[:700]}
    search(write(tmp_path / "weights.csv", weights), data, kind="aux")


SPARSE = np.random.default_rng(3).choice(10**9, len(DATA["m"]), replace=False)


def lines(form, numbers, head=""):
    return head + "".join(form.format(number) + "\n" for number in numbers)


@pytest.mark.parametrize(
    ("numbers", "name", "text"),
    [
        (SPARSE, "a.csv", lines("1,{}", SPARSE[HIDDEN], "run,event\n")),
        (SPARSE, "a.txt", lines("1:7:{}", SPARSE[HIDDEN])),
        (SPARSE, "one.txt", lines("1:7:{}", SPARSE[HIDDEN[:1]])),
        (SPARSE, "noted.csv", lines("{},nice", SPARSE[HIDDEN[:3]], "event,remark\n")),
        (SPARSE, "all.csv", lines("1,{}", SPARSE, "run,event\n")),
        (SPARSE, "wide.json", json.dumps(SPARSE[abs(DATA["m"] - 125) < 15].tolist())),
        (DATA["event"], "a.csv", lines("1,{}", DATA["event"][HIDDEN], "run,event\n")),
        (DATA["event"], "a.txt", lines("1:{}", DATA["event"][HIDDEN])),
    ],
    ids=lambda each: each if isinstance(each, str) and "\n" not in each and len(each) < 20 else "",
)
def test_a_list_of_hidden_events(search, tmp_path, numbers, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=f"{name} lists hidden events"):
        search(path, DATA | {"event": numbers}, kind="aux")


@pytest.mark.parametrize("numbers", [SPARSE, DATA["event"]])
def test_lists_that_single_out_no_hidden_event(search, tmp_path, numbers):
    texts = {
        "bad_runs.txt": lines("{}", [1, 273150, 273158, 274000]),
        "mask.json": json.dumps({"1": [[1, 40], [52, 900]], "273150": [[3, 77]]}),
        "veto.txt": lines("1:7:{}", numbers[DATA["eta"] > 2]),
        "samples.csv": "sample,type,n_events\ndata,data,4000\nzz,mc,1000\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    search([tmp_path / name for name in texts], DATA | {"event": numbers}, kind="aux")


@pytest.mark.parametrize(
    "text",
    ["sample,type,n_events,xsec\ndata,data,1000,\nzz,mc,900,1.2\n", '{"data": {"entries": 1000}}'],
)
def test_the_observed_total(search, tmp_path, text):
    (path := tmp_path / "samples.txt").write_text(text)
    with pytest.raises(UsageError, match="gives the size of sample data"):
        search(path, kind="aux")


@pytest.mark.parametrize(
    ("text", "tells"),
    [
        ("Opening a.root\nProcessed 1037 events\n", True),
        ("We have 1,037 selected events.", True),
        ("[INFO] Entries read: 1037", True),
        ("              m\ncount  1037.000000\nmean    110.2\n", True),
        ("Processed 11037 events in 1037 s\nevents: 1037.5", False),
        ("all 1037\nwindow 155\n", True),
        ("The simulation has 1037 events.", False),
        ('{"selected": {"kind": "count", "value": 1037}}', True),
        ('{"mc": {"events": 1037}, "seed": 1037}', False),
    ],
)
def test_the_observed_total_in_words(search, tmp_path, text, tells):
    (path := tmp_path / "notes.log").write_text(text)
    with pytest.raises(UsageError, match="gives the size of") if tells else nullcontext():
        search(path, events(1, 1037), kind="aux")


def test_a_picture_needs_a_word_of_trust(search, tmp_path):
    (path := tmp_path / "mass.svg").write_text("<svg></svg>")
    with pytest.raises(UsageError, match=r"mass\.svg is a picture"):
        search(path, kind="aux")
    search(path, kind="aux", trust_files=["*.svg"])


@pytest.mark.parametrize(
    ("member", "content", "is_refused"),
    [
        ("plots/mass.png", "", True),
        ("plots/mass", "%PDF-1.5", True),
        ("look.ipynb", '{"data": {"image/png": "iVBOR"}}', True),
        ("look.ipynb", '{"cells": []}', False),
        ("docProps/thumbnail.jpeg", "", False),
    ],
)
def test_so_does_one_in_an_archive(search, tmp_path, member, content, is_refused):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        archive.writestr(member, content)
    with pytest.raises(UsageError, match="zip holds a pic") if is_refused else nullcontext():
        search(path, kind="aux")
    search(path, kind="aux", trust_files=["all.zip"])
    search(path, kind="aux", blind="none")


@pytest.mark.parametrize(
    ("observed_in", "other_in", "are_swapped"),
    [
        ("/x/simulation/*.csv", "/x/data/*.csv", True),
        ("/data/mc", "/data/Run2012", True),
        ("/x/data", "/x/mc", False),
        ("/x/higgs", "/data/new", False),
        ("/x/toy_mc", "/x/data", False),
    ],
)
def test_folders_that_have_changed_places(tmp_path, observed_in, other_in, are_swapped):
    data = Sample(kind="data", files=[observed_in], blind=WINDOW)
    samples = {
        name: Holder(sample=sample, sources={name: str(write(tmp_path / name, period(seed)))})
        for seed, (name, sample) in enumerate(
            {"first.csv": data, "other.csv": Sample(kind="mc", files=[other_in])}.items()
        )
    }
    with pytest.raises(UsageError, match="changed places") if are_swapped else nullcontext():
        copies.refuse_copies(Search(samples=samples, work="."), tmp_path)


def test_the_observed_histogram_among_templates(search, tmp_path):
    with uproot.recreate(path := tmp_path / "templates.root") as file:
        file["sr/background"] = file["pileup_data"] = np.histogram(events(2)["m"])
    search(path)
    with uproot.update(path) as file:
        file["sr/data_obs"] = np.histogram(DATA["m"])
    with pytest.raises(UsageError, match="sr/data_obs"):
        search(path)


def period(seed, first_run=None, **more):
    table = some(events(seed, 300), columns=["event", "m", "pt", "eta"]) | more
    return table | {"run": first_run + table["event"] // 50} if first_run else table


ONES = np.ones(300)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 300)
STRAYS = {
    "a sibling": ("Run2012B.csv", period(1), "Run2012C.csv", period(2), "named like"),
    "the same runs": ("a.csv", period(1, 1900), "signal.root", period(2, 1903), "real run"),
    "the next runs": ("a.csv", period(1, 1900), "ttbar.parquet", period(2, 2100), "real run"),
    "packed": ("mu_1.csv", period(1), "mu_2.csv.gz", period(2), "named like"),
    "blank truth": (
        *("a.csv", period(1, 1900, mcWeight=0 * ONES)),
        *("late.root", period(2, 2100, mcWeight=0 * ONES), "real run"),
    ),
    "flagged": ("a.csv", period(1), "late.csv", period(2, isData=ONES), "a flag that says"),
    "says data": ("a.csv", period(1), "more_data.csv", period(2, iso=ONES), "name says data"),
    "swapped runs": ("a.csv", period(1, run=ONES), "late.csv", period(2, 283270), "changed places"),
    "swapped weight": (
        "a.csv",
        period(1, run=ONES, weight=WEIGHTS),
        "late.csv",
        period(2),
        "places",
    ),
    "swapped truth": ("a.csv", period(1, genWeight=WEIGHTS), "late.csv", period(2), "places"),
}
SIMULATED = {
    "a weight": ("mu_1.csv", period(1, 1900), "mu_2.csv", period(2, 1900, genWeight=ONES)),
    "another weight": ("a.csv", period(1, w=ONES), "b.csv", period(2, w=ONES / 3)),
    "a truth": ("a.csv", period(1), "b.csv", period(2, m_true=ONES * 125)),
    "flagged": ("a.csv", period(1), "b.csv", period(2, isData=ONES * 0)),
    "run 1": ("a.csv", period(1, 1900), "b.csv", period(2, run=ONES)),
    "a borrowed run": ("a.csv", period(1, 1900), "DYJets.csv", period(2, run=ONES * 1500)),
    "weighted data": ("a.csv", period(1, sweight=WEIGHTS), "sample.csv", period(2)),
    "weighted toys": ("a.csv", period(1, genWeight=WEIGHTS), "signal_mc.csv", period(2)),
    "as declared": ("a.csv", period(1), "sample.csv", period(2)),
    "by name": ("data.csv", period(1), "background.csv", period(2)),
    "pseudo-data": ("data.csv", period(1), "pseudo_data.csv", period(2)),
    "no events": ("a.csv", period(1, 1900), "b.csv", {"run": [1900, 1901], "lumi_pb": [3.1, 2.7]}),
}


@pytest.mark.parametrize("kind", STRAYS)
def test_other_observed_events_among_the_simulation(search, tmp_path, kind):
    own, data, name, stray, cause = STRAYS[kind]
    data, stray = write(tmp_path / own, data), write(tmp_path / name, stray)
    with pytest.raises(UsageError, match=rf"{cause}.*`trust_files: \[{name}\]`"):
        search(stray, data)
    search(stray, data, trust_files=[name])


@pytest.mark.parametrize("kind", SIMULATED)
def test_simulation_is_told_from_them(search, tmp_path, kind):
    own, data, name, simulation = SIMULATED[kind]
    search(write(tmp_path / name, simulation), write(tmp_path / own, data))


@pytest.mark.parametrize(
    ("data", "blind", "simulation"),
    [
        ("cms_h4l/data/*", "121 < M < 130", "cms_h4l/simulation/*ZZ*12.root"),
        ("atlas_zz/skim.Data*", "met_et > 40000", "atlas_zz/skim.mc_1[01]*"),
    ],
)
def test_a_real_file_in_the_wrong_folder(search, open_data, data, blind, simulation):
    def files(pattern):
        folder, _, name = pattern.rpartition("/")
        return sorted(open_data(folder).glob(name))

    stray, *rest = files(data)
    search(files(simulation), rest, blind=blind)
    with pytest.raises(UsageError, match=f"{stray.name} may be more of the observed data"):
        search(stray, rest, blind=blind)


def test_no_word_lets_a_copy_through(search, tmp_path):
    with refused():
        search(write(tmp_path / "mc.csv", DATA), trust_files=["*"])


EDGES = np.arange(70.0, 221, 3)


def _th(path, *histogram):
    with uproot.recreate(path) as file:
        file["sr/h1"] = histogram


def _intervals(path, counts):
    rows = (f'"({low}, {low + 3}]",{n}\n' for low, n in zip(EDGES, counts, strict=False))
    path.write_text("m,count\n" + "".join(rows))


BINNED = {
    "h.root": lambda path, n: _th(path, n, EDGES),
    "mev.root": lambda path, n: _th(path, n, EDGES * 1000),
    "area.root": lambda path, n: _th(path, n / n.sum(), EDGES),
    "2d.root": lambda path, n: _th(path, np.stack([n * 0.25, n * 0.75]), np.arange(3.0), EDGES),
    "edges.csv": lambda path, n: write(path, {"lo": EDGES[:-1], "hi": EDGES[1:], "y": n}),
    "centres.parquet": lambda path, n: write(path, {"x": EDGES[:-1] + 1.5, "y": n}),
    "stacked.csv": lambda path, n: write(
        path, {"lo": np.tile(EDGES[:-1], 2), "y": np.append(n[::-1] * 0.3, n)}
    ),
    "intervals.csv": _intervals,
    "h.json": lambda path, n: path.write_text(json.dumps({"x": list(EDGES), "y": n.tolist()})),
    "h.npz": lambda path, n: np.savez(path, n, EDGES),
}


@pytest.mark.parametrize("name", BINNED)
def test_a_histogram_of_the_observed_events_under_any_name(search, tmp_path, name):
    BINNED[name](tmp_path / name, np.histogram(events(2)["m"], EDGES)[0])
    search(tmp_path / name, kind="aux")
    BINNED[name](tmp_path / name, np.histogram(DATA["m"], EDGES)[0])
    with pytest.raises(UsageError, match=f"{name} has a histogram of the observed data"):
        search(tmp_path / name, kind="aux")


@pytest.mark.parametrize("kind", ["after a cut", "defined", "in the rule", "of one file"])
def test_a_histogram_of_some_events(search, tmp_path, kind):
    other = events(3, 3000)
    files = [write(tmp_path / f"{n}.csv", table) for n, table in enumerate([DATA, other])]
    both = merged(DATA, other)
    values = {
        "after a cut": both["m"][abs(both["eta"]) < 2.1],
        "defined": both["m"] + both["pt"],
        "in the rule": both["m"] - both["pt"] / 2,
        "of one file": DATA["m"],
    }
    _th(tmp_path / "h.root", *np.histogram(values[kind], EDGES))
    with pytest.raises(UsageError, match=r"histogram of the observed data .*\(sr/h1\)"):
        search(
            tmp_path / "h.root",
            files,
            blind="m - pt / 2 > 150",
            own={"define": {"total": "m + pt"}},
        )


def test_a_normalised_histogram_of_one_file_in_two(search, tmp_path):
    files = [write(tmp_path / f"{n}.csv", table) for n, table in enumerate([DATA, events(3)])]
    for table, outcome in (events(2), nullcontext()), (DATA, pytest.raises(UsageError, match="h1")):
        counts = np.histogram(table["m"], EDGES)[0]
        _th(tmp_path / "h.root", counts / counts.sum(), EDGES)
        with outcome:
            search(tmp_path / "h.root", files)


def test_no_simulated_histogram_is_taken_for_observed(search, tmp_path):
    rng = np.random.default_rng(4)
    with uproot.recreate(path := tmp_path / "mc.root") as file:
        for number in range(60):
            edges = np.linspace(70, 220, rng.choice([5, 20, 100, 400]))
            expected = -np.diff(np.exp((70 - edges) / 40)) * rng.choice([100, 1000, 10_000])
            file[f"h{number}"] = rng.poisson(expected) if number % 3 else expected.round(), edges
    search(path)


MANY = events(5, 4000)
SEEN = np.histogram(MANY["m"], EDGES)[0]
EXPECTED = np.histogram(70 + np.random.default_rng(6).exponential(40, 80_000), EDGES)[0] / 20
COARSE = SEEN.reshape(5, -1).sum(axis=1) / EXPECTED.reshape(5, -1).sum(axis=1)


@pytest.mark.parametrize(
    "values",
    [
        np.where(EDGES[1:] > 210, np.nan, SEEN / EXPECTED),
        (SEEN - EXPECTED) / np.sqrt(EXPECTED),
        SEEN - 0.9 * EXPECTED,
        EXPECTED / SEEN,
    ],
    ids=["ratio", "pull", "difference", "inverse"],
)
def test_bins_that_follow_the_observed_ones_under_any_name(search, tmp_path, values):
    path = write(tmp_path / "mc_sf.csv", {"lo": EDGES[:-1], "weight": values})
    with pytest.raises(UsageError, match="rise and fall with the observed data"):
        search(path, MANY, blind="pt > 90")


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.csv", {"m_low": EDGES[:-1:10], "r": COARSE}),
        ("a.parquet", {"x": EDGES[:-1:10] * 1000, "y": [0.3, -1.2, 2.2, -0.4, 0.9]}),
        ("mc.csv", {"lo": EDGES[:-1:10], "data/MC": 3 * COARSE}),
        ("regions.csv", {"region": ["CR", "SR"], "data/mc": [1.01, 1.32]}),
    ],
)
def test_ratios_in_a_few_bins_of_the_blinded_quantity(search, tmp_path, name, table):
    with pytest.raises(UsageError, match=r"(ratios or diff|comparison with|data/mc).*trust_files"):
        search(path := write(tmp_path / name, table), MANY, kind="aux")
    search(path, MANY, kind="aux", trust_files=[name])


def test_corrections_pass(search, tmp_path):
    factors, coarse = np.random.default_rng(7).normal(1, 0.05, 50), EDGES[:-1:10]
    tables = {
        "muons.csv": {"pt_lo": EDGES[:-1], "pt_hi": EDGES[1:], "data/mc": factors},
        "trigger.csv": {"m": coarse, "ratio": COARSE},
        "a.csv": {"m": EDGES[:-1], "sf": factors, "k_factor": factors[::-1]},
        "pileup.csv": {"n": np.arange(100), "ratio": np.tile(factors, 2)},
        "b.csv": {"m": EDGES[:-1], "y": EXPECTED},
    }
    search([write(tmp_path / name, table) for name, table in tables.items()], MANY, kind="aux")


@pytest.mark.parametrize("name", ["h.root", "edges.csv", "h.json"])
def test_a_histogram_after_hard_cuts(search, tmp_path, name):
    cut = (abs(MANY["eta"]) < 0.5) & (MANY["charge"] > 0) & (MANY["m"] < 140)
    BINNED[name](tmp_path / name, np.histogram(MANY["m"][cut], EDGES)[0])
    with pytest.raises(UsageError, match="may be a selection of the observed data"):
        search(tmp_path / name, MANY)
    BINNED[name](named := tmp_path / f"ttbar_{name}", np.histogram(DATA["m"], EDGES)[0])
    search(named, MANY)


def test_a_running_sum_of_the_observed_events(search, tmp_path):
    _th(tmp_path / "mc.root", SEEN[::-1].cumsum()[::-1], EDGES)
    with pytest.raises(UsageError, match="histogram of the observed data"):
        search(tmp_path / "mc.root", MANY)


def test_counts_that_are_called_observed(search, tmp_path):
    counts = [3, 0, 7, 2]
    table = {"lo": [1, 2, 3, 4], "n_obs": counts}
    (tmp_path / "w.json").write_text(json.dumps({"observations": [{"data": counts}]}))
    for path in (write(tmp_path / "y.csv", table), tmp_path / "w.json"):
        with pytest.raises(UsageError, match="named as observed"):
            search(path, kind="aux")
    search(write(tmp_path / "limits.csv", table | {"n_obs": [0.3, 0.2, 0.4, 0.1]}), kind="aux")


def _zipped(path, text):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "Simulation")
        archive.writestr("old/events.csv.gz", gzip.compress(text))


def _tarred(path, text):
    with tarfile.open(path, "w:xz") as archive:
        archive.add(write(path.with_name("a.root"), some(DATA, HIDDEN)), "a.root")


def _second_tree(path, text):
    with uproot.recreate(path) as file:
        file["Events"], file["more/data"] = events(2), some(DATA, HIDDEN)


def _rows(text):
    return [list(map(float, line.split(b","))) for line in text.splitlines()[1:]]


def _database(path, text):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"create table events ({', '.join(DATA)})")
        database.executemany(
            f"insert into events values ({','.join('?' * len(DATA))})", _rows(text)
        )


def _german(text):
    return text.partition(b"\n")[2].replace(b",", b";").replace(b".", b",")


FILES = {
    "a.db": _database,
    "utf16.txt": lambda path, text: path.write_text(text.decode().replace(",", "\t"), "utf-16"),
    "bare16.txt": lambda path, text: path.write_text(text.decode(), "utf-16-le"),
    "german.dat": lambda path, text: path.write_bytes(_german(text)),
    "rows.pkl": lambda path, text: path.write_bytes(pickle.dumps(_rows(text))),
    "a.joblib": lambda path, text: path.write_bytes(zlib.compress(pickle.dumps(_rows(text)), 3)),
    "a.rds": lambda path, text: path.write_bytes(
        gzip.compress(b"X\n\0" + DATA["m"].astype(">f8").tobytes())
    ),
    "a.csv.gz": lambda path, text: path.write_bytes(gzip.compress(text)),
    "a.bz2": lambda path, text: path.write_bytes(bz2.compress(text)),
    "a.xz": lambda path, text: path.write_bytes(lzma.compress(text)),
    "a.zst": lambda path, text: path.write_bytes(pa.compress(text, "zstd", asbytes=True)),
    "a.bak": lambda path, text: path.write_bytes(text.replace(b",", b";").replace(b".", b",")),
    "a.txt": lambda path, text: path.write_bytes(text.partition(b"\n")[2].replace(b",", b"  ")),
    "a.dat": lambda path, text: path.write_bytes(text.replace(b",", b"|")),
    "a.json": lambda path, text: path.write_text(json.dumps({"m": list(DATA["m"])})),
    "a.npz": lambda path, text: np.savez_compressed(path, **some(DATA, HIDDEN)),
    "a.pkl": lambda path, text: path.write_bytes(pickle.dumps(some(DATA, HIDDEN))),
    "a.zip": _zipped,
    "a.tar.xz": _tarred,
    "a.root": _second_tree,
}


@pytest.mark.parametrize("name", FILES)
def test_other_formats(search, tmp_path, name):
    FILES[name](tmp_path / name, write(tmp_path / "text.csv", some(DATA, HIDDEN)).read_bytes())
    with refused(name):
        search(tmp_path / name, kind="aux")


@pytest.mark.parametrize("name", ["a.db", "utf16.txt", "german.dat", "rows.pkl", "a.joblib"])
def test_simulation_in_those_formats_passes(search, tmp_path, name):
    FILES[name](tmp_path / name, write(tmp_path / "text.csv", events(2)).read_bytes())
    search(tmp_path / name, kind="aux")


@pytest.mark.parametrize("head", [b"7z\xbc\xaf\x27\x1c", b"MATLAB 5.0 MAT-file", b"12345678DUCK"])
def test_a_format_that_cannot_be_searched_needs_a_word_of_trust(search, tmp_path, head):
    (path := tmp_path / "cache").write_bytes(head + bytes(100))
    with pytest.raises(UsageError, match="cache is in a format that cannot be searched"):
        search(path, kind="aux")
    search(path, kind="aux", trust_files=["cache"])


def test_a_copy_split_into_single_events(search, tmp_path):
    files = [write(tmp_path / f"{row}.csv", some(DATA, [row], ["m"])) for row in HIDDEN[:12]]
    with refused():
        search(files)


@pytest.mark.parametrize("columns", [None, ["run", "event", "m"]])
@pytest.mark.parametrize("decimals", [1, 2, 3])
def test_data_with_few_digits(search, tmp_path, decimals, columns):
    data, simulation = (some(events(s, 3000, decimals), columns=columns) for s in (1, 2))
    search(write(tmp_path / "mc.parquet", simulation), data)
    hidden = some(data, abs(data["m"] - 125) < 5)
    with refused():
        search(write(tmp_path / "mc.parquet", renamed(merged(simulation, hidden))), data)


@pytest.mark.parametrize("decimals", [None, 2, 4])
@pytest.mark.parametrize("peak", [None, 125])
def test_simulation_passes(search, tmp_path, decimals, peak):
    simulation = events(2, 30_000, decimals, peak)
    edges = write(tmp_path / "bins.csv", {"edge": np.arange(70, 200, 0.5)})
    search([write(tmp_path / "mc.parquet", simulation), edges], events(1, 3000, decimals))


def test_few_hidden_events_are_found_among_many(search, tmp_path, monkeypatch):
    monkeypatch.setattr(observed, "MOST_ROWS", 100)
    data = merged(some(many := events(3, 20_000), many["m"] < 120), some(DATA, HIDDEN[:10]))
    with refused():
        search(write(tmp_path / "mc.csv", some(DATA, HIDDEN[:10])), data)


def test_the_refusal_tells_no_count(search, tmp_path):
    told = set()
    for rows in (HIDDEN, HIDDEN[:9], DATA["m"] < 100):
        with refused() as refusal:
            search(write(tmp_path / "mc.csv", some(DATA, rows)))
        told.add(str(refusal.value))
    assert len(told) == 1


def test_a_packed_file_with_no_events(search, tmp_path):
    (data := tmp_path / "counts.yoda").write_text("BEGIN 3 END")
    (tmp_path / "mc.gz").write_bytes(gzip.compress(data.read_bytes()))
    with refused():
        search(tmp_path / "mc.gz", data)


def test_software(search, tmp_path):
    (folder := tmp_path / "sw/share/test").mkdir(parents=True)
    write(folder / "simulated.root", events(2))
    search(software=tmp_path / "sw")
    write(folder / "skim.root", some(DATA, HIDDEN))
    with refused("/sw/share/test/skim.root"):
        search(software=tmp_path / "sw")


@pytest.mark.parametrize("blind", ["none", "m > 150", {"scale": ["m"], "within": 0.02}], ids=str)
def test_a_second_observed_sample(search, tmp_path, blind):
    same = write(tmp_path / "b.root", DATA)
    with refused("preselect"):
        search(same, kind="data", rule={"blind": blind})
    apart = {"own": {"preselect": "charge > 0"}, "preselect": "charge < 0"}
    search(same, kind="data", rule={"blind": blind}, **apart)


def test_a_preselection_does_not_narrow_a_file_s_other_trees(search, tmp_path):
    path = write(tmp_path / "b.root", events(2))
    with uproot.update(path) as file:
        file.mktree("other", {name: values.dtype for name, values in DATA.items()}).extend(DATA)
    with refused():
        search(path, preselect="m > 1000000")


def test_what_shows_nothing_hidden_may_share_events(search, tmp_path):
    same = write(tmp_path / "b.root", DATA)
    search(same, kind="data", rule={"blind": WINDOW})
    search(same, kind="data", rule={"blind": [WINDOW]})
    search(same, blind="none")


def test_what_is_too_large_to_search_is_named(search, tmp_path, monkeypatch):
    (folder := tmp_path / "sw").mkdir()
    simulated = [write(folder / f"{n}.csv", events(n)) for n in (2, 3)]
    assert not search(simulated).notices and not search(software=folder).warnings
    (log := tmp_path / "job.log").write_text("no number here\n" * 5000)
    assert "For its size, job.log was searched" in search(log, kind="aux").notices[0]
    monkeypatch.setattr(copies.unpacking, "LOOSE_BYTES", 1000)
    assert "Only a part of job.log" in search(log).warnings[0]
    for module, limit in ((copies, "SOFTWARE_BYTES"), (copies.listing, "MOST_ENTRIES")):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 1)
            assert "Only a part of sw" in search(software=folder).notices[0]
    monkeypatch.setattr(observed, "MOST_ROWS", 500)
    other = write(tmp_path / "mc.csv", some(events(2), columns=["m", "pt"]))
    assert "a draw of the many events of the sample data" in search(other).notices[0]


def test_one_file_of_software(search, tmp_path):
    with refused("sw"):
        search(software=write(tmp_path / "skim.csv", some(DATA, HIDDEN)))


@pytest.mark.parametrize(
    ("text", "is_told"),
    [
        ("all 828\nwindow 155", True),
        ("cut,events\nall,NaN\nSR,7", True),
        ("cut,events\nall,1 828\nSR,1.55E+02", True),
        ("cut,events\nall,1000\ntrigger,950", True),
        ('{"n_signal_region": 12}', True),
        ("region,expected events\nSR,7", False),
        ("cut,events\nSR,7.25", False),
        ('{"window": 5, "n_events": 1000, "signal_region": {"low": 120}}', False),
    ],
)
def test_a_cutflow_that_does_not_say_whose_it_is(search, tmp_path, text, is_told):
    (path := tmp_path / "cuts.txt").write_text(text)
    with pytest.raises(UsageError, match="cuts") if is_told else nullcontext():
        search(path, kind="aux")


@pytest.mark.parametrize(("decimals", "count"), [(2, 300), (2, 40), (1, None)])
def test_a_list_of_masses_that_are_rounded_far(search, tmp_path, decimals, count):
    data = events(1, 6000)
    masses = data["m"][(data["m"] > 120) & (data["m"] < 130)][:count]
    np.savetxt(listed := tmp_path / "masses.txt", masses, fmt=f"%.{decimals}f")
    with pytest.raises(UsageError, match="holds the observed data"):
        search(listed, data=write(tmp_path / "many.parquet", data))


def test_no_rounded_simulation_is_taken_for_the_data():
    rng = np.random.default_rng(3)
    shapes = (
        lambda n: rng.uniform(0, 1, n),
        lambda n: rng.uniform(-np.pi, np.pi, n),
        lambda n: 20 + rng.exponential(30, n),
        lambda n: np.where(rng.random(n) < 0.15, -999, rng.normal(91, 2, n)),
        lambda n: rng.integers(0, 10 * 4000, n) / 4,
    )
    for shape in shapes:
        for size in (100, 1000, 25_000):
            spectra = Spectra({"x": shape(size)})
            for count in rng.integers(18, size, 25):
                assert not any(spectra.holds(shape(count).round(places)) for places in range(4))


def test_a_log_that_counts_the_events_of_the_region(search, tmp_path):
    log = tmp_path / "skim.log"
    log.write_text("Opening a.csv\n\x1b[32mSelected 51 with 120 < m < 130\x1b[0m\n")
    with pytest.raises(UsageError, match="counts events in a signal region"):
        search(log, kind="aux")
    search(log.rename(tmp_path / "skim_mc.log"), kind="aux")
