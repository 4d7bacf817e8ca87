"""A step's account of itself: events for the controller, and their lines for the logs."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from attobarn.analysis.state.folder import PROGRESS, Analysis, Round
from attobarn.analysis.state.progress.events import (
    EVENTS,
    LOGGED,
    PRINTED,
    SPACE_MARK,
    Count,
    Event,
    Kind,
    Step,
    append,
)
from attobarn.analysis.state.progress.events import printable as printable
from attobarn.files import SPACE_LOG

if TYPE_CHECKING:
    from attobarn.agent.state import Totals


@dataclass
class _Working:
    """The step that this process carries out. `turn` is its last, unless a line has followed."""

    step: Step
    log: Path
    turn: Event | None = None


_working: _Working | None = None


class _SpaceMarker(logging.Handler):
    def __init__(self, mark: Path) -> None:
        super().__init__()
        self.mark = mark

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            os.utime(self.mark)

        if record.levelno >= logging.WARNING:
            _echo(Event(kind="notice", where="disk", message=record.getMessage()))


def _echo(event: Event) -> None:
    """For a bare `snakemake`. Under a controller, standard error is Snakemake's log."""
    with suppress(OSError):
        sys.stderr.write(f"{event.line}\n")


@contextmanager
def working(analysis: Analysis, step: Step, log: Path) -> Iterator[None]:
    """All that this process reports meanwhile is the step's, and is also kept in `log`."""
    global _working
    _working = _Working(step, log)
    marker = _SpaceMarker(analysis.root / SPACE_MARK)
    SPACE_LOG.setLevel(logging.DEBUG)
    SPACE_LOG.addHandler(marker)
    report(analysis, "", "", "began")
    try:
        yield
        if turn := _working.turn:
            report(analysis, turn.where, f"ended with {turn.message}")
    finally:
        report(analysis, "", "", "ended")
        SPACE_LOG.removeHandler(marker)
        _working = None


def report(
    analysis: Analysis, where: str, message: str, kind: Kind = "info", count: Count | None = None
) -> None:
    step = _working.step if _working else None
    event = Event(kind=kind, step=step, where=where, message=message, count=count)
    if _working and kind in ("turn", "info"):
        _working.turn = event if kind == "turn" else None
    if kind in LOGGED:
        append(analysis.root / PROGRESS, event.line)
        # A step that goes back has just set its own phase aside, and its log with it.
        if _working and _working.log.parent.parent.is_dir():
            append(_working.log, event.line)
    append(analysis.root / EVENTS, event.model_dump_json(exclude_none=True))
    if kind in PRINTED:
        _echo(event)


def report_step(
    round_: Round, step: str, message: str, kind: Kind = "info", count: Count | None = None
) -> None:
    where = f"phase {round_.phase.id}, round {round_.number}, {step}"
    report(round_.analysis, where, message, kind, count)


def usage(totals: "Totals") -> str:
    """Tokens and cost. What is not known is never shown as zero."""
    tokens = totals.prompt_tokens + totals.completion_tokens
    counted = f"{tokens:,} tokens" if tokens else "tokens not counted"
    return f"{counted}, {dollars(totals)}"


def dollars(totals: "Totals") -> str:
    if totals.cost is not None:
        return f"${totals.cost:.{2 if totals.cost >= 1 or not totals.cost else 4}f}"
    return f"at least ${totals.known_cost:.4f}" if totals.known_cost else "cost unknown"
