"""Any table that code can record makes a submission that HEPData's validator accepts."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.export import hepdata_problems
from support.scripted import png

from attobarn.analysis.export import hepdata
from attobarn.analysis.state.results import Likelihood, Outputs, Result, Table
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


def table(folder, number):
    return yaml.safe_load((folder / f"table_{number}.yaml").read_text())


def submitted(sheets, folder, keywords=None):
    hepdata.write_sheets(sheets := list(sheets), {"comment": "A test."}, folder, keywords)
    assert hepdata_problems(folder) == []
    for number in range(len(sheets)):
        names = [v["header"]["name"] for side in table(folder, number + 1).values() for v in side]
        assert len(names) == len(set(names))
    return table(folder, 1)


@pytest.mark.thorough
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(tables(), min_size=1, max_size=3))
def test_any_table(tmp_path_factory, drawn):
    sheets = (hepdata.table_sheet("n" * 70, each, "A caption.") for each in drawn)
    submitted(sheets, tmp_path_factory.mktemp("hepdata"))


def test_the_validator_can_refuse(tmp_path):
    column = {"header": {"name": "n"}, "values": [{"value": 1, "errors": [{"symerror": 0}]}]}
    hepdata.write_sheets([hepdata.Sheet("a", "b", [], [column])], {"comment": "c"}, tmp_path)
    assert "Uncertainties should not all be zero" in " ".join(hepdata_problems(tmp_path))


def test_bins_units_and_empty_bins(tmp_path):
    rows = [["0.5-2", {"value": 12.3456, "uncertainty": 1.234}], ["2 - 4", None]]
    yields = Table(columns=["Mass [GeV]", "Events"], rows=rows)
    made = submitted([hepdata.table_sheet("yields", yields, "Yields.")], tmp_path)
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
    file.write_text(json.dumps(workspace | {"measurements": [{"config": {"poi": "mu"}}]}))
    bins = {"peak": {"label": "$m$", "unit": "GeV", "edges": [110, 120, 140]}}
    record = Likelihood(file="", data="observed", bins=bins)
    made = submitted(hepdata.yield_sheets("fit", file, record), tmp_path / "out")
    columns = {c["header"]["name"]: c["values"][0]["value"] for c in made["dependent_variables"]}
    assert columns == {"Data (observed)": 3, "signal": 1.5}
    assert made["independent_variables"][0]["values"][1] == {"low": 120, "high": 140}
    file.write_text("[]")
    with pytest.raises(UsageError, match="not a pyhf workspace"):
        list(hepdata.yield_sheets("fit", file, record))


def spectrum(edges, value, **fields):
    axes = [{"label": "$p_T$", "unit": "GeV"}, {"label": "$|y|$"}][: len(edges)]
    return Result(kind="measured", value=value, edges=edges, axes=axes, unit="pb/GeV", **fields)


def test_a_spectrum_with_its_edges_components_covariance_keywords_and_figure(tmp_path):
    parts = {"stat": [(3, 3), (0.3, 0.3)], "jes": [(4, 4), (0.3, 0.5)]}
    whole = [[25, 1.600000001], [1.600000001, 0.25]]
    own = spectrum([[97, 114, 133]], [50, 5], components=parts, covariance=whole)
    sheets = list(hepdata.result_sheets(Outputs(results={"xs": own}), [], "{{ xs.correlation }}"))
    for name in ("xs", "control"):
        (tmp_path / f"{name}.png").write_bytes(png(40, 30))
    hepdata.add_figures(sheets, {"xs": "The result.", "control": "For <b> jets."}, tmp_path)
    keywords = hepdata.parse_keywords(["cmenergies=8000", "reactions=P P --> JET X"])
    made = submitted(sheets, folder := tmp_path / "out", keywords)
    first, second = {"low": 97, "high": 114}, {"low": 114, "high": 133}
    assert made["independent_variables"][0]["values"] == [first, second]
    assert made["dependent_variables"][0]["values"][1]["errors"] == [
        {"symerror": 0.3, "label": "stat"},
        {"asymerror": {"minus": -0.3, "plus": 0.5}, "label": "jes"},
    ]
    (row, column), (entries,) = table(folder, 2).values()
    assert (row["values"][1], column["values"][1]) == (first, second)
    assert [each["value"] for each in entries["values"]] == [*whole[0], *whole[1]]
    assert table(folder, 3)["dependent_variables"][0]["values"][0] == {"value": 9}
    _, result, _, _, figure = yaml.safe_load_all((folder / "submission.yaml").read_text())
    assert {each["name"]: each["values"] for each in result["keywords"]} == {
        "phrases": ["Cross Section"],
        "cmenergies": [8000],
        "reactions": ["P P --> JET X"],
    }
    assert result["additional_resources"][0]["location"] == "figure_xs.png"
    assert figure["description"] == "For &lt;b&gt; jets."


def test_two_dimensions_and_a_matrix_too_large_for_a_table(tmp_path):
    own = spectrum([[*range(41)], [0, 0.5, 1]], [*range(80)], uncertainty=[2] * 80)
    made = submitted(hepdata.result_sheets(Outputs(results={"xs": own}), ["xs"], ""), tmp_path)
    momentum, rapidity = (each["values"][3] for each in made["independent_variables"])
    assert (momentum, rapidity) == ({"low": 1, "high": 2}, {"low": 0.5, "high": 1})
    rows = (tmp_path / "xs_covariance.csv").read_text().splitlines()
    assert [float(row.split(",")[at]) for at, row in enumerate(rows)] == [4] * 80


@pytest.mark.parametrize(
    "given", ["energy=8000", "cmenergies=8 TeV", "phrases", "phrases=" + "a" * 129]
)
def test_a_keyword_that_hepdata_would_refuse(given):
    with pytest.raises(UsageError):
        hepdata.parse_keywords([given])
