"""The `attobarn` command, called in the test's own process."""

import os
import signal
import sys
import threading
from contextlib import chdir
from unittest import mock

import click
from click.testing import CliRunner
from support import warm

from attobarn.analysis.scheduling import snakemake_process
from attobarn.cli.start import main


def can_stay(words, cwd, env, **streams):
    """Threads share a folder and an environment, and `all` may replace its process by Snakemake."""
    return (
        threading.current_thread() is threading.main_thread()
        and words[1:2] != ["all"]
        and env.get("PYTHONPATH") == os.environ.get("PYTHONPATH")
        and not streams
    )


def command_line(words, cwd, env):
    """Its exit status and all that it printed. What would be a traceback is raised."""
    usual = signal.getsignal(signal.SIGTERM)
    try:
        with (
            chdir(cwd),
            mock.patch.dict(os.environ, {k: str(v) for k, v in env.items()}, clear=True),
            mock.patch.object(snakemake_process, "_python", warm.python),
            mock.patch.object(sys, "argv", ["attobarn", *words]),
        ):
            done = CliRunner().invoke(click.Command(None, callback=main), catch_exceptions=False)
    finally:
        signal.signal(signal.SIGTERM, usual)
    return done.exit_code, done.output
