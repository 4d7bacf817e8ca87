"""The MCP server, on standard input and output."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from itertools import count
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from attobarn import __version__
from attobarn.errors import AttobarnError
from attobarn.index.library import Library
from attobarn.index.progress import LISTENER
from attobarn.index.queries.results import Nothing
from attobarn.index.tools import READ_ONLY, WRITING, Tools

INSTRUCTIONS = (
    "The source code of particle-physics software, indexed. Look an API up here before you use "
    "it: find_symbol for where a name is defined, outline for what a class or file offers, "
    "call_graph and find_references for how it is used, card_keys for the settings in cards, and "
    "read_file for the lines themselves. Answers follow the files as they are now. A result with "
    "a `more` field was cut, and says how to get the rest; `left_out` and `not_covered` name gaps."
)
PROGRESS_SECONDS = 0.5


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
    """The SDK shows a client the text of a ToolError, and of no other exception.

    A client that asks for progress is told of it, so that a long build does not time out.
    """

    @wraps(tool)
    async def explained(context: Context, **arguments: Any) -> Any:
        state = ["starting"]
        LISTENER.set(lambda text: state.__setitem__(0, text))
        work = asyncio.ensure_future(asyncio.to_thread(tool, **arguments))
        # The steps of a fetch have no common unit, so progress counts these reports.
        for n in count():
            if n or tool.__name__ in WRITING:
                await context.report_progress(n, message=state[0])
            if (await asyncio.wait([work], timeout=PROGRESS_SECONDS))[0]:
                break
        try:
            result = work.result()
        except (AttobarnError, OSError) as error:
            raise ToolError(str(error)) from None
        if isinstance(result, Nothing):
            hint = TextContent(type="text", text=result.hint)
            return CallToolResult(content=[hint], structured_content={"result": []})
        return result

    signature = inspect.signature(tool)
    context = inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context)
    parameters = [*signature.parameters.values(), context]
    explained.__dict__["__signature__"] = signature.replace(parameters=parameters)
    explained.__annotations__ = tool.__annotations__ | {"context": Context}
    explained.__doc__ = inspect.getdoc(tool)
    return explained
