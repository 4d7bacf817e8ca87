"""Finding Apptainer, and the command line that closes a container."""

import csv
import functools
import hashlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from attobarn.errors import AttobarnError
from attobarn.sandbox.cache import built_root, images_folder, make_once, plain_temp
from attobarn.sandbox.mounts import ROOT, Mount, binding, place, with_emptied
from attobarn.sandbox.offline import Cut
from attobarn.sandbox.programs import fetched_apptainer

# Apptainer takes these from --workdir, so they hide the image's mount points.
TEMPORARY = {"/tmp": "tmp", "/var/tmp": "var_tmp"}
CURE = (
    "Install it with `conda install -c conda-forge apptainer`, set ATTOBARN_APPTAINER to your "
    "site's apptainer or singularity, or give up isolation (for an analysis, `--sandbox none`)."
)


def program() -> Path:
    """The one that $ATTOBARN_APPTAINER names, the first on PATH or beside Python, or our own."""
    chosen = os.environ.get("ATTOBARN_APPTAINER")
    search = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    for name in [chosen] if chosen else ["apptainer", "singularity"]:
        if found := shutil.which(name, path=search):
            return Path(found).absolute()
    if chosen:
        raise AttobarnError(f"ATTOBARN_APPTAINER is {chosen!r}, which is not a program. {CURE}")
    try:
        return fetched_apptainer()
    except (AttobarnError, OSError) as error:
        raise AttobarnError(
            f"Neither apptainer nor singularity is on PATH. {error}\n{CURE}"
        ) from None


def environment() -> dict[str, str]:
    """The variables that Apptainer itself gets; none of them reaches the container."""
    kept = ("HOME", "LD_LIBRARY_PATH", "TMPDIR")
    path = os.pathsep.join([str(program().parent), *os.get_exec_path()])
    return {name: os.environ[name] for name in kept if name in os.environ} | {"PATH": path}


def command_line(image: Path, mounts: Sequence[Mount], scratch: Path, cut: Cut | None) -> list[str]:
    """The words before a command that is to run in `image` and see only `mounts`."""
    # With its mount points made here, /job needs no overlay in the read-only image.
    job = scratch / "job"
    for mount in mounts:
        point = place(job, mount.target)
        for inside, outside in TEMPORARY.items():
            if Path(mount.target).is_relative_to(inside):
                point = scratch / outside / Path(mount.target).relative_to(inside)
        if point:
            point.parent.mkdir(parents=True, exist_ok=True)
            point.mkdir(exist_ok=True) if mount.source.is_dir() else point.touch()
    argv = [str(program()), "--silent", "exec", *_closed(), "--workdir", str(scratch)]
    if cut:
        argv = [*cut.wrapper, *argv, *cut.flags(scratch)]
    mounts = with_emptied(mounts, scratch)
    for mount in [Mount(job, ROOT), *mounts]:
        argv += ["--mount", _describe(mount)]
    return [*binding(mounts, scratch), *argv, str(built_root(image) or _runnable(image.resolve()))]


def _closed() -> list[str]:
    flags = ["--containall", "--cleanenv", "--no-home", "--pwd", "/"]
    flags += ["--no-mount", "hostfs,cwd,bind-paths"]
    # Root gets a user namespace, as it has no real privileges in most CI containers, and loses
    # the capabilities that a user never has, so that read-only mounts hold for it too.
    return [*flags, "--userns", "--drop-caps", "all"] if os.geteuid() == 0 else flags


def _describe(mount: Mount) -> str:
    """A mount as a CSV record, which unlike --bind can hold commas and colons."""
    fields = ["type=bind", f"source={mount.source.resolve()}", f"destination={mount.target}"]
    record = io.StringIO()
    csv.writer(record).writerow(fields if mount.writable else [*fields, "ro"])
    return record.getvalue().removesuffix("\r\n")


def _runnable(image: Path) -> Path:
    """A user's image, or its unpacked copy where image files cannot be mounted."""
    if image.is_dir():
        return image
    status = image.stat()
    key = hashlib.sha256(repr((image, status.st_size, status.st_mtime_ns)).encode()).hexdigest()
    folder = images_folder() / f"unpacked-{key[:16]}"
    if not folder.is_dir() and _mountable(image, key):
        return image

    make_once(folder, lambda partial: unpack(image, partial / "rootfs"))
    return folder / "rootfs"


def unpack(image: Path, target: Path) -> None:
    # Apptainer cannot unpack to a path that holds a comma or a colon, as the cache's may.
    with tempfile.TemporaryDirectory(prefix="attobarn-", dir=plain_temp()) as folder:
        root = f"{folder}/rootfs"
        # `build` has no working --userns, which root needs here as it does for `exec`.
        wrapper = ["unshare", "-r"] if os.geteuid() == 0 and shutil.which("unshare") else []
        flags = ["--tmpdir", folder, "--fix-perms", "--sandbox"]
        done = _call(*wrapper, program(), "build", *flags, root, image)
        if done.returncode:
            raise AttobarnError(
                f"Apptainer cannot unpack {image}: {done.stderr[-2000:].strip()}\n"
                "Give a .sif file or a folder that holds an image."
            )
        shutil.move(root, target)


@functools.cache
def _mountable(image: Path, _version: str) -> bool:
    done = _call(program(), "exec", *_closed(), image, "bash", "-c", ":")
    # Without FUSE, Apptainer may succeed by unpacking the whole image for each command.
    return done.returncode == 0 and "temporary sandbox" not in done.stderr


def _call(*argv: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
