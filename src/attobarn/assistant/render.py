"""How the REPL and the TUI draw things. No text from outside is read as markup."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

from attobarn.assistant.screen import readable, visible

DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def plain(text: str, style: str = "") -> Text:
    return Text(readable(text), style, overflow="fold")


def thinking(text: str) -> Text:
    return plain(text.strip(), "dim italic")


def result(text: str) -> RenderableType:
    return Padding(plain(text, "red" if text.startswith("Error: ") else "dim"), (0, 0, 0, 2))


def table(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold cyan", no_wrap=True)
    for name, about in rows:
        grid.add_row(plain(name), plain(about))
    return grid


@dataclass
class _Exactly:
    """Text that is wrapped but never cut, behind a bar that nothing in it can imitate."""

    text: str
    is_diff: bool

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for line in visible(self.text).split("\n"):
            colour = DIFF_STYLES.get(line[:1]) if self.is_diff else None
            for n, part in enumerate(chop_cells(line, max(options.max_width - 2, 2)) or [""]):
                yield Segment("┊ " if n else "│ ", Style(color="yellow"))
                yield Segment(part, Style(color=colour))
                yield Segment.line()


def diff(text: str) -> RenderableType:
    return _Exactly(text, is_diff=True)


def call(name: str, preview: str) -> RenderableType:
    count = preview.count("\n") + 1
    title = Text.assemble((f"● {visible(name)}", "bold yellow"))
    if not preview:
        return title
    # The top of a long call may have scrolled away by the time that the question is put.
    length = [Text(f"╰ {count} lines in all", "yellow")] if count > 5 else []
    return Group(title, _Exactly(preview, name in ("write_file", "edit_file")), *length)


@dataclass
class Tail:
    """The last lines of something that is still growing."""

    whole: RenderableType
    height: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        lines = console.render_lines(self.whole, options.update(height=None), pad=False)
        for line in lines[-self.height :]:
            yield from line
            yield Segment.line()
