"""Other histograms that the observed ones might have been, for the checks to run the code on."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from attobarn.analysis.data import formats
from attobarn.analysis.data.reading.binned import stored
from attobarn.analysis.data.reading.binned.stored import Histogram
from attobarn.analysis.data.reading.binned.views import generator, share_of

# The words by which an efficiency's two histograms are told apart.
_PASSED = re.compile(r"(?i)pass(?:ed|ing)?|num(?:er(?:ator)?)?|fired|matched")
_TOTAL = re.compile(r"(?i)tot(?:al)?|all|den(?:om(?:inator)?)?")


def _rewrite(
    path: Path, target: Path, auxiliary: list[str], change: Callable[[str, Histogram], Histogram]
) -> None:
    """Write nothing for a file that holds no histogram, or anything else."""
    if not formats.is_root(path):
        return
    with stored.opened(path) as shelf:
        if shelf.others or not shelf.names:
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        stored.write(
            target,
            (
                (n, shelf[n] if stored.is_auxiliary(n, auxiliary) else change(n, shelf[n]))
                for n in shelf.names
            ),
        )


def _fluctuated(histogram: Histogram, random: np.random.Generator) -> Histogram:
    if histogram.are_counts:
        return histogram.counted(random.poisson)
    # As if each bin's entries had one weight, which gives the right mean and variance.
    with np.errstate(all="ignore"):
        entries = histogram.contents**2 / histogram.variances
    drawn = (entries > 0) & (entries < 2**53)
    entries = np.where(drawn, entries, 1)
    factors = np.where(drawn, random.poisson(entries) / entries, 1)
    return histogram.holding(histogram.contents * factors, histogram.variances * factors)


def _stems(name: str, word: re.Pattern[str]) -> set[tuple[str, str]]:
    return {(name[: each.start()], name[each.end() :]) for each in word.finditer(name)}


def _passed(path: Path, name: str, whole: Histogram) -> tuple[str, Histogram] | None:
    """The histogram that holds some of this one's events, by its name and by its counts."""
    if not (stems := _stems(name, _TOTAL)) or not whole.are_counts:
        return None
    with stored.opened(path) as shelf:
        for other in (each for each in shelf.names if stems & _stems(each, _PASSED)):
            part = shelf[other]
            is_alike = part.contents.shape == whole.contents.shape and part.are_counts
            if is_alike and np.array_equal(part.contents <= whole.contents, ~whole.hidden):
                return other, part
    return None


def write_replica(path: Path, target: Path, auxiliary: list[str], replica: int) -> None:
    """A Poisson bootstrap, bin by bin. An efficiency's total is what passed, and the rest."""

    def drawn(name: str, histogram: Histogram) -> Histogram:
        return _fluctuated(histogram, generator(replica, target.name, name))

    def change(name: str, whole: Histogram) -> Histogram:
        if not (found := _passed(path, name, whole)):
            return drawn(name, whole)
        left = whole.contents - found[1].contents
        counts = drawn(*found).contents + drawn(name, whole.holding(left, left)).contents
        return whole.holding(counts, counts)

    _rewrite(path, target, auxiliary, change)


def _bridged(values: Any) -> Any:
    """Hidden bins are filled from their visible neighbours, along each axis in turn.

    A spectrum that falls where its hidden tail begins goes on falling.
    """

    def line(row: Any) -> Any:
        known, places = ~np.isnan(row), np.arange(len(row))
        if not known.any():
            return row
        filled, last = np.interp(places, places[known], row[known]), places[known][-1]
        if last and 0 < filled[last] < filled[last - 1]:
            filled[last:] *= (filled[last] / filled[last - 1]) ** (places[last:] - last)
        return filled

    for axis in range(values.ndim):
        values = np.apply_along_axis(line, axis, values)
    return np.nan_to_num(values)


def write_stand_in(
    path: Path, target: Path, auxiliary: list[str], share: float, draw: int, *, invent: bool
) -> None:
    """A later view as it might be, from the blinded one. Unless invented, hidden bins are empty."""

    def change(name: str, histogram: Histogram) -> Histogram:
        hidden, seed = histogram.hidden, (draw, target.name, name)
        fill = _bridged if invent else np.nan_to_num
        contents, variances = fill(histogram.contents), fill(histogram.variances)
        if histogram.are_counts:
            drawn = generator(*seed, "invented").poisson(contents)
            contents = variances = np.where(hidden, drawn, contents)
        filled = histogram.holding(contents, variances)
        return share_of(filled, hidden, share, *seed) if share < 1 else filled

    _rewrite(path, target, auxiliary, change)
