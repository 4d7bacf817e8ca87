"""Filling a round's templates, and laying out the documents that people and reviewers read."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding import inputs
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.note.render import render
from attobarn.analysis.note.typeset import digest_of, typeset
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.comparison import rerun_notices, values_of
from attobarn.analysis.state.folder import NOTE, Analysis, Round
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Computed, Draft, NoteDraft
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.analysis.state.results_file import write_results
from attobarn.analysis.writing import citations, commitments, signature
from attobarn.analysis.writing.account import provenance
from attobarn.errors import UsageError
from attobarn.files import read_text, sha256, write_atomic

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


def figure_hashes(files: Path) -> dict[str, str]:
    paths = (path for kind in ("pdf", "png") for path in files.glob(f"figures/*.{kind}"))
    return {path.name: sha256(path) for path in sorted(paths) if path.is_file()}


def digests(final: Round, folder: Path | None = None) -> history.Redrawn:
    """Of the numbers and figures in `folder`, or else of those that were reviewed."""
    files = folder or final.files_of(final.computed)
    values = values_of(files, None if folder else final.computed.outputs)
    numbers = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
    return history.Redrawn(code=final.draft.code, figures=figure_hashes(files), numbers=numbers)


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
    stage = f", draft of phase {phase.id}" if phase.later else ""
    return {
        **({"contents": False} if analysis.config.kind.is_short else {}),
        "bibtex": note.bibtex,
        "standings": {key: standing.model_dump() for key, standing in standings.items()},
        "notices": [*notices, *provenance.notices(round_)],
        "label": f"{signature.label_of(analysis.config)}{stage}",
        "byline": signature.byline_of(analysis.config),
        "date": provenance.date_of(round_),
        "closing": provenance.appendices(round_, outputs, note),
    }


def filled(final: Round, outputs: Outputs) -> str:
    return render(final.note.template, outputs, final.analysis.earlier_outputs(final.phase))


def set_note(
    analysis: Analysis,
    markdown: str,
    rest: dict[str, Any],
    files: Path,
    pdf: Path,
    cache: Path | None = None,
) -> None:
    """Write the PDF, and beside it the markdown and the bibliography that it was set from."""
    whole = f"{markdown.rstrip()}\n\n{APPENDICES}\n\n{rest['closing']}"
    write_atomic(pdf.with_suffix(".md"), whole)
    write_atomic(pdf.with_name("references.bib"), rest["bibtex"])
    sandbox = tools_sandbox(analysis)
    typeset(markdown, figures=files / "figures", pdf=pdf, sandbox=sandbox, cache=cache, **rest)


def write_note(
    round_: Round,
    note: NoteDraft,
    outputs: Outputs,
    files: Path,
    pdf: Path,
    notices: Sequence[str] = (),
) -> None:
    """A round's note, which is always a draft."""
    analysis, phase = round_.analysis, round_.phase
    markdown = render(note.template, outputs, analysis.earlier_outputs(phase))
    if round_.verdict is None:  # A rebuild uses what was stored.
        citations.look_up(
            analysis, note, lambda line: report_step(round_, "references", line, "warning")
        )
    # The check sets what the writer has just handed in.
    cache = None if round_.verdict else round_.folder / "scratch" / "typeset"
    set_note(analysis, markdown, setting(round_, note, outputs, notices), files, pdf, cache)


def _final_setting(final: Round, outputs: Outputs, notices: Sequence[str]) -> dict[str, Any]:
    """The signed one, as long as the note and its inputs are the same. Else, the next draft's."""
    analysis, version = final.analysis, versions.number(final.analysis)
    if signed := signature.of_version(analysis, version):
        byline = signature.byline_of(analysis.config)
        again = signed.setting | {"bibtex": final.note.bibtex, "byline": byline}
        moved = notices or inputs.differing(signed.inputs, signature.inputs_of(analysis))
        if not moved and digest_of(filled(final, outputs), again) == signed.digest:
            return again
    if (last := versions.latest(analysis)) and (signed or signature.byline_changed(analysis)):
        version = last.version + 1
    rest = setting(final, final.note, outputs, notices)
    return rest | {"label": f"{rest['label']}, version {version}"}


def edited(final: Round, outputs: Outputs) -> Iterator[str]:
    """What in `results/` is neither from a run of the final code nor as its version keeps it."""
    analysis, results = final.analysis, (final.analysis.root / NOTE).parent
    kept = versions.folder(analysis, versions.number(analysis))
    text = Path(NOTE).with_suffix(".md").name
    if not (kept / text).is_file():  # An older attobarn kept nothing to hold it against.
        return
    facts = history.read(analysis, history.Redrawn)
    runs = [digests(final), digests(final, kept), *(f for f in facts if f.code == final.draft.code)]
    found = digests(final, results)
    if all(run.numbers != found.numbers for run in runs):
        yield "a result, a table or a likelihood"
    for name, digest in found.figures.items():
        if all(run.figures.get(name) != digest for run in runs):
            yield f"figures/{name}"
    written = (paragraphs_of(each) for each in (read_text(kept / text), filled(final, outputs)))
    if (results / text).is_file() and paragraphs_of(read_text(results / text)) not in written:
        yield text


def published(final: Round) -> tuple[Outputs, dict[str, Any]]:
    """What `results/` holds, and the setting of the final note."""
    results = (final.analysis.root / NOTE).parent
    outputs, problems = read_outputs(results)
    if problems:
        raise UsageError(f"{results}: {problems[0]} Delete that folder, and resume.")
    if what := next(edited(final, outputs), None):
        raise UsageError(
            f"In {results}, {what} is not as the code made it. Delete that folder, and resume. "
            "To change the note or a figure, use `revise` or `supply`."
        )
    return outputs, _final_setting(final, outputs, rerun_notices(final.computed.outputs, outputs))


def write_final_note(final: Round, outputs: Outputs, notices: Sequence[str]) -> None:
    """The note in `results/`. A new byline or a change after signing makes it a new version."""
    analysis, pdf = final.analysis, final.analysis.root / NOTE
    is_other = signature.byline_changed(analysis)
    is_signed = signature.of_version(analysis, versions.number(analysis))
    if is_other:
        versions.begin(analysis, "The title, the authors or the rest of the byline changed.")
    elif is_signed and "signature" not in _final_setting(final, outputs, notices):
        versions.begin(analysis, "The results or their inputs changed after the signature.")
    rest = _final_setting(final, outputs, notices)
    set_note(analysis, filled(final, outputs), rest, pdf.parent, pdf)
    if is_other:
        history.append(analysis, history.BylineSet(byline=rest["byline"]))
