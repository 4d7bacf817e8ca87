"""The SHA-256 of input files, which are read again only if they may have changed."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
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
# A folder with more files is an installed release, as all are that CernVM-FS publishes.
MAX_SOFTWARE_FILES = 20_000
PUBLISHED = "/cvmfs"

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


def _software_files(top: Path) -> Iterator[Path]:
    """Hidden files and bytecode change with no change of what the software does."""
    if top.is_file():
        yield top
    for folder, below, names in top.walk():
        below[:] = [name for name in below if name[0] != "." and name != "__pycache__"]
        yield from (folder / name for name in names if name[0] != "." and name[-1] != "~")


def software_hashes(analysis: Analysis, *, keep: bool = False) -> dict[str, str]:
    """One hash of each folder under `software:`, but for installed releases."""
    hashes = {}
    for entry in analysis.config.software:
        top = analysis.path(entry).resolve()
        if top.is_relative_to(PUBLISHED):
            continue
        found = sorted(islice(_software_files(top), MAX_SOFTWARE_FILES + 1))
        if len(found) <= MAX_SOFTWARE_FILES:
            readable = [path for path in found if os.access(path, os.R_OK) and path.is_file()]
            known = checksums_of(analysis, readable, keep=keep)
            content = [(str(path.relative_to(top)), known[path]) for path in readable]
            hashes[entry] = hashlib.sha256(ascii(content).encode()).hexdigest()
    return hashes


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
