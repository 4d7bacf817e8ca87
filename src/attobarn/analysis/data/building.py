"""Building a view of a sample: the host's side, which starts the worker in the tools image."""

import hmac
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from attobarn.analysis.data import formats, pictures, stated
from attobarn.analysis.data.messages import PASS_FILE, WORK, Holder, Job, Pass, Search, ViewReport
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.data.partitions import refuse_partitions
from attobarn.analysis.data.samples import Sample, Scale, View, check_syntax, needs_copy
from attobarn.analysis.data.worker import Inputs, run_worker
from attobarn.errors import UsageError
from attobarn.files import watching, write_atomic
from attobarn.sandbox import Sandbox
from attobarn.sandbox.apptainer import unpack

__all__ = ["ViewReport", "build_views", "draw", "refuse_copies", "secret_factor"]


def draw(secret: str, purpose: str, sample_name: str) -> int:
    digest = hmac.digest(secret.encode(), f"{purpose}:{sample_name}".encode(), "sha256")
    return int.from_bytes(digest[:8])


def secret_factor(secret: str, sample_name: str, blind: Scale) -> float:
    """The factor on a sample's scaled columns: uniform within the stated range around 1."""
    return 1 + blind.within * (draw(secret, "factor", sample_name) / 2**63 - 1)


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
    tenth: int = 0,
    final: bool = False,
    new_files: bool = False,
    only: list[str] | None = None,
    made: dict[str, Path] | None = None,
    skim: Sample | None = None,
) -> ViewReport:
    """Write `folder/NAME` for each file that needs a copy, except those the report withholds.

    `files` must be the whole sample, since an event's rows may lie in several files. Nothing
    appears in `folder` unless all went well. Files that need no copy are only described.
    """
    check_syntax(sample)
    if view == "blinded" and not final:
        refuse_partitions(name, sample, files.values(), base)
    names = (formats.known_as(file, path) for file, path in files.items())
    if not any(formats.find(file) or needs_copy(sample, view, file) for file in names):
        return ViewReport()
    inputs = Inputs()
    job = Job(
        name=name,
        sample=sample,
        view=view,
        sources=inputs.files(files),
        output=WORK,
        processes=process_count(files),
        number_key=draw(secret, "numbers", ""),
        tenth_key=tenth,
        final=final,
        new_files=new_files,
        only=only,
        made=inputs.files(made or {}),
        skim=skim,
    )
    if view == "blinded":
        job.sample = sample.with_scripts(partial(inputs.script, base))
    else:
        job.sample = sample.with_mask(partial(inputs.script, base))
    if isinstance(sample.blind, Scale) and sample.hides(view):
        job.factor = secret_factor(secret, name, sample.blind)
        job.noise_key = draw(secret, "noise", name)

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".view-", dir=folder.parent) as temporary:
        output = Path(temporary).resolve() / "output"
        with watching(
            lambda: progress(Pass.model_validate_json((output / PASS_FILE).read_bytes()))
        ):
            answer = run_worker(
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
    samples: dict[str, Sample],
    software: list[Path],
    base: Path,
    scratch: Path,
    sandbox: Sandbox,
    image: str | None = None,
    texts: dict[str, str] | None = None,
    *,
    filed: dict[str, str] | None = None,
    with_pictures: bool = False,
) -> ViewReport:
    """UsageError if another sample or the `software` holds events that one hides; else a report
    of what was not searched in full.

    If the `image` is among the software and is one file, it is unpacked for the search. None of
    the `texts`, which agents will read, may state a count or quote the events. Those that are
    `filed` are among the samples' files, and are read here for counts alone.
    """
    hiding = [sample for sample in samples.values() if sample.hides("blinded")]
    regions = [region for sample in hiding for region in sample.guarded]
    said = (texts or {}) | (filed or {}) if regions else {}
    stated.refuse_hidden_count(said, regions)
    counts = stated.totals(said)
    exposed = any(other.exposes(one) for one in hiding for other in samples.values())
    pasted = stated.tabular(texts or {})
    if not (exposed or counts or (hiding and (software or pasted))):
        return ViewReport()
    inputs = Inputs()
    holders = {}
    for name, sample in samples.items():
        files = sample.resolve(base)
        for file in () if with_pictures else pictures.swept_in(name, samples, files, base):
            del files[file]
        inside = sample.with_scripts(partial(inputs.script, base))
        holders[name] = Holder(sample=inside, sources=inputs.files(files))
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".copies-", dir=scratch) as temporary:
        for number, (where, text) in enumerate(pasted.items()):
            write_atomic(copy := Path(temporary, "texts", f"{number}.txt"), text)
            quoted = Sample(kind="aux", files=[copy.name], trust_files=["*"])
            holders[f"“{where.lower()}”"] = Holder(
                sample=quoted, sources=inputs.files({"pasted rows": copy})
            )
        places = {path: inputs.folder(path) for path in software if path.is_dir()}
        packed = image and sandbox.engine != "none" and (base / Path(image).expanduser()).resolve()
        for path in filter(Path.is_file, software):
            if path.resolve() == packed:
                unpack(path, folder := Path(temporary, "image"))
                places[path] = inputs.folder(folder)
            else:
                places[path] = inputs.file(path)
        job = Search(
            samples=holders,
            software={str(path): place for path, place in places.items()},
            stated=counts,
            work=WORK,
            pictures=with_pictures,
            processes=process_count([".csv"]),  # Any file may turn out to be read with Arrow.
        )
        output = Path(temporary).resolve() / "output"
        answer = run_worker(
            "copies.search", job, "Looking for copies of the data", inputs, output, sandbox
        )
    if answer.error:
        raise UsageError(answer.error)
    return answer.report
