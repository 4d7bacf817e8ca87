"""What one provider or another does differently, beyond test_hosted.py and test_wire.py."""

import os
import sys
import threading
from types import SimpleNamespace

import pytest
from support.model_server import USAGE, Fault, call, chunk, events, held, say

from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.tools.base import tool
from attobarn.models import ContextOverflow, ModelError, Reply, Request, connect, silence
from attobarn.models.endings import flaw_of

HELLO = Request(messages=[{"role": "user", "content": "hello"}])


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"code": "context_length_exceeded"}},
        {"error": {"message": "Your input exceeds the context window of this model."}},
        {"error": {"message": "Input tokens exceed the configured limit of 272000 tokens."}},
        {"error": {"message": "litellm.ContextWindowExceededError: AnthropicError"}},
        {"error": {"message": "input length and `max_tokens` exceed context limit"}},
        {"error": {"message": "Input is too long for requested model."}},
        [{"error": {"message": "The count exceeds the maximum number of tokens allowed (1024)."}}],
        {"object": "error", "message": "This model's maximum context length is 4096 tokens."},
        {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}},
    ],
)
def test_each_servers_words_for_an_overflow(scripted, body):
    with pytest.raises(ContextOverflow):
        scripted(Fault(400, body=body)).model.complete(HELLO)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        *(
            (Fault(n, body={"error": {"type": "budget_exceeded"}}), "spent")
            for n in (400, 422, 429)
        ),
        (Fault(503, {"x-should-retry": "false"}), "refused"),
        (Fault(403, body="<html>Cloudflare</html>"), "admits this network"),
        (Fault(400, body=[{"error": {"message": "In an array"}}]), "In an array"),
    ],
)
def test_final_failures(scripted, fault, message):
    run = scripted(fault, say("never"))
    with pytest.raises(ModelError, match=message):
        run.model.complete(HELLO)


@pytest.mark.parametrize("fault", [Fault(408), Fault(409), Fault(400, {"x-should-retry": "true"})])
def test_passing_failures(scripted, fault):
    assert scripted(fault, say("ok")).model.complete(HELLO).message == say("ok")


def test_a_silent_server_is_remarked_on(scripted, monkeypatch):
    monkeypatch.setattr(silence, "SECONDS", 0.02)
    release, notes = threading.Event(), []
    run = scripted(held({}, release, "late"))
    run.model.notify = lambda line: (notes.append(line), release.set())
    assert run.model.complete(HELLO).message == say("late")
    assert notes[0] == "openai:unlisted: no word for 0 s; waiting up to 600 s"


def test_a_silent_server_is_given_up_on(scripted, configure):
    configure("[providers.openai]\ntimeout = 0.2\nretry_seconds = 0")
    run = scripted(held({}, release := threading.Event(), "late"))
    with pytest.raises(ModelError, match="timed out"):
        run.model.complete(HELLO)
    release.set()


def test_a_cap_is_sent_only_under_the_name_that_was_set(scripted, configure):
    configure('[providers.openai.models."o3"]\nparameters.max_completion_tokens = 99')
    for spec, caps in (("openai:o3", {"max_completion_tokens": 99}), ("openai:other", {})):
        run = scripted(say("ok"), spec=spec)
        run.model.complete(HELLO)
        assert {k: v for k, v in run.server.requests[0].items() if "max" in k} == caps


def test_signed_calls_that_end_with_stop_are_run_and_sent_back_unchanged(scripted):
    def ping() -> str:
        """Answer."""
        return "pong"

    calls = call(("ping", {}), ("ping", {}))["tool_calls"]
    calls[0]["extra_content"] = {"vertex": {"thought_signature": "s"}}
    calls[1]["id"] += "__thought__" + "c2ln+/" * 99
    pieces = [chunk({"tool_calls": [item]}) for item in calls]
    run = scripted(events(*pieces, chunk({}, "stop")), say("ok"), spec="gemini")
    assert run_agent(Agent(run.model, "", [tool(ping)]), "Go").text == "ok"
    _, sent, *results = run.server.requests[1]["messages"]
    assert sent["tool_calls"] == calls
    assert [result["tool_call_id"] for result in results] == [item["id"] for item in calls]


def test_geminis_prefix_and_default_have_a_price(scripted):
    specs = ("gemini", "gemini:models/gemini-flash-latest")
    costs = [scripted(say("ok"), spec=spec).model.complete(HELLO).usage.cost for spec in specs]
    assert costs[0] == costs[1] > 0


def test_a_proxys_stream_has_its_cost_in_the_usage_not_the_header(scripted):
    stream = events(chunk({"content": "ok"}, "stop"), {"usage": USAGE | {"cost": 0.25}})
    stream.headers["x-litellm-response-cost"] = "0"
    run = scripted(stream, spec="cborg")
    assert run.model.complete(HELLO).usage.cost == 0.25
    assert run.server.headers[0]["x-litellm-include-cost-in-streaming-usage"] == "true"


def test_cache_writes_cost_more_and_reads_less(scripted):
    cached = {"prompt_tokens_details": {"cached_tokens": 30}, "cache_creation_input_tokens": 50}
    stream = events(chunk({"content": "ok"}, "stop", usage=USAGE | cached))
    usage = scripted(stream, spec="cborg:claude-sonnet-4-5").model.complete(HELLO).usage
    assert usage.cost == pytest.approx((3 * (20 + 30 * 0.1 + 50 * 1.25) + 15 * 10) / 1e6)


def test_amscs_own_name_for_its_key(monkeypatch):
    monkeypatch.setenv("AMSC_I2_API_KEY", "theirs")
    assert connect("amsc").endpoint.key == "theirs"


def test_litellm_is_told_before_its_import_to_fetch_and_load_nothing(scripted, monkeypatch):
    def importing(sdk, *_):
        if sdk == "litellm":
            raise SystemExit((os.getenv("LITELLM_LOCAL_MODEL_COST_MAP"), os.getenv("LITELLM_MODE")))

    run = scripted(say("ok"), spec="anthropic:claude-sonnet-4-5")
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.delitem(sys.modules, "litellm", raising=False)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=importing), *sys.meta_path])
        run.model.complete(HELLO)
    assert stopped.value.code == ("True", "PRODUCTION")


@pytest.mark.parametrize(("calls", "flaw"), [([{"id": "a"}], None), ([], "garbled")])
def test_the_old_finish_reason_of_a_call_is_a_flaw_only_without_one(calls, flaw):
    message = {"role": "assistant", "content": "Looking.", "tool_calls": calls}
    reply = Reply(message=message, model="old", finish_reason="function_call")
    assert flaw_of(reply, has_tools=True) == flaw
