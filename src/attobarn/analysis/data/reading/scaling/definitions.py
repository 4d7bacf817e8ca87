"""What `define:` computes from scaled columns. A sample may have been cut on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import awkward as ak

from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading.expressions import Evaluator
from attobarn.analysis.data.reading.values import Frame, Values, values_of


@dataclass
class Definition:
    """`columns` has the frame's name for each column of `table` that it reads."""

    name: str
    define: Mapping[str, str]
    table: Table
    columns: dict[str, str]
    power: float = 0.0

    @property
    def label(self) -> str:
        return f"the defined `{self.name}`"

    def values(self, frame: Frame) -> Values:
        def column(name: str) -> ak.Array:
            values = frame[self.columns[name]]
            flat = ak.Array(values.numbers)
            return flat if values.counts is None else ak.unflatten(flat, values.counts)

        rows = len(next(iter(frame.values())).lengths)
        chunk = Chunk(rows, column)
        return values_of(Evaluator(self.table, chunk, self.define).name(self.name))
