"""The note as a folder for pdfLaTeX and BibTeX, as arXiv and Overleaf take it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.export.latex import own
from attobarn.analysis.export.latex.characters import in_ascii, text
from attobarn.analysis.export.latex.formulas import formula
from attobarn.analysis.export.latex.macros import MARK, Macros
from attobarn.analysis.note.format import markdown
from attobarn.analysis.note.render import chosen, fill, render
from attobarn.analysis.note.rounding import shared_places
from attobarn.analysis.note.template import parse
from attobarn.analysis.note.typeset import figures_in, marks, run_in, workshop
from attobarn.analysis.note.values import Values
from attobarn.analysis.state.folder import RESULTS, Analysis
from attobarn.analysis.state.results import Outputs
from attobarn.analysis.writing import documents
from attobarn.errors import UsageError
from attobarn.files import Strict, load
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import build_image

PREAMBLE = Path(__file__).with_name("note-preamble.tex")
# The marks that note/assets/to_latex.lua writes, and all characters that could pass for one.
_MATH = re.compile("([\ue010\ue011])(.*?)\ue013", re.DOTALL)
_ROWS = re.compile("\ue012(.)(.*?)\ue012", re.DOTALL)
_PRIVATE = re.compile("[\ue010-\ue013\U000f0000-\U000ffffd]")
_BRACES = {r"\{": r"\noteopen{}", r"\}": r"\noteclose{}"}
REFERENCES = "A model cited the references. Each ends with whether INSPIRE-HEP confirmed it."


class Work(Strict):
    key: str
    text: str
    people: list[str]
    fields: dict[str, str]


class Converted(Strict):
    title: str
    abstract: str
    body: str
    closing: str
    macros: list[str]
    works: list[Work]


def _command(name: str, latex: str) -> str:
    return f"\\newcommand{{\\{name}}}{{{latex}}}\n"


class _Finisher:
    """Turns what pandoc wrote into LaTeX that is safe, and gathers the tables of results."""

    def __init__(self, macros: Macros) -> None:
        self.macros, self.tables = macros, list[str]()
        self.used: set[str] = set()

    def _math(self, found: re.Match[str]) -> str:
        inner = formula(found[2]).strip() or "{}"
        return inner if found[1] == "\ue011" else f"${inner}$"

    def _rows(self, found: re.Match[str]) -> str:
        macro = self.macros[found[1]]
        name = self.macros.name_for(macro.source) if macro.name in self.used else macro.name
        self.used.add(name)
        self.tables.append(f"% {text(macro.source)}\n" + _command(name, f"%\n{self(found[2])}"))
        return f"\\{name}"

    def __call__(self, latex: str) -> str:
        latex = _MATH.sub(self._math, _ROWS.sub(self._rows, latex))
        return in_ascii(MARK.sub(lambda mark: f"\\{self.macros[mark[0]].name}{{}}", latex))


def _results(converted: Converted, finished: _Finisher) -> Iterator[str]:
    yield "% Every result of the analysis' code. A macro prints its value, uncertainty and unit.\n"
    for macro, latex in zip(finished.macros.all, converted.macros, strict=True):
        if macro.markdown:
            yield _command(macro.name, f"\\noteresult{{{finished(latex)}}}")
    yield from finished.tables


def _byline(setting: dict[str, Any]) -> dict[str, str]:
    byline = setting["byline"]
    authors = (
        f"\\mbox{{{text(each['name'])}\\textsuperscript{{{','.join(map(str, each['marks']))}}}}}"
        for each in byline.get("authors", [])
    )
    places = enumerate(byline.get("affiliations", []), 1)
    return {
        "authors": ",\n".join(authors),
        "affiliations": "\\par\n".join(f"\\textsuperscript{{{n}}}{text(p)}" for n, p in places),
        "collaboration": text(byline.get("collaboration", "")),
        **{name: text(setting[name]) for name in ("label", "date", "mark")},
    }


def _entry(work: Work, finished: _Finisher) -> str:
    def field(latex: str) -> str:
        return re.sub(
            r"\\.", lambda found: _BRACES.get(found[0], found[0]), " ".join(finished(latex).split())
        )

    def whole(latex: str) -> str:
        """In braces, which keep its case. To BibTeX, `{\\` would begin one accented letter."""
        return f"{{{{}}{latex}}}" if latex.startswith("\\") else f"{{{latex}}}"

    def person(name: str) -> str:
        is_whole = re.search(r",|\band\b|collaboration|group", name, re.IGNORECASE)
        return whole(name) if is_whole else name

    fields = {"author": " and ".join(person(field(name)) for name in work.people)}
    fields |= {name: whole(field(latex)) for name, latex in sorted(work.fields.items())}
    lines = "".join(f",\n  {name} = {{{latex}}}" for name, latex in fields.items() if latex)
    return f"@{'article' if 'journal' in fields else 'misc'}{{{work.key}{lines}\n}}\n"


def _bbl(works: Sequence[Work], finished: _Finisher) -> str:
    """arXiv does not run BibTeX. Whoever does gets another in its place."""
    items = "".join(f"\\bibitem{{{work.key}}} {finished(work.text)}\n\n" for work in works)
    return f"\\begin{{thebibliography}}{{{len(works)}}}\n\n{items}\\end{{thebibliography}}\n"


def _note(converted: Converted, setting: dict[str, Any], finished: _Finisher) -> Iterator[str]:
    said = [setting["status"], *setting["notices"], *([REFERENCES] if converted.works else [])]
    if setting["signed"]:
        yield f"\\begin{{center}}\\textbf{{{text(setting['signed'])}}}\\end{{center}}"
    yield "\\begin{quote}\\footnotesize\n" + "\n\n".join(map(text, said)) + "\n\\end{quote}"
    # An equation is part of its sentence.
    body = re.sub(r"\s+(?=\\begin\{equation)", "\n", finished(converted.body))
    yield re.sub(r"(?<=\\end\{equation\})\s+(?=[a-z])", "\n", body)
    if converted.works:
        yield f"{setting['style']}\\bibliography{{references}}"
    yield "\\noteappendices"
    yield finished(converted.closing).replace("\n\\section", "\n\\notebarrier\n\\section")


def convert(
    template: str,
    outputs: Outputs,
    earlier: dict[str, Outputs],
    setting: dict[str, Any],
    *,
    figures: Path,
    sandbox: Sandbox,
    own_files: dict[str, bytes],
) -> dict[str, bytes]:
    """Each file of the folder, by its name."""
    setting = setting | marks(render(template, outputs, earlier), setting)
    setting["style"] = "" if own.sets_style(own_files) else "\\bibliographystyle{unsrt}\n"
    macros, values, places = Macros(), Values(outputs, earlier), shared_places(outputs)
    for name, result in outputs.results.items():
        macros.mark(name, markdown(result, places))
    filled = fill(list(chosen(parse(_PRIVATE.sub("", template)), values)), values, macros.stand_in)
    found = figures_in(filled, figures)
    named = {
        name: f"figures/{number:02}-{re.sub('[^A-Za-z0-9]', '-', name)}{file.suffix}"
        for number, (name, file) in enumerate(found.items(), 1)
    }
    job = setting | {key: _PRIVATE.sub("", setting[key]) for key in ("bibtex", "closing")}
    job |= {"target": "latex", "markdown": filled, "figures": named}
    job["macros"] = [_PRIVATE.sub("", macro.markdown) for macro in macros.all]
    with workshop(job) as work:
        run_in(work, sandbox)
        converted = load(work / "latex.json", Converted)

    finished = _Finisher(macros)
    front = {"title": finished(converted.title), "abstract": finished(converted.abstract)}
    byline = (_command(f"note{name}", latex) for name, latex in (front | _byline(setting)).items())
    texts = {
        PREAMBLE.name: PREAMBLE.read_text(),
        "byline.tex": "".join(byline),
        "note.tex": "\n\n".join(_note(converted, setting, finished)) + "\n",
        "results.tex": "".join(_results(converted, finished)),
        "references.bib": "\n".join(_entry(work, finished) for work in converted.works),
        "main.bbl": _bbl(converted.works, finished),
    }
    files = {name: latex.encode() for name, latex in texts.items()}
    files |= {named[name]: file.read_bytes() for name, file in found.items()}
    if clashes := sorted(files.keys() & own_files.keys() - {"main.bbl"}):
        raise UsageError(f"The export has its own {clashes[0]}. Give the template's another name.")
    return own_files | files


def files_of(analysis: Analysis, class_: str | None, templates: Sequence[Path]) -> dict[str, bytes]:
    """Those of a finished analysis' latest note."""
    own_files, final = own.files_of(class_, templates), analysis.passed(analysis.phases[-1])
    outputs, setting = documents.published(final)
    build_image("tools")
    return convert(
        final.note.template,
        outputs,
        analysis.earlier_outputs(final.phase),
        setting,
        figures=(analysis.root / RESULTS).parent / "figures",
        sandbox=tools_sandbox(analysis),
        own_files=own_files,
    )
