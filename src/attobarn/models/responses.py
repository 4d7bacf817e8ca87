"""OpenAI's Responses API, to and from the Chat Completions form that the rest of attobarn uses.

Nothing is stored at the vendor. So each reply's items, with the reasoning in them encrypted, are
kept in its message and sent back with the next request.
"""

import json
from collections.abc import Iterable

from attobarn.models.failures import Failure
from attobarn.models.messages import plain, text_of
from attobarn.models.types import Part, Watch
from attobarn.models.wire import Completion, Json, raise_error, tidy

ITEMS = "output"
CAPS = ("max_tokens", "max_completion_tokens")
FINISHES = {"max_output_tokens": "length", "content_filter": "content_filter"}
SHOWN: dict[str, Part] = {
    "response.output_text.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
}


def _message_of(items: list[Json]) -> Json:
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    summaries = [s["text"] for item in items for s in item.get("summary") or ()]
    calls = [
        {"id": item["call_id"], "function": {key: item[key] for key in ("name", "arguments")}}
        for item in items
        if item["type"] == "function_call"
    ]
    return tidy(
        {
            "content": "\n\n".join(part["text"] for part in parts if part.get("text")),
            "refusal": "".join(part.get("refusal") or "" for part in parts) or None,
            "reasoning_content": "\n\n".join(summaries) or None,
            "tool_calls": calls,
        }
    )


def _can_go_back(items: list[Json], message: Json) -> bool:
    """Not if the message was since shortened or mended, or its reasoning is not all there."""
    return (
        plain(_message_of(items)) == plain(message)
        and items[-1]["type"] != "reasoning"
        and all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")
    )


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return {"type": "input_text", "text": part["text"]}


def _items(message: Json) -> list[Json]:
    role, content = message["role"], message.get("content")
    if role == "tool":
        result = {"call_id": message["tool_call_id"], "output": text_of(message)}
        return [{"type": "function_call_output", **result}]
    if role != "assistant":
        parts = content if isinstance(content, str) else list(map(_part, content or ()))
        return [{"role": role, "content": parts}]
    if (items := message.get(ITEMS)) and _can_go_back(items, message):
        return list(items)
    # With no ids of items, the server does not look for the reasoning that went with them.
    said = [{"role": role, "content": text_of(message)}] if text_of(message) else []
    return said + [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in plain(message).get("tool_calls", ())
    ]


def request(body: Json, *, effort: str | None, reasons: bool) -> Json:
    """The same request for /responses. `effort` holds unless the user's parameters set one."""
    body = {"store": False} | body
    body["input"] = [item for message in body.pop("messages") for item in _items(message)]
    if "tools" in body:
        # Unless told otherwise, the server would make every optional parameter a required one.
        body["tools"] = [
            {"type": "function", "strict": False, **tool["function"]} for tool in body["tools"]
        ]
    for name in filter(body.__contains__, CAPS):
        body["max_output_tokens"] = body.pop(name)
    if verbosity := body.pop("verbosity", None):
        body["text"] = {"verbosity": verbosity}
    if effort := body.pop("reasoning_effort", effort if reasons else None):
        body["reasoning"] = {"effort": effort} | body.get("reasoning", {})
    return {"include": ["reasoning.encrypted_content"]} | body if reasons else body


def from_json(response: Json) -> Completion:
    raise_error(response)
    if response["status"] not in ("completed", "incomplete"):
        raise Failure(f"the response ended as {response['status']}")
    items = [{k: v for k, v in item.items() if v is not None} for item in response["output"]]
    message = _message_of(items)
    finish = "tool_calls" if "tool_calls" in message else "stop"
    if response["status"] == "incomplete":
        finish = FINISHES.get(
            (response.get("incomplete_details") or {}).get("reason", ""), "length"
        )
    used = response.get("usage") or {}
    usage = {
        "prompt_tokens": used.get("input_tokens"),
        "completion_tokens": used.get("output_tokens"),
        "prompt_tokens_details": used.get("input_tokens_details"),
        "cost": used.get("cost"),
    }
    return Completion(message | {ITEMS: items}, usage, finish)


def from_stream(events: Iterable[str], watch: Watch) -> Completion:
    done = []
    for text in events:
        if text == "[DONE]":
            break
        event = json.loads(text)
        kind = event.get("type")
        raise_error({"error": event.get("error") or event} if kind == "error" else event)
        watch(SHOWN.get(kind, "text"), event["delta"] if kind in SHOWN else "")
        if kind == "response.output_item.done":
            done.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = event["response"]
            return from_json(response | {"output": response.get("output") or done})
    raise Failure("the reply was cut off before its end")
