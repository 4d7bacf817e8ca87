"""Runs a command whose file locks all get one answer, from a seccomp filter (x86-64).

    python lockless.py ERRNO COMMAND...

With 0 each lock is granted. That lets pixi work on a file system that has none, while a lock of
ours keeps others out. The tests give 524, which is what NERSC's DVS answers.
"""

import ctypes
import os
import signal
import struct
import sys

FLOCK, FCNTL = 73, 72
LOCKING = (6, 7, 37, 38)  # F_SETLK, F_SETLKW and their F_OFD_ forms
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
CALL, SECOND_ARGUMENT = 0, 24
ALLOW, ERRNO = 0x7FFF0000, 0x00050000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2


def locks_answered(errno: int) -> list[str]:
    """The words that go before a command."""
    return [sys.executable, "-IS", __file__, str(errno)]


def answer_locks(errno: int) -> None:
    """For this thread and its children, and for good."""
    count = len(LOCKING)
    steps = [
        (LOAD, 0, 0, CALL),
        (IF_EQUAL, count + 3, 0, FLOCK),
        (IF_EQUAL, 0, count + 1, FCNTL),
        (LOAD, 0, 0, SECOND_ARGUMENT),
        *((IF_EQUAL, count - place, 0, command) for place, command in enumerate(LOCKING)),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, ERRNO | errno),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program, prctl = struct.pack("HP", len(steps), ctypes.addressof(code)), ctypes.CDLL(None).prctl
    if prctl(NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(SET_SECCOMP, FILTER, program):
        sys.exit("The file system has no locks, and the kernel takes no seccomp filter.")


if __name__ == "__main__":
    answer_locks(int(sys.argv[1]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(sys.argv[2], sys.argv[2:])
