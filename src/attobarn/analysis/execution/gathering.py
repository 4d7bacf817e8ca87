"""One folder of several runs' outputs. An export holds this file too, so it imports little."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

GATHER = "gather"


def _link_or_copy(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)  # Writing to it would change the file it is linked to.
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def gather(folders: Mapping[str, Path], target: Path) -> None:
    """Put each folder's files at its place within `target`."""
    for place, folder in folders.items():
        shutil.copytree(folder, target / place, copy_function=_link_or_copy, dirs_exist_ok=True)
