"""Judging whether a sample's event numbers identify its events, and where they start anew."""

from typing import Literal

import numpy as np

from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.events import census, sharing
from attobarn.analysis.data.reading.events.census import Census
from attobarn.analysis.data.reading.events.sharing import FEWEST_PAIRS, Pairs, Rows
from attobarn.analysis.data.reading.identity import AS_GIVEN, EACH_ROW, RESTARTING
from attobarn.analysis.data.reading.passes import Passes
from attobarn.errors import UsageError

type Scope = Literal["sample", "file", "stretch"]

# With fewer numbers than this, on many rows each, they may as well be periods as events.
FEW_EVENTS, MANY_ROWS = 50, 20
# One number with this share of all rows, and MANY_ROWS times as many as others, is a placeholder.
CROWD = 0.05


class Judge:
    """In doubt it refuses: to join two events loses visible rows, and to split one shows hidden."""

    def __init__(self, passes: Passes, ids: dict[str, dict[str, str]], found: Census) -> None:
        self.passes, self.ids, self.census = passes, ids, found
        self.tables = {file: table for file, table in passes.tables.items() if ids[file]}
        self.words = passes.job.sample.event_id or []
        first = ids[next(iter(self.tables))]
        self.number, self.label = identity.number_key(first), ", ".join(first.values())

    def _unclear(self, cause: str, cure: str = "") -> UsageError:
        return UsageError(
            f"it is unclear which rows are one event: {cause}. {cure}"
            f"Write `event_id: [{self.label}, {AS_GIVEN}]` if rows that share a number are one "
            f"event, or `event_id: [{EACH_ROW}]` if no event has two rows. The flag "
            "--event-id takes the same words."
        )

    def scope(self) -> Scope | Literal["row"]:
        """Where a number names one event; "row" if it names none."""
        rows = self.census.rows
        events = len(np.unique(rows["event"]))
        crowd, size = next(iter(self.census.commonest.most_common(1)), (0, 0))
        wanted = crowd if size > max(2 * MANY_ROWS, CROWD * self.census.total) else None
        if events == len(rows) and wanted is None and RESTARTING not in self.words:
            return "sample"
        tally = self.census.tallies.get((self.number, 0))
        numbers = max(len(tally.values) if tally else 0, len(np.unique(rows["number"])))
        if self.number == "event" and identity.too_few(numbers, len(rows), events):
            return "row"
        # The excerpt of a large sample has fewer events than the sample has numbers.
        if max(numbers, events) < FEW_EVENTS and len(rows) > MANY_ROWS * events:
            raise self._unclear(f"{self.label} takes only a few values, on many rows each")
        compared = census.compared_columns(self.tables, self.ids)
        rows = census.take(self.passes, self.ids, {}, compared, wanted).rows
        distinct = sharing.without_copies(rows)
        if len(np.unique(distinct["event"])) < len(distinct):
            self._refuse_collisions(distinct, wanted)
        return self._of_rows_apart(rows, distinct)

    def _refuse_collisions(self, rows: Rows, crowd: int | None) -> None:
        crowded = 0 if crowd is None else int((rows["event"] == np.uint64(crowd)).sum())
        others = (len(rows) - crowded) / max(1, len(np.unique(rows["event"])) - 1)
        if crowded > MANY_ROWS * max(2, others):
            raise self._unclear(
                f"one value of {self.label} is on far more rows than the others",
                "If it stands for an unknown number, fill in or remove those rows. ",
            )
        if sharing.rounded(rows, floats=self.census.floats):
            raise self._unclear(
                f"the numbers of {self.label} were rounded, as in a 32-bit float, so that several "
                "events share one",
                "Store them as integers. ",
            )
        if (sharing.changes(rows, "run") & ~sharing.changes(rows, "event")).sum() >= FEWEST_PAIRS:
            raise self._unclear(
                f"rows of different runs share their {self.label}", "Add the run to `event_id:`. "
            )

    def _across_files(self, rows: Rows) -> Pairs:
        """An event that is cut in two where one file ends and the next begins is no such pair."""
        orders = [self.census.orders.get(file, census.Order()) for file in self.passes.tables]
        lows, highs = np.array([(order.low, order.high) for order in orders]).T
        pairs = Pairs.of(rows, "files")
        one, two = pairs.first["file"], pairs.second["file"]
        overlap = np.minimum(highs[one], highs[two]) > np.maximum(lows[one], lows[two])
        return Pairs(pairs.first[overlap], pairs.second[overlap])

    def _of_rows_apart(self, rows: Rows, distinct: Rows) -> Scope:
        """Unrelated rows may be other events or other objects of one. Only the user knows."""
        # Copies count within a file, or the blocks of an event's rows would have holes.
        within, files = Pairs.of(rows, "stretches"), list(self.passes.tables)
        scattered = within.unrelated(distinct)
        in_stretches = scattered and all(
            self.census.orders[files[i]].falls is not None for i in set(within.first["file"])
        )
        if RESTARTING in self.words:
            return "stretch" if in_stretches else "file"
        across = self._across_files(distinct).unrelated(distinct)
        if not (scattered or across):
            return "sample"
        where = "in several files" if across else "far apart in a file"
        cure = f"Write `event_id: [{self.label}, {RESTARTING}]` if the numbers start anew. "
        raise self._unclear(
            f"the same {self.label} occurs {where}, on rows with nothing else in common",
            cure if across or in_stretches else "",
        )
