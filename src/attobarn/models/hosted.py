"""A model at a provider: fits the request to the server, retries, and prices the reply."""

import math
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from attobarn.models import adapting, catalog, images, settings, silence, survey, usage, wire
from attobarn.models.dialects import Dialect
from attobarn.models.failures import Failure
from attobarn.models.learned import Api, Memory
from attobarn.models.messages import History, estimate_tokens, text_of
from attobarn.models.transports import LiteLLMTransport, OpenAITransport
from attobarn.models.types import ContextOverflow, ModelError, Reply, Request, Watch

LONGEST_BACKOFF = 60
SURVEYS = 3
OLLAMA_SMALLEST_WINDOW = 2048
UNREACHED = (
    "Check the provider's base_url. On a machine with no network, use --model relay:DIR, and "
    "`attobarn relay serve DIR` on a login node."
)


def memory_of(endpoint: settings.Endpoint, folder: Path | None) -> Memory:
    """What was learnt under other settings does not hold."""
    return Memory(folder, repr(endpoint))


class HostedModel:
    def __init__(
        self, endpoint: settings.Endpoint, notify: Callable[[str], None], memory: Path | None = None
    ) -> None:
        self.endpoint = endpoint
        self.notify = notify
        self.name = f"{endpoint.provider}:{endpoint.model}"
        self._memory = memory_of(endpoint, memory)
        self.learned = self._memory.recall()
        self._transport = (LiteLLMTransport if endpoint.litellm else OpenAITransport)(endpoint)
        self._refused: set[str] = set()  # the stamps of replies whose reasoning the server refused
        self.first_replies: list[Reply] = []  # those to the probe, which are paid for too
        self._surveys_left = SURVEYS
        self._known_room: float = OLLAMA_SMALLEST_WINDOW  # tokens that Ollama takes uncut
        self._token_ratio = 1.0  # the server's latest count over our estimate

    @property
    def dialect(self) -> Dialect:
        return Dialect(self.endpoint, self.learned)

    @property
    def takes_images(self) -> bool:
        return self.endpoint.options.images is not False and self.learned.max_images > 0

    @property
    def context_tokens(self) -> int | None:
        return self.dialect.window

    def learn(self, **facts: object) -> None:
        if (learned := self.learned.model_copy(update=facts)) != self.learned:
            self.learned = learned
            self._memory.keep(learned)

    def complete(self, request: Request, watch: Watch | None = None) -> Reply:
        """A request that is refused for its form is sent again in another, which is then kept."""
        self._survey()
        tried = self.learned
        found: dict[str, object] = {}
        untried: set[Api] = set() if self.endpoint.options.api else {"chat", "responses"}
        while True:
            dialect = Dialect(self.endpoint, tried)
            untried.discard(dialect.api)
            most = tried.max_images if self.takes_images else 0
            shown, left_out = images.within_limits(request.messages, most, tried.image_side)
            history = History(self.name, shown, request.tools, self._refused)
            try:
                completion = self._send(dialect, history, request, watch)
                break
            except Failure as failure:
                change = self._adapt(failure, dialect, history, request, untried)
                tried = tried.model_copy(update=change.facts)
                found |= {} if change.is_guess else change.facts
        self.learn(**found)
        used = usage.measure(
            completion.usage, completion.billed, self.endpoint.options, dialect.listed
        )
        self._refuse_cut_prompt(dialect, history, used.prompt_tokens)
        if used.prompt_tokens:
            self._token_ratio = used.prompt_tokens / estimate_tokens(shown, request.tools)
        return Reply(
            message=completion.message,
            usage=used,
            model=self.name,
            finish_reason=completion.finish_reason,
            stamp=history.stamp(completion.message),
            images_left_out=left_out,
        )

    def offered(self) -> list[str]:
        """The models that this one's provider has."""
        try:
            return sorted({name.removeprefix("models/") for name in self._transport.models()})
        except Failure as failure:
            cure = f"Check {self.endpoint.key_name}." if failure.denied else UNREACHED
            raise ModelError(
                f"{self.endpoint.provider} listed no models ({self._summary(failure)}). {cure}"
            ) from None

    def _survey(self) -> None:
        """Ask once. A server that fails to answer is asked again before the next few calls."""
        endpoint, transport = self.endpoint, self._transport
        if self.learned.surveyed or endpoint.is_vendor or isinstance(transport, LiteLLMTransport):
            return
        self._surveys_left -= 1
        if self._surveys_left < 0:
            return
        ask = partial(survey.survey, transport.get, endpoint.base_url, endpoint.model)
        with suppress(Failure):
            # Ollama is waited for: were it not known for what it is, it would cut prompts.
            found = self._persist(ask) if endpoint.provider.startswith("ollama") else ask()
            self.learn(**found.model_dump(exclude_defaults=True))

    def _ask_ollamas_window(self) -> int | None:
        if isinstance(transport := self._transport, OpenAITransport):
            with suppress(Failure):
                endpoint = self.endpoint
                return survey.ollama_window(transport.get, endpoint.base_url, endpoint.model)
        return None

    def _refuse_cut_prompt(self, dialect: Dialect, history: History, counted: int | None) -> None:
        """Ollama behind a gateway cannot be told not to cut. A word is at least one token."""
        if dialect.api == "ollama" and not self.learned.context_tokens:
            self.learn(context_tokens=self._ask_ollamas_window())
        by_ollama = self.endpoint.provider.startswith("ollama") or "ollama" in dialect.real_name
        if not (by_ollama and counted):
            return
        words = sum(len(re.findall(r"[A-Za-z]+", text_of(m))) for m in history.messages)
        if counted < words:
            rounded = max(2 ** (counted - 1).bit_length(), OLLAMA_SMALLEST_WINDOW)
            self.learn(context_tokens=self._ask_ollamas_window() or rounded)
            raise ContextOverflow(
                f"{self.name} read only {counted} tokens of a prompt of {words} words, so its "
                "reply is not used. Raise OLLAMA_CONTEXT_LENGTH on the server."
            )
        if dialect.api != "ollama":
            size = estimate_tokens(history.messages, [])
            window = self._measure_window(dialect, 2 * max(size, counted))
            if window and max(size, counted) > 0.8 * window:
                raise ContextOverflow(
                    f"{self.name} reads only {window} tokens of a prompt, so its reply is not "
                    "used. Raise OLLAMA_CONTEXT_LENGTH on the server."
                )

    def _measure_window(self, dialect: Dialect, needed: int) -> int | None:
        """A small cut shows in no count. So send a prompt of known length, and see what is read."""
        if needed <= self._known_room or self.endpoint.options.context_tokens:
            return None
        length = 2 * needed
        body = dialect.body([{"role": "user", "content": "a " * length}], []) | {"max_tokens": 1}
        try:
            reply = self._persist(lambda: self._transport.send(dialect.api, body, lambda *_: None))
        except Failure as failure:
            if failure.overflow:  # A server that refuses does not cut.
                self._known_room = math.inf
            return None
        read = usage.count(reply.usage.get("prompt_tokens")) or length
        self._known_room = read if read >= length else math.inf
        if read >= length:
            return None
        self.learn(context_tokens=min(read, self.context_tokens or read))
        return read

    def _send(
        self, dialect: Dialect, history: History, request: Request, watch: Watch | None
    ) -> wire.Completion:
        body = dialect.body(history.messages, request.tools)

        def attempt() -> wire.Completion:
            if watch:
                watch("begin", "")
            with silence.remarked(self._still_waiting, watch) as hear:
                return self._transport.send(dialect.api, body, hear)

        return self._persist(attempt, has_images=any(map(images.images_in, history.messages)))

    def _persist[Result](self, attempt: Callable[[], Result], has_images: bool = False) -> Result:
        """Wait out what passes. Any other Failure is raised."""
        backoff, waited, first_failure = 1.0, 0.0, None
        while True:
            try:
                return attempt()
            except Failure as failure:
                if not failure.transient or (has_images and failure.about_images):
                    raise
                summary = self._summary(failure)
                first_failure = first_failure or time.monotonic()
                waited = max(waited, time.monotonic() - first_failure)
                pause = max(failure.retry_after, backoff * random.uniform(0.75, 1))
                if waited + pause > self.endpoint.options.retry_seconds:
                    asked = f" and asks for {pause:.0f} s more" if failure.retry_after else ""
                    cure = "" if failure.status else f" {UNREACHED}"
                    raise ModelError(
                        f"{self.name} still fails after {waited:.0f} s of retries{asked} "
                        f"({summary}). Resume when it is back, or with another --model.{cure}"
                    ) from None
                self.notify(f"{self.name}: {summary}; retrying in {pause:.0f} s")
                time.sleep(pause)
                waited += pause
                backoff = min(backoff * 2, LONGEST_BACKOFF)

    def _adapt(
        self, failure: Failure, dialect: Dialect, sent: History, request: Request, untried: set[Api]
    ) -> adapting.Change:
        """What to change for another attempt, or else the error that ends the call."""
        summary, tried = self._summary(failure), dialect.learned
        if failure.spent:
            raise ModelError(
                f"The budget for {self.name} is spent ({summary}). "
                "Resume when it has been raised or renewed, or with another --model."
            ) from None
        if failure.denied:
            raise ModelError(
                f"{self.name} denied access ({summary}). Check {self.endpoint.key_name}, and that "
                "the provider admits this network."
            ) from None
        if failure.about_reasoning and sent.stamps:
            self._refused |= sent.stamps
            self.notify(f"{self.name}: {summary}; going on without its earlier reasoning")
            return adapting.Change({}, "")
        count = sum(len(images.images_in(message)) for message in sent.messages)
        change = adapting.another_form(tried, failure, dialect.api, untried)
        if change := change or adapting.fewer_images(tried, failure, count):
            self.notify(f"{self.name}: {summary}; trying with {change.words}")
            return change
        if failure.overflow:
            size = estimate_tokens(sent.messages, request.tools) * max(self._token_ratio, 1)
            loaded = self._ask_ollamas_window() if dialect.api == "ollama" else None
            limit = failure.token_limit or loaded or max(int(size) - 1, 1)
            self.learn(context_tokens=min(limit, self.context_tokens or limit))
        if failure.overflow or failure.status == 413:
            raise ContextOverflow(
                f"The conversation is too long for {self.name} ({summary})."
            ) from None
        day = catalog.retired(dialect.listed)
        retired = f" Its shutdown was set for {day}." if day else ""
        raise ModelError(f"{self.name} refused the request ({summary}).{retired}") from None

    def _still_waiting(self, seconds: float) -> None:
        limit = self.endpoint.options.timeout
        self.notify(f"{self.name}: no word for {seconds:.0f} s; waiting up to {limit:.0f} s")

    def _summary(self, failure: Failure) -> str:
        return failure.summary([self.endpoint.key, *settings.key_values(shortest=1).values()])
