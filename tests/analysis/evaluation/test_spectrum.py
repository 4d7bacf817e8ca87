"""The task `spectrum`: a sound unfolding agrees with the hidden truth, and a lazy one does not."""

import numpy as np
import pytest

from attobarn.analysis.evaluation import presentation, spectrum
from attobarn.analysis.evaluation.scores import Evaluation, Trial
from attobarn.analysis.evaluation.tasks import TASKS, Unscorable
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.results import Result

TASK, SEED = TASKS["spectrum"], 3
TRUTH = TASK.truth(SEED)


def scored(values, covariance, **changed):
    fields = {"edges": list(spectrum.EDGES), "axes": [{"label": "pt"}], "unit": "pb/GeV"} | changed
    result = Result(kind="measured", value=list(values), covariance=covariance.tolist(), **fields)
    return TASK.score({"spectrum": result}, TRUTH)


@pytest.fixture(scope="module")
def unfolded(tmp_path_factory):
    """By inverting the response, with a bin below the range and one above."""
    folder = tmp_path_factory.mktemp("spectrum")
    config = make_config(TASK.stage(SEED, TRUTH, folder, folder) | {"name": "a"})
    true, found, pt = np.loadtxt(folder / "simulation.csv", delimiter=",", skiprows=1).T
    seen = np.loadtxt(folder / "observed.csv", delimiter=",", skiprows=1)[:, 2]
    edges = [0, *spectrum.EDGES, 1000]
    joint = np.histogram2d(pt, true, [edges, edges], weights=found)[0]
    inverse = np.linalg.inv(joint / np.histogram(true, edges)[0])
    matrix = (inverse / np.diff(edges)[:, None] / config.luminosity.in_pb)[1:-1]
    counts = np.histogram(seen, edges)[0]
    return matrix @ counts, matrix @ np.diag(counts) @ matrix.T


def test_a_sound_unfolding_agrees_and_the_simulations_truth_does_not(unfolded):
    values, covariance = unfolded
    answer, gap = scored(values, covariance), values - spectrum.true_spectrum(TRUTH.shape)
    assert answer.outcome == "agrees"
    assert answer.chi2 == pytest.approx(gap @ np.linalg.solve(covariance, gap))
    lazy = scored(spectrum.true_spectrum(), covariance)
    assert lazy.outcome == "disagrees"
    assert lazy.chi2 == answer.simulation_chi2 > 100
    trial = Trial(task="spectrum", seed=SEED, truth=TRUTH, folder="0", state="done", answer=answer)
    table = presentation.table(Evaluation(model="a:b", trials=[trial]))
    assert f"χ² {answer.chi2:.1f} in 8 bins (the simulation's truth: {lazy.chi2:.1f})" in table


def test_an_inflated_covariance_wins_nothing(unfolded):
    assert scored(spectrum.true_spectrum(), 400 * unfolded[1]).outcome == "too loose"


def test_other_bins_another_unit_or_a_singular_covariance_are_not_scored(unfolded):
    values, covariance = unfolded
    for given, changed, cause in (
        (covariance, {"edges": list(range(9))}, "bins"),
        (covariance, {"unit": "fb/GeV"}, "fb/GeV"),
        (np.outer(values, values), {}, "no inverse"),
    ):
        with pytest.raises(Unscorable, match=cause):
            scored(values, given, **changed)
