"""Ending a phase: its outputs are put in place, or the analysis halts and says what is open."""

import shutil
import tempfile
from pathlib import Path

from attobarn.analysis.agents import steers
from attobarn.analysis.blinding import gate, inputs, regression
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.execution.file_by_file import merged_for
from attobarn.analysis.operations import discussion, sparing, steering, supply
from attobarn.analysis.operations.repository import commit
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.comparison import rerun_notices
from attobarn.analysis.state.folder import NOTE, RESULTS, Analysis, Round
from attobarn.analysis.state.phases import RESPONSES, Phase
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.records import Passed, Response
from attobarn.analysis.state.results import Outputs, read_outputs
from attobarn.analysis.steps.compute import run_code
from attobarn.analysis.writing import documents, responses, signature
from attobarn.analysis.writing.account import change_log, provenance
from attobarn.analysis.writing.difference import write_difference
from attobarn.errors import AttobarnError
from attobarn.files import save, write_atomic

DIFFERENCE = "DIFF.pdf"
COMPANIONS = (RESPONSES, "RESPONSES.pdf", DIFFERENCE)


class Escalated(AttobarnError):
    """The arbiter has left a decision to a person."""

    exit_status = 2


def _halt(round_: Round) -> AttobarnError:
    analysis, phase, verdict = round_.analysis, round_.phase, round_.verdict
    if verdict is None:
        return AttobarnError(f"Phase {phase.id} has no verdict yet.")
    still = [f"  - failed check: {problem}" for problem in round_.check.problems]
    still += [f"  - {f.id} ({f.grade}): {f.problem}" for f in verdict.open]
    listed = "\n".join(["Still open:", *still, ""]) if still else ""
    resume = gate.command(analysis, "resume")
    if verdict.decision == "REFER":
        regression.settle(analysis)
        return regression.SentBack(f"The note writer asks the analyst. {verdict.summary}")
    if verdict.decision == "REGRESS":
        if not regression.is_unsettled(analysis):
            regression.open_ticket(round_)
        regression.settle(analysis)
        return regression.SentBack(
            f"Phase {phase.id} sends the analysis back to phase {verdict.back_to}, and it goes on "
            f"from there. {listed}".strip()
        )
    if verdict.decision == "ESCALATE":
        return Escalated(
            f"Phase {phase.id} needs a person's decision: {verdict.summary}\n{listed}"
            f"To answer:  {resume} --guidance 'TEXT'"
        )
    since = f" since it was taken up again, and {round_.number} in all" if round_.revises else ""
    return AttobarnError(
        f"Phase {phase.id} has not passed in {round_.attempt} rounds{since}. {listed}"
        f"To go on:  {resume} --max-iterations {round_.attempt + 1}"
    )


def publish(analysis: Analysis, phase: Phase) -> None:
    """Needs no model, so it also restores outputs that were deleted."""
    round_ = analysis.current(phase)
    if not analysis.has_passed(phase):
        raise _halt(round_)
    if not phase.later and (late := steers.unheard(analysis)):
        steering.guide(round_, "\n\n".join(fact.text for fact in late))
        raise regression.SentBack("Steering came after the note was written, so a round follows.")
    folder, draft, computed = analysis.folder(phase), round_.draft, round_.computed
    outputs = folder / "outputs"
    with sparing.writing(analysis, outputs):
        documents.lay_out(round_, draft, computed, outputs)
        if phase.view:
            documents.write_artifact(round_, draft, computed, outputs)
        if phase.has_note:
            pdf = outputs / f"{phase.note}.pdf"
            documents.write_note(round_, round_.note, computed.outputs, outputs, pdf)
    sparing.spare_reviews(analysis, folder)
    for source, name in ((round_.code, "src"), (round_.folder / "review", "review")):
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(source, folder / name)
    for name, text in supply.templates(round_).items():
        write_atomic(folder / supply.TEMPLATES / name, text)
    if gate.is_closed(analysis, phase):
        discussion.prepare(analysis, phase)
    if analysis.unfinished in (None, *phase.later[:1]):
        for name in ("COMMITMENTS.md", "experiment_log.md"):
            sparing.replace(analysis, analysis.root / name, (outputs / name).read_bytes())
    save(folder / "passed.json", Passed(round=round_.number))
    commit(analysis, f"Pass phase {phase.id}: {phase.name}")
    report(analysis, f"phase {phase.id}", f"PASS in round {round_.number}")


def _run_again(final: Round, results: Path) -> Outputs:
    analysis = final.analysis
    with tempfile.TemporaryDirectory(prefix=".reproduce-", dir=analysis.root) as temporary:
        files = Path(temporary, "out")
        given = analysis, final.coded.phase, final.code
        rerun = run_code(*given, files, merged_for(*given))
        if rerun.problems:
            raise AttobarnError("The final code no longer runs:\n" + "\n".join(rerun.problems))
        if notices := rerun_notices(final.computed.outputs, rerun.outputs):
            report(analysis, "reproduce", f"warning: {notices[0]}", "warning")
        else:
            count = len(rerun.outputs.results)
            report(analysis, "reproduce", f"a clean run gave all {count} reviewed results again")
        documents.copy_outputs(rerun.outputs, files, results)
        gave = documents.digests(final, results)
        if gave.content != documents.digests(final).content:
            history.append(analysis, gave)
    return rerun.outputs


def _take_over(analysis: Analysis, version: int, results: Path) -> Outputs:
    kept = versions.folder(analysis, version)
    outputs, problems = read_outputs(kept)
    if problems:
        raise AttobarnError(f"{kept}: {problems[0]} Restore that folder from git, and resume.")
    documents.copy_outputs(outputs, kept, results)
    shutil.rmtree(results / versions.SENT, ignore_errors=True)
    report(analysis, "reproduce", f"no code has changed, so the results are version {version}'s")
    return outputs


def _write_companions(final: Round, outputs: Outputs, results: Path) -> list[Response]:
    """What goes with the note: open suggestions, and in a revision the responses and changes."""
    analysis, date = final.analysis, provenance.date_of(final)
    version = versions.number(analysis)
    change_log.write_suggestions(analysis, results)
    if not versions.is_due(analysis):
        kept = (versions.folder(analysis, version) / name for name in COMPANIONS)
        for path in filter(Path.is_file, kept):
            write_atomic(results / path.name, path.read_bytes())
        return []
    write_difference(
        versions.folder(analysis, version - 1),
        results,
        results / DIFFERENCE,
        label=f"{signature.label_of(analysis.config)}, from version {version - 1} to {version}",
        date=date,
        sandbox=tools_sandbox(analysis),
    )
    return responses.write(final, final.note, outputs, results, results, date)


def _write_results(analysis: Analysis, results: Path) -> None:
    final, last = analysis.passed(analysis.phases[-1]), versions.latest(analysis)
    if last and inputs.differing(last.basis.inputs, signature.inputs_of(analysis)):
        versions.begin(analysis, "The inputs changed, and the code ran again.", rerun=True)
    if last and versions.has_same_code(analysis):
        outputs = _take_over(analysis, last.version, results)
    else:
        outputs = _run_again(final, results)
    kept = versions.folder(analysis, versions.number(analysis))
    is_kept = all((kept / Path(name).name).is_file() for name in (RESULTS, NOTE))
    if is_kept and not versions.is_due(analysis) and rerun_notices(read_outputs(kept)[0], outputs):
        versions.begin(analysis, "The same code ran again, and gave other results.", rerun=True)
    documents.write_final_note(final, outputs, rerun_notices(final.computed.outputs, outputs))
    answers = _write_companions(final, outputs, results)
    if not (last and is_kept) or versions.is_due(analysis):
        versions.keep(analysis, change_log.entry(final, final.computed.outputs), answers)
    else:  # People may have read that version, so a rebuild leaves it as it is.
        versions.adopt(analysis)


def reproduce(analysis: Analysis) -> None:
    """Set the final note from one more run of the final code, unless only its text is new."""
    with sparing.writing(analysis, results := (analysis.root / RESULTS).parent):
        _write_results(analysis, results)
    commit(analysis, "Reproduce the results and the note")
