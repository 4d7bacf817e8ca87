import numpy as np
import pytest

from attobarn.analysis.note.render import RenderError, render
from attobarn.analysis.state.results import Outputs, Result

BINS = {"edges": [20, 32.5, 50], "axes": [{"label": "$p_T$", "unit": "GeV"}], "unit": "pb"}
PARTS = {"stat": [(3e3, 3e3), (3e-4, 3e-4)], "scale": [(4e3, 4e3), (0, 4e-4)]}
XS = Result(
    kind="measured",
    value=[2e5, 1e-3],
    components=PARTS,
    covariance=[[25e6, -1], [-1, 16e-8]],
    **BINS,
)
OUTPUTS = Outputs(
    results={
        "xs": XS,
        "theory": Result(kind="expected", value=[2.05e5, 1.4e-3], **BINS),
        "other": Result(kind="expected", value=[1, 2], **BINS | {"unit": "fb"}),
    }
)


def cells(text, outputs=OUTPUTS):
    header, _, *rows = render(text, outputs, {}).replace("\u2060", "").splitlines()
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in (header, *rows)]


def test_the_table_of_a_spectrum():
    assert cells("{{ xs }}") == [
        ["Bin", r"$p_T$ \[GeV\]", r"Value \[pb\]", r"Stat. \[%\]", r"Syst. \[%\]"],
        ["1", "20–32.5", r"$(2.00 \pm 0.05) \times 10^{5}$", "1.5", "2.0"],
        ["2", "32.5–50", r"$(1.00^{+0.50}_{-0.30}) \times 10^{-3}$", "30", "+40/−0"],
    ]
    assert cells("{{ xs.correlation }}")[1:] == [["1", "100", ""], ["2", "−50", "100"]]
    assert cells("{{ xs.components }}")[1] == ["1", "20–32.5", "1.5", "2.0"]


def test_a_value_is_not_rounded_beyond_its_statistical_uncertainty():
    parts = {"stat": [(0.6, 0.6), (0.006, 0.006)], "scale": [(13, 13), (0.5, 0.5)]}
    covariance = [[13**2 + 0.6**2, 0], [0, 0.5**2 + 0.006**2]]
    value = [130.44, 5.1234]
    xs = Result(kind="measured", value=value, components=parts, covariance=covariance, **BINS)
    values = [row[2] for row in cells("{{ xs }}", Outputs(results={"xs": xs}))[1:]]
    assert values == [r"$130.4 \pm 13.0$", r"$5.123 \pm 0.500$"]


def test_a_wide_matrix_goes_on_below_with_every_entry_once():
    axes = {"edges": [list(range(7)), list(range(6))], "axes": [{"label": "x"}, {"label": "y"}]}
    wide = Result(kind="measured", value=[1] * 30, covariance=(np.eye(30) + 1).tolist(), **axes)
    rows = cells("{{ wide.correlation }}", Outputs(results={"wide": wide}))
    assert {len(row) for row in rows} == {16}
    assert sum(row[1:].count("50") for row in rows) == 30 * 29 // 2
    assert cells("{{ wide }}", Outputs(results={"wide": wide}))[7][:3] == ["7", "1–2", "1–2"]


def test_its_parts_and_its_chi_square():
    text = "{{ xs.bins }} {{ xs[1].low }} {{ xs.edges[-1] | bare }} {{ xs.against.theory.chi2 }}"
    text += " {{ xs.against.theory.ndf }} {% if xs.against.theory.p < 0.14 %}low{% endif %}"
    assert render(text, OUTPUTS, {}) == "2 32.5\u00a0GeV 50 4.00 2 low"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("So {{ xs }}.", "is a table"),
        ("{{ xs.against }}", "name a spectrum"),
        ("{{ xs.against.theroy.p }}", "did you mean 'theory'"),
        ("{{ xs.against.other.p }}", "same edges and unit"),
        ("{{ theory.correlation }}", "no 'correlation'"),
        ("{{ xs[2] }}", "from 0 to 1"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(RenderError, match=cause):
        render(text, OUTPUTS, {})
