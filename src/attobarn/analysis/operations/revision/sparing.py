"""What a person has left among an analysis' outputs, which the next ones would replace."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pypdf import PdfReader
from pypdf.errors import PyPdfError

from attobarn.analysis.operations.revision.annotations import NO_COMMENTS
from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.files import sha256, write_atomic

OWN = "own"


def _is_annotated(path: Path) -> bool:
    with suppress(PyPdfError, LookupError, TypeError):
        marks = (each for page in PdfReader(path).pages for each in page.annotations or ())
        return any(each.get_object()["/Subtype"] not in NO_COMMENTS for each in marks)
    return False


def _keep(analysis: Analysis, paths: Iterable[Path]) -> None:
    for path in paths:
        copy = analysis.root / OWN / f"{path.stem}-{sha256(path)[:8]}{path.suffix}"
        if not copy.exists():
            write_atomic(copy, path.read_bytes())
            said = f"warning: your {path.name} is kept as {OWN}/{copy.name}."
            report(analysis, "outputs", said, "warning")


def spare_annotations(analysis: Analysis, folder: Path) -> None:
    _keep(analysis, filter(_is_annotated, folder.glob("*.pdf")))


def spare_figures(analysis: Analysis, results: Path) -> None:
    folders = [versions.folder(analysis, fact.version) for fact in versions.made(analysis)]
    folders += [analysis.folder(phase) / "outputs" for phase in analysis.phases]
    drawn = {path.name for folder in folders for path in folder.glob("figures/*")}
    _keep(analysis, (p for p in results.glob("figures/*") if p.is_file() and p.name not in drawn))
