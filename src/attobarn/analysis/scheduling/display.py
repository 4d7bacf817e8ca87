"""Where a controller shows its events. cli/table.py has the display for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress.events import PRINTED, Event


class Display:
    """One line a step, and one for each warning, retry, wait and halt."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify

    def __call__(self, line: str) -> None:
        self._notify(line)

    @contextmanager
    def following(self, analysis: Analysis) -> Iterator[None]:
        """The time for which a controller runs."""
        yield

    def show(self, events: Sequence[Event]) -> None:
        """Called several times a second, with what has happened since."""
        for event in events:
            if event.kind in PRINTED:
                for line in event.line.splitlines():
                    self(line)
