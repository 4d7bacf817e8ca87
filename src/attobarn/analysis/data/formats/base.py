"""What every format offers: chunks of rows to read, and a way to write a selection of them."""

import fnmatch
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import awkward as ak

from attobarn.analysis.data.arrays import Mask
from attobarn.errors import UsageError
from attobarn.files import suggest

# About this many values are in memory at once; a list counts as LIST_CELLS of them.
CHUNK_CELLS = 4_000_000
LIST_CELLS = 8
MAX_CHUNK_ROWS = 500_000
# As a TTree, and as an RNTuple.
XAOD_TREES = ("CollectionTree", "EventData")


def chunk_rows(flat: int, lists: int) -> int:
    return max(1, min(MAX_CHUNK_ROWS, CHUNK_CELLS // max(1, flat + LIST_CELLS * lists)))


class NoColumnError(UsageError):
    name = ""


@dataclass
class Chunk:
    """Some rows of a table. Columns are read and decoded when first asked for."""

    size: int
    stored: Callable[[str], Any]
    decode: Callable[[Any], ak.Array] = field(default=lambda stored: stored)
    rows: Any = None  # The rows as stored, in a format that does not store columns.
    start: int = 0  # The number of rows before it.
    replaced: dict[str, ak.Array] = field(default_factory=dict)
    _decoded: dict[str, ak.Array] = field(default_factory=dict)

    def __getitem__(self, column: str) -> ak.Array:
        if column in self.replaced:
            return self.replaced[column]
        if column not in self._decoded:
            self._decoded[column] = self.decode(self.stored(column))
        return self._decoded[column]


class Table(ABC):
    """The events of one file. No file stays open between calls."""

    columns: list[str]
    tree: str | None = None
    # False where a column has no type of its own, and may look whole in one chunk only.
    typed = True
    # Whether the file holds something beside this table, which a view may leave out.
    has_more = False
    # Whether it is the file's table where no `tree:` names one.
    is_usual = True
    # False if the view only narrows the file, so that a header may go into it.
    hiding = True
    # Whether the events are observed. Anything beside them may then tell of another sample's.
    observed = False
    # The columns that can be copied but not read, and what can be neither.
    opaque: Collection[str] = ()
    left_out: Sequence[str] = ()
    # How many CPUs may work on this one file.
    threads = 1
    # For some other trees of the file, what marks the rows that a copy keeps of them.
    cuts: Mapping[str, Callable[["Table"], Iterable[tuple[Chunk, Mask]]]] = {}

    @property
    def keeps_all(self) -> bool:
        """Whether a copy has all that lies beside the table."""
        return not (self.hiding or self.observed)

    def is_chosen_by(self, tree: str | None) -> bool:
        """Whether this is the file's table in a sample with this `tree:`."""
        if tree is None:
            return self.is_usual
        return self.tree is None or self.tree.strip("/") == tree.strip("/")

    def chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        """All rows in order. Only the columns named may be asked for."""
        start = 0
        for chunk in self._chunks(columns):
            chunk.start, start = start, start + chunk.size
            yield chunk

    @abstractmethod
    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]: ...

    def without_rows(self, columns: Collection[str]) -> dict[str, ak.Array]:
        """These columns with no values, where the format stores their types."""
        return {}

    @abstractmethod
    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        """Write the marked rows in the table's format. See `keeps_all` for the rest."""

    def content(self) -> list[str]:
        """The columns that stand for a row which has no event number."""
        return self.columns

    def scalars(self, columns: list[str]) -> list[str]:
        """Those that may hold one number or text for each row, which no list's length follows."""
        return columns

    def members(self, name: str) -> list[str]:
        """The columns of an object of this name."""
        return []

    def unread_entries(self, columns: Collection[str]) -> dict[str, list[bytes]]:
        """The first entries of these opaque columns, as they are stored."""
        return {}

    def written_with(self, columns: set[str]) -> set[str]:
        """These columns, and those that would bring one of them into a view."""
        return columns

    def writable(self, columns: list[str]) -> list[str]:
        """These columns and those they cannot do without; UsageError if one cannot be written."""
        return columns

    def find(self, name: str, others: Iterable[str] = ()) -> str:
        """The column of this name, or else the only one that differs from it in case alone."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        if len(alike) != 1:
            error = NoColumnError(
                f"there is no column {name!r}{suggest(name, [*self.columns, *others])}"
            )
            error.name = name
            raise error
        return alike[0]

    def select(self, patterns: list[str] | None) -> list[str]:
        """The columns that `columns:` names, in the file's order."""
        chosen = set(self.columns if patterns is None else ())
        for pattern in patterns or ():
            wild = "*" in pattern and (
                fnmatch.filter(self.columns, pattern)
                or fnmatch.filter(self.columns, pattern.replace(".", ":", 1))
            )
            within = pattern not in self.columns and self.members(pattern)
            chosen.update(wild or within or [self.find(pattern)])
        return self.writable([column for column in self.columns if column in chosen])


def usual_tree(trees: list[str]) -> str | None:
    """The only one, or the one called Events, or an xAOD's."""
    likely = [key for key in trees if len(trees) == 1 or key.lower() == "events"]
    likely = likely or [key for key in trees if key in XAOD_TREES]
    return likely[0] if len(likely) == 1 else None


def choose_tree(trees: list[str], named: str | None) -> str:
    """The table that `tree:` names, or else the usual one."""
    if named is None:
        if (usual := usual_tree(trees)) is None:
            raise UsageError(f"it holds the trees {', '.join(trees)}. Name one with `tree:`.")
        return usual
    if named not in trees:
        raise UsageError(f"there is no tree {named!r}{suggest(named, trees)}")
    return named


def refuse_unwritable(types: dict[str, str]) -> None:
    if types:
        listed = ", ".join(f"{name} ({kind})" for name, kind in types.items())
        raise UsageError(
            f"these columns cannot be written to a view: {listed}. "
            "List the ones that the analysis needs under `columns:`."
        )


def rebatch(pieces: Iterable[Any], rows: int, join: Callable[[list[Any]], Any]) -> Iterator[Any]:
    """The same rows in batches of one size.

    Written as they came, the sizes of baskets or row groups would tell how many rows each lost.
    """
    waiting: list[Any] = []
    count = 0
    for piece in pieces:
        while len(piece):
            head, piece = piece[: rows - count], piece[rows - count :]
            waiting.append(head)
            count += len(head)
            if count == rows:
                yield join(waiting)
                waiting, count = [], 0
    if waiting:
        yield join(waiting)
