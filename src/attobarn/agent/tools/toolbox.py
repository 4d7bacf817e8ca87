"""All the tools, beyond shell and files, that this machine and this user can offer an agent."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from attobarn.agent.project import Warn
from attobarn.agent.skills import Skill
from attobarn.agent.tools.base import Tool, tool
from attobarn.agent.tools.cosmology import cosmology_tools
from attobarn.agent.tools.globus import globus_tools
from attobarn.agent.tools.iri import iri_tools
from attobarn.agent.tools.mcp_config import Allow, configured_servers
from attobarn.agent.tools.plugins import plugin_tools
from attobarn.agent.tools.skills import skill_tools
from attobarn.agent.tools.slurm import slurm_tools
from attobarn.agent.tools.tmux import tmux_tools
from attobarn.hpc import slurm
from attobarn.index.agent import read_only_tools
from attobarn.index.library import Library
from attobarn.models import settings


@contextmanager
def open_tools(
    cwd: Path,
    skills: Sequence[Skill],
    *,
    allow: Allow,
    warn: Warn,
    confined: bool = False,
    taken: Sequence[str] = (),
) -> Iterator[list[Tool]]:
    """The tools, with no name twice and none of `taken`. MCP servers run until the end.

    `allow` is asked before a server of the project's .mcp.json is used. An agent that is `confined`
    to `cwd` gets nothing that acts outside it.
    """
    tools = [*skill_tools(skills), *(cosmology_tools(cwd) if find_spec("camb") else ())]
    with ExitStack() as stack:
        if not confined:
            library = stack.enter_context(closing(Library()))
            tools += [tool(each, read_only=True) for each in read_only_tools(library)]
            tools += [*_site_tools(cwd), *plugin_tools(warn)]
            if servers := configured_servers(cwd, allow, warn):
                from attobarn.agent.tools.mcp import mcp_tools  # noqa: PLC0415

                tools += stack.enter_context(mcp_tools(servers, warn))
        kept: dict[str, Tool] = {}
        for each in tools:
            if each.name in kept or each.name in taken:
                warn(f"A second tool named {each.name} is left out.")
            elif not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", each.name):
                warn(f"The tool {each.name!r} is left out: providers refuse such a name.")
            else:
                kept[each.name] = each
        yield list(kept.values())


def _site_tools(cwd: Path) -> list[Tool]:
    tools = slurm_tools(cwd) if slurm.is_installed() else []
    tools += tmux_tools(cwd) if shutil.which("tmux") else []
    tools += globus_tools() if find_spec("globus_sdk") else []
    if any(name.startswith("IRI_") and value for name, value in settings.variables().items()):
        tools += iri_tools()
    return tools
