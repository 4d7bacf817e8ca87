"""Whether a column is observed values, rounded so far that no single one of them is telling.

No rounded value then occurs more often in the column than in the data. How likely that is by chance
is measured by moving the column a step or two of its last digit.
"""

import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.copies.matching import Block

DECIMALS = (0, 1, 2, 3)
MOVES = (-2, -1, 1, 2)
LOG_CHANCE = -16
# Simulation may share discrete values with the data, so only a measured column is compared.
LEAST_DISTINCT = 0.8
# Such a column may still lie on a grid, which moved values miss. It fills at most this share of it.
LEAST_CHANCE = 0.4
FEWEST = int(LOG_CHANCE / np.log(LEAST_CHANCE))
# Programs round a half differently.
SLIPS = 0.02


class Spectra:
    """The measured columns of some observed rows."""

    def __init__(self, block: Block) -> None:
        columns = (np.sort(values[np.isfinite(values)]) for values in block.values())
        self.columns = [c for c in columns if len(np.unique(c)) > LEAST_DISTINCT * len(c)]

    def holds(self, values: Floats) -> bool:
        if not (longer := [column for column in self.columns if len(column) >= len(values)]):
            return False
        values = values[np.isfinite(values)]
        for scale in (10.0**decimals for decimals in DECIMALS):
            if np.allclose(steps := np.rint(values * scale), values * scale, 1e-7, 1e-6):
                cells, counts = np.unique(steps, return_counts=True)
                is_varied = len(cells) >= FEWEST
                return is_varied and any(_is_part(cells, counts, c * scale) for c in longer)
        return False


def _is_part(cells: Floats, counts: NDArray[np.intp], observed: Floats) -> bool:
    def fit(move: int) -> NDArray[np.bool_]:
        there = observed.searchsorted(cells + move + 0.5 + 1e-6)
        fits: NDArray[np.bool_] = counts <= there - observed.searchsorted(cells + move - 0.5 - 1e-6)
        return fits

    if (in_place := fit(0)).mean() < 1 - SLIPS:
        return False
    inner = (cells + min(MOVES) > observed[0] + 0.5) & (cells + max(MOVES) < observed[-1] - 0.5)
    if (size := np.count_nonzero(inner)) < FEWEST:
        return False
    chance = np.clip(np.mean([fit(move)[inner] for move in MOVES]), LEAST_CHANCE, 1 - 1e-9)
    share = np.clip(in_place[inner].mean(), chance, 1 - 1e-9)
    # Chernoff's bound on a binomial tail.
    surprise = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    return bool(-size * surprise < LOG_CHANCE)
