"""A stand-in for INSPIRE's literature search on loopback, with a few records in its schema."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

MATHML = '<math id="m"><msup><mi>Z</mi><mo>′</mo></msup><mo>→</mo><mi>μ</mi><mi>μ</mi></math>'
# The record numbers, and the third paper, are made up.
RECORDS = {
    "11": {
        "titles": [{"title": "Asymptotic formulae for likelihood-based tests of new physics"}],
        "authors": [{"full_name": "Cowan, Glen"}, {"full_name": "Cranmer, Kyle"}],
        "arxiv_eprints": [{"value": "1007.1727"}],
        "dois": [{"value": "10.1140/epjc/s10052-011-1554-0"}],
        "publication_info": [
            {"journal_title": "Eur.Phys.J.C", "journal_volume": "71", "artid": "1554", "year": 2011}
        ],
        "abstracts": [{"value": "An abstract about tests."}],
        "earliest_date": "2010-07",
        "texkeys": ["Cowan:2010js"],
        "citation_count": 7,
    },
    "22": {
        "titles": [{"title": "Review of Particle Physics"}],
        "authors": [{"full_name": f"Writer{n}, A."} for n in range(200)],
        "collaborations": [{"value": "Particle Data Group"}],
        "earliest_date": "2022-08-08",
    },
    "33": {
        "titles": [
            {"title": f"Search for {MATHML} at 8 TeV"},
            {"title": r"A search for $Z^\prime \to \mu\mu$ at $\sqrt{s}=8$ TeV"},
        ],
        "authors": [{"full_name": "Sjöstrand, Torbjörn"}],
        "arxiv_eprints": [{"value": "hep-ex/0000001"}],
        "earliest_date": "2000",
    },
}


def matches(query, record):
    if found := re.fullmatch(r'(arxiv|doi):"?(.*?)"?', query):
        field = {"arxiv": "arxiv_eprints", "doi": "dois"}[found[1]]
        return any(item["value"] == found[2].lower() for item in record.get(field, []))
    words = query.removeprefix("t ").partition(" and date ")[0].lower().split()
    return all(word in json.dumps(record["titles"]).lower() for word in words)


@contextmanager
def stand_in():
    """Yields the server: its `url`, the `requests` and their `times`, and `faults` to answer with
    first, each a status, a body, or "silence"."""
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            asked = dict(parse_qsl(address.query))
            server.requests.append(asked)
            server.times.append(time.time())
            fault = server.faults.pop(0) if server.faults else None
            if fault == "silence":
                ended.wait()
                return
            fields = {name.partition(".")[0] for name in asked["fields"].split(",")}
            hits = [
                {"id": number, "metadata": {k: v for k, v in record.items() if k in fields}}
                for number, record in RECORDS.items()
                if matches(asked["q"], record)
            ]
            body = json.dumps({"hits": {"hits": hits, "total": len(hits)}, "links": {}}).encode()
            body = fault if isinstance(fault, bytes) else body
            usual = 200 if address.path == "/api/literature" else 404
            self.send_response(fault if isinstance(fault, int) else usual)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        server.requests, server.times, server.faults = [], [], []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            ended.set()
            server.shutdown()
