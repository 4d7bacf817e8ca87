"""What commands share: options, and ways to print."""

from collections.abc import Callable
from pathlib import Path

import click

type Command = Callable[..., None]

POSITIVE = click.IntRange(min=1)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


base_dir = click.option(
    "--base-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="analyses",
    show_default=True,
    help="The folder that holds analyses.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
naming = together(click.option("-n", "--name", required=True, help="The analysis' name."), base_dir)
running = together(
    click.option(
        "--model", metavar="PROVIDER:MODEL", help="The model.  [default: cborg:lbl/cborg-coder]"
    ),
    click.option(
        "--role-model",
        "models",
        multiple=True,
        metavar="ROLE=PROVIDER:MODEL",
        help="A model for executor, fixer, writer, physics, critical, constructive or arbiter.",
    ),
    click.option("--max-iterations", type=POSITIVE, help="Most rounds in a phase.  [default: 3]"),
    click.option(
        "--max-turns",
        type=POSITIVE,
        help="Most model calls in a step.  [default: executor 50, fixer and writer 30, others 20]",
    ),
    click.option(
        "--max-cost", type=float, metavar="USD", help="Halt before more than this is spent."
    ),
    click.option(
        "--output-limit",
        type=POSITIVE,
        help="Characters of a command's output that a model is shown.  [default: 20000]",
    ),
    click.option(
        "--inspire",
        metavar="on|off|URL",
        help="Search INSPIRE-HEP, and resolve references there.  [default: on for a remote model]",
    ),
    click.option(
        "--gate", "gates", multiple=True, metavar="PHASE", help="Wait for you after this phase too."
    ),
    click.option("--until", metavar="PHASE", help="Stop after this phase, such as 3."),
    click.option(
        "--profile", help="Where steps run: local, slurm or a profile's folder.  [default: local]"
    ),
    click.option("--submit", is_flag=True, help="Queue the controller on Slurm too, and return."),
    click.option("--prepare", is_flag=True, help="Only build the images and fetch the files."),
    click.option(
        "--package",
        "packages",
        multiple=True,
        metavar="[pypi:]NAME==VERSION",
        help="Add a package to the analysis image.",
    ),
    click.option("--image", metavar="PATH", help="An image of your own: a .sif file or a folder."),
    click.option("--software", multiple=True, metavar="DIR", help="Mount software read-only."),
    click.option(
        "--mount", "mounts", multiple=True, metavar="PATH", help="Mount anything. Ends blinding."
    ),
    click.option("--network", is_flag=True, help="Give agents the network. Ends blinding."),
    click.option(
        "--sandbox", type=click.Choice(["apptainer", "none"]), help="none runs with no container."
    ),
    click.option(
        "--yolo", is_flag=True, help="Let a model work in an opened sandbox. Never unblinds."
    ),
    click.option(
        "--approve-unblinding", is_flag=True, help="Approve in advance; the note says so."
    ),
)


def say(line: str) -> None:
    click.echo(line, err=True)


def print_columns(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
        click.echo("  ".join(map(str.ljust, cells, widths)).rstrip())
