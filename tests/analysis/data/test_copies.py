"""Observed events are known again in any guise, and simulation is not taken for them."""

import bz2
import gzip
import json
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import uproot
from support.views import write

from attobarn.analysis.data.messages import Holder, Search
from attobarn.analysis.data.reading.copies import search as copies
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
        observed = write(tmp_path / "data.csv", data) if isinstance(data, dict) else data
        samples = {"data": holder(observed, kind="data", blind=blind, **own or {})}
        if files:
            samples["other"] = holder(files, **{"kind": "mc", **other, **(rule or {})})
        folders = {"/sw": str(software)} if software else {}
        copies.refuse_copies(Search(samples=samples, software=folders, work="."), tmp_path)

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
    with pytest.raises(UsageError, match=r"a row for each event of sample data \(friend"):
        search(friend, data, kind="aux")
    search(friend, data, kind="mc")
    search(write(tmp_path / "veto.csv", {"event": numbers[:50]}), data, kind="aux")
    weights = {"event": np.arange(1, 701), "weight": score[:700]}
    search(write(tmp_path / "weights.csv", weights), data, kind="aux")


def test_the_observed_histogram_among_templates(search, tmp_path):
    with uproot.recreate(path := tmp_path / "templates.root") as file:
        file["sr/background"] = file["pileup_data"] = np.histogram(events(2)["m"])
    search(path)
    with uproot.update(path) as file:
        file["sr/data_obs"] = np.histogram(DATA["m"])
    with pytest.raises(UsageError, match=r"sr/data_obs in templates\.root"):
        search(path)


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


FILES = {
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
    monkeypatch.setattr(copies, "MOST_ROWS", 100)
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


def test_what_shows_nothing_hidden_may_share_events(search, tmp_path):
    same = write(tmp_path / "b.root", DATA)
    search(same, kind="data", rule={"blind": WINDOW})
    search(same, kind="data", rule={"blind": [WINDOW]})
    search(same, blind="none")
