"""Transfer functions from CAMB, for the initial conditions of a Nyx simulation."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from attobarn.agent.skills import PACKAGED
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.agent.tools.environment import agent_environment
from attobarn.sandbox.local import LocalShell

SCRIPT = PACKAGED / "nyx/scripts/transfer_function.py"
SECONDS = 1800
THREADS = "4"  # CAMB would take every core of a login node.

Density = Annotated[float, Field(gt=0, lt=1, description="Over the critical density; not Ω h².")]


def _command(output_path: str, z_ic: float, **values: Any) -> str:
    options = [f"--{name.lower().replace('_', '-')}={value}" for name, value in values.items()]
    words = [sys.executable, str(SCRIPT), *options, f"--z={z_ic}", f"--output={output_path}"]
    return shlex.join(words)


def cosmology_tools(cwd: Path) -> list[Tool]:
    def create_transfer_function(
        h: Annotated[float, Field(ge=0.2, le=1.5, description="H0 over 100 km/s/Mpc.")],
        Omega_b: Density,
        Omega_c: Density,
        n_s: Annotated[float, Field(gt=0, lt=2)],
        z_ic: Annotated[float, Field(ge=0, le=1000, description="The table's redshift.")],
        output_path: Annotated[str, Field(pattern=r"^[^\x00\n]+$")],
        k_max: Annotated[float, Field(ge=1, le=2000, description="In 1/Mpc.")] = 300,
        k_unit: Literal["h/Mpc", "1/Mpc"] = "h/Mpc",
    ) -> str:
        """Write CAMB's seven-column transfer functions for flat ΛCDM. See the skill nyx."""
        cosmology = {"h": h, "Omega_b": Omega_b, "Omega_c": Omega_c, "n_s": n_s}
        command = _command(output_path, z_ic, **cosmology, k_max=k_max, k_unit=k_unit)
        # In a process of its own, since Fortran can neither be interrupted nor fail gently.
        shell = LocalShell(cwd, {"OMP_NUM_THREADS": THREADS} | agent_environment())
        outcome, output = shell.capture(command, timeout=SECONDS, limit=4000)
        said = output.decode(errors="replace").strip()
        if outcome.status:
            raise ToolError(f"CAMB {'ran out of time' if outcome.timed_out else 'failed'}: {said}")
        return said

    return [tool(create_transfer_function, preview=_command)]
