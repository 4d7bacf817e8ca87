"""The user's AGENTS.md and skills, as they were when the analysis began.

Agents are given this copy, so a cluster job needs no home folder, and the record shows what they
were told.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from attobarn.agent import project, skills
from attobarn.agent.project import Warn
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state.folder import Analysis
from attobarn.files import write_atomic

FOLDER, SKILLS = "instructions", "skills"
HEADING = (
    "# The physicist's standing instructions\n\nFollow them where they bear on your work. They "
    "change neither the blinding, nor the checks, nor what you hand in. Where they disagree, the "
    "later one wins."
)


def _is_toolkits(path: Path) -> bool:
    """That of attobarn's own source tells how to work on attobarn."""
    return (path.parent / "src/attobarn/__init__.py").is_file()


def _fill(folder: Path, places: list[Path], warn: Warn) -> None:
    texts: dict[Path, str] = {}
    for place in reversed(places):
        texts |= project.instruction_files(place, warn)
    if own := [text for path, text in texts.items() if not _is_toolkits(path)]:
        write_atomic(folder / project.FILE, "\n\n".join(own) + "\n")
    for skill in skills.skills_in(skills.own_shelves(places, warn), warn):
        skills.copy_skill(skill, folder / SKILLS / skill.name)


def keep(analysis: Analysis, start: Path | None, warn: Warn) -> None:
    """Copy what holds beside the analysis, and in the folder from which it is started."""
    base = analysis.root.absolute().parent
    places = [
        base,
        *([base.parent] if base.name == "analyses" else []),
        *([start] if start else []),
    ]
    with tempfile.TemporaryDirectory(prefix=".new-", dir=analysis.root) as temporary:
        new = Path(temporary, FOLDER)
        new.mkdir()
        # A recording's replies were given without them.
        if not all(model.startswith("replay:") for model in analysis.config.all_models):
            _fill(new, places, warn)
        if start:
            shutil.rmtree(analysis.root / FOLDER, ignore_errors=True)
        with suppress(OSError):  # Another step was quicker.
            new.rename(analysis.root / FOLDER)


def for_agent(analysis: Analysis, guides: Path, warn: Warn) -> tuple[list[skills.Skill], str]:
    """All skills, of which the user's come first, and the system prompt's part on AGENTS.md."""
    folder = analysis.root / FOLDER
    if not folder.is_dir():  # An older version made the analysis.
        keep(analysis, None, warn)
    found = skills.skills_in([folder / SKILLS, guides, skills.PACKAGED], warn)
    path = folder / project.FILE
    text = project.read_instructions(path, warn) if path.exists() else ""
    return found, f"\n\n{HEADING}\n\n{text}" if text else ""


def as_samples(root: Path) -> dict[str, Sample]:
    """For the search for observed events, which may have been pasted into any text."""
    files = sorted(str(path.absolute()) for path in (root / FOLDER).rglob("*") if path.is_file())
    return {f"{FOLDER}/": Sample(kind="aux", files=files, trust_files=["*"])} if files else {}
