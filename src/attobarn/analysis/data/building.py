"""Building a view of a sample: the host's side, which starts the worker in the tools image."""

import dataclasses
import hmac
import tempfile
from collections.abc import Callable
from pathlib import Path

from attobarn.analysis.data import formats
from attobarn.analysis.data.messages import ANSWER_MARK, PASS_FILE, Answer, Job, Pass, ViewReport
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.data.samples import Sample, Scale, View, check_syntax, needs_copy
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import watching
from attobarn.resources import PACKAGE
from attobarn.sandbox import ROOT, Mount, Sandbox

__all__ = ["ViewReport", "build_views", "secret_factor"]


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
    mounted: dict[Path, str] = {}

    def inside(path: Path) -> str:
        real = path.resolve()
        if not real.is_file():
            raise UsageError(f"Sample {name}: {path} is not a file. Correct the path.")
        return f"{mounted.setdefault(real.parent, f'in/{len(mounted)}')}/{real.name}"

    job = Job(
        name=name,
        sample=sample,
        view=view,
        sources={file: inside(path) for file, path in files.items()},
        output="work",
        processes=process_count(files),
    )
    if view == "blinded":
        job.sample = sample.with_scripts(lambda script: inside(base / Path(script).expanduser()))
    if isinstance(sample.blind, Scale) and sample.hides(view):
        job.factor = secret_factor(secret, name, sample.blind)
        job.noise_key = _draw(secret, "noise", name)

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".view-", dir=folder.parent) as temporary:
        output = Path(temporary).resolve() / "output"
        output.mkdir()
        mounts = [
            Mount(PACKAGE, f"{ROOT}/lib/attobarn"),
            Mount(output, f"{ROOT}/{job.output}", writable=True),
            *(Mount(source, f"{ROOT}/{target}") for source, target in mounted.items()),
        ]
        with watching(
            lambda: progress(Pass.model_validate_json((output / PASS_FILE).read_bytes()))
        ):
            report = _run(job, sandbox, mounts, output.with_name("log"))
        for written in output.iterdir():
            if written.name in files:
                written.replace(folder / written.name)
    for file in report.withheld:
        (folder / file).unlink(missing_ok=True)
    return report


def _run(job: Job, sandbox: Sandbox, mounts: list[Mount], log: Path) -> ViewReport:
    outcome = dataclasses.replace(
        sandbox,
        mounts=[*sandbox.mounts, *mounts],
        env={**sandbox.env, "PYTHONPATH": f"{ROOT}/lib"},
    ).run(
        f"python -P -m attobarn.analysis.data.reading.view {ROOT}/",
        output=log,
        stdin=job.model_dump_json().encode(),
    )
    printed = log.read_text(errors="replace")
    _, mark, rest = printed.rpartition(f"\n{ANSWER_MARK}")
    if not mark:
        last = printed.strip().rpartition("\n")[2] or "it may have run out of memory"
        raise AttobarnError(
            f"Building the {job.view} view of {job.name} ended with status {outcome.status}: {last}"
        )
    answer = Answer.model_validate_json(rest.partition("\n")[0])
    if answer.error:
        raise UsageError(f"Sample {job.name}: {answer.error}")
    return answer.report
