"""What each role is told. The words are in `prompts/`."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from attobarn.analysis.agents.dossier import under_review
from attobarn.analysis.agents.listing import listing
from attobarn.analysis.data.profile import BRIEF_CHARACTERS, describe
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import Phase, Role
from attobarn.files import few

MAX_LISTED = 40
SYSTEM = {"executor": "analyst", "fixer": "analyst", "writer": "writer", "arbiter": "arbiter"}
TASK = {"executor": "execute", "fixer": "execute", "writer": "write", "arbiter": "arbitrate"}


_few = partial(few, most=MAX_LISTED)


@cache
def _templates() -> Environment:
    # Prompts quote the braces of an artifact's placeholders, so they use other marks themselves.
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("prompts")),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "listing": listing,
        "few": _few,
        "profiles": lambda views: describe(views.profiles, BRIEF_CHARACTERS),
    }
    return environment


def compile_prompts() -> None:
    for name in _templates().list_templates():
        _templates().get_template(name)


def system_prompt(role: Role, phase: Phase) -> str:
    template = _templates().get_template(f"system/{SYSTEM.get(role, 'reviewer')}.md")
    return template.render(role=role, phase=phase, phases=phase.among)


def part(name: str, **facts: Any) -> str:
    return _templates().get_template(f"parts/{name}.md").render(**facts)


def brief(round_: Round, role: Role, task: str | None = None, **facts: Any) -> str:
    analysis = round_.analysis
    text = (
        _templates()
        .get_template(f"tasks/{task or TASK.get(role, 'review')}.md")
        .render(
            round=round_,
            role=role,
            phase=round_.phase,
            analysis=analysis,
            config=analysis.config,
            search=analysis.config.type == "search",
            scaled=any(isinstance(s.blind, Scale) for s in analysis.config.samples.values()),
            sections=round_.phase.headings,
            documents=under_review(round_),
            **facts,
        )
    )
    return text.strip()
