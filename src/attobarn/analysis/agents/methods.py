"""The guides to methods: which of them the work follows, and what each role is told of them.

A guide is a skill. The package's are in `guides/`, and any skill of the user's counts as one.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from attobarn.agent.journal import restore
from attobarn.agent.output import shorten
from attobarn.agent.skills import MOUNTED, PACKAGED, Skill, skills_prompt
from attobarn.analysis.agents.briefs import part
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import Role
from attobarn.analysis.state.records import Draft

GUIDES = Path(__file__).with_name("guides")
ANALYSTS: tuple[Role, ...] = ("executor", "fixer")
VALIDATION = re.compile(r"(?ims)^#+ *validation\b[^\n]*\n(.*?)(?=^##? |\Z)")
MAX_VALIDATION = 2000
# A shorter line could stand anywhere.
MIN_LINE = 30


def _is_named(guide: Skill, text: str) -> bool:
    name = re.escape(guide.name)
    paragraphs = (p for p in text.split("\n\n") if re.search(r"(?i)\b(guide|skill)", p))
    return any(re.search(rf"`{name}`|skills/{name}(?![\w-])", each) for each in paragraphs)


def _was_read(guide: Skill, printed: str) -> bool:
    """By whatever command: over half of its lines came back from a tool."""
    lines = guide.text(f"{MOUNTED}/{guide.name}").splitlines()
    lines = [line for line in lines if len(line) >= MIN_LINE]
    return 2 * sum(line in printed for line in lines) > len(lines)


def _printed(journal: Path) -> Iterator[str]:
    for turn in restore(journal).turns if journal.is_file() else ():
        yield from (result.text for result in turn.results.values())


def followed(round_: Round, guides: Sequence[Skill], *, read_too: bool) -> list[Skill]:
    """Those that the question, an artifact or the log names, and perhaps those that were read."""
    rounds = round_.so_far
    drafts = (load_if_there(each.folder / "draft.json", Draft) for each in rounds)
    written = "\n\n".join(
        [round_.analysis.question, *(f"{d.artifact}\n\n{d.log}" for d in drafts if d)]
    )
    journals = (each.journal(role) for each in rounds for role in ANALYSTS if read_too)
    printed = "\n".join(text for journal in journals for text in _printed(journal))
    return [each for each in guides if _is_named(each, written) or _was_read(each, printed)]


def _validation(guide: Skill) -> str:
    found = VALIDATION.search(guide.body)
    return shorten(found[1].strip(), MAX_VALIDATION) if found else ""


def told(round_: Round, role: Role, skills: Sequence[Skill]) -> str:
    """The system prompt's part on skills. Only those who do the analysis get a list of guides."""
    is_analyst = role in ANALYSTS
    listed = [each for each in skills if is_analyst or each.folder.parent != GUIDES]
    listing = skills_prompt(listed, f"read {MOUNTED}/NAME/SKILL.md")
    if role in ("writer", "physics"):  # The physics reviewer's judgement is its own.
        return listing
    guides = [each for each in skills if each.folder.parent != PACKAGED]
    used = followed(round_, guides, read_too=not is_analyst)
    said = part(
        "guides",
        is_analyst=is_analyst,
        names=[each.name for each in used],
        tests={each.name: _validation(each) for each in used if role == "critical"},
    )
    return f"{listing}\n\n{said}".strip()
