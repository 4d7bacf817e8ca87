"""The public Python API. docs/python.md describes it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from attobarn.agent import loop
from attobarn.agent.loop import AgentResult
from attobarn.agent.tools.base import tool
from attobarn.analysis.blinding import gate
from attobarn.analysis.controller import drive
from attobarn.analysis.operations import creation, discussion, steering, supply
from attobarn.analysis.operations.creation import Notify
from attobarn.analysis.preview import Preview, preview
from attobarn.analysis.scheduling import batch
from attobarn.analysis.scheduling.locks import controller_lock
from attobarn.analysis.scheduling.schedulers import site_executor
from attobarn.analysis.scheduling.status import Status, status_of
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.config import Config, make_config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.locating import all_analyses as all_analyses
from attobarn.analysis.state.locating import find_analysis as find_analysis
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import printable
from attobarn.models import DEFAULT_MODEL, Request, connect
from attobarn.models.endings import answer_of

BASE_DIR = "analyses"


def _quiet(line: str) -> None:
    pass


def ask(prompt: str, *, model: str = DEFAULT_MODEL, system: str = "") -> str:
    """One model's answer to one prompt."""
    messages = [{"role": "system", "content": system}] if system else []
    request = Request(messages=[*messages, {"role": "user", "content": prompt}])
    return answer_of(connect(model).complete(request))


def run_agent(
    task: str,
    *,
    tools: Sequence[Callable[..., str]] = (),
    model: str = DEFAULT_MODEL,
    system: str = "You assist a particle physicist.",
    max_turns: int = 20,
    journal: str | Path | None = None,
) -> AgentResult:
    """Let a model work on a task with `tools`: typed functions with docstrings.

    With a `journal` file, a second call goes on where the first one stopped.
    """
    agent = loop.Agent(connect(model), system, [tool(each) for each in tools], max_turns)
    return loop.run_agent(agent, task, journal=Path(journal) if journal else None)


def _go(
    analysis: Analysis, until: Phase | None, progress: Notify, *, submit: bool, prepare: bool
) -> Status:
    status = drive(analysis, until=until, notify=progress, prepare=prepare or submit)
    if not submit or status.exit_status:
        return status
    batch.submit(analysis, until)
    return status_of(analysis)


def _configured(
    question: str | None,
    example: str | None,
    settings: dict[str, Any],
    warn: Notify,
    *,
    submit: bool,
) -> tuple[Config, str]:
    settings = creation.anchored(settings, Path())
    if submit or batch.is_batch():
        settings.setdefault("profile", site_executor())
    if example:
        config, asked = creation.from_example(example, settings, warn)
    else:
        config, asked = make_config(settings), ""
    return config, asked if question is None else question


def run_analysis(
    question: str | None = None,
    *,
    example: str | None = None,
    base_dir: str | Path = BASE_DIR,
    until: str | None = None,
    submit: bool = False,
    prepare: bool = False,
    progress: Notify = _quiet,
    **settings: Any,
) -> Status:
    """Run an analysis until it is done, waits or halts. `settings` are keys of analysis.yaml."""
    config, question = _configured(question, example, settings, progress, submit=submit)
    last = config.kind.find(until) if until else None
    base = Path(base_dir).expanduser()
    if submit:
        batch.queue_for(find_profile(config.profile, base / config.name))
    analysis = creation.create(config, question, base, progress, last)
    return _go(analysis, last, progress, submit=submit, prepare=prepare)


def preview_analysis(
    question: str | None = None,
    *,
    example: str | None = None,
    base_dir: str | Path = BASE_DIR,
    until: str | None = None,
    submit: bool = False,
    prepare: bool = False,
    progress: Notify = _quiet,
    **settings: Any,
) -> Preview:
    """What `run_analysis` would give the agents and would cost, with the same arguments."""
    said: list[str] = []
    config, question = _configured(question, example, settings, said.append, submit=submit)
    last = config.kind.find(until) if until else None
    found = preview(config, question, Path(base_dir).expanduser(), last, progress)
    found.warnings[:0] = [line.removeprefix("warning: ") for line in said]
    return found


def resume_analysis(
    name: str,
    *,
    base_dir: str | Path = BASE_DIR,
    from_phase: str | None = None,
    guidance: str | None = None,
    until: str | None = None,
    submit: bool = False,
    prepare: bool = False,
    progress: Notify = _quiet,
    **settings: Any,
) -> Status:
    """Go on with an analysis. `settings` change its analysis.yaml."""
    analysis = find_analysis(name, base_dir)
    if batch.restarts():  # These were carried out when the job first ran.
        from_phase = guidance = None
    if (submit or batch.is_batch()) and analysis.config.profile == "local":
        settings.setdefault("profile", site_executor())
    settings = creation.anchored(settings, Path())
    if submit:
        profile = settings.get("profile", analysis.config.profile)
        batch.queue_for(find_profile(profile, analysis.root))
    first, last = (analysis.phase(each) if each else None for each in (from_phase, until))
    with controller_lock(analysis):
        if first is None:
            supply.refuse_edits(analysis)
        at_gate = gate.waiting_at(analysis)
        needs_models = bool(first or guidance or at_gate or analysis.unfinished)
        if batch.was_submitted(analysis):
            needs_models = False  # They were tried before submitting, and an outage is waited out.
        analysis = steering.change_settings(analysis, settings, progress, models=needs_models)
        if first and (aside := steering.go_back(analysis, first)):
            progress(f"The phases from {first.id} on are set aside in {aside}.")
        if guidance is not None:
            steering.guide(analysis, guidance)
        elif said := discussion.take_feedback(analysis):
            progress(printable(said))
    return _go(analysis, last, progress, submit=submit, prepare=prepare)


def analysis_status(name: str, *, base_dir: str | Path = BASE_DIR) -> Status:
    """What `attobarn analysis status --json` prints."""
    return status_of(find_analysis(name, base_dir))
