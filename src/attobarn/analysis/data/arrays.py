"""Small questions about a column of an awkward array, flat or jagged."""

import re
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.errors import UsageError

type Mask = NDArray[np.bool_]
type Floats = NDArray[np.float64]


def _is_text(kind: ak.types.Type) -> bool:
    return kind.parameter("__array__") in ("string", "bytestring")


def kind(values: Any) -> str:
    """What lies innermost: "bool", "int", "float", "text" or "other"."""
    if not isinstance(values, ak.Array):
        letter = np.asarray(values).dtype.kind
    else:
        inner = values.type.content
        while isinstance(getattr(inner, "content", None), ak.types.Type) and not _is_text(inner):
            inner = inner.content
        if _is_text(inner):
            return "text" if inner.parameter("__array__") == "string" else "other"
        letter = np.dtype(getattr(inner, "primitive", object)).kind
    return {"b": "bool", "i": "int", "u": "int", "f": "float", "U": "text"}.get(letter, "other")


def per_row(flags: Any) -> Mask:
    """Whether any flag of each row is set. A flag that is itself missing counts as set."""
    if not isinstance(flags, ak.Array):
        return np.asarray(flags, dtype=bool)
    if (flat := plain(flags)) is not None:
        return flat.astype(bool)
    while flags.ndim > 1:
        flags = ak.any(ak.fill_none(flags, True, axis=-1), axis=-1)
    return np.asarray(ak.to_numpy(ak.fill_none(flags, True)), dtype=bool)


def plain(values: ak.Array) -> NDArray[Any] | None:
    """The column as a numpy array, if it is stored as one number for each row."""
    layout = values.layout
    layout = layout.content if isinstance(layout, ak.contents.UnmaskedArray) else layout
    return np.asarray(layout.data) if layout.is_numpy and layout.data.ndim == 1 else None


def unlisted(lists: ak.Array) -> tuple[NDArray[np.int64], ak.Array]:
    """Each row's number of entries, and all those entries in a row. A missing list has none."""
    layout = lists.layout
    if isinstance(layout, ak.contents.ListOffsetArray):
        # The general way costs milliseconds, and a file may have a thousand such columns.
        offsets = np.asarray(layout.offsets, dtype=np.int64)
        return np.diff(offsets), ak.Array(layout.content[offsets[0] : offsets[-1]])
    lists = ak.fill_none(ak.from_regular(lists, axis=1), [], axis=0)
    return ak.to_numpy(ak.num(lists, axis=1)), ak.flatten(lists, axis=1)


def missing(values: ak.Array) -> Mask:
    """The rows that hold a NaN or lack a value."""
    if (numbers := plain(values)) is not None:
        return np.isnan(numbers) if numbers.dtype.kind == "f" else np.zeros(len(numbers), bool)
    layout = values.layout
    if layout.is_option:
        rows = np.array(layout.mask_as_bool(valid_when=False), dtype=bool)
        rows[~rows] = missing(ak.Array(layout.project()))
        return rows
    rows = np.zeros(len(values), dtype=bool)
    if values.ndim > 1 and isinstance(layout, ak.contents.ListOffsetArray):
        counts, entries = unlisted(values)
        rows[np.cumsum(counts).searchsorted(np.flatnonzero(missing(entries)), "right")] = True
        return rows
    for axis in range(values.ndim):
        rows |= per_row(ak.is_none(values, axis=axis))
    return rows | per_row(np.isnan(values)) if kind(values) == "float" else rows


def as_flags(values: Any) -> Any:
    """True and false as pandas and spreadsheets write them. Any other value comes back as it is."""
    if not (isinstance(values, ak.Array) and kind(values) == "text"):
        return values
    words = ak.str.lower(values)
    known = (words == "true") | (words == "false") | (words == "")
    return words == "true" if ak.all(known) else values


def not_numbers(name: str, values: Any, start: int = 0) -> UsageError:
    """The error for text where numbers are needed, in rows that have `start` others before them.

    The cell to blame may be a hidden event's, so it is described and never quoted.
    """
    where = ""
    if isinstance(values, ak.Array) and kind(values) == "text" and values.ndim == 1:
        for row, cell in enumerate(values.to_list(), start + 1):
            if cell and not _is_number(cell):
                what = "digits among other signs" if re.search(r"\d", cell) else "a word"
                where = f": row {row} of the table has {what}"
                break
    return UsageError(
        f"{name} holds something other than numbers{where}. Write plain numbers, with no "
        "units or thousands separators, and leave a cell empty where its value is missing."
    )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return text.isascii() and "_" not in text
