import json
from itertools import pairwise

import pytest
from support.scripted import Scripted, call, calls, png, say

from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import ToolResult, tool
from attobarn.models import ContextOverflow, Reply, Usage


@tool
def work(n: int, size: int = 2000, code: str = "") -> ToolResult:
    """Work."""
    return ToolResult(f"head{n} " + "x" * size + f" tail{n}", images=[png()] * (n == 0))


def run(turns, *, task="task", journal=None, arguments=None, **options):
    script = [calls(call("work", {"n": n, **(arguments or {})})) for n in range(turns)]
    model = Scripted([*script, say("end")], **options)
    assert run_agent(Agent(model, "sys", [work], 99), task, journal=journal).stop == "done"
    return [request.messages for request in model.requests]


def test_old_output_images_and_arguments_go_first(tmp_path):
    journal = tmp_path / "j.jsonl"
    sent = run(16, journal=journal, arguments={"code": "y" * 2000}, context_tokens=20000)
    rewrites = [after for before, after in pairwise(sent) if after[: len(before)] != before]
    assert len(rewrites) == journal.read_text().count('"kind":"compact"') == 1
    compacted = rewrites[0]
    assert len(json.dumps(compacted)) / 4 < 10500
    assert (
        "characters cut"
        in json.loads(compacted[2]["tool_calls"][0]["function"]["arguments"])["code"]
    )
    assert compacted[3]["content"].startswith("head0")
    assert compacted[3]["content"].endswith("tail0\n\n[The image was removed to save room.]")
    assert "characters cut" not in json.dumps(compacted[-6:])


@pytest.mark.parametrize("options", [{"context_tokens": 4000}, {"refuse_over": 16000}])
def test_then_the_oldest_turns_go(options):
    sent = run(60, **options)
    assert "turns were dropped" in json.dumps(sent[-1])
    for n, messages in enumerate(sent[2:], 1):
        assert messages[:2] == sent[0]
        assert len(json.dumps(messages)) <= 16000
        assert messages[-1]["content"].startswith(f"head{n} " + "x" * 2000)


def test_the_latest_result_is_cut_only_as_a_last_resort():
    assert "cut" not in run(2, arguments={"size": 14000}, context_tokens=4200)[-1][-1]["content"]
    assert "cut" in run(2, arguments={"size": 50000}, refuse_over=16000)[-1][-1]["content"]


def test_the_servers_count_brings_compaction_forward():
    def final_request(prompt_tokens):
        script = [calls(call("work", {"n": n}, id=f"c{n}")) for n in range(1, 9)]
        last = Reply(message=script.pop(), usage=Usage(prompt_tokens=prompt_tokens))
        model = Scripted([*script, last, say("end")], context_tokens=10000)
        run_agent(Agent(model, "sys", [work]), "task")
        return json.dumps(model.requests[-1].messages)

    assert "characters cut" not in final_request(4000)
    assert "characters cut" in final_request(8000)


@pytest.mark.parametrize("options", [{"context_tokens": 1000}, {"refuse_over": 4000}])
def test_a_task_that_cannot_fit(options):
    with pytest.raises(ContextOverflow, match="nothing more can be left out"):
        run(0, task="t" * 5000, **options)
