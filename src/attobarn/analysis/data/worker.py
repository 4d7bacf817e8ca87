"""Running a module of reading/ in the tools image: the host's side of reading/serving.py."""

import dataclasses
from pathlib import Path

from attobarn.analysis.data.messages import ANSWER_MARK, WORK, Answer
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import Strict
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.mounts import MAX_SINGLE

FAR = "in/far"


def _covering(folders: set[Path]) -> set[Path]:
    """The deepest few folders that hold all of these."""
    depth = max((len(folder.parts) for folder in folders), default=0)
    while len(folders) > MAX_SINGLE and depth > 1:
        depth -= 1
        folders = {Path(*folder.parts[:depth]) for folder in folders}
    return {folder for folder in folders if folders.isdisjoint(folder.parents)}


class Inputs(dict[Path, str]):
    """The folders that a worker reads, and their paths in its container.

    A worker is the program's own code, and may see what lies beside its files.
    """

    def _place(self, real: Path) -> str:
        return self.setdefault(
            real, f"in/{len(self)}" if len(self) < MAX_SINGLE else f"{FAR}{real}"
        )

    def folder(self, path: Path) -> str:
        return self._place(path.resolve())

    def file(self, path: Path) -> str:
        real = path.resolve()
        if not real.is_file():
            raise UsageError(f"{path} is not a file. Correct the path.")
        return f"{self._place(real.parent)}/{real.name}"

    def mounts(self) -> list[Mount]:
        """Their number has a bound, even if each file lies in a folder of its own."""
        far = {folder for folder, place in self.items() if place.startswith(FAR)}
        shown = [(folder, place) for folder, place in self.items() if folder not in far]
        shown += [(folder, f"{FAR}{folder}") for folder in _covering(far)]
        return [Mount(folder, f"{ROOT}/{place}") for folder, place in shown]

    def files(self, paths: dict[str, Path]) -> dict[str, str]:
        return {name: self.file(path) for name, path in paths.items()}

    def script(self, base: Path, script: str) -> str:
        return self.file(base / Path(script).expanduser())


def run_worker(
    module: str, job: Strict, doing: str, inputs: Inputs, output: Path, sandbox: Sandbox
) -> Answer:
    """The worker can write only in the new folder `output`. Its log is left beside that."""
    output.mkdir(parents=True)
    mounts = [
        Mount(PACKAGE, f"{ROOT}/lib/attobarn"),
        Mount(output, f"{ROOT}/{WORK}", writable=True),
        *inputs.mounts(),
    ]
    log = output.with_suffix(".log")
    outcome = dataclasses.replace(
        sandbox,
        mounts=[*sandbox.mounts, *mounts],
        env={**sandbox.env, "PYTHONPATH": f"{ROOT}/lib"},
    ).run(
        f"python -P -m attobarn.analysis.data.reading.{module} {ROOT}/",
        output=log,
        stdin=job.model_dump_json().encode(),
    )
    printed = log.read_text(errors="replace")
    _, mark, rest = printed.rpartition(f"\n{ANSWER_MARK}")
    if not mark:
        last = printed.strip().rpartition("\n")[2] or "it may have run out of memory"
        raise AttobarnError(f"{doing} ended with status {outcome.status}: {last}")
    return Answer.model_validate_json(rest.partition("\n")[0])
