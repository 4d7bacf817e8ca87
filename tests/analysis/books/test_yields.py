"""From the settings to the code's scale, the audit and the note, by the real views."""

import json
import re
import runpy
import socket
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
import uproot
from click.testing import CliRunner

import attobarn
from attobarn.analysis.audits import counting, weighting, yields
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.rerun import rerun
from attobarn.analysis.blinding import inputs, mounts, views
from attobarn.analysis.operations.creation import anchored
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis, Round
from attobarn.analysis.state.phases import KINDS
from attobarn.analysis.state.records import Computed
from attobarn.analysis.state.results import Outputs, Table, read_outputs
from attobarn.analysis.writing.account import sample_table
from attobarn.cli.preview import preview
from attobarn.errors import UsageError

FACTORS = [f"scaleFactor_{name}" for name in ("PILEUP", "ELE", "MUON", "TRIGGER")]


def built(root, **settings):
    settings = anchored({"name": "books", "type": "search", **settings}, root)
    write_config(root / CONFIG, make_config(settings))
    (root / "prompt.md").write_text("What?")
    views.build_view(Analysis(root), "blinded")
    return Analysis(root)


def barn_of(analysis, folder, monkeypatch):
    manifest = mounts.manifest_of("blinded", mounts.data_mounts(analysis, "blinded")[1])
    folder.mkdir()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("BARN_MANIFEST", str(folder / "manifest.json"))
    monkeypatch.setenv("BARN_OUTPUT", str(folder))
    return runpy.run_path(str(mounts.LIBRARY / "barn.py"))


def has_two_z_bosons(event):
    """Four isolated leptons, in two pairs of like flavour and opposite charge near the Z mass."""
    pt, eta, phi, energy = (np.array(event[f"lep_{key}"]) for key in ("pt", "eta", "phi", "E"))
    cones = np.maximum(event["lep_ptcone30"], event["lep_etcone20"])
    good = np.flatnonzero((pt > 7e3) & (cones < 0.3 * pt))
    if len(good) != 4 or pt[good].max() < 25e3 or np.sort(pt[good])[1] < 10e3:
        return False
    vectors = np.array([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)]).T / 1e3
    kind, charge = event["lep_type"], event["lep_charge"]
    pairings = [
        [np.sqrt(abs((vectors[i] + vectors[j]) ** 2 @ [1, -1, -1, -1])) for i, j in pairs]
        for a, b, c, d in permutations(good)
        for pairs in [((a, b), (c, d))]
        if all(kind[i] == kind[j] and charge[i] > 0 > charge[j] for i, j in pairs)
    ]
    best = min(pairings, key=lambda masses: sum(abs(m - 91.19) for m in masses), default=[0])
    return all(66 < mass < 116 for mass in best)


def test_atlas_zz_from_its_settings_alone(containers, open_data, tmp_path, monkeypatch):
    folder = open_data("atlas_zz")
    zz = {"kind": "mc", "files": [str(folder / "skim.mc_105986.ZZ.root")], "columns": ["lep_*"]}
    analysis = built(
        tmp_path,
        luminosity="1 fb^-1",
        cross_sections=str(folder / "normalisation.json"),
        samples={"zz": zz | {"weight": " * ".join(["mcWeight", *FACTORS])}},
    )
    barn = barn_of(analysis, tmp_path / "out", monkeypatch)
    with uproot.open(tmp_path / "views/blinded/zz/skim.mc_105986.ZZ.root") as file:
        events = file["mini"].arrays().to_list()
    weight = barn["books"]("zz")["weight"]
    total = sum(eval(weight, event) for event in events if has_two_z_bosons(event))
    assert barn["scale"]("zz") * total == pytest.approx(8.03, abs=0.005)


@pytest.fixture(scope="module")
def analysis(containers, tmp_path_factory):
    root = tmp_path_factory.mktemp("books")

    def observed(name, events, **more):
        rows = "".join(f"1,{1 + n // 100},{n},{100 + n % 50}\n" for n in events)
        (root / f"{name}.csv").write_text(f"run,lumi,event,m\n{rows}")
        return {"kind": "data", "files": [f"{name}.csv"], "blind": "119.5 < m < 129.5", **more}

    (root / "golden.json").write_text('{"1": [[1, 3]]}')
    for name in "ab":
        (root / f"tt_{name}.csv").write_text("weight,sf,x\n2,0.5,1\n2,1,2\n")
    tt = {"kind": "mc", "files": ["tt_*.csv"], "cross_section": "4 pb", "weight": "weight * sf"}
    tt |= {"sum_of_weights": 100, "variations": {"bare": {"weight": "weight"}}, "group": "top"}
    samples = {
        "muons": observed("muons", range(400), lumi_mask="golden.json"),
        "electrons": observed("electrons", range(200, 600)),
        "t-t": tt,
    }
    luminosity = {"value": 50, "unit": "pb^-1", "uncertainty": 0.05}
    return built(root, luminosity=luminosity, samples=samples)


def test_shared_events_are_counted_in_the_blinded_views_alone(analysis):
    """Of the 200 events in both files the mask passes 100, and 20 of those are hidden."""
    text = (analysis.root / mounts.PROFILE).read_text()
    for other in ("muons", "electrons"):
        assert f"80 of its events occur in other observed samples too** (80 in `{other}`)" in text


@pytest.mark.parametrize(("events", "warnings"), [(240 + 320, 1), (240 + 320 - 80, 0)])
@pytest.mark.parametrize(("kind", "phase"), [("search", "2"), ("study", "1")])
def test_shared_events_must_be_counted_once(analysis, tmp_path, kind, phase, events, warnings):
    outputs = Outputs(tables={"cutflow": Table(columns=["data"], rows=[[events]])})
    computed = Computed(key="", code="", outputs=outputs)
    run = CodeRun(Round(analysis, KINDS[kind].find(phase), 1), tmp_path, computed)
    assert ["counted twice" in each.text for each in counting.audit(run)] == [True] * warnings


@pytest.mark.parametrize(
    ("totals", "failure"),
    [
        ({None: 12, "bare": 16}, None),
        ({None: 12}, None),
        ({None: 16}, "The yield of t-t before any cut, 16.0, is not"),
        ({None: 12, "bare": 12}, "The yield of t-t__bare"),
        ({}, "records no yield of t-t"),
    ],
)
def test_the_audit_compares_the_codes_yields(analysis, tmp_path, monkeypatch, totals, failure):
    barn = barn_of(analysis, tmp_path / "out", monkeypatch)
    assert barn["scale"]("t-t") == barn["scale"]("t-t", "bare") == 2
    assert "expected" not in json.dumps(barn["books"]("t-t"))
    for variation, total in totals.items():
        barn["total_yield"]("t-t", total, variation)
    computed = Computed(key="", code="", outputs=read_outputs(tmp_path / "out")[0])
    run = CodeRun(Round(analysis, analysis.phase("4a"), 1), tmp_path, computed)
    failures = [remark.text for remark in yields.audit(run) if remark.weight == "failure"]
    assert [failure in text for text in failures] == ([True] if failure else [])


FILL = """
import barn, uproot
def sums(path):
    events = uproot.open(path)["Events"].arrays(library="np")
    passed, scale = events["x"] > 1, barn.scale("tt")
    weight, sf = events["genWeight"][passed], events["sf"][passed]
    whole = (events["genWeight"] * events["sf"]).sum()
    sums = whole, (weight * sf).sum(), weight.sum(), passed.sum(), (weight * sf).sum() / scale
    return [scale * float(each) for each in sums]
"""
RECORD = """
barn.total_yield("tt", total)
rows = [["cut", right, no_sf, raw]]
barn.table("flow", ["Cut", "right", "wrong", "raw"], rows, role="cutflow")
for name, value in dict(right=right, truth=no_sf, bare=bare, scale=barn.scale("tt")).items():
    barn.result(name, value, kind="expected")
samples = [{"name": "good", "data": [right]}, {"name": "bad", "data": [no_sf]}]
workspace = {"channels": [{"name": "sr", "samples": samples}]}
barn.likelihood("fit", workspace, data="asimov", results={})
"""
SUMS = "total, right, no_sf, bare, raw = "
SCRIPTS = {
    "each/run.sh": f"{FILL}(barn.output / 'sums').write_text(repr(sums(*barn.files('tt'))))",
    "merge/run.sh": "import barn\n"
    "sums = (eval((p / 'sums').read_text()) for p in barn.parts('tt'))\n"
    "(barn.output / 'sums').write_text(repr([*map(sum, zip(*sums))]))",
    "run.sh": f"import barn\n{SUMS}eval((barn.merged / 'sums').read_text()){RECORD}",
}


def test_a_yield_that_lacks_a_factor_is_found_in_a_sample_of_which_no_file_fits_the_budget(
    containers, tmp_path, monkeypatch
):
    for name, rows in {"tt.root": 50, "more.root": 90}.items():
        columns = np.random.default_rng(rows).uniform(0.5, 1.5, (3, rows)).astype(np.float32)
        with uproot.recreate(tmp_path / name) as file:
            file.mktree("Events", dict(zip(["genWeight", "sf", "x"], columns, strict=True)))
    tt = {
        "kind": "mc",
        "files": ["tt.root", "more.root"],
        "cross_section": "4 pb",
        "weight": "genWeight * sf",
    }
    analysis = built(tmp_path, luminosity="7 /pb", samples={"tt": tt | {"sum_of_weights": 90}})
    code = tmp_path / "code"
    for name, text in SCRIPTS.items():
        (code / name).parent.mkdir(exist_ok=True, parents=True)
        (code / name).write_text(f"python - <<'END'\n{text}\nEND\n")
    phase = analysis.phase("1")
    round_ = SimpleNamespace(analysis=analysis, phase=phase, files_of=lambda _: tmp_path / "out")
    computed = Computed(key="", code="", outputs=Outputs())
    run = CodeRun(round_, code, computed)
    computed.outputs, problems = rerun(run, code, tmp_path)
    assert not problems
    monkeypatch.setattr(weighting, "MAX_BYTES", (tmp_path / "tt.root").stat().st_size - 1)
    warned, stated = weighting.audit(run)
    assert (warned.weight, stated.weight) == ("warning", "statement")
    named = "bad in sr of the likelihood fit, 'wrong' at 'cut' in the cutflow flow"
    assert re.search(f": {named}(,| and) bare\\.", warned.text)
    assert stated.text.endswith(": truth.")


def test_each_sample_has_a_file_followed_before_any_has_two(tmp_path, monkeypatch):
    monkeypatch.setattr(weighting, "MAX_BYTES", 100)
    files = {}
    for name, sizes in {"small": [20, 21, 22, 23], "large": [90, 50], "vast": [900, 500]}.items():
        for size in sizes:
            (path := tmp_path / str(size)).write_bytes(bytes(size))
            files.setdefault(name, {})[path] = None
    chosen = {path.name: size for path, size in weighting._chosen(files, files).items()}
    assert chosen == {"20": 20, "50": 50, "21": 21, "500": 25}


@pytest.mark.parametrize(
    ("weight", "columns"),
    [
        ("w[0] * both * 0.5", ["w", "a", "b"]),
        ("w * sign(w) * a", ["a"]),
        ("a * a * b", ["b"]),
        ("1", []),
    ],
)
def test_the_columns_to_which_a_weight_is_in_proportion(weight, columns):
    assert weighting.factors(weight, {"both": "a * b"}) == columns


def test_the_notes_table_is_the_programs(analysis):
    text = "\n".join(sample_table.appendix(analysis)).replace("\\", "")
    assert "| t-t | 2 | $4$ pb | $100$ | $2$ | $12$ |" in text
    assert "| muons | 1 | $50$ pb$^{-1}$ ± 5% | golden.json |" in text


def test_a_signer_is_shown_the_normalisation(analysis):
    [line] = sample_table.normalisation(analysis)
    assert line.startswith("t-t: cross-section 4 pb; sum of weights 100; sum of weights from ")
    assert "luminosity 50 pb^-1" in line and "event weight " in line


def test_a_change_of_the_books_is_one_of_the_inputs(analysis):
    phase, mask = analysis.phase("2"), analysis.root / "golden.json"
    inputs.record(analysis, phase)
    louder = analysis.under(make_config(analysis.config.model_dump() | {"luminosity": "1 /fb"}))
    assert inputs.stale_views(louder, ["blinded"]) == ["blinded"]
    assert "t-t.luminosity went from" in " ".join(inputs.changes_since(louder, phase))

    old = mask.read_text()
    mask.write_text('{"1": [[1, 2]]}')
    assert inputs.stale_views(analysis, ["blinded"]) == ["blinded"]
    (change,) = inputs.changes_since(analysis, phase)
    assert "muons.lumi_mask went from" in change
    mask.write_text(old)

    gone = (analysis.root / "tt_b.csv").rename(analysis.root / "gone")
    with pytest.raises(UsageError, match="stated for 2 files, and it now has 1"):
        inputs.stale_views(analysis, ["blinded"])
    gone.rename(analysis.root / "tt_b.csv")


def test_a_preview_gives_the_same_books(analysis, tmp_path):
    settings = analysis.config.model_dump(include={"name", "type", "luminosity", "samples"})
    found = attobarn.preview_analysis("What?", base_dir=tmp_path, model="ollama", **settings)
    assert (found.samples["t-t"].scale, found.samples["t-t"].expected) == (2, 12)
    assert found.samples["muons"].events == 240
    assert "80 of its events occur in other observed samples" in found.profile


def test_the_grand_challenge_is_previewed_with_no_network(
    containers, open_data, tmp_path, monkeypatch
):
    def refuse(*_, **__):
        raise AssertionError("The preview reached for the network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("attobarn.sandbox.Sandbox.run", refuse)
    monkeypatch.chdir(tmp_path)
    rows = {"ttbar": 729.84, "wjets": "61457 * 0.252"}
    rows |= {f"single_top_{name}": 1 for name in ("s_chan", "t_chan", "tW")}
    table = "".join(f"{name},{value}\n" for name, value in rows.items())
    (tmp_path / "xsec.csv").write_text(f"process,xsec_pb\n{table}")
    listed = {"file": str(open_data("agc/nanoaod_inputs.json")), "sum_of_weights": "whole"}
    settings = {"luminosity": "3378 pb^-1", "cross_sections": "xsec.csv"}
    (tmp_path / "agc.yaml").write_text(json.dumps(settings | {"fileset": listed | {"weight": 1}}))
    (tmp_path / "q.md").write_text("What is the cross-section of top pairs?")
    arguments = "-n agc -t measurement -p q.md --model ollama --config agc.yaml --json"
    done = CliRunner().invoke(preview, arguments, catch_exceptions=False)
    samples = json.loads(done.stdout)["samples"]
    assert (len(samples), sum(sample["files"] for sample in samples.values())) == (9, 787)
    assert samples["ttbar"]["scale"] == pytest.approx(3378 * 729.84 / 276079127)
    assert samples["ttbar__scaleup"]["scale"] == pytest.approx(3378 * 729.84 / 38424467)
