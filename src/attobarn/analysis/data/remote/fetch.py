"""Fetching addresses: the host's side, which starts the downloader in the fetch image."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Callable, Generator, Mapping
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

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
# How long a server may be away.
PATIENCE_SECONDS = 300
# A batch ends with the file that brings it to this size.
BATCH_BYTES, BATCH_FILES = 128 * 2**20, 500
SHOWN_FAILURES = 5

# It is told an address, its bytes so far and in all, and why its server is waited for, if it is.
type Progress = Callable[[str, int, int, str], None]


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


@dataclasses.dataclass
class Fetcher:
    """What has arrived of a file stays in `folder`, for any later try to go on from there."""

    folder: Path
    sandbox: Sandbox
    progress: Progress = lambda address, done, total, waiting: None
    patience: float = PATIENCE_SECONDS
    failures: list[str] = dataclasses.field(default_factory=list)
    # The servers that were waited for in vain, and how many files were not asked of them.
    dead: dict[str, int] = dataclasses.field(default_factory=dict)

    def _look(self, status: Path, batch: Mapping[str, str]) -> None:
        name, total, waiting = json.loads(status.read_bytes())
        part = self.folder / f"{name}.part"
        self.progress(batch[name], part.stat().st_size if part.exists() else 0, total, waiting)

    def _download(self, batch: Mapping[str, str]) -> None:
        mounts, env = _access()
        mounts += [
            Mount(DOWNLOADER, f"{ROOT}/{DOWNLOADER.name}"),
            Mount(self.folder, self.sandbox.workdir, writable=True),
        ]
        first = next(iter(batch))
        status = self.folder / f"{first}.status"
        limits = {"bytes": BATCH_BYTES, "patience": self.patience}
        job = {"files": batch, "status": status.name, **limits}
        opened = dataclasses.replace(self.sandbox, mounts=mounts, env=env, network=True)
        log = status.with_suffix(".log")
        # An address may hold a token, so it goes on standard input.
        with watching(lambda: self._look(status, batch)):
            command = f"python -P {ROOT}/{DOWNLOADER.name}"
            outcome = opened.run(command, output=log, stdin=json.dumps(job).encode())
        for path in (status, log):
            path.unlink(missing_ok=True)
        if outcome.status:
            raise AttobarnError(
                f"Cannot fetch {shown(batch[first])}, or a file after it: the download ended with "
                f"status {outcome.status}. Check the disk, and resume."
            )

    def _take_failure(self, name: str, address: str) -> bool:
        if not (note := self.folder / f"{name}.failed").exists():
            return False
        cause, is_away = json.loads(note.read_bytes())
        note.unlink()
        self.failures.append(f"Cannot fetch {shown(address)}: {cause}.")
        if is_away:
            self.dead[urlsplit(address).netloc] = 0
        return True

    def batches(self, wanted: Mapping[str, str]) -> Generator[dict[str, Path]]:
        """Given addresses by plain names, yields whole files. What is not taken away is removed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        left = dict(wanted)
        while True:
            for name, address in list(left.items()) if self.dead else ():
                if (server := urlsplit(address).netloc) in self.dead:
                    self.dead[server] += 1
                    del left[name]
            if not (batch := dict(islice(left.items(), BATCH_FILES))):
                return
            arrived = {name: path for name in batch if (path := self.folder / name).exists()}
            if not arrived:  # Otherwise a job was killed before it could use them.
                for name in batch:
                    (self.folder / f"{name}.failed").unlink(missing_ok=True)
                self._download(batch)
                arrived = {name: path for name in batch if (path := self.folder / name).exists()}
            for name, address in batch.items():
                if name in arrived or self._take_failure(name, address):
                    del left[name]
            try:
                if arrived:
                    yield arrived
            finally:
                for path in arrived.values():
                    path.unlink(missing_ok=True)

    def finish(self) -> None:
        """AttobarnError, which names the files that could not be had, if there are any."""
        more = len(self.failures[SHOWN_FAILURES:]) + sum(self.dead.values())
        if self.failures:
            ending = [f"Nor could {more} more files be fetched."] if more else []
            raise AttobarnError(" ".join([*self.failures[:SHOWN_FAILURES], *ending]))


def place(arrived: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with arrived.open("rb") as stream:
        os.fsync(stream.fileno())
    arrived.replace(target)


def fetch(address: str, target: Path, sandbox: Sandbox, patience: float = 10) -> None:
    """Copy the address to `target`, which appears only once it is whole, while someone waits."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetching-", dir=target.parent) as folder:
        fetcher = Fetcher(Path(folder), sandbox, patience=patience)
        for arrived in fetcher.batches({"file": address}):
            place(arrived["file"], target)
    fetcher.finish()
