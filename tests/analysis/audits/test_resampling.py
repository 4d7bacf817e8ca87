"""The check on resampled data, with drawn shifts in place of runs of the code."""

import math
import random
import statistics
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.phases import find_phase
from support.views import read, write

from attobarn.analysis.audits import dependence
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.audits.dependence import replicas
from attobarn.analysis.audits.dependence.spread import COARSE, FALSE_ALARM, FINE, Rule
from attobarn.analysis.data.messages import Source
from attobarn.analysis.data.reading.bootstrap import write_replica
from attobarn.analysis.data.reading.varied import write_all
from attobarn.analysis.state.phases import KINDS
from attobarn.analysis.state.records import Audit, Computed
from attobarn.analysis.state.results import Outputs, Result


def trials(rule, ratio, count, limit=100):
    """The share of analyses that are warned of, and the copies that each took."""
    rng, warned, taken = random.Random(1), 0, []
    for _ in range(count):
        sums, undecided, copies = [0.0] * rule.results, range(rule.results), 0
        while undecided and copies < limit:
            copies += 1
            sums = [s + rng.gauss(0, 1 if n else ratio) ** 2 for n, s in enumerate(sums)]
            undecided = [n for n in undecided if not rule.decides(sums[n], copies)]
        warned += any(rule.flags(each, copies) for each in sums)
        taken.append(copies)
    return warned / count, taken


@pytest.mark.parametrize("rule", [Rule(), Rule(results=3), Rule(COARSE)], ids=str)
def test_the_rule_keeps_its_false_alarm_rate_and_its_power(rule):
    assert trials(rule, 1, 3000)[0] <= FALSE_ALARM
    for ratio in (rule.factor, 1 / rule.factor):
        assert trials(rule, ratio, 600)[0] >= 0.8


@pytest.mark.parametrize("limit", [6, 8, 12])
def test_with_fewer_copies_it_finds_what_it_claims(limit):
    factor = Rule().reach(limit)
    assert factor > FINE
    assert min(trials(Rule(), r, 600, limit)[0] for r in (factor, 1 / factor)) >= 0.8


def test_sound_code_and_gross_errors_stop_early():
    assert Rule().copies == 23
    assert statistics.median(trials(Rule(), 1, 500)[1]) <= 7
    assert statistics.median(trials(Rule(), 0.1, 100)[1]) == 6


@pytest.fixture
def check(monkeypatch):
    """Audit `x` = 10, which moves by `shift` in each copy; return the remarks and the copies."""

    def audit(shift, resamples=None, slow=False, asked=("x",), phase="4c", **fields):
        fields = {"kind": "measured", "value": 10} | (fields or {"uncertainty": 1})

        def runs(limit):
            for n in range(limit):
                moved = Result(**fields | {"value": fields["value"] + shift * (-1) ** n})
                yield Outputs(results={"x": moved}), []

        made = SimpleNamespace(runs=runs, slow=slow)
        monkeypatch.setattr(dependence, "Replicas", lambda *_, **__: made)
        config = SimpleNamespace(
            resamples=resamples, samples={}, results=asked, kind=KINDS["measurement"]
        )
        round_ = SimpleNamespace(analysis=SimpleNamespace(config=config), phase=find_phase(phase))
        outputs = Outputs(results={"x": Result(**fields)})
        run = CodeRun(round_, Path(), Computed(key="", code="", outputs=outputs))
        return Audit(remarks=list(dependence.audit(run))), len(run.resampled)

    return audit


@pytest.mark.parametrize(("shift", "words"), [(0.48, "is inflated"), (1.7, "is too small")])
def test_a_factor_of_two_is_found(check, shift, words):
    [warning] = check(shift)[0].warnings
    assert words in warning


@pytest.mark.parametrize(
    ("given", "copies", "words"),
    [
        ({}, 6, "wrong by a factor of 2 would have been found"),
        ({"resamples": 100}, 6, "factor of 2"),
        ({"resamples": 8}, 6, "factor of 4"),
        ({"resamples": 3}, 3, "too few to judge"),
        ({"slow": True}, 2, "factor of 5"),
        ({"slow": True, "resamples": 30}, 6, "factor of 2"),
        ({"components": {"stat": 1, "scale": 9}}, 6, "moves by 1 of its statistical"),
        ({"components": {"statistics": 0.6, "scale": 9}}, 3, "no component is called stat"),
        ({"components": {"stat": 1, "state_density": 9}}, 6, "moves by 1 of its statistical"),
        ({"asked": ["y"]}, 2, "only an uncertainty too small by a factor of 5"),
        ({"phase": "4b"}, 1, "These results move with the data: "),
    ],
)
def test_what_could_have_been_found_is_said(check, given, copies, words):
    found, made = check(1, **given)
    assert (found.warnings, made) == ([], copies)
    assert words in found.statements[0]


@pytest.mark.parametrize(("central", "weight"), [(True, "warning"), (False, "statement")])
def test_later_copies_are_told_of_and_count_against_an_answer(central, weight):
    each = dependence.Followed(Result(kind="measured", value=0.5, uncertainty=1), False, central)
    rule = Rule(COARSE, two_sided=False)
    for value in (0, 1, 9, 9, 9, 9):
        each.add(Result(kind="measured", value=value, uncertainty=1))
        dependence._settled({"x": each}, {"x": rule})
    [remark] = dependence._judged("x", each, rule, 8)
    assert (remark.weight, "moves by 6.9" in remark.text) == (weight, True)


def test_copies_are_bounded(check):
    assert check(0.65)[1] == Rule().copies
    assert check(0.1, slow=True)[1] <= dependence.FEW_COPIES
    assert check(0.48, resamples=10)[1] == 10
    found, made = check(0)
    assert ("it is a constant" in found.failures[0], made) == (True, dependence.FEW_COPIES)


def test_a_copy_is_the_same_however_many_are_made_together(tmp_path, monkeypatch):
    data = write(tmp_path / "a.csv", {"event": list(range(300)), "m": list(range(300))})
    calls = []

    def run_worker(module, job, doing, inputs, output, sandbox):
        calls.append(len(job.files))
        (root := output.with_name("root")).mkdir()
        output.mkdir()
        (root / "work").symlink_to(output)
        (root / "in").mkdir()
        (root / "in/0").symlink_to(tmp_path)
        write_all(job, root)

    def sums(processes, many):
        monkeypatch.setattr(replicas, "process_count", lambda: processes)
        run = SimpleNamespace(analysis=None, code=None, files=tmp_path / "out")
        return list(replicas.Replicas(run, many=many).runs(5))

    monkeypatch.setattr(replicas, "run_worker", run_worker)
    monkeypatch.setattr(replicas, "tools_sandbox", lambda _: None)
    monkeypatch.setattr(replicas, "_sources", lambda _: {data: Source(name=data.name)})
    monkeypatch.setattr(replicas, "rerun", lambda *given: math.fsum(read(given[-1][data])["m"]))
    one_by_one = sums(1, many=False)
    assert len(set(one_by_one)) == 5
    assert sums(3, many=True) == one_by_one
    assert calls == [1, 1, 1, 1, 1, 5]
    assert [path.name for path in tmp_path.iterdir()] == [data.name]


@pytest.mark.parametrize("suffix", ["csv", "root", "parquet"])
def test_copies_of_a_row_with_no_number_survive_the_removal_of_duplicates(tmp_path, suffix):
    draw = random.Random(0)
    masses = [round(draw.gauss(91, 3), 5) + 1e-6 for _ in range(300)]
    file = write(tmp_path / f"a.{suffix}", {"m": masses, "code": [0.5, 1.5] * 150})
    copy = tmp_path / "copy" / file.name
    write_replica(Source(name=file.name, aux_histograms=[]), file, copy, 1)
    rows = read(copy)
    assert len(set(rows["m"])) == len(rows["m"]) > 1.3 * len({round(m, 3) for m in rows["m"]})
    assert all(min(abs(m / old - 1) for old in masses) < 5e-6 for m in rows["m"])
    assert set(rows["code"]) == {0.5, 1.5}
