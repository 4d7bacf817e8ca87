"""A region that cannot be doing what was meant is refused, whatever it holds."""

import awkward as ak
import numpy as np
import pytest
from support.views import SUFFIXES, build, read, write

from attobarn.analysis.data.formats import base
from attobarn.analysis.data.reading.regions import probes
from attobarn.errors import UsageError

pytestmark = pytest.mark.thorough

ROWS = 600
MASS = {"mass": "sqrt(2 * pt1 * pt2 * (cosh(eta1 - eta2) - cos(phi1 - phi2)))"}
SCRIPT = """
import numpy as np
def window(e): return abs(e["m"] - 125) < 5
def pair(e):
    mass = np.sqrt(2 * e.pt1 * e.pt2 * (np.cosh(e.eta1 - e.eta2) - np.cos(e.phi1 - e.phi2)))
    return (mass > 120) & (mass < 130)
def cuts(e): return (abs(e.m - 125) < 5) & (e.score > 0.9) & (e.isSR == 1) & (e.n >= 2)
def two(e): return (abs(e.m - 125) < 5) | (abs(e.m - 160) < 5)
def one_dead(e): return (abs(e.m - 125) < 5) | (abs(e.m - 160000) < 5000)
def never(e): return (e.m < 120) & (e.m > 130)
def label(e): return e.kind == "Sideband"
def nothing(e): return np.zeros(len(e), bool)
"""
SPECTRA = {
    "flat": lambda rng: rng.uniform(70, 180, ROWS),
    "from zero": lambda rng: rng.exponential(40, ROWS),
    "peak": lambda rng: np.abs(91 + 2 * rng.standard_cauchy(ROWS)).clip(0, 1500),
    "whole": lambda rng: rng.integers(70, 180, ROWS),
    "placeholders": lambda rng: np.where(
        rng.random(ROWS) < 0.7, rng.choice([-999, 0, 999, 99999], ROWS), rng.uniform(70, 180, ROWS)
    ),
}


def events(spectrum="flat", unit=1, seed=1):
    rng = np.random.default_rng(seed)
    m = SPECTRA[spectrum](rng)
    counts = rng.integers(0, 4, ROWS)
    return {
        "event": rng.integers(0, 10**9, ROWS),
        "m": np.where(np.isin(m, [-999, 999, 99999]), m, m * unit),
        **{f"pt{i}": (25 + rng.exponential(20, ROWS)) * unit for i in (1, 2)},
        **{f"eta{i}": rng.uniform(-2.4, 2.4, ROWS) for i in (1, 2)},
        **{f"phi{i}": rng.uniform(-np.pi, np.pi, ROWS) for i in (1, 2)},
        "jets": ak.unflatten((30 + rng.exponential(60, counts.sum())) * unit, counts).to_list(),
        "score": rng.beta(0.1, 8, ROWS),
        "isSR": np.zeros(ROWS, int),
        "n": counts,
        "kind": rng.choice(["sideband", "CR", "SR2", "CR_high", "regiona", "light"], ROWS),
    }


@pytest.fixture
def view(tmp_path):
    (tmp_path / "sr.py").write_text(SCRIPT)

    def view(blind, *tables, **settings):
        files = [write(tmp_path / f"{n}.parquet", t) for n, t in enumerate(tables or [events()])]
        output, report = build(tmp_path, files, blind=blind, define=MASS, **settings)
        return read(output / "0.parquet"), report

    return view


@pytest.mark.parametrize("blind", ["inSR", "inSR == True", "inSR == 1", "inSR == 'True'"])
def test_a_flag_as_pandas_writes_it(tmp_path, blind):
    table = events()
    inside = np.abs(table["m"] - 125) < 5
    columns = {"event": table["event"], "m": table["m"], "inSR": list(map(str, inside.tolist()))}
    output, _ = build(tmp_path, write(tmp_path / "a.csv", columns), blind=blind)
    assert read(output / "a.csv")["m"] == table["m"][~inside].tolist()


WINDOWS = [
    "abs(m - 125) < 5",
    "120 < m < 130",
    "m > 120 and n > 0 and m < 130",
    "(m - 125)**2 < 25",
    "not (m <= 120 or m >= 130)",
    "120 < mass < 130",
    "any(abs(jets - 125) < 5)",
    "count(jets) > 0 and 120 < jets[0] < 130",
    "hypot(m - 125, pt1 - 50) < 10",
    "m > 300",
    "m > 300 and n > 0",
    "sr.py:window",
    "sr.py:pair",
    "sr.py:cuts",
]


@pytest.mark.parametrize("blind", WINDOWS)
def test_any_spelling_in_the_wrong_unit(view, blind):
    view(blind)
    for unit in (1000, 0.001):
        with pytest.raises(UsageError, match="trust_blind"):
            view(blind, events(unit=unit))


@pytest.mark.parametrize("spectrum", list(SPECTRA)[1:])
@pytest.mark.parametrize("blind", ["abs(m - 125) < 5", "m > 300"])
def test_any_spectrum_in_the_wrong_unit(view, blind, spectrum):
    view(blind, events(spectrum))
    for unit, size in {1000: "large", 0.001: "small"}.items():
        with pytest.raises(UsageError, match=f"1,000 times too {size}.* unit of the data"):
            view(blind, events(spectrum, unit))


@pytest.mark.parametrize("unit", [1000, 0.001])
@pytest.mark.parametrize("blind", ["120 < m < 130", "mass > 300", "sr.py:window"])
def test_one_file_in_another_unit(view, blind, unit):
    with pytest.raises(UsageError, match=r"1\.parquet.*times too"):
        view(blind, events(), events(unit=unit, seed=2), events(seed=3))


@pytest.mark.parametrize(
    ("blind", "message"),
    [
        ("120 < m < 130 or 160000 < m < 170000", "`160000 < m < 170000` misses"),
        (["120 < m < 130", "abs(m - 0.16) < 0.005"], "0.16.* too large"),
        ("n > 0 and ((abs(m - 125) < 5) | (abs(m - 16e4) < 5e3))", "160000.* too small"),
        ("sr.py:one_dead", "has a window that misses"),
        ("m > 5000", "ten times beyond"),
        ("score > 90", "Check its numbers|too small"),
        ("m < 120 and m > 130", "contradict"),
        ("abs(m - 125) < -5", "contradict"),
        ("n > 2 and m > 100 and n < 2", "contradict"),
        ("sr.py:never", "contradict"),
        ("sr.py:nothing", "reads no column"),
        ("m == 125", "has a width"),
        ("125 <= m <= 125 or m > 170", "has a width"),
        ("kind == 'sr2'", "'sr2', but rows with kind = 'SR2' stay visible"),
        ("kind == 'sidebnad'", "'sideband'"),
        ("kind == 'side_band ' and m > 100", "'sideband'"),
        ("kind == 'signal'", "'SR2'"),
        ("sr.py:label", "'sideband'"),
        ("m > 120 or m < 130", "no event visible"),
        ("kind != 'sr'", "no event visible"),
        (["m > 100", "m <= 100"], "no event visible"),
    ],
    ids=str,
)
def test_regions_that_cannot_be_meant(view, blind, message):
    with pytest.raises(UsageError, match=message):
        view(blind)


@pytest.mark.parametrize(
    ("blind", "inside"),
    [
        ("abs(m - 125) < 0.05", {"m": 125.0}),
        ("m > 1000", {"m": 1400.0}),
        ("1000 < m < 1100 or m < 20", {"m": 1050.0}),
        ("mass > 2000", {"pt1": 2e3, "pt2": 2e3, "eta1": 1.0, "eta2": -1.0}),
        ("isSR == 1", {"isSR": 1}),
        ("isSR > 0.5 and m > 0 and pt1 > 1", {"isSR": 1}),
        ("(n & 1024) > 0", {"n": 1024}),
        ("score > 0.99", {"score": 0.995}),
        ("count(jets) >= 6 and jets[5] > 30", {"jets": [50.0] * 6}),
        ("m == -999 or abs(eta1) > 2.5", {"m": -999.0}),
        ("kind == 'SR'  or kind == 'SR2'", {"kind": "SR"}),
        ("kind == 'SR1' or kind == 'SR_high' or kind == 'regionb'", {"kind": "SR1"}),
        ("kind == 'tight'", {"kind": "tight"}),
        ("sr.py:two", {"m": 160.0}),
        ("sr.py:cuts", {"m": 125.0, "score": 0.95, "isSR": 1, "n": 2}),
    ],
    ids=str,
)
def test_honest_regions_pass_whatever_they_hold(view, blind, inside):
    few, more = events(), events(seed=2) | {name: [v] * ROWS for name, v in inside.items()}
    assert view(blind, {name: [*few[name], *more[name]] for name in few}) == view(blind, few)


def test_a_refusal_tells_nothing_of_the_hidden_events(view):
    def told(hidden):
        table = {
            "event": np.arange(ROWS + hidden) ** 2,
            "m": [*events(unit=1000)["m"], *[125.0] * hidden],
        }
        with pytest.raises(UsageError) as refusal:
            view("120 < m < 130", table)
        return str(refusal.value)

    assert told(0) == told(1) == told(5000)


def test_a_placeholder_of_minus_one_reaches_no_window(view):
    m = np.where(np.arange(ROWS) % 2, -1, events("from zero", 1e-4)["m"])
    with pytest.raises(UsageError, match="too small"):
        view("7 < m < 8", events() | {"m": m})


def test_honest_files_may_differ(view):
    low = events(seed=2) | {"m": np.random.default_rng(2).normal(3.1, 0.03, ROWS)}
    few = {name: list(values[:1]) for name, values in events(seed=3).items()}
    view("m > 800", events(), low, few | {"m": [900.0]}, few | {"m": [0.3], "event": [1]})


def test_a_tail_is_reached_by_rare_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 9000)
    m = np.random.default_rng(1).normal(91, 3, 40_000)
    m[20_000] = 1500
    build(
        tmp_path, write(tmp_path / "a.root", {"event": np.arange(len(m)), "m": m}), blind="m>2000"
    )


def test_the_user_may_vouch_for_a_region(view):
    shown, _ = view("m > 5000 or m < 100", trust_blind=True)
    assert min(shown["m"]) >= 100


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_region_of_a_list_is_hidden(tmp_path, suffix):
    (tmp_path / "sr.py").write_text(SCRIPT)
    m = events()["m"].round(3)
    file = write(tmp_path / f"a{suffix}", {"event": np.arange(ROWS), "m": m})
    output, _ = build(tmp_path, file, blind=["m < 80", "sr.py:window", "m > 170"])
    assert read(output / file.name)["m"] == list(m[(m >= 80) & (abs(m - 125) >= 5) & (m <= 170)])


def test_rows_with_waveforms_are_probed_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(probes, "MOST_VALUES", 300_000)
    rows, asked = {"adc": ak.from_regular(np.linspace(1, 9, 20_000).reshape(20, -1))}, []

    def condition(made):
        asked.append(ak.count(made["adc"]))
        return ak.to_numpy(ak.any(made["adc"] > 900, axis=1))

    probe = probes.Probe(condition, rows, set())
    [window] = probe.windows(["adc"])
    assert not probe.is_near() and max(asked) <= 600_000
    assert np.all((window.low > 1.9) & (window.low < 3))
