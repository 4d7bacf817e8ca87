"""What an analysis' code produces: results, tables, fits, likelihoods and figures."""

import json
import math
import re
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
from attobarn.files import Strict, explain, read_text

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
Quantity = Literal["mu", "significance", "expected_significance", "limit", "expected_limit"]

PHASE_NAMES = {f"p{phase.id}" for kind in KINDS.values() for phase in kind.phases if phase.view}
# Names that mean something else in a template.
RESERVED = {*PHASE_NAMES, "true", "false", "none", "True", "False", "None", "not", "if", "else"}
LARGEST = 1e300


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


def sides(component: float | tuple[float, float]) -> tuple[float, float]:
    """A component of an uncertainty as (down, up)."""
    return component if isinstance(component, tuple) else (component, component)


class Result(Strict):
    """One number, or an array of them, that prose may quote."""

    kind: Kind
    value: int | float | list[float]
    uncertainty: float | list[float] | None = None
    up: Size | None = None
    down: Size | None = None
    components: dict[str, Size | tuple[Size, Size]] = {}
    unit: str = ""
    description: str = ""
    source: str = ""
    cl: Annotated[float, Field(gt=0, lt=1)] | None = None
    band: Annotated[list[Finite], Field(min_length=5, max_length=5)] | None = None
    truth: float | list[float] | None = None
    asimov: bool = False
    nested: bool = False

    @field_validator("value", "uncertainty", "truth", mode="before")
    @classmethod
    def _finite(cls, value: Any) -> Any:
        return None if value is None else _numbers(value)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._check_shapes()
        if self.uncertainty is None:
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

    def _check_shapes(self) -> None:
        if (self.up is None) != (self.down is None):
            raise ValueError("give both up and down, or neither")
        array = isinstance(self.value, list)
        if array and (self.up is not None or self.components or self.band):
            raise ValueError("up, down, components and band need a single value, not an array")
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
        if graded and min(as_list(self.uncertainty or 0)) <= 0:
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
    converged: bool
    covariance_ok: bool
    at_bound: list[str] = []
    chi2: Finite | None = None
    ndf: int | None = None
    asimov: bool = False


class Likelihood(Strict):
    """A workspace, and the names of the results that were computed from it."""

    format: Literal["pyhf"] = "pyhf"
    file: str
    data: Literal["observed", "asimov"]
    results: dict[Quantity, str] = {}


class Normalisation(Strict):
    """The weight of a simulated event. `luminosity` and `cross_section` name results."""

    luminosity: str
    cross_section: str
    sum_of_weights: Annotated[float, Field(gt=0, lt=LARGEST)]
    weight: Finite


class Outputs(Strict):
    results: dict[str, Result] = {}
    tables: dict[str, Table] = {}
    fits: dict[str, Fit] = {}
    likelihoods: dict[str, Likelihood] = {}
    normalisations: dict[str, Normalisation] = {}
    figures: list[str] = []


def read_outputs(folder: Path) -> tuple[Outputs, list[str]]:
    """The valid records in a folder, and one message for each invalid one."""
    problems: list[str] = []
    outputs = Outputs(
        results=_records(folder / "results.json", Result, problems),
        tables=_records(folder / "tables.json", Table, problems),
        fits=_records(folder / "fits.json", Fit, problems),
        likelihoods=_records(folder / "likelihoods.json", Likelihood, problems),
        normalisations=_records(folder / "normalisations.json", Normalisation, problems),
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


def _records[Record: BaseModel](
    path: Path, kind: type[Record], problems: list[str]
) -> dict[str, Record]:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        problems.append(f"{path.name} is not a plain file. Let barn write it.")
        return {}
    if not path.exists():
        return {}
    try:
        data = json.loads(read_text(path))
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
