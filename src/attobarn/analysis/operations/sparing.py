"""What a person has left among an analysis' outputs, which the next ones would replace."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pypdf import PdfReader
from pypdf.errors import PyPdfError

from attobarn.analysis.state import versions
from attobarn.analysis.state.comments import NO_COMMENTS
from attobarn.analysis.state.folder import RESULTS, Analysis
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


def spare(analysis: Analysis) -> None:
    """Call it before Snakemake starts, which deletes a step's outputs ahead of the step."""
    results = (analysis.root / RESULTS).parent
    outputs = [analysis.folder(phase) / "outputs" for phase in analysis.phases]
    notes = (path for folder in (results, *outputs) for path in folder.glob("*.pdf"))
    _keep(analysis, filter(_is_annotated, notes))
    kept = [versions.folder(analysis, fact.version) for fact in versions.made(analysis)]
    drawn = {path.name for folder in (*kept, *outputs) for path in folder.glob("figures/*")}
    _keep(analysis, (p for p in results.glob("figures/*") if p.is_file() and p.name not in drawn))
