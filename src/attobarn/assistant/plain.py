"""The screen of a script: the answer on standard output, and all else on standard error."""

import json
import signal
import sys
import termios
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from textwrap import indent

from attobarn import stopping
from attobarn.assistant.screen import Piece, brief, readable, spending, visible
from attobarn.assistant.session import Outcome, Session


@contextmanager
def on_interrupt(*, raising: bool = False) -> Iterator[None]:
    """Have Ctrl-C request a stop. Raised at once, it could fall in the middle of a journal line."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.default_int_handler if raising else lambda *_: stopping.requested.set()
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def forget_typing() -> None:
    """An Enter that was pressed before a question appeared must not answer it."""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)


class PlainScreen:
    def __init__(self) -> None:
        self.attended = sys.stdin.isatty() and sys.stderr.isatty()

    def piece(self, kind: Piece, text: str) -> None:
        pass

    def replied(self, text: str, thinking: str, *, last: bool) -> None:
        if text.strip() and not last:
            self.note(text.strip())

    def calling(self, name: str, preview: str) -> None:
        self._say(f"● {name}\n{indent(visible(preview), '│ ', lambda _: True)}".rstrip("\n"))

    def answered(self, result: str) -> None:
        self._say(indent(readable(brief(result, 10)), "  "))

    def note(self, text: str) -> None:
        self._say(readable(text))

    def prompt(self, question: str) -> str:
        forget_typing()
        with on_interrupt(raising=True):
            self._say(f"{readable(question)}\n> ", end="")
            if not (line := sys.stdin.readline()):
                raise KeyboardInterrupt
        return line

    def _say(self, text: str, end: str = "\n") -> None:
        print(text, end=end, file=sys.stderr, flush=True)


def conclude(session: Session, outcome: Outcome, *, as_json: bool = False) -> int:
    """Print the answer, and return the exit status."""
    totals = session.totals
    if as_json:
        about = {"agent": session.profile.name, "model": session.model_spec}
        used = {
            "chat": session.chat.name,
            "model_calls": totals.calls,
            "prompt_tokens": totals.prompt_tokens or None,
            "completion_tokens": totals.completion_tokens or None,
            "cost": totals.cost,
        }
        print(json.dumps({"format": 1} | asdict(outcome) | about | used, indent=1))
    elif outcome.text.strip():
        text = outcome.text.strip("\n")
        print(readable(text) if sys.stdout.isatty() else text, flush=True)
    if totals.calls and not as_json:
        print(spending(totals), file=sys.stderr)
    if outcome.problem:
        label = "" if outcome.stop == "interrupted" else "Error: "
        print(label + readable(outcome.problem), file=sys.stderr)
    return outcome.exit_status


def run_plain(session: Session, task: str, typed: str, *, as_json: bool) -> int:
    with on_interrupt():
        outcome = session.ask(task, typed)
    return conclude(session, outcome, as_json=as_json)
