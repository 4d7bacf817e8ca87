"""One attempt at one call, through the openai SDK or litellm. Each is imported on first use."""

import json
import logging
import os
import weakref
from collections.abc import Iterable, Iterator, Sized
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from attobarn.errors import UsageError
from attobarn.models import catalog, ollama, responses, wire
from attobarn.models.failures import Failure
from attobarn.models.learned import Api
from attobarn.models.settings import Endpoint
from attobarn.models.survey import root_of
from attobarn.models.types import ModelError, Watch

if TYPE_CHECKING:
    import httpx2
    import openai

CONNECT_SECONDS = 15
QUESTION_SECONDS = 15
# A stream spends some 300 bytes on each token, and a looping model may never end it.
MAX_REPLY_BYTES = 128 * 2**20
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def quieten_litellm() -> None:
    """Otherwise its import fetches tables from the network, and loads any .env file."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")


def _litellm() -> Any:
    quieten_litellm()
    import litellm  # noqa: PLC0415

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # Its failures are raised as well.
    # It calls an ending that it does not know "stop", so Bedrock's failed call would be an answer.
    endings: Any = litellm.litellm_core_utils.core_helpers._FINISH_REASON_MAP
    endings.update(malformed_tool_use="function_call", malformed_model_output="function_call")
    return litellm


def _bounded[Piece: Sized](pieces: Iterable[Piece]) -> Iterator[Piece]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_REPLY_BYTES:
            raise ModelError(
                f"The model's reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB. Cap its "
                "length with `parameters = { max_tokens = ... }` in providers.toml."
            )
        yield piece


def read(response: "httpx2.Response", api: Api, watch: Watch) -> wire.Completion:
    """A response of either kind, streamed or whole, whatever was asked for; or raise Failure."""
    import httpx2  # noqa: PLC0415

    reader = responses if api == "responses" else wire
    body = b""
    try:
        if api == "ollama":
            return ollama.from_stream(filter(None, _bounded(response.iter_lines())), watch)
        if "event-stream" in response.headers.get("content-type", ""):
            events = (event.data for event in httpx2.EventSource(response, MAX_REPLY_BYTES))
            streamed: wire.Completion = reader.from_stream(filter(None, _bounded(events)), watch)
            return streamed
        body = b"".join(_bounded(response.iter_bytes()))
        whole: wire.Completion = reader.from_json(json.loads(body))
    except MALFORMED as error:
        text = body.decode(errors="replace") or repr(error)
        raise Failure(f"the response is not a whole reply: {text}") from None
    # Only here: a stream's headers are sent before its cost is known.
    whole.billed = response.headers.get("x-litellm-response-cost")
    return whole


class OpenAITransport:
    """Any server of OpenAI's kind. `post` spares importing and building the typed responses."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import httpx2  # noqa: PLC0415
        import openai  # noqa: PLC0415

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
    def _failures(self) -> Iterator["openai.OpenAI"]:
        import httpx2  # noqa: PLC0415
        import openai  # noqa: PLC0415

        client = self._client
        try:
            yield client
        except openai.APIStatusError as error:
            raise Failure(error.response.text, error.status_code, error.response.headers) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            raise Failure(f"no answer from {self.endpoint.base_url}: {cause}") from None

    def _text(self, address: str, body: dict[str, Any] | None = None) -> str:
        with self._failures() as client:
            brief = client.with_options(timeout=QUESTION_SECONDS)
            if body:
                return brief.post(address, body=body, cast_to=str)
            return brief.get(address, cast_to=str)

    def get(self, address: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """The JSON object there, or an empty one if this server has no such page."""
        try:
            text = self._text(address, body)
        except Failure as failure:
            if failure.transient:
                raise
            return {}
        with suppress(*MALFORMED):
            return dict(json.loads(text))
        return {}

    def models(self) -> list[str]:
        text = self._text("/models")
        try:
            return [str(model["id"]) for model in json.loads(text)["data"] or ()]
        except MALFORMED:
            raise Failure(f"the response is not a list of models: {text}") from None

    def send(self, api: Api, body: dict[str, Any], watch: Watch) -> wire.Completion:
        stream = self.endpoint.options.stream
        address = {
            "chat": "/chat/completions",
            "responses": "/responses",
            "ollama": f"{root_of(self.endpoint.base_url)}/api/chat",
        }[api]
        if stream or api == "ollama":
            body = body | {"stream": stream}
        if stream and api == "chat":
            body = body | {"stream_options": {"include_usage": True}}
        with self._failures() as client:
            import httpx2  # noqa: PLC0415

            response: Any = client.post(address, body=body, cast_to=httpx2.Response, stream=True)
            with closing(response):
                return read(response, api, watch)


class LiteLLMTransport:
    """Providers with their own protocol."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def models(self) -> list[str]:
        """Those that the key is offered, where litellm can ask; else those of its table."""
        litellm = _litellm()

        endpoint = self.endpoint
        offered = endpoint.key and litellm.get_valid_models(
            check_provider_endpoint=True,
            custom_llm_provider=endpoint.provider,
            api_key=endpoint.key,
            api_base=endpoint.base_url or None,
        )
        names = offered or catalog.chat_models(endpoint.provider)
        return [name.removeprefix(f"{endpoint.provider}/") for name in names]

    def send(self, api: Api, body: dict[str, Any], watch: Watch) -> wire.Completion:
        litellm = _litellm()

        endpoint = self.endpoint
        streamed = {"stream": True, "stream_options": {"include_usage": True}}
        try:
            response = litellm.completion(
                **body | {"model": f"{endpoint.provider}/{endpoint.model}"},
                **streamed if endpoint.options.stream else {},
                api_key=endpoint.key or None,
                base_url=endpoint.base_url or None,
                timeout=endpoint.options.timeout,
                max_retries=0,
            )
            if not endpoint.options.stream:
                return wire.from_json(json.loads(response.model_dump_json(warnings=False)))
            chunks = (chunk.model_dump_json(warnings=False) for chunk in response)
            completion = wire.from_stream(_bounded(chunks), watch)
        except (Failure, ModelError):
            raise
        except Exception as error:  # litellm's exceptions have no base class of their own.
            headers = getattr(error, "litellm_response_headers", None)
            raise Failure(str(error), getattr(error, "status_code", 400), headers) from None
        # litellm ends a stream that was cut with a "stop" of its own making.
        if not (response.received_finish_reason or response.intermittent_finish_reason):
            raise Failure("the reply was cut off before its end")
        return completion
