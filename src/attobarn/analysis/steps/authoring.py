"""The steps in which an agent writes: the executor's, the fixer's and the note writer's."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from attobarn.agent.journal import totals
from attobarn.agent.loop import AgentResult
from attobarn.agent.tools.base import Tool
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.execution.file_by_file import show_merged
from attobarn.analysis.operations import supply
from attobarn.analysis.state.findings import Author, Ledger, meant, owner
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, Role
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Answer, Computed, Draft, Finding, NoteDraft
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


def _outstanding(round_: Round, author: Author) -> Outstanding:
    last = round_.before
    if round_.number == 1 or last is None or last.verdict is None:
        return Outstanding()
    return Outstanding(
        last.check.note if author == "writer" else last.check.analysis,
        [each for each in round_.carried if owner(each, round_.phase) == author],
        last.guidance,
        (last.ticket or last.verdict).summary,
    )


def _work_on(
    round_: Round, role: Role, work: Path, tools: list[Tool], **facts: Any
) -> dict[str, Any]:
    """Run an author. Return its summary, the findings that it was offered, and its answers."""
    author: Author = "writer" if role == "writer" else "analyst"
    todo, offered = (
        _outstanding(round_, author),
        Ledger(round_.so_far).given_to(author, round_.phase),
    )
    result = run_role(round_, role, work, tools, todo=todo, offered=offered, author=author, **facts)
    given = [entry.finding.id for entry in offered]
    ids = [*given, *(finding.id for finding in todo.findings)]
    answers = [Answer.model_validate(each) for each in (result.final or {}).get("answers", [])]
    for answer in answers:
        answer.id = meant(answer.id, ids, round_.phase)
    known = [answer for answer in answers if answer.id in ids]
    return {"summary": _summary(round_, role, result), "given": given, "answers": known}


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

    said: dict[str, Any] = {"summary": "The analysis is unchanged in this round."}
    sealed = load_if_there(analysis.folder(phase) / "sealed.json", Computed)
    given = round_.supplement
    names = set(given.files) - {NOTE_FILE} if given else set()
    if given and (phase.artifact in names or (names and not first)):
        said["summary"] = f"{given.person} has supplied {', '.join(given.files)}."
    elif first or _outstanding(round_, "analyst"):
        if not totals(round_.journal(role)).calls:
            latest = sealed if first and sealed else last.computed if last else None
            show_merged(round_, latest.merged if latest else None)
        said = _work_on(round_, role, work, analysis_tools(round_, work), sealed=sealed)
    draft = take_draft(round_, work, round_.code).model_copy(update=said)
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
        summary = "The note was not revised, because the analysis failed its checks."
        kept = NoteDraft(template=start.template, bibtex=start.bibtex, summary=summary)
        save(round_.folder / "note.json", kept)
        return
    texts = {NOTE_FILE: start.template, BIBLIOGRAPHY: start.bibtex or draft.bibtex}
    work = _seed(round_, "writer", texts)
    if (given := round_.supplement) and NOTE_FILE in given.files:
        note = take_note(work)
        note.summary = f"{given.person} has supplied the note."
        save(round_.folder / "note.json", note)
        return

    sections = round_.analysis.config.kind.note_sections
    facts = {"drafted": bool(start.template), "note_sections": sections}
    said = _work_on(round_, "writer", work, note_tools(round_, work), **facts)
    save(round_.folder / "note.json", take_note(work).model_copy(update=said))
