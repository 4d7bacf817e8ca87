"""What is sent to a model and what comes back, in the Chat Completions format."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from pydantic import Field

from attobarn.errors import AttobarnError
from attobarn.files import Strict

# Told of a reply as it arrives. "begin" starts each attempt, and voids the pieces before it.
type Part = Literal["begin", "thinking", "text"]
type Watch = Callable[[Part, str], None]

# In a request, the key under which an earlier reply names its model and its stamp.
ORIGIN = "attobarn_origin"


class ContextOverflow(AttobarnError):
    """The conversation is longer than the model can take."""


class ModelError(AttobarnError):
    """The model gave no reply."""


class Usage(Strict):
    """What one call used. None means unknown; cost is in US dollars."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost: float | None = None


class Reply(Strict):
    """The whole assistant message, with any provider's own fields, and who wrote it.

    `stamp` ties it to the conversation that it answers: see `messages.History`. The model was not
    shown the oldest `images_left_out` of the request's images.
    """

    message: dict[str, Any]
    usage: Usage = Field(default_factory=Usage)
    model: str = ""
    finish_reason: str | None = None
    stamp: str = ""
    images_left_out: int = 0

    @property
    def origin(self) -> dict[str, list[str]]:
        """What to add to the message in later requests, for it to keep its private fields."""
        return {ORIGIN: [self.model, self.stamp]} if self.stamp else {}


class Request(Strict):
    """A conversation so far.

    `step` is safe as a file name and unique in an analysis; `turn` counts the replies that the
    step has already had.
    """

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    step: str = "ask"
    role: str = "assistant"
    turn: int = 0


class Model(Protocol):
    """Anything that answers requests: a provider, a recording or a relay.

    `takes_images` and `context_tokens` are what is known so far, and may change with any call.
    """

    @property
    def name(self) -> str: ...
    @property
    def takes_images(self) -> bool: ...
    @property
    def context_tokens(self) -> int | None: ...

    def complete(self, request: Request) -> Reply:
        """Return the next assistant message, or raise ModelError or ContextOverflow."""
        ...
