"""Event numbers that do not identify an event, beside honest ones that look like them."""

import numpy as np
import pytest
from support.views import build, read, write

from attobarn.analysis.data.formats import base
from attobarn.analysis.data.messages import Source
from attobarn.analysis.data.profile import describe
from attobarn.analysis.data.reading import identity
from attobarn.analysis.data.reading.bootstrap import write_replica
from attobarn.analysis.data.reading.events import sharing
from attobarn.errors import UsageError

pytestmark = pytest.mark.thorough

WINDOW = "120 < m < 130"
COUNT = np.arange(1, 301)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def save(folder, rng, tables, suffix=".parquet"):
    """A file for each table, with masses that differ on every row unless it has its own."""
    return [
        write(
            folder / f"part{index}{suffix}",
            {"m": rng.uniform(100, 150, len(next(iter(table.values()))))} | table,
        )
        for index, table in enumerate(tables)
    ]


def column(files, name, folder=None):
    return np.concatenate([read(folder / f.name if folder else f)[name] for f in files])


def sparse(rng, count):
    return np.sort(rng.choice(2 * 10**9, count, replace=False))


ROW_BY_ROW = {
    "ten files": lambda rng: [{"event": COUNT}] * 10,
    "one run": lambda rng: [{"run": COUNT * 0 + 1, "event": COUNT}] * 10,
    "skimmed": lambda rng: [{"event": np.sort(rng.choice(900, 300, False))} for _ in range(10)],
    "shuffled": lambda rng: [{"evt": rng.permutation(COUNT) * 10.0} for _ in range(10)],
    "text": lambda rng: [{"event_id": [f"evt_{n:06}" for n in COUNT]}] * 10,
    "timed": lambda rng: [{"event": COUNT, "time": COUNT * 0.025}] * 10,
    "in blocks": lambda rng: [{"event": COUNT, "block": COUNT // 5}] * 10,
    "joined": lambda rng: [{"event": np.tile(COUNT, 10)}],
    "joined twice": lambda rng: [{"event": np.tile(COUNT[:150], 10)}] * 2,
}
NO_NUMBERS = {
    "constant": lambda rng: [{"event": np.zeros(3000, int)}],
    "constant in runs": lambda rng: [{"run": np.repeat(COUNT, 10), "event": np.ones(3000, int)}],
    "a category": lambda rng: [{"event": rng.integers(0, 3, 3000)}],
}


def assert_each_row_is_an_event(folder, files, **settings):
    masses = column(files, "m")
    visible = masses[(masses <= 120) | (masses >= 130)]
    output, report = build(folder, files, blind=WINDOW, **settings)
    assert column(files, "m", output).tolist() == visible.tolist()
    events = report.profile.events
    assert (events.count if events else report.profile.rows) == len(visible)
    tenth = column(files, "m", build(folder, files, "partial", blind=WINDOW, **settings)[0])
    assert 0.08 < len(tenth) / len(masses) < 0.12
    return report


@pytest.mark.parametrize("kind", ROW_BY_ROW)
def test_numbers_that_start_anew_are_asked_about_and_cost_no_row(tmp_path, rng, monkeypatch, kind):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 1100)
    files = save(tmp_path, rng, ROW_BY_ROW[kind](rng))
    with pytest.raises(UsageError, match="if the numbers start anew") as refusal:
        build(tmp_path, files, blind=WINDOW)
    cure = str(refusal.value).partition("Write `event_id: [")[2].partition("]")[0].split(", ")
    report = assert_each_row_is_an_event(tmp_path, files, event_id=cure)
    assert report.notices[0] in describe({"data": report.profile})


@pytest.mark.parametrize("kind", NO_NUMBERS)
def test_numbers_that_do_not_identify_cost_no_row(tmp_path, rng, monkeypatch, kind):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 1100)
    report = assert_each_row_is_an_event(tmp_path, save(tmp_path, rng, NO_NUMBERS[kind](rng)))
    assert report.warnings and report.notices[0] in describe({"data": report.profile})


@pytest.mark.parametrize(
    ("tables", "event_id"),
    [
        ([{"run": np.repeat(np.arange(6), 500)}], ["run"]),
        ([{"run": np.repeat(COUNT, 10), "event": np.arange(3000)}], ["run"]),
        ([{"event": np.arange(1500)}] * 2, ["event", "restarting"]),
        ([{"event": np.tile(np.arange(1000), 3)}], ["event", "restarting"]),
        ([{"event": np.arange(2**25, 2**25 + 3000).astype(np.float32)}], ["each row"]),
    ],
)
def test_what_the_user_declares(tmp_path, rng, tables, event_id):
    assert_each_row_is_an_event(tmp_path, save(tmp_path, rng, tables), event_id=event_id)


def test_an_excerpt_serves_a_sample_that_is_larger(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(sharing, "ROWS", 500)
    files = save(tmp_path, rng, [{"event": COUNT}] * 10)
    with pytest.raises(UsageError, match="in several files"):
        build(tmp_path, files, blind=WINDOW)
    assert_each_row_is_an_event(tmp_path, files, event_id=["restarting"])


@pytest.mark.parametrize("suffix", [".csv", ".root"])
def test_restarted_events_have_one_number_in_every_view_and_replica(tmp_path, rng, suffix):
    masses = rng.uniform(100, 150, (6, 60))
    tables = [{"event": COUNT[:60].repeat(2).astype(np.int32), "m": m.repeat(2)} for m in masses]
    files = save(tmp_path, rng, tables, suffix)
    views = {
        view: build(tmp_path, files, view, blind=WINDOW, event_id=["restarting"])[0]
        for view in ("blinded", "partial", "full")
    }
    pairs = {
        view: set(zip(column(files, "event", at), column(files, "m", at), strict=True))
        for view, at in views.items()
    }
    assert len(pairs["full"]) == len(dict(pairs["full"])) == masses.size
    assert pairs["blinded"] == {pair for pair in pairs["full"] if not 120 < pair[1] < 130}
    assert set() < pairs["partial"] < pairs["full"]


def test_the_bootstrap_takes_rows_for_events_where_the_view_did(tmp_path, rng):
    (file,) = save(tmp_path, rng, [{"event": rng.integers(0, 3, 2000)}])
    for event_id in (None, ["each row"]):
        target = tmp_path / str(event_id) / file.name
        write_replica(Source(name=file.name, event_id=event_id), file, target, 1)
        made = read(target)
        assert len(set(made["m"])) == pytest.approx(2000 * (1 - np.exp(-1)), rel=0.05)
        assert set(made["event"]) == {0, 1, 2}


UNCLEAR = {
    "two files": ([{"event": COUNT}] * 2, None, "restarting"),
    "two stretches": ([{"event": np.tile(COUNT, 2)}], None, "far apart in a file"),
    "declared": ([{"event": COUNT}] * 10, ["event"], "in several files"),
    "declared in three": ([{"event": COUNT}] * 3, ["event"], "in several files"),
    "six objects": ([{"event": COUNT}] * 6, None, "in several files"),
    "other columns": ([{"event": COUNT}, {"event": COUNT, "q": COUNT % 2}], None, "several"),
    "shuffled": ([{"event": np.random.default_rng(2).permutation(COUNT.repeat(2))}], None, "apart"),
    "of two kinds": (
        [{"event": COUNT}] * 5 + [{"event": COUNT, "q": COUNT % 2}] * 5,
        None,
        "several",
    ),
    "one is a copy": (
        [{"event": COUNT}] * 6 + [{"event": COUNT, "m": 100 + COUNT * 7 % 50}] * 2,
        None,
        "several",
    ),
    "no run": ([{"run": COUNT * 0 + n, "event": COUNT} for n in (1, 2)], ["event"], "Add the run"),
    "float32": ([{"event": np.arange(10**9, 10**9 + 9000, 9).astype(np.float32)}], None, "rounded"),
    "six digits": (
        [{"event": [float(f"{n:g}") for n in range(10**7, 10**7 + 30000, 30)]}],
        None,
        "rounded",
    ),
    "placeholder": ([{"event": np.where(COUNT % 3, COUNT**3, -1)}], None, "far more rows"),
    "periods": ([{"event": COUNT[:30].repeat(40)}], None, "only a few values"),
    "a declared period": ([{"fill": COUNT[:4].repeat(99)}], ["fill"], "only a few values"),
    "in no order": ([{"event": np.random.default_rng(2).integers(0, 99, 900)}], None, "far apart"),
}


@pytest.mark.parametrize("kind", UNCLEAR)
def test_what_is_unclear_is_refused_and_the_cure_works(tmp_path, rng, kind):
    tables, event_id, cause = UNCLEAR[kind]
    files = save(tmp_path, rng, tables)
    with pytest.raises(UsageError, match=cause) as refusal:
        build(tmp_path, files, blind=WINDOW, event_id=event_id)
    cure = str(refusal.value).rpartition("Write `event_id: [")[2].partition("]")[0].split(", ")
    assert cure[-1] == "as given"
    build(tmp_path, files, "partial", blind=WINDOW, event_id=cure)


def overlapping(rng, numbers, smear):
    masses = rng.uniform(100, 150, len(numbers))
    chosen = (rng.random(len(numbers)) < 0.6 for _ in range(7))
    return [{"event": numbers[c], "m": rng.normal(masses[c], smear)} for c in chosen]


def leptons(rng):
    """Eight objects of each event in turn, which share only the event's missing energy."""
    return [{"event": np.tile(COUNT, 8), "met": np.tile(rng.exponential(30, 300), 8)}]


HONEST = {
    "muons": lambda rng: [{"event": COUNT.repeat(rng.integers(1, 4, 300))}],
    "shuffled muons": lambda rng: [{"event": rng.permutation(sparse(rng, 300).repeat(2))}],
    "tracks": lambda rng: [{"event": COUNT.repeat(30), "m": 100 + rng.exponential(4, 9000)}],
    "triggers": lambda rng: overlapping(rng, COUNT, 0),
    "reprocessed": lambda rng: overlapping(rng, COUNT, 2),
    "sparse objects": lambda rng: [{"event": sparse(rng, 300)}] * 7,
    "other columns": lambda rng: [
        {"event": COUNT, "met": (met := rng.exponential(30, 300))},
        {"event": COUNT, "met": met, "iso": rng.random(300)},
    ],
    "melted": leptons,
    "cut at random": lambda rng: [{"event": part} for part in np.split(COUNT.repeat(4)[1:-11], 12)],
    "sparse float32": lambda rng: [{"event": sparse(rng, 300).astype(np.float32).repeat(2)}],
    "counted by run": lambda rng: [{"run": COUNT * 0 + n, "event": COUNT} for n in range(7)],
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_events_stay_whole_and_keep_their_tenth(tmp_path, rng, kind):
    files = save(tmp_path, rng, HONEST[kind](rng))
    masses, numbers = column(files, "m"), column(files, "event").astype(np.uint64)
    events = identity.mix(numbers)
    if "run" in read(files[0]):
        events = identity.mix(events ^ column(files, "run").astype(np.uint64))
    visible = ~np.isin(events, events[(masses > 120) & (masses < 130)])
    output, report = build(tmp_path, files, blind=WINDOW)
    assert column(files, "m", output).tolist() == masses[visible].tolist()
    assert report.profile.events.count == len(set(events[visible]))
    tenth = build(tmp_path, files, "partial", blind=WINDOW)[0]
    assert column(files, "m", tenth).tolist() == masses[events < 0.1 * 2**64].tolist()


def test_objects_of_the_same_events_go_together_once_the_user_says_so(tmp_path, rng):
    files = save(tmp_path, rng, [{"event": COUNT}] * 6)
    output, _ = build(tmp_path, files, blind=WINDOW, event_id=["event", "as given"])
    shown = {tuple(read(output / file.name)["event"]) for file in files}
    masses = column(files, "m").reshape(6, -1)
    assert list(map(len, shown)) == [(abs(masses - 125) >= 5).all(axis=0).sum()]


def test_an_open_sample_is_asked_about_at_once_and_a_final_one_never(tmp_path, rng):
    files = save(tmp_path, rng, [{"event": COUNT}] * 2)
    with pytest.raises(UsageError, match="unclear"):
        build(tmp_path, files, blind="none")
    output, _ = build(tmp_path, files, blind=WINDOW, final=True)
    assert read(output / files[0].name)["event"] == read(output / files[1].name)["event"]


@pytest.mark.parametrize("name", ["entry", "ievt", "event_idx"])
def test_rarer_names_of_an_event_number(tmp_path, rng, name):
    files = save(tmp_path, rng, [{name: COUNT.repeat(2), "subentry": np.tile([0, 1], 300)}])
    shown = (abs(column(files, "m") - 125) >= 5).reshape(-1, 2).all(axis=1)
    profile = build(tmp_path, files, blind=WINDOW)[1].profile
    assert (profile.events.count, profile.rows) == (shown.sum(), 2 * shown.sum())


@pytest.mark.parametrize("place", ["m", "bin"])
def test_bins_are_not_taken_for_events(tmp_path, rng, place):
    edges, counts = np.arange(100.0, 150), rng.poisson(40, 50)
    axis = edges if place == "m" else [f"{low}-{low + 1}" for low in edges]
    file = write(tmp_path / "a.csv", {place: axis, "nEvents": counts})
    with pytest.raises(UsageError, match="look like bins"):
        build(tmp_path, file)
    build(tmp_path, file, event_id=["each row"])
    build(tmp_path, file, blind="none")
    build(tmp_path, write(file, {"m": rng.permutation(edges), "count": counts}))
    build(tmp_path, write(file, {"m": edges, "n_jets": counts}))


@pytest.mark.parametrize(
    ("pattern", "blind"),
    [
        ("cms_h4l/data/*", "121 < M < 130"),
        ("cms_zmumu/*.csv", "40 < pt1 < 41"),
        ("cms_zmumu_root/*.root", "90 < M < 91"),
        ("atlas_zz/skim.Data*.root", "40000 < met_et < 45000"),
    ],
)
def test_real_data_keep_their_numbers(open_data, tmp_path, pattern, blind):
    folder, _, name = pattern.rpartition("/")
    report = build(tmp_path, sorted(open_data(folder).glob(name)), blind=blind)[1]
    assert report.profile.events and not (report.warnings or report.notices or report.renumbered)


@pytest.mark.parametrize(
    ("tables", "event_id", "known_by"),
    [
        ([{"event": COUNT}], None, ""),
        ([{"q": COUNT % 2}], None, "content"),
        ([{"event": COUNT}] * 2, ["restarting"], "file"),
    ],
)
def test_a_view_says_what_else_chooses_its_tenth(tmp_path, rng, tables, event_id, known_by):
    files = save(tmp_path, rng, tables)
    _, report = build(tmp_path, files, "partial", blind=WINDOW, event_id=event_id)
    assert report.known_by == known_by
