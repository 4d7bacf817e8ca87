"""How the bins of a histogram scatter about a smooth curve.

Counted events scatter as Poisson says, each bin by itself. Bins that scatter less were made of
their neighbours, and numbers that scatter in step with the counts were made of those events. The
curve is fitted to each stretch of bins alone, so that a peak or an edge spoils only its own.
"""

import math

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.arrays import Floats

# The fewest bins of a stretch, each with the number of terms in its curve.
STRETCHES = {8: 3, 12: 4, 16: 6}
# The log of a chance that no honest histogram reaches.
LOG_CHANCE = -10
# A few small counts may be exactly in step by chance, so a stretch proves no more than this.
LEAST_LOG = -20
# Above this chi-square for each degree of freedom, a stretch shows a shape, and all of them do.
SHAPED, SHAPED_ON_AVERAGE = 2.5, 1.6
IN_STEP = 0.8


def _together(logs: Floats, count: NDArray[np.integer]) -> Floats:
    """The log of the chance that so many logs of chances have such a sum, by Fisher's method."""
    total, powers = np.maximum(-logs.sum(axis=1), 1e-9)[:, None], np.arange(1, logs.shape[1])
    terms = np.where(powers < count[:, None], np.cumsum(np.log(total / powers), axis=1), -np.inf)
    found: Floats = np.logaddexp.reduce(terms, axis=1, initial=0) - total[:, 0]
    return found


class Scatter:
    """Of each row of `counts`. The arrays have axes for rows, stretches and a stretch's bins."""

    def __init__(self, counts: Floats, variances: Floats, edges: Floats, least: int) -> None:
        stretches, terms = counts.shape[1] // least, STRETCHES[least]
        length = counts.shape[1] // stretches
        self.bins = np.arange(stretches * length).reshape(stretches, length)
        self.freedom = length - terms
        widths = np.diff(edges)[self.bins]
        curves = np.vander(np.linspace(-1, 1, length), terms)
        self.counts = counts[:, self.bins]
        # The weight of an entry. Half of one keeps the log of an empty bin finite.
        unit = (variances[:, self.bins].sum(axis=2) + 1e-300) / (self.counts.sum(axis=2) + 1e-300)
        self.counts = self.counts / unit[..., None]
        logs = np.log((self.counts + 0.5) / widths)
        self.smooth = widths * np.exp(logs @ curves @ np.linalg.pinv(curves))
        self._basis = np.linalg.qr(np.sqrt(self.smooth)[..., None] * curves).Q
        self.pulls = self._rest(logs)
        self.misfit = np.square(self.pulls).sum(axis=2) / self.freedom

    def _rest(self, shares: Floats) -> Floats:
        """What no smooth curve explains of relative changes, in units of the Poisson error."""
        scaled = shares * np.sqrt(self.smooth)
        along = np.einsum("rsb,rsbt->rst", scaled, self._basis)
        rest: Floats = scaled - np.einsum("rst,rsbt->rsb", along, self._basis)
        return rest

    def is_too_smooth(self) -> bool:
        filled = self.counts.min(axis=2) >= 3
        # Whole numbers cannot follow a curve more closely than their rounding.
        misfit = np.minimum(self.misfit + (1 / 12 / self.smooth).mean(axis=2), 1)
        half = self.freedom / 2
        # A bound on the lower tail of the chi-square, by its series.
        logs = half * (np.log(half * misfit) - misfit) - math.lgamma(half + 1)
        logs = filled * np.minimum(logs - np.log1p(-half * misfit / (half + 1)), 0)
        return bool(_together(logs, filled.sum(axis=1)).min() < LOG_CHANCE)

    def log_chance(self, values: Floats) -> float:
        """That other numbers follow a row as closely as these ratios, pulls or differences do."""
        values = values[self.bins]
        plain = (self.misfit < SHAPED) & ((self.counts > 0).mean(axis=2) > 0.7)
        plain &= np.isfinite(values).all(axis=1) & (values != values[:, :1]).any(axis=1)
        count, best = plain.sum(axis=1), 0.0
        calm = (self.misfit * plain).sum(axis=1) < SHAPED_ON_AVERAGE * count
        for power in (0, 0.5, 1) if calm.any() else ():
            rest = self._rest(np.nan_to_num(values, posinf=0, neginf=0) / self.smooth**power)
            sizes = np.linalg.norm(rest, axis=2) * np.linalg.norm(self.pulls, axis=2)
            cosines = plain * (rest * self.pulls).sum(axis=2) / (sizes + 1e-300)
            logs = (self.freedom - 1) / 2 * np.log1p(-np.minimum(cosines**2, 1 - 1e-9))
            # Simulation over data goes against the counts, in every stretch alike.
            close = calm & (np.abs(cosines.sum(axis=1)) > IN_STEP * count)
            logs = logs - plain * np.log(
                np.maximum(np.abs(cosines) * (self.freedom * 1.5) ** 0.5, 1)
            )
            best = _together(np.maximum(logs, LEAST_LOG), count)[close].min(initial=best)
        return float(best)


def scatters(counts: Floats, variances: Floats, edges: Floats) -> list[Scatter]:
    """One for each length of stretch that these bins have room for."""
    widths = np.diff(edges)
    usable = len(counts) and np.all(np.isfinite(widths) & (widths > 0))
    return [Scatter(counts, variances, edges, n) for n in STRETCHES if usable and n <= len(widths)]
