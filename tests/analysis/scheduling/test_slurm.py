"""Analyses on a real Slurm, whose jobs have no network."""

import json
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support.analyst import KEY, usual_calls
from support.cluster import ClusterUser, own_slurm
from support.model_server import ModelServer
from support.waiting import wait_for

from attobarn.hpc import slurm

ONE = ("--until", "1")


@pytest.fixture
def user(containers, slurm_installed, analyst, tmp_path):
    with own_slurm() as variables, ModelServer(analyst, KEY) as server:
        user = ClusterUser(tmp_path / "it's my work", server.url, variables)
        with user.relay():
            yield user


@pytest.fixture
def held(analyst):
    """Keeps the first executor waiting for its model until `release` is set."""
    held = threading.Event()
    held.release = threading.Event()

    def reply():
        held.set()
        held.release.wait(600)
        return usual_calls("1-1-executor")

    analyst.script = {"1-1-executor": [reply]}
    yield held
    held.release.set()


def step_job(user):
    def found():
        return [line for line in user.queue("--format=%i %k") if " rule_execute" in line]

    return wait_for(found)[0].split()[0]


def answered_once(analyst):
    return set(Counter(analyst.asked).values()) == {1}


def test_sbatch_hands_over_at_its_time_limit_and_a_killed_step_gets_more(user, analyst, held):
    controller = user.sbatch(*user.start_arguments(*ONE), options=["--time=1"])
    assert held.wait(300)
    first = step_job(user)
    assert [job["id"] for job in user.status()["jobs"] if "execute" in job["step"]] == [first]

    # The controller is requeued, and the step's job outlives it.
    log = user.folder / f"attobarn-{controller}.log"
    wait_for(lambda: "It is requeued" in log.read_text())
    assert re.search(f"being run by .*Slurm job {controller}", user.resume(status=2))
    wait_for(lambda: user.queue("--jobs", controller, "--states=PENDING"))
    user.call("scontrol", "update", f"JobId={controller}", "TimeLimit=60")
    wait_for(lambda: f"jobs of an earlier controller: {first}" in log.read_text())

    user.call("scancel", first)
    second = wait_for(lambda: (job := step_job(user)) != first and job)
    # This one leaves no mark, so only the queue tells of its end.
    wait_for(lambda: user.queue("--jobs", second, "--states=RUNNING"))
    user.call("scancel", "--signal=KILL", "--full", second)
    killed = time.monotonic()
    third = wait_for(lambda: (job := step_job(user)) != second and job)
    assert time.monotonic() - killed < 30
    asked = [user.queue("-t", "all", "-j", job, "-o", "%l %m")[0] for job in (second, third)]
    assert asked == ["4:00:00 4000M", "8:00:00 8000M"]

    held.release.set()
    assert "PASS in round 1" in user.await_end(controller)
    assert answered_once(analyst)
    # On a slow machine the first jobs have left squeue by now.
    ran = re.findall(r"jobid \d+ .*/rule_(\w+)/", (user.root / "logs/snakemake.log").read_text())
    assert ran == ["view", "execute", "execute", "execute", "compute", "review"]
    assert (user.status()["state"], user.status()["jobs"]) == ("waiting", [])


def test_submit_status_and_cancel_and_no_key_in_sight(user, analyst):
    user.call("scontrol", "update", "PartitionName=main", "State=DOWN")
    # A key is needed, though jobs cannot reach this server and will go on trying.
    said = user.run("--model", "openai:test", "--submit", "--profile", user.profile())
    controller = re.search(r"Slurm job (\d+)", said)[1]
    waiting = f"Slurm job {controller}, controller: pending (PartitionDown)"
    wait_for(lambda: waiting in user.attobarn("status", "-n", "mean"))
    assert waiting in user.resume(status=2)

    user.call("scontrol", "update", "PartitionName=main", "State=UP")
    step = step_job(user)
    wait_for(lambda: "retrying in" in user.attobarn("logs", "-n", "mean"))
    seen = [user.call("scontrol", "--details", "show", "job"), user.call("ps", "axww")]
    seen += [user.call("scontrol", "write", "batch_script", job, "-") for job in (controller, step)]
    assert "attobarn analysis resume" in seen[2]
    assert not [text for text in seen if KEY in text]
    kept = [*Path(user.slurm["SLURM_CONF"]).parent.rglob("*"), *user.folder.rglob("*")]
    assert any(path.name == "environment" for path in kept)
    (handed,) = [path for path in kept if path.is_file() and KEY.encode() in path.read_bytes()]
    assert handed.stat().st_mode & 0o777 == 0o600

    assert f"Slurm job {step}" in user.attobarn("cancel", "-n", "mean")
    wait_for(lambda: not user.queue())
    assert not handed.exists()
    assert user.status()["state"] == "halted"
    assert "Nothing was running" in user.attobarn("cancel", "-n", "mean")


def test_doctor_finds_that_jobs_need_the_relay(user):
    def doctor(*options, status):
        command = [sys.executable, "-m", "attobarn", "doctor", "--json", "--profile", "slurm"]
        found = json.loads(user.call(*command, *options, status=status))
        return {(f["place"].split()[0], f["subject"]): f for f in found}

    found = doctor(status=1)
    assert [key for key, f in found.items() if f["state"] == "FAILED"] == [("job", "openai")]
    assert "attobarn relay serve" in found["job", "openai"]["detail"]
    assert doctor("--model", "relay:spool", status=0)["job", "Apptainer"]["state"] == "ok"
    wrong = user.profile(("# slurm_partition: ...", "slurm_partition: none"))
    assert "Invalid partition" in doctor("--profile", wrong, status=1)["here", "a job"]["detail"]


@pytest.mark.parametrize(
    ("left", "seconds"),
    [("0:59", 59), ("1:02:03", 3723), ("2-00:00:01", 172801), ("UNLIMITED", None)],
)
def test_time_left_as_squeue_writes_it(left, seconds):
    job = slurm.Job(id="1", left=left)
    assert job.seconds_left == seconds


@pytest.mark.parametrize(
    "options",
    [["--clusters=a,b"], ["--cluster", "a,b"], ["-Ma", "-M", "b", "--comment=-Mc", "--mem=1"]],
)
def test_the_clusters_that_options_name(options):
    assert slurm.clusters_in(options) == {"a", "b"}


def test_the_workflow_passes_snakemakes_lint(tmp_path):
    project = Path(__file__).resolve().parents[3]
    command = [sys.executable, "-m", "snakemake", "--lint", "--config", f"base_dir={tmp_path}"]
    command += ["in_controller=write", "share_reviews=True"]  # As a cluster's profile sets them.
    done = subprocess.run(command, cwd=project, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
