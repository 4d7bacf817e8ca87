"""Reading a reply, however malformed, into calls and a message that a strict server takes back."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from attobarn.agent.output import shorten
from attobarn.models.messages import text_of


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any]
    problem: str = ""  # why it cannot be run
    remark: str = ""  # what was mended


def repair(message: dict[str, Any], used_ids: set[str]) -> tuple[dict[str, Any], list[Call]]:
    """The message for the history, and its calls, whose ids are added to `used_ids`.

    A well-formed message comes back unchanged. Unknown fields, such as signatures, always do.
    """
    mended = {**message, "role": "assistant"}
    given = message.get("tool_calls") or []
    pairs = [_call(item, used_ids) for item in (given if isinstance(given, list) else [given])]
    if pairs:
        mended["tool_calls"] = [item for item, _ in pairs]
    else:
        mended.pop("tool_calls", None)
    if not isinstance(message.get("content"), str | list | None):
        mended["content"] = text_of(message)
    if not pairs and not text_of(message).strip():
        mended["content"] = "(empty reply)"
    return mended, [call for _, call in pairs]


def _call(given: Any, used_ids: set[str]) -> tuple[dict[str, Any], Call]:
    item = given if isinstance(given, dict) else {}
    function = item["function"] if isinstance(item.get("function"), dict) else {}
    name = str(function.get("name") or "")
    identity, remark = _identity(item.get("id"), used_ids)
    text, arguments, problem = _arguments(function.get("arguments"))
    safe_name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"
    function = {**function, "name": safe_name, "arguments": text}
    item = {**item, "id": identity, "type": "function", "function": function}
    return item, Call(identity, name, arguments, problem, remark)


def _identity(given: Any, used_ids: set[str]) -> tuple[str, str]:
    """Ids are often the server's doing, so a call with a bad one gets a new one and still runs."""
    identity = given if isinstance(given, str) else ""
    remark = ""
    if not identity or identity in used_ids:
        fault = "repeated an earlier call's id" if identity else "had no id"
        # LiteLLM carries Gemini's signature after this mark, and needs it back.
        signature = "".join(identity.partition("__thought__")[1:])
        number = len(used_ids)
        # Nine letters and digits, the only form that Mistral's chat template takes.
        while (identity := f"call{number:05d}{signature}") in used_ids:
            number += 1
        remark = f"This call {fault}, and was given a new one."
    used_ids.add(identity)
    return identity, remark


def _arguments(given: Any) -> tuple[str, dict[str, Any], str]:
    """Their text for the history, their value, and what is wrong with them."""
    text = given if isinstance(given, str) else json.dumps(given)
    if text.strip() in ("", "null"):
        return "{}", {}, ""
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        fault = f"are not valid JSON ({error})"
    else:
        if isinstance(value, dict):
            return text, value, ""
        fault = "must be one JSON object, with a key for each parameter"
    return "{}", {}, f"The arguments {fault}. Nothing was run. You sent: {shorten(text, 400)}"
