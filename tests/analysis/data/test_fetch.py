"""Addresses, fetched in the fetch image from real servers on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import xrootd
from support.file_server import TOKEN, certificate, serve

from attobarn.analysis.data import addresses
from attobarn.analysis.data.remote.fetch import PATHS, PROXIES, Fetcher, fetch
from attobarn.errors import AttobarnError, UsageError
from attobarn.sandbox import Sandbox
from attobarn.sandbox.cache import built_root
from attobarn.sandbox.images import build_image

FILES = {"a.csv": b"event,M\n1,90\n"}
BESIDE_XROOTD = """
import pathlib, sys, threading, time
from support import xrootd
from attobarn.analysis.data.remote.fetch import Fetcher
from attobarn.sandbox import Sandbox

xrootd.isolate()
image, program, served = map(pathlib.Path, sys.argv[1:])
arriving, waited = pathlib.Path("arriving"), threading.Event()
arriving.mkdir()
status = (served / "a.root").stat()
for name, size in (("same", status.st_size), ("changed", 9)):
    (arriving / f"{name}.part").write_bytes(b"begun")
    (arriving / f"{name}.tag").write_text(f"{size} {int(status.st_mtime)}")

def come_back():
    waited.wait()
    with xrootd.serving(program, served):
        ended.wait()

ended = threading.Event()
threading.Thread(target=come_back).start()
fetcher = Fetcher(arriving, Sandbox(image), lambda *told: told[3] and waited.set(), 30)
files = {"same": "a.root", "gone": "b.root", "changed": "a.root"}
wanted = {name: f"{xrootd.ADDRESS}//{file}?authz=secret" for name, file in files.items()}
try:
    for batch in fetcher.batches(wanted):
        for name, path in batch.items():
            path.rename(name)
finally:
    waited.set()
    ended.set()
print(*fetcher.failures)
"""


@pytest.fixture(scope="module")
def image(containers):
    return build_image("fetch")


@pytest.fixture
def pem(image, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name in PATHS or name.lower() in PROXIES]:
        monkeypatch.delenv(name)
    path = certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    return path


@pytest.fixture
def get(image, pem, tmp_path):
    def get(address, engine="apptainer", patience=0):
        fetch(address, tmp_path / "copies/a.csv", Sandbox(image, engine=engine), patience)
        return (tmp_path / "copies/a.csv").read_bytes()

    return get


@pytest.fixture
def token(tmp_path, pem, monkeypatch):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    monkeypatch.setenv("BEARER_TOKEN_FILE", str(tmp_path / "token"))


def test_a_token_goes_only_where_it_is_asked_for_over_tls(get, pem, token):
    with serve(FILES, pem) as server, serve(FILES) as plain:
        assert get(f"{server.url}/open/a.csv", "none") == FILES["a.csv"]
        assert get(f"{server.url}/private/a.csv") == FILES["a.csv"]
        with pytest.raises(AttobarnError, match="answered 401"):
            get(f"{plain.url}/private/a.csv")
    sent = [header for _, header in server.requests + plain.requests]
    assert sent == [None, None, f"Bearer {TOKEN}", None]


def test_a_grid_proxy_is_the_client_certificate(get, pem, monkeypatch):
    monkeypatch.setenv("X509_USER_PROXY", str(pem))
    with serve(FILES, pem, verify_clients=True) as server:
        assert get(f"{server.url}/open/a.csv") == FILES["a.csv"]


def test_a_proxy_server_is_used_and_its_password_not_shown(get, monkeypatch):
    with serve(FILES) as server, serve({}) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url.replace("//", "//me:secret@"))
        with pytest.raises(AttobarnError, match="the proxy answered 501") as caught:
            get(f"{server.url.replace('http', 'https')}/open/a.csv")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("path", "message"),
    [("open/b.csv", "no such file"), ("short/a.csv", "broke off"), ("open/a.csv", "not trusted")],
)
def test_a_failure_is_one_line_and_leaves_nothing(get, pem, tmp_path, monkeypatch, path, message):
    if message == "not trusted":
        monkeypatch.delenv("SSL_CERT_FILE")
    with serve(FILES, pem) as server, pytest.raises(AttobarnError, match=message) as caught:
        get(f"{server.url}/{path}?key=secret")
    assert "\n" not in str(caught.value) and "secret" not in str(caught.value)
    assert not list((tmp_path / "copies").iterdir())


@pytest.mark.parametrize(
    ("manner", "changes", "ranges"),
    [("open", False, [0, 500, 750]), ("open", True, [0, 500]), ("careless", True, [0, 500, 0])],
)
def test_a_broken_transfer_goes_on_unless_the_file_has_changed(get, manner, changes, ranges):
    files = {"a.csv": os.urandom(1000)}
    with serve(files) as server:
        other = {"a.csv": os.urandom(1000)}
        server.breaks += [lambda: files.update(other)] if changes else [dict, dict]
        assert get(f"{server.url}/{manner}/a.csv", "none", patience=30) == files["a.csv"]
    assert server.ranges == ranges


def test_a_dead_server_is_waited_for_once_and_keeps_no_other_file_back(image, pem, tmp_path):
    with serve(FILES) as server, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        wanted = {name: f"http://127.0.0.1:{dead.getsockname()[1]}/{name}.csv" for name in "xyz"}
        wanted["a"] = f"{server.url}/open/a.csv"
        fetcher = Fetcher(tmp_path / "arriving", Sandbox(image, engine="none"), patience=0.5)
        assert [list(batch) for batch in fetcher.batches(wanted)] == [["a"]]
    with pytest.raises(AttobarnError, match=r"/x\.csv: no connection .* Nor could 2 more"):
        fetcher.finish()


def test_xrootd_is_waited_for_and_goes_on_from_an_offset(image, pem, tmp_path):
    (tmp_path / "served").mkdir()
    content = os.urandom(9 * 2**20)
    (tmp_path / "served/a.root").write_bytes(content)
    program = built_root(image) / "opt/env/bin/xrootd"
    command = [sys.executable, "-c", BESIDE_XROOTD, image, program, tmp_path / "served"]
    paths = [str(Path(xrootd.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    done = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "same").read_bytes() == b"begun" + content[5:]
    assert (tmp_path / "changed").read_bytes() == content
    assert "b.root: the server has no such file" in done.stdout and "secret" not in done.stdout


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("s3://bucket/a.root", "only https://"),
        ("https://me:secret@host/a.root", "password"),
        ("root://host//store/*.root", "one file"),
        ("https://host/folder/?key=secret", "one file"),
        ("https:///a.root", "host or port"),
        ("https://host:port/a.root", "host or port"),
    ],
)
def test_unusable_addresses(address, message):
    with pytest.raises(UsageError, match=message) as caught:
        addresses.local_path(address)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("path", ["../../a", "%2E%2E/%2E%2E", "a/{b} c.root", "..%2F..%2Fa"])
def test_a_copy_stays_in_its_folder(path):
    copy = addresses.local_path(f"https://host/{path}")
    assert os.path.normpath(copy) == copy and copy.startswith(addresses.FOLDER) and "{" not in copy
