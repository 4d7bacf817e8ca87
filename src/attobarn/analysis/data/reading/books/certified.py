"""The events that a luminosity mask passes."""

import awkward as ak
import numpy as np

from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.books.masks import LIMIT, Ranges
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading.identity import role
from attobarn.analysis.data.samples import Sample
from attobarn.errors import UsageError
from attobarn.files import few

NOUNS = {"run": "run", "lumi": "luminosity block"}


def mask_columns(table: Table, sample: Sample) -> list[str]:
    """The run's and the block's. Those under `event_id:` come before any other of a like name."""
    named = {word.casefold() for word in sample.event_id or ()}
    found = []
    for key, noun in NOUNS.items():
        alike = [column for column in table.columns if role(column.replace(":", ".")) == key]
        alike = [column for column in alike if column.casefold() in named] or alike
        if len(alike) != 1:
            raise UsageError(
                f"`lumi_mask:` needs the {noun}, and "
                + (
                    f"that may be any of {few(alike)}. List the right one under `event_id:`."
                    if alike
                    else "no column is named like that. Add it, or leave the mask out."
                )
            )
        found += alike
    return found


class Certified:
    """The mask for one table."""

    def __init__(self, ranges: Ranges, table: Table, sample: Sample) -> None:
        self.columns = mask_columns(table, sample)
        runs, firsts, lasts = np.array(ranges, dtype=np.int64).T
        self.starts = runs * LIMIT + firsts
        # One range may lie within another.
        self.ends = np.maximum.accumulate(runs * LIMIT + lasts)

    def __call__(self, chunk: Chunk) -> Mask:
        run, block = (
            np.asarray(ak.fill_none(chunk[column], -1), dtype=np.float64) for column in self.columns
        )
        known = (run >= 0) & (run < LIMIT) & (block >= 0) & (block < LIMIT)
        run, block = (np.where(known, each, 0).astype(np.int64) for each in (run, block))
        keys = run * LIMIT + block
        place = self.starts.searchsorted(keys, "right") - 1
        passed: Mask = known & (place >= 0) & (keys <= self.ends[place])
        return passed
