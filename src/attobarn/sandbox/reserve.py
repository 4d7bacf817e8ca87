"""Keeping a command from using up a shared machine's memory or disk.

What it holds is measured. A limit on its address space would refuse JAX, OpenBLAS and Apptainer,
which reserve far more than they use.
"""

import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# This share stays free: of the memory, and of the disk space that was free at the start.
RESERVE = 0.1
# A command is to blame only if it holds this share of what is in use, or of what has been written.
BLAME = 0.2
# A disk with less room than this was full already.
MIN_WRITTEN = 2**28
SECONDS = 0.1


def _held(pid: int) -> int:
    """Pages that forked workers share count once, and those of a mapped file not at all."""
    import psutil  # noqa: PLC0415

    held = 0
    with suppress(psutil.Error):
        for process in (top := psutil.Process(pid), *top.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                held += min(memory.pss, memory.rss - memory.shared)
    return held


def _written(folder: Path, since: float) -> int:
    written = 0
    for parent, _, names in folder.walk():
        for name in names:
            with suppress(OSError):
                status = (parent / name).lstat()
                written += 512 * status.st_blocks * (status.st_ctime >= since)
    return written


class Reserve:
    """For one command, which can write to these folders."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._free = {folder: shutil.disk_usage(folder).free for folder in folders}
        self._start, self._due = time.time() - 1, time.monotonic() + SECONDS

    def breach(self, pid: int) -> str | None:
        """Why the command must stop, if it must. Looking takes a tenth of the time at most."""
        if (now := time.monotonic()) < self._due:
            return None
        reason = self._memory(pid) or self._disk()
        self._due = now + max(SECONDS, 10 * (time.monotonic() - now))
        return reason

    def _memory(self, pid: int) -> str | None:
        import psutil  # noqa: PLC0415 - containers import this package, and lack that one

        memory = psutil.virtual_memory()
        is_short = memory.available < RESERVE * memory.total
        if is_short and (held := _held(pid)) > BLAME * (memory.total - memory.available):
            return (
                f"it held {held / 2**30:.1f} GiB, and the machine's memory was nearly used up. "
                "Read fewer columns, or read them in chunks"
            )
        return None

    def _disk(self) -> str | None:
        for folder, before in self._free.items():
            with suppress(OSError):
                if shutil.disk_usage(folder).free >= RESERVE * before:
                    continue
                if (written := _written(folder, self._start)) > max(BLAME * before, MIN_WRITTEN):
                    return (
                        f"it wrote {written / 2**30:.1f} GiB, and the disk was nearly full. "
                        "Delete what it left, and write less"
                    )
        return None
