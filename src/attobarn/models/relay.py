"""A model that is reached through a folder, and the server that forwards to a provider."""

import contextlib
import shlex
import threading
import time
from collections.abc import Callable
from pathlib import Path

from attobarn.locks import holder_of, lock
from attobarn.models.learned import Learned, Memory
from attobarn.models.relay_callers import is_attended
from attobarn.models.spool import POLL_SECONDS, Answer, Letter, Spool
from attobarn.models.types import ContextOverflow, Model, ModelError, Reply, Request, Usage

REMINDER_SECONDS = 120
LOCK = "serve"


class RelayModel:
    """Posts each request in a spool and waits for its answer, for as long as it takes."""

    takes_images = True

    def __init__(
        self, folder: Path, channel: str, notify: Callable[[str], None], memory: Path | None = None
    ) -> None:
        self.name = f"relay:{folder}"
        self.spool = Spool(folder)
        self.channel = channel
        self.notify = notify
        self._memory = Memory(memory, self.name)
        self.context_tokens = self._memory.recall().context_tokens

    def complete(self, request: Request) -> Reply:
        letter = Letter.of(request, self.channel)
        earlier = self.spool.collect(letter)
        if earlier and earlier.reply:
            return earlier.reply
        self.spool.post(letter)
        reminder = time.monotonic() + REMINDER_SECONDS
        while (answer := self.spool.collect(letter)) is None:
            if time.monotonic() > reminder:
                reminder += REMINDER_SECONDS
                if not (is_served(self.spool) or is_attended(self.spool.folder)):
                    reminder, folder = float("inf"), shlex.quote(str(self.spool.folder))
                    self.notify(
                        f"Nobody is answering request {letter.id}. "
                        f"Run `attobarn relay serve {folder} --model PROVIDER:MODEL`, "
                        f"or `attobarn relay next --dir {folder}`."
                    )
            time.sleep(POLL_SECONDS)
        if answer.context_tokens != self.context_tokens:
            self.context_tokens = answer.context_tokens
            self._memory.keep(Learned(context_tokens=self.context_tokens))
        if answer.reply is None:
            raise (ContextOverflow if answer.overflow else ModelError)(answer.error)
        return answer.reply


def is_by_hand(reply: Reply) -> bool:
    """Whether a person or a coding agent wrote it, who can reach more than the tools do.

    A provider's reply has a stamp or a count of tokens, also through `serve`; a replay's is free.
    """
    return not reply.stamp and reply.usage == Usage()


def is_served(spool: Spool) -> bool:
    return holder_of(spool.folder / LOCK) is not None


def _only_server(spool: Spool) -> contextlib.AbstractContextManager[None]:
    return lock(spool.folder / LOCK, refusal=f"Another `attobarn relay serve` has {spool.folder}.")


def _forward(spool: Spool, letter: Letter, model: Model, notify: Callable[[str], None]) -> None:
    try:
        answer = Answer(digest=letter.digest, reply=model.complete(letter.request))
    except Exception as error:  # The step that asked would otherwise wait for ever.
        overflow = isinstance(error, ContextOverflow)
        answer = Answer(digest=letter.digest, error=str(error), overflow=overflow)
    answer.context_tokens = model.context_tokens
    spool.answer(letter, answer)
    notify(f"{letter.id}: {'answered' if answer.reply else answer.error}")


def serve(
    spool: Spool,
    model: Model,
    *,
    jobs: int,
    rate: float | None,
    notify: Callable[[str], None],
    stop: threading.Event,
    beside: contextlib.AbstractContextManager[None] | None = None,
) -> None:
    """Forward requests until `stop` is set: `jobs` at once, and at most `rate` a minute.

    `beside` is entered meanwhile, once this is known to be the folder's only server.
    """
    running: dict[str, threading.Thread] = {}
    next_start = 0.0
    with _only_server(spool), beside or contextlib.nullcontext():
        while not stop.is_set():
            running = {key: thread for key, thread in running.items() if thread.is_alive()}
            for letter in spool.waiting():
                if len(running) >= jobs or time.monotonic() < next_start:
                    break
                if letter.id not in running:
                    next_start = time.monotonic() + (60 / rate if rate else 0)
                    running[letter.id] = threading.Thread(
                        target=_forward, args=(spool, letter, model, notify), daemon=True
                    )
                    running[letter.id].start()
            stop.wait(POLL_SECONDS)
