"""Making a sample's profile. It is given the files of the blinded view, and no others."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays, formats, parallel
from attobarn.analysis.data.formats.base import Chunk, Table
from attobarn.analysis.data.messages import ViewReport
from attobarn.analysis.data.profile import NO_TABLE, Binned, Column, Events, Profile
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.binned import stored
from attobarn.analysis.data.reading.repeats import Spill, count_repeats
from attobarn.analysis.data.samples import Sample, describe_tied
from attobarn.errors import UsageError

# Rows times columns. Beyond this a profile would take hours, so each file gets an equal share.
MAX_CELLS = 1_000_000_000
MAX_HISTOGRAMS = 5000
# A column whose chunks or files differ in type has the last of these among them.
TYPES = ("empty", "bool", "int", "float", "text", "other")


@dataclass
class _Survey:
    """What one file holds."""

    rows: Spill
    events: Spill
    ids: dict[str, str]
    whole: bool = True
    columns: dict[str, Column] = field(default_factory=dict)

    def add_events(self, chunk: Chunk) -> None:
        if self.ids:
            known = ~np.any([arrays.missing(chunk[name]) for name in self.ids.values()], axis=0)
            self.events.add(identity.event_hashes(chunk, self.ids, numbered=False)[known])


def _measure(values: ak.Array, *, typed: bool) -> Column:
    kind, lacking = arrays.kind(values), int(arrays.missing(values).sum())
    if not typed and lacking == len(values):
        return Column(type="empty", missing=lacking)
    column = Column(type="list of " * (values.ndim - 1) + kind, missing=lacking)
    if kind in ("int", "float"):
        while values.ndim > 1:
            _, values = arrays.unlisted(values)
        flat = arrays.plain(values)
        numbers = ak.to_numpy(ak.flatten(values, axis=None)) if flat is None else flat
        if kind == "float" and not (finite := np.isfinite(numbers)).all():
            column.infinite, numbers = int(np.isinf(numbers).sum()), numbers[finite]
        if len(numbers):
            column.low, column.high = numbers.min().item(), numbers.max().item()
    return column


def _merge(columns: dict[str, Column], name: str, new: Column, *, other_file: bool) -> None:
    old = columns.setdefault(name, new)
    if old is new:
        return
    old.type = max(old.type, new.type, key=lambda text: TYPES.index(text.rpartition(" ")[2]))
    old.files += other_file
    old.missing += new.missing
    old.infinite += new.infinite
    ends = [end for end in (old.low, old.high, new.low, new.high) if end is not None]
    if ends and old.type.endswith(("int", "float")):
        old.low, old.high = min(ends), max(ends)
    else:
        old.low = old.high = None


def _identity(table: Table, sample: Sample, known: dict[str, str] | None) -> dict[str, str]:
    if known is not None:
        return known if set(known.values()) <= set(table.columns) else {}
    try:
        return identity.id_columns(table, sample.event_id)
    except UsageError:
        return {}  # `columns:` has dropped them, or a simulation's are unclear.


def _survey(
    table: Table, ids: dict[str, str], counters: list[str], spill: Path, cells: int
) -> _Survey:
    survey = _Survey(Spill(spill.with_suffix(".rows")), Spill(spill.with_suffix(".events")), ids)
    names = table.content()
    # A row is no less a copy for its place in the file.
    copied = [name for name in names if not ids or name in ids.values() or name not in counters]
    survey.columns = {name: Column(type="empty") for name in names}
    survey.columns |= {name: Column(type="other") for name in table.columns if name not in names}
    for chunk in table.chunks({*names, *ids.values()}):
        if survey.rows.count * len(names) >= cells:
            survey.whole = False
            break
        for name in names:
            measured = _measure(chunk[name], typed=table.typed)
            _merge(survey.columns, name, measured, other_file=False)
        hashes = identity.row_hashes(chunk, copied)
        # Events with nothing in them are alike, and no copies.
        if not ids and (lists := [chunk[name] for name in copied if chunk[name].ndim > 1]):
            entries = sum(arrays.unlisted(each)[0] for each in lists)
            places = identity.mix(chunk.start + np.arange(chunk.size, dtype=np.uint64))
            hashes = np.where(entries, hashes, places ^ identity.text_word(spill.name))
        survey.rows.add(hashes)
        survey.add_events(chunk)
    if not survey.rows.count:
        for name, values in table.without_rows(names).items():
            survey.columns[name] = _measure(values, typed=True)
    if ids and not survey.whole:
        survey.events = Spill(spill.with_suffix(".all"))
        for chunk in table.chunks(set(ids.values())):
            survey.add_events(chunk)
    return survey


def _axis(axis: stored.Axis) -> str:
    title = f" in {' '.join(axis.title.split())[:40]}" if axis.title.strip() else ""
    kind = "labelled " if axis.labels else "" if axis.regular else "variable "
    return f"{len(axis.edges) - 1} {kind}bins{title} from {axis.edges[0]:g} to {axis.edges[-1]:g}"


def _add_histograms(profile: Profile, path: Path) -> bool:
    """Whether the file has any. Of namesakes in several files, the first stands for all."""
    with suppress(Exception):  # Agents may be able to read what we cannot.
        if formats.is_root(path):
            with stored.opened(path) as shelf:
                new = [name for name in shelf.names if name not in profile.histograms]
                for name in new[: MAX_HISTOGRAMS - len(profile.histograms)]:
                    histogram = shelf[name]
                    profile.histograms[name] = Binned(
                        axes=list(map(_axis, histogram.axes)),
                        counts=histogram.are_counts,
                        hidden=int(histogram.hidden.sum()),
                    )
                return bool(shelf.names)
    return False


def make_profile(
    sample: Sample,
    files: Mapping[str, Path],
    ids: Mapping[str, dict[str, str]],
    report: ViewReport,
    work: Path,
    processes: int,
) -> Profile:
    """The profile of these files. `work` is a folder with room for 16 bytes a row.

    `ids` has the columns by which the view knew each file's events, if it had to know them.
    """
    numbers = {file: number for number, file in enumerate(files)}
    profile, surveys = Profile(notices=[*describe_tied(report.tied), *report.notices]), []
    with tempfile.TemporaryDirectory(prefix=".profile-", dir=work) as folder:

        def survey(file: str) -> _Survey | str:
            # A simulation is mounted as it is, and agents may be able to read what we cannot.
            try:
                if not (table := formats.open_table(file, files[file], sample.tree)):
                    return NO_TABLE
                spill = Path(folder, str(numbers[file]))
                known = _identity(table, sample, ids.get(file))
                return _survey(table, known, report.renumbered, spill, MAX_CELLS // len(files))
            except UsageError as error:
                return str(error)[:200].rstrip(".")
            except Exception as error:
                return f"reading it raised {type(error).__name__}"

        for file, found in parallel.each(survey, files, processes):
            if isinstance(found, str):
                if not (found == NO_TABLE and _add_histograms(profile, files[file])):
                    profile.unread[file] = found
                continue
            while found.columns:
                name = next(iter(found.columns))
                _merge(profile.columns, name, found.columns.pop(name), other_file=True)
            surveys.append(found)
        _count(profile, surveys)
    # The end of a range is often a known cut, and its scaled value would be the factor.
    scaled = {name.casefold() for name in report.scaled}
    for name, column in profile.columns.items():
        if name.casefold() in scaled:
            column.low, column.high, column.scaled = None, None, True
        if name in report.renumbered:
            column.low, column.high, column.renumbered = None, None, True
    return profile


def _count(profile: Profile, surveys: list[_Survey]) -> None:
    profile.files = len(surveys)
    profile.whole = all(survey.whole for survey in surveys)
    profile.rows = sum(survey.rows.count for survey in surveys)
    rows = count_repeats([survey.rows for survey in surveys])
    profile.repeated_rows = profile.rows - rows.distinct
    profile.rows_in_several_files = rows.in_several_files
    if numbered := [survey for survey in surveys if survey.events.count]:
        spills = [s.events for s in numbered if s.ids.keys() == numbered[0].ids.keys()]
        events = count_repeats(spills)
        profile.events = Events(
            columns=list(numbered[0].ids.values()),
            rows=sum(spill.count for spill in spills),
            count=events.distinct,
            with_several_rows=events.repeated,
            most_rows=events.most,
            in_several_files=events.in_several_files,
        )
