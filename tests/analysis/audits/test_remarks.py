"""What the checks say of fits and resampled results that no scripted agent produces."""

from types import SimpleNamespace

import pytest
from support.phases import find_phase

from attobarn.analysis.audits import dependence, normalisation, refit, tuning
from attobarn.analysis.audits.dependence.spread import Rule
from attobarn.analysis.state.results import Normalisation, Outputs, Result, Table

SOUND = {"covariance_ok": True, "at_bound": [], "pulls": {"jes": (0.4, 0.9)}, "ndf": 5}
SOUND |= {"deviance": 4.0, "injection": [(1.0, 1.0)], "mu": 1.0, "mu_error": 0.2}


def said(remarks):
    return [f"{remark.weight}: {remark.text}" for remark in remarks]


@pytest.mark.parametrize(
    ("change", "weight", "words"),
    [
        ({"covariance_ok": False}, "failure", "no positive-definite covariance"),
        ({"at_bound": ["jes"]}, "failure", "ends with jes at a bound"),
        ({"pulls": {"jes": (-3.4, 0.9)}}, "warning", "pulls jes by -3.4 sigma"),
        ({"pulls": {"jes": (0.4, 0.1)}}, "warning", "narrows jes to 0.10"),
        ({"deviance": 20.515}, "warning", "p = 0.001"),
        ({"injection": [(1.0, 1.2)]}, "failure", "comes back as 1.2"),
    ],
)
def test_an_unhealthy_refit(change, weight, words):
    def remarks(fields):
        fit = SimpleNamespace(**fields)
        return said(refit._health("fit", SimpleNamespace(injection=fit.injection), fit))

    assert remarks(SOUND) == []
    [remark] = remarks(SOUND | change)
    assert remark.startswith(weight) and words in remark


@pytest.mark.parametrize(
    ("quantity", "claim", "sparse", "weight"),
    [
        ("significance", {"value": 1.04}, False, "statement"),
        ("significance", {"value": 1.3}, False, "failure"),
        ("significance", {"value": 1.3}, True, "warning"),
        ("significance", {"value": 1.5}, True, "failure"),
        ("mu", {"value": 1.0, "uncertainty": 0.2}, False, "statement"),
        ("mu", {"value": 1.0, "uncertainty": 0.1}, False, "warning"),
    ],
)
def test_a_claim_beside_its_refit(quantity, claim, sparse, weight):
    made = SimpleNamespace(fit=SimpleNamespace(**SOUND), values={quantity: [1.0]})
    result = Result(kind="statistic", **claim)
    assert refit._claim(quantity, "x", result, made, sparse=sparse).weight == weight


@pytest.mark.parametrize(
    ("kind", "value", "others", "weight", "words"),
    [
        ("measured", 10, [], "warning", "not recorded on resampled data"),
        ("measured", 0, [0, 0], "statement", "stays at zero"),
        ("statistic", 3, [3, 3], "warning", "does not rest on the data"),
        ("measured", 10, [15, 5] * 3, "warning", "uncertainty is too small"),
        ("measured", 10, [11, 9] * 3, "statement", "moves by 1 of its"),
    ],
)
def test_a_result_over_its_replicas(kind, value, others, weight, words):
    followed = dependence.Followed(Result(kind=kind, value=value, uncertainty=1), True, True)
    for other in others:
        followed.add(Result(kind=kind, value=other, uncertainty=1))
    [remark] = said(dependence._judged("x", followed, Rule(), 8))
    assert remark.startswith(weight) and words in remark


@pytest.mark.parametrize(("unit", "failures"), [("pb", 0), ("fb", 1), ("GeV", 1), (None, 1)])
def test_a_weight_needs_its_cross_section(unit, failures):
    results = {"lumi": Result(kind="input", value=2, unit="fb^-1", source="A paper")}
    if unit:
        results["sigma"] = Result(kind="input", value=3, unit=unit, source="A paper")
    run = SimpleNamespace(outputs=Outputs(results=results), phase=SimpleNamespace(view="blinded"))
    declared = Normalisation(
        luminosity="lumi", cross_section="sigma", sum_of_weights=600, weight=10
    )
    assert len(list(normalisation._weight(run, "signal", declared))) == failures


@pytest.mark.parametrize(
    ("part", "trimmed", "warnings"),
    [(1020, False, 0), (600, False, 1), (600, True, 0), (1500, True, 1)],
)
def test_a_tenth_is_a_tenth_unless_rows_are_withheld(part, trimmed, warnings):
    def cutflow(count):
        table = Table(columns=["Cut", "Events"], rows=[["All", count]], role="cutflow")
        return Outputs(tables={"cutflow": table})

    samples = {"data": SimpleNamespace(report=SimpleNamespace(trimmed=trimmed))}
    run = SimpleNamespace(
        outputs=cutflow(10_000),
        outputs_on=lambda view: cutflow(part),
        analysis=SimpleNamespace(views=lambda view: SimpleNamespace(samples=samples)),
    )
    assert len(list(normalisation._tenths(run))) == warnings


@pytest.mark.parametrize(
    ("rows", "selected", "weights"), [(9, 3, []), (90, 3, ["statement"]), (90, 30, ["warning"])]
)
def test_code_that_gives_the_same_on_a_tenth_does_not_pass(rows, selected, weights):
    def outputs(rows, selected):
        table = Table(columns=["Cut", "Events"], rows=[["All", rows]], role="cutflow")
        return Outputs(tables={"t": table}, results={"n": Result(kind="count", value=selected)})

    config = SimpleNamespace(samples={"data": SimpleNamespace(kind="data")})
    run = SimpleNamespace(
        outputs=outputs(90, 30),
        outputs_on=lambda view: outputs(rows, selected),
        analysis=SimpleNamespace(config=config),
    )
    assert [remark.weight for remark in normalisation._unmoved(run)] == weights


def test_the_lines_that_tell_the_tenth_from_all_the_data_are_named(tmp_path):
    tests = ('barn.view == "full"', 'barn.view == "blinded"', 'mode == "full"', "barn.fraction < 1")
    (tmp_path / "a.py").write_text("".join(f"if {test}: pass\n" for test in tests))

    def said(phase):
        run = SimpleNamespace(phase=find_phase(phase), code=tmp_path)
        return [remark.text.partition(", at ")[2] for remark in tuning.on_the_full_view(run)]

    assert (said("4a"), said("4b")) == ([], ["a.py:1, a.py:4."])
