"""A spectrum, from the call in the analysis' code to results.json."""

import json

import numpy as np
import pytest
import uproot
from support.spectra import barn_in, outputs_of

from attobarn.analysis.state.results import read_outputs
from attobarn.analysis.state.results_file import write_results

BINS = {"kind": "measured", "edges": [0, 1, 3], "axes": "$m$ [GeV]"}


@pytest.fixture
def barn(tmp_path):
    return barn_in(tmp_path)


def test_a_spectrum_is_published_as_plain_lists(barn, tmp_path):
    stat = np.array([[9.0, -3], [-3, 4]])
    parts = {"stat": stat, "scale": (np.array([4, 0]), np.array([0, 0]))}
    barn.spectrum("xs", np.array([50, 20]), **BINS, components=parts, covariance=stat + 1)
    write_results(outputs := outputs_of(barn), tmp_path / "results.json")
    stored = json.loads((tmp_path / "results.json").read_text())["xs"]
    assert (stored["value"], stored["edges"]) == ([50, 20], [0, 1, 3])
    assert (stored["covariance"], stored["uncertainty"]) == ([[10, -2], [-2, 5]], [4, 2])
    assert stored["axes"] == [{"label": "$m$", "unit": "GeV"}]
    first = outputs.results["xs"].elements()[0]
    assert (first.down, first.up, first.components["scale"]) == (5, 3, (4, 0))
    assert read_outputs(tmp_path)[0].results == outputs.results


def test_a_histogram_in_two_dimensions_brings_its_edges_and_variances(barn, tmp_path):
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = np.array([[1.0, 4, 9], [16, 25, 0]]), np.arange(3.0), np.arange(4.0)
    with uproot.open(tmp_path / "h.root") as file:
        barn.result("map", file["h"], kind="measured", axes=("x", "y [m]"))
    result = outputs_of(barn).results["map"]
    assert result.uncertainty == [1, 2, 3, 4, 5, 0]
    assert (result.value[3], result.ranges[3]) == (16, ((1, 2), (0, 1)))
    assert result.covariance == np.diag(result.value).tolist()


def test_matrices_add_up_to_the_covariance(barn):
    parts = {"stat": np.eye(2), "lumi": np.outer([2, 1], [2, 1])}
    barn.spectrum("xs", [20, 10], **BINS, components=parts)
    result = outputs_of(barn).results["xs"]
    assert (result.covariance, result.stat_covariance) == ([[5, 2], [2, 2]], [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"components": {"stat": [1, 1], "lumi": [1, 1]}}, "give covariance"),
        ({"uncertainty": [1, 1], "edges": [0, 2, 1]}, "edges must rise"),
        ({"covariance": np.eye(3)}, "2 rows of 2"),
        ({"covariance": [[1, 0], [0, np.nan]]}, "finite"),
        ({"uncertainty": [0, 0]}, "needs an uncertainty"),
        ({"uncertainty": [1, 1], "axes": ["x", "y"]}, "one or two axes"),
    ],
)
def test_an_unsound_spectrum_is_refused_with_its_cause(barn, fields, cause):
    barn.spectrum("xs", [2, 1], **BINS | fields)
    [problem] = read_outputs(barn.output)[1]
    assert cause in problem


def test_a_view_with_no_event_gives_an_empty_spectrum(barn):
    inputs = {"data": [0, 0], "response": np.eye(2), "truth": [2, 1]}
    value = barn.unfolding("xs", lambda counts: counts, **inputs)
    barn.spectrum("xs", value, **BINS, components={"stat": np.zeros((2, 2))})
    assert outputs_of(barn).results["xs"].value == [0, 0]
