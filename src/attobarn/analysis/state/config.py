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
    """Relative paths start from the analysis' folder. Docstrings become docs/settings.md."""

    format: Literal[1, 2] = 2
    """The version of this file's format. Version 1 is read too."""
    name: str
    """The name of the analysis, and of its folder."""
    type: Literal["measurement", "search", "study"]
    """The kind of analysis, which decides its phases. A [study](study.md) has only one."""
    samples: dict[SampleName, Sample] = {}
    """Each [sample](#a-sample) by its name. `--data`, `--mc` and `--aux` make one each."""
    luminosity: Luminosity | None = None
    """The [integrated luminosity](samples.md), such as `139 fb^-1`."""
    results: list[Identifier] = []
    """Names of results that the code must record and the note must quote."""
    simulated: bool = False
    """Says that the "observed" data are simulated. The note then says so too."""
    credit: str = ""
    """Whose data these are, for the note."""
    secret: str | None = None
    """The seed of the secret factors and of the tenth. Leave it out, and a random one is drawn."""
    example: str | None = None
    """A [shipped example](examples.md), in place of a question and samples."""
    data_dir: str | None = None
    """A local copy of the example's files, in place of a download."""

    title: Line = ""
    """The title in the [byline](publishing.md#the-byline). Without it, the writer chooses."""
    authors: Authors = []
    """Names, or entries with `name` and `affiliation`."""
    note_id: Line = ""
    """The note's number in your group or experiment, such as `AN-2027/001`."""
    collaboration: Line = ""
    """The collaboration that the byline names."""
    papers: Papers = []
    """[PDFs](publishing.md#papers) for the agents to read and cite."""

    model: str = DEFAULT_MODEL
    """The [model](models.md), as `PROVIDER:MODEL`."""
    models: dict[Role, str] = {}
    """Another model for a role, such as `{critical: openai:gpt-6.1-sol}`."""
    panel: bool = False
    """Asks all three reviewers and the arbiter in [every round](review.md)."""
    max_iterations: PositiveInt = 3
    """The most review rounds in a phase."""
    max_regressions: NonNegativeInt = 2
    """How often the arbiter may send the analysis back to an earlier phase."""
    max_turns: PositiveInt | None = None
    """The most model calls in a step. Without it, each role has its own limit."""
    max_cost: PositiveFloat | None = None
    """The budget in US dollars. No call starts that may pass it, or if a price is unknown."""
    output_limit: Annotated[int, Field(ge=200)] = 20_000
    """How many characters of a command's output a model is shown."""
    command_timeout: PositiveFloat = 600
    """The time limit of an agent's command, in seconds."""
    compute_timeout: PositiveFloat = 6 * 3600
    """The time limit of a clean run of the code, in seconds."""
    resamples: Annotated[int, Field(ge=0, le=100)] | None = None
    """The most reruns for each [check](checks.md) that varies the data. Without it, they make as
    many as they need. With 0, the note says that none was made."""

    inspire: bool | str | None = None
    """`on`, `off` or the URL of [INSPIRE-HEP's API](citations.md). It is on for a remote model."""

    profile: str = "local"
    """[Where steps run](clusters.md): `local`, `slurm` or the folder of a profile."""
    file_jobs: PositiveInt = 50
    """The most jobs over which [a step for each file](size.md) is spread."""
    notify: Notify = []
    """[Who is told](sites.md#being-told) when a run waits, halts or ends."""

    image: str | None = None
    """A [container image](containers.md) of your own, as a `.sif` file or a folder."""
    packages: list[str] = []
    """Packages to add to the analysis image, such as `root` or `pypi:zfit`."""
    software: list[str] = []
    """Folders to mount read-only at their own paths, such as `/cvmfs`."""
    codebases: Codebases = []
    """Packages or folders whose [source the agents can look up](index.md)."""
    mounts: list[str] = []
    """Anything else to mount. The note then says that blinding was not enforced."""
    network: bool = False
    """Gives agents the network. The note then says that blinding was not enforced."""
    sandbox: Literal["apptainer", "none"] = "apptainer"
    """`none` runs with no container. The note then says that blinding was not enforced."""
    yolo: bool = False
    """Lets a live model work in a sandbox that you have opened. It never approves anything."""

    codesign: bool = False
    """Waits for you after the strategy too."""
    gates: list[str] = []
    """More phases after which to [wait for you](gate.md#more-gates)."""
    approve_unblinding: str | None = None
    """Who approves unblinding in advance. The flag gives your login name."""

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, data: Any) -> Any:
        samples = data.get("samples") if isinstance(data, dict) else None
        strays = [key for key in ("blind", "files", "kind") if samples and key in data]
        for key, sample in samples.items() if isinstance(samples, dict) else ():
            is_sample = isinstance(sample, Sample) or (
                isinstance(sample, dict) and "files" in sample
            )
            strays += [key] if key in Sample.model_fields and not is_sample else []
        if strays:
            raise ValueError(
                f"`{strays[0]}:` belongs to a sample. Indent it below the sample's name, as far as "
                "that sample's other keys"
            )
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

    @model_validator(mode="after")
    def _has_a_strategy_to_discuss(self) -> Self:
        if self.codesign and not any(phase.gate == "codesign" for phase in self.kind.phases):
            raise ValueError(f"a {self.type} has no strategy to stop after. Leave out codesign")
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

    @property
    def hides(self) -> bool:
        """Whether the first view lacks or alters any observed event."""
        return any(s.kind == "data" and s.blind != "none" for s in self.samples.values())

    def view_name(self, view: str) -> str:
        """For messages. Where nothing is hidden, nothing is called blinded."""
        return f"{'open' if view == 'blinded' and not self.hides else view} view"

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
