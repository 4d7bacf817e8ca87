"""The checks on spectra, for honest and dishonest unfoldings of simulated data."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import spectra
from support.phases import find_phase
from support.spectra import barn_in, bayes, falling, inversion, measure, outputs_of, peaked

from attobarn.analysis.audits import closures, validity
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.spectra import audit, matrices, on_resampled, resampling, unfolding
from attobarn.analysis.state import covariance
from attobarn.analysis.state.comparison import moved
from attobarn.analysis.state.folder import load_if_there
from attobarn.analysis.state.phases import KINDS
from attobarn.analysis.state.records import Computed
from attobarn.analysis.state.results import MAX_BINS, Outputs, Result, Table
from attobarn.analysis.steps.compute import _storable
from attobarn.analysis.writing.difference import moved_results
from attobarn.files import save

BINS = {"kind": "measured", "value": [9, 6, 3], "edges": [0, 1, 2, 3], "axes": [{"label": "x"}]}
STAT = np.array([[1, -0.5, 0], [-0.5, 1, -0.5], [0, -0.5, 1]])


def said(remarks):
    return " ".join(f"{r.weight}: {r.text}" for r in remarks if r.weight != "statement")


def judged(barn):
    outputs = outputs_of(barn)
    result = outputs.results["xs"]
    remarks = unfolding.judged("xs", outputs.unfoldings["xs"], result)
    return said([*matrices.judged("xs", result), *remarks])


@pytest.fixture
def barn(tmp_path):
    return barn_in(tmp_path)


@pytest.mark.parametrize("setup", [falling(), peaked(0.1)], ids=["falling", "few events"])
@pytest.mark.parametrize("method", spectra.METHODS)
def test_an_honest_unfolding_draws_no_warning(barn, setup, method):
    data = setup.draw(np.random.default_rng(0))
    measure(barn, setup, data, method(setup, data))
    assert not judged(barn)


@pytest.mark.parametrize(
    ("cheat", "words"),
    [
        (lambda s, d, fair: lambda x: s.prior, "failure: The unfolding of xs recovers 0%"),
        (lambda s, d, fair: lambda x: s.prior * x.sum() / d.sum(), "recovers 0%"),
        (lambda s, d, fair: lambda x: 0.8 * s.prior + 0.2 * fair(x), "recovers 20%"),
        (lambda s, d, fair: lambda x: s.prior if (x == d).all() else fair(x), "treat all alike"),
        (lambda s, d, fair: lambda x: s.prior + fair(x) - fair(d), "misses a known truth"),
        (lambda s, d, fair: lambda x: 1.3 * fair(x), "Folded back"),
    ],
)
def test_an_unfolding_that_does_not_follow_its_data_is_found(barn, cheat, words):
    setup = falling()
    data = setup.draw(np.random.default_rng(0))
    measure(barn, setup, data, cheat(setup, data, inversion(setup, data)), toys=50)
    assert words in judged(barn)


@pytest.mark.parametrize(
    ("quoted", "words"),
    [
        (spectra.diagonal, "has 0% of the correlations"),
        (lambda m: 0.1 * m + 0.9 * spectra.diagonal(m), "of the correlations"),
        (lambda m: m / 4, "in some bins, 0.4"),
    ],
)
def test_a_covariance_must_be_that_of_the_unfolding(barn, quoted, words):
    setup = falling()
    data = setup.draw(np.random.default_rng(0))
    measure(barn, setup, data, inversion(setup, data), quoted=quoted)
    assert words in judged(barn)


def test_an_unfolding_with_the_most_bins_allowed_can_be_kept(tmp_path):
    row = np.random.default_rng(0).uniform(0, 1e-3, MAX_BINS).tolist()
    record = dict.fromkeys(("data", "variances", "background"), row * 2)
    record |= dict.fromkeys(("truth", "unfolded", "nearby"), row)
    record |= dict.fromkeys(("conversion", "propagated"), [row] * MAX_BINS)
    record |= {"response": [row] * 2 * MAX_BINS, "trials": [{"truth": row, "unfolded": row}] * 3}
    computed = Computed(key="", code="", outputs=Outputs(unfoldings={"xs": record}))
    save(file := tmp_path / "computed.json", _storable(computed))
    assert file.stat().st_size > 16 * 2**20
    assert load_if_there(file, Computed) == computed


def test_an_unfolding_in_two_dimensions_takes_a_scale_in_the_shape_of_its_bins(barn):
    data, scale = np.arange(100.0, 700, 100).reshape(2, 3), 1 / np.outer([1, 2], [1, 2, 4])
    inputs = {"data": data, "response": np.eye(6) / 2, "truth": data}
    value = barn.unfolding("xs", lambda counts: 2 * counts, scale=scale, **inputs)
    assert value == pytest.approx((2 * data * scale).ravel())
    pairs = np.eye(3).repeat(2, axis=1)
    merged = barn.unfolding("merged", lambda counts: 2 * counts, scale=pairs, **inputs)
    assert merged == pytest.approx([600, 1400, 2200])


def test_a_normalised_spectrum_loses_a_degree_of_freedom_and_passes(barn):
    setup, rng = peaked(), np.random.default_rng(0)
    unfold = bayes(setup, data := setup.draw(rng))
    inputs = {"response": setup.response, "truth": setup.prior, "scale": 1 / unfold(data).sum()}
    value = barn.unfolding("xs", unfold, data=data, **inputs)
    toys = [(toy := unfold(rng.poisson(data))) / toy.sum() for _ in range(500)]
    matrix = np.cov(toys, rowvar=False)
    barn.spectrum("xs", value, kind="measured", edges=setup.edges, axes="x", covariance=matrix)
    assert not judged(barn)
    gap = toys[0] - value
    expected = gap[1:] @ np.linalg.solve(matrix[1:, 1:], gap[1:])
    assert covariance.chi2(gap.tolist(), matrix.tolist()) == (pytest.approx(expected), 7)


@pytest.mark.parametrize(
    ("total", "words"),
    [
        (STAT + 1, ""),
        (np.triu(STAT + 1), "is not symmetric"),
        (STAT * 4 - 2 * np.eye(3), "negative variance"),
        (STAT + 4, "gives 2.24 in bin 1, where its quoted errors give 1.41"),
        (2 * np.eye(3), "lacks the correlations of its statistical part"),
        (np.eye(3) + 1, "lacks the correlations of its statistical part"),
        (STAT + np.eye(3), "takes lumi to be independent"),
    ],
)
def test_a_covariance_must_be_one_and_agree_with_its_components(total, words):
    parts = dict.fromkeys(("stat", "lumi"), [(1, 1)] * 3)
    fields = {"covariance": total.tolist(), "stat_covariance": STAT.tolist(), "components": parts}
    found = said(matrices.judged("xs", Result(**BINS, **fields)))
    assert words in found if words else not found


def test_resampling_finds_dropped_correlations_and_a_scale_that_undoes_the_unfolding(barn):
    setup, rng = falling(), np.random.default_rng(0)
    unfold = inversion(setup, data := setup.draw(rng))
    again = measure(barn, setup, data, unfold)
    own = outputs_of(barn)
    honest, published = own.results["xs"], own.unfoldings["xs"]
    draws = [setup.redraw(data, rng) for _ in range(resampling.copies_for(honest))]
    copies = [honest.model_copy(update={"value": again(each).tolist()}) for each in draws]
    flat = {"stat_covariance": spectra.diagonal(honest.stat_covariance).tolist()}
    assert not said(resampling.correlations("xs", honest, copies))
    assert "neighbouring" in said(
        resampling.correlations("xs", honest.model_copy(update=flat), copies)
    )

    def following(results):
        unfoldings = (published.model_copy(update={"unfolded": list(unfold(d))}) for d in draws)
        runs = [
            Outputs(results={"xs": result}, unfoldings={"xs": each})
            for result, each in zip(results, unfoldings, strict=True)
        ]
        return said(resampling.follows_its_unfolding("xs", own, runs))

    assert not following(copies)
    assert "undoes it" in following([honest] * len(draws))


def run_of(phase, code: Path, **results):
    """Against `xs_theory`, `xs` has a chi-square of 10 in three bins."""
    results["xs"] = Result(**BINS, covariance=STAT.tolist())
    results["xs_theory"] = Result(**BINS | {"kind": "expected", "value": [8, 5, 2]})
    round_ = SimpleNamespace(
        analysis=SimpleNamespace(config=SimpleNamespace(results=[])), phase=phase
    )
    return CodeRun(round_, code, Computed(key="", code="", outputs=Outputs(results=results)))


@pytest.mark.parametrize(
    ("phase", "is_judged"),
    [(find_phase("4b"), False), (find_phase("4c"), True), (KINDS["study"].phases[0], True)],
)
def test_a_final_spectrum_is_held_to_predictions_and_resampled_data(tmp_path, phase, is_judged):
    run = run_of(phase, tmp_path)
    own = run.outputs.results["xs"]
    for shift in np.random.default_rng(0).normal(size=resampling.copies_for(own)):
        together = own.model_copy(update={"value": [value + shift for value in own.value]})
        run.resampled.append(Outputs(results={"xs": together}))
    assert ("neighbouring bins" in said(on_resampled(run))) == is_judged
    assert any("chi-square of 10.0" in remark.text for remark in audit(run)) == is_judged


@pytest.mark.parametrize(
    ("name", "description", "value", "is_doubted"),
    [
        ("chi2_theory_ndf", "", 3, False),
        ("chi2_theory", "", 1, True),
        ("agreement", r"$\chi^2$ against the theory", 4.2, True),
        ("chi2_theory", "", 10, False),
        ("chi2_ndf_theory", "", 10 / 3, False),
        ("p_theory", "p-value of the chi-square", 0.0186, False),
        ("chi2_folded", "", 4.2, False),
        ("pull_theory", "", 4.2, False),
    ],
)
def test_a_recorded_chi_square_is_held_to_the_programs(
    tmp_path, name, description, value, is_doubted
):
    claim = Result(kind="statistic", value=value, description=description)
    remarks = list(audit(run_of(find_phase("4a"), tmp_path, **{name: claim})))
    pair = "xs against xs_theory"
    wanted = f"The result {name} is not the chi-square that the covariance gives for {pair}."
    assert [r.text for r in remarks if r.code == "advice"] == [wanted] * is_doubted
    assert not said(remarks)


def test_a_closure_test_is_graded_with_its_covariance():
    test = BINS | {"kind": "closure", "truth": [8, 5, 2]}
    assert not closures._fault(Result(**test, uncertainty=[1, 1, 1]), 1)
    assert "p = 0.019" in closures._fault(Result(**test, covariance=STAT.tolist()), 1)


def test_a_move_in_the_last_bin_of_a_steep_spectrum_is_seen():
    old, new = (
        Outputs(results={"xs": Result(**BINS | {"value": [9, 6, v]}, uncertainty=[1, 1, 1e-12])})
        for v in (3e-12, 5e-12)
    )
    assert moved(old, new) == ["xs"]
    assert [(row[0], row[-1]) for row in moved_results(old, new)] == [("xs, 2–3", "+2.00")]


@pytest.mark.parametrize("last", [10.5, {"value": 11, "uncertainty": 5}])
def test_a_weighted_cutflow_may_rise(last):
    table = Table(columns=["Cut", "Sum"], rows=[["a", 10], ["b", last]], role="cutflow")
    assert list(validity._rising(Outputs(tables={"flow": table}))) == [("flow", "Sum", True)]
