"""Drawn tables: a view is refused with its cause, or keeps every promise of blinding."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import Phase, event, given, settings
from hypothesis import strategies as st
from support.views import build, read, write

from attobarn.analysis.data.profile import describe
from attobarn.errors import UsageError

pytestmark = pytest.mark.thorough

SIDEBAND = 700
HONEST = ["sparse", "counter", "by run", "text", "stride"]
RESTARTING = ["in each file", "in stretches"]
NOT_NUMBERED = ["constant", "few values", "none", "run alone"]


@dataclass(frozen=True)
class Table:
    seed: int
    numbering: str
    most_rows: int
    files: int
    overlap: bool
    shuffled: bool
    row_counter: str | None
    unit: float
    unit_forgotten: bool
    placeholder: float
    suffixes: list[str]

    @property
    def blind(self):
        unit = 1 if self.unit_forgotten else self.unit
        return f"{120 * unit:g} < m < {130 * unit:g}"


@st.composite
def tables(draw):
    numbering = draw(st.sampled_from([*HONEST, *RESTARTING, *NOT_NUMBERED]))
    honest = numbering in HONEST
    return Table(
        seed=draw(st.integers(0, 999)),
        numbering=numbering,
        # With no number, nothing could tell that two rows are one event.
        most_rows=1 if numbering in NOT_NUMBERED else draw(st.sampled_from([1, 3])),
        files=draw(st.sampled_from([1, 2, 7])),
        overlap=honest and draw(st.booleans()),
        shuffled=numbering not in RESTARTING and draw(st.booleans()),
        row_counter=draw(st.sampled_from([None, "entry", "index"])),
        unit=draw(st.sampled_from([1.0, 1000.0])),
        unit_forgotten=draw(st.sampled_from([False, False, False, True])),
        placeholder=draw(st.sampled_from([-999.0, 0.0, float("inf")])),
        suffixes=draw(
            st.lists(st.sampled_from([".csv", ".parquet", ".root"]), min_size=1, max_size=2)
        ),
    )


def events(table, count, *, hidden):
    """The rows of some events. `when` orders the events, and `tag` says whose a row is."""
    rng = np.random.default_rng([table.seed, count])
    of = np.arange(count).repeat(rng.integers(1, table.most_rows + 1, count))
    masses = rng.uniform(100, 140, len(of))
    masses[masses > 120] += 10
    if hidden:
        masses[np.append(True, np.diff(of) > 0)] = rng.uniform(121, 129, count)
    when = rng.random(count)[of]
    return {
        "when": when,
        "order": rng.random(len(of)) if table.shuffled else when,
        "file": (when * table.files).astype(int),
        "twice": (rng.random(count) < 0.3)[of] & table.overlap,
        "sparse": rng.choice(2 * 10**9, count, replace=False)[of],
        "m": masses * table.unit,
        "jet_pt": np.where(
            rng.random(len(of)) < 0.4, table.placeholder, 20 + rng.exponential(30, len(of))
        ),
        "tag": (rng.random(count) + hidden)[of],
    }


def numbers(table, rows):
    """The identifying columns, as a program that saw the hidden events too would write them."""
    rank = np.unique(rows["when"], return_inverse=True)[1]

    def within(groups):
        return rank + 1 - np.array([rank[groups == group].min() for group in groups])

    run = (rows["when"] * 8).astype(int)
    return {
        "sparse": lambda: {"event": rows["sparse"]},
        "counter": lambda: {"event": rank + 1},
        "by run": lambda: {"run": run, "event": within(run)},
        "text": lambda: {"event": np.array([f"evt_{n:06}" for n in rank])},
        "stride": lambda: {"event": 5e5 + 10.0 * rank},
        "in each file": lambda: {"event": within(rows["file"])},
        "in stretches": lambda: {"event": within((rows["when"] * 14).astype(int))},
        "constant": lambda: {"event": rank * 0},
        "few values": lambda: {"event": rows["sparse"] % 3},
        "none": dict,
        "run alone": lambda: {"run": run},
    }[table.numbering]()


def save(folder, table, hidden):
    parts = events(table, SIDEBAND, hidden=False), events(table, hidden, hidden=True)
    rows = {name: np.append(parts[0][name], parts[1][name]) for name in parts[0]}
    columns = numbers(table, rows) | {name: rows[name] for name in ("m", "jet_pt", "tag")}
    order, files = np.argsort(rows["order"], kind="stable"), []
    for index in range(table.files):
        held = (rows["file"] == index) | (rows["twice"] & (rows["file"] == index + 1))
        taken = order[held[order]]
        content = {name: values[taken] for name, values in columns.items()}
        if table.row_counter:
            content[table.row_counter] = np.arange(len(taken))
        suffix = table.suffixes[index % len(table.suffixes)]
        files.append(write(folder / f"part{index}{suffix}", content))
    return files


def joined(paths):
    files = [read(path) for path in paths]
    return {name: np.concatenate([file[name] for file in files]) for name in files[0]}


def view(folder, table, files, which, event_id):
    event_id = event_id or (["run"] if table.numbering == "run alone" else None)
    output, report = build(folder, files, which, blind=table.blind, event_id=event_id)
    return joined(output / file.name for file in files), report


def assert_no_gaps_to_count(values):
    found = np.unique([int(str(value).removeprefix("evt_").removesuffix(".0")) for value in values])
    assert np.unique(np.diff(found), return_counts=True)[1].max() <= 0.1 * len(found)
    assert found.max() > 10**8


@settings(max_examples=20, derandomize=True, deadline=None, phases=[Phase.generate])
@given(tables())
def test_a_view_keeps_its_promises_or_is_refused(tmp_path_factory, table):
    told, cure = [], None
    for hidden in (15, 200):
        folder = tmp_path_factory.mktemp("table")
        files = save(folder, table, hidden)
        raw = joined(files)
        try:
            try:
                blinded, report = view(folder, table, files, "blinded", cure)
            except UsageError as error:
                if cure or "restarting]" not in str(error):
                    raise
                # Unrelated rows may as well be several objects of the same events.
                assert table.numbering in RESTARTING
                cure = ["event", "restarting"]
                blinded, report = view(folder, table, files, "blinded", cure)
        except UsageError as error:
            assert table.unit_forgotten and table.unit != 1 and "unit" in str(error)
            event("refused")
            return
        assert blinded["m"].tolist() == raw["m"][raw["tag"] < 1].tolist()
        counted = report.profile.events
        assert (counted.count if counted else report.profile.rows) == SIDEBAND
        for name in report.renumbered:
            assert_no_gaps_to_count(blinded[name])
        same = {name: v.tolist() for name, v in blinded.items() if name not in report.renumbered}
        told.append((describe({"data": report.profile}), report.warnings, same))
    assert told[0] == told[1]

    tenth, _ = view(folder, table, files, "partial", cure)
    assert 0.06 < len(set(tenth["tag"])) / (SIDEBAND + hidden) < 0.14
    assert tenth["m"].tolist() == raw["m"][np.isin(raw["tag"], tenth["tag"])].tolist()
    for name in report.renumbered:
        assert_no_gaps_to_count(tenth[name])
        shared = np.isin(blinded["tag"], tenth["tag"])
        assert tenth[name][tenth["tag"] < 1].tolist() == blinded[name][shared].tolist()
