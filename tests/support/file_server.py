"""An HTTPS server on loopback that serves a few files, some of them badly."""

import ssl
import subprocess
import threading
import time
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "t0ken-for-tests"


def certificate(folder):
    """A file with a new self-signed certificate for 127.0.0.1, and its key."""
    path = folder / "server.pem"
    command = "openssl req -x509 -newkey ed25519 -noenc -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    return path


@contextmanager
def serve(files, pem=None, *, verify_clients=False):
    """Yields the server, with its `url`, and the path and Authorization of each request.

    For each function in its `breaks`, one answer ends halfway, and then that function is called.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["Authorization"]))
            _, manner, name = self.path.partition("?")[0].split("/")
            status = 200 if name in files else 404
            if manner == "private" and self.headers["Authorization"] != f"Bearer {TOKEN}":
                status = 401
            content = files.get(name, b"")
            headers = {"ETag": f'"{zlib.crc32(content)}"'} if manner != "short" else {}
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            if start and (manner == "careless" or self.headers["If-Range"] == headers["ETag"]):
                headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
                status, content = 206, content[start:]
            server.ranges.append(start)
            self.send_response(status)
            self.send_header("Content-Length", str(len(content) + (manner == "short")))
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            if server.breaks:
                self.wfile.write(content[: len(content) // 2])
                time.sleep(0.1)  # A client drops what it has not read when the connection ends.
                server.breaks.pop()()
            else:
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if pem:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
            context.load_cert_chain(pem)
            context.verify_mode = ssl.CERT_REQUIRED if verify_clients else ssl.CERT_NONE
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' if pem else ''}://127.0.0.1:{server.server_port}"
        server.requests, server.ranges, server.breaks = [], [], []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
