"""Taking files from a folder that an agent could write to.

A link there could point at any file of the host, the blinded data included, so none is followed.
"""

import os
import shutil
import stat
from pathlib import Path

MAX_TEXT_BYTES = 2**20
MAX_CODE_BYTES = 64 * 2**20
MAX_FILES = 5000


def take_text(path: Path, problems: list[str]) -> str:
    """The file's text, or nothing and a problem."""
    try:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            problems.append(f"{path.name} must be a plain file, not a link or a folder.")
        elif status.st_size > MAX_TEXT_BYTES:
            problems.append(f"{path.name} is over the limit of {MAX_TEXT_BYTES >> 20} MiB.")
        else:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        problems.append(f"Cannot read {path.name}: {error.strerror}.")
    return ""


def take_tree(source: Path, target: Path, limit: int, problems: list[str]) -> None:
    """Make `target` a copy of the plain files below `source`, up to `limit` bytes in all."""
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    if source.is_symlink():
        problems.append(f"{source.name} must be a folder, not a link.")
        return
    size = count = 0
    for folder, folders, names in source.walk():
        folders[:] = [name for name in folders if name not in ("__pycache__", ".git")]
        for path in (folder / name for name in sorted(names) if name != ".git"):
            relative = path.relative_to(source)
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
                problems.append(f"{source.name}/{relative} is not a readable plain file.")
                continue
            size, count = size + status.st_size, count + 1
            if size > limit or count > MAX_FILES:
                problems.append(
                    f"{source.name}/ is over the limit of {limit >> 20} MiB or {MAX_FILES} files."
                )
                return
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target / relative)
            if status.st_mode & stat.S_IXUSR:
                (target / relative).chmod(0o755)
