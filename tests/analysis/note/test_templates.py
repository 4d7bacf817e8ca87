"""Rendering a template, and the checks on it."""

import json
import random
import subprocess

import pytest

from attobarn.analysis.note.lint import check_prose, citation_keys, missing_sections
from attobarn.analysis.note.render import RenderError, labels, render
from attobarn.analysis.note.values import quoted
from attobarn.analysis.state.phases import KINDS
from attobarn.analysis.state.results import Outputs, Result, Table

OUTPUTS = Outputs(
    results={
        "mass": {
            "kind": "measured",
            "value": 91.0432,
            "unit": "GeV",
            "components": {"stat": 0.03, "scale": 0.04, "tiny one": 0.0002},
        },
        "mu": {"kind": "measured", "value": 0.9, "components": {"stat": (0.4, 0.5), "lumi": 0.1}},
        "z": {"kind": "statistic", "value": 2.9996, "unit": "sigma"},
        "p": {"kind": "statistic", "value": 2.8665e-7},
        "n": {"kind": "count", "value": 12},
        "lumi": {"kind": "input", "value": 11.6, "unit": "fb^-1", "source": "CMS"},
        "eff": {"kind": "expected", "value": 0.4567, "uncertainty": 0.012},
        "yields": {"kind": "expected", "value": [1.234, 56.78], "uncertainty": [0.5, 4]},
        "limit": {"kind": "limit", "value": 1.5, "cl": 0.95, "band": [0.5, 0.8, 1.234, 2, 3]},
        "test": {"kind": "closure", "value": 1.02, "uncertainty": 0.05, "truth": 1},
    },
    tables={
        "cutflow": {
            "columns": ["Cut", "Events"],
            "rows": [
                ["a|b *c* $|\\eta|$", 10583],
                ["fit", {"value": 3.14159, "uncertainty": 0.5}],
                ["weighted", 12.3456789],
                ["none", None],
            ],
        },
        "scan": {
            "columns": ["Mass", r"$\tau_{h}$ share", "Best"],
            "rows": [[1400, 0.12345678, "a_b"], [1600, 0.5, "c"], [1600, 0.25, "c"]],
            "precision": {r"$\tau_{h}$ share": 3},
        },
    },
    figures=["peak"],
)
EARLIER = {"p4a": Outputs(results={"old": {"kind": "count", "value": 7}}, tables=OUTPUTS.tables)}


def check(template):
    return check_prose(template, OUTPUTS, EARLIER, citations={"cowan2011"})


@pytest.mark.parametrize(
    ("template", "printed"),
    [
        ("{{ mass }}", "91.04 ± 0.05 GeV"),
        ("{{ mass.value }}, {{mass.uncertainty}}", "91.04 GeV, 0.05 GeV"),
        ("{{ mass.components['tiny one'] | bare }}", r"$2.0 \times 10^{-4}$"),
        ("{{ mass | split }}", "91.04 ± 0.03 (stat) ± 0.04 (syst) GeV"),
        ("{{ mass.value | digits(2) }}; {{ mass | digits(2) | bare }}", "91 GeV; 91.043 ± 0.050"),
        ("{{ mass }} GeV and {{ z }}$\\sigma$", "91.04 ± 0.05 GeV and 3.00$\\sigma$"),
        ("{{ mu }}, {{ mu.up }}", "$0.9^{+0.5}_{-0.4}$, 0.5"),
        ("{{ mu.components.stat }}", "${}^{+0.5}_{-0.4}$"),
        ("{{ mu | split }}", r"$0.9^{+0.5}_{-0.4}\,\text{(stat)} \pm 0.1\,\text{(syst)}$"),
        ("{{ eff | percent }}", "(45.7 ± 1.2)%"),
        ("{{ yields[0] }}; {{ yields[-1].value }}; {{ yields.value }}", "1.2 ± 0.5; 57; 1.2, 57"),
        ("{{ limit.band[2] }} at {{ limit.cl }}; {{ test.truth }}", "1.23 at 95%; 1.00"),
        ("{{ p4a.old }}", "7"),
        ('{{ cutflow["fit"]["Events"] }}; {{ cutflow.fit.Events.uncertainty }}', "3.1 ± 0.5; 0.5"),
        ("{{ cutflow[0][1] }}, {{ p4a.cutflow[-2, 'Events'] | digits(4) }}", "10583, 12.35"),
        (r'{{ cutflow["a|b *c* $|\eta|$"].Events }}', "10583"),
        (r'{{ scan["1400"]["$\tau_{h}$ share"] | percent }}', "12.3%"),
        (r'{% if scan[0, "$\\tau_{h}$ share"] > 0.1234 %}{{ scan[1][1] }}{% endif %}', "0.500"),
        ('{% if scan[0].Best == "a_b" %}{{ scan[0].Best }}{% endif %}', r"a\_b"),
        ("{% if cutflow['none'][1] is defined %}{{ cutflow['none'][1] }}{% endif %}", ""),
        ("$m = {{ mass }}$", r"$m = {91.04 \pm 0.05\ \text{GeV}}$"),
        ("$${{ lumi }}$$", r"$${11.6\ \text{fb}^{-1}}$$"),
        (r"$\frac{{{ n }}}{b} x^{{ n }} {{\rm a}}$", r"$\frac{{12}}{b} x^{12} {{\rm a}}$"),
        (r"$\text{of {{ n }} in all}$", r"$\text{of }{12}\text{ in all}$"),
        ("$ n = ${{ n }}", "$n = {}$\u206012"),
        ("`{{ p }}`", "`2.9 × 10^-7`"),
        ("{% if z > 3 %}a{% elif 2 < z <= 3 and not n == 1 %}b{% else %}c{% endif %}", "b"),
        ("{% if (mu - 1) | abs < 2 * mu.uncertainty %}agrees{% endif %}", "agrees"),
        ("{% if new is defined and new > 1 %}{{ new }}{% else %}none{% endif %}", "none"),
        ("{% if p3.x is not defined %}none{% else %}{{ p3.x.value }}{% endif %}", "none"),
        ("a\n  {% if n %}\nb\n{% endif %}\nc {%- if n -%} d{% endif %}", "a\nb\ncd"),
        ("{% if n %}$a${% else %}$b${% endif %} {% if n %}3{% else %}4{% endif %}", "$a$ 3"),
    ],
)
def test_render(template, printed):
    assert render(template, OUTPUTS, EARLIER).replace("\u00a0", " ") == printed
    assert check(template) == []


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ mas }}", "did you mean 'mass'?"),
        ("{{ old }}", "did you mean 'p4a.old'?"),
        ("{{ mass.valu }}", "did you mean 'value'?"),
        ("{{ mass.__class__ }}", "there is no"),
        ("{{ yields[2] }}", "from 0 to 1"),
        ('{{ cutflow["Fit"][1] }}', r'one of "a|b *c* $|\eta|$", "fit", "weighted", "none"'),
        ("{{ cutflow.fit.events }}", 'no column "events". Give an index from 0 to 1, or one of'),
        ("{{ scan[1400][1] }}", 'from 0 to 2, or one of "1400"'),
        ('{% if scan["1600"][1] > 0 %}{% endif %}', "Give an index: 1, 2"),
        ("{{ cutflow.fit }}", "name a column too"),
        ("{{ cutflow[3][1] }}", "is empty"),
        ("{{ scan[0].Best | percent }}", "only numbers"),
        ('{% if n == "a" %}{% endif %}', "compared with a word"),
        ('{% if view == "ful" %}{% endif %}', "did you mean 'full'?"),
        ('{% if n %}{% elif view in ["full", "10"] %}{% endif %}', "no view '10'"),
        ('{% if view == "full" %}91 GeV{% endif %}', "typed number"),
        ('{% if view == "partial" and not n %}{{ mas }}{% endif %}', "did you mean 'mass'?"),
        ('{% if view == "full" or not n %}![A.](figures/b.png){% endif %}', "made no figure"),
        ("{{ 91.2 }}", "no literal or arithmetic"),
        ("{{ 'x' }}", "no literal or arithmetic"),
        ("{{ mass * 2 }}", "no literal or arithmetic"),
        ("{{ mass | round(2) }}", "the filters are"),
        ("{{ n | split }}", "named 'stat'"),
        ("{{ mass | percent }}", "needs a fraction"),
        ("{{ mass", "opens no placeholder"),
        ("{{ }}", "cannot be read"),
        ("{% set x = 1 %}", "only tags"),
        ("{% if n %}", "no {% endif %}"),
        ("{% endif %}", "no {% if %}"),
        ("{% if n / 0 %}{% endif %}", "division by zero"),
        ("{% if 9 ** 999 ** 999 %}{% endif %}", "overflows"),
        ("{% if yields > 1 %}{% endif %}", "single numbers"),
        ("{% if n %}{% elif zz %}{% endif %}", "did you mean 'z'?"),
        ("{% if n %}a{% else %}{{ mas }}{% endif %}", "did you mean 'mass'?"),
        ("{% if n %}a{% else %}{% if n %}b{% else %}91{% endif %}{% endif %}", "'91' is a typed"),
        ("{% if n %}some{% else %}3{% endif %} GeV", "'3 GeV' is a typed"),
        ("{% if n %}9{% endif %}{% if n %}1{% endif %}", "'91' is a typed"),
        ("see {{ cutflow }}", "alone in a paragraph"),
        ("![A.](figures/peek.png)", "did you mean 'peak'?"),
        ("![A.](/etc/a.png)", "a figure that the code made"),
        ("![A.][ref]", "a figure that the code made"),
        ("![](figures/peak.png)", "has no caption"),
        ("[@cowan2012]", "did you mean 'cowan2011'?"),
        ("@fig:a.", "@fig:a refers to no label"),
        ("@eq:a {% if not n %}$$a$$ {#eq:a}{% endif %}", "@eq:a refers to no label"),
        ("$$a$$ {#eq:a} $$b$$ {#eq:a}", "used twice"),
        (r"\textbf{a}", "raw LaTeX"),
        (r"$a \label{b}$", "not allowed in math"),
        ("<img src=a>", "raw HTML"),
        ("`a`{=typst}", "raw markup"),
        ("$a", "no partner"),
    ],
)
def test_one_message_names_the_line_and_cause(template, cause):
    [message] = check(f"{{% if not n %}}\nSome\n{{% endif %}}\n\n{template}\n")
    assert message.startswith("line 5: ")
    assert cause in message


def before(phase):
    """The earlier results, as that phase is given them."""
    return {f"p{each.id}": OUTPUTS for each in KINDS["search"].find(phase).earlier}


@pytest.mark.parametrize(
    ("phase", "printed"),
    [
        ("1", "blinded: expected"),
        ("4a", "blinded: expected"),
        ("4b", "partial: seen, after 12"),
        ("4c", "full: all, after 12"),
        ("5", "full: all, after 12"),
    ],
)
def test_one_template_is_true_in_every_view(phase, printed):
    template = (
        '{{ view }}: {% if view not in ["partial", "full"] %}expected'
        '{% elif view != "full" %}seen, after {{ p4a.n }}{% else %}all, after {{ p4b.n }}'
        '{% endif %}{% if (view == "full" and p4b.n < 1) or n < 1 %}none{% endif %}'
    )
    assert check_prose(template, OUTPUTS, before(phase), citations=set()) == []
    assert render(template, OUTPUTS, before(phase)) == printed


def test_a_figure_is_needed_only_in_the_view_that_shows_it():
    template = '{% if view == "full" %}![The data.](figures/data.png){% endif %}'
    assert check_prose(template, OUTPUTS, before("4b"), citations=set()) == []
    [message] = check_prose(template, OUTPUTS, before("4c"), citations=set())
    assert "made no figure 'data'" in message


def test_a_result_may_be_named_view():
    outputs = Outputs(results={"view": {"kind": "count", "value": 2}})
    template = '{% if view == 2 and view == "full" %}{{ view }}{% endif %}'
    assert render(template, outputs, before("4c")) == "2"


NOTE = r"""---
title: "The mass, at {{ lumi }}"
abstract: |
  We find $\mu=${{ mu }} and $m = {{ mass }}$.
  {% if z > 2 %}
  The p-value is {{ p }}.
  {% endif %}
---

# Results {#sec:results}

@fig:peak and @tbl:cuts follow [@cowan2011]; write to a@b.org if <pT> is a<b.

![The peak in $[0, 1)$, with {{ n }} events [@cowan2011].](figures/peak.png){#fig:peak}

{{ cutflow }}
Table: Cuts. {#tbl:cuts}
"""


def test_a_whole_note_passes():
    assert check(NOTE) == []
    assert check(NOTE.replace("The p-value", "The 0.5"))[0].startswith("line 6: '0.5'")


def test_pandoc_sees_the_math_and_the_table():
    source = render(NOTE, OUTPUTS, EARLIER)
    command = ["pandoc", "--to=json"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    document = json.loads(done.stdout)
    assert "$" not in done.stdout
    assert json.dumps(document["meta"]).count('"InlineMath"') == 5
    _, _, columns, _, [body], _ = document["blocks"][-1]["c"]
    assert [column[0]["t"] for column in columns] == ["AlignLeft", "AlignRight"]
    assert len(body[3]) == 4
    assert "| a\\|b \\*c\\* $|\\eta|$ | 10583 |\n| fit | 3.1\u00a0± 0.5 |\n" in source
    assert "| weighted | 12.3 |\n| none | – |\n" in source


@pytest.mark.thorough
def test_any_text_gives_messages_or_renders():
    rng = random.Random(1)
    atoms = [*"{}%$`\\|.[]()@!#&;^_-*\n 19e²①٣\ue000", "{{", "}}", "{{ n }}", "{{ cutflow }}", "mu"]
    atoms += ["{% if n %}", "{% if ", "%}", "{% else %}", "{% endif %}", "&#0;", "\\text{", "ſix"]
    for _ in range(3000):
        template = "".join(rng.choices(atoms, k=rng.randint(1, 12)))
        messages = check(template)
        try:
            render(template, OUTPUTS, EARLIER)
        except RenderError as error:
            assert str(error) in messages


def test_missing_sections():
    template = "# Event SELECTION\n## Muons\ntext\n# Results\n\n# Summary\n```\n# Outlook\nx\n```\n"
    required = ["selection", "Results", "Summary", "Outlook"]
    assert missing_sections(template, required) == ["Results", "Outlook"]


def test_citation_keys():
    bibtex = "@article{CMS:2012,\n a={b}}\n% @book{old,\n@string{x = {y}}\n @Misc( pdg ,\n)"
    assert citation_keys(bibtex) == {"CMS:2012", "pdg"}


def test_a_table_has_the_label_of_the_branch_that_is_printed():
    table = Table(columns=["a"], rows=[[1]])
    outputs = Outputs(results={"n": Result(kind="count", value=2)}, tables={"t": table, "u": table})
    text = "{% if n > 5 %}{{ u }}{% else %}{{ t }}{% endif %}\n\nTable: Of {{ n }}. {#tbl:x}\n\n"
    text += "{{ u }}\n\nTable: Bare.\n\n![A {#tbl:no}](figures/f.png){#fig:y}"
    assert labels(text, outputs, {}) == {"t": "tbl:x", "f": "fig:y"}


UNITS = Outputs(
    results=OUTPUTS.results
    | {
        "width": {"kind": "expected", "value": 4.1, "unit": "MeV"},
        "xs": {"kind": "expected", "value": 4.1, "unit": "pb/GeV"},
        "loss_pct": {"kind": "expected", "value": 0.4},
    },
    tables={
        "t": {"columns": ["Cut", "Shift [GeV]", "Loss [%]", "Kept"], "rows": [["a", 0.1, 0.2, 0.3]]}
    },
)
CELL = "| A | {} |\n|---|---|\n| {} | {{{{ mass | bare }}}} |\n"


@pytest.mark.parametrize(
    ("refused", "templates"),
    [
        (
            True,
            [
                *("{{ mass | bare }} MeV", "{{ mass }} MeV", "{{ mass.value | bare }}\nTeV"),
                *(r"$m = {{ mass | bare }}\,\mathrm{MeV}/c^2$", "$({{ mass | bare }})$~MeV"),
                *("a {{ mass | bare }}-MeV peak", "**{{ mass | bare }}** megaelectronvolts"),
                *("{{ eff | bare }}%", r"${{ eff }}\,\%$", "{{ eff.value }} per cent"),
                *("{{ mass | bare }}%", "{{ mass | bare | percent }}", "{{ z | bare }} GeV"),
                *("{{ lumi | bare }} pb$^{-1}$", "{{ lumi | bare }} fb", "{{ lumi | bare }}/pb"),
                *("{{ xs | bare }} pb", "{{ mass | bare }} GeV²", "{{ mass | bare }} (stat) MeV"),
                *("{{ width | bare }} to {{ mass }}", "{{ width | bare }} ± {{ mass | bare }} GeV"),
                *(
                    "{{ t.a[1] }} MeV",
                    "{{ t.a.Kept }}%",
                    "{% if n > 99 %}{{ mass }} MeV{% endif %}",
                ),
                *(CELL.format("Mass [MeV]", r"$|\eta|$"), CELL.format("Value", "Mass (TeV)")),
            ],
        ),
        (
            False,
            [
                *("{{ mass | bare }} GeV", r"${{ mass | bare }}\ \text{GeV}/c^2$", "{{ n }} GeV"),
                *("{{ eff | percent | bare }}%", "{{ eff | percent }}%", "{{ loss_pct }}%"),
                *(
                    "{{ lumi | bare }} inverse femtobarns",
                    "{{ lumi | bare }}/fb",
                    "{{ lumi }} fb⁻¹",
                ),
                *("{{ xs | bare }} pb per GeV", "{{ xs | bare }} pb GeV$^{-1}$", "{{ mu }} sigma"),
                *("{{ z | bare }} standard deviations", "{{ mass }} s-channel", "${{ mass }} m_Z$"),
                *("{{ width }} and {{ mass }}", "{{ eff }} and {{ eff | percent }}"),
                *("{{ t.a[1] }} GeV, {{ t.a[2] }}%", "{{ mass }}\n\nMeV are not used."),
                *(CELL.format("Mass [GeV]", "Width [MeV]"), CELL.format("Fit (all)", "Mass")),
            ],
        ),
    ],
)
def test_a_unit_in_the_text_is_that_of_the_result(refused, templates):
    for template in templates:
        said = check_prose(template, UNITS, {}, citations=set())
        assert len(said) == refused, (template, said)
        assert all("another unit" in each or "needs a fraction" in each for each in said)


def test_a_result_is_quoted_by_a_placeholder_or_a_condition_and_not_by_a_word():
    template = (
        "The mass, as in p3.mu: {{ p4a['old'] | bare }}{% if z > 1 %}{{ t[0][1] }}{% endif %}"
    )
    assert quoted(template) == {("p4a",), ("p4a", "old"), ("z",), ("t",), ("t", 0)}
