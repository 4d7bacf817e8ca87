"""What the stand-ins share: the server, the script behind it, and the count of tokens."""

import base64
import datetime
import hashlib
import io
import json
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from PIL import Image
from support.model_server import Fault, probe_answer, say

ENDINGS = ("refusal", "filter", "length", "garbled", "cut", "error")
REASONING_TOKENS = 64
THOUGHT = "I weigh the next step."
DECLINED = "I cannot help with that."


def ending(kind, message=None):
    """A reply for `respond` that ends oddly, after `message` if there is one.

    "cut" is a stream that closes cleanly before its last events, and "error" has an error there.
    """
    assert kind in ENDINGS
    return (message or say("")) | {"ending": kind}


class Refusal(NamedTuple):
    rule: str
    message: str


class Refused(Exception):
    """`fields` are those of the vendor's error object. A `response` replaces the usual one."""

    response = None

    def __init__(self, rule, message, status=400, **fields):
        self.rule, self.message, self.status, self.fields = rule, message, status, fields


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


@dataclass
class Reply:
    """`prompt` includes `cached`, and `output` includes the reasoning."""

    text: str
    calls: list[Call]
    ending: str | None
    prompt: int
    cached: int
    output: int


@cache
def offered(provider):
    """The provider's chat models in litellm's table that are not shut down."""
    path = distribution("litellm").locate_file(
        "litellm/model_prices_and_context_window_backup.json"
    )
    today = datetime.date.today().isoformat()
    return {
        name.removeprefix(f"{provider}/"): entry
        for name, entry in json.loads(path.read_text()).items()
        if entry.get("litellm_provider") == provider
        and entry.get("mode") in ("chat", "responses")
        and entry.get("deprecation_date", "9999") > today
    }


def parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def images(messages):
    """The base64 text of each picture in Chat Completions messages."""
    found = (part for message in messages for part in parts(message.get("content")))
    return [p["image_url"]["url"].partition(",")[2] for p in found if p["type"] == "image_url"]


def pixels(data):
    """A picture's width and height, which are zero if it is none."""
    try:
        return Image.open(io.BytesIO(base64.b64decode(data))).size
    except (OSError, ValueError):
        return 0, 0


def tokens(message):
    """Four characters to a token, and 750 pixels of a picture, which is first scaled down."""
    text = "".join(part.get("text", "") for part in parts(message.get("content")))
    text += "".join(call["function"]["arguments"] for call in message.get("tool_calls") or ())
    sizes = map(pixels, images([message]))
    return 4 + len(text) // 4 + sum(min(width * height // 750, 1600) for width, height in sizes)


def prefixes(chat):
    """The digest and the tokens of a request up to each of its messages."""
    tools = json.dumps(chat.get("tools", []))
    digest, count, found = hashlib.sha256(tools.encode()), len(tools) // 4, []
    for message in chat["messages"]:
        digest.update(json.dumps(message).encode())
        count += tokens(message)
        found.append((digest.digest(), count))
    return found


def size(chat):
    return prefixes(chat)[-1][1]


def function(name, description, parameters):
    described = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": described}


def tool_call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def unknown(mapping, known):
    """The first key that is not among the words of `known`."""
    return next((key for key in mapping if key not in known.split()), None)


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def sse(events, named=False):
    body = ""
    for event in events:
        if named:
            body += f"event: {event['type']}\n"
        body += f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
    return Fault(200, {"Content-Type": "text/event-stream"}, body)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.vendor.serve(unquote(urlsplit(self.path).path), self.headers, raw)
        if answer.drop:
            return
        body = answer.body if isinstance(answer.body, str | bytes) else json.dumps(answer.body)
        body = body.encode() if isinstance(body, str) else body
        with suppress(ConnectionError):
            self.send_response(answer.status)
            own = {"Content-Type": "application/json", "Content-Length": len(body)}
            for name, value in (own | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Scripted(Exception):
    """Carries a Fault out to the client."""


class Vendor:
    """`respond` gets a Chat Completions body, and gives a message, an `ending` or a Fault.

    `requests`, `headers` and `paths` hold each POST as it came, `replies` what was answered, and
    `private` the signatures and encrypted reasoning that were handed out.
    """

    provider = model = call_prefix = ""
    root = "/v1"
    missing = {"error": {"message": "Not found"}}

    def __init__(self, respond, window=None):
        self.respond, self.window = respond, window
        self.key = f"{self.provider}-key-0123456789"
        self.requests, self.headers, self.paths, self.replies = [], [], [], []
        self.refusals, self.errors, self.private = [], [], {}
        self._cache, self._lock = set(), threading.Lock()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.vendor = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.root}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        if self.errors:
            raise self.errors[0]

    @property
    def spec(self):
        return f"{self.provider}:{self.model}"

    @property
    def env(self):
        name = self.provider.upper()
        return {f"{name}_BASE_URL": self.url, f"{name}_API_KEY": self.key}

    def route(self, path):
        """The method that answers at this path below the root, if there is one."""
        raise NotImplementedError

    def admit(self, headers):
        raise NotImplementedError

    def error(self, refused):
        """The response that tells of a refusal."""
        raise NotImplementedError

    def serve(self, path, headers, raw):
        body = json.loads(raw) if raw else None
        if raw:
            with self._lock:
                self.requests.append(body)
                self.headers.append(headers)
                self.paths.append(path)
        method = path.startswith(self.root) and self.route(path.removeprefix(self.root))
        if not method:
            return Fault(404, body=self.missing)
        try:
            self.admit(headers)
            return method(body, headers)
        except Scripted as scripted:
            return scripted.args[0]
        except Refused as refused:
            self.refusals.append(Refusal(refused.rule, refused.message))
            return refused.response or self.error(refused)
        except Exception as error:
            self.errors.append(error)
            return Fault(400, body={"error": {"message": f"the script failed: {error!r}"}})

    def seal(self, start, meaning=None):
        """A new signature, which only this server can read."""
        text = start + base64.b64encode(secrets.token_bytes(48)).decode()
        self.private[text] = meaning
        return text

    def ask(self, chat, cap=None):
        """The script's reply to a request that broke no rule, cut at `cap` tokens."""
        message = probe_answer(chat) or self.respond(chat)
        if isinstance(message, Fault):
            raise Scripted(message)
        calls = [
            Call(self.call_prefix + secrets.token_hex(12), **call["function"])
            for call in message.get("tool_calls") or ()
        ]
        known = prefixes(chat)
        cached = max((count for digest, count in known if digest in self._cache), default=0)
        self._cache.add(known[-1][0])
        text, output = message.get("content") or "", REASONING_TOKENS + tokens(message)
        reply = Reply(text, calls, message.get("ending"), known[-1][1], cached, output)
        if cap and output > cap:
            room = 4 * max(cap - REASONING_TOKENS, 0)
            reply.text, reply.calls, reply.ending, reply.output = text[:room], [], "length", cap
            room -= len(text)
            for call in calls:
                if room > 0:
                    reply.calls.append(call._replace(arguments=call.arguments[:room]))
                room -= len(call.arguments)
        self.replies.append(reply)
        return reply
