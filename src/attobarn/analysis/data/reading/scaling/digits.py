"""Keeping a scaled column's digits from giving the factor away.

Stored values lie on a grid: so many decimals, significant digits or bits. Scaled, they would lie on
a grid whose spacing is the factor, and rounding them again would leave a beat pattern. So each
value is first moved to a secret random place within its own rounding interval.
"""

from dataclasses import dataclass

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.identity import Hashes, mix
from attobarn.analysis.data.reading.values import Values

MAX_DIGITS = 15
# Fewer values than this may all be multiples of ten by chance.
ENOUGH = 20


def _decade(values: Floats) -> Floats:
    decade: Floats = 10.0 ** np.floor(np.log10(np.abs(values)))
    return decade


@dataclass
class Grid:
    """The coarsest precision that holds every value of a column."""

    seen: int = 0
    decimals: int = -3
    digits: int = 3
    bits: int = 7
    binary_places: int = 0

    def survey(self, numbers: Floats) -> "Grid":
        values = numbers[np.isfinite(numbers) & (numbers != 0)]
        self.seen += len(values)
        single = (values.astype(np.float32) == values).all() and (values % 1 != 0).any()
        slack = np.abs(values) * (2.0**-23 if single else 2.0**-50)

        def off(step: Floats | float) -> bool:
            return bool((np.abs(np.round(values / step) * step - values) > slack).any())

        decade = _decade(values)
        while self.decimals < 2 * MAX_DIGITS and off(10.0**-self.decimals):
            self.decimals += 1
        while self.digits < MAX_DIGITS and off(decade * 10.0 ** (1 - self.digits)):
            self.digits += 1
        mantissa, exponent = np.frexp(np.abs(values))
        whole = np.ldexp(mantissa, 53).astype(np.int64)
        bits = 54 - np.frexp(whole & -whole)[1]
        self.bits = int(bits.max(initial=self.bits))
        self.binary_places = int((bits - exponent).max(initial=self.binary_places))
        return self

    def step(self, values: Floats) -> Floats:
        decimals = self.decimals if self.seen >= ENOUGH else max(self.decimals, 0)
        decimal = np.maximum(10.0**-decimals, _decade(values) * 10.0 ** (1 - self.digits))
        power = np.maximum(np.frexp(values)[1] - self.bits, -self.binary_places)
        step: Floats = np.maximum(decimal, np.ldexp(1.0, power))
        return step

    def once(self, values: Values) -> Values:
        """Without the copies of a particle in an event's next rows, which would pass for a peak."""
        numbers = values.numbers
        copy = np.zeros(len(numbers), dtype=bool)
        for distance in range(1, 9 if values.counts is None else 1):
            copy[distance:] |= numbers[distance:] == numbers[:-distance]
        copy[copy] = self.step(numbers[copy]) < 1e-4 * np.abs(numbers[copy])
        return values.like(np.where(copy, np.nan, numbers))

    def dither(self, values: Values, seeds: Hashes) -> Floats:
        """How far to move each entry. Each row has a secret seed."""
        numbers = values.numbers
        noise = mix(values.spread(seeds) ^ mix(numbers.view(np.uint64))) / 2.0**64 - 0.5
        return np.where(np.isfinite(numbers) & (numbers != 0), noise * self.step(numbers), 0)
