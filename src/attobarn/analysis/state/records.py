"""What each step leaves on disk. A step is done exactly when its record exists."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, model_validator

from attobarn.analysis.data.messages import ViewReport
from attobarn.analysis.data.profile import Profile
from attobarn.analysis.data.samples import View
from attobarn.analysis.state import migration
from attobarn.analysis.state.results import Outputs, Result
from attobarn.files import Strict

Grade = Literal["A", "B", "C"]
Decision = Literal["PASS", "ITERATE", "ESCALATE", "REGRESS"]
Action = Literal["reply", "prose", "cross-check", "change"]
Code = Literal["", "view_share", "unchecked", "advice", "caveat", "ndf", "explained"]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Stored(Strict):
    format: Literal[1] = 1


class SampleView(Strict):
    files: list[str]
    report: ViewReport


class Views(Stored):
    """One view of all samples. `checksums` maps "sample/file" to the raw file's SHA-256."""

    samples: dict[str, SampleView]
    checksums: dict[str, str]
    declaration: str

    @property
    def profiles(self) -> dict[str, Profile]:
        return {name: s.report.profile for name, s in self.samples.items() if s.report.profile}

    def identity(self, sample: str, file: str) -> list[str]:
        """What tells this view of a file from another one of the same declaration."""
        kept = self.samples[sample].report.kept.get(file, "")
        return [file, self.checksums[f"{sample}/{file}"], kept]


class Answer(Strict):
    """An author's word on a finding that it was given."""

    id: str
    fate: Literal["done", "declined"]
    reason: Words = Field(description="What you did and where it shows, or why you did not.")


class Draft(Stored):
    """What an executor or fixer handed in. `code` is the hash of the snapshot beside it.

    `given` are the ids of the findings that it was offered, beside any that it had to mend.
    `responses` answer comments, where the artifact is the note.
    """

    code: str
    artifact: str
    commitments: str
    bibtex: str
    log: str
    responses: str = ""
    summary: str = ""
    given: list[str] = []
    answers: list[Answer] = []
    problems: list[str] = []


class Remark(Strict):
    """A failure blocks the phase. A warning goes to the reviewers, and is printed in the note
    whatever they say. A statement tells the note's reader what was verified, and what was not.

    `check` is the module of audits/ that made it. It has a `code` if the program must tell it from
    others: "view_share" says that a yield does not suit the view's share of the data, and
    "unchecked" that a check had nothing to go on. "advice" marks a statement that the author gets
    as a warning, while it can still be mended, and "caveat" one that limits what was verified.
    "ndf" marks a statement of numbers that are a fit's degrees of freedom, and "explained" one of
    others that have a reason to stand still.
    `places` are the recorded numbers that it speaks of, such as "mass.uncertainty" or
    "budget[2][1]".
    """

    weight: Literal["failure", "warning", "statement"]
    text: str
    check: str = ""
    code: Code = ""
    places: list[str] = []


class Audit(Strict):
    """What the checks in audits/ say of one run of the code."""

    remarks: list[Remark] = []

    @property
    def failures(self) -> list[str]:
        return [remark.text for remark in self.remarks if remark.weight == "failure"]

    @property
    def warnings(self) -> list[str]:
        return [remark.text for remark in self.remarks if remark.weight == "warning"]

    @property
    def statements(self) -> list[str]:
        return [remark.text for remark in self.remarks if remark.weight == "statement"]


class FailedClosures(Stored):
    """Each closure test as it was when it first failed in a phase."""

    tests: dict[str, Result] = {}


class Computed(Strict):
    """One clean run of the code. Its figures and files are in the phase's `computed/KEY`."""

    format: Literal[2] = 2
    key: str
    code: str
    outputs: Outputs
    merged: str | None = None
    problems: list[str] = []
    audit: Audit = Audit()

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, record: Any) -> Any:
        return migration.computed(record)


class Split(Stored):
    """The keys of the per-file runs that each job is to make, and whether a merge is due."""

    batches: list[list[str]] = []
    merge: bool = False


class Response(Strict):
    """The authors' answer to the comment of this number."""

    comment: int
    action: Action
    text: str


class NoteDraft(Stored):
    """`responses` is the template of the answers to `comments`, given by their numbers."""

    template: str = ""
    bibtex: str = ""
    responses: str = ""
    comments: list[int] = []
    summary: str = ""
    given: list[str] = []
    answers: list[Answer] = []
    problems: list[str] = []


class Check(Stored):
    """Failures in the analysis and in the note, and warnings for the reviewers to weigh.

    `numerals` are typed ones that the program cannot judge, each with its place and its context.
    `constants` are the lines of code that mix an undeclared number into a result.
    """

    analysis: list[str] = []
    note: list[str] = []
    warnings: list[str] = []
    numerals: list[str] = []
    constants: list[str] = []

    @property
    def problems(self) -> list[str]:
        return [*self.analysis, *self.note]


class Raised(Strict):
    grade: Grade
    target: Literal["analysis", "note"] = Field(
        description="note if rewording the note settles it; analysis if anything must be computed"
    )
    problem: Words = Field(description="What is wrong, and where.")
    evidence: Words = Field(
        description="The number, line or figure that shows it. An A or B names the file it is in."
    )
    remedy: Words = Field(description="What would settle it.")
    command: str = Field(
        default="", description="A few words of the bash command of yours that showed it, if any."
    )


class Finding(Raised):
    """`places` are the existing files and results that it names.

    `command` and `output` are from the reviewer's journal. `due` is the phase it was put off to.
    """

    id: str
    places: list[str] = []
    output: str = ""
    due: str = ""


class Review(Stored):
    """`held` is false if the reviewer was not asked.

    `unseen` counts the pictures that it was to see, and that never reached the model.
    """

    held: bool = True
    summary: str = ""
    findings: list[Finding] = []
    unseen: int = 0


class Ruling(Strict):
    id: str
    ruling: Literal["upheld", "refuted", "resolved", "accepted", "duplicate"]
    grade: Grade
    reason: Words
    of: str = Field(default="", description="For a duplicate: the id of the one that covers it.")
    due: str = Field(default="", description="If accepted for now: the phase that must settle it.")


class Edit(Strict):
    """A small change to the note's template, which the arbiter makes itself."""

    finding: str = Field(description="The id of the finding that it settles.")
    old: Annotated[str, Field(min_length=1, max_length=600)]
    new: Annotated[str, Field(max_length=600)]


class Verdict(Stored):
    """`said` is the arbiter's word, if it was asked, and `decision` what the findings and checks
    allow. `suggested` are its own C findings, and `deferred` those that a later phase must settle.

    REFER is the program's word when the writer has passed comments on. Those are `referred`, each
    with the phase in which it is `due`.
    """

    decision: Decision | Literal["REFER"]
    date: str
    said: Decision | None = None
    summary: str = ""
    rulings: list[Ruling] = []
    open: list[Finding] = []
    suggested: list[Finding] = []
    deferred: list[Finding] = []
    edits: list[Edit] = []
    back_to: str | None = None
    referred: list[Finding] = []


class Ticket(Strict):
    """A regression: findings of a later phase, which reopen `origin` after its round `round`."""

    format: Literal[2] = 2
    date: str
    raised_in: str
    origin: str
    round: int
    summary: str
    findings: list[Finding]
    seen: View | None
    set_aside: str

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, record: Any) -> Any:
        return migration.ticket(record)


class Reopening(Stored):
    """It follows a round whose work is to be carried forward, with any comments to act on.

    `base` is the round of the phase before on which that work rests.
    """

    base: int | None = None
    findings: list[Finding] = []


class Supplied(Stored):
    """All that has been handed in for a round, and who was the last to do so."""

    person: str
    date: str
    files: list[str]


class Exchange(Strict):
    question: str
    answer: str


class Discussion(Stored):
    """At a gate. The arbiter has weighed the first `adjudicated` exchanges."""

    exchanges: list[Exchange] = []
    adjudicated: int = 0


class Passed(Stored):
    round: int


class Halt(Stored):
    step: str
    message: str
    exit_status: int


class Submitted(Stored):
    job: str
