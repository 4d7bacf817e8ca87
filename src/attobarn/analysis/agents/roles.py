"""Running one role's agent: its model, prompts, budget and progress."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attobarn.agent.journal import Totals, finished, replied, totals
from attobarn.agent.loop import Agent, AgentResult, run_agent
from attobarn.agent.skills import mount_skills
from attobarn.agent.tools.base import Tool
from attobarn.agent.tools.shell import sandbox_tools
from attobarn.analysis.agents import methods, software, steers
from attobarn.analysis.agents.briefs import brief, system_prompt
from attobarn.analysis.agents.codebases import codebase_tools
from attobarn.analysis.blinding.mounts import (
    MERGED,
    check_openness,
    phase_sandbox,
    record_settings,
    round_mounts,
)
from attobarn.analysis.blinding.watching import Watched
from attobarn.analysis.state import history, instructions
from attobarn.analysis.state.folder import LEARNED, Analysis, Round
from attobarn.analysis.state.phases import REVIEWERS, Role
from attobarn.analysis.state.progress import report_step, usage
from attobarn.analysis.state.progress.events import Count
from attobarn.analysis.writing import papers
from attobarn.analysis.writing.literature import literature_tools
from attobarn.errors import AttobarnError
from attobarn.models import connect
from attobarn.models.relay import RelayModel
from attobarn.models.replay import ReplayModel, read_recording
from attobarn.sandbox import ROOT, Mount

AUTHORS = ("executor", "fixer", "writer")


def spent(analysis: Analysis) -> Totals:
    return sum(map(totals, analysis.paid_journals()), Totals())


def _check_budget(analysis: Analysis, role: Role) -> None:
    """Room is kept for this call and those beside it, each as dear as the dearest so far."""
    if (limit := analysis.config.max_cost) is None:
        return
    calls = [Totals.of(each.reply) for path in analysis.paid_journals() for each in replied(path)]
    so_far = sum(calls, Totals())
    room = max((call.known_cost for call in calls), default=0)
    room *= len(REVIEWERS) if role in REVIEWERS else 1
    if so_far.known_cost + room > limit:
        raise AttobarnError(
            f"The analysis has cost ${so_far.known_cost:.4f}, and its limit is ${limit:g}. "
            f"The next calls may cost ${room:.4f}. Resume with a higher --max-cost to go on."
        )
    if so_far.cost is None:
        raise AttobarnError(
            "--max-cost cannot be kept, because a call's price is unknown. Remove max_cost from "
            "analysis.yaml to go on. For a new analysis, set input_price and output_price in "
            "providers.toml first."
        )


def run_role(
    round_: Round,
    role: Role,
    work: Path,
    own_tools: Sequence[Tool],
    *,
    task: str | None = None,
    pictures: dict[str, bytes] | None = None,
    **facts: Any,
) -> AgentResult:
    """Run the role until it calls `submit`. `facts` go to its brief, with the round itself.

    With a `task`, the role does that in place of its usual work, and can change nothing.
    """
    analysis, config = round_.analysis, round_.analysis.config
    name, is_author = work.name, role in AUTHORS and task is None
    journal = round_.journal(name)
    if done := finished(journal):
        return done
    check_openness(config)

    say = partial(report_step, round_, role, kind="notice")
    warn = partial(report_step, round_, role, kind="warning")
    spec, memory = config.model_of(role), analysis.root / LEARNED
    model = connect(spec, base=analysis.root, channel=config.name, notify=say, memory=memory)
    if isinstance(model, ReplayModel):
        history.append(analysis, history.Replayed(recording=read_recording(model.folder)))
    with_data = role != "writer" and round_.phase.view is not None
    record_settings(analysis, with_data=with_data)
    spill = round_.folder / "scratch" / f"{role}.output"
    skills, standing = instructions.for_agent(analysis, methods.GUIDES, warn)
    standing = methods.told(round_, role, skills) + standing
    shelf = mount_skills(skills, spill.with_suffix(".skills"))
    mounts = [shelf, *round_mounts(round_, spill), *papers.give(analysis)]
    if not is_author:
        mounts.append(Mount(round_.code, f"{ROOT}/code"))
    if role != "writer" and round_.merged.exists():
        mounts.append(Mount(round_.merged, MERGED))
    sandbox = phase_sandbox(analysis, round_.phase, work, with_data=with_data, more=mounts)
    tools = sandbox_tools(
        Watched(sandbox, analysis) if with_data else sandbox,
        spill=spill,
        output_limit=config.output_limit,
        timeout=config.command_timeout,
        edit=is_author,
        images=model.takes_images,
    )
    has_results = any(p.sees_hidden_data or p.gives_result for p in round_.phase.so_far)
    tools += literature_tools(analysis, is_blind=not has_results)
    tools += codebase_tools(analysis)
    turns = config.turns_of(role)
    holds = "" if role == "writer" else software.described(sandbox)
    system = f"{system_prompt(role, round_.phase)}\n{holds}{standing}{papers.told(analysis)}"
    agent = Agent(model, system, [*tools, *own_tools], turns, role, "submit")
    others = sum((totals(path) for path in analysis.paid_journals() if path != journal), Totals())
    how = "replayed turn" if isinstance(model, ReplayModel) else "turn"

    def on_reply(own: Totals) -> None:
        everything = others + own
        said = f"{how} {own.calls}/{turns}; in all {everything.calls} calls, {usage(everything)}"
        report_step(round_, role, said, "turn", Count(done=own.calls, total=turns, unit="turns"))

    shown = pictures or {}
    result = run_agent(
        agent,
        brief(round_, role, task, shown=list(shown) if model.takes_images else [], **facts),
        images=list(shown.values()),
        journal=journal,
        step=round_.step(name),
        before_call=lambda: _check_budget(analysis, role),
        on_reply=on_reply,
        news=partial(steers.news, analysis, round_.step(name) if is_author else None),
    )
    if isinstance(model, RelayModel):
        model.spool.forget(model.channel, round_.step(name))
    return result
