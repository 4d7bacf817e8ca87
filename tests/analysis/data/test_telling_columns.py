"""Columns that spell an unscaled value, or hold another row's. All tables are simulated."""

import awkward as ak
import numpy as np
import pytest
from support.views import build, read, write

from attobarn.analysis.data.reading.events import borrowing, renumbering
from attobarn.errors import UsageError

WINDOW = "120 < m < 130"
N = 600


def shifted(values, by=1):
    return np.append(np.full(by, np.nan), values[:-by])


def shown(folder, columns, name="a.csv", view="blinded", **settings):
    output, report = build(folder, write(folder / name, columns), view, **settings)
    return list(read(output / name)), " ".join(report.notices)


@pytest.mark.parametrize("view", ["blinded", "partial"])
def test_text_that_spells_an_unscaled_value_is_left_out(tmp_path, view):
    rng = np.random.default_rng(1)
    m = rng.lognormal(4.8, 0.2, N).round(3)
    honest = {
        "m": m,
        "type": rng.choice(["GG", "GT", "2e2mu", "4mu"], N),
        "era": rng.choice(["Run2012B", "Run2012C", "13.6TeV_v1.2"], N),
        "name": [f"evt_{n:06}" for n in rng.choice(10**6, N, replace=False)],
        "when": [f"day 3 12:00:{s:06.3f}" for s in rng.uniform(0, 60, N)],
    }
    telling = {
        "comma": [f"m={x}".replace(".", ",") for x in m],
        "label": [f"cand_m{x}" for x in m],
        "listed": [str([float(x), 38.2]) for x in m],
        "plot": [f"m{x}.png".replace(".", "p", 1) for x in m],
        "remark": [f"look at {x}" if n % 200 == 0 else "fine" for n, x in enumerate(m)],
        "unit": [f"{x} GeV" for x in m],
        "whole": [f"cand_{1000 * x:.0f}" for x in m],
    }
    blind = {"scale": ["m"], "within": 0.02}
    names, told = shown(tmp_path, honest | telling, view=view, blind=blind)
    assert names == list(honest), told
    assert f"only the full view has them: `{'`, `'.join(telling)}`." in told


def test_a_statistic_of_a_scaled_column_is_left_out(tmp_path):
    rng = np.random.default_rng(7)
    m, run = rng.normal(91, 3, N), rng.integers(3, size=N)
    honest = {"m": m, "period": run, "field": np.array([3.8, 3.7, 3.81])[run]}
    telling = {
        "mean": np.array([m[run == n].mean() for n in range(3)])[run],
        "median": np.full(N, np.median(m)),
        "width": np.full(N, m.std()),
    }
    assert shown(tmp_path, honest | telling, blind={"scale": ["m"], "within": 0.02})[0] == [*honest]


@pytest.mark.parametrize(("name", "view"), [("a.csv", "blinded"), ("a.root", "partial")])
def test_values_of_other_rows_are_left_out(tmp_path, name, view):
    rng = np.random.default_rng(2)
    m, other = rng.uniform(100, 150, (2, N)).round(3)
    bins = (m // 3).astype(int)
    honest = {"m": m, "copy": m, "mev": 1000 * m, "other": other, "fit": rng.normal(m, 1)}
    honest |= {"distance": m - 125, "centred": other - other.mean()}
    telling = {
        "before": shifted(m),
        "drawn": rng.choice(m, N).astype(np.float32),
        "far": shifted(m, 50),
        "in_bin": np.bincount(bins)[bins],
        "mixed": rng.permutation(m),
        "next": np.roll(m, -1),
        "rolling": (m + shifted(m) + shifted(m, 2)) / 3,
        "rough": (1000 * shifted(m, 2)).round(-2),
        "standard": ((m - m.mean()) / m.std()).round(5),
        "step": m - shifted(m),
    }
    inside = (m > 120) & (m < 130)
    counting = {"sum": np.cumsum(m), "alike": np.where(inside, inside.sum(), N - inside.sum())}
    names, told = shown(tmp_path, honest | telling | counting, name, view, blind=WINDOW)
    assert names == list(honest), told
    assert all(name in told for name in telling | counting) and "tell of other rows" in told


def test_a_defined_quantity_and_a_coarse_one_from_other_rows(tmp_path):
    rng = np.random.default_rng(3)
    a, b = rng.uniform(50, 75, (2, N)).round(1)
    columns = {"a": a, "b": b, "mixed_a": rng.permutation(a), "mixed_m": rng.permutation(a * b)}
    assert shown(tmp_path, columns, blind="3600 < m < 3900", define={"m": "a * b"})[0] == ["a", "b"]


def test_lists_from_other_events_are_left_out(tmp_path):
    rng = np.random.default_rng(6)
    pt = [list(rng.gamma(9, 4, n)) for n in rng.integers(1, 4, N)]
    columns = {"pt": pt, "lead": list(map(max, pt)), "mixed": [pt[n] for n in rng.permutation(N)]}
    assert shown(tmp_path, columns, "a.parquet", blind="any(pt > 60)")[0] == ["pt", "lead"]


@pytest.mark.parametrize("grid", [0.1, 0.00731])
@pytest.mark.parametrize("order", ["none", "pt1", "pt2", "pairs"])
def test_honest_neighbours_stay(tmp_path, grid, order):
    rng = np.random.default_rng(4)
    pt = np.sort(rng.gamma(9, 4, (2, 3000)) * rng.uniform(0.7, 1.4, 3000), axis=0) // grid * grid
    columns = {"event": rng.choice(10**9, 3000, replace=False), "pt1": pt[1], "pt2": pt[0]}
    columns |= {"ht": pt.sum(axis=0), "copy": pt[1], "jets": rng.poisson(pt[1] / 10)}
    if order == "pairs":  # Each muon is the tag in one row of its event, and the probe in the next.
        columns = {name: values.repeat(2) for name, values in columns.items()}
        columns |= {"pt1": pt.T.ravel(), "pt2": pt[::-1].T.ravel()}
    elif order != "none":
        rows = np.argsort(columns[order])
        columns = {name: values[rows] for name, values in columns.items()}
    assert "other rows" not in shown(tmp_path, columns, "a.parquet", blind="60 < pt1 < 70")[1]


def test_rounded_values_that_meet_by_chance_are_not_borrowed():
    rng = np.random.default_rng(5)
    for _ in range(100):
        size = int(10 ** rng.uniform(1, 3.3))
        source, *others = map(ak.Array, rng.gamma(9, 4, (6, size)).round(rng.integers(0, 5)))
        columns = dict(zip("abcde", others, strict=True))
        assert not borrowing.of_other_rows(columns, [source], np.arange(size, dtype=np.uint64))


def of_others(m):
    bins = (m // 5).astype(int)
    return {
        "before": shifted(m, 3),
        "centred": (m - m.mean()).round(4),
        "from_median": m - np.median(m),
        "jump": abs(m - shifted(m)),
        "mean": np.full(len(m), m.mean()),
        "relative": m / m.mean(),
        "rolling": ((m + shifted(m) + shifted(m, 2)) / 3).round(3),
        "step": m - shifted(m),
    }, np.bincount(bins)[bins]


@pytest.mark.parametrize(("size", "part"), [(14, 14), (40, 40), (3000, 500)])
def test_few_rows_or_a_part_of_the_sample_show_it_too(size, part):
    rng = np.random.default_rng(8)
    m = rng.uniform(100, 150, size).round(3)
    telling, counts = of_others(m)
    telling |= {"in_bin": counts} if size > 14 else {}
    honest = {"mev": 1000 * m, "z": m - 91.1876, "log": np.log(m), "calibrated": 1.00237 * m}
    honest |= {"bin": m // 5, "lumi": np.full(size, 139.0), "pt": m * rng.beta(8, 2, size) / 2}
    honest |= {"sf": np.array([0.97, 0.985, 1.01, 0.99, 1.02])[(m // 10 - 10).astype(int)]}
    columns = {name: ak.Array(values[:part]) for name, values in (honest | telling).items()}
    events = np.arange(part, dtype=np.uint64)
    with np.errstate(all="ignore"):
        assert borrowing.of_other_rows(columns, [ak.Array(m[:part])], events) == set(telling)


def test_each_file_is_judged_or_the_note_says_how_many(tmp_path, monkeypatch):
    m, other = np.random.default_rng(9).uniform(100, 150, (2, N)).round(3)
    parts = {"a.csv": (m[:400], other[:400]), "b.csv": (m[400:], shifted(m[400:]))}
    files = [write(tmp_path / name, {"m": m, "x": x}) for name, (m, x) in parts.items()]
    assert list(read(build(tmp_path, files, blind=WINDOW)[0] / "a.csv")) == ["m"]
    monkeypatch.setattr(renumbering, "MOST_COLUMNS", 2)
    assert "of 1 of the 2 files" in build(tmp_path, files, blind=WINDOW)[1].notices[0]


def test_a_column_is_judged_where_it_begins(tmp_path):
    m, other = np.random.default_rng(10).uniform(100, 150, (2, 3000)).round(3)
    columns = {"late": other, "step": m - shifted(m)}
    columns = {name: np.where(np.arange(3000) < 2500, np.nan, v) for name, v in columns.items()}
    assert shown(tmp_path, {"m": m} | columns, "a.parquet", blind=WINDOW)[0] == ["m", "late"]


def test_the_note_names_what_is_too_short_to_be_tested(tmp_path):
    m, other = np.random.default_rng(11).lognormal(4.8, 0.2, (2, 40))
    told = shown(tmp_path, {"m": m, "iso": other}, blind={"scale": ["m"], "within": 0.02})[1]
    assert "follow from the scaled ones: `iso`." in told


def muons(size, seed):
    rng = np.random.default_rng(seed)
    m = 70 + rng.exponential(40, size)
    return {"m": m, "pt": m * rng.beta(8, 2, size) / 2, "eta": rng.uniform(-2.4, 2.4, size)}


@pytest.mark.parametrize(
    ("order", "size", "where", "blind"),
    [
        ("eta pt m", 2, "after", WINDOW),
        ("pt m eta", 40, "within", WINDOW),
        ("eta pt m", 900, "after", {"scale": ["m"], "within": 0.02}),
        ("pt eta m", 200, "apart", WINDOW),
    ],
)
def test_columns_that_have_changed_places_are_refused(tmp_path, order, size, where, blind):
    first, more, last = muons(300, 1), muons(size, 2), muons(300 * (where == "within"), 3)
    more = {name: more[other] for name, other in zip(first, order.split(), strict=True)}
    joined = {name: np.concatenate([each[name] for each in (first, more, last)]) for name in first}
    tables = [first, more] if where == "apart" else [joined]
    files = [write(tmp_path / f"{n}.csv", table) for n, table in enumerate(tables)]
    place = "between 0.csv and 1.csv" if where == "apart" else r"0.csv: at about row (29|30)\d"
    with pytest.raises(UsageError, match=rf"{place}, the columns 'm' and .* changed places"):
        build(tmp_path, files, blind=blind)


def test_sorted_rows_and_other_channels_have_not_changed_places(tmp_path):
    table = muons(N, 4)
    table = {name: values[np.argsort(table["m"])] for name, values in table.items()}
    blank = np.full(N, -999.0)
    tables = {"mu.csv": table | {"m_ee": blank}, "e.csv": table | {"m": blank, "m_ee": table["m"]}}
    files = [write(tmp_path / name, columns) for name, columns in tables.items()]
    assert build(tmp_path, files, blind=f"{WINDOW} or 120 < m_ee < 130")[1].profile.rows > N
