"""`analysis.yaml`: what to analyse, with which models, and within what limits."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from attobarn.analysis.data.books import declaring, inheritance
from attobarn.analysis.data.samples import Sample, SampleName
from attobarn.analysis.data.weighing.quantities import Luminosity
from attobarn.analysis.state.phases import KINDS, TURNS, Kind, Role
from attobarn.analysis.state.settings.authors import Authors, Line, Papers
from attobarn.analysis.state.settings.codebases import Codebases
from attobarn.analysis.state.settings.notify import Notify
from attobarn.errors import UsageError
from attobarn.files import Strict, explain, write_atomic
from attobarn.inspire.lookups import parse_setting
from attobarn.models import DEFAULT_MODEL

Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]


class Config(Strict):
    """Relative paths start from the analysis' folder. config/README.md explains each key."""

    format: Literal[1, 2] = 2
    name: str
    type: Literal["measurement", "search"]
    samples: dict[SampleName, Sample] = {}
    luminosity: Luminosity | None = None
    results: list[Identifier] = []
    simulated: bool = False
    credit: str = ""
    secret: str | None = None
    example: str | None = None
    data_dir: str | None = None

    title: Line = ""
    authors: Authors = []
    note_id: Line = ""
    collaboration: Line = ""
    papers: Papers = []

    model: str = DEFAULT_MODEL
    models: dict[Role, str] = {}
    panel: bool = False
    max_iterations: PositiveInt = 3
    max_regressions: NonNegativeInt = 2
    max_turns: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    output_limit: Annotated[int, Field(ge=200)] = 20_000
    command_timeout: PositiveFloat = 600
    compute_timeout: PositiveFloat = 6 * 3600
    resamples: Annotated[int, Field(ge=0, le=100)] | None = None

    inspire: bool | str | None = None

    profile: str = "local"
    file_jobs: PositiveInt = 50
    notify: Notify = []

    image: str | None = None
    packages: list[str] = []
    software: list[str] = []
    codebases: Codebases = []
    mounts: list[str] = []
    network: bool = False
    sandbox: Literal["apptainer", "none"] = "apptainer"
    yolo: bool = False

    codesign: bool = False
    gates: list[str] = []
    approve_unblinding: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, data: Any) -> Any:
        for key in declaring.KEYS if isinstance(data, dict) else ():
            if key in data:
                raise ValueError(
                    f"`{key}` is read only from the settings that start an analysis, and is then "
                    "spelt out under `samples`. Make the change there"
                )
        return data

    @field_validator("samples", mode="before")
    @classmethod
    def _variations_apart(cls, samples: Any) -> Any:
        return inheritance.set_apart(samples)

    @model_validator(mode="after")
    def _handed_down(self) -> Self:
        self.samples = inheritance.handed_down(self.samples, self.luminosity)
        return self

    @field_serializer("samples", mode="wrap")
    def _stated_once(self, samples: dict[str, Sample], dump: SerializerFunctionWrapHandler) -> Any:
        """Or a change of the luminosity, or of a varied sample, would leave old copies in force."""
        return dump(inheritance.own_parts(samples, self.luminosity))

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not (name[:1].isalnum() and name.isprintable() and len(name.encode()) <= 100) or (
            "/" in name
        ):
            raise ValueError("begin with a letter or digit, use no /, and keep it under 100 bytes")
        return name

    @field_validator("type", "sandbox", mode="before")
    @classmethod
    def _in_any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @field_validator("gates", mode="before")
    @classmethod
    def _name_phases(cls, given: Any, info: ValidationInfo) -> list[str]:
        names = given if isinstance(given, list | tuple) else str(given).split(",")
        if "type" not in info.data:
            return []  # That fault is reported.
        try:
            return [KINDS[info.data["type"]].find(str(name)).id for name in names]
        except UsageError as error:
            raise ValueError(str(error).rstrip(".")) from None

    @field_validator("approve_unblinding", mode="before")
    @classmethod
    def _names_a_person(cls, person: Any) -> Any:
        if isinstance(person, bool):
            raise ValueError("give the name of the person who approves, or leave the key out")
        return person

    @field_validator("inspire")
    @classmethod
    def _switch_or_address(cls, given: bool | str | None) -> bool | str | None:
        if given is not None:
            parse_setting(given)
        return given

    @property
    def kind(self) -> Kind:
        return KINDS[self.type]

    def model_of(self, role: Role) -> str:
        return self.models.get(role, self.model)

    def turns_of(self, role: Role) -> int:
        return self.max_turns or TURNS[role]

    @property
    def all_models(self) -> set[str]:
        return {self.model_of(role) for role in TURNS}

    @property
    def is_open(self) -> bool:
        """Whether agents can reach more than their phase's view."""
        return self.sandbox == "none" or self.network or bool(self.mounts)


def make_config(settings: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise UsageError(f"The analysis' settings are wrong: {explain(error)}") from None


def write_config(path: Path, config: Config) -> None:
    given = config.model_dump(mode="json", exclude_defaults=True, exclude={"format"})
    settings = {"format": 2, **given}
    settings["model"] = config.model
    write_atomic(path, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=100))
