"""Snakemake, as a process that ends when the one that started it does."""

import hashlib
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from attobarn.resources import cache_folder
from attobarn.sandbox.process import status_within, watchdog

LOG = "logs/snakemake.log"
# Tells the workflow that its controller holds the analysis' lock already.
CONTROLLED = "ATTOBARN_CONTROLLED"
GRACE_SECONDS = 10


def _python() -> str:
    """This Python, by a path that needs no quoting: executors' plugins paste it into scripts."""
    python, prefix = Path(sys.executable), Path(sys.prefix)
    if shlex.quote(str(python)) == str(python) or not python.is_relative_to(prefix):
        return str(python)
    link = cache_folder() / f"python-{hashlib.sha256(os.fsencode(prefix)).hexdigest()[:16]}"
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(prefix)
    return str(link / python.relative_to(prefix))


class SnakemakeProcess:
    def __init__(self, root: Path, options: Sequence[str], env: Mapping[str, str]) -> None:
        self.log = root / LOG
        with self.log.open("ab") as log:
            self._start = log.tell()
            self._process = subprocess.Popen(
                [_python(), "-P", "-m", __name__, "--snakefile", "Snakefile", *options],
                cwd=root,
                env={**env, CONTROLLED: "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._stack = ExitStack()
        self._stack.enter_context(watchdog(-self._process.pid))

    def wait(self, seconds: float) -> int | None:
        """The exit status, if it comes in time."""
        return status_within(self._process, seconds)

    def interrupt(self) -> None:
        """Give Snakemake time to cancel its jobs."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGINT)
        self.wait(GRACE_SECONDS)

    def kill(self) -> None:
        """End Snakemake and the steps on this machine. Its queued jobs go on."""
        with self._process, self._stack, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    @property
    def last_words(self) -> str:
        return self.log.read_bytes()[self._start :].decode(errors="replace").strip()[-3000:]


if __name__ == "__main__":
    from snakemake.cli import main

    # A shell starts background commands with SIGINT ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    main(sys.argv[1:])
