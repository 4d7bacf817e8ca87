"""Stand-ins for the later views, made from the blinded one inside the tools image."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from attobarn.analysis.data import formats
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import WORK
from attobarn.analysis.data.reading import bootstrap, identity
from attobarn.analysis.data.reading.binned import redrawing
from attobarn.analysis.data.reading.regions import probes
from attobarn.analysis.data.reading.regions.hiding import Region, in_regions, regions_of
from attobarn.analysis.data.reading.serving import serve
from attobarn.analysis.data.samples import FRACTION, Sample
from attobarn.analysis.data.stand_ins import StandIns
from attobarn.errors import UsageError

type Rows = Iterator[tuple[Chunk, Mask]]

# The typical share by which a visible event's momenta move, where events are invented.
SMEAR = 0.1


def _drawn(chunk: Chunk, known_by: dict[str, str], share: float, draw: int) -> Mask:
    hashes = identity.event_hashes(chunk, known_by, numbered=False)
    return identity.mix(hashes ^ identity.text_word(f"stand-in {draw}")) / 2.0**64 <= share


def _smear(table: Table, chunk: Chunk, number: str | None) -> None:
    """Make other events of these. Those that spill into a hidden region fill it plausibly."""
    old = {name: chunk[name] for name in table.select(None)}
    steps = np.random.default_rng(chunk.start).standard_t(3, chunk.size)
    factors = np.exp(SMEAR * steps.clip(-10, 10))
    chunk.replaced = {name: probes.scaled(old[name], factors) for name in probes.with_units(old)}
    if number in old:
        chunk.replaced[number] = bootstrap._renumbered(old[number], 1)


def _rows(table: Table, sample: Sample, regions: list[Region], share: float, draw: int) -> Rows:
    known = {*table.columns, identity.AS_GIVEN, identity.RESTARTING, identity.EACH_ROW}
    named = sample.event_id if sample.event_id and set(sample.event_id) <= known else None
    ids = identity.id_columns(table, named)
    if "event" in ids and identity.AS_GIVEN not in (named or ()) and bootstrap._too_few(table, ids):
        ids = {}
    known_by = ids or {name.casefold(): name for name in table.content()}
    number = ids[identity.number_key(ids)] if ids else None
    for chunk in table.chunks({*table.columns, *known_by.values()}):
        yield chunk, _drawn(chunk, known_by, share, draw)
        if regions and chunk.size:
            _smear(table, chunk, number)
            yield chunk, in_regions(regions, table, chunk)[0] & _drawn(chunk, known_by, share, draw)


def write_all(job: StandIns, root: Path) -> None:
    """A file that cannot be read and written event by event gets no stand-in."""
    for number, (path, name, file) in enumerate(job.files):
        sample = job.samples[name]
        for view in job.views:
            target = root / WORK / view / str(number) / file
            try:
                if (table := formats.open_table(file, root / path, sample.tree)) is None:
                    given = root / path, target, sample.aux_histograms, FRACTION[view], job.draw
                    redrawing.write_stand_in(*given, invent=job.invent)
                    continue
                regions = regions_of(sample, root) if job.invent else []
                table.hiding = False
                target.parent.mkdir(parents=True)
                rows = _rows(table, sample, regions, FRACTION[view], job.draw)
                table.write(target, table.select(None), rows)
            except (UsageError, ValueError, OSError) as error:
                target.unlink(missing_ok=True)
                if isinstance(error, OSError) and error.errno:
                    raise


if __name__ == "__main__":
    serve(StandIns, write_all)
