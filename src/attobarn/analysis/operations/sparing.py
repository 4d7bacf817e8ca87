"""What a person has left among an analysis' outputs, which the next ones would replace.

A file is theirs if its digest is not among those of what the program wrote.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import RESULTS, Analysis
from attobarn.analysis.state.progress import report
from attobarn.files import read_text, sha256, write_atomic

OWN = "own"
WRITTEN = "logs/written"


def _digests(paths: Iterable[Path]) -> dict[Path, str]:
    return {path: sha256(path) for path in paths if path.is_file() and path.name[0] != "."}


def _record(analysis: Analysis, folder: Path) -> Path:
    return analysis.root / WRITTEN / folder.relative_to(analysis.root).parts[0]


def _spare(analysis: Analysis, folder: Path) -> None:
    """With no record, as in a clone, it keeps in silence what could be a person's."""
    record, is_final = _record(analysis, folder), folder == (analysis.root / RESULTS).parent
    is_known = record.is_file()
    ours = set(read_text(record).split()) if is_known else set()
    found = _digests(folder.glob("**/*" if is_known or is_final else "*.pdf"))
    if is_final and not ours.issuperset(found.values()):
        for pattern in (f"{versions.KEPT}/**/*", "phase*/outputs/**/*"):
            ours.update(_digests(analysis.root.glob(pattern)).values())
    _keep(analysis, found, ours, told=is_known)


def _keep(analysis: Analysis, found: dict[Path, str], ours: set[str], *, told: bool) -> None:
    for path, digest in found.items():
        copy = analysis.root / OWN / f"{path.stem}-{digest[:8]}{path.suffix}"
        if digest not in ours and not copy.exists():
            write_atomic(copy, path.read_bytes())
            if told:
                name = path.relative_to(analysis.root)
                said = f"warning: {name} is not as attobarn wrote it. A copy is {OWN}/{copy.name}."
                report(analysis, "outputs", said, "warning")


def spare(analysis: Analysis) -> None:
    """Call it before Snakemake starts, which deletes a step's outputs ahead of the step."""
    _spare(analysis, (analysis.root / RESULTS).parent)
    for phase in analysis.phases:
        _spare(analysis, analysis.folder(phase) / "outputs")


def spare_reviews(analysis: Analysis, folder: Path) -> None:
    """A phase's `review/` is a copy of one round's."""
    ours = set(_digests(folder.glob("rounds/*/review/**/*")).values())
    _keep(analysis, _digests(folder.glob("review/**/*")), ours, told=True)


def replace(analysis: Analysis, path: Path, content: bytes) -> None:
    """Write a single file for people to read. It may be a copy of one in a phase's `outputs/`."""
    record = analysis.root / WRITTEN / "-".join(path.relative_to(analysis.root).parts)
    ours = set(_digests(analysis.root.glob(f"phase*/outputs/{path.name}")).values())
    ours.update(read_text(record).split() if record.is_file() else ())
    _keep(analysis, _digests([path]), ours, told=record.is_file())
    write_atomic(path, content)
    write_atomic(record, sha256(path))


@contextmanager
def writing(analysis: Analysis, folder: Path) -> Iterator[None]:
    """For whatever writes to `results/`, or to a phase's `outputs/`."""
    _spare(analysis, folder)
    try:
        yield
    finally:
        write_atomic(_record(analysis, folder), "\n".join(_digests(folder.rglob("*")).values()))
