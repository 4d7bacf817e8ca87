"""`attobarn pixi`: an installed attobarn keeps its pixi in the cache, and not on PATH."""

import os
from pathlib import Path

import click

from attobarn.sandbox.programs import find_pixi, pixi_environment


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def pixi(arguments: tuple[str, ...]) -> None:
    """Run pixi with ARGUMENTS, and fetch it first if this machine has none.

    \b
    attobarn pixi run all
    """
    program = Path(find_pixi()).absolute()
    # An export's steps call pixi themselves.
    path = os.pathsep.join([*os.get_exec_path(), str(program.parent)])
    os.execve(program, [str(program), *arguments], pixi_environment() | {"PATH": path})
