"""Running Snakemake on an analysis, and passing on its progress."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from attobarn.analysis.folder import HALT, PROGRESS, Analysis
from attobarn.analysis.locks import die_when
from attobarn.analysis.phases import Phase
from attobarn.analysis.status import Status, status_of
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import suggest
from attobarn.resources import shipped

LOG = "logs/snakemake.log"
POLL_SECONDS = 0.2
GRACE_SECONDS = 10


def find_profile(name: str, root: Path) -> Path:
    """A profile by its name, the analysis' own copy first, or by its folder."""
    for folder in (root / "profiles" / name, shipped("profiles") / name, Path(name).expanduser()):
        if any((folder / file).is_file() for file in ("config.yaml", "profile.yaml")):
            return folder.absolute()
    names = sorted(path.name for path in shipped("profiles").iterdir() if path.is_dir())
    raise UsageError(f"There is no profile or profile folder {name!r}{suggest(name, names)}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)


def drive(
    analysis: Analysis,
    *,
    until: Phase | None,
    profile: str,
    notify: Callable[[str], None],
    options: Sequence[str] = (),
) -> Status:
    """Run until the analysis is done, waits or halts. Snakemake's own account goes to its log."""
    root = analysis.root
    command = [sys.executable, "-P", "-m", __name__, "--snakefile", "Snakefile"]
    command += ["--workflow-profile", str(find_profile(profile, root)), *options]
    command += ["--until", f"phase{until.id}"] if until else []
    (root / LOG).parent.mkdir(exist_ok=True)
    (root / HALT).unlink(missing_ok=True)
    with (
        (root / LOG).open("ab") as log,
        (root / PROGRESS).open("a+", encoding="utf-8", errors="replace") as progress,
    ):
        start = log.tell()
        with subprocess.Popen(
            command, cwd=root, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        ) as process:
            try:
                status = None
                while status is None:
                    with suppress(subprocess.TimeoutExpired):
                        status = process.wait(POLL_SECONDS)
                    for line in progress.read().splitlines():
                        notify(line)
            except BaseException:
                _stop(process)
                raise
    if status and not (root / HALT).exists():
        said = (root / LOG).read_bytes()[start:].decode(errors="replace").strip()
        raise AttobarnError(f"Snakemake failed. The end of {root / LOG}:\n{said[-3000:]}")
    return status_of(Analysis(root))


if __name__ == "__main__":
    from snakemake.cli import main

    # A shell starts background commands with SIGINT ignored, and children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The pipe closes when the process that started us ends, even by `kill -9`.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    die_when(lambda: os.read(lifeline, 1))
    main(sys.argv[1:])
