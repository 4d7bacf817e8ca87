"""A fit outside pyhf must stand at its cost's minimum, and quote the interval of its profile."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Finite, Fit, Pair, Result, read_records, sides
from attobarn.files import Strict

MAX_FALL = 0.5  # of -2 ln L, from the code's minimum to the program's
MAX_SHIFT = 0.2  # of the interval's half width
SIZE_TOLERANCE = 0.1
TOO_SMALL = 0.8
EXACT = 1e-6
MAX_COMPONENTS = 12


class Scan(Strict):
    """-2 ln L along one parameter. `bounded` says which ends are the parameter's limits."""

    at: Annotated[list[Finite], Field(min_length=3)]
    cost: list[Finite]
    bounded: tuple[bool, bool] = (False, False)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if len(self.at) != len(self.cost) or any(a >= b for a, b in pairwise(self.at)):
            raise ValueError("a scan needs rising points, and a cost for each")
        return self

    def parabola(self, *through: int) -> tuple[float, float, float]:
        """The cost, slope and curvature, at the second of three points, of the one through them."""
        (a, b, c), (u, v, w) = ([each[i] for i in through] for each in (self.at, self.cost))
        curvature = ((w - v) / (c - b) - (v - u) / (b - a)) / (c - a)
        return v, (v - u) / (b - a) + curvature * (b - a), curvature

    @property
    def is_parabola(self) -> bool:
        middle = len(self.at) // 2
        level, slope, curvature = self.parabola(0, middle, -1)
        shifts = (at - self.at[middle] for at in self.at)
        drawn = (level + shift * (slope + shift * curvature) for shift in shifts)
        worst = max(abs(a - b) for a, b in zip(drawn, self.cost, strict=True))
        return worst <= EXACT * min(max(self.cost) - min(self.cost), 100)

    def minimum(self, *, on_grid: bool) -> tuple[float, float]:
        """Its place and cost. On a grid, it lies between the points."""
        index = self.cost.index(min(self.cost))
        if not on_grid or index in (0, len(self.at) - 1):
            return self.at[index], self.cost[index]
        level, slope, curvature = self.parabola(index - 1, index, index + 1)
        return self.at[index] - slope / (2 * curvature), level - slope**2 / (4 * curvature)

    def reach(self, best: float, level: float, side: int) -> float | None:
        """How far below (0) or above (1) the cost has risen by one, or the parameter ends."""
        outward = sorted(
            (abs(at - best), math.sqrt(max(cost - level, 0)))
            for at, cost in zip(self.at, self.cost, strict=True)
            if (at > best if side else at < best)
        )
        for (near, low), (far, high) in pairwise([(0.0, 0.0), *outward]):
            if high >= 1:
                return near + (far - near) * (1 - low) / (high - low)
        return abs(self.at[-side] - best) if self.bounded[side] or not outward else None


class Profile(Strict):
    """Scans by result. Only the program's own have the cost at the code's point and at `lowest`."""

    scans: dict[str, Scan]
    claimed: Finite = 0
    minimum: Finite = 0
    lowest: dict[str, Finite] = {}


def _sizes(claim: Result) -> list[Pair]:
    """What the profile's sides may be: the whole, or `stat` with any components in the fit."""
    sizes = {name: sides(size) for name, size in claim.components.items()}
    sums = [sizes.pop("stat", (0.0, 0.0))]
    for size in sorted(sizes.values(), key=sum, reverse=True)[:MAX_COMPONENTS]:
        sums += [sides([each, size]) for each in sums]
    assert isinstance(claim.uncertainty, int | float)
    whole = (claim.down or 0, claim.up or 0) if claim.up or claim.down else sides(claim.uncertainty)
    return [whole, *filter(any, sums)]


def _interval(claim: Result, down: float, up: float, said: str, *, tenth: bool) -> Remark:
    """On the `tenth`, few events make a profile lopsided that will not be so on all the data."""
    if not claim.uncertainty or claim.kind not in ("measured", "expected"):
        return statement(f"{said}.")

    def ratios(size: Pair) -> list[float]:
        """A symmetric uncertainty may lie anywhere between the two sides."""
        if size[0] == size[1]:
            return [size[0] / min(max(size[0], min(down, up)), max(down, up))]
        return [side / own for side, own in zip(size, (down, up), strict=True) if own]

    def worst(size: Pair) -> float:
        return max(ratios(size), key=lambda each: abs(each - 1))

    sizes = _sizes(claim)
    # Symmetric and asymmetric components add up to sides that need not follow the profile's.
    mean = sum(sizes[0]) / 2
    if (whole := min(ratios((mean, mean) if claim.components else sizes[0]))) < TOO_SMALL:
        return failure(
            f"{said}, with {whole:.2g} times that uncertainty. Quote the interval of the fit."
        )
    if not (agreeing := [size for size in sizes if abs(worst(size) - 1) <= SIZE_TOLERANCE]):
        nearest = min(map(worst, sizes), key=lambda each: abs(each - 1))
        return warning(f"{said}, with {nearest:.2g} times that uncertainty.")
    if (longer := max(map(max, agreeing)) / max(down, up)) < 1 - SIZE_TOLERANCE:
        return (statement if tenth else warning)(
            f"{said}, with a symmetric uncertainty of {longer:.2f} times the longer side. "
            "Quote both sides, as Minos gives them."
        )
    return statement(f"{said}, with an uncertainty that agrees.")


def _claim(run: CodeRun, name: str, scan: Scan, source: str, *, own: bool) -> Remark:
    claim = run.outputs.results.get(name)
    if claim is None or not isinstance(claim.value, int | float):
        return failure(f"{source} is for {name}, which is no single result.")
    best, level = scan.minimum(on_grid=not own)
    down, up = (scan.reach(best, level, side) for side in (0, 1))
    if down is None or up is None or not down + up:
        return failure(
            f"{source} does not rise by one on each side of its minimum, so it gives {name} no "
            "interval. Scan further, or constrain the parameter."
        )
    digits = max(0, 2 - math.floor(math.log10(max(down, up))))
    said = (
        f"{source} gives {best:.{digits}f} +{up:.3g} -{down:.3g} for {name}, "
        f"and the code {claim.value:.{digits}f}"
    )
    if abs(claim.value - best) > MAX_SHIFT * max(down, up):
        return failure(
            f"{said}. Either the fit stopped early (try Minuit's strategy 2, or parameters that "
            "are less correlated), or the result is not that parameter in the same unit."
        )
    return _interval(claim, down, up, said, tenth=run.phase.view == "partial")


def _shape(name: str, fit: Fit, profile: Profile) -> Iterator[Remark]:
    """A parabola drawn through a result bears out any interval."""
    if not profile.lowest:
        yield statement(
            f"The program did not evaluate the cost of {name}: the scan is the code's.", "caveat"
        )
    if not any(scan.is_parabola for scan in profile.scans.values()):
        return
    said = f"The profile of the fit {name} is an exact parabola"
    has_residuals = fit.chi2 and fit.ndf and math.isclose(fit.chi2, profile.minimum, rel_tol=0.01)
    if profile.lowest and (fit.asimov or has_residuals):
        yield statement(
            f"{said}, as that of linear least squares is. A drawn one would pass too.", "caveat"
        )
    else:
        yield warning(
            f"{said}, which may be drawn from the result and so confirms nothing. Hand over the "
            "cost of the data, with chi2 and ndf if it is linear least squares."
        )


def _fit(run: CodeRun, name: str, profile: Profile) -> Iterator[Remark]:
    if (fall := profile.claimed - profile.minimum) > MAX_FALL:
        point = ", ".join(f"{key} = {value:.6g}" for key, value in [*profile.lowest.items()][:20])
        yield failure(
            f"The fit {name} is not at its minimum: -2 ln L is lower by {fall:.3g} at {point}. "
            "Start the fit there, or set limits that exclude that point if it is unphysical."
        )
        return
    own = bool(profile.lowest)
    source = f"attobarn's own profile of {name}" if own else f"The code's scan of {name}"
    for result, scan in profile.scans.items():
        yield _claim(run, result, scan, source, own=own)
    if own and not profile.scans:
        yield statement(f"attobarn finds no lower minimum of {name}, which names no result.")
    yield from _shape(name, run.outputs.fits[name], profile)


def audit(run: CodeRun) -> Iterator[Remark]:
    problems: list[str] = []
    profiles = read_records(run.files / "profiles.json", Profile, problems)
    yield from map(failure, problems)
    fits = run.outputs.fits
    if unchecked := [name for name in fits if name not in profiles]:
        yield statement(
            f"Not checked by program: the minimum and the intervals of {', '.join(unchecked)} "
            "are as the code reports them.",
            "unchecked",
        )
    covered = {name for each in run.outputs.likelihoods.values() for name in each.results.values()}
    covered.update(result for name in fits if name in profiles for result in profiles[name].scans)
    others = [name for name in filter(run.is_asked, run.of_kind("measured")) if name not in covered]
    if others and len(unchecked) < len(fits):
        yield statement(f"No checked fit gives {', '.join(others)} directly.", "caveat")
    for name in fits:
        if name in profiles:
            yield from _fit(run, name, profiles[name])
