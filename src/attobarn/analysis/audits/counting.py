"""Rows counted as events, where an event has several rows or lies in several files or samples."""

from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, warning
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Cell, Outputs, as_list
from attobarn.files import few


def _numbers(outputs: Outputs) -> set[float]:
    results = {value for result in outputs.results.values() for value in as_list(result.value)}
    entries = (entry for table in outputs.tables.values() for row in table.rows for entry in row)
    cells = (entry.value if isinstance(entry, Cell) else entry for entry in entries)
    return results | {cell for cell in cells if isinstance(cell, int | float)}


def audit(run: CodeRun) -> Iterator[Remark]:
    """Only the blinded view has a profile, so a later phase answers for the last one on it."""
    if "event count" not in run.phase.checks:
        return
    recorded = _numbers(run.outputs_on("blinded"))
    profiles = run.analysis.views("blinded").profiles
    sharing = {name: profile.together for name, profile in profiles.items() if profile.together}
    if sharing and recorded.isdisjoint(sharing.values()):
        # The right number is not told, or it could be typed in.
        yield warning(
            f"The observed samples {few(list(sharing))} share events. No result or table holds the "
            "number of distinct events that their visible parts have together, before any cut, so "
            "some may have been counted twice."
        )
    for name, profile in profiles.items():
        events = profile.events
        sample = run.analysis.config.samples[name]
        if (
            sample.kind == "data"
            and events
            and events.count < events.rows
            and events.count not in recorded
        ):
            shared = events.in_several_files
            overlap = f", {shared} of them in several files" if shared else ""
            what = "sample" if sample.blind == "none" else "blinded view of"
            yield warning(
                f"The {what} {name} has {events.rows} rows for {events.count} distinct "
                f"events{overlap}. No result or table holds that count, so rows may have been "
                "counted as events."
            )
