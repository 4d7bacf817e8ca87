"""The check step: all that a program can say against a draft, before any reviewer is paid."""

import re
from contextlib import suppress

from attobarn.analysis.audits.constants.mixed import mixed_in
from attobarn.analysis.note.lint import check_prose, citation_keys, doubtful_prose, missing_sections
from attobarn.analysis.note.render import RenderError, render
from attobarn.analysis.note.typeset import TypesetError
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import NOTE_FILE, RESPONSES
from attobarn.analysis.state.progress import doing, report_step
from attobarn.analysis.state.records import Check, Computed, Draft, NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.steps import carrying, freeze
from attobarn.analysis.writing import citations, commitments, documents, responses
from attobarn.analysis.writing.account import provenance
from attobarn.analysis.writing.account.wording import counted
from attobarn.analysis.writing.names import identifiers
from attobarn.files import save, write_atomic

MAX_PROBLEMS = 60
MAX_NUMERALS, MAX_CONSTANTS = 200, 40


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
        identifiers=identifiers(round_.analysis),
    )
    problems = [f"{file}, {problem}" for problem in found]
    if missing := missing_sections(template, sections):
        problems.append(f"{file} needs text under headings with these words: {'; '.join(missing)}.")
    if "figure" in round_.phase.checks and "](figures/" not in template:
        problems.append(f"{file} shows no figure.")
    return problems


def _bounded(problems: list[str], limit: int = MAX_PROBLEMS) -> list[str]:
    more = len(problems) - limit
    return problems if more <= 0 else [*problems[:limit], f"And {more} more."]


def _promised(round_: Round) -> str:
    previous = round_.phase.previous
    return round_.analysis.passed(previous).draft.commitments if previous else ""


def check_analysis(round_: Round, draft: Draft, computed: Computed) -> Check:
    """Check the code's outputs, the artifact and the commitments; render what can be."""
    analysis, phase, outputs = round_.analysis, round_.phase, computed.outputs
    documents.lay_out(round_, draft, computed, round_.rendered)
    if phase.view is None:
        return Check()
    if not computed.problems:
        with suppress(RenderError):  # It is among the faults of the prose.
            documents.write_artifact(round_, draft, computed, round_.rendered)
    problems = [*draft.problems, *computed.problems]
    if problems:  # What else would be said follows from these.
        return Check(analysis=_bounded(problems))
    earlier = analysis.earlier_outputs(phase)
    prose = _prose(round_, phase.artifact, draft.artifact, phase.headings, draft.bibtex, outputs)
    problems += computed.audit.failures
    problems += commitments.check(
        draft.commitments,
        _promised(round_),
        phase,
        {**earlier, "": outputs},
        identifiers(round_.analysis),
    )
    warnings = computed.audit.warnings
    return Check(analysis=_bounded([*problems, *prose]), warnings=_bounded(warnings))


def _note_lacks(round_: Round, template: str, outputs: Outputs) -> list[str]:
    def quotes(name: str, then: str = r"\b") -> bool:
        return re.search(rf"\{{\{{\s*{re.escape(name)}{then}", template) is not None

    budgets = [name for name, table in outputs.tables.items() if table.role == "systematics"]
    budgets += [f"{name}.components" for name, each in outputs.results.items() if each.has_budget]
    config = round_.analysis.config
    in_full = {
        "a labelled equation": "{#eq:" in template,
        "a citation": re.search(r"\[@(?!fig:|tbl:|eq:|sec:)", template) is not None,
        "the table of systematic uncertainties": any(quotes(name, r"\s*[}|]") for name in budgets),
    }
    needs = {} if config.kind.is_short else in_full
    needs |= {f"the result {{{{ {name} }}}}": quotes(name) for name in config.results}
    return [f"{NOTE_FILE} lacks {what}." for what, present in needs.items() if not present]


def check_note(round_: Round, note: NoteDraft) -> list[str]:
    """Check the note's template, and typeset it if it is sound. Else it is only filled in."""
    computed = round_.computed
    sections = round_.analysis.config.kind.note_sections
    problems = note.problems or [
        *_prose(round_, NOTE_FILE, note.template, sections, note.bibtex, computed.outputs),
        *(_note_lacks(round_, note.template, computed.outputs) if note.template.strip() else ()),
        *citations.problems(note, computed.outputs),
    ]
    problems = [
        *(problems or freeze.note_problems(round_, note)),
        *responses.problems(round_, note),
    ]
    problems += carrying.marked({NOTE_FILE: note.template})
    target = round_.rendered / f"{round_.phase.note}.pdf"
    for stale in (target, target.with_suffix(".md"), round_.rendered / RESPONSES):
        stale.unlink(missing_ok=True)
    if problems:
        earlier = round_.analysis.earlier_outputs(round_.phase)
        with suppress(RenderError):
            filled = render(note.template, computed.outputs, earlier)
            write_atomic(target.with_suffix(".md"), filled)
        return _bounded(problems)
    doing("typesetting the note")
    try:
        given = round_, note, computed.outputs, round_.files_of(computed)
        documents.write_note(*given, target)
        if responses.comments_for(round_) and not responses.requests(round_, note):
            responses.write(*given, round_.rendered, provenance.date_of(round_))
    except TypesetError as error:
        return [str(error)]
    return []


def _doubtful(round_: Round) -> list[str]:
    """The numerals of a sound round that only a reviewer can judge."""
    phase, draft, names = round_.phase, round_.draft, identifiers(round_.analysis)
    given = round_.computed.outputs, round_.analysis.earlier_outputs(phase), names
    texts = {phase.artifact: draft.artifact if phase.view else "", NOTE_FILE: round_.note.template}
    found = [
        f"{file}, {each}" for file, text in texts.items() for each in doubtful_prose(text, *given)
    ]
    found += citations.doubtful(round_.analysis, round_.note, round_.computed.outputs)
    found += responses.doubtful(round_)
    found += commitments.doubtful(draft.commitments, _promised(round_), names)
    return _bounded(found, MAX_NUMERALS)


def check(round_: Round) -> None:
    result = check_analysis(round_, round_.draft, round_.computed)
    if round_.phase.has_note and not result.analysis:
        result.note = check_note(round_, round_.note)
        result.warnings += citations.doubts(round_.analysis, round_.note)
    if not result.problems:
        result.numerals = _doubtful(round_)
        typed = mixed_in(round_.code, round_.computed.outputs) if round_.phase.view else []
        lines = [f"{t.numbers} in code/{t.file}, line {t.line}: `{t.text}`" for t in typed]
        result.constants = _bounded(lines, MAX_CONSTANTS)
    save(round_.folder / "check.json", result)
    if problems := result.problems:
        first = problems[0].splitlines()[0]
        report_step(round_, "check", f"{len(problems)} failed, so no reviewer is asked: {first}")
    else:
        report_step(
            round_,
            "check",
            f"all hold, with {counted(warning=len(result.warnings)) or 'no warning'}",
        )
