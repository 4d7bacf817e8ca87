"""Where a run stands at this moment: its events say what is under way, and its files the rest."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.agent.journal import Totals, totals
from attobarn.analysis.scheduling.status import PhaseStatus, phase_status
from attobarn.analysis.state.folder import HALT, Analysis
from attobarn.analysis.state.progress.events import Count, Event, Step
from attobarn.errors import AttobarnError


@dataclass
class Work:
    """A step under way, or several jobs that share one piece of work."""

    title: str
    phase: str | None
    began: float = field(default_factory=time.monotonic)
    jobs: set[str] = field(default_factory=set)
    doing: str = ""
    count: Count | None = None


class Tracker:
    """`notices` and `halts` are by their steps. `spans` say when this run worked on each phase."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.began = analysis, time.monotonic()
        self.phases: list[PhaseStatus] = []
        self.notices: dict[str, Event] = {}
        self.halts: dict[str, Event] = {}
        self.spans: dict[str, tuple[float, float]] = {}
        self.last_busy, self.ended = self.began, False
        self._work: dict[str, Work] = {}
        self._journals: dict[Path, tuple[int, Totals]] = {}
        self._read_files()

    @property
    def under_way(self) -> list[Work]:
        return [work for work in self._work.values() if work.jobs]

    def spent(self, folder: str = "") -> Totals:
        """In one phase's folder, or in all, which includes what was set aside."""
        top = self.analysis.root / folder
        sums = (own for path, (_, own) in self._journals.items() if path.is_relative_to(top))
        return sum(sums, Totals())

    def take(self, events: Sequence[Event]) -> list[Event]:
        """Return the events that are to stay on the screen from now on."""
        lasting = []
        for event in events:
            if event.kind == "warning":
                lasting.append(event)
            if event.step is None or event.kind == "alive":
                continue
            if event.kind == "halt":
                self.halts[event.step.id] = event
            elif event.kind == "began" and event.step.id in self.halts:
                lasting.append(self.halts.pop(event.step.id))  # It is tried again.
            if event.kind == "notice":
                self.notices[event.step.id] = event
            else:
                self.notices.pop(event.step.id, None)
            if event.step.title:
                self._follow(event, event.step)
        now = time.monotonic()
        for work in self.under_way:
            self.last_busy = now
            if work.phase:
                self.spans[work.phase] = self.spans.get(work.phase, (now, now))[0], now
        if any(event.kind in ("began", "ended", "turn") for event in events):
            self._read_files()
        return lasting

    def end(self) -> None:
        self.ended = True
        self._work.clear()
        self.notices.clear()
        self._read_files()

    def _follow(self, event: Event, step: Step) -> None:
        key = step.group or step.id
        work = self._work.setdefault(key, Work(step.title, step.phase))
        work.jobs.add(step.id)
        if event.kind == "ended":
            work.jobs.remove(step.id)
            if not work.jobs:
                del self._work[key]
        elif event.kind == "turn":
            work.count = event.count
        elif event.kind == "count":
            work.doing, work.count = event.message, event.count
        elif event.kind == "file" and (count := work.count) and count.total:
            work.count = count.model_copy(update={"done": min(count.done + 1, count.total)})

    def _read_files(self) -> None:
        # A step may be setting phases aside just now. Its end brings another look.
        with suppress(OSError, AttobarnError):
            halted = self.ended and (self.analysis.root / HALT).exists()
            self.phases = [
                phase_status(self.analysis, phase, halted) for phase in self.analysis.phases
            ]
            self._journals = {path: self._sum(path) for path in self.analysis.paid_journals()}

    def _sum(self, journal: Path) -> tuple[int, Totals]:
        size, known = journal.stat().st_size, self._journals.get(journal)
        return known if known and known[0] == size else (size, totals(journal))
