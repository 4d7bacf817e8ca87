"""The SHA-256 of input files, which are read again only if they may have changed."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from attobarn.analysis.data.parallel import process_count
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


def _stamp(path: Path) -> str | None:
    """It holds the inode's time of change, which no copy or `touch` can set back."""
    status = path.stat()
    if time.time() - status.st_ctime < TICK_SECONDS:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {path}"


def checksums_of(
    analysis: Analysis, paths: Iterable[Path], *, keep: bool = False
) -> dict[Path, str]:
    """Only with `keep` is anything written, for other processes to find."""
    store, known = analysis.root / KNOWN, Known()
    with suppress(UsageError):
        known = load(store, Known, MAX_VIEWS_BYTES)
    stamps = {path: _stamp(path) for path in paths}

    def checksum(path: Path) -> str:
        if (stamp := stamps[path]) is None:
            return sha256(path)
        if stamp not in _read_here:
            _read_here[stamp] = known.by_stamp.get(stamp) or sha256(path)
        return _read_here[stamp]

    with ThreadPoolExecutor(process_count()) as pool:
        found = dict(zip(stamps, pool.map(checksum, stamps), strict=True))
    new = {stamp: found[path] for path, stamp in stamps.items() if stamp}
    if keep and not new.keys() <= known.by_stamp.keys():
        save(store, Known(by_stamp=known.by_stamp | new))
    return found
