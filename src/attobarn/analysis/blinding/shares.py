"""A view of many files is written by several jobs, and the step `view` puts their work together.

Jobs only work ahead of it. Whatever they lack, or made from other inputs, it makes by itself.
"""

import hashlib
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.blinding.checksums import checksums_of, stamp_of
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.data import addresses, syntax
from attobarn.analysis.data.building import build_views
from attobarn.analysis.data.messages import ViewReport
from attobarn.analysis.data.remote import skims
from attobarn.analysis.data.samples import Sample, View
from attobarn.analysis.state.folder import MAX_VIEWS_BYTES, Analysis
from attobarn.analysis.state.records import Stored
from attobarn.files import load, save

SHARES = "views/shares"
FEWEST_FILES = 20
# Each job that writes observed files must first survey all of the sample, for what is hidden.
MOST_OBSERVED_JOBS = 8

# For each file that is written already: its view, and what its writer told of it.
type Made = dict[str, tuple[Path, ViewReport]]


class Share(Stored):
    """By sample: a digest of all that the job read, and a report of each file that it wrote."""

    sources: dict[str, str] = {}
    written: dict[str, dict[str, ViewReport]] = {}


def samples_in(analysis: Analysis, view: View) -> dict[str, Sample]:
    """Simulation is the same in every view, so the first one serves them all."""
    samples = analysis.config.samples.items()
    return {name: s for name, s in samples if s.kind == "data" or view == "blinded"}


def require_permission(analysis: Analysis, view: View) -> None:
    if view == "partial":
        analysis.passed(analysis.config.kind.before(view))
    if view == "full":
        gate.require(analysis, analysis.config.kind.before(view))


def _is_its_view(sample: Sample, path: Path) -> bool:
    """Whether it is a skim that holds no column but those of the view."""
    if sample.kind == "data" or not addresses.is_skim(path):
        return False
    read = syntax.columns_used(sample.preselect, sample.define) if sample.preselect else ()
    return all(any(fnmatchcase(name, each) for each in sample.columns or "*") for name in read)


def dealt(analysis: Analysis, view: View) -> list[dict[str, list[str]]]:
    """For each job, its files of each sample. There is no job if one step will do."""
    samples = samples_in(analysis, view)
    files = [
        (name, file)
        for name, sample in samples.items()
        for file, path in sample.resolve(analysis.root, fetched=False).items()
        if not _is_its_view(sample, path)
    ]
    count = min(analysis.config.file_jobs, len(files) // FEWEST_FILES)
    if count < 2:
        return []
    jobs: list[dict[str, list[str]]] = [{} for _ in range(count)]
    first: dict[str, int] = {}
    for place, (name, file) in enumerate(files):
        start = first.setdefault(name, place)
        most = MOST_OBSERVED_JOBS if samples[name].kind == "data" else count
        jobs[(start + (place - start) % most) % count].setdefault(name, []).append(file)
    return jobs[: max(number for number, job in enumerate(jobs) if job) + 1]


def _sources(analysis: Analysis, files: dict[str, Path]) -> str:
    stamps = [(file, stamp_of(path, path.stat())) for file, path in files.items()]
    terms = gate.inputs_hash(analysis), inputs.known_secret(analysis)
    return hashlib.sha256(ascii((terms, stamps)).encode()).hexdigest()


def write_share(analysis: Analysis, view: View, number: str) -> None:
    require_permission(analysis, view)
    folder, share = analysis.root / SHARES / view / number, Share()
    shutil.rmtree(folder, ignore_errors=True)
    # The secret is drawn before any step runs.
    jobs = dealt(analysis, view) if inputs.known_secret(analysis) else []
    for name, own in dict(enumerate(jobs)).get(int(number), {}).items():
        sample = analysis.config.samples[name]
        files = sample.resolve(analysis.root)
        share.sources[name] = _sources(analysis, files)
        made = build_views(
            name,
            sample,
            files if sample.kind == "data" else {file: files[file] for file in own},
            folder / name,
            view,
            secret=inputs.known_secret(analysis),
            tenth=inputs.tenth_key(analysis),
            base=analysis.root,
            sandbox=tools_sandbox(analysis),
            final=analysis.unfinished is None,
            only=own,
        )
        written = (file for file in own if file in made.kept and (folder / name / file).is_file())
        share.written[name] = {file: skims.of_file(made, file) for file in written}
        checksums_of(analysis, [files[file] for file in own], keep=True)
    save(folder.with_suffix(".json"), share)


def made_ahead(analysis: Analysis, view: View, name: str, files: dict[str, Path]) -> Made:
    sample, made = analysis.config.samples[name], {}
    for file, path in files.items():
        if _is_its_view(sample, path):
            made[file] = path, skims.receipt_of(path).report
    records = sorted((analysis.root / SHARES / view).glob("*.json"))
    sources = records and _sources(analysis, files)
    for record in records:
        share = load(record, Share, MAX_VIEWS_BYTES)
        for file, told in share.written[name].items() if share.sources.get(name) == sources else ():
            if (path := record.with_suffix("") / name / file).is_file():
                made[file] = path, told
    return made


def take(made: Made, folder: Path, report: ViewReport) -> None:
    """Put these files in the view. A skim stays where it is, too."""
    for file, (path, told) in made.items():
        try:
            (folder / file).hardlink_to(path)
        except OSError:
            shutil.copyfile(path, folder / file)
        skims.add_to(report, file, told)


def clear(analysis: Analysis, view: View) -> None:
    """Snakemake removes the records."""
    for folder in filter(Path.is_dir, (analysis.root / SHARES / view).glob("*")):
        shutil.rmtree(folder)
