"""Running a process group with a time limit and bounded output, leaving nothing behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from attobarn import stopping

TIMED_OUT = 124
MAX_TAIL_BYTES = 2**20
PIPE_BYTES = 2**20
POLL_SECONDS = 0.05

WATCHDOG = 'read _; kill -KILL "$0"; [ "$1" ] || exit; sleep 1; chmod -R u+rwX "$1"; rm -rf "$1"'


@dataclass(frozen=True)
class Outcome:
    """How a command ended: the status is 124 after a time-out, and 128 + N after signal N."""

    status: int
    timed_out: bool
    seconds: float


class CappedOutput:
    """Writes a stream to a file; past `limit` bytes, only its head and its tail are kept."""

    def __init__(
        self, file: IO[bytes], limit: int, watch: Callable[[bytes], None] | None = None
    ) -> None:
        self._watch = watch
        self._file = file
        self._limit = limit
        self._tail_size = min(limit // 4, MAX_TAIL_BYTES)
        self._tail = bytearray()
        self._total = 0

    def write(self, chunk: bytes) -> None:
        if self._watch:
            self._watch(chunk)
        if self._total < self._limit:
            self._file.write(chunk[: self._limit - self._total])
            self._file.flush()
        self._total += len(chunk)
        self._tail += chunk
        del self._tail[: max(0, len(self._tail) - self._tail_size)]

    def finish(self) -> None:
        if self._total > self._limit:
            ending = b"\n[... output cut: %d bytes in all ...]\n" % self._total + self._tail
            if len(ending) <= self._limit:
                self._file.seek(self._limit - len(ending))
                self._file.write(ending)


def run_group(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    scratch: Path,
    stdin: IO[bytes],
    stderr: IO[bytes],
    output: CappedOutput,
    timeout: float | None,
    breach: Callable[[int], str | None] | None = None,
) -> Outcome:
    """Run `argv` in the folder `scratch`, then end every process left in its group.

    It is killed once `breach`, which is given its process id, returns a reason.
    """
    start = time.monotonic()
    deadline = None if timeout is None else start + timeout
    with (
        subprocess.Popen(
            argv,
            env=env,
            cwd=scratch,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        ) as process,
        ExitStack() as stack,
    ):
        assert process.stdout
        pipe = process.stdout.fileno()
        try:
            stack.enter_context(watchdog(-process.pid, scratch=scratch))
            finished = _follow(process, pipe, output, deadline, breach)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        status = process.wait()
        os.set_blocking(pipe, False)
        with suppress(BlockingIOError):
            output.write(os.read(pipe, PIPE_BYTES))
    output.finish()
    status = status if status >= 0 else 128 - status
    return Outcome(status if finished else TIMED_OUT, not finished, time.monotonic() - start)


def status_within(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """The exit status, if it comes in time.

    Ctrl-C can leave Popen's `poll` or timed `wait` with its lock held, and the next wait hangs.
    """
    deadline, pause = time.monotonic() + seconds, 0.0005
    with suppress(ChildProcessError):
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if (left := deadline - time.monotonic()) <= 0:
                return None
            time.sleep(pause := min(2 * pause, left, 0.05))
    return process.wait()


def _follow(
    process: subprocess.Popen[bytes],
    pipe: int,
    output: CappedOutput,
    deadline: float | None,
    breach: Callable[[int], str | None] | None,
) -> bool:
    """Copy output until the process exits or must be killed (True), or time is up (False)."""
    with selectors.PollSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while status_within(process, 0) is None:
            stopping.pause()
            if deadline is not None and time.monotonic() >= deadline:
                return False
            if breach and (reason := breach(process.pid)):
                output.write(f"\n[Killed: {reason}.]\n".encode())
                break
            if not selector.get_map():
                status_within(process, POLL_SECONDS)
            elif selector.select(POLL_SECONDS):
                if chunk := os.read(pipe, PIPE_BYTES):
                    output.write(chunk)
                else:
                    selector.unregister(pipe)
    return True


@contextmanager
def watchdog(
    target: int, *, scratch: Path | None = None, pipe: int = subprocess.PIPE
) -> Iterator[None]:
    """If this process dies, even by `kill -9`, kill `target` and remove `scratch`.

    A negative target is a process group. A shell waits for a pipe from this process to close,
    or else for `pipe`, by which a child can tie its own life to its parent's.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", WATCHDOG, str(target), scratch or ""],
        env={"PATH": os.defpath},
        stdin=pipe,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            yield
        finally:
            shell.kill()
