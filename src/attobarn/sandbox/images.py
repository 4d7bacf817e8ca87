"""The shipped images: where they lie, building them, and whether containers can start."""

import hashlib
import json
import os
import platform
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from attobarn.errors import AttobarnError, UsageError
from attobarn.files import sha256, suggest, write_atomic
from attobarn.resources import shipped
from attobarn.sandbox.build import build
from attobarn.sandbox.cache import SUFFIX, built_root, images_folder, make_once
from attobarn.sandbox.container import Sandbox
from attobarn.sandbox.mounts import Mount

# Raise this when `build` lays an image out differently, so that cached ones are built anew.
LAYOUT = 1
SYSTEM = ("usr", "bin", "lib", "lib64", "etc/alternatives", "etc/ld.so.cache")


def image_path(name: str, packages: Sequence[str] = ()) -> Path:
    """The file that stands for an image once it is built. It lists the image's packages."""
    for spec in packages:
        if not re.fullmatch(r"(pypi:)?\w[^\n\0]*", spec) or spec == "pypi:":
            raise UsageError(
                f"{spec!r} is not a package. Write NAME==VERSION or pypi:NAME==VERSION."
            )
    recipe = json.dumps([LAYOUT, *_recipe(name), sorted(set(packages))])
    return images_folder() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}{SUFFIX}"


def build_image(
    name: str, packages: Sequence[str] = (), begin: Callable[[str], None] = lambda stage: None
) -> Path:
    """Build an image unless the cache holds it. This needs pixi, but not Apptainer."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise UsageError("The shipped images run only on x86-64 Linux. Use such a machine.")
    image = image_path(name, packages)
    folder = image.with_suffix("")
    manifest, definition = _recipe(name)
    added = sorted(set(packages))
    make_once(folder, lambda partial: build(partial, manifest, definition, added, begin))
    if not image.exists():
        write_atomic(image, (folder / "packages.txt").read_bytes())
    return image


def may_be_image(path: Path) -> bool:
    """Whether a file or a folder looks like one. Only starting it would show that it works."""
    if path.is_dir():
        return any((path / name).exists() for name in ("bin", "usr", "opt", ".singularity.d"))
    with path.open("rb") as stream:
        head = stream.read(64)
    is_named = path.suffix in (".sif", ".simg", ".img", SUFFIX)
    return is_named or b"SIF_MAGIC" in head or head.startswith(b"hsqs")


def image_digest(image: Path) -> str:
    """The sha256 of a built image's definition and package list, or of a user's own file.

    For a user's own folder it covers each file's name, size and time of last change.
    """
    digest = hashlib.sha256()
    try:
        if root := built_root(image):
            for name in ("image.def", "packages.txt"):
                digest.update((root.parent / name).read_bytes())
        elif image.is_dir():
            for path in sorted(image.rglob("*")):
                status = path.lstat()
                entry = f"{path.relative_to(image)}\0{status.st_size}\0{status.st_mtime_ns}\0"
                digest.update(os.fsencode(entry))
        else:
            return sha256(image)
    except OSError as error:
        raise UsageError(f"Cannot read the image {image}: {error.strerror}.") from None
    return digest.hexdigest()


def borrow_system(root: Path) -> list[Mount]:
    """Make the empty folder `root` an image that has the host's programs, given these mounts."""
    mounts = []
    for name in ("dev", "etc", "job", "proc", "sys", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    for name in ("passwd", "group", "resolv.conf"):
        (root / "etc" / name).touch()
    for name in SYSTEM:
        path, point = Path("/", name), root / name
        if path.is_symlink():
            point.symlink_to(path.readlink())
        elif path.exists():
            point.mkdir() if path.is_dir() else point.touch()
            mounts.append(Mount(path, str(path)))
    return mounts


def apptainer_problem() -> str | None:
    """Why containers cannot start here, or None if they can. Needs no built image."""
    with tempfile.TemporaryDirectory(prefix="attobarn-probe-") as folder:
        root = Path(folder)
        mounts = borrow_system(root)
        try:
            outcome, _ = Sandbox(root, mounts).capture(":", timeout=60)
        except AttobarnError as error:
            return str(error)
    return "Apptainer did not start a container within a minute." if outcome.timed_out else None


def _recipe(name: str) -> tuple[str, str]:
    """An image's pixi manifest and its definition."""
    folder = shipped("containers")
    names = sorted(path.stem for path in folder.glob("*.def"))
    if name not in names:
        raise UsageError(f"There is no image {name!r}{suggest(name, names)}")
    return (folder / f"{name}.toml").read_text(), (folder / f"{name}.def").read_text()
