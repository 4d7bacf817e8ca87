"""Listing, telling, asking and stopping agents that run in processes of their own."""

import os
import signal
import stat
import time

import pytest
from support.campaigns import end, submit
from support.model_server import ModelServer
from support.waiting import wait_for

from attobarn.campaign.messages import Inbox
from attobarn.errors import UsageError


def waiting(lab, *later):
    """An agent that has submitted one job, which is held."""
    lab.hold()
    agent = lab.start(*lab.script([submit(2), end()], *later))
    wait_for(lambda: "Cycle 1" in agent.said() and lab.ran())
    return agent


def test_a_waiting_agent_calls_no_model_until_it_is_told_or_drained(lab):
    agent = waiting(lab, [end()], [end()], [submit(3), end(conclusion="Four it is.")])
    time.sleep(0.3)
    (row,) = lab.json("list")
    assert (row["state"], row["pid"], row["running"]) == ("running", agent.pid, 1)
    assert row["model_calls"] == 1
    assert f"{row['id']} is running on here" in lab.do("ask", "Who is running?")

    assert lab.do("tell", "Stay below ten.") == f"Told {row['id']}.\n"
    wait_for(lambda: "Cycle 2" in agent.said())
    (lab.campaign.shared / "ANNOUNCEMENTS.md").write_bytes(b"\xef\xbb\xbfOdd numbers only.\r\n")
    wait_for(lambda: "Cycle 3" in agent.said())
    assert ": Stay below ten.\n- ANNOUNCEMENTS.md: Odd numbers only.\n" in lab.heard(3)[0]

    lab.do("stop", "--drain", "her")
    wait_for(lambda: lab.json("list")[0]["state"] == "draining")
    lab.release()
    assert agent.wait() == 0
    prompt, refusal, _ = lab.heard(4)
    assert "outcome: square=4" in prompt
    assert "winding down" in refusal
    assert (lab.ran(), lab.do("list")) == ([2], "No agent is running.\n")
    assert "drained: asked by" in lab.do("list", "--all")
    assert lab.do("ask", "What did cycle 4 conclude?").endswith("cycle 4: Four it is.\n")


@pytest.mark.parametrize(
    ("how", "status", "state", "reason"),
    [
        ("stop", 0, "ended", "stopped by"),
        (signal.SIGTERM, 130, "ended", "interrupted; 1 jobs are left"),
        (signal.SIGKILL, -9, "died", ""),
    ],
)
def test_the_next_run_picks_up_the_jobs_however_one_ended(lab, how, status, state, reason):
    agent = waiting(lab)
    lab.do("stop", "all") if how == "stop" else agent.send_signal(how)
    assert agent.wait() == status
    (row,) = lab.json("list", "--all")
    assert (row["state"], row["reason"][: len(reason)]) == (state, reason)
    lab.release()
    said = lab.do("run", *lab.script([submit(2), end(finished=True)], [end()]))
    assert f"Took over x=2 from {row['id']}" in said
    assert (list(lab.results()), lab.ran()) == (["x=2"], [2])


def test_the_time_limit_drains_and_the_stall_limit_stops(lab):
    lab.hold()
    limits = ("--max-seconds", "0.01", "--stall-seconds", "0.5")
    (dead := lab.keeper()).start(2)
    dead.die()
    agent = lab.start(*limits, *lab.script([end()]))
    assert agent.wait() == 0
    assert "Winding down: the time limit" in agent.said()
    assert "Ended: stopped by the stall limit" in agent.said()


def test_an_instruction_with_no_agent_goes_to_the_next_one_alone(lab):
    assert "The next will be told" in lab.do("tell", "Begin at five.")
    (lab.campaign.shared / "ANNOUNCEMENTS.md").write_text("Old news.\n")
    first, second = (Inbox(lab.campaign, lab.keeper().run).new() for _ in range(2))
    assert ([text.partition(": ")[2] for text in first], second) == (["Begin at five."], [])


def test_a_run_must_be_named_clearly(lab):
    first, _ = (lab.keeper().run for _ in range(2))
    with pytest.raises(UsageError, match="could be"):
        lab.do("stop", "here")
    with pytest.raises(UsageError, match="There is no run 'there'"):
        lab.do("tell", "--run", "there", "Hello.")
    os.utime(first.folder / "heartbeat", (0, 0))
    assert [row["state"] for row in lab.json("list", "--all")] == ["silent", "running"]


def test_an_unusual_question_goes_to_a_model_that_can_read_the_results(lab):
    lab.fill({"x=3": ({"x": 3}, {"square": 9})})
    assert lab.do("ask", "What's the best result so far?") == "Best square: 9, at x=3 (square=9)\n"
    assert "Only this summary" in lab.do("ask", *lab.script(), "Is it convex?")

    def model(request):
        if (last := request["messages"][-1])["role"] == "tool":
            return {"role": "assistant", "content": f"I found {last['content']}"}
        call = {"name": "find_results", "arguments": "{}"}
        return {"role": "assistant", "tool_calls": [{"id": "1", "function": call}]}

    with ModelServer(model) as server:
        lab.env["OPENAI_BASE_URL"] = server.url
        said = lab.do("ask", "--model", "openai:test", "Is it convex?")
    assert said == "I found 1 of 1\nx=3: square=9\n"


def test_all_that_is_made_in_a_groups_folder_is_the_groups(lab):
    lab.campaign.shared.mkdir()
    lab.campaign.shared.chmod(0o2770)
    lab.callback(os.umask, os.umask(0o077))
    lab.do("run", *lab.script([submit(2), end()], [end(finished=True)]))
    for path in lab.campaign.shared.rglob("*"):
        wanted = stat.S_IRWXG if path.is_dir() else stat.S_IRGRP
        assert path.stat().st_mode & (stat.S_IRWXO | wanted) == wanted, path
