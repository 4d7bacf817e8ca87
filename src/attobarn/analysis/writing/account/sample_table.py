"""The note's table of samples, which the program makes from its own bookkeeping."""

from collections.abc import Iterator
from pathlib import Path

from attobarn.analysis.blinding import books
from attobarn.analysis.data.books.accounts import Account, Line
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.data.weighing.quantities import Quantity
from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state.folder import Analysis

NONE = "–"
OBSERVED = {"Sample": 34, "Files": 10, "Luminosity": 26, "Luminosity mask": 30}
SIMULATED = {
    "Sample": 24,
    "Files": 7,
    "Cross-section": 21,
    "Sum of weights": 18,
    "Scale": 16,
    "Expected events": 14,
}


def _number(value: float | None, digits: int = 5) -> str:
    if value is None:
        return NONE
    mantissa, _, power = f"{value:.{digits}g}".partition("e")
    return rf"${mantissa} \times 10^{{{int(power)}}}$" if power else f"${mantissa}$"


def _quantity(quantity: Quantity | None) -> str:
    if quantity is None:
        return NONE
    unit = quantity.unit.replace("ub", "µb").replace("^-1", "$^{-1}$")
    doubt = f" ± {100 * quantity.uncertainty:.3g}%" if quantity.uncertainty else ""
    return f"{_number(quantity.value, 7)} {unit}{doubt}"


def _row(label: str, files: str, cross_section: str, line: Line) -> tuple[str, ...]:
    numbers = _number(line.sum_of_weights, 6), _number(line.scale), _number(line.expected)
    return (escape(label), files, cross_section, *numbers)


def _facts(sample: Sample, account: Account) -> Iterator[str]:
    if sample.group:
        yield f"it is of the group {escape(sample.group)}"
    if account.weight:
        yield f"its events are weighted by {escape(account.weight)}"
    if account.source:
        yield f"its sum of weights is from {escape(account.source)}"
    if sample.k_factor:
        yield f"its k-factor is {_number(sample.k_factor)}"
    if sample.filter_efficiency:
        yield f"its filter efficiency is {_number(sample.filter_efficiency)}"
    if sample.luminosity:
        yield f"its luminosity is {_quantity(sample.luminosity)}"
    if sample.preselect:
        yield f"only events with {escape(sample.preselect)} are kept"


def appendix(analysis: Analysis) -> Iterator[str]:
    """Nothing, if the settings keep no books."""
    samples, accounts = analysis.config.samples, books.accounts(analysis)
    observed = {name: sample for name, sample in samples.items() if sample.kind == "data"}
    if not (accounts or any(sample.luminosity or sample.lumi_mask for sample in observed.values())):
        return
    files = {name: str(len(view.files)) for name, view in analysis.views("blinded").samples.items()}
    yield "# Samples and their normalisation"
    rows: list[tuple[str, ...]] = [
        (escape(n), files[n], _quantity(s.luminosity), escape(Path(s.lumi_mask or NONE).name))
        for n, s in observed.items()
    ]
    if rows:
        caption = "The observed samples. No view holds an event that a mask does not pass."
        yield captioned_table(OBSERVED, rows, caption)
    rows = []
    for name, account in accounts.items():
        rows.append(_row(name, files[name], _quantity(samples[name].cross_section), account))
        rows += [_row(f"{name}: {key}", "", "", line) for key, line in account.variations.items()]
    if rows:
        caption = (
            "The simulated samples, as the program accounts for them. The scale is the luminosity "
            "times the cross-section and its factors, over the sum of weights. The expected events "
            "are those in the files, before the cuts of the analysis' code."
        )
        yield captioned_table(SIMULATED, rows, caption)
    for name, account in accounts.items():
        if facts := "; ".join(_facts(samples[name], account)):
            yield f"Sample {escape(name)}: {facts}."
