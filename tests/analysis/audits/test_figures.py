"""Figures that matplotlib really draws, and what their author and the note are told of them."""

import json
from types import SimpleNamespace

import pytest
from support.phases import find_phase

from attobarn.analysis import audits
from attobarn.analysis.audits import figures, headings
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.blinding.mounts import LIBRARY, manifest_of
from attobarn.analysis.state.records import Computed
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.files import write_atomic
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import image_path

START = """
import barn, mplhep, numpy as np, matplotlib.pyplot as plt
barn.result("lumi", 36.1, kind="input", source="The question")
z = np.sqrt(7.0)
def begin(**options):
    fig, axes = plt.subplots(**options)
    for ax in fig.axes:
        ax.set(xlim=(0, 3), ylim=(0, 10), xticks=[0, 3], yticks=[0, 10])
        ax.xaxis.set_major_formatter(plt.ScalarFormatter())
    fig.axes[0].plot([0, 3], [1, 1], label="Fit")
    fig.axes[0].set_ylabel("Events / 2 GeV")
    fig.axes[-1].set_xlabel("Mass [GeV]")
    return fig, fig.axes[0]
"""
LEGEND = 'ax.legend(loc="upper left")'
ON_DATA = "advice: has its legend on the data"
# Each figure's code, and how the one remark on it begins.
CASES = {
    "sound": (
        "fig, ax = begin(nrows=2, sharex=True); ax.axvspan(0, 1); ax.axhline(9); "
        'fig.axes[1].barh(["first", "second"], [1, 2]); '
        "mplhep.histplot([2, 3, 2], [0, 1, 2, 3], ax=ax, histtype='fill'); "
        f'ax.text(1, 5, f"{{z:.1f}} sigma, 95% CL, 36.1 fb$^{{{{-1}}}}$ (13 TeV)"); {LEGEND}',
        None,
    ),
    "bare": ('ax.set_ylabel("")', "warning: has no label on its y axis"),
    "typed": (r'ax.set_title(r"$m = 91.2 \pm 0.1$ GeV")', "warning: shows a result that is typed"),
    "points": (f"ax.errorbar([0.2], [9.3], [0.1], fmt='o'); {LEGEND}", ON_DATA),
    "stack": (f"ax.stairs([20, 20], [0, 1, 3], fill=True); {LEGEND}", ON_DATA),
    "band": (
        f'ax.fill_between([0, 3], 5, 10); ax.set(ylim=(0.5, 10), yscale="log"); {LEGEND}',
        ON_DATA,
    ),
}


def test_what_is_drawn_reaches_the_author_and_the_note(containers, tmp_path, monkeypatch):
    lines = (f"fig, ax = begin(); {c}; barn.figure({n!r}, fig)" for n, (c, _) in CASES.items())
    write_atomic(tmp_path / "code/main.py", START + "\n".join(lines))
    write_atomic(tmp_path / "manifest.json", json.dumps(manifest_of("full", {})))
    mounts = [Mount(tmp_path, "/job/work", writable=True), Mount(LIBRARY, "/job/lib")]
    env = {"PYTHONPATH": "/job/lib", "BARN_MANIFEST": "manifest.json", "BARN_OUTPUT": "out"}
    sandbox = Sandbox(image_path("analysis"), mounts, env)
    outcome, printed = sandbox.capture("python code/main.py", timeout=1200)
    assert outcome.status == 0, printed.decode()
    (tmp_path / "out/figures/other.png").write_text("No picture.")

    monkeypatch.setattr(audits, "QUICK", (figures.audit,))
    monkeypatch.setattr(audits, "rerun_audit", lambda _: audits.Audit())
    round_ = SimpleNamespace(
        analysis=SimpleNamespace(earlier_outputs=lambda _: {}),
        phase=find_phase("2"),
        files_of=lambda _: tmp_path / "out",
    )
    computed = Computed(key="", code="", outputs=read_outputs(tmp_path / "out")[0])
    run = CodeRun(round_, tmp_path / "code", computed)
    unread, *remarks = audits.audit(run, handed_in=True).remarks
    assert unread.text == "Not checked: other."
    faulty = {name: words for name, (_, words) in sorted(CASES.items()) if words}
    assert [remark.text.split()[2] for remark in remarks] == list(faulty)
    for remark, words in zip(remarks, faulty.values(), strict=True):
        assert f"{remark.code or remark.weight}: {remark.text.split(' ', 3)[3]}".startswith(words)
        assert remark.weight == ("statement" if remark.code else "warning")
    assert len(audits.audit(run, handed_in=False).warnings) == len(faulty)


def sureness(label="Events", text=""):
    figure = figures.Drawn(axes=[("x", label)], texts=[text], covering=[])
    return [is_sure for is_sure, _ in figures.faults(figure, {text}, {36.1})]


@pytest.mark.parametrize(
    ("expected", "labels"),
    [
        ([], ["Mass [GeV]", "$m_{jj}$ (TeV)", r"$\eta_{jet}$", "Energy fraction", "$p_T/m$"]),
        ([], ["Mass bin", "Limit on the cross-section [fb]", "p_T [GeV]", "Jet energy scale"]),
        ([False], ["Dimuon mass", "Jet $p_T$", r"$m_{4\ell}$", r"$p_{\mathrm{T}}$", "Decay time"]),
        ([True], ["", "jet_pt", "Muon_eta", "n_jets"]),
    ],
)
def test_labels(expected, labels):
    assert {label: sureness(label) for label in labels} == dict.fromkeys(labels, expected)


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ([], [r"$\pm 1\sigma$", "95% CL", "36.1 fb$^{-1}$ (13 TeV)", "Pythia 8.3", "13.6 TeV"]),
        ([], ["2012 events", "Jets per 1000 events"]),
        (
            [False],
            ["$|y| < 0.5$", "Efficiency 0.83", "N = 1000", "$N_{toys}$ = 250", "efficiency 87%"],
        ),
        ([True], ["N = 4417", r"$N_{\mathrm{obs}} = 4,420$", "Entries: 312", "Data (4417)"]),
        ([True], ["S/B = 17", "Efficiency: 87%"]),
        ([], ["Data (2012)", "$N_{jets} = 2$"]),
        ([True], ["91.2 ± 0.1", r"$3.2\sigma$", r"$\chi^2$/ndf = 12/9", "p = 0.3", "5123 events"]),
    ],
)
def test_typed_texts(expected, texts):
    assert {text: sureness(text=text) for text in texts} == dict.fromkeys(texts, expected)


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ('title = "Excess (3.2 sigma)"', 3),
        ('z = 3.21\ntitle = f"Excess ({z:.1f} sigma)"', 3),
        ('z = 3\ntitle = f"Excess ({z}.2 sigma)"', 3),
        ('z = 3.21\nz = fit()\ntitle = f"Excess ({z:.1f} sigma)"', 0),
        ('z = 3.21\ndef title(z): return f"Excess ({z:.1f} sigma)"', 0),
        ('z = 3.2\ntitle = "Yield, |eta| < 2.4"', 0),
    ],
)
def test_a_result_typed_into_a_heading_a_unit_or_a_description(tmp_path, code, count):
    (tmp_path / "main.py").write_text(code)
    text = "Excess (3.2 sigma)"
    outputs = Outputs(
        results={"n": {"kind": "count", "value": 1, "unit": text, "description": text}},
        tables={"t": {"columns": [text, "Yield, |eta| < 2.4"], "rows": [[1, 2]]}},
    )
    round_ = SimpleNamespace(analysis=SimpleNamespace(earlier_outputs=lambda _: {}), phase=None)
    run = CodeRun(round_, tmp_path, Computed(key="", code="", outputs=outputs))
    assert [remark.weight for remark in headings.audit(run)] == ["warning"] * count


@pytest.mark.parametrize(
    ("label", "weights"),
    [
        ("mean 124.93 GeV", ["warning"]),
        ("Fitted mass: $124.93$ GeV", ["warning"]),
        ("Excess (3.2 sigma)", ["warning"]),
        ("Higgs, 124.93 GeV", ["statement"]),
        ("Peak at 91.1876 GeV", []),
        ("$|\\eta| < 2.4$", []),
        ("Observed 0.5 < y < 1.5", []),
        ("2.5 to 3.2 GeV", []),
    ],
)
def test_a_result_typed_into_a_rows_label(tmp_path, label, weights):
    (tmp_path / "main.py").write_text(f"label = {label!r}")
    outputs = Outputs(
        results={"m": {"kind": "input", "value": 91.1876, "source": "PDG"}},
        tables={"t": {"columns": ["Sample", "Events"], "rows": [[label, 2]]}},
    )
    round_ = SimpleNamespace(analysis=SimpleNamespace(earlier_outputs=lambda _: {}), phase=None)
    run = CodeRun(round_, tmp_path, Computed(key="", code="", outputs=outputs))
    assert [remark.weight for remark in headings.audit(run)] == weights


UNITS = ("fb^-1", "$\\mathrm{GeV}^{-2}$", "GeV2", "fb-1", "10^3 events", "1/GeV", "GeV^(1/2)")
WIDTHS = ("events / 2.5 GeV", "events per 5 GeV", "$10^{-3}$", "pb/(0.5 GeV)", "$X_0$")


@pytest.mark.parametrize(
    "unit", [*UNITS, *WIDTHS, "GeV (+- 0.35 syst)", "events (purity 93.4%)", "fb, 7 events"]
)
def test_a_unit_holds_no_number_but_a_power_or_a_width(tmp_path, unit):
    (tmp_path / "main.py").write_text(f"unit = {unit!r}")
    outputs = Outputs(results={"n": {"kind": "count", "value": 1, "unit": unit}})
    round_ = SimpleNamespace(analysis=SimpleNamespace(earlier_outputs=lambda _: {}), phase=None)
    run = CodeRun(round_, tmp_path, Computed(key="", code="", outputs=outputs))
    warned = any(remark.weight == "warning" for remark in headings.audit(run))
    assert warned == (unit not in (*UNITS, *WIDTHS))


@pytest.mark.parametrize(
    ("source", "weights"),
    [
        ("PDG 2024: 91.1880 ± 0.0020 GeV", []),
        ("LEP, $91.19^{+0.03}_{-0.02}$ GeV, Phys. Rept. 427 (2006) 257", []),
        ("91.188 ± 0.002 (stat) ± 0.001 (syst), PTEP 2022, 083C01, at 13 TeV", []),
        ("CDF, Science 376 (2022) 170, Table 2.3; 91188 MeV", []),
        ("Observation of a new boson at a mass of 125 GeV", ["statement"]),
        ("PDG; our fit gives 91.04 GeV", ["failure"]),
        ("PDG, 91.188 GeV, against 91.04 ± 0.05 here", ["failure"]),
        ("PDG, from which we differ by 2.9 sigma", ["failure"]),
        ("chosen to keep 4417 events", ["failure"]),
        ("the question (the efficiency is 87%)", ["failure"]),
    ],
)
def test_a_result_typed_into_a_source(tmp_path, source, weights):
    (tmp_path / "main.py").write_text(f"source = {source!r}")
    outputs = Outputs(results={"m": {"kind": "reference", "value": 91.188, "source": source}})
    round_ = SimpleNamespace(analysis=SimpleNamespace(earlier_outputs=lambda _: {}), phase=None)
    run = CodeRun(round_, tmp_path, Computed(key="", code="", outputs=outputs))
    assert [remark.weight for remark in headings.audit(run)] == weights


LAID_OUT = """
import barn, matplotlib.pyplot as plt
for layout in (None, "constrained", "tight"):
    fig, axes = plt.subplots(2, figsize=(8, 8), layout=layout)
    for ax in axes:
        ax.set(xlabel="x", ylabel="Events")
    barn.figure("a", fig)
    picture = plt.imread("out/figures/a.png")[..., :3]
    edges = picture[0], picture[-1], picture[:, 0], picture[:, -1]
    assert all(edge.min() == 1 for edge in edges), f"{layout} is cropped"
"""


def test_no_layout_is_cropped(containers, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest_of("full", {})))
    mounts = [Mount(LIBRARY, "/job/lib"), Mount(tmp_path, "/job/work", writable=True)]
    env = {"PYTHONPATH": "/job/lib", "BARN_MANIFEST": "manifest.json", "BARN_OUTPUT": "out"}
    sandbox = Sandbox(image_path("analysis"), mounts, env)
    outcome, printed = sandbox.capture("python -", stdin=LAID_OUT.encode())
    assert not outcome.status, printed.decode()
