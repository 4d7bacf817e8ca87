"""Running a module of reading/ in the tools image: the host's side of reading/serving.py."""

import dataclasses
from pathlib import Path

from attobarn.analysis.data.messages import ANSWER_MARK, WORK, Answer
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import Strict
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox


class Inputs(dict[Path, str]):
    """The folders that a worker reads, and their paths in its container."""

    def folder(self, path: Path) -> str:
        return self.setdefault(path.resolve(), f"in/{len(self)}")

    def file(self, path: Path) -> str:
        real = path.resolve()
        if not real.is_file():
            raise UsageError(f"{path} is not a file. Correct the path.")
        return f"{self.folder(real.parent)}/{real.name}"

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
        *(Mount(source, f"{ROOT}/{target}") for source, target in inputs.items()),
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
