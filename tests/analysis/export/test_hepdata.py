"""Any table that code can record makes a submission that HEPData's validator accepts."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.export import hepdata_problems

from attobarn.analysis.export import hepdata
from attobarn.analysis.state.results import Outputs, Result, Table
from attobarn.errors import UsageError

numbers = st.floats(-1e250, 1e250) | st.integers(-(10**20), 10**20)
texts = st.text(max_size=8) | st.sampled_from(["1-2", "3 - 3", "1e5", ".inf", "nan", "m [GeV]"])
cells = st.fixed_dictionaries({"value": numbers, "uncertainty": st.floats(0, 1e250)})
entries = st.one_of(numbers, texts, cells, st.none())


@st.composite
def tables(draw):
    columns = draw(st.lists(texts, min_size=1, max_size=3))
    row = st.lists(entries, min_size=len(columns), max_size=len(columns))
    return Table(columns=columns, rows=draw(st.lists(row, min_size=1, max_size=3)))


def submitted(sheets, folder):
    hepdata.write_sheets(list(sheets), {"comment": "A test."}, folder)
    assert hepdata_problems(folder) == []
    return yaml.safe_load((folder / "table_1.yaml").read_text())


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(tables(), min_size=1, max_size=3))
def test_any_table(tmp_path_factory, drawn):
    sheets = (hepdata.table_sheet("n" * 70, table, "A caption.") for table in drawn)
    submitted(sheets, tmp_path_factory.mktemp("hepdata"))


def test_the_validator_can_refuse(tmp_path):
    column = {"header": {"name": "n"}, "values": [{"value": 1, "errors": [{"symerror": 0}]}]}
    hepdata.write_sheets([hepdata.Sheet("a", "b", [], [column])], {"comment": "c"}, tmp_path)
    assert "Uncertainties should not all be zero" in " ".join(hepdata_problems(tmp_path))


def test_bins_units_and_empty_bins(tmp_path):
    rows = [["0.5-2", {"value": 12.3456, "uncertainty": 1.234}], ["2 - 4", None]]
    table = Table(columns=["Mass [GeV]", "Events"], rows=rows)
    made = submitted([hepdata.table_sheet("yields", table, "Yields.")], tmp_path)
    assert made["independent_variables"] == [
        {
            "header": {"name": "Mass", "units": "GeV"},
            "values": [{"low": 0.5, "high": 2}, {"low": 2, "high": 4}],
        }
    ]
    first = {"value": 12.35, "errors": [{"symerror": 1.23}]}
    assert made["dependent_variables"][0]["values"] == [first, {"value": "-"}]


def test_components_asymmetric_uncertainties_and_a_limits_band(tmp_path):
    results = {
        "mu": Result(kind="measured", value=0.891, components={"stat": (0.3, 0.4), "syst": 0.1}),
        "limit": Result(kind="limit", value=3, cl=0.95, band=[1, 1.5, 2, 3, 4.5], unit="fb"),
    }
    sheets = hepdata.result_sheets(Outputs(results=results), ["mu", "limit"], "")
    mu, limit, expected = submitted(sheets, tmp_path)["dependent_variables"]
    assert mu["values"][0]["errors"] == [
        {"asymerror": {"minus": -0.3, "plus": 0.4}, "label": "stat"},
        {"symerror": 0.1, "label": "syst"},
    ]
    assert (limit["values"], limit["qualifiers"][1]["value"]) == ([{"value": 3}], "95%")
    assert expected["values"][0]["errors"][1]["asymerror"] == {"minus": -1, "plus": 2.5}


def test_a_workspace_gives_a_table_for_each_channel(tmp_path):
    channel = {"name": "peak", "samples": [{"name": "signal", "data": [1.5, 0]}]}
    workspace = {"channels": [channel], "observations": [{"name": "peak", "data": [3, 0]}]}
    file = tmp_path / "workspace.json"
    file.write_text(json.dumps(workspace))
    made = submitted(hepdata.yield_sheets("fit", file, "observed"), tmp_path / "out")
    columns = {c["header"]["name"]: c["values"][0]["value"] for c in made["dependent_variables"]}
    assert columns == {"Data (observed)": 3, "signal": 1.5}
    file.write_text("[]")
    with pytest.raises(UsageError, match="not a pyhf workspace"):
        list(hepdata.yield_sheets("fit", file, "observed"))
