"""Running the calls of one reply."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import groupby

from attobarn.agent.output import shorten
from attobarn.agent.repair import Call
from attobarn.agent.state import Turn
from attobarn.agent.tools.base import Tool, ToolError, ToolResult
from attobarn.files import suggest

MAX_SIDE_BY_SIDE = 4


def run_calls(turn: Turn, tools: Sequence[Tool]) -> Iterator[tuple[int, ToolResult]]:
    """Run the unanswered calls, and yield each one's index and result as it ends.

    Neighbouring read-only calls run side by side. Any other starts only once all results
    before it have been taken.
    """
    by_name = {tool.name: tool for tool in tools}
    reading = {tool.name for tool in tools if tool.read_only}
    for read_only, group in groupby(turn.pending, lambda index: turn.calls[index].name in reading):
        calls = {index: turn.calls[index] for index in group}
        if read_only and len(calls) > 1:
            yield from _side_by_side(calls, by_name)
        else:
            for index, call in calls.items():
                yield index, _run(call, by_name)


def _side_by_side(
    calls: dict[int, Call], tools: dict[str, Tool]
) -> Iterator[tuple[int, ToolResult]]:
    pool = ThreadPoolExecutor(MAX_SIDE_BY_SIDE)
    try:
        futures = {pool.submit(_run, call, tools): index for index, call in calls.items()}
        for future in as_completed(futures):
            if future.exception() is None:
                yield futures[future], future.result()
        # A crash is raised last, so that the other results are kept.
        for future in futures:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _run(call: Call, tools: dict[str, Tool]) -> ToolResult:
    try:
        if call.name not in tools:
            name = shorten(call.name, 200)
            raise ToolError(f"There is no tool named {name!r}{suggest(name, list(tools))}")
        if call.problem:
            raise ToolError(call.problem)
        return tools[call.name].run(call.arguments)
    except ToolError as error:
        return ToolResult(f"Error: {error}")
