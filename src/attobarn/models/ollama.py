"""Ollama's own API, to and from the Chat Completions form.

Its compatible endpoint cuts a long prompt and answers as if it were whole. Only this one can be
told to refuse such a prompt, or to use a larger window.
"""

import json
from collections.abc import Iterable

from attobarn.models.failures import Failure
from attobarn.models.images import images_in
from attobarn.models.messages import text_of, thinking_of
from attobarn.models.types import Watch
from attobarn.models.wire import Completion, Json, raise_error, tidy

# Parameters that Ollama takes beside its `options`.
TOP_LEVEL = ("model", "tools", "think", "keep_alive", "format")
CAPS = ("max_tokens", "max_completion_tokens")


def _message(message: Json, names: dict[str, str]) -> Json:
    calls = message.get("tool_calls") or ()
    names |= {call["id"]: call["function"]["name"] for call in calls}
    own = {
        "thinking": thinking_of(message),
        "images": [url.partition(";base64,")[2] for url in images_in(message)],
        "tool_name": names.get(message.get("tool_call_id", "")),
        "tool_call_id": message.get("tool_call_id"),
        "tool_calls": [
            {"id": c["id"], "function": f | {"arguments": json.loads(f["arguments"])}}
            for c in calls
            if (f := c["function"])
        ],
    }
    given = {key: value for key, value in own.items() if value}
    return {"role": message["role"], "content": text_of(message), **given}


def request(body: Json, window: int | None) -> Json:
    """With no `window`, the server's own holds."""
    options = dict(body)
    top = {name: options.pop(name) for name in TOP_LEVEL if name in options}
    names: dict[str, str] = {}
    top["messages"] = [_message(message, names) for message in options.pop("messages")]
    for name in filter(options.__contains__, CAPS):
        options["num_predict"] = options.pop(name)
    if effort := options.pop("reasoning_effort", None):
        top["think"] = False if effort == "none" else effort
    options |= options.pop("options", {}) | ({"num_ctx": window} if window else {})
    return top | {"options": options, "truncate": False, "shift": False}


def from_stream(lines: Iterable[str], watch: Watch) -> Completion:
    text, thinking, calls = [], [], []
    for line in lines:
        chunk = json.loads(line)
        raise_error(chunk)
        piece = chunk.get("message") or {}
        thinking.append(piece.get("thinking") or "")
        text.append(piece.get("content") or "")
        watch("thinking", thinking[-1])
        watch("text", text[-1])
        for call in piece.get("tool_calls") or ():
            function = {key: call["function"].get(key) for key in ("name", "arguments")}
            calls.append({"id": call.get("id"), "function": function})
        if chunk.get("done"):
            message = {"content": "".join(text), "reasoning": "".join(thinking) or None}
            usage = {
                "prompt_tokens": chunk.get("prompt_eval_count"),
                "completion_tokens": chunk.get("eval_count"),
            }
            return Completion(
                tidy(message | {"tool_calls": calls}), usage, chunk.get("done_reason")
            )
    raise Failure("the reply was cut off before its end")
