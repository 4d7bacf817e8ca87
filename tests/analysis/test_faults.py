"""Crashes, outages and runaway agents cost no answered call and show no traceback."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support.analyst import bash, submit, usual_calls
from support.model_server import Fault
from support.waiting import wait_for

from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis

ONE = ("--until", "1")


def running(word):
    """Whether a process has this among its arguments."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word.encode() in path.read_bytes().split(b"\0"):
                return True
        except OSError:
            pass
    return False


def test_kill_nine_repeats_no_answered_call_and_spends_no_round(user, analyst):
    asked, killed = threading.Semaphore(0), threading.Semaphore(0)
    crashes = [True] * 3

    def hang():
        if crashes and crashes.pop():
            asked.release()
            killed.acquire()
        return usual_calls("1-1-arbiter")

    analyst.script = {
        "1-1-executor": [[bash("echo once >> code/effects")]],
        "1-1-arbiter": [[bash("true")], hang],
    }
    arguments = user.start_arguments(*ONE, *user.settings("panel: true"))
    for _ in range(3):
        process = user.launch(*arguments, stderr=subprocess.DEVNULL)
        assert asked.acquire(timeout=120)
        assert user.status()["state"] == "running"
        process.kill()
        process.wait()
        wait_for(lambda: user.status()["state"] == "halted")
        time.sleep(0.5)
        killed.release()
    user.resume(*ONE)
    repeated = {call: count for call, count in Counter(analyst.asked).items() if count > 1}
    assert repeated == {("1-1-arbiter", 1): 4}
    assert user.status()["phases"][0]["iterations"] == 1
    assert (user.root / "phase1_strategy/src/effects").read_text() == "once\n"


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
def test_an_endless_command_ends_with_the_run(user, analyst, number, status):
    seconds = f"9{os.getpid()}.{int(number)}"
    analyst.script = {"1-1-executor": [[bash(f"[ -e slept ] || {{ >slept; sleep {seconds}; }}")]]}
    process = user.launch(*user.start_arguments(*ONE), stderr=subprocess.PIPE, text=True)
    wait_for(lambda: running(seconds))
    if number == signal.SIGKILL:
        assert "is being run by process" in user.resume(status=2)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == status
    wait_for(lambda: not running(seconds))
    user.resume(*ONE)
    assert analyst.asked.count(("1-1-executor", 0)) == 1


def test_an_agents_mistakes_are_handed_back_to_it(user, analyst):
    (user.folder / "more.yaml").write_text("command_timeout: 3\n")
    flood = "head -c 100000000 /dev/zero | tr '\\0' x; echo the error"
    overflow = Fault(400, body={"error": {"code": "context_length_exceeded"}})
    critical = [[bash("seq 600")], [bash("seq 700")], overflow, [submit(findings=[])]]
    analyst.script = {
        "1-1-executor": [
            [("teleport", {}), ("bash", '{"cmd": "ls"}'), ("bash", "{oops"), bash("sleep 999")],
        ],
        "1-1-physics": [[bash(flood.replace("100000000", "10000000"))]],
        "1-1-critical": [lambda: critical.pop(0)] * 3,
    }
    user.run(*ONE, "--config", "more.yaml", "--output-limit", "3000")
    unknown, misnamed, malformed, endless = analyst.results("1-1-executor")
    assert "teleport" in unknown
    assert "command" in misnamed
    assert "JSON" in malformed
    assert "Timed out" in endless
    (flooded,) = analyst.results("1-1-physics")
    assert len(flooded) < 3300
    assert "the error" in flooded
    assert not critical


def test_spent_turns_are_a_message_and_resume_takes_new_settings(user, analyst):
    analyst.script = {"1-1-physics": [[bash("echo 1")], [bash("echo 2")]]}
    few = ("--max-turns", "2", *user.settings("panel: true"))
    assert "Resume with a higher --max-turns" in user.run(*ONE, *few, status=1)
    user.resume(*ONE, "--max-turns", "3", "--model", "openai:b", "--role-model", "arbiter=openai:c")
    models = {step: body["model"] for step, body in analyst.bodies.items()}
    assert [models[f"1-1-{r}"] for r in ("critical", "physics", "arbiter")] == ["test", "b", "c"]


def test_a_purge_of_scratch_space_loses_no_finished_step(user, analyst):
    analyst.script = {"1-1-executor": [[bash("true")]], "1-1-arbiter": [Fault(401)]}
    round_ = user.root / "phase1_strategy/rounds/1"
    user.run(*ONE, *user.settings("panel: true"), status=1)
    for purged in (user.root / "views", round_ / "scratch"):
        shutil.rmtree(purged)
    del analyst.script["1-1-arbiter"]
    assert "PASS in round 1" in user.resume(*ONE)

    analyst.script["2-1-executor"] = [[bash("true")], Fault(401)]
    user.resume("--until", "2", status=1)
    shutil.rmtree(user.root / "phase2_exploration/rounds/1/scratch")
    assert "is gone, with the work it held" in user.resume("--until", "2", status=2)


def test_max_cost_halts_before_the_calls_that_would_pass_it(user, analyst):
    user.configure("input_price = 10000\noutput_price = 0")
    assert "has cost $2.0000, and its limit is $3.5" in user.run(
        *ONE, "--max-cost", "3.5", status=1
    )
    assert analyst.asked == [("1-1-executor", 0)]
    user.resume(*ONE, "--max-cost", "9")
    assert user.status()["cost"] == pytest.approx(4 + 2)  # Each command tried the model.


def test_a_replay_that_lacks_a_reply_names_the_step(user):
    (user.folder / "empty").mkdir()
    (user.folder / "empty/recording.json").write_text('{"written_by": "a test", "date": "today"}')
    assert "no reply 1 for step 1-1-executor" in user.run("--model", "replay:empty", status=1)


def test_an_open_sandbox_needs_yolo_and_is_recorded_for_the_note(user, analyst):
    assert "Add --yolo" in user.run("--sandbox", "none", status=2)
    assert not analyst.asked
    user.run(*ONE, "--sandbox", "none", "--yolo")
    user.resume(*ONE, "--sandbox", "apptainer")
    (opened,) = history.read(Analysis(user.root), history.SandboxOpened)
    assert opened.setting == "sandbox"
    (changed,) = history.read(Analysis(user.root), history.SettingsChanged)
    assert changed.changes == {"sandbox": ("none", "apptainer")}


def test_an_aux_file_that_is_overwritten_under_an_agent_is_never_read(user, analyst):
    (aux := user.folder / "efficiency.csv").write_text("pt,efficiency\n20,0.9\n")

    def overwrite():
        shutil.copyfile(user.data, aux)
        return [bash("cp /job/data/aux/efficiency.csv code/seen")]

    analyst.script = {"1-1-executor": [overwrite]}
    said = user.attobarn(*user.start_arguments(*ONE, "--aux", aux), status=1)
    assert "efficiency.csv changed while an agent was at work" in said
    assert "observed" in user.attobarn("resume", "-n", "mean", status=2)
    assert not list(user.root.rglob("seen"))
