"""Getting a catalog package's source: all of it, or nothing."""

import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from http.client import HTTPException
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from attobarn import __version__
from attobarn.errors import AttobarnError
from attobarn.index.catalog import Package, fill

SILENCE_SECONDS = 120
CLONE_SECONDS = 3600
MAX_DOWNLOAD_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MEMBERS = 1_000_000

# Told the bytes that have arrived, and how many are expected if the server says.
type Progress = Callable[[int, int | None], None]


def fetch(package: Package, version: str, target: Path, progress: Progress | None = None) -> None:
    """Put the source in `target`, unless that already holds something."""
    if target.exists() and any(target.iterdir()):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    url = package.address(version)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as name:
        tree, archive = Path(name, "tree"), Path(name, "archive")
        try:
            if package.type == "git":
                _clone(url, version, tree)
            else:
                _download(url, archive, progress)
                _unpack(archive, tree)
                tree = _top(tree, fill(package.extract_root, version))
        except AttobarnError as error:
            raise AttobarnError(
                f"cannot fetch {url}: {error}. Nothing was kept. "
                "If you get the source another way, `attobarn index add` registers it."
            ) from None
        tree.rename(target)


def _clone(url: str, tag: str, tree: Path) -> None:
    quiet = {
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "true",
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": str(SILENCE_SECONDS),
        "GIT_SSH_COMMAND": os.environ.get("GIT_SSH_COMMAND", "ssh") + " -o BatchMode=yes",
    }
    command = ["git", "clone", "--quiet", "--depth=1", f"--branch={tag}", "--", url, str(tree)]
    try:
        done = subprocess.run(
            command,
            env=os.environ | quiet,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=CLONE_SECONDS,
        )
    except FileNotFoundError:
        raise AttobarnError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise AttobarnError(f"git took more than {CLONE_SECONDS} s") from None
    if done.returncode:
        raise AttobarnError(" ".join(done.stderr.decode(errors="replace").split()).rstrip("."))


def _download(url: str, archive: Path, progress: Progress | None) -> None:
    try:
        request = Request(url, headers={"User-Agent": f"attobarn/{__version__}"})
        with urlopen(request, timeout=SILENCE_SECONDS) as response, archive.open("wb") as stream:
            expected = int(response.headers.get("Content-Length") or 0) or None
            while chunk := response.read(2**16):
                stream.write(chunk)
                if max(stream.tell(), expected or 0) > MAX_DOWNLOAD_BYTES:
                    raise AttobarnError(f"it is over the limit of {MAX_DOWNLOAD_BYTES >> 30} GiB")
                if progress:
                    progress(stream.tell(), expected)
            if expected and stream.tell() != expected:
                raise AttobarnError(f"only {stream.tell()} of {expected} bytes arrived")
    except HTTPError as error:
        error.close()
        raise AttobarnError(f"the server answered {error.code}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise AttobarnError(str(getattr(error, "reason", error))) from None


def _unpack(archive: Path, tree: Path) -> None:
    tree.mkdir()
    members = size = 0

    def admit(name: str, length: int) -> None:
        nonlocal members, size
        members, size = members + 1, size + length
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise AttobarnError(f"its member {name!r} would lie outside its folder")
        if members > MAX_MEMBERS or size > MAX_UNPACKED_BYTES:
            raise AttobarnError(
                f"it holds more than {MAX_MEMBERS} files or {MAX_UNPACKED_BYTES >> 30} GiB"
            )

    def safe(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
        admit(member.name, member.size)
        try:
            return tarfile.data_filter(member, folder)
        except tarfile.FilterError:
            return None  # Real releases have links into their authors' home folders.

    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                tar.extractall(tree, filter=safe)
        elif zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                for member in zipped.infolist():
                    admit(member.filename, member.file_size)
                zipped.extractall(tree)
        else:
            raise AttobarnError("what arrived is not a whole tar or zip archive")
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        LZMAError,
        EOFError,
        OSError,
        KeyError,
        RuntimeError,
    ) as error:
        raise AttobarnError(f"the archive cannot be unpacked ({error})") from None


def _top(tree: Path, named: str) -> Path:
    """The folder that the catalog names, or else the only one, or else all that was unpacked."""
    shutil.rmtree(tree / "__MACOSX", ignore_errors=True)
    inner = tree / named
    if named and inner.is_dir() and inner.resolve().is_relative_to(tree.resolve()):
        return inner.resolve()
    entries = [entry for entry in tree.iterdir() if not entry.name.startswith("._")]
    if not entries:
        raise AttobarnError("the archive is empty")
    return entries[0].resolve() if len(entries) == 1 and entries[0].is_dir() else tree
