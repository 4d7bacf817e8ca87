"""Files that were put together carelessly. All tables are simulated."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError
from support.views import build, write

from attobarn.analysis.blinding.views import check_samples
from attobarn.analysis.data.building import build_views
from attobarn.analysis.data.formats import base
from attobarn.analysis.data.messages import Holder, Search
from attobarn.analysis.data.partitions import refuse_partitions
from attobarn.analysis.data.reading.copies.search import refuse_copies
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state.config import Config
from attobarn.errors import UsageError
from attobarn.files import explain

WINDOW = "121 < M < 130"
RNG = np.random.default_rng(0)


def events(seed=1, rows=600, run=297050, **more):
    rng = np.random.default_rng(seed)
    columns = {"event": rng.choice(10**9, rows), "M": 70 + rng.exponential(45, rows), **more}
    columns |= {} if run is None else {"run": run}
    return {name: np.broadcast_to(values, rows) for name, values in columns.items()}


@pytest.mark.thorough
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("in_mev", [12, 300, 580])
@pytest.mark.parametrize("blind", [WINDOW, "121000 < M < 130000", "mass > 200"])
def test_two_units_in_one_file_are_refused(tmp_path, monkeypatch, shuffled, in_mev, blind):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 300)
    units = np.where(np.arange(600) < 600 - in_mev, 1, 1000)
    columns = events()
    columns["M"] = columns["M"] * (
        np.random.default_rng(2).permutation(units) if shuffled else units
    )
    file, define = write(tmp_path / "d.csv", columns), {"mass": "abs(M)"}
    with pytest.raises(UsageError, match=r"d\.csv: .*in MeV"):
        build(tmp_path, file, blind=blind, define=define)
    build(tmp_path, file, blind=blind, define=define, trust_blind=True)


@pytest.mark.parametrize(
    "masses",
    [
        np.sort(10 ** RNG.uniform(-1, 5, 2000)),
        0.3 * (1 + RNG.pareto(0.5, 2000)),
        np.append(RNG.normal(3.1, 0.03, 1000), RNG.normal(91, 8, 1000)),
        np.append(RNG.normal(0.135, 0.005, 1000), 70 + RNG.exponential(45, 1000)),
        np.append(np.full(1000, 123456.0), 70 + RNG.exponential(45, 1000)),
    ],
    ids=["even", "power law", "two peaks", "pi0 and a continuum", "placeholder"],
)
def test_a_spectrum_that_spans_decades_passes(tmp_path, masses):
    build(tmp_path, write(tmp_path / "d.csv", events(rows=2000, M=masses)), blind=WINDOW)


def look_at(folder, name, content):
    path = folder / name
    path.write_text(content) if isinstance(content, str) else write(path, content)
    files = {"data": write(folder / "d.csv", events()), "aux": path}
    samples = {
        kind: Holder(
            sample=Sample(kind=kind, files=["-"], blind=WINDOW if kind == "data" else None),
            sources={file.name: str(file)},
        )
        for kind, file in files.items()
    }
    refuse_copies(Search(samples=samples, work="."), folder)


YIELDS = {
    **{
        f"{c}.csv": f"region,{c},mc\nsideband,1800,1787.2\nSR,140,131.4\n"
        for c in ("data", "n_obs")
    },
    "one.csv": "data_obs,mc\n140,131.4\n",
    "empty.csv": "region,Data,mc\nSR,0,0.4\n",
    "turned.csv": "process,SR,CR\nttbar,131.4,17.5\nData,140,20\n",
    "long.tsv": "region\tprocess\tyield\nSR\tttbar\t131.4\nSR\tdata\t140\n",
    "a.parquet": {"region": ["SR", "CR"], "observed": [140, 20]},
    "a.json": json.dumps({"SR": {"data": 140, "mc": 131.4}}),
    "b.json": json.dumps({"region": ["SR", "CR"], "data": [140, 20]}),
    "a.yaml": "SR:\n  data: 140\n  mc: 131.4\n",
    "a.md": "| Region | Observed | Expected |\n|---|---|---|\n| SR | 140 | 131.4 ± 3 |\n",
    "card.txt": "imax 1\nbin sr\nobservation 140\nrate 3.1 131.4\n",
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", YIELDS)
def test_a_table_of_observed_yields_is_refused(tmp_path, name):
    with pytest.raises(UsageError, match=r"has yields that are named as observed.*--trust-file"):
        look_at(tmp_path, name, YIELDS[name])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("yields.csv", "region,mc,n_mc,asimov_data\nSR,131.4,5000,131\nCR,17.5,900,18\n"),
        ("xsec.csv", "sample,xsec,nevents,is_data\ndata,1,1,1\nttbar,831.8,100000,0\n"),
        ("sf.csv", "region,data,mc\nbarrel,0.97,0.98\nendcap,1,0.99\n"),
        ("trigger.csv", "region,n_data,n_mc\nbarrel,970,980\nendcap,900,990\n"),
        ("a.json", json.dumps({"data": {"lumi": 36100, "year": 2016}, "energy": 13})),
        ("a.yaml", "data: 2017\nmc: 2017\n"),
    ],
)
def test_other_small_tables_pass(tmp_path, name, content):
    look_at(tmp_path, name, content)


WEIGHTS = RNG.normal(1, 0.1, 600)


def sample_of(folder, files):
    paths = [write(folder / name, events(n, **own)) for n, (name, own) in enumerate(files.items())]
    return build(folder, paths, blind=WINDOW)


@pytest.mark.parametrize(
    "files",
    [
        {"data2017.csv": {}, "DY_mc.csv": {"run": 1, "genWeight": WEIGHTS}},
        {"a.csv": {}, "b.csv": {"run": 1}},
        {"a.csv": {"genWeight": 1}, "b.csv": {"run": 284500, "genWeight": WEIGHTS}},
        {"a.csv": {"isMC": 0}, "b.csv": {"isMC": 1}},
        {"data.csv": {"run": None}, "ttbar.csv": {"run": None, "weight": WEIGHTS}},
        {"a.csv": {"run": np.repeat([297050, 1], 300), "genWeight": WEIGHTS}},
    ],
)
def test_simulation_among_real_data_is_refused(tmp_path, files):
    with pytest.raises(UsageError, match=f"{list(files)[-1]}.*simulat.*--mc"):
        sample_of(tmp_path, files)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "files",
    [
        {"pseudo_data.csv": {"run": 1}, "DY_mc.csv": {"run": 1, "genWeight": WEIGHTS}},
        {"a.csv": {"run": 284500, "genWeight": WEIGHTS}, "b.csv": {"run": 1, "genWeight": WEIGHTS}},
        {"a.csv": {"run": 1}, "b.csv": {"run": 150}},
        {"data.csv": {}, "top_stream.csv": {}},
        {"a.csv": {}, "b.csv": {"weight": WEIGHTS}},
    ],
)
def test_pseudo_data_and_unlike_periods_pass(tmp_path, files):
    sample_of(tmp_path, files)


def test_a_file_that_two_samples_name_gets_both_cures(tmp_path):
    write(tmp_path / "DY.csv", events())
    samples = {
        "data": Sample(kind="data", files=["*.csv"]),
        "mc": Sample(kind="mc", files=["DY.csv"]),
    }
    with pytest.raises(UsageError, match=r"narrow the files of data.*leave it out of mc"):
        check_samples(Config.model_construct(type="search", samples=samples), tmp_path)


def test_a_partitions_column_is_not_lost_in_silence(tmp_path):
    table = pa.table(events(run=np.repeat([7, 8], 300)))
    pq.write_to_dataset(table, tmp_path / "d.parquet", partition_cols=["run"])
    for entry in ("d.parquet", "d.parquet/run=*/*.parquet"):
        sample = Sample(kind="mc", files=[entry])
        given = ("mc", sample, sample.resolve(tmp_path), tmp_path / "view", "blinded")
        with pytest.raises(UsageError, match=r"partitioned by 'run'.*Write it into the files"):
            build_views(*given, secret="", base=tmp_path, sandbox=None)
    (tmp_path / "whole/run=7").mkdir(parents=True)
    pq.write_table(table, tmp_path / "whole/run=7/a.parquet")
    for entries in (["whole"], ["d.parquet/run=7", "d.parquet/run=8"]):
        sample = Sample(kind="mc", files=entries)
        refuse_partitions("mc", sample, sample.resolve(tmp_path).values(), tmp_path)


@pytest.mark.parametrize(
    "blind", [False, "no", True, 125, {"scale": "pt", "within": "2%"}, [{"scale": ["pt"]}]], ids=str
)
def test_a_malformed_rule_gets_an_example(blind):
    with pytest.raises(ValidationError) as refusal:
        Sample(kind="data", files=["-"], blind=blind)
    assert refusal.value.error_count() == 1 and "within: 0.02}" in explain(refusal.value)


@pytest.mark.parametrize("blind", [WINDOW, {"scale": ["M"], "within": 0.02}], ids=str)
def test_a_column_that_only_another_file_has_gets_a_cure(tmp_path, blind):
    columns = events()
    files = [write(tmp_path / "events.csv", columns)]
    files.append(write(tmp_path / "muons.csv", {"pt": columns.pop("M") / 2, **columns}))
    with pytest.raises(
        UsageError, match=r"muons.csv: there is no column 'M'.*events.csv has.*merge"
    ):
        build(tmp_path, files, blind=blind)


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("copy", ["a (1).csv", "a.tsv.gz", "a.parquet"])
def test_two_files_with_the_same_events_are_refused(tmp_path, copy, numbered):
    rng = np.random.default_rng(1)
    table = {"M": rng.uniform(100, 160, 200).round(2), "pt": rng.exponential(30, 200).round(2)}
    table |= {"event": np.sort(rng.choice(10**6, 200, replace=False))} if numbered else {}
    files = [tmp_path / "a.csv", tmp_path / copy]
    write(files[0], table)
    write(files[1], {name: values[::-1] for name, values in reversed(table.items())})
    for more in ({"blind": "none"}, {"blind": WINDOW, "final": True, "new_files": True}):
        with pytest.raises(UsageError, match="hold the same events") as refusal:
            build(tmp_path, files, **more)
        assert str(refusal.value).startswith(f"a.csv and {copy} ")
    build(tmp_path, files, blind=WINDOW, final=True)  # Old results can be had again.
    write(files[1], {name: np.delete(values, 50) for name, values in table.items()})
    build(tmp_path, files, blind=WINDOW)  # Streams may overlap.


def test_a_copy_of_a_simulated_file_is_refused_but_not_two_empty_files(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path in files:
        path.write_text("M,pt\n")
    build(tmp_path, files, kind="mc")
    for path in files:
        write(path, {"M": np.arange(20.0), "pt": np.ones(20)})
    with pytest.raises(UsageError, match=r"a\.csv and b\.csv hold the same events"):
        build(tmp_path, files, kind="mc")
