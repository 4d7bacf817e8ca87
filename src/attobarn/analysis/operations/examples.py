"""The shipped examples, and getting their files: copied, downloaded or generated."""

import hashlib
import shlex
import shutil
import tempfile
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.request import urlopen

from pydantic import Field

from attobarn.errors import AttobarnError, UsageError
from attobarn.files import Strict, load, sha256, suggest, write_atomic
from attobarn.resources import shipped
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.cache import cache_folder

MAX_DOWNLOAD_BYTES = 64 * 2**20
DOWNLOAD_SECONDS = 30
PREPARE_SECONDS = 1800


class Download(Strict):
    url: str = Field(pattern=r"^https?://")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class Prepare(Strict):
    """A Python script of the example's, run among the downloaded files.

    It finds there any of its `outputs` that the user supplied, and may rewrite them.
    """

    script: str
    image: str
    arguments: list[str] = []
    outputs: list[str]


class Example(Strict):
    format: Literal[1] = 1
    downloads: dict[str, Download] = {}
    prepare: Prepare | None = None
    analysis: dict[str, Any]

    @property
    def generated(self) -> list[str]:
        return self.prepare.outputs if self.prepare else []


def example_names() -> list[str]:
    return sorted(path.parent.name for path in shipped("examples").glob("*/example.yaml"))


def load_example(name: str) -> Example:
    if name not in (names := example_names()):
        raise UsageError(f"There is no example {name!r}{suggest(name, names)}")
    return load(shipped("examples") / name / "example.yaml", Example)


def check_data_dir(example: Example, data_dir: Path) -> list[str]:
    """Refuse a folder that lacks one of the example's files; warn of each file that differs."""
    instead = "download" if example.downloads else "generate"
    cure = f"Name the folder that holds the example's files, or drop --data-dir to {instead} them."
    try:
        if not data_dir.is_dir():
            raise UsageError(f"--data-dir {data_dir} is not a folder. {cure}")
        needed = list(example.downloads) or example.generated
        if missing := [file for file in needed if not (data_dir / file).is_file()]:
            more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
            raise UsageError(f"--data-dir {data_dir} lacks {', '.join(missing[:3])}{more}. {cure}")
        return [
            f"{data_dir / file} differs from the example's own file. It is used as it is."
            for file, download in example.downloads.items()
            if sha256(data_dir / file) != download.sha256
        ]
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}. {cure}") from None


def stage_example(
    name: str, target: Path, *, data_dir: Path | None, sandbox: Sandbox | None
) -> None:
    """Put an example's files in `target`. None appears there until all are ready."""
    example = load_example(name)
    files = [*example.downloads, *example.generated]
    if data_dir is None:
        sources = {file: fetch(download) for file, download in example.downloads.items()}
    else:
        check_data_dir(example, data_dir)
        sources = {file: data_dir / file for file in files if (data_dir / file).is_file()}
    # Given the files of an example that is all generated, there is nothing left to prepare.
    prepare = example.prepare if example.downloads or data_dir is None else None
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=target) as folder:
            work = Path(folder).absolute()
            for file, source in sources.items():
                (work / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, work / file)
            if prepare:
                _prepare(name, prepare, work, sandbox)
            for file in files:
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                (work / file).replace(target / file)
    except OSError as error:
        raise AttobarnError(f"Cannot put the example's files in {target}: {error}.") from None


def fetch(download: Download) -> Path:
    """The file in the user's cache, downloaded first if it is absent or damaged."""
    cached = cache_folder() / "downloads" / download.sha256
    try:
        if not cached.is_file() or sha256(cached) != download.sha256:
            write_atomic(cached, _download(download))
    except OSError as error:
        raise AttobarnError(
            f"Cannot use {cached.parent}: {error.strerror}. "
            "Set ATTOBARN_CACHE to a folder that you can write to."
        ) from None
    return cached


def _download(download: Download) -> bytes:
    try:
        with urlopen(download.url, timeout=DOWNLOAD_SECONDS) as response:
            content: bytes = response.read(MAX_DOWNLOAD_BYTES + 1)
    except HTTPError as error:
        error.close()
        cause = f"the server answered {error.code}"
    except (OSError, HTTPException) as error:
        cause = str(getattr(error, "reason", error)).strip()
    else:
        if len(content) > MAX_DOWNLOAD_BYTES:
            cause = f"it is larger than the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB"
        elif hashlib.sha256(content).hexdigest() != download.sha256:
            cause = "what arrived has the wrong checksum"
        else:
            return content
    raise AttobarnError(
        f"Cannot download {download.url}: {cause}. Try again with a network, "
        "or get the example's files another way and name their folder with --data-dir."
    )


def _prepare(name: str, prepare: Prepare, work: Path, sandbox: Sandbox | None) -> None:
    if sandbox is None:
        raise ValueError(f"the example {name} needs a sandbox of the {prepare.image} image")
    mounts = [
        Mount(shipped("examples") / name, f"{ROOT}/example"),
        Mount(work, sandbox.workdir, writable=True),
    ]
    command = shlex.join(["python", f"{ROOT}/example/{prepare.script}", *prepare.arguments])
    outcome, output = replace(sandbox, mounts=mounts).capture(command, timeout=PREPARE_SECONDS)
    if outcome.timed_out:
        cause = f"it ran for more than {PREPARE_SECONDS} s"
    elif outcome.status:
        cause = output.decode(errors="replace")[-2000:].strip() or f"exit status {outcome.status}"
    elif missing := [file for file in prepare.outputs if not (work / file).is_file()]:
        cause = f"it did not write {', '.join(missing)}"
    else:
        return
    # A script exits with 2, as argparse does, when what it was given is wrong.
    failure = UsageError if outcome.status == UsageError.exit_status else AttobarnError
    raise failure(f"{prepare.script} could not prepare the example {name}: {cause}")
