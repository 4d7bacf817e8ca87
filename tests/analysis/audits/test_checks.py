"""The checks that go by numbers and ids."""

import math
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.phases import find_phase

from attobarn.analysis.audits import closures, validity
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.execution.collect import take_tree
from attobarn.analysis.state.comparison import moved
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.records import Computed, Finding
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.steps.review import decide
from attobarn.analysis.writing import commitments

CONFIG = Config(name="a", type="measurement", results=["mass"])
SOUND = {
    "results": {
        "mass": {"kind": "measured", "value": 91, "components": {"stat": 0.1, "scale": 0.2}},
        "test": {"kind": "closure", "value": 1.1, "truth": 1, "uncertainty": 0.1},
    },
    "tables": {
        "flow": {"columns": ["Cut", "N"], "rows": [["a", 9], ["b", 9]], "role": "cutflow"},
        "budget": {"columns": ["Size"], "rows": [[1]], "role": "systematics"},
    },
    "fits": {"fit": {"converged": True, "covariance_ok": True, "chi2": 11, "ndf": 10}},
}


def said(weight, phase="4c", **changes):
    parts = {part: dict(records) for part, records in SOUND.items()}
    for name, change in changes.items():
        part = next((part for part in parts if name in parts[part]), "results")
        if change is None:
            del parts[part][name]
        else:
            parts[part][name] = parts[part].get(name, {}) | change
    outputs = Outputs.model_validate(parts)
    with tempfile.TemporaryDirectory() as folder:
        analysis = SimpleNamespace(config=CONFIG, folder=lambda phase: Path(folder, phase.id))
        round_ = SimpleNamespace(analysis=analysis, phase=find_phase(phase))
        subject = CodeRun(round_, Path(folder), Computed(key="", code="", outputs=outputs))
        remarks = [*validity.audit(subject), *closures.audit(subject)]
    return [remark.text for remark in remarks if remark.weight == weight]


def test_a_bound_that_may_be_touched_is_stated():
    touching = {"fit": {"touches": ["frac"]}}
    assert said("failure", **touching) == said("warning", **touching) == []
    assert any("ended with frac at a bound" in text for text in said("statement", **touching))


def test_sound_outputs_draw_no_remark():
    assert said("failure") == said("warning") == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": {"value": 1.21}}, "closure test test fails: p = 0.036"),
        ({"test": {"value": -27.7}}, "largest pull -287.0"),
        ({"test": {"value": [6] + [0] * 99, "truth": [0] * 100, "uncertainty": [1] * 100}}, "+6.0"),
        ({"test": {"value": 1.15, "up": 0.5, "down": 0.05}}, "+3.0"),
        ({"test": None}, "no closure test"),
        ({"fit": {"converged": False}}, "did not converge"),
        ({"fit": {"covariance_ok": False}}, "positive-definite"),
        ({"fit": {"at_bound": ["width"]}}, "width at a bound"),
        ({"fit": None}, "No fit is recorded"),
        ({"flow": {"rows": [["a", 9], ["b", {"value": 16, "uncertainty": 4}]]}}, "rises"),
        ({"budget": None}, "no systematics table"),
        ({"mass": {"kind": "expected"}}, "needs a result of kind measured"),
        ({"mass": None}, "asks for the result mass"),
    ],
)
def test_failures(changes, message):
    assert message in said("failure", **changes)[0]


def test_the_closure_threshold_allows_for_the_number_of_tests():
    assert not said("failure", test={"value": 1.21}, second=SOUND["results"]["test"])


def test_no_name_and_no_asimov_fit_draws_a_warning():
    pull = {"kind": "statistic", "value": 0.08}
    assert not said("warning", pull_width=pull, fit={"chi2": 1e-9, "asimov": True})


def test_early_phases_need_no_fit():
    assert not said("failure", "2", fit=None, test=None, flow=None, mass=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fit": {"chi2": 30}}, "describes its data badly"),
        ({"fit": {"chi2": 0.5}}, "near zero"),
        ({"test": {"value": 1}}, "Could it fail?"),
        ({"mass": {"components": {"stat": 0.1, "scale": 0}}}, "Does it vary anything?"),
        ({"mass": {"components": {"stat": 0.1, "scale": 1e-14}}}, "Does it vary anything?"),
        ({"mass": {"components": {"a": 0.3, "b": 0.1 + 0.2}}}, "are identical"),
        ({"fit": {"chi2": 30, "asimov": True}}, "describes its data badly"),
        ({"mass": {"components": {"a": 0.1, "b": 0.1}}}, "are identical"),
    ],
)
def test_warnings(changes, message):
    (warning,) = said("warning", **changes)
    assert message in warning


@pytest.mark.parametrize(("chi2", "ndf"), [(3.841, 1), (5.991, 2), (11.070, 5), (124.342, 100)])
def test_chi2_tail_at_the_tabulated_five_percent_points(chi2, ndf):
    assert math.isclose(validity.chi2_tail(chi2, ndf), 0.05, rel_tol=1e-3)


PROMISE = {"id": "C1", "text": "Vary the scale.", "due": "4a"}


def commitment_problems(entries, phase="4a"):
    outputs = {"": Outputs.model_validate(SOUND)}
    texts = yaml.safe_dump(entries), yaml.safe_dump([PROMISE])
    return commitments.check(*texts, find_phase(phase), outputs, set())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "still open"),
        ({"id": "C2", "due": "4c"}, "C1 was removed or reworded"),
        ({"text": "Think of the scale."}, "C1 was removed or reworded"),
        ({"due": "4c"}, "C1 was removed or reworded"),
        ({"status": "done"}, "no evidence"),
        ({"status": "done", "evidence": "budgte"}, "did you mean 'budget'"),
        ({"status": "dropped"}, "no reason"),
        ({"status": "dropped", "reason": "It is only 0.3 GeV."}, "typed number"),
        ({"state": "done"}, "did you mean 'status'"),
    ],
)
def test_commitments_that_fail(change, message):
    assert message in commitment_problems([PROMISE | change])[0]


def test_commitments_that_hold():
    assert not commitment_problems([PROMISE], "3")
    assert not commitment_problems([PROMISE | {"status": "done", "evidence": ["budget", "mass"]}])
    assert not commitment_problems([PROMISE | {"status": "dropped", "reason": "No such input."}])


def test_a_commitment_that_has_passed_is_not_judged_again():
    text = yaml.safe_dump([PROMISE | {"text": "Reach a significance of 5σ."}])
    assert "typed number '5σ'" in commitments.check(text, "", find_phase("3"), {}, set())[0]
    assert commitments.check(text, text, find_phase("3"), {}, set()) == []


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("-:[]{}&*!|>'\"\n iduetxC14a,.", max_size=60))
def test_any_commitments_file_is_read_or_explained(text):
    assert commitments.check(text, yaml.safe_dump([PROMISE]), find_phase("4a"), {}, set())


def finding(name, grade):
    return Finding(id=name, grade=grade, target="analysis", problem="p", evidence="e", remedy="r")


def test_pass_stands_only_with_nothing_open():
    assert decide("PASS", []) == "PASS"
    assert decide("PASS", [finding("a", "B")]) == "ITERATE"
    assert decide("ESCALATE", []) == "ESCALATE"


def test_a_rerun_may_round_differently_and_no_more():
    def mass(value):
        return Outputs(results={"m": {"kind": "statistic", "value": value}})

    assert moved(mass(2.5), mass(2.5000001)) == []
    assert moved(mass(2.5), mass(2.51)) == moved(mass(2.5), Outputs()) == ["m"]


def test_a_linked_folder_is_not_entered(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/events.csv").write_text("hidden")
    (tmp_path / "code").mkdir()
    (tmp_path / "code/link").symlink_to(tmp_path / "private")
    for source in (tmp_path / "code", tmp_path / "code/link"):
        problems = []
        take_tree(source, tmp_path / "copy", 100, problems)
        assert problems
        assert not list((tmp_path / "copy").iterdir())
