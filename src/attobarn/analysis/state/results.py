"""What an analysis' code produces: results, tables, fits, likelihoods and figures."""

import json
import math
import re
from itertools import pairwise, product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AllowInfNan,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from attobarn.analysis.state.phases import KINDS
from attobarn.errors import UsageError
from attobarn.files import MAX_RECORD_BYTES, Strict, explain, read_text

Kind = Literal[
    "measured",
    "expected",
    "count",
    "statistic",
    "limit",
    "closure",
    "stability",
    "input",
    "reference",
]
Quantity = Literal[
    "mu", "significance", "expected_significance", "limit", "expected_limit", "cls", "expected_cls"
]

PHASE_NAMES = {f"p{phase.id}" for kind in KINDS.values() for phase in kind.phases if phase.view}
# Names that mean something else in a template.
RESERVED = {*PHASE_NAMES, "true", "false", "none", "True", "False", "None", "not", "if", "else"}
LARGEST = 1e300
MAX_BINS = 400


def _number(value: Any) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"must be a number, not {type(value).__name__}")
    if not abs(value) < LARGEST:
        raise ValueError("must be finite; find where the NaN, infinity or overflow comes from")
    return value


def _numbers(value: Any) -> int | float | list[float]:
    if not isinstance(value, list | tuple):
        return _number(value)
    if not value:
        raise ValueError("must not be an empty list")
    return [_number(item) for item in value]


Finite = Annotated[float, AllowInfNan(False)]
Size = Annotated[float, Field(ge=0, lt=LARGEST, allow_inf_nan=False)]


def as_list(value: float | list[float]) -> list[float]:
    return value if isinstance(value, list) else [value]


type Pair = tuple[float, float]
type Matrix = list[list[Finite]]


def sides(component: float | Pair | list[Pair]) -> Pair:
    """A component of an uncertainty as (down, up). Several add in quadrature."""
    if isinstance(component, list):
        return math.hypot(*(p[0] for p in component)), math.hypot(*(p[1] for p in component))
    return component if isinstance(component, tuple) else (component, component)


def diagonal(sizes: list[float]) -> Matrix:
    """The covariance of independent numbers with these uncertainties."""
    return [[size * size * (i == j) for j in range(len(sizes))] for i, size in enumerate(sizes)]


def _check_matrix(name: str, matrix: Matrix, rows: int, columns: int) -> None:
    if len(matrix) != rows or any(len(row) != columns for row in matrix):
        raise ValueError(f"{name} must have {rows} rows of {columns} numbers")


class Axis(Strict):
    label: str
    unit: str = ""


class Result(Strict):
    """One number, an array of them or a spectrum, that prose may quote.

    A spectrum has `edges`: a list, or one list for each of two axes. Its bins are always in one
    flat list, in which the last axis runs fastest. Each of its components has a pair (down, up)
    for each bin. `covariance` is that of the whole uncertainty.
    """

    kind: Kind
    value: int | float | list[float]
    uncertainty: float | list[float] | None = None
    up: Size | None = None
    down: Size | None = None
    components: dict[str, Size | tuple[Size, Size] | list[tuple[Size, Size]]] = {}
    unit: str = ""
    description: str = ""
    source: str = ""
    cl: Annotated[float, Field(gt=0, lt=1)] | None = None
    band: Annotated[list[Finite], Field(min_length=5, max_length=5)] | None = None
    truth: float | list[float] | None = None
    asimov: bool = False
    nested: bool = False
    edges: list[Finite] | list[list[Finite]] | None = None
    axes: list[Axis] = []
    covariance: Matrix | None = None
    stat_covariance: Matrix | None = None

    @property
    def axis_edges(self) -> list[list[float]]:
        """The edges along each axis. Only a spectrum has any."""
        nested = [each for each in self.edges or () if isinstance(each, list)]
        flat = [each for each in self.edges or () if not isinstance(each, list)]
        return [flat] if flat else nested

    @property
    def ranges(self) -> list[tuple[Pair, ...]]:
        """For each bin of a spectrum, its (low, high) along each axis."""
        return list(product(*map(pairwise, self.axis_edges))) if self.edges else []

    @property
    def has_budget(self) -> bool:
        """Whether it is a spectrum whose components make a table of systematic uncertainties."""
        return bool(self.edges and self.components.keys() - {"stat"})

    def elements(self) -> list["Result"]:
        """Each bin or element as a single result, with its own components, `up` and `down`."""
        if not isinstance(self.value, list):
            return [self]
        built = []
        for index, value in enumerate(self.value):
            parts = {n: c[index] for n, c in self.components.items() if isinstance(c, list)}
            down, up = sides(list(parts.values()))
            own: dict[str, Any] = {"value": value, "components": parts}
            own |= {"down": down, "up": up} if down != up else {}
            for field in ("uncertainty", "truth"):
                own[field] = (whole := getattr(self, field)) and whole[index]
            own |= {"edges": None, "axes": [], "covariance": None, "stat_covariance": None}
            built.append(self.model_copy(update=own))
        return built

    @field_validator("value", "uncertainty", "truth", mode="before")
    @classmethod
    def _finite(cls, value: Any) -> Any:
        return None if value is None else _numbers(value)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._check_shapes()
        if self.edges is not None:
            self._complete_spectrum()
        elif self.uncertainty is None:
            if self.up is not None and self.down is not None:
                self.uncertainty = (self.up + self.down) / 2
            elif self.components:
                pairs = [sides(component) for component in self.components.values()]
                down, up = (math.hypot(*side) for side in zip(*pairs, strict=True))
                self.uncertainty = (up + down) / 2
                if up != down:
                    self.up, self.down = up, down
        self._check_kind()
        return self

    def _complete_spectrum(self) -> None:
        self._check_bins()
        if self.uncertainty is None and self.components:
            parts = ([sides(c) for c in each.components.values()] for each in self.elements())
            self.uncertainty = [sum(sides(each)) / 2 for each in parts]
        elif self.uncertainty is None and self.covariance:
            self.uncertainty = [math.sqrt(abs(row[i])) for i, row in enumerate(self.covariance)]
        if self.uncertainty is None:
            return
        if self.covariance is None and len(self.components) > 1:
            raise ValueError("give covariance: sizes do not say how the bins are correlated")
        self.covariance = self.covariance or self.stat_covariance
        self.covariance = self.covariance or diagonal(as_list(self.uncertainty))
        if self.stat_covariance is None and isinstance(stat := self.components.get("stat"), list):
            alone = len(self.components) == 1
            self.stat_covariance = (
                self.covariance if alone else diagonal([sum(p) / 2 for p in stat])
            )

    def _check_bins(self) -> None:
        edges = self.axis_edges
        if not 1 <= len(edges) <= 2 or len(self.axes) != len(edges):
            raise ValueError("a spectrum has one or two axes, each with its edges and its label")
        if any(len(each) < 2 or any(b <= a for a, b in pairwise(each)) for each in edges):
            raise ValueError("edges must rise")
        if (count := math.prod(len(each) - 1 for each in edges)) > MAX_BINS:
            raise ValueError(f"a spectrum has at most {MAX_BINS} bins, and this has {count}")
        if not isinstance(self.value, list) or len(self.value) != count:
            raise ValueError(f"value must be a list of {count} numbers, one for each bin")
        for name, component in self.components.items():
            if not isinstance(component, list) or len(component) != count:
                raise ValueError(f"the component {name!r} needs a pair (down, up) for each bin")
        for name in ("covariance", "stat_covariance"):
            if (matrix := getattr(self, name)) is not None:
                _check_matrix(name, matrix, count, count)

    def _check_shapes(self) -> None:
        if (self.up is None) != (self.down is None):
            raise ValueError("give both up and down, or neither")
        array = isinstance(self.value, list)
        if array and (self.up is not None or self.band):
            raise ValueError("up, down and band need a single value, not an array")
        per_bin = any(array or isinstance(each, list) for each in self.components.values())
        if self.edges is None and (per_bin or self.axes or self.covariance or self.stat_covariance):
            raise ValueError(
                "components need a single value, not an array. For bins with components or a "
                "covariance, use barn.spectrum"
            )
        for name, other in (("uncertainty", self.uncertainty), ("truth", self.truth)):
            if other is not None and (
                isinstance(other, list) != array or len(as_list(other)) != len(as_list(self.value))
            ):
                raise ValueError(f"{name} must have the same shape as value")
        if self.uncertainty is not None and min(as_list(self.uncertainty)) < 0:
            raise ValueError("uncertainty must not be negative")
        if self.band and self.band != sorted(self.band):
            raise ValueError("band must rise, from -2 sigma to +2 sigma")

    def _check_kind(self) -> None:
        if self.kind == "stability" and len(as_list(self.value)) < 2:
            raise ValueError("a stability result needs a list of values, one for each subsample")
        if self.nested and self.kind != "stability":
            raise ValueError("only a stability result can be nested")
        graded = self.kind in ("measured", "closure", "stability")
        sizes = as_list(self.uncertainty or 0)
        if self.edges and self.kind == "measured" and self.uncertainty:  # A bin may be empty.
            sizes = [max(sizes)] if any(as_list(self.value)) else [1]
        if graded and min(sizes) <= 0:
            raise ValueError(f"a {self.kind} result needs an uncertainty above zero")
        if self.kind == "closure" and self.truth is None:
            raise ValueError("a closure result needs truth, the value that was put in")
        if self.kind == "limit" and self.cl is None:
            raise ValueError("a limit needs cl, such as 0.95")
        if self.kind in ("input", "reference") and not self.source.strip():
            raise ValueError(f"a result of kind {self.kind!r} needs a source")
        if self.kind == "count" and min(as_list(self.value)) < 0:
            raise ValueError("a count must not be negative")


class Cell(Strict):
    """A table's entry that has an uncertainty."""

    value: Finite
    uncertainty: Size


def _entry(value: Any) -> Any:
    if isinstance(value, dict):
        try:
            return Cell.model_validate(value)
        except ValidationError as error:
            raise ValueError(explain(error)) from None
    return value if value is None or isinstance(value, str | Cell) else _number(value)


Entry = Annotated[str | int | float | Cell | None, BeforeValidator(_entry)]


class Table(Strict):
    columns: Annotated[list[str], Field(min_length=1)]
    rows: Annotated[list[list[Entry]], Field(min_length=1)]
    role: Literal["cutflow", "systematics", ""] = ""
    precision: dict[str, Annotated[int, Field(ge=0, le=15)]] = {}

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if unknown := self.precision.keys() - set(self.columns):
            raise ValueError(f"precision names {min(unknown)!r}, which is not a column")
        for index, row in enumerate(self.rows):
            if len(row) != len(self.columns):
                raise ValueError(
                    f"row {index} has {len(row)} entries for {len(self.columns)} columns"
                )
        return self


class Fit(Strict):
    """`touches` are the parameters that ended at a bound which the code calls physical."""

    converged: bool
    covariance_ok: bool
    at_bound: list[str] = []
    touches: list[str] = []
    chi2: Finite | None = None
    ndf: int | None = None
    asimov: bool = False


class Binning(Axis):
    edges: list[Finite]

    @field_validator("edges")
    @classmethod
    def _rising(cls, edges: list[float]) -> list[float]:
        if any(b <= a for a, b in pairwise(edges)):
            raise ValueError("edges must rise")
        return edges


class Likelihood(Strict):
    """A workspace, the names of the results that were computed from it, and its channels' bins."""

    format: Literal["pyhf"] = "pyhf"
    file: str
    data: Literal["observed", "asimov"]
    results: dict[Quantity, str] = {}
    bins: dict[str, Binning] = {}


class Normalisation(Strict):
    """The weight of a simulated event. `luminosity` and `cross_section` name results."""

    luminosity: str
    cross_section: str
    sum_of_weights: Annotated[float, Field(gt=0, lt=LARGEST)]
    weight: Finite


class Trial(Strict):
    """A true spectrum that barn made up, and what the code unfolded from its folded image."""

    truth: list[Finite]
    unfolded: list[Finite]


class Unfolding(Strict):
    """The inputs of the spectrum of the same name, and what barn saw its unfolding do.

    `response` takes true bins to measured ones, and `conversion` takes them to the spectrum's.
    The first trial has the simulation's truth, and the others have it reweighted. `propagated` is
    the spectrum's covariance from the data's, and `nearby` its median for data a little moved.
    """

    data: Annotated[list[Finite], Field(min_length=1)]
    variances: list[Size]
    background: list[Finite]
    response: Matrix
    conversion: Annotated[Matrix, Field(min_length=1)]
    truth: list[Finite]
    unfolded: list[Finite]
    trials: Annotated[list[Trial], Field(min_length=2)]
    propagated: Matrix
    nearby: list[Finite]

    @model_validator(mode="after")
    def _fitting(self) -> Self:
        measured, true, reported = len(self.data), len(self.truth), len(self.conversion)
        trials = [each for trial in self.trials for each in (trial.truth, trial.unfolded)]
        _check_matrix("variances and background", [self.variances, self.background], 2, measured)
        _check_matrix("response", self.response, measured, true)
        _check_matrix("conversion", self.conversion, reported, true)
        _check_matrix("the unfolded spectra", [self.unfolded, *trials], len(trials) + 1, true)
        _check_matrix(
            "propagated and nearby", [*self.propagated, self.nearby], reported + 1, reported
        )
        return self


class Outputs(Strict):
    results: dict[str, Result] = {}
    tables: dict[str, Table] = {}
    fits: dict[str, Fit] = {}
    likelihoods: dict[str, Likelihood] = {}
    normalisations: dict[str, Normalisation] = {}
    unfoldings: dict[str, Unfolding] = {}
    figures: list[str] = []


def read_outputs(folder: Path) -> tuple[Outputs, list[str]]:
    """The valid records in a folder, and one message for each invalid one."""
    problems: list[str] = []
    outputs = Outputs(
        results=read_records(folder / "results.json", Result, problems),
        tables=read_records(folder / "tables.json", Table, problems),
        fits=read_records(folder / "fits.json", Fit, problems),
        likelihoods=read_records(folder / "likelihoods.json", Likelihood, problems),
        normalisations=read_records(folder / "normalisations.json", Normalisation, problems),
        unfoldings=read_records(folder / "unfoldings.json", Unfolding, problems),
        figures=_figures(folder / "figures"),
    )
    for name in sorted(outputs.results.keys() & outputs.tables.keys()):
        problems.append(f"tables.json: {name!r} is also the name of a result. Rename one of them.")
        del outputs.tables[name]
    return outputs, problems


def _figures(folder: Path) -> list[str]:
    # Agents' code wrote the folder, so a link in it could point at any file of the host.
    if folder.is_symlink():
        return []
    return sorted(p.stem for p in folder.glob("*.png") if p.is_file() and not p.is_symlink())


def read_records[Record: BaseModel](
    path: Path, kind: type[Record], problems: list[str]
) -> dict[str, Record]:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        problems.append(f"{path.name} is not a plain file. Let barn write it.")
        return {}
    if not path.exists():
        return {}
    try:
        data = json.loads(read_text(path, MAX_RECORD_BYTES))
        if not isinstance(data, dict):
            raise ValueError("it must map names to records")
    except (UsageError, ValueError, RecursionError) as error:
        reason = str(error).replace(str(path), "it").rstrip(".")
        problems.append(f"{path.name} is not valid: {reason}. Let barn write it.")
        return {}
    records = {}
    for name, record in data.items():
        where = f"{path.name}: {name!r}"
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            problems.append(f"{where}: a name holds letters, digits and _, and no leading digit.")
        elif name in RESERVED:
            problems.append(f"{where}: templates reserve this name. Choose another.")
        else:
            try:
                records[name] = kind.model_validate(record)
            except ValidationError as error:
                problems.append(f"{where}: {explain(error)}.")
    return records
