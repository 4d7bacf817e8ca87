"""The note's table of samples, which the program makes from its own bookkeeping."""

from collections.abc import Callable, Iterator
from pathlib import Path

from attobarn.analysis.blinding import books
from attobarn.analysis.data.books.accounts import Account, Line
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.data.weighing.quantities import Quantity
from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.writing.account.wording import joined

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


def _number(value: float | None, digits: int = 5, *, with_power: bool = False) -> str:
    if value is None:
        return NONE
    written = f"{value:.{digits - 1}e}" if with_power else f"{value:.{digits}g}"
    mantissa, _, power = written.partition("e")
    return rf"${mantissa} \times 10^{{{int(power)}}}$" if power else f"${mantissa}$"


def _column(values: list[float | None], digits: int = 5) -> list[str]:
    """If one needs a power of ten, all get one."""
    with_power = any("times" in _number(value, digits) for value in values)
    return [_number(value, digits, with_power=with_power) for value in values]


def _quantity(quantity: Quantity | None) -> str:
    if quantity is None:
        return NONE
    unit = quantity.unit.replace("ub", "µb").replace("^-1", "$^{-1}$")
    doubt = f" ± {100 * quantity.uncertainty:.3g}%" if quantity.uncertainty else ""
    return f"{_number(quantity.value, 7)} {unit}{doubt}"


def _facts(sample: Sample, account: Account) -> dict[str, str | float | Quantity | None]:
    return {
        "cross-section": sample.cross_section,
        "sum of weights": account.sum_of_weights,
        "sum of weights from": account.source,
        "listed in": sample.origin,
        "k-factor": sample.k_factor,
        "filter efficiency": sample.filter_efficiency,
        "luminosity": sample.luminosity,
        "event weight": account.weight,
        "preselection": sample.preselect,
        "group": sample.group,
    }


def _plain(value: str | float | Quantity) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _typeset(value: str | float | Quantity) -> str:
    return _quantity(value) if isinstance(value, Quantity) else escape(_plain(value))


def normalisation(
    analysis: Analysis,
    write: Callable[[str | float | Quantity], str] = _plain,
    without: tuple[str, ...] = (),
) -> list[str]:
    """What each simulated sample is scaled by. A fact that several share is given once."""
    holders: dict[str, list[str]] = {}
    for name, account in books.accounts(analysis).items():
        for what, value in _facts(analysis.config.samples[name], account).items():
            if value and what not in without:
                holders.setdefault(f"{what} {write(value)}", []).append(name)
    shared: dict[str, list[str]] = {}
    for fact, names in sorted(holders.items(), key=lambda each: -len(each[1])):
        shared.setdefault(write(joined(names)), []).append(fact)
    return [f"{names}: {'; '.join(facts)}" for names, facts in shared.items()]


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
        caption, columns = "The observed samples.", dict(OBSERVED)
        if any(sample.lumi_mask for sample in observed.values()):
            caption += " The analysis never saw an event that a mask does not pass."
            caption += " A luminosity is as it was stated, and was not computed from the mask."
        else:
            columns.popitem()
        yield captioned_table(columns, [row[: len(columns)] for row in rows], caption)
    lines: dict[tuple[str, ...], Line] = {}
    for name, account in accounts.items():
        lines[escape(name), files[name], _quantity(samples[name].cross_section)] = account
        lines |= {(escape(f"{name}: {k}"), "", ""): v for k, v in account.variations.items()}
    numbers = zip(
        _column([line.sum_of_weights for line in lines.values()], 6),
        _column([line.scale for line in lines.values()]),
        _column([line.expected for line in lines.values()]),
        strict=True,
    )
    rows = [(*start, *rest) for start, rest in zip(lines, numbers, strict=True)]
    if rows:
        caption = (
            "The simulated samples, as the program accounts for them. The scale is the luminosity "
            "times the cross-section and its factors, over the sum of weights. The expected events "
            "are those in the files, before the cuts of the analysis' code."
        )
        yield captioned_table(SIMULATED, rows, caption)
    if facts := normalisation(analysis, _typeset, without=("cross-section", "sum of weights")):
        yield "\n".join(f"- {line}." for line in facts)
