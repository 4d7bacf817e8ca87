"""Stability tests, and the note's list of checks."""

import random
from types import SimpleNamespace

import pytest
from pydantic import ValidationError
from support.phases import find_phase

from attobarn.analysis.audits import stability
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.state.records import Audit, Computed, Remark
from attobarn.analysis.state.results import Outputs, Result
from attobarn.analysis.writing.account.check_list import entries
from attobarn.analysis.writing.account.wording import Names, shortened


def split(values, sizes=None, **more):
    return Result(kind="stability", value=values, uncertainty=sizes or [1] * len(values), **more)


@pytest.fixture
def audit(tmp_path):
    def said(phase="4c", **results):
        analysis = SimpleNamespace(folder=lambda phase: tmp_path / phase.id)
        round_ = SimpleNamespace(analysis=analysis, phase=find_phase(phase))
        computed = Computed(key="", code="", outputs=Outputs(results=results))
        return Audit(remarks=list(stability.audit(CodeRun(round_, tmp_path, computed))))

    return said


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (split([91.0, 91.4], [0.03, 0.04]), "most, by 8.0 sigma"),
        (split([0] * 50 + [5]), "its 51st value differs most, by 5.0"),
        (split([-2, 2] * 5), "p = 1.5e-05"),
        (split([0, 2.4], [0.4, 0.5], nested=True), "most, by 8.0 sigma"),
        (split([0, 2.4], [0.5, 0.4], nested=True), "most, by 8.0 sigma"),
        (split([0, 2], nested=True), "most, by 5.0 sigma"),
    ],
)
def test_shifts_that_chance_does_not_explain_are_warned_of(audit, test, words):
    [warning] = audit(mass=test).warnings
    assert words in warning


@pytest.mark.parametrize(
    "test",
    [
        split([-0.141, 0], [0.05, 0.05]),
        split([0] * 50 + [3]),
        split([5, 5, 5]),
        split([0, 0.9], nested=True),
        split([0, 2], [1e-9, 1]),
    ],
)
def test_what_chance_or_the_uncertainty_covers_is_stated(audit, test):
    [remark] = audit(mass=test).remarks
    assert remark.weight == "statement"


def test_the_false_alarm_rate_and_the_stated_reach_hold():
    rng, sizes = random.Random(1), [1, 1.5, 2]

    def share(shift, nested):
        def drawn():
            values = [rng.gauss(0, size) for size in sizes]
            if nested:
                values[1:] = [values[0] + rng.gauss(0, (s**2 - 1) ** 0.5) for s in sizes[1:]]
            return split([*values[:2], values[2] + shift], sizes, nested=nested)

        return sum(stability.grade(drawn()).p_value < 0.01 for _ in range(2000)) / 2000

    for nested in (False, True):
        assert share(0, nested) < 0.02
        reach = stability.grade(split([0, 0, 0], sizes, nested=nested)).reach(0.01)
        assert 0.77 < share(reach, nested) < 0.88


@pytest.mark.parametrize(
    ("phase", "later", "weight"),
    [
        ("4a", {}, "warning"),
        ("4a", {"mass": split([0, 12], [9, 9])}, "warning"),
        ("4a", {"mass": split([0, 1])}, "statement"),
        ("4c", {"mass": split([0, 1])}, "warning"),
    ],
)
def test_a_test_that_failed_is_not_forgotten(audit, phase, later, weight):
    audit(phase, mass=split([0, 12]))
    last = audit(phase, **later).remarks[-1]
    assert (last.weight, "mass failed, as its 2nd value differs most, by 8.5" in last.text) == (
        weight,
        True,
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"value": 1, "uncertainty": 1}, "needs a list of values"),
        ({"value": [1, 2]}, "needs an uncertainty"),
        ({"value": [1, 2], "uncertainty": [1, 0]}, "needs an uncertainty"),
        ({"value": 1, "kind": "count", "nested": True}, "only a stability result"),
    ],
)
def test_a_malformed_test_is_refused(fields, words):
    with pytest.raises(ValidationError, match=words):
        Result(**{"kind": "stability"} | fields)


def test_the_note_tells_of_each_check_made_or_not_and_the_worst_first():
    def run(phase, *remarks, **results):
        keys = ("check", "weight", "text", "code")
        audit = Audit(remarks=[Remark(**dict(zip(keys, each, strict=False))) for each in remarks])
        outputs = Outputs(results=results)
        return find_phase(phase), Computed(key="", code="", outputs=outputs, audit=audit)

    runs = [
        run("4a", ("rehearsal", "statement", "It ran | twice.")),
        run("4b", ("dependence", "warning", "It stood still.")),
        run(
            "4c",
            ("stability", "warning", "The test mass fails for mass, in the table cuts."),
            ("dependence", "statement", "It moves."),
            ("figures", "statement", "One is unread.", "caveat"),
            mass=split([0, 12]),
        ),
    ]
    first, second, third, *rest = entries(runs, Names({"mass", "cuts"}, {"cuts": "tbl:c"}))
    assert first.replace("\\", "") == (
        "**Stability: 1 warning** (1 test). *Do subsamples and variations agree, with p over "
        "0.01 divided by the number of tests?*\n"
        "- **Warning:** The test `mass` fails for mass, in [the code's table `cuts`](#tbl:c)."
    )
    assert second.endswith("It moves.\n- **Warning:** In phase 4b: It stood still.")
    assert third.startswith("**Figures: 1 caveat**") and third.endswith(
        "**Caveat:** One is unread."
    )
    assert r"**Rehearsal, in phase 4a: passed**. It ran \| twice." in rest
    assert "**Closure: not made**, as the code records no closure test." in rest


def test_a_long_finding_ends_after_a_whole_sentence():
    sentence = "The width of 0.5 GeV is far too small here."
    assert shortened(f"{sentence} " * 12) == " ".join([sentence] * 12)
    assert shortened(f"{sentence} " * 13).endswith(r"too small here. \[…\]")
