"""Units, tables of cross-sections and filesets, as people write them."""

import json
import random
from pathlib import Path

import pytest
import yaml

from attobarn.analysis.data.weighing.quantities import CrossSection, Luminosity
from attobarn.analysis.operations.creation import anchored, laid_over
from attobarn.analysis.state.config import make_config, write_config
from attobarn.cli import starting
from attobarn.cli.preview import preview
from attobarn.cli.starting import request
from attobarn.errors import UsageError

TTBAR = {"kind": "mc", "files": ["https://example.org/mc20.410470.tt.root"]}


def config(base=None, **settings):
    settings = {"name": "a", "type": "search", **settings}
    return make_config(anchored(settings, base) if base else settings)


@pytest.mark.parametrize(
    "text",
    [
        *("139 fb^-1", "139/fb", "139 /fb", "139 ifb", "139fb⁻¹", "139 fb-1", "139 1/fb"),
        *("139 invfb", "1.39e5 pb^{-1}", "1.39E5pb**-1", "0.139 ab^-1", r"139 $\mathrm{fb}^{-1}$"),
        *("139 inverse fb", "139e6 /nb", "100 + 39 FB^-1"),
    ],
)
def test_a_luminosity_however_it_is_spelt(text):
    assert Luminosity.model_validate(text).in_pb == pytest.approx(139_000)


def test_a_cross_section_in_any_unit():
    draw = random.Random(0)
    units = {"b": 1e12, "mb": 1e9, "µb": 1e6, "ub": 1e6, "nb": 1e3, "pb": 1, "fb": 1e-3, "ab": 1e-6}
    for unit, factor in [*units.items()] * 25:
        value = 10 ** draw.uniform(-8, 8)
        text = f"{value:{draw.choice(['.12g', '.12e', '.12E'])}}{draw.choice(['', ' '])}{unit}"
        assert CrossSection.model_validate(text).in_pb == pytest.approx(value * factor)
    assert CrossSection.model_validate("(1 + 2) / 0.5 pb").in_pb == 6


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"cross_section": 831.76}, "it has no unit"),
        ({"cross_section": {"value": 831.76}}, "it has no unit"),
        ({"cross_section": "831.76 pb^-1"}, "is not its unit"),
        ({"luminosity": "139 fb"}, "is not its unit"),
        ({"luminosity": {"value": 1, "unit": "/fb", "uncertainty": 2.5}}, "is relative"),
        *(({"cross_section": f"{n} pb"}, "above zero") for n in ("831,76", "831 +- 20", "0", "-1")),
        ({"cross_section": "1 pb", "filter_efficiency": 54}, "filter_efficiency"),
        ({"k_factor": 1.2}, "no `cross_section`"),
        ({"sum_of_weights": "genEventSumw"}, "`whole`"),
        ({"variations": {"up": {}}}, "a variation needs"),
        ({"lumi_mask": "golden.json"}, "belongs to observed data"),
        ({"kind": "data", "weight": "w"}, "belongs to simulation"),
        ({"varies": "top"}, "varies no simulated sample"),
    ],
)
def test_what_would_normalise_wrongly_is_refused(sample, message):
    with pytest.raises(UsageError, match=message):
        config(samples={"tt": TTBAR | sample})


def test_what_is_handed_down_is_stated_once(tmp_path):
    own = {"cross_section": "2 pb", "k_factor": 1.1, "weight": "w", "sum_of_weights": 5}
    varied = {"variations": {"ps": {"files": ["b.root"]}, "sf": {"weight": "w * sf"}}}
    samples = {"tt": TTBAR | own | varied, "old": TTBAR | {"luminosity": "3 /pb"}}
    first = config(tmp_path, luminosity="1 /fb", samples=samples)
    write_config(tmp_path / "a.yaml", first)
    written = yaml.safe_load((tmp_path / "a.yaml").read_text())
    assert make_config(written) == first
    written["samples"]["tt"]["cross_section"] = "4 pb"
    changed = laid_over(make_config(written), {"luminosity": "2 /fb"}).samples
    assert [sample.luminosity.in_pb for sample in changed.values()] == [2000, 3, 2000]
    apart = changed["tt__ps"]
    assert (apart.effective_pb, apart.weight, apart.sum_of_weights) == (4.4, "w", None)
    assert (apart.files, list(changed["tt"].variations)) == ([str(tmp_path / "b.root")], ["sf"])


def test_the_only_observed_sample_gives_its_luminosity():
    data = {"kind": "data", "files": ["a.csv"], "luminosity": "7 /pb"}
    assert config(samples={"data": data, "tt": TTBAR}).samples["tt"].luminosity.in_pb == 7


TABLES = {
    "plain.csv": "sample,xsec_pb,k_factor\nww,1,1\ntt,500,1.2\n",
    "excel.csv": "\ufeffRun 2;;\r\n\r\nProcess;Cross section [fb];K\r\nTT;500000,0;1,2\r\n",
    "units.tsv": "name\tcross_section\tunit\tkfactor\tnotes\ntt\t0.5\tnb\t1.2\tNNLO\n",
    "cells.csv": 'dataset,σ,BR,filter eff\ntt,"2,400.0 pb",0.5,0.5\nww,to do,,\n',
    "columns.txt": "# sample   xs(pb)  kFactor\n  tt   500   1.2  # NNLO\n",
    "pmg.txt": "dataset_number/I:physics_short/C:crossSection_pb/D:genFiltEff/D:kFactor/D:"
    "relUncertUP/D\n410470\t\tPhPy8_ttbar\t\t1000\t\t0.5\t\t1.2\t\t0.05\n",
    "flat.yaml": "tt: 600 pb\nww: 1 pb\n",
    "nested.yml": "unit: pb\nsamples:\n  tt: {xsec: 5e2, k-factor: 1.2}\n",
    "rows.yaml": "- {name: tt, cross_section: {value: 500, unit: pb}, k_factor: 1.2}\n",
    "files.json": '{"samples": {"mc20.410470.tt.root": {"xsec_pb": 600}}}',
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_however_it_is_kept(tmp_path, name):
    (tmp_path / name).write_bytes(TABLES[name].encode())
    found = config(tmp_path, cross_sections=name, samples={"tt": TTBAR})
    assert found.samples["tt"].effective_pb == pytest.approx(600)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,xsec\ntt,500\n", "has no unit"),
        ("sample,xsec_pb\ntt,500 fb\n", "in fb and in pb"),
        ("sample,xsec_pb\ntt,500,5\n", "a cell under no heading"),
        ('sample,xsec_pb\ntt,"1,500"\n', "'1,500' is not a number"),
        ("sample,xsec_pb\ntt,5\ntt,6\n", "given twice"),
        ("sample,xsec_pb\ntt,\n", "no cross-section"),
        ("sample,xsec_pb,skim_eff\ntt,5,0.1\n", "'skim_eff' looks like a factor"),
        ("sample,xsec_pb\nttb,5\n", "did you mean 'ttb'"),
        ("sample,size\ntt,5\n", "holds no cross-sections"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        config(tmp_path, cross_sections="x.csv", samples={"tt": TTBAR})


def test_a_factor_that_a_table_folds_into_a_number_is_kept_for_the_note(tmp_path):
    (tmp_path / "x.json").write_text('{"tt": {"xsec_pb": 5, "sumw": 200, "red_eff": 0.25}}')
    sample = config(tmp_path, cross_sections="x.json", samples={"tt": TTBAR}).samples["tt"]
    assert sample.sum_of_weights.value == 50
    assert sample.origin == "x.json with sum of weights 200 × red_eff 0.25"
    edited = sample.model_dump(mode="json") | {"sum_of_weights": 7}
    assert type(sample).model_validate(edited).origin == "x.json"
    own = {"tt": TTBAR | {"sum_of_weights": 7}}
    assert config(tmp_path, cross_sections="x.json", samples=own).samples["tt"].origin == "x.json"


def test_a_table_may_not_contradict_the_settings_or_mix_processes(tmp_path):
    (tmp_path / "x.csv").write_text("sample,xsec\na,5\nb,6\n")
    table = {"cross_sections": "x.csv", "cross_section_unit": "pb"}
    with pytest.raises(UsageError, match=r"has the cross-section 5 fb, but .* 5 pb"):
        config(tmp_path, samples={"a": TTBAR | {"cross_section": "5 fb"}}, **table)
    mixed = {"kind": "mc", "files": ["root://host//a.root", "root://host//b.root"]}
    with pytest.raises(UsageError, match="files of several rows"):
        config(tmp_path, samples={"mc": mixed}, **table)


def fileset(tmp_path, datasets, **settings):
    (tmp_path / "f.json").write_text(json.dumps(datasets))
    return config(tmp_path, **{"fileset": "f.json", "cross_section_unit": "pb"} | settings).samples


def test_a_coffea_fileset(tmp_path):
    about = {"object_path": "Events", "steps": [[0, 7]], "num_entries": 7, "uuid": "x"}
    meta = {"process": "tt", "xsec": 5}
    datasets = {
        "tt__nominal": {"files": {"a.root": about}, "metadata": meta | {"variation": "nominal"}},
        "tt__up": {"files": {"b.root": "Events"}, "metadata": meta | {"variation": "up"}},
        "/Muon/Run2018A": {"files": {"root://host//c.root": about}, "metadata": {"xsec": 1}},
        "egamma": {"treename": "T", "files": ["d.root"], "metadata": {"isMC": False}},
    }
    shared = {"file": "f.json", "weight": "genWeight", "blind": "m > 100"}
    found = fileset(tmp_path, datasets, fileset=shared, samples={"tt": {"group": "top"}})
    assert {name: sample.kind for name, sample in found.items()} == {
        "tt": "mc", "tt__up": "mc", "Muon_Run2018A": "data", "egamma": "data"
    }  # fmt: skip
    tt, up, muon, egamma = found.values()
    assert (tt.files, tt.listed_events, tt.group) == ([str(tmp_path / "a.root")], 7, "top")
    assert (up.varies, up.weight, up.effective_pb) == ("tt", "genWeight", 5)
    assert (muon.blind, muon.listed_events, egamma.tree) == ("m > 100", None, "T")


@pytest.mark.parametrize("own", [{"cross_section": "5 pb"}, {"sum_of_weights": 100}])
def test_datasets_do_not_share_a_normalisation(tmp_path, own):
    named = {"tt": {"kind": "mc", "files": ["f.json"], **own}}
    with pytest.raises(UsageError, match=r"several datasets \(tt, ww\), which cannot share"):
        fileset(tmp_path, {"tt": ["a.root"], "ww": ["b.root"]}, fileset=None, samples=named)
    assert list(fileset(tmp_path, {"tt": ["a.root"]}, fileset=None, samples=named)) == ["tt"]


def test_settings_add_to_the_samples_of_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.json").write_text(json.dumps({"tt": ["a.root"], "ww": ["b.root"]}))
    Path("q.md").write_text("What?")
    (settings := tmp_path / "elsewhere/s.yaml").parent.mkdir()
    settings.write_text("samples: {tt: {cross_section: 5 pb}, data: {blind: m > 1}}")
    flags = {"name": "a", "type": "search", "prompt_file": Path("q.md"), "config": (settings,)}
    flags |= {"data": ("d.root",), "mc": ("f.json",), "aux": (), "blind": (), "trust_file": ()}
    samples = request(flags | {"trust_blind": False, "event_id": None})["samples"]
    found = config(samples=samples).samples
    assert (found["tt"].effective_pb, found["ww"].effective_pb) == (5, None)
    assert (found["data"].files, found["data"].blind) == ([str(tmp_path / "d.root")], "m > 1")


def test_a_dataset_is_never_guessed_to_be_simulated(tmp_path):
    with pytest.raises(UsageError, match="nothing says whether it is observed or simulated"):
        fileset(tmp_path, {"Tau": {"files": ["a.root"], "metadata": {"xsec": 1}}})
    named = {"mc": {"kind": "mc", "files": ["f.json"]}}
    found = fileset(tmp_path, {"ww": ["a.root"], "JetHT": ["b.root"]}, fileset=None, samples=named)
    assert {name: sample.kind for name, sample in found.items()} == {"ww": "mc", "JetHT": "data"}


def test_a_list_that_is_cut_short_loses_its_stated_sum(tmp_path):
    files = [{"path": "a.root", "nevts": 5}]
    datasets = {"tt": {"nominal": {"nevts_total": 9, "files": files, "xsec": 2, "sumw": 90}}}
    with pytest.raises(UsageError, match="hold 5 of its 9 events"):
        fileset(tmp_path, datasets)


def test_the_flags_samples_are_looked_up_in_the_table_and_blinded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings/x.csv").write_text("sample,xsec_fb\nww,5\n")
    (tmp_path / "settings/a.yaml").write_text("cross_sections: x.csv\n")
    (tmp_path / "f.json").write_text('{"ww": ["a.root"], "data": ["b.root"]}')
    (tmp_path / "q.md").write_text("What?")
    words = [
        "-n",
        "a",
        "-t",
        "search",
        "-p",
        "q.md",
        "--config",
        "settings/a.yaml",
        "--mc",
        "f.json",
        "--blind",
        "m>1",
    ]
    samples = starting.request(preview.make_context("preview", words).params)["samples"]
    assert (samples["ww"]["cross_section"], samples["data"]["blind"]) == ("5 fb", "m>1")
