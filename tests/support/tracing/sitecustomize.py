"""Under `pytest --coverage`, each Python process notes its moves from line to line in attobarn.

Before Python 3.14, coverage.py follows branches only by tracing every library too, which triples
the time of an analysis. This watches attobarn's code alone, and writes each new move at once, so
that it outlasts a fork, os._exit and `kill -9`.
"""

import os
import sys
from os import O_APPEND, O_WRONLY, close, write


def watch(package, log):
    monitoring, events, tool = sys.monitoring, sys.monitoring.events, 4
    last, seen = {}, set()

    def move(code, line):
        frame = id(sys._getframe(2))
        arc = code.co_filename, last.get(frame, line), line
        last[frame] = line
        if arc not in seen:
            seen.add(arc)
            try:
                file = os.open(log, O_WRONLY | O_APPEND)
                write(file, f"{arc[1]} {line} {arc[0].removeprefix(package)}\n".encode())
                close(file)
            except OSError:
                pass  # The process has outlived the tests, or a test has limited its files.

    # To coverage.py, a function's entry and exit are the negative of its first line.
    def start(code, offset):
        if not code.co_filename.startswith(package):
            return monitoring.DISABLE
        monitoring.set_local_events(tool, code, events.LINE | events.PY_RETURN)
        last[id(sys._getframe(1))] = -code.co_firstlineno
        return None

    monitoring.use_tool_id(tool, "attobarn's tests")
    monitoring.register_callback(tool, events.PY_START, start)
    monitoring.register_callback(tool, events.LINE, lambda code, line: move(code, line))
    monitoring.register_callback(
        tool, events.PY_RETURN, lambda code, *_: move(code, -code.co_firstlineno)
    )
    monitoring.set_events(tool, events.PY_START)


if "COVERAGE_ARCS" in os.environ:
    watch(os.environ["COVERAGE_PACKAGE"], os.environ["COVERAGE_ARCS"])
