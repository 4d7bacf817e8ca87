"""Finding a table's cell by its row's label and its column's heading, or by their indices."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from attobarn.analysis.note.format import write
from attobarn.analysis.note.rounding import Number, Places, cell
from attobarn.analysis.state.results import Table

MAX_LISTED = 40


class Unknown(ValueError):
    """A name, part or index that does not exist."""


@dataclass(frozen=True)
class Sheet:
    """A table as a template sees it; with `row`, one row of it."""

    table: Table
    places: Places
    row: int | None = None

    @cached_property
    def labels(self) -> list[str]:
        """Each row's first entry, as it is printed."""
        entries = (self._entry(row, 0) for row in range(len(self.table.rows)))
        return [write(e, "plain") if isinstance(e, Number) else e or "" for e in entries]

    def _entry(self, row: int, column: int) -> Number | str | None:
        entry = self.table.rows[row][column]
        if entry is None or isinstance(entry, str):
            return entry
        return cell(self.table, column, entry, self.places)

    def index(self, key: Any) -> int:
        """Of the row that `key` names; in a row, of the column."""
        what, names = ("row", self.labels) if self.row is None else ("column", self.table.columns)
        if isinstance(key, int) and -len(names) <= key < len(names):
            return key % len(names)
        wanted = key.split() if isinstance(key, str) else None
        found = [index for index, name in enumerate(names) if name.split() == wanted]
        if len(found) > 1:
            indices = ", ".join(map(str, found[:MAX_LISTED]))
            raise ValueError(f'several {what}s are called "{key}". Give an index: {indices}')
        if not found:
            shown = f'"{key}"' if isinstance(key, str) else key
            listed = ", ".join(f'"{name}"' for name in names[:MAX_LISTED])
            more = ", ..." if len(names) > MAX_LISTED else ""
            raise Unknown(
                f"there is no {what} {shown}. Give an index from 0 to {len(names) - 1}, "
                f"or one of {listed}{more}"
            )
        return found[0]

    def part(self, key: Any) -> "Sheet | Number | str":
        if self.row is None:
            return replace(self, row=self.index(key))
        if (entry := self._entry(self.row, self.index(key))) is None:
            raise Unknown("that cell is empty")
        return entry
