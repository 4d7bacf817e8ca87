"""Whether simulation is weighted to the luminosity, and a tenth of the data gives a tenth."""

import math
from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.data.samples import FRACTION
from attobarn.analysis.data.weighing.quantities import POWERS, prefix_of
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Cell, Normalisation, Outputs, Result

TOLERANCE = 1e-3
TENTH = FRACTION["partial"]
MAX_PULL = 5


def _in_pb(result: Result | None, *, inverse: bool) -> float | None:
    """A cross-section in picobarns, or a luminosity in inverse picobarns."""
    if result is None or isinstance(result.value, list):
        return None
    if (prefix := prefix_of(result.unit, inverse=inverse)) is None:
        return None
    return float(result.value * 10.0 ** (-POWERS[prefix] if inverse else POWERS[prefix]))


def _weight(run: CodeRun, name: str, declared: Normalisation) -> Iterator[Remark]:
    results = run.outputs.results
    luminosity = _in_pb(results.get(declared.luminosity), inverse=True)
    cross_section = _in_pb(results.get(declared.cross_section), inverse=False)
    if luminosity is None or cross_section is None:
        yield failure(
            f"The normalisation {name} needs {declared.luminosity} and {declared.cross_section} "
            "to be recorded results, in units such as fb^-1 and pb."
        )
        return
    whole = luminosity * cross_section / declared.sum_of_weights
    share = FRACTION[run.phase.view or "full"]
    if not any(math.isclose(declared.weight, whole * s, rel_tol=TOLERANCE) for s in (1, share)):
        yield failure(
            f"The normalisation {name} has the weight {declared.weight:.4g}, but luminosity times "
            f"cross-section over the sum of weights is {whole:.4g}. Check the units."
        )


def _first_rows(outputs: Outputs) -> dict[tuple[str, str], float]:
    """Each column's count before any cut, in every cutflow."""
    return {
        (name, title): value
        for name, table in outputs.tables.items()
        if table.role == "cutflow"
        for title, entry in zip(table.columns, table.rows[0], strict=True)
        if isinstance(value := entry.value if isinstance(entry, Cell) else entry, int | float)
    }


def _tenths(run: CodeRun) -> Iterator[Remark]:
    partial = _first_rows(run.outputs_on("partial"))
    # Rows near a cut may be withheld from the tenth, and never from the whole.
    trimmed = any(s.report.trimmed for s in run.analysis.views("blinded").samples.values())
    for (table, column), full in _first_rows(run.outputs).items():
        part = partial.get((table, column), full)
        # An event's rows are drawn together, so the spread may be wider than a binomial's.
        slack = max(MAX_PULL * math.sqrt(abs(full) * TENTH), 0.1 * TENTH * full)
        excess = part - TENTH * full
        if part != full and (excess if trimmed else abs(excess)) > slack:
            yield warning(
                f"The cutflow {table} begins with {part:g} in column {column!r} on a tenth of the "
                f"data, and with {full:g} on all. One of them is normalised wrongly.",
                "view_share",
            )


def _unmoved(run: CodeRun) -> Iterator[Remark]:
    """A count that stays as it is may be the simulation's. If all do, nothing was compared."""
    tenth, samples = run.outputs_on("partial"), run.analysis.config.samples.values()
    partial, full = _first_rows(tenth), _first_rows(run.outputs)
    shared = partial.keys() & full.keys()
    if not (shared and any(sample.kind == "data" for sample in samples)):
        return
    if any(partial[column] != full[column] for column in shared):
        return
    results = run.outputs.results
    if any(r.value != tenth.results[n].value for n, r in results.items() if n in tenth.results):
        said = "No cutflow begins with a count that grows with the data, so none was compared."
        yield statement(said, "caveat")
    else:
        yield warning(
            "Every result, and the first row of every cutflow, is the same on all the data as on a "
            "tenth. The code does not read the present view: is `blinded=True` left in it?",
            "view_share",
        )


def audit(run: CodeRun) -> Iterator[Remark]:
    declared = run.outputs.normalisations
    for name, each in declared.items():
        yield from _weight(run, name, each)
    if declared:
        yield statement(f"The weights of {', '.join(declared)} were recomputed from their inputs.")
    elif any(s.kind == "mc" and not s.cross_section for s in run.analysis.config.samples.values()):
        yield statement("The code declares no weights of the simulation, so none was recomputed.")
    if run.phase.view == "full":
        yield from _tenths(run)
        yield from _unmoved(run)
