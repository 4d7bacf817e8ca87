"""Made-up rows near some real ones, to find where a condition lies without reading its code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Floats, Mask
from attobarn.analysis.data.reading import identity
from attobarn.errors import UsageError

type Rows = dict[str, ak.Array]

# Rows are scaled by up to this many powers of ten either way, in steps of STEP.
DECADES = 7.5
STEP = 0.05
ROWS_AT_ONCE = 100
# Fewer rows are made if they would hold more values, as where each has a waveform.
MOST_VALUES = 3_000_000
# A narrow window is met by luck, so there are up to this many tries to meet it from ENOUGH rows.
TRIES = 40
ENOUGH, FEWEST = 60, 10
NEAR_ROWS = (500, 500, 5000, 5000, 50_000, 50_000)
MOST_WINDOWS = 6
MOST_ENTRIES = 12
LARGEST_COUNT = 30
_ANGLE = re.compile(r"(?<![a-z])(eta|phi)|Eta|Phi|(?i:(eta|phi)[\W_\d]*$|rapid|angle)")
_PLACEHOLDERS = [
    10.0**n - less for n in range(2, 10) for less in (0, 0.01, 0.1, 1) if less or n > 2
]


def placeholders(values: NDArray[Any]) -> Mask:
    """Where a value such as -999 stands for none."""
    size = np.abs(values.astype(np.float64))
    found: Mask = np.isin(size.round(2), _PLACEHOLDERS) | (size >= 2**31 - 1) | (values == -1)
    return found


def entries(values: ak.Array) -> NDArray[Any]:
    return np.asarray(ak.to_numpy(values if values.ndim == 1 else ak.flatten(values, axis=None)))


def _innermost(values: ak.Array) -> ak.Array:
    return values if values.ndim == 1 else _innermost(arrays.unlisted(values)[1])


def is_numeric(values: ak.Array) -> bool:
    return arrays.kind(values) in ("int", "float")


def measured(values: ak.Array) -> Floats:
    """A column's numbers, less those that say nothing of its scale."""
    found = entries(values).astype(np.float64)
    real: Floats = found[(found != 0) & ~placeholders(found)]
    return real


def is_angle(name: str) -> bool:
    return bool(_ANGLE.search(name))


def _is_whole(values: NDArray[Any]) -> bool:
    return bool(np.all(values == np.rint(values)))


def _is_score(values: Floats) -> bool:
    return bool(np.all(np.abs(values) <= 1))


def with_units(rows: Rows) -> list[str]:
    """The columns that another unit would change: no angle, score, count or event number."""
    found = {
        name: measured(values)
        for name, values in rows.items()
        if is_numeric(values) and not (is_angle(name) or identity.role(name))
    }
    real = [n for n, values in found.items() if not _is_whole(values) and not _is_score(values)]
    whole = {n: values for n, values in found.items() if len(values) and _is_whole(values)}
    varied = [n for n, values in whole.items() if len(np.unique(values)) > LARGEST_COUNT]
    return real + varied or [n for n, v in whole.items() if np.abs(v).max() > LARGEST_COUNT]


def scaled(values: ak.Array, factors: Floats) -> ak.Array:
    """Each row times its factor. Placeholders stay, and whole numbers stay whole."""
    if values.ndim > 1:
        counts, inner = arrays.unlisted(values)
        return ak.unflatten(scaled(inner, np.repeat(factors, counts)), counts)
    old = entries(values)
    new = np.where(placeholders(old), old, old * factors)
    return ak.Array(np.rint(new).astype(old.dtype) if old.dtype.kind == "i" else new)


@dataclass
class Window:
    """For each of some rows, the powers of ten between which scaling it fulfils a condition."""

    low: Floats
    high: Floats

    def distance(self, power: float) -> Floats:
        """How far each row, scaled by this power of ten, is from an edge."""
        nearest: Floats = np.minimum(np.abs(self.low - power), np.abs(self.high - power))
        return nearest

    def holds(self, power: float) -> Mask:
        return (self.low < power) & (power < self.high)


class Probe:
    """Asks `condition` about rows made from `rows`. `literals` are the values that it names."""

    def __init__(
        self, condition: Callable[[Rows], Mask], rows: Rows, literals: set[float | str]
    ) -> None:
        self.condition, self.rows = condition, rows
        self.size = len(next(iter(rows.values())))
        values = sum(len(_innermost(each)) for each in rows.values())
        self.most_rows = max(1, MOST_VALUES * self.size // max(values, 1))
        self.numbers = np.array(sorted(x for x in literals if not isinstance(x, str)), dtype=float)
        self.texts = sorted(x for x in literals if isinstance(x, str))
        if any(arrays.as_flags(values) is not values for values in rows.values()):
            self.texts += ["True", "False"]
        self.random = np.random.default_rng(0)

    def ask(self, rows: Rows) -> Mask:
        try:
            return self.condition(rows)
        except UsageError:  # A function may rightly refuse rows that no detector would give.
            return np.zeros(len(next(iter(rows.values()))), dtype=bool)

    def _nearby(self, name: str, old: NDArray[Any]) -> NDArray[Any]:
        """Values that the column might hold as well, some of them these."""
        count, random = len(old), self.random
        if old.dtype.kind == "b":
            return random.random(count) < 0.5
        if old.dtype.kind == "U":
            return random.choice([*self.texts, *np.unique(old), ""], count)
        real = measured(self.rows[name])
        signs = random.choice([1, 1, 1, -1], count)
        moved = np.where(placeholders(old), old, old * signs * 10 ** random.uniform(-1, 1, count))
        named = np.append(self.numbers, 0)
        if is_angle(name) and not _is_whole(real):
            # A mass grows exponentially with a rapidity, so a factor of ten is no small move.
            moved = random.uniform(-1.5, 1.5, count) * np.abs(real).max()
        if not _is_whole(real):
            other = random.choice(np.append(named[placeholders(named)], [0, -1]), count)
            if _is_score(real):
                other = np.where(random.random(count) < 0.9, random.uniform(-1, 1, count), other)
        else:
            near = np.concatenate([named - 1, named, named, named + 1, np.arange(-2, MOST_ENTRIES)])
            moved, other = np.rint(moved), np.rint(random.choice(near, count))
        ways = random.integers(0, 3, count)
        return np.choose(ways, [old, moved, other]).astype(old.dtype)

    def _loosened(self, name: str, values: ak.Array) -> ak.Array:
        if arrays.kind(values) == "other":
            return values
        if values.ndim == 1:
            return ak.Array(self._nearby(name, entries(values)))
        counts, inner = arrays.unlisted(values)
        return ak.unflatten(self._loosened(name, inner), counts)

    def _mixed(self, count: int) -> Rows:
        """Rows whose values each come from another row, in lists of any length."""
        lengths = self.random.integers(0, MOST_ENTRIES, count)
        mixed = {}
        for name, values in self.rows.items():
            if values.ndim == 1:
                mixed[name] = values[self.random.integers(0, self.size, count)]
                continue
            pool = arrays.unlisted(values)[1]
            if not len(pool):
                pool = ak.Array(np.zeros(1, entries(values).dtype))
            picks = self.random.integers(0, len(pool), lengths.sum())
            mixed[name] = ak.unflatten(pool[picks], lengths)
        return mixed

    def _some(self, count: int, *, mixed: bool) -> Rows:
        picks = self.random.integers(0, self.size, count)
        return self._mixed(count) if mixed else {n: v[picks] for n, v in self.rows.items()}

    def is_near(self) -> bool:
        """Whether a row gets in when each of its values moves by a factor of ten at most."""
        for attempt, count in enumerate(NEAR_ROWS):
            rows = self._some(min(count, self.most_rows), mixed=attempt % 2 == 1)
            if self.ask({name: self._loosened(name, v) for name, v in rows.items()}).any():
                return True
        return False

    def _scan(self, rows: Rows, moving: list[str]) -> Iterator[Floats]:
        """For each row that meets an edge, the powers of ten at which it enters and leaves."""
        count = len(next(iter(rows.values())))
        powers = np.arange(-DECADES, DECADES, STEP) + self.random.uniform(0, STEP, (count, 1))
        picks = np.repeat(np.arange(count), powers.shape[1])
        many = {name: values[picks] for name, values in rows.items()}
        with np.errstate(all="ignore"):
            many |= {name: scaled(many[name], 10 ** powers.ravel()) for name in moving}
        inside = self.ask(many).reshape(powers.shape)
        for row in np.flatnonzero(inside.any(axis=1) & ~inside.all(axis=1)):
            edges = powers[row, np.flatnonzero(np.diff(inside[row]))] + STEP / 2
            before, after = [-np.inf] if inside[row, 0] else [], [np.inf] if inside[row, -1] else []
            yield np.concatenate([before, edges, after]).reshape(-1, 2)

    def windows(self, moving: list[str]) -> list[Window]:
        """Where the condition holds as these columns are scaled together, in rising order."""
        found: list[Floats] = []
        count = max(1, min(ROWS_AT_ONCE, int(self.most_rows * STEP / (2 * DECADES))))
        enough = min(ENOUGH, max(FEWEST, count))
        for attempt in range(TRIES):
            # No real row may pass the cuts on the other columns, so then they are made to vary.
            loose = attempt % 2 == 1 and attempt > 2 and len(moving) < len(self.rows) and not found
            rows = self._some(count, mixed=False)
            if loose:
                rows |= {n: self._loosened(n, v) for n, v in rows.items() if n not in moving}
            found += self._scan(rows, moving)
            if len(found) >= enough or (not found and self.ask(rows).all()):
                break
        if not found:
            return []
        sizes = np.bincount([len(spans) for spans in found])
        usual = int(np.flatnonzero(sizes >= max(sizes.max() / 10, 1))[-1])
        if usual == 1 or usual > MOST_WINDOWS:
            return [Window(*np.concatenate(found).T)]
        alike = np.stack([spans for spans in found if len(spans) == usual])
        return [Window(*alike[:, place].T) for place in range(usual)]
