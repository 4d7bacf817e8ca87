"""An analysis as it would be after its last blind phase, with the blinded view for all data."""

from dataclasses import dataclass, field
from pathlib import Path

from attobarn.analysis.data.samples import View
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Views
from attobarn.analysis.state.results import Outputs


@dataclass(frozen=True)
class StandIn(Analysis):
    """The phases from `blind` on lie in `stage`, and `outputs` has their results by id.

    `files` gives, for a later view, what stands for each file of the blinded one. A file with no
    entry stands for itself. `label` tells these data from all others.
    """

    blind: Phase
    stage: Path
    label: str
    files: dict[View, dict[Path, Path]]
    outputs: dict[str, Outputs] = field(default_factory=dict)

    def folder(self, phase: Phase) -> Path:
        return (self.root if phase in self.blind.earlier else self.stage) / phase.folder

    def views(self, view: View) -> Views:
        return super().views("blinded")

    def earlier_outputs(self, phase: Phase) -> dict[str, Outputs]:
        staged = {f"p{p.id}": self.outputs[p.id] for p in phase.earlier if p.id in self.outputs}
        return Analysis(self.root).under(self.config).earlier_outputs(self.blind) | staged
