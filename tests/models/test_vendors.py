"""The stand-ins themselves: each rule fires, and the real SDKs read what they answer."""

import base64
import json

import httpx2
import openai
import pytest
from support.model_server import call, say
from support.scripted import png
from support.vendors import VLLM, Anthropic, Azure, Bedrock, Gemini, OpenAI, ending
from support.vendors.base import function, tool_call
from support.vendors.claude import BINDING_BETA

pytestmark = pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")  # litellm's own types

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOL = function("bash", "Run a command.", SCHEMA)
FLAT_TOOL = {"type": "function", "strict": False} | TOOL["function"]
REPLY = call(("bash", {"command": "ls"}), ("bash", {"command": "pwd"})) | {"content": "I look."}
ARGUMENTS = [{"command": "ls"}, {"command": "pwd"}]
LONG = "word " * 2000
MARK = {"cache_control": {"type": "ephemeral"}}


def user(content):
    return {"role": "user", "content": content}


def picture(width=2):
    return base64.b64encode(png(width, 1)).decode()


def shown(count=1, data=None):
    url = f"data:image/png;base64,{data or picture()}"
    return {"messages": [user([{"type": "image_url", "image_url": {"url": url}}] * count)]}


def called(id="a", answered=True, **more):
    calls = {"role": "assistant", "tool_calls": [tool_call(id, "bash", "{}") | more]}
    result = {"role": "tool", "tool_call_id": id, "content": "Done."}
    return {"messages": [user("Hi"), calls, result if answered else user("Well?")]}


def item(id="a", kind="function_call"):
    rest = {"name": "bash", "arguments": "{}"} if kind == "function_call" else {"output": "Done."}
    return {"type": kind, "call_id": id} | rest


def blocks(*content):
    return {"messages": [user(list(content))]}


def image(width=2, data=None):
    return {"type": "image", "source": {"media_type": "image/png", "data": data or picture(width)}}


def used(*ids, answers=None, given=SCHEMA):
    uses = [{"type": "tool_use", "id": id, "name": "bash", "input": given} for id in ids]
    results = [{"type": "tool_result", "tool_use_id": id} for id in answers or ids]
    return {"messages": [user("Hi"), {"role": "assistant", "content": uses}, user(results)]}


def aws_image(width=2):
    return {"image": {"format": "png", "source": {"bytes": picture(width)}}}


def aws_use(id):
    return blocks({"toolUse": {"toolUseId": id, "name": "bash", "input": {}}})


HELLO = {"messages": [user("Hi")]}
CHAT, RESPONSES, MESSAGES = "/chat/completions", "/responses", "/v1/messages"
CONVERSE = f"/model/{Bedrock.model}/converse"
GOOD = {
    CHAT: HELLO,
    RESPONSES: {"input": "Hi", "store": False},
    MESSAGES: HELLO | {"max_tokens": 1000},
    CONVERSE: blocks({"text": "Hi"}),
}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": []}
FOREIGN = {"messages": [user("Hi") | {"thinking_blocks": []}]}
RULES = {
    (OpenAI, CHAT): [
        ("model", 404, {"model": "gpt-5"}),
        ("tools with reasoning", 400, {"tools": [TOOL]}),
        ("effort", 400, {"tools": [TOOL], "reasoning_effort": "none"}),
        ("tool count", 400, {"tools": [TOOL] * 129}),
        ("max_tokens", 400, {"max_tokens": 100}),
        ("field", 400, FOREIGN),
        ("field", 400, called(extra_content={})),
        ("call id", 400, called("a" * 41)),
        ("no result", 400, called(answered=False)),
        ("image count", 400, shown(501)),
        ("image", 400, shown(data="AAAA")),
        ("overflow", 400, {"messages": [user(LONG)]}),
    ],
    (OpenAI, RESPONSES): [
        ("model", 404, {"model": "gpt-5-mini"}),
        ("field", 400, {"max_tokens": 100}),
        ("field", 400, {"stream_options": {"include_usage": True}}),
        ("field", 400, {"input": FOREIGN["messages"]}),
        ("part", 400, {"input": [user([{"type": "text", "text": "Hi"}])]}),
        ("missing field", 400, {"tools": [TOOL]}),
        ("tool count", 400, {"tools": [FLAT_TOOL] * 129}),
        ("tool name", 400, {"tools": [FLAT_TOOL | {"name": "a.b"}]}),
        ("strict", 400, {"tools": [FLAT_TOOL | {"strict": True}]}),
        ("sampling", 400, {"temperature": 0}),
        ("cap", 400, {"max_output_tokens": 1}),
        ("call id", 400, {"input": [item("a" * 65)]}),
        ("no result", 400, {"input": [item()]}),
        ("no call", 400, {"input": [item(kind="function_call_output")]}),
        ("not stored", 404, {"input": [THOUGHT]}),
        ("not stored", 404, {"input": [{"id": "msg_1"}]}),
        ("not stored", 400, {"previous_response_id": "resp_1"}),
        ("encrypted content", 400, {"input": [THOUGHT | {"encrypted_content": "gAAAAA"}]}),
        ("overflow", 400, {"input": LONG}),
        ("overflow", 200, {"input": LONG, "stream": True}),
    ],
    (Azure, CHAT): [("tools with reasoning", 400, {"tools": [TOOL]})],
    (Azure, RESPONSES): [("model", 404, {"model": OpenAI.model})],
    (Gemini, CHAT): [
        ("model", 404, {"model": "gemini-flash"}),
        ("field", 400, {"store": False}),
        ("field", 400, FOREIGN),
        ("schema", 400, {"tools": [function("f", "", {"properties": {"a": {"const": 1}}})]}),
        ("schema", 400, {"tools": [function("f", "", {"items": {"type": ["string", "null"]}})]}),
        ("no result", 400, called(answered=False)),
        ("schema", 400, {"tools": [function("f", "", {"items": {"enum": [1, 2]}})]}),
        ("null", 400, {"messages": [user("Hi"), {"role": "assistant", "content": None}]}),
        ("no signature", 400, called()),
        ("signature", 400, called(extra_content={"google": {"thought_signature": "Ep"}})),
        ("image", 400, shown(data="AAAA")),
        ("overflow", 400, {"messages": [user(LONG)]}),
    ],
    (VLLM, CHAT): [
        ("model", 404, {"model": "other"}),
        ("image count", 400, shown(5)),
        ("overflow", 400, {"messages": [user(LONG)]}),
        ("overflow", 400, {"max_tokens": 2000}),
    ],
    (Anthropic, MESSAGES): [
        ("model", 404, {"model": "claude-2"}),
        ("field", 400, {"store": False}),
        ("field", 400, FOREIGN),
        ("no cap", 400, {"max_tokens": None}),
        ("cap", 400, {"max_tokens": 128_001}),
        ("forced tool", 400, {"tool_choice": {"type": "any"}}),
        ("sampling", 400, {"temperature": 0}),
        ("prefill", 400, {"messages": [user("Hi"), say("Well,")]}),
        ("empty", 400, blocks({"type": "text", "text": ""})),
        ("empty", 400, blocks()),
        ("cache marks", 400, blocks(*[{"type": "text", "text": "Hi"} | MARK] * 5)),
        ("call id", 400, used("functions.bash:0")),
        ("repeated id", 400, used("a", "a")),
        ("input", 400, used("a", given="{")),
        ("no result", 400, used("a", "b", answers="a")),
        ("no call", 400, used("a", answers="ab")),
        ("signature", 400, blocks({"type": "thinking", "thinking": "", "signature": "Eq"})),
        ("image", 400, blocks(image(data="AAAA"))),
        ("image count", 400, blocks(*[image()] * 601)),
        ("image pixels", 400, blocks(image(8001))),
        ("image pixels", 400, blocks(*[image(2001)] * 21)),
        ("image bytes", 400, blocks(image(data="A" * 6 * 2**20))),
        ("overflow", 400, {"messages": [user(LONG)]}),
    ],
    (Bedrock, CONVERSE): [
        ("field", 400, {"additionalModelRequestFields": {"store": False}}),
        ("cap", 400, {"inferenceConfig": {"maxTokens": 128_000}}),
        ("empty", 400, blocks({"text": " "})),
        ("no tools", 400, aws_use("a")),
        ("call id", 400, aws_use("a" * 65) | {"toolConfig": {}}),
        ("no result", 400, aws_use("a") | {"toolConfig": {}}),
        ("cache marks", 400, blocks(*[{"text": "Hi"}, {"cachePoint": {}}] * 5)),
        ("image count", 400, blocks(*[aws_image()] * 21)),
        ("image pixels", 400, {"messages": [user([aws_image(2001)] * 11)] * 2}),
        ("overflow", 400, blocks({"text": LONG})),
    ],
}


def post(server, path, change=(), key=None, **headers):
    body = {"model": server.model} | GOOD.get(path, {}) | dict(change)
    key = key or server.key
    headers |= {"Authorization": f"Bearer {key}", "x-api-key": key, "anthropic-version": "1"}
    sent = {name: value for name, value in body.items() if value is not None}
    return httpx2.post(server.url + path, json=sent, headers=headers, verify=False)


def rules(server):
    return [refusal.rule for refusal in server.refusals]


@pytest.mark.parametrize(("vendor", "path"), RULES)
def test_each_rule_fires(vendor, path):
    with vendor(lambda body: say("Hello"), window=2000) as server:
        assert "Hello" in post(server, path).text
        assert post(server, path, key="wrong").status_code in (400, 401, 403)
        assert server.refusals.pop().rule == "key"
        for rule, status, change in RULES[vendor, path]:
            response = post(server, path, change)
            assert (rules(server), response.status_code) == ([rule], status)
            assert json.dumps(server.refusals.pop().message) in response.text
        assert len(server.replies) == 1
        assert httpx2.get(f"{server.url}/props", verify=False).status_code == 404


@pytest.mark.parametrize(
    ("server", "path", "change", "status", "words"),
    [
        (OpenAI(None, per_minute=99), RESPONSES, {"input": LONG}, 429, "Request too large"),
        (VLLM(None, tool_parser=False), CHAT, {"tools": [TOOL]}, 400, "--tool-call-parser"),
        (VLLM(None, 99, old=True), CHAT, {"max_tokens": 99}, 400, "99 in the completion"),
        (Bedrock(None), "/model/claude/converse", {}, 400, "model identifier is invalid"),
    ],
)
def test_rules_of_an_account_or_a_deployment(server, path, change, status, words):
    with server:
        response = post(server, path, change)
    assert response.status_code == status
    assert words in response.text


def test_reasoning_and_its_call_come_back_together():
    with OpenAI(lambda body: call(("bash", {}))) as server:
        loose = {"tools": [FLAT_TOOL | {"strict": None}]}
        thought, made = post(server, RESPONSES, loose).json()["output"]
        assert json.loads(made["arguments"]) == {"command": ""}
        result = item(made["call_id"], "function_call_output")
        for items in (thought, made, result), (item(made["call_id"]), result):
            assert post(server, RESPONSES, {"input": [user("Hi"), *items]}).is_success
        post(server, RESPONSES, {"input": [user("Hi"), thought, user("Well?")]})
        post(server, RESPONSES, {"input": [user("Hi"), made, result]})
    assert rules(server) == ["lone reasoning", "no reasoning"]


def test_thinking_is_bound_to_what_came_before_it():
    with Anthropic(lambda body: say("Hello")) as server:
        history = [user("Hi")]
        for _ in range(3):
            content = post(server, MESSAGES, {"messages": history}).json()["content"]
            history += [say(content), user("Go on.")]

        def accepts(edits, change=(), **headers):
            messages = [edits.get(index, message) for index, message in enumerate(history)]
            return post(server, MESSAGES, {"messages": messages, **dict(change)}, **headers)

        bare, marked = say("Hello"), user([{"type": "text", "text": "Hi"} | MARK])
        for edits in {}, {0: marked}, {1: bare}, {5: bare}, {4: user("Other"), 5: bare}:
            assert accepts(edits).is_success
        accepts({3: bare})
        accepts({0: user("A summary")})
        accepts({}, {"system": "New"})
        accepts({}, {"tools": [{"name": "bash", "input_schema": SCHEMA}]})
        assert rules(server) == ["bound thinking"] * 4
        drop = {"thinking": {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}}
        assert accepts({3: bare}, drop, **{"anthropic-beta": BINDING_BETA}).is_success
        assert accepts({3: bare}, drop).is_error


def sdk(server):
    return openai.OpenAI(base_url=server.url, api_key=server.key, max_retries=0)


@pytest.mark.parametrize("vendor", [OpenAI, Azure])
def test_the_openai_sdk_reads_responses(vendor):
    with vendor(lambda body: REPLY) as server, sdk(server) as client:
        asked = {"model": server.model, "input": "Hi", "tools": [FLAT_TOOL], "store": False}
        with client.responses.stream(**asked) as stream:
            streamed = stream.get_final_response()
        whole = client.responses.create(**asked)
        assert OpenAI.model in [model.id for model in client.models.list()]
    for response in streamed, whole:
        assert response.output[0].encrypted_content in server.private
        assert response.output_text == "I look."
        assert [json.loads(made.arguments) for made in response.output[2:]] == ARGUMENTS
    assert whole.usage.input_tokens_details.cached_tokens == streamed.usage.input_tokens > 0


@pytest.mark.parametrize(
    ("vendor", "model"), [(OpenAI, "gpt-4.1"), (Gemini, Gemini.model), (VLLM, VLLM.model)]
)
def test_the_openai_sdk_reads_chat_completions(vendor, model):
    with vendor(lambda body: REPLY) as server, sdk(server) as client:
        asked = {"model": model, "tools": [TOOL]} | HELLO
        message = client.chat.completions.create(**asked).choices[0].message
        chunks = client.chat.completions.create(**asked, stream=True)
        pieces = [c.function.arguments for k in chunks for c in k.choices[0].delta.tool_calls or ()]
        assert any(listed.id.endswith(model) for listed in client.models.list())
    assert [json.loads(made.function.arguments) for made in message.tool_calls] == ARGUMENTS
    assert "".join(pieces) == "".join(map(json.dumps, ARGUMENTS))


@pytest.fixture
def complete(monkeypatch):
    """One call through litellm."""
    monkeypatch.setenv("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    monkeypatch.setenv("LITELLM_MODE", "PRODUCTION")
    import litellm

    def complete(server, messages, stream):
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        model = server.spec.replace(":", "/")
        answer = litellm.completion(
            model, messages, base_url=server.url, tools=[TOOL], stream=stream
        )
        return (litellm.stream_chunk_builder(list(answer)) if stream else answer).choices[0]

    return complete


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("vendor", [Anthropic, Bedrock])
def test_litellm_reads_claude_and_sends_its_thinking_back(vendor, stream, complete):
    with vendor(lambda body: REPLY) as server:
        message = complete(server, [user("Hi")], stream).message
        assert message.content == "I look."
        assert [json.loads(made.function.arguments) for made in message.tool_calls] == ARGUMENTS
        results = [
            {"role": "tool", "tool_call_id": made.id, "content": "Done."}
            for made in message.tool_calls
        ]
        complete(server, [user("Hi"), message.model_dump(), *results], stream)
    assert next(iter(server.private)) in json.dumps(server.requests[1])
    assert server.refusals == []


def test_bedrock_cuts_a_reply_that_has_no_cap(complete):
    with Bedrock(lambda body: say(LONG * 2)) as server:
        assert complete(server, [user("Hi")], stream=True).finish_reason == "length"
    assert server.replies[0].output == 4096


@pytest.mark.parametrize(
    ("vendor", "path", "end", "signs"),
    [
        (OpenAI, RESPONSES, "response.completed", "refusal.done content_filter max_output failed"),
        (OpenAI, CHAT, "[DONE]", '"refusal" content_filter "length" server_error'),
        (Gemini, CHAT, "[DONE]", 'cannot PROHIBITED_CONTENT "length" UNAVAILABLE'),
        (Anthropic, MESSAGES, "message_stop", '"refusal" "refusal" max_tokens overloaded_error'),
        (Bedrock, f"{CONVERSE}-stream", "messageStop", "filtered guardrail max_tokens Exception"),
    ],
)
def test_odd_endings(vendor, path, end, signs):
    def stream(reply):
        with vendor(lambda body: reply) as server:
            return post(
                server, path, GOOD[CONVERSE] if vendor is Bedrock else {"stream": True}
            ).text

    good = stream(say("Hello"))
    for kind, sign in zip(("refusal", "filter", "length", "error"), signs.split(), strict=True):
        assert sign in stream(ending(kind))
        assert sign not in good
    assert end in good
    assert end not in stream(ending("cut", say("Hello")))
