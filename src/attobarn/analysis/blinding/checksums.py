"""The SHA-256 of input files, which are read again only if they may have changed."""

import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from attobarn.analysis.data.addresses import is_skim
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.data.remote.skims import receipt_of
from attobarn.analysis.state.folder import MAX_VIEWS_BYTES, Analysis
from attobarn.analysis.state.records import Stored
from attobarn.errors import UsageError
from attobarn.files import load, save, sha256

KNOWN = "logs/checksums.json"
# Within one tick of a file system's clock, a file can change again and keep its stamp.
TICK_SECONDS = 2

_read_here: dict[str, str] = {}


class Known(Stored):
    by_stamp: dict[str, str] = {}


def stamp_of(path: Path | str, status: os.stat_result) -> str:
    """It holds the inode's time of change, which no copy or `touch` can set back."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"


def but_for_links(stamp: str) -> list[str]:
    """All but the inode's time of change, which also moves when a hard link is made or removed."""
    return stamp.split(" ", 3)[:3]


def _known(analysis: Analysis) -> dict[str, str]:
    with suppress(UsageError):
        return load(analysis.root / KNOWN, Known, MAX_VIEWS_BYTES).by_stamp
    return {}


def content_of(path: Path) -> str:
    """A skim stands for its original."""
    return receipt_of(path, sha256(path)).original if is_skim(path) else sha256(path)


def checksums_of(
    analysis: Analysis, paths: Iterable[Path], *, keep: bool = False
) -> dict[Path, str]:
    """Only with `keep` is anything written, for other processes to find."""
    known, settled = _known(analysis), time.time() - TICK_SECONDS
    found, unread, lasting = {}, [], {}
    for path in paths:
        stamp = stamp_of(path, status := path.stat())
        found[path] = known.get(stamp) or _read_here.get(stamp, "")
        if not found[path]:
            unread.append(path)
        if stamp not in known and status.st_ctime < settled:
            lasting[stamp] = path
    with ThreadPoolExecutor(process_count()) as pool:
        found |= zip(unread, pool.map(content_of, unread), strict=True)
    new = {stamp: found[path] for stamp, path in lasting.items()}
    _read_here.update(new)
    if keep and new:  # Other jobs may have added theirs meanwhile.
        save(analysis.root / KNOWN, Known(by_stamp=_known(analysis) | new))
    return found


@contextmanager
def relinking(analysis: Analysis) -> Iterator[None]:
    """A hard link that is made or removed changes a file's stamp, and its checksum still holds."""
    known, before = _known(analysis), {}
    for path in {stamp.split(" ", 4)[4] for stamp in known}:
        with suppress(OSError):
            if (stamp := stamp_of(path, os.stat(path))) in known:  # noqa: PTH116
                before[path] = stamp
    yield
    renewed = {}
    for path, old in before.items():
        with suppress(OSError):
            new = stamp_of(path, os.stat(path))  # noqa: PTH116
            if new != old and but_for_links(new) == but_for_links(old):
                renewed[old] = new
    if renewed:
        kept = {renewed.get(stamp, stamp): sha for stamp, sha in (_known(analysis) | known).items()}
        save(analysis.root / KNOWN, Known(by_stamp=kept))
