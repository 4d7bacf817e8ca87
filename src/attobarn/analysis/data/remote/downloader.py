"""Copies the addresses on standard input into its folder. It runs in the fetch image.

A file arrives as NAME.part, beside NAME.tag, which tells this version of it from any other. It
becomes NAME, or else NAME.failed says why not. Libraries quote addresses and proxies whole, with
any secret in them, so their messages are not passed on as they are.
"""

import asyncio
import errno
import json
import os
import re
import ssl
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import aiohttp

SILENCE_SECONDS = 120
LONGEST_PAUSE = 20
BLOCK = 8 * 2**20
REFUSED = (401, 403)
PASSING = (408, 429, 500, 502, 503, 504)
CREDENTIALS = "Check the credentials in BEARER_TOKEN_FILE or X509_USER_PROXY"
NETWORK = "Check the URL and the network"
MISSING = "the server has no such file. Correct the URL"
# By itself the client tries a dead server for ten minutes, and then shuns it for thirty.
XROOTD = {"CONNECTIONWINDOW": "30", "CONNECTIONRETRY": "1", "STREAMERRORWINDOW": "0"}
# The client's codes for a failed connection and a time-out, and the server's for being busy.
XROOTD_PASSING, XROOTD_BUSY, XROOTD_MISSING = (*range(102, 110), 202, 206), (3014, 3024), 3011


class Failure(Exception):
    def __init__(self, cause: str, *, passing: bool = False) -> None:
        self.cause, self.passing = cause, passing


class Arrival:
    """One file on its way. `status` is where the host looks for its progress."""

    def __init__(self, name: str, status: Path) -> None:
        self.name, self.status, self.total = name, status, 0
        self.part, self.tag = Path(f"{name}.part"), Path(f"{name}.tag")

    @property
    def size(self) -> int:
        return self.part.stat().st_size if self.part.exists() else 0

    @property
    def version(self) -> str:
        return self.tag.read_text() if self.tag.exists() and self.size else ""

    def tell(self, waiting: str = "") -> None:
        self.status.write_text(json.dumps([self.name, self.total, waiting]))

    def open(self, version: str, total: int, *, goes_on: bool) -> BinaryIO:
        if not goes_on:
            self.part.write_bytes(b"")
            self.tag.write_text(version)
        self.total = total
        self.tell()
        return self.part.open("ab")


@cache
def _context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if authorities := os.environ.get("X509_CERT_DIR"):
        context.load_verify_locations(capath=authorities)
    if proxy := os.environ.get("X509_USER_PROXY"):
        context.load_cert_chain(proxy)
    return context


def _version(response: Any) -> str:
    """A validator that may go in If-Range. Without one, a transfer cannot be taken up again."""
    headers = response.headers
    tag = headers.get("ETag", "")
    strong = tag if tag and not tag.startswith("W/") else headers.get("Last-Modified", "")
    return "" if "Content-Encoding" in headers else str(strong)


async def _get(address: str, arrival: Arrival, credentials: dict[str, str]) -> None:
    headers = {"Accept-Encoding": "identity", **credentials}
    if known := arrival.version:
        headers |= {"Range": f"bytes={arrival.size}-", "If-Range": known}
    # A server may call a .gz file "encoded", and the file is then wanted as it is.
    unpack = not address.partition("?")[0].endswith(".gz")
    timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=SILENCE_SECONDS)
    async with (
        aiohttp.ClientSession(trust_env=True, timeout=timeout, auto_decompress=unpack) as session,
        session.get(address, ssl=_context(), headers=headers) as response,
    ):
        if response.status == 404:
            raise Failure(MISSING)
        length, goes_on = response.content_length or 0, response.status in (206, 416)
        total = arrival.size + length if goes_on else length
        rest = f"bytes {arrival.size}-{total - 1}/{total}"
        # Some servers heed Range and not If-Range.
        answer = response.headers.get("Content-Range"), _version(response)
        if not goes_on or answer == (rest, known):
            response.raise_for_status()
            with arrival.open(answer[1], total, goes_on=goes_on) as stream:
                async for block in response.content.iter_any():
                    stream.write(block)
            return
    if not known:
        raise Failure(f"the server answered {response.status}. {NETWORK}")
    arrival.tag.unlink()
    await _get(address, arrival, credentials)


def _over_http(address: str, arrival: Arrival) -> None:
    try:
        asyncio.run(_get(address, arrival, {}))
    except aiohttp.ClientResponseError as error:
        # A token goes only to the server that was named, over TLS, and only if it asks.
        token, asker = os.environ.get("BEARER_TOKEN_FILE"), error.request_info.url.origin()
        named = type(asker)(address).origin()
        if not (token and error.status in REFUSED and asker == named and named.scheme == "https"):
            raise
        bearer = {"Authorization": f"Bearer {Path(token).read_text().strip()}"}
        asyncio.run(_get(address, arrival, bearer))


def _checked(status: Any, answer: Any) -> Any:
    if status.ok:
        return answer
    if status.errno == XROOTD_MISSING:
        raise Failure(MISSING)
    said = re.sub(r"\?\S*", "", " ".join(status.message.split()))[:300].rstrip(".")
    cure = CREDENTIALS if re.search("(?i)auth|permi", said) else NETWORK
    passing = status.code in XROOTD_PASSING or status.errno in XROOTD_BUSY
    raise Failure(f"{said}. {cure}", passing=passing)


def _over_xrootd(address: str, arrival: Arrival) -> None:
    for name, value in XROOTD.items():
        os.environ.setdefault(f"XRD_{name}", value)
    from XRootD import client  # noqa: PLC0415 (it reads those variables when imported)

    with client.File() as file:
        # Its own recovery would open the file again, without asking if that has changed.
        file.set_property("ReadRecovery", "false")
        _checked(*file.open(address, client.flags.OpenFlags.READ, timeout=SILENCE_SECONDS))
        status = _checked(*file.stat(timeout=SILENCE_SECONDS))
        version = f"{status.size} {status.modtime}"
        with arrival.open(version, status.size, goes_on=arrival.version == version) as stream:
            while left := status.size - stream.tell():
                block = _checked(*file.read(stream.tell(), min(left, BLOCK), SILENCE_SECONDS))
                if not block:
                    raise Failure(f"the file ended early. {NETWORK}", passing=True)
                stream.write(block)


def _explained(error: Exception) -> Failure:
    match error:
        case Failure():
            return error
        case aiohttp.ClientHttpProxyError(status=status):
            return Failure(f"the proxy answered {status}. Check https_proxy")
        case aiohttp.ClientResponseError(status=status):
            cure = CREDENTIALS if status in REFUSED else NETWORK
            return Failure(f"the server answered {status}. {cure}", passing=status in PASSING)
        case aiohttp.ClientConnectorCertificateError():
            return Failure("its certificate is not trusted. Name its authority in SSL_CERT_FILE")
        case aiohttp.ClientConnectorError(host=host):
            lasting = aiohttp.ClientConnectorDNSError | aiohttp.ClientSSLError
            passing = not isinstance(error, lasting) and error.errno != errno.ENETUNREACH
            return Failure(f"no connection to {host} could be made. {NETWORK}", passing=passing)
        case aiohttp.ClientPayloadError() | aiohttp.ClientConnectionError() | TimeoutError():
            return Failure(f"the transfer broke off or timed out. {NETWORK}", passing=True)
        case ssl.SSLError():
            return Failure("X509_USER_PROXY holds no certificate with its key. Make a new proxy")
        case OSError(strerror=str(reason)):
            return Failure(f"{reason}. Check the disk, or narrow the sample with `columns:`")
    return Failure(f"the download raised {type(error).__name__}. {NETWORK}")


def _patiently(address: str, arrival: Arrival, patience: float) -> Failure | None:
    """Try until the file has not grown for `patience` seconds."""
    most, grown, pause = 0, time.monotonic(), 0.25
    while True:
        try:
            (_over_xrootd if address.startswith("root:") else _over_http)(address, arrival)
            return None
        except Exception as error:
            failure = _explained(error)
        if arrival.size > most:
            most, grown, pause = arrival.size, time.monotonic(), 0.25
        if not failure.passing or time.monotonic() + pause > grown + patience:
            return failure
        arrival.tell(failure.cause.partition(". ")[0])
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


def main() -> None:
    """It stops early once enough bytes are there, or at a server that stays away."""
    job = json.load(sys.stdin)
    room = job["bytes"]
    for name, address in job["files"].items():
        arrival = Arrival(name, Path(job["status"]))
        if failure := _patiently(address, arrival, job["patience"]):
            Path(f"{name}.failed").write_text(json.dumps([failure.cause, failure.passing]))
        else:
            room -= arrival.size
            arrival.part.replace(name)
            arrival.tag.unlink()
        if room <= 0 or (failure and failure.passing):
            break
    os._exit(0)  # The libraries' threads would print more as they end.


if __name__ == "__main__":
    main()
