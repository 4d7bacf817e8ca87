"""The steps in which an agent writes: the executor's, the fixer's and the note writer's."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from attobarn.agent.journal import totals
from attobarn.agent.loop import AgentResult
from attobarn.agent.tools.base import Tool
from attobarn.analysis.agents import steers
from attobarn.analysis.agents.roles import run_role
from attobarn.analysis.blinding import gate, regression
from attobarn.analysis.execution.file_by_file import show_merged
from attobarn.analysis.operations import supply
from attobarn.analysis.state import versions
from attobarn.analysis.state.findings import Author, Ledger, meant, owner
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, RESPONSES, Role
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Answer, Computed, Draft, Finding, NoteDraft
from attobarn.analysis.steps import carrying
from attobarn.analysis.steps.check import check_analysis, check_note
from attobarn.analysis.steps.hand_in import (
    analysis_tools,
    is_unchanged,
    note_in,
    note_tools,
    take_draft,
    take_note,
)
from attobarn.analysis.writing import commitments, responses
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


def _outstanding(round_: Round, author: Author, found: Sequence[str] = ()) -> Outstanding:
    """`found` are the faults of the work as it was carried forward into this round."""
    last, is_writer, writes_all = round_.before, author == "writer", round_.phase.analyst_writes
    if round_.number == 1 or last is None or last.verdict is None:
        return Outstanding()
    failed = last.check.note if is_writer else last.check.analysis
    return Outstanding(
        list(dict.fromkeys([*found, *(last.check.problems if writes_all else failed)])),
        [each for each in round_.carried if owner(each, round_.phase) == author],
        last.guidance,
        (last.ticket or last.verdict).summary,
    )


def _work_on(
    round_: Round, role: Role, work: Path, tools: list[Tool], todo: Outstanding, **facts: Any
) -> dict[str, Any]:
    """Run an author. Return its summary, the findings that it was offered, and its answers."""
    author: Author = "writer" if role == "writer" else "analyst"
    # In a revision, it is for a person to choose among the suggestions.
    offered = [] if round_.revises else Ledger(round_.so_far).given_to(author, round_.phase)
    result = run_role(round_, role, work, tools, todo=todo, offered=offered, author=author, **facts)
    given = [entry.finding.id for entry in offered]
    ids = [*given, *(finding.id for finding in todo.findings)]
    answers = [Answer.model_validate(each) for each in (result.final or {}).get("answers", [])]
    for answer in answers:
        answer.id = meant(answer.id, ids, round_.phase)
    known = [answer for answer in answers if answer.id in ids]
    summary, done = _summary(round_, role, result), [a.id for a in known if a.fate == "done"]
    if done and is_unchanged(round_, role, work):
        # With no answer, and as if never offered, they wait for the next author.
        given = [name for name in given if name not in done]
        known = [answer for answer in known if answer.id not in done]
        said = f"The {role} changed nothing, so its `done` is not counted for {', '.join(done)}."
        report_step(round_, role, said, "warning")
        summary = f"{summary} ({said})"
    return {"summary": summary, "given": given, "answers": known}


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
    carrying.carry(round_, partial, note=role == "writer")
    return partial.rename(work)


def _has_begun(round_: Round, role: Role) -> bool:
    """A run that a kill cut short goes on, even if it has mended what it was called for."""
    return round_.journal(role).exists()


def _conflicts(round_: Round, work: Path) -> list[str]:
    if not round_.opening:
        return []
    with tempfile.TemporaryDirectory(dir=work.parent) as temporary:
        code = Path(temporary, "code")
        return carrying.conflicts(take_draft(round_, work, code), code)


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
    comments = responses.comments_for(round_) if phase.analyst_writes else {}
    if last and not first and phase.analyst_writes:
        texts[NOTE_FILE] = last.note.template  # With the arbiter's edits.
    if comments:
        texts[RESPONSES] = responses.skeleton(round_, start.responses)
    work = _seed(round_, role, texts, last.code if last else SEED)

    said: dict[str, Any] = {"summary": "The analysis is unchanged in this round."}
    if round_.opening and round_.changed_earlier:
        said["summary"] = "The earlier phase's change was merged in by program, with no other."
    todo = _outstanding(round_, "analyst", _conflicts(round_, work))
    sealed = load_if_there(analysis.folder(phase) / "sealed.json", Computed)
    given = round_.supplement
    names = {n for n in given.files if n != NOTE_FILE or phase.analyst_writes} if given else set()
    is_asked = _has_begun(round_, role) or (round_.opening and todo) or comments
    if given and (phase.artifact in names or (names and not first)) and not is_asked:
        said["summary"] = f"{given.person} has supplied {', '.join(given.files)}."
    elif first or todo or is_asked or steers.unheard(analysis):
        if not totals(round_.journal(role)).calls:
            latest = sealed if first and sealed else last.computed if last else None
            show_merged(round_, latest.merged if latest else None)
        facts = {"sealed": sealed, "comments": comments, "version": len(versions.made(analysis))}
        said = _work_on(round_, role, work, analysis_tools(round_, work), todo, **facts)
    draft = take_draft(round_, work, round_.code).model_copy(update=said)
    if round_.revises:
        draft.problems += carrying.conflicts(draft, round_.code)
    if last and not first and draft.code != start.code:
        _renew_what_rests_on(round_)
    save(round_.folder / "draft.json", draft)


def _renew_what_rests_on(round_: Round) -> None:
    """Later phases outlast a change of an earlier one's prose, but not of its code."""
    analysis, phase = round_.analysis, round_.phase
    regression.reopen(analysis, phase)
    if regression.is_built_on(analysis, phase):
        regression.carry_forward(analysis, phase)
        raise regression.SentBack("The code has changed, so the later phases are carried forward.")


def _needs_writer(round_: Round) -> bool:
    """Whether a note that was carried forward, and has no fault, must be revised all the same.

    Only a draft that a person will read is, and only if what it describes has changed.
    """
    analysis, phase, last = round_.analysis, round_.phase, round_.before
    assert last
    is_read = not phase.later or gate.follows(analysis, phase)
    has_changed = (
        round_.draft.code != last.draft.code or round_.computed.outputs != last.computed.outputs
    )
    return bool(
        (is_read and has_changed) or responses.comments_for(round_) or steers.unheard(analysis)
    )


def _save_note(round_: Round, note: NoteDraft) -> None:
    """A suggestion that came back as a comment is answered with that comment."""
    comments = responses.comments_for(round_)
    note.comments = list(comments)
    waiting = [e.finding.id for e in Ledger(round_.so_far).entries.values() if e.waits]
    for section in responses.sections(note.responses):
        text = comments[section.number].text if section.number in comments else ""
        for name in waiting if section.action in responses.ACTIONS else ():
            if f"({name})" in text:
                fate: Literal["done", "declined"] = (
                    "declined" if section.action == "reply" else "done"
                )
                reason = f"See the response to comment {section.number}."
                note.answers.append(Answer(id=name, fate=fate, reason=reason))
    save(round_.folder / "note.json", note)


def write(round_: Round) -> None:
    last, draft = round_.before, round_.draft
    if round_.phase.analyst_writes:
        _save_note(round_, note_in(draft))
        return
    assert last
    start = last.note
    texts = {NOTE_FILE: start.template, BIBLIOGRAPHY: start.bibtex or draft.bibtex}
    if comments := responses.comments_for(round_):
        texts[RESPONSES] = responses.skeleton(round_, start.responses)
    has_failed = check_analysis(round_, draft, round_.computed).problems
    work = _seed(round_, "writer", texts)
    note, given = take_note(work), round_.supplement
    is_due = not round_.revises or _has_begun(round_, "writer") or _needs_writer(round_)
    if has_failed:
        note.summary = "The note was not revised, because the analysis failed its checks."
    elif given and NOTE_FILE in given.files and not comments:
        note.summary = f"{given.person} has supplied the note."
    else:
        found = carrying.marked({NOTE_FILE: note.template}) if is_due else check_note(round_, note)
        note.summary = "The note was carried forward by program, and filled in anew."
        if (todo := _outstanding(round_, "writer", found)) or is_due:
            sections = round_.analysis.config.kind.note_sections
            facts = {"drafted": bool(start.template), "note_sections": sections}
            facts["version"] = len(versions.made(round_.analysis))
            tools = note_tools(round_, work)
            said = _work_on(round_, "writer", work, tools, todo, comments=comments, **facts)
            note = take_note(work).model_copy(update=said)
    _save_note(round_, note)
