"""Finding skills in the Agent Skills format, and listing them for a model."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from attobarn.agent.project import Warn, project_paths
from attobarn.errors import UsageError
from attobarn.files import explain, parse_yaml, read_text, write_atomic
from attobarn.models.settings import config_folder
from attobarn.sandbox import ROOT, Mount

PACKAGED = Path(__file__).with_name("packaged_skills")
MOUNTED = f"{ROOT}/skills"
MAX_FILE_BYTES = 2**20
MAX_SKILLS = 200
MAX_FILES = 100
LOGBOOK = "LOGBOOK.md"
SHOWN = (".md", ".py", ".sh", ".C", ".cmnd")
SAVED_BY_ROOT = re.compile(rb"//=+ *Macro generated from")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# `description: Use when: ...` is not YAML, but other agents accept it, so people write it.
BARE_COLON = re.compile(r"^(description):[ \t]+([^\s\"'|>].*(?:: |:$).*)$", re.MULTILINE)


class _Header(BaseModel):
    """Other agents' keys are allowed, since one folder serves them all."""

    model_config = ConfigDict(str_strip_whitespace=True)
    name: str = Field(pattern=r"^\w[\w.-]{0,63}$")
    description: str = Field(min_length=1, max_length=1024)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str

    def text(self, folder: str) -> str:
        """The instructions, for an agent that sees the skill's files in `folder`."""
        return self.body.replace("SKILL_FOLDER", shlex.quote(folder))

    def file(self, name: str) -> Path | None:
        """None for what is no file, or leads out of the skill's folder."""
        path = (self.folder / name).resolve()
        return path if path.is_relative_to(self.folder.resolve()) and path.is_file() else None

    def files(self) -> list[str]:
        below = (path.relative_to(self.folder) for path in self.folder.rglob("*"))
        shown = (str(p) for p in below if not any(part.startswith((".", "__")) for part in p.parts))
        return sorted(islice((n for n in shown if n != "SKILL.md" and self.file(n)), MAX_FILES))


def read_skill(folder: Path) -> Skill:
    path = folder / "SKILL.md"
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{path} is a link out of its folder. Link the folder instead.")
    if not (match := FRONT_MATTER.fullmatch(read_text(path, MAX_FILE_BYTES))):
        raise UsageError(f"{path} must begin with a name and a description between lines of ---.")
    try:
        fields = parse_yaml(BARE_COLON.sub(r"\1: >-\n \2", match[1]), as_text=True)
        header = _Header.model_validate(fields or {})
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from None
    except ValueError as error:
        raise UsageError(f"{path} cannot be parsed: {error}") from None
    return Skill(header.name, " ".join(header.description.split()), folder, match[2].strip())


def own_shelves(places: Sequence[Path], warn: Warn) -> list[Path]:
    """The folders with the skills of the projects at these places, and then the user's."""
    home = Path.home()
    users = [config_folder() / "skills", home / ".agents/skills", home / ".hepagent/agents/skills"]
    return [*(p for place in places for p in project_paths(place, ".agents/skills", warn)), *users]


def find_skills(cwd: Path, warn: Warn) -> list[Skill]:
    """The project's skills, the user's and the package's."""
    return skills_in([*own_shelves([cwd], warn), PACKAGED], warn)


def skills_in(shelves: Sequence[Path], warn: Warn) -> list[Skill]:
    """In a clash, the one on the earlier shelf wins."""
    found: dict[str, Skill] = {}
    for root in dict.fromkeys(shelves):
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


def skills_prompt(skills: Sequence[Skill], how: str = "call load_skill") -> str:
    lines = [f"- {skill.name}: {skill.description}" for skill in skills]
    heading = f"# Skills\n\nBefore work that one of these covers, {how} and follow it.\n"
    return "\n".join([heading, *lines]) if skills else ""


def _is_shown(path: Path) -> bool:
    """A data file, a logbook or a plot that ROOT saved as a macro could undo a blinding."""
    real = path.resolve()
    if real.suffix not in SHOWN or real.name == LOGBOOK or real.stat().st_size > MAX_FILE_BYTES:
        return False
    return not SAVED_BY_ROOT.search(real.read_bytes())


def copy_skill(skill: Skill, target: Path) -> None:
    """Its instructions and scripts, and nothing else."""
    for name in ["SKILL.md", *(each for each in skill.files() if _is_shown(skill.folder / each))]:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(skill.folder / name, target / name)


def mount_skills(skills: Sequence[Skill], copy: Path) -> Mount:
    """The skills for an agent in a container."""
    shutil.rmtree(copy, ignore_errors=True)
    for skill in skills:
        copy_skill(skill, copy / skill.name)
        write_atomic(copy / skill.name / "SKILL.md", skill.text(f"{MOUNTED}/{skill.name}"))
    return Mount(copy, MOUNTED)
