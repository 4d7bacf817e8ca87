import hashlib
import random
import re
import string
import struct
import unicodedata
import zlib

import pypdf
import pypdfium2
import pytest

from attobarn.analysis.note.format import escape
from attobarn.analysis.note.typeset import TypesetError, digest_of, marks, typeset
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image

FRONT = "---\ntitle: 'A search for $Z$ bosons'\nabstract: |\n  We find nothing.\n---\n\n"
BIBTEX = r"""
@string{plb = "Phys. Lett. B"}
@article{unused, title = {Never cited \unknown}}
@article{cowan, author = {Cowan, Glen and Sj{\"o}strand, Torbj\"orn}, year = 2011,
  title = {Limits at 95% CL, 13 \TeV{} and R&D}, url = {https://example.org/a_b}}
@article{Aad:2012, author = "Aad, Georges and others", collaboration = "ATLAS",
  title = "{The Higgs boson at the LHC}", eprint = "1207.7214", doi = "10.1016/j.x",
  journal = plb, volume = "716", pages = "1--29", year = "2012"}
@misc{cms, author = {CMS Collaboration}, title = {File data_A.root}}
@misc{odd, title = {A \strange{title}}}
"""
NOTE = r"""
## 1. Introduction {#sec:intro}

First [@Aad:2012], then [@cms; @cowan; @Aad:2012]. Symbols: ℓ μ ± → √ fb⁻¹.
Cuts of $\pt > 25\GeV$ on $E_{\rm T}^{\rm miss}$ and 30 \GeV too.

A @fig:a, B Figure @fig:b, C Figs.~@fig:a and @fig:b; D [@fig:a; @fig:b], E @tbl:cuts,
F Eq. (@eq:second), G @sec:method, H [@tbl:cuts; @eq:second].

![Drawn as vectors.](figures/vector.png){#fig:a}
![Drawn as pixels.](figures/pixels.png){#fig:b}

## Method {#sec:method}

$$\begin{aligned} a &= \left( b \right) \\ c &= \text{d} \end{aligned}$$

$$m_{4\ell} = 1$$ {#eq:second}

| Cut | Events |
|:--|--:|
| - none | 12345 |
| $|\eta| < 1$ | 678 |

Table: The cut flow. {#tbl:cuts}

## References
"""


def png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(b"\0\x80"), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@pytest.fixture(scope="module")
def make(containers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a note")
    figures = folder / "figures"
    figures.mkdir()
    for file in (figures / "vector.png", figures / "pixels.png", folder / "outside.png"):
        file.write_bytes(png())
    (figures / "link.png").symlink_to(folder / "outside.png")
    (figures / "broken.png").write_text("not a picture")
    writer = pypdf.PdfWriter()
    writer.add_blank_page(100, 100)
    writer.write(figures / "vector.pdf")
    image = build_image("tools")

    def run(body, *, front=FRONT, closing="", name="note.pdf", engine="apptainer", **more):
        typeset(
            front + body,
            figures=figures,
            bibtex=BIBTEX,
            notices=["This is a *replay* #1."],
            label="Draft, phase 4a",
            date="2030-01-02",
            closing=closing,
            pdf=folder / name,
            sandbox=Sandbox(image, engine=engine),
            **more,
        )
        return folder / name

    return run


@pytest.fixture(scope="module")
def note(make):
    return make(NOTE, closing="# Commitments\n\nKept.\n\n\\newpage\n\n# Blinding\n", name="a.pdf")


def pages(pdf):
    texts = (page.extract_text() for page in pypdf.PdfReader(pdf).pages)
    return [squeeze(text) for text in texts]


def squeeze(text):
    """Text without white space, since a PDF does not record where the spaces were."""
    return "".join(unicodedata.normalize("NFKC", text).replace("\u2060", "").split())


def assert_holds(page, *texts):
    for text in texts:
        assert squeeze(text) in page


def refusal(make, body, **options):
    with pytest.raises(TypesetError) as caught:
        make(body, **options)
    return str(caught.value)


def test_first_page(note):
    box = pypdf.PdfReader(note).pages[0].mediabox
    assert (round(box.width), round(box.height)) == (595, 842)
    assert_holds(
        pages(note)[0],
        "A search for Z bosons Draft, phase 4a 2030-01-02 Abstract We find nothing.",
        "This is a *replay* #1.",
        "Contents 1 Introduction 2 2 Method 2 References 2 A Commitments 3 B Blinding 4",
    )


def test_numbers_and_cross_references(note):
    assert_holds(
        pages(note)[1],
        "A Figure 1, B Figure 2, C Figs. 1 and 2; D Figures 1 and 2, E Table 1,",
        "F Eq. (2), G Section 2, H Table 1 and Equation 2.",
        "Figure 1: Drawn as vectors.",
        "Figure 2: Drawn as pixels.",
        "Table 1: The cut flow. Cut Events - none 12345",
        "= 1 (2)",
        "ℓ μ ± → √ fb⁻¹",
        "pT > 25 GeV",
        "30 GeV too",
        "Draft, phase 4a",
    )


def test_references_in_citation_order(note):
    page = pages(note)[1]
    assert_holds(
        page,
        "First [1], then [1, 2, 3].",
        "References A model cited these.",
        "[1] ATLAS Collaboration, The Higgs boson at the LHC, Phys. Lett. B 716 (2012) 1–29,",
        "arXiv:1207.7214, doi:10.1016/j.x. [Unverified: not looked up.]",
        "[2] CMS Collaboration, File data_A.root.",
        "[3] Glen Cowan and Torbjörn Sjöstrand, Limits at 95% CL, 13 TeV and R&D, 2011,",
        "https://example.org/a_b",
    )
    assert page.count("References") == 1
    assert "Never" not in page


def test_a_pdf_figure_is_preferred(note):
    objects = pypdf.PdfReader(note).pages[1]["/Resources"]["/XObject"].values()
    assert sorted(item.get_object()["/Subtype"] for item in objects) == ["/Form", "/Image"]


def test_same_bytes_on_either_engine(make):
    assert make(NOTE).read_bytes() == make(NOTE, engine="none").read_bytes()


def test_long_and_wide_tables_stay_on_the_page(make):
    hashes = [hashlib.sha256(bytes(n)).hexdigest() for n in range(70)]
    rows = "".join(f"| `{digest}` | {digest} |\n" for digest in hashes)
    wide = "|" + " 1234567890 |" * 14 + "\n"
    pdf = make(f"| Code | Text |\n|-|-|\n{rows}\nTable: Long.\n\n{wide}|{'-|' * 14}\n{wide}")
    texts = pages(pdf)
    assert sum("CodeText" in text for text in texts) > 1
    assert all(digest * 2 in "".join(texts) for digest in hashes)
    starts = []
    for page in pypdf.PdfReader(pdf).pages:
        page.extract_text(visitor_text=lambda _, cm, tm, *rest: starts.append(cm[4] + tm[4]))
    assert max(starts) < 595 - 70


def test_numbers_align_on_the_decimal_point(make):
    cells = ["1234.5", "0.25 ± 0.01", "−17.125", r"$4.4 \times 10^{-5}$", "$3.5^{+1}_{-2}$", "86"]
    rows = "".join(f"| Row | {cell} |\n" for cell in cells)
    with pypdfium2.PdfDocument(make(f"| Cut | A long heading |\n|:-|-:|\n{rows}")) as document:
        page = document[1].get_textpage()
        text = page.get_text_range()
        after_units = [found.end() for found in re.finditer(r"Row +−?\d+", text)]
        edges = [page.get_charbox(end - 1, loose=True)[2] for end in after_units]
    assert len(edges) == len(cells) and max(edges) - min(edges) < 0.3


def test_a_byline_is_text_and_makes_each_page_a_draft(make):
    people = [{"name": "Zoë #panic() 李", "marks": [1, 2]}, {"name": "B", "marks": []}]
    byline = {"title": r"Mine $\nosuch$ $Z$", "authors": people, "affiliations": ["*X*", "Y"]}
    texts = pages(make("Said ✅", byline=byline, quoted="✅"))
    assert all("DRAFT" in text for text in texts)
    assert_holds(
        texts[0], r"Mine $\nosuch$ Z Zoë #panic() ⟨U+674E⟩1,2, B 1*X* 2Y", "Language-model"
    )
    assert_holds(texts[1], "Said ⟨U+2705⟩")


def test_a_signature_counts_only_for_the_note_that_was_signed():
    parts = ("bibtex", "standings", "notices", "label", "date", "closing", "byline")
    setting = dict.fromkeys(parts, "a")
    setting["signature"] = {"person": "P", "date": "D", "digest": digest_of("text", setting)}
    assert marks("text", setting)["mark"] == ""
    for text, changed in [("other", {}), *(("text", {part: "b"}) for part in parts)]:
        assert marks(text, setting | changed) == marks(text, {})


def test_escaped_text_stays_text(make):
    rng = random.Random(1)
    alphabet = [*string.punctuation, "a", "1", " ", "#read(", "//", "/*"]
    texts = ["".join(rng.choices(alphabet, k=rng.randint(1, 8))) + "z" for _ in range(150)]
    rows = "".join(f"| {escape(text)} |\n" for text in texts)
    paragraphs = "\n\n".join(map(escape, texts))
    printed = "".join(pages(make(f"| A |\n|-|\n{rows}\n{paragraphs}\n")))

    def alike(text):
        return re.sub("[−–]", "-", text).replace("’", "'")

    assert [text for text in texts if alike(printed).count(squeeze(text)) < 2] == []


def test_code_and_attributes_stay_text(make):
    body = '`#panic("a")` [b]{typst:text:fill="panic()"} $\\text{"#panic()}$\n\n'
    body += '````{.x}\n```\n#panic("c")\n````\n\n---\nkey: kept\n---\n'
    assert_holds("".join(pages(make(body))), '#panic("a") b "#panic()', '#panic("c")', "key: kept")


def test_the_closing_calls_a_table_by_its_number_if_the_note_prints_it(make):
    closing = "# Review\n\nIn [`cuts`](#tbl:cuts) and [`gone`](#tbl:gone).\n"
    assert_holds("".join(pages(make(NOTE, closing=closing))), "In Table 1 and gone.")


def test_the_closing_prints_stray_markup(make):
    closing = "# Review\n\nSee \\foo <b> @key ✅ `#panic()`{=typst}\n\n```diff\n-old\n+new\n```\n"
    page = pages(make("Text.", closing=closing))[-1]
    assert_holds(page, "A Review See \\foo <b> @key ⟨U+2705⟩ #panic()", "-old +new")


REFUSED = {
    r"$\nosuch{x}$": r"control sequence \nosuch): \nosuch{x}",
    "$$5% + 1\n$$": "5% + 1",
    r"$$a \label{eq:a}$$": r"a \label{eq:a}",
    r"See \ref{a}.": r"\ref{a}",
    r"\input{job.json}": r"\input{job.json}",
    "\\begin{tabular}{l}\nx\n\\end{tabular}": r"\begin{tabular}{l} x",
    "a<br>b": "<br>",
    '```{=typst}\n#read("job.json")\n```': '#read("job.json")',
    "An $ open formula": "An $ open formula",
    "Stray {#fig:x} label": "Stray {#fig:x} label",
    "| a |\n|-|\n| b | lost |": "| b | lost |",
    "[1]: hidden": "[1]: hidden",
    "[^unused]: A footnote.": "unused",
    "@fig:nowhere": "@fig:nowhere",
    "[@nobody]": "@nobody",
    "[@odd]": r"A \strange{title}",
    "# A {#sec:a}\n\n# B {#sec:a}": "twice: {#sec:a}",
    "![](figures/pixels.png)": "no caption: figures/pixels.png",
    "![A.](figures/absent.png)": "figures/absent.png",
    "![A.](figures/../outside.png)": "figures/../outside.png",
    "![A.](figures/link.png)": "figures/link.png",
    "![A.](figures/broken.png)": "figures/broken.png",
    "All good ✅": "U+2705",
}


@pytest.mark.parametrize(("body", "quoted"), REFUSED.items())
def test_refusals_quote_the_text(make, body, quoted):
    message = refusal(make, body)
    assert quoted in message
    assert "traceback" not in message.lower()


@pytest.mark.parametrize(
    ("front", "quoted"),
    [
        ("", "lacks a text for: title"),
        ("---\ntitle: a: b\n---\n", "single quotes"),
        ("---\ntitle: A\nabstract: B\nbibliography: x.bib\n---\n", "no effect: bibliography"),
    ],
)
def test_bad_front_matter(make, front, quoted):
    assert quoted in refusal(make, "Text.", front=front)


def test_a_failure_keeps_the_old_pdf(make, note):
    before = note.read_bytes()
    refusal(make, "<br>", name=note.name)
    assert note.read_bytes() == before
