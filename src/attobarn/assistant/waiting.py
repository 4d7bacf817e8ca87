"""Waiting for a model or a tool so that Ctrl-C always gets through."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from pathlib import Path

from attobarn import stopping
from attobarn.assistant.screen import Piece, Screen
from attobarn.models import Reply, Request, connect
from attobarn.models.hosted import HostedModel

POLL_SECONDS = 0.05

_left_behind: ContextVar[threading.Event | None] = ContextVar("left_behind", default=None)


def abandoned() -> bool:
    """Whether nobody waits for this work any more."""
    mark = _left_behind.get()
    return mark is not None and mark.is_set()


def stoppable[Result](work: Callable[[], Result], grace: float = 0) -> Result:
    """Do `work` in a thread. On a stop it has `grace` seconds to end, and is then left behind."""
    outcome: Future[Result] = Future()
    mark = threading.Event()

    def run() -> None:
        _left_behind.set(mark)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    stopping.pause()
    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    try:
        while worker.is_alive():
            stopping.pause()
            worker.join(POLL_SECONDS)
    except KeyboardInterrupt:
        stopping.requested.set()
        worker.join(grace)
        if not outcome.done():
            mark.set()
            raise
    return outcome.result()


class WatchedModel:
    """A model whose replies appear on the screen as they come, and whose calls can be stopped."""

    def __init__(self, spec: str, screen: Screen, folder: Path, channel: str) -> None:
        self._screen = screen
        self._model = connect(spec, base=folder, channel=channel, notify=self._notify)
        self.name = self._model.name

    @property
    def takes_images(self) -> bool:
        return self._model.takes_images

    @property
    def context_tokens(self) -> int | None:
        return self._model.context_tokens

    def complete(self, request: Request, *, shown: bool = True) -> Reply:
        if shown:
            self._screen.piece("begin", "")

        def watch(kind: Piece, text: str) -> None:
            if abandoned():
                raise KeyboardInterrupt  # This closes the stream, and ends the retries.
            if shown:
                self._screen.piece(kind, text)

        model = self._model
        if isinstance(model, HostedModel):
            return stoppable(lambda: model.complete(request, watch))
        return stoppable(lambda: model.complete(request))

    def _notify(self, line: str) -> None:
        if not abandoned():
            self._screen.note(line)
