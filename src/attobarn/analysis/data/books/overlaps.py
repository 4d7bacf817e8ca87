"""Events that occur in several observed samples, as when their triggers overlap."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from attobarn.analysis.data.messages import WORK, ViewReport
from attobarn.analysis.data.samples import Sample, needs_copy
from attobarn.analysis.data.worker import Inputs, run_worker
from attobarn.errors import UsageError
from attobarn.files import Strict, few, load
from attobarn.sandbox import Sandbox

FILE = f"{WORK}/overlaps.json"


class Shown(Strict):
    """The files of a blinded view, by their names, and the columns that identify an event."""

    files: dict[str, str]
    trees: dict[str, str]
    ids: list[str]
    numbering: str


class Views(Strict):
    samples: dict[str, Shown]


class Overlaps(Strict):
    """Each sample's events that each other one has too, and those that `any` other has.

    A pair is left out if its samples number their events by different columns, or were renumbered
    in different ways. The samples that share any have `together` distinct events.
    """

    pairs: dict[str, dict[str, int]] = {}
    any: dict[str, int] = {}
    together: int = 0


def _numbers(report: ViewReport) -> list[str]:
    return report.profile.events.columns if report.profile and report.profile.events else []


def _said(name: str, others: list[str], found: Overlaps) -> list[str]:
    pairs = found.pairs.get(name, {})
    said = []
    if shared := [f"{count} in `{other}`" for other, count in pairs.items() if count]:
        said.append(
            f"**{found.any[name]} of its events occur in other observed samples too** "
            f"({few(shared)}): take care to count each event once."
        )
    elif pairs:
        names = few([f"`{other}`" for other in pairs])
        said.append(f"None of its events in this view occurs in {names}.")
    if unknown := [f"`{other}`" for other in others if other not in pairs]:
        said.append(f"Event numbers cannot tell whether it shares events with {few(unknown)}.")
    return said


def note_overlaps(
    samples: Mapping[str, Sample],
    reports: Mapping[str, ViewReport],
    folder: Path,
    base: Path,
    sandbox: Sandbox,
) -> None:
    """Add the counts to the profiles. Only the blinded views, which lie in `folder`, are read."""
    profiles = {
        name: report.profile
        for name, report in reports.items()
        if samples[name].kind == "data" and report.profile and report.profile.rows
    }
    if len(profiles) < 2:
        return
    inputs, views, found = Inputs(), Views(samples={}), Overlaps()
    for name in (name for name in profiles if _numbers(reports[name])):
        sample, report = samples[name], reports[name]
        raw = sample.resolve(base, fetched=False)
        paths = {
            file: folder / name / file
            if file in report.kept or needs_copy(sample, "blinded", file)
            else raw[file]
            for file in raw
            if file not in report.withheld and file not in profiles[name].unread
        }
        files = inputs.files(paths)
        views.samples[name] = Shown(
            files=files,
            trees=report.tree,
            ids=_numbers(report),
            numbering=report.numbering,
        )
    if len(views.samples) > 1:
        with tempfile.TemporaryDirectory(prefix=".overlaps-", dir=folder.parent) as temporary:
            output = Path(temporary).resolve() / WORK
            doing = "Comparing the observed samples"
            if error := run_worker("books.overlaps", views, doing, inputs, output, sandbox).error:
                raise UsageError(error)
            found = load(output.parent / FILE, Overlaps)
    for name, profile in profiles.items():
        others = [other for other in profiles if other != name]
        profile.notices = [*profile.notices, *_said(name, others, found)]
        profile.together = found.together if any(found.pairs.get(name, {}).values()) else None
