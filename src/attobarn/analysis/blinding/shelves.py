"""Many files as one mount: a folder of the program's own, which holds them and nothing else.

A file is there as a hard link. If it can have none, as on another file system, it is copied; and
once the copies would be large, it is bound there for as long as a container runs.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attobarn.analysis.blinding.checksums import relinking
from attobarn.analysis.state.folder import Analysis
from attobarn.sandbox import ROOT, Mount
from attobarn.sandbox.mounts import MAX_SINGLE

SHELVES = "views/shelves"
FOLDED = tuple(f"{ROOT}/{place}/" for place in ("data", "blinded", "parts"))
MAX_COPIED_BYTES = 2**30
FILES, BOUND = "files", "bound.json"

type Files = Mapping[str, Path]


def _lay_out(files: Files, shelf: Path) -> None:
    """A folder among the files comes with all that it holds."""
    unlinked: dict[str, str] = {}

    def link(source: str, name: str) -> None:
        if os.path.isdir(source):  # noqa: PTH112 (a Path is slow to make, and there are many)
            os.mkdir(f"{shelf}/{FILES}/{name}")  # noqa: PTH102
            for entry in os.listdir(source):  # noqa: PTH208
                link(f"{source}/{entry}", f"{name}/{entry}")
            return
        try:
            real = os.path.realpath(source) if os.path.islink(source) else source  # noqa: PTH114
            os.link(real, f"{shelf}/{FILES}/{name}")
        except OSError:
            unlinked[name] = os.path.realpath(source)

    (shelf / FILES).mkdir(parents=True)
    for name, path in files.items():
        link(str(path), name)
    are_small = sum(map(os.path.getsize, unlinked.values())) <= MAX_COPIED_BYTES
    for name, source in unlinked.items():
        shutil.copyfile(source if are_small else os.devnull, shelf / FILES / name)
    (shelf / BOUND).write_text(json.dumps({} if are_small else unlinked))


def shelf_of(analysis: Analysis, files: Files) -> Path:
    """A file whose content changes makes the blinded view be built anew, which removes them all."""
    digest = hashlib.sha256()
    for name, path in files.items():
        now = path.stat()
        digest.update(ascii((name, str(path), now.st_ino, now.st_mtime_ns)).encode())
    return analysis.root / SHELVES / digest.hexdigest()[:32]


def _lasting(analysis: Analysis, files: Files) -> Path:
    if (shelf := shelf_of(analysis, files)).is_dir():
        return shelf
    shelf.parent.mkdir(exist_ok=True)
    with (
        relinking(analysis),
        tempfile.TemporaryDirectory(prefix=".new-", dir=shelf.parent) as temporary,
    ):
        _lay_out(files, new := Path(temporary, "shelf"))
        try:
            new.rename(shelf)
        except OSError:
            if not shelf.is_dir():  # Otherwise another step was first.
                raise
    return shelf


def by_folder(mounts: Sequence[Mount]) -> tuple[list[Mount], dict[str, dict[str, Path]]]:
    """The mounts that stay as they are, and the files of each folder that is mounted whole."""
    single = []
    folders: dict[str, dict[str, Path]] = {}
    for mount in mounts:
        folder, _, name = mount.target.rpartition("/")
        if folder.startswith(FOLDED):
            folders.setdefault(folder, {})[name] = mount.source
        else:
            single.append(mount)
    return (single, folders) if len(mounts) - len(single) > MAX_SINGLE else (list(mounts), {})


def folded(
    analysis: Analysis, mounts: Sequence[Mount], lasting: Collection[Path], scratch: Path
) -> list[Mount]:
    """The same files in a few mounts. Only shelves of `lasting` files outlive `scratch`."""
    if analysis.config.sandbox == "none":
        return list(mounts)
    single, folders = by_folder(mounts)
    for folder, files in folders.items():
        if all(path in lasting for path in files.values()):
            shelf = _lasting(analysis, files)
        else:
            _lay_out(files, shelf := Path(tempfile.mkdtemp(prefix=".shelf-", dir=scratch)))
        bound = tuple(json.loads((shelf / BOUND).read_bytes()).items())
        single.append(Mount(shelf / FILES, folder, bound=bound))
    return single


def remove(analysis: Analysis, shelves: Sequence[Path] | None = None) -> None:
    """These shelves, or all."""
    with suppress(FileNotFoundError):
        shelves = list((analysis.root / SHELVES).iterdir()) if shelves is None else shelves
    if shelves:
        with relinking(analysis):
            for shelf in shelves:
                shutil.rmtree(shelf)
