"""Counters, whose range and gaps would tell how many events are hidden."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from support.views import SUFFIXES, build, read, write

from attobarn.analysis.data.formats import base, open_table
from attobarn.analysis.data.formats.root import tables
from attobarn.analysis.data.profile import describe
from attobarn.analysis.data.reading.events import counters, shuffling, sums
from attobarn.errors import UsageError

WINDOW = "120 < m < 130"
N = 1000
ROWS = np.arange(N)
RNG = np.random.default_rng(1)
MASSES = RNG.uniform(100, 150, N)
VISIBLE = (MASSES <= 120) | (MASSES >= 130)
SPARSE = np.sort(RNG.choice(2 * 10**9, N, replace=False))
LENGTHS = RNG.multinomial(N - 480, np.full(40, 1 / 40)) + 12
RUNS, IN_RUN = np.arange(40).repeat(LENGTHS), np.concatenate([np.arange(n) for n in LENGTHS])


def digits(values):
    return np.array([int(v.split("_")[1]) if isinstance(v, str) else int(v) for v in values])


def assert_uncountable(numbers):
    """Neither neighbours in the file nor neighbours in value are a fixed step apart."""
    assert len(set(numbers)) == 1 + np.count_nonzero(np.diff(numbers))
    for steps in (np.diff(numbers), np.diff(np.sort(numbers))):
        assert np.unique(steps, return_counts=True)[1].max() < 0.05 * len(numbers)
    assert 0.4 < (np.diff(numbers) > 0).mean() < 0.6
    assert 0.4 < (np.diff(numbers) % 2).mean() < 0.6


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_events_numbered_one_to_a_thousand(tmp_path, suffix):
    file = write(tmp_path / f"a{suffix}", {"event": ROWS + 1, "m": MASSES})
    output, report = build(tmp_path, file, blind=WINDOW)
    told, view = describe({"data": report.profile}), read(output / file.name)
    assert "- `event`: int, renumbered\n" in told and "hold other numbers in event." in told
    assert f"are {VISIBLE.sum()} events" in told and view["m"] == MASSES[VISIBLE].tolist()
    assert_uncountable(view["event"])

    tenth = read(build(tmp_path, file, "partial", blind=WINDOW)[0] / file.name)
    assert max(tenth["event"]) > 10**9
    blinded = dict(zip(view["event"], view["m"], strict=True))
    for event, mass in zip(tenth["event"], tenth["m"], strict=True):
        assert blinded.get(event) == (None if 120 < mass < 130 else mass)
    assert not build(tmp_path, file, "full", blind=WINDOW)[1].renumbered


COUNTERS = {
    "entry": {"event": SPARSE, "entry": ROWS},
    "no event number": {"Unnamed: 0": ROWS},
    "beside a constant": {"event": ROWS * 0, "entry": ROWS},
    "offset and stride": {"index": 7_000_003 + 25 * ROWS},
    "downwards": {"left": N - ROWS},
    "shuffled": {"event": SPARSE, "row": RNG.permutation(N)},
    "floats": {"id": ROWS.astype(np.float32)},
    "nanoseconds": {"clock": 1_700_000_000 * 10**9 + ROWS * 10**9},
    "by run": {"run": RUNS, "event": IN_RUN + 1},
    "by run, unnamed": {"run": RUNS, "event": SPARSE, "n": IN_RUN},
    "in blocks": {"event": RUNS * 10**6 + IN_RUN},
    "joined and shuffled": {"index": RNG.permutation(ROWS % 250)},
    "nearly whole": {"event": np.sort(RNG.choice(1100, N, replace=False))},
    "text": {"name": [f"evt_{n:06}" for n in ROWS]},
    "text as the number": {"event": [f"evt_{n}_v2" for n in RNG.permutation(N)]},
}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", COUNTERS)
def test_a_counter_in_any_disguise(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 400)
    *others, name = columns = COUNTERS[kind]
    file = write(tmp_path / "a.parquet", {**columns, "m": MASSES})
    output, report = build(tmp_path, file, blind=WINDOW)
    assert report.renumbered == [name] and report.profile.columns[name].low is None
    assert pq.read_schema(output / file.name) == pq.read_schema(file)
    view = read(output / file.name)
    assert_uncountable(digits(view[name]))
    for other in (*others, "m"):
        assert view[other] == np.array(read(file)[other])[VISIBLE].tolist()


def test_a_clock_and_a_counter_in_a_list_are_left_out(tmp_path):
    clocks = {
        "clock": (ROWS * 0.025).astype(np.float32),
        "date": np.datetime64("2024-01-01T00:00:00", "ms") + 1000 * ROWS,
        "hit": [[2 * n, 2 * n + 1] for n in range(N)],
        "owner": [[n] * 9 for n in range(N)],
    }
    others = {
        "m": MASSES,
        "sorted": np.sort(MASSES).round(1),
        "arrival": np.datetime64("2024-01-01T00:00:00", "ms") + SPARSE,
        "waveform": [list(np.arange(200) * 0.5)] * N,
    }
    pq.write_table(pa.table(clocks | others), file := tmp_path / "a.parquet")
    for view in ("blinded", "partial"):
        output, report = build(tmp_path, file, view, blind=WINDOW)
        assert pq.read_schema(output / file.name).names == list(others)
        assert "lack clock, date, hit, owner," in report.notices[0]
    tree = write(tmp_path / "a.root", {"m": MASSES, "clock": clocks["clock"], "hit": clocks["hit"]})
    shown = read(build(tmp_path, tree, blind=WINDOW)[0] / tree.name)
    assert shown["m"] == MASSES[VISIBLE].tolist() and not {"clock", "hit"} & shown.keys()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".root"])
def test_a_column_that_states_the_total_is_left_out(tmp_path, suffix):
    files = []
    for name, part in (("a", slice(300)), ("b", slice(300, N))):
        size = len(ROWS[part])
        columns = {"event": SPARSE[part], "m": MASSES[part], "year": np.full(size, 2012)}
        columns |= {"pdg": np.where(np.arange(size) < 211, 211, 321), "lumi_w": np.full(size, 0.01)}
        columns |= {"all": np.full(size, N), "here": np.full(size, size)}
        columns |= {"w": np.full(size, 1 / size, np.float32)}
        columns |= {"merged": np.where(np.arange(size) < 90, 90, size - 90)}
        files.append(write(tmp_path / f"{name}{suffix}", columns))
    for view in ("blinded", "partial"):
        output, report = build(tmp_path, files, view, blind=WINDOW)
        assert list(read(output / files[0].name)) == ["event", "m", "year", "pdg", "lumi_w"]
        assert "lack all, here, merged, w, whose values" in report.notices[0]


def test_so_is_a_count_in_a_text_or_under_its_own_name(tmp_path):
    columns = {"event": SPARSE, "m": MASSES, "n_sr_run": np.full(N, 7), "nlep": np.full(N, 4)}
    columns |= {"label": [f"cand {n + 1} of {N}" for n in range(N)], "fill": ["12/345"] * N}
    file = write(tmp_path / "a.parquet", columns | {"nEventsWindow": np.full(N, 192.0)})
    assert list(read(build(tmp_path, file, blind=WINDOW)[0] / file.name)) == [
        *("event", "m", "nlep", "fill")
    ]


def test_so_is_the_total_of_events_that_have_several_rows(tmp_path):
    columns = {"event": SPARSE.repeat(2), "m": MASSES.repeat(2), "n": np.full(2 * N, N)}
    file = write(tmp_path / "a.parquet", columns | {"width": np.full(2 * N, 0.001, np.float32)})
    shown = read(build(tmp_path, file, blind=WINDOW)[0] / file.name)
    assert list(shown) == ["event", "m", "width"]


def test_shuffled_clocks_and_counters_in_records_are_left_out(tmp_path):
    order = np.random.default_rng(2).permutation(6 * N)
    clocks = {
        "clock": (order * 0.025).astype(np.float32),
        "date": np.datetime64("2024-01-01T00:00:00", "ms") + 1000 * order,
        "info": [{"entry": n, "x": 0.5} for n in range(6 * N)],
        "owner": [[{"entry": n}] * 2 for n in order],
    }
    angles = np.random.default_rng(3).uniform(-3, 3, 6 * N)
    others = {"m": np.tile(MASSES, 6), "phi": angles, "coarse": angles.round(3)}
    table, files = pa.table(clocks | others), [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for start, file in enumerate(files):
        pq.write_table(table.slice(start * 3 * N, 3 * N), file)
    output, report = build(tmp_path, files, blind=WINDOW)
    assert pq.read_schema(output / "b.parquet").names == list(others)
    assert "lack clock, date, info, owner," in report.notices[0]


@pytest.mark.parametrize("shuffled", [False, True])
def test_running_sums_and_counters_in_texts_are_left_out(tmp_path, shuffled):
    rng = np.random.default_rng(5)
    jets, energy = rng.poisson(1.5, N), rng.exponential(20, N)
    running = {
        "deposit": np.cumsum(energy).astype(np.float32),
        "first_jet": np.cumsum(jets) - jets,
        "hits": np.cumsum(rng.poisson(30, N)),
        "live": np.cumsum(rng.normal(1, 0.2, N)),
        "tags": [[f"evt_{n}_v2"] * 2 for n in ROWS],
        "where": [{"key": f"row {n}"} for n in ROWS],
    }
    others = {
        "m": MASSES,
        "energy": energy.astype(np.float32),
        "jet_pt": [list(rng.uniform(20, 90, n)) for n in jets],
        "arrival": np.cumsum(rng.exponential(50, N)).astype(int),
        "adc": rng.integers(0, 4096, N),
        "paths": [[f"HLT_Mu{n}_v3"] for n in rng.integers(5, 50, N)],
    }
    table = pa.table(running | others).take(rng.permutation(N) if shuffled else ROWS)
    pq.write_table(table, file := tmp_path / "a.parquet")
    output, report = build(tmp_path, file, blind=WINDOW)
    assert pq.read_schema(output / file.name).names == list(others)
    assert f"lack {', '.join(running)}, whose steps" in report.notices[0]


def test_turns_sums_and_a_multiple_of_the_total_among_events_of_two_rows(tmp_path):
    rows = np.arange(2 * 503)
    columns = {"event": SPARSE[rows // 2], "m": MASSES[rows // 2], "charge": rows % 2}
    columns |= {"energy": np.full(len(rows), 13000), "bytes": np.full(len(rows), 48 * len(rows))}
    columns |= {"fold": rows // 2 % 5, "use": np.where(rows // 2 % 4, "train", "test")}
    columns["hits"] = np.cumsum(np.random.default_rng(7).poisson(30, 503)).repeat(2)
    shown = read(build(tmp_path, write(tmp_path / "a.csv", columns), blind=WINDOW)[0] / "a.csv")
    assert list(shown) == ["event", "m", "charge", "energy"]


def test_random_values_are_not_taken_for_a_running_sum():
    rng = np.random.default_rng(6)
    for _ in range(600):
        size, digits = rng.integers(10, 2048), rng.integers(0, 6)
        values = rng.choice([rng.uniform, rng.normal, rng.gamma])(3, 100, size).round(digits)
        if rng.random() < 0.5:  # As NanoAOD stores them.
            (fraction, power), bits = np.frexp(values), 2 ** rng.integers(6, 12)
            values = np.ldexp(np.rint(fraction * bits) / bits, power)
        values = np.sort(values) if rng.random() < 0.5 else values
        flat = counters.changes(values.astype(rng.choice(["f4", "f8"])))
        assert not (sums.is_regular(flat) or sums.is_regular(np.sort(flat)))


def test_a_branch_that_cannot_be_read_is_left_out_if_it_could_count(tmp_path, monkeypatch):
    readable = tables.of_branch
    monkeypatch.setattr(tables, "of_branch", lambda b: readable(b) if b.key == "m" else [])
    unread = {"id": ROWS, "time": ROWS * 0.5, "flag": ROWS % 2, "in_run": ROWS % 40}
    unread["size"] = np.random.default_rng(2).poisson(20, N)
    file = write(tmp_path / "a.root", {"m": MASSES, **unread})
    output, report = build(tmp_path, file, blind=WINDOW)
    assert list(read(output / file.name)) == ["m", "flag", "size"]
    assert "lack id, in_run, time, which only ROOT can read" in report.notices[0]
    output, report = build(tmp_path, file, blind=WINDOW, columns=["*", "time"])
    assert list(read(output / file.name)) == ["m", "time", "flag", "size"]
    assert "vouched that time," in report.notices[1]


def test_the_tenth_follows_its_key(tmp_path):
    file = write(tmp_path / "a.csv", {"event": ROWS, "m": MASSES})
    views = (build(tmp_path, file, "partial", blind=WINDOW, tenth_key=k)[0] for k in (0, 1, 2, 2))
    *tenths, again = (set(read(view / "a.csv")["m"]) for view in views)
    assert again == tenths[2] and all(70 < len(each) < 130 for each in tenths)
    assert len(set.union(*tenths)) > 0.8 * sum(map(len, tenths))


def test_a_counter_in_each_file_has_no_common_range(tmp_path):
    parts = np.split(ROWS, 4)
    tables = [{"event": SPARSE[p], "entry": np.arange(250), "m": MASSES[p]} for p in parts]
    files = [write(tmp_path / f"a{end}", t) for end, t in zip(SUFFIXES, tables, strict=True)]
    output, _ = build(tmp_path, files, blind=WINDOW)
    assert_uncountable([n for file in files for n in read(output / file.name)["entry"]])


@pytest.mark.parametrize("name", ["event", "collision"])
def test_the_rows_of_an_event_still_share_their_number(tmp_path, name):
    rows = ROWS.repeat(RNG.integers(1, 4, N))
    files = [
        write(tmp_path / f"a{suffix}", {name: rows.astype(kind), "m": MASSES[rows]})
        for suffix, kind in {".root": np.int32, ".csv": np.int64, ".parquet": np.float64}.items()
    ]
    output, _ = build(tmp_path, files, blind=WINDOW, final=True)  # Else copies are refused.
    first, *others = (read(output / file.name) for file in files)
    assert all(other == first for other in others)
    assert len(set(zip(first[name], first["m"], strict=True))) == VISIBLE.sum()
    assert_uncountable(list(dict.fromkeys(first[name])))
    with uproot.open(output / "a.root") as made:
        assert made["events"][name].typename == "int32_t"


def test_a_named_pandas_index_and_gaps_in_a_counter(tmp_path):
    index = pa.array(ROWS, mask=ROWS % 97 == 0)
    metadata = {"pandas": '{"index_columns": [{"kind": "range", "stop": 1000}]}'}
    pq.write_table(pa.table({"m": MASSES, "row": index}, metadata=metadata), tmp_path / "a.parquet")
    write(tmp_path / "a.csv", {"m": MASSES, "row": index})
    for name in ("a.parquet", "a.csv"):
        made = build(tmp_path, tmp_path / name, blind=WINDOW)[0] / name
        rows = read(made)["row"]
        assert [n is None for n in rows] == (ROWS % 97 == 0)[VISIBLE].tolist()
        assert_uncountable([n for n in rows if n is not None])
        assert b"index_columns" not in made.read_bytes()


def test_a_column_with_no_name_is_kept_unless_it_is_an_index_or_empty(tmp_path):
    (file := tmp_path / "a.csv").write_text(",m,,q,\n0,101,0.5,1,\n1,125,0.7,1,\n2,140,0.9,-1,\n")
    output, _ = build(tmp_path, file, blind=WINDOW)
    assert (output / file.name).read_text() == "m,Unnamed: 2,q\n101,0.5,1\n140,0.9,-1\n"
    file.write_text(",,m\n0,0.51,101\n1,0.73,125\n2,0.19,140\n")
    assert open_table(file.name, file, None).columns == ["Unnamed: 1", "m"]
    file.write_text("m,\n" + "101.123456789,\n" * 80_000 + "102,7\n")
    with pytest.raises(UsageError, match="column 2 has no name and begins empty"):
        list(open_table(file.name, file, None).chunks(["m"]))


def test_what_only_resembles_a_counter_stays(tmp_path):
    tracks = RNG.integers(20, 40, 60)
    events = np.arange(60).repeat(tracks)
    columns = {
        "run": events // 2,
        "lumi": events,
        "event": SPARSE[events],
        "track": np.concatenate([np.arange(n) for n in tracks]),
        "second": np.sort(RNG.integers(0, 50, 60))[events],
        "adc": RNG.integers(0, 1500, len(events)),
        "hits": RNG.poisson(30, len(events)),
        "layer": np.arange(len(events)) % 4,
        "path": [f"HLT_Mu{n}_v{n % 3}" for n in RNG.integers(5, 50, len(events))],
        "m": MASSES[events],
    }
    assert not build(tmp_path, write(tmp_path / "a.root", columns), blind=WINDOW)[1].renumbered
    ordered = write(tmp_path / "a.csv", {"adc": np.sort(RNG.integers(0, 400, N)), "m": MASSES})
    assert not build(tmp_path, ordered, blind=WINDOW)[1].renumbered
    scan = write(tmp_path / "b.csv", {"m": np.arange(50, 250), "event": SPARSE[:200]})
    assert not build(tmp_path, scan, blind=WINDOW)[1].renumbered


def test_cuts_read_the_stored_numbers_and_an_open_sample_keeps_them(tmp_path):
    file = write(tmp_path / "a.csv", {"event": ROWS, "m": MASSES})
    view = read(build(tmp_path, file, blind=WINDOW, preselect="event < 500")[0] / "a.csv")
    assert view["m"] == MASSES[VISIBLE & (ROWS < 500)].tolist()
    assert not build(tmp_path, file, "partial", blind="none")[1].renumbered


def test_a_counter_does_not_count_the_rows_that_a_secret_factor_moved_out(tmp_path):
    file = write(tmp_path / "a.csv", {"event": ROWS, "m": MASSES})
    scale = {"scale": ["m"], "within": 0.02}
    assert_uncountable(read(build(tmp_path, file, blind=scale)[0] / "a.csv")["event"])


def test_the_numbers_follow_the_secret(tmp_path):
    file = write(tmp_path / "a.csv", {"event": ROWS, "m": MASSES})
    one, two = (
        read(build(tmp_path, file, blind=WINDOW, number_key=k)[0] / "a.csv") for k in (1, 2)
    )
    assert not set(one["event"]) & set(two["event"])


@pytest.mark.parametrize("bits", [7, 8, 15])
def test_a_shuffle_loses_no_number(bits):
    numbers = np.arange(2**bits)
    mixed = shuffling.shuffled(numbers, np.full(len(numbers), 5, np.uint64), bits)
    assert sorted(mixed) == numbers.tolist() != mixed.tolist()


def test_a_type_with_no_room_for_distinct_numbers_is_refused(tmp_path):
    tables = ({"event": np.arange(100, dtype=np.int8), "m": m} for m in np.split(MASSES, 10))
    files = [write(tmp_path / f"{n}.parquet", table) for n, table in enumerate(tables)]
    with pytest.raises(UsageError, match="64-bit"):
        build(tmp_path, files, blind=WINDOW, event_id=["restarting"])
