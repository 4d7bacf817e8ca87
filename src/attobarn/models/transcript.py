"""A waiting request as text, for a person or a coding agent who acts as the model."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

from attobarn.files import write_atomic
from attobarn.models.types import Request

PAGE_CHARACTERS = 28_000


def _shape(schema: dict[str, Any], definitions: dict[str, Any], depth: int = 0) -> str:
    """A JSON schema on one line, such as `{path: string, offset?: integer = 0}`."""

    def inner(part: Any) -> str:
        return _shape(part, definitions, depth + 1) if isinstance(part, dict) else "any"

    if depth > 12:
        return "..."
    if "$ref" in schema:
        return inner(definitions.get(schema["$ref"].rpartition("/")[2]))
    if "enum" in schema or "const" in schema:
        return "|".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(map(inner, options))
    if schema.get("type") == "array":
        return f"[{inner(schema.get('items'))}, ...]"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"{{NAME: {inner(schema['additionalProperties'])}, ...}}"
    if "properties" not in schema:
        return str(schema.get("type", "any"))
    fields = []
    for name, field in schema["properties"].items():
        text = f"{name}{'' if name in schema.get('required', ()) else '?'}: {inner(field)}"
        if "default" in field:
            text += f" = {json.dumps(field['default'])}"
        if field.get("description"):
            text += f" ({field['description']})"
        fields.append(text)
    return f"{{{', '.join(fields)}}}"


def _tool(function: dict[str, Any]) -> str:
    schema = function.get("parameters", {})
    description = " ".join(function.get("description", "").split())
    return f"{function['name']} {_shape(schema, schema.get('$defs', {}))}\n    {description}"


def _part(part: dict[str, Any], image_stem: Path) -> str:
    if part.get("type") != "image_url":
        return str(part.get("text", ""))
    url = part["image_url"]["url"]
    header, is_inline, data = url.partition(";base64,")
    if not is_inline:
        return f"[image: {url}]"
    image = base64.b64decode(data)
    suffix = "jpg" if header.endswith("jpeg") else "png"
    path = Path(f"{image_stem}.{hashlib.sha256(image).hexdigest()[:8]}.{suffix}")
    write_atomic(path, image, mode=0o600)
    return f"[image: {path}]"


def describe(request: Request, *, everything: bool, image_stem: Path) -> str:
    """What followed the last reply, or all of it. Images are written to files, and named."""
    messages = request.messages
    replied = [n for n, message in enumerate(messages) if message.get("role") == "assistant"]
    start = replied[-1] + 1 if replied and request.turn and not everything else 0
    called = {
        call["id"]: f"call {n}, {call['function']['name']}"
        for message in messages
        for n, call in enumerate(message.get("tool_calls") or (), 1)
    }
    sections = []
    for message in messages[start:]:
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "\n".join(_part(part, image_stem) for part in content)
        for call in message.get("tool_calls") or ():
            content += f"\n-> {call['function']['name']} {call['function']['arguments']}"
        call_name = called.get(message.get("tool_call_id"))
        title = f"result of {call_name}" if call_name else message.get("role")
        sections.append(f"=== {title} ===\n{content.strip(chr(10))}")
    if start == 0 and request.tools:
        tools = "\n".join(_tool(tool["function"]) for tool in request.tools)
        sections.insert(int(messages[0].get("role") == "system"), f"=== tools ===\n{tools}")
    return "\n\n".join(sections)


def paginate(text: str, size: int = PAGE_CHARACTERS) -> list[str]:
    """Pieces of at most `size` characters that join to the text, cut at line ends if possible."""
    pages = []
    while len(text) > size:
        cut = text.rfind("\n", size // 2, size) + 1 or size
        pages.append(text[:cut])
        text = text[cut:]
    return [*pages, text]
