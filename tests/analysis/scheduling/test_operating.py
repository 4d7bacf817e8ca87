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
from attobarn.analysis.scheduling.schedulers.base import Submission
from attobarn.analysis.scheduling.schedulers.slurm import options_for
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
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


def controllers_options(profile, folder):
    found = find_profile(str(profile), folder)
    asked = Submission("a", [], found.resources("controller"), folder, folder, {}, found.settings)
    return " ".join(options_for(asked))


@pytest.mark.parametrize(
    ("resources", "option"),
    [
        ("{runtime: 12h}", "-t 720"),
        ("{runtime: 1.5d}", "-t 2160"),
        ("{runtime: '90'}", "-t 90"),
        ("{runtime: 30 + 10 * attempt}", "-t 40"),
        ("{mem: 8GB}", "--mem 8000"),
        ("{mem_mib: 1024}", "--mem 1073"),
        ("{mem_mb_per_cpu: 1500}", "--mem-per-cpu 1500"),
        ("{gres: 'gpu:a100:2'}", "--gres=gpu:a100:2"),
        ("{gpu: 1}", "--gpus=1"),
        ("{cluster: gpu}", "--clusters gpu"),
        ("{slurm_account: 1234}", "--account=1234"),
        ("{}", "--qos=long"),
    ],
)
def test_the_controllers_resources_are_read_as_a_steps_are(tmp_path, resources, option):
    usual = "slurm-qos: long\ndefault-resources: {mem_mb: 7, runtime: 7}\n"
    (tmp_path / "config.yaml").write_text(f"{usual}set-resources: {{controller: {resources}}}")
    assert f" {option} " in f"{controllers_options(tmp_path, tmp_path)} "


@pytest.mark.parametrize("resources", ["{runtime: soon}", "{mem: lots}", "{gres: 'a b'}", "7"])
def test_resources_that_cannot_be_read_are_refused(tmp_path, resources):
    (tmp_path / "config.yaml").write_text(f"set-resources: {{controller: {resources}}}")
    with pytest.raises(UsageError, match="the resources in"):
        controllers_options(tmp_path, tmp_path)


def test_a_shipped_profile_gives_the_controllers_options(tmp_path):
    wanted = "--account=physics --partition=long -t 2880 --qos=normal --mem 4000 --requeue"
    assert wanted in controllers_options("university", tmp_path)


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
