"""The secret factor. All tables are simulated, but for those that come from `open_data`."""

import awkward as ak
import numpy as np
import pytest
import uproot
from support.factors import (
    Sweep,
    digits,
    edge_fit,
    flat,
    greatest,
    least,
    mass,
    placeholder,
    ratio,
)
from support.views import FACTOR, SUFFIXES, build, read, view_of, write

from attobarn.analysis.data.reading.scaling import grouping
from attobarn.errors import UsageError

pytestmark = pytest.mark.thorough

SCALE = {"scale": ["pt"], "within": 0.02}
# To find a row again. A view would renumber a counter.
TAGS = np.random.default_rng(999).uniform(100, 200, 20000)
PAIR = ["pt1", "pt2"]
every_format = pytest.mark.parametrize("suffix", SUFFIXES)


def scale(*columns, within=0.02):
    return {"scale": list(columns), "within": within}


def table(folder, columns, name="a.parquet"):
    rows = len(next(iter(columns.values())))
    return write(folder / name, {"row": TAGS[:rows], **columns})


def rows_of(view):
    order = np.argsort(TAGS)
    return order[np.searchsorted(TAGS, view["row"], sorter=order)]


def where(columns, keep):
    return {name: values[keep] for name, values in columns.items()}


def muon(rng, rows, suffix="", pt=None):
    return {
        f"pt{suffix}": rng.lognormal(3.5, 0.5, rows) if pt is None else pt,
        f"eta{suffix}": rng.uniform(-2.4, 2.4, rows),
        f"phi{suffix}": rng.uniform(-np.pi, np.pi, rows),
    }


def pairs(rng, masses):
    """Muon pairs with these masses."""
    columns = muon(rng, len(masses), 1) | muon(rng, len(masses), 2)
    stretch = masses / mass(columns)
    return columns | {name: columns[name] * stretch for name in PAIR}


def moved(folder, columns, blind, name="a.parquet", **settings):
    """The rows that are left, before and after, and the report."""
    file = table(folder, columns, name)
    output, report = build(folder, file, blind=blind, **settings)
    view = {name: np.array(values) for name, values in read(output / name).items()}
    return where(columns, rows_of(view)), view, report


@every_format
@pytest.mark.parametrize("step", [0.01, 0.125])
def test_scaled_values_lie_on_no_grid(tmp_path, suffix, step):
    pt = np.round(np.random.default_rng(4).lognormal(3.7, 0.2, 4000) / step) * step
    file = write(tmp_path / f"a{suffix}", {"event": np.arange(4000), "pt": pt})
    scaled = np.array(view_of(tmp_path, file, blind=SCALE)["pt"])
    assert np.abs(scaled / FACTOR - pt).max() <= step / 2
    assert abs(np.exp(2j * np.pi * scaled / FACTOR / step).mean()) < 0.05
    tenth = view_of(tmp_path, file, "partial", blind=SCALE)
    assert 300 < len(tenth["pt"]) < 500 and set(tenth["pt"]) < set(scaled)
    cut = view_of(tmp_path, file, blind=SCALE, preselect="pt > 40")["pt"]
    assert cut == list(scaled[scaled > 40])
    assert view_of(tmp_path, file, "full", blind=SCALE, columns=["pt"])["pt"] == list(pt)


@pytest.mark.parametrize(
    ("suffix", "pt"),
    [
        (".root", [[], [50.123, 0.0]]),
        (".root", np.array([[1.234, 2.345], [50.123, 7.5]], dtype=np.float32)),
        (".parquet", [None, [50.123, None]]),
        (".parquet", [[[1.234], []], [[50.123, 7.5]]]),
        (".csv", [None, 50.123]),
    ],
)
def test_scaling_keeps_a_columns_shape(tmp_path, suffix, pt):
    def expect(value):
        if isinstance(value, list | np.ndarray):
            return [expect(item) for item in value]
        return value and pytest.approx(value * FACTOR, abs=1e-3)

    file = write(tmp_path / f"a{suffix}", {"event": [0, 1], "pt": pt})
    assert view_of(tmp_path, file, blind=SCALE)["pt"] == expect(pt)


def jets_and_muons(rows=3000):
    rng = np.random.default_rng(1)
    one = muon(rng, rows, pt=(20 + rng.exponential(20, rows)).round(1))
    jet = np.where(rng.random(rows) < 0.4, -999, 30 + rng.exponential(30, rows)).round(2)
    px, py = one["pt"] * np.cos(one["phi"]), one["pt"] * np.sin(one["phi"])
    return {"pt": one["pt"], "px": px, "py": py, "jet_pt": jet}


def test_a_cut_a_placeholder_and_unscaled_components_tell_nothing(tmp_path):
    sweep = Sweep(tmp_path, table(tmp_path, jets_and_muons()), ["pt", "jet_pt"])
    sweep.defeats(least("pt", 20))
    sweep.defeats(least("jet_pt", 30))
    sweep.defeats(edge_fit("pt", 20))
    sweep.defeats(placeholder("jet_pt", -999))
    sweep.defeats(ratio("pt", lambda v: np.hypot(v["px"], v["py"])))
    sweep.defeats(digits("pt", 0.1))
    assert sweep.score(digits(lambda v: np.hypot(v["px"], v["py"]), 0.1), sweep.views)[0] > 0.9
    assert sweep.report.scaled == ["jet_pt", "pt", "px", "py"]
    assert min(len(view["pt"]) for view in sweep.views) > 0.88 * 3000


def test_no_decision_depends_on_the_factor(tmp_path):
    file, blind = table(tmp_path, jets_and_muons(), "a.csv"), scale("pt", "jet_pt")
    told, edges = [], []
    for key, factor in enumerate([0.9801, 1.0199]):
        views = {}
        for view in ("blinded", "partial"):
            output, report = build(tmp_path, file, view, factor=factor, noise_key=key, blind=blind)
            told.append((report.notices, report.scaled, report.columns, report.warnings))
            views[view] = read(output / file.name)
        # The tenth has no row, and so no edge and no ratio, that the blinded view lacks.
        blinded, tenth = (
            set(zip(*(v[n] for n in report.scaled), strict=True)) for v in views.values()
        )
        assert tenth < blinded and 0.08 < len(tenth) / len(blinded) < 0.12
        edges.append(min(views["blinded"]["pt"]))
    assert all(each == told[0] for each in told)
    assert edges[0] == pytest.approx(edges[1], rel=2e-3)


@pytest.mark.parametrize(
    ("value", "count"),
    [(-999, 1), (-1, 1), (9999, 2), (-99.9, 1), (0, 300), (1e30, 1), (-7, 1), (5, 4), (37.25, 150)],
)
def test_a_placeholder_is_left_alone(tmp_path, value, count):
    pt = np.random.default_rng(2).lognormal(3.5, 0.3, 600).round(2)
    pt[:count] = value
    before, view, _ = moved(tmp_path, {"pt": pt}, SCALE)
    marked = before["pt"] == value
    assert marked.sum() >= count and (view["pt"][marked] == value).all()
    assert view["pt"][~marked] == pytest.approx(before["pt"][~marked] * FACTOR, abs=0.006)


@pytest.mark.parametrize("suffix", [".root", ".parquet"])
def test_placeholders_in_lists_are_left_alone(tmp_path, suffix):
    rng = np.random.default_rng(3)
    counts = rng.integers(0, 4, 400)
    pt = rng.lognormal(3.5, 0.3, counts.sum())
    pt[::5], pt[1::50] = -999, 123.456
    lists = ak.unflatten(pt, counts).to_list()
    view = view_of(tmp_path, table(tmp_path, {"pt": lists}, f"a{suffix}"), blind=SCALE)
    before = flat(ak.Array(lists)[rows_of(view)])
    expected = np.where(np.isin(before, [-999, 123.456]), before, before * FACTOR)
    assert flat(ak.Array(view["pt"])) == pytest.approx(expected)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(0, 30, 3000).round(2),
        lambda rng: rng.normal(0, 30, 3000).round(),
        lambda rng: rng.normal(99, 15, 3000).round(),
        lambda rng: np.repeat(rng.lognormal(3.5, 0.5, 500).round(3), rng.integers(1, 12, 500)),
    ],
)
def test_a_value_that_is_merely_frequent_or_round_is_scaled(tmp_path, draw):
    before, view, _ = moved(tmp_path, {"pt": draw(np.random.default_rng(4))}, SCALE)
    assert (view["pt"] != before["pt"])[before["pt"] != 0].all()


def test_each_file_and_unit_has_its_own_grid(tmp_path):
    pt = np.random.default_rng(5).lognormal(3.5, 0.3, (2, 1000))
    files = [
        table(tmp_path, {"pt": pt[0].round(1) * 1000, "coarse": np.ones(1000)}, "a.parquet"),
        table(tmp_path, {"pt": pt[1].round(4) * 1000, "coarse": np.zeros(1000)}, "b.parquet"),
    ]
    sweep = Sweep(tmp_path, files, ["pt"], count=24)
    estimator = digits(lambda view: view["pt"][view["coarse"] == 1], 100)
    assert (
        sweep.score(estimator, sweep.naive)[0] < 0.1 < 0.9 < sweep.score(estimator, sweep.views)[0]
    )


def spectrum(rng, rows=12000):
    return 5 + rng.exponential(25, rows)


CUTS = {
    "upper": (lambda rng, pt: pt < 60, 60),
    "odd": (lambda rng, pt: pt > 17.37, 17.37),
    "prescaled": (lambda rng, pt: (pt > 24) | (rng.random(len(pt)) < 0.2), 24),
    "turn-on": (lambda rng, pt: pt * rng.normal(1, 0.015, len(pt)) > 24, 24),
    "strays": (lambda rng, pt: (pt > 20) | (rng.random(len(pt)) < 0.002), 20),
    "veto": (lambda rng, pt: (pt < 20) | (pt > 26), 26),
}


@pytest.mark.parametrize("kind", CUTS)
def test_an_edge_anywhere_is_out_of_reach(tmp_path, kind):
    rng, (passes, cut) = np.random.default_rng(6), CUTS[kind]
    pt = spectrum(rng)
    sweep = Sweep(tmp_path, table(tmp_path, {"pt": pt[passes(rng, pt)].round(3)}), ["pt"])
    naive, views = (sweep.score(edge_fit("pt", cut), v) for v in (sweep.naive, sweep.views))
    assert naive[1] > 0.9 and views[0] > 0.9 and abs(views[1]) < 0.3
    assert min(len(view["pt"]) for view in sweep.views) > 0.8 * len(sweep.raw["pt"])


def test_the_cut_of_a_flag_a_channel_or_a_file_is_out_of_reach(tmp_path):
    rng = np.random.default_rng(7)
    pt, channel = spectrum(rng, 5000), rng.integers(0, 8, 5000)
    columns = {"pt": pt, "channel": channel, "fired": pt > 30, "late": np.arange(5000) >= 4500}
    columns = where(columns, ((channel > 0) | (pt > 15)) & (~columns["late"] | (pt > 10)))
    late = columns.pop("late")
    files = [table(tmp_path, where(columns, late == side), f"{side}.parquet") for side in (0, 1)]
    sweep = Sweep(tmp_path, files, ["pt"])
    sweep.defeats(least(lambda view: view["pt"][view["fired"] == 1], 30))
    sweep.defeats(least(lambda view: view["pt"][view["channel"] == 0], 15))
    assert sweep.tells("from 9.8")


@pytest.mark.parametrize("names", ["pt{} eta{} phi{}", "Mu{}_PT Mu{}_Eta Mu{}_Phi", "a{} b{} c{}"])
def test_a_window_on_a_mass_that_is_no_column_is_out_of_reach(tmp_path, names):
    rng = np.random.default_rng(8)
    masses = np.append(rng.uniform(9, 9.7, 1500), rng.normal(9.46, 0.08, 1200))
    columns = pairs(rng, masses[masses < 9.7])
    own = dict(zip(columns, [n.format(i) for i in (1, 2) for n in names.split()], strict=True))
    file = table(tmp_path, {own[name]: values.round(4) for name, values in columns.items()})
    sweep = Sweep(tmp_path, file, [own[name] for name in PAIR])

    def computed(view):
        return mass({name: view[own[name]] for name in own})

    sweep.defeats(least(computed, 9))
    sweep.defeats(greatest(computed, 9.7))
    assert sweep.tells("known mass of the Upsilon")


def test_a_window_on_a_column_and_its_square_is_out_of_reach(tmp_path):
    masses = np.random.default_rng(17).uniform(9, 9.7, 2000)
    sweep = Sweep(tmp_path, table(tmp_path, {"M": masses.round(3), "M2": masses**2}), ["M"])
    sweep.defeats(least("M", 9))
    sweep.defeats(greatest("M", 9.7))
    sweep.defeats(ratio(lambda view: view["M"] ** 2, "M2", power=2))


def test_cuts_on_other_quantities_are_out_of_reach(tmp_path):
    rng = np.random.default_rng(9)
    columns = muon(rng, 5000, 1) | muon(rng, 5000, 2)
    cuts = {
        30: lambda v: np.maximum(v["pt1"], v["pt2"]),
        65: lambda v: v["pt1"] + v["pt2"],
        25: lambda v: np.sqrt(2 * v["pt1"] * v["pt2"] * (1 - np.cos(v["phi1"] - v["phi2"]))),
        45: lambda v: v["pt1"] * np.exp(np.abs(v["eta2"])),
    }
    for cut, quantity in cuts.items():
        file = table(tmp_path, where(columns, quantity(columns) > cut))
        sweep = Sweep(tmp_path, file, PAIR, count=16, define={"odd": "pt1 * exp(abs(eta2))"})
        sweep.defeats(least(quantity, cut))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(125, 0.3, 3000),
        lambda rng: rng.normal(70, 2, 3000),
        lambda rng: 70 + 1.2 * rng.standard_t(2, 20000),
        lambda rng: np.append(rng.normal(3.5, 0.03, 4000), rng.lognormal(1.2, 0.5, 4000)),
        lambda rng: np.append(rng.normal(3.5, 0.005, 400), rng.lognormal(1.2, 0.5, 9000)),
        lambda rng: 80 * np.sin(np.arccos(rng.uniform(-1, 1, 20000))) * rng.normal(1, 0.04, 20000),
        lambda rng: rng.gamma(3, 10, 20000),
        lambda rng: np.append(rng.normal(3.5, 0.035, 100), rng.lognormal(1.2, 0.5, 3000)),
        lambda rng: rng.normal(125, 0.3, 60),
    ],
)
def test_a_peak_or_a_tail_is_not_taken_for_an_edge(tmp_path, draw):
    values = draw(np.random.default_rng(10))
    _, view, report = moved(tmp_path, {"pt": values}, SCALE)
    assert len(view["pt"]) >= 0.998 * len(values)
    assert not any("Upsilon" in notice or "of the Z" in notice for notice in report.notices)


def derived(columns):
    """Each with the columns that it is computed from multiplied, as they should be in a view."""
    pt, eta, phi, other = (columns[name] for name in ("pt1", "eta1", "phi1", "pt2"))
    return {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "E": np.hypot(pt * np.cosh(eta), 0.1057),
        "M": mass(columns),
        "M2": mass(columns) ** 2,
        "HT": pt + other,
        "log_pt": np.log(pt),
        "log10_M": np.log10(mass(columns)),
        "inverse": columns["charge"] / pt,
        "in_MeV": 1000 * other,
        "offset": (other - 40) / 15,
        "product": pt * other,
        "harder": np.maximum(pt, other),
        "difference": pt - other,
        "weighted": pt * columns["weight"],
        "pair_pt": np.abs(pt * np.exp(1j * phi) + other * np.exp(1j * columns["phi2"])),
        "rescaled": pt * np.exp(-eta),
        "balance": other / pt,
        "pt_over_M": pt / mass(columns),
        "asymmetry": (pt - other) / (pt + other),
    }


def event_columns(rng, rows):
    columns = muon(rng, rows, 1) | muon(rng, rows, 2)
    return columns | {
        "charge": rng.choice([-1, 1], rows),
        "weight": rng.uniform(0.5, 1.5, rows),
        "isolation": rng.exponential(0.1, rows),
        "met": 0.5 * columns["pt1"] + rng.gamma(2, 10, rows),
        "tracks": rng.poisson(columns["pt1"] / 3),
    }


def check_followers(before, view, names, own=None, digits=1e-4):
    """The view is what the same code would have computed from scaled momenta."""
    scaled = before | {name: before[name] * FACTOR for name in PAIR}
    expected = scaled | derived(scaled)
    for name in names:
        found = view[(own or {}).get(name, name)]
        size = np.median(np.abs(expected[name]))
        assert np.quantile(np.abs(found - expected[name]), 0.9) < digits * size + 1e-12, name


def test_what_follows_is_scaled_under_any_name_and_nothing_else_is(tmp_path):
    columns = event_columns(np.random.default_rng(11), 800)
    own = {name: f"v{place}" for place, name in enumerate(derived(columns))}
    everything = columns | {own[name]: values for name, values in derived(columns).items()}
    before, view, report = moved(tmp_path, everything, scale(*PAIR))
    check_followers(before, view, [*columns, *own], own)
    ratios = {own[name] for name in ("balance", "pt_over_M", "asymmetry")}
    assert set(report.scaled) == {*PAIR, *own.values()} - ratios


@pytest.mark.parametrize("declared", ["M", "HT"])
def test_what_a_scaled_column_follows_from_is_scaled(tmp_path, declared):
    columns = event_columns(np.random.default_rng(12), 400)
    columns[declared] = derived(columns)[declared]
    before, view, _ = moved(tmp_path, columns, scale(declared))
    check_followers(before, view, columns)


def test_followers_are_found_without_their_angles_and_in_lists(tmp_path):
    rng = np.random.default_rng(13)
    counts = rng.integers(0, 5, 600)
    jets = ak.unflatten(ak.zip(muon(rng, counts.sum())), counts)
    followers = {
        "a": jets.pt * np.cos(jets.phi),
        "b": jets.pt * np.cosh(jets.eta),
        "uncorrected": jets.pt * ak.unflatten(rng.normal(0.95, 0.02, counts.sum()), counts),
        "total": ak.sum(jets.pt, axis=1),
        "leading": ak.fill_none(ak.max(jets.pt, axis=1), -999),
    }
    columns = {"pt": jets.pt, "n": ak.num(jets), **followers}
    file = table(tmp_path, {name: values.to_list() for name, values in columns.items()}, "a.root")
    report = build(tmp_path, file, blind=SCALE)[1]
    assert (report.scaled, report.tied) == (sorted(["pt", *followers]), sorted(followers))
    assert all(f"`{name}`" in report.profile.notices[0] for name in followers)


def test_what_cannot_be_scaled_is_withheld_and_said(tmp_path):
    rng = np.random.default_rng(14)
    pt = rng.lognormal(3.5, 0.5, 1500)
    odd = {
        "score": np.tanh(pt / 50),
        "log1p": np.log1p(pt),
        "bin": pt // 15,
        "wave": np.sin(pt / 9),
    }
    file = table(tmp_path, {"pt": pt, **odd, "muon": [{"px": x} for x in pt]})
    for view in ("blinded", "partial"):
        output, report = build(tmp_path, file, view, blind=SCALE)
        assert list(read(output / file.name)) == ["row", "pt"]
        assert "view has them: `bin`, `log1p`, `muon`, `score`, `wave`." in report.notices[0]
    with pytest.raises(UsageError, match=r"`preselect:` cuts on score.*scaled columns instead"):
        build(tmp_path, file, blind=SCALE, preselect="score > 0.5", columns=["pt"])


def test_preselect_cuts_on_a_scaled_follower_that_the_view_drops(tmp_path):
    pt = np.random.default_rng(15).lognormal(3.5, 0.5, 4000)
    file = table(tmp_path, {"pt": pt, "mev": 1000 * pt})
    view = view_of(tmp_path, file, blind=SCALE, preselect="mev > 30000", columns=["pt"])
    assert min(view["pt"]) == pytest.approx(30, abs=0.05)


RNG = np.random.default_rng(16)
PT = RNG.lognormal(3.5, 0.5, 500)


@pytest.mark.parametrize(
    ("columns", "blind", "words"),
    [
        ({"pt": RNG.uniform(9, 9.7, 500)}, scale("pt", within=0.05), "smaller `within:`"),
        ({"pt": PT}, scale("pt", within=1e-6), "hides nothing"),
        ({"pt": PT, "Q": RNG.choice([-1, 1], 500)}, scale("Q"), "a few fixed values"),
        ({"pt": np.full(500, -999.0)}, SCALE, "a few fixed values"),
        ({"pt": PT, "pt2": PT**2}, scale("pt", "pt2"), "its own power of the factor"),
        ({"pt": PT, "px": [*map(str, 2 * PT[:-1]), "n.a."]}, SCALE, "'px'.*row 500 .* a word"),
    ],
)
def test_a_hopeless_setting_is_refused_with_its_cure(tmp_path, columns, blind, words):
    with pytest.raises(UsageError, match=words):
        build(tmp_path, table(tmp_path, columns, "a.csv"), blind=blind)


def test_a_les_houches_file_cannot_lose_a_column(tmp_path):
    events = [
        f"<event>\n1 1 1.0 {m} 0.0078 {1 / np.log(m)}\n23 1 0 0 0 0 0 0 0 {m} {m} 0 9\n</event>\n"
        for m in PT
    ]
    head = "<LesHouchesEvents>\n<init>\n1 1 1 1 0 0 1 1 -4 1\n1 1 1 1\n</init>\n"
    (file := tmp_path / "a.lhe").write_text(f"{head}{''.join(events)}</LesHouchesEvents>\n")
    with pytest.raises(UsageError, match=r"aqcd could tell the secret factor.*Blind a region"):
        build(tmp_path, file, blind=scale("m"))


@pytest.mark.parametrize("seed", range(6))
def test_no_drawn_table_tells_the_factor(tmp_path, seed):
    rng = np.random.default_rng(seed)
    unit, cut, none = rng.choice([1, 1000]), rng.uniform(15, 35), rng.choice([-999, -1, 0, 9999e3])
    columns = event_columns(rng, rng.integers(1500, 3000))
    cuts = [lambda view: view["pt1"], lambda view: view["pt2"], lambda view: mass(view) / 2]
    quantity = cuts[rng.integers(3)]
    columns = where(columns, quantity(columns) > cut)
    columns |= {name: (columns[name] * unit).round(rng.integers(2, 6)) for name in PAIR}
    names = rng.choice(sorted(set(derived(columns)) - {"E"}), 4, replace=False).tolist()
    own = {name: f"v{place}" for place, name in enumerate(names)}
    columns |= {own[name]: derived(columns)[name] for name in names}
    jet = unit * rng.lognormal(4, 0.5, len(columns["pt1"]))
    columns["jet"] = np.where(rng.random(len(jet)) < rng.choice([0.002, 0.5]), none, jet)
    file, blind = f"a{rng.choice(SUFFIXES)}", scale(*PAIR, "jet")
    before, view, _ = moved(tmp_path, columns, blind, file)
    check_followers(before, view, [*event_columns(rng, 0), *names], own, digits=1e-3)
    assert (view["jet"][before["jet"] == none] == none).all()
    assert len(view["jet"]) > 0.85 * len(jet)
    _, other, _ = moved(tmp_path, columns, blind, file, factor=0.981)
    assert quantity(view).min() == pytest.approx(quantity(other).min(), rel=0.008)


def test_cms_muon_pairs_between_9_and_9_7_gev(tmp_path, open_data):
    file = open_data("format_samples/Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root")
    with uproot.open(file) as opened:
        muons = ak.zip({n: opened["Events"][f"Muon_{n}"].array() for n in ("pt", "eta", "phi")})
    both = ak.unzip(ak.combinations(muons, 2))
    columns = {f"{n}{i}": flat(mu[n]) for i, mu in enumerate(both, 1) for n in muons.fields}
    columns = where(columns, (mass(columns) > 9) & (mass(columns) < 9.7))
    sweep = Sweep(tmp_path, table(tmp_path, columns), PAIR)
    sweep.defeats(least(mass, 9))
    sweep.defeats(greatest(mass, 9.7))
    assert sweep.tells("known mass of the Upsilon")


def test_the_data_of_zmass(tmp_path, open_data):
    sweep = Sweep(tmp_path, open_data("cms_zmumu/Zmumu_Run2011A.csv"), PAIR)
    sweep.defeats(least(mass, 60))
    sweep.defeats(greatest(mass, 120))
    sweep.defeats(edge_fit(mass, 60))
    assert sweep.report.scaled == PAIR and sweep.tells("known mass of the Z")
    assert min(len(view["pt1"]) for view in sweep.views) > 0.97 * len(sweep.raw["pt1"])


def test_a_mass_takes_along_the_momenta_in_both_coordinates(tmp_path, open_data):
    file = open_data("cms_zmumu_root/uproot-Zmumu.root")
    _, report = build(tmp_path, file, blind={"scale": ["M"], "within": 0.02})
    momenta = [f"{name}{i}" for name in ("E", "px", "py", "pz", "pt") for i in (1, 2)]
    assert report.scaled == sorted([*momenta, "M"])


def test_the_data_of_higgs(tmp_path, open_data):
    files = sorted(open_data("cms_h4l/data").glob("*.csv"))
    sweep = Sweep(tmp_path, files, ["pt1", "pt2", "pt3", "pt4"], count=8)
    sweep.defeats(ratio("pt1", lambda v: np.hypot(v["px1"], v["py1"])))
    sweep.defeats(ratio(lambda v: v["pt3"] * np.cosh(v["eta3"]), "E3"))
    momenta = [f"{name}{i}" for name in ("E", "px", "py", "pz", "pt") for i in range(1, 5)]
    assert sweep.report.scaled == sorted([*momenta, "M", "mZ1", "mZ2"])
    assert sweep.tells("known mass of the Z") and sweep.tells("a particle of known mass")


def one_row_a_muon(columns, shared=(), order="by event"):
    rows = len(columns["pt1"])
    table = {n: np.append(columns[f"{n}1"], columns[f"{n}2"]) for n in ("pt", "eta", "phi")}
    table |= {name: np.tile(columns[name], 2) for name in shared}
    table["event"] = np.tile(np.random.default_rng(0).choice(10**9, rows, replace=False), 2)
    keys = {"by event": table["event"], "shuffled": TAGS[: 2 * rows]}
    return where(table, np.argsort(keys[order], kind="stable"))


def as_pairs(view):
    """Fails unless each event has both its rows."""
    view = where({n: np.array(v) for n, v in view.items()}, np.argsort(view["event"]))
    assert (view["event"][::2] == view["event"][1::2]).all()
    return {f"{name}{i + 1}": values[i::2] for name, values in view.items() for i in (0, 1)}


@pytest.mark.parametrize(("declared", "order"), [("pt", "by event"), ("M", "shuffled")])
def test_what_follows_from_several_rows_of_an_event_is_scaled(tmp_path, declared, order):
    columns = event_columns(np.random.default_rng(18), 800)
    columns |= derived(columns)
    long = one_row_a_muon(columns, ["M", "HT", "isolation"], order)
    file = write(tmp_path / "a.csv", {name: values.round(4) for name, values in long.items()})
    output, report = build(tmp_path, file, blind=scale(declared))
    view = as_pairs(read(output / file.name))
    assert report.scaled == ["HT", "M", "pt"] and "isolation1" in view
    assert np.median(mass(view) / view["M1"]) == pytest.approx(1, abs=1e-5)
    assert (view["M1"] == view["M2"]).all()


@pytest.mark.parametrize("order", ["by event", "shuffled"])
def test_a_cut_on_several_rows_of_an_event_is_out_of_reach(tmp_path, monkeypatch, order):
    monkeypatch.setattr(grouping, "PILE_CELLS", 5000)
    rng = np.random.default_rng(19)
    long = one_row_a_muon(pairs(rng, rng.uniform(60, 120, 2000)), order=order)
    first = np.arange(4000) < 1501
    files = [write(tmp_path / f"{side}.parquet", where(long, first == side)) for side in (0, 1)]
    for factor in (0.981, 1.019):
        output, _ = build(tmp_path, files, factor=factor, blind=SCALE)
        one, two = (read(output / file.name) for file in files)
        masses = mass(as_pairs({name: one[name] + two[name] for name in one}))
        assert (masses.min(), masses.max()) == pytest.approx((61.2, 117.6), rel=0.004)
        assert len(masses) > 1700 and len(list(output.iterdir())) == 2


def without_directions(columns):
    return {
        "pt1": columns["pt1"],
        "pt2": columns["pt2"],
        "deta": np.abs(columns["eta1"] - columns["eta2"]),
        "dphi": np.arccos(np.cos(columns["phi1"] - columns["phi2"])),
    }


@pytest.mark.parametrize("rows", [150, 3000])
@pytest.mark.parametrize("spectrum", ["wide", "peak"])
@pytest.mark.parametrize("names", [("deta", "dphi"), ("a", "b")])
def test_a_mass_by_an_unknown_formula_is_scaled_or_withheld(tmp_path, rows, spectrum, names):
    rng = np.random.default_rng(20)
    columns = muon(rng, rows, 1) | muon(rng, rows, 2)
    columns = pairs(rng, rng.normal(70, 4, rows)) if spectrum == "peak" else columns
    given = dict(zip([*PAIR, *names], without_directions(columns).values(), strict=True))
    given |= {"M": mass(columns), "M2": mass(columns) ** 2, "iso": rng.exponential(2, rows)}
    before, view, report = moved(tmp_path, given, scale(*PAIR))
    assert (view["iso"] == before["iso"]).all()
    for name, power in {"M": 1, "M2": 2}.items():
        if name in view and set(names) <= set(view):
            assert view[name] == pytest.approx(before[name] * FACTOR**power)
        assert name in view or any(f"`{name}`" in notice for notice in report.notices)
    if names[0] == "deta":
        assert all((view[name] == before[name]).all() for name in names)
        assert rows < 3000 or "M" in report.scaled


def test_other_unknown_formulas_are_scaled_or_withheld(tmp_path):
    columns = event_columns(np.random.default_rng(21), 2000)
    given = without_directions(columns)
    pt1, pt2, deta, dphi = given.values()
    odd = {
        "mT": (np.sqrt(2 * pt1 * pt2 * (1 - np.cos(dphi))), 1),
        "kt": (np.minimum(pt1, pt2) * np.hypot(deta, dphi), 1),
        "standard": ((mass(columns) - 90) / 30, None),
        "score": (np.tanh((pt1 + 2 * pt2) / 150 - deta / 4), None),
    }
    for name, (values, power) in odd.items():
        before, view, _ = moved(tmp_path, given | {name: values}, scale(*PAIR))
        assert set(given) <= set(view)
        if name in view:
            assert power and view[name] == pytest.approx(before[name] * FACTOR**power), name
