"""A note's byline, and the signature of its latest version."""

from contextlib import suppress
from typing import Any

from attobarn.analysis.blinding import inputs
from attobarn.analysis.note.format import with_math
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.history import BylineSet, Signed
from attobarn.errors import UsageError


def byline_of(config: Config) -> dict[str, Any]:
    """As the typesetter takes it, with no key that is not set. The title is Markdown."""
    places = list(dict.fromkeys(place for each in config.authors for place in each.affiliation))
    numbers = {place: number for number, place in enumerate(places, 1)}
    authors = [
        {"name": each.name, "marks": sorted({numbers[place] for place in each.affiliation})}
        for each in config.authors
    ]
    group = config.collaboration.strip()
    is_bare_name = len(group.split()) == 1 and "collaboration" not in group.lower()
    byline = {
        # The empty span keeps a leading "1. " from starting a list.
        "title": config.title.strip() and "[]{}" + with_math(config.title),
        "note_id": config.note_id.strip(),
        "collaboration": f"{group} Collaboration" if is_bare_name else group,
    }
    people = {"authors": authors, "affiliations": places} if authors else {}
    return {key: text for key, text in byline.items() if text} | people


def label_of(config: Config) -> str:
    return f"Analysis note {config.note_id.strip() or config.name}"


def byline_changed(analysis: Analysis) -> bool:
    """Whether the final note was last set with another byline than today's."""
    facts = history.read(analysis, BylineSet)
    return (facts[-1].byline if facts else {}) != byline_of(analysis.config)


def of_version(analysis: Analysis, version: int) -> Signed | None:
    return next((fact for fact in history.read(analysis, Signed) if fact.version == version), None)


def inputs_of(analysis: Analysis) -> history.Inputs:
    """Those from which `results/` was made."""
    facts = inputs.standing(analysis, analysis.phases[-1])
    return facts[-1].inputs if facts else {}


def standing(analysis: Analysis) -> Signed | None:
    """The latest version's signature, unless a change since will make a new draft."""
    if not history.read(analysis, Signed) or byline_changed(analysis):
        return None
    signed = of_version(analysis, versions.number(analysis))
    with suppress(UsageError, OSError):  # Data that are out of reach have not changed the note.
        if signed and inputs.changes_since(analysis, analysis.phases[-1]):
            return None
    return signed
