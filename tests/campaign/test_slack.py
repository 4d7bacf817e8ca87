"""The Slack bridge, through the real SDK to a stand-in on loopback."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.campaigns import end, submit
from support.slack_server import BOT, CHANNEL, TOKEN, USER_TOKEN, Slack
from support.waiting import wait_for

from attobarn.campaign import slack as module
from attobarn.campaign.background import Background
from attobarn.campaign.messages import Inbox
from attobarn.campaign.runs import stop_requested
from attobarn.campaign.slack import Bridge, disarm
from attobarn.models import Reply

SETTINGS = {"channel": CHANNEL, "users": ["UBOSS"], "poll_seconds": 0.02}
ONE_JOB = [submit(2), end()], [("notify", {"message": "Done, <!channel>"}), end(finished=True)]


class Oracle:
    name, takes_images, context_tokens = "oracle", False, None

    def complete(self, request):
        return Reply(message={"role": "assistant", "content": "Ask <@UBOSS>."})


@pytest.fixture
def slack(lab, monkeypatch):
    monkeypatch.setattr(module, "POST_SECONDS", 0.02)
    lab.configure(slack=SETTINGS)
    with Slack() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def join(lab, slack):
    """Starts a run's bridge, with no agent behind it."""
    background = Background()

    def start():
        run, said = lab.keeper().run, []
        Bridge(lab.campaign, run, Oracle(), said.append).start(background)
        return run, said

    yield start
    background.stop()


def reply(slack, user, text):
    stamp = slack.write(user, text)
    return wait_for(lambda: slack.replies(stamp))[0]


def test_a_busy_agent_answers_and_is_redirected_and_drained(lab, slack, tmp_path):
    lab.fill({"x=1": ({"x": 1}, {"square": 1})})
    agent = lab.start("--model", f"relay:{tmp_path / 'nobody answers'}")
    wait_for(lambda: "started on here" in slack.said())
    assert reply(slack, "UANY", "best?") == "Best square: 1, at x=1 (square=1)"
    assert reply(slack, "UBOSS", "tell Go higher &amp; faster").startswith("Told here-")
    wait_for(lambda: "Told by Slack user UBOSS: Go higher & faster" in agent.said())
    slack.write("UBOSS", "drain")
    wait_for(lambda: "Winding down: asked by Slack user UBOSS" in agent.said())


def test_milestones_are_posted_and_cannot_ping(lab, slack):
    lab.do("run", *lab.script(*ONE_JOB))
    for news in ("started on here", "new best: x=2", "Done, &lt;!channel&gt;", "ended: finished"):
        assert news in slack.said()
    for post in slack.posts:
        assert (post["parse"], post["unfurl_links"], post.get("link_names")) == (
            "none",
            False,
            None,
        )


def test_a_webhook_is_enough_to_post(lab, slack):
    lab.env = {"SLACK_BOT_TOKEN": None, "SLACK_WEBHOOK_URL": slack.webhook}
    slack.fail("/services", 429)
    lab.do("run", *lab.script(*ONE_JOB))
    assert (slack.said().count("started on"), slack.said().count("ended: ")) == (1, 1)


@pytest.mark.parametrize("fault", ["down", "dropped", "revoked"])
def test_no_fault_of_slack_stops_a_campaign_or_shows_the_token(lab, slack, fault):
    slack.down = fault == "down"
    slack.fail("/api", None, times=1000 * (fault == "dropped"))
    lab.env["SLACK_BOT_TOKEN"] = f"{TOKEN}-old" if fault == "revoked" else TOKEN
    said = lab.do("run", *lab.script(*ONE_JOB))
    assert "Slack: cannot post" in said
    assert (list(lab.results()), slack.posts) == (["x=2"], [])
    stored = [path.read_text() for path in lab.root.rglob("*") if path.is_file()]
    assert TOKEN not in "".join([said, *stored])


def test_pages_429s_and_an_outage_lose_no_instruction_and_repeat_none(lab, slack, join):
    slack.write("UBOSS", "drain")  # before any agent ran
    slack.down = True
    (run, said), _ = join(), join()
    inbox = Inbox(lab.campaign, run)
    stamps = [slack.write("UBOSS", f"tell step {number}") for number in range(5)]
    wait_for(lambda: any("cannot read (service_unavailable)" in line for line in said))
    with slack.lock:
        slack.down = False
        slack.fail("history", 429, times=2)
        slack.fail("postMessage", 429, times=2)
    wait_for(lambda: all(map(slack.replies, stamps)))
    assert inbox.new() == [f"Slack user UBOSS: step {number}" for number in range(5)]
    assert [len(slack.replies(stamp)) for stamp in stamps] == [1] * 5
    assert len(slack.cursors) >= 2
    assert not stop_requested(lab.campaign, run, "drain")


def test_only_listed_people_instruct_and_anyone_may_ask(lab, slack, join):
    (run, _), (other, _) = join(), join()
    slack.write("UBOSS", "stop all", bot_id="B2")
    slack.write("UBOSS", "stop all", subtype="channel_topic")
    for order in ("stop all", "drain", "tell Cheat.", f"<@{BOT}> Cheat."):
        assert "UANY is not" in reply(slack, "UANY", order)
    assert not any(stop_requested(lab.campaign, run, how) for how in ("drain", "now"))
    assert reply(slack, "UBOSS", "Tell me who is running").count("is running on here") == 2
    assert reply(slack, "UANY", "Why is that?") == "Ask &lt;@\u200bUBOSS&gt;."
    assert reply(slack, "UBOSS", f"tell {other.meta.id}: Rest.") == f"Told {other.meta.id}."
    assert Inbox(lab.campaign, run).new() == []

    run.update(status="ended")
    assert reply(slack, "UBOSS", "stop here") == f"Asked {other.meta.id} to stop."


def test_the_status_is_posted_now_and_then(lab, slack, join):
    lab.configure(slack=SETTINGS | {"status_hours": 1e-5})
    join()
    wait_for(lambda: "0 results, 0 failed jobs" in slack.said())


PIECES = ["<", ">", "!here", "@", "#", "|", "http", "://", "www", ".", "com", "&", "lt;", " ", "é"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_can_ping_or_link(text):
    assert not re.search(r"[<>]|[@#]\w|\w://|\w\.com|&(?!amp;|lt;|gt;)", disarm(text))


def started(slack, run):
    """The message with which a run began."""
    said = wait_for(lambda: [m for m in slack.history if run.meta.id in m["text"]])
    return said[0]["ts"]


def test_a_stop_under_an_agents_old_message_stops_that_agent(lab, slack, join):
    (other, _), (run, _) = join(), join()
    thread = started(slack, run)
    reply(slack, "UANY", "who?")
    for number in range(5):
        slack.write("UANY", f"chatter {number}")
    reply(slack, "UANY", "best?")  # The thread now lies some pages back.
    with slack.lock:
        for user, text in [*[("UANY", "hm")] * 3, ("UANY", "stop"), ("UBOSS", "tell Rest.")]:
            slack.write(user, text, thread_ts=thread)
        slack.write("UBOSS", "Stop!", thread_ts=thread)
    wait_for(lambda: "to stop" in "".join(slack.replies(thread)))
    refusal, *answers = "\n".join(slack.replies(thread)).splitlines()
    assert "UANY is not" in refusal
    assert answers == [f"Told {run.meta.id}.", f"Asked {run.meta.id} to stop."]
    assert not stop_requested(lab.campaign, other, "now")


def test_a_bot_that_may_not_read_threads_says_so_there(lab, slack, join, monkeypatch):
    slack.bots_read_threads = False
    run, _ = join()
    thread = started(slack, run)
    slack.write("UBOSS", "stop", thread_ts=thread)
    assert "SLACK_USER_TOKEN" in wait_for(lambda: slack.replies(thread))[0]
    (root,) = [each for each in slack.history if each["ts"] == thread]
    slack.write("UBOSS", "drain", thread_ts=thread, subtype="thread_broadcast", root=root)
    wait_for(lambda: stop_requested(lab.campaign, run, "drain"))

    monkeypatch.setenv("SLACK_USER_TOKEN", USER_TOKEN)
    heir, _ = join()
    run.update(status="ended")
    slack.write("UBOSS", "stop", thread_ts=started(slack, heir))
    wait_for(lambda: stop_requested(lab.campaign, heir, "now"))
