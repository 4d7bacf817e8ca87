"""The entry point: subcommands, and turning failures into one message and an exit status."""

import os
import signal
import sys

import click

from attobarn import __version__
from attobarn.cli.lazy import LazyGroup
from attobarn.errors import AttobarnError

INTERRUPTED = 130
COMMANDS = {
    "analysis": ("analysis:analysis", "Carry a question and data to a reviewed note."),
    "jfc": ("analysis:analysis", "The same as analysis."),
    "index": ("index:index", "Index HEP source code, and query it."),
    "campaign": ("campaign:campaign", "Let several agents share one search."),
    "login": ("login:login", "Sign in to Globus."),
    "doctor": ("doctor:doctor", "Check this machine, Slurm and the providers."),
    "relay": ("relay:relay", "Answer model requests from nodes with no network."),
}


@click.group(
    cls=LazyGroup,
    lazy=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="attobarn")
def cli() -> None:
    """Particle-physics analyses by LLM agents, from a question and data to a reviewed note."""


def main() -> None:
    # Slurm sends SIGTERM at the time limit; like Ctrl-C, it stops the children first.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if "ATTOBARN_KEYS" in os.environ:
            from attobarn.models.keys import take_handed_keys

            take_handed_keys()
        sys.exit(cli.main(prog_name="attobarn", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Interrupted. Every answered model call is kept; resume goes on.", err=True)
        sys.exit(INTERRUPTED)
    except (AttobarnError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status if isinstance(error, AttobarnError) else 1)
