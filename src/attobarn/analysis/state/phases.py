"""The seven phases, and the roles that work in them."""

from dataclasses import dataclass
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
BIBLIOGRAPHY = "references.bib"
LOG = "experiment_log.md"
COMMON_SECTIONS = ("Summary", "Method", "Results", "Validation", "Open issues", "Code")


@dataclass(frozen=True)
class Phase:
    """`view` is the observed data that the phase may see. With none, it only writes the note."""

    id: str
    name: str
    folder: str
    artifact: str
    view: View | None
    sections: tuple[str, ...] = ()

    @property
    def index(self) -> int:
        return PHASES.index(self)

    @property
    def earlier(self) -> tuple["Phase", ...]:
        return PHASES[: self.index]

    @property
    def previous(self) -> "Phase | None":
        return PHASES[self.index - 1] if self.index else None

    def reaches(self, phase_id: str) -> bool:
        """Whether this is that phase or a later one."""
        return self.index >= find_phase(phase_id).index

    @property
    def has_note(self) -> bool:
        return self.reaches("4a")

    @property
    def note(self) -> str:
        """The note's file name, with no suffix."""
        return f"ANALYSIS_NOTE_{self.id}_v1"

    @property
    def sealed(self) -> bool:
        """Whether the code meets new data here, and so runs before any agent does."""
        return self.view in ("partial", "full")


PHASES = (
    Phase(
        "1",
        "Strategy",
        "phase1_strategy",
        "STRATEGY.md",
        "blinded",
        ("Samples", "Backgrounds", "Selection", "Blinding", "Systematic", "Reference analyses"),
    ),
    Phase(
        "2",
        "Exploration",
        "phase2_exploration",
        "EXPLORATION.md",
        "blinded",
        ("Inventory", "Data quality", "Strategy"),
    ),
    Phase(
        "3",
        "Processing",
        "phase3_selection",
        "SELECTION.md",
        "blinded",
        ("Cutflow", "Regions", "Closure"),
    ),
    Phase(
        "4a",
        "Expected Results",
        "phase4a_inference_expected",
        "INFERENCE_EXPECTED.md",
        "blinded",
        ("Likelihood", "Systematic", "Closure"),
    ),
    Phase(
        "4b",
        "10% Validation",
        "phase4b_inference_partial",
        "INFERENCE_PARTIAL.md",
        "partial",
        ("Comparison", "Unblinding checklist"),
    ),
    Phase(
        "4c",
        "Full Data",
        "phase4c_inference_observed",
        "INFERENCE_OBSERVED.md",
        "full",
        ("Comparison", "Changes since approval"),
    ),
    Phase("5", "Documentation", "phase5_documentation", "ANALYSIS_NOTE_5_v1.md", None),
)


def find_phase(name: str) -> Phase:
    """The phase called `4a`, `phase4a` or by its folder's name, in any letter case."""
    wanted = name.strip().lower()
    for phase in PHASES:
        if wanted in (phase.id, f"phase{phase.id}", phase.folder):
            return phase
    raise UsageError(f"There is no phase {name!r}{suggest(wanted, [p.id for p in PHASES])}")
