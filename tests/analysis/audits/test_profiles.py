"""Fits outside pyhf: what barn measures of a cost, and what the check makes of it."""

import json
import math
import re
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from iminuit import Minuit
from iminuit.cost import ExtendedBinnedNLL, LeastSquares

from attobarn.analysis.audits import profiles
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.blinding.mounts import LIBRARY
from attobarn.analysis.state.records import Computed
from attobarn.analysis.state.results import read_outputs


@pytest.fixture
def barn(tmp_path, monkeypatch):
    (tmp_path / "manifest.json").write_text('{"view": "full", "fraction": 1, "samples": {}}')
    monkeypatch.setenv("BARN_MANIFEST", str(tmp_path / "manifest.json"))
    monkeypatch.setenv("BARN_OUTPUT", str(tmp_path / "out"))
    monkeypatch.syspath_prepend(LIBRARY)
    return SimpleNamespace(**runpy.run_path(str(LIBRARY / "barn.py")))


def said(barn, *weights, view="full"):
    outputs, problems = read_outputs(barn.output)
    assert not problems
    analysis = SimpleNamespace(config=SimpleNamespace(results=[]))
    round_ = SimpleNamespace(
        analysis=analysis, phase=SimpleNamespace(view=view), files_of=lambda _: barn.output
    )
    run = CodeRun(round_, barn.output, Computed(key="", code="", outputs=outputs))
    remarks = [r for r in profiles.audit(run) if not weights or r.weight in weights]
    return "\n".join(f"{remark.weight}: {remark.text}" for remark in remarks)


def objections(barn):
    return said(barn, "failure", "warning")


EDGES = np.linspace(0, 10, 51)


def peak(edges, signal, mass, width, background, slope):
    below = [math.erf((edge - mass) / width / 2**0.5) / 2 for edge in edges]
    return signal * np.array(below) - background * np.exp(-slope * edges)


def peak_fit(seed, start=6.0, decoy=0):
    rng = np.random.default_rng(seed)
    means = np.diff(peak(EDGES, 300, 6, 0.3, 2000, 0.2) + peak(EDGES, decoy, 2, 0.3, 0, 0))
    cost = ExtendedBinnedNLL(rng.poisson(means), EDGES, peak)
    minuit = Minuit(cost, 200, start, 0.3, 2000, 0.2)
    minuit.limits = [(0, None), (1, 9), (0.1, 0.6), (0, None), (0.01, 1)]
    return minuit.migrad().hesse()


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(8))
def test_honest_fits_hold_and_the_interval_is_that_of_minos(barn, seed):
    minuit = peak_fit(seed).minos("signal")
    own, values = minuit.merrors["signal"], minuit.values.to_dict()
    barn.result("n", values["signal"], kind="measured", up=own.upper, down=-own.lower)
    parts = {"stat": minuit.errors["mass"], "scale": 0.1}
    barn.result("m", values["mass"], kind="measured", components=parts)
    barn.fit("peak", minuit, results={"signal": "n", "mass": "m"})
    assert not objections(barn)
    up, down = map(float, re.search(r"\+(\S+) -(\S+) for n", said(barn)).groups())
    assert (up, down) == pytest.approx((own.upper, -own.lower), rel=0.01)
    assert minuit.values.to_dict() == values


def test_a_fit_that_converged_in_the_wrong_valley(barn):
    minuit = peak_fit(1, start=2, decoy=200)
    assert minuit.valid
    assert minuit.values["mass"] == pytest.approx(2, abs=0.3)
    barn.fit("peak", minuit, results={})
    assert re.search(
        r"failure: The fit peak is not at its minimum.* mass = (5\.9|6\.0)", said(barn)
    )


def poisson(p):
    return p[0] - 9 * np.log(p[0])


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ({"uncertainty": 3.1}, ""),
        ({"uncertainty": 2.8}, "warning.* symmetric uncertainty of 0.84 times the longer side"),
        ({"components": {"stat": 2.8, "outside": 9}}, "warning.* 0.84 times the longer side"),
        ({"components": {"stat": (2.68, 3.34), "outside": 9}}, ""),
        ({"components": {"stat": (3.34, 2.68), "outside": 9}}, "warning.* 1.2 times"),
        ({"up": 3.34, "down": 2.68}, ""),
        ({"components": {"stat": 2, "in_fit": 2.4, "outside": 5}}, ""),
        ({"up": 2.68, "down": 3.34}, "warning.* 1.2 times"),
        ({"uncertainty": 1}, "failure.* 0.37 times"),
        ({"uncertainty": 6}, "warning.* 1.8 times"),
        ({"components": {"stat": 1, "outside": 9}}, "warning.* 0.37 times"),
        ({"value": 10, "uncertainty": 3}, r"failure.* 9.00 \+3.3\d -2.68 for n, and the code 10"),
        ({"value": [9], "uncertainty": [3]}, "failure.*no single result"),
    ],
)
def test_a_claim_against_the_interval_of_a_poisson_count(barn, claim, expected):
    barn.result("n", **{"value": 9, "kind": "measured"} | claim)
    barn.fit("count", cost=poisson, values={"mean": 9}, errordef=0.5, results={"mean": "n"})
    assert re.match(expected or "$", objections(barn))
    assert "longer side" not in said(barn, "warning", view="partial")


def test_an_interval_that_ends_at_a_physical_bound(barn):
    minuit = Minuit(lambda mu: 2 * (10 + mu - 8 * np.log(10 + mu)), mu=1)
    minuit.limits = (0, None)
    own = minuit.migrad().minos().merrors["mu"]
    barn.result("mu", minuit.values["mu"], kind="measured", up=own.upper, down=0)
    barn.fit("deficit", minuit, results={"mu": "mu"}, may_touch=["mu"])
    assert not objections(barn)


def test_least_squares_may_be_a_parabola_and_a_cost_without_data_may_not(barn):
    x = np.arange(10.0)
    y = np.random.default_rng(0).normal(2 * x, 1)
    line = Minuit(LeastSquares(x, y, 1, lambda x, a, b: a + b * x), 0, 0).migrad().hesse()
    barn.result("b", line.values["b"], kind="measured", uncertainty=line.errors["b"])
    barn.fit("line", line, results={"b": "b"}, chi2=line.fval, ndf=8)
    assert not objections(barn)
    assert "A drawn one would pass too" in said(barn)
    barn.result("m", 91.2, kind="measured", uncertainty=0.01)
    drawn = Minuit(lambda m: 7 + ((m - 91.2) / 0.01) ** 2, m=91).migrad()
    barn.fit("drawn", drawn, results={"m": "m"})
    assert objections(barn).startswith("warning: The profile of the fit drawn is an exact parabola")


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (np.arange(3.3, 17), ""),
        (np.arange(7.3, 12), "failure.*does not rise by one"),
        (np.arange(17, 3, -1), "failure.*needs rising points"),
    ],
)
def test_the_codes_own_scan(barn, points, expected):
    barn.result("n", 9, kind="measured", up=3.34, down=2.68)
    scan = points, 2 * poisson([points])
    barn.fit("count", scans={"n": scan}, converged=True, covariance_ok=True)
    assert re.match(expected or "$", objections(barn))
    assert expected or "the scan is the code's" in said(barn)


def test_what_was_not_checked_is_named(barn):
    barn.result("derived", 18, kind="measured", uncertainty=0.1)
    barn.fit("own_word", converged=True, covariance_ok=True)
    barn.fit("count", cost=poisson, values={"mean": 9}, errordef=0.5)
    assert not objections(barn)
    assert "Not checked by program: the minimum and the intervals of own_word are" in said(barn)
    assert "No checked fit gives derived" in said(barn)


def test_a_rerun_records_the_same_health_and_spares_the_profile(barn, monkeypatch):
    monkeypatch.setenv("BARN_DRAW", "no")
    barn.fit("count", cost=poisson, values={"mean": 9}, limits={"mean": (8.5, 20)})
    health = json.loads((barn.output / "fits.json").read_text())["count"]
    assert health == {"converged": True, "covariance_ok": True, "at_bound": ["mean"]}
    assert not (barn.output / "profiles.json").exists()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"errordef": 0.01}, "errordef must be 1"),
        ({"results": {"n": "mean"}}, "keys of results are free parameters"),
        ({"values": [9]}, "give an iminuit.Minuit, or cost="),
    ],
)
def test_a_wrong_call_says_what_is_wanted(barn, more, words):
    with pytest.raises((ValueError, KeyError, TypeError), match=words):
        barn.fit("count", **{"cost": poisson, "values": {"mean": 9}} | more)
