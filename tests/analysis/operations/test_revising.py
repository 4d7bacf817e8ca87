"""Further versions of a note that 0cf29cd finished."""

import json
import os
import shutil
import signal
import subprocess
import tarfile
import time

import pytest
from support.analyst import NOTE, User, bash, pdf_text, ruling, submit, text_of, write
from support.folders import STORED

from attobarn.analysis.state import history, versions
from attobarn.analysis.state.folder import Analysis
from attobarn.files import tree_hash

LETTER = (
    "Dear authors,\n\n1. Say that it is a sample mean.\n2. Is {{ 7 }} \\input{x} 质量 *right*?\n"
)
REVISE = ("revise", "-n", "mean", "--comments", "letter.txt")


@pytest.fixture
def finished(user):
    with tarfile.open(STORED) as archive:
        members = [each for each in archive if each.name.startswith("finished/")]
        archive.extractall(user.folder.parent, members, filter="data")
    shutil.copytree(user.folder.parent / "finished", user.folder, symlinks=True, dirs_exist_ok=True)
    (user.folder / "letter.txt").write_text(LETTER)
    return user


def responding(first, second):
    answers = {"Changes": "- The mean is named.", f"comment-1: {first}": "It is {{ mean }}."}
    answers[f"comment-2: {second}"] = "It was {{ v1.mean }}."
    return write("RESPONSES.md", "".join(f"# {key}\n\n{text}\n\n" for key, text in answers.items()))


REWORDING = write("ANALYSIS_NOTE.md", NOTE + "\nIt is a sample mean.\n")


def kill_at(user: User, pattern):
    """Give the command, and kill it as soon as it has written such a file."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with user.launch(*REVISE, start_new_session=True, **quiet) as process:
        while not any(user.root.glob(pattern)):
            assert process.poll() is None, pattern
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)


def test_comments_on_wording_outlast_kills_run_no_code_and_repeat_no_call(finished, analyst):
    user, root = finished, finished.root
    first = {path.name: path.read_bytes() for path in (root / "results").glob("*.*")}
    runs = tree_hash(root / "phase4c_inference_observed/computed")
    analyst.script = {
        "5-2-writer": [
            [write("RESPONSES.md", "# comment-1: prose\n\nIt is 3.1 GeV.\n"), submit()],
            [REWORDING, responding("prose", "reply"), submit()],
        ]
    }
    for pattern in (
        "history/commented-*",
        "phase5*/rounds/2/note.json",
        "phase5*/rounds/2/critical.json",
        "results/DIFF.pdf",
    ):
        kill_at(user, pattern)
    assert "2 of the comments had been taken before" in (said := user.attobarn(*REVISE))
    assert "the results are version 1's" in said
    assert analyst.asked == [("5-2-writer", 0), ("5-2-writer", 1), ("5-2-critical", 0)]
    refusal = analyst.results("5-2-writer")[-1]
    assert all(w in refusal for w in ("for comment-2", "text is unchanged", "typed number"))
    assert tree_hash(root / "phase4c_inference_observed/computed") == runs
    assert "a clean run" not in (root / "logs/reproduce.log").read_text()

    one, two = root / "results/versions/1", root / "results/versions/2"
    assert {name: (one / name).read_bytes() for name in first} == first
    assert user.status()["version"] == 2
    assert (root / "versions/2/comments/letter.txt").read_text() == LETTER
    assert "Is {{ 7 }} \\input{x}" in pdf_text(two / "RESPONSES.pdf")
    mean = json.loads(first["results.json"])["mean"]["value"]
    assert f"It was {mean:.1f}" in (two / "RESPONSES.md").read_text()
    assert all(w in pdf_text(two / "DIFF.pdf") for w in ("No result has moved", "sample mean"))
    assert "The mean is named." in pdf_text(two / "ANALYSIS_NOTE.pdf")
    user.attobarn("report", "-n", "mean")
    page = (root / "report.html").read_text()
    assert all(w in page for w in ("Version 2", "Say that it is a sample mean.", "It was"))

    shutil.copy(two / "DIFF.pdf", user.folder / "earlier.pdf")
    with (root / "analysis.yaml").open("a") as settings:
        settings.write(f"papers: [{user.folder}/earlier.pdf]\n")
    reading = bash("cd /job/papers/earlier && cat text.txt && ls")
    answer = ("submit", {"answer": "It is unweighted."})
    analyst.script["5-1-executor"] = analyst.script["5-2-executor"] = [[reading], [answer]]
    lines = "/change Add a plot.\nIs it weighted?\n/change Say so.\n"
    said = user.attobarn("discuss", "-n", "mean", stdin=None, input=lines)
    assert "It is unweighted." in said
    read = analyst.results(analyst.steps[-1])[0]
    assert "No result has moved" in read and "page-1.png" in read
    assert {n: each.text for n, each in versions.pending(Analysis(root)).items()} == {
        3: "Add a plot.",
        4: "Say so.\n\n(After asking: Is it weighted?)",
    }


def test_a_change_is_carried_through_the_gate_and_can_be_steered(finished, analyst):
    user, root = finished, finished.root
    before = json.loads((root / "results/results.json").read_text())["mean"]["value"]
    cut = "sed -i 's/^error = /masses = [m for m in masses if m > 105]\\nerror = /' code/main.py"

    def steer():
        user.attobarn("steer", "-n", "mean", "--by", "Ann", "Keep the high tail.")
        return [bash("tail -qn +2 /job/data/data/* | awk -F, '$3 > 120 && $3 < 130' | wc -l")]

    resolved = [ruling("v1:comment-2", "resolved", "B")]
    analyst.script = {
        "5-2-writer": [[responding("reply", "ask 4a"), submit()]],
        "4a-2-fixer": [steer, [bash(cut), submit()]],
        "4a-2-arbiter": [[submit(verdict="PASS", rulings=resolved)]],
        "5-3-writer": [[REWORDING, responding("prose", "change"), submit()]],
    }
    assert "waits for a person" in user.attobarn(*REVISE)
    assert "\\input{x}" in analyst.task("4a-2-fixer")
    assert analyst.results("4a-2-fixer")[0].split()[0] == "0"
    assert "Keep the high tail." in text_of(analyst.bodies["4a-2-fixer"]["messages"][-1])
    assert not (root / "phase4c_inference_observed/rounds/2").exists()

    user.attobarn("approve", "-n", "mean", "--by", "Bo")
    user.resume()
    assert {step[:4] for step in analyst.steps} == {"5-2-", "4a-2", "4b-2", "4c-2", "5-3-"}
    assert [step for step in analyst.steps if "fixer" in step] == ["4a-2-fixer"]
    code = (root / "phase4c_inference_observed/src/main.py").read_text()
    assert "m > 105" in code
    assert "+ 7" in code  # Phase 4c's own change of the first version.
    values = [
        json.loads((root / f"results/versions/{n}/results.json").read_text())["mean"]["value"]
        for n in (1, 2)
    ]
    assert values[0] == before < values[1]
    text = pdf_text(root / "results/ANALYSIS_NOTE.pdf")
    assert "The phases from 4a on were revised after unblinding" in text.split("Contents")[0]
    assert "Ann told the agents" in text
    assert "The results that moved" in pdf_text(root / "results/DIFF.pdf")
    assert len(history.read(Analysis(root), history.VersionMade)) == 2


def test_late_steering_and_an_edit_of_code_reach_the_next_version(finished, analyst):
    user, root = finished, finished.root
    code = root / "phase4c_inference_observed/src/main.py"
    code.write_text(code.read_text().replace(" + 7", ""))
    assert "carried forward" in user.attobarn("supply", "-n", "mean", "--phase", "4c")

    def steer():
        user.attobarn("steer", "-n", "mean", "Call it a sample mean.")
        return [submit(findings=[])]

    analyst.script = {"5-2-critical": [steer], "5-3-writer": [[REWORDING, submit()]]}
    user.resume()
    assert "Call it a sample mean." in analyst.task("5-3-writer")
    assert not {"4c-2-fixer", "4c-2-writer"} & set(analyst.steps)
    assert all(w in pdf_text(root / "results/DIFF.pdf") for w in ("that moved", "sample mean"))

    kept = tree_hash(root / "versions")
    shutil.rmtree(root / "results")
    user.resume()
    assert tree_hash(root / "versions") == tree_hash(root / "results/versions") == kept
    assert (root / "results/RESPONSES.pdf").is_file()
