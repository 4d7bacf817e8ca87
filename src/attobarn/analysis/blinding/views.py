"""Making the samples ready: checking what was declared, fetching it, and building each view."""

import secrets
import shutil
from functools import partial
from pathlib import Path

from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.blinding.mounts import PROFILE, tools_sandbox
from attobarn.analysis.data import addresses
from attobarn.analysis.data.building import build_views, refuse_copies
from attobarn.analysis.data.fetch import fetch
from attobarn.analysis.data.messages import Pass
from attobarn.analysis.data.profile import describe
from attobarn.analysis.data.samples import View, check_syntax
from attobarn.analysis.state import history
from attobarn.analysis.state.checksums import checksums_of
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.events import Count
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.records import SampleView, Views
from attobarn.errors import UsageError
from attobarn.files import save, sha256, write_atomic
from attobarn.sandbox import Sandbox
from attobarn.sandbox.images import image_path

SECRET = "views/secret"


def _size(path: Path) -> int | Path:
    return path.stat().st_size if path.exists() else path


def _software(config: Config) -> list[str]:
    return [*config.software, *(each.path for each in config.codebases if each.path)]


def check_samples(config: Config, root: Path) -> None:
    """Refuse a missing file, a malformed expression, and any other way in to an observed file."""
    files = {n: s.resolve(root, fetched=False).values() for n, s in config.samples.items()}
    observed: list[Path] = []
    others = []
    for name, sample in config.samples.items():
        check_syntax(sample)
        for script in sample.scripts:
            if not (root / Path(script).expanduser()).is_file():
                raise UsageError(f"Sample {name}: there is no file {script}.")
        if sample.kind == "data":
            observed += files[name]
        else:
            others += [(name, path) for path in files[name]]
    # What is not yet fetched is known by its path alone, and is checked again before any view.
    by_size: dict[int | Path, list[Path]] = {}
    for path in observed:
        by_size.setdefault(_size(path), []).append(path)
    for name, path in others:
        owners = (n for n, s in config.samples.items() if s.kind == "data" and path in files[n])
        if path in by_size.get(_size(path), ()):
            owner = next(owners)
            raise UsageError(
                f"Sample {name} holds the observed data ({path}), or sample {owner} holds a file "
                f"that is not observed: both name it. If it is not observed, narrow the files of "
                f"{owner} so that they leave it out. If it is, leave it out of {name}, where "
                "agents would see it unblinded."
            )
        for twin in by_size.get(_size(path), ()):
            if path.samefile(twin) or sha256(path) == sha256(twin):
                raise UsageError(
                    f"Sample {name} holds the observed data ({path}), which agents would then see "
                    "unblinded. Leave that file out of it."
                )
    software = _software(config)
    for entry in [*software, *config.mounts]:
        if not (root / Path(entry).expanduser()).exists():
            raise UsageError(f"Cannot mount {entry}: there is no such file or folder.")
    for entry in software:
        folder = (root / Path(entry).expanduser()).resolve()
        for hidden in (root.resolve(), *observed):
            if hidden.is_relative_to(folder) or folder.is_relative_to(hidden):
                raise UsageError(
                    f"The software folder {entry} overlaps {hidden}, which agents must not see. "
                    "Name a folder that holds neither the observed data nor the analysis."
                )


def check_events(config: Config, root: Path, sandbox: Sandbox) -> None:
    """Refuse observed events in any other guise. This reads every file, so it is done once."""
    software = [root / Path(entry).expanduser() for entry in _software(config)]
    refuse_copies(config.samples, software, root, root / "views", sandbox)


def secret_of(analysis: Analysis) -> str:
    """What the secret scale factors derive from. No container mounts it."""
    if not inputs.known_secret(analysis):
        write_atomic(analysis.root / SECRET, secrets.token_hex(32), mode=0o600)
    return inputs.known_secret(analysis)


def _remote(analysis: Analysis) -> dict[str, str]:
    samples = analysis.config.samples.values()
    return {path: a for sample in samples for path, a in sample.remote(analysis.root).items()}


def fetched_files(analysis: Analysis) -> list[str]:
    """Where the copies of all addresses belong."""
    try:
        return list(_remote(analysis))
    except UsageError:
        return []  # A step that needs the files says which entry is wrong.


def _report_bytes(analysis: Analysis, path: str, done: int, total: int | None) -> None:
    report(analysis, "data", Path(path).name, "count", Count(done=done, total=total, unit="bytes"))


def _report_pass(analysis: Analysis, sample: str, now: Pass) -> None:
    count = Count(done=now.done, total=now.total, unit="files")
    report(analysis, "data", f"{now.doing} {sample}", "count", count)


def fetch_file(analysis: Analysis, key: str) -> None:
    """Fetch the address whose copy lies in the folder `key`."""
    for path, address in _remote(analysis).items():
        if path.startswith(f"{addresses.FOLDER}/{key}/"):
            report(analysis, "data", f"fetching {addresses.shown(address)}")
            sandbox = Sandbox(image_path("fetch"), engine=analysis.config.sandbox)
            fetch(address, analysis.root / path, sandbox, partial(_report_bytes, analysis, path))


def record_view(analysis: Analysis, view: View, built: Views | None = None) -> None:
    samples = {name: s for name, s in analysis.config.samples.items() if s.kind == "data"}
    made = built.samples.items() if built else ()
    notices = {name: sample.report.notices for name, sample in made if sample.report.notices}
    scripts = gate.script_hashes(analysis)
    fact = history.ViewBuilt(view=view, samples=samples, scripts=scripts, notices=notices)
    history.append(analysis, fact)


def build_view(analysis: Analysis, view: View) -> None:
    config = analysis.config
    check_samples(config, analysis.root)
    if view == "partial":
        analysis.passed(config.kind.before(view))
    if view == "full":
        gate.require(analysis, config.kind.before(view))
    folder = analysis.root / "views" / view
    shutil.rmtree(folder, ignore_errors=True)
    is_final = analysis.unfinished is None
    samples = {}
    checksums: dict[str, str] = {}
    for name, sample in config.samples.items():
        if sample.kind != "data" and view != "blinded":
            continue  # Simulation is the same in every view, so the first one serves them all.
        files = sample.resolve(analysis.root)
        made = build_views(
            name,
            sample,
            files,
            folder / name,
            view,
            secret=secret_of(analysis),
            base=analysis.root,
            sandbox=tools_sandbox(analysis),
            progress=partial(_report_pass, analysis, name),
            final=is_final,
        )
        if sample.trust_files:
            made.notices.append(
                f"The user vouched that {', '.join(sample.trust_files)} of the sample {name} shows "
                "no hidden event, so the program looked there only for copies of the events."
            )
        for warning in made.warnings:
            report(analysis, "data", f"warning: {warning}", "warning")
        samples[name] = SampleView(files=[f for f in files if f not in made.withheld], report=made)
        report(analysis, "data", f"checksums of {name}", "count")
        digests = checksums_of(analysis, files.values(), keep=True)
        checksums |= {f"{name}/{file}": digests[path] for file, path in files.items()}
    if view == "blinded" and not is_final:
        report(analysis, "data", "looking for copies of the data", "count")
        check_events(config, analysis.root, tools_sandbox(analysis))
    views = Views(samples=samples, checksums=checksums, declaration=gate.inputs_hash(analysis))
    if view == "blinded":
        write_atomic(analysis.root / PROFILE, describe(views.profiles) + "\n")
    record_view(analysis, view, views)
    save(analysis.root / f"views/{view}.json", views)
    report(analysis, "data", f"the {view} view is ready")
