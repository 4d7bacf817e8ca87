"""The steps in which an agent writes: the executor's, the fixer's and the note writer's."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.agent.journal import totals
from attobarn.agent.loop import AgentResult
from attobarn.agent.tools.base import Tool, ToolResult, tool
from attobarn.analysis.agents.briefs import listing
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.audits import audit
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.execution.collect import MAX_CODE_BYTES, take_text, take_tree
from attobarn.analysis.execution.file_by_file import merged_for, show_merged
from attobarn.analysis.operations import supply
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, Role
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Check, Computed, Draft, Finding, NoteDraft
from attobarn.analysis.steps.check import check_analysis, check_note
from attobarn.analysis.steps.compute import computed_for
from attobarn.analysis.writing import citations, commitments
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import save, tree_hash, write_atomic

SEED = Path(__file__).with_name("seed")
TRIAL = (
    "\n\nThis was a trial, without {} of the files. Jobs run those once you have handed in, and "
    "the checks are made again. If a failure is due to its size alone, set despite_failures."
)


@dataclass
class Outstanding:
    """What the last round left for one author to do."""

    problems: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    guidance: str = ""
    summary: str = ""

    def __bool__(self) -> bool:
        return bool(self.problems or self.findings or self.guidance)


def _outstanding(round_: Round, target: str) -> Outstanding:
    last = round_.before
    if round_.number == 1 or last is None or last.verdict is None:
        return Outstanding()
    only_note = round_.phase.view is None
    return Outstanding(
        last.check.note if target == "note" else last.check.analysis,
        [finding for finding in round_.carried if only_note or finding.target == target],
        last.guidance,
        (last.ticket or last.verdict).summary,
    )


def _suggestions(round_: Round, target: str) -> list[Finding]:
    """In a first round, the true findings that did not hold the last phase back."""
    last = round_.before
    if round_.number > 1 or last is None or last.verdict is None:
        return []
    void = {r.id for r in last.verdict.rulings if r.ruling not in ("upheld", "accepted")}
    raised = (finding for role in last.phase.reviewers for finding in last.review(role).findings)
    return [finding for finding in raised if finding.target == target and finding.id not in void]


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

    def submit(summary: str, despite_failures: bool = False) -> ToolResult:
        """Run the checks and, if they hold, hand your work in. `summary` tells the reviewers what
        you did; answer each finding by its id. Set `despite_failures` only if you cannot mend a
        failure honestly; the phase will not pass."""
        result, _ = examine()
        if result.problems and not despite_failures:
            return ToolResult(f"Not handed in.\n\n{told(result, '')}")
        return ToolResult("Handed in.", final={"summary": summary})

    return [tool(check), tool(submit)]


def _summary(round_: Round, role: Role, result: AgentResult) -> str:
    if result.final is not None:
        return str(result.final["summary"])
    if result.stop == "declined":
        raise AttobarnError(f"{result.problem} Resume with the same or another --model.")
    reasons = {"turns": "ran out of turns", "repeating": "repeated itself"}
    said = f"The {role} {reasons.get(result.stop, 'stopped')} without handing in."
    report_step(round_, role, f"{said} Its files are checked as they stand.", "warning")
    return said


def _seed(round_: Round, role: Role, texts: dict[str, str], code: Path | None = None) -> Path:
    """Fill an author's folder, once: after a crash it holds work that must not be lost."""
    work, journal = round_.folder / "scratch" / role, round_.journal(role)
    if work.exists():
        return work
    if totals(journal).calls:
        raise UsageError(
            f"The {role}'s folder {work} is gone, with the work it held. Put it back, or move "
            f"{journal} away to begin this step afresh."
        )
    partial = work.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    for name, text in texts.items():
        write_atomic(partial / name, text)
    if code:
        shutil.copytree(code, partial / "code", ignore=shutil.ignore_patterns("__pycache__"))
    supply.lay_over(round_, partial)
    return partial.rename(work)


def _take_draft(round_: Round, work: Path, code: Path) -> Draft:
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


def execute(round_: Round) -> None:
    """The executor's step in a phase's first round, and the fixer's in each later one."""
    analysis, phase, last = round_.analysis, round_.phase, round_.before
    if phase.previous and gate.follows(analysis, phase.previous):
        gate.require(analysis, phase.previous, verify=False)
    first = round_.number == 1
    role: Role = "executor" if first else "fixer"
    start = last.draft if last else Draft(code="", artifact="", commitments="", bibtex="", log="")
    texts = {
        phase.artifact: "" if first else start.artifact,
        commitments.FILE: start.commitments,
        BIBLIOGRAPHY: start.bibtex,
        LOG: start.log,
    }
    work = _seed(round_, role, texts, last.code if last else SEED)

    def examine() -> tuple[Check, str]:
        with tempfile.TemporaryDirectory(dir=work.parent) as temporary:
            code = Path(temporary, "code")
            draft = _take_draft(round_, work, code)
            merged = merged_for(analysis, phase, code, trial=True)
            computed = computed_for(analysis, phase, code, merged)
            computed.audit = audit(CodeRun(round_, code, computed), handed_in=False)
        show_merged(round_, merged.key)
        details = listing(computed.outputs)
        if merged.skipped:
            details += TRIAL.format(merged.skipped)
        return check_analysis(round_, draft, computed), details

    todo = _outstanding(round_, "analysis")
    summary = "The analysis is unchanged in this round."
    sealed = load_if_there(analysis.folder(phase) / "sealed.json", Computed)
    given = round_.supplement
    names = set(given.files) - {NOTE_FILE} if given else set()
    if given and (phase.artifact in names or (names and not first)):
        summary = f"{given.person} has supplied {', '.join(given.files)}."
    elif first or todo:
        if not totals(round_.journal(role)).calls:
            latest = sealed if first and sealed else last.computed if last else None
            show_merged(round_, latest.merged if latest else None)
        result = run_role(
            round_,
            role,
            work,
            _hand_in_tools(examine),
            todo=todo,
            suggestions=_suggestions(round_, "analysis"),
            sealed=sealed,
        )
        summary = _summary(round_, role, result)
    draft = _take_draft(round_, work, round_.code)
    draft.summary = summary
    if last and not first and draft.code != start.code:
        _drop_what_rests_on(round_)
    save(round_.folder / "draft.json", draft)


def _drop_what_rests_on(round_: Round) -> None:
    """Later phases outlast a change of an earlier one's prose, but not of its code."""
    analysis, later = round_.analysis, round_.phase.later[0]
    regression.reopen(analysis, round_.phase)
    if (analysis.folder(later) / "rounds").exists():
        aside = regression.set_aside(analysis, later, regression.aside_name(analysis, later))
        raise regression.SentBack(
            f"The code has changed, so later phases are set aside in {aside}."
        )


def _take_note(work: Path) -> NoteDraft:
    problems: list[str] = []
    template, bibtex = (take_text(work / name, problems) for name in (NOTE_FILE, BIBLIOGRAPHY))
    return NoteDraft(template=template, bibtex=bibtex, problems=problems)


def write(round_: Round) -> None:
    last, draft = round_.before, round_.draft
    assert last
    start = last.note
    if check_analysis(round_, draft, round_.computed).problems:
        start.summary = "The note was not revised, because the analysis failed its checks."
        save(round_.folder / "note.json", start)
        return
    texts = {NOTE_FILE: start.template, BIBLIOGRAPHY: start.bibtex or draft.bibtex}
    work = _seed(round_, "writer", texts)
    if (given := round_.supplement) and NOTE_FILE in given.files:
        note = _take_note(work)
        note.summary = f"{given.person} has supplied the note."
        save(round_.folder / "note.json", note)
        return

    def examine() -> tuple[Check, str]:
        note = _take_note(work)
        problems = check_note(round_, note)
        filled = f"The filled-in note is /job/phase/{round_.phase.note}.md."
        doubts = citations.doubts(round_.analysis, note)
        return Check(note=problems, warnings=doubts), "" if problems else filled

    result = run_role(
        round_,
        "writer",
        work,
        _hand_in_tools(examine),
        todo=_outstanding(round_, "note"),
        suggestions=_suggestions(round_, "note"),
        drafted=bool(start.template),
        note_sections=round_.analysis.config.kind.note_sections,
    )
    note = _take_note(work)
    note.summary = _summary(round_, "writer", result)
    save(round_.folder / "note.json", note)
