import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scripted import Scripted, call, calls, png, say

from attobarn.agent import loop
from attobarn.agent.journal import Totals, finished, open_journal, replies, totals
from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import ToolResult, tool
from attobarn.errors import UsageError
from attobarn.models import Reply, Usage

SCRIPT = [
    calls(call("work", {"n": 0}), call("work", {"n": 1}, id=None)),
    say("é\u2028\ud83d"),
    *[calls(call("work", {"n": n})) for n in range(2, 9)],
    calls(call("work", {"n": 9}), call("work", {"n": 10})),
]


def attempt(journal, system="sys"):
    ran = []

    def work(n: int) -> ToolResult:
        """Work."""
        ran.append(n)
        final = {"n": n} if n == 9 else None
        return ToolResult("µ\n" * 500, images=[png()] * (n == 1), final=final)

    model = Scripted(SCRIPT, context_tokens=3200)
    agent = Agent(model, system, [tool(work)], max_turns=10, must_submit="work")
    result = run_agent(agent, "task", journal=journal)
    return result, [request.model_dump_json() for request in model.requests], ran


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    journal = tmp_path_factory.mktemp("whole") / "j.jsonl"
    result, requests, ran = attempt(journal)
    assert (result.stop, result.final, ran) == ("done", {"n": 9}, list(range(11)))
    content = journal.read_bytes()
    assert b'"kind":"compact"' in content and b"base64" not in content
    return journal, content, result, requests


def check_cut(whole, cut):
    journal, content, result, requests = whole
    journal.write_bytes(content[:cut])
    kinds = [json.loads(line)["kind"] for line in content[:cut].split(b"\n")[:-1]]
    assert totals(journal).calls == kinds.count("reply")
    assert finished(journal) == (result if "stop" in kinds else None)
    with mock.patch.object(loop, "RERUN", ""):  # That remark is the only difference.
        resumed = attempt(journal, "changed since" if kinds else "sys")
    left = list(range(kinds.count("result"), 11))
    assert resumed == (result, requests[kinds.count("reply") :], left)
    assert journal.read_bytes() == content


@pytest.mark.thorough
def test_a_cut_after_any_line_repeats_nothing(whole):
    for cut in [position + 1 for position, byte in enumerate(whole[1]) if byte == 10]:
        check_cut(whole, cut)


@pytest.mark.thorough
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(data=st.data())
def test_a_cut_at_any_byte_repeats_nothing(whole, data):
    check_cut(whole, data.draw(st.integers(0, len(whole[1]))))


CHILD = '''
import os, resource, signal, sys
from pathlib import Path
from support.scripted import Scripted, call, calls, say
from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import tool

journal, fault = Path(sys.argv[1]), sys.argv[2]

def work(n: int) -> str:
    """Work."""
    print("work", n, flush=True)
    if n == 2 and fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if n == 2 and fault == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size + 20,) * 2)
    return "ok"

script = [calls(call("work", {"n": 0})), calls(*(call("work", {"n": n}) for n in (1, 2))), say("!")]
agent = Agent(Scripted(script), "sys", [tool(work)])
print(run_agent(agent, "task", journal=journal, before_call=lambda: print("ask", flush=True)).stop)
'''


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_real_kill_or_a_failed_write(tmp_path, fault):
    def child(fault):
        env = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        }
        command = [sys.executable, "-c", CHILD, str(tmp_path / "j.jsonl"), fault]
        return subprocess.run(command, capture_output=True, text=True, env=env, check=False)

    first = child(fault)
    assert first.stdout.splitlines() == ["ask", "work 0", "ask", "work 1", "work 2"]
    if fault == "kill":
        assert first.returncode == -signal.SIGKILL
    else:
        assert "AttobarnError: Cannot write the journal" in first.stderr
        assert not (tmp_path / "j.jsonl").read_bytes().endswith(b"\n")
    assert child("none").stdout.splitlines() == ["work 2", "ask", "done"]
    lines = map(json.loads, (tmp_path / "j.jsonl").read_text().splitlines())
    answers = [line["text"] for line in lines if line["kind"] == "result"]
    assert answers == ["ok", "ok", "ok" + loop.RERUN]


def test_a_crash_in_one_parallel_call_keeps_the_others(tmp_path):
    ran = []

    def look(n: int) -> str:
        """Look."""
        ran.append(n)
        if n == 0 and ran.count(0) == 1:
            raise RuntimeError("crash")
        return str(n)

    model = Scripted([calls(*(call("look", {"n": n}) for n in range(3))), say("end")])
    agent = Agent(model, "sys", [tool(look, read_only=True)])
    with pytest.raises(RuntimeError, match="crash"):
        run_agent(agent, "task", journal=tmp_path / "j.jsonl")
    run_agent(agent, "task", journal=tmp_path / "j.jsonl")
    assert sorted(ran) == [0, 0, 1, 2]
    assert [m["content"] for m in model.requests[1].messages[3:]] == ["0", "1", "2"]


def test_totals_and_replies(tmp_path):
    journal = tmp_path / "j.jsonl"
    assert (totals(journal), replies(journal), finished(journal)) == (Totals(), [], None)
    unpriced = Reply(message=say("end"), usage=Usage(prompt_tokens=5), model="other")
    run_agent(Agent(Scripted([say(""), unpriced]), "sys"), "task", journal=journal)
    assert totals(journal) == Totals(2, 15, 2, None, 0.25, {"scripted", "other"})
    assert replies(journal) == [say(""), say("end")]


@pytest.mark.parametrize(
    "line",
    [b"\xff\0", b"[]", b'{"format":2,"kind":"stop","stop":"done"}', b'{"kind":"continue"}'],
)
def test_a_damaged_journal_is_named_and_left_alone(tmp_path, line):
    journal = tmp_path / "j.jsonl"
    content = b'{"kind":"start","system":"","task":"t"}\n' + line + b"\ntorn"
    journal.write_bytes(content)
    with pytest.raises(UsageError, match="line 2, is damaged"):
        attempt(journal)
    assert journal.read_bytes() == content


def test_two_runs_cannot_share_a_journal(tmp_path):
    with open_journal(tmp_path / "j.jsonl"), pytest.raises(UsageError, match="Another run"):
        attempt(tmp_path / "j.jsonl")
