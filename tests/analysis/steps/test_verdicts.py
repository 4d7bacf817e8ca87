"""What lets a phase pass, and what does not."""

import json

from support.analyst import CODE, artifact, bash, finding, ruling, submit, usual_calls, write
from support.model_server import Fault, say

ONE = ("--until", "1")
ONCE = (*ONE, "--max-iterations", "1")


def first_phase(user):
    return user.status()["phases"][0]


def test_no_artifact_means_no_pass_and_no_reviewer_is_paid(user, analyst):
    analyst.script = {f"1-{n}": [say("All done.")] * 9 for n in ("1-executor", "2-fixer")}
    said = user.run("--max-iterations", "2", status=1)
    assert "has not passed in 2 rounds" in said
    assert "STRATEGY.md is empty" in said
    assert "Note:" not in said
    assert analyst.steps == ["1-1-executor", "1-2-fixer"]
    status = user.status()
    assert (status["state"], status["note"]) == ("halted", None)
    assert first_phase(user) == {"id": "1", "name": "Strategy", "status": "halted", "iterations": 2}

    user.resume(*ONE, "--max-iterations", "3")
    assert "STRATEGY.md is empty" in analyst.task("1-3-fixer")


def test_an_arbiters_pass_cannot_overrule_a_failed_check(user, analyst):
    broken = [write("code/main.py", CODE.replace("1.01", "6.74")), submit(despite_failures=True)]
    analyst.script = {"1-1-executor": [[*usual_calls("1-1-executor")[:-1], *broken]]}
    assert "The closure test recovered fails" in user.run(*ONCE, status=1)
    assert analyst.steps == ["1-1-executor"]

    # Even if clean reviews and an arbiter's PASS are on file, as they are in a passed phase.
    round_ = user.root / "phase1_strategy/rounds/1"
    for role in ("physics", "critical", "constructive"):
        (round_ / f"{role}.json").write_text('{"summary": "Fine."}')
    (round_ / "verdict.json").unlink()
    assert usual_calls("1-1-arbiter")[0][1]["verdict"] == "PASS"
    user.resume(*ONE, status=1)
    assert first_phase(user)["status"] == "halted"


def test_an_arbiters_pass_cannot_overrule_an_open_finding(user, analyst):
    analyst.script = {
        "1-1-critical": [[submit(findings=[finding(), finding("C")])]],
        "1-1-arbiter": [
            [submit(verdict="PASS", rulings=[])],
            [submit(verdict="PASS", rulings=[ruling("critical-1.1")])],
        ],
        "1-2-fixer": [[write("code/mended.py", ""), submit()]],
        "1-2-arbiter": [
            [submit(verdict="PASS", rulings=[])],
            [submit(verdict="PASS", rulings=[ruling("critical-1.1", "resolved")])],
        ],
    }
    assert "ITERATE (the arbiter said PASS)" in user.run("--until", "2")
    assert "critical-1.1 (A, analysis): The mean is biased." in analyst.task("1-2-fixer")
    for step in ("1-1-arbiter", "1-2-arbiter"):
        assert "Missing: 1:critical-1.1" in analyst.results(step)[0]
    assert first_phase(user)["iterations"] == 2


def test_only_a_tool_call_is_a_verdict(user, analyst):
    words = ["**PASS**", "Verdict: ITERATE. Closure must pass before we go on.", "PASS"]
    fine = submit(verdict="PASS", rulings=[], summary="Category A: none. It does not fail review.")
    analyst.script = {"1-1-arbiter": [*map(say, words), [fine]]}
    said = user.run(*ONE, *user.settings("panel: true"), status=1)
    assert "arbiter step of phase 1 ended without submitting" in said
    assert first_phase(user)["status"] == "halted"
    user.resume(*ONE)
    assert first_phase(user) == {"id": "1", "name": "Strategy", "status": "pass", "iterations": 1}


def test_a_review_that_was_not_made_is_not_a_clean_one(user, analyst):
    user.configure("retry_seconds = 0")
    analyst.script = {"1-1-physics": [Fault(500)] * 9, "1-1-critical": [say("FAIL. Reject.")] * 9}
    assert "Resume" in user.run(*ONE, status=1)
    assert {"1-1-physics", "1-1-critical"} <= set(analyst.steps)
    made = {path.stem for path in user.root.glob("phase1_strategy/rounds/1/*.json")}
    assert made & {"physics", "critical", "constructive", "verdict"} == {"constructive"}
    assert "1-1-arbiter" not in analyst.steps
    assert first_phase(user)["status"] == "halted"


def test_an_escalation_waits_for_a_persons_guidance(user, analyst):
    doubt = submit(verdict="ESCALATE", rulings=[], summary="The luminosity is missing.")
    doubt[1]["rulings"] = [ruling("physics-1.1", "accepted", "B")]
    analyst.script = {"1-1-physics": [[submit(findings=[finding("B")])]], "1-1-arbiter": [[doubt]]}
    assert "needs a person's decision: The luminosity is missing." in user.run(*ONCE, status=2)
    user.resume(*ONE, "--guidance", "Quote shapes only.")
    assert "Quote shapes only." in analyst.task("1-2-fixer")
    assert first_phase(user)["status"] == "pass"


def test_only_the_clean_run_counts_and_no_link_is_followed(user, analyst):
    forge = """mkdir out; echo '{"forged": {"kind": "count", "value": 1}}' > out/results.json"""
    *files, _ = usual_calls("1-1-executor")
    analyst.script = {
        "1-1-executor": [
            [*files, bash(forge), write("STRATEGY.md", artifact("1") + "{{ forged }}"), submit()],
            [bash(f"ln -sf '{user.data}' STRATEGY.md; ln -s '{user.data}' code/all.csv"), submit()],
            [bash("rm STRATEGY.md code/all.csv")],
        ]
    }
    user.run(*ONE)
    results = analyst.results("1-1-executor")
    assert "forged" in results[-4]
    assert "STRATEGY.md must be a plain file" in results[-2]
    assert "code/all.csv is not a readable plain file" in results[-2]
    assert "forged" not in json.loads((user.root / user.status()["results"]).read_text())


def test_codesign_waits_for_a_person_after_the_strategy(user, analyst):
    assert "STRATEGY.md" in user.run("--codesign", "--approve-unblinding")
    assert (user.status()["state"], analyst.steps[-1][:3]) == ("waiting", "1-1")
    assert "phase 2 has not passed" in user.resume("--from-phase", "4c", status=2)
    user.attobarn("approve", "-n", "mean")
    user.resume("--until", "2")
    assert analyst.steps[-1] == "2-1-critical"
