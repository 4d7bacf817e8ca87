"""The numbers in a file of any kind. Its first bytes say what it is, since its name may not."""

import bz2
import codecs
import errno
import gzip
import lzma
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path
from typing import IO, Any

import awkward as ak
import numpy as np
import pyarrow as pa

from attobarn.analysis.data import arrays, formats
from attobarn.analysis.data.formats.base import CHUNK_CELLS, Chunk, Table
from attobarn.analysis.data.reading.copies.matching import Block
from attobarn.analysis.data.reading.identity import firsts
from attobarn.errors import UsageError

MOST_NESTING = 4
# Of a file in no format that has a reader, this much is searched.
LOOSE_BYTES = 64 * 2**20
PIECE_BYTES = 2**21
MOST_CELLS = 64
_NUMBER = re.compile(rb"(?<![\w.])[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_DECIMAL_COMMA = re.compile(rb"(?<![\d.,])(\d+),(\d+)(?![\d.,])")
# These compress their content, and have no reader here.
_SEALED = re.compile(rb"(?s)7z\xbc\xaf|Rar!|MATLAB 5|Obj\x01|ORC[^ -~]|.{8}DUCK")
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda path: pa.input_stream(path, "zstd"),
    b"\x04\x22\x4d\x18": lambda path: pa.input_stream(path, "lz4"),
    # zlib at each of its levels, as joblib writes it.
    **dict.fromkeys((b"x\x01", b"x^", b"x\x9c", b"x\xda"), lambda p: pa.input_stream(p, "gzip")),
    **dict.fromkeys(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
        lambda path: codecs.EncodedFile(path.open("rb"), "utf-8", "utf-16", "replace"),
    ),
}


@contextmanager
def as_far_as_readable() -> Iterator[None]:
    """Readers raise errors of every kind on a damaged file, which no agent can use either."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UsageError("The disk is too full to look into an archive. Make room.") from None


def head_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(1024)


def is_sealed(path: Path) -> bool:
    return bool(_SEALED.match(head_of(path)))


def _is_packed(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", *_COMPRESSED)) or head[257:262] == b"ustar"


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    head = head_of(path)
    if head.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            yield from ((entry.filename, archive.open(entry)) for entry in archive.infolist())
    elif head[257:262] == b"ustar":
        with tarfile.open(path) as tar:
            files = (entry for entry in tar if entry.isfile())
            yield from ((e.name, stream) for e in files if (stream := tar.extractfile(e)))
    else:
        yield from (("", read(path)) for mark, read in _COMPRESSED.items() if head.startswith(mark))


def unpacked(path: Path, work: Path, depth: int = 0) -> Iterator[tuple[str, Path]]:
    """The file, or else each that is packed in it, under its name there and one at a time."""
    packed = False
    with as_far_as_readable(), tempfile.TemporaryDirectory(dir=work) as folder:
        for name, stream in _members(path) if depth < MOST_NESTING else ():
            with stream, (member := Path(folder, "member")).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            packed = True
            yield from ((inner or name, file) for inner, file in unpacked(member, work, depth + 1))
    if not packed:
        yield "", path


def as_numbers(name: str, values: ak.Array) -> Block:
    """A column as flat ones. Of a list, these are the first two entries and the last."""
    if values.ndim > 1:
        counts, entries = arrays.unlisted(values)
        ends = np.cumsum(counts)
        places = {"0": (ends - counts, 1), "1": (ends - counts + 1, 2), "-1": (ends - 1, 3)}
        return {
            f"{inner}[{key}]": np.append(flat, np.nan)[np.where(counts >= least, place, -1)]
            for inner, flat in as_numbers(name, entries).items()
            for key, (place, least) in places.items()
        }
    if values.fields:
        return {
            k: v for f in values.fields for k, v in as_numbers(f"{name}.{f}", values[f]).items()
        }
    if arrays.kind(values) not in ("int", "float"):
        return {}
    return {name: np.ma.filled(ak.to_numpy(values).astype(np.float64), np.nan)}


def numbers(chunk: Chunk, columns: Iterable[str]) -> Block:
    return {k: v for c in columns for k, v in as_numbers(c.casefold(), chunk[c]).items()}


def tables(path: Path, tree: str | None = None) -> Iterator[Table]:
    """The file's tables. One that cannot be opened hides no other."""
    head, trees = head_of(path), [tree]
    if head.startswith(b"root") and not tree:
        import uproot  # noqa: PLC0415

        with as_far_as_readable(), path.open("rb") as stream, uproot.open(stream) as file:
            kinds = file.classnames(cycle=False)
            trees = [key for key, kind in kinds.items() if re.search("Tree|Ntuple|NTuple", kind)]
    suffix = (
        ".lhe" if b"<LesHouchesEvents" in head else ".csv"
    )  # Any other is known by its content.
    for key in trees:
        with as_far_as_readable():
            if table := formats.open_table(suffix, path, key):
                yield table


def _stored(name: str, array: Any) -> Iterator[Block]:
    """The rows of an array that lies on disk."""
    step = max(CHUNK_CELLS * len(array) // max(array.size, 1), 1)
    for start in range(0, len(array), step):
        rows = np.asarray(array[start : start + step])
        if rows.dtype.names:
            fields = (f for f in rows.dtype.names if rows.dtype[f].base.kind in "iuf")
            yield {k: v for f in fields for k, v in as_numbers(f, ak.Array(1.0 * rows[f])).items()}
        elif rows.dtype.kind in "iuf":
            wide = rows[0].size > MOST_CELLS
            table = rows.reshape(-1 if wide else len(rows), 1 if wide else rows[0].size)
            yield {f"{name}{n}": column.astype(np.float64) for n, column in enumerate(table.T)}


def _datasets(path: Path) -> Iterator[Block]:
    import h5py  # noqa: PLC0415

    with h5py.File(path, locking=False) as file:
        keys: list[str] = []
        file.visit(keys.append)
        for key in keys:
            if isinstance(file[key], h5py.Dataset) and file[key].shape:
                yield from _stored(key, file[key])


def _relations(path: Path) -> Iterator[Block]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        for (name,) in [*database.execute("select name from sqlite_master where type = 'table'")]:
            table = database.execute('select * from "{}"'.format(name.replace('"', '""')))
            while rows := table.fetchmany(CHUNK_CELLS // len(table.description)):
                cells = [[c if isinstance(c, int | float) else np.nan for c in row] for row in rows]
                yield {str(n): column for n, column in enumerate(np.array(cells, float).T)}


def _floats(piece: bytes) -> Block:
    """A column for each way to cut the bytes into numbers, with those of a likely size."""
    found = {}
    for order, size in product("<>", (4, 8)):
        for start in range(min(size, len(piece))):
            stored = np.frombuffer(piece, f"{order}f{size}", (len(piece) - start) // size, start)
            with np.errstate(all="ignore"):
                likely = stored[(np.abs(stored) > 1e-6) & (np.abs(stored) < 1e9)].astype("f4")
            # A format's own bytes recur, which would make any match look like chance.
            found[f"{order}{size}+{start}"] = likely[firsts(likely.view(np.uint32))]
    longest = max(map(len, found.values()))
    return {k: np.append(v, np.full(longest - len(v), np.nan)) for k, v in found.items()}


def _spelt(text: bytes) -> Iterator[Block]:
    """The numbers on each line."""
    by_width: dict[int, list[bytes]] = {}
    for line in filter(None, map(_NUMBER.findall, text.splitlines())):
        by_width.setdefault(len(line) if len(line) <= MOST_CELLS else 1, []).extend(line)
    for width, cells in by_width.items():
        yield from _stored("", np.array(list(map(float, cells))).reshape(-1, width))


def loose(path: Path) -> Iterator[Block]:
    """All that may be a number, in a text or in other bytes, as in a pickle."""
    with path.open("rb") as stream:
        while stream.tell() < LOOSE_BYTES and (piece := stream.read(PIECE_BYTES)):
            if b"\0" in piece:
                yield _floats(piece)
            yield from _spelt(text := piece.replace(b"\0", b""))
            if (pointed := _DECIMAL_COMMA.sub(rb"\1.\2", text)) != text:
                yield from _spelt(pointed)


def blocks(
    path: Path,
    read: Callable[[Table], Iterator[Block]],
    tree: str | None = None,
    cut_short: Callable[[], object] = lambda: None,
) -> Iterator[Block]:
    """All numbers of an unpacked file, unless it calls `cut_short`. `read` gives a table's."""
    head, whole = head_of(path), False
    with as_far_as_readable():
        if head.startswith(b"\x93NUMPY"):
            yield from _stored("", np.load(path, mmap_mode="r"))
            return
        if head.startswith(b"SQLite format"):  # Its texts and blobs are searched below.
            yield from _relations(path)
        if head.startswith(b"ARROW1"):
            file = pa.ipc.open_file(pa.memory_map(str(path)))
            for batch in map(file.get_batch, range(file.num_record_batches)):
                for start in range(0, len(batch), step := CHUNK_CELLS // batch.num_columns):
                    yield as_numbers("", ak.from_arrow(batch.slice(start, step)))
            return
    for table in tables(path, tree):
        with as_far_as_readable():
            found = False
            for block in read(table):
                found = found or bool(block)
                yield block
            # What an HDF5 file holds beside its table may be a table to whoever wrote it.
            whole = found and not (table.has_more and head.startswith(b"\x89HDF"))
    if whole or head[:4] in (b"root", b"PAR1"):
        return
    with as_far_as_readable():
        if head.startswith(b"\x89HDF"):
            yield from _datasets(path)
            return
        # What is packed still was packed too deep.
        if path.stat().st_size > LOOSE_BYTES or _is_packed(head):
            cut_short()
        yield from loose(path)
