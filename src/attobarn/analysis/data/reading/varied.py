"""Input files with their numbers changed a little, inside the tools image.

Each change keeps what code may rely on: types, whole numbers, signs, ranges and bin edges.
"""

import errno
import inspect
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays, formats
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk
from attobarn.analysis.data.messages import ARRAYS, WORK, Change, Changes
from attobarn.analysis.data.reading.books.weights import spelt
from attobarn.analysis.data.reading.bootstrap import write_replica
from attobarn.analysis.data.reading.expressions import columns_read
from attobarn.analysis.data.reading.serving import serve


def _scaled(values: Any, name: str) -> Any:
    """Smaller by 0.2% to 0.5%, by a factor of its own for each name. Whole numbers may be codes."""
    factor = 0.995 + 0.003 * zlib.crc32(name.encode()) / 2**32
    return np.where(values == np.floor(values), values, values * factor)


def _raised(counts: Any, name: str) -> Any:
    """Filled bins go up by about their Poisson error, and whole counts stay whole.

    Each name has shares of its own, or the ratio of two histograms would stand still.
    """
    share = np.random.default_rng(zlib.crc32(name.encode())).uniform(0.1, 1, counts.shape)
    if np.array_equal(counts, np.floor(counts), equal_nan=True):
        return counts + np.ceil(share * np.sqrt(np.maximum(counts, 0)))
    return counts * (1 + 0.05 * share)


def _write_table(change: Change, path: Path, target: Path) -> None:
    source = change.source
    if (table := formats.open_table(source.name, path, source.tree)) is None:
        return
    table.hiding, columns = False, table.select(None)
    twice = {column for name in change.doubled for column in columns_read(spelt(name), {}, table)}

    def rows() -> Iterator[tuple[Chunk, Mask]]:
        for chunk in table.chunks(columns):
            for name in twice:
                chunk.replaced[name] = chunk[name] * 2
            for name in columns if change.values else ():
                if arrays.kind(chunk[name]) == "float":
                    chunk.replaced[name] = ak.Array(_scaled(chunk[name], name))
            last = change.rows or chunk.start + chunk.size
            yield chunk, np.arange(chunk.size) < last - chunk.start
            if change.rows and chunk.start + chunk.size >= last:
                return

    target.parent.mkdir()
    table.write(target, columns, rows())


def _write_arrays(path: Path, target: Path) -> None:
    def changed(values: Any, name: str) -> Any:
        if values.dtype.kind in "iu" or (values.dtype.kind == "f" and "edge" not in name.lower()):
            whole = np.all(values == np.floor(values))
            return (_raised if whole else _scaled)(values, name).astype(values.dtype)
        return values

    stored = np.load(path)
    target.parent.mkdir()
    with target.open("wb") as stream:
        if isinstance(stored, np.ndarray):
            np.save(stream, changed(stored, target.name))
        else:
            with stored:
                np.savez(stream, **{name: changed(stored[name], name) for name in stored.files})


def _raised_histogram(old: Any, path: str) -> Any:
    """Made anew, since uproot cannot write the histograms of ROOT 5 as it has read them."""
    from uproot.writing import identify  # noqa: PLC0415

    def axis(name: str) -> Any:
        given = old.member(name)
        members = ("fName", "fTitle", "fNbins", "fXmin", "fXmax")
        edges = np.asarray(given.member("fXbins"))
        return identify.to_TAxis(
            *map(given.member, members), edges, fLabels=given.member("fLabels")
        )

    make = getattr(identify, f"to_{old.classname[:3]}x")
    wanted = inspect.signature(make).parameters
    sums = {name: old.member(name) for name in wanted if name.startswith(("fTsum", "fEntries"))}
    counts = old.values(flow=True).T.ravel()
    return make(
        fName=None,
        fTitle=old.member("fTitle"),
        data=_raised(counts, path).astype(counts.dtype),
        fSumw2=np.asarray(old.member("fSumw2")),
        **sums,
        **{name: axis(name) for name in ("fXaxis", "fYaxis", "fZaxis")},
    )


def _write_histograms(path: Path, target: Path) -> None:
    """They replace their namesakes in a copy of the file."""
    import uproot  # noqa: PLC0415

    with path.open("rb") as stream, uproot.open(stream) as file:
        classes = file.classnames(cycle=False)
        names = [name for name, kind in classes.items() if re.fullmatch("TH[123][CSIFD]", kind)]
        if not names:
            return
        target.parent.mkdir()
        shutil.copyfile(path, target)
        with target.open("r+b") as written, uproot.update(written) as copy:
            for name in names:
                del copy[name]
            copy.update({name: _raised_histogram(file[name], name) for name in names})


def write_varied(change: Change, path: Path, target: Path) -> None:
    """Make each change that can be made, and leave no file if none can."""
    source, steps = change.source, list[Callable[[Path, Path], None]]()
    if change.replica:
        steps.append(lambda old, new: write_replica(source, old, new, change.replica))
    if change.values and source.name.lower().endswith(ARRAYS):
        steps.append(_write_arrays)
    elif change.values or change.doubled or change.rows:
        steps.append(partial(_write_table, change))
    if change.histograms:
        steps.append(_write_histograms)
    target.parent.mkdir()
    for step in steps:
        new = target.parent / "new" / target.name
        try:
            step(target if target.exists() else path, new)
        except Exception as error:  # The analysis' code writes skims, which may hold anything.
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
        else:
            if new.exists():
                new.replace(target)
        shutil.rmtree(new.parent, ignore_errors=True)


def write_all(job: Changes, root: Path) -> None:
    for number, (path, change) in enumerate(job.files.items()):
        write_varied(change, root / path, root / WORK / str(number) / change.source.name)


if __name__ == "__main__":
    serve(Changes, write_all)
