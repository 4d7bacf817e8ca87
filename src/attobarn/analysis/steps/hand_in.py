"""An author's files, and the tools with which it checks them and hands them in."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from attobarn.agent.tools.base import Tool, ToolResult, tool
from attobarn.analysis.agents.listing import listing
from attobarn.analysis.audits import audit
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.execution.collect import MAX_CODE_BYTES, take_text, take_tree
from attobarn.analysis.execution.file_by_file import merged_for, show_merged
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE
from attobarn.analysis.state.records import Answer, Check, Draft, NoteDraft
from attobarn.analysis.steps.check import check_analysis, check_note
from attobarn.analysis.steps.compute import computed_for
from attobarn.analysis.writing import citations, commitments
from attobarn.files import tree_hash

TRIAL = (
    "\n\nThis was a trial, without {} of the files. Jobs run those once you have handed in, and "
    "the checks are made again. If a failure is due to its size alone, set despite_failures."
)


def take_draft(round_: Round, work: Path, code: Path) -> Draft:
    problems: list[str] = []
    take_tree(work / "code", code, MAX_CODE_BYTES, problems)
    return Draft(
        code=tree_hash(code),
        artifact=take_text(work / round_.phase.artifact, problems),
        commitments=take_text(work / commitments.FILE, problems),
        bibtex=take_text(work / BIBLIOGRAPHY, problems),
        log=take_text(work / LOG, problems),
        problems=problems,
    )


def take_note(work: Path) -> NoteDraft:
    problems: list[str] = []
    template, bibtex = (take_text(work / name, problems) for name in (NOTE_FILE, BIBLIOGRAPHY))
    return NoteDraft(template=template, bibtex=bibtex, problems=problems)


def _examine_analysis(round_: Round, work: Path) -> tuple[Check, str]:
    analysis, phase = round_.analysis, round_.phase
    with tempfile.TemporaryDirectory(dir=work.parent) as temporary:
        code = Path(temporary, "code")
        draft = take_draft(round_, work, code)
        merged = merged_for(analysis, phase, code, trial=True)
        computed = computed_for(analysis, phase, code, merged)
        computed.audit = audit(CodeRun(round_, code, computed), handed_in=False)
    show_merged(round_, merged.key)
    details = listing(computed.outputs)
    if merged.skipped:
        details += TRIAL.format(merged.skipped)
    return check_analysis(round_, draft, computed), details


def _examine_note(round_: Round, work: Path) -> tuple[Check, str]:
    note = take_note(work)
    problems = check_note(round_, note)
    filled = f"The filled-in note is /job/phase/{round_.phase.note}.md."
    doubts = citations.doubts(round_.analysis, note)
    return Check(note=problems, warnings=doubts), "" if problems else filled


def _hand_in_tools(examine: Callable[[], tuple[Check, str]]) -> list[Tool]:
    def told(result: Check, details: str) -> str:
        parts = [details] if details else []
        for title, items in (("Warnings", result.warnings), ("FAILED", result.problems)):
            if items:
                parts.append("\n".join([f"{title}:", *(f"- {item}" for item in items)]))
        return "\n\n".join(parts if result.problems else [*parts, "All checks hold."])

    def check() -> str:
        """Run the program's checks on your files as they stand, from a clean folder, and render
        them into /job/phase."""
        return told(*examine())

    def submit(
        summary: str, answers: Sequence[Answer] = (), despite_failures: bool = False
    ) -> ToolResult:
        """Run the checks and, if they hold, hand your work in. `summary` tells the reviewers what
        you did, and `answers` what became of each finding that you were given. Set
        `despite_failures` only if you cannot mend a failure honestly; the phase will not pass."""
        result, _ = examine()
        if result.problems and not despite_failures:
            return ToolResult(f"Not handed in.\n\n{told(result, '')}")
        given = [answer.model_dump() for answer in answers]
        return ToolResult("Handed in.", final={"summary": summary, "answers": given})

    return [tool(check), tool(submit)]


def analysis_tools(round_: Round, work: Path) -> list[Tool]:
    return _hand_in_tools(partial(_examine_analysis, round_, work))


def note_tools(round_: Round, work: Path) -> list[Tool]:
    return _hand_in_tools(partial(_examine_note, round_, work))
