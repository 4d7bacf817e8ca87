"""Views of observed data that are already histograms."""

import json
import random
import runpy

import numpy as np
import pytest
import uproot
from support.views import build, write

from attobarn.analysis.blinding.mounts import LIBRARY, manifest_of
from attobarn.analysis.data import syntax
from attobarn.analysis.data.messages import Source
from attobarn.analysis.data.profile import BRIEF_CHARACTERS, describe
from attobarn.analysis.data.reading import bootstrap
from attobarn.analysis.data.reading.binned import intervals, redrawing, stored
from attobarn.analysis.data.reading.binned.stored import Axis, Histogram
from attobarn.errors import UsageError

MASS = Axis("xaxis", "m4l [GeV]", tuple(np.linspace(100, 150, 11)), regular=True)
ETA = Axis("yaxis", "eta", (-2.5, -1.0, 1.0, 2.5))
# With the underflow first, these are the bins from 120 to 130.
WINDOW = [5, 6]


def filled(*axes, weight=1.0, level=1000, title=""):
    shape = [len(axis.edges) + 1 for axis in axes]
    counts = np.random.default_rng(len(axes)).poisson(level, shape)
    return Histogram(title, axes, counts * weight, counts * weight**2)


def saved(folder, histograms, name="h.root"):
    stored.write(folder / name, histograms.items())
    return folder / name


def contents(path):
    with uproot.open(path) as file:
        names = file.keys(cycle=False, filter_classname="TH*")
        return {name: file[name].values(flow=True) for name in names}


def hidden(folder, histograms, blind, view="blinded", **settings):
    """The places along the first axis that hold NaN, for each histogram that the view has."""
    output, report = build(folder, saved(folder, histograms), view, blind=blind, **settings)
    found = {} if report.withheld else contents(output / "h.root")
    return {name: sorted({*np.nonzero(np.isnan(each))[0].tolist()}) for name, each in found.items()}


@pytest.mark.parametrize(
    ("blind", "bins"),
    [
        *((text, WINDOW) for text in ("120 < x < 130", "120 <= M4L < 130", "120 < mass < 130")),
        *((text, WINDOW) for text in ("120 < mass.x < 130", "abs(column('s*/m*').x - 125) < 4.9")),
        ("121.1 < x < 121.2", [5]),
        ("119 < x <= 130", [4, 5, 6, 7]),
        ("x > 140", [9, 10, 11]),
        ("not x >= 105", [0, 1]),
        (["x < 105", "x == 120"], [0, 1, 5]),
        ("sin(x) > 2", list(range(12))),
        (None, list(range(12))),
    ],
)
def test_every_bin_that_reaches_into_the_region_is_hidden(tmp_path, blind, bins):
    assert hidden(tmp_path, {"sr/mass": filled(MASS)}, blind) == {"sr/mass": bins}


def test_no_point_of_a_region_lies_in_a_visible_bin():
    draw, edges = random.Random(1), (-3.0, -1.0, -0.1, 0.0, 0.3, 1.0, 2.0, 5.0)
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "-{}", "{} ** 2", "{} ** 3", "{} ** 0.5"]
    forms += ["abs({})", "sqrt({})", "log({})", "cosh({})", "hypot({}, {})", "minimum({}, {})"]
    x = np.array([*edges, *np.random.default_rng(1).uniform(-9, 9, 400)])

    def term(depth):
        if not depth:
            return draw.choice(["x", "x", "(x * 0 + 2)"])
        return f"({draw.choice(forms).format(term(depth - 1), term(draw.randrange(depth)))})"

    def test():
        return f"({term(draw.randrange(4))} {draw.choice(['<', '>=', '==', '!='])} 1)"

    visible = 0
    for _ in range(300):
        text = draw.choice(["{}", "~{}", "{} & {}", "{} | ~{}"]).format(test(), test())
        with np.errstate(all="ignore"):
            truth = eval(text, {"x": x} | {n: getattr(np, n, 0) for n in syntax.ELEMENTWISE})
        found = intervals.may_hold(text, {"x": intervals.of_bins(edges)}, {})
        found = np.broadcast_to(found, len(edges) + 1)
        assert found[np.searchsorted(edges, x[truth], "right")].all(), text
        visible += (~found).sum()
    assert visible > 300


def test_the_view_is_the_same_whatever_the_hidden_bins_hold(tmp_path):
    members, reports = [], []
    for signal in (0, 57):
        masses = [*np.arange(95, 120), *np.arange(130, 160), *[125] * signal]
        with uproot.recreate(tmp_path / "h.root") as file:
            file["mass"] = np.histogram(masses, MASS.edges)
            old = file["mass"]
            old.bases[0]._bases[0]._members["fTitle"] = f"m4l, {len(masses)} events"
            old.bases[0]._members |= {"fMaximum": float(signal), "fTsumwx": float(sum(masses))}
            file["mass"] = old  # The first cycle stays in the file.
            file["summary"] = f"{signal} events"
        output, report = build(tmp_path, tmp_path / "h.root", blind="120 < x < 130")
        with uproot.open(output / "h.root") as file:
            assert file.keys() == ["mass;1"]
            assert file["mass"].title == "m4l, ? events"
            members.append(file.key("mass").get_uncompressed_chunk_cursor()[0].raw_data.tobytes())
        reports.append(report)
    assert members[0] == members[1] and reports[0] == reports[1]
    assert "summary, as they are no TH1" in reports[0].warnings[0]


def test_what_the_region_does_not_fit_is_withheld(tmp_path):
    mev = Axis("xaxis", MASS.title, (1e5, 1.2e5, 1.5e5))
    every = {
        "mass": filled(MASS),
        "both": filled(ETA, MASS),
        "eta": filled(ETA),
        "MeV": filled(mev),
    }
    assert set(hidden(tmp_path, every, "120 < m4l < 130")) == {"mass", "both"}
    assert set(hidden(tmp_path, every, "120 < m4l < 130", "partial")) == {"mass", "both"}
    assert set(hidden(tmp_path, every, "120 < m4l < 130 and eta > 1")) == {"both"}
    assert set(hidden(tmp_path, every, ["120 < m4l < 130", "eta > 1"])) == {"both"}
    named = ["120 < mass.x < 130", "both.x > 1 and both.y > 140"]
    assert hidden(tmp_path, every, named) == {"mass": WINDOW, "both": [3, 4]}
    for blind in ("120 < x < 130", "120 < mas.x < 130", "mass.y > 1", "sr.py:hide"):
        assert not hidden(tmp_path, every, blind)
    warning = build(tmp_path, tmp_path / "h.root", blind="x > 120")[1].warnings[0]
    assert "does not say which it means" in warning and "mass.x" in warning


def test_axes_and_visible_bins_are_the_originals(tmp_path):
    cuts = Axis("zaxis", "", (0.0, 1.0, 2.0, 3.0), regular=True, labels=((1, "ee"), (3, "mm")))
    old = filled(MASS, ETA, cuts, weight=0.5)
    output, _ = build(tmp_path, saved(tmp_path, {"a/b/h": old}), blind="x > 140 and abs(y) > 1.5")
    with stored.opened(output / "h.root") as shelf:
        new = shelf["a/b/h"]
    expected = np.zeros(old.contents.shape, bool)
    expected[9:, [0, 1, 3, 4]] = True
    assert new.axes == old.axes
    np.testing.assert_array_equal(new.contents, old.without(expected).contents)
    np.testing.assert_array_equal(new.variances, old.without(expected).variances)


def test_the_tenth(tmp_path):
    fine = Axis("xaxis", "", tuple(np.arange(2001.0)), regular=True)
    every = {
        "n": filled(fine),
        "cr": filled(fine, level=900),
        "w": filled(fine, weight=3.0),
        "lumi": filled(ETA),
    }
    settings = {"blind": "x > 1000", "control_histograms": ["cr"], "aux_histograms": ["lumi"]}
    file = saved(tmp_path, every)
    (one, report), (same, _), (other, _) = (
        build(tmp_path, file, "partial", number_key=key, **settings) for key in (1, 1, 2)
    )
    assert report.known_by == "bins"
    tenth = contents(one / "h.root")
    for name in ("n", "cr"):
        pulls = (tenth[name] - 0.1 * every[name].contents) / np.sqrt(0.09 * every[name].contents)
        assert abs(pulls.mean()) < 0.1 and abs(pulls.std() - 1) < 0.06
    assert (tenth["n"] == contents(same / "h.root")["n"]).all()
    assert (tenth["n"] != contents(other / "h.root")["n"]).any()
    kept, _ = build(tmp_path, file, "partial", number_key=2, tenth_key=1, **settings)
    assert (tenth["n"] == contents(kept / "h.root")["n"]).all()  # Under another secret.
    assert (tenth["n"] != tenth["cr"]).any()
    assert np.isnan(tenth["w"][1001:]).all()
    assert tenth["w"][:1001] == pytest.approx(0.1 * every["w"].contents[:1001])
    assert (tenth["lumi"] == every["lumi"].contents).all()
    assert report.notices[-1].endswith("times 0.1: w.")
    assert build(tmp_path, file, **settings)[1].notices[0].endswith("never blinded: cr, lumi.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"blind": {"scale": ["x"], "within": 0.1}}, "secret factor cannot hide histograms"),
        ({"blind": "x > 120", "control_histograms": ["mas"]}, "did you mean 'mass'"),
        ({"blind": "mass.x > 120", "aux_histograms": ["*"]}, "would show whole"),
    ],
)
def test_refusals(tmp_path, settings, message):
    with pytest.raises(UsageError, match=message):
        build(tmp_path, saved(tmp_path, {"mass": filled(MASS)}), **settings)


@pytest.mark.parametrize("key", ["control_histograms", "aux_histograms"])
def test_a_listed_histogram_of_the_same_events_is_withheld(tmp_path, key):
    both = filled(MASS, ETA)
    mass, eta = (
        Histogram("", (axis,), both.contents.sum(over), both.contents.sum(over))
        for axis, over in ((MASS, 1), (ETA, 0))
    )
    steps = np.array([0, 3, 2, 1, 0]) * both.contents.sum()
    others = {"eta": eta, "both": both, "cutflow": eta.holding(steps, steps), "cr": filled(ETA)}
    file = saved(tmp_path, {"data_obs": mass} | others)
    settings = {"blind": "data_obs.x > 140", key: ["*"]}
    for view in ("partial", "blinded"):
        output, report = build(tmp_path, file, view, **settings)
        assert set(contents(output / "h.root")) == {"data_obs", "cr"}
        assert "eta, both, cutflow, as they are listed, yet seem to" in report.warnings[-1]
    assert report.notices[0].endswith("never blinded: cr.")
    assert len(contents(build(tmp_path, file, trust_blind=True, **settings)[0] / "h.root")) == 5


def test_so_is_one_that_weighs_the_same_events_or_holds_most_of_them(tmp_path):
    rng, edges = np.random.default_rng(4), np.linspace(100, 150, 51)
    m, other = (100 + rng.exponential(30, size) for size in (5000, 1500))
    weights, eta = rng.uniform(0.5, 1.5, len(m)), rng.normal(0, 1, len(m))

    def made(values, edges, weights=None):
        ends, axis = [-np.inf, *edges, np.inf], Axis("xaxis", "", tuple(edges))
        sums = (np.histogram(values, ends, weights=w)[0] * 1.0 for w in (weights, weights))
        stored_form = stored._writable(Histogram("", (axis,), *sums))
        stored_form._bases[0]._members["fEntries"] = float(len(values))
        return stored_form

    with uproot.recreate(file := tmp_path / "h.root") as new:
        new["mass"], new["weighted"] = made(m, edges), made(eta, ETA.edges, weights)
        new["most"], new["more"] = made(m[:4500], edges), made(np.append(m, other[:400]), edges)
        new["control"] = made(other, edges)  # It, too, lies below the other in every bin.
        new["sidebands"] = made(m[(m < 120) | (m >= 130)], edges)
    lists = {"control_histograms": ["weighted", "most", "more", "control", "sidebands"]}
    output, _ = build(tmp_path, file, blind="120 <= mass.x < 130", **lists)
    assert set(contents(output / "h.root")) == {"mass", "control", "sidebands"}


def test_histograms_beside_a_file_of_events(tmp_path):
    events = write(tmp_path / "a.root", {"m4l": np.linspace(100, 150, 200)})
    files = [events, saved(tmp_path, {"mass": filled(MASS)})]
    _, report = build(tmp_path, files, blind="120 < m4l < 130")
    assert set(report.kept) == {"a.root", "h.root"} and not report.withheld
    line = "`mass`: 10 bins in m4l [GeV] from 100 to 150, counts, 2 bins hidden"
    assert line in describe({"data": report.profile})


def test_the_checks_get_other_histograms(tmp_path):
    fine = Axis("xaxis", "", tuple(np.arange(2001.0)), regular=True)
    every = {"n": filled(fine), "w": filled(fine, weight=0.3), "lumi": filled(fine)}
    file, copy = saved(tmp_path, every), tmp_path / "copy/h.root"
    bootstrap.write_replica(Source(name="h.root"), file, copy, 1)
    assert not copy.exists()  # It may be simulation.
    bootstrap.write_replica(Source(name="h.root", aux_histograms=["lumi"]), file, copy, 1)
    for name, new in contents(copy).items():
        pulls = (new - every[name].contents) / np.sqrt(every[name].variances)
        assert pulls.std() == pytest.approx(0 if name == "lumi" else 1, abs=0.06)

    blinded = build(tmp_path, file, blind="900 < x < 1100")[0] / "h.root"
    redrawing.write_stand_in(blinded, copy, [], 1, 0, invent=True)
    assert contents(copy)["n"][901:1101].mean() == pytest.approx(1000, rel=0.1)
    redrawing.write_stand_in(blinded, copy, [], 0.1, 0, invent=False)
    assert not contents(copy)["n"][901:1101].any() and np.isnan(contents(copy)["w"][1000])


@pytest.mark.parametrize(
    ("name", "observed"),
    [("simple-shapes-TH1_input", "data_obs"), ("datacard_part2.shapes", "signal_region/data_obs")],
)
def test_combines_files(open_data, tmp_path, name, observed):
    file = open_data(f"lhc_formats/combine/{name}.root")
    settings = {"blind": "data_obs.x > 7" if "TH1" in name else "x > 500", "aux_histograms": ["*"]}
    old = contents(file)
    blinded, tenth = (
        contents(build(tmp_path, file, view, **settings)[0] / file.name)
        for view in ("blinded", "partial")
    )
    assert np.isnan(blinded.pop(observed)[-4:]).all()
    assert 0 < tenth[observed].sum() < 0.3 * old[observed].sum()
    assert all(
        (old[key] == each).all() and (tenth[key] == each).all() for key, each in blinded.items()
    )


@pytest.mark.thorough
def test_the_jet_spectra(open_data, tmp_path):
    file = open_data("cms_jets/output-DATA-1.root")
    _, report = build(tmp_path, file, blind="column('hpt*').x > 1000", aux_histograms=["hlumi"])
    assert len(report.profile.histograms) == 576 and "no region names them" in report.warnings[0]
    brief = describe({"data": report.profile}, BRIEF_CHARACTERS)
    assert "`*/hpt_pre` (" in brief and "weighted, 26 bins hidden" in brief, brief


def test_only_the_named_histograms_are_in_any_view(tmp_path):
    file = saved(tmp_path, {"sr/mass": filled(MASS), "other/mass": filled(MASS)})
    settings = {"blind": "120 < x < 130", "histograms": ["sr/*"]}
    for view, hidden in (("blinded", 2), ("full", 0)):
        output, report = build(tmp_path, file, view, **settings)
        ((name, values),) = contents(output / file.name).items()
        assert (name, np.isnan(values).sum(), report.warnings) == ("sr/mass", hidden, [])
    assert (values == contents(file)[name]).all()
    with pytest.raises(UsageError, match="no histogram"):
        build(tmp_path, file, "partial", histograms=["cr/*"])


def test_an_efficiencys_two_histograms_are_resampled_together(tmp_path):
    total = filled(Axis("xaxis", "", tuple(np.arange(2001.0)), regular=True))
    counts = np.random.default_rng(0).binomial(total.contents.astype(int), 0.95)
    passed = total.holding(counts, counts)
    file = saved(tmp_path, {"pt_total": total, "pt_pass": passed, "eta_total": total})
    redrawing.write_replica(file, copy := tmp_path / "copy/h.root", [], 1)
    new, old = contents(copy), counts / total.contents
    binomial = np.sqrt(old * (1 - old) / total.contents)
    assert ((new["pt_pass"] / new["pt_total"] - old) / binomial).std() == pytest.approx(1, abs=0.1)
    assert ((new["pt_pass"] / new["eta_total"] - old) / binomial).std() > 5


def test_a_stand_ins_hidden_tail_goes_on_falling():
    filled = redrawing._bridged(np.array([800, 400, 200, np.nan, np.nan]))
    assert filled.tolist() == [800, 400, 200, 100, 50]


def test_barn_adds_the_files_up_and_marks_the_hidden_bins(tmp_path, monkeypatch):
    files = [saved(tmp_path, {"sr/mass": filled(MASS)}, name) for name in ("a.root", "b.root")]
    output, _ = build(tmp_path, files, blind="120 < x < 130")
    manifest = manifest_of("blinded", {"data": {"kind": "data", "files": ["a.root", "b.root"]}})
    (output / "manifest.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("BARN_MANIFEST", str(output / "manifest.json"))
    monkeypatch.setenv("BARN_OUTPUT", str(tmp_path / "out"))
    found = runpy.run_path(str(LIBRARY / "barn.py"))["histogram"]("data", "sr/mass")
    assert np.flatnonzero(found["hidden"]).tolist() == [4, 5]
    assert np.isnan(found["variances"][4]) and found["values"][0] == 2 * filled(MASS).contents[1]


def test_smoothed_and_summed_bins_are_known_by_their_scatter(tmp_path):
    axis, rng = Axis("xaxis", "m", tuple(np.linspace(100, 150, 51))), np.random.default_rng(3)
    counts = rng.poisson(300 * np.exp(-np.arange(52) / 15)) * 1.0
    smooth, summed = np.convolve(counts, [0.25, 0.5, 0.25], "same"), counts[::-1].cumsum()[::-1]
    made = {
        "plain": (counts, counts),
        "weighted": (counts * 0.37, counts * 0.37**2),
        "per_pb": (counts / 36100, counts / 36100**2),
        "old_errors": (smooth, counts),
        "rounded": (np.rint(smooth), np.rint(smooth)),
        "scaled": (smooth * 0.37, smooth * 0.37**2),
        "tail": (summed, summed),
    }
    histograms = {name: Histogram("", (axis,), *each) for name, each in made.items()}
    assert set(hidden(tmp_path, histograms, "120 < x < 130")) == {"plain", "weighted", "per_pb"}
    assert set(hidden(tmp_path, histograms, "120 < x < 130", trust_blind=True)) == set(made)


def test_bins_that_were_made_of_hidden_ones_are_withheld(tmp_path):
    counts = np.array([0, 900, 500, 300, 200, 90, 60, 20, 9, 3, 0, 0.0])
    made = {
        "falling": counts,
        "rising": counts[::-1],
        "unit_sum": counts / counts.sum(),
        "per_cent": 100 * counts / counts.sum(),
        "density": counts / counts.sum() / 5,
        "summed": counts.cumsum(),
        "m_cumulative": counts[::-1].cumsum()[::-1],
    }
    histograms = {name: Histogram("", (MASS,), each, each) for name, each in made.items()}
    assert hidden(tmp_path, histograms, "120 < x < 130") == {"falling": WINDOW, "rising": WINDOW}
