"""Opening a ROOT file, and adding records to a new one. All that needs uproot's insides."""

import functools
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import uproot
from uproot.source.chunk import Chunk, Source

# An object's class, name and title.
type Names = tuple[str, str, str]

# A file's header ends with an identifier that no other file has.
HEADER_BYTES = 100
# That of a key with 64-bit addresses, before its class, name and title.
KEY_BYTES = 34
# The classes of a plain tree, which uproot can describe.
TREE_CLASSES = {
    "TTree": uproot.models.TTree.Model_TTree_v20,
    "TBranch": uproot.models.TBranch.Model_TBranch_v13,
    **{f"TLeaf{k}": getattr(uproot.models.TLeaf, f"Model_TLeaf{k}_v1") for k in "BSILFDCO"},
}

# Compressing takes most of a view's time, and libdeflate is a faster library for zlib's format.
if find_spec("deflate"):
    # uproot reads with this class, from which its ZLIB, that writes, inherits.
    uproot.compression._DecompressZLIB.library = "deflate"


class _Reopening(Source):  # type: ignore[misc]
    """Opens its file whenever that is needed. Threads and forks may share it."""

    closed = False

    def __init__(self, file_path: str, **options: object) -> None:
        super().__init__()
        self.descriptor: int | None = None
        self.lock = threading.RLock()
        self._file_path, self._num_bytes = file_path, Path(file_path).stat().st_size

    def chunk(self, start: int, stop: int) -> Any:
        with self.lock:
            if self.descriptor is None:
                self.descriptor = os.open(self._file_path, os.O_RDONLY)
            data = os.pread(self.descriptor, stop - start, start)
        return Chunk(self, start, stop, uproot.source.futures.TrivialFuture(data))

    def chunks(self, ranges: list[tuple[int, int]], notifications: queue.Queue[Any]) -> list[Any]:
        chunks = [self.chunk(start, stop) for start, stop in ranges]
        for chunk in chunks:
            notifications.put(chunk)
        return chunks

    def __exit__(self, *failure: object) -> None:
        with self.lock:
            if self.descriptor is not None:
                os.close(self.descriptor)
            self.descriptor = None

    __del__ = __exit__


@functools.lru_cache(maxsize=1)
def _parsed(path: Path, version: object) -> Any:
    # Given a text, uproot would read a colon in it as the start of an object's path.
    return uproot.open({path: None}, handler=_Reopening, array_cache=None, object_cache=2)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's top directory. The last one is remembered: a wide tree takes a second to parse."""
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        version = stream.read(HEADER_BYTES), status.st_size, status.st_mtime_ns
    file = _parsed(path.absolute(), version)
    try:
        yield file
    finally:
        file.file.source.close()


def contents(directory: Any, folder: str = "") -> Iterator[tuple[str, Any]]:
    """The key of each object's highest cycle, with its folder. Its own name may hold a slash."""
    keys = {key.fName: key for key in sorted(directory._keys, key=lambda key: key.fCycle)}
    for name, key in keys.items():
        yield folder, key
        if key.fClassName.startswith("TDirectory"):
            yield from contents(key.get(), f"{folder}{name}/")


def fields_of(ntuple: Any) -> list[Any]:
    """An RNTuple's top fields. Left alone, uproot searches all fields for the members of each."""
    below: dict[int, list[Any]] = {}
    for number, field in reversed(list(enumerate(ntuple.all_fields))):
        field._fields = below.pop(number, [])
        if (parent := field.record.parent_field_id) != number:
            below.setdefault(parent, [])[:0] = field.fields if field.is_anonymous else [field]
    return list(ntuple.fields)


def text(value: str) -> bytes:
    """As ROOT stores a string."""
    return bytes(uproot.serialization.string(value))


class Output:
    """A file that is being written. uproot keeps its directories and its list of free space."""

    def __init__(self, file: Any, source: Any) -> None:
        self.file, self.source = file, source
        self.sink, self.parts = file.file.sink, file.file._cascading
        self.described = False

    def directory(self, path: str) -> Any:
        return self.file.mkdir(path.rstrip("/")) if path else self.file

    def reserve(self, size: int) -> int:
        """The address of so many bytes, which `sink.write` must then fill."""
        return int(self.parts.freesegments.allocate(size))

    def add(self, folder: str, names: Names, data: bytes, size: int, *, big: bool) -> None:
        """Store an object that is `size` bytes long once `data` is unpacked."""
        self.directory(folder)._cascading.add_object(self.sink, *names, data, size, big=big)

    def copy(self, folder: str, key: Any) -> None:
        """Copy an object unread. Its pointers count from its key, which so keeps its length."""
        start = key.data_cursor.index
        data = self.source.file.source.chunk(start, start + key.data_compressed_bytes).raw_data
        names, size = (key.fClassName, key.fName, key.fTitle), key.data_uncompressed_bytes
        self.add(folder, names, data.tobytes(), size, big=key.fVersion > 1000)
        self.describe_classes()

    def describe_trees(self) -> None:
        models = TREE_CLASSES.values()
        raw = dict.fromkeys(each for model in models for each in model.class_rawstreamers)
        streamers = [uproot.writing._cascade.RawStreamerInfo(*each) for each in raw]
        self.parts.streamers.update_streamers(self.sink, streamers)

    def describe_classes(self) -> None:
        """Copy the source's descriptions of its classes, by which programs read their objects."""
        if not self.described:
            self.described, known = True, self.source.file.streamers
            streamers = [each for versions in known.values() for each in versions.values()]
            self.parts.streamers.update_streamers(self.sink, streamers)


@contextmanager
def created(target: Path, source: Any) -> Iterator[Output]:
    """A new file for objects of the open file `source`."""
    with target.open("w+b") as stream, uproot.recreate(stream) as file:
        yield Output(file, source)
