"""What happened to an analysis: one file in `history/` for each fact, never changed or removed.

The note and the report tell what these say, whatever the settings have since become. A new kind of
fact is a class here, and a member of `AnyFact`.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, TypeAdapter

from attobarn.analysis.data.samples import Sample, View
from attobarn.analysis.state import migration
from attobarn.analysis.state.comments import Comment
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis, now
from attobarn.analysis.state.migration import HISTORY
from attobarn.analysis.state.records import Computed, Response, Stored, Ticket
from attobarn.files import load, save
from attobarn.models.replay import Recording

type Opening = Literal["mounts", "network", "sandbox"]
type Aspect = Literal[
    "data", "mc", "aux", "samples", "scripts", "settings", "question", "image", "software", "secret"
]
# Each thing's checksum or value, by its name. An aspect that is left out is not known.
type Inputs = dict[Aspect, dict[str, str]]


class Fact(Stored):
    """`number` orders the facts of one kind, since the clocks of two nodes need not agree."""

    kind: str
    number: int = 0
    date: str = Field(default_factory=now)

    @property
    def content(self) -> str:
        return self.model_dump_json(exclude={"number", "date"})

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        """The earlier facts of its kind that this one may merely repeat."""
        return earlier


class ViewBuilt(Fact):
    """The observed samples as they were declared, and the SHA-256 of each one's region script.

    `notices` are what the note must say of each sample's view, and `tied` the columns that its
    secret factor changed beside those of its rule. `tenth` is the key that chose the events of a
    partial view, and `redrawn` the samples whose events it chose by other identities.
    """

    kind: Literal["view_built"] = "view_built"
    view: View
    samples: dict[str, Sample]
    scripts: dict[str, str] = {}
    notices: dict[str, list[str]] = {}
    tied: dict[str, list[str]] = {}
    redrawn: list[str] = []
    tenth: int = 0

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        return [fact for fact in earlier if fact.view == self.view][-1:]


class Unsearched(Fact):
    """What agents were given, and was too large for the search for hidden events."""

    kind: Literal["unsearched"] = "unsearched"
    sentence: str


class TenthDrawn(Fact):
    """The SHA-256 of the key of a tenth. Git gets this at once, and the key after unblinding."""

    kind: Literal["tenth_drawn"] = "tenth_drawn"
    digest: str


class InputsUsed(Fact):
    """What these phases worked on; with no phase, what the run that gave `results/` did.

    `set_asides` is how often work had been set aside by then, and `image` the image's name.
    """

    kind: Literal["inputs_used"] = "inputs_used"
    phases: list[str]
    inputs: Inputs
    image: str = ""
    set_asides: int = 0

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        return earlier[-1:]


class Neighboured(Fact):
    """Another analysis in the base folder works on the same observed files, under this `rule`.

    `opened` is its view that showed what this one hid. With none, it hid what this one showed.
    """

    kind: Literal["neighboured"] = "neighboured"
    name: str
    type: str
    opened: View | None = None
    rule: str = ""


class Simulated(Fact):
    """The observed samples were declared to be simulated."""

    kind: Literal["simulated"] = "simulated"


class Approved(Fact):
    """Who opened the gate after `phase`, and the hashes of what they saw.

    `despite` are the changes of the inputs since that phase, which they were shown.
    """

    kind: Literal["approved"] = "approved"
    phase: str
    person: str
    in_advance: bool = False
    hashes: dict[str, str]
    despite: list[str] = []

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        return []  # What became void may be approved again as it is.


class Voided(Fact):
    """The approval of this number ended. `set_aside` is where its phase went, if that is why."""

    kind: Literal["voided"] = "voided"
    approval: int
    set_aside: str = ""


class DataSeen(Fact):
    """The first run on real signal-region data, by the code in `seen/VIEW/code`.

    Only the full view has an approval and the secret, which by then hides nothing.
    """

    kind: Literal["data_seen"] = "data_seen"
    view: View
    computed: Computed
    approval: Approved | None = None
    secret: str | None = None


class SandboxOpened(Fact):
    """Work was done with this setting, under which blinding is not enforced."""

    kind: Literal["sandbox_opened"] = "sandbox_opened"
    setting: Opening


class Replayed(Fact):
    kind: Literal["replayed"] = "replayed"
    recording: Recording


class SetAside(Fact):
    """The phases from `first` on were moved to `folder`, to be done again."""

    kind: Literal["set_aside"] = "set_aside"
    first: str
    folder: str
    unblinded: bool


class Regressed(Fact):
    kind: Literal["regressed"] = "regressed"
    ticket: Ticket


class FilesSupplied(Fact):
    kind: Literal["files_supplied"] = "files_supplied"
    phase: str
    round: int
    person: str
    files: list[str]


class SettingsChanged(Fact):
    """Each key's value before and after."""

    kind: Literal["settings_changed"] = "settings_changed"
    changes: dict[str, tuple[JsonValue, JsonValue]]

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        return earlier[-1:]


class Caveat(Fact):
    """A sentence that someone put among an older analysis' notices."""

    kind: Literal["caveat"] = "caveat"
    text: str


class Commented(Fact):
    """Comments on a version, by their numbers, which run on through all versions."""

    kind: Literal["commented"] = "commented"
    version: int
    comments: dict[int, Comment]


class Reopened(Fact):
    """The work of `first` changed or was to change, and the later phases were carried forward.

    `version` is the latest that there was, or 0.
    """

    kind: Literal["reopened"] = "reopened"
    first: str
    round: int
    version: int
    unblinded: bool


class VersionBegun(Fact):
    """A reason for this version that no other fact tells. With `rerun`, its results are new too."""

    kind: Literal["version_begun"] = "version_begun"
    version: int
    reason: str
    rerun: bool = False


class Basis(Stored):
    """What a final note rests on: each phase's round and the hash of its code, the hashes of the
    result's code and of the note's template, the inputs, and the counts of two kinds of fact.
    """

    rounds: dict[str, int]
    code: dict[str, str]
    frozen: str
    text: str
    inputs: Inputs
    set_asides: int
    supplies: int


class VersionMade(Fact):
    """`changes` is its change log. That and the text of the `responses` are filled-in Markdown."""

    kind: Literal["version_made"] = "version_made"
    version: int
    basis: Basis
    changes: list[str] = []
    responses: list[Response] = []


class Steered(Fact):
    """What a person told the agents during `phase`, on the way to `version`."""

    kind: Literal["steered"] = "steered"
    person: str
    text: str
    phase: str
    version: int

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        return []


class Heard(Fact):
    """The author of this step was told the steering of this number."""

    kind: Literal["heard"] = "heard"
    steering: int
    step: str


class Signed(Fact):
    """`digest` is the SHA-256 of all that the note says, and `pdf` that of the signed file.

    `setting` is what was typeset beside the text, so that the same note can be set again.
    """

    kind: Literal["signed"] = "signed"
    version: int
    person: str
    digest: str
    pdf: str
    inputs: Inputs
    setting: dict[str, Any]


class Redrawn(Fact):
    """A final run of this code differed from the reviewed one: the SHA-256 of what it gave."""

    kind: Literal["redrawn"] = "redrawn"
    code: str
    figures: dict[str, str]
    numbers: str = ""


class BylineSet(Fact):
    """The final note was set with these values of `title`, `authors` and so on."""

    kind: Literal["byline_set"] = "byline_set"
    byline: dict[str, JsonValue]

    def rivals(self, earlier: Sequence[Self]) -> Sequence[Self]:
        return earlier[-1:]


class PaperGiven(Fact):
    """Agents were given this PDF to read."""

    kind: Literal["paper_given"] = "paper_given"
    name: str
    file: str
    sha256: str
    pages: int


type AnyFact = Annotated[
    ViewBuilt
    | TenthDrawn
    | InputsUsed
    | Neighboured
    | Simulated
    | Approved
    | Voided
    | DataSeen
    | SandboxOpened
    | Replayed
    | SetAside
    | Regressed
    | FilesSupplied
    | SettingsChanged
    | Caveat
    | Commented
    | Reopened
    | VersionBegun
    | VersionMade
    | Steered
    | Heard
    | Signed
    | Redrawn
    | BylineSet
    | Unsearched
    | PaperGiven,
    Field(discriminator="kind"),
]


@cache
def _any_fact() -> TypeAdapter[Any]:
    return TypeAdapter(AnyFact)


def read[F: Fact](analysis: Analysis, kind: type[F]) -> list[F]:
    """The facts of one kind, the oldest first."""
    folder = analysis.root / HISTORY
    if folder.is_dir():
        paths = sorted(folder.glob(f"{kind.model_fields['kind'].default}-*.json"))
        found = [load(path, kind) for path in paths]
    else:
        found = list(map(_any_fact().validate_python, migration.old_facts(analysis)))
    return sorted((fact for fact in found if isinstance(fact, kind)), key=lambda fact: fact.number)


def append[F: Fact](analysis: Analysis, fact: F) -> F:
    """Record a fact, unless it is known. It needs no lock: steps that race name the same file."""
    if not (analysis.root / HISTORY).is_dir():
        migration.migrate(analysis)
    earlier = read(analysis, type(fact))
    if known := [each for each in fact.rivals(earlier) if each.content == fact.content]:
        return known[0]
    fact = fact.model_copy(update={"number": earlier[-1].number + 1 if earlier else 0})
    digest = hashlib.sha256(fact.content.encode()).hexdigest()[:12]
    save(analysis.root / HISTORY / f"{fact.kind}-{fact.number}-{digest}.json", fact)
    return fact


def seen(analysis: Analysis, view: View) -> DataSeen | None:
    """Going back does not undo it."""
    return next((fact for fact in read(analysis, DataSeen) if fact.view == view), None)


def had_pictures(analysis: Analysis) -> bool:
    """Whether an older attobarn built its first view, and so gave agents and code every picture."""
    return any("notices" not in fact.model_fields_set for fact in read(analysis, ViewBuilt))


def recordings(analysis: Analysis) -> list[Recording]:
    return [fact.recording for fact in read(analysis, Replayed)]


def tickets(analysis: Analysis) -> list[Ticket]:
    return [fact.ticket for fact in read(analysis, Regressed)]


def settings_changed(analysis: Analysis, old: Config, new: Config) -> None:
    """Call it before the new settings are written. Of the secret it tells only that it changed."""
    before, after = (config.model_dump(mode="json", exclude={"format"}) for config in (old, new))
    changes = {key: (before[key], after[key]) for key in before if before[key] != after[key]}
    if "secret" in changes:
        changes["secret"] = (None, None)
    if changes:
        append(analysis, SettingsChanged(changes=changes))
