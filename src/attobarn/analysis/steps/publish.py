"""Ending a phase: its outputs are put in place, or the analysis halts and says what is open."""

import shutil
import tempfile
from pathlib import Path

from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.execution.file_by_file import merged_for
from attobarn.analysis.operations import discussion, supply
from attobarn.analysis.operations.repository import commit
from attobarn.analysis.state.comparison import rerun_notices
from attobarn.analysis.state.folder import NOTE, RESULTS, Analysis, Round
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.records import Passed
from attobarn.analysis.steps.compute import run_code
from attobarn.analysis.writing import documents
from attobarn.errors import AttobarnError
from attobarn.files import save, write_atomic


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
    return AttobarnError(
        f"Phase {phase.id} has not passed in {round_.number} rounds. {listed}"
        f"To go on:  {resume} --max-iterations {round_.number + 1}"
    )


def publish(analysis: Analysis, phase: Phase) -> None:
    """Needs no model, so it also restores outputs that were deleted."""
    round_ = analysis.current(phase)
    if not analysis.has_passed(phase):
        raise _halt(round_)
    folder, draft, computed = analysis.folder(phase), round_.draft, round_.computed
    outputs = folder / "outputs"
    documents.lay_out(round_, draft, computed, outputs)
    if phase.view:
        documents.write_artifact(round_, draft, computed, outputs)
    if phase.has_note:
        pdf = outputs / f"{phase.note}.pdf"
        documents.write_note(round_, round_.note, computed.outputs, outputs, pdf)
    for source, name in ((round_.code, "src"), (round_.folder / "review", "review")):
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(source, folder / name)
    for name, text in supply.templates(round_).items():
        write_atomic(folder / supply.TEMPLATES / name, text)
    if gate.is_closed(analysis, phase):
        discussion.prepare(analysis, phase)
    if analysis.unfinished in (None, *phase.later[:1]):
        for name in ("COMMITMENTS.md", "experiment_log.md"):
            write_atomic(analysis.root / name, (outputs / name).read_bytes())
    save(folder / "passed.json", Passed(round=round_.number))
    commit(analysis, f"Pass phase {phase.id}: {phase.name}")
    report(analysis, f"phase {phase.id}", f"PASS in round {round_.number}")


def reproduce(analysis: Analysis) -> None:
    """Run the final code on the data once more, and set the final note from that run."""
    final = analysis.passed(analysis.phases[-1])
    results = (analysis.root / RESULTS).parent
    with tempfile.TemporaryDirectory(prefix=".reproduce-", dir=analysis.root) as temporary:
        files = Path(temporary, "out")
        given = analysis, final.coded.phase, final.code
        rerun = run_code(*given, files, merged_for(*given))
        if rerun.problems:
            raise AttobarnError("The final code no longer runs:\n" + "\n".join(rerun.problems))
        if notices := rerun_notices(final.computed.outputs, rerun.outputs):
            report(analysis, "reproduce", f"warning: {notices[0]}", "warning")
        documents.copy_outputs(rerun.outputs, files, results)
    documents.write_note(final, final.note, rerun.outputs, results, analysis.root / NOTE, notices)
    if not notices:
        count = len(rerun.outputs.results)
        report(analysis, "reproduce", f"a clean run gave all {count} reviewed results again")
    commit(analysis, "Reproduce the results and the note")
