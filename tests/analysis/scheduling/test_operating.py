"""Watching, stopping and diagnosing an analysis on one machine."""

import errno
import os
import subprocess
import sys
import threading
import time

import pytest
from support.analyst import KEY, bash, usual_calls

from attobarn import files, locks
from attobarn.analysis.scheduling.locks import CONTROLLER, controller_lock, running_controller
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.hpc.slurm import options_for
from attobarn.models import keys


def test_logs_follows_a_step_and_cancel_stops_the_run(user, analyst):
    asked, release = threading.Event(), threading.Event()

    def hang():
        asked.set()
        release.wait(300)
        return usual_calls("1-1-executor")

    analyst.script = {"1-1-executor": [[bash(r"printf 'fir''st\033[2J'")], hang]}
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    running = user.launch(*user.start_arguments("--until", "1"), **piped)
    assert asked.wait(120)
    follower = user.launch("logs", "-n", "mean", "1-1-executor", "--follow", **piped)
    assert next(line for line in follower.stdout if line.startswith("<-")) == "<- first [2J\n"
    assert follower.poll() is None
    assert "did you mean '1-1-executor'" in user.attobarn(
        "logs", "-n", "mean", "1-executor", status=2
    )

    assert "The controller, process" in user.attobarn("cancel", "-n", "mean")
    assert "was cancelled" in running.communicate(timeout=60)[0]
    follower.communicate(timeout=60)
    assert (running.returncode, follower.returncode) == (130, 0)
    release.set()
    user.resume("--until", "1")
    assert "[phase 1] PASS" in user.attobarn("logs", "-n", "mean")


def test_an_older_toolkits_controller_elsewhere_counts_until_it_falls_silent(tmp_path):
    lock = tmp_path / CONTROLLER
    lock.parent.mkdir(parents=True)
    lock.write_text("process 7 on another-node, Slurm job 12\n")
    with pytest.raises(UsageError, match="run by process 7 on another-node, Slurm job 12"):
        controller_lock(Analysis(tmp_path)).__enter__()
    os.utime(lock, (time.time() - locks.SILENCE_SECONDS - 1,) * 2)
    with controller_lock(Analysis(tmp_path)):
        assert f"process {os.getpid()} on" in running_controller(Analysis(tmp_path))
    assert not running_controller(Analysis(tmp_path))


def test_doctor_names_each_cure(user):
    def doctor(status, *more, **env):
        return user.call(
            sys.executable, "-m", "attobarn", "doctor", *more, env=user.env | env, status=status
        )

    assert "ok      here, openai: lists 2 models" in doctor(0)
    assert "answers, calls tools and sees pictures" in doctor(0, "--model", "openai:test")
    (user.folder / "file").write_text("")
    broken = {"ATTOBARN_APPTAINER": "absent", "ATTOBARN_CACHE": str(user.folder / "file")}
    said = doctor(1, OPENAI_API_KEY="sk-wrong", **broken)
    failed = [line for line in said.splitlines() if line.startswith("FAILED")]
    cures = ["set ATTOBARN_APPTAINER", "Set ATTOBARN_CACHE", "Check OPENAI_API_KEY"]
    assert all(cure in line for cure, line in zip(cures, failed, strict=True))
    assert "sk-wrong" not in said


def test_jobs_get_only_the_keys_that_they_need_and_by_file(tmp_path, monkeypatch):
    given = {"OPENAI_API_KEY": KEY, "GEMINI_API_KEY": "other", "XDG_CONFIG_HOME": str(tmp_path)}
    monkeypatch.setattr(os, "environ", given)
    assert keys.keyless_environment(["relay:x"], tmp_path) == {"XDG_CONFIG_HOME": str(tmp_path)}
    inherited = keys.keyless_environment(["openai:x"], tmp_path)
    assert set(inherited) == {"XDG_CONFIG_HOME", keys.VARIABLE}
    monkeypatch.setattr(os, "environ", inherited)
    keys.take_handed_keys()
    assert (inherited["OPENAI_API_KEY"], inherited.get("GEMINI_API_KEY")) == (KEY, None)


def test_a_profile_gives_the_controllers_options(tmp_path):
    options = options_for(find_profile("university", tmp_path).resources("controller"))
    assert " ".join(options) == (
        "--account=physics --partition=long --qos=normal --time=2880 --mem=4000 --cpus-per-task=2"
    )
    assert "--time=240" in options_for(find_profile("perlmutter", tmp_path).resources("execute"))


@pytest.mark.parametrize(("number", "tries"), [(errno.ENOSPC, 2), (errno.EIO, 1)])
def test_a_paid_reply_waits_for_a_full_disk_only(number, tries):
    faults = [None, OSError(number, "no")]

    def write():
        if fault := faults.pop():
            raise fault

    try:
        files.await_space(write)
    except OSError:
        assert number == errno.EIO
    assert len(faults) == 2 - tries
