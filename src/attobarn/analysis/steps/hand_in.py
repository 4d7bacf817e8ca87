"""An author's files, and the tools with which it checks them and hands them in."""

import filecmp
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from attobarn.agent.journal import totals
from attobarn.agent.tools.base import Tool, ToolResult, tool
from attobarn.analysis.agents.listing import listing
from attobarn.analysis.agents.told import Told
from attobarn.analysis.audits import audit, rerun_audit
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.execution.collect import MAX_CODE_BYTES, take_text, take_tree
from attobarn.analysis.execution.file_by_file import merged_for, show_merged
from attobarn.analysis.operations.censoring import withheld
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import BIBLIOGRAPHY, LOG, NOTE_FILE, RESPONSES, Role
from attobarn.analysis.state.records import Answer, Check, Computed, Draft, NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.steps.check import check_analysis, check_note
from attobarn.analysis.steps.compute import computed_for
from attobarn.analysis.writing import citations, commitments, documents, pages
from attobarn.files import few, tree_hash

MAX_FIGURES = 40
MAX_PAGES = 8
HELD = (
    "Held back, since you had not read all these warnings. Mend their causes, or submit again to "
    "let them stand: the reviewers get them, and the note prints them."
)
AFTER_FAILURE = (
    "Not handed in: you answer `done`, but a call before this one has failed. See that your "
    "changes were made, and submit again."
)
UNCHANGED = (
    "Not handed in: you answer `done`, but your files are as you got them. Make the changes, or "
    "answer `declined` and say why none is needed. With no change, `done` is not counted."
)
NOT_KEPT = (
    "The code holds {}, which could hold hidden events, and so cannot be kept with it. Delete such "
    "files, and have the code compute any numbers that it needs from them."
)
TRIAL = (
    "\n\nThis was a trial, without {} of the files. Jobs run those once you have handed in, and "
    "the checks are made again. If a failure is due to its size alone, set despite_failures."
)


def take_draft(round_: Round, work: Path, code: Path) -> Draft:
    problems: list[str] = []
    take_tree(work / "code", code, MAX_CODE_BYTES, problems)
    if round_.phase.sees_hidden_data and (files := withheld(round_.analysis, code.rglob("*"))):
        problems.append(NOT_KEPT.format(few([f"code/{path.relative_to(code)}" for path in files])))
    return Draft(
        code=tree_hash(code),
        artifact=take_text(work / round_.phase.artifact, problems),
        commitments=take_text(work / commitments.FILE, problems),
        bibtex=take_text(work / BIBLIOGRAPHY, problems),
        log=take_text(work / LOG, problems),
        responses=take_note(work).responses if round_.phase.analyst_writes else "",
        problems=problems,
    )


def take_note(work: Path) -> NoteDraft:
    problems: list[str] = []
    template, bibtex = (take_text(work / name, problems) for name in (NOTE_FILE, BIBLIOGRAPHY))
    responses = take_text(work / RESPONSES, problems) if (work / RESPONSES).exists() else ""
    return NoteDraft(template=template, bibtex=bibtex, responses=responses, problems=problems)


def note_in(draft: Draft) -> NoteDraft:
    """The note, where it is the analyst's artifact."""
    return NoteDraft(template=draft.artifact, bibtex=draft.bibtex, responses=draft.responses)


def is_unchanged(round_: Round, role: Role, work: Path) -> bool:
    """Whether an author's files say what the last round's did. The experiment log mends nothing."""
    last = round_.before
    if last is None or role == "executor":  # Its artifact is new.
        return False
    if role == "writer":
        note = take_note(work)
        new = [note.template, note.bibtex]
        old = [last.note.template, last.note.bibtex or round_.draft.bibtex]
    else:
        with tempfile.TemporaryDirectory(dir=work.parent) as temporary:
            draft, start = take_draft(round_, work, Path(temporary, "code")), last.draft
        text = last.note.template if round_.phase.analyst_writes else start.artifact
        new = [draft.code, draft.artifact, draft.commitments, draft.bibtex]
        old = [start.code, text, start.commitments, start.bibtex]
    return [text.split() for text in new] == [text.split() for text in old]


@dataclass(frozen=True)
class _Unsaved(Round):
    """A round as it would be, if this work were handed in."""

    work: tuple[Path, Draft, Computed]

    @property
    def code(self) -> Path:
        return self.work[0]

    @property
    def draft(self) -> Draft:
        return self.work[1]

    @property
    def computed(self) -> Computed:
        return self.work[2]


@dataclass
class _Examined:
    """`made` says what the code made, and `text` how the document reads."""

    check: Check
    made: str
    text: str
    checked: str


def _sealed(round_: Round) -> Computed | None:
    path = round_.analysis.folder(round_.phase) / "sealed.json"
    return load_if_there(path, Computed) if round_.number == 1 else None


def _furnish(round_: Round, role: Role) -> None:
    """Put in /job/phase what the author starts from: the last round, or else the sealed run.

    Once the author has begun, the folder may hold what its own check rendered.
    """
    last, rendered = round_.before, round_.rendered
    if last is None or (totals(round_.journal(role)).calls and any(rendered.glob("*"))):
        return
    if sealed := _sealed(round_):
        documents.lay_out(round_, last.draft, sealed, rendered)
    elif round_.number > 1 and last.rendered.is_dir():
        shutil.copytree(last.rendered, rendered, dirs_exist_ok=True)


def _start(round_: Round) -> tuple[Outputs, Path] | None:
    """The run that the author goes on from, and its files."""
    if sealed := _sealed(round_):
        return sealed.outputs, round_.files_of(sealed)
    last = round_.before
    return (last.computed.outputs, last.files_of(last.computed)) if last else None


def _made(round_: Round, computed: Computed, told: Told) -> str:
    if (start := _start(round_)) is None:
        return listing(computed.outputs, told=told.text)
    before, files = start
    pictures = [f"{name}.png" for name in computed.outputs.figures]
    same, _, _ = filecmp.cmpfiles(files / "figures", round_.rendered / "figures", pictures, False)
    made = listing(computed.outputs, before, told.text)
    names = few([name.removesuffix(".png") for name in same], MAX_FIGURES)
    return f"{made}\nOf those, as before: {names}" if same else made


def _examine_analysis(round_: Round, work: Path, told: Told, rerun: bool) -> _Examined:
    analysis, phase, last = round_.analysis, round_.phase, round_.before
    with tempfile.TemporaryDirectory(dir=work.parent) as temporary:
        code = Path(temporary, "code")
        draft = take_draft(round_, work, code)
        merged = merged_for(analysis, phase, code, trial=True)
        computed = computed_for(analysis, phase, code, merged)
        run = CodeRun(round_, code, computed, trial=bool(merged.skipped))
        computed.audit = audit(run, handed_in=False)
        check = check_analysis(round_, draft, computed)
        if phase.analyst_writes and not check.analysis:
            unsaved = _Unsaved(analysis, phase, round_.number, (code, draft, computed))
            check.note = check_note(unsaved, note_in(draft))
            check.warnings += citations.doubts(analysis, note_in(draft))
        rerun = rerun and not (check.problems or run.trial)
        if rerun:
            again = rerun_audit(run, keep=True)
            check.analysis += again.failures
            check.warnings += again.warnings
    show_merged(round_, merged.key)
    trial = TRIAL.format(merged.skipped) if merged.skipped else ""
    before = last.rendered / last.phase.artifact if last else None
    outputs = computed.outputs
    return _Examined(
        check,
        made=_made(round_, computed, told) + trial,
        text=told.filled(round_.rendered / phase.artifact, draft.artifact, before),
        checked=(
            f"a clean run of the code (results: {len(outputs.results)}, tables: "
            f"{len(outputs.tables)}, fits: {len(outputs.fits)}, figures: {len(outputs.figures)}), "
            f"{phase.artifact} and the commitments. The checks that rerun the code "
            f"{'were made too' if rerun else 'follow'}"
        ),
    )


def _examine_note(round_: Round, work: Path, told: Told, rerun: bool) -> _Examined:
    note, last = take_note(work), round_.before
    problems = check_note(round_, note)
    before = last.rendered / f"{last.phase.note}.md" if last else None
    return _Examined(
        Check(note=problems, warnings=citations.doubts(round_.analysis, note)),
        made="",
        text=told.filled(round_.rendered / f"{round_.phase.note}.md", note.template, before),
        checked=f"the numbers, sections, references and typesetting of {NOTE_FILE}",
    )


def _answer(check: Check, *opening: str) -> str:
    parts = [part for part in opening if part]
    for title, items in (("Warnings", check.warnings), ("FAILED", check.problems)):
        if items:
            parts.append("\n".join([f"{title}:", *(f"- {item}" for item in items)]))
    return "\n\n".join(parts if check.problems else [*parts, "All checks hold."])


def _with_pages(round_: Round, answer: str, wanted: Sequence[int]) -> ToolResult:
    if not (round_.rendered / f"{round_.phase.note}.pdf").is_file():
        return ToolResult(f"{answer}\n\nThe note is typeset only once the checks hold.")
    with pages.note_of(round_) as note:
        shown = [number for number in dict.fromkeys(wanted) if 0 < number <= len(note)][:MAX_PAGES]
        images = [pages.picture(note, number, pages.NOTE_MARGIN) for number in shown]
        said = f"The note has {len(note)} pages. Shown, {MAX_PAGES} at most: {shown}."
    return ToolResult(f"{answer}\n\n{said}", images=images)


def _hand_in_tools(
    round_: Round, role: Role, work: Path, examine: Callable[[Told, bool], _Examined]
) -> list[Tool]:
    def check() -> str:
        """Run the program's checks on your files as they stand, from a clean folder, and render
        them into /job/phase. You get the warnings, and the numbers and text that are new."""
        found = examine(Told(round_, role), False)
        return _answer(found.check, found.made, found.text)

    def check_and_show(pages: Sequence[int] = ()) -> str | ToolResult:
        """Check your files and typeset them in /job/phase. Get warnings, new text, and pictures of
        any `pages`."""
        return _with_pages(round_, check(), pages) if pages else check()

    check_and_show.__name__ = check.__name__

    def submit(
        summary: str, answers: Sequence[Answer] = (), despite_failures: bool = False
    ) -> ToolResult:
        """Run the checks and, if they hold, hand your work in. `summary` tells the reviewers what
        you did, and `answers` what became of each finding that you were given. Set
        `despite_failures` only if you cannot mend a failure honestly; the phase will not pass."""
        told = Told(round_, role)
        if any(answer.fate == "done" for answer in answers) and told.has_turn:
            if told.missed_a_failure:
                return ToolResult(AFTER_FAILURE)
            if told.overlooked([UNCHANGED]) and is_unchanged(round_, role, work):
                return ToolResult(UNCHANGED)
        found = examine(told, told.can_mend and not despite_failures)
        if not despite_failures:
            if found.check.problems:
                return ToolResult(_answer(found.check, "Not handed in.", found.made))
            if told.can_mend and told.overlooked(found.check.warnings):
                return ToolResult(_answer(found.check, HELD, found.made))
        given = [answer.model_dump() for answer in answers]
        said = _answer(found.check, f"Handed in. Checked: {found.checked}.")
        return ToolResult(said, final={"summary": summary, "answers": given})

    return [tool(check_and_show if role == "writer" else check), tool(submit)]


def analysis_tools(round_: Round, work: Path) -> list[Tool]:
    """It also lays out what the author finds in /job/phase."""
    role: Role = "executor" if round_.number == 1 else "fixer"
    _furnish(round_, role)
    return _hand_in_tools(round_, role, work, partial(_examine_analysis, round_, work))


def note_tools(round_: Round, work: Path) -> list[Tool]:
    return _hand_in_tools(round_, "writer", work, partial(_examine_note, round_, work))
