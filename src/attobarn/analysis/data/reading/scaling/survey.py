"""Two passes over a sample that make its plan: one for an excerpt, one for digits and edges."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.events.identifying import Events
from attobarn.analysis.data.reading.expressions import columns_read
from attobarn.analysis.data.reading.identity import Hashes
from attobarn.analysis.data.reading.passes import Passes
from attobarn.analysis.data.reading.scaling import followers, grouping, notices
from attobarn.analysis.data.reading.scaling.definitions import Definition
from attobarn.analysis.data.reading.scaling.dependence import Dependence
from attobarn.analysis.data.reading.scaling.digits import Grid
from attobarn.analysis.data.reading.scaling.edges import (
    BIN,
    Edge,
    Spectrum,
    category_edges,
    find_edges,
)
from attobarn.analysis.data.reading.scaling.excerpt import Excerpt, excerpt_size, read_excerpt
from attobarn.analysis.data.reading.scaling.kinematics import Quantity, find_particles
from attobarn.analysis.data.reading.scaling.placeholders import find_placeholders
from attobarn.analysis.data.reading.scaling.plan import Band, Plan
from attobarn.analysis.data.reading.values import Frame, Values, values_of
from attobarn.analysis.data.samples import Scale
from attobarn.errors import UsageError

# A sample is refused if some factor would leave less than this share of its rows.
LEAST_LEFT = 0.2


def _outward(low: float, high: float) -> Band:
    """To four digits, so that the note can state the band exactly."""
    steps = [10.0 ** (math.floor(math.log10(end)) - 3) for end in (low, high)]
    return math.floor(low / steps[0]) * steps[0], math.ceil(high / steps[1]) * steps[1]


def _merged(bands: Iterable[Band]) -> list[Band]:
    merged: list[Band] = []
    for low, high in sorted(bands):
        if merged and low <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    return merged


class Survey:
    """`names` has each file's own spelling of the plan's columns, and `grids` its precision."""

    def __init__(self, passes: Passes, blind: Scale, events: Events) -> None:
        self.events, self.rows = events, 0
        self.passes, self.sample, self.within = passes, passes.job.sample, blind.within
        self.plan = Plan(list(blind.scale))
        self.grids: dict[str, dict[str, Grid]] = {}
        self.names: dict[str, dict[str, str]] = {}
        self.preselected: set[str] = set()
        spellings = {name.casefold(): name for name in self.plan.declared}
        for file, table in passes.tables.items():
            with passes.about(file):
                self.names[file] = self._name(file, table, spellings)

    def _name(self, file: str, table: Table, spellings: dict[str, str]) -> dict[str, str]:
        declared = {table.find(name): name for name in self.plan.declared}
        if len(declared) < len(self.plan.declared):
            raise UsageError("`scale:` names a column twice. Remove one.")
        cut = columns_read(self.sample.preselect or "0", self.sample.define, table)
        wanted = {*declared, *self.passes.report.columns[file], *cut}
        folded = [column.casefold() for column in table.columns]
        names = {}
        for column, fold in zip(table.columns, folded, strict=True):
            if column in wanted:
                usual = spellings.setdefault(fold, column) if folded.count(fold) == 1 else column
                names[declared.get(column, usual)] = column
        self.preselected |= {name for name, column in names.items() if column in cut}
        return names

    def frame(self, file: str, chunk: Chunk) -> Frame:
        """What the plan reads of a chunk, without placeholders."""
        frame = {}
        for name in filter(self.names[file].__contains__, self.plan.reads):
            column = chunk[self.names[file][name]]
            if arrays.kind(column) not in ("bool", "int", "float"):
                which = f"column {name!r}, which scaling needs,"
                raise arrays.not_numbers(which, column, chunk.start)
            frame[name] = self.plan.placeholders[name].without(values_of(column))
        return frame

    def reads(self, file: str) -> set[str]:
        return {self.names[file][name] for name in self.plan.reads if name in self.names[file]}

    def run(self) -> None:
        excerpt, plan = self._excerpt(), self.plan
        if not excerpt.rows:
            return
        plan.placeholders = {n: find_placeholders(v.numbers) for n, v in excerpt.frame.items()}
        frame = {n: plan.placeholders[n].without(v) for n, v in excerpt.frame.items()}
        self.rows = excerpt.rows
        self._find_laws(frame, excerpt)
        plan.definitions = list(self._definitions(frame))
        spectra = self._spectra()
        grids = {name: Grid().survey(frame[name].numbers) for name in plan.laws}
        categories = {
            name: values
            for name, values in {"": Values(excerpt.origins), **excerpt.frame}.items()
            if 1 < followers.distinct(values.numbers) <= followers.CATEGORIES
        }
        shown = self._as_shown(frame, grids, 1.0)
        found = {each.name: (each, categories) for each in plan.quantities(shown)}
        if plan.listed:
            spectra |= self._event_spectra(set(found))
            lists, kinds = (
                grouping.grouped(each, excerpt.rank, plan.listed) for each in (shown, categories)
            )
            more = (each for each in plan.of_events.quantities(lists) if each.name not in found)
            found |= {each.name: (each, kinds) for each in more}
        for quantity, kinds in found.values():
            if edges := self._edges(quantity, spectra[quantity.name], list(kinds.values())):
                bands = (self._band(quantity, edge, grids) for edge in edges)
                plan.bands[quantity.name] = _merged(bands)
        lost = self._settle_bands(frame, grids, excerpt.rank)
        if self.passes.job.view == "blinded":
            self._refuse_idle(frame, spectra)
        self.passes.report.tied = [name for name in sorted(plan.laws) if name not in plan.declared]
        self.passes.report.notices += notices.changes(plan, lost)
        self.passes.report.notices += notices.limits(plan, frame, spectra)

    def _excerpt(self) -> Excerpt:
        size = excerpt_size(max(map(len, self.names.values()), default=0))
        drawn = self.events.census.rows["event"]
        several = len(np.unique(drawn)) < 0.95 * len(drawn)

        def read(file: str, table: Table) -> Excerpt:
            events = partial(self.events.hashes, file) if several else None
            ids = self.events.ids[file].values() if several else ()
            return read_excerpt(
                file, table, self.names[file], self.plan.declared, size, events, ids
            )

        excerpt = Excerpt()
        for found in self.passes.each("sampling", read):
            excerpt.include(found, size)
        return excerpt

    def _find_laws(self, frame: Frame, excerpt: Excerpt) -> None:
        plan, ids = self.plan, {name.casefold() for name in self.sample.event_id or ()}
        labels = {name for name in frame if identity.role(name) or name.casefold() in ids}
        particles = find_particles(frame, self.plan.declared)
        laws = followers.find_laws(frame, self.plan.declared, particles, labels)
        frames = [frame]
        plan.listed = grouping.listed_columns(frame, excerpt.rank, particles, plan.declared)
        if plan.listed:
            frames.append(lists := grouping.grouped(frame, excerpt.rank, plan.listed))
            if plan.declared[0] in lists:
                laws |= followers.find_laws(lists, plan.declared, particles, labels)
        angles = {angle for particle in particles for angle in particle.angles}
        for each in reversed(frames):
            laws = Dependence(each, plan.declared, laws, angles, labels).settle()
        for name, law in laws.items():
            # What belongs to the event must stay the same in all its rows.
            if law and law.source in plan.listed and name not in plan.listed:
                laws[name] = replace(law, source=None)
        laws |= dict.fromkeys((excerpt.spelling - labels) | (laws.keys() & excerpt.texts.keys()))
        summaries = followers.summaries(excerpt.frame, frame, plan.declared)
        laws |= dict.fromkeys(summaries - labels - laws.keys())
        plan.laws = {name: law for name, law in laws.items() if law}
        plan.withheld = sorted(excerpt.records | (laws.keys() - plan.laws.keys()))
        plan.particles = [each for each in particles if each.inputs.isdisjoint(plan.withheld)]
        if cut := sorted(self.preselected.intersection(plan.withheld)):
            raise UsageError(
                f"`preselect:` cuts on {', '.join(cut)}, which could tell the secret factor and "
                "cannot be scaled. Cut on the scaled columns instead."
            )

    def _definitions(self, frame: Frame) -> Iterator[Definition]:
        file, table = next(iter(self.passes.tables.items()))
        names = {column: name for name, column in self.names[file].items()}
        doubled = frame | {
            n: frame[n].like(law.apply(frame[n].numbers, 2.0)) for n, law in self.plan.laws.items()
        }
        for name in self.sample.define:
            # One that reads text, or a column that the view lacks, is nothing that agents compute.
            with suppress(UsageError, KeyError):
                columns = {c: names[c] for c in columns_read(name, self.sample.define, table)}
                if self.plan.laws.keys() & columns.values():
                    each = Definition(name, self.sample.define, table, columns)
                    powers = np.log2(each.values(doubled).numbers / each.values(frame).numbers)
                    powers = powers[np.isfinite(powers)]
                    if len(powers) and abs(np.median(powers)) > 0.1:
                        each.power = float(np.median(powers))
                        yield each

    def _as_shown(self, frame: Frame, grids: dict[str, Grid], factor: float) -> Frame:
        """Dithered as a view is, or the grid of the digits would look like edges."""
        rows = np.arange(len(frame[self.plan.declared[0]].lengths), dtype=np.uint64)
        return self.plan.scale(frame, grids, identity.mix(rows), 0, factor)

    def _spectra(self) -> dict[str, Spectrum]:
        def survey(file: str, table: Table) -> tuple[dict[str, Grid], dict[str, Spectrum]]:
            grids = {name: Grid() for name in self.plan.laws}
            spectra: dict[str, Spectrum] = {}
            for chunk in table.chunks(self.reads(file)):
                frame = self.frame(file, chunk)
                for name in grids.keys() & frame.keys():
                    frame[name] = grids[name].survey(frame[name].numbers).once(frame[name])
                for each in self.plan.quantities(self._as_shown(frame, grids, 1.0)):
                    found = Spectrum.of(each.values.numbers)
                    spectra[each.name] = found + spectra.get(each.name, Spectrum())
            return grids, spectra

        spectra: dict[str, Spectrum] = defaultdict(Spectrum)
        results = self.passes.each("surveying", survey)
        for file, (grids, found) in zip(self.passes.tables, results, strict=True):
            self.grids[file] = grids
            for name, spectrum in found.items():
                spectra[name] += spectrum
        return spectra

    def whole_events(
        self, shown: Callable[[str, Frame, Hashes], Frame]
    ) -> Iterator[tuple[Frame, Hashes]]:
        """All events with their rows as lists, once each chunk is as `shown` makes it."""

        def pieces() -> Iterator[tuple[Frame, Hashes]]:
            for file, table in self.passes.tables.items():
                with self.passes.about(file):
                    for chunk in table.chunks({*self.reads(file), *self.events.ids[file].values()}):
                        events = self.events.hashes(file, chunk)
                        yield shown(file, self.frame(file, chunk), events), events

        work = self.passes.root / self.passes.job.output
        for frame, events in grouping.piles(pieces(), self.plan.reads, self.rows, work):
            yield grouping.grouped(frame, events, self.plan.listed), np.unique(events)

    def _event_spectra(self, known: set[str]) -> dict[str, Spectrum]:
        spectra: dict[str, Spectrum] = defaultdict(Spectrum)
        for frame, _ in self.whole_events(
            lambda file, frame, events: self.plan.scale(frame, self.grids[file], events, 0, 1.0)
        ):
            for each in self.plan.of_events.quantities(frame):
                if each.name not in known:
                    spectra[each.name] += Spectrum.of(each.values.numbers)
        return spectra

    def _edges(
        self, quantity: Quantity, spectrum: Spectrum, categories: list[Values]
    ) -> list[Edge]:
        values = quantity.values
        labels = [
            category.numbers if category.shape == values.shape else values.spread(category.numbers)
            for category in categories
            if category.counts is None or category.shape == values.shape
        ]
        reach = abs(self.plan.power(quantity)) * math.log((1 + self.within) / (1 - self.within))
        edges = find_edges(spectrum, reach, likely=quantity.likely)
        return edges + category_edges(values.numbers, labels if quantity.likely else [])

    def _band(self, quantity: Quantity, edge: Edge, grids: dict[str, Grid]) -> Band:
        """All places to which a factor could move the edge, which rounding may have blurred."""
        place, power = np.exp(edge), self.plan.power(quantity)
        alike = [n for n in quantity.inputs if n in grids and self.plan.laws[n].power == power]
        blur = max((grids[name].step(place)[0] / place[0] for name in alike), default=0.0)
        least, most = sorted((1 + sign * self.within) ** power for sign in (-1, 1))
        blur = 1 + min(blur, 0.1)
        return _outward(place[0] * least / blur, place[1] * most * blur)

    def _settle_bands(self, frame: Frame, grids: dict[str, Grid], events: Hashes) -> float:
        """The largest share of the rows that any factor would withhold."""
        plan, counts = self.plan, np.unique(events, return_counts=True)[1]

        def share(factor: float) -> float:
            shown = self._as_shown(frame, grids, factor)
            allowed = plan.allowed(shown, len(events))
            if plan.listed:
                lists = grouping.grouped(shown, events, plan.listed)
                allowed &= np.repeat(plan.of_events.allowed(lists, len(counts)), counts)
            return float(allowed.mean())

        left = min(map(share, 1 + self.within * np.array([-1, 0, 1])))
        if left < LEAST_LEFT and self.passes.job.view == "blinded":
            raise UsageError(
                f"it has sharp cuts in {notices.listed(self.plan.bands)}, whose scaled places "
                f"would tell the secret factor, and with `within: {self.within:g}` most rows lie "
                "within reach of one. Choose a smaller `within:`, give a sample with looser "
                "cuts, or keep only what the analysis needs with `columns:`."
            )
        return float(1 - left)

    def _refuse_idle(self, frame: Frame, spectra: dict[str, Spectrum]) -> None:
        """A factor that changes nothing, or too little to matter, would pass for blinding."""

        def is_fixed(numbers: Floats) -> bool:
            coarse = followers.distinct(numbers) <= followers.FLAG and len(numbers) >= 30
            return coarse or followers.distinct(numbers[numbers != 0]) == 0

        if all(is_fixed(frame[name].numbers) for name in self.plan.declared):
            raise UsageError(
                f"{', '.join(self.plan.declared)} would hide nothing under `scale:`, which finds "
                "only a few fixed values there. Name the measured momenta, energies or masses."
            )
        errors = [
            np.ptp(each.ranked([each.total // 4, 3 * each.total // 4])) * BIN / each.total**0.5
            for each in spectra.values()
            if each.total >= 100
        ]
        if self.within < min(errors, default=0) / 20:
            raise UsageError(
                f"`within: {self.within:g}` hides nothing, as it is far below the sample's "
                f"statistical precision of about {min(errors):.1g}. Choose several times the "
                "relative uncertainty that you expect of the result."
            )
