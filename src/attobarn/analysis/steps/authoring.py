"""The steps in which an agent writes: the executor's, the fixer's and the note writer's."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.agent.journal import totals
from attobarn.agent.loop import AgentResult
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.execution.file_by_file import show_merged
from attobarn.analysis.operations import supply
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, Role
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Computed, Draft, Finding
from attobarn.analysis.steps.check import check_analysis
from attobarn.analysis.steps.hand_in import analysis_tools, note_tools, take_draft, take_note
from attobarn.analysis.writing import commitments
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import save, write_atomic

SEED = Path(__file__).with_name("seed")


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
            analysis_tools(round_, work),
            todo=todo,
            suggestions=_suggestions(round_, "analysis"),
            sealed=sealed,
        )
        summary = _summary(round_, role, result)
    draft = take_draft(round_, work, round_.code)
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
        note = take_note(work)
        note.summary = f"{given.person} has supplied the note."
        save(round_.folder / "note.json", note)
        return

    result = run_role(
        round_,
        "writer",
        work,
        note_tools(round_, work),
        todo=_outstanding(round_, "note"),
        suggestions=_suggestions(round_, "note"),
        drafted=bool(start.template),
        note_sections=round_.analysis.config.kind.note_sections,
    )
    note = take_note(work)
    note.summary = _summary(round_, "writer", result)
    save(round_.folder / "note.json", note)
