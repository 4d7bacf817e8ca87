"""Ctrl-C may come at any line of the wait for a child."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count

from attobarn.sandbox.process import status_within


def interrupting_at(wanted):
    lines = count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == wanted:
            raise KeyboardInterrupt
        return trace

    return trace


def test_no_interrupt_leaves_a_child_that_cannot_be_waited_for():
    process, usual = subprocess.Popen(["sleep", "600"]), sys.gettrace()
    process._sigint_wait_secs = 0
    for line in range(40):
        with suppress(KeyboardInterrupt):
            sys.settrace(interrupting_at(line))
            try:
                assert status_within(process, 0.001) is None
            finally:
                sys.settrace(usual)
    os.kill(process.pid, signal.SIGKILL)
    assert process.wait(5) == status_within(process, 0) == -signal.SIGKILL
