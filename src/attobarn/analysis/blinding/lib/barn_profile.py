"""The program's own look at a cost function that the code hands to `barn.fit`.

A function cannot leave its process, so this runs there. It trusts no state of the code's minimiser,
and only measures: audits/profiles.py judges.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from iminuit import Minuit

UNDEFINED = 1e30
DEEPER = 0.1  # Another valley counts if it is lower by this, so that a mirror image does not.
SWEEP = 41
VALLEYS = 3
RESTARTS = 2


def polish(minuit: Any) -> Any:
    """Migrad's running estimate of the curvature can stop it early in a narrow valley."""
    minuit.strategy, minuit.tol = 2, 0.01
    return minuit.hesse().migrad().hesse()


class Surface:
    """A cost as -2 ln L, and the point at which the code says that it is lowest."""

    def __init__(self, minuit: Any) -> None:
        if minuit.errordef not in (0.5, 1):
            raise ValueError("errordef must be 1 for a chi-square or -2 ln L, or 0.5 for -ln L")
        self.function, self.errordef = minuit.fcn, minuit.errordef
        self.names = list(minuit.parameters)
        self.claimed, self.steps = np.array(minuit.values), np.array(minuit.errors)
        self.limits, self.fixed = np.array(minuit.limits, float), np.array(minuit.fixed)

    def __call__(self, point: Any) -> float:
        try:
            value = float(self.function(point)) / self.errordef
        except Exception:  # The code's function need not be defined far from its minimum.
            return UNDEFINED
        return value if math.isfinite(value) else UNDEFINED

    def descend(self, start: Any, held: int | None = None) -> Any:
        own = Minuit(self, np.clip(start, *self.limits.T), name=self.names)
        own.errors, own.limits, own.fixed = self.steps, self.limits, self.fixed
        if held is not None:
            own.fixed[held] = True
        return own.migrad(iterate=2) if own.nfit else own

    def other_starts(self, best: Any) -> Iterator[Any]:
        """The lowest dips along each parameter's axis, and some points at random."""
        dips = []
        far = np.geomspace(2, 300, SWEEP // 2)
        for index in np.flatnonzero(~self.fixed):
            low, high = self.limits[index]
            if math.isfinite(high - low):
                line = np.linspace(low, high, SWEEP)
            else:
                line = np.clip(best[index] + self.steps[index] * np.r_[-far, far], low, high)
            line = np.unique([*line, best[index]])
            points = np.tile(best, (len(line), 1))
            points[:, index] = line
            costs = [UNDEFINED, *map(self, points), UNDEFINED]
            dips += [
                (costs[at + 1], point)
                for at, point in enumerate(points)
                if costs[at + 1] < min(costs[at], costs[at + 2]) and point[index] != best[index]
            ]
        yield from (point for _, point in sorted(dips, key=lambda dip: dip[0])[:VALLEYS])
        shifts = np.random.default_rng(0).normal(0, 5, (RESTARTS, len(best)))
        yield from best + shifts * self.steps * ~self.fixed

    def lowest(self) -> Any:
        best = polish(self.descend(self.claimed))
        errors = np.array(best.errors)
        self.steps = np.where(np.isfinite(errors) & (errors > 0), errors, self.steps)
        for start in self.other_starts(np.array(best.values)):
            other = self.descend(start)
            if other.valid and other.fval < best.fval - DEEPER:
                best = polish(other)
        return best

    def scan(self, best: Any, name: str) -> dict[str, Any]:
        """On each side, points that close in on a rise of one, and two at half and twice that."""
        index, centre = self.names.index(name), np.array(best.values)
        along = np.eye(len(centre))[index]
        if best.covariance is not None and best.covariance[index, index] > 0:
            along = np.array(best.covariance)[index] / best.covariance[index, index]
        rises = {centre[index]: 0.0}

        def rise(shift: float) -> float:
            at = np.clip(centre[index] + shift, *self.limits[index])
            if at not in rises:
                found = self.descend(centre + along * (at - centre[index]), index)
                rises[at] = self(np.array(found.values)) - best.fval
            return rises[at]

        for shift in (-self.steps[index], self.steps[index]):
            reach = shift
            for _ in range(8):
                sigmas = math.sqrt(max(rise(reach), 0))
                if abs(sigmas - 1) < 0.03:
                    break
                reach /= min(max(sigmas, 0.2), 5)
            rise(reach / 2)
            rise(2 * reach)
        places = sorted(rises)
        return {
            "at": places,
            "cost": [rises[place] for place in places],
            "bounded": np.array([places[0], places[-1]]) == self.limits[index],
        }


def adopt(cost: Any, values: dict[str, float], limits: dict[str, Any], errordef: float) -> Any:
    """A Minuit that stands, unfitted, where another minimiser ended."""
    start = np.array([*values.values()], float)
    minuit = Minuit(lambda point: np.asarray(cost(point)).item(), start, name=list(values))
    minuit.errordef = errordef
    for name, pair in limits.items():
        minuit.limits[name] = pair
    return minuit


def profile(surface: Surface, results: dict[str, str]) -> dict[str, Any]:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        best = surface.lowest()
        return {
            "claimed": surface(surface.claimed),
            "minimum": best.fval,
            "lowest": best.values.to_dict(),
            "scans": {result: surface.scan(best, name) for name, result in results.items()},
        }
