"""Sharp cuts in a spectrum. Their true places are known, so their scaled ones would be the factor.

All is on a logarithmic axis, along which the factor is a shift.
"""

from dataclasses import dataclass, field

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.values import Counts

BIN = 1e-4
MOST_BLUR = 100
# A step inside the range is looked for in so many windows on either side, of each of these widths.
# A wide fall is left alone: it is a Jacobian peak, and what an analysis measures.
WINDOWS = 8
RISES, FALLS = (25, 50, 100, 200, 400), (25, 50, 100)
SIGNIFICANT = 20
# The least rise from one window to the next, and how far behind it the spectrum must stay level.
JUMP, PLATEAU = 1.6, 600

# The interval in which an edge lies.
type Edge = tuple[float, float]


@dataclass
class Spectrum:
    """A fine histogram of the logarithm of a quantity's size, without its empty bins."""

    bins: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    counts: Counts = field(default_factory=lambda: np.zeros(0, np.int64))

    @staticmethod
    def of(numbers: Floats) -> "Spectrum":
        logs = np.log(np.abs(numbers))
        bins = np.floor(logs[np.isfinite(logs)] / BIN).astype(np.int64)
        return Spectrum(*np.unique(bins, return_counts=True))

    def __add__(self, other: "Spectrum") -> "Spectrum":
        bins, places = np.unique(np.concatenate([self.bins, other.bins]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([self.counts, other.counts]), len(bins))
        return Spectrum(bins, counts.astype(np.int64))

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def mirrored(self) -> "Spectrum":
        return Spectrum(-1 - self.bins[::-1], self.counts[::-1])

    def below(self, bins: Floats | Counts | float) -> Counts:
        """How many values lie below each of these bins."""
        return np.append(0, np.cumsum(self.counts))[np.searchsorted(self.bins, bins)]

    def ranked(self, ranks: list[int]) -> Floats:
        """The bins of the values at these places from the bottom, which is 1."""
        return self.bins[np.searchsorted(np.cumsum(self.counts), ranks)].astype(np.float64)


def _level(first: float, early: float, late: float, most: float) -> bool:
    """Of the values at places 1, k and 4k. The ratio is 1/3 behind a cut, and over 1 in a tail."""
    return early - first < most * (late - early)


def ends_abruptly(ordered: Floats) -> bool:
    """Whether sorted values start at their full density."""
    rank = min(len(ordered) // 8, 30)
    return rank >= 10 and _level(ordered[0], ordered[rank - 1], ordered[4 * rank - 1], 0.6)


def _holds_round_number(low: float, high: float, sign: int) -> bool:
    """Of two digits, between these bins. `sign` is -1 in a mirrored spectrum."""
    ends = np.exp(sign * BIN * np.array([low, high]))
    return bool(np.ptp(np.floor(ends / 10 ** np.floor(np.log10(ends.min()) - 1))))


def _start(spectrum: Spectrum, sign: int, reach: float, *, likely: bool) -> Edge | None:
    """The cut at the lower end. `reach` is how far the factor can move it, in bins."""
    total = spectrum.total
    if total < 12:
        return None
    rank = min(max(total // 8, 3), 10)
    first, early, late = spectrum.ranked([1, rank, 4 * rank])
    # Slight evidence will do where a mistake costs few rows. It must not cost a narrow peak.
    cheap = spectrum.below(first + reach) <= min(max(total / 20, 30), 0.7 * total)
    if early - first > rank * reach * 0.75:
        return None  # Too few values lie near it to tell the factor.
    if likely and _level(first, early, late + 1, 0.9):
        spacing = (late - first) / (4 * rank)
        if cheap or (total < 80 and _holds_round_number(first - 5 * spacing, first + 1, sign)):
            return first, first + 1
    rank = max(min(total // 8, 16), 10) if likely else 25
    while 8 * rank <= total:
        _, early, late = spectrum.ranked([1, rank, 4 * rank])
        if _level(first, early, late, 0.6 if likely else 0.45):
            # A cut on nearly this quantity is blurred here, on both sides of where it would be.
            blur = 2 * max(early - first - (late - early) / 3, 0)
            return first, first + 1 + min(blur, MOST_BLUR)
        rank *= 2
    return None


def _misfit(design: list[Floats]) -> Floats:
    """What leaves the residuals of a fit with these functions."""
    matrix = np.column_stack(design)
    misfit: Floats = np.eye(len(matrix)) - matrix @ np.linalg.pinv(matrix)
    return misfit


_X = np.arange(2 * WINDOWS) - WINDOWS + 0.5
_SMOOTH = _misfit([_X**0, _X, _X**2])
_STEP = _misfit([_X**0, _X, np.sign(_X), np.abs(_X)])
_KINK = _misfit([_X**0, _X, _X**2, _X**3, np.abs(_X)])


def _rises(spectrum: Spectrum, width: int) -> list[Edge]:
    """Where a step fits far better than a curve, and fits well. The flank of a peak does not."""
    stride = max(width // 8, 1)
    places = np.unique(spectrum.bins // stride) * stride
    before, after = np.diff(spectrum.below(places[:, None] + width * np.arange(-1, 2))).T
    places = places[(after > JUMP * before) & (after - before > 3 * np.sqrt(after + before))]
    if not len(places):
        return []
    counts = np.diff(spectrum.below(places[:, None] + width * np.arange(-WINDOWS, WINDOWS + 1)))
    heights = 2 * np.sqrt(counts + 0.375)  # Each has a variance of one.
    smooth, step, kink = (np.square(heights @ m).sum(axis=1) for m in (_SMOOTH, _STEP, _KINK))
    gain, far = smooth - step, max(PLATEAU, 3 * width)
    behind = np.diff(spectrum.below(places[:, None] + far * np.arange(3))) * width / far
    level = counts[:, WINDOWS : WINDOWS + 2].mean(axis=1)
    stays = (behind[:, 1] > 0.4 * level) & (behind[:, 0] < 1.5 * level)
    # Behind a peak the spectrum is back where it was.
    start, stop = max(PLATEAU // 2, 2 * width), max(2 * PLATEAU, 5 * width)
    soon = (spectrum.below(places + stop) - spectrum.below(places + start)) * width / (stop - start)
    stays &= 2 * soon > level + counts[:, WINDOWS - 3 : WINDOWS].mean(axis=1)
    good = (gain > SIGNIFICANT) & (step - 3 * WINDOWS < gain / 3) & (kink - step > gain / 4)
    # A trigger's turn-on is no sharp step, but it rises from nothing to a plateau.
    top = counts[:, WINDOWS : WINDOWS + 4]
    flat = (top.min(axis=1) > 0.6 * top.max(axis=1)) & (behind[:, 1] > 0.55 * level)
    good |= flat & (level > 25) & (counts[:, WINDOWS - 2] < level / 10)
    found: list[float] = []
    rising = np.flatnonzero(good & stays)
    for place in places[rising[np.argsort(-gain[rising], kind="stable")]].tolist():
        if all(abs(place - other) > 2 * width for other in found):
            found.append(place)
    return [(place - width * 0.75, place + width * 0.75) for place in found]


def _lower_edges(spectrum: Spectrum, sign: int, reach: float, *, likely: bool) -> list[Edge]:
    edges = [start] if (start := _start(spectrum, sign, reach, likely=likely)) else []
    widths = RISES if sign > 0 else FALLS
    for width in widths if likely and spectrum.total else ():
        for low, high in _rises(spectrum, width):
            if not any(low < b and a < high for a, b in edges):
                edges.append((low, high))
    return edges


def find_edges(spectrum: Spectrum, reach: float, *, likely: bool) -> list[Edge]:
    """`reach` is the logarithm of the largest factor over the smallest.

    Unless a cut on this quantity is `likely`, only a plain one at either end counts.
    """
    lower = _lower_edges(spectrum, 1, reach / BIN, likely=likely)
    upper = _lower_edges(spectrum.mirrored(), -1, reach / BIN, likely=likely)
    return [(a * BIN, b * BIN) for a, b in (*lower, *((-b, -a) for a, b in upper))]


def category_edges(numbers: Floats, categories: list[Floats]) -> list[Edge]:
    """Cuts that hold for one trigger, channel or file, and that the other rows would cover."""
    logs = np.log(np.abs(numbers))
    order = np.flatnonzero(np.isfinite(logs))
    order = order[np.argsort(logs[order])]
    logs, edges = logs[order], []
    for category in categories:
        labels = category[order]
        for label in np.unique(labels[np.isfinite(labels)]):
            for sign in (1, -1):
                places = np.flatnonzero((labels == label)[::sign])
                ordered = sign * logs[::sign]
                if len(places) < 40 or places[0] < 20:
                    continue
                # At the category's share of the rows behind its end, so many are missing before.
                span = ordered[places[19]] - ordered[places[0]]
                before = places[0] - np.searchsorted(ordered, ordered[places[0]] - 3 * span)
                missing = before * 20 / (places[19] - places[0] + 1)
                sudden = places[19] - places[0] < 25 and before >= 20
                if sudden or (missing > 12 and ends_abruptly(ordered[places])):
                    edges.append((sign * ordered[places[0]], sign * ordered[places[0]]))
    return edges
