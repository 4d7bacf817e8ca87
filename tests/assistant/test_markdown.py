"""No character of a model's formula may vanish from the screen."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.terminal import drawn

from attobarn.assistant.markdown import Markdown
from attobarn.assistant.steps import Step

FORMULAS = [
    "139*1000*0.5",
    "x**2 + y**2",
    "x **2 + y** 2",
    "f(*a, **b) * g(**c)",
    "Z/γ* → ll and K*0, D**",
    "_a_ + __init__ + m_T_2",
    "~5% to ~~7~~",
    "<N> &lt; &mu; <pT>",
    r"\{a\} \\ \(x\) \_ \*",
    "M[i](x) ![a](b)",
    "[1]: 5",
    "> 5 GeV",
    "# of events",
    "- 3.2",
    "+ 0.4",
    "7) 1\n7) 2",
    "a\n---\nb\n===",
    "***",
    "Global`x + Local`y",
    "    4*x*y",
]
TABLE = "| Cut | Events |\n|---|--:|\n| {} | 1200 |\n| last | 7 |"


def squeezed(text):
    return re.sub(r"\s", "", text)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_shown_as_it_was_written(formula):
    assert drawn(Markdown(formula)) == f"{formula}\n"
    assert formula in drawn(Step(text=formula).drawn())


@pytest.mark.parametrize("cut", ["|eta| < 2.4", r"\|eta\| < 2.4", "`|eta| < 2.4`"])
def test_a_cell_keeps_its_bars(cut):
    rows = [
        re.split(r"  +", line.strip()) for line in drawn(Markdown(TABLE.format(cut))).split("\n")
    ]
    assert (rows[0], rows[2]) == (["Cut", "Events"], ["|eta| < 2.4", "1200"])


@pytest.mark.parametrize("table", [TABLE.format("a | b"), "|Cut|N|\n|-|-|\n||eta|<2.4|5|"])
def test_a_table_whose_cells_are_in_doubt_is_shown_as_it_was_written(table):
    assert drawn(Markdown(table)) == f"{table}\n"


def test_marks_around_words_become_styles():
    text = "**Yield:** 5, the **Z mass** is **91.2 GeV**. Run `a*b`.\n```python\nx = 2**3\n```\nend"
    lines = [line.rstrip() for line in drawn(Markdown(text)).splitlines()]
    assert lines == ["Yield: 5, the Z mass is 91.2 GeV. Run a*b.", "x = 2**3", "end"]


OPERATORS = ["*", "**", " * ", " ** ", "_", "__", "^", "~", " ~", "<", " > ", " | ", "|", "&", "\\"]
BRACKETS = ["|{}|", "({})", "[{}]", "[{}](x)", "<{}>", "{}*", "${}$", "-{}", r"\{{{}\}}", "{}!"]
formulas = st.recursive(
    st.sampled_from(["139", "0.5", "eta", "p_T", "γ", "1e-3", "mu;"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map("".join)
        | st.builds(str.format, st.sampled_from(BRACKETS), inner)
    ),
    max_leaves=8,
)
PLACES = ["{}", "So {} holds.", "## {}", "- {}", "1. {}", "> {}", "**{}**", "`{}`", "```\n{}\n```"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(formulas, st.sampled_from([*PLACES, "```py\n{}", TABLE]), st.integers(8, 120))
def test_any_formula_is_whole_in_any_place_at_any_width(formula, place, width):
    shown = squeezed(drawn(Markdown(place.format(formula)), width))
    if place == TABLE:
        assert "1200" in shown
        shown = shown.replace("1200", "")  # It stands beside the first line of a wrapped cell.
        formula = formula.replace("\\|", "|") if "─" in shown else formula
    assert squeezed(formula) in shown
