"""Applying the secret factor to the chunks of a view."""

import numpy as np

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk
from attobarn.analysis.data.reading.events.identifying import Events
from attobarn.analysis.data.reading.identity import Hashes, HashSet
from attobarn.analysis.data.reading.passes import Passes, about
from attobarn.analysis.data.reading.scaling.survey import Survey
from attobarn.analysis.data.reading.values import Frame, replaced
from attobarn.analysis.data.samples import Scale
from attobarn.errors import UsageError


class Scaler:
    """The secret factor of one view. Until `survey`, it changes nothing."""

    def __init__(self, passes: Passes) -> None:
        self.passes = passes
        self.found: Survey | None = None
        self.near_cuts: HashSet | None = None

    def survey(self, blind: Scale, events: Events) -> None:
        self.found = Survey(self.passes, blind, events)
        with np.errstate(all="ignore"):
            self.found.run()
            if self.found.plan.listed and self.found.plan.bands:
                allowed = self.found.plan.of_events.allowed
                whole = self.found.whole_events(self._scaled)
                self.near_cuts = HashSet([ids[~allowed(frame, len(ids))] for frame, ids in whole])
        plan, report = self.found.plan, self.passes.report
        report.scaled, report.trimmed = sorted(plan.laws), bool(plan.bands)
        for file, names in self.found.names.items():
            if withheld := [names[name] for name in plan.withheld if name in names]:
                with about(file):
                    self._withhold(file, withheld)

    def _scaled(self, file: str, frame: Frame, hashes: Hashes) -> Frame:
        job, found = self.passes.job, self.found
        if not found:
            return frame
        return found.plan.scale(frame, found.grids[file], hashes, job.noise_key, job.factor)

    def _withhold(self, file: str, withheld: list[str]) -> None:
        columns = self.passes.report.columns
        left = [column for column in columns[file] if column not in withheld]
        try:
            columns[file] = self.passes.tables[file].writable(left)
        except UsageError:
            left = []
        if not left or set(columns[file]) & set(withheld):
            raise UsageError(
                f"{', '.join(withheld)} could tell the secret factor, and can be neither scaled "
                "nor left out of this file. Blind a region instead, or save the other columns as "
                "a table."
            )

    @property
    def state(self) -> str:
        """All that other files decide about one file's view."""
        if not self.found:
            return repr([])
        plan = self.found.plan
        return repr([plan.laws, plan.withheld, [plan.placeholders[name] for name in plan.laws]])

    def columns(self, file: str) -> set[str]:
        """Those that `apply` reads."""
        return self.found.reads(file) if self.found else set()

    def apply(self, file: str, chunk: Chunk, hashes: Hashes) -> Mask:
        """Scale the chunk's columns, and return the rows that may be shown."""
        if not self.found:
            return np.ones(chunk.size, dtype=bool)
        plan, table = self.found.plan, self.passes.tables[file]
        with np.errstate(all="ignore"):
            frame = self._scaled(file, self.found.frame(file, chunk), hashes)
            for name in plan.laws.keys() & frame.keys():
                column = self.found.names[file][name]
                chunk.replaced[column] = replaced(
                    chunk[column], frame[name].numbers, typed=table.typed
                )
            allowed = plan.allowed(frame, chunk.size)
        return allowed & ~self.near_cuts.holds(hashes) if self.near_cuts else allowed
