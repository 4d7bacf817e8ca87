"""Reducing pydantic's JSON Schema to the plain subset that providers have in common."""

from typing import Any

Schema = dict[str, Any]

_LEFT_OUT = {"title", "$defs", "discriminator", "uniqueItems", "propertyNames"}
_NULL = {"type": "null"}


def plain_schema(schema: Schema) -> Schema:
    """References inlined, no titles. What is lost is still enforced when a call is validated."""
    return _plain(schema, schema.get("$defs", {}), ())


def _plain(node: Schema, definitions: Schema, inside: tuple[str, ...]) -> Schema:
    node = dict(node)
    if "default" in node and _NULL in node.get("anyOf", []):
        # An optional parameter is simply left out.
        others = [choice for choice in node.pop("anyOf") if choice != _NULL]
        node = {**(others[0] if len(others) == 1 else {"anyOf": others}), **node}
    if "$ref" in node:
        name = node.pop("$ref").rpartition("/")[2]
        if name in inside:
            raise TypeError(f"{name} contains itself, so it cannot be a tool's argument")
        return _plain({**definitions[name], **node}, definitions, (*inside, name))

    def convert(child: Schema) -> Schema:
        return _plain(child, definitions, inside)

    plain: Schema = {}
    for key, value in node.items():
        if key in _LEFT_OUT or value is None or (key == "additionalProperties" and not value):
            continue
        if key == "properties":
            plain[key] = {name: convert(child) for name, child in value.items()}
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            plain[key] = convert(value)
        elif key in ("anyOf", "oneOf"):
            plain["anyOf"] = [convert(child) for child in value]
        elif key == "prefixItems":
            kinds = [convert(child) for n, child in enumerate(value) if child not in value[:n]]
            plain["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        elif key == "const":
            plain["enum"] = [value]
        else:
            plain[key] = value
    return plain
