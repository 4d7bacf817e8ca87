"""Multiplying a column by the secret factor, so that its digits do not give the factor away.

Stored values lie on a grid: so many decimals, significant digits or bits. Scaled, they would lie on
a grid whose spacing is the factor, and rounding them again would leave a beat pattern. So each
value is first moved to a secret random place within its own rounding interval.
"""

from dataclasses import dataclass

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from attobarn.analysis.data import arrays
from attobarn.analysis.data.arrays import Mask
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.reading.identity import Hashes, mix, text_word
from attobarn.analysis.data.reading.passes import Passes
from attobarn.analysis.data.samples import Scale
from attobarn.errors import UsageError

type Floats = NDArray[np.float64]

MAX_DIGITS = 15


def _flat(name: str, values: ak.Array) -> NDArray[np.number]:
    if arrays.kind(values) not in ("int", "float"):
        raise arrays.not_numbers(f"column {name!r}", values)
    return np.asarray(ak.to_numpy(ak.flatten(values, axis=None)))


def _decade(values: Floats) -> Floats:
    decade: Floats = 10.0 ** np.floor(np.log10(np.abs(values)))
    return decade


@dataclass
class Grid:
    """The coarsest precision that holds every value of a column."""

    name: str
    decimals: int = 0
    digits: int = 3
    bits: int = 7
    binary_places: int = 0

    def survey(self, column: ak.Array) -> None:
        stored = _flat(self.name, column)
        stored = stored[np.isfinite(stored) & (stored != 0)]
        values = stored.astype(np.float64)
        slack = np.abs(values) * (2.0**-23 if stored.dtype == np.float32 else 2.0**-50)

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

    def include(self, other: "Grid") -> None:
        self.decimals = max(self.decimals, other.decimals)
        self.digits = max(self.digits, other.digits)
        self.bits = max(self.bits, other.bits)
        self.binary_places = max(self.binary_places, other.binary_places)

    def step(self, values: Floats) -> Floats:
        decimal = np.maximum(10.0**-self.decimals, _decade(values) * 10.0 ** (1 - self.digits))
        power = np.maximum(np.frexp(values)[1] - self.bits, -self.binary_places)
        step: Floats = np.maximum(decimal, np.ldexp(1.0, power))
        return step


def scaled(column: ak.Array, grid: Grid, factor: float, seeds: Hashes, *, typed: bool) -> ak.Array:
    """The column times the factor, in its own type if `typed`. Each row has a secret seed."""
    _flat(grid.name, column)

    def transform(layouts: list[ak.contents.Content], **_: object) -> ak.contents.Content | None:
        if not all(layout.is_numpy for layout in layouts):
            return None
        stored, seed = (np.asarray(layout.data) for layout in layouts)
        values = stored.astype(np.float64)
        with np.errstate(all="ignore"):
            noise = mix(seed ^ mix(values.view(np.uint64))) / 2.0**64 - 0.5
            moved = np.where(np.isfinite(values) & (values != 0), noise * grid.step(values), 0)
        result = (values + moved) * factor
        if typed and stored.dtype.kind != "f":
            limits = np.iinfo(stored.dtype)
            result = np.clip(np.round(result), limits.min, limits.max)
        return ak.contents.NumpyArray(result.astype(stored.dtype) if typed else result)

    row_seeds = (
        seeds.reshape(-1, *[1] * (column.ndim - 1)) if column.layout.purelist_isregular else seeds
    )
    return ak.transform(transform, column, row_seeds)


class Scaler:
    """The secret factor of one view. Until `survey`, it changes nothing."""

    def __init__(self, passes: Passes) -> None:
        self.passes = passes
        self.grids: list[Grid] = []

    def survey(self, blind: Scale) -> None:
        def survey(file: str, table: Table) -> list[Grid]:
            grids = [Grid(name) for name in blind.scale]
            columns = [table.find(name) for name in blind.scale]
            if len(set(columns)) < len(columns):
                raise UsageError("`scale:` names a column twice. Remove one.")
            for chunk in table.chunks(columns):
                for grid, column in zip(grids, columns, strict=True):
                    grid.survey(chunk[column])
            return grids

        self.grids = [Grid(name) for name in blind.scale]
        for grids in self.passes.each("surveying", survey):
            for grid, found in zip(self.grids, grids, strict=True):
                grid.include(found)

    @property
    def state(self) -> str:
        """All that other files decide about one file's view."""
        return repr([vars(grid) for grid in self.grids])

    def columns(self, table: Table) -> set[str]:
        """Those that `apply` reads."""
        return {table.find(grid.name) for grid in self.grids}

    def apply(self, table: Table, chunk: Chunk, hashes: Hashes) -> Mask:
        """Scale the chunk's columns, and return the rows that may be shown."""
        job = self.passes.job
        for grid in self.grids:
            column, key = table.find(grid.name), np.uint64(job.noise_key) ^ text_word(grid.name)
            chunk.replaced[column] = scaled(
                chunk[column], grid, job.factor, mix(hashes ^ key), typed=table.typed
            )
        return np.ones(chunk.size, dtype=bool)
