"""`python binder.py LIST COMMAND...` binds files read-only, for this command alone to see.

It serves for many large files that can be neither linked nor copied. Apptainer cannot take
thousands of mounts, but it takes one folder with all that is bound in it.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

READ_ONLY, REMOUNT, BIND = 1, 32, 4096
# A user may not drop these from a mount. statvfs gives them the same values as mount does.
LOCKED = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC


def _enter() -> None:
    user, group = os.geteuid(), os.getegid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


def main(listed: str, *command: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)

    def mount(source: str, point: str, flags: int) -> None:
        if libc.mount(os.fsencode(source), os.fsencode(point), None, ctypes.c_ulong(flags), None):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), source)

    try:
        _enter()
        for point, source in json.loads(Path(listed).read_bytes()):
            mount(source, point, BIND)
            mount(source, point, BIND | REMOUNT | READ_ONLY | os.statvfs(point).f_flag & LOCKED)
    except OSError as error:
        sys.exit(
            f"The sample's files cannot be bound in a user namespace ({error}). Put the analysis "
            "on their file system, or narrow the sample with `columns:`."
        )
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
