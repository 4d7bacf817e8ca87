"""Building a view of a sample: the host's side, which starts the worker in the tools image."""

import dataclasses
import hmac
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from attobarn.analysis.data import formats
from attobarn.analysis.data.messages import ANSWER_MARK, PASS_FILE, Answer, Job, Pass, ViewReport
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.data.samples import Sample, Scale, View, check_syntax, needs_copy
from attobarn.analysis.data.suspects import Holder, Search
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import watching
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox

__all__ = ["ViewReport", "build_views", "refuse_copies", "secret_factor"]

WORK = "work"


class _Inputs(dict[Path, str]):
    """The folders that a worker reads, and their paths in its container."""

    def folder(self, path: Path) -> str:
        return self.setdefault(path.resolve(), f"in/{len(self)}")

    def file(self, sample_name: str, path: Path) -> str:
        real = path.resolve()
        if not real.is_file():
            raise UsageError(f"Sample {sample_name}: {path} is not a file. Correct the path.")
        return f"{self.folder(real.parent)}/{real.name}"

    def script(self, sample_name: str, base: Path, script: str) -> str:
        return self.file(sample_name, base / Path(script).expanduser())


def _draw(secret: str, purpose: str, sample_name: str) -> int:
    digest = hmac.digest(secret.encode(), f"{purpose}:{sample_name}".encode(), "sha256")
    return int.from_bytes(digest[:8])


def secret_factor(secret: str, sample_name: str, blind: Scale) -> float:
    """The factor on a sample's scaled columns: uniform within the stated range around 1."""
    return 1 + blind.within * (_draw(secret, "factor", sample_name) / 2**63 - 1)


def build_views(
    name: str,
    sample: Sample,
    files: dict[str, Path],
    folder: Path,
    view: View,
    *,
    secret: str,
    base: Path,
    sandbox: Sandbox,
    progress: Callable[[Pass], None] = lambda now: None,
) -> ViewReport:
    """Write `folder/NAME` for each file that needs a copy, except those the report withholds.

    `files` must be the whole sample, since an event's rows may lie in several files. Nothing
    appears in `folder` unless all went well. Files that need no copy are only described.
    """
    check_syntax(sample)
    if not any(formats.find(file) or needs_copy(sample, view, file) for file in files):
        return ViewReport()
    inputs = _Inputs()
    job = Job(
        name=name,
        sample=sample,
        view=view,
        sources={file: inputs.file(name, path) for file, path in files.items()},
        output=WORK,
        processes=process_count(files),
        number_key=_draw(secret, "numbers", ""),
    )
    if view == "blinded":
        job.sample = sample.with_scripts(partial(inputs.script, name, base))
    if isinstance(sample.blind, Scale) and sample.hides(view):
        job.factor = secret_factor(secret, name, sample.blind)
        job.noise_key = _draw(secret, "noise", name)

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".view-", dir=folder.parent) as temporary:
        output = Path(temporary).resolve() / "output"
        output.mkdir()
        with watching(
            lambda: progress(Pass.model_validate_json((output / PASS_FILE).read_bytes()))
        ):
            answer = _run(
                "view", job, f"Building the {view} view of {name}", inputs, output, sandbox
            )
        if answer.error:
            raise UsageError(f"Sample {name}: {answer.error}")
        report = answer.report
        for written in output.iterdir():
            if written.name in files:
                written.replace(folder / written.name)
    for file in report.withheld:
        (folder / file).unlink(missing_ok=True)
    return report


def refuse_copies(
    samples: dict[str, Sample], software: list[Path], base: Path, scratch: Path, sandbox: Sandbox
) -> None:
    """UsageError if another sample or a software folder holds events that a sample hides."""
    hiding = [sample for sample in samples.values() if sample.hides("blinded")]
    if not any(software or other.exposes(one) for one in hiding for other in samples.values()):
        return
    inputs = _Inputs()
    holders = {
        name: Holder(
            sample=sample.with_scripts(partial(inputs.script, name, base)),
            sources={file: inputs.file(name, path) for file, path in sample.resolve(base).items()},
        )
        for name, sample in samples.items()
    }
    job = Search(
        samples=holders,
        software={str(path): inputs.folder(path) for path in software},
        work=WORK,
        processes=process_count([".csv"]),  # Any file may turn out to be read with Arrow.
    )
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".copies-", dir=scratch) as temporary:
        (output := Path(temporary).resolve() / "output").mkdir()
        answer = _run("copies", job, "Looking for copies of the data", inputs, output, sandbox)
    if answer.error:
        raise UsageError(answer.error)


def _run(
    worker: str, job: Job | Search, doing: str, inputs: _Inputs, output: Path, sandbox: Sandbox
) -> Answer:
    mounts = [
        Mount(PACKAGE, f"{ROOT}/lib/attobarn"),
        Mount(output, f"{ROOT}/{WORK}", writable=True),
        *(Mount(source, f"{ROOT}/{target}") for source, target in inputs.items()),
    ]
    log = output.with_name("log")
    outcome = dataclasses.replace(
        sandbox,
        mounts=[*sandbox.mounts, *mounts],
        env={**sandbox.env, "PYTHONPATH": f"{ROOT}/lib"},
    ).run(
        f"python -P -m attobarn.analysis.data.reading.{worker} {ROOT}/",
        output=log,
        stdin=job.model_dump_json().encode(),
    )
    printed = log.read_text(errors="replace")
    _, mark, rest = printed.rpartition(f"\n{ANSWER_MARK}")
    if not mark:
        last = printed.strip().rpartition("\n")[2] or "it may have run out of memory"
        raise AttobarnError(f"{doing} ended with status {outcome.status}: {last}")
    return Answer.model_validate_json(rest.partition("\n")[0])
