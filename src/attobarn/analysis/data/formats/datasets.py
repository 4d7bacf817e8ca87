"""Reading and growing the datasets of an HDF5 file."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any

import awkward as ak
import h5py
import numpy as np
from numpy.typing import NDArray

NAME_ATTRIBUTES = ("properties", "columns")
BLOCK_BYTES = 2**16


def open_file(path: Path, mode: str = "r") -> Any:
    # Cluster file systems often have no locks. Rows are read in order, so a cache gains little.
    return h5py.File(path, mode, locking=False, rdcc_nbytes=2**18)


def labels(dataset: Any) -> tuple[str, list[str]] | None:
    """The attribute that names the columns of a two-dimensional dataset, and those names."""
    for key in (*NAME_ATTRIBUTES, PurePosixPath(dataset.name).name):
        names = np.asarray(dataset.attrs.get(key, ()))
        if dataset.ndim == 2 and names.shape == dataset.shape[1:] and names.dtype.kind in "OSU":
            texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
            return (key, texts) if len(set(texts)) == len(texts) else None
    return None


def decode(values: NDArray[Any]) -> ak.Array:
    if h5py.check_string_dtype(values.dtype):
        return ak.Array([cell.decode(errors="replace") for cell in values])
    if values.dtype.kind == "O":
        return ak.unflatten(decode(np.concatenate(list(values))), list(map(len, values)))
    native = np.promote_types(values.dtype, "f4") if values.dtype.kind == "f" else values.dtype
    return ak.from_numpy(np.ascontiguousarray(values, native.newbyteorder("=")), regulararray=True)


def create(file: Any, key: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    """An empty dataset to append rows of this shape to."""
    rows = max(1, BLOCK_BYTES // (dtype.itemsize * int(np.prod(shape))))
    layout = {"maxshape": (None, *shape), "chunks": (rows, *shape)}
    return file.create_dataset(
        key, (0, *shape), dtype, compression="gzip", compression_opts=1, shuffle=True, **layout
    )


def copy_rest(source: Any, target: Any, table: Collection[str]) -> None:
    """Copy each attribute and dataset that the target lacks, but for the table's own datasets."""

    def copy(key: str, item: Any) -> None:
        if isinstance(item, h5py.Group):
            target.require_group(key)
        elif key not in target and key not in table:
            source.copy(item, target, key)
        for name in item.attrs if key in target else ():
            if name not in target[key].attrs:
                target[key].attrs[name] = item.attrs[name]

    copy("/", source)
    source.visititems(copy)


def append(dataset: Any, rows: NDArray[Any]) -> None:
    start = len(dataset)
    dataset.resize(start + len(rows), axis=0)
    # Assignment would take lists that happen to be equally long for one more axis.
    dataset.write_direct(np.ascontiguousarray(rows), dest_sel=np.s_[start:])
