"""Resolving a note's references in INSPIRE. What it answered is kept, so a rebuild asks nothing."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Literal

from attobarn.analysis.audits.constants.recorded import GIVEN, given, recorded
from attobarn.analysis.note import matching
from attobarn.analysis.note.assets.bibtex import parse
from attobarn.analysis.note.lint import cited_keys
from attobarn.analysis.note.numerals import is_rounded, stated
from attobarn.analysis.state import history
from attobarn.analysis.state.folder import Analysis, load_if_there, now
from attobarn.analysis.state.history import PaperGiven
from attobarn.analysis.state.records import NoteDraft, Stored
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing.literature import Library
from attobarn.files import Strict, save
from attobarn.inspire.client import Paper, Query, Unavailable

FILE = "citations.json"
BUDGET_SECONDS = 30.0
MAX_TITLE = 200
# The fields that are printed as text. Those that name a work may hold a quantity, as real ones do.
_NAMING = ("title", "booktitle")
_PRINTED = (
    *_NAMING,
    *("note", "howpublished", "journal", "journaltitle", "publisher", "institution", "school"),
    *("author", "editor", "collaboration", "volume", "number", "reportnumber", "pages", "year"),
)


class Lookup(Strict):
    date: str
    papers: list[Paper]


class Lookups(Stored):
    """INSPIRE's answers, by query."""

    queries: dict[str, Lookup] = {}


class Standing(Strict):
    """`remark` is what the note prints after the reference."""

    state: Literal["resolved", "differs", "not found", "not looked up"]
    remark: str
    record: int | None = None


def _stored(analysis: Analysis) -> Lookups:
    return load_if_there(analysis.root / FILE, Lookups) or Lookups()


def cited(note: NoteDraft) -> dict[str, matching.Entry]:
    entries = parse(note.bibtex)
    return {key: entries[key] for key in cited_keys(note.template) if key in entries}


def typed_numbers(note: NoteDraft, outputs: Outputs) -> Iterator[tuple[bool, str, str]]:
    """Each quantity that the references print: whether it is refused, its key, and where."""
    own = [number.value for number in recorded(outputs) if number.role == "result"]
    declared = given(outputs, *GIVEN)
    for key, entry in cited(note).items():
        for field in (each for each in _PRINTED if each in entry):
            for each in stated(entry[field], declared):
                # A title's 125 GeV or 9.5 GeV may well be what the analysis finds too.
                is_exact = re.match(r"(?=[\d.]{5})\d+\.", each.wording)
                is_own = is_exact and any(is_rounded(each, value) for value in own)
                refused = field not in _NAMING or each.claim == "finding" or bool(is_own)
                yield refused, key, f"'{each.wording}' in the {field} of @{key}"


def problems(note: NoteDraft, outputs: Outputs) -> list[str]:
    return [
        f"references.bib: {where} is a typed number. State results in the text, by placeholders. "
        "If a real title holds it, leave the title out and give the eprint or doi."
        for refused, _, where in typed_numbers(note, outputs)
        if refused
    ]


def doubtful(analysis: Analysis, note: NoteDraft, outputs: Outputs) -> list[str]:
    """The quantities in titles that INSPIRE has not borne out."""
    found = standings(analysis, note)
    typed = typed_numbers(note, outputs)
    return [f"references.bib: {at}" for _, key, at in typed if found[key].state != "resolved"]


def _judge(entry: matching.Entry, stored: Lookups) -> Standing:
    lookup = stored.queries.get(matching.query_for(entry) or "")
    if lookup is None:
        return Standing(state="not looked up", remark="Unverified: not looked up.")
    compared = [(paper, matching.differences(entry, paper)) for paper in lookup.papers]
    for paper, wrong in sorted(compared, key=lambda pair: len(pair[1])):
        record = f"INSPIRE record {paper.record}"
        if not wrong:
            return Standing(state="resolved", remark=f"Resolved: {record}.", record=paper.record)
        if "title" not in wrong:
            remark = f"Unverified: {record} does not bear out its {' or '.join(wrong)}."
        elif matching.is_named_by(entry, paper):
            title = " ".join(matching.without_tags(paper.titles[0]).split())[:MAX_TITLE]
            remark = f"Unverified: its identifier is that of {record}, “{title}”."
        else:
            continue
        return Standing(state="differs", remark=remark, record=paper.record)
    return Standing(state="not found", remark="Unverified: not found in INSPIRE.")


def standings(analysis: Analysis, note: NoteDraft) -> dict[str, Standing]:
    """How each cited reference stands, by its key. This reads only the analysis' folder."""
    stored = _stored(analysis)
    found = {key: _judge(entry, stored) for key, entry in cited(note).items()}
    for paper in {paper.name: paper for paper in history.read(analysis, PaperGiven)}.values():
        if paper.name in found:
            found[paper.name].remark += " Its PDF was given to the agents."
    return found


def doubts(analysis: Analysis, note: NoteDraft) -> list[str]:
    """Warnings for the references that INSPIRE contradicts."""
    found = standings(analysis, note).items()
    return [f"The reference @{key}: {it.remark}" for key, it in found if it.state == "differs"]


def look_up(
    analysis: Analysis, note: NoteDraft, notify: Callable[[str], None], *, again: bool = False
) -> None:
    """Ask about the references that have no stored answer; with `again`, about all unresolved."""
    library, stored = Library(analysis), _stored(analysis)
    if not library.is_open:
        return
    wanted = [
        query
        for entry in cited(note).values()
        if (query := matching.query_for(entry))
        if query not in stored.queries or (again and _judge(entry, stored).state != "resolved")
    ]
    deadline = time.monotonic() + BUDGET_SECONDS
    missed = []
    for query in dict.fromkeys(wanted):
        try:
            if time.monotonic() > deadline:
                raise Unavailable(f"the {BUDGET_SECONDS:g} s for look-ups are spent")
            papers = library.search(Query(words=query))
        except Unavailable as error:
            missed.append(error)
            continue
        brief = [paper.model_copy(update={"abstract": ""}) for paper in papers]
        stored.queries[query] = Lookup(date=now(), papers=brief)
        save(analysis.root / FILE, stored)
    if missed:
        notify(
            f"warning: {len(missed)} of the references were not put to INSPIRE: {missed[0]}. "
            "`attobarn analysis references --look-up` can do that later."
        )
