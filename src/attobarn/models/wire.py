"""Reading a Chat Completions response, streamed or whole."""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from attobarn.models.failures import Failure
from attobarn.models.types import Watch

Json = dict[str, Any]
# Sent whole, and by some servers again in each chunk. All other text arrives in pieces.
LABELS = ("role", "id", "type", "name")


@dataclass
class Completion:
    message: Json = field(default_factory=dict)
    usage: Json = field(default_factory=dict)
    finish_reason: str | None = None
    billed: str | None = None


def _extend(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        old = whole.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            _extend(old, value)
        elif key in LABELS:
            whole[key] = old or value
        elif isinstance(old, str | list) and type(old) is type(value):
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
    """Claude's thinking comes in pieces; a signature closes each block."""
    blocks: list[Json] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        if last.get("type") == piece.get("type") == "thinking" and not last.get("signature"):
            _extend(last, piece)
        else:
            blocks.append(piece)
    return blocks


def _tidy(message: Json) -> Json:
    """The message in a form that any server takes back; unknown fields are kept."""
    message = {key: value for key, value in message.items() if value is not None}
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


def _raise_error(body: Json) -> None:
    """An error can come with status 200, once a stream has begun."""
    if error := body.get("error"):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        is_status = len(code) == 3 and code.isdecimal()
        raise Failure(json.dumps(error), int(code) if is_status else None)


def from_json(body: Json) -> Completion:
    _raise_error(body)
    choice = body["choices"][0]
    usage = dict(body.get("usage") or {})
    return Completion(_tidy(choice["message"]), usage, choice.get("finish_reason"))


def _from_events(body: bytes) -> Completion:
    result = Completion()
    calls: list[Json] = []
    by_index: dict[int, Json] = {}
    events = [line[5:].strip() for line in body.splitlines() if line.startswith(b"data:")]
    if not events:
        raise ValueError("no events")
    for event in events:
        if event in (b"", b"[DONE]"):
            continue
        chunk = json.loads(event)
        _raise_error(chunk)
        result.usage = dict(chunk.get("usage") or result.usage)
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            for piece in delta.pop("tool_calls", None) or ():
                _add_call(calls, by_index, piece)
            _extend(result.message, delta)
            result.finish_reason = choice.get("finish_reason") or result.finish_reason
    if result.finish_reason is None:
        whole = b"[DONE]" in events and (result.message or calls)
        if not whole:
            raise Failure("the reply was cut off before its end")
    if result.message.get("thinking_blocks"):
        result.message["thinking_blocks"] = _join_thinking(result.message["thinking_blocks"])
    result.message = _tidy(result.message | {"tool_calls": calls})
    return result


def thinking_of(message: Json) -> str:
    """The reasoning in a message or a piece of one, under either name that servers give it."""
    thinking = message.get("reasoning_content") or message.get("reasoning")
    return thinking if isinstance(thinking, str) else ""


def follow(chunks: Iterable[bytes], watch: Watch) -> bytes:
    """The whole body, whose words `watch` is shown as they come. Only `parse` judges it."""
    body, shown = bytearray(), 0
    for chunk in chunks:
        body += chunk
        end = body.rfind(b"\n", shown) + 1 or shown
        for line in body[shown:end].splitlines():
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                delta = json.loads(line.removeprefix(b"data:"))["choices"][0]["delta"]
                if thinking := thinking_of(delta):
                    watch("thinking", thinking)
                if isinstance(text := delta.get("content"), str) and text:
                    watch("text", text)
        shown = end
    return bytes(body)


def parse(body: bytes) -> Completion:
    """Read a response body of either kind, whatever was asked for; or raise Failure."""
    try:
        return from_json(json.loads(body)) if body.lstrip()[:1] == b"{" else _from_events(body)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        text = body.decode(errors="replace")
        raise Failure(f"the response is not a whole chat completion: {text}") from None
