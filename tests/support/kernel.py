"""Runs a command, and all that it starts, where file locks behave as on a cluster's file system.

    python kernel.py absent|local COMMAND...

A seccomp filter makes the kernel itself answer `flock` and the locks of `fcntl`. With `absent` they
fail with errno 524, as on NERSC's DVS. With `local` each is granted, as it seems between two nodes.
"""

import ctypes
import os
import struct
import sys

ANSWERS = {"absent": 524, "local": 0}
FLOCK, FCNTL = 73, 72
LOCKING = (6, 7, 37, 38)  # F_SETLK, F_SETLKW and their F_OFD_ forms
LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, ERRNO = 0x7FFF0000, 0x00050000


def where_locks_are(kind):
    """The words that go before a command."""
    return [sys.executable, "-IS", __file__, kind]


def change_locks(kind):
    """For this thread and its children, and for good."""
    count = len(LOCKING)
    steps = [
        (LOAD, 0, 0, 0),
        (IF_EQUAL, count + 3, 0, FLOCK),
        (IF_EQUAL, 0, count + 1, FCNTL),
        (LOAD, 0, 0, 24),
        *((IF_EQUAL, count - place, 0, command) for place, command in enumerate(LOCKING)),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, ERRNO | ANSWERS[kind]),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
    assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0  # The filter.


if __name__ == "__main__":
    change_locks(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
