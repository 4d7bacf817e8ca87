"""Which bins of each histogram a sample's regions hide.

A histogram is shown only if the regions are known to apply to it. Any other may hold the same
events by another quantity, and its sum, less the visible bins of the first, is the hidden count.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from attobarn.analysis.data import syntax
from attobarn.analysis.data.reading.binned import intervals
from attobarn.analysis.data.reading.binned.stored import (
    LETTERS,
    Axis,
    Histogram,
    is_auxiliary,
    is_named,
)
from attobarn.analysis.data.reading.scatter import scatters
from attobarn.analysis.data.samples import Sample, function_of
from attobarn.errors import UsageError
from attobarn.files import suggest

# A histogram's path and its axes.
type Shape = tuple[str, tuple[Axis, ...]]

HOW = (
    'Name a histogram and its axis, as in `120 < mass.x < 130` or `column("sr/*").x > 500`. List '
    "those that hold no event of the region under `control_histograms:`, and those that hold no "
    "observed events under `aux_histograms:`."
)
# A last bin with fewer events than this may equal the one before it by chance.
PLATEAU = 30


class WithheldError(Exception):
    """Why a histogram cannot be shown."""


def _looks_smoothed(histogram: Histogram) -> bool:
    """Smoothing keeps the variances of counts, and leaves too little scatter, as summing does."""
    inner = (slice(1, -1),) * len(histogram.axes)
    contents, variances = (
        np.nan_to_num(a[inner]) for a in (histogram.contents, histogram.variances)
    )
    is_whole, had_counts = (np.allclose(a, np.rint(a), 0, 1e-6) for a in (contents, variances))
    had_counts &= bool(0.5 < variances.max() < 2**23)  # Tiny and huge numbers all look whole.
    if not is_whole and (had_counts or np.allclose(variances, contents, 1e-6, 0)):
        return True
    for place, axis in enumerate(histogram.axes):
        sums, spread = (
            np.abs(np.moveaxis(a, place, 0).reshape(len(axis.edges) - 1, -1).sum(axis=1))[None]
            for a in (contents, variances if variances.any() else contents)
        )
        if any(each.is_too_smooth() for each in scatters(sums, spread, np.array(axis.edges))):
            return True
    return False


def require_independent_bins(path: str, histogram: Histogram, *, trusted: bool) -> None:
    """WithheldError if each bin was made of others, so that the visible ones tell of the hidden."""
    inner = histogram.contents[(slice(1, -1),) * len(histogram.axes)]
    widths = reduce(np.multiply.outer, (np.diff(axis.edges) for axis in histogram.axes))
    sums = np.array([histogram.contents.sum(), inner.sum(), (inner * widths).sum()])
    if not histogram.are_counts and np.isclose(sums[:, None], [1, 100], rtol=1e-6).any():
        raise WithheldError("they are normalised to their own sums, which hold the hidden bins")
    steps = np.diff(inner.ravel())
    rises = inner.ndim == 1 and (steps >= 0).all() and (steps > 0).sum() >= 3 and steps[-1] == 0
    levels_off = rises and (inner[-1] >= PLATEAU or np.isclose(inner[-1], 1))
    names = f"{path.rpartition('/')[2]} {histogram.title}"
    if levels_off or re.search("(?i)(?<!ac)cumul|(?<!un)smoothed", names):
        raise WithheldError("they are cumulative or smoothed, so each bin tells of others")
    if not trusted and _looks_smoothed(histogram):
        raise WithheldError(
            "their bins do not scatter as counted events do, as if they were cumulative or "
            "smoothed (if they are neither, give --trust-blind)"
        )


def _owner(name: str) -> str | None:
    """The histograms that a name such as `mass.x` speaks of."""
    owner, _, letter = name.rpartition(".")
    return owner if owner and letter.lower() in LETTERS else None


def _place(name: str, shape: Shape) -> int | None:
    """The axis that a name in a region stands for."""
    path, axes = shape
    if (owner := _owner(name)) or name.lower() in LETTERS:
        place = LETTERS.index(name[-1].lower())
        return place if place < len(axes) and (not owner or is_named(path, [owner])) else None
    called = [
        place
        for place, axis in enumerate(axes)
        for title in (axis.title, re.sub(r"\s*(\[.*\]|\(.*\))\s*$", "", axis.title))
        if name.casefold() in (axis.name.casefold(), title.casefold())
    ]
    if len(set(called)) == 1:
        return called[0]
    return 0 if len(axes) == 1 and is_named(path, [name]) else None


@dataclass
class _Region:
    """A function has no `names`."""

    text: str
    names: list[str]
    # Two histograms whose axis of one letter differs, if the region says only `x`.
    unlike: tuple[str, str] | None = None

    def names_it(self, path: str) -> bool:
        return is_named(path, filter(None, map(_owner, self.names)))

    def concerns(self, path: str) -> bool:
        return self.names_it(path) or not any(map(_owner, self.names))


class Rules:
    """`shapes` are those of all histograms in the sample."""

    def __init__(self, sample: Sample, shapes: Collection[Shape]) -> None:
        self.sample = sample
        self.regions = [
            _Region(text, [] if function_of(text) else self._names(text))
            for text in sample.region or ()
        ]
        self._check_lists(list(dict.fromkeys(path for path, _ in shapes)))
        blinded = [shape for shape in shapes if not self.is_listed(shape[0])]
        for region in self.regions:
            for name in (name for name in region.names if name.lower() in LETTERS):
                place = LETTERS.index(name.lower())
                kinds = {
                    (axes[place].title, axes[place].edges): path
                    for path, axes in blinded
                    if place < len(axes) and region.concerns(path)
                }
                if len(paths := list(kinds.values())) > 1:
                    region.unlike = paths[0], paths[1]

    def _names(self, text: str) -> list[str]:
        return sorted(syntax.columns_used(text, self.sample.define) - {"pi"})

    def _check_lists(self, paths: list[str]) -> None:
        for key in ("control_histograms", "aux_histograms"):
            for pattern in getattr(self.sample, key):
                if not any(is_named(path, [pattern]) for path in paths):
                    raise UsageError(
                        f"`{key}:` has {pattern!r}, which is no histogram{suggest(pattern, paths)}"
                    )
        for path in filter(self.is_auxiliary, paths):
            if region := next((each for each in self.regions if each.names_it(path)), None):
                raise UsageError(
                    f"`{region.text}` hides bins of {path}, which `aux_histograms:` would show "
                    "whole. Narrow one of the two."
                )

    def is_auxiliary(self, path: str) -> bool:
        return is_auxiliary(path, self.sample.aux_histograms)

    def is_listed(self, path: str) -> bool:
        """Whether the user has vouched that it holds no hidden event."""
        named = any(region.names_it(path) for region in self.regions)
        control = is_named(path, self.sample.control_histograms) and not named
        return control or self.is_auxiliary(path)

    def hidden(self, shape: Shape) -> Any:
        """True for each bin that the blinded view hides, flow bins included."""
        path, axes = shape
        hidden = np.zeros([len(axis.edges) + 1 for axis in axes], dtype=bool)
        if self.sample.blind == "none" or self.is_listed(path):
            return hidden
        if self.sample.blind is None:
            return ~hidden
        if not (regions := [region for region in self.regions if region.concerns(path)]):
            raise WithheldError("no region names them")
        for region in regions:
            hidden |= self._reached(region, shape)
        return hidden

    def _reached(self, region: _Region, shape: Shape) -> Any:
        axes, bins = shape[1], {}
        if region.unlike:
            raise WithheldError(
                f"`{region.text}` does not say which it means, and the axes of "
                f"{' and '.join(region.unlike)} differ"
            )
        for name in region.names:
            if (place := _place(name, shape)) is None:
                raise WithheldError(f"they have no axis {name}")
            along = [-1 if each == place else 1 for each in range(len(axes))]
            ends = intervals.of_bins(axes[place].edges)
            bins[name] = intervals.Interval(*(end.reshape(along) for end in ends))
        if not bins:
            raise WithheldError(f"`{region.text}` is no expression of their axes")
        reached = np.broadcast_to(
            intervals.may_hold(region.text, bins, self.sample.define),
            [len(axis.edges) + 1 for axis in axes],
        )
        inner = reached[(slice(1, -1),) * len(axes)]
        if not (inner.any() or (self.sample.trust_blind and reached.any())):
            raise WithheldError(f"`{region.text}` lies outside their axes, perhaps in another unit")
        return reached
