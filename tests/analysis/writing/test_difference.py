"""What DIFF.pdf shows of two versions."""

from PIL import Image
from support.analyst import pdf_text

from attobarn.analysis.state.results import Outputs, Result
from attobarn.analysis.state.results_file import write_results
from attobarn.analysis.writing.difference import changed_text, write_difference
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import image_path

OLD = r"""---
title: 'A mass'
abstract: |
  It is $m = 91.2$ GeV.
---

\newcommand{\pt}{p_T}

# Data {#sec:data}

This stays as it is.

We cut at $\pt > 20$ GeV [@cms], as @fig:a shows for **most** $\mu$s of `a_b ~~`.

This paragraph goes.

| Cut | Events |
|:--|--:|
| All | 100 |
| Tight | 80 |

![The $|\eta|$ of muons.](figures/a.png){#fig:a}
"""
NEW = (
    OLD.replace("91.2", "91.3")
    .replace("> 20", "> 25")
    .replace("This paragraph goes.", "Something else: #1 <b> costs \\$5.")
    .replace("| 80 |", "| 75 |")
)


def test_only_what_changed_is_shown_word_by_word():
    blocks = changed_text(OLD, NEW)
    assert blocks[:2] == ["## Abstract {-}", "It is ~~$m = 91.2$~~ [$m = 91.3$]{.underline} GeV\\."]
    assert blocks[4] == "~~This paragraph goes\\.~~"
    assert blocks[-1] == "Tight · ~~80~~ [75]{.underline}"
    assert not any("stays" in block or "All" in block or "muons" in block for block in blocks)
    assert changed_text(OLD, OLD + "\n<!-- appendices -->\n\nMore.") == []


def test_references_have_the_numbers_of_the_new_note():
    added = (
        "## More {#sec:more}\n\n$$a$$ $$b$$ {#eq:d}\n\n"
        "Table: One.\n\nTable: Two,\nlong. {#tbl:c}\n\n"
        "See @sec:more, Figure @fig:a and [@tbl:c; @eq:d], as in [@atlas; @cms]; a@b.ch."
    )
    new = OLD.replace("This stays", "![First.](figures/b.png)\n\nThis stays")
    blocks = changed_text(OLD, f"{new}\n{added}\n")
    assert blocks[-1].replace("\\", "") == (
        "[See Section 1.1, Figure 2 and Table 2; Equation 2, as in [2; 1]; a@b.ch.]{.underline}"
    )
    assert not any("We cut" in block for block in blocks)
    assert "Figure 1 (old)" in changed_text(OLD, OLD[: OLD.index("We cut")])[1].replace("\\", "")


def test_the_pdf_has_the_moved_results_the_text_and_the_figures(containers, tmp_path):
    for name, note, mass, colour in (("old", OLD, 91.2, "red"), ("new", NEW, 91.3, "blue")):
        (tmp_path / name / "figures").mkdir(parents=True)
        (tmp_path / name / "ANALYSIS_NOTE.md").write_text(note)
        Image.new("RGB", (40, 40), colour).save(tmp_path / name / "figures/a.png")
        results = {
            "mass": Result(kind="measured", value=mass, uncertainty=0.4, unit="GeV"),
            "steady": Result(kind="count", value=7),
            f"only_{name}": Result(kind="count", value=3),
        }
        write_results(Outputs(results=results), tmp_path / name / "results.json")
    pdf, sandbox = tmp_path / "DIFF.pdf", Sandbox(image_path("tools"))
    write_difference(tmp_path / "old", tmp_path / "new", pdf, label="A", date="B", sandbox=sandbox)
    text = pdf_text(pdf)
    for part in ("+0.25", "only_old", "only_new", "#1 <b> costs $5", "1 of the note, after"):
        assert part in text
    assert "steady" not in text
