"""A real Slurm with two clusters and a QOS, and the smallest workflow that shows each fault."""

import getpass
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from snakemake.profiles import ProfileConfigFileParser
from support.analyst import KEY
from support.campaigns import Lab
from support.cluster import SBATCH, own_slurm
from support.waiting import wait_for

from attobarn.agent.tools import slurm as tools
from attobarn.analysis.controller import Controller
from attobarn.analysis.operations import toolkit
from attobarn.analysis.scheduling import batch, jobs
from attobarn.analysis.scheduling.display import Display
from attobarn.analysis.scheduling.schedulers import SCHEDULERS, slurm_site
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, PROGRESS, Analysis
from attobarn.errors import UsageError
from attobarn.hpc import slurm
from attobarn.models import settings
from attobarn.resources import shipped

pytestmark = pytest.mark.xdist_group("two-clusters")

# The workflow's own common.smk, but for the images and tools that it would check and copy.
START = f"""
from attobarn.analysis.plan import Plan
Plan.begin = lambda self: None
include: {str(shipped("workflow") / "rules/common.smk")!r}
"""
TWO_JOBS = """
rule all:
    input: "1.done", "2.done"
rule work:
    output: "{n}.done"
    shell:
        "env >>seen; touch {wildcards.n}.began; "
        "until [ -e go ]; do sleep 0.2; [ $SECONDS -lt 900 ]; done; >{output}"
"""
# The answer to each job of an analysis' is lost after Slurm has queued it.
LOSING = """
[ -n "$ATTOBARN_KEYS" ] || { real "$@"; exit; }
real "$@" >/dev/null && echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1
"""
GOING_BACK = """
from attobarn.analysis.state.records import Halt
from attobarn.files import save
rule all:
    output: "done"
    run:
        with open("runs", "a") as runs:
            print(os.environ["OPENAI_API_KEY"], file=runs)
        if len(Path("runs").read_text().split()) == 1:
            save(Path(HALT), Halt(step="publish", message="Back.", exit_status=config["status"]))
            raise WorkflowError("The step ended.")
        Path("done").touch()
"""


@pytest.fixture(scope="module")
def clusters(slurm_installed):
    with own_slurm("--second-cluster") as variables:
        yield variables


@pytest.fixture
def site(clusters, monkeypatch):
    for name, value in clusters.items():
        monkeypatch.setenv(name, value)
    yield Path(clusters["SLURM_CONF"]).parent
    slurm.cancel([job.id for job in slurm.live_jobs(["gpu"])])
    wait_for(lambda: not slurm.live_jobs(["gpu"]))


@pytest.fixture
def analysis(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "MY_OWN_NAME_FOR_IT"):
        monkeypatch.setenv(name, f"{KEY}-of-a-real-length")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    root = tmp_path / "it's 100% mine"
    given = {"name": "a", "type": "search", "model": "openai:test", "profile": str(root / "site")}
    write_config(root / CONFIG, make_config(given))
    (root / "logs").mkdir()
    (root / "Snakefile").write_text(START + TWO_JOBS)
    return Analysis(root)


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


def write_profile(analysis, text):
    (analysis.root / "site").mkdir(exist_ok=True)
    (analysis.root / "site/config.yaml").write_text(text)


@contextmanager
def snakemake(analysis, *options):
    command = [sys.executable, "-m", "snakemake", *map(str, options)]
    with subprocess.Popen(command, cwd=analysis.root) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def at_most(count):
    def limit(value):
        slurm.call("sacctmgr", "-i", "modify", "qos", "normal", "set", f"MaxSubmitJobs={value}")

    limit(count)
    try:
        yield
    finally:
        limit(-1)


def with_the_key(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if KEY.encode() in path.read_bytes()]


def queue_one(options, program="true"):
    env = {name: os.environ[name] for name in ("PATH", "SLURM_CONF")}
    return slurm.submit([program], options, log=Path(os.devnull), env=env)


def wrap(program, script, folder, monkeypatch):
    """Put a script in a program's place. It can call that as `real`."""
    path = folder / "bin" / program
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#!/bin/sh\nreal() {{ {shutil.which(program)} "$@"; }}\n{script}\n')
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(path.parent), prepend=os.pathsep)


def states(analysis):
    return {job.id: job.state for job in jobs.jobs_of(analysis)}


def test_a_bare_snakemake_meets_a_limit_lost_answers_and_preemption_on_another_cluster(
    site, analysis, tmp_path, monkeypatch
):
    root, asked = analysis.root, tmp_path / "asked"
    wrap("squeue", f'[ -z "$ATTOBARN_KEYS" ] || echo >>{asked}; real "$@"', tmp_path, monkeypatch)
    down = 'echo "Unable to contact slurm controller (connect failure)" >&2; exit 1'
    once = f"[ -e go ] && mkdir restarted 2>/dev/null && {{ {down}; }}"
    wrap("sbatch", once + LOSING, tmp_path, monkeypatch)
    asked.touch()
    toolkit.install(spare := tmp_path / "installed")
    for name in ("profiles", "slurm"):
        (spare / name).rename(root / name)
    options = ["--profile", "slurm", "--retries", 0]
    options += ["--default-resources", "clusters=gpu", "--envvars", "OPENAI_API_KEY"]
    with at_most(1), snakemake(analysis, *options) as process:
        wait_for(lambda: list(root.glob("*.began")) or process.poll())
        (first,) = states(analysis)
        assert first.endswith("@gpu")
        assert "QOSMaxSubmitJobPerUserLimit" in (root / PROGRESS).read_text()
        (handed,) = with_the_key(site, tmp_path)
        assert handed.stat().st_mode & 0o777 == 0o600

        slurm.call("sacctmgr", "-i", "add", "qos", "free")
        slurm.call("sacctmgr", "-i", "modify", "user", getpass.getuser(), "set", "qos+=free")
        urgent = ["-M", "gpu", "-p", "urgent", "--qos=free", "--exclusive"]
        # Each of two threads asks if the cluster is there, and one looks for its job.
        assert len(asked.read_text()) <= 4 + (time.time() - handed.stat().st_mtime) / 15
        queue_one(urgent)
        wait_for(lambda: slurm.statuses([first])[first][0].state == "PREEMPTED")
        preempted = time.monotonic()
        wait_for(lambda: f"{first}, work, was preempted" in (root / PROGRESS).read_text())
        assert time.monotonic() - preempted < 30

        (root / "go").touch()
        assert process.wait(300) == 0
    assert "Steps wait until it is back" in (root / PROGRESS).read_text()
    assert len([job for job in slurm.queue(["gpu"]) if job.folder == str(root)]) == 3
    assert (states(analysis), with_the_key(site, tmp_path)) == ({}, [])


def test_status_and_cancel_reach_the_jobs_of_a_killed_generic_executor(site, analysis, tmp_path):
    root = analysis.root
    with snakemake(
        analysis,
        *("--profile", shipped("profiles") / "cluster-generic", "--envvars", "OPENAI_API_KEY"),
        *("--cluster-generic-cancel-cmd", "true"),  # So the jobs must end themselves.
        *("--cluster-generic-submit-cmd", "sbatch --parsable $([ {wildcards.n} = 1 ] || echo -H)"),
    ) as process:
        wait_for(lambda: (root / "1.began").exists() or process.poll())
    told = {job.step: job for job in status_of(analysis).jobs}
    assert {step: job.state for step, job in told.items()} == {
        "work 1": "RUNNING",
        "work 2": "SUBMITTED",
    }
    assert {job.id for job in told.values()} == {job.id for job in slurm.live_jobs()}
    assert jobs.step_jobs(analysis) == [told["work 1"]]
    assert [path.parent.name for path in with_the_key(site, tmp_path)] == ["keys"]

    assert len(batch.cancel(analysis)) == 2
    slurm.call("scontrol", "release", told["work 2"].id)
    wait_for(lambda: not slurm.live_jobs())
    assert not (root / "2.began").exists()
    assert (states(analysis), with_the_key(site, tmp_path)) == ({}, [])


def test_the_generic_profiles_status_command(site, analysis):
    command = find_profile("cluster-generic", analysis.root).settings["cluster-generic-status-cmd"]
    good, bad, held = (
        queue_one(options, program)
        for program, options in (("true", []), ("false", []), ("true", ["--hold"]))
    )
    wait_for(lambda: len(slurm.live_jobs()) == 1)
    told = [subprocess.getoutput(f"{command} '{job}'") for job in (good, bad, held, 99999)]
    assert told == ["success", "failed", "running", "failed"]


def test_the_generic_profiles_submit_command_waits_at_a_limit(site, tmp_path, monkeypatch):
    with (shipped("profiles") / "cluster-generic/config.yaml").open() as stream:
        command = ProfileConfigFileParser().parse(stream)["cluster-generic-submit-cmd"]
    asked = SimpleNamespace(runtime=5, mem_mb=100, cpus_per_task=1)
    command = f"{command.format(rule='work', resources=asked)} --hold --wrap=true"
    other = queue_one(["--hold"])
    wrap("sleep", f"scancel {other}; real 0.2", tmp_path, monkeypatch)
    with at_most(1):
        done = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
    assert "QOSMaxSubmitJobPerUserLimit" in done.stderr
    assert done.stdout.splitlines() == [job.id for job in slurm.live_jobs()]
    assert subprocess.getstatusoutput(f"{command} --partition=none")[0] == 1


def test_a_misspelt_cluster_is_not_waited_for(site, analysis):
    slurm_site.note_destinations(analysis.root, ["--clusters", "gpuu,gpu"], "")
    job = queue_one(["-Mgpu", "--hold", "--comment=rule_view", f"--chdir={analysis.root}"])
    assert states(analysis) == {job: "PENDING"}


def test_a_hand_over_outlasts_a_silence(site, tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "LATE_SECONDS", 0)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    job = slurm.submit_script("#!/bin/sh\nsleep 600", ["--output=/dev/null"], env=os.environ)
    wait_for(lambda: slurm.statuses([job])[job][0].state == "RUNNING")
    silence = f'mkdir {tmp_path}/once && {{ echo "Socket timed out" >&2; exit 1; }}; real "$@"'
    wrap("scontrol", silence, tmp_path, monkeypatch)
    monkeypatch.setenv("SLURM_JOB_ID", job)
    SCHEDULERS["slurm"].hand_over()
    assert "Restarts=1" in slurm.call("scontrol", "show", "job", job)


def test_the_controllers_job_waits_for_room_and_gets_what_snakemake_reads(
    site, analysis, tmp_path, monkeypatch
):
    wrap("sbatch", LOSING, tmp_path, monkeypatch)
    monkeypatch.setattr(slurm, "LATE_SECONDS", 0)
    monkeypatch.setattr(batch, "ROOM_SECONDS", 0.2)
    usual = "executor: slurm\ndefault-resources: [mem=3GB, cluster=gpu, runtime=5]\n"
    own = "{runtime: 12h, cpus_per_task: 1 + attempt, slurm_extra: \"'--hold --nice=3'\"}"
    write_profile(analysis, f"{usual}set-resources:\n  controller: {own}\n")
    said = []

    def make_room(line):
        said.append(line)
        slurm.cancel([other])

    other = queue_one(["-Mgpu", "--hold"])
    with at_most(1):
        batch.submit(analysis, None, make_room)
    assert len(said) == 1 and "QOSMaxSubmitJobPerUserLimit" in said[0]
    (job,) = states(analysis)
    asked = slurm.call("squeue", "-M", "gpu", "-j", job.removesuffix("@gpu"), "-o", "%l %m %c %y")
    assert asked.splitlines()[-1] == "12:00:00 3000M 2 3"

    assert status_of(analysis).message == f"Its controller is Slurm job {job}."
    with pytest.raises(UsageError, match=f"being run by Slurm job {job}"):
        batch.submit(analysis, None, print)
    assert len(batch.cancel(analysis)) == 1
    assert not slurm.live_jobs(["gpu"])


def test_a_users_variables_hide_no_job(site, monkeypatch):
    monkeypatch.setenv("SLURM_CLUSTERS", "gpu")
    monkeypatch.setenv("SQUEUE_PARTITION", "urgent")
    job = slurm.submit(["true"], ["--hold"], log=Path(os.devnull), env=os.environ)
    assert job.endswith("@gpu")
    assert [each.id for each in slurm.live_jobs(slurm.clusters_in([]))] == [job]


def test_the_users_own_sbatch_stores_no_key(site, analysis):
    job = slurm.call("sbatch", "--parsable", "--hold", str(SBATCH), "resume").strip()
    stored = b"".join(path.read_bytes() for path in site.rglob(f"job.{job}/environment"))
    assert b"OPENAI_BASE_URL=http://127.0.0.1:9" in stored
    assert with_the_key(site) == []


def test_the_sbatch_script_passes_on_each_providers_address():
    passed = set(re.search(r"--export=(\S+)", SBATCH.read_text())[1].split(","))
    known = [*settings.providers(), *settings.DIRECT]
    assert {settings.variable(name, "BASE_URL") for name in known} <= passed
    assert not passed & settings.key_names()


def test_the_agent_is_told_of_a_killed_step_on_another_cluster(site, analysis, monkeypatch):
    monkeypatch.setattr("attobarn.agent.tools.waiting.FIRST_PAUSE", 0.05)
    script = "#SBATCH --clusters=gpu\nsrun sh -c 'kill -9 $$'\necho went on"
    submitter = tools._Submitter(analysis.root.parent)
    job = re.fullmatch(r"Submitted job (\d+@gpu)\.", submitter.slurm_submit(script))[1]
    told = tools.slurm_wait([job])
    assert re.match(rf"{job} STEP_FAILED .*exit code 137 of an srun step", told)
    assert told.endswith("went on")
    assert f"{job} STEP_FAILED" in tools.slurm_status()

    far = re.search(r"\d+", submitter.slurm_submit("true", options=["--clusters=gpu", "--hold"]))[0]
    assert tools.slurm_status([far]).startswith(f"{far}@gpu PENDING")
    assert with_the_key(site) == []
    assert tools.slurm_cancel(far) == f"Cancelled {far}@gpu."

    taken = {job.id.partition("_")[0] for job in slurm.queue()}
    while (users := queue_one(["-Mgpu", "--hold"]).removesuffix("@gpu")) in taken:
        pass
    assert tools.slurm_status([users]).startswith(f"{users}@gpu PENDING")

    # The accounts say the same when the controller has forgotten the job.
    with monkeypatch.context() as patch:
        patch.setattr(slurm, "queue", lambda clusters: [])
        (accounted,) = wait_for(lambda: [j for j in slurm.statuses([job])[job] if j.ended])
    assert (accounted.id, accounted.state, accounted.exit_code) == (job, "STEP_FAILED", 137)


def test_a_campaign_follows_and_cancels_its_job_on_another_cluster(site, lab):
    bucket = {"options": ["--clusters=gpu", "--hold"]}
    lab.configure(systems={"here": lab.system(backend="slurm", buckets={"far": bucket})})
    (first := lab.keeper()).die()
    slot = first.start(2)
    heir = lab.keeper()
    assert heir.backend("here").look(slot.job, "") == "live"
    heir.tick()
    assert [job.id for job in slurm.live_jobs(["gpu"])] == [slot.handle]
    heir.cancel("x=2")
    assert (heir.in_flight(), slurm.live_jobs(["gpu"])) == (set(), [])


def test_nothing_waits_for_the_jobs_of_a_slurm_that_has_been_removed(
    site, analysis, tmp_path, monkeypatch
):
    shutil.copy(site / "slurm.conf", own := tmp_path / "slurm.conf")
    with monkeypatch.context() as patch:
        patch.setenv("SLURM_CONF", str(own))
        options = ["--hold", "--comment=rule_view", f"--chdir={analysis.root}"]
        job = queue_one(options)
        SCHEDULERS["slurm"].note(analysis.root, job)
        assert states(analysis) == {job: "PENDING"}

        # A Slurm that only does not answer is waited for.
        own.write_text("")
        patch.setenv("PATH", os.defpath)
        assert "Its jobs are not known" in status_of(analysis).message
        own.unlink()
        assert "Slurm" not in status_of(analysis).message
        local = find_profile("local", analysis.root)
        Controller(analysis, local, Display(pytest.fail)).await_earlier_jobs()


@pytest.mark.thorough
@pytest.mark.parametrize(("status", "runs"), [(75, 2), (1, 1)])
def test_a_bare_snakemake_starts_again_only_after_going_back(analysis, tmp_path, status, runs):
    halt = "from attobarn.analysis.state.folder import HALT\n"
    (analysis.root / "Snakefile").write_text(START + halt + GOING_BACK)
    options = ["-s", f"{analysis.root.name}/Snakefile", "--directory", analysis.root.name]
    options += ["--profile", shipped("profiles") / "local", "--config", f"status={status}"]
    done = subprocess.run([sys.executable, "-m", "snakemake", *options], cwd=tmp_path, check=False)
    assert (done.returncode, (analysis.root / "runs").read_text().count(KEY)) == (2 - runs, runs)
