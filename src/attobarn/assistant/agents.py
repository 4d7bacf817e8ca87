"""Agents as markdown files: the package's, then the user's, then the working folder's."""

from pathlib import Path

from pydantic import PositiveInt, ValidationError, field_validator

from attobarn.agent.project import Warn, project_paths
from attobarn.errors import UsageError
from attobarn.files import Strict, explain, parse_yaml, read_text, suggest
from attobarn.models.settings import config_folder

PROMPTS = Path(__file__).with_name("prompts")
MAX_BYTES = 2**20


class Profile(Strict):
    """The front matter of an agent's file, and its text as `instructions`."""

    name: str
    instructions: str
    path: Path
    description: str = ""
    tools: list[str] = ["*"]
    without: list[str] = []
    model: str | None = None
    max_turns: PositiveInt | None = None

    @field_validator("tools", "without", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return given.replace(",", " ").split() if isinstance(given, str) else given or []


def agent_files(folder: Path, warn: Warn = lambda line: None) -> dict[str, Path]:
    found = {}
    projects = project_paths(folder, ".agents/agents", warn)
    for place in (PROMPTS / "agents", config_folder() / "agents", *reversed(projects)):
        for path in place.glob("[!.]*.md"):
            # A link in a cloned repository could send any of the user's files to a model.
            if place in projects and not path.resolve().is_relative_to(place.parents[1]):
                warn(f"{path} is a link out of its project, so it is left out.")
            else:
                found[path.stem.lower()] = path
    return dict(sorted(found.items()))


def read_profile(path: Path) -> Profile:
    lines = read_text(path, MAX_BYTES).strip().split("\n")
    fences = [n for n, line in enumerate(lines) if line.rstrip() == "---"]
    front = None
    if fences[:1] == [0]:
        if len(fences) < 2:
            raise UsageError(f"{path}: the front matter needs a closing line of ---.")
        try:
            front = parse_yaml("\n".join(lines[: fences[1]]))
        except ValueError as error:
            raise UsageError(
                f"{path}: the front matter is not YAML; quote any value that holds a colon "
                f"({error})."
            ) from None
        lines = lines[fences[1] + 1 :]
    if not isinstance(front, dict | None):
        raise UsageError(f"{path}: the front matter must have lines such as `description: ...`.")
    if not (instructions := "\n".join(lines).strip()):
        raise UsageError(f"{path} has no instructions. Write them below the front matter.")
    own = {"name": path.stem.lower(), "instructions": instructions, "path": path}
    try:
        return Profile.model_validate((front or {}) | own)
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}") from None


def find_profile(name: str, folder: Path, warn: Warn) -> Profile:
    files = agent_files(folder, warn)
    if name.lower() not in files:
        raise UsageError(f"There is no agent {name!r}{suggest(name, list(files))}")
    return read_profile(files[name.lower()])


def all_profiles(folder: Path) -> tuple[list[Profile], list[str]]:
    """Those that can be read, and what is wrong with the others."""
    profiles = []
    faults: list[str] = []
    for path in agent_files(folder, faults.append).values():
        try:
            profiles.append(read_profile(path))
        except UsageError as error:
            faults.append(str(error))
    return profiles, faults
