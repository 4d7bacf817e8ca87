"""A Chat Completions server on loopback, whose replies a test scripts."""

import base64
import io
import itertools
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from PIL import Image, ImageColor

KEY = "test-key-0123456789"
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
MODELS = ("small", "models/large")
_call_numbers = itertools.count(1)


@dataclass
class Fault:
    """A response given exactly (text, bytes, or JSON for the rest), or a dropped connection."""

    status: int = 500
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = field(default_factory=lambda: {"error": {"message": "scripted fault"}})
    drop: bool = False


def say(text):
    return {"role": "assistant", "content": text}


def call(*calls):
    """A message that calls tools, each (name, arguments); text arguments go as they are."""
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {
                "id": f"call_{next(_call_numbers)}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
            }
            for name, arguments in calls
        ],
    }


def probe_answer(body):
    """What a sighted model answers to the call that precedes a run. None for any other request."""
    if [tool["function"]["name"] for tool in body.get("tools") or ()] != ["report"]:
        return None
    parts = [p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"]]
    colour = "none"
    for url in (part["image_url"]["url"] for part in parts if part["type"] == "image_url"):
        picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        pixel = picture.convert("RGB").getpixel((0, 0))
        colour = next(name for name in ImageColor.colormap if ImageColor.getrgb(name) == pixel)
    return call(("report", {"colour": colour}))


def chunk(delta, finish=None, **fields):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **fields}


def events(*chunks, done=True):
    """A stream of exactly these chunks."""
    lines = [json.dumps(item, ensure_ascii=False) for item in chunks] + ["[DONE]"] * done
    body = "".join(f"data: {line}\n\n" for line in lines)
    return Fault(200, {"Content-Type": "text/event-stream"}, body)


def held(first, release, rest):
    """A stream that stops after the delta `first`, until the event `release` is set."""

    def chunks():
        yield chunk(first)
        release.wait()
        yield chunk({"content": rest}, "stop", usage=USAGE)

    return Fault(200, body=chunks())


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _response(message, request):
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    head = {"id": "chatcmpl-1", "created": 1, "model": request.get("model")}
    if not request.get("stream"):
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        body = head | {"object": "chat.completion", "choices": choices, "usage": USAGE}
        return Fault(200, body=body)
    deltas = [{k: v for k, v in message.items() if k not in ("content", "tool_calls")}]
    deltas += [{"content": half} for half in _halves(message.get("content") or "") if half]
    for index, item in enumerate(message.get("tool_calls") or ()):
        first, second = _halves(item["function"]["arguments"])
        opening = item | {"index": index, "function": item["function"] | {"arguments": first}}
        deltas.append({"tool_calls": [opening]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    chunks = [*map(chunk, deltas), chunk({}, finish), {"choices": [], "usage": USAGE}]
    return events(*(head | {"object": "chat.completion.chunk"} | item for item in chunks))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner = self.server.owner
        if self.path in owner.pages:
            self._send(Fault(200, body=owner.pages[self.path]))
        elif self.path != "/v1/models":
            self._send(Fault(404))
        elif self.headers["Authorization"] == f"Bearer {owner.key}":
            self._send(Fault(200, body={"data": [{"id": name} for name in MODELS]}))
        else:
            self._send(Fault(401))

    def do_POST(self):
        owner = self.server.owner
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(raw)
        if not self.path.endswith(owner.routes):
            return self._send(Fault(404, body={"detail": "Not Found"}))
        if "messages" in request and (probed := owner.probe(request)):
            if owner.key and self.headers["Authorization"] != f"Bearer {owner.key}":
                probed = Fault(401)
            return self._send(probed if isinstance(probed, Fault) else _response(probed, request))
        with owner.lock:
            owner.raw.append(raw)
            owner.requests.append(request)
            owner.headers.append(self.headers)
        try:
            answer = owner.respond(request)
        except Exception as error:
            owner.errors.append(error)
            answer = Fault(400, body={"error": {"message": f"the script failed: {error!r}"}})
        if not isinstance(answer, Fault):
            answer = _response(answer, request)
        self._send(answer)

    def _send(self, answer):
        if answer.drop:
            return
        if isinstance(answer.body, Iterator):
            return self._trickle(answer.body)
        body = answer.body if isinstance(answer.body, str | bytes) else json.dumps(answer.body)
        body = body.encode() if isinstance(body, str) else body
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        try:
            self.send_response(answer.status)
            for name, value in (headers | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # Tests kill clients in the middle of a call.

    def _trickle(self, chunks):
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for item in chunks:
                self.wfile.write(f"data: {json.dumps(item)}\n\n".encode())

    def log_message(self, *arguments):
        pass


class ModelServer:
    """`respond(body)` returns an assistant message or a Fault; its exceptions surface on exit."""

    def __init__(self, respond, key=None):
        self.respond, self.key = respond, key
        self.probe, self.routes = probe_answer, ("/chat/completions",)
        self.pages = {}  # what else a GET finds, by path
        self.requests, self.raw, self.headers, self.errors = [], [], [], []
        self.lock = threading.Lock()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=(0.02,), daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()
        if self.errors:
            raise self.errors[0]
