"""Executors other than Slurm's: one with no scheduler of its own, a new one, and the local one."""

import json
import os
from pathlib import Path

import pytest
from snakemake.cli import get_profile_dir
from support.analyst import KEY, User

from attobarn import api
from attobarn.analysis.controller import snakemake_environment
from attobarn.analysis.operations import toolkit
from attobarn.analysis.scheduling import batch, jobs
from attobarn.analysis.scheduling.schedulers import SCHEDULERS
from attobarn.analysis.scheduling.schedulers.base import Job, Scheduler
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import read_data, tree_hash
from attobarn.resources import shipped

PLUGINS = Path(__file__).resolve().parents[2] / "support/plugins"
QUEUEING = """
jobs: 4
seconds-between-status-checks: 1
config: [in_controller=compute+write+check+review+arbiter]
"""


def profile_for(executor, parent):
    folder = parent / executor
    folder.mkdir()
    local = (shipped("profiles") / "local/config.yaml").read_text()
    (folder / "config.yaml").write_text(f"{local}executor: {executor}{QUEUEING}")
    return str(folder)


def analysis_with(profile, parent):
    settings = {"name": "a", "type": "search", "model": "openai:test", "profile": profile}
    write_config(parent / "a" / CONFIG, make_config(settings))
    return Analysis(parent / "a")


@pytest.fixture
def key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def test_any_executor_runs_the_steps_and_sees_no_key(user, tmp_path):
    (spool := tmp_path / "spool").mkdir()
    path = os.pathsep.join([str(PLUGINS), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])
    variables = {"PYTHONPATH": path.rstrip(os.pathsep), "PLAIN_SPOOL": str(spool)}
    user = User(tmp_path / "work", user.url, variables=variables)
    said = user.run("--until", "1", "--profile", profile_for("plain", tmp_path))
    assert "PASS in round 1" in said
    stored = (spool / "execute.json").read_text()
    assert KEY not in stored
    assert not Path(json.loads(stored)["env"]["ATTOBARN_KEYS"]).exists()


@pytest.mark.usefixtures("key")
def test_submit_is_refused_for_such_an_executor_and_changes_nothing(tmp_path):
    profile = profile_for("plain", tmp_path)
    analysis_with("local", tmp_path)
    before = tree_hash(tmp_path)
    given = {"base_dir": tmp_path, "submit": True, "profile": profile}
    with pytest.raises(UsageError, match="cannot queue the controller with the executor plain"):
        api.run_analysis("Why?", name="b", type="search", **given)
    with pytest.raises(UsageError, match="cannot queue the controller with the executor plain"):
        api.resume_analysis("a", guidance="Do better.", **given)
    assert tree_hash(tmp_path) == before


def test_snakemake_finds_the_profile_slurm_in_the_checkout(monkeypatch):
    monkeypatch.chdir(shipped("profiles").parent)
    assert get_profile_dir("slurm")[1].samefile("profiles/slurm/config.yaml")


def test_an_analysis_own_environment_has_what_its_toolkit_and_profiles_need():
    project = read_data(shipped("profiles").parent / "pixi.toml")["pypi-dependencies"]
    own = read_data(toolkit.SKELETON / "pixi.toml")["pypi-dependencies"]
    needed = {name for name in project if name.startswith(("snakemake", "pypdf"))}
    assert {name: own.get(name) for name in needed} == {name: project[name] for name in needed}


def test_a_missing_plugin_is_named(tmp_path):
    with pytest.raises(UsageError, match="needs snakemake-executor-plugin-no-such, which is not"):
        find_profile(profile_for("no-such", tmp_path), tmp_path).check()


@pytest.mark.usefixtures("key")
def test_only_jobs_need_a_home_that_can_be_written(tmp_path):
    (tmp_path / "config").write_text("")
    analysis = analysis_with("local", tmp_path)
    assert snakemake_environment(analysis, find_profile("local", tmp_path))["OPENAI_API_KEY"] == KEY
    batch.leave(analysis)
    with pytest.raises(AttobarnError, match="Set XDG_CONFIG_HOME"):
        snakemake_environment(analysis, find_profile("slurm", tmp_path))


class Listed(Scheduler):
    has_queue = True
    plugin_logs, controller_record = ".snakemake/listed", "logs/listed.json"

    def __init__(self):
        super().__init__("Listed")
        self.queue = {}

    def problem(self):
        return None

    def submit(self, job):
        self.queue["7"] = job
        return "7"

    def live_jobs(self):
        return [Job(number, "IDLE", "", "", None, None) for number in self.queue]

    def cancel(self, ids):
        for number in ids:
            del self.queue[number]


@pytest.mark.usefixtures("key")
def test_a_new_scheduler_is_a_line_of_the_table_and_its_jobs_outlast_the_profile(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(SCHEDULERS, "listed", scheduler := Listed())
    batch.submit(analysis_with("listed", tmp_path), None, print)
    env = scheduler.queue["7"].env
    assert KEY not in env.values()
    handed = Path(env["ATTOBARN_KEYS"])
    assert handed.stat().st_mode & 0o777 == 0o600

    analysis = analysis_with("local", tmp_path)
    assert status_of(analysis).message == "Its controller is Listed job 7."
    assert batch.cancel(analysis) == ["Listed job 7, controller: idle"]
    assert not scheduler.queue
    assert not handed.exists()


@pytest.mark.parametrize(("then", "rival"), [(["PENDING"], "7"), ([], None)])
def test_a_controller_on_its_way_out_may_be_on_its_way_back(tmp_path, monkeypatch, then, rival):
    monkeypatch.setitem(SCHEDULERS, "listed", scheduler := Listed())
    states = iter([["COMPLETING"], then])
    scheduler.live_jobs = lambda: [Job("7", state, "", "", None, None) for state in next(states)]
    jobs.remember(analysis := analysis_with("local", tmp_path), scheduler, "7")
    found = jobs.queued_controller(analysis)
    assert (found and found.id) == rival
