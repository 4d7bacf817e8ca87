"""Fetching an address: the host's side, which starts the downloader in the fetch image."""

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from attobarn.analysis.data.addresses import shown
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import watching
from attobarn.sandbox import ROOT, Mount, Sandbox

DOWNLOADER = Path(__file__).with_name("downloader.py")
PROXIES = ("http_proxy", "https_proxy", "no_proxy")
# Variables that name a file or folder, which is mounted for the downloader alone.
PATHS = ("SSL_CERT_FILE", "X509_CERT_DIR", "X509_USER_PROXY", "BEARER_TOKEN_FILE")
GRID_AUTHORITIES = Path("/etc/grid-security/certificates")
HOSTS = Path("/etc/hosts")


def _access() -> tuple[list[Mount], dict[str, str]]:
    """What the downloader gets of the user's environment."""
    env = {k: v for k, v in os.environ.items() if k.lower() in PROXIES or k.startswith("XRD_")}
    paths = {"X509_CERT_DIR": GRID_AUTHORITIES} if GRID_AUTHORITIES.is_dir() else {}
    paths |= {name: Path(os.environ[name]) for name in PATHS if os.environ.get(name)}
    mounts = [Mount(HOSTS, str(HOSTS))] if HOSTS.is_file() else []
    for name, path in paths.items():
        if not os.access(path, os.R_OK):
            raise UsageError(
                f"{name} names nothing that can be read. Give a full path, or unset it."
            )
        env[name] = f"{ROOT}/access/{name}"
        mounts.append(Mount(path, env[name]))
    return mounts, env


def _arrived(folder: Path) -> tuple[int, int | None]:
    """The bytes so far, and of how many if the server has said so."""
    done, size = (folder / "file").stat().st_size, folder / "file.size"
    total = int(size.read_text()) if size.exists() else 0
    return done, total if total >= max(done, 1) else None


def fetch(
    address: str,
    target: Path,
    sandbox: Sandbox,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> None:
    """Copy the address to `target`, which appears only once it is whole."""
    mounts, env = _access()
    target.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in target.parent.glob(".fetching-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=".fetching-", dir=target.parent) as folder:
        mounts += [
            Mount(DOWNLOADER, f"{ROOT}/{DOWNLOADER.name}"),
            Mount(Path(folder), sandbox.workdir, writable=True),
        ]
        log = Path(folder, "log")
        # The address may hold a token, so it goes on standard input.
        with watching(lambda: progress(*_arrived(Path(folder)))):
            outcome = dataclasses.replace(sandbox, mounts=mounts, env=env, network=True).run(
                f"python -P {ROOT}/{DOWNLOADER.name} file", output=log, stdin=address.encode()
            )
        if outcome.status:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2]
            cause = last or f"the download ended with status {outcome.status}"
            raise AttobarnError(f"Cannot fetch {shown(address)}: {cause}.")
        Path(folder, "file").replace(target)
