"""An HTTPS server on loopback that serves a few files, some of them badly."""

import ssl
import subprocess
import threading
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
    """Yields the server, with its `url`, and the path and Authorization of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["Authorization"]))
            _, manner, name = self.path.partition("?")[0].split("/")
            status = 200 if name in files else 404
            if manner == "private" and self.headers["Authorization"] != f"Bearer {TOKEN}":
                status = 401
            content = files.get(name, b"")
            self.send_response(status)
            self.send_header("Content-Length", str(len(content) + (manner == "short")))
            self.end_headers()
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
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
