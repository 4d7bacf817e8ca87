"""The running account of an analysis, on standard error and in its progress log."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from attobarn.analysis.folder import PROGRESS, Analysis, Round

if TYPE_CHECKING:
    from attobarn.agent.state import Totals

_step_logs: list[Path] = []


def also_log_to(path: Path) -> None:
    """Keep this process' own lines in a second file."""
    _step_logs.append(path)


def printable(text: str) -> str:
    """Models write some of what is shown, and a terminal would obey their control characters."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def report(analysis: Analysis, where: str, message: str, *, echo: bool = True) -> None:
    line = f"{time.strftime('%H:%M:%S')} [{where}] {printable(message)}\n"
    # A step that goes back has just set its own phase aside, and its log with it.
    own = [path for path in _step_logs if path.parent.parent.is_dir()]
    for path in (analysis.root / PROGRESS, *own):
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as log:
            log.write(line)
    if echo:
        sys.stderr.write(line)


def report_step(round_: Round, step: str, message: str) -> None:
    report(round_.analysis, f"phase {round_.phase.id}, round {round_.number}, {step}", message)


def usage(totals: "Totals") -> str:
    """Tokens and cost. What is not known is never shown as zero."""
    tokens = totals.prompt_tokens + totals.completion_tokens
    counted = f"{tokens:,} tokens" if tokens else "tokens not counted"
    return f"{counted}, {dollars(totals)}"


def dollars(totals: "Totals") -> str:
    if totals.cost is not None:
        return f"${totals.cost:.{2 if totals.cost >= 1 or not totals.cost else 4}f}"
    return f"at least ${totals.known_cost:.4f}" if totals.known_cost else "cost unknown"
