"""Whole conversations through the agent loop, against servers that refuse what the real ones do."""

import io
import json
import random
from contextlib import ExitStack
from itertools import product

import pytest
from PIL import Image
from support.model_server import Fault, call, say
from support.vendors import VLLM, Anthropic, Azure, Bedrock, Gemini, OpenAI, ending

import attobarn
from attobarn.agent.events import Asked, Briefed, Compacted, Started
from attobarn.agent.journal import open_journal
from attobarn.agent.loop import Agent, advance, run_agent
from attobarn.agent.tools.base import Tool, ToolResult, tool
from attobarn.models import ModelError, connect

VENDORS = [OpenAI, Azure, Anthropic, Bedrock, Gemini, VLLM]
# litellm's own, which no call of ours can avoid.
pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning"),
]


def picture(side=40, colour="red"):
    Image.new("RGB", (side, 20), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@tool
def work(n: int, size: int = 10, side: int = 0) -> ToolResult:
    """Work."""
    return ToolResult(f"{n} " + "word " * size, [picture(side, (n, 0, 0))] if side else [])


def working(turns, **arguments):
    numbers = iter(range(turns))
    return lambda body: (
        say("Done.") if (n := next(numbers, None)) is None else call(("work", {"n": n} | arguments))
    )


@pytest.fixture
def start(monkeypatch):
    def started(kind, respond, **options):
        server = stack.enter_context(kind(respond, **options))
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        return server

    monkeypatch.setattr("attobarn.models.hosted.LONGEST_BACKOFF", 0)
    monkeypatch.setattr("attobarn.models.hosted.random.uniform", lambda low, high: 0)
    with ExitStack() as stack:
        yield started


def finish(server, journal=None, turns=99, images=(), **options):
    agent = Agent(connect(server.spec, **options), "Work.", [work], turns)
    return run_agent(agent, "Begin.", journal=journal, images=images)


@pytest.mark.parametrize("kind", [OpenAI, Azure, Anthropic, Bedrock, Gemini])
def test_reasoning_goes_back_from_turn_to_turn(start, kind):
    server = start(kind, working(3))
    assert finish(server).text == "Done."
    last = json.dumps(server.requests[-1])
    assert sum(signature in last for signature in server.private) == 3
    assert server.refusals == []


@pytest.mark.parametrize("kind", [OpenAI, Azure])
def test_openai_reasons_and_stores_nothing(start, configure, kind):
    configure(f"[providers.{kind.provider}]\nparameters.max_completion_tokens = 900")
    server = start(kind, working(1))
    finish(server)
    for body in server.requests:
        assert (body["store"], body["reasoning"]) == (False, {"effort": "medium"})
        assert (body["max_output_tokens"], body["tools"][0]["strict"]) == (900, False)


@pytest.mark.parametrize("kind", [Anthropic, Bedrock])
def test_claude_is_streamed_and_may_write_at_length(start, kind, monkeypatch):
    server = start(kind, lambda body: say("word " * 9000))
    assert attobarn.ask("Write.", model=server.spec) == "word " * 9000
    assert server.requests[0].get("stream") or server.paths[0].endswith("-stream")
    monkeypatch.setattr("attobarn.models.transports.MAX_REPLY_BYTES", 9000)
    with pytest.raises(ModelError, match="over the limit"):
        attobarn.ask("Write.", model=server.spec)


@pytest.mark.parametrize("kind", VENDORS)
def test_a_small_window_is_learnt_once_for_all_steps(start, kind, tmp_path):
    server = start(kind, None, window=4000)
    for _ in range(3):
        server.respond = working(8, size=600)
        assert finish(server, memory=tmp_path).text == "Done."
    assert len(server.refusals) == (kind is not VLLM)


@pytest.mark.parametrize("seed", range(4))
def test_no_change_of_model_instructions_or_history_is_refused(start, seed):
    rng = random.Random(seed)
    respond = working(999, side=30)
    servers = [start(kind, respond) for kind in VENDORS]
    server = rng.choice(servers)
    with open_journal(None) as log:
        log.append(Started(system="Work.", task="Begin.", tools=[work.schema]))
        for _ in range(12):
            turns, now = len(log.state.turns), log.state.compaction
            match rng.choice(["model", "model", "brief", "compact", "none"]):
                case "model":
                    server = rng.choice(servers)
                case "brief":
                    log.append(Briefed(system=rng.choice(["A.", "B."]), tools=[work.schema]))
                case "compact" if turns > 1:
                    elided = rng.randint(now.elided, turns - 1)
                    log.append(Compacted(elided=elided, dropped=rng.randint(now.dropped, elided)))
            log.append(Asked(text="Go on."))
            assert advance(Agent(connect(server.spec), "", [work], 2), log).stop == "turns"
    # vLLM tells how many images it takes only by a refusal.
    assert [
        r for s in servers for r in s.refusals if (type(s), r.rule) != (VLLM, "image count")
    ] == []


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, Bedrock, Gemini])
def test_reasoning_that_is_void_under_a_new_account_is_dropped_once(start, kind, tmp_path):
    server = start(kind, working(5))
    finish(server, tmp_path / "j.jsonl", turns=2)
    server.private.clear()
    assert finish(server, tmp_path / "j.jsonl").text == "Done."
    assert len(server.refusals) == 1


@pytest.mark.parametrize("kind", [Anthropic, Bedrock])
def test_of_many_large_images_the_latest_are_shown(start, kind):
    shown = []

    def respond(body, script=working(24, side=2400)):  # noqa: B008
        shown.append(json.dumps(body).count("base64,"))
        return script(body)

    server = start(kind, respond)
    result = finish(server, images=[picture(9000)])
    assert (result.text, len(result.shown), server.refusals) == ("Done.", 25, [])
    assert shown == [*range(1, 21), *range(10, 15)]


@pytest.mark.parametrize(
    ("kind", "odd"),
    # Gemini and vLLM do not mark a refusal, and vLLM has no filter.
    [
        *product(VENDORS[:4], ["refusal"]),
        *product(VENDORS[:5], ["filter"]),
        *product(VENDORS, ["length"]),
    ],
)
def test_an_odd_ending_is_no_answer(start, kind, odd):
    server = start(kind, lambda body: ending(odd))
    with pytest.raises(ModelError, match="limit of length" if odd == "length" else "declined"):
        attobarn.ask("Why?", model=server.spec)
    result = finish(server)
    assert result.stop == ("repeating" if odd == "length" else "declined")
    assert server.refusals == []


@pytest.mark.parametrize("kind", VENDORS)
@pytest.mark.parametrize("odd", ["cut", "error"])
def test_a_broken_stream_is_asked_for_again(start, kind, odd):
    replies = [ending(odd, say("Half an")), say("A whole answer.")]
    server = start(kind, lambda body: replies.pop(0))
    assert attobarn.ask("Why?", model=server.spec) == "A whole answer."


@pytest.mark.parametrize("kind", [Bedrock, Gemini])
def test_the_text_before_a_failed_call_is_no_answer(start, kind):
    server = start(kind, lambda body: ending("garbled", say("I will look.")))
    with pytest.raises(ModelError, match="could not read"):
        attobarn.ask("Why?", model=server.spec)


def test_gemini_takes_any_servers_tool_and_gets_named_results(start):
    cut = {"type": "object", "properties": {"and": {"$ref": "#/$defs/Cut"}, "op": {"const": "<"}}}
    properties = {
        "n": {"type": ["integer", "null"], "enum": [1, 2], "exclusiveMinimum": 0},
        "cuts": {"type": "array", "items": {"$ref": "#/$defs/Cut"}, "uniqueItems": True},
    }
    parameters = {"$schema": "x", "type": "object", "properties": properties, "$defs": {"Cut": cut}}
    schema = work.schema | {"function": work.schema["function"] | {"parameters": parameters}}
    server = start(Gemini, working(1))
    tools = [Tool("work", schema, work.function, work.parameters)]
    assert run_agent(Agent(connect(server.spec), "", tools), "Begin.").text == "Done."
    sent = server.requests[-1]["tools"][0]["function"]["parameters"]["properties"]
    assert sent["n"] == {"type": "integer", "nullable": True, "description": "One of [1, 2]."}
    assert sent["cuts"]["items"]["properties"] == {"and": {"type": "object"}, "op": {"enum": ["<"]}}
    assert (server.requests[-1]["messages"][-1]["name"], server.refusals) == ("work", [])


def test_gemini_is_waited_for_within_the_minute_but_not_the_day(start):
    def quota(period):
        """As google-gemini/gemini-cli's googleQuotaErrors.ts reads it."""
        violation = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
        error = {"message": "You exceeded your current quota. Please retry in 5ms."}
        return Fault(429, body=[{"error": error | {"details": [{"violations": [violation]}]}}])

    replies = [quota("Minute"), quota("Day"), say("Too late.")]
    server = start(Gemini, lambda body: replies.pop(0))
    with pytest.raises(ModelError, match="is spent"):
        attobarn.ask("Why?", model=server.spec)
    assert len(server.requests) == 2


def test_tools_past_openais_limit_can_still_be_called(start):
    def named(name):
        schema = {"type": "function", "function": work.schema["function"] | {"name": name}}
        return Tool(name, schema, work.function, work.parameters)

    replies = [
        call(("describe_further_tools", {"names": ["lab__t199"]})),
        call(("call_further_tool", {"name": "lab__t199", "arguments": '{"n": 7, "size": 1}'})),
        call(("call_further_tool", {"name": "lab__t199", "arguments": "[]"}), ("work", {"n": 8})),
        say("Done."),
    ]
    seen = []
    server = start(OpenAI, lambda body: seen.append(body) or replies.pop(0))
    tools = [*(named(f"lab__t{n}") for n in range(200)), work]
    assert run_agent(Agent(connect(server.spec), "Work.", tools), "Begin.").stop == "done"
    results = [m["content"] for m in seen[-1]["messages"] if m["role"] == "tool"]
    assert '"size"' in results[0] and results[1] == "7 word "
    assert "one JSON object" in results[2] and results[3].startswith("8 word")
    assert (len(seen[0]["tools"]), server.refusals) == (128, [])
