"""A scripted model that checks each request as a strict server would."""

import json
import re
import struct
import zlib
from dataclasses import dataclass, field

from attobarn.models import ContextOverflow, Reply, Request, Usage


def call(name, arguments=None, **fields):
    """A tool call. Arguments given as a string are sent as they are."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return {"type": "function", "function": {"name": name, "arguments": text}, **fields}


def calls(*items):
    return {"role": "assistant", "content": None, "tool_calls": list(items)}


def say(text):
    return {"role": "assistant", "content": text}


def png(width=2, height=1):
    def chunk(kind, body):
        checksum = struct.pack(">I", zlib.crc32(kind + body))
        return struct.pack(">I", len(body)) + kind + body + checksum

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(width + 1) * height))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def check_history(messages):
    json.dumps(messages, ensure_ascii=False).encode()
    waiting, ids, previous = [], set(), None
    for message in messages:
        role = message["role"]
        assert role != previous or role == "tool"
        previous = role
        if role == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
        assert message.get("content") or message.get("tool_calls")
        assert message.get("tool_calls", True)
        for item in message.get("tool_calls", []):
            assert item["id"] and item["id"] not in ids
            assert re.fullmatch(r"[\w-]{1,64}", item["function"]["name"], re.ASCII)
            assert isinstance(json.loads(item["function"]["arguments"]), dict)
            ids.add(item["id"])
            waiting.append(item["id"])
    assert not waiting
    assert previous in ("user", "tool")


@dataclass
class Scripted:
    """Answers turn N with entry N: a Reply, or a message whose calls get ids if they lack them."""

    script: list
    name: str = "scripted"
    takes_images: bool = True
    context_tokens: int | None = None
    refuse_over: int | None = None  # characters
    requests: list[Request] = field(default_factory=list)

    def complete(self, request):
        check_history(request.messages)
        if self.refuse_over and len(json.dumps(request.messages)) > self.refuse_over:
            raise ContextOverflow("too long")
        self.requests.append(request.model_copy(deep=True))
        entry = self.script[request.turn]
        if isinstance(entry, Reply):
            return entry
        if "tool_calls" in entry:
            items = enumerate(entry["tool_calls"])
            entry = {**entry, "tool_calls": [{"id": f"t{request.turn}n{n}", **c} for n, c in items]}
        usage = Usage(prompt_tokens=10, completion_tokens=2, cost=0.25)
        return Reply(message=entry, usage=usage, model=self.name)

    def last(self, turn=-1):
        """What the model had just been told at that turn."""
        return self.requests[turn].messages[-1]["content"]
