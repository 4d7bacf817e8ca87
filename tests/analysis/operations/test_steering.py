"""Going back, work that a person hands in, and what can be said at a gate."""

import json
import os
import pty
import statistics
import subprocess

import pytest
from support.analyst import (
    BIBTEX,
    CODE,
    COMMITMENTS,
    artifact,
    bash,
    finding,
    pdf_text,
    ruling,
    submit,
)
from support.lifecycle import MASSES, once

from attobarn.analysis.operations.discussion import BLANK, read_form
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError

on_the_lifecycle = pytest.mark.xdist_group("lifecycle")
FAULT = [submit(findings=[finding()])]


def back_to(phase):
    return [submit(verdict="REGRESS", back_to=phase, rulings=[ruling("critical-1.1")])]


def resolved(phase):
    return [submit(verdict="PASS", rulings=[ruling(f"{phase}:critical-1.1", "resolved")])]


def answer(text):
    return [("submit", {"answer": text})]


def at_gate(analyst, *replies):
    """The discussion's steps have the names of the round's own, which are over."""
    *answers, verdict = replies
    analyst.script = {
        "1-1-executor": [once(*map(answer, answers))],
        "1-1-arbiter": [[submit(verdict=verdict, summary="Add a sideband.")]],
    }


@on_the_lifecycle
def test_a_regression_after_unblinding_reruns_the_later_phases_and_is_printed(stage, user, analyst):
    stage("done")
    analyst.script = {
        "5-1-critical": [once(FAULT, [submit(findings=[])])],
        "5-1-arbiter": [once(back_to("4c"), [submit(verdict="PASS", rulings=[])])],
        "4c-2-fixer": [[bash("sed -i 's/ + 7//' code/main.py")], [submit()]],
        "4c-2-arbiter": [resolved("5")],
    }
    assert "sends the analysis back to phase 4c" in user.resume("--from-phase", "5")
    assert "The mean is biased." in analyst.task("4c-2-fixer")
    assert analyst.asked.count(("5-1-writer", 0)) == 2
    status = user.status()
    results = json.loads((user.root / status["results"]).read_text())
    assert results["mean"]["value"] == pytest.approx(statistics.fmean(MASSES))
    text = pdf_text(status["note"])
    assert (
        "A finding sent the analysis back to phase 4c after unblinding" in text.split("Contents")[0]
    )
    assert "The reason: The mean is biased." in text
    assert "See main.py" in (user.root / "regressions/phase4c/REGRESSION_TICKET.md").read_text()


def test_regressions_are_bounded(user, analyst):
    analyst.script = {
        "2-1-critical": [FAULT],
        "2-1-arbiter": [back_to("3"), back_to("1")],
        "1-2-fixer": [[bash("echo >> code/main.py"), submit()]],
        "1-2-arbiter": [resolved("2")],
    }
    (user.folder / "settings.yaml").write_text("max_regressions: 1\n")
    said = user.run("--config", "settings.yaml", "--until", "2", status=2)
    assert "one of the phases that have passed: ['1']" in analyst.results("2-1-arbiter")[0]
    assert said.count("sends the analysis back to phase 1") == 1
    assert "resume with --from-phase 1" in said
    assert len(list(user.root.glob("set_aside/*/phase2_exploration"))) == 1


def test_a_persons_own_strategy_meets_the_same_checks(user, analyst):
    user.run("--prepare")
    files = {"main.py": CODE, "commitments.yaml": COMMITMENTS, "references.bib": BIBTEX}
    for name, text in {**files, "strategy.md": artifact("1") + "\nIt is 91.2 GeV.\n"}.items():
        (user.folder / name).write_text(text)
    supply = ("supply", "-n", "mean", "--phase", "1")
    (user.folder / "STRATEGI.md").touch()
    assert "did you mean 'STRATEGY.md'" in user.attobarn(*supply, "STRATEGI.md", status=2)
    assert "holds the observed data" in user.attobarn(*supply, user.data, status=2)
    user.attobarn(*supply, *files, "strategy.md")
    said = user.resume("--until", "1", "--max-iterations", "1", status=1)
    assert "'91.2 GeV' is a typed number" in said
    assert not analyst.asked

    (user.folder / "strategy.md").write_text(artifact("1"))
    user.attobarn(*supply, "strategy.md")
    user.resume("--until", "1")
    assert {step.split("-")[2] for step in analyst.steps} == {"physics", "critical", "constructive"}


@on_the_lifecycle
def test_an_edit_of_prose_reruns_only_its_review_and_the_note(stage, user, analyst):
    stage("done")
    template = user.root / "phase2_exploration/templates/EXPLORATION.md"
    template.write_text(template.read_text() + "\nThe tails are thin.\n")
    assert "analysis supply" in user.resume(status=2)
    user.attobarn("supply", "-n", "mean", "--phase", "2", "--by", "The convener")
    user.resume()
    assert {step[:3] for step in analyst.steps} == {"2-2"}
    assert "2-2-fixer" not in analyst.steps
    assert "The tails are thin." in analyst.task("2-2-critical")
    text = pdf_text(user.status()["note"])
    assert "The convener supplied EXPLORATION.md for round 2 of phase 2" in text


def test_a_gate_in_a_batch_job_is_answered_through_a_file(user, analyst):
    user.run("--codesign", "--gate", "2")
    folder = user.root / "phase1_strategy/codesign"
    form = folder / "HUMAN_FEEDBACK.md"
    assert "Count the events." in (folder / "CODESIGN_SUMMARY.md").read_text()

    at_gate(analyst, "There is no sideband yet.", "REVISE")
    form.write_text(BLANK + "Where is the sideband?\n")
    assert "waits for a person" in user.resume()
    assert "There is no sideband yet." in analyst.task("1-1-arbiter")
    assert "Add a sideband." in analyst.task("1-2-fixer")

    form.write_text("# approved by\r\nThe convener\r\n")
    assert "Only a person" in user.resume(status=2, env=user.env | {"ATTOBARN_AGENT": "1"})
    assert "Phase 2 has passed review" in user.resume()
    (approval,) = history.read(Analysis(user.root), history.Approved)
    assert (approval.phase, approval.person) == ("1", "The convener")


def test_a_gate_in_a_terminal_is_a_conversation(user, analyst):
    user.run("--codesign")
    at_gate(analyst, "From the mean.", "By a closure test.", "PROCEED")
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.STDOUT}
    with user.launch("resume", "-n", "mean", "--until", "2", **streams) as process:
        os.close(theirs)
        lines = [b"How is it measured?\n", b"And checked?\n", b"/approve\n"]
        shown = b""
        while True:
            try:
                shown += os.read(ours, 4096)
            except OSError:  # The program has ended.
                break
            if shown.endswith(b"\n> "):
                os.write(ours, lines.pop(0))
    os.close(ours)
    assert process.returncode == 0, shown
    assert b"By a closure test." in shown
    assert "From the mean." in analyst.task("1-1-executor")
    assert analyst.steps[-1].startswith("2-1-")


@on_the_lifecycle
def test_an_agents_shell_cannot_unblind(stage, user):
    stage("gate")
    env = user.env | {"ATTOBARN_AGENT": "1"}
    for command in ("approve", "resume --approve-unblinding"):
        said = user.attobarn(*command.split(), "-n", "mean", status=2, env=env)
        assert "Only a person can approve" in said
    assert user.status()["state"] == "waiting"


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        (BLANK, {}),
        ("\ufeff## QUESTIONS:\r\n\r\nWhy?\r\n", {"Questions": "Why?"}),
        (BLANK + "Redo it\n", {"Questions": "Redo it"}),
        *(
            (BLANK.replace("# Approved by", f"# Approved by\n{name}"), {"Approved by": name})
            for name in ("Nora", "nora", "A. van der Berg", "The convener", "李明", "J. Doe, Jr.")
        ),
        ("# Changes\nOne.\n# changes\nTwo.", {"Changes": "One.\n\nTwo."}),
    ],
)
def test_the_form_as_people_fill_it_in(tmp_path, text, filled):
    (tmp_path / "form.md").write_bytes(text.encode())
    assert read_form(tmp_path / "form.md") == filled


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Looks fine.",
            "# Changes\nMore toys.\n# Approved by\nAnn",
        ),
        *(
            f"# Approved by\n{words}"
            for words in (
                *("No", "not yet", "(nobody)", "N/A", "TBD", "-", "?", "Ann\nif it holds"),
                *("Please redo the fit", "Why so large?", "Wider window.", "Ann, if it holds"),
                *("Waiting for Anna", "Awaiting Anna", "Ask Anna", "Anna (TBC)", "Anna Tomorrow"),
            )
        ),
    ],
)
def test_a_doubtful_form_opens_no_gate(tmp_path, text):
    (tmp_path / "form.md").write_text(text)
    with pytest.raises(UsageError):
        read_form(tmp_path / "form.md")
