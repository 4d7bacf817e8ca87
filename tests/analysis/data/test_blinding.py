import numpy as np
import pytest
from support.views import SUFFIXES, build, read, view_of, write

from attobarn.analysis.data.formats import base, text
from attobarn.analysis.data.reading import identity
from attobarn.errors import UsageError

NAN = float("nan")
FLAT = {"Run": [1] * 5, "Event": [1, 2, 3, -4, 5], "M": [90, 125, NAN, 140, 121.0]}
JAGGED = {"event": [0, 1, 2, 3], "pt": [[], [50.0], [10.0, 30.0], [5.0, 6.0, 7.0]]}
WINDOW = "121 < M < 130"
every_format = pytest.mark.parametrize("suffix", SUFFIXES)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(base, "MAX_CHUNK_ROWS", 150)
    monkeypatch.setattr(identity.HashSet, "BITS", 8)
    monkeypatch.setattr(text, "BLOCK_BYTES", 2000)


@every_format
@pytest.mark.parametrize(
    ("settings", "events"),
    [
        ({"blind": WINDOW}, [1, -4, 5]),
        ({"blind": "not (m <= 121 or m >= 130)"}, [1, -4, 5]),
        ({"blind": "(d < 4) & ~(M > 130)", "define": {"d": "np.abs(M - 125)"}}, [1, -4, 5]),
        ({"blind": "sqrt(M - 100) > 6"}, [2, 5]),
        ({"blind": "where(Event < 0, 2 * pi, 0) > 6"}, [1, 2, 3, 5]),
        ({"blind": WINDOW, "columns": ["event"]}, [1, -4, 5]),
        ({"blind": WINDOW, "preselect": "M > 100"}, [-4, 5]),
        ({}, []),
    ],
)
def test_blinded_view(tmp_path, suffix, settings, events):
    view = view_of(tmp_path, write(tmp_path / f"a{suffix}", FLAT), **settings)
    assert view["Event"] == events
    assert list(view) == (["Event"] if "columns" in settings else list(FLAT))


@pytest.mark.thorough
@pytest.mark.parametrize("suffix", [".root", ".parquet"])
@pytest.mark.parametrize(
    ("blind", "events"),
    [
        ("any(pt > 20)", [0, 3]),
        ("all(pt > 8)", [3]),
        ("sum(pt[pt < 20]) > 15", [0, 1, 2]),
        ("count(pt > 5.5) == 2", [0, 1]),
        ("pt[1] > 20", [3]),
        ("pt[-1] > 40", [2, 3]),
        ("count(pt) > 1 and pt[1] > 20", [0, 1, 3]),
        ("max(pt) > 40", [2, 3]),
    ],
)
def test_jagged_regions(tmp_path, suffix, blind, events):
    view = view_of(tmp_path, write(tmp_path / f"a{suffix}", JAGGED), blind=blind)
    assert view["event"] == events
    assert view["pt"] == [JAGGED["pt"][event] for event in events]


def test_missing_values_hide(tmp_path):
    columns = {"event": [0, 1, 2, 3], "pt": [None, [None], [NAN, 1.0], [1.0]]}
    file = write(tmp_path / "a.parquet", {**columns, "tag": ["a", None, "b", "b"]})
    assert view_of(tmp_path, file, blind="any(pt > 5)")["event"] == [3]
    assert view_of(tmp_path, file, blind="tag == 'a'")["event"] == [2, 3]


def test_unsigned_columns_do_not_wrap(tmp_path):
    file = write(tmp_path / "a.root", {"event": [0, 1], "n": np.array([1, 9], dtype=np.uint8)})
    assert view_of(tmp_path, file, blind="n - 2 < 0")["event"] == [1]


@pytest.mark.parametrize(
    ("blind", "message"),
    [
        ("pts[0] > 1", "did you mean 'pt'"),
        ("event + 1", "not true or false"),
        ("pt > 1", "any"),
        ("any(event > 1)", "needs a list"),
        ("event == 'a'", "number with text"),
        ("1 < 2", "uses no column"),
    ],
)
def test_unusable_regions(tmp_path, blind, message):
    with pytest.raises(UsageError, match=message):
        build(tmp_path, write(tmp_path / "a.parquet", JAGGED), blind=blind)


def test_a_function_as_the_region(tmp_path):
    (tmp_path / "region.py").write_text(
        "def hide(events): return (events['M'] > 121) & (events.M < 130)\n"
        "def number(events): return events.M\n"
        "def broken(events): return 1 / 0\n"
    )
    file = write(tmp_path / "a.csv", FLAT)
    assert view_of(tmp_path, file, blind="region.py:hide")["Event"] == [1, -4, 5]
    for name, message in {"number": "one True", "broken": "ZeroDiv", "hid": "'hide'"}.items():
        with pytest.raises(UsageError, match=message):
            build(tmp_path, file, blind=f"region.py:{name}")


def test_an_event_is_hidden_across_chunks_files_and_formats(tmp_path, small_chunks):
    rng = np.random.default_rng(2)
    events, mass = rng.integers(-400, 400, (4, 500)), rng.uniform(70, 180, (4, 500))
    files = [
        write(tmp_path / f"a{suffix}", {"EventNumber": events[i], "M": mass[i]})
        for i, suffix in enumerate(SUFFIXES)
    ]
    hidden = events[(mass > 121) & (mass < 130)]
    output, _ = build(tmp_path, files, blind=WINDOW, event_id=["as given"])
    for file, numbers, masses in zip(files, events, mass, strict=True):
        assert read(output / file.name)["M"] == masses[~np.isin(numbers, hidden)].tolist()


@pytest.mark.thorough
@pytest.mark.parametrize("column", ["evt", "x"])
def test_the_tenth_ignores_order_and_format(tmp_path, small_chunks, column):
    rng = np.random.default_rng(3)
    chosen = []
    for suffix in SUFFIXES:
        numbers = rng.permutation(np.arange(-1500, 1500))
        file = write(tmp_path / f"a{suffix}", {column: numbers, "M": numbers / 10})
        output, report = build(tmp_path, file, "partial", blind="M > 0")
        chosen.append(set(read(output / file.name)["M"]))
        assert bool(report.warnings) == (column == "x")
    assert all(tenth == chosen[0] for tenth in chosen)
    assert 250 < len(chosen[0]) < 350 and min(chosen[0]) < 0 < max(chosen[0])


def test_an_overflowed_event_number_is_the_same_event(tmp_path):
    file = write(tmp_path / "a.csv", {"event": [-1, 2**32 - 1, 7], "M": [125, 90, 90]})
    assert view_of(tmp_path, file, blind=WINDOW)["event"] == [7]
