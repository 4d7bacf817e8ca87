"""One attempt at one call, through the openai SDK or litellm. Each is imported on first use."""

import gc
import importlib
import os
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from attobarn.errors import UsageError
from attobarn.models import catalog, wire
from attobarn.models.failures import Failure
from attobarn.models.settings import Endpoint
from attobarn.models.types import ModelError, Watch

if TYPE_CHECKING:
    import openai

CONNECT_SECONDS = 15
# A stream spends some 300 bytes on each token, and a looping model may never end it.
MAX_REPLY_BYTES = 128 * 2**20


@cache
def _load(sdk: str) -> None:
    """An SDK defines thousands of lasting classes, which the garbage collector need not scan."""
    gc.disable()
    try:
        importlib.import_module(sdk)
        gc.freeze()
    finally:
        gc.enable()


def _bounded(pieces: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_REPLY_BYTES:
            raise ModelError(
                f"The model's reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB. Cap its "
                "length with `parameters = { max_tokens = ... }` in providers.toml."
            )
        yield piece


class OpenAITransport:
    """Any Chat Completions server. `post` spares importing and building the typed responses."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @cached_property
    def _client(self) -> "openai.OpenAI":
        _load("openai")
        import httpx2
        import openai

        # Plain HTTP needs no certificates, which are slow to load; redirects are then not followed.
        secure = self.endpoint.base_url.startswith("https:")
        try:
            http = openai.DefaultHttpxClient(verify=secure, follow_redirects=secure)
            weakref.finalize(self, http.close)
            return openai.OpenAI(
                base_url=self.endpoint.base_url,
                api_key=self.endpoint.key or "none",
                max_retries=0,
                timeout=openai.Timeout(self.endpoint.options.timeout, connect=CONNECT_SECONDS),
                default_headers={"x-litellm-include-cost-in-streaming-usage": "true"},
                http_client=http,
            )
        except httpx2.InvalidURL as error:
            raise UsageError(f"{self.endpoint.provider}'s base URL is wrong: {error}") from None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        import httpx2
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            raise Failure(error.response.text, error.status_code, error.response.headers) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            raise Failure(f"no answer from {self.endpoint.base_url}: {cause}") from None

    def models(self) -> list[str]:
        client = self._client
        import httpx2

        with self._failures():
            response = client.get("/models", cast_to=httpx2.Response, options={"timeout": 30})
        try:
            return [str(model["id"]) for model in response.json()["data"] or ()]
        except (ValueError, LookupError, TypeError):
            raise Failure(f"the response is not a list of models: {response.text}") from None

    def send(self, body: dict[str, Any], watch: Watch | None = None) -> wire.Completion:
        client = self._client
        import httpx2

        body = {"model": self.endpoint.model} | body
        if self.endpoint.options.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        with self._failures():
            response: Any = client.post(
                "/chat/completions", body=body, cast_to=httpx2.Response, stream=True
            )
            with closing(response):
                pieces = _bounded(response.iter_bytes())
                content = wire.follow(pieces, watch) if watch else b"".join(pieces)
        completion = wire.parse(content)
        # A stream's headers are sent before its cost is known.
        if "event-stream" not in response.headers.get("content-type", ""):
            completion.billed = response.headers.get("x-litellm-response-cost")
        return completion


class LiteLLMTransport:
    """Providers with their own protocol. Unstreamed, as litellm passes a cut stream for whole."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def models(self) -> list[str]:
        return catalog.chat_models(self.endpoint.provider)

    def send(self, body: dict[str, Any], watch: Watch | None = None) -> wire.Completion:
        # Otherwise the import fetches prices from the network and loads any .env file.
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
        _load("litellm")
        import litellm

        litellm.suppress_debug_info = True
        endpoint = self.endpoint
        try:
            response = litellm.completion(
                model=f"{endpoint.provider}/{endpoint.model}",
                api_key=endpoint.key or None,
                base_url=endpoint.base_url or None,
                timeout=endpoint.options.timeout,
                max_retries=0,
                **body,
            )
        except Exception as error:  # litellm's exceptions have no base class of their own.
            headers = getattr(error, "litellm_response_headers", None)
            raise Failure(str(error), getattr(error, "status_code", 400), headers) from None
        return wire.parse(response.model_dump_json(warnings=False).encode())
