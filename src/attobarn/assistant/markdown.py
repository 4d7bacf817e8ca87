"""A model's Markdown on a terminal, with every character of its formulas.

A CommonMark parser takes `2*3*4` for emphasis, `> 5` for a quotation and `|eta|` for two cells.
Here the text stays as it was written, line by line. Only four kinds of mark are replaced by a
style: code fences, backticks and double stars that stand around whole words, and a table's bars.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from attobarn.assistant.screen import readable

# A block that is still arriving has no closing fence yet.
FENCED = re.compile(
    r"^ *(?P<fence>`{3,}) *(?P<language>[A-Za-z][\w+-]*)? *\n"
    r"(?P<code>.*?)(?:^ *(?P=fence)`* *$\n?|\Z)",
    re.MULTILINE | re.DOTALL,
)
INLINE = re.compile(
    r"(?<![\w`])`(?P<code>[^`]+)`(?![\w`])"
    r"|(?<!\S)\*\*(?P<bold>[^\s*](?:(?:(?!\*\*).)*[^\s*])?)\*\*(?=[.,:;!?)]*(?:\s|$))(?! +[\d(])"
    r"|(?<!\S)\*\*(?P<label>[^\W\d][^*]*:|[^\W\d][\w ]*\w)\*\*(?= )"
)
HEADING = re.compile(r"#{1,6} ")
RULE = re.compile(r"\|(?: *:?-+:? *\|)+")
NARROWEST_COLUMN = 10


def _styled(line: str, style: str = "") -> Text:
    text, end = Text(style=style, overflow="fold"), 0
    for match in INLINE.finditer(line):
        text.append(line[end : match.start()])
        code, end = match["code"], match.end()
        text.append(Text(code, "cyan") if code else _styled(match[0][2:-2], "bold"))
    return text.append(line[end:])


def _cells(row: str) -> list[str]:
    """Only a bar with a space on each side, outside code and brackets, ends a cell."""
    if not (row.startswith("| ") and row.endswith(" |")):
        return []
    marks = re.finditer(r"`[^`]*`|\([^()]*\)|(?<!\S)(\|)(?!\S)", row)
    bars = [mark.start() for mark in marks if mark[1]]
    return [row[start + 1 : end].strip().replace("\\|", "|") for start, end in pairwise(bars)]


def _table(lines: list[str], width: int) -> Table | None:
    """None unless every row has the cells that the header has, and there is room for them."""
    lines = [line.strip() for line in lines]
    if len(lines) < 2 or not RULE.fullmatch(lines[1]):
        return None
    count = lines[1].count("|") - 1
    header, *rows = map(_cells, [lines[0], *lines[2:]])
    if any(len(row) != count for row in [header, *rows]) or count * NARROWEST_COLUMN > width:
        return None
    columns = (Column(_styled(cell), overflow="fold") for cell in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_styled, row))
    return table


def _prose(text: str, width: int) -> Iterator[RenderableType]:
    for is_row, group in groupby(text.splitlines(), lambda line: line.lstrip().startswith("|")):
        lines = list(group)
        if is_row and (table := _table(lines, width)):
            yield table
        else:
            yield from (_styled(line, "bold" if HEADING.match(line) else "") for line in lines)


@dataclass
class Markdown:
    text: str

    def __rich_console__(
        self, console: Console, options: ConsoleOptions
    ) -> Iterator[RenderableType]:
        text, end = readable(self.text).strip("\n"), 0
        for block in FENCED.finditer(text):
            yield from _prose(text[end : block.start()], options.max_width)
            syntax = Syntax("", block["language"] or "text", theme="ansi_dark", word_wrap=True)
            code, end = syntax.highlight(block["code"]), block.end()
            code.rstrip()
            code.overflow = "fold"
            yield code
        yield from _prose(text[end:], options.max_width)
