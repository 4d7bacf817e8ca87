"""The promises of the strategy, followed by id until each is done or dropped."""

from collections.abc import Callable, Iterator
from collections.abc import Set as AbstractSet
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from attobarn.analysis.note.format import escape
from attobarn.analysis.note.numerals import doubtful_numbers, typed_numbers
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import Words
from attobarn.analysis.state.results import Outputs
from attobarn.files import Strict, explain, parse_yaml, suggest

FILE = "commitments.yaml"


class Commitment(Strict):
    id: str = Field(pattern=r"^[A-Za-z][\w-]{0,30}$")
    text: Words
    due: str
    status: Literal["open", "done", "dropped"] = "open"
    evidence: list[str] = []
    reason: str = ""

    @field_validator("due", mode="before")
    @classmethod
    def _phase_id(cls, due: Any) -> Any:
        return str(due).lower()

    @field_validator("evidence", mode="before")
    @classmethod
    def _one_or_many(cls, evidence: Any) -> Any:
        return [evidence] if isinstance(evidence, str) else evidence or []


def parse(text: str) -> tuple[list[Commitment], list[str]]:
    """The valid entries, and a message for each fault."""
    try:
        entries = parse_yaml(text) or []
    except ValueError as error:
        return [], [f"{FILE} is not valid YAML: {error}"]
    if not isinstance(entries, list):
        return [], [f"{FILE} must be a list of entries."]
    found, problems = [], []
    for number, entry in enumerate(entries, 1):
        try:
            found.append(Commitment.model_validate(entry))
        except ValidationError as error:
            problems.append(f"{FILE}, entry {number}: {explain(error)}")
    return found, problems


def _names(outputs: Outputs) -> list[str]:
    return [
        *outputs.results,
        *outputs.tables,
        *outputs.fits,
        *outputs.likelihoods,
        *outputs.figures,
    ]


def check(
    text: str,
    promised: str,
    phase: Phase,
    outputs: dict[str, Outputs],
    identifiers: AbstractSet[str],
) -> list[str]:
    """`promised` is the file as it last passed review; `outputs` holds every phase's so far."""
    entries, problems = parse(text)
    if problems:
        return problems
    if not entries and len(phase.among) > 1:  # A lone phase has nobody to make promises to.
        return [f"{FILE} is empty. List each promised systematic, test, comparison and figure."]
    known = sorted({name for made in outputs.values() for name in _names(made)})
    before = parse(promised)[0]
    faults = [*_kept(entries, before)]
    for entry in entries:
        faults += (f"{entry.id} {fault}" for fault in _faults(entry, phase, known))
        faults += (
            f"{entry.id} holds the typed number '{wording}'. Reword it; entries are printed in "
            "the note."
            for _, wording in typed_numbers(_new_words(entry, before), identifiers)
        )
    return [f"{FILE}: {fault}" for fault in faults]


def doubtful(text: str, promised: str, identifiers: AbstractSet[str]) -> list[str]:
    """The numerals that cannot be judged, in what no review has passed yet."""
    before = parse(promised)[0]
    return [
        f"{FILE}, {entry.id}: {context}"
        for entry in parse(text)[0]
        for _, context in doubtful_numbers(_new_words(entry, before), identifiers)
    ]


def _new_words(entry: Commitment, promised: list[Commitment]) -> str:
    """A text that has passed may not be reworded, so it is not judged again."""
    old = [words for each in promised if each.id == entry.id for words in (each.text, each.reason)]
    return "\n\n".join(words for words in (entry.text, entry.reason) if words not in old)


def _kept(entries: list[Commitment], promised: list[Commitment]) -> Iterator[str]:
    by_id = {entry.id: entry for entry in entries}
    if len(by_id) < len(entries):
        yield "two entries have the same id."
    for old in promised:
        new = by_id.get(old.id)
        if new is None or new.text.split() != old.text.split() or new.due != old.due:
            yield (
                f"{old.id} was removed or reworded. Restore it (due: {old.due}, text: {old.text}). "
                "To give it up, set status: dropped, with a reason."
            )


def _faults(entry: Commitment, phase: Phase, known: list[str]) -> Iterator[str]:
    if entry.due not in (ids := [each.id for each in phase.among if each.view]):
        yield f"is due in {entry.due!r}. Give one of {', '.join(ids)}."
    if entry.status == "open" and entry.due in (each.id for each in phase.so_far):
        yield f"is due in phase {entry.due} and still open. Do it, or drop it with a reason."
    if entry.status == "dropped" and not entry.reason.strip():
        yield "is dropped with no reason. Say what was tried, why it failed and what that costs."
    if entry.status == "done":
        if not entry.evidence:
            yield "is done with no evidence. Name the results, tables or figures that show it."
        for name in entry.evidence:
            if name not in known:
                yield f"names {name!r}, which the code never made{suggest(name, known)}"


def table(text: str, named: Callable[[str], str] = escape) -> str:
    """The commitments as a markdown table. `named` writes the name of an output."""
    rows = ["| ID | Commitment | Due | Status | Evidence or reason |"]
    rows.append(f"|:-----|:{'-' * 44}|:-----|:--------|:{'-' * 30}|")
    for entry in parse(text)[0]:
        shown = "; ".join(
            filter(None, [", ".join(map(named, entry.evidence)), escape(entry.reason)])
        )
        cells = (*map(escape, (entry.id, entry.text, entry.due, entry.status)), shown)
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
