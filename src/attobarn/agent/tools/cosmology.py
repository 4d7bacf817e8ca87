"""Transfer functions from CAMB, for the initial conditions of a Nyx simulation."""

from pathlib import Path

from attobarn.agent.tools.base import Tool


def cosmology_tools(cwd: Path) -> list[Tool]:
    return []
