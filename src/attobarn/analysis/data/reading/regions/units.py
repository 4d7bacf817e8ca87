"""A column that holds two units, as when periods in GeV and in MeV were merged into one file."""

from collections import defaultdict

import numpy as np

from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.regions import probes
from attobarn.analysis.data.reading.regions.probes import Rows
from attobarn.analysis.data.reading.values import Counts, values_of

# Sizes are counted in this many bins for each power of ten, from 1e-12 to 1e12.
FINE, DECADES = 200, 12
BINS = 2 * DECADES * FINE
FEWEST_BINS = 8
VALLEY = FINE // 5


def _ratio(counts: Counts) -> int | None:
    """Of two spectra that have a valley between them, and that one unit would make alike."""
    below, filled = (np.append(0, np.cumsum(each)) for each in (counts, counts > 0))
    for cut in range(VALLEY, BINS - VALLEY, FINE // 10):
        low, high = below[cut], below[-1] - below[cut]
        varied = min(filled[cut], filled[-1] - filled[cut]) >= FEWEST_BINS
        if not varied or below[cut + VALLEY] - below[cut - VALLEY] > 0.03 * min(low, high):
            continue
        shares = np.array([0.15, 0.5, 0.85])
        one, two = below.searchsorted([low * shares, low + high * shares]) / FINE - DECADES
        narrow, wide = sorted((np.ptp(one), np.ptp(two)))
        for power in (3, 6):
            if abs(two[1] - one[1] - power) < min(0.5, wide) and wide < 4 * narrow and two[1] > 1:
                return int(10**power)
    return None


class Sizes:
    """Of all of one file's values that the regions read."""

    def __init__(self) -> None:
        self.counts: dict[str, Counts] = defaultdict(lambda: np.zeros(BINS, np.int64))

    def add(self, rows: Rows) -> None:
        for name, values in rows.items():
            if probes.is_numeric(values) and not (probes.is_angle(name) or identity.role(name)):
                numbers = values_of(values).numbers
                real = numbers[np.isfinite(numbers) & (numbers != 0)]
                logs = np.log10(np.abs(real[~probes.placeholders(real)]))
                places = ((logs + DECADES) * FINE).astype(np.int64).clip(0, BINS - 1)
                self.counts[name] += np.bincount(places, minlength=BINS)

    def problem(self) -> str | None:
        for name, counts in self.counts.items():
            if ratio := _ratio(counts):
                return (
                    f"column {name!r} holds the same spectrum twice, {ratio:,} times apart, as if "
                    "some rows were in GeV and others in MeV. A region can suit only one of them. "
                    "Convert all rows to one unit"
                )
        return None
