"""One HTML page that tells how an analysis went, and where each of its numbers comes from."""

import re
from collections import defaultdict
from pathlib import Path

from attobarn import __version__
from attobarn.agent.journal import Totals, totals
from attobarn.analysis.note.markup import regions
from attobarn.analysis.report.course import Course, courses
from attobarn.analysis.report.figures import galleries
from attobarn.analysis.report.formulas import Formulas
from attobarn.analysis.report.privacy import Censor
from attobarn.analysis.report.tracing import latest_sound, trace
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state import history, versions
from attobarn.analysis.state.folder import FIRST_CALLS, Analysis, Round, now
from attobarn.analysis.state.progress import dollars
from attobarn.analysis.writing import citations, commitments, signature
from attobarn.analysis.writing.account import disclosures, provenance
from attobarn.analysis.writing.names import identifiers
from attobarn.files import write_atomic
from attobarn.pages import render_page

__all__ = ["write_report"]

PAGE = Path(__file__).with_name("templates") / "report.html"


def _by_role(analysis: Analysis, course: list[Course]) -> dict[str, Totals]:
    spent: dict[str, Totals] = defaultdict(Totals)
    for transcript in (each for phase in course for each in phase.transcripts):
        spent[transcript.role] += transcript.state.totals
    if (first := totals(analysis.root / FIRST_CALLS)).calls:
        spent["first calls"] = first
    return dict(sorted(spent.items(), key=lambda pair: (-pair[1].known_cost, -pair[1].calls)))


def _has_views(round_: Round) -> bool:
    """A clone has none, until it has been run."""
    views = round_.analysis.root / "views"
    return all((views / f"{view}.json").exists() for view in ("blinded", round_.coded.phase.view))


def _unescaped(markdown: str) -> str:
    """Without the backslashes that keep Markdown from reading a character as markup."""
    return "".join(
        re.sub(r"\\([^\w\s$])|\\(_)", r"\1\2", content) if kind == "text" else content
        for kind, _, content in regions(markdown)
    )


def write_report(analysis: Analysis, path: Path) -> None:
    """This only reads the analysis, which may be running, halted or done."""
    censor, latest = Censor(analysis), latest_sound(analysis)
    with_views = latest if latest and _has_views(latest) else None
    course = courses(analysis)
    roles = _by_role(analysis, course)
    names = identifiers(analysis) if with_views else set()
    traced = trace(latest, names) if latest else None
    editions = [
        (
            made,
            signature.of_version(analysis, made.version),
            versions.comments(analysis, made.version - 1),
        )
        for made in versions.made(analysis)
    ]
    formulas = Formulas(censor)
    page = render_page(
        PAGE,
        version=__version__,
        date=now(),
        status=status_of(analysis),
        question=analysis.question,
        samples=analysis.config.samples,
        rules=provenance.blinding_rules(analysis),
        changes=history.read(analysis, history.SettingsChanged),
        steerings=history.read(analysis, history.Steered),
        asked=analysis.config.results,
        notices=provenance.notices(with_views) if with_views else [],
        checksums=provenance.checksums(with_views) if with_views else None,
        latest=latest,
        traced=traced,
        promises=commitments.parse(latest.draft.commitments)[0] if latest else [],
        references=citations.cited(latest.note) if latest else {},
        standings=citations.standings(analysis, latest.note) if latest else {},
        histories=course,
        tickets=history.tickets(analysis),
        when=disclosures.SEEN,
        warnings=disclosures.warnings_of(latest) if latest else [],
        galleries=galleries(analysis, traced.runs[0] if traced else None),
        roles=roles,
        spent=sum(roles.values(), Totals()),
        dollars=dollars,
        clip=censor.clip,
        config=analysis.config,
        editions=editions,
        pending=versions.pending(analysis),
        math=formulas,
        unescaped=_unescaped,
    )
    write_atomic(path, censor(formulas.finish(page.decode(), analysis)))
