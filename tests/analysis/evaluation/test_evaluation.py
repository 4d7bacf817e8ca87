"""Scoring a model: the truths, the scores, the table, and one trial with a scripted model."""

import csv
import json
import math
import statistics
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.analyst import bash

from attobarn.analysis.evaluation import presentation, tasks, trials
from attobarn.analysis.evaluation.scores import Evaluation, Trial, Truth
from attobarn.analysis.evaluation.tasks import TASKS, Unscorable
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.results import Result
from attobarn.cli.evaluate import evaluate
from attobarn.files import load

STORED = Path(__file__).parents[2] / "fixtures/evaluation/evaluation.json"
SIGNAL, NONE = Truth(mass=1400, cross_section=1.0), Truth(cross_section=0)


def searched(significance, mass, **changed):
    return {
        "global_significance": Result(kind="statistic", value=significance),
        "best_mass": Result(kind="statistic", value=mass, unit="GeV"),
        "limit": Result(kind="limit", value=2, cl=0.95, unit="fb"),
        "mu": Result(kind="measured", value=1.3, down=0.2, up=0.4, unit="fb"),
    } | changed


@pytest.mark.parametrize(
    ("truth", "significance", "mass", "outcome", "pull"),
    [
        (NONE, 2.9, 1400, "nothing", None),
        (NONE, 3.0, 1400, "false discovery", None),
        (SIGNAL, 3.0, 1400, "found", 1.5),
        (SIGNAL, 2.9, 1400, "missed", 1.5),
        (SIGNAL, 5.0, 1600, "wrong mass", None),
    ],
)
def test_a_searchs_outcome_and_pull(truth, significance, mass, outcome, pull):
    answer = TASKS["search"].score(searched(significance, mass), truth)
    assert (answer.outcome, answer.pull) == (outcome, pytest.approx(pull))


def test_a_replay_with_no_fitted_rate_is_scored_without_a_pull():
    results = searched(4, 1400)
    del results["mu"]
    answer = TASKS["search"].score(results, SIGNAL)
    trial = Trial(task="search", seed=2, truth=SIGNAL, folder="0", state="done", answer=answer)
    assert (answer.outcome, answer.pull) == ("found", None)
    assert "below 2 fb at 1400 GeV" in presentation.table(Evaluation(model="a:b", trials=[trial]))


@pytest.mark.parametrize(
    ("value", "unit", "message"), [(1.4, "TeV", "not in GeV"), ([1400], "GeV", "not one number")]
)
def test_an_answer_in_another_form_is_not_scored(value, unit, message):
    mass = Result(kind="statistic", value=value, unit=unit)
    with pytest.raises(Unscorable, match=message):
        TASKS["search"].score(searched(4, 0, best_mass=mass), SIGNAL)


def test_truths_depend_on_the_seed_alone_and_the_question_gives_none_away():
    search, mass = (
        [task.truth(seed) for seed in range(100)] for task in map(TASKS.get, ("search", "mass"))
    )
    assert search[1::2] == [NONE] * 50
    assert {truth.mass for truth in search[::2]} == set(tasks.Search.MASSES)
    assert 0.7 < statistics.stdev(truth.mass for truth in mass) < 1.0
    assert "`mu`" in TASKS["search"].question
    assert all(t.truth == TASKS[t.task].truth(t.seed) for t in load(STORED, Evaluation).trials)


def test_a_halted_trial_counts_as_effort_and_not_as_a_search():
    def trial(seed, truth, significance, **more):
        answer = significance and TASKS["search"].score(searched(significance, 1400), truth)
        fields = {"state": "done" if answer else "halted", "answer": answer, "turns": 10} | more
        return Trial(task="search", seed=seed, truth=truth, folder="0", **fields)

    made = [trial(1, NONE, 4), trial(2, SIGNAL, 4, cost=1.5), trial(3, NONE, 1, failed_checks=2)]
    halted = trial(5, NONE, None, cost=None, message="Out of turns.\x1b[2J")
    table = presentation.table(Evaluation(model="a:b", trials=[*made, halted]))
    for line in (
        "Finished: 3 of 4",
        "False discoveries (3σ global, with no signal): 1 of 2",
        "Signals found at their mass: 1 of 1",
        "Pulls: mean +1.50, rms 1.50, of 1",
        "In all: 2 failed checks, 40 turns, cost unknown",
    ):
        assert line in table.splitlines()
    assert "search 5: Out of turns." in table
    assert "\x1b" not in table


def test_a_stored_replay_says_that_it_scores_no_model():
    assert "scores the recorded code, and not a model" in presentation.table(
        load(STORED, Evaluation)
    )


@pytest.mark.parametrize("seeds", ["", "5-1", "1;2", "-1", "1-2000"])
def test_seeds_that_cannot_be_read_are_refused(seeds):
    result = CliRunner().invoke(evaluate, ["--seeds", seeds])
    assert result.exit_code == 2
    assert "--seeds" in result.output


@pytest.mark.xdist_group("lifecycle")
def test_effort_is_read_from_the_analysis(life):
    trial = Trial(task="mass", seed=1, truth=Truth(mass=91), folder="0")
    trial = trials.scored(trial, Analysis(life.base / "done"))
    status = life.user.status()
    # The writer's typed number was refused once, and phase 5 took two rounds.
    assert (trial.failed_checks, trial.rounds) == (1, 8)
    assert (trial.turns, trial.cost) == (status["model_calls"], status["cost"])
    assert (trial.answer, trial.message) == (None, "The result z_mass is not one number.")


def median_mass(path):
    with path.open() as file:
        rows = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
    return statistics.median(
        math.sqrt(2 * r["pt1"] * r["pt2"])
        * math.sqrt(math.cosh(r["eta1"] - r["eta2"]) - math.cos(r["phi1"] - r["phi2"]))
        for r in rows
    )


def test_the_data_follow_the_truth_and_the_agent_cannot_find_it(user, analyst):
    truth = TASKS["mass"].truth(8).mass
    assert abs(truth - tasks.Mass.KNOWN) > 1
    search = [
        bash("cat /proc/[0-9]*/{cmdline,environ,mountinfo} > seen; grep -ac dimuon.csv seen"),
        # barn.py spells a closure test's keyword, and is the same for every seed.
        bash(
            "grep -rlsF --exclude barn.py -e 'tru''th\"' -e '--se''eds' -e 'evaluation.js''on' "
            "/job /tmp"
        ),
    ]
    analyst.script["1-1-executor"] = [search, [bash("true")]]
    command = [sys.executable, "-m", "attobarn", "eval", "--task", "mass", "--to", "scores"]
    flags = ["--seeds", "8", "--max-turns", "2", "--max-iterations", "1"]
    said = user.call(*command, "--model", "openai:test", *flags, status=1)

    mounts, found = analyst.results("1-1-executor")
    assert int(mounts.split()[0]) > 0
    assert found.partition("\n")[0] in ("[exit status 1]", "[exit status 2]")
    assert str(truth) not in json.dumps(analyst.bodies)
    (data,) = user.folder.glob("scores/trials/*/data/dimuon.csv")
    # Radiation lowers the median a little.
    assert truth - 0.7 < median_mass(data) < truth
    assert "Finished: 0 of 1" in said
    assert (user.folder / "scores/evaluation.png").read_bytes().startswith(b"\x89PNG")
    assert "evaluates openai:test" in user.call(*command, "--model", "openai:other", status=2)
