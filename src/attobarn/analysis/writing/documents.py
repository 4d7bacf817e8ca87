"""Filling a round's templates, and laying out the documents that people and reviewers read."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.note.render import render
from attobarn.analysis.note.typeset import typeset
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Computed, Draft, NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.state.results_file import write_results
from attobarn.analysis.writing import citations, commitments, provenance
from attobarn.files import write_atomic

# Prose cannot hold HTML, so this line can only be the program's own.
APPENDICES = "<!-- appendices -->"


def paragraphs_of(text: str) -> list[str]:
    """Those that its author wrote, without the program's appendices."""
    return re.split(r"\n\s*\n", text.partition(APPENDICES)[0].strip())


def copy_outputs(outputs: Outputs, source: Path, target: Path) -> None:
    """Put the files of one run of the code in `target`, in place of any other run's figures."""
    shutil.rmtree(target / "figures", ignore_errors=True)
    (target / "figures").mkdir(parents=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    write_results(outputs, target / "results.json")


def lay_out(round_: Round, draft: Draft, computed: Computed, target: Path) -> None:
    """Make `target` hold the run's outputs, the log and the commitments, and nothing stale."""
    shutil.rmtree(target, ignore_errors=True)
    copy_outputs(computed.outputs, round_.files_of(computed), target)
    write_atomic(target / "experiment_log.md", draft.log)
    write_atomic(
        target / "COMMITMENTS.md", f"# Commitments\n\n{commitments.table(draft.commitments)}\n"
    )


def write_artifact(round_: Round, draft: Draft, computed: Computed, target: Path) -> None:
    earlier = round_.analysis.earlier_outputs(round_.phase)
    write_atomic(target / round_.phase.artifact, render(draft.artifact, computed.outputs, earlier))


def setting(
    round_: Round, note: NoteDraft, outputs: Outputs, notices: Sequence[str]
) -> dict[str, Any]:
    """What typesetting takes beside the note's text and figures. An export stores it as JSON."""
    analysis, phase = round_.analysis, round_.phase
    standings = citations.standings(analysis, note)
    stage = "" if phase.view is None else f", draft of phase {phase.id}"
    return {
        "bibtex": note.bibtex,
        "standings": {key: standing.model_dump() for key, standing in standings.items()},
        "notices": [*notices, *provenance.notices(round_)],
        "label": f"Analysis note {analysis.config.name}{stage}",
        "date": provenance.date_of(round_),
        "closing": provenance.appendices(round_, outputs),
    }


def write_note(
    round_: Round,
    note: NoteDraft,
    outputs: Outputs,
    files: Path,
    pdf: Path,
    notices: Sequence[str] = (),
) -> None:
    """Write the PDF, and beside it the markdown and the bibliography that it was set from."""
    analysis, phase = round_.analysis, round_.phase
    markdown = render(note.template, outputs, analysis.earlier_outputs(phase))
    if round_.verdict is None:  # A rebuild uses what was stored.
        citations.look_up(
            analysis, note, lambda line: report_step(round_, "references", line, "warning")
        )
    rest = setting(round_, note, outputs, notices)
    whole = f"{markdown.rstrip()}\n\n{APPENDICES}\n\n{rest['closing']}"
    write_atomic(pdf.with_suffix(".md"), whole)
    write_atomic(pdf.with_name("references.bib"), note.bibtex)
    # The check sets what the writer has just handed in.
    cache = None if round_.verdict else round_.folder / "scratch" / "typeset"
    sandbox = tools_sandbox(analysis)
    typeset(markdown, figures=files / "figures", pdf=pdf, sandbox=sandbox, cache=cache, **rest)
