"""A request in the form that Gemini's OpenAI-compatible endpoint takes."""

from typing import Any

type Json = dict[str, Any]

# What Google's docs give for a call that Gemini did not make, and so did not sign.
UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
# Fields of `Schema` in Google's SDK that need no conversion. Any unknown field is refused.
KEYWORDS = {"type", "title", "description", "default", "nullable", "required", "pattern"}
KEYWORDS |= {"minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"}


def history(messages: list[Json]) -> list[Json]:
    """As in Google's examples: calls are signed, results are named, and no content is null."""
    names: dict[str, str] = {}
    sent = []
    for given in messages:
        message = {key: value for key, value in given.items() if value is not None}
        if calls := message.get("tool_calls"):
            names |= {call["id"]: call["function"]["name"] for call in calls}
            if not any("extra_content" in call for call in calls):
                message["tool_calls"] = [calls[0] | {"extra_content": UNSIGNED}, *calls[1:]]
        elif message.get("tool_call_id") in names:
            message["name"] = names[message["tool_call_id"]]
        sent.append(message)
    return sent


def tool(given: Json) -> Json:
    """An MCP server may use all of JSON Schema. What is lost here, the tool still checks."""
    function = dict(given["function"])
    whole = function.pop("parameters", None) or {}
    if (schema := _schema(whole, whole, ())).get("properties"):
        function["parameters"] = schema
    return given | {"function": function}


def _schema(node: Any, whole: Json, inside: tuple[str, ...]) -> Json:
    if not isinstance(node, dict):
        return {}
    if isinstance(reference := node.get("$ref"), str):
        target: Any = whole
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        if reference in inside or not isinstance(target, dict):
            return {"type": "object"}
        rest = {key: value for key, value in node.items() if key != "$ref"}
        return _schema(target | rest, whole, (*inside, reference))
    schema = {key: value for key, value in node.items() if key in KEYWORDS}
    choices = node.get("anyOf") or node.get("oneOf") or node.get("allOf") or []
    if isinstance(schema.get("type"), list):
        choices = [node | {"type": kind} for kind in schema.pop("type")]
    else:
        if "properties" in node:
            named = node["properties"].items()
            schema["properties"] = {name: _schema(each, whole, inside) for name, each in named}
        if schema.get("type") == "array":
            schema["items"] = _schema(node.get("items"), whole, inside)
    values = [node["const"]] if "const" in node else node.get("enum")
    if values and all(isinstance(value, str) for value in values):
        schema["enum"] = values
    elif values:
        schema["description"] = f"{node.get('description', '')} One of {values}.".strip()
    kinds = [_schema(choice, whole, inside) for choice in choices]
    kinds = [kind for kind in kinds if kind.get("type") != "null"]
    if len(kinds) < len(choices):
        schema["nullable"] = True
    return {"anyOf": kinds} | schema if len(kinds) > 1 else next(iter(kinds), {}) | schema
