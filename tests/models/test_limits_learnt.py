"""What the client finds out about a server: its window, its API, and the images that it takes."""

import base64
import io
import json
import random
import threading

import pytest
from PIL import Image
from support.model_server import Fault, call, say
from support.scripted import png

import attobarn
from attobarn.agent.loop import Agent, run_agent
from attobarn.errors import UsageError
from attobarn.models import ContextOverflow, Request, connect, images, relay
from attobarn.models.spool import Spool
from attobarn.models.usage import price

HELLO = Request(messages=[{"role": "user", "content": "hello"}])


def error(message, status=400):
    return Fault(status, body={"error": {"message": message}})


def encoded(image, kind="PNG"):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def noise(side):
    return Image.frombytes("RGB", (side, side), random.Random(1).randbytes(3 * side * side))


def sizes_in(body):
    urls = (url for message in body["messages"] for url in images.images_in(message))
    return [images.check_image(base64.b64decode(url.partition(",")[2])) for url in urls]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 16384 tokens. However, you requested 19591"),
        (
            400,
            "The decoder prompt (length 20000) is longer than the maximum model length of 16384.",
        ),
        (400, "You passed 16385 input tokens. However, the model's context length is only 16384"),
        (400, "The input (61709 tokens) is longer than the model's context length (16384 tokens)."),
        (400, "Input length (160062 tokens) exceeds the maximum allowed length (16384 tokens)."),
        (422, "Input validation error: `inputs` must have less than 16384 tokens. Given: 20000"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 16384. Given: 20000 `inputs` tokens"),
        (400, "request (20100 tokens) exceeds the available context size (16384 tokens)"),
        (400, "prompt is too long: 20000 tokens > 16384 maximum"),
        (
            400,
            "The input token count (20000) exceeds the maximum number of tokens allowed (16384).",
        ),
        (
            429,
            "Request too large for gpt-4.1 on tokens per min (TPM): Limit 16384, Requested 20000",
        ),
    ],
)
def test_the_window_is_read_from_a_refusal_and_kept(scripted, tmp_path, status, message):
    run = scripted(error(message, status))
    with pytest.raises(ContextOverflow):
        connect("openai:unlisted", memory=tmp_path).complete(HELLO)
    assert len(run.server.requests) == 1
    assert connect("openai:unlisted", memory=tmp_path).context_tokens == 16384
    assert connect("openai:another", memory=tmp_path).context_tokens is None


def test_a_rate_limit_that_passes_is_no_overflow(scripted):
    reached = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."
    run = scripted(error(reached, 429), say("ok"))
    assert run.model.complete(HELLO).message == say("ok")
    assert run.model.context_tokens is None


@pytest.mark.parametrize(
    "pages",
    [
        {"/v1/models": {"data": [{"id": "a"}, {"id": "unlisted", "max_model_len": 9000}]}},
        {
            "/v1/model/info": {
                "data": [
                    {"model_name": "unlisted", "model_info": {"max_input_tokens": tokens}}
                    for tokens in (None, 12000, 9000)
                ]
            }
        },
    ],
)
def test_the_window_is_asked_of_the_server(scripted, pages):
    run = scripted(say("ok"))
    run.server.pages = pages
    run.model.complete(HELLO)
    assert run.model.context_tokens == 9000


@pytest.mark.parametrize("page", ["<html>", [], {"data": 3}, {"data": [3, {"max_model_len": []}]}])
def test_a_strange_page_teaches_nothing(scripted, page):
    run = scripted(say("ok"))
    run.server.pages = dict.fromkeys(["/v1/models", "/v1/model/info", "/api/ps"], page)
    assert run.model.complete(HELLO).message == say("ok")
    assert run.model.context_tokens is None


def test_a_relay_passes_the_window_on(scripted, tmp_path):
    run, stop = scripted(error("maximum context length is 9000 tokens")), threading.Event()
    options = {"jobs": 1, "rate": None, "notify": print, "stop": stop}
    server = threading.Thread(
        target=relay.serve, args=(Spool(tmp_path / "spool"), run.model), kwargs=options
    )
    server.start()
    try:
        with pytest.raises(ContextOverflow):
            connect(f"relay:{tmp_path}/spool", memory=tmp_path).complete(HELLO)
    finally:
        stop.set()
        server.join()
    assert connect(f"relay:{tmp_path}/spool", memory=tmp_path).context_tokens == 9000


def test_a_gateway_without_the_responses_api_is_spoken_to_in_chat(scripted):
    run = scripted(say("ok"), spec="openai:gpt-6.1-sol")
    assert run.model.complete(HELLO).message == say("ok")
    run.model.complete(HELLO)
    assert [note.rpartition("; ")[2] for note in run.notes] == ["trying with Chat Completions"]


def test_an_alias_that_hides_its_model_is_found_to_need_the_responses_api(scripted):
    text = {"type": "message", "content": [{"type": "output_text", "text": "ok"}]}
    run = scripted(
        error("Function tools with reasoning_effort are not supported. Please use /v1/responses."),
        Fault(200, body={"status": "completed", "output": [text]}),
    )
    run.server.routes += ("/responses",)
    for _ in range(2):
        assert run.model.complete(HELLO).message["content"] == "ok"
    assert ["input" in body for body in run.server.requests] == [False, True, True]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("message", "most", "side", "shown"),
    [
        ("At most 3 image(s) may be provided in one prompt.", 3, 9999, [(1200, 600)] * 3),
        ("Too many images.", 3, 9999, [(1200, 600)] * 2),
        ("Bad request.", 1, 9999, [(1200, 600)]),
        ("The image is too large.", 9, 1000, [(1000, 500)] * 5),
        ("This is not a multimodal model.", 0, 9999, []),
    ],
)
def test_only_what_the_server_refuses_is_left_out(scripted, message, most, side, shown):
    def respond(body):
        sizes = sizes_in(body)
        return (
            error(message) if len(sizes) > most or max(sizes, default=[0])[0] > side else say("k")
        )

    run = scripted(None)
    run.server.respond = respond
    figures = [encoded(Image.new("RGB", (1200, 600), (n, 0, 0))) for n in range(5)]
    result = run_agent(Agent(run.model, ""), "Look.", images=figures)
    assert result.shown == set(map(images.name_of, figures[5 - len(shown) :]))
    assert sizes_in(run.server.requests[-1]) == shown
    assert run.model.takes_images == bool(shown)


def test_figures_make_way_in_a_small_window_and_are_counted(scripted, configure):
    configure("[providers.openai]\ncontext_tokens = 8000")
    run = scripted(say("ok"))
    result = run_agent(Agent(run.model, ""), "Look.", images=[png(n) for n in range(1, 13)])
    assert (len(result.shown), sizes_in(run.server.requests[0])) == (
        4,
        [(n, 1) for n in range(9, 13)],
    )


def test_a_picture_is_shrunk_to_what_every_provider_takes():
    small = png(5, 3)
    assert images.shrunk(small) is small
    assert images.check_image(images.shrunk(png(9000, 90))) == (2000, 20)
    assert len(images.shrunk(encoded(noise(600)))) <= images.MAX_BYTES
    clear = images.shrunk(encoded(Image.new("RGBA", (2100, 10))))
    assert Image.open(io.BytesIO(clear)).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_only_a_whole_image_passes(kind):
    image = encoded(noise(12), kind)
    assert images.check_image(image) == (12, 12)
    for cut in range(len(image) - 4):
        with pytest.raises(UsageError):
            images.check_image(image[:cut])


def test_an_image_past_the_limits_is_refused():
    with pytest.raises(UsageError, match="over 80,000,000 pixels"):
        images.check_image(encoded(Image.new("1", (9000, 9000))))
    with pytest.raises(UsageError, match="over 32 MiB"):
        images.check_image(png() + bytes(images.MAX_FILE_BYTES))


@pytest.mark.parametrize(
    ("text", "is_answer"),
    [
        ('Let me look.\n<tool_call>\n{"name": "ls", "arguments": {}}\n</tool_call>', False),
        ("<tool_call>\n<function=ls>\n</function>\n</tool_call>", False),
        ('```xml\n<tool_call>{"name": "ls", "arguments": {}}</tool_call>\n```', False),
        ('[TOOL_CALLS]ls{"path": "."}', False),
        ('Let me look.\n[{"name": "ls", "parameters": {}}]', False),
        ('```json\n{"name": "ls", "arguments": {}}\n```', False),
        ('Qwen writes `<tool_call>{"name": "ls"}</tool_call>` for a call.', True),
        ("The tag <tool_call> opens a call.", True),
    ],
)
def test_a_call_written_as_text_is_neither_run_nor_an_answer(scripted, text, is_answer):
    def ls() -> str:
        """List."""
        return ran.append("ls") or "a.root"

    ran, run = [], scripted(say(text), call(("ls", {})), say("One file."))
    result = attobarn.run_agent("Look.", tools=[ls], model="openai:unlisted")
    assert (result.text, ran) == ((text, []) if is_answer else ("One file.", ["ls"]))
    assert is_answer or "nothing was run" in json.dumps(run.server.requests[1])


def test_a_long_prompt_is_priced_by_its_tier():
    def rates(prompt):
        cost = price("openai:gpt-6.1-sol", prompt=prompt, completion=1000, cached=prompt - 2000)
        return round(1e6 * cost)

    assert rates(272_000) == 2000 * 2 + 27_000 + 1000 * 10
    assert rates(300_000) == 2000 * 4 + 59_600 + 1000 * 15


@pytest.mark.parametrize(
    "fault",
    [
        error("Invalid prompt: it was flagged."),
        error("Connection error. Received Model Group=lbl/cborg-vision", 500),
        error("Context size has been exceeded.", 500),  # llama.cpp's cache, which slots share
        error("Request too large for m on input-images per min: Limit 10, Requested 12.", 429),
    ],
)
def test_a_failure_that_passes_teaches_no_limit(scripted, fault):
    run = scripted(fault, say("ok"))
    for _ in range(2):
        result = run_agent(Agent(run.model, ""), "Look.", images=[png(n) for n in range(1, 5)])
    assert (len(result.shown), run.model.context_tokens) == (4, None)


def test_a_level_of_reasoning_that_is_refused_is_left_to_the_model(scripted):
    text = {"type": "message", "content": [{"type": "output_text", "text": "ok"}]}
    run = scripted(
        error("Unsupported value: 'medium'. Supported values are: 'high'. (reasoning.effort)"),
        Fault(200, body={"status": "completed", "output": [text]}),
        spec="openai:gpt-6.1-sol",
    )
    run.server.routes += ("/responses",)
    run.model.complete(HELLO)
    assert "reasoning" not in run.server.requests[1]
    assert run.server.requests[1]["include"] == ["reasoning.encrypted_content"]


@pytest.mark.parametrize(
    ("settings", "spec", "api", "litellm"),
    [
        ("", "openai:gpt-4.1", "responses", False),
        ("[providers.openai]\nparameters.seed = 1", "openai:gpt-4.1", "chat", False),
        ("[providers.openai]\nparameters.seed = 1", "openai:gpt-6.1-sol", "responses", False),
        ("", "azure:mine", "responses", False),
        ("[providers.azure]\nlitellm = true", "azure:gpt-6.1-sol", "chat", True),
    ],
)
def test_the_api_follows_the_model_and_the_settings(
    configure, monkeypatch, settings, spec, api, litellm
):
    configure(settings)
    for name in ("OPENAI_API_KEY", "AZURE_API_KEY"):
        monkeypatch.setenv(name, "never sent")
    monkeypatch.setenv("AZURE_BASE_URL", "http://127.0.0.1:1")
    model = connect(spec)
    assert (model.dialect.api, model.endpoint.litellm) == (api, litellm)
    assert model.dialect.body(HELLO.messages, []).get("store") is (
        False if litellm or api == "responses" else None
    )


@pytest.mark.parametrize(
    "refusal",
    [
        "litellm.UnsupportedParamsError: bedrock does not support parameters: ['store']",
        'Invalid JSON payload received. Unknown name "store": Cannot find field.',
        "store: Extra inputs are not permitted",
        "Unrecognized request argument supplied: store",
    ],
)
def test_a_proxy_that_hides_its_model_is_told_to_store_nothing(scripted, refusal):
    run = scripted(say("one"), error(refusal), say("two"), say("three"))
    for _ in range(3):
        run.model.complete(HELLO)
    assert [body.get("store") for body in run.server.requests] == [False, False, None, None]
