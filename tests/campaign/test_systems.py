"""Real Slurm, a real Globus Compute engine behind a stand-in web service, and an IRI stand-in."""

import json
import os
import shlex
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from globus_compute_sdk.serialize import JSONData
from support.campaigns import TASK, Lab, end
from support.cluster import own_slurm
from support.globus_server import ENDPOINT, Globus
from support.iri_server import RESOURCE, Iri
from support.waiting import wait_for

from attobarn.campaign.backends.local import Local
from attobarn.campaign.config import System
from attobarn.campaign.keeper import Refused
from attobarn.errors import AttobarnError
from attobarn.hpc import slurm as slurm_client

pytestmark = pytest.mark.xdist_group("campaign-systems")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """A folder with an mpiexec that notes each job in `ran`, and waits while there is a `hold`."""
    folder = tmp_path_factory.mktemp("gate")
    there, real = shlex.quote(str(folder)), shlex.quote(shutil.which("mpiexec"))
    (folder / "mpiexec").write_text(
        f'#!/bin/bash\necho "${{@: -1}}" >> {there}/ran\n'
        f'while [[ -e {there}/hold ]]; do sleep 0.2; done\nexec {real} "$@"\n'
    )
    (folder / "mpiexec").chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def service(tmp_path_factory, gate):
    with Globus(tmp_path_factory.mktemp("globus")) as service:
        service.sign_in()
        service.engine_command[:0] = ["env", f"PATH={gate}:{os.environ['PATH']}"]
        yield service


@pytest.fixture
def globus(service, monkeypatch):
    for name, value in service.env.items():
        monkeypatch.setenv(name, value)
    service.down, service.online = False, True
    service.requests.clear()
    return service


@pytest.fixture(scope="module")
def cluster(slurm_installed):
    with own_slurm() as variables:
        yield variables


@pytest.fixture
def slurm(cluster, monkeypatch):
    for name, value in cluster.items():
        monkeypatch.setenv(name, value)


def on(lab, **system):
    lab.configure(systems={"here": lab.system(work_dir=str(lab.root / "far away"), **system)})
    return lab.keeper()


def test_three_agents_share_the_example_through_a_drain_and_a_kill(tmp_path, gate, globus, slurm):
    def cut(met):
        return "submit_job", {"args": {"met_min": met, "mt_min": 200}, "prediction": "Good."}

    def ran():
        return sorted(json.loads(line)[0] for line in (gate / "ran").read_text().splitlines())

    with Lab(tmp_path, example=True) as lab:
        lab.env["PATH"] = f"{gate}:{os.environ['PATH']}"
        systems = json.loads((lab.root / "config.json").read_text())["systems"]
        systems["globus"] |= {"endpoint": ENDPOINT, "work_dir": str(tmp_path / "far")}
        lab.configure(systems=systems)
        (gate / "ran").touch()
        (gate / "hold").touch()
        lab.callback((gate / "hold").unlink, missing_ok=True)
        # Each has a point of its own, and all three want 320.
        agents = {
            name: lab.start(
                "--system", name, *lab.script([cut(met), cut(320), end()], [end(finished=True)])
            )
            for name, met in (("local", 200), ("slurm", 220), ("globus", 240))
        }
        wait_for(lambda: all("Cycle 1" in agent.said() for agent in agents.values()))
        wait_for(lambda: len(ran()) == 4)
        assert {row["system"] for row in lab.json("list")} == set(agents)

        lab.do("stop", "--drain", "slurm")
        wait_for(lambda: "Winding down" in agents["slurm"].said())
        agents["globus"].kill()
        agents["globus"].wait()
        again = lab.script([cut(240), cut(200), end()], [end(finished=True)])
        agents["globus"] = lab.start("--system", "globus", *again)
        wait_for(lambda: "Cycle 1" in agents["globus"].said())
        (gate / "hold").unlink()
        assert [agent.wait() for agent in agents.values()] == [0, 0, 0]

        assert "Took over met240_mt200" in agents["globus"].said()
        rows = {row["args"]["met_min"]: row for row in lab.json("results", "--all")}
        assert ran() == sorted(rows) == [200, 220, 240, 320]
        assert [rows[met]["system"] for met in (200, 220, 240)] == ["local", "slurm", "globus"]
        assert {row["result"]["ranks"] for row in rows.values()} == {2}
        assert [rows[met]["result"]["significance"] for met in (200, 320)] == [1.854, 3.087]
        ends = [
            (row["system"], row["reason"][:7] or row["state"]) for row in lab.json("list", "--all")
        ]
        assert sorted(ends) == [
            ("globus", "died"),
            ("globus", "finishe"),
            ("local", "finishe"),
            ("slurm", "drained"),
        ]
        sent = globus.sent("/submit")[0].body
        assert sent["user_endpoint_config"] == systems["globus"]["buckets"]["small"]["user_config"]


def test_a_queued_slurm_job_is_found_again_and_can_be_cancelled(lab, slurm):
    bucket = {"walltime": "01:30:00", "options": ["--hold"]}
    heir = on(lab, backend="slurm", ppn=3, buckets={"held": bucket})
    heir.backend("here").check()
    (first := lab.keeper()).die()
    slot = first.start(2)
    assert heir.backend("here").look(slot.job, slot.handle) == "live"
    heir.tick()
    asked = ["squeue", "--noheader", "--format=%i %l %C", f"--name=attobarn-{slot.job.id}"]
    assert subprocess.check_output(asked, text=True) == f"{slot.handle} 1:30:00 3\n"
    heir.cancel("x=2")
    assert (heir.in_flight(), subprocess.check_output(asked)) == (set(), b"")


def test_slurms_refusal_reaches_the_agent_and_frees_the_key(lab, slurm):
    keeper = on(lab, backend="slurm", buckets={"b": {"queue": "nowhere"}})
    with pytest.raises(Refused, match="invalid partition"):
        keeper.start(2)
    assert keeper.in_flight() == set()


@pytest.mark.parametrize(
    ("status", "accepted"), [(502, True), (None, True), (502, False), (429, False)]
)
def test_a_globus_submission_with_no_clear_answer_runs_once(lab, globus, status, accepted):
    keeper, before = on(lab, backend="globus", endpoint=ENDPOINT), len(globus.tasks)
    globus.fail("/submit", status, accepted=accepted)
    keeper.start(2)
    keeper.collect()
    assert (list(lab.results()), lab.ran(), len(globus.tasks)) == (["x=2"], [2], before + 1)


def test_a_result_that_globus_dropped_is_fetched_from_the_systems_disk(lab, globus):
    first = on(lab, backend="globus", endpoint=ENDPOINT)
    task = first.start(2).handle
    wait_for(lambda: globus.tasks[task]["status"] == "success")
    del globus.tasks[task]
    first.die()
    lab.keeper().collect()
    assert (lab.results()["x=2"]["square"], lab.ran()) == (4, [2])


def test_a_globus_outage_is_told_once_and_loses_no_job(lab, globus):
    keeper = on(lab, backend="globus", endpoint=ENDPOINT)
    keeper.start(-1)
    globus.down = True
    keeper.until(lambda: keeper.news)
    globus.down = False
    keeper.collect()
    assert [text[:22] for text in keeper.news] == ["here cannot be reached", "here answers again."]
    assert lab.json("results", "--all")[0]["error"] == "negative"


def test_check_names_what_keeps_globus_from_taking_jobs(lab, globus, tmp_path):
    on(lab, backend="globus", endpoint=ENDPOINT)
    globus.online = False
    with pytest.raises(AttobarnError, match="is offline"):
        lab.do("check")
    lab.env["XDG_STATE_HOME"] = str(tmp_path)
    with pytest.raises(AttobarnError, match="attobarn login globus"):
        lab.do("check")


@pytest.mark.parametrize("version", [1, 2])
def test_an_iri_job_survives_a_lost_answer_and_a_death(lab, monkeypatch, version):
    with Iri(version) as facility:
        for name, value in facility.env.items():
            monkeypatch.setenv(name, value)
        (lab.root / "far away").mkdir()
        first = on(lab, backend="iri", resource=RESOURCE, buckets={"b": {"walltime": "00:05:00"}})
        assert "Ready for here" in lab.do("check")
        facility.fail("/compute/job", 502, accepted=True)
        first.start(2)
        first.die()
        (heir := lab.keeper()).collect()
        ((spec, _),) = facility.jobs.values()
        assert (lab.results()["x=2"]["square"], lab.ran()) == (4, [2])
        assert spec["attributes"] == {"duration": 300}

        lab.hold()
        heir.start(3)
        heir.cancel("x=3")
        heir.collect()
        assert "canceled" in lab.json("results", "--all")[1]["error"]


def test_a_slurm_job_gets_its_token_but_slurm_does_not(lab, slurm, monkeypatch):
    monkeypatch.setenv("BEARER_TOKEN", token := "eyJ.a-grid-token.xyz")
    task = TASK.replace('return {"square"', 'return {"n": len(os.environ["BEARER_TOKEN"]), "s"')
    (lab.root / "task.py").write_text(task)
    sent, call = [], slurm_client.call
    monkeypatch.setattr(slurm_client, "call", lambda *a, **k: sent.append((a, k)) or call(*a, **k))
    (keeper := on(lab, backend="slurm")).start(2)
    keeper.collect()
    assert lab.results()["x=2"]["n"] == len(token)
    (submission,) = [each for each in sent if each[0][0] == "sbatch"]
    assert token not in repr(submission)


def lost_tasks(lab, globus, monkeypatch, count):
    """Tasks of ten minutes that the endpoint never takes, and a way to let minutes pass."""
    globus.online, now = False, time.time()
    buckets = {"b": {"user_config": {"walltime": "00:10:00"}}}
    keeper = on(lab, backend="globus", endpoint=ENDPOINT, buckets=buckets, max_concurrent=count)
    tasks = [keeper.start(x).handle for x in range(count)]

    def after(minutes):
        clock = SimpleNamespace(time=lambda: now + 60 * minutes, monotonic=time.monotonic)
        monkeypatch.setattr("attobarn.campaign.keeper.time", clock)

    return keeper, tasks, after


def test_globus_is_asked_about_all_tasks_at_once_and_any_can_be_released(lab, globus, monkeypatch):
    monkeypatch.setattr("attobarn.hpc.globus.compute.BATCH", 3)
    keeper, _, _ = lost_tasks(lab, globus, monkeypatch, 5)
    keeper.tick()
    assert [len(each.body["task_ids"]) for each in globus.sent("/batch_status")] == [3, 2]
    assert "cannot cancel" in keeper.cancel("x=0")
    lab.do("withdraw", "x=1")
    keeper.tick()
    assert keeper.in_flight() == {"x=2", "x=3", "x=4"}
    assert keeper.start(0).held


def test_an_overdue_globus_task_frees_its_key_and_may_still_bring_a_result(
    lab, globus, monkeypatch
):
    first, tasks, after = lost_tasks(lab, globus, monkeypatch, 2)
    after(100)
    first.tick()
    assert len(first.in_flight()) == 2
    first.die()
    after(150)
    (keeper := lab.keeper()).collect()
    facts = lab.json("status")
    assert (facts["failed"], facts["running"]) == (2, [])
    assert facts["node_hours"] == pytest.approx(2 / 6)

    again = keeper.start(0)
    late = JSONData().serialize(json.dumps({"value": {"square": 1}}))
    for task in tasks:
        globus.tasks[task] |= {"status": "success", "result": late}
    keeper.until(lab.results)
    assert (lab.results(), keeper.held) == ({"x=1": {"square": 1}}, {"x=0": again})


def test_with_no_walltime_only_a_job_that_has_not_started_is_given_up(lab, monkeypatch):
    buckets = {"b": {"max_wait": "00:10:00"}}
    with pytest.raises(ValueError, match="max_wait needs a walltime"):
        System(endpoint=ENDPOINT, buckets=buckets)
    keeper = on(lab, backend="local", buckets=buckets, max_concurrent=2)
    lab.hold()
    keeper.start(0)
    wait_for(lambda: list(lab.campaign.shared.glob("jobs/*/*/started")))
    monkeypatch.setattr(Local, "start", lambda *_: "in a queue")
    monkeypatch.setattr(Local, "look", lambda *_: "live")
    monkeypatch.setattr(Local, "cancel", lambda *_: None)
    keeper.start(1)
    clock = SimpleNamespace(time=lambda: time.time() + 3600, monotonic=time.monotonic)
    monkeypatch.setattr("attobarn.campaign.keeper.time", clock)
    keeper.until(lambda: keeper.in_flight() == {"x=0"})
    lab.release()
    keeper.until(lab.results)
    assert list(lab.results()) == ["x=0"]


def test_iri_jobs_get_their_attributes_and_are_followed_by_one_list(lab, monkeypatch):
    with Iri() as facility:
        for name, value in (facility.env | {"BEARER_TOKEN": "eyJ.a-grid-token.xyz"}).items():
            monkeypatch.setenv(name, value)
        (lab.root / "far away").mkdir()
        attributes = {"custom_attributes": {"constraint": "cpu"}}
        keeper = on(lab, backend="iri", resource=RESOURCE, buckets={"b": attributes})
        said = lab.do("check")
        assert "Jobs will not get BEARER_TOKEN" in said
        assert "IRI_ACCESS_TOKEN will expire" in said
        lab.hold()
        for x in range(3):
            keeper.start(x)
        keeper.tick()
        assert [spec["attributes"] for spec, _ in facility.jobs.values()] == [attributes] * 3
        assert facility.sent(f"/compute/status/{RESOURCE}/") == []
        lab.release()
        keeper.collect()
        assert (len(lab.results()), "grid-token" in repr(facility.requests)) == (3, False)
