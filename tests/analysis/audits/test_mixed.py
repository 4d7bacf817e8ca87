"""Typed numbers that the code mixes into computed ones."""

import pytest

from attobarn.analysis.audits.constants.drawn import drawn, typed_points
from attobarn.analysis.audits.constants.mixed import mixed_in
from attobarn.analysis.state.results import Outputs

DECLARED = Outputs(results={"lumi": {"kind": "input", "value": 2.5, "unit": "%", "source": "CMS"}})


@pytest.mark.parametrize(
    ("code", "numbers"),
    [
        ("x = max(n / 0.87, 0.01)", [0.87]),
        ("eff = 0.5\nx = n / eff", [0.5]),
        ("x = n\nx *= 1.12", [1.12]),
        ("x = n / inputs.EFFICIENCY['muon']", [0.93]),
        ("def corrected(n, eff=0.8): return n / eff\nx = corrected(n, 0.7)", [0.7, 0.8]),
        ("x = np.hypot(stat, 0.02)", [0.02]),
        ("barn.result('y', n, components={'sys': 0.02 * n})", [0.02]),
        ("rows = []\nrows.append(['a', 0.03 * n])\nbarn.table('t', ['a', 'b'], rows)", [0.03]),
        ("np.savez(path, weights=w * 0.97)", [0.97]),
        ("x = 0.025 * n + 1.025 * n", []),
        ("x = 0.5 * (a + b) ** 1.5 / (n + 1e-9) * 1e-3 * 2.0", []),
        ("x = 2 * sum(pt[abs(eta) < 2.4])", []),
        ("x = 2 * minimize(cost, [91.2, 0.3 * n], tol=0.01).x", []),
        ("x = n\nax.set_ylim(0, 1.3 * x)\nfig.savefig(path, dpi=1.5 * dpi)", []),
        ("def draw():\n    x = 1.3 * n\nx = n", []),
        ("barn.result('c', 1.2 * n, kind='closure', truth=1.2 * s)", []),
    ],
)
def test_what_is_listed(tmp_path, code, numbers):
    (tmp_path / "inputs.py").write_text("EFFICIENCY = {'muon': 0.93}\nUNUSED = 0.4 * 3")
    (tmp_path / "main.py").write_text(f"{code}\nbarn.result('x', x, kind='measured')")
    assert sorted(v for each in mixed_in(tmp_path, DECLARED) for v in each.values) == numbers


def test_another_language_has_its_factors_listed(tmp_path):
    (tmp_path / "fill.C").write_text("if (pt > 25.5)\n  h->Fill(m, w * 0.87);\n")
    [typed] = mixed_in(tmp_path, DECLARED)
    assert (typed.file, typed.line, typed.numbers) == ("fill.C", 2, "0.87")


@pytest.mark.parametrize(
    ("code", "is_drawn"),
    [
        ("x = np.random.default_rng(42).normal(3.2, 0.1)", True),
        ("np.random.seed(1)\nx = 3 + abs(np.random.randn())", True),
        ("rng = random.Random(1)\ndef toy(): return rng.gauss(3, 1)\nx = toy()", True),
        ("x = np.mean([stats.norm.rvs(k) for k in range(9)])", True),
        ("x = [[n, random.gauss(v, 0.1)] for n, v in [('JES', 2.3)]]", True),
        ("n = len(barn.files('data'))\nx = np.random.poisson(n, 99).std()", False),
        ("x = np.random.choice(np.load('a.npy'))", False),
        ("s = barn.result('s', 2.5, kind='input')\nx = random.gauss(0, s)", False),
        ("with open('f') as f:\n    x = random.gauss(float(f.read()), 1)", False),
        ("x = random.random()\nfor row in read():\n    x += row", False),
        ("x = np.sqrt(2)", False),
    ],
)
def test_what_is_only_drawn(tmp_path, code, is_drawn):
    closure = "barn.result('c', random.random(), kind='closure')"
    (tmp_path / "main.py").write_text(f"{code}\nbarn.result('x', x, kind='statistic')\n{closure}")
    assert drawn(tmp_path) == ({"x"} if is_drawn else set())


@pytest.mark.parametrize(
    ("code", "is_typed"),
    [
        ("ax.errorbar(x, [41.3, 97.2, 38.8], fmt='o')", True),
        ("y = np.array([41, 97, 38])\nax.bar(x, y)", True),
        ("hep.histplot((41, 97, -38), edges)", True),
        ("ax.plot([110, 125, 140], y)", False),
        ("ax.plot([0, 3], [7, 9])", False),
        ("ax.errorbar(values, [1, 2, 3])", False),
        ("ax.plot(x, [91.19, 91.18, 91.17])", False),
        ("y = [0.1, 0.2, 0.3]\ny = fit(y)\nax.plot(x, y)", False),
    ],
)
def test_typed_points(tmp_path, code, is_typed):
    (tmp_path / "main.py").write_text(code)
    assert bool(typed_points(tmp_path, {91.19, 91.18})) == is_typed
