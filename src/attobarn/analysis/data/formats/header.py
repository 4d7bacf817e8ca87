"""Finding the separator and the header of a text table, below any title or comments."""

import csv
import re
import statistics
from dataclasses import dataclass

from attobarn.errors import UsageError

SAMPLE_LINES = 500
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    end: int  # The offset in bytes of the line below it.


def find_header(head: bytes) -> Header:
    """The header among a file's first lines."""
    raw = head.splitlines(keepends=True)[:SAMPLE_LINES]
    try:
        lines = [line.decode("utf-8-sig").strip("\r\n") for line in raw]
    except UnicodeDecodeError:
        raise UsageError("it is not UTF-8 text. Save it as UTF-8.") from None
    content = [i for i, line in enumerate(lines) if line.strip(' \t,;"')[:1] not in ("", "#")]
    if not content:
        raise UsageError("it is empty. A table needs at least a line of column names.")

    # The comma comes last, since the other two separators allow commas inside numbers.
    for separator in "\t;,":
        rows = {i: _cells(lines[i], separator) for i in content}
        width = statistics.mode(len(rows[i]) for i in reversed(content))
        if width > 1:
            break

    candidates: list[int] = []
    for index, cells in rows.items():
        filled = [cell for cell in cells if cell]
        if len(cells) == width and not any(map(_NUMBER.fullmatch, filled)):
            candidates.append(index)
        elif len(cells) == width and (2 * len(filled) > width or _NUMBER.fullmatch(cells[0])):
            break
    else:
        candidates = candidates[:1] if len(candidates) > 2 else candidates
    if not candidates and index > 0 and lines[index - 1].startswith("#"):
        # numpy.savetxt writes the names as a comment.
        rows[index - 1] = _cells(lines[index - 1].lstrip("# "), separator)
        if len(rows[index - 1]) == width and not any(map(_NUMBER.fullmatch, rows[index - 1])):
            candidates = [index - 1]
    if not candidates:
        raise UsageError(
            f"line {index + 1} has {width} cell(s), and no line above it names as many columns. "
            "Add a header, and separate the cells of every line by commas."
        )
    best = max(candidates, key=lambda i: (len(set(rows[i]) - {""}), i))
    return Header(separator, rows[best], sum(map(len, raw[: best + 1])))


def _cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]
