"""Columns that depend on the scaled ones by no formula that is known here.

The factor changes one thing: the common size of the scaled values. So each column that would stay
as it is gets a free-form fit to that size, and to all that the factor leaves alone. It is harmless
if the fit does nearly as well without the size.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.regions.probes import LARGEST_COUNT, is_angle
from attobarn.analysis.data.reading.scaling.followers import CATEGORIES, distinct
from attobarn.analysis.data.reading.scaling.laws import Law
from attobarn.analysis.data.reading.values import Counts, Frame, Values

FEWEST_ROWS, MOST_ROWS = 60, 2000
MOST_SCALED, MOST_ANGLES, MOST_OTHERS, MOST_CURVES = 16, 8, 100, 8
KNOTS = np.array([0, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 1])
# What the size leaves of a column's unexplained variance, if it is tied to it, and if it follows.
TIED, FOLLOWS = 0.4, 0.05
_OPENING = re.compile(r"(?i)(^|[\W_])(d|delta)_?r(?![a-z])|cos")


def _ranks(numbers: Floats) -> Floats:
    """From 0 to 1, and below 0 where there is no value."""
    known = np.sort(numbers[np.isfinite(numbers)])
    return np.where(np.isfinite(numbers), known.searchsorted(numbers) / max(len(known), 1), -1)


def _hats(ranks: Floats, knots: Floats) -> Floats:
    return np.column_stack([np.interp(ranks, knots, peak, left=0) for peak in np.eye(len(knots))])


class _Variable:
    """`curve` spans the smooth functions of it, and `coarse` is for those of two variables."""

    def __init__(self, numbers: Floats) -> None:
        self.ranks = _ranks(numbers)
        self.bins = np.floor(8 * self.ranks).astype(np.int64).clip(-1) + 1
        self.numbers = np.where(np.isfinite(numbers), numbers, 0)
        centred = self.ranks - self.ranks.mean()
        self.unit = centred / (np.linalg.norm(centred) or 1)

    def likeness(self, other: "_Variable") -> float:
        return abs(float(self.unit @ other.unit))

    def curve(self) -> Floats:
        return np.column_stack([self.numbers, _hats(self.ranks, KNOTS)])

    def coarse(self) -> Floats:
        return _hats(self.ranks, KNOTS[[0, 2, 3, 5, 8]])

    def gain(self, left: Floats) -> float:
        sums, counts = np.bincount(self.bins, left), np.bincount(self.bins)
        return float((sums**2 / counts.clip(1)).sum())


def _fit(target: Floats, blocks: list[Floats]) -> tuple[Floats, float, float]:
    """The residuals, their variance, and the coefficient of the first column."""
    design = np.column_stack(blocks)
    design = design - design.mean(axis=0)
    norms = np.linalg.norm(design, axis=0) + 1e-12
    design, target = design / norms, target - target.mean()
    solution = np.linalg.solve(design.T @ design + 1e-9 * np.eye(len(norms)), design.T @ target)
    left = target - design @ solution
    return left, float(left @ left) / max(len(left) - len(norms), 1), solution[0] / norms[0]


def _explaining(target: Floats, given: list[Floats], others: list[_Variable]) -> list[Floats]:
    """The curves and surfaces in the others that best improve on what is given."""
    rows, chosen, blocks = len(target), list[_Variable](), list[Floats]()
    left, variance, _ = _fit(target, given)
    while len(chosen) < min(MOST_CURVES, rows // 60):
        rest = [each for each in others if each not in chosen]
        best = max(rest, key=lambda each: each.gain(left), default=None)
        if best is None or best.gain(left) < 20 * variance:
            break
        chosen.append(best)
        blocks.append(best.curve())
        left, variance, _ = _fit(target, given + blocks)
    for one, two in combinations(chosen[:4] if rows >= 500 else (), 2):
        both = (one.coarse()[:, :, None] * two.coarse()[:, None, :]).reshape(rows, -1)
        if (less := _fit(target, [*given, *blocks, both])[1]) < 0.85 * variance:
            variance, blocks = less, [*blocks, both]
    return blocks


def _tie(target: Floats, size: _Variable, others: list[_Variable]) -> tuple[float, float]:
    """What the size leaves of the unexplained variance, and the target's slope in it."""
    rows = len(target)
    # In a narrow peak the size and the angles cancel, and neither explains the target alone.
    blocks = [np.ones((rows, 1)), *_explaining(size.numbers, [target], others)]
    blocks += _explaining(target, [size.curve(), *blocks], others)
    left = _fit(target, [size.curve(), *blocks])[0]
    # No curve follows a formula into its poles.
    usual = np.abs(left) <= np.quantile(np.abs(left), 0.95 if rows >= 500 else 1)
    target, blocks = target[usual], [block[usual] for block in blocks]
    with_size = _fit(target, [size.curve()[usual], *blocks])[1]
    without = _fit(target, blocks)[1]
    if not without - with_size > 0.02 * target.var() > 0:
        return 1.0, 0.0
    _, straight, slope = _fit(target, [size.numbers[usual], *blocks])
    return with_size / without, slope if straight < 1.1 * with_size + 0.002 * without else 0.0


def _beside(values: Values, like: Values) -> Iterator[Floats]:
    """What a column has for each entry of another."""
    if values.shape == like.shape:
        yield values.numbers
    elif values.counts is None:
        yield like.spread(values.numbers)
    elif like.counts is None:
        yield from (values.entry(0), values.entry(1))


def _is_angle(name: str, numbers: Floats) -> bool:
    return bool(is_angle(name) or _OPENING.search(name)) and not (np.abs(numbers) > 20).any()


def _is_measured(numbers: Floats) -> bool:
    known = numbers[np.isfinite(numbers)]
    if distinct(known) <= CATEGORIES:
        return False
    return bool((known % 1).any() or np.median(np.abs(known)) > LARGEST_COUNT)


def is_untested(name: str, numbers: Floats) -> bool:
    """Whether a column might follow from the scaled ones, and has too few values for the fit."""
    is_short = np.count_nonzero(np.isfinite(numbers) & (numbers != 0)) < FEWEST_ROWS
    return bool(is_short and _is_measured(numbers) and not _is_angle(name, numbers))


@dataclass
class _Surroundings:
    """For some entries of a column: the size, what has no dimension, and the unscaled columns."""

    size: _Variable
    harmless: list[_Variable]
    others: list[tuple[str, _Variable]]


class Dependence:
    """`laws` are those known so far, and `angles` are known as such without their names."""

    def __init__(
        self,
        frame: Frame,
        declared: list[str],
        laws: Mapping[str, Law | None],
        angles: Collection[str],
        labels: Collection[str],
    ) -> None:
        self.frame, self.declared, self.laws = frame, declared, dict(laws)
        self.free = [name for name in frame if name not in laws and name not in labels]
        self.angles = [n for n in self.free if n in angles or _is_angle(n, frame[n].numbers)]
        self.last: tuple[bytes, _Surroundings | None] = b"", None

    def _logarithms(self, names: list[str], like: Values) -> list[Floats]:
        found = [
            law.logarithm(numbers)
            for name in names
            if name in self.frame and (law := self.laws[name])
            for numbers in _beside(self.frame[name], like)
        ]
        return [np.where(np.isfinite(each), each, np.nan) for each in found[:MOST_SCALED]]

    def _surroundings(self, like: Values, rows: Counts) -> _Surroundings | None:
        def taken(names: list[str]) -> list[tuple[str, Floats]]:
            return [(n, each[rows]) for n in names for each in _beside(self.frame[n], like)]

        logs = [each[rows] for each in self._logarithms(list(self.laws), like)]
        own = [each[rows] for each in self._logarithms(self.declared, like)] or logs
        if not own:
            return None
        size = np.nansum(own, axis=0) / np.isfinite(own).sum(axis=0)
        angles = [numbers for _, numbers in taken(self.angles)][:MOST_OTHERS]
        harmless = [*(each - size for each in logs if len(logs) > 1), *angles]
        for one, two in combinations(angles[:MOST_ANGLES], 2):
            harmless += [np.abs(one - two), np.cos(one - two)]
            harmless += [np.log(np.cosh(a) - np.cos(b)) for a, b in ((one, two), (two, one))]
        rest = [n for n in self.free if n not in self.angles and n not in self.laws]
        others = [(name, _Variable(numbers)) for name, numbers in taken(rest[:MOST_OTHERS])]
        return _Surroundings(_Variable(size), list(map(_Variable, harmless)), others)

    def _judge(self, name: str) -> tuple[float, Law | None]:
        """How much the size leaves unexplained, and the law, if the column clearly has one."""
        values = self.frame[name]
        known = np.isfinite(values.numbers) & (values.numbers != 0)
        known &= np.isfinite(self._logarithms(list(self.laws), values)).any(axis=0)
        rows = np.flatnonzero(known)
        rows = np.sort(rows[np.unique(values.numbers[rows], return_index=True)[1]])[:MOST_ROWS]
        if len(rows) < MOST_ROWS // 4:  # Its values repeat because they have few digits.
            rows = np.flatnonzero(known)[:MOST_ROWS]
        if len(rows) < FEWEST_ROWS:
            return 1.0, None
        if self.last[0] != (key := values.shape + rows.tobytes()):
            self.last = key, self._surroundings(values, rows)
        if not (around := self.last[1]):
            return 1.0, None
        own, size = _Variable(values.numbers[rows]), around.size
        # Two followers would explain each other, so the first try is without all that may be one.
        others = [v for other, v in around.others if other != name and v.likeness(own) < 0.95]
        apart = [each for each in others if each.likeness(size) < 0.15]
        least = 1.0
        for given in (apart, others)[: 1 + (len(apart) < len(others))]:
            left, slope = _tie(np.log(np.abs(own.numbers)), size, around.harmless + given)
            power = round(slope)
            if left < FOLLOWS and power and abs(slope - power) < 0.03:
                return left, Law(power=power)
            least = min(least, left, _tie(own.ranks, size, around.harmless + given)[0])
        return least, None

    def settle(self) -> dict[str, Law | None]:
        """The laws, with one or None for each further column that is tied to the scaled ones."""
        suspects = [n for n in self.free if n not in self.angles]
        suspects = [name for name in suspects if _is_measured(self.frame[name].numbers)]
        while suspects:
            found = {name: self._judge(name) for name in suspects}
            suspects = [name for name in suspects if found[name][0] < TIED]
            # Once a follower is scaled, what it was computed with may turn out harmless.
            following = {name: found[name][1] for name in suspects if found[name][1]}
            self.laws |= following or dict.fromkeys(suspects)
            suspects, self.last = [n for n in suspects if n not in self.laws], (b"", None)
        return self.laws
