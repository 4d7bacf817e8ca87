"""attobarn's own fit of a workspace, against published and exact values."""

import json
import math
import re
import tarfile

import pytest

from attobarn.analysis.audits.refit import _claim, refit
from attobarn.analysis.state.results import Result
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import image_path


@pytest.fixture
def fitted(containers, tmp_path):
    def fit(workspace, *quantities):
        (tmp_path / "workspace.json").write_text(json.dumps(workspace))
        return refit(tmp_path / "workspace.json", quantities, Sandbox(image_path("analysis")), 1200)

    return fit


def sbottom(archive, point):
    """ATLAS's workspace for region A (doi:10.17182/hepdata.89408.v3/r2), with one signal added."""
    with tarfile.open(archive) as tar:
        names = {name.partition("RegionA/")[2]: name for name in tar.getnames()}
        workspace, patch = (
            json.load(tar.extractfile(names[file]))
            for file in ("BkgOnly.json", f"patch.sbottom_{point}.json")
        )
    for change in patch:
        channel, *place = map(int, re.findall(r"\d+", change["path"]))
        if change["op"] == "remove":
            del workspace["channels"][channel]
        else:
            workspace["channels"][channel]["samples"].insert(*place, change["value"])
    return workspace


@pytest.mark.parametrize(
    ("point", "cls"),
    [
        ("1300_205_60", [0.244436, 0.090224, 0.193783, 0.384322, 0.655775, 0.891042]),
        ("1400_950_60", [0.021373, 0.002645, 0.013976, 0.064971, 0.236441, 0.574479]),
    ],
)
def test_the_published_cls_of_the_atlas_sbottom_search(open_data, fitted, point, cls):
    archive = open_data("atlas_sbottom/pyhf-ins1748602-probability-models.tar.gz")
    assert fitted(sbottom(archive, point), "cls").values["cls"] == pytest.approx(cls, rel=1e-3)


def counting(signal, background, seen, *modifiers):
    strength = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "s", "data": [signal], "modifiers": [strength]},
        {"name": "b", "data": [background], "modifiers": list(modifiers)},
    ]
    return {
        "channels": [{"name": "bin", "samples": samples}],
        "observations": [{"name": "bin", "data": [seen]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def test_a_counting_experiment_agrees_with_the_closed_forms(fitted):
    made = fitted(
        counting(50, 10000, 10100), "mu", "significance", "expected_significance", "limit"
    )
    assert made.values["mu"] == pytest.approx([2], abs=0.02)
    sigma = math.sqrt(10100) / 50
    assert made.fit.mu_error == pytest.approx(sigma, rel=0.05)  # Minuit feels the bound at zero.
    assert made.values["significance"] == pytest.approx([0.9983], abs=1e-3)
    assert made.values["expected_significance"][0] == pytest.approx(0.4996, abs=1e-3)
    # For a Gaussian excess of one sigma, CLs falls to 5% at 2.727 sigma.
    assert made.values["limit"] == pytest.approx([2.727 * sigma], rel=0.01)
    assert all(abs(found - injected) < 0.1 for injected, found in made.injection)


def test_a_claimed_cls_is_held_to_the_refit(fitted):
    made = fitted(counting(200, 10000, 10100), "cls", "expected_cls")
    # A signal of two sigma and an excess of one, in the Gaussian limit.
    observed, expected = 0.1587 / 0.8413, 2 * 0.02275
    assert made.values["cls"][0] == pytest.approx(observed, rel=0.02)
    assert made.values["expected_cls"] == pytest.approx([expected], rel=0.04)
    for value, weight in ((observed, "statement"), (expected, "failure"), (0.2, "failure")):
        claim = Result(kind="statistic", value=value)
        assert _claim("cls", "cls", claim, made, sparse=False).weight == weight


def test_pulls_and_constraints_are_in_the_priors_width(fitted):
    norm = {"name": "norm", "type": "normsys", "data": {"hi": 1.1, "lo": 1 / 1.1}}
    made = fitted(counting(1, 1e6, 1e6 / 1.1**2, norm))
    pull, width = made.fit.pulls["norm"]
    assert pull == pytest.approx(-2, abs=0.01)
    assert width == pytest.approx(1.1e-3 / math.log(1.1), rel=0.05)


def test_what_is_no_workspace_is_named_as_such(fitted):
    assert "InvalidSpecification" in fitted({"channels": []}).invalid


@pytest.mark.parametrize("spread", [{"hi": 1.1, "lo": -1}, {"hi": 1e308, "lo": 0}])
def test_a_model_that_gives_no_finite_answer_leaves_a_record_that_can_be_read(fitted, spread):
    made = fitted(counting(5, 20, 26, {"name": "n", "type": "normsys", "data": spread}), "mu")
    assert made.invalid or made.failed
    assert type(made).model_validate_json(made.model_dump_json()) == made
