"""A conversation as one model can take it. No function here alters its argument."""

import hashlib
import json
from collections.abc import Collection
from typing import Any

from attobarn.models.images import images_in
from attobarn.models.types import ORIGIN

type Message = dict[str, Any]

CHARACTERS_PER_TOKEN = 4
IMAGE_TOKENS = 1500
# Claude's thinking, as litellm and OpenRouter carry it. It is signed with all that came before.
BOUND = ("thinking_blocks", "reasoning_details")


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return "" if content is None else str(content)


def thinking_of(message: Message) -> str:
    """The reasoning in a message or a piece of one, under either name that servers give it."""
    thinking = message.get("reasoning_content") or message.get("reasoning")
    return thinking if isinstance(thinking, str) else ""


def plain(message: Message) -> Message:
    """An assistant's message with only the fields that every server knows."""
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {key: call["function"][key] for key in ("name", "arguments")},
        }
        for call in message.get("tool_calls") or ()
    ]
    bare = {"role": "assistant", "content": message.get("content")}
    return bare | {"tool_calls": calls} if calls else bare


def estimate_tokens(messages: list[Message], tools: list[Message]) -> int:
    """Signatures and encrypted reasoning are left out: their length says nothing of their cost."""
    said = [
        [m["role"], text_of(m), thinking_of(m), plain(m).get("tool_calls"), m.get("tool_call_id")]
        for m in messages
    ]
    length = len(json.dumps([said, tools], ensure_ascii=False))
    return length // CHARACTERS_PER_TOKEN + IMAGE_TOKENS * sum(len(images_in(m)) for m in messages)


class History:
    """The messages for one model, with no private field that it would refuse.

    A reply is stamped with a digest of itself and of all that was sent before it. Another model's
    reply loses its private fields and its call ids. The model's own loses its signed thinking if
    anything up to it has changed since: by compaction, new instructions or an image left out.
    """

    def __init__(
        self, model: str, messages: list[Message], tools: list[Message], refused: Collection[str]
    ) -> None:
        self._digest = hashlib.sha256(json.dumps([model, tools], sort_keys=True).encode())
        self.messages: list[Message] = []
        self.stamps: set[str] = set()  # of the replies that keep their private fields
        renamed: dict[str, str] = {}
        for given in messages:
            message = {key: value for key, value in given.items() if key != ORIGIN}
            author, stamp = given.get(ORIGIN, ("", ""))
            if message["role"] == "tool":
                old = message["tool_call_id"]
                message["tool_call_id"] = renamed.pop(old, old)
            elif message["role"] == "assistant" and (author != model or stamp in refused):
                message = plain(message)
                for call in message.get("tool_calls", ()):
                    old, call["id"] = call["id"], _portable_id(call["id"], len(self.messages))
                    renamed[old] = call["id"]
            elif message["role"] == "assistant":
                self.stamps.add(stamp)
                if any(map(message.get, BOUND)) and stamp != self.stamp(message):
                    message = plain(message)
            self._digest.update(json.dumps(message, sort_keys=True).encode())
            self.messages.append(message)

    def stamp(self, reply: Message) -> str:
        digest = self._digest.copy()
        digest.update(json.dumps(reply, sort_keys=True).encode())
        return digest.hexdigest()[:16]


def _portable_id(old: str, place: int) -> str:
    """Nine letters and digits, the only form that Mistral's chat template takes."""
    return hashlib.sha256(f"{place} {old}".encode()).hexdigest()[:9]


def with_cache_marks(messages: list[Message]) -> list[Message]:
    """Claude caches only up to a mark: the system text, the previous request and this one."""
    replies = [n for n, message in enumerate(messages) if message.get("role") == "assistant"]
    places = {0, len(messages) - 1, *(n - 1 for n in replies[-1:])}
    marked = list(messages)
    for n, message in enumerate(messages):
        if n in places and (content := message.get("content")):
            *rest, last = (
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            )
            marked[n] = message | {
                "content": [*rest, last | {"cache_control": {"type": "ephemeral"}}]
            }
    return marked
