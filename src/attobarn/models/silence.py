"""Saying that a server is silent, long before its time is up."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from attobarn.models.types import Part, Watch

SECONDS = 60.0


@contextmanager
def remarked(say: Callable[[float], None], watch: Watch | None) -> Iterator[Watch]:
    """Yield a watch that passes pieces on. While none comes, `say` is told the seconds so far."""
    over, heard = threading.Event(), threading.Event()

    def listen() -> None:
        silent = 0.0
        while not over.wait(SECONDS):
            silent = 0 if heard.is_set() else silent + SECONDS
            heard.clear()
            if silent:
                say(silent)

    def hear(kind: Part, text: str) -> None:
        heard.set()
        if watch and text:
            watch(kind, text)

    threading.Thread(target=contextvars.copy_context().run, args=(listen,), daemon=True).start()
    try:
        yield hear
    finally:
        over.set()
