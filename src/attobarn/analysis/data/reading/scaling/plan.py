"""All that is done to a sample to hide the factor. It is decided without looking at the factor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from attobarn.analysis.data.arrays import Floats, Mask
from attobarn.analysis.data.reading.identity import Hashes, mix, text_word
from attobarn.analysis.data.reading.scaling import kinematics
from attobarn.analysis.data.reading.scaling.definitions import Definition
from attobarn.analysis.data.reading.scaling.digits import Grid
from attobarn.analysis.data.reading.scaling.kinematics import Particle, Quantity
from attobarn.analysis.data.reading.scaling.laws import Law
from attobarn.analysis.data.reading.scaling.placeholders import Placeholders
from attobarn.analysis.data.reading.values import Frame, side_by_side

type Band = tuple[float, float]


@dataclass
class Plan:
    """`bands` are the intervals of each quantity, in the view's scale, that no row may lie in.

    If an event has a row for each particle, the `listed` columns are those of the particles.
    """

    declared: list[str]
    placeholders: dict[str, Placeholders] = field(default_factory=dict)
    laws: dict[str, Law] = field(default_factory=dict)
    withheld: list[str] = field(default_factory=list)
    particles: list[Particle] = field(default_factory=list)
    bands: dict[str, list[Band]] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)

    @property
    def of_events(self) -> "Plan":
        """For a frame with a row of lists for each event. Definitions are about single rows."""
        return replace(self, definitions=[])

    @property
    def reads(self) -> list[str]:
        columns = [name for particle in self.particles for name in particle.columns.values()]
        defined = [name for each in self.definitions for name in each.columns.values()]
        return list(dict.fromkeys([*self.laws, *columns, *defined]))

    def scale(
        self, frame: Frame, grids: Mapping[str, Grid], seeds: Hashes, key: int, factor: float
    ) -> Frame:
        """The frame as the view has it. Each row's seed and the `key` decide its dither."""
        result = dict(frame)
        moved: Frame = {}
        for name, law in self.laws.items():
            if name in frame:
                values = frame[name]
                noise = grids[name].dither(values, mix(seeds ^ np.uint64(key) ^ text_word(name)))
                borrowed: Floats = np.ones(len(noise))
                if (source := moved.get(law.source or "")) and source.shape == values.shape:
                    borrowed = source.numbers
                result[name] = values.like(law.apply(values.numbers + noise, factor * borrowed))
                if law.plain and not (values.numbers < 0).any():
                    own = np.nan_to_num(noise / values.numbers)
                    moved[name] = values.like(borrowed * (1 + own) ** (1 / law.power))
        return result

    def power(self, quantity: Quantity) -> float:
        for definition in self.definitions:
            if definition.label == quantity.name:
                return definition.power
        return max((self.laws[n].power for n in quantity.inputs if n in self.laws), key=abs)

    def quantities(self, frame: Frame) -> Iterator[Quantity]:
        """All that the factor moves, and that may have been cut on."""
        plain = [name for name, law in self.laws.items() if law.plain and name in frame]
        parts = {name for each in self.particles for name in each.inputs - {each.columns.get("pt")}}
        for name in plain:
            yield Quantity(f"`{name}`", frozenset([name]), frame[name], name not in parts)
        for each in self.definitions:
            if frame.keys() >= set(each.columns.values()):
                yield Quantity(
                    each.label, frozenset(each.columns.values()), each.values(frame), True
                )
        for quantity in kinematics.of_particles(frame, self.particles):
            component = quantity.name.startswith(("the px", "the py", "the pz"))
            if not (component or quantity.inputs.isdisjoint(plain)):
                yield quantity
        for name in plain:
            if frame[name].counts is not None and name not in parts:
                yield from kinematics.of_list(f"`{name}`", [name], frame[name])
        momenta = [p.label for p in self.particles if "pt" in p.columns] or self.declared
        flat = [name for name in momenta if name in plain and frame[name].counts is None]
        if len(flat) > 1:
            label = ", ".join(f"`{name}`" for name in flat)
            values = side_by_side([frame[name].numbers for name in flat])
            yield from list(kinematics.of_list(label, flat, values))[:3]

    def allowed(self, frame: Frame, rows: int) -> Mask:
        """The rows of a scaled frame that lie in no band."""
        allowed = np.ones(rows, dtype=bool)
        for quantity in self.quantities(frame) if self.bands else ():
            size = np.abs(quantity.values.numbers)
            for low, high in self.bands.get(quantity.name, ()):
                allowed &= quantity.values.total((low <= size) & (size <= high)) == 0
        return allowed
