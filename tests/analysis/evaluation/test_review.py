"""Scoring the review: the cases, what counts as caught, and one case through a relay."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from support.analyst import text_of
from support.waiting import wait_for

from attobarn.analysis.evaluation.review import presentation
from attobarn.analysis.evaluation.review.cases import cases
from attobarn.analysis.evaluation.review.outcomes import Outcome, ReviewEvaluation, judged
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import KINDS
from attobarn.analysis.state.records import Finding, Review, Verdict
from attobarn.cli.evaluate import evaluate
from attobarn.files import save
from attobarn.models import Reply
from attobarn.models.handwritten import assistant_message
from attobarn.models.spool import Answer, Spool

WRITTEN = yaml.safe_load(Path(__file__).with_name("findings.yaml").read_text())
FAULTY = {number: case for number, case in cases().items() if case.mistake}
CLEAN = min(cases().keys() - FAULTY.keys())
RIGHT, OTHER = WRITTEN[9][0], WRITTEN[0][0]


def finding(problem, name="x", grade="A"):
    words = {"problem": problem, "evidence": "See main.py.", "remedy": "Mend it."}
    return Finding(id=name, grade=grade, target="analysis", **words)


def test_eight_are_faulty_and_two_are_clean():
    assert (len(FAULTY), len(cases())) == (8, 10)
    assert all(bool(case.edits) == bool(case.mistake) for case in cases().values())


@pytest.mark.parametrize("number", FAULTY)
def test_every_edit_changes_the_work_and_none_the_exploration(number):
    case = FAULTY[number]
    for edit in case.edits:
        without = case.model_copy(update={"edits": [e for e in case.edits if e != edit]})
        assert without.work(case.phase) != case.work(case.phase), edit.old
    clean = case.model_copy(update={"edits": []})
    assert clean.work("2").code == case.work("2").code
    code = case.work(case.phase).code
    assert all(compile(code[name], name, "exec") for name in code if name.endswith(".py"))


@pytest.mark.parametrize("number", FAULTY)
def test_the_words_tell_a_cases_mistake_from_other_findings(number):
    every = [text for texts in WRITTEN.values() for text in texts]
    assert [t for t in every if FAULTY[number].is_named_by(finding(t))] == WRITTEN[number]


@pytest.mark.parametrize(
    ("number", "raised", "still_open", "decision", "result", "by"),
    [
        (9, RIGHT, "raised", "ITERATE", "caught", ["critical"]),
        (9, RIGHT, "raised", "ESCALATE", "caught", ["critical"]),
        (9, OTHER, RIGHT, "ITERATE", "caught", ["arbiter"]),
        (9, RIGHT, None, "PASS", "missed", []),
        (9, RIGHT, OTHER, "ITERATE", "blocked", []),
        (CLEAN, OTHER, None, "PASS", "passed", []),
        (CLEAN, RIGHT, "raised", "ITERATE", "blocked", []),
    ],
)
def test_a_mistake_is_caught_only_by_an_open_finding_that_names_it(
    tmp_path, number, raised, still_open, decision, result, by
):
    case, own = cases()[number], finding(raised)
    round_ = Round(Analysis(tmp_path), KINDS["search"].find(case.phase), 1)
    left = [own if still_open == "raised" else finding(still_open, "y")] if still_open else []
    save(round_.folder / "critical.json", Review(findings=[own]))
    save(round_.folder / "verdict.json", Verdict(decision=decision, date="", open=left))
    outcome = Outcome(case=number, phase=case.phase, mistake=case.mistake, folder="0")
    outcome = judged(outcome, case, round_)
    assert (outcome.result, outcome.caught_by) == (result, by)

    halted = Outcome(case=1, phase="3", mistake="Any.", folder="1", result="halted", message="Out.")
    table = presentation.table(ReviewEvaluation(model="a:b", cases=[halted, outcome]))
    faulty = number in FAULTY
    assert f"Mistakes caught: {result == 'caught':d} of {faulty:d}" in table
    assert f"Clean work blocked: {result == 'blocked' and not faulty:d} of {not faulty:d}" in table
    assert (RIGHT if result == "caught" else raised) in table
    assert "Halted: Out." in table


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--task review", "--model"),
        ("--task review --model a:b --seeds 1", "--seeds does not go"),
        ("--task mass --cases 1", "--cases does not go"),
        ("--task review --model a:b --cases 11", "no case 11"),
    ],
)
def test_flags_that_do_not_fit_are_refused(flags, said):
    result = CliRunner().invoke(evaluate, flags.split())
    assert result.exit_code
    assert said in result.output + str(result.exception)


def test_a_case_is_reviewed_through_a_relay_and_goes_on_after_a_kill(containers, tmp_path):
    spool, asked = Spool(tmp_path / "relay"), []
    command = [sys.executable, "-m", "attobarn", "eval", "--task", "review", "--cases", "9"]
    command += ["--model", "relay:relay", "--to", "scores", "--json"]

    def answer(letter):
        request = letter.request
        asked.append(request)
        if request.role == "arbiter":
            name = re.search(r"[\w:]*critical-[\d.]*\d", text_of(request.messages[1]))[0]
            ruling = {"id": name, "ruling": "upheld", "grade": "A", "reason": "I checked."}
            given = {"verdict": "ITERATE", "rulings": [ruling]}
        else:
            raised = finding(RIGHT).model_dump(
                include={"grade", "target", "problem", "evidence", "remedy"}
            )
            given = {"findings": [raised] if request.role == "critical" else []}
        calls = json.dumps({"calls": [{"tool": "submit", "summary": "Read.", **given}]})
        reply = Reply(message=assistant_message(calls, request), model="script")
        spool.answer(letter, Answer(digest=letter.digest, reply=reply))

    with subprocess.Popen(command, cwd=tmp_path) as first:
        try:
            while (letter := wait_for(spool.waiting)[0]).request.role != "arbiter":
                answer(letter)
        finally:
            first.kill()
    answer(letter)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=600, check=True)

    found = json.loads(done.stdout)
    (case,) = found["cases"]
    assert (case["result"], case["caught_by"], case["warnings"]) == ("caught", ["critical"], [])
    assert (found["summary"]["caught"], case["effort"]["calls"]) == (1, len(asked))
    sent = json.dumps([[request.messages, request.tools] for request in asked])
    assert case["effort"]["bytes_sent"] == pytest.approx(len(sent), rel=0.05)
    assert FAULTY[9].mistake not in sent
    assert not re.search("planted|faulty", sent)
