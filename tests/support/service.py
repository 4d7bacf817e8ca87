"""The base of the loopback stand-ins for Globus and IRI: routes, a request log and faults."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


class Refusal(Exception):
    """Raised with a status and a body."""


def route(method, pattern):
    def mark(function):
        function.route = (method, re.compile(pattern))
        return function

    return mark


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_form = "urlencoded" in self.headers.get("Content-Type", "")
        body = dict(parse_qsl(text)) if is_form else json.loads(text or "null")
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        status, reply = self.server.service.handle(request)
        if status is None:
            return
        content = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *args):
        pass


class Service:
    """A context manager. While `down` is set, every request gets a 503."""

    def __init__(self):
        self.requests, self.faults, self.down = [], [], False
        self.lock = threading.RLock()
        self.routes = [each for each in vars(type(self)).values() if hasattr(each, "route")]
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.service = self
        self.address = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    def fail(self, part, status, times=1, *, accepted=False):
        """Give `status` to the next requests whose path holds `part`; None drops the connection.

        With `accepted` the request takes effect, and only its answer is lost.
        """
        self.faults += [(part, status, accepted)] * times

    def sent(self, part):
        return [request for request in self.requests if part in request.path]

    def handle(self, request):
        with self.lock:
            self.requests.append(request)
            fault = next((each for each in self.faults if each[0] in request.path), None)
            if fault:
                self.faults.remove(fault)
                if fault[2]:
                    self.dispatch(request)
            if fault or self.down:
                status = fault[1] if fault else 503
                return status, self.problem(status, "Try again later")
            return self.dispatch(request)

    def dispatch(self, request):
        for function in self.routes:
            method, pattern = function.route
            if method == request.method and (match := pattern.fullmatch(request.path)):
                try:
                    reply = function(self, request, *map(unquote, match.groups()))
                except Refusal as refusal:
                    return refusal.args
                return reply if isinstance(reply, tuple) else (200, reply)
        return 404, self.problem(404, "No such route")

    def refuse(self, status, message, **more):
        raise Refusal(status, self.problem(status, message) | more)
