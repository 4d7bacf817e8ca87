"""The public Python API. docs/python.md describes it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from attobarn.agent import loop
from attobarn.agent.loop import AgentResult
from attobarn.agent.tools.base import tool
from attobarn.analysis.controller import drive
from attobarn.analysis.operations import creation, resuming
from attobarn.analysis.operations.creation import Notify
from attobarn.analysis.preview import Preview, preview
from attobarn.analysis.scheduling import batch
from attobarn.analysis.scheduling.schedulers import site_executor
from attobarn.analysis.scheduling.status import Status, status_of
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.config import Config, make_config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.locating import all_analyses as all_analyses
from attobarn.analysis.state.locating import find_analysis as find_analysis
from attobarn.analysis.state.phases import Phase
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
    batch.submit(analysis, until, progress)
    return status_of(analysis)


def _configured(
    question: str | None,
    example: str | None,
    settings: dict[str, Any],
    base: Path,
    warn: Notify,
    *,
    submit: bool,
) -> tuple[Config, str]:
    settings = creation.anchored(settings, Path())
    if example:
        config, asked = creation.from_example(example, settings, warn)
    else:
        config, asked = make_config(settings), ""
    question = asked if question is None else question
    config = creation.carried_on(config, settings, question, base)
    if (submit or batch.is_batch()) and "profile" not in settings and config.profile == "local":
        config.profile = site_executor()
    return config, question


def _check_queue(profile: str, root: Path) -> None:
    found = find_profile(profile, root)
    batch.queue_for(found)
    found.resources("controller")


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
    base = Path(base_dir).expanduser()
    config, question = _configured(question, example, settings, base, progress, submit=submit)
    last = config.kind.find(until) if until else None
    if submit:
        _check_queue(config.profile, base / config.name)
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
    base = Path(base_dir).expanduser()
    config, question = _configured(question, example, settings, base, said.append, submit=submit)
    last = config.kind.find(until) if until else None
    found = preview(config, question, base, last, progress)
    found.warnings[:0] = [line.removeprefix("warning: ") for line in said]
    return found


def resume_analysis(
    name: str,
    *,
    base_dir: str | Path = BASE_DIR,
    from_phase: str | None = None,
    guidance: str | None = None,
    no_gates: Sequence[str] = (),
    until: str | None = None,
    submit: bool = False,
    prepare: bool = False,
    progress: Notify = _quiet,
    **settings: Any,
) -> Status:
    """Go on with an analysis. `settings` change its analysis.yaml, and `no_gates` lifts gates."""
    analysis = find_analysis(name, base_dir)
    if batch.restarts():  # These were carried out when the job first ran.
        from_phase = guidance = None
    first = analysis.phase(from_phase) if from_phase else None
    lifted = [no_gates] if isinstance(no_gates, str) else no_gates
    request = resuming.Request(settings, lifted, first, guidance)
    return _go_on(analysis, request, until, progress, submit=submit, prepare=prepare)


def revise_analysis(
    name: str,
    comments: str | Path | Sequence[str | Path] = (),
    *,
    suggestions: bool = False,
    base_dir: str | Path = BASE_DIR,
    no_gates: Sequence[str] = (),
    until: str | None = None,
    submit: bool = False,
    prepare: bool = False,
    progress: Notify = _quiet,
    **settings: Any,
) -> Status:
    """Answer the comments in these files, and the reviewers' `suggestions`, in a new version."""
    analysis = find_analysis(name, base_dir)
    given = [comments] if isinstance(comments, str | Path) else comments
    files = [Path(each).expanduser() for each in given]
    lifted = [no_gates] if isinstance(no_gates, str) else no_gates
    request = resuming.Request(settings, lifted, comments=files, suggestions=suggestions)
    return _go_on(analysis, request, until, progress, submit=submit, prepare=prepare)


def _go_on(
    analysis: Analysis,
    request: resuming.Request,
    until: str | None,
    progress: Notify,
    *,
    submit: bool,
    prepare: bool,
) -> Status:
    settings = dict(request.settings)
    if (submit or batch.is_batch()) and analysis.config.profile == "local":
        settings.setdefault("profile", site_executor())
    settings = creation.anchored(settings, Path())
    if submit:
        _check_queue(settings.get("profile", analysis.config.profile), analysis.root)
    last = analysis.phase(until) if until else None
    analysis = resuming.resume(analysis, replace(request, settings=settings), progress)
    return _go(analysis, last, progress, submit=submit, prepare=prepare)


def analysis_status(name: str, *, base_dir: str | Path = BASE_DIR) -> Status:
    """What `attobarn analysis status --json` prints."""
    return status_of(find_analysis(name, base_dir))
