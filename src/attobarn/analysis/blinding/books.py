"""An analysis' bookkeeping, from its settings and the record of its blinded view."""

from collections.abc import Mapping
from typing import Any

from attobarn.analysis.data.books.accounts import Account, account
from attobarn.analysis.data.books.overlaps import note_overlaps
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.records import SampleView
from attobarn.sandbox import Sandbox

# What the code is told of a line. It must come to the expected events by itself.
TOLD = {"weight", "tree", "sum_of_weights", "scale"}


def _account(name: str, sample: Sample, view: SampleView) -> Account:
    return account(name, sample, view.files, view.report.books)


def accounts(analysis: Analysis) -> dict[str, Account]:
    """Of each simulated sample whose settings say how it is weighed."""
    weighed = {name: s for name, s in analysis.config.samples.items() if s.is_weighed}
    views = analysis.views("blinded").samples if weighed else {}
    return {name: _account(name, sample, views[name]) for name, sample in weighed.items()}


def settle(analysis: Analysis, views: Mapping[str, SampleView], sandbox: Sandbox) -> None:
    """Once all blinded views are built: refuse what cannot be normalised, and count overlaps."""
    samples = analysis.config.samples
    for name, view in views.items():
        _account(name, samples[name], view)
    reports = {name: view.report for name, view in views.items()}
    note_overlaps(samples, reports, analysis.root / "views/blinded", analysis.root, sandbox)


def entry(name: str, sample: Sample, view: SampleView) -> dict[str, Any]:
    """What a sample's entry in the manifest gains. It is empty where nothing is declared."""
    books: dict[str, Any] = {}
    if sample.is_weighed:
        found = _account(name, sample, view)
        books = found.model_dump(include=TOLD, exclude_none=True)
        books |= sample.model_dump(include={"define", "preselect", "varies"}, exclude_defaults=True)
        books["variations"] = {
            key: line.model_dump(include=TOLD, exclude_none=True)
            for key, line in found.variations.items()
        }
    for key, quantity in {
        "luminosity": sample.luminosity,
        "cross_section": sample.cross_section,
    }.items():
        if quantity:
            books[key] = quantity.model_dump(exclude_none=True)
    books |= sample.model_dump(include={"k_factor", "filter_efficiency"}, exclude_defaults=True)
    return {"books": {"group": sample.group or name, **books}} if sample.keeps_books else {}
