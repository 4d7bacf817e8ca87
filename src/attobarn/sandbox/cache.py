"""The folder of images that all analyses share."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.locks import lock
from attobarn.resources import cache_folder as cache_folder

# A built image is the folder NAME-HASH; the file NAME-HASH.image beside it stands for it.
SUFFIX = ".image"
ENVIRONMENT = ".singularity.d/env/90-environment.sh"


def images_folder() -> Path:
    return cache_folder() / "images"


def plain_temp() -> str:
    """The temporary folder, or /tmp if its path would need quoting in a shell or a bind list."""
    usual = tempfile.gettempdir()
    return usual if re.fullmatch(r"[\w./-]+", usual) else "/tmp"


def built_root(image: Path) -> Path | None:
    """The root folder of an image that attobarn builds; None for a user's own image."""
    return image.resolve().with_suffix("") / "rootfs" if image.suffix == SUFFIX else None


def make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Make a folder unless it exists. It appears whole or not at all, whoever else is making it."""
    if folder.is_dir():
        return
    prefix = f"{folder.name}.partial-"
    try:
        with lock(folder):
            for abandoned in folder.parent.glob(f"{prefix}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            if folder.is_dir():
                return
            with tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as parent:
                partial = Path(parent, "image")
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    except OSError as error:
        if not folder.is_dir():
            raise AttobarnError(
                f"Cannot make {folder}: {error}. "
                "Set ATTOBARN_CACHE to a folder that you can write to, with 3 GB free."
            ) from None
