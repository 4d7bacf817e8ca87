"""Scatter plots, laid out for the report's inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from attobarn.campaign import wording
from attobarn.campaign.config import number

LEFT, RIGHT, TOP, BOTTOM = 62, 425, 12, 270
MAX_LABELS = 8


class Axis:
    """A linear scale, a logarithmic one for numbers that span decades, or names in turn."""

    def __init__(self, title: str, values: Sequence[Any], start: float, end: float) -> None:
        self.title, self._start, self._end = wording.line(title, 45), start, end
        numbers = [found for value in values if (found := number(value)) is not None]
        self._names: dict[str, int] = {}
        if len(numbers) < len(values):
            self._names = {name: n for n, name in enumerate(sorted(set(map(str, values))))}
        self._log = not self._names and 0 < 1000 * min(numbers) < max(numbers)
        places = [self._linear(value) for value in values]
        margin = 0.06 * (max(places) - min(places)) or 0.1 * abs(places[0]) or 1
        self._low, self._high = min(places) - margin, max(places) + margin

    def _linear(self, value: Any) -> float:
        if self._names:
            return self._names[str(value)]
        return math.log10(value) if self._log else float(value)

    def _pixel(self, place: float) -> float:
        share = (place - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)

    def __call__(self, value: Any) -> float:
        return self._pixel(self._linear(value))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self._names:
            names = list(self._names)[:: math.ceil(len(self._names) / MAX_LABELS)]
            return [(self(name), wording.line(name, 8)) for name in names]
        rough = max((self._high - self._low) / 6, 1 if self._log else 1e-300)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
        counts = range(math.ceil(self._low / step), math.floor(self._high / step) + 1)
        return [
            (self._pixel(n * step), f"{10 ** (n * step) if self._log else n * step:g}")
            for n in counts
        ]


@dataclass
class Point:
    """`merit` runs from 0 for the worst result to 1 for the best."""

    x: Any
    y: Any
    label: str
    merit: float | None

    @property
    def colour(self) -> str:
        merit = self.merit
        return (
            "#999" if merit is None else f"hsl({50 + 180 * merit:.0f} 70% {72 - 30 * merit:.0f}%)"
        )


@dataclass
class Chart:
    caption: str
    x_title: str
    y_title: str
    points: list[Point]
    line: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        xs, ys = zip(*[(point.x, point.y) for point in self.points], *self.line, strict=True)
        self.x = Axis(self.x_title, xs, LEFT, RIGHT)
        self.y = Axis(self.y_title, ys, BOTTOM, TOP)
