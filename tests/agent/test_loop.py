import json
import threading
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scripted import Scripted, call, calls, png, say

from attobarn.agent.journal import finished
from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import ToolError, ToolResult, tool
from attobarn.models import Reply


@tool
def add(a: int, b: int = 1) -> str:
    """Add."""
    if a < 0:
        raise ToolError("a is negative")
    return str(a + b)


@tool
def submit(verdict: str) -> ToolResult:
    """Submit."""
    return ToolResult("ok", final={"verdict": verdict})


@tool
def plot() -> ToolResult:
    """Plot."""
    return ToolResult("a plot", images=[png()])


def adds(*values):
    return [calls(call("add", {"a": value})) for value in values]


def run(script, *, journal=None, tools=(add, submit, plot), **options):
    model = Scripted(script)
    return run_agent(Agent(model, "sys", tools, **options), "task", journal=journal), model


def test_calls_are_answered_in_order_and_unknown_fields_kept():
    first = calls(call("add", {"a": 1}, id="x", extra_content={"sig": "s"}), call("add", {"a": 5}))
    result, model = run([{**first, "thinking_blocks": [1]}, say("8")])
    assert (result.stop, result.text, result.final) == ("done", "8", None)
    assert (result.totals.calls, result.totals.prompt_tokens, result.totals.cost) == (2, 20, 0.5)
    reply, one, two = model.requests[1].messages[2:]
    assert (reply["thinking_blocks"], reply["tool_calls"][0]) == ([1], first["tool_calls"][0])
    assert (one["content"], two["content"]) == ("2", "6")


def test_only_neighbouring_read_only_calls_overlap():
    both, log = threading.Barrier(2, timeout=30), []

    def look(name: str) -> str:
        """Look."""
        both.wait()
        log.append("look")
        return name

    def change() -> str:
        """Change."""
        log.append("change")
        return "changed"

    pair = [call("look", {"name": "a"}), call("look", {"name": "b"})]
    tools = [tool(look, read_only=True), tool(change)]
    _, model = run([calls(*pair, call("change"), *pair), say("end")], tools=tools)
    assert log == ["look", "look", "change", "look", "look"]
    assert [m["content"] for m in model.requests[1].messages[3:]] == ["a", "b", "changed", "a", "b"]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (call("add", '{"a": 1'), "not valid JSON (EOF while parsing an object at line 1 column 7)"),
        (call("add", '{"a": NaN}'), "not valid JSON"),
        (call("add", "[1]"), "must be one JSON object"),
        (call("add", ""), "a: Field required"),
        (call("add", {"a": "x"}), "a: Input should be a valid integer"),
        (call("add", {"a": 1, "bb": 2}), "unknown key 'bb'; did you mean 'b'?"),
        (call("functions.sub mit"), "no tool named 'functions.sub mit'; known: add, submit, plot"),
        (call("ad"), "did you mean 'add'?"),
        (call("add", {"a": -1}), "Error: a is negative"),
        (call("add", {"a": 1}, id=None), "2\n\nThis call had no id"),
        (call("add", {"a": 1}, id="t0n0"), "2\n\nThis call repeated an earlier call's id"),
    ],
)
def test_a_bad_call_is_explained(bad, told):
    result, model = run([calls(call("add", {"a": 7}), bad), say("end")])
    assert told in model.last()
    assert result.stop == "done"


def test_a_repeated_id_keeps_its_signature():
    same = call("add", {"a": 1}, id="c__thought__SIG")
    _, model = run([calls(same, same), say("end")])
    ids = [m["tool_call_id"] for m in model.requests[1].messages[3:]]
    assert ids == ["c__thought__SIG", "call00001__thought__SIG"]


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "add", "{}", "{", "\ud83d é"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=3,
)
functions = st.fixed_dictionaries({}, optional={"name": junk, "arguments": junk})
items = st.fixed_dictionaries({}, optional={"id": junk, "function": functions | junk})
messages = st.fixed_dictionaries(
    {}, optional={"content": junk, "tool_calls": st.lists(items, max_size=3) | junk}
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(messages, min_size=3, max_size=3))
def test_any_reply_leaves_a_valid_history_that_only_grows(script):
    result, model = run([Reply(message=m) for m in script], max_turns=3, must_submit="submit")
    assert result.totals.calls == 3
    for before, after in pairwise(model.requests):
        assert json.dumps(after.messages).startswith(json.dumps(before.messages)[:-1])


def test_empty_and_cut_replies_are_nudged():
    cut = Reply(message=say("half"), finish_reason="length")
    cut_call = Reply(message=calls(call("add", '{"a"', id="c")), finish_reason="length")
    result, model = run([say(None), cut, cut_call, say("whole")])
    assert "was empty" in model.last(1)
    assert "cut off" in model.last(2)
    assert "not valid JSON" in model.last(3) and "cut off" in model.last(3)
    assert (result.stop, result.text) == ("done", "whole")
    assert run([say("")] * 3)[0].stop == "repeating"


def test_the_budget_warns_runs_the_last_calls_and_can_be_raised(tmp_path):
    journal, script = tmp_path / "j.jsonl", [*adds(*range(5)), say("end")]
    result, model = run(script, journal=journal, max_turns=5)
    assert (result.stop, finished(journal)) == ("turns", None)
    assert model.last(1) == "1"
    assert model.last(2).startswith("2\n\nWarning: you have 3 replies left")
    assert "next reply is your last" in model.last(4)
    assert json.loads(journal.read_text().splitlines()[-1])["text"] == "5"
    result, again = run(script, journal=journal, max_turns=5)
    assert (result.stop, again.requests) == ("turns", [])
    result, again = run(script, journal=journal, max_turns=50)
    assert (result.stop, again.last(), finished(journal)) == ("done", "5", result)
    assert again.requests[0].messages[:-2] == model.requests[-1].messages


def test_a_submission_in_the_last_turn_counts():
    script = [calls(call("submit", {"verdict": "PASS"}), call("add", {"a": 1}))]
    result, _ = run(script, max_turns=1, must_submit="submit")
    assert (result.stop, result.final) == ("done", {"verdict": "PASS"})


def test_repeating_is_warned_stopped_and_given_another_chance(tmp_path):
    journal, script = tmp_path / "j.jsonl", [*adds(*[1] * 6), say("end")]
    result, model = run(script, journal=journal)
    assert (result.stop, result.totals.calls) == ("repeating", 5)
    assert ["Warning" in model.last(turn) for turn in range(1, 5)] == [False, False, True, True]
    assert run(script, journal=journal, max_turns=5)[0].stop == "turns"
    result, model = run(script, journal=journal)
    assert "stopped for repeating" in model.last(0)
    assert result.stop == "done"


def test_a_cycle_is_repetition_but_a_call_between_new_ones_is_not():
    assert run(adds(*[1, 2] * 10))[0].stop == "repeating"
    assert run([*adds(0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0), say("end")])[0].stop == "done"


def test_must_submit_nudges_twice_each_time(tmp_path):
    journal = tmp_path / "j.jsonl"
    script = [*[say("fine")] * 5, calls(call("submit", {"verdict": "PASS"}))]
    result, model = run(script, journal=journal, must_submit="submit")
    assert (result.stop, result.totals.calls) == ("no_submission", 3)
    assert "call submit" in model.last(1)
    result, model = run(script, journal=journal, must_submit="submit")
    assert "call submit" in model.last(0)
    assert (result.stop, result.final) == ("done", {"verdict": "PASS"})


@pytest.mark.parametrize("takes_images", [True, False])
def test_images(takes_images):
    script = [calls(call("plot"), call("add", {"a": 1})), say("end")]
    model = Scripted(script, takes_images=takes_images)
    run_agent(Agent(model, "sys", [add, plot]), "task", images=[png(3)])
    sent = model.requests[1].messages
    if takes_images:
        assert [m["role"] for m in sent[3:]] == ["tool", "tool", "user"]
        for message in (sent[1], sent[5]):
            assert message["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVB")
    else:
        assert "image_url" not in json.dumps(sent)
        assert all("cannot see images" in sent[n]["content"] for n in (1, 3))


def test_hooks(tmp_path):
    agent = Agent(Scripted([*adds(1, 2), say("end")]), "sys", [add], role="critic")
    costs, journal = [], tmp_path / "j.jsonl"

    def limit():
        if len(costs) == 2:
            raise RuntimeError("over the limit")

    options = {"journal": journal, "step": "s", "on_reply": lambda t: costs.append(t.cost)}
    with pytest.raises(RuntimeError, match="over the limit"):
        run_agent(agent, "task", before_call=limit, **options)
    run_agent(agent, "task", **options)
    assert costs == [0.25, 0.5, 0.75]
    assert [(r.step, r.role, r.turn) for r in agent.model.requests] == [
        ("s", "critic", turn) for turn in range(3)
    ]


def test_an_agent_that_could_not_work_is_refused():
    with pytest.raises(ValueError, match="must_submit"):
        Agent(Scripted([]), "", [add], must_submit="submit")
    with pytest.raises(ValueError, match="share a name"):
        Agent(Scripted([]), "", [add, add])
