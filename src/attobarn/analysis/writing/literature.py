"""An analysis' way to INSPIRE, and the agents' search tool. Both run outside the sandbox."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from attobarn.agent.output import shorten
from attobarn.agent.tools.base import Tool, ToolError, tool
from attobarn.analysis.state.folder import Analysis
from attobarn.inspire import client, lookups
from attobarn.inspire.client import Order, Pace, Paper, Query, Unavailable, Words

PACE = "logs/inspire.json"
MAX_ABSTRACT = 1200
# The numerals that name a paper: a DOI, an arXiv number, a key such as Cowan:2010js, and a year.
NAMING = re.compile(
    r"10\.\d{4,}/\S+|\b\d\d[01]\d\.\d{4,5}(v\d)?\b|/\d{7}\b|:\d{4}[a-z]{2,3}\b"
    r"|(?<![\d.])(19[5-9]|20[0-3])\d\b(?![.,]\d| ?[kMGT]eV)"
)


class Library:
    def __init__(self, analysis: Analysis) -> None:
        models = sorted(analysis.config.all_models)
        address = lookups.choose_address(analysis.config.inspire, models)
        folders = (spec.removeprefix("relay:") for spec in models if spec.startswith("relay:"))
        off = address == lookups.OFF
        self.address = None if off else address
        self.relays: list[Path] = [] if off else [analysis.path(folder) for folder in folders]
        self.pace = Pace(analysis.root / PACE)

    @property
    def is_open(self) -> bool:
        return bool(self.address or self.relays)

    def search(self, query: Query) -> list[Paper]:
        if relay := next(filter(lookups.is_forwarding, self.relays), None):
            return lookups.ask(relay, query, self.pace)
        if self.address:
            return client.search(self.address, query, self.pace)
        raise Unavailable("nobody forwards it through the relay" if self.relays else "it is off")


def bibtex_of(paper: Paper) -> str:
    few = paper.authors if len(paper.authors) <= 4 else [paper.authors[0], "others"]
    place = next((p for p in paper.publications if p.journal), None)
    fields = {
        "author": " and ".join(few),
        "collaboration": ", ".join(paper.groups),
        # Publishers' titles hold MathML where arXiv's hold TeX.
        "title": min(paper.titles, key=lambda title: "</" in title),
        "journal": place and re.sub(r"\.(?=\w)", ". ", place.journal),
        "volume": place and place.volume,
        "pages": place and next(iter(place.pages), ""),
        "year": (place and place.year) or paper.year,
        "eprint": next(iter(paper.eprints), ""),
        "doi": next(iter(paper.dois), ""),
    }
    lines = "".join(f",\n  {name} = {{{value}}}" for name, value in fields.items() if value)
    return f"@article{{{paper.key}{shorten(lines, 3000)}\n}}"


def literature_tools(analysis: Analysis, *, is_blind: bool = True) -> list[Tool]:
    """Unless the agent `is_blind`, a number in its query could be an unpublished result."""
    library = Library(analysis)

    def search_inspire(
        query: Words, order: Order = "relevance", size: Annotated[int, Field(ge=1, le=10)] = 5
    ) -> str:
        """Search the literature in INSPIRE-HEP, and get BibTeX entries to copy, with abstracts.
        Queries: `t higgs boson and cn CMS and date 2012`, `a Cowan`, `arxiv:1207.7214`, or plain
        words. The query is sent to a public service, so put no data or result in it. The note marks
        a reference as unverified unless it agrees with INSPIRE's record."""
        if not is_blind and re.search(r"(?<![^\W_])\d", NAMING.sub("", query)):
            raise ToolError(
                "Now that there are results, a query may hold no number but a year, an arXiv "
                "number or a DOI. Nothing was sent. Ask again in words."
            )
        try:
            papers = library.search(Query(words=query, order=order, size=size))
        except Unavailable as error:
            raise ToolError(f"INSPIRE cannot be searched: {error}. Go on without it.") from None
        found = (
            f"{bibtex_of(paper)}\nCited {paper.citations} times. "
            + shorten(paper.abstract, MAX_ABSTRACT)
            for paper in papers
        )
        return "\n\n".join(found) or "No paper matches."

    return [tool(search_inspire)] if library.is_open else []
