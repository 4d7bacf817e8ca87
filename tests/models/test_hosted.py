"""The provider quirks, through the real SDKs and a server on loopback."""

import copy
import json
import time
from email.utils import formatdate

import pytest
from support.model_server import KEY, USAGE, Fault, ModelServer, call, chunk, events, say

from attobarn.models import ContextOverflow, ModelError, Request, Usage, connect

HELLO = Request(messages=[{"role": "user", "content": "hello"}])
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
LOOK = Request(messages=[{"role": "user", "content": [{"type": "text", "text": "look"}, IMAGE]}])


def error(status, message, headers=None):
    return Fault(status, headers or {}, {"error": {"message": message}})


def whole(usage=USAGE, headers=None):
    body = {"choices": [{"message": say("ok"), "finish_reason": "stop"}], "usage": usage}
    return Fault(200, headers or {}, body)


def test_streamed_message_comes_back_whole(scripted):
    message = call(("bash", {"command": "ls"}), ("read", {"path": "µ\u2028"}))
    message |= {"content": "a\u2028b", "reasoning_content": "hm"}
    message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "s"}}
    run = scripted(message)
    reply = run.model.complete(HELLO)
    assert reply.message == message
    assert reply.usage == Usage(prompt_tokens=100, completion_tokens=10)
    assert (reply.model, reply.finish_reason) == ("openai:unlisted", "tool_calls")
    stream = {"stream": True, "stream_options": {"include_usage": True}}
    asked = {"model": "unlisted", "messages": HELLO.messages, "store": False}
    assert run.server.requests == [asked | stream]
    assert run.server.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_own_server_needs_no_key(configure, monkeypatch):
    with ModelServer(lambda body: say("ok")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        configure(f"[providers.lab]\nbase_url='{server.url}'\nstream=false\nparameters.seed=1")
        for spec in ("openai:x", "lab:x"):
            assert connect(spec).complete(HELLO).message == say("ok")
    assert server.requests[1] == {
        "model": "x",
        "seed": 1,
        "messages": HELLO.messages,
        "store": False,
    }


def test_repeated_usage_is_not_added_and_missing_usage_is_unknown(scripted):
    pieces = chunk({"content": "a"}, usage=USAGE), chunk({"content": "b"}, "stop", usage=USAGE)
    run = scripted(events(*pieces), events(chunk({"content": "c"}, "stop")), spec="openai:gpt-4o")
    assert run.model.complete(HELLO).usage.prompt_tokens == 100
    assert run.model.complete(HELLO).usage == Usage()


@pytest.mark.parametrize(
    "fault",
    [
        Fault(drop=True),
        Fault(503),
        Fault(200, {"Content-Length": "999"}, "data: "),
        Fault(200, body="<html>"),
        Fault(200, body={"choices": []}),
        events(chunk({"content": "half"}), done=False),
        events(chunk({"content": "half"}), {"error": {"message": "overloaded"}}),
        error(429, "You exceeded your current quota, please check your plan"),
    ],
)
def test_retried(scripted, fault):
    run = scripted(fault, say("ok"))
    assert run.model.complete(HELLO).message == say("ok")
    assert len(run.notes) == 1
    assert run.notes[0].endswith("retrying in 1 s")


def test_waits_as_long_as_asked(scripted):
    run = scripted(
        Fault(429, {"Retry-After": "30"}),
        Fault(429, {"retry-after-ms": "40500", "Retry-After": "41"}),
        Fault(429, body=[{"error": {"details": [{"retryDelay": "47s"}]}}]),
        Fault(503, {"Retry-After": formatdate(time.time() + 300, usegmt=True)}),
        say("ok"),
    )
    run.model.complete(HELLO)
    assert run.sleeps[:3] == [30, 40.5, 47]
    assert 100 < run.sleeps[3] <= 300


def test_gives_up_after_minutes_without_showing_the_key(scripted):
    run = scripted(error(500, f"bad {KEY} \x1b[2J sk-abc***xyz"))
    with pytest.raises(ModelError, match="Resume") as caught:
        run.model.complete(HELLO)
    assert 540 <= sum(run.sleeps) <= 600
    for line in [*run.notes, str(caught.value)]:
        assert "bad [key]" in line
        assert KEY not in line
        assert "xyz" not in line


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (error(401, "no"), ModelError, "Check OPENAI_API_KEY"),
        (error(404, "no such model"), ModelError, "no such model"),
        (error(429, "Budget has been exceeded!"), ModelError, "is spent"),
        (error(400, "ExceededBudget"), ModelError, "is spent"),
        (error(429, "insufficient_quota"), ModelError, "is spent"),
        (Fault(429, {"Retry-After": "86400"}), ModelError, "asks for 86400 s"),
        (error(400, "This model's Maximum context length is 8"), ContextOverflow, "too long"),
        (error(500, "exceed_context_size_error"), ContextOverflow, "too long"),
        (events({"error": {"message": "prompt is too long"}}), ContextOverflow, "too long"),
    ],
)
def test_never_retried(scripted, fault, kind, message):
    run = scripted(fault)
    with pytest.raises(kind, match=message):
        run.model.complete(HELLO)
    assert len(run.server.requests) == 1


def test_refused_images_are_left_out_from_then_on(scripted):
    run = scripted(error(400, "This model does not support images"), say("ok"))
    run.model.complete(LOOK)
    run.model.complete(LOOK)
    assert [b"base64" in raw for raw in run.server.raw] == [True, False, False]
    assert not run.model.takes_images


def test_another_refusal_is_not_blamed_on_images(scripted):
    run = scripted(error(400, "bad tool schema"))
    with pytest.raises(ModelError, match="bad tool schema"):
        run.model.complete(LOOK)
    assert run.model.takes_images


def test_cost_sources_in_order(scripted, configure):
    cached = USAGE | {"prompt_tokens_details": {"cached_tokens": 80}}
    billed = whole(cached | {"cost": 0.25}, {"x-litellm-response-cost": "0.5"})
    run = scripted(billed, whole(cached | {"cost": 0.25}), whole(cached), spec="openai:gpt-5-mini")
    costs = [run.model.complete(HELLO).usage.cost for _ in range(3)]
    assert costs == pytest.approx([0.5, 0.25, (20 * 0.25 + 80 * 0.025 + 10 * 2) / 1e6])
    configure("[providers.openai]\ninput_price=1\ncached_price=0.5\noutput_price=3")
    assert connect("openai:gpt-5-mini").complete(HELLO).usage.cost == pytest.approx(90e-6)


def test_claude_gets_cache_marks_and_gemini_signatures(scripted):
    history = [{"role": "system", "content": "s"}, *HELLO.messages]
    for _ in range(3):
        history += [call(("bash", {})), {"role": "tool", "tool_call_id": "c", "content": "out"}]
    request = Request(messages=copy.deepcopy(history))
    claude = scripted(say("ok"), spec="cborg:anthropic/claude-sonnet")
    claude.model.complete(request)
    sent = claude.server.requests[0]["messages"]
    assert [n for n, m in enumerate(sent) if "cache_control" in json.dumps(m)] == [0, 5, 7]
    gemini = scripted(say("ok"), spec="gemini")
    gemini.model.complete(request)
    assert gemini.server.raw[0].count(b"skip_thought_signature_validator") == 3
    assert request.messages == history


def test_a_small_cut_behind_a_gateway_is_found_too(configure, monkeypatch):
    def cutting(body):
        """One token for each word and each comma, of which 4,096 are read."""
        text = body["messages"][0]["content"]
        read = min(len(text.split()) + text.count(","), 4096)
        usage = {"prompt_tokens": read, "completion_tokens": 1}
        return events(chunk({"content": "ok"}, "stop", usage=usage))

    def asking(words):
        return Request(messages=[{"role": "user", "content": "word, " * words}])

    with ModelServer(cutting) as server:
        monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
        with pytest.raises(ContextOverflow, match="reads only 4096 tokens"):
            connect("ollama").complete(asking(2100))
        model = connect("ollama")
        for _ in range(2):
            assert model.complete(asking(1000)).message["content"] == "ok"
    assert (model.context_tokens, len(server.requests)) == (4096, 5)


def test_a_prompt_that_ollama_cut_behind_a_gateway_is_not_answered(scripted):
    run = scripted(say("ok"), spec="ollama")
    assert run.model.complete(HELLO).usage.cost == 0
    with pytest.raises(ContextOverflow, match="read only 100 tokens of a prompt of 999 words"):
        run.model.complete(Request(messages=[{"role": "user", "content": "word " * 999}]))
    assert run.model.context_tokens == 2048
