"""Blinding functions run in the analysis' image: the host's side of reading/calling.py."""

import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from attobarn.analysis.data.samples import Sample, function_of
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.process import CappedOutput, Outcome

VARIABLE, FOLDER = "ATTOBARN_FUNCTIONS", f"{ROOT}/functions"
# Files in that folder, which say that the functions' container has ended, and the worker's.
ENDED, DONE = "ended", "done"
PROGRAM = Path(__file__).parent / "reading/calling.py"
# What a function or its libraries print could quote a hidden row.
COMMAND = f'"$(command -v python3 || echo python)" {ROOT}/lib/calling.py >/dev/null 2>&1'


@dataclass(frozen=True, kw_only=True)
class _Accompanied(Sandbox):
    """A worker's container, beside which a second one starts once a function is called."""

    companion: Callable[[], Sandbox] | None

    def _serve(self, folder: Path, finished: threading.Event) -> None:
        assert self.companion
        while not any(folder.iterdir()):
            if finished.wait(0.02):
                return
        mounts = [Mount(folder, FOLDER, writable=True), Mount(PROGRAM, f"{ROOT}/lib/calling.py")]
        try:
            sandbox = replace(self.companion(), mounts=mounts, workdir=FOLDER, network=False)
            sandbox.run(COMMAND, output=folder / "log")
        finally:
            (folder / ENDED).touch()

    def _run(
        self, command: str, output: CappedOutput, stdin: bytes, timeout: float | None
    ) -> Outcome:
        if not self.companion:
            return super()._run(command, output, stdin, timeout)
        finished = threading.Event()
        with (
            tempfile.TemporaryDirectory(prefix="attobarn-", ignore_cleanup_errors=True) as folder,
            ThreadPoolExecutor(1) as pool,
        ):
            serving = pool.submit(self._serve, Path(folder), finished)
            mounts = [*self.mounts, Mount(Path(folder), FOLDER, writable=True)]
            worker = replace(
                self, companion=None, mounts=mounts, env={**self.env, VARIABLE: FOLDER}
            )
            try:
                outcome = worker._run(command, output, stdin, timeout)
            finally:
                finished.set()
                Path(folder, DONE).touch()
            serving.result()
        return outcome


def have_functions(samples: Iterable[Sample]) -> bool:
    return any(function_of(text) for sample in samples for text in sample.region or ())


def with_functions(
    worker: Sandbox, samples: Iterable[Sample], image: Callable[[], Sandbox]
) -> Sandbox:
    """A worker's container, with these samples' blinding functions running in that `image`."""
    return _Accompanied(**vars(worker), companion=image) if have_functions(samples) else worker
