"""What a run of the code made, as an agent is shown it."""

from attobarn.agent.output import shorten
from attobarn.analysis.note.format import plain
from attobarn.analysis.state.results import Outputs


def listing(outputs: Outputs) -> str:
    """All that a run of the code made, by the names that a template uses."""
    lines = []
    for name, result in outputs.results.items():
        truth = "" if result.truth is None else f", truth {result.truth}"
        parts = f"; components: {', '.join(result.components)}" if result.components else ""
        line = f"{name} = {plain(result)} [{result.kind}{truth}{parts}] {result.description}"
        lines.append(shorten(line.strip(), 400))
    for name, table in outputs.tables.items():
        lines.append(f"table {name}: {len(table.rows)} rows of {' | '.join(table.columns)}")
    for name, fit in outputs.fits.items():
        quality = "" if fit.chi2 is None else f", chi2/ndf = {fit.chi2:.1f}/{fit.ndf}"
        lines.append(f"fit {name}: {'converged' if fit.converged else 'NOT converged'}{quality}")
    return "\n".join([*lines, f"figures: {', '.join(outputs.figures) or 'none'}"])
