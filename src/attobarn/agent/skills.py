"""Finding skills in the Agent Skills format, and listing them for a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from attobarn.agent.project import Warn, project_paths
from attobarn.errors import UsageError
from attobarn.files import explain, read_text
from attobarn.models.settings import config_folder
from attobarn.sandbox import ROOT, Mount

PACKAGED = Path(__file__).with_name("packaged_skills")
MOUNTED = f"{ROOT}/skills"
MAX_FILE_BYTES = 2**20
MAX_SKILLS = 200
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# `description: Use when: ...` is not YAML, but other agents accept it, so people write it.
BARE_COLON = re.compile(r"^(description):[ \t]+([^\s\"'|>].*(?:: |:$).*)$", re.MULTILINE)


class _Header(BaseModel):
    """Other agents' keys are allowed, since one folder serves them all."""

    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)
    name: str = Field(pattern=r"^\w[\w.-]{0,63}$")
    description: str = Field(min_length=1, max_length=1024)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str


def read_skill(folder: Path) -> Skill:
    import yaml

    path = folder / "SKILL.md"
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{path} is a link out of its folder. Link the folder instead.")
    if not (match := FRONT_MATTER.fullmatch(read_text(path, MAX_FILE_BYTES))):
        raise UsageError(f"{path} must begin with a name and a description between lines of ---.")
    try:
        # The base loader keeps `name: 2048` and `name: no` as text.
        fields = yaml.load(BARE_COLON.sub(r"\1: >-\n \2", match[1]), yaml.BaseLoader)
        header = _Header.model_validate(fields or {})
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path} cannot be parsed: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from None
    return Skill(header.name, " ".join(header.description.split()), folder, match[2].strip())


def find_skills(cwd: Path, warn: Warn) -> list[Skill]:
    """The project's skills, the user's and the package's. In a clash the earlier of these wins."""
    home = Path.home()
    users = [config_folder() / "skills", home / ".agents/skills", home / ".hepagent/agents/skills"]
    found: dict[str, Skill] = {}
    for root in dict.fromkeys([*project_paths(cwd, ".agents/skills", warn), *users, PACKAGED]):
        for path in sorted(root.glob("*/SKILL.md")):
            try:
                skill = read_skill(path.parent)
            except UsageError as error:
                warn(f"A skill is left out. {error}")
                continue
            winner = found.setdefault(skill.name, skill)
            if not winner.folder.samefile(skill.folder):
                warn(f"The skill {winner.folder} hides {skill.folder}.")
    if len(found) > MAX_SKILLS:
        warn(f"Only the first {MAX_SKILLS} of {len(found)} skills are used.")
    return sorted(list(found.values())[:MAX_SKILLS], key=lambda skill: skill.name)


def skills_prompt(skills: Sequence[Skill], *, mounted: bool = False) -> str:
    """The prompt's section: for an agent with `load_skill`, or with `skill_mounts` if `mounted`."""
    how = f"read {MOUNTED}/NAME/SKILL.md" if mounted else "call load_skill"
    lines = [f"- {skill.name}: {skill.description}" for skill in skills]
    heading = f"# Skills\n\nBefore work that one of these covers, {how} and follow it.\n"
    return "\n".join([heading, *lines]) if skills else ""


def skill_mounts(skills: Sequence[Skill]) -> list[Mount]:
    return [Mount(skill.folder, f"{MOUNTED}/{skill.name}") for skill in skills]
