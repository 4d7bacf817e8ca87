"""What a bare `snakemake` does for itself, where attobarn's controller would have done it."""

import atexit
import os
import sys
from collections.abc import Callable
from multiprocessing.util import Finalize
from pathlib import Path

from attobarn.analysis.blinding import regression
from attobarn.analysis.scheduling import ledger, notices
from attobarn.analysis.scheduling.snakemake_process import CONTROLLED
from attobarn.analysis.state.folder import HALT, Analysis, load_if_there
from attobarn.analysis.state.records import Halt
from attobarn.models import keys

# After all else that multiprocessing does at exit, which is after the analysis' lock is given up.
LAST = -1000


def _is_command() -> bool:
    """Another program may run Snakemake as a library, and is not to be started again."""
    program = Path(sys.argv[0])
    return "snakemake" in (program.name, program.parent.name)


class BareRun:
    """`take_over` locks the analysis and readies it. Under a controller nothing here is done."""

    def __init__(self, analysis: Analysis, take_over: Callable[[], None]) -> None:
        self._analysis, self._take_over = analysis, take_over
        self._is_bare, self._has_begun = CONTROLLED not in os.environ, False
        self._env = dict(os.environ)

    def begin(self) -> None:
        if self._has_begun or not self._is_bare:
            return
        self._has_begun = True
        try:
            self._take_over()
        except regression.SentBack:
            if not _is_command():
                raise
            self._start_again()
            sys.exit(regression.SentBack.exit_status)
        ledger.dismiss(self._analysis.root)
        notices.check(self._analysis)

    def begin_without_keys(self) -> None:
        """Move the keys to a private file from the environment, which executors copy."""
        self.begin()
        if self._is_bare:
            root = self._analysis.root.absolute()
            keys.take_handed_keys()
            env = keys.keyless_environment(self._analysis.config.all_models, root)
            atexit.register(keys.withdraw_keys, root)
            for name in os.environ.keys() - env.keys():
                del os.environ[name]
            os.environ.update(env)

    def after_failure(self) -> None:
        """Snakemake plans once, so going back to an earlier phase takes a new one."""
        halt = load_if_there(self._analysis.root / HALT, Halt)
        is_sent_back = halt and halt.exit_status == regression.SentBack.exit_status
        if is_sent_back and self._is_bare and _is_command():
            regression.settle(self._analysis)
            self._start_again()
        elif self._has_begun:
            notices.announce(self._analysis, failed=True)

    def after_success(self) -> None:
        if self._has_begun:
            notices.announce(self._analysis)

    def _start_again(self) -> None:
        def replace_process() -> None:
            print("The analysis has gone back, so Snakemake starts again.", file=sys.stderr)
            sys.stdout.flush()
            sys.stderr.flush()
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], self._env)

        Finalize(None, replace_process, exitpriority=LAST)
