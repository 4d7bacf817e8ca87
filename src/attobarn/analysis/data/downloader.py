"""Copies the address on standard input to the file in its argument. It runs in the fetch image.

On failure, the last line says why. Libraries quote addresses and proxies whole, with any secret in
them, so their messages are not passed on as they are.
"""

import os
import re
import ssl
import sys
from pathlib import Path

import aiohttp
import fsspec

SILENCE_SECONDS = 120
REFUSED = (401, 403)
XROOTD_NOT_FOUND = "[3011]"
CREDENTIALS = "Check the credentials in BEARER_TOKEN_FILE or X509_USER_PROXY"
NETWORK = "Check the address and the network"


def _over_http(address: str, target: str) -> None:
    context = ssl.create_default_context()
    if authorities := os.environ.get("X509_CERT_DIR"):
        context.load_verify_locations(capath=authorities)
    timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=SILENCE_SECONDS)
    files = fsspec.filesystem("https", client_kwargs={"trust_env": True, "timeout": timeout})
    headers = {"Accept-Encoding": "identity"}
    # A server may call a .gz file "encoded", and the file is then wanted as it is.
    unpack = not address.partition("?")[0].endswith(".gz")

    sizes = fsspec.Callback()
    sizes.set_size = lambda size: Path(f"{target}.size").write_text(str(size or 0))

    def get() -> None:
        files.get_file(
            address, target, callback=sizes, ssl=context, headers=headers, auto_decompress=unpack
        )

    if proxy := os.environ.get("X509_USER_PROXY"):
        context.load_cert_chain(proxy)
    try:
        get()
    except aiohttp.ClientResponseError as error:
        # A token goes only to the server that was named, over TLS, and only if it asks.
        token, asker = os.environ.get("BEARER_TOKEN_FILE"), error.request_info.url.origin()
        named = type(asker)(address).origin()
        if not (token and error.status in REFUSED and asker == named and named.scheme == "https"):
            raise
        headers["Authorization"] = f"Bearer {Path(token).read_text().strip()}"
        get()


def _over_xrootd(address: str, target: str) -> None:
    # By itself the client tries a dead server for ten minutes. It reads these when imported.
    for name, value in {"CONNECTIONWINDOW": "30", "CONNECTIONRETRY": "1"}.items():
        os.environ.setdefault(f"XRD_{name}", value)
    files, _ = fsspec.url_to_fs(address.partition("?")[0], timeout=SILENCE_SECONDS)
    files.get_file(address, target, chunk_size=8 * 2**20)


def _cause(error: BaseException) -> str:
    match error:
        case OSError() if isinstance(error, FileNotFoundError) or XROOTD_NOT_FOUND in str(error):
            return "the server has no such file. Correct the address"
        case aiohttp.ClientHttpProxyError(status=status):
            return f"the proxy answered {status}. Check https_proxy"
        case aiohttp.ClientResponseError(status=status):
            cure = CREDENTIALS if status in REFUSED else NETWORK
            return f"the server answered {status}. {cure}"
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted. Name its authority in SSL_CERT_FILE"
        case aiohttp.ClientConnectorError(host=host):
            return f"no connection to {host} could be made. {NETWORK}"
        case aiohttp.ClientPayloadError() | TimeoutError():
            return f"the transfer broke off or timed out. {NETWORK}"
        case ssl.SSLError():
            return "X509_USER_PROXY holds no certificate with its key. Make a new proxy"
        case OSError(strerror=str(reason)) if not isinstance(error, aiohttp.ClientError):
            return f"{reason}. Check the disk"
        case OSError() if not isinstance(error, aiohttp.ClientError):
            said = re.sub(r"\?\S*", "", " ".join(str(error).split()))[:300].rstrip(".")
            return f"{said}. {CREDENTIALS if re.search('(?i)auth|permi', said) else NETWORK}"
    return f"the download raised {type(error).__name__}. {NETWORK}"


def main() -> None:
    address, target = sys.stdin.read(), sys.argv[1]
    try:
        (_over_xrootd if address.startswith("root:") else _over_http)(address, target)
        with Path(target).open("rb") as stream:
            os.fsync(stream.fileno())
    except Exception as error:
        print(f"\n{_cause(error)}", flush=True)
        os._exit(1)  # The libraries' threads would print more as they end.
    os._exit(0)


if __name__ == "__main__":
    main()
