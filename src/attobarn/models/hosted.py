"""A model at a provider: prepares the request, retries, and prices the reply."""

import json
import random
import time
from collections.abc import Callable
from typing import Any

from attobarn.models import catalog, messages, settings, silence, usage, wire
from attobarn.models.failures import Failure
from attobarn.models.transports import LiteLLMTransport, OpenAITransport
from attobarn.models.types import ContextOverflow, ModelError, Reply, Request, Watch

LONGEST_BACKOFF = 60
# No tokenizer packs ordinary text this tightly, so a lower count means that the prompt was cut.
CHARACTERS_PER_TOKEN_AT_MOST = 10


class HostedModel:
    def __init__(self, endpoint: settings.Endpoint, notify: Callable[[str], None]) -> None:
        self.endpoint = endpoint
        self.notify = notify
        self.name = f"{endpoint.provider}:{endpoint.model}"
        self._listed = catalog.entry(endpoint.provider, endpoint.model)
        self._transport = (LiteLLMTransport if endpoint.litellm else OpenAITransport)(endpoint)
        self.takes_images = endpoint.options.images
        self.context_tokens: int | None = endpoint.options.context_tokens or self._listed.get(
            "max_input_tokens"
        )

    def complete(self, request: Request, watch: Watch | None = None) -> Reply:
        completion = self._persist(request, watch)
        used = usage.measure(
            completion.usage, completion.billed, self.endpoint.options, self._listed
        )
        if self.endpoint.provider == "ollama" and used.prompt_tokens:
            length = len(json.dumps(messages.without_images(request.messages), ensure_ascii=False))
            if length > used.prompt_tokens * CHARACTERS_PER_TOKEN_AT_MOST:
                self.notify(
                    f"{self.name} read {used.prompt_tokens} tokens of a {length}-character prompt, "
                    "so it probably cut it. Raise OLLAMA_CONTEXT_LENGTH on the server."
                )
        return Reply(
            message=completion.message,
            usage=used,
            model=self.name,
            finish_reason=completion.finish_reason,
        )

    def offered(self) -> list[str]:
        """The models that this one's provider has."""
        try:
            return sorted({name.removeprefix("models/") for name in self._transport.models()})
        except Failure as failure:
            denied = failure.status in (401, 403)
            cure = f"Check {self.endpoint.key_name}." if denied else "Check its base_url."
            raise ModelError(
                f"{self.endpoint.provider} listed no models ({self._summary(failure)}). {cure}"
            ) from None

    def _body(self, request: Request, images: bool) -> dict[str, Any]:
        conversation = request.messages if images else messages.without_images(request.messages)
        if "claude" in self.endpoint.model.lower():
            conversation = messages.with_cache_marks(conversation)
        if self.endpoint.provider == "gemini" and not self.endpoint.litellm:
            conversation = messages.with_thought_signatures(conversation)
        tools = {"tools": request.tools} if request.tools else {}
        return self.endpoint.options.parameters | tools | {"messages": conversation}

    def _persist(self, request: Request, watch: Watch | None) -> wire.Completion:
        images = self.takes_images
        backoff, waited, first_failure = 1.0, 0.0, None
        while True:
            if watch:
                watch("begin", "")
            try:
                with silence.remarked(self._still_waiting, watch) as hear:
                    completion = self._transport.send(self._body(request, images), hear)
            except Failure as failure:
                summary = self._summary(failure)
                self._stop_if_final(failure, summary)
                if images and failure.may_refuse_images and messages.has_images(request.messages):
                    images = False
                    self.notify(f"{self.name}: {summary}; trying without images")
                    continue
                if not failure.transient:
                    raise ModelError(f"{self.name} refused the request ({summary}).") from None
                first_failure = first_failure or time.monotonic()
                waited = max(waited, time.monotonic() - first_failure)
                pause = max(failure.retry_after, backoff * random.uniform(0.75, 1))
                if waited + pause > self.endpoint.options.retry_seconds:
                    asked = f" and asks for {pause:.0f} s more" if failure.retry_after else ""
                    raise ModelError(
                        f"{self.name} still fails after {waited:.0f} s of retries{asked} "
                        f"({summary}). Resume when it is back, or with another --model."
                    ) from None
                self.notify(f"{self.name}: {summary}; retrying in {pause:.0f} s")
                time.sleep(pause)
                waited += pause
                backoff = min(backoff * 2, LONGEST_BACKOFF)
            else:
                self.takes_images = self.takes_images and images
                return completion

    def _still_waiting(self, seconds: float) -> None:
        limit = self.endpoint.options.timeout
        self.notify(f"{self.name}: no word for {seconds:.0f} s; waiting up to {limit:.0f} s")

    def _summary(self, failure: Failure) -> str:
        env = settings.variables()
        return failure.summary([self.endpoint.key, *(env.get(n, "") for n in settings.key_names())])

    def _stop_if_final(self, failure: Failure, summary: str) -> None:
        if failure.spent:
            raise ModelError(
                f"The budget for {self.name} is spent ({summary}). "
                "Resume when it has been raised, or with another --model."
            ) from None
        if failure.status in (401, 403):
            raise ModelError(
                f"{self.name} denied access ({summary}). Check {self.endpoint.key_name}, and that "
                "the provider admits this network; then resume."
            ) from None
        if failure.overflow:
            raise ContextOverflow(
                f"The conversation is too long for {self.name} ({summary})."
            ) from None
