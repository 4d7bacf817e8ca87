"""The forms of OpenAI's Responses API, from the types in openai.types.responses."""

import json
import secrets

from support.vendors.base import (
    DECLINED,
    REASONING_TOKENS,
    THOUGHT,
    function,
    halves,
    tool_call,
)

INCOMPLETE = {"length": "max_output_tokens", "filter": "content_filter"}
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def new_id(kind):
    return f"{kind}_{secrets.token_hex(25)}"


def items_of(body):
    given = body["input"]
    given = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [{"type": "message" if "role" in item else "item_reference"} | item for item in given]


def _content(content):
    if isinstance(content, str):
        return content
    return [
        {"type": "image_url", "image_url": {"url": part["image_url"]}}
        if part["type"] == "input_image"
        else {"type": "text", "text": part.get("text", part.get("refusal"))}
        for part in content
    ]


def as_chat(body):
    messages = []
    if body.get("instructions"):
        messages.append({"role": "system", "content": body["instructions"]})
    for item in items_of(body):
        if item["type"] == "message":
            role = item["role"].replace("developer", "system")
            messages.append({"role": role, "content": _content(item["content"])})
        elif item["type"] == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = tool_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item["type"] == "function_call_output":
            result = {"tool_call_id": item["call_id"], "content": _content(item["output"])}
            messages.append({"role": "tool"} | result)
    tools = [
        function(tool["name"], tool.get("description"), tool["parameters"])
        for tool in body.get("tools", ())
    ]
    return {"model": body["model"], "messages": messages} | ({"tools": tools} if tools else {})


def _arguments(call, body):
    """Unless `strict` is false, a schema is made strict, and the model must fill every parameter:
    developers.openai.com/api/docs/guides/function-calling."""
    for tool in body.get("tools", ()):
        if tool["name"] == call.name and tool.get("strict") is None:
            known = tool["parameters"].get("properties", {})
            blanks = {name: BLANKS.get(str(schema.get("type"))) for name, schema in known.items()}
            return json.dumps(blanks | json.loads(call.arguments))
    return call.arguments


def output(reply, body):
    """The items that follow the reasoning."""
    status = "incomplete" if reply.ending in INCOMPLETE else "completed"
    items, part = [], {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
    if reply.ending == "refusal":
        part = {"type": "refusal", "refusal": DECLINED}
    if reply.text or reply.ending == "refusal" or not (reply.calls or reply.ending):
        phase = "commentary" if reply.calls else "final_answer"
        message = {"role": "assistant", "status": status, "phase": phase, "content": [part]}
        items.append({"type": "message", "id": new_id("msg")} | message)
    for call in reply.calls:
        arguments = call.arguments if reply.ending else _arguments(call, body)
        called = {"call_id": call.id, "name": call.name, "arguments": arguments, "status": status}
        items.append({"type": "function_call", "id": new_id("fc")} | called)
    return items


def reasoning(body):
    wanted = (body.get("reasoning") or {}).get("summary")
    summary = [{"type": "summary_text", "text": THOUGHT}] if wanted else []
    return {"type": "reasoning", "id": new_id("rs"), "summary": summary}


def begun(model):
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": model}
    return head | {"status": "in_progress", "output": [], "error": None, "usage": None}


def finished(model, reply, items):
    reason = INCOMPLETE.get(reply.ending)
    written = reply.prompt - reply.cached
    return begun(model) | {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": items,
        "usage": {
            "input_tokens": reply.prompt,
            "input_tokens_details": {"cached_tokens": reply.cached, "cache_write_tokens": written},
            "output_tokens": reply.output,
            "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
            "total_tokens": reply.prompt + reply.output,
        },
    }


def _item_events(item):
    """The item as it is first announced, and what then fills it."""
    if item["type"] == "reasoning":
        # The SDK warns that the encrypted content may be incomplete at first.
        yield item | {"summary": [], "encrypted_content": item["encrypted_content"][:20]}
        for part in item["summary"]:
            yield "reasoning_summary_text.delta", {"summary_index": 0, "delta": part["text"]}
    elif item["type"] == "function_call":
        yield item | {"arguments": "", "status": "in_progress"}
        for half in halves(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": half}
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
    else:
        yield item | {"content": [], "status": "in_progress"}
        [part] = item["content"]
        name = "text" if "text" in part else "refusal"
        yield "content_part.added", {"content_index": 0, "part": part | {name: ""}}
        for half in halves(part[name]):
            yield f"{part['type']}.delta", {"content_index": 0, "delta": half}
        yield f"{part['type']}.done", {"content_index": 0, name: part[name]}
        yield "content_part.done", {"content_index": 0, "part": part}


def events(response, error=None):
    """The stream of a response. A failure has two events: openai/codex#4675."""
    start = begun(response["model"]) | {"id": response["id"]}
    found = [{"type": "response.created", "response": start}]
    for index, item in enumerate(response["output"]):
        first, *rest = _item_events(item)
        rest = [(name, fields | {"item_id": item["id"]}) for name, fields in rest]
        steps = [("output_item.added", {"item": first}), *rest]
        for name, fields in [*steps, ("output_item.done", {"item": item})]:
            found.append({"type": f"response.{name}", "output_index": index} | fields)
    if error:
        found.append({"type": "error", "error": error})
        response = start | {"status": "failed", "error": {k: error[k] for k in ("code", "message")}}
    found.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(found)]
