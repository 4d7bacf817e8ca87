"""The entry point, which turns a failure into one message and an exit status."""

import os
import signal
import sys

import click

from attobarn.cli.main import cli
from attobarn.errors import AttobarnError

INTERRUPTED = 130
RESUMABLE = (["run"], ["resume"], ["revise"])


def main() -> None:
    # Slurm sends SIGTERM at the time limit; like Ctrl-C, it stops the children first.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if "ATTOBARN_KEYS" in os.environ:
            from attobarn.models.keys import take_handed_keys  # noqa: PLC0415

            take_handed_keys()
        sys.exit(cli.main(prog_name="attobarn", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        goes_on = sys.argv[1:2] == ["analysis"] and sys.argv[2:3] in RESUMABLE
        kept = " Every answered model call is kept; resume goes on." if goes_on else ""
        click.echo(f"Interrupted.{kept}", err=True)
        sys.exit(INTERRUPTED)
    except (AttobarnError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status if isinstance(error, AttobarnError) else 1)
