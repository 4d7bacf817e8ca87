"""Finding code and math in pandoc markdown."""

import re
from collections.abc import Iterator
from typing import Literal, cast

Region = Literal["text", "code", "math", "dollar"]  # "dollar" is a $ with no partner

SLOT = "\ue000"  # stands for a placeholder while the text around it is examined

_IN_PARAGRAPH = r"(?!\n[ \t]*+\n)"
_SPECIAL = re.compile(
    rf"""
      (?P<text> \\. )
    | (?P<code>
        ^[ \t]*+ (?P<fence> `{{3,}}+(?![^\n`]*+`) | ~{{3,}}+ ) [^\n]*+
            .*? (?: \n[ \t]*+ (?P=fence) [`~]*+ [ \t]*+$ | \Z )
      | (?<!`) (?P<ticks> `{{1,3}}+ ) (?!`) (?:{_IN_PARAGRAPH}.)+? (?<!`) (?P=ticks) (?!`) )
    | (?P<math>
        \$\$ (?:{_IN_PARAGRAPH}.)+? \$\$
      | \$ (?: \\. | {_IN_PARAGRAPH}[^$\\] )++ \$ )
    | (?P<dollar> \$ )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def regions(text: str) -> Iterator[tuple[Region, int, str]]:
    """The whole text in consecutive pieces: (kind, offset, content with its delimiters)."""
    done = 0
    for match in _SPECIAL.finditer(text):
        if match.lastgroup != "text":
            yield "text", done, text[done : match.start()]
            yield cast(Region, match.lastgroup), match.start(), match[0]
            done = match.end()
    yield "text", done, text[done:]


def without(text: str, *kinds: Region) -> str:
    """The text with those regions overwritten by a filler, so that offsets and lines stay."""
    return "".join(
        re.sub(r"[^\n]", "·", content) if kind in kinds else content
        for kind, _, content in regions(text)
    )
