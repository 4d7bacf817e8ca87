"""An expression means what it reads as, or is refused."""

import awkward as ak
import numpy as np
import pytest
import uproot
from support.views import view_of, write

from attobarn.errors import UsageError

FLAT = {
    "event": [11, 25, 32, 47],
    "M": [90, 125, 126, 140],
    "nj": [0, 1, 0, 2],
    "flags": [4, 6, 1, 0],
    "trig": [True, False, True, False],
}
JETS = [[], [{"pt": 50.0}], [{"pt": 10.0}, {"pt": 30.0}], [{"pt": 5.0}]]


@pytest.mark.parametrize("setting", ["blind", "preselect"])
@pytest.mark.parametrize(
    "text",
    [
        "121 < M < 130 & nj > 0",
        "121 < M < 130 & trig",
        "121 < M < 130 & (nj > 0)",
        "121 < M < 130 | nj == 2",
        "trig & 121 < M < 130",
        "(M > 121) & nj > 0",
        "(M > 121) & (nj) == (2)",
        "M > 121 & (nj > 0)",
        "(M > 121 & trig)",
        "trig & flags & 4 != 0",
        "not trig & (M > 121)",
        "trig and (M > 121) | (nj > 0)",
    ],
)
def test_a_grouping_that_misleads(tmp_path, setting, text):
    with pytest.raises(UsageError, match=r"tighter.*parentheses"):
        view_of(tmp_path, write(tmp_path / "a.parquet", FLAT), **{"blind": "none", setting: text})


@pytest.mark.parametrize("text", ["~M > 130", "M ^ 2 > 9", "nj == 1 or 2", "trig and nj"])
def test_logic_on_numbers(tmp_path, text):
    with pytest.raises(UsageError, match=r"not true or false|not a power"):
        view_of(tmp_path, write(tmp_path / "a.parquet", FLAT), blind=text)


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("flags & 4 != 0", [11, 25]),
        ("0 != 4 & flags and M > 100", [25]),
        ("( flags & 4 ) != 0", [11, 25]),
        ("(flags | nj) == 2", [47]),
        ("0 < (flags & 6) < 5", [11]),
        ("(121 < M < 130) & (nj > 0)", [25]),
        ("not (trig | (nj > 1))", [25]),
        ("M > 100 and (trig | (nj > 1))", [32, 47]),
    ],
)
def test_a_grouping_that_is_plain(tmp_path, text, events):
    file = write(tmp_path / "a.parquet", FLAT)
    assert view_of(tmp_path, file, blind="none", preselect=text)["event"] == events


@pytest.fixture(params=["a.root", "a.parquet"])
def records(request, tmp_path):
    columns = {
        "event": np.array(FLAT["event"]),
        "Jet": ak.Array(JETS),
        "MET": ak.zip({"pt": np.array([20.0, 30.0, 40.0, 60.0])}),
    }
    if (path := tmp_path / request.param).suffix == ".root":
        with uproot.recreate(path) as file:
            file.mkrntuple("events", columns)
    else:
        ak.to_parquet(ak.zip(columns, depth_limit=1), path, extensionarray=False)
    return path


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({"blind": "any(Jet.pt > 20)"}, [0, 3]),
        ({"blind": "any(jet['PT'] > 40)", "preselect": "MET.pt > 25"}, [2, 3]),
        ({"blind": "ht > 45", "define": {"ht": "sum(Jet.pt)"}}, [0, 2, 3]),
        ({"blind": "count(Jet.pt) > 1"}, [0, 1, 3]),
    ],
)
def test_fields_of_records(tmp_path, records, settings, rows):
    assert view_of(tmp_path, records, **settings)["Jet"] == [JETS[row] for row in rows]


def test_a_field_that_is_not_there(tmp_path, records):
    with pytest.raises(UsageError, match=r"no (field '|column 'Jet\.)ptt'.*pt"):
        view_of(tmp_path, records, blind="any(Jet.ptt > 20)")
    with pytest.raises(UsageError, match=r"(Name a field, as in `count\(|did you mean .)Jet.pt"):
        view_of(tmp_path, records, blind="count(Jet) > 1")
