"""What the freeze of the code asks of a note."""

import re
from collections.abc import Iterator

from attobarn.analysis.audits.rehearsal import rehearsal_of
from attobarn.analysis.execution.diagnostics import names_in
from attobarn.analysis.note.lint import check_prose, citation_keys
from attobarn.analysis.state.folder import Round
from attobarn.analysis.state.phases import NOTE_FILE
from attobarn.analysis.state.records import NoteDraft
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing.names import identifiers


def _rehearsed(round_: Round, note: NoteDraft) -> Iterator[str]:
    """Code may leave out on a tenth what it records on all: that draft of the note can follow."""
    analysis, computed = round_.analysis, round_.computed
    if (rehearsal := rehearsal_of(round_, computed)) is None:
        return
    phases = [phase for phase in round_.phase.later if phase.sealed]
    if (final := rehearsal.outputs.get(phases[-1].id)) is None:
        return
    earlier = analysis.earlier_outputs(round_.phase)
    given = {"citations": citation_keys(note.bibtex), "identifiers": identifiers(analysis)}
    known = set(check_prose(note.template, computed.outputs, earlier, **given))
    earlier[f"p{round_.phase.id}"] = computed.outputs
    for phase in phases:
        own = rehearsal.outputs.get(phase.id, final)
        outputs = Outputs(
            results=final.results | own.results,
            tables=final.tables | own.tables,
            figures=[*final.figures, *own.figures],
        )
        for problem in check_prose(note.template, outputs, earlier, **given):
            if problem not in known:
                yield (
                    f"{NOTE_FILE}, filled as in phase {phase.id}, {problem} Quote it as "
                    f"p{round_.phase.id}.NAME, or under a condition on `view`."
                )
            known.add(problem)
        earlier[f"p{phase.id}"] = own


def _headline(round_: Round, note: NoteDraft) -> Iterator[str]:
    front = re.match(r"(?s)\s*---\n(.*?)\n(?:---|\.\.\.)\s", note.template)
    quoted = " ".join(re.findall(r"\{\{([^{}]*)\}\}", front[1] if front else ""))
    for name in names_in(round_.files_of(round_.computed)):
        if name in re.findall(r"\w+", quoted):
            yield (
                f"{NOTE_FILE} has the diagnostic {name} in its title or abstract, which give the "
                "answer. Quote it in the text."
            )


def note_problems(round_: Round, note: NoteDraft) -> list[str]:
    """Where it would not fill on the later views, or gives a diagnostic as its answer."""
    return [*_rehearsed(round_, note), *_headline(round_, note)]
