"""Runs a command beside an xrootd server: `python xrootd.py PROGRAM FOLDER COMMAND...`.

xrootd cannot listen on one interface alone, so both get a network that has only loopback.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ADDRESS = "root://127.0.0.1:1094"
SET_FLAGS, UP = 0x8914, 1


def enter(flags, user):
    """Enter a new user namespace, as this user."""
    maps = {"setgroups": "deny", "uid_map": f"{user} {os.getuid()} 1"}
    maps["gid_map"] = f"{user} {os.getgid()} 1"
    os.unshare(os.CLONE_NEWUSER | flags)
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


def isolate():
    """Enter a network that has only loopback."""
    enter(os.CLONE_NEWNET, 0)
    with socket.socket() as probe:
        fcntl.ioctl(probe, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))


@contextmanager
def serving(program, folder):
    """A server that is killed at the end. The caller's network must have only loopback."""
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "others could reach it"
    config, log = Path(folder).with_name("xrootd.cfg"), Path(folder).with_name("xrootd.log")
    # Its sockets lie in the admin folder, and their paths must be short.
    config.write_text(f"all.export /\noss.localroot {folder}\nall.adminpath /proc/self/cwd\n")
    with (
        log.open("w") as output,
        subprocess.Popen(
            [program, "-c", config, "-I", "v4", "-N", "localhost"],
            cwd=config.parent,
            stdout=output,
            stderr=output,
            preexec_fn=lambda: enter(0, 65534),  # It is meant to run with no privileges.
        ) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while "initialization completed" not in log.read_text().rpartition("------ xrootd")[2]:
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            yield server
        finally:
            server.kill()


def main(program, folder, *command):
    isolate()
    with serving(program, folder):
        sys.exit(subprocess.run(command, check=False).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
