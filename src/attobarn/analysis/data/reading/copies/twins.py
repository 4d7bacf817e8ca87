"""Two files of one sample that hold the same rows, in whatever order and format."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from attobarn.analysis.data import parallel
from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading.identity import mix, words
from attobarn.errors import UsageError

# Files with fewer cells may be equal by chance.
FEWEST_CELLS = 8
END_BYTES = 2**16


def ends(path: Path) -> int:
    """What a file shares with its exact copies, and with few others. It is quick to read."""
    with path.open("rb") as stream:
        size, first = path.stat().st_size, stream.read(END_BYTES)
        stream.seek(max(0, size - END_BYTES))
        return hash((size, first, stream.read()))


def _digest(table: Table) -> int | None:
    columns, rows, total = sorted(table.content(), key=str.casefold), 0, 0
    with suppress(Exception):  # The passes that need the file say what is wrong with it.
        for chunk in table.chunks(columns):
            hashes = np.zeros(chunk.size, dtype=np.uint64)
            for column in columns:
                hashes = mix(hashes ^ words(chunk[column]))
            rows, total = rows + chunk.size, (total + int(hashes.sum())) % 2**64
        return total if rows * len(columns) >= FEWEST_CELLS else None
    return None


def refuse(tables: Mapping[str, Table], marks: Mapping[str, object], processes: int) -> None:
    """Only files with the same columns and the same one of the `marks` are read."""
    keys = {
        file: (frozenset(map(str.casefold, table.content())), marks.get(file))
        for file, table in tables.items()
    }
    alike = Counter(keys.values())
    suspects = [file for file in tables if alike[keys[file]] > 1]
    first: dict[object, str] = {}
    for file, digest in parallel.each(lambda file: _digest(tables[file]), suspects, processes):
        if digest is not None and (twin := first.setdefault((keys[file], digest), file)) != file:
            raise UsageError(
                f"{twin} and {file} hold the same events, which would be counted twice. Remove "
                "one, or name the files so that it is left out."
            )
