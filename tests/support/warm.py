"""Starting Snakemake and its steps' server from a process that has done their importing.

The imports take longer than most tests' steps. `python` is a program that takes Python's
arguments, and has a fork of that process run them with its own folder, variables and files.
The fork leads a process group, which gets the program's Ctrl-C and ends when the program does.
"""

import atexit
import gc
import importlib
import json
import multiprocessing
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

LAUNCHER = "attobarn.analysis.scheduling.snakemake_process"
MODULES = (
    "snakemake.cli",
    "snakemake.workflow",
    "jsonschema",
    "attobarn.analysis.steps.preload",
    "attobarn.analysis.plan",
    "attobarn.analysis.project",
    "openai",
    "httpcore2",
)
VARIABLES = dict(os.environ)  # Before any test has changed them.
PROGRAM = """#!/bin/sh
exec "{python}" -I -S "$0.py" "$@"
"""
CLIENT = """
import json, os, signal, socket, sys
if "resource_tracker" in sys.argv[-1] or os.environ.get("PYTHONPATH") != IMPORTED_FROM:
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
files = [n for n in map(int, os.listdir("/proc/self/fd")) if os.path.exists(f"/proc/self/fd/{n}")]
line = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
line.connect(os.path.dirname(sys.argv[0]) + "/socket")
job = [sys.argv[1:], os.getcwd(), dict(os.environ), files]
socket.send_fds(line, [json.dumps(job).encode()], files)
signal.signal(signal.SIGINT, lambda *_: line.send(b"!"))
for number in files:
    os.close(number)
os._exit(int(line.recv(9)))
"""


@cache
def python():
    folder = Path(tempfile.mkdtemp(prefix="warm", dir="/tmp"))  # A socket's path must be short.
    program = folder / "python"
    program.write_text(PROGRAM.format(python=sys.executable))
    program.chmod(0o755)
    path = VARIABLES.get("PYTHONPATH")
    program.with_suffix(".py").write_text(f"IMPORTED_FROM = {path!r}{CLIENT}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno()), program],
            pass_fds=[listener.fileno()],
            cwd=folder,
            env=VARIABLES,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    return str(program)


def attobarn():
    """The command, in a process of its own that starts Snakemake in this way."""
    code = f"import runpy, {LAUNCHER} as m; m._python = lambda: {python()!r}; "
    return [sys.executable, "-c", code + "runpy.run_module('attobarn', {}, '__main__', True)"]


def become(words, folder, variables, numbers, files):
    """Take the caller's place, and do as Python would with `-m` or `-c`."""
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    parked = [os.dup2(file, 500 + place) for place, file in enumerate(files)]
    for file in files:
        os.close(file)
    for file, number in zip(parked, numbers, strict=True):
        os.dup2(file, number)
        os.close(file)
    sys.orig_argv = [sys.executable, *words]
    if "-m" in words:
        sys.argv = words[words.index("-m") + 1 :]
        sys.modules.pop(LAUNCHER, None)  # It is to run as the main module.
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        exec(words[-1], {})


def attend(line):
    """Run one job. This returns only in the job's own process, which then ends as Python does."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    job, files, *_ = socket.recv_fds(line, 2**18, 64)
    reading, writing = os.pipe()
    if not (child := os.fork()):
        line.close()
        os.close(reading)
        os.close(writing)
        return become(*json.loads(job), files)
    for file in files:
        os.close(file)
    with suppress(OSError):
        signal.signal(signal.SIGCHLD, lambda *_: os.write(writing, b"."))
        while not (ended := os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            if line in select.select([line, reading], [], [])[0]:
                if not line.recv(1):
                    break
                os.killpg(child, signal.SIGINT)
        os.killpg(child, signal.SIGKILL)
        if ended:
            line.send(b"%d" % (ended.si_status + 128 * (ended.si_code != os.CLD_EXITED)))
    os._exit(0)


def serve(listener, program):
    for name in MODULES:
        importlib.import_module(name)
    multiprocessing.set_executable(program)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        line, _ = listener.accept()
        if not os.fork():
            listener.close()
            return attend(line)
        line.close()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
