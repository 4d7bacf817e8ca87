"""Inside the tools image: the columns that a skim keeps, so that it gives its original's views."""

import numpy as np

from attobarn.analysis.data.formats.base import Table
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.copies import strays
from attobarn.analysis.data.reading.expressions import columns_read
from attobarn.analysis.data.samples import Sample


def _has_a_row_for_each_event(table: Table, ids: dict[str, str]) -> bool:
    hashes = [
        identity.event_hashes(chunk, ids, numbered=False) for chunk in table.chunks({*ids.values()})
    ]
    return not hashes or len(np.unique(np.concatenate(hashes))) == sum(map(len, hashes))


def widened(sample: Sample, table: Table, shown: list[str]) -> list[str]:
    """The columns that the views show, and those that are read to build them."""
    kept = set(shown)
    for text in filter(None, [sample.preselect, *(sample.region or ())]):
        kept |= columns_read(text, sample.define, table)
    if sample.kind == "data":
        ids = identity.id_columns(table, sample.event_id)
        # Otherwise any column may help to tell what an event is, and so what is hidden.
        if not (ids and _has_a_row_for_each_event(table, ids)):
            return table.select(None)
        kept |= {*ids.values(), *filter(identity.role, table.columns)}
        marks = strays._Head.of(table).marks  # They tell simulation among observed files.
        kept |= {column for column in table.columns if column.casefold() in marks}
    return table.writable([column for column in table.columns if column in kept])
