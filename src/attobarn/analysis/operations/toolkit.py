"""An analysis' own copy of attobarn, with which `pixi run all` outlives the installation."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import tomlkit

from attobarn.analysis.blinding import inputs
from attobarn.analysis.operations import repository
from attobarn.analysis.state import migration, versions
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.files import read_text, sha256, write_atomic
from attobarn.resources import PACKAGE, shipped

SKELETON = Path(__file__).with_name("skeleton")
COPY = "toolkit/attobarn"
SHIPPED = ("workflow", "containers", "profiles", "examples")
LEFT_OUT = {"__pycache__", "shipped", "recording"}


def _sources() -> dict[Path, Path]:
    """Each file of this version, by its place in the copy."""
    tops = {Path(): PACKAGE, **{Path("shipped", name): shipped(name) for name in SHIPPED}}
    found: dict[Path, Path] = {}
    for place, top in tops.items():
        for folder, folders, names in top.walk():
            folders[:] = (name for name in folders if name not in LEFT_OUT)
            there = place / folder.relative_to(top)
            found |= {there / name: folder / name for name in names if (folder / name).is_file()}
    return found


def _copy(target: Path) -> None:
    for place, source in _sources().items():
        (target / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target / place)


def _link_profile(root: Path) -> None:
    """`snakemake --profile slurm` looks in the current folder, and not in profiles/."""
    with suppress(OSError):  # The name is taken, or the file system has no links.
        (root / "slurm").symlink_to("profiles/slurm")


def install(root: Path) -> None:
    _copy(root / COPY)
    shutil.copytree(shipped("profiles"), root / "profiles")
    for path in SKELETON.iterdir():
        shutil.copyfile(path, root / path.name)
    _link_profile(root)


def _manifest(path: Path) -> str:
    """pixi.toml with this version's tasks and packages, and whatever the user has added."""
    ours = tomlkit.parse(read_text(SKELETON / "pixi.toml"))
    try:
        theirs = tomlkit.parse(read_text(path)) if path.exists() else ours
    except ValueError as error:
        raise UsageError(f"{path} cannot be parsed: {error}") from None
    for table in ("tasks", "dependencies", "pypi-dependencies"):
        theirs.setdefault(table, {}).update(ours.unwrap()[table])
    return tomlkit.dumps(theirs)


def upgrade(analysis: Analysis) -> None:
    """Bring the folder to this version, before this version changes anything in it.

    An older copy could not read what is written next. It stays in the folder's git history.
    """
    root, copy = analysis.root, analysis.root / COPY
    is_current = copy.resolve() == PACKAGE or all(
        (copy / place).is_file() and sha256(copy / place) == sha256(source)
        for place, source in _sources().items()
    )
    if not is_current:
        write_atomic(root / "pixi.toml", _manifest(root / "pixi.toml"))
        copy.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".toolkit-", dir=root) as temporary:
            _copy(Path(temporary, "new"))
            if copy.exists():
                copy.rename(Path(temporary, "old"))
            Path(temporary, "new").rename(copy)
    _link_profile(root)
    migration.migrate(analysis)
    inputs.keep_old_record(analysis)
    versions.adopt(analysis)
    repository.write_list(analysis)
