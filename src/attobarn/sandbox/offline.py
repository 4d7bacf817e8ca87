"""The ways of cutting a container off from the network, best first.

Hardened sites allow no network namespace. A seccomp filter then refuses the sockets themselves.
"""

import json
import sys
from dataclasses import dataclass
from errno import EACCES, ENOSYS
from pathlib import Path
from socket import AF_UNIX, SOCK_DGRAM, SOCK_RAW
from typing import Any

SOCKET_TYPE = 0xF
# An Apptainer that was built without seccomp only warns, so the launcher looks for itself.
# This sends nothing, and nothing can listen on port 0.
PROOF = """[[ $( { : </dev/udp/127.0.0.1/0; } 2>&1) == *socket:* ]] || {
echo "This Apptainer has no seccomp filter." >&2; exit 1; }"""
# Keeps a process and its children from the abstract Unix sockets of all others (Linux 6.12).
LANDLOCK = """
import ctypes, os, signal, struct, sys
libc, CREATE_RULESET, RESTRICT_SELF, NO_NEW_PRIVS = ctypes.CDLL(None), 444, 446, 38
rules = libc.syscall(CREATE_RULESET, struct.pack("QQQ", 0, 0, 1), ctypes.c_size_t(24), 0)
if rules < 0 or libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0) or libc.syscall(RESTRICT_SELF, rules, 0):
    sys.exit("This kernel cannot hide abstract sockets.")
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


def _refuse(*names: str, errno: int = EACCES, **argument: Any) -> dict[str, Any]:
    rule = {"names": names, "action": "SCMP_ACT_ERRNO", "errnoRet": errno}
    return rule | ({"args": [argument]} if argument else {})


@dataclass(frozen=True)
class Cut:
    """A filter cannot read an address. So Unix sockets get names only where Landlock sees to it."""

    name: str
    is_filter: bool = False
    has_landlock: bool = False

    @property
    def wrapper(self) -> list[str]:
        """The words before Apptainer."""
        return [sys.executable, "-IS", "-c", LANDLOCK] if self.has_landlock else []

    @property
    def proof(self) -> str:
        """A line of bash that ends the launcher if the cut was not made."""
        return PROOF if self.is_filter else ""

    def flags(self, scratch: Path) -> list[str]:
        """Apptainer's, when it is started in `scratch`."""
        if not self.is_filter:
            return ["--net", "--network", "none"]
        (scratch / "seccomp.json").write_text(json.dumps(self._profile()))
        # Without --no-privs the kernel takes no filter from root.
        return ["--no-privs", "--security", "seccomp:seccomp.json"]

    def _profile(self) -> dict[str, Any]:
        rules = [
            _refuse("socketpair", index=0, value=AF_UNIX, op="SCMP_CMP_NE"),
            # A ring makes sockets with no system call.
            _refuse("io_uring_setup", "io_uring_enter", "io_uring_register", errno=ENOSYS),
        ]
        if self.has_landlock:
            rules.append(_refuse("socket", index=0, value=AF_UNIX, op="SCMP_CMP_NE"))
        else:
            rules.append(_refuse("socket", "bind", "connect"))
            # One of a pair of these could still send to any name.
            rules += [
                _refuse(
                    "socketpair", index=1, value=SOCKET_TYPE, valueTwo=kind, op="SCMP_CMP_MASKED_EQ"
                )
                for kind in (SOCK_DGRAM, SOCK_RAW)
            ]
        # With no architecture named, any system call of another one, such as 32-bit x86, is fatal.
        return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}


CUTS = (
    Cut("a network namespace"),
    Cut("a seccomp filter and Landlock", is_filter=True, has_landlock=True),
    Cut("a seccomp filter", is_filter=True),
)
# Those that have failed in this process where a later one worked. They are tried last.
_failed: set[Cut] = set()


def cuts() -> list[Cut]:
    return sorted(CUTS, key=_failed.__contains__)


def worked(cut: Cut) -> None:
    _failed.update(CUTS[: CUTS.index(cut)])
    _failed.discard(cut)
