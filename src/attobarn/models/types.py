"""What is sent to a model and what comes back, in the Chat Completions format."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from pydantic import Field

from attobarn.errors import AttobarnError
from attobarn.files import Strict

# Told of a reply as it arrives. "begin" starts each attempt, and voids the pieces before it.
type Part = Literal["begin", "thinking", "text"]
type Watch = Callable[[Part, str], None]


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
    """The whole assistant message, with any provider's own fields, and who wrote it."""

    message: dict[str, Any]
    usage: Usage = Field(default_factory=Usage)
    model: str = ""
    finish_reason: str | None = None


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
    """Anything that answers requests: a provider, a recording or a relay."""

    name: str
    takes_images: bool
    context_tokens: int | None

    def complete(self, request: Request) -> Reply:
        """Return the next assistant message, or raise ModelError or ContextOverflow."""
        ...
