"""`papers:`, the PDFs that agents are given to read and to cite."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attobarn.analysis.blinding.checksums import checksums_of
from attobarn.analysis.note.format import captioned_table, escape
from attobarn.analysis.state import history
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.history import PaperGiven
from attobarn.analysis.writing import pages
from attobarn.errors import UsageError
from attobarn.files import sha256
from attobarn.sandbox import ROOT, Mount

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

STORE = "resources/papers"
MAX_BYTES = 200 * 2**20
MAX_PAGES = 1000
# A journal's two columns need more pixels than a note does.
LONG_SIDE = 1400


@contextmanager
def _opened(path: Path) -> Iterator["PdfDocument"]:
    import pypdfium2  # noqa: PLC0415

    if not path.is_file():
        raise UsageError(f"The paper {path} is not a file. Name each PDF in `papers:`.")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"The paper {path} is over the limit of {MAX_BYTES >> 20} MiB.")
    try:
        with pages.opened(path) as document:
            if len(document) > MAX_PAGES:
                raise UsageError(
                    f"The paper {path} has {len(document)} pages, and the limit is {MAX_PAGES}. "
                    "Give the part that matters."
                )
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise UsageError(
                f"The paper {path} is encrypted. Save a copy with no password."
            ) from None
        raise UsageError(
            f"The paper {path} is not a PDF, or is damaged. Download or save it again as a PDF."
        ) from None


def _named(config: Config, root: Path) -> dict[str, Path]:
    """Each paper by a name that serves as its folder's, and as its key in a citation."""
    named: dict[str, Path] = {}
    for path in dict.fromkeys(root / Path(entry).expanduser() for entry in config.papers):
        name = "_".join(re.findall(r"[A-Za-z0-9]+", path.stem))[:60] or "paper"
        while name in named:
            name += "_2"
        named[name] = path
    return named


def _checksums(document: "PdfDocument") -> Iterator[str]:
    """A note of ours lists the first half of each input file's."""
    for page in document:
        yield from re.findall(r"\b[0-9a-f]{32}", page.get_textpage().get_text_bounded())
        page.close()


def check(config: Config, root: Path) -> None:
    """UsageError if a paper cannot be read, or is a note on the data that are still hidden."""
    guarded = {n: s for n, s in config.samples.items() if s.hides("blinded") and not s.trust_blind}
    for path in _named(config, root).values():
        with _opened(path) as document:
            listed = set(_checksums(document)) if guarded else set()
        for name, sample in guarded.items() if listed else ():
            files = filter(Path.is_file, sample.resolve(root, fetched=False).values())
            own = {digest[:32] for digest in checksums_of(Analysis(root), files).values()}
            if own & listed and not history.seen(Analysis(root), "full"):
                raise UsageError(
                    f"The paper {path} is a note on the very files of sample {name}, so it may "
                    "show what is hidden here. Take it out of `papers:`, or add `trust_blind: "
                    "true` to the sample."
                )


def _lay_out(path: Path, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary, _opened(path) as document:
        made, texts = Path(temporary, "paper"), []
        made.mkdir()
        for number, page in enumerate(document, 1):
            # PDFium puts these in place of the hyphen of a word that is broken across lines.
            text = re.sub("[\x00\x02\r\ufffe]", "", page.get_textpage().get_text_bounded()).strip()
            page.close()
            texts.append(f"=== page {number} ===\n{text or '[No text. Look at its picture.]'}\n")
            content = pages.picture(document, number, side=LONG_SIDE)
            (made / f"page-{number}.png").write_bytes(content)
        (made / "text.txt").write_text("\n".join(texts), encoding="utf-8", errors="replace")
        with suppress(OSError):  # Another reviewer's step has been quicker.
            made.rename(folder)


def give(analysis: Analysis) -> list[Mount]:
    """An agent begins its work, so the note tells of these papers even if they are taken out."""
    check(analysis.config, analysis.root)
    mounts = []
    for name, path in _named(analysis.config, analysis.root).items():
        digest = sha256(path)
        folder = analysis.root / STORE / digest[:16]
        if not folder.is_dir():
            _lay_out(path, folder)
        count = len(list(folder.glob("page-*.png")))
        history.append(analysis, PaperGiven(name=name, file=path.name, sha256=digest, pages=count))
        mounts.append(Mount(folder, f"{ROOT}/papers/{name}"))
    return mounts


def told(analysis: Analysis) -> str:
    """For a brief. It is empty if there are none."""
    if not (names := list(_named(analysis.config, analysis.root))):
        return ""
    return (
        f"The physicist gives you papers to read: {', '.join(names)}. Each is in /job/papers/NAME, "
        "as text.txt and as page-1.png and so on. To cite one, write its BibTeX entry from its "
        "first page, with NAME as the key."
    )


def appendix(analysis: Analysis) -> Iterator[str]:
    rows = [
        (escape(paper.file), str(paper.pages), f"`{paper.sha256[:32]}`")
        for paper in history.read(analysis, PaperGiven)
    ]
    if rows:
        caption = (
            "The papers that the agents were given to read, and the first half of each one's "
            "checksum. Blinding does not cover what they say."
        )
        yield captioned_table({"Paper": 42, "Pages": 8, "SHA-256": 45}, rows, caption)
