"""Going on with an analysis. All that is asked is found possible before any of it is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from attobarn.analysis.agents import roles
from attobarn.analysis.blinding import gate
from attobarn.analysis.operations import discussion, readiness, steering, vetting
from attobarn.analysis.operations.creation import Notify, preflight
from attobarn.analysis.operations.revision import receiving
from attobarn.analysis.scheduling import batch
from attobarn.analysis.scheduling.locks import controller_lock, uninterrupted
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import printable
from attobarn.errors import UsageError
from attobarn.models.hosted import HostedModel


@dataclass(frozen=True)
class Request:
    """With `comments`, even none, it asks for a revision."""

    settings: dict[str, Any]
    lifted: Sequence[str] = ()
    first: Phase | None = None
    guidance: str | None = None
    comments: Sequence[Path] | None = None
    suggestions: bool = False


@dataclass(frozen=True)
class _Possible:
    config: Config
    models: list[HostedModel]
    redone: Phase | None
    guided: Round | None
    feedback: discussion.Feedback | None
    software: vetting.Software
    mail: receiving.Mail | None


def _refuse_spent_budget(analysis: Analysis) -> None:
    spent, limit = roles.spent(analysis), analysis.config.max_cost
    if limit and spent.known_cost >= limit:
        raise UsageError(
            f"The analysis has cost ${spent.known_cost:.4f}, and its limit is ${limit:g}, so no "
            "work could be done again. Give a higher --max-cost."
        )


def _check(analysis: Analysis, request: Request, notify: Notify) -> _Possible:
    config = steering.new_settings(analysis, request.settings, request.lifted)
    new, first, guidance = analysis.under(config), request.first, request.guidance
    redone = first if first and steering.goes_back(new, first) else None
    if redone and guidance is not None:
        raise UsageError(
            f"--guidance answers a verdict, and phase {redone.id} will have none once it is set "
            f"aside. Resume with --from-phase {redone.id} --gate {redone.id}, and give it there."
        )
    guided = None if guidance is None else steering.guided(guidance, new, analysis)
    files, wanted = request.comments, request.suggestions
    mail = None if files is None else receiving.read_mail(new, files, suggestions=wanted)
    revises = bool(mail and mail.new)
    feedback = None if redone or guided else discussion.feedback(new)
    if redone or guided or revises:
        _refuse_spent_budget(new)
    if not (redone or guided or gate.waiting_at(new)):
        discussion.refuse_unanswered(analysis)
    other_models = config.all_models != analysis.config.all_models
    calls = bool(
        first or guided or revises or other_models or gate.waiting_at(new) or new.unfinished
    )
    # The models of a submitted job were tried before submitting, and an outage is waited out.
    calls &= not batch.was_submitted(analysis)
    preflight(config, analysis.root, models=calls)
    acts = bool(guided or feedback or revises or config != analysis.config)
    software = vetting.check(new, notify, redone=redone, acts=acts)
    models = readiness.try_models(config, notify) if calls else []
    readiness.try_packages(config, analysis.config, notify)
    return _Possible(config, models, redone, guided, feedback, software, mail)


def resume(analysis: Analysis, request: Request, notify: Notify) -> Analysis:
    """Carry out the request, and return the analysis with its new settings."""
    with controller_lock(analysis, partial(_check, analysis, request, notify)) as possible:
        with uninterrupted():
            analysis = steering.keep_settings(analysis, possible.config)
            vetting.accept(analysis, possible.software)
            readiness.remember(analysis.root, possible.models)
            if redone := possible.redone:
                aside = steering.go_back(analysis, redone)
                notify(f"The phases from {redone.id} on are set aside in {aside}.")
            if possible.guided and request.guidance:
                steering.guide(possible.guided, request.guidance)
            if possible.mail and (taken := receiving.receive(analysis, possible.mail)):
                notify(taken)
        if possible.feedback and (said := discussion.take_feedback(possible.feedback)):
            notify(printable(said))
    return analysis
