"""Reading a Chat Completions response, streamed or whole."""

import json
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from attobarn.models.failures import Failure
from attobarn.models.messages import thinking_of
from attobarn.models.types import Watch

Json = dict[str, Any]
# Sent whole, and by some servers again in each chunk. All other text arrives in pieces.
LABELS = ("role", "id", "type", "name")
# The codes of an error in mid-stream that would come again.
OUR_FAULT = re.compile("invalid|policy|image|content_filter|validation|BadRequest")


@dataclass
class Completion:
    message: Json = field(default_factory=dict)
    usage: Json = field(default_factory=dict)
    finish_reason: str | None = None
    billed: str | None = None


class _Pieces(list[str]):
    """A text that is still coming. To add to a string would copy all of it for every piece."""


def _joined(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _joined(item) for key, item in value.items()}
    return "".join(value) if isinstance(value, _Pieces) else value


def _extend(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        old = whole.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            _extend(old, value)
        elif key in LABELS:
            whole[key] = old or value
        elif isinstance(old, _Pieces) and isinstance(value, str):
            old.append(value)
        elif isinstance(old, str) and isinstance(value, str):
            whole[key] = _Pieces([old, value])
        elif type(old) is type(value) is list:
            whole[key] += value
        elif value is not None:
            whole[key] = value


def _add_call(calls: list[Json], by_index: dict[int, Json], piece: Json) -> None:
    """Servers omit or repeat `index`, so the id decides, then the index, then the order."""
    index = piece.pop("index", None)
    if piece.get("id"):
        call = next((call for call in calls if call.get("id") == piece["id"]), None)
    elif index is not None:
        call = by_index.get(index)
    else:
        call = calls[-1] if calls else None
    if call is None:
        calls.append(call := {})
    if index is not None:
        by_index[index] = call
    _extend(call, piece)


def _join_thinking(pieces: list[Json]) -> list[Json]:
    """Claude's thinking comes in pieces. A signature closes each block, and may repeat its text."""
    blocks: list[Json] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        if last.get("type") == piece.get("type") == "thinking" and not last.get("signature"):
            if piece.get("signature") and piece.get("thinking") == _joined(last.get("thinking")):
                piece = piece | {"thinking": ""}
            _extend(last, piece)
        else:
            blocks.append(piece)
    return list(map(_joined, blocks))


def tidy(message: Json) -> Json:
    """The message in a form that its server takes back; unknown fields are kept."""
    message = {key: value for key, value in message.items() if value is not None}
    if message.get("thinking_blocks"):
        message.pop("provider_specific_fields", None)  # litellm's second copy of them
    content = message.get("content")
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    if not isinstance(content, str | None):
        raise TypeError("the content is not text")
    calls = message.pop("tool_calls", None)
    for call in calls or ():
        call.pop("index", None)
        call.update(id=call.get("id") or f"call_{uuid.uuid4().hex[:24]}", type="function")
        function = call["function"]
        arguments = function.get("arguments") or "{}"
        function["arguments"] = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function["name"] = function.get("name") or ""
    if calls:
        return message | {"role": "assistant", "content": content or None, "tool_calls": calls}
    return message | {"role": "assistant", "content": content or ""}


def raise_error(body: Json) -> None:
    """An error can come with status 200, once a stream has begun."""
    if error := body.get("error"):
        about = error if isinstance(error, dict) else {"type": body.get("error_type")}
        code = str(about.get("code"))
        if len(code) == 3 and code.isdecimal():
            raise Failure(json.dumps(error), int(code))
        final = OUR_FAULT.search(f"{code} {about.get('type')}")
        raise Failure(json.dumps(error), 400 if final else None)


def _finish(choice: Json) -> str | None:
    """litellm calls some endings "stop" that are none, and may keep the provider's word beside."""
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    usual: str | None = choice.get("finish_reason")
    return str(native) if native and usual == "stop" else usual


def from_json(body: Json) -> Completion:
    raise_error(body)
    choice = body["choices"][0]
    usage = dict(body.get("usage") or {})
    return Completion(tidy(choice["message"]), usage, _finish(choice))


def from_stream(events: Iterable[str], watch: Watch) -> Completion:
    result, done = Completion(), False
    calls: list[Json] = []
    by_index: dict[int, Json] = {}
    for event in events:
        if done := event == "[DONE]":
            break
        chunk = json.loads(event)
        raise_error(chunk)
        result.usage = dict(chunk.get("usage") or result.usage)
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            show(delta, watch)
            for piece in delta.pop("tool_calls", None) or ():
                _add_call(calls, by_index, piece)
            _extend(result.message, delta)
            result.finish_reason = _finish(choice) or result.finish_reason
    if result.finish_reason is None and not (done and (result.message or calls)):
        raise Failure("the reply was cut off before its end")
    if result.message.get("thinking_blocks"):
        result.message["thinking_blocks"] = _join_thinking(result.message["thinking_blocks"])
    result.message = tidy(_joined(result.message) | {"tool_calls": list(map(_joined, calls))})
    return result


def show(delta: Json, watch: Watch) -> None:
    watch("thinking", thinking_of(delta))
    watch("text", text if isinstance(text := delta.get("content"), str) else "")
