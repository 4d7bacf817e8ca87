"""What `attobarn analysis logs` prints: the progress, or one step's conversation."""

import time
from collections.abc import Iterator
from pathlib import Path

from attobarn.agent.journal import restore
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state.folder import PROGRESS, Analysis
from attobarn.analysis.state.progress import printable
from attobarn.errors import UsageError
from attobarn.files import suggest

POLL_SECONDS = 1
ASK_SECONDS = 30


def _steps(analysis: Analysis) -> dict[str, Path]:
    """The steps that have begun. An agent's is read from its journal, any other from its log."""
    steps = {path.stem: path for path in sorted(analysis.root.glob("logs/*.log"))}
    for path in sorted(analysis.root.glob("phase*/logs/*.log")):
        steps[f"{analysis.phase(path.parts[-3]).id}-{path.stem.replace('_', '-')}"] = path
    for path in analysis.journals(set_aside=False):
        steps[f"{analysis.phase(path.parts[-5]).id}-{path.parts[-3]}-{path.stem}"] = path
    return steps


def _lines(path: Path) -> tuple[list[str], bool]:
    text = path.read_text(errors="replace") if path.exists() else ""
    return text.split("\n")[:-1], False


def _conversation(path: Path) -> tuple[list[str], bool]:
    state, said = restore(path), []
    for number, turn in enumerate(state.turns, 1):
        said.append(f"== Turn {number}\n{turn.text}".strip())
        for index, call in enumerate(turn.calls):
            arguments = "".join(f"\n{name}: {value}" for name, value in call.arguments.items())
            said.append(f"-> {call.name}{arguments}")
            if index not in turn.results:
                return said, False
            said.append(f"<- {turn.results[index].text}")
    return said, state.done


def read_log(analysis: Analysis, step: str | None, *, follow: bool) -> Iterator[str]:
    steps = _steps(analysis)
    if step and step not in steps:
        raise UsageError(f"No step {step!r} has begun{suggest(step, list(steps))}")
    path = steps[step] if step else analysis.root / PROGRESS
    read = _conversation if path.suffix == ".jsonl" else _lines
    shown, running, next_question = 0, follow, 0.0
    while True:
        if running and time.monotonic() > next_question:
            status = status_of(analysis)
            running = status.state == "running" or bool(status.jobs)
            next_question = time.monotonic() + (ASK_SECONDS if status.jobs else 0)
        texts, ended = read(path)
        yield from map(printable, texts[shown:])
        shown = len(texts)
        if ended or not running:
            return
        time.sleep(POLL_SECONDS)
