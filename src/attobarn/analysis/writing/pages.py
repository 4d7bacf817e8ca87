"""The pages of a PDF, as pictures: those of a round's note, and those of a paper."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from attobarn.analysis.state.folder import Round
from attobarn.files import write_atomic

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

MAX_PAGES = 40
# An A4 page is then drawn at 100 pixels an inch.
LONG_SIDE = 1170
# In points: the part of a note's margin that is always empty.
NOTE_MARGIN = 42


def opened(path: Path) -> "PdfDocument":
    import pypdfium2  # noqa: PLC0415

    return pypdfium2.PdfDocument(path)


def picture(document: "PdfDocument", number: int, margin: int = 0, side: int = LONG_SIDE) -> bytes:
    """A page as a PNG. The first is number 1."""
    page = document[number - 1]
    drawn = page.render(scale=side / max(page.get_size()), crop=(margin,) * 4)
    drawn.to_pil().save(file := io.BytesIO(), "PNG", compress_level=3)
    page.close()
    return file.getvalue()


def note_of(round_: Round) -> "PdfDocument":
    return opened(round_.rendered / f"{round_.phase.note}.pdf")


def pages_of(round_: Round) -> dict[str, bytes]:
    """They are also left in the folder `pages`, beside the note."""
    with note_of(round_) as note:
        numbers = range(1, min(len(note), MAX_PAGES) + 1)
        pictures = {number: picture(note, number, NOTE_MARGIN) for number in numbers}
    for number, content in pictures.items():
        write_atomic(round_.rendered / "pages" / f"{number:02}.png", content)
    return {f"page {number}": content for number, content in pictures.items()}
