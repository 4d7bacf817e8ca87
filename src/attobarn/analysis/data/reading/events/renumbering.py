"""Which columns of a view get other numbers: counters, and event numbers that start anew."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from operator import itemgetter

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.formats.base import Chunk
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.events import borrowing, census, counters, shuffling
from attobarn.analysis.data.reading.events.census import Key
from attobarn.analysis.data.reading.events.counters import Numbers
from attobarn.analysis.data.reading.events.identifying import Events
from attobarn.analysis.data.reading.expressions import Evaluator, columns_read
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.samples import function_of
from attobarn.errors import UsageError
from attobarn.files import few

RESTARTS = (
    "The stored numbers of the column {} start anew, so each event was given a number of its own, "
    "which is the same in every view and matches no other sample."
)
COUNTS = (
    "The range and gaps of a counter would tell how many events are hidden, so the blinded and "
    "partial views hold other numbers in {}. Those two views agree on them. Their order and "
    "remainders mean nothing, and they match neither the full view nor a simulated or "
    "auxiliary file."
)
CLOCKS = "The blinded and partial views lack {}, whose steps would tell how many events are hidden."
TOTALS = "The blinded and partial views lack {}, whose values would tell how many events there are."
BORROWED = (
    "The blinded and partial views lack {}, whose values tell of other rows, hidden ones too."
)
UNREAD = (
    "The blinded and partial views lack {}, which only ROOT can read, so that the program cannot "
    "tell whether they count the events."
)
VOUCHED = "By naming them, the user vouched that {}, which only ROOT can read, count no events."
SOME_FILES = (
    "Columns that count events or tell of other rows were sought in the first rows of {} of the "
    "{} files."
)
SOME_SOURCES = (
    f"Values of other rows were sought only for the first {borrowing.MOST_SOURCES} columns that "
    "the region's function may read."
)
MOST_NAMED = 50
# So many files are judged, with so many columns together.
MOST_FILES, MOST_COLUMNS = 50, 10_000


def _where_filled(chunks: Iterator[Chunk], columns: list[str]) -> Iterator[tuple[Chunk, list[str]]]:
    """The first rows for all columns. For those that are blank there, the rows where they begin."""
    for chunk in chunks:
        if not chunk.start:
            yield chunk, columns
        flat = (n for n in columns if chunk[n].ndim == 1 and not chunk[n].fields)
        filled = {n: ~arrays.missing(chunk[n]) for n in flat if arrays.kind(chunk[n]) != "other"}
        starts = {name: int(rows.argmax()) for name, rows in filled.items() if rows.any()}
        late = {n: start for n, start in starts.items() if chunk.start + start > borrowing.REACH}
        for start in sorted(set(late.values())):
            rest = Chunk(chunk.size - start, chunk.__getitem__, itemgetter(slice(start, None)))
            rest.start = chunk.start + start
            yield rest, [name for name in late if late[name] == start]
        if not (columns := [name for name in filled if name not in starts]):
            return


class Renumbering:
    """Made once the view's columns are settled. It says in the report what it changes."""

    def __init__(self, events: Events) -> None:
        self.events, self.job, self.report = events, events.passes.job, events.passes.report
        self.number: Key = events.number, 0
        self.tallies = events.census.tallies
        self.bits: dict[Key, int] = {}
        self.offsets: dict[str, int] = {}
        if events.conceals:
            self._choose_counters()
            self._leave_out_unread()
            self._leave_out_clocks()
        if events.scope != "sample":
            self._line_up()
        chosen = [item for file in events.ids for item in self._columns(file)]
        self.report.renumbered = sorted({column for _, column in chosen})
        names = dict(chosen)
        if self.offsets and self.number in names:
            self.report.notices.append(RESTARTS.format(names.pop(self.number)))
        if names:
            self.report.notices.append(COUNTS.format(", ".join(dict.fromkeys(names.values()))))
        ids = {key for file in events.ids for key in events.numbered(file)}
        if self.offsets:
            self.report.numbering = self.job.name
        elif ways := [(k, bits, self._repeats(k)) for k, bits in self.bits.items() if k[0] in ids]:
            self.report.numbering = repr(sorted(ways))

    def _choose_counters(self) -> None:
        scaled = {name.casefold() for name in self.report.scaled}
        for key, tally in self.tallies.items():
            if key[0] not in scaled and tally.is_counter(
                numbers_events=key == self.number, numbered=bool(self.events.number)
            ):
                self.bits[key] = shuffling.bits_for(key[0], tally.low, tally.high, tally.room)

    def _leave_out(self, found: set[str], notice: str) -> None:
        """With them goes whatever cannot be written without them."""
        columns, gone = self.report.columns, set[str]()
        for file, table in self.events.passes.tables.items() if found else ():
            lost = table.written_with(found.intersection(columns[file]))
            gone |= lost.intersection(columns[file])
            columns[file] = [name for name in columns[file] if name not in lost]
            if not columns[file]:
                raise UsageError(f"{notice.format(few(sorted(lost)))} No other column is left.")
        if gone:
            self.report.notices.append(notice.format(few(sorted(gone), MOST_NAMED)))

    def _largest(self) -> list[str]:
        """The largest file of each layout, for what has to read every column."""
        passes = self.events.passes
        sizes = {
            file: (passes.root / self.job.sources[file]).stat().st_size for file in passes.tables
        }
        by_size = sorted(sizes, key=sizes.__getitem__)
        return list({tuple(self.report.columns[file]): file for file in by_size}.values())

    def _judged(self) -> set[str]:
        """The largest of each layout, and as many others as there is time for, evenly spread."""
        files = sorted(self.events.passes.tables)
        columns = sum(len(self.report.columns[file]) for file in files)
        step = math.ceil(max(1, len(files) / MOST_FILES, columns / MOST_COLUMNS))
        judged = {*self._largest(), *files[::step]}
        if len(judged) < len(files):
            self.report.notices.append(SOME_FILES.format(len(judged), len(files)))
        return judged

    def _leave_out_unread(self) -> None:
        passes, unread = self.events.passes, set[str]()
        for file in self._largest():
            shown = set(passes.tables[file].opaque).intersection(self.report.columns[file])
            # An object's bits say how it is stored, and no object can be read without them.
            if doubted := [name for name in shown if not re.search(r"\bfBits\b", name)]:
                with passes.about(file):
                    stored = passes.tables[file].unread_entries(doubted)
                unread |= {name for name in doubted if not counters.cannot_count(stored[name])}
        named = unread.intersection(self.job.sample.columns or ())
        self._leave_out(unread - named, UNREAD)
        if named:
            self.report.notices.append(VOUCHED.format(few(sorted(named), MOST_NAMED)))

    def _borrowed(self, file: str, chunk: Chunk, watched: list[str], due: list[str]) -> set[str]:
        """Those that are `due`, and tell what a region reads of other rows."""
        table, sample = self.events.passes.tables[file], self.job.sample
        read, ids = self.events.read_by_region(file), self.events.numbered(file)
        sources = [chunk[name] for name in sorted(read - set(ids.values()))]
        for name in sample.define:
            with suppress(UsageError):
                if set() < columns_read(name, sample.define, table) <= read:
                    sources.insert(0, Evaluator(table, chunk, sample.define).name(name))
        if any(map(function_of, sample.region or ())):  # It may read any column.
            floats = [chunk[name] for name in watched if arrays.kind(chunk[name]) == "float"]
            sources += floats[: borrowing.MOST_SOURCES]
        events = self.events.hashes(file, chunk) if ids else np.arange(chunk.size, dtype=np.uint64)
        with np.errstate(all="ignore"):
            return borrowing.of_other_rows({n: chunk[n] for n in due}, sources, events)

    def _suspects(self, file: str) -> Iterator[list[set[str]]]:
        """What `census.clocks` gives, the columns that state a count, and the borrowed ones."""
        table, columns = self.events.passes.tables[file], self.report.columns[file]
        ids, renumbered = self.events.numbered(file), dict(self._columns(file)).values()
        needed = {*self.report.scaled, *ids.values(), *renumbered}
        watched = [name for name in self.events.watched(file) if name not in needed]
        names = {*columns, *ids.values(), *self.events.read_by_region(file)}
        for chunk, due in _where_filled(table.chunks(names), watched):
            stating, borrowed = set[str](), set[str]()
            if self.job.sample.region:
                own = (n for n in (due if chunk.start else columns) if n not in ids.values())
                stating = {n for n in own if counters.states_a_count(n, chunk[n])}
                borrowed = self._borrowed(file, chunk, watched, due)
            # Beside its own differences, any column would pass for a running sum.
            first = {n: chunk[n] for n in names if n not in borrowed}
            rest = [name for name in due if name in first]
            yield [*census.clocks(first, rest, ids), stating, borrowed]

    def _leave_out_clocks(self) -> None:
        passes, columns, judged = self.events.passes, self.report.columns, self._judged()
        found, spread, level, stating, borrowed = kinds = [set[str]() for _ in range(5)]
        each = passes.each("identifying", lambda f, _: [*self._suspects(f)] if f in judged else [])
        for more in chain.from_iterable(each):
            for kind, names in zip(kinds, more, strict=True):
                kind.update(names)
        is_wide = max(map(len, columns.values()), default=0) > borrowing.MOST_SOURCES
        if is_wide and any(map(function_of, self.job.sample.region or ())):
            self.report.notices.append(SOME_SOURCES)
        if spread := spread - found:
            suspects = {file: spread.intersection(columns[file]) for file in passes.tables}
            found |= census.shuffled_clocks(passes, suspects)
        self._leave_out(found, CLOCKS)
        if level:
            suspects = {file: level.intersection(columns[file]) for file in passes.tables}
            events = self.tallies[self.number].events if self.number in self.tallies else 0
            stating |= census.totals(passes, suspects, events)
        self._leave_out(stating, TOTALS)
        self._leave_out(borrowed, BORROWED)

    def _line_up(self) -> None:
        """Lay the numbers of all files and stretches end to end."""
        total = 0
        for file, order in self.events.census.orders.items():
            self.offsets[file] = total
            total += order.span * (len(self.events.restarts(file)) + 1)
        room = self.tallies[self.number].room if self.number in self.tallies else 0
        self.bits[self.number] = shuffling.bits_for(self.events.label, 0, total, room)

    def _columns(self, file: str) -> Iterator[tuple[Key, str]]:
        keys = {column: key for key, column in self.events.numbered(file).items()}
        for column in self.report.columns[file]:
            for part in range(counters.TEXT_PARTS):
                if (key := (keys.get(column, column.casefold()), part)) in self.bits:
                    yield key, column

    def _repeats(self, key: Key) -> bool:
        return bool(self.tallies[key].counts.max(initial=0) > 1)

    @property
    def state(self) -> str:
        """All that other files decide about one file's numbers."""
        repeats = list(map(self._repeats, self.bits))
        return repr([self.bits, self.offsets, repeats, self.job.number_key]) if self.bits else ""

    def _in_line(self, file: str, chunk: Chunk, numbers: Numbers) -> Numbers:
        order = self.events.census.orders[file]
        places = self.offsets[file] + order.span * self.events.stretches(file, chunk)
        return numbers - order.low + places

    def of(self, file: str) -> Callable[[Chunk, Hashes], None]:
        """What renumbers each chunk of the file, when given them in order with their events."""
        columns = {key: (column, shuffling.Carry()) for key, column in self._columns(file)}
        typed, ids = self.events.passes.tables[file].typed, self.events.numbered(file)

        def renumber(chunk: Chunk, hashes: Hashes) -> None:
            new: dict[str, ak.Array] = {}
            for key, (column, carry) in columns.items():
                values = new.get(column, chunk[column])
                if not (found := counters.whole_numbers(values, key[1])):
                    continue  # It counts in another file, and holds measurements in this one.
                numbers, known = found
                keys = np.full(
                    chunk.size, np.uint64(self.job.number_key) ^ identity.text_word(key[0])
                )
                if key == self.number and file in self.offsets:
                    numbers = self._in_line(file, chunk, numbers)
                    keys ^= identity.text_word(self.job.name)
                elif self._repeats(key):
                    # Each round of a counter gets its own shuffle, or together they give its size.
                    if key == self.number and ids:
                        keys ^= census.numbers_of(chunk, ids)[1]
                    else:
                        keys ^= hashes if ids else carry.events(numbers, hashes)
                numbers = shuffling.shuffled(numbers, keys, self.bits[key])
                new[column] = shuffling.put(values, numbers, known, key[1], typed=typed)
            chunk.replaced |= new

        return renumber
