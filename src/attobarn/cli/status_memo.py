"""The last status of an analysis at rest, kept in the user's cache until one of its files changes.

Working a status out means importing the records' models and reading every journal.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attobarn import __version__
from attobarn.resources import cache_folder

if TYPE_CHECKING:
    from attobarn.analysis.scheduling.status import Status

# Large, and never read for a status. Only the folder itself is looked at.
UNREAD = {"toolkit", "resources", "views", "scratch", "computed", "code", "rendered", "figures"}
MAX_ENTRIES = 5000
# A file system may count in whole seconds, so a newer change could be followed by an unseen one.
SETTLED_SECONDS = 2


def _fingerprint(root: Path) -> str | None:
    """None if the folder is too large, or is changing."""
    folders, settled = [str(root)], time.time() - SETTLED_SECONDS
    seen: list[tuple[str, int, int, int]] = []
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                about = entry.stat()
                if about.st_ctime > settled or len(seen) > MAX_ENTRIES:
                    return None
                seen.append((entry.path, about.st_ino, about.st_size, about.st_ctime_ns))
                if entry.is_dir() and entry.name not in UNREAD and entry.name[0] != ".":
                    folders.append(entry.path)
    return hashlib.sha256(repr((__version__, sorted(seen))).encode()).hexdigest()


def shown(name: str, base_dir: Path, describe: Callable[["Status"], str], *, as_json: bool) -> str:
    """What `analysis status` prints."""
    form = "json" if as_json else "text"
    root = Path(os.path.abspath(base_dir.expanduser() / name))  # noqa: PTH100
    memo = cache_folder() / "status" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"
    fingerprint = None
    with suppress(OSError, ValueError, LookupError, TypeError):
        fingerprint = _fingerprint(root)
        kept = json.loads(memo.read_bytes())
        if fingerprint and (kept["format"], kept["fingerprint"]) == (1, fingerprint):
            return str(kept[form])

    from attobarn.analysis.scheduling.jobs import TRACES
    from attobarn.analysis.scheduling.status import status_of
    from attobarn.analysis.state.locating import find_analysis
    from attobarn.files import write_atomic

    found = status_of(find_analysis(name, base_dir))
    forms = {"text": describe(found), "json": found.model_dump_json(indent=1)}
    # Whether a controller or a job is alive is in no file.
    on_slurm = any((root / mark).exists() for mark in TRACES)
    over = found.state == "done" and not (found.jobs or found.message)
    if fingerprint and found.state != "running" and (over or not on_slurm):
        with suppress(OSError):
            kept = {"format": 1, "fingerprint": fingerprint, **forms}
            write_atomic(memo, json.dumps(kept), mode=0o600)
    return forms[form]
