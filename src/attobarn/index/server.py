"""The MCP server, on standard input and output."""

import inspect
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from attobarn import __version__
from attobarn.errors import AttobarnError
from attobarn.index.library import Library
from attobarn.index.queries.results import Nothing
from attobarn.index.tools import READ_ONLY, WRITING, Tools

INSTRUCTIONS = (
    "The source code of particle-physics software, indexed. Look an API up here before you use "
    "it: find_symbol for where a name is defined, outline for what a class or file offers, "
    "call_graph for how it is used, and read_file for the lines themselves. Answers follow the "
    "files as they are now. A result with a `more` field was cut, and says how to get the rest."
)


def serve(library: Library) -> None:
    server = MCPServer(
        "attobarn-index", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    tools = Tools(library)
    for name in (*READ_ONLY, *WRITING):
        hints = ToolAnnotations(
            read_only_hint=name in READ_ONLY,
            destructive_hint=False,
            open_world_hint=name == "fetch_codebase",
        )
        server.add_tool(_explaining(getattr(tools, name)), annotations=hints)
    with closing(library):
        server.run()


def _explaining(tool: Callable[..., Any]) -> Callable[..., Any]:
    """The SDK shows a client the text of a ToolError, and of no other exception."""

    @wraps(tool)
    def explained(**arguments: Any) -> Any:
        try:
            result = tool(**arguments)
        except (AttobarnError, OSError) as error:
            raise ToolError(str(error)) from None
        if isinstance(result, Nothing):
            hint = TextContent(type="text", text=result.hint)
            return CallToolResult(content=[hint], structured_content={"result": []})
        return result

    explained.__doc__ = inspect.getdoc(tool)
    return explained
