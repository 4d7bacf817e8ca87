"""A run's progress in a terminal: one table, drawn over and over, whose last frame stays."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from attobarn.analysis.scheduling.display import Display
from attobarn.analysis.scheduling.status import PhaseStatus
from attobarn.analysis.scheduling.tracker import Tracker, Work
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import dollars
from attobarn.analysis.state.progress.events import Count, Event

# A narrower table has shorter bars, and leaves out each phase's cost.
WIDE = 72
MAX_WIDTH = 100
MAX_STEPS = 8
IDLE_SECONDS = 1


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def _counted(count: Count) -> str:
    if count.unit == "turns":
        return f"turn {count.done} of {count.total}"
    if count.unit == "bytes":
        return "/".join(decimal(size) for size in (count.done, count.total) if size is not None)
    return f"{count.done}/{count.total} {count.unit}" if count.total not in (None, 1) else ""


def _cell(text: str, style: str = "") -> Text:
    return Text(" ".join(text.split()), style, no_wrap=True, overflow="ellipsis")


def _progress(work: Work, *, wide: bool) -> RenderableType:
    """An agent may end at any turn, so its turns get no bar."""
    count = work.count
    if count and count.unit == "turns":
        return _cell(_counted(count))
    if work.phase and not count:
        return _cell(work.doing or "running")
    if count is None or count.total in (None, 1):
        bar = ProgressBar(pulse=True)
    else:
        bar = ProgressBar(count.total, count.done)
    counted = _counted(count) if count else ""
    row = Table.grid(expand=True)
    row.add_column(width=12 if wide else 5)
    row.add_column(width=1)
    row.add_column(ratio=1)
    row.add_row(bar, "", _cell(f"{counted} {work.doing}"))
    return row


def _standing(phase: PhaseStatus, *, busy: bool, ended: bool) -> Text:
    number = max(phase.iterations, 1)
    if phase.status == "pass":
        return _cell(f"✓ passed in round {number}", "green")
    if phase.status == "halted":
        return _cell("✗ halted", "bold red")
    if phase.status == "pending" and not busy:
        return _cell("○ pending", "dim")
    if ended:
        return _cell(f"■ stopped in round {number}", "yellow")
    return _cell(f"→ round {number}", "bold cyan")


def frame(tracker: Tracker, width: int) -> Group:
    now, wide, under_way = time.monotonic(), width >= WIDE, tracker.under_way
    # Fixed widths keep the columns still while steps come and go.
    names, clock, cost = min(23, width // 2 - 2), 9 if wide else 7, 10 if wide else 0
    table = Table.grid()
    table.add_column(width=names)
    table.add_column(width=max(min(width - 1, MAX_WIDTH) - names - clock - cost, 1))
    table.add_column(width=clock, justify="right")
    table.add_column(width=cost, justify="right")

    def add_steps(phase: str | None, indent: str) -> None:
        for work in under_way[:MAX_STEPS]:
            if work.phase == phase:
                title = Text(indent + work.title, no_wrap=True, overflow="ellipsis")
                table.add_row(title, _progress(work, wide=wide), _clock(now - work.began))

    add_steps(None, "")
    for phase in tracker.phases:
        busy = any(work.phase == phase.id for work in under_way)
        span, spent = (
            tracker.spans.get(phase.id),
            tracker.spent(tracker.analysis.phase(phase.id).folder),
        )
        table.add_row(
            Text(f"{phase.id:<2} {phase.name}", no_wrap=True, overflow="ellipsis"),
            _standing(phase, busy=busy, ended=tracker.ended),
            _clock(span[1] - span[0]) if span else "",
            dollars(spent) if wide and spent.cost else "",
        )
        add_steps(phase.id, "   ")
    below = [_said(event) for event in tracker.notices.values()]
    if len(under_way) > MAX_STEPS:
        below.insert(0, Text(f"{len(under_way) - MAX_STEPS} more steps are under way."))
    spent = tracker.spent()
    sums = f"{_clock(now - tracker.began)} elapsed · model calls: {spent.calls} · {dollars(spent)}"
    title = _cell(tracker.analysis.config.name, "bold")
    if not tracker.ended and now > tracker.last_busy + IDLE_SECONDS:
        title.append("  waiting for the next step to start", "not bold dim")
    return Group(title, table, *below, _cell(sums, "bold"))


def _said(event: Event) -> Text:
    return Text(f"[{event.where}] {event.message}", "red" if event.kind == "halt" else "yellow")


class LiveTable(Display):
    """Warnings stay above the table. A halt comes below it, as it says what to do next."""

    def __init__(self, console: Console) -> None:
        super().__init__(lambda line: self._print(Text(line)))
        self._console = console

    def _print(self, text: Text) -> None:
        # The terminal wraps the line, so that a command in it can be copied whole.
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def following(self, analysis: Analysis) -> Iterator[None]:
        self._tracker = tracker = Tracker(analysis)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        try:
            with self._live:
                try:
                    yield
                finally:
                    tracker.end()
                    self.show([])
        finally:
            # Reviewers that fail side by side give the same reason.
            for halt in {event.message: event for event in tracker.halts.values()}.values():
                self._print(_said(halt))

    def show(self, events: Sequence[Event]) -> None:
        for event in self._tracker.take(events):
            self._print(_said(event))
        self._live.update(frame(self._tracker, self._console.width), refresh=True)
