"""The messages of the next request, as a pure function of the run's state."""

import json
from collections.abc import Callable
from typing import Any

from attobarn.agent.events import Compacted
from attobarn.agent.output import shorten
from attobarn.agent.state import State, Turn

Message = dict[str, Any]
ImageUrl = Callable[[str], str]

ELIDED_OUTPUT = 400
ELIDED_PROSE = 2000
UNANSWERED = 20000  # characters of a message that got no reply, perhaps for being too long
EARLIER_MESSAGES = 8000
KEPT_WHOLE = ("load_skill",)  # Their results are instructions.
REMOVED = "[The image was removed to save room.]"


def render(state: State, compaction: Compacted, image_url: ImageUrl | None) -> list[Message]:
    """The history. `image_url` maps an image's name to its URL; None if the model takes none."""
    start = state.start
    messages: list[Message] = [{"role": "system", "content": start.system}] if start.system else []
    task = _join(start.task, _opening(state, compaction))
    if start.images and image_url:
        shown = [_image(image_url(name)) for name in start.images[compaction.images :]]
        parts = [_text(task), *[_text(REMOVED)] * compaction.images, *shown]
        messages.append({"role": "user", "content": parts})
    else:
        messages.append({"role": "user", "content": _join(task, _unseen(start.images))})
    for number, turn in enumerate(state.turns[compaction.dropped :], compaction.dropped):
        advice = turn.advice or ""
        if 0 < number == compaction.dropped:
            # Said here, since a second user message after the task breaks strict chat templates.
            advice = _join(advice, f"[Your first {number} turns were dropped to save room.]")
        said = _said(state, compaction, number + 1)
        if not turn.calls:
            advice = _join(advice, said)
        messages += _exchange(turn, advice, number < compaction.elided, image_url)
        if turn.calls and said:
            # Strict chat templates want a reply between a tool's result and the user's message.
            messages += [
                {"role": "assistant", "content": "(stopped)"},
                {"role": "user", "content": said},
            ]
    return messages


def _said(state: State, compaction: Compacted, place: int) -> str:
    """What the user said after `place` turns of a chat. The latest message is never cut."""
    if place not in state.said:
        return ""
    *unanswered, last = state.said[place]
    text = _join(*(shorten(each, UNANSWERED) for each in unanswered), last)
    old = place < compaction.elided and place < max(state.said)
    return shorten(text, ELIDED_PROSE) if old else text


def _opening(state: State, compaction: Compacted) -> str:
    """The user's first message, with those whose turns were dropped."""
    said = [_said(state, compaction, place) for place in state.said if place <= compaction.dropped]
    return _join(shorten(_join(*said[:-1]), EARLIER_MESSAGES), *said[-1:])


def _exchange(turn: Turn, advice: str, elide: bool, image_url: ImageUrl | None) -> list[Message]:
    messages = [_elide_reply(turn) if elide else turn.message]
    if not turn.calls:
        return [*messages, {"role": "user", "content": advice}]
    parts: list[Message] = []
    for index, call in enumerate(turn.calls):
        result = turn.results[index]
        cut = elide and call.name not in KEPT_WHOLE
        text = shorten(result.text, ELIDED_OUTPUT) if cut else result.text
        if not image_url:
            text = _join(text, _unseen(result.images))
        elif result.images and elide:
            text = _join(text, REMOVED)
        elif result.images:
            parts.append(_text(f"From call {index + 1} ({call.name}): {shorten(text, 200)}"))
            parts += [_image(image_url(name)) for name in result.images]
        last = index == len(turn.calls) - 1
        content = _join(text or "(no output)", call.remark, advice if last else "")
        messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
    # A tool message can hold only text, and nothing may come between a reply's tool messages.
    return [*messages, {"role": "user", "content": parts}] if parts else messages


def _elide_reply(turn: Turn) -> Message:
    message = dict(turn.message)
    for key in ("content", "reasoning_content", "reasoning"):
        if isinstance(message.get(key), str):
            message[key] = shorten(message[key], ELIDED_PROSE)
    if turn.calls:
        message["tool_calls"] = [
            _with_arguments(item, short)
            if (short := _elide_value(call.arguments)) != call.arguments
            else item
            for item, call in zip(message["tool_calls"], turn.calls, strict=True)
        ]
    return message


def _with_arguments(item: Message, arguments: Any) -> Message:
    text = json.dumps(arguments, ensure_ascii=False)
    return {**item, "function": {**item["function"], "arguments": text}}


def _elide_value(value: Any) -> Any:
    """Shorten the strings inside arguments, which so stay valid JSON."""
    if isinstance(value, dict):
        return {key: _elide_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_elide_value(item) for item in value]
    return shorten(value, ELIDED_OUTPUT) if isinstance(value, str) else value


def _unseen(images: list[str]) -> str:
    if not images:
        return ""
    return f"[{len(images)} image(s) not shown: you cannot see images. Do not describe them.]"


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _text(text: str) -> Message:
    return {"type": "text", "text": text}


def _image(url: str) -> Message:
    return {"type": "image_url", "image_url": {"url": url}}
