"""What an event is in one observed sample."""

from contextlib import suppress
from typing import Literal

import numpy as np

from attobarn.analysis.data.formats.base import Chunk
from attobarn.analysis.data.reading import bins, identity
from attobarn.analysis.data.reading.events import census, sharing
from attobarn.analysis.data.reading.events.census import Census
from attobarn.analysis.data.reading.events.counters import Numbers
from attobarn.analysis.data.reading.events.scope import Judge, Scope
from attobarn.analysis.data.reading.expressions import columns_read
from attobarn.analysis.data.reading.identity import Hashes, mix
from attobarn.analysis.data.reading.passes import Passes, about
from attobarn.analysis.data.samples import function_of
from attobarn.errors import UsageError
from attobarn.files import few


class Events:
    """`ids` has each file's identifying columns, which are all of them in one that is `unnumbered`.

    Their values name one event within the `scope`. A stretch is the rows between two restarts.
    """

    def __init__(self, passes: Passes) -> None:
        self.passes, self.sample = passes, passes.job.sample
        self.conceals = self.sample.blind != "none" and self.sample.hides(passes.job.view)
        self.ids: dict[str, dict[str, str]] = {}
        self.unnumbered: list[str] = []
        self.scope: Scope = "sample"
        self.census = Census(np.zeros(0, sharing.row_type(0)))
        self.number = self.label = ""

    def identify(self) -> None:
        """UsageError if it is unclear which rows are one event."""
        tables = self.passes.tables
        for file, table in tables.items():
            with about(file):
                self.ids[file] = identity.id_columns(table, self.sample.event_id)
        numbered = {file: ids for file, ids in self.ids.items() if ids}
        shapes = {
            frozenset(ids): f"{f} by {', '.join(ids.values())}" for f, ids in numbered.items()
        }
        if len(shapes) > 1:
            raise UsageError(
                f"its files identify events differently ({'; '.join(shapes.values())}). "
                "List columns that all of them have under `event_id:`."
            )
        for ids in list(numbered.values())[:1]:
            self.number, self.label = identity.number_key(ids), ", ".join(ids.values())
        self._take_census()
        self.unnumbered = [file for file in tables if file not in numbered]
        words = self.sample.event_id or []
        if self.unnumbered and identity.EACH_ROW not in words:
            if self.conceals and not self.passes.job.final:
                self._refuse_bins()
            self._warn_of_rows(f"no event number was found in {few(self.unnumbered)}")
        if numbered and words and all(identity.role(word) in ("run", "lumi") for word in words):
            self.passes.warn(f"`event_id:` names no event number, so {self.label} are used.")
        if numbered and identity.AS_GIVEN not in words:
            if (scope := self._judged()) == "row":
                self._warn_of_rows(f"{self.label} takes too few values to tell events apart")
                self.passes.report.notices.append(
                    f"The values of {self.label} identify no event, so each row counts as one."
                )
                self.unnumbered, self.number = list(tables), ""
                # Counters were sought from one event to the next, and those are now the rows.
                self.ids = {file: {} for file in tables}
                self._take_census()
            else:
                self.scope = scope
        if self.unnumbered or self.scope != "sample":
            self.passes.report.known_by = "content" if self.unnumbered else "file"
        for file in self.unnumbered:
            self.ids[file] = {name.casefold(): name for name in tables[file].content()}

    def _judged(self) -> Scope | Literal["row"]:
        try:
            return Judge(self.passes, self.ids, self.census).scope()
        except UsageError:
            if not self.passes.job.final:
                raise
            return "sample"

    def _take_census(self) -> None:
        watched = {file: self.watched(file) for file in self.passes.tables}
        self.census = census.take(self.passes, self.ids, watched)

    def _refuse_bins(self) -> None:
        """A tenth of a histogram's rows would show some hidden bins with all their events."""
        for file in self.unnumbered:
            with about(file):
                if column := bins.counts_in(self.passes.tables[file]):
                    raise UsageError(
                        f"its rows look like bins, with counts in {column!r}, and only events can "
                        "be blinded. Give the events, or a ROOT histogram. Write "
                        f"`event_id: [{identity.EACH_ROW}]` if each row is an event."
                    )

    def _warn_of_rows(self, cause: str) -> None:
        if self.sample.hides(self.passes.job.view):
            self.passes.warn(
                f"{cause}, so each row counts as an event, known by its content. If an event can "
                "have several rows, list the columns that identify it under `event_id:`."
            )

    def read_by_region(self, file: str) -> set[str]:
        """The columns that the regions' expressions read."""
        read: set[str] = set()
        for rule in (rule for rule in self.sample.region or () if not function_of(rule)):
            with suppress(UsageError):  # The region itself is refused later, with the cure.
                read |= columns_read(rule, self.sample.define, self.passes.tables[file])
        return read

    def watched(self, file: str) -> list[str]:
        """The event number, and the view's columns that could be counters."""
        ids = self.numbered(file)
        number = [ids[identity.number_key(ids)]] if ids else []
        if not self.conceals:
            return number
        # What a region reads is a measurement, however evenly it is spread.
        read = self.read_by_region(file)
        return number + [
            column
            for column in self.passes.report.columns[file]
            if column not in number
            and column not in read
            and identity.role(column) not in ("run", "lumi")
        ]

    def numbered(self, file: str) -> dict[str, str]:
        """The file's identifying columns; none if its rows are known by their content."""
        return {} if file in self.unnumbered else self.ids[file]

    def restarts(self, file: str) -> Numbers:
        """The rows at which the file's numbers start anew."""
        falls = self.census.orders[file].falls
        return falls if self.scope == "stretch" and falls is not None else np.zeros(0, np.int64)

    def stretches(self, file: str, chunk: Chunk) -> Numbers:
        rows = chunk.start + np.arange(chunk.size)
        return self.restarts(file).searchsorted(rows, "right").astype(np.int64)

    def hashes(self, file: str, chunk: Chunk) -> Hashes:
        numbered = file not in self.unnumbered
        hashes = identity.event_hashes(chunk, self.ids[file], numbered=numbered)
        if self.scope == "sample" or not numbered:
            return hashes
        places = identity.text_word(file) + self.stretches(file, chunk).view(np.uint64)
        return mix(hashes ^ mix(places))
