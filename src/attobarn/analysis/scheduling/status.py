"""Where an analysis stands, read from its files."""

import time
from contextlib import suppress
from typing import Literal

from attobarn.agent.journal import Totals, totals
from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.scheduling.jobs import CONTROLLER, JobStatus, jobs_of, own_label
from attobarn.analysis.scheduling.locks import lock_name, running_controller, running_steps
from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import HALT, NOTE, RESULTS, Analysis, load_if_there
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress.events import duration, printable, recent
from attobarn.analysis.state.records import Halt, Stored
from attobarn.analysis.writing import signature
from attobarn.errors import UsageError
from attobarn.files import Strict, few, sha256
from attobarn.hpc.errors import ServiceError

State = Literal["running", "waiting", "halted", "done"]


class PhaseStatus(Strict):
    id: str
    name: str
    status: Literal["pass", "in_progress", "pending", "halted"]
    iterations: int


class StepStatus(Strict):
    """A step that is running. `seconds` is None if it began too many events ago."""

    name: str
    phase: str | None = None
    doing: str = ""
    seconds: float | None = None

    def __str__(self) -> str:
        where = f" of phase {self.phase}" if self.phase else ""
        since = "" if self.seconds is None else f", for {duration(self.seconds)}"
        return f"Running: {self.name}{where}{since}" + (f" ({self.doing})" if self.doing else "")


class Status(Stored):
    """`results` and `note` are the latest phase's until the analysis is done. `cost` is in US
    dollars, and None if a price is unknown. `version` is that of the latest final note that
    was made, and `next_version` that of one which is due after it. `signed_by` is None for a draft,
    and once another version is due."""

    name: str
    type: str
    root: str
    state: State
    message: str
    exit_status: int
    phases: list[PhaseStatus]
    results: str | None
    note: str | None
    model_calls: int
    tokens: int
    cost: float | None
    jobs: list[JobStatus]
    version: int | None = None
    next_version: int | None = None
    signed_by: str | None = None
    steps: list[StepStatus] = []

    @property
    def standing(self) -> str:
        if self.next_version:
            return (
                f"Version {self.next_version}, not yet made. The latest is version {self.version}"
            )
        signed = self.signed_by and f"signed by {self.signed_by}"
        return f"Version {self.version}, {signed or 'a draft'}"


def phase_status(analysis: Analysis, phase: Phase, halted: bool) -> PhaseStatus:
    round_ = analysis.current(phase)
    begun = round_.number > 1 or round_.folder.exists()
    status: Literal["pass", "in_progress", "pending", "halted"] = "pending"
    if analysis.has_passed(phase):
        status = "pass"
    elif halted and phase == analysis.unfinished:
        status = "halted"
    elif begun:
        status = "in_progress"
    iterations = round_.number - (not round_.folder.exists())
    return PhaseStatus(id=phase.id, name=phase.name, status=status, iterations=iterations)


def _steps(analysis: Analysis) -> list[StepStatus]:
    """Its lock says that a step runs, and its events what it is at."""
    steps = {name: StepStatus(name=name) for name in sorted(running_steps(analysis))}
    unseen = set(steps)
    for event in recent(analysis.root) if steps else ():
        if event.step and (name := lock_name(event.step.id)) in unseen:
            own = steps[name]
            own.name, own.phase = event.step.title, event.step.phase
            if event.kind in ("turn", "count"):
                own.doing = own.doing or event.doing
            elif event.kind == "began":
                own.seconds = time.time() - event.time
                unseen.remove(name)
                if not unseen:
                    break
    return list(steps.values())


def _changed(analysis: Analysis, phase: Phase) -> str:
    with suppress(UsageError, OSError):  # The inputs may be out of this machine's reach.
        if changes := inputs.changes_since(analysis, phase):
            return printable(
                f"The inputs have changed since they were worked on: {few(changes)}.\n"
            )
    return ""


def _amiss(analysis: Analysis, resume: str) -> str:
    """Why the finished note is not what a reader of the status would take it for."""
    if changed := _changed(analysis, analysis.phases[-1]):
        return changed + resume
    if signature.byline_changed(analysis):
        return f"The note does not show the new byline yet. {resume}"
    signed = signature.standing(analysis)
    if signed and sha256(analysis.root / NOTE) != signed.pdf:
        kept = versions.folder(analysis, signed.version).absolute()
        return f"{NOTE} is not the file that was signed. That one is in {kept}."
    return ""


def _state(analysis: Analysis, halt: Halt | None, jobs: list[JobStatus]) -> tuple[State, str]:
    resume = f"To go on:  {gate.command(analysis, 'resume')}"
    if holder := running_controller(analysis):
        return "running", f"It is run by {holder}."
    for job in jobs:
        if job.step == CONTROLLER and (job.label != own_label() or job.state != "RUNNING"):
            return "running", f"Its controller is {job.label}."
    if halt:
        return "halted", halt.message
    if phase := gate.waiting_at(analysis):
        try:
            inputs.question(analysis)
        except UsageError as error:
            return "halted", str(error)
        return "waiting", _changed(analysis, phase) + gate.instructions(analysis, phase)
    unfinished = analysis.unfinished
    if versions.is_finished(analysis):
        return "done", _amiss(analysis, resume)
    if (
        unfinished
        and (round_ := analysis.current(unfinished)).supplement
        and not round_.folder.exists()
    ):
        return "waiting", f"The files for phase {unfinished.id} wait to be checked. {resume}"
    if unfinished and analysis.folder(unfinished).joinpath("rounds").exists():
        return "halted", f"It was interrupted in phase {unfinished.id}. {resume}"
    return "waiting", resume


def _latest(analysis: Analysis, final: str, name: str) -> str | None:
    drafts = (f"{p.folder}/outputs/{name.format(note=p.note)}" for p in reversed(analysis.phases))
    paths = (analysis.root.absolute() / each for each in (final, *drafts))
    return next((str(path) for path in paths if path.exists()), None)


def status_of(analysis: Analysis) -> Status:
    halt = load_if_there(analysis.root / HALT, Halt)
    try:
        jobs, doubt = jobs_of(analysis), ""
    except ServiceError as error:
        jobs, doubt = [], f"\nIts jobs are not known: {error}"
    state, message = _state(analysis, halt, jobs)
    failed = state == "halted" and halt is not None
    spent = sum(map(totals, analysis.paid_journals()), Totals())
    version, signed = versions.existing(analysis), signature.standing(analysis)
    is_void = version and not signed and signature.of_version(analysis, version)
    is_due = is_void or versions.is_due(analysis) or signature.byline_changed(analysis)
    return Status(
        name=analysis.config.name,
        type=analysis.config.type,
        root=str(analysis.root.absolute()),
        state=state,
        message=message + doubt,
        exit_status=halt.exit_status if halt and failed else 0,
        phases=[phase_status(analysis, phase, failed) for phase in analysis.phases],
        results=_latest(analysis, RESULTS, "results.json"),
        note=_latest(analysis, NOTE, "{note}.pdf"),
        model_calls=spent.calls,
        tokens=spent.prompt_tokens + spent.completion_tokens,
        cost=spent.cost,
        jobs=jobs,
        version=version,
        next_version=version + 1 if version and is_due else None,
        signed_by=signed.person if signed else None,
        steps=_steps(analysis),
    )
