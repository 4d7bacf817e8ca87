"""What each role is told. The words are in `prompts/`."""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from attobarn.analysis.agents.listing import listing
from attobarn.analysis.data.profile import BRIEF_CHARACTERS, describe
from attobarn.analysis.data.samples import Scale
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import COMMON_SECTIONS, REVIEWERS, Phase, Role
from attobarn.analysis.writing.documents import APPENDICES
from attobarn.errors import UsageError
from attobarn.files import few, read_text
from attobarn.models.images import check_image

MAX_FIGURES = 12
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
        "read": read_text,
        "without_appendices": lambda text: text.partition(APPENDICES)[0].strip(),
    }
    return environment


def compile_prompts() -> None:
    for name in _templates().list_templates():
        _templates().get_template(name)


def system_prompt(role: Role, phases: list[Phase]) -> str:
    """The same for a role in every phase, so that providers' caches hit."""
    template = _templates().get_template(f"system/{SYSTEM.get(role, 'reviewer')}.md")
    return template.render(role=role, phases=phases)


def under_review(round_: Round) -> list[Path]:
    """The round's artifact and its note, whichever it has."""
    names = [round_.phase.artifact, *([f"{round_.phase.note}.md"] if round_.phase.has_note else [])]
    return [round_.rendered / name for name in dict.fromkeys(names)]


def figures_in(round_: Round, role: Role) -> dict[str, bytes]:
    """The figures that a reviewer is to see: those that the documents show."""
    if role not in REVIEWERS:
        return {}
    text = "".join(map(read_text, under_review(round_)))
    figures = {}
    for name in dict.fromkeys(re.findall(r"\]\(figures/([^/()]+)\.(?:png|pdf)\)", text)):
        try:
            image = (round_.rendered / "figures" / f"{name}.png").read_bytes()
            check_image(image)
        except (OSError, UsageError):
            continue  # view_image tells a reviewer who asks for it what is wrong.
        figures[name] = image
    return figures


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
            sections=[*COMMON_SECTIONS, *round_.phase.sections],
            documents=under_review(round_),
            **facts,
        )
    )
    return text.strip()
