"""The kinds of analysis, their phases, and the roles that work in them.

No other module knows a phase by its id. A new phase is a row of PHASES, and its instructions in
`agents/prompts/phases/ID.md`, or in the file there that its `task` names.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from attobarn.analysis.data.samples import View
from attobarn.errors import UsageError
from attobarn.files import suggest

Role = Literal["executor", "fixer", "writer", "physics", "critical", "constructive", "arbiter"]
REVIEWERS: tuple[Role, ...] = ("physics", "critical", "constructive")
TURNS: dict[Role, int] = {
    "executor": 50,
    "fixer": 30,
    "writer": 30,
    "physics": 20,
    "critical": 20,
    "constructive": 20,
    "arbiter": 20,
}
NOTE_FILE = "ANALYSIS_NOTE.md"
RESPONSES = "RESPONSES.md"
BIBLIOGRAPHY = "references.bib"
LOG = "experiment_log.md"
COMMON_SECTIONS = ("Summary", "Method", "Results", "Validation", "Open issues", "Code")


# What a phase's work may be required to hold. The checks ask, as in `"fit" in phase.checks`.
type Required = Literal[
    "figure", "event count", "cutflow", "closure", "fit", "systematics", "answer"
]
EXPLORED: tuple[Required, ...] = ("figure", "event count")
SELECTED: tuple[Required, ...] = (*EXPLORED, "cutflow", "closure")
FITTED: tuple[Required, ...] = (*SELECTED, "fit", "systematics", "answer")
PANEL_AND_NOTE: tuple[Role, ...] = ("writer", *REVIEWERS)


@dataclass(frozen=True)
class Phase:
    """`view` is the observed data that the phase may see. With none, it only writes the note.

    Beside `roles`, every phase has the arbiter, and one with a view the executor and the fixer. The
    gate "unblinding" always waits for a person, and "codesign" does if that setting is on. If the
    artifact is NOTE_FILE, the analyst writes the note, and there is no writer.
    """

    id: str
    name: str
    folder: str
    artifact: str
    view: View | None
    sections: tuple[str, ...] = ()
    checks: tuple[Required, ...] = ()
    roles: tuple[Role, ...] = ("critical",)
    gate: Literal["unblinding", "codesign"] | None = None
    task: str = ""
    among: Sequence["Phase"] = field(default=(), compare=False, repr=False)

    @property
    def index(self) -> int:
        return self.among.index(self)

    @property
    def earlier(self) -> Sequence["Phase"]:
        return self.among[: self.index]

    @property
    def so_far(self) -> Sequence["Phase"]:
        return self.among[: self.index + 1]

    @property
    def later(self) -> Sequence["Phase"]:
        return self.among[self.index + 1 :]

    @property
    def previous(self) -> "Phase | None":
        return self.earlier[-1] if self.earlier else None

    def latest_on(self, view: View) -> "Phase | None":
        """The last phase, up to this one, that works on that view."""
        return next((phase for phase in reversed(self.so_far) if phase.view == view), None)

    @property
    def reviewers(self) -> list[Role]:
        return [role for role in self.roles if role in REVIEWERS]

    @property
    def instructions(self) -> str:
        return f"phases/{self.task or self.id}.md"

    @property
    def analyst_writes(self) -> bool:
        """Whether its artifact is the note."""
        return self.artifact == NOTE_FILE

    @property
    def has_note(self) -> bool:
        return "writer" in self.roles or self.analyst_writes

    @property
    def gives_result(self) -> bool:
        """Whether the final results are made here, on all the data that will ever be seen."""
        return self.view is not None and not any(phase.view for phase in self.later)

    @property
    def note(self) -> str:
        """The note's file name, with no suffix."""
        return f"ANALYSIS_NOTE_{self.id}_v1"

    @property
    def headings(self) -> list[str]:
        """The words that its artifact's headings must hold."""
        return [*(() if self.analyst_writes else COMMON_SECTIONS), *self.sections]

    @property
    def views(self) -> list[View]:
        """Those that its work rests on."""
        return list(dict.fromkeys(["blinded", self.view or "full"]))

    @property
    def sees_hidden_data(self) -> bool:
        return self.view in ("partial", "full")

    @property
    def sealed(self) -> bool:
        """Whether the code meets new data here, and so runs before any agent does."""
        return self.sees_hidden_data and self.view not in (phase.view for phase in self.earlier)


class Kind:
    """A kind of analysis. On data it must give a result of one of the kinds in `answers`.

    With no `core_section` its note is a short one, which has only its last phase's sections.
    """

    def __init__(self, rows: Sequence[Phase], core_section: str, answers: Sequence[str]) -> None:
        self.phases: list[Phase] = []
        self.phases += [replace(row, among=self.phases) for row in rows]
        self.answers = answers
        self.is_short = not core_section
        self.unblinds = any(row.view == "full" for row in rows)
        in_full = [
            *("Introduction", "Data", "Selection", core_section, "Systematic"),
            *("Statistical method", "Validation", "Results", "Comparison", "Conclusions"),
            "Limitations",
        ]
        self.note_sections = list(rows[-1].sections) if self.is_short else in_full
        for row in rows:
            if not (re.fullmatch("[a-z0-9]+", row.id) and row.folder.startswith(f"phase{row.id}_")):
                raise ValueError(f"{row.id}: use a lower-case id, and a folder phaseID_NAME")
        gated = [phase for phase in self.phases if phase.gate == "unblinding"]
        if gated != ([self.before("full")] if self.unblinds else []):
            raise ValueError("the gate of unblinding belongs just before the first full view")

    def find(self, name: str) -> Phase:
        """The phase called by its id, by `phaseID` or by its folder's name, in any letter case."""
        wanted = name.strip().lower()
        for phase in self.phases:
            if wanted in (phase.id, f"phase{phase.id}", phase.folder):
                return phase
        ids = [phase.id for phase in self.phases]
        raise UsageError(f"There is no phase {name!r}{suggest(wanted, ids)}")

    def before(self, view: View) -> Phase:
        """The phase that must have passed before the partial or the full view may be built."""
        for phase in self.phases:
            if phase.view == view:
                return phase.earlier[-1]
        raise UsageError(f"This kind of analysis never sees the {view} view.")


# fmt: off
PHASES = (
    Phase("1", "Strategy", "phase1_strategy", "STRATEGY.md", "blinded",
          ("Samples", "Backgrounds", "Selection", "Blinding", "Systematic", "Reference analyses"),
          roles=REVIEWERS, gate="codesign"),
    Phase("2", "Exploration", "phase2_exploration", "EXPLORATION.md", "blinded",
          ("Inventory", "Data quality", "Strategy"), EXPLORED),
    Phase("3", "Processing", "phase3_selection", "SELECTION.md", "blinded",
          ("Cutflow", "Regions", "Closure"), SELECTED),
    Phase("4a", "Expected Results", "phase4a_inference_expected", "INFERENCE_EXPECTED.md",
          "blinded", ("Likelihood", "Systematic", "Closure"), FITTED, PANEL_AND_NOTE),
    Phase("4b", "10% Validation", "phase4b_inference_partial", "INFERENCE_PARTIAL.md", "partial",
          ("Comparison", "Unblinding checklist"), FITTED, PANEL_AND_NOTE, gate="unblinding"),
    Phase("4c", "Full Data", "phase4c_inference_observed", "INFERENCE_OBSERVED.md", "full",
          ("Comparison", "Changes since approval"), FITTED, ("writer", "critical")),
    Phase("5", "Documentation", "phase5_documentation", "ANALYSIS_NOTE_5_v1.md", None,
          (), ("figure",), PANEL_AND_NOTE),
)
STUDY = (
    Phase("1", "Study", "phase1_study", NOTE_FILE, "blinded", ("Method", "Results", "Limitations"),
          ("event count", "answer"), task="study"),
)
# fmt: on
KINDS = {
    "measurement": Kind(PHASES, "Model", answers=("measured",)),
    "search": Kind(PHASES, "Background", answers=("statistic", "limit")),
    "study": Kind(STUDY, "", answers=("measured", "statistic", "limit")),
}
