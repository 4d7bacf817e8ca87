"""Tools that other packages offer through an entry point."""

from importlib.metadata import entry_points

from attobarn.agent.project import Warn
from attobarn.agent.tools.base import Tool, tool

GROUP = "attobarn.tools"


def plugin_tools(warn: Warn) -> list[Tool]:
    """An entry point names a function, a Tool, or a list of these. A broken one is left out."""
    tools = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            offered = entry.load()
            items = offered if isinstance(offered, list | tuple) else [offered]
            tools += [item if isinstance(item, Tool) else tool(item) for item in items]
        except Exception as error:
            warn(f"The tool plugin {entry.value} is left out. {type(error).__name__}: {error}")
    return tools
