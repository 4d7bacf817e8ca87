"""The tools of MCP servers. The connections live in one background event loop."""

import base64
import json
import re
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, TextIO, cast

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from attobarn.agent.output import shorten
from attobarn.agent.project import Warn
from attobarn.agent.tools.base import Tool, ToolError, ToolResult
from attobarn.agent.tools.environment import agent_environment
from attobarn.agent.tools.mcp_config import Server
from attobarn.errors import UsageError
from attobarn.models.images import check_image
from attobarn.stopping import pause

START_SECONDS = 60
CALL_SECONDS = 600
MAX_TOOLS = 1000
MAX_TEXT = 20000

Connection = tuple[Client, list[types.Tool]]


@contextmanager
def mcp_tools(servers: Mapping[str, Server], warn: Warn) -> Iterator[list[Tool]]:
    """Start the servers side by side, and stop them at the end. One that fails is left out."""
    with start_blocking_portal() as portal:
        starting: dict[str, Future[Connection]] = {name: Future() for name in servers}
        held = [portal.start_task_soon(_hold, servers[name], starting[name]) for name in servers]
        try:
            tools = []
            for name, ready in starting.items():
                try:
                    client, offered = _result(ready)
                except ToolError as error:
                    warn(f"The MCP server {name!r} is left out. {error}")
                    continue
                if len(offered) > MAX_TOOLS:
                    warn(f"Only the first {MAX_TOOLS} tools of the MCP server {name!r} are used.")
                tools += [_tool(portal, client, name, each) for each in offered[:MAX_TOOLS]]
            yield tools
        finally:
            for task in held:
                task.cancel()


@asynccontextmanager
async def _client(server: Server, errors: TextIO) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if server.command:
            parameters = StdioServerParameters(
                command=server.command,
                args=server.args,
                env=agent_environment() | server.env,
                cwd=server.cwd,
            )
            transport = stdio_client(parameters, errors)
        elif server.type == "sse":
            transport = sse_client(server.url, server.headers)
        else:
            http = httpx2.AsyncClient(headers=server.headers, timeout=CALL_SECONDS)
            transport = streamable_http_client(
                server.url, http_client=await stack.enter_async_context(http)
            )
        yield await stack.enter_async_context(Client(transport, read_timeout_seconds=CALL_SECONDS))


async def _hold(server: Server, ready: Future[Connection]) -> None:
    """Connect, report through `ready`, and stay connected until cancelled."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        try:
            with anyio.fail_after(START_SECONDS) as limit:
                async with _client(server.expanded(), cast(TextIO, errors)) as client:
                    page = await client.list_tools()
                    tools = list(page.tools)
                    while page.next_cursor and len(tools) <= MAX_TOOLS:
                        page = await client.list_tools(cursor=page.next_cursor)
                        tools += page.tools
                    limit.deadline = float("inf")
                    ready.set_result((client, tools))
                    await anyio.sleep_forever()
        except Exception as error:
            if not ready.done():
                errors.seek(0)
                said = errors.read(2**20)[-500:].strip()
                ready.set_exception(ToolError(f"{_cause(error)} {said}".strip()))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, httpx2.HTTPStatusError):
        return f"HTTP {error.response.status_code}."  # Its text has the address, maybe with a key.
    if isinstance(error, httpx2.LocalProtocolError):
        return "A header has a character that HTTP forbids."
    return "It gave no answer in time." if isinstance(error, TimeoutError) else str(error)


def _result[Result](future: Future[Result]) -> Result:
    while not wait([future], 0.1).done:
        pause()
    return future.result()


def _tool(portal: BlockingPortal, client: Client, server: str, offered: types.Tool) -> Tool:
    def call(**arguments: Any) -> ToolResult:
        future = portal.start_task_soon(partial(client.call_tool, offered.name, arguments))
        try:
            return _shown(_result(future))
        except Exception as error:
            raise ToolError(f"{server}: {shorten(_cause(error), MAX_TEXT)}") from None
        finally:
            future.cancel()

    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server[:20]}__{offered.name}")[:64]
    function = {
        "name": name,
        "description": shorten(offered.description or offered.name, 2000),
        "parameters": {"properties": {}} | offered.input_schema,
    }
    read_only = bool(offered.annotations and offered.annotations.read_only_hint)
    return Tool(name, {"type": "function", "function": function}, call, None, read_only)


def _shown(result: types.CallToolResult) -> ToolResult:
    texts, images = [], []
    for block in result.content:
        text = getattr(getattr(block, "resource", block), "text", None)
        if isinstance(block, types.ImageContent):
            with suppress(UsageError, ValueError):
                check_image(data := base64.b64decode(block.data))
                images.append(data)
                text = "[An image.]"
        left_out = f"[Left out: {block.type} {getattr(block, 'uri', '')}]"
        texts.append(left_out if text is None else text)
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = shorten("\n".join(texts), MAX_TEXT) or "[No output.]"
    if result.is_error:
        raise ToolError(text)
    return ToolResult(text, images)
