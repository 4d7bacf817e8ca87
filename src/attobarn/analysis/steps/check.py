"""The check step: all that a program can say against a draft, before any reviewer is paid."""

import re
from pathlib import Path

from attobarn.analysis.note.lint import check_prose, citation_keys, missing_sections
from attobarn.analysis.note.typeset import TypesetError
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import COMMON_SECTIONS, NOTE_FILE
from attobarn.analysis.state.progress import report_step
from attobarn.analysis.state.records import Check, Computed, Draft, NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing import citations, commitments, documents
from attobarn.files import save

MAX_PROBLEMS = 60


def _identifiers(round_: Round) -> set[str]:
    """Names that may hold digits without being numbers."""
    names = {round_.analysis.config.name}
    for name, sample in round_.analysis.views("blinded").samples.items():
        names |= {name, *sample.files, *(Path(file).stem for file in sample.files)}
        names.update(*sample.report.columns.values())
    return {name for name in names if re.search(r"\d", name) and re.search(r"[^\W\d]", name)}


def _prose(
    round_: Round, file: str, template: str, sections: list[str], bibtex: str, outputs: Outputs
) -> list[str]:
    if not template.strip():
        return [f"{file} is empty. Write it."]
    found = check_prose(
        template,
        outputs,
        round_.analysis.earlier_outputs(round_.phase),
        citations=citation_keys(bibtex),
        identifiers=_identifiers(round_),
    )
    problems = [f"{file}, {problem}" for problem in found]
    if missing := missing_sections(template, sections):
        problems.append(f"{file} needs text under headings with these words: {'; '.join(missing)}.")
    if "figure" in round_.phase.checks and "](figures/" not in template:
        problems.append(f"{file} shows no figure.")
    return problems


def _bounded(problems: list[str]) -> list[str]:
    more = len(problems) - MAX_PROBLEMS
    return problems if more <= 0 else [*problems[:MAX_PROBLEMS], f"And {more} more."]


def check_analysis(round_: Round, draft: Draft, computed: Computed) -> Check:
    """Check the code's outputs, the artifact and the commitments; render what can be."""
    analysis, phase, outputs = round_.analysis, round_.phase, computed.outputs
    documents.lay_out(round_, draft, computed, round_.rendered)
    if phase.view is None:
        return Check()
    problems = [*draft.problems, *computed.problems]
    if problems:  # What else would be said follows from these.
        return Check(analysis=_bounded(problems))
    earlier = analysis.earlier_outputs(phase)
    promised = analysis.passed(phase.previous).draft.commitments if phase.previous else ""
    sections = [*COMMON_SECTIONS, *phase.sections]
    prose = _prose(round_, phase.artifact, draft.artifact, sections, draft.bibtex, outputs)
    if not prose:
        documents.write_artifact(round_, draft, computed, round_.rendered)
    problems += computed.audit.failures
    problems += commitments.check(
        draft.commitments, promised, phase, {**earlier, "": outputs}, _identifiers(round_)
    )
    warnings = computed.audit.warnings
    return Check(analysis=_bounded([*problems, *prose]), warnings=_bounded(warnings))


def _note_lacks(round_: Round, template: str, outputs: Outputs) -> list[str]:
    def quotes(name: str) -> bool:
        return re.search(rf"\{{\{{\s*{re.escape(name)}\b", template) is not None

    budgets = [name for name, table in outputs.tables.items() if table.role == "systematics"]
    needs = {
        "a labelled equation": "{#eq:" in template,
        "a citation": re.search(r"\[@(?!fig:|tbl:|eq:|sec:)", template) is not None,
        "the table of systematic uncertainties": any(map(quotes, budgets)),
        **{f"the result {{{{ {name} }}}}": quotes(name) for name in round_.analysis.config.results},
    }
    return [f"{NOTE_FILE} lacks {what}." for what, present in needs.items() if not present]


def check_note(round_: Round, note: NoteDraft) -> list[str]:
    """Check the note's template, and typeset it if it is sound."""
    computed = round_.computed
    sections = round_.analysis.config.kind.note_sections
    problems = note.problems or [
        *_prose(round_, NOTE_FILE, note.template, sections, note.bibtex, computed.outputs),
        *(_note_lacks(round_, note.template, computed.outputs) if note.template.strip() else ()),
    ]
    if problems:
        return _bounded(problems)
    target = round_.rendered / f"{round_.phase.note}.pdf"
    try:
        documents.write_note(round_, note, computed.outputs, round_.files_of(computed), target)
    except TypesetError as error:
        return [str(error)]
    return []


def check(round_: Round) -> None:
    result = check_analysis(round_, round_.draft, round_.computed)
    if round_.phase.has_note and not result.analysis:
        result.note = check_note(round_, round_.note)
        result.warnings += citations.doubts(round_.analysis, round_.note)
    save(round_.folder / "check.json", result)
    if problems := result.problems:
        first = problems[0].splitlines()[0]
        report_step(round_, "check", f"{len(problems)} failed, so no reviewer is asked: {first}")
    else:
        report_step(round_, "check", f"all hold, with {len(result.warnings)} warnings")
