"""Les Houches event files, plain or gzipped. Columns have the names that pylhe gives them.

pylhe itself is not the reader: it ends at a parse error with only a warning, and rounds what it
writes.
"""

import gzip
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import awkward as ak
import numpy as np

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.errors import UsageError

EVENT = ("nparticles", "pid", "weight", "scale", "aqed", "aqcd")
PARTICLE = ("id", "status", "mother1", "mother2", "color1", "color2")
MOMENTUM = ("px", "py", "pz", "e", "m", "lifetime", "spin")
WHOLE = {*EVENT[:2], *PARTICLE}
CHUNK_CHARACTERS = 2 * 2**20
MAX_HEADER_LINES = 500_000
END = "</LesHouchesEvents>"

_INIT = re.compile(r"^\s*<init(?:\s[^>]*)?>(.*?)</init>", re.DOTALL | re.MULTILINE)
_WEIGHT_NAMES = re.compile(r"<initrwgt>.*?</initrwgt>", re.DOTALL)
_WEIGHTS = re.compile(r"<(rwgt|weights)>.*?</\1>", re.DOTALL)
_OPENING = re.compile(r"<event(\s[^>]*)?>")


def load(name: str, path: Path, tree: str | None) -> Table | None:
    table = LheTable(path, compressed=name.lower().endswith(".gz"))
    return None if table.grouped else table


def refuse_fewer(table: Table, columns: list[str]) -> list[str]:
    if columns != table.columns:
        raise UsageError("a Les Houches event cannot do without any column. Remove `columns:`.")
    return columns


@dataclass
class _Event:
    opening: str
    info: list[str]
    particles: list[list[str]]
    rest: str


def _parse(lines: list[str], number: int) -> _Event:
    rows = [line for line in lines[1:] if line.strip()]
    info = rows[0].split() if rows else []
    count = int(info[0]) if info and info[0].isdecimal() else -1
    particles = [row.split() for row in rows[1 : 1 + count]]
    rest = rows[1 + count :]
    if (
        (len(info), len(particles)) != (len(EVENT), count)
        or any(len(particle) != len(PARTICLE + MOMENTUM) for particle in particles)
        or (rest and re.fullmatch(r"\s*(-?\d+\s+){6}(\S+\s+){7}", rest[0]))
    ):
        raise UsageError(
            f"the event at line {number} is not a line of 6 numbers and then, for each particle "
            "that it counts, a line of 13. Correct or remove it."
        )
    return _Event(lines[0], info, particles, "".join(rest))


def _column(events: list[_Event], name: str) -> ak.Array:
    if name in EVENT:
        index = EVENT.index(name)
        cells = [event.info[index] for event in events]
    else:
        index = (PARTICLE + MOMENTUM).index(name)
        cells = [particle[index] for event in events for particle in event.particles]
    # Fortran may write an exponent with a D.
    numbers = " ".join(cells).upper().replace("D", "E").split()
    values = np.array(numbers, dtype=np.int64 if name in WHOLE else np.float64)
    if name in EVENT:
        return ak.Array(values)
    return ak.unflatten(values, [len(event.particles) for event in events])


def _replace(events: list[_Event], name: str, values: ak.Array) -> None:
    names = EVENT if name in EVENT else PARTICLE + MOMENTUM
    rows = [row for e in events for row in ([e.info] if name in EVENT else e.particles)]
    index = names.index(name)
    for row, value in zip(rows, ak.to_numpy(ak.flatten(values, axis=None)).tolist(), strict=True):
        row[index] = repr(value)


class LheTable(Table):
    columns = [*EVENT, *PARTICLE, *MOMENTUM]
    has_more = True

    def __init__(self, path: Path, *, compressed: bool) -> None:
        self.path, self.compressed = path, compressed
        with self._open(path, "r") as stream:
            self.header_lines = self._header(stream).count("\n")
            # An event's counter-events share its kinematics, and could not be hidden with it.
            self.grouped = any("<eventgroup" in line for line in islice(stream, 100))

    def _open(self, path: Path, mode: str) -> TextIO:
        # Latin-1 gives back every byte of a header, whatever its real encoding.
        if self.compressed:
            return gzip.open(path, f"{mode}t", 1, encoding="latin-1")  # type: ignore[return-value]
        return path.open(mode, encoding="latin-1")  # type: ignore[return-value]

    @staticmethod
    def _header(stream: TextIO) -> str:
        """All up to the end of <init>."""
        lines = []
        for line in islice(stream, MAX_HEADER_LINES):
            lines.append(line)
            if line.rstrip().endswith("</init>") and _INIT.search(header := "".join(lines)):
                return header
        raise UsageError("it has no <init> block, so it is not a Les Houches event file.")

    def _events(self) -> Iterator[tuple[_Event, int]]:
        """Each event, and its length in characters."""
        lines: list[str] = []
        ended = False
        with self._open(self.path, "r") as stream:
            self._header(stream)
            for number, line in enumerate(stream, self.header_lines + 1):
                if "event" not in line:
                    if lines:
                        lines.append(line)
                    ended = ended or END in line
                elif lines and line.strip() == "</event>":
                    yield _parse(lines, number - len(lines)), sum(map(len, lines))
                    lines = []
                elif not (lines or ended) and _OPENING.fullmatch(line.strip()):
                    lines = [line]
                elif re.search(r"</?event", line):
                    raise UsageError(
                        f"line {number} has an event tag out of place. Give each event its own "
                        "<event> and </event> lines, and keep joined files apart."
                    )
                elif lines:
                    lines.append(line)
        if lines or not ended:
            raise UsageError(f"it stops before {END}, so it was cut short. Get the whole file.")

    def _chunks(self, columns: Collection[str]) -> Iterator[Chunk]:
        def chunk(events: list[_Event]) -> Chunk:
            return Chunk(len(events), lambda name: _column(events, name), rows=events)

        events, size = [], 0
        for event, characters in self._events():
            events.append(event)
            if (size := size + characters) >= CHUNK_CHARACTERS:
                yield chunk(events)
                events, size = [], 0
        if events:
            yield chunk(events)

    def scalars(self, columns: list[str]) -> list[str]:
        return [name for name in columns if name in EVENT and name != "nparticles"]

    def writable(self, columns: list[str]) -> list[str]:
        return refuse_fewer(self, columns)

    def _opening(self) -> str:
        with self._open(self.path, "r") as stream:
            header = self._header(stream)
        if not self.hiding:
            return header
        # Run cards and cross-sections tell of all events: keep the beams and the processes' ids.
        rows = [line.split() for line in _INIT.findall(header)[-1].strip().splitlines()]
        processes = [f"0.0 0.0 0.0 {int(row[3])}" for row in rows[1 : 1 + int(rows[0][9])]]
        names = [f"<header>\n{text}\n</header>" for text in _WEIGHT_NAMES.findall(header)[:1]]
        init = ["<init>", " ".join(rows[0][:10]), *processes, "</init>\n"]
        return "\n".join(['<LesHouchesEvents version="3.0">', *names, *init])

    def _text(self, event: _Event) -> str:
        numbers = "".join(f"{' '.join(row)}\n" for row in (event.info, *event.particles))
        if not self.hiding:
            return f"{event.opening}{numbers}{event.rest}</event>\n"
        # Comments and other tags may hold a counter of events, or momenta that are not scaled.
        weights = "".join(f"{match[0]}\n" for match in _WEIGHTS.finditer(event.rest))
        return f"<event>\n{numbers}{weights}</event>\n"

    def write(self, target: Path, columns: list[str], rows: Iterable[tuple[Chunk, Mask]]) -> None:
        with self._open(target, "w") as stream:
            stream.write(self._opening())
            for chunk, keep in rows:
                for name, values in chunk.replaced.items():
                    _replace(chunk.rows, name, values)
                stream.writelines(self._text(chunk.rows[index]) for index in np.flatnonzero(keep))
            stream.write(f"{END}\n")
