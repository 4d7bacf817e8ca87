"""What a person can do to a stopped analysis: change its settings, guide it, or send it back."""

from pathlib import Path
from typing import Any

from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.operations import readiness, supply, toolkit
from attobarn.analysis.operations.creation import Notify, preflight
from attobarn.analysis.state import history
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, HALT, Analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import report
from attobarn.errors import UsageError
from attobarn.files import write_atomic


def change_settings(
    analysis: Analysis, settings: dict[str, Any], notify: Notify, *, models: bool
) -> Analysis:
    """Keep new settings once they are known to work. `models`: whether any will be called."""
    old = analysis.config.model_dump()
    if "models" in settings:
        settings = {**settings, "models": old["models"] | settings["models"]}
    config = make_config(old | settings)
    if settings.get("approve_unblinding"):
        gate.refuse_agents()
    preflight(config, analysis.root, models=models)
    tried = readiness.try_models(config, notify) if models else []
    toolkit.upgrade(analysis)
    readiness.remember(analysis.root, tried)
    if config != analysis.config:
        history.settings_changed(analysis, analysis.config, config)
        write_config(analysis.root / CONFIG, config)
    return Analysis(analysis.root)


def go_back(analysis: Analysis, phase: Phase) -> Path | None:
    """Move a phase that has passed, and all that follows it, to the folder that is returned."""
    unfinished = analysis.unfinished
    if unfinished and phase.index > unfinished.index:
        raise UsageError(
            f"Cannot resume from phase {phase.id}: phase {unfinished.id} has not passed."
        )
    if phase == unfinished:
        return None
    return regression.set_aside(analysis, phase, regression.aside_name(phase))


def guide(analysis: Analysis, guidance: str) -> None:
    """Answer a gate or a halt with a request, which opens one more round."""
    phase = gate.waiting_at(analysis) or analysis.unfinished
    if not guidance.strip():
        raise UsageError("The guidance is empty. Say what should change.")
    if phase is None or analysis.current(phase).verdict is None:
        raise UsageError(
            "Guidance answers a gate, an escalation or spent rounds, and the analysis is at none."
        )
    round_ = analysis.current(phase)
    (analysis.folder(phase) / "passed.json").unlink(missing_ok=True)
    write_atomic(round_.folder / "guidance.md", guidance.strip() + "\n")


def approve(analysis: Analysis, person: str) -> None:
    """Open the gate at which the analysis waits."""
    gate.refuse_agents()
    supply.refuse_edits(analysis)
    phase = gate.waiting_at(analysis)
    if phase is None:
        raise UsageError("The analysis is not waiting at a gate, so there is nothing to approve.")
    if not person.strip():
        raise UsageError("An approval names a person. Give --by NAME.")
    toolkit.upgrade(analysis)
    approval = gate.approve(analysis, phase, person.strip())
    (analysis.root / HALT).unlink(missing_ok=True)
    report(analysis, f"phase {phase.id}", f"approved by {approval.person}")
