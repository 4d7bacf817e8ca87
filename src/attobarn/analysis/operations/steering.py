"""What a person can do to a stopped analysis: change its settings, guide it, or send it back.

Each operation has a function that may refuse and changes nothing, and one that then acts.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding import gate, inputs, regression
from attobarn.analysis.operations import supply, toolkit, vetting
from attobarn.analysis.operations.creation import laid_over
from attobarn.analysis.state import history
from attobarn.analysis.state.config import Config, write_config
from attobarn.analysis.state.folder import CONFIG, HALT, Analysis, Round
from attobarn.analysis.state.history import Approved
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import printable, report
from attobarn.errors import UsageError
from attobarn.files import write_atomic

SHOWN_CHANGES = 10


def new_settings(analysis: Analysis, settings: dict[str, Any], lifted: Sequence[str]) -> Config:
    """The analysis' own, with these over them, and with no gate after the phases `lifted`."""
    for key in ("name", "type"):
        if settings.get(key, own := getattr(analysis.config, key)) != own:
            raise UsageError(f"The {key} of an analysis cannot change. Run a new one.")
    config = laid_over(analysis.config, settings)
    if settings.get("approve_unblinding") or lifted:
        gate.refuse_agents()
    for phase in map(analysis.phase, lifted):
        if phase.gate == "unblinding" and phase.id not in config.gates:
            raise UsageError(f"The gate after phase {phase.id} cannot be lifted. Approve it.")
        config.gates = [name for name in config.gates if name != phase.id]
        config.codesign &= phase.gate != "codesign"
    return config


def keep_settings(analysis: Analysis, config: Config) -> Analysis:
    toolkit.upgrade(analysis)
    if config != analysis.config:
        history.settings_changed(analysis, analysis.config, config)
        write_config(analysis.root / CONFIG, config)
    return Analysis(analysis.root)


def goes_back(analysis: Analysis, phase: Phase) -> bool:
    """Whether going on from this phase means doing it again."""
    unfinished = analysis.unfinished
    if unfinished and phase.index > unfinished.index:
        raise UsageError(
            f"Cannot resume from phase {phase.id}: phase {unfinished.id} has not passed."
        )
    return phase != unfinished or phase == vetting.lost_phase(analysis)


def go_back(analysis: Analysis, phase: Phase) -> Path:
    """Move a phase that has passed, and all that follows it, to the folder that is returned."""
    return regression.set_aside(analysis, phase, regression.aside_name(analysis, phase))


def guided(guidance: str, *analyses: Analysis) -> Round:
    """The round that guidance answers, in the first of these that has stopped at one."""
    if not guidance.strip():
        raise UsageError("The guidance is empty. Say what should change.")
    vetting.refuse_words(analyses[0], guidance, "the guidance")
    for analysis in analyses:
        phase = gate.waiting_at(analysis) or analysis.unfinished
        if phase and (round_ := analysis.current(phase)).verdict:
            return round_
        # An approval can be taken back until it has been used.
        gated = phase and not analysis.folder(phase).exists() and phase.previous
        if gated and gate.approval_of(analysis, gated):
            return analysis.current(gated)
    raise UsageError(
        "Guidance answers a gate, an escalation or spent rounds, and the analysis is at none. "
        "Use `steer` while it is at work, and `revise --comments FILE` once it is finished."
    )


def guide(round_: Round, guidance: str) -> None:
    """Answer a gate or a halt with a request, which opens one more round."""
    regression.reopen(round_.analysis, round_.phase)
    write_atomic(round_.folder / "guidance.md", guidance.strip() + "\n")


def approval(analysis: Analysis, person: str, *, despite_changes: bool = False) -> Approved:
    """What would open the gate at which the analysis waits."""
    gate.refuse_agents()
    inputs.question(analysis)
    supply.refuse_edits(analysis)
    phase = gate.waiting_at(analysis)
    if phase is None:
        raise UsageError("The analysis is not waiting at a gate, so there is nothing to approve.")
    if not person.strip():
        raise UsageError("An approval names a person. Give --by NAME.")
    changes = inputs.changes_since(analysis, phase)
    if len(changes) > SHOWN_CHANGES:
        changes[SHOWN_CHANGES:] = [f"there were {len(changes) - SHOWN_CHANGES} more changes"]
    if changes and not despite_changes:
        resume, again = (gate.command(analysis, verb) for verb in ("resume", "approve"))
        lines = [
            f"The inputs have changed since phase {phase.id} was reviewed:",
            *(f"  - {printable(change)}" for change in changes),
            f"Undo that, or have the phases done again:  {resume} --from-phase PHASE",
            f"To approve all the same, which the note will say:  {again} --despite-changes",
        ]
        raise UsageError("\n".join(lines))
    return gate.drawn_up(analysis, phase, person.strip()).model_copy(update={"despite": changes})


def approve(analysis: Analysis, given: Approved) -> None:
    toolkit.upgrade(analysis)
    history.append(analysis, given)
    (analysis.root / HALT).unlink(missing_ok=True)
    report(analysis, f"phase {given.phase}", f"approved by {given.person}")
