"""A reply written by hand in YAML or JSON, checked against the tools on offer."""

import json
from typing import Any

from pydantic import ValidationError

from attobarn.errors import UsageError
from attobarn.files import Strict, explain, parse_yaml, suggest
from attobarn.models.types import Request


class Handwritten(Strict):
    text: str = ""
    calls: list[dict[str, Any]] = []


def _parse(source: str) -> Handwritten:
    try:
        try:
            data = json.loads(source)  # YAML misreads JSON's 1e-3, tabs and surrogate pairs.
        except json.JSONDecodeError:
            data = parse_yaml(source)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"The reply is not valid YAML: {error}\n"
            "Put text that holds colons, quotes or line breaks in a block: `key: |`."
        ) from None
    if not isinstance(data, dict):
        raise UsageError("The reply must be a mapping with `text:`, `calls:` or both.")
    try:
        return Handwritten.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"The reply is wrong: {explain(error)}") from None


def _function(call: dict[str, Any], schemas: dict[str, dict[str, Any]]) -> dict[str, str]:
    arguments = dict(call)
    name = arguments.pop("tool", None)
    if not isinstance(name, str):
        raise UsageError("Each call needs `tool: NAME`.")
    if name not in schemas:
        hint = suggest(name, list(schemas)) or "; this request offers none"
        raise UsageError(f"Unknown tool {name!r}{hint}")
    if isinstance(arguments.get("arguments"), dict):
        nested = arguments.pop("arguments")
        arguments |= nested
    fields = schemas[name].get("properties", {})
    for key, value in arguments.items():
        if key not in fields:
            raise UsageError(f"{name} has no argument {key!r}{suggest(str(key), list(fields))}")
        if fields[key].get("type") == "string" and not isinstance(value, str):
            raise UsageError(f"{name}: {key} must be text. Quote it, or write `{key}: |`.")
    if missing := [key for key in schemas[name].get("required", ()) if key not in arguments]:
        raise UsageError(f"{name} needs {', '.join(missing)}.")
    try:
        return {"name": name, "arguments": json.dumps(arguments, default=str, ensure_ascii=False)}
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name}: the arguments cannot be written as JSON: {error}.") from None


def assistant_message(source: str, request: Request) -> dict[str, Any]:
    """The message that `source` describes; UsageError says what is wrong with it."""
    written = _parse(source)
    if not written.text and not written.calls:
        raise UsageError("The reply is empty. Give `text:`, `calls:` or both.")
    schemas = {t["function"]["name"]: t["function"].get("parameters", {}) for t in request.tools}
    message: dict[str, Any] = {"role": "assistant", "content": written.text or None}
    if written.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{request.turn}_{n}",
                "type": "function",
                "function": _function(c, schemas),
            }
            for n, c in enumerate(written.calls)
        ]
    return message
