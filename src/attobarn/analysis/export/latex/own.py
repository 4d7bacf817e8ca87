"""The user's own class or template, and the main file that is made from it."""

import re
from collections.abc import Sequence
from pathlib import Path

from attobarn.errors import UsageError
from attobarn.files import few

MAIN = "main.tex"
MAX_BYTES = 100 * 2**20
_CLASS = re.compile(r"(\[[\w ,=.-]*\])?([\w.-]+)")
_DEFAULT = r"""\documentclass[11pt,a4paper]{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage[bookmarks=false,hidelinks]{hyperref}
"""
_DOCUMENT = r"""\begin{document}
\notefront
\input{note}
\end{document}
"""


def _find(pattern: str, latex: str) -> re.Match[str] | None:
    """Its group 1 is the first match outside a comment."""
    return re.search(rf"(?m)^(?:\\.|[^%\\\n])*?({pattern})", latex)


def _files(given: Sequence[Path]) -> dict[str, bytes]:
    paths: dict[str, Path] = {}
    for path in given:
        if not path.exists():
            raise UsageError(f"{path} does not exist. Give a .tex or .cls file, or their folder.")
        inside = {p.relative_to(path): p for p in path.rglob("*") if p.is_file()}
        shown = {str(at): p for at, p in inside.items() if not re.search(r"(^|/)\.", str(at))}
        paths |= shown if path.is_dir() else {path.name: path}
    if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        raise UsageError(f"The template's files are over the limit of {MAX_BYTES >> 20} MiB.")
    return {name: path.read_bytes() for name, path in sorted(paths.items())}


def _merged(template: str) -> str:
    """A template keeps its preamble; and its document too, if that takes in the note."""
    begin = _find(r"\\begin\s*\{document\}", template)
    start = begin.start(1) if begin else len(template)
    preamble, document = template[:start], template[start:]
    is_kept = _find(r"\\input\s*\{note(?:\.tex)?\}", document)
    return f"{preamble.rstrip()}\n\\input{{note-preamble}}\n{document if is_kept else _DOCUMENT}"


def files_of(class_: str | None, templates: Sequence[Path]) -> dict[str, bytes]:
    """The main file and the user's other files, by their names in the exported folder."""
    if class_ and (class_.lower().endswith(".cls") or "/" in class_):
        options, path = re.split(r"(?<=\])", class_, maxsplit=1) if "]" in class_ else ("", class_)
        templates, class_ = [*templates, Path(path).expanduser()], options + Path(path).stem
    files = _files(templates)
    # Latin-1 keeps every byte, whatever the file's encoding is.
    texts = {
        name: content.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
        for name, content in files.items()
        if name.lower().endswith(".tex") and "/" not in name
    }
    mains = [name for name, latex in texts.items() if _find(r"\\documentclass", latex)]
    classes = [Path(name).stem for name in files if name.endswith(".cls") and "/" not in name]
    if len(mains) > 1 or (mains and class_):
        raise UsageError(
            f"{few([*mains, *(['--class'] if class_ else [])])}: each names a class. Give only one."
        )
    if mains:
        del files[mains[0]]
        template = texts[mains[0]]
    elif class_ or len(classes) == 1:
        if not (named := _CLASS.fullmatch(class_ or classes[0])):
            raise UsageError(
                f"{class_ or classes[0]!r} is not the name of a class. Give one like revtex4-2, "
                "or [aps,prd]revtex4-2 with options."
            )
        template = f"\\documentclass{named[1] or ''}{{{named[2]}}}"
    elif texts or classes:
        raise UsageError("No file of the template has a \\documentclass. Name one with --class.")
    else:
        template = _DEFAULT
    if _find(r"\\usepackage[^{}]*\{biblatex\}", template):
        raise UsageError(
            "The template loads biblatex, and the note uses BibTeX. Take that line out."
        )
    if MAIN in files:
        raise UsageError(f"The template's {MAIN} has no \\documentclass. Give it another name.")
    return files | {MAIN: _merged(template).encode("latin-1")}


def sets_style(files: dict[str, bytes]) -> bool:
    """Whether a style of references is chosen already. BibTeX takes only one."""
    texts = (c.decode("latin-1") for n, c in files.items() if n.endswith((".cls", ".sty", MAIN)))
    return any(_find(r"\\bibliographystyle\s*\{|\{revtex", latex) for latex in texts)
