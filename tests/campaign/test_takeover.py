"""What becomes of jobs when their run dies or stalls, with real local jobs."""

import os
import signal
import time

import psutil
import pytest
from support.campaigns import end, job
from support.waiting import wait_for

from attobarn.campaign.backends.base import job_folder
from attobarn.campaign.backends.local import Local
from attobarn.campaign.claims import Claims
from attobarn.campaign.keeper import Refused


class Death(BaseException):
    pass


def square(x):
    return {f"x={x}": {"square": x * x, "secrets": []}}


@pytest.mark.parametrize("spawned", [False, True])
def test_a_death_in_the_middle_of_a_submission_runs_the_job_once(lab, monkeypatch, spawned):
    def start(*arguments, real=Local.start):
        if spawned:
            real(*arguments)
        raise Death

    first = lab.keeper()
    with monkeypatch.context() as patch, pytest.raises(Death):
        patch.setattr(Local, "start", start)
        first.start(2)
    first.die()
    lab.keeper().collect()
    assert (lab.results(), lab.ran()) == (square(2), [2])


def test_a_claim_lasts_as_long_as_its_run_beats_whatever_the_clocks_say(lab, monkeypatch):
    lab.configure(lease_seconds=0.01)
    lab.hold()
    owner, other = lab.keeper(), lab.keeper()
    owner.start(2)
    monkeypatch.setattr(time, "time", lambda: 2**33)
    for _ in range(5):
        owner.run.beat()
        os.utime(owner.run.folder / "heartbeat", (0, 0))
        other.tick()
        time.sleep(0.02)
    assert not other.held
    with pytest.raises(Refused, match=f"claimed by {owner.run.meta.id}"):
        other.start(2)


def test_a_silent_runs_job_is_collected_by_another_and_not_by_itself(lab):
    lab.configure(lease_seconds=0.2)
    stalled, other = lab.keeper(), lab.keeper()
    folder = job_folder(lab.campaign, stalled.start(2).job)
    wait_for((folder / "outcome.json").exists)
    other.collect()
    stalled.collect()
    assert stalled.news == ["x=2 was taken over by another run."]
    assert (lab.results(), lab.ran(), len(lab.json("results", "--all"))) == (square(2), [2], 1)


def test_a_job_that_waits_in_an_unreachable_queue_is_fenced_and_run_here(lab):
    lab.configure(lease_seconds=0.2, systems={"here": lab.system(), "far": {"backend": "slurm"}})
    queued = job("gone", args={"x": 2}, system="far", bucket="default", prediction="Four.")
    claims = Claims(lab.campaign.site, "gone")
    claims.advance(claims.claim("x=2", queued), "submitted", handle="17")
    (heir := lab.keeper()).collect()
    (row,) = lab.json("results")
    assert (row["system"], row["prediction"]) == ("here", "Four.")

    request = heir.task.request({"x": 2}, lab.system()["target"]) | {"pulse": 1}
    os.waitpid(int(heir.backend("here").start(queued, request).split()[0]), 0)
    assert lab.ran() == [2]


def test_a_job_that_vanishes_fails_and_frees_its_key(lab):
    lab.configure(lease_seconds=1)
    lab.hold()
    keeper = lab.keeper()
    worker = psutil.Process(int(keeper.start(2).handle.split()[0]))
    wait_for(lab.ran)
    for process in [worker, *worker.children()]:
        process.send_signal(signal.SIGKILL)
    keeper.collect()
    assert "vanished" in lab.json("results", "--all")[0]["error"]
    lab.release()
    keeper.start(2)
    keeper.collect()
    assert lab.results() == square(2)


def test_an_unreadable_outcome_fails_only_its_job(lab):
    lab.hold()
    keeper = lab.keeper()
    (job_folder(lab.campaign, keeper.start(2).job) / "outcome.json").write_text("{")
    keeper.collect()
    assert "outcome cannot be read" in lab.json("results", "--all")[0]["error"]


def test_runs_on_one_system_share_its_capacity(lab):
    lab.configure(systems={"here": lab.system(max_concurrent=1)})
    lab.hold()
    lab.keeper().start(1)
    with pytest.raises(Refused, match="capacity of 1"):
        lab.keeper().start(2)


def test_the_last_jobs_of_a_spent_budget_are_collected_from_a_silent_run(lab):
    lab.configure(lease_seconds=0.3, budget={"jobs": 1})
    wait_for((job_folder(lab.campaign, lab.keeper().start(2).job) / "outcome.json").exists)
    assert "drained: the campaign's budget" in lab.do("run", *lab.script([end()]))
    assert lab.results() == square(2)
    assert "outcome: square=4" in lab.heard(1)[0]
