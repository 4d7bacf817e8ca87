"""A step's account of itself: events for the controller, and their lines for the logs."""

import logging
import os
import sys
import threading
import time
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
    duration,
)
from attobarn.analysis.state.progress.events import printable as printable
from attobarn.files import SPACE_LOG

if TYPE_CHECKING:
    from attobarn.agent.state import Totals

# A step that prints nothing says that it is alive after this long, and then ever more rarely.
QUIET_SECONDS, LONGEST_QUIET = 60, 900


@dataclass
class _Working:
    """The step that this process carries out. `turn` is its last, unless a line has followed."""

    analysis: Analysis
    step: Step
    log: Path
    turn: Event | None = None
    doing: str = ""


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


def _show_life(own: _Working, ended: threading.Event) -> None:
    began, pause, step = time.monotonic(), QUIET_SECONDS, own.step
    where = f"phase {step.phase}, {step.title}" if step.phase else step.title
    told, due = own.doing, float(pause)
    while not ended.wait(QUIET_SECONDS):
        if (spent := time.monotonic() - began) >= due or own.doing != told:
            told, pause = own.doing, min(2 * pause, LONGEST_QUIET)
            said, due = f"still running after {duration(spent)}", spent + pause
            report(own.analysis, where, f"{said}: {told}" if told else said, "alive")


@contextmanager
def working(analysis: Analysis, step: Step, log: Path) -> Iterator[None]:
    """All that this process reports meanwhile is the step's, and is also kept in `log`."""
    global _working
    _working = _Working(analysis, step, log)
    ended = threading.Event()
    pulse = threading.Thread(target=_show_life, args=(_working, ended), daemon=True)
    marker = _SpaceMarker(analysis.root / SPACE_MARK)
    SPACE_LOG.setLevel(logging.DEBUG)
    SPACE_LOG.addHandler(marker)
    report(analysis, "", "", "began")
    if not step.group:  # There may be hundreds of those.
        pulse.start()
    try:
        yield
        if turn := _working.turn:
            report(analysis, turn.where, f"ended with {turn.message}")
    finally:
        ended.set()
        if pulse.is_alive():
            pulse.join()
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
    if _working and kind in ("turn", "count"):
        _working.doing = event.doing
    if kind in LOGGED:
        append(analysis.root / PROGRESS, event.line)
        # A step that goes back has just set its own phase aside, and its log with it.
        if _working and _working.log.parent.parent.is_dir():
            append(_working.log, event.line)
    append(analysis.root / EVENTS, event.model_dump_json(exclude_none=True))
    if kind in PRINTED:
        _echo(event)


def doing(what: str) -> None:
    """Say what the step of this process is at, if it carries one out."""
    if _working:
        report(_working.analysis, "", what, "count")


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
