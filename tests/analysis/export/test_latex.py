"""The note as LaTeX, compiled with what Debian's texlive-latex-recommended and lmodern hold."""

import random
import re
import shutil
import string
import subprocess
import unicodedata

import pytest
from support.analyst import pdf_text
from support.scripted import png

from attobarn.analysis.export import latex
from attobarn.analysis.export.latex import characters, formulas, own
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing.signature import byline_of
from attobarn.errors import UsageError
from attobarn.files import write_atomic
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image

ATTACK = r"\input{secret} \immediate\write18{touch ran} ^^5cinput{secret} 100% #1 & a_b ~ }{"
OUTPUTS = Outputs(
    results={
        "z_mass": {"kind": "measured", "value": 91.04, "uncertainty": 0.05, "unit": "GeV"},
        "mu": {"kind": "measured", "value": 0.89, "up": 0.46, "down": 0.36},
        "unquoted2": {"kind": "count", "value": 77, "unit": r"$\input{secret}$"},
    },
    tables={
        "cuts": {
            "columns": ["Cut", "Share"],
            "rows": [["* all", 1234.5], [ATTACK, 0.25], *([f"Run {n}", n / 8] for n in range(60))],
        }
    },
)
NOTE = r"""---
title: 'The writer’s title'
abstract: |
  We find {{ z_mass }} and $\mu = {{ mu }}$.
---

# Method for $Z'$ {#sec:a_b}

Symbols: µ μ ± → ≤ √ fb⁻¹ ℓ Δφ, Erdős, Ångström and 你. See @fig:a, Table @tbl:cuts and Eq. (@eq:m).
As in [@Aad:2012; @odd, p. 3], $\pt > 25\GeV$ and `a_b\input{secret}`.[^1]

[^1]: A [link](https://example.org/a_b%20#c}\\input).

$$\begin{align} m &= {{ z_mass.value }} \\
n &= \begin{cases} 1 & \text{if µ} \end{cases} \end{align}$$ {#eq:m}

![A plot.](figures/a.b_c.png){#fig:a}

{{ cuts }}

Table: The cuts. {#tbl:cuts}
"""
BIBTEX = r"""
@article{Aad:2012, author = "Aad, Georges and others", collaboration = "ATLAS", year = 2012,
  title = "{The Higgs boson at the LHC}", eprint = "1207.7214", journal = "Phys. Lett. B"}
@misc{odd, author = {Øster, Éva and Sj{\"o}strand, T. and {Smith and Sons}},
  title = {95% of R&D, $\left\{ \input{secret} \right. \}$}}
@preamble{"\input{secret}"}
"""
BYLINE = {
    "title": r"Z → µµ at $\sqrt{s}$ & \input{secret}",
    "authors": ["Zoë Müller", {"name": "Łukasz Dvořák", "affiliation": ["Genève", ATTACK]}],
    "collaboration": "OPEN",
}


@pytest.fixture(scope="module")
def tex_live(containers):
    if not (shutil.which("pdflatex") and shutil.which("bibtex")):
        pytest.skip("Install texlive-latex-recommended and lmodern. .ci/run does.")


@pytest.fixture(scope="module")
def files(tex_live, tmp_path_factory):
    figures = tmp_path_factory.mktemp("figures")
    (figures / "a.b_c.png").write_bytes(png())
    setting = {
        "bibtex": BIBTEX,
        "standings": {},
        "notices": [ATTACK],
        "label": "Analysis note AN_1, version 1",
        "date": "2030-01-02",
        "closing": f"# How this note was made\n\nBy models. {ATTACK} $\\write18{{x}}$\n\n"
        "```diff\n-\\end{notelisting}\\input{secret}\n```\n",
        "byline": byline_of(make_config({"name": "a", "type": "search", **BYLINE})),
    }
    sandbox = Sandbox(build_image("tools"))
    given = {"figures": figures, "sandbox": sandbox, "own_files": own.files_of(None, [])}
    return latex.convert(NOTE, OUTPUTS, {}, setting, **given)


def squeeze(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def compiled(files, folder, *programs):
    for name, content in (files | {"secret.tex": b"LEAKED"}).items():
        write_atomic(folder / name, content)
    for program in programs:
        flags = ["-no-shell-escape", "-halt-on-error", "-recorder"] if program == "pdflatex" else []
        done = subprocess.run(
            [program, *flags, "main"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert "secret.tex" not in (folder / "main.fls").read_text()
    assert "undefined" not in (folder / "main.log").read_text(errors="replace") or len(programs) < 2
    return squeeze(pdf_text(folder / "main.pdf"))


def test_it_compiles_as_on_overleaf_and_all_text_stays_text(files, tmp_path):
    text = compiled(files, tmp_path, "pdflatex", "bibtex", "pdflatex", "pdflatex")
    wanted = [
        "Zoë Müller, Łukasz Dvořák1,2 1Genève",
        "OPEN Collaboration Analysis note AN_1, version 1",
        "We find 91.04 ± 0.05 GeV",
        "Erdős, Ångström and [U+4F60]. See Figure 1, Table 1 and Eq. (1). As in [1, 2], p. 3",
        "ATLAS Collaboration. The Higgs boson at the LHC.",
        "Éva Øster, T. Sjöstrand, and Smith and Sons. 95% of R&D",
        "Language-model agents wrote",
        "A How this note was made By models.",
        "Table 1: Continued.",
        "Run 59 7.375",
    ]
    assert [each for each in wanted if squeeze(each) not in text] == []
    assert text.count(squeeze(ATTACK)) >= 2 and "writer" not in text
    assert text.count("DRAFT") == pages(tmp_path)
    assert all(content.isascii() for name, content in files.items() if "figures/" not in name)


def pages(folder):
    return int(re.search(r"\((\d+) pages", (folder / "main.log").read_text())[1])


def test_results_are_macros_in_one_file(files):
    holders = [name for name, content in files.items() if re.search(rb"91\.04|1234\.5", content)]
    assert holders == ["results.tex"]
    assert rb"\newcommand{\resZMassValue}{\noteresult{91.04~GeV}}" in files["results.tex"]
    assert rb"\resUnquotedTwo" in files["results.tex"]
    assert rb"\notepad{1234}{0}0.25" in files["results.tex"]


def test_a_template_with_its_class_compiles_as_on_arxiv_with_no_bibtex(files, tmp_path):
    mine = tmp_path / "mine"
    write_atomic(mine / "lab.cls", r"\LoadClass[twocolumn]{article}\newcommand{\lab}{Our Lab}")
    write_atomic(
        mine / "Paper.tex",
        "\ufeff% \\documentclass{old} \\begin{document}\r\n\\documentclass{lab}\r\n"
        "\\begin{document}\\lab: \\notetitle\r\n\\input{note}\\end{document}",
    )
    text = compiled(files | own.files_of(None, [mine]), tmp_path / "out", "pdflatex", "pdflatex")
    for words in ("Our Lab: Z →", "DRAFT", "Language-model agents wrote", "arXiv:1207.7214"):
        assert squeeze(words) in text


def test_the_main_file_follows_the_class_or_the_template(tmp_path):
    def main(class_=None, *names):
        return own.files_of(class_, [tmp_path / name for name in names])["main.tex"].decode()

    write_atomic(tmp_path / "lab.cls", "")
    write_atomic(tmp_path / "part.tex", "Words")
    write_atomic(tmp_path / "a.tex", "\\documentclass{x}\\usepackage{y}\\begin{document}Lorem")
    assert main("[aps,prd]revtex4-2").startswith(r"\documentclass[aps,prd]{revtex4-2}")
    assert main(f"{tmp_path}/lab.cls") == main(None, "lab.cls") == main("lab")
    assert r"\usepackage{y}" in main(None, "a.tex") and "Lorem" not in main(None, "a.tex")
    write_atomic(tmp_path / "b.tex", "\\documentclass{x}\n\\usepackage[style=phys]{biblatex}")
    for given, cause in {
        (None, "b.tex"): "loads biblatex",
        ("x", "a.tex"): "each names a class",
        (None, "part.tex"): "No file of the template has",
        (None, "absent.tex"): "does not exist",
        (r"x}\input{y",): "not the name of a class",
    }.items():
        with pytest.raises(UsageError, match=cause):
            main(*given)


def test_no_formula_or_text_can_give_tex_an_order():
    rng = random.Random(2)
    pieces = [*string.punctuation, *"aé µ\n\0", r"\input", r"\text{", "^^5c", "input", r"\csname"]
    pieces += [r"\begin{verbatim}", r"\end{cases}", r"\begin{cases}", r"\color{x}", r"\in", "put"]
    for _ in range(3000):
        given = "".join(rng.choices(pieces, k=rng.randint(1, 12)))
        for made in (characters.in_ascii(formulas.formula(given)), characters.text(given)):
            commands = set(re.findall(r"\\([A-Za-z]+|.)", made))
            bare = re.sub(r"\\.", "x", made)
            assert not commands & {"input", "csname"} and made.isascii(), given
            assert not re.search(r"\^\^|[%#\n]|\\\Z", bare) and r"\begin{verb" not in made, given
            assert bare.count("{") == bare.count("}") and bare.count("$") % 2 == 0, given


def test_every_command_and_character_that_is_let_through_is_known_to_latex(files, tmp_path):
    names = sorted(name for name in formulas._KNOWN if name.isalpha())
    probe = "".join(rf"\ifdefined\{name}\else\errmessage{{{name}}}\fi" + "\n" for name in names)
    letters = [*characters.LETTERS, *characters.SYMBOLS, *map(chr, range(0xA0, 0x250)), "ệ", "x̄"]
    probe += "\n".join(map(characters.text, letters))
    compiled(files | {"note.tex": probe.encode()}, tmp_path, "pdflatex")
