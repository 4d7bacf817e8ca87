"""A pyhf workspace, as far as an export reads it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from attobarn.analysis.state.results import Finite
from attobarn.errors import UsageError
from attobarn.files import explain

UNBOUNDED = 1e30  # RooFit's infinity

Bound = Annotated[float, AfterValidator(lambda bound: min(max(bound, -UNBOUNDED), UNBOUNDED))]


class Factors(BaseModel):
    lo: Finite
    hi: Finite


class Templates(BaseModel):
    lo_data: list[Finite]
    hi_data: list[Finite]


class Modifier(BaseModel):
    name: str
    type: Literal[
        "normfactor", "normsys", "histosys", "lumi", "staterror", "shapesys", "shapefactor"
    ]
    data: Factors | Templates | list[Finite] | None = None


class Sample(BaseModel):
    name: str
    data: list[Finite]
    modifiers: list[Modifier] = []


class Channel(BaseModel):
    name: str
    samples: list[Sample]


class Observation(BaseModel):
    name: str
    data: list[Finite]


class Parameter(BaseModel):
    name: str
    inits: list[Finite] = []
    bounds: list[tuple[Bound, Bound]] = []
    auxdata: list[Finite] = []
    sigmas: list[Finite] = []
    fixed: bool = False


class Settings(BaseModel):
    poi: str
    parameters: list[Parameter] = []


class Measurement(BaseModel):
    config: Settings


class Workspace(BaseModel):
    channels: list[Channel]
    observations: list[Observation]
    measurements: Annotated[list[Measurement], Field(min_length=1)]

    @property
    def observed(self) -> dict[str, list[float]]:
        return {each.name: each.data for each in self.observations}

    @model_validator(mode="after")
    def _same_bins(self) -> Self:
        for channel in self.channels:
            count = len(self.observed.get(channel.name, []))
            if any(len(sample.data) != count for sample in channel.samples):
                raise ValueError(f"the samples and data of {channel.name!r} differ in their bins")
        return self


def read(file: Path) -> Workspace:
    try:
        return Workspace.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise UsageError(f"{file} is not a pyhf workspace: {explain(error)}.") from None
