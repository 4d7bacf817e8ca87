"""Offering more tools than a request may hold."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from attobarn.agent.tools.base import Tool, ToolError, ToolResult, tool
from attobarn.files import suggest

MAX_TOOLS = 128  # OpenAI's limit
MAX_DESCRIBED = 20


def within_limit(tools: Sequence[Tool], first: str | None = None) -> list[Tool]:
    """The tools, with those past the limit behind two more that describe and call them."""
    if len(tools) <= MAX_TOOLS:
        return list(tools)
    # A name with __ is an MCP server's.
    ranked = sorted(tools, key=lambda each: (each.name != first, "__" in each.name))
    further = {each.name: each for each in ranked[MAX_TOOLS - 2 :]}

    def find(name: str) -> Tool:
        if name not in further:
            raise ToolError(f"There is no further tool {name!r}{suggest(name, list(further))}")
        return further[name]

    def describe_further_tools(names: list[str]) -> str:
        """Get the descriptions and parameters of further tools, before you call them."""
        return "\n".join(json.dumps(find(n).schema["function"]) for n in names[:MAX_DESCRIBED])

    def call_further_tool(
        name: str, arguments: Annotated[str, Field(description="One JSON object.")] = "{}"
    ) -> ToolResult:
        """Call one of the tools that describe_further_tools lists."""
        try:
            given: dict[str, Any] = {**json.loads(arguments)}
        except (ValueError, TypeError, RecursionError):
            raise ToolError("Nothing was run. `arguments` must hold one JSON object.") from None
        return find(name).run(given)

    describing = tool(describe_further_tools, read_only=True)
    listing = describing.schema["function"]["parameters"]["properties"]["names"]
    listing["description"] = f"Any of: {', '.join(further)}"
    return [*ranked[: MAX_TOOLS - 2], describing, tool(call_further_tool)]
