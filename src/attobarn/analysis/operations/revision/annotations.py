"""The comments in a PDF: each annotation, with the text that it marks and the replies to it."""

import html
import re
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from itertools import batched
from typing import Any

import pypdfium2 as pdfium
from pypdf import PdfReader
from pypdf.errors import PyPdfError

from attobarn.analysis.state.comments import Comment
from attobarn.errors import UsageError

# The kinds of annotation that a PDF has of its own.
NO_COMMENTS = {"/Link", "/Popup", "/Widget"}
# What a mark says that has no words of its own.
MARKS = {
    "/StrikeOut": "Struck out.",
    "/Highlight": "Highlighted, with no remark.",
    "/Underline": "Underlined, with no remark.",
    "/Squiggly": "Underlined, with no remark.",
}
DRAWN = "Drawn or written by hand on this page, which the program cannot read."


def _string(annotation: Any, key: str) -> str:
    value = annotation[key] if key in annotation else ""  # noqa: SIM401 (get follows no reference)
    text = value.get_data().decode(errors="replace") if hasattr(value, "get_data") else str(value)
    return "\n".join(text.splitlines()).strip()


def _words(annotation: Any) -> str:
    """Some editors store only the rich text."""
    rich = re.sub(r"<[^<>]*>", "", _string(annotation, "/RC").replace("</p>", "\n"))
    words, kind = _string(annotation, "/Contents") or html.unescape(rich), annotation["/Subtype"]
    if kind == "/Caret":
        return f"Insert: {words}"
    if kind == "/StrikeOut" or not words:
        return f"{MARKS.get(kind, DRAWN)} {words}".strip()
    return words.strip()


def _marked(annotation: Any, width: float) -> Iterator[tuple[float, ...]]:
    """The middle of each marked line, since lines overlap. A pin marks the line at its height."""
    if "/QuadPoints" not in annotation:
        heights = annotation["/Rect"][1::2]
        yield 0, min(heights), width, max(heights)
        return
    for corners in batched(annotation["/QuadPoints"], 8):
        across, up = corners[::2], corners[1::2]
        rim = (max(up) - min(up)) / 4
        yield min(across) + 0.5, min(up) + rim, max(across) - 0.5, max(up) - rim


def _on_page(annotations: list[Any], page: pdfium.PdfPage, place: Comment) -> list[Comment]:
    text = page.get_textpage()
    threads: dict[int, Comment] = {}
    placed: list[tuple[float, Comment]] = []
    for annotation in sorted(annotations, key=lambda each: "/IRT" in each):
        if annotation["/Subtype"] in NO_COMMENTS or "/StateModel" in annotation:
            continue
        author, words = _string(annotation, "/T"), _words(annotation)
        lines = (text.get_text_bounded(*box) for box in _marked(annotation, page.get_width()))
        quote = " ".join(" ".join(lines).split())
        if thread := "/IRT" in annotation and threads.get(id(annotation["/IRT"])):
            other = f"{author}: " if author not in ("", thread.author) else ""
            thread.text += f"\n\n{other}{words}"
            thread.quote = quote if annotation["/Subtype"] in MARKS else thread.quote
        elif words == DRAWN and any((c.author, c.text) == (author, DRAWN) for _, c in placed):
            continue
        else:
            thread = place.model_copy(update={"author": author, "text": words, "quote": quote})
            placed.append((-max(annotation["/Rect"][1::2]), thread))
        threads[id(annotation)] = thread
    return [comment for _, comment in sorted(placed, key=lambda each: each[0])]


def read_annotations(content: bytes, source: str) -> list[Comment]:
    comments = []
    try:
        with closing(pdfium.PdfDocument(content)) as document:
            for index, page in enumerate(PdfReader(BytesIO(content)).pages):
                annotations = [each.get_object() for each in page.annotations or ()]
                place = Comment(source=source, text="", page=index + 1)
                comments += _on_page(annotations, document[index], place)
    except (pdfium.PdfiumError, PyPdfError, LookupError, TypeError) as error:
        raise UsageError(
            f"{source} cannot be opened ({error}). Save a new copy of it, with no password."
        ) from None
    if not comments:
        raise UsageError(
            f"{source} has no annotations. If they were flattened or printed into it, or its text "
            "is the comments, copy them into a text file."
        )
    return comments
