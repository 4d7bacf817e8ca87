"""The lines of a journal. A run's whole state follows from them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from attobarn.files import Strict
from attobarn.models.types import Reply

ImageName = Annotated[str, Field(pattern=r"^[0-9a-f]{64}\.(png|jpeg)$")]


class Line(Strict):
    format: Literal[1] = 1


class Started(Line):
    """The part of every request that never changes."""

    kind: Literal["start"] = "start"
    system: str
    task: str
    images: list[ImageName] = Field(default_factory=list)
    tools: list[dict[str, Any]] = Field(default_factory=list)


class Replied(Line):
    """A reply as it came, and our estimate of the tokens in the request that it answers.

    `shown` are the images that this request was the first to show to the model.
    """

    kind: Literal["reply"] = "reply"
    estimate: int = 0
    shown: list[ImageName] = Field(default_factory=list)
    reply: Reply


class Answered(Line):
    """The result of the latest reply's call number `index`."""

    kind: Literal["result"] = "result"
    index: int
    text: str
    images: list[ImageName] = Field(default_factory=list)
    final: dict[str, Any] | None = None


class Continued(Line):
    """The turn is over and another follows, with a nudge or a warning if `advice` has one."""

    kind: Literal["continue"] = "continue"
    advice: str = ""


class Compacted(Line):
    """From now on the first `elided` turns are sent shortened, the first `dropped` not at all,
    and the task comes without its first `images` images."""

    kind: Literal["compact"] = "compact"
    elided: int = 0
    dropped: int = 0
    images: int = 0


class Stopped(Line):
    """The run ended. Running out of turns has no line, as it depends on the caller's budget."""

    kind: Literal["stop"] = "stop"
    stop: Literal["done", "repeating", "no_submission", "declined"]


class Asked(Line):
    """The user's next message in a chat, and who is to answer it."""

    kind: Literal["ask"] = "ask"
    text: str
    agent: str = ""
    model: str = ""


class Briefed(Line):
    """A chat goes on with other instructions or tools."""

    kind: Literal["brief"] = "brief"
    system: str
    tools: list[dict[str, Any]] = Field(default_factory=list)


class Consulted(Line):
    """A reply that a tool got from a model. It is paid for, but is no turn."""

    kind: Literal["consult"] = "consult"
    reply: Reply


Event = Annotated[
    Started | Replied | Answered | Continued | Compacted | Stopped | Asked | Briefed | Consulted,
    Field(discriminator="kind"),
]
