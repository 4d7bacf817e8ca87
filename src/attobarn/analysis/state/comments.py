"""A comment on a note, as its sender wrote it."""

from attobarn.files import Strict


class Comment(Strict):
    """`label` is its heading and number in the file `source`, and `quote` what it marks."""

    source: str
    text: str
    label: str = ""
    author: str = ""
    quote: str = ""
    page: int | None = None
