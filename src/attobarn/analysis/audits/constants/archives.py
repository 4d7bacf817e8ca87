"""A copy of a tar or zip archive with its text files changed. Nothing is unpacked to the disk."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

MAX_UNPACKED = 2**28
PACKINGS = {b"\x1f\x8b": "gz", b"BZ": "bz2", b"\xfd7": "xz"}


def _sizes(path: Path) -> list[tuple[str, int]]:
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            return [(member.name, member.size) for member in tar]
    with zipfile.ZipFile(path) as archive:
        sizes = [(member.filename, member.file_size) for member in archive.infolist()]
        return [] if sum(size for _, size in sizes) > MAX_UNPACKED or archive.testzip() else sizes


def holds_text(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Whether this is a sound archive of modest size, with a file of such a name in it."""
    try:
        sizes = _sizes(path)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        return False
    has_text = any(name.lower().endswith(suffixes) for name, _ in sizes)
    return has_text and sum(size for _, size in sizes) <= MAX_UNPACKED


def rewrite(
    source: Path, target: Path, suffixes: tuple[str, ...], change: Callable[[bytes], bytes]
) -> None:
    """The copy is packed as the original is, since code may open it in one way only."""

    def content(name: str, old: bytes) -> bytes:
        return change(old) if name.lower().endswith(suffixes) else old

    if not tarfile.is_tarfile(source):
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
            for name in old.namelist():
                new.writestr(name, content(name, old.read(name)))
        return
    with source.open("rb") as head:
        mode = f"w|{PACKINGS.get(head.read(2), '')}"
    with tarfile.open(source) as tar, tarfile.open(str(target), mode) as copy:  # type: ignore[call-overload]
        for member in tar:
            stream = tar.extractfile(member) if member.isfile() else None
            data = content(member.name, stream.read()) if stream else b""
            member.size, member.pax_headers = len(data), {}
            copy.addfile(member, io.BytesIO(data))
