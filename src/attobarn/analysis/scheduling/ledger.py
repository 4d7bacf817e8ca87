"""The jobs of an executor whose queue attobarn cannot ask, as Snakemake and the jobs tell of them.

Each run of Snakemake has a folder. A job whose folder is gone has been dismissed, and ends.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from attobarn.analysis.state.records import Stored
from attobarn.errors import AttobarnError
from attobarn.files import has_heartbeat, heartbeat, load, save, watching

FOLDER = "logs/jobs"
# Names its run's folder to a job.
VARIABLE = "ATTOBARN_JOBS"
WAITING = "SUBMITTED"
CANCEL_SECONDS = 60

type Targets = Iterable[tuple[str, Mapping[str, str]]]


class Entry(Stored):
    """`cancel` is a program that takes jobs' ids, if the executor has been told of one."""

    executor: str
    cancel: str
    id: str
    step: str


def _name(targets: Targets) -> str:
    """The rules and their wildcards are all that a job knows of itself."""
    told = sorted((rule, sorted(wildcards.items())) for rule, wildcards in targets)
    return hashlib.sha256(repr(told).encode()).hexdigest()[:16]


class Run:
    """Snakemake's side."""

    def __init__(self, root: Path, executor: str, cancel: str) -> None:
        self.executor, self.cancel = executor, cancel
        self.folder = root / FOLDER / uuid.uuid4().hex
        self.folder.mkdir(parents=True)

    def enter(self, targets: Targets, job: str) -> None:
        targets = list(targets)
        step = ", ".join(" ".join((rule, *wildcards.values())) for rule, wildcards in targets)
        with suppress(OSError):  # The job is queued, whatever becomes of its entry.
            entry = Entry(executor=self.executor, cancel=self.cancel, id=job, step=step)
            save(self.folder / f"{_name(targets)}.json", entry)

    def strike(self, targets: Targets) -> None:
        name = _name(targets)
        for suffix in ("json", "began", "ended"):
            with suppress(OSError):
                (self.folder / f"{name}.{suffix}").unlink()

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _end_if_gone(path: Path) -> None:
    if not path.exists():
        with suppress(OSError):
            print("This job was cancelled, or another controller has taken over.", file=sys.stderr)
        os._exit(130)


@contextmanager
def at_work(root: Path, targets: Targets) -> Iterator[None]:
    """A job's side."""
    run = root / FOLDER / os.environ[VARIABLE]
    _end_if_gone(run)
    began = run / f"{_name(targets)}.began"
    began.touch()
    began.with_suffix(".ended").unlink(missing_ok=True)  # It may have been requeued.
    try:
        with heartbeat(began), watching(lambda: _end_if_gone(run)):
            yield
    finally:
        with suppress(OSError):
            began.rename(began.with_suffix(".ended"))


def entries(root: Path) -> list[tuple[Entry, str]]:
    """The jobs that may wait or run, each with its state."""
    found = []
    for path in sorted(root.glob(f"{FOLDER}/*/*.json")):
        began = path.with_suffix(".began")
        with suppress(OSError, AttobarnError):  # It has just been struck.
            if has_heartbeat(began):
                found.append((load(path, Entry), "RUNNING"))
            elif not (began.exists() or path.with_suffix(".ended").exists()):
                found.append((load(path, Entry), WAITING))
    return found


def dismiss(root: Path) -> None:
    """Void every job, and take it out of its queue if there is a way."""
    left = [entry for entry, _ in entries(root) if entry.id and entry.cancel]
    shutil.rmtree(root / FOLDER, ignore_errors=True)
    for program in {entry.cancel for entry in left}:
        command = [program, *(entry.id for entry in left if entry.cancel == program)]
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(command, capture_output=True, timeout=CANCEL_SECONDS, check=False)
