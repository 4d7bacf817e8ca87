"""The one lock, for processes on any machines that share a file system.

`flock` fails on some cluster file systems, and holds on one node only on others. A lock here is a
folder with one empty file, whose name says who holds it. It is taken by renaming such a folder into
place, which every file server does atomically, and freed by removing the file. No two files have
the same name, so nobody can free a later holder's lock by mistake.

This module also runs in containers, and so needs only the standard library.
"""

import errno
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from attobarn.errors import AttobarnError, UsageError

SUFFIX = ".held"
HOLDER = "{holder}"
BEAT_SECONDS = 2.0
SILENCE_SECONDS = 60.0
# Two machines' clocks need not agree, so an old stamp counts only after this long a watch.
WATCH_SECONDS = 10.0
MAX_PAUSE_SECONDS = 0.5

# Beside each holder. It shows life even while the holder is busy or stopped, and frees the lock
# when the holder's pipe closes, as after `kill -9`. A holder that was given up for dead, since its
# whole machine stood still, is ended as soon as it wakes.
KEEPER = """
trap '' HUP INT TERM USR1 USR2
while read -rt "$2"; (($? > 128)); do
    if [[ -e $0 ]]; then touch -c -- "$0"; elif [[ -e $1 ]]; then kill -KILL "$PPID"; break; fi
done
rm -f -- "$0" "$1"
rmdir -- "${0%/*}"
"""


class Holder(NamedTuple):
    """`machine` is the same for processes that can see each other, and `born` outlasts an id."""

    token: str
    machine: str
    process: int
    born: str
    host: str
    job: str

    @classmethod
    def named(cls, name: str) -> Self:
        token, machine, process, born, host, job = map(unquote, name.split(","))
        return cls(token, machine, int(process), born, host, job)

    @property
    def name(self) -> str:
        return ",".join(quote(str(part), safe=" ")[:64] for part in self)

    def __str__(self) -> str:
        return f"process {self.process} on {self.host}" + (f", {self.job}" if self.job else "")


def _folder(subject: Path) -> Path:
    return subject.absolute().with_name(f".{subject.name}{SUFFIX}")


def _notice(folder: Path, holder: Holder) -> Path:
    """Where a holder learns that it was given up for dead."""
    return folder.with_name(f".{holder.token}.lost{SUFFIX}")


def _machine() -> str:
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        parts = (os.uname().nodename, boot, Path("/proc/self/ns/pid").stat().st_ino, os.getuid())
    except OSError:
        return ""
    # The user is a part, since /proc may hide the processes of others.
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _born(process: int) -> str:
    """When a process began, in the kernel's ticks. Empty if it has ended."""
    try:
        state, *fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ""
    return "" if state in b"ZX" else fields[18].decode()


def _is_here(holder: Holder) -> bool:
    return bool(holder.born) and holder.machine == _machine() != ""


def _found(folder: Path) -> tuple[Holder, float] | None:
    """Who has the folder, alive or not, and the time of the last beat."""
    try:
        for path in folder.iterdir():
            # Opening a file makes NFS ask its server, where `stat` may answer from memory.
            with suppress(ValueError), path.open("rb") as file:
                return Holder.named(path.name), os.fstat(file.fileno()).st_mtime
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ESTALE):
            raise
    return None


def _seems_alive(holder: Holder, beat: float) -> bool:
    if _is_here(holder):
        return _born(holder.process) == holder.born
    return time.time() - beat < SILENCE_SECONDS


def holder_of(subject: Path, *, even_silent: bool = False) -> Holder | None:
    """Who holds a lock, at a glance and with no file changed."""
    found = _found(_folder(subject))
    return found[0] if found and (even_silent or _seems_alive(*found)) else None


def held_in(folder: Path) -> list[str]:
    """The names in a folder whose locks are held."""
    names = (path.name[1:].removesuffix(SUFFIX) for path in folder.glob(f".*{SUFFIX}"))
    return [name for name in names if holder_of(folder / name)]


def _claim(folder: Path, me: Holder) -> bool:
    mine = folder.with_name(f".{me.token}.new{SUFFIX}")
    mine.mkdir(parents=True)
    try:
        (mine / me.name).touch()
        with suppress(OSError):  # Not every file system renames onto an empty folder.
            folder.rmdir()
        mine.rename(folder)
    except OSError as error:
        shutil.rmtree(mine, ignore_errors=True)
        # NFS may report the failure of a rename that it sent twice.
        if (folder / me.name).exists():
            return True
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _take(folder: Path, me: Holder, refusal: str, patience: float) -> None:
    deadline = time.monotonic() + patience
    last, since, pause, strange = None, 0.0, 0.005, 0
    while (found := _found(folder)) or not _claim(folder, me):
        now, strange = time.monotonic(), 0 if found else strange + 1
        if strange * MAX_PAUSE_SECONDS > SILENCE_SECONDS:
            raise AttobarnError(f"{folder} holds files that are no lock. Delete that folder.")
        if found:
            holder, is_here = found[0], _is_here(found[0])
            has_beaten = last is not None and found != last
            if found != last:
                last, since = found, now
            with suppress(FileNotFoundError):  # Another was quicker.
                if is_here and not _seems_alive(*found):
                    (folder / holder.name).unlink()
                elif refusal and (is_here or has_beaten) and now >= deadline:
                    raise UsageError(refusal.replace(HOLDER, str(holder)))
                elif not is_here and now - since > (
                    SILENCE_SECONDS if _seems_alive(*found) else WATCH_SECONDS
                ):
                    (folder / holder.name).rename(_notice(folder, holder))
        time.sleep(pause := min(pause * 1.5, MAX_PAUSE_SECONDS))


@contextmanager
def lock(subject: Path, *, refusal: str = "", patience: float = 0, job: str = "") -> Iterator[None]:
    """Be the only one who has `subject`, which need not exist. The lock lies beside it.

    This waits for its turn, unless there is a `refusal`, in which HOLDER stands for the holder.
    That is raised once `patience` seconds have passed and the holder is known to live. One on
    another machine is watched until it shows life, or has been silent for a minute.
    """
    process, folder = os.getpid(), _folder(subject)
    me = Holder(os.urandom(16).hex(), _machine(), process, _born(process), os.uname().nodename, job)
    with subprocess.Popen(
        ["bash", "--norc", "-c", KEEPER, folder / me.name, _notice(folder, me), str(BEAT_SECONDS)],
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as keeper:
        try:
            _take(folder, me, refusal, patience)
            yield
        finally:
            with suppress(OSError):
                (folder / me.name).unlink()
                folder.rmdir()
            keeper.kill()
