"""Changes to a conversation that one server or another needs. None alters its argument."""

from typing import Any

Messages = list[dict[str, Any]]
NO_IMAGE = "[An image was left out: this model takes none.]"


def _is_image(part: dict[str, Any]) -> bool:
    return part.get("type") == "image_url"


def has_images(messages: Messages) -> bool:
    return any(
        isinstance(message.get("content"), list) and any(map(_is_image, message["content"]))
        for message in messages
    )


def without_images(messages: Messages) -> Messages:
    def plain(parts: list[dict[str, Any]]) -> str:
        return "\n".join(NO_IMAGE if _is_image(part) else part.get("text", "") for part in parts)

    return [m | {"content": plain(m["content"])} if has_images([m]) else m for m in messages]


def with_cache_marks(messages: Messages) -> Messages:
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


def with_thought_signatures(messages: Messages) -> Messages:
    """Gemini refuses unsigned tool calls, such as another model's, without this placeholder."""
    placeholder = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    signed = []
    for message in messages:
        calls = message.get("tool_calls")
        if calls and not any("extra_content" in call for call in calls):
            message = message | {
                "tool_calls": [calls[0] | {"extra_content": placeholder}, *calls[1:]]
            }
        signed.append(message)
    return signed
