"""Making the samples ready: checking what was declared, and building each view."""

import secrets
import shutil
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from attobarn.agent import project
from attobarn.analysis.blinding import books, gate, inputs, second_views, shares, shelves
from attobarn.analysis.blinding.checksums import checksums_of, relinking
from attobarn.analysis.blinding.inputs import SECRET
from attobarn.analysis.blinding.mounts import PROFILE, tools_sandbox
from attobarn.analysis.data import addresses, pictures
from attobarn.analysis.data.building import build_views, refuse_copies
from attobarn.analysis.data.messages import Pass, ViewReport
from attobarn.analysis.data.profile import describe
from attobarn.analysis.data.remote import skims
from attobarn.analysis.data.samples import Sample, View, check_syntax
from attobarn.analysis.state import history, instructions
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.progress import report
from attobarn.analysis.state.progress.events import Count
from attobarn.analysis.state.records import SampleView, Views
from attobarn.errors import UsageError
from attobarn.files import read_text, save, write_atomic
from attobarn.sandbox import Sandbox


def _size(path: Path) -> int | Path:
    if not path.exists():
        return path
    return skims.receipt_of(path).size if addresses.is_skim(path) else path.stat().st_size


def _refuse_shared(config: Config, root: Path, files: dict[str, list[Path]]) -> None:
    """What is not yet fetched is known by its address alone, and is checked again before a view."""
    observed = [name for name, sample in config.samples.items() if sample.kind == "data"]
    others = [name for name in files if name not in observed]
    if not (observed and others):
        return
    named = {
        name: [*files[name], *map(Path, map(addresses.local_path, sample.remote(root).values()))]
        for name, sample in config.samples.items()
    }
    owners = {path: name for name in observed for path in named[name]}
    by_size: dict[int | Path, list[Path]] = {}
    for path in (path for name in observed for path in files[name]):
        by_size.setdefault(_size(path), []).append(path)
    contents = cache(lambda size: set(checksums_of(Analysis(root), by_size[size]).values()))
    for name in others:
        for path in filter(owners.__contains__, named[name]):
            owner = owners[path]
            raise UsageError(
                f"Sample {name} holds the observed data ({path}), or sample {owner} holds a file "
                f"that is not observed: both name it. If it is not observed, narrow the files of "
                f"{owner} so that they leave it out. If it is, leave it out of {name}, where "
                "agents would see it unblinded."
            )
        alike = (path for path in files[name] if _size(path) in by_size)
        for path, content in checksums_of(Analysis(root), alike).items():
            if content in contents(_size(path)):
                raise UsageError(
                    f"Sample {name} holds the observed data ({path}), which agents would then see "
                    "unblinded. Leave that file out of it."
                )


def _refuse_unopened(config: Config, name: str, sample: Sample) -> None:
    """Some rules are of use only if unblinding follows."""
    if sample.kind == "data" and not (
        config.kind.unblinds or sample.region or sample.blind == "none"
    ):
        fate = "keep its secret factor" if sample.blind else "show none of its events"
        raise UsageError(
            f"A {config.type} never unblinds, so the sample {name} would {fate}. Name a region to "
            "hide, as in --blind '121 < M < 130', or hide nothing with --blind none. Give a "
            "published likelihood with --aux."
        )


def check_samples(config: Config, root: Path) -> None:
    """Refuse a missing file, a malformed expression, and any other way in to an observed file."""
    files = {n: [*s.resolve(root, fetched=False).values()] for n, s in config.samples.items()}
    observed: list[Path] = []
    for name, sample in config.samples.items():
        check_syntax(sample)
        _refuse_unopened(config, name, sample)
        for script in sample.scripts:
            if not (root / Path(script).expanduser()).is_file():
                raise UsageError(f"Sample {name}: there is no file {script}.")
        if sample.kind == "data":
            observed += files[name]
    _refuse_shared(config, root, files)
    software = inputs.given_folders(config, root)
    for entry in [*software, *config.mounts]:
        if not (root / Path(entry).expanduser()).exists():
            raise UsageError(f"Cannot mount {entry}: there is no such file or folder.")
    for entry in software:
        folder = (root / Path(entry).expanduser()).resolve()
        is_image_file = entry == config.image and folder.is_file()
        for hidden in () if is_image_file else (root.resolve(), *observed):
            if hidden.is_relative_to(folder) or folder.is_relative_to(hidden):
                kind = "image" if entry == config.image else "software"
                raise UsageError(
                    f"The {kind} folder {entry} overlaps {hidden}, which agents must not see. "
                    "Name a folder that holds neither the observed data nor the analysis."
                )


def check_events(
    config: Config, root: Path, sandbox: Sandbox, question: str | None = None
) -> ViewReport:
    """Refuse observed events in any other guise, and return what was too large to be searched.

    This reads every file, so it is done once. With no `question`, agents have read it already, and
    no wording is judged.
    """
    software = [root / Path(entry).expanduser() for entry in inputs.given_folders(config, root)]
    samples = config.samples | instructions.as_samples(root)
    texts, filed = {}, {}
    if question is not None:
        texts = {f"The description of {n}": s.description for n, s in config.samples.items()}
        texts["The question"] = question
        if (standing := root / instructions.FOLDER / project.FILE).is_file():
            filed[f"Your {project.FILE}"] = read_text(standing)
    given = samples, software, root, root / "views", sandbox, config.image, texts
    return refuse_copies(*given, filed=filed, with_pictures=history.had_pictures(Analysis(root)))


def record_unsearched(analysis: Analysis, sentences: Iterable[str]) -> None:
    for sentence in sentences:
        history.append(analysis, history.Unsearched(sentence=sentence))


def secret_of(analysis: Analysis) -> str:
    """What the secret scale factors derive from. No container mounts it."""
    if not inputs.known_secret(analysis):
        write_atomic(analysis.root / SECRET, secrets.token_hex(32), mode=0o600)
    return inputs.known_secret(analysis)


def _report_pass(analysis: Analysis, sample: str, now: Pass) -> None:
    count = Count(done=now.done, total=now.total, unit="files")
    report(analysis, "data", f"{now.doing} {sample}", "count", count)


def record_view(analysis: Analysis, view: View, built: Views | None = None) -> None:
    samples = {name: s for name, s in analysis.config.samples.items() if s.kind == "data"}
    made = built.samples.items() if built else ()
    notices = {name: sample.report.notices for name, sample in made if sample.report.notices}
    tied = {name: sample.report.tied for name, sample in made if sample.report.tied}
    scripts = gate.script_hashes(analysis)
    tenth = inputs.tenth_key(analysis) if view == "partial" else 0
    fact = history.ViewBuilt(
        view=view, samples=samples, scripts=scripts, notices=notices, tied=tied, tenth=tenth
    )
    if view == "partial":
        fact.redrawn = [name for name, _ in second_views.other_tenths(analysis)]
        history.append(analysis, inputs.tenth_drawn(analysis))
    history.append(analysis, fact)


def build_view(analysis: Analysis, view: View) -> None:
    config = analysis.config
    check_samples(config, analysis.root)
    shares.require_permission(analysis, view)
    folder = analysis.root / "views" / view
    chosen = shares.samples_in(analysis, view)
    resolved = {name: sample.resolve(analysis.root) for name, sample in chosen.items()}
    ahead = {name: shares.made_ahead(analysis, view, name, resolved[name]) for name in chosen}
    with relinking(analysis):
        shutil.rmtree(folder, ignore_errors=True)
    if view == "blinded":
        shelves.remove(analysis)
    is_final = analysis.unfinished is None
    worked = inputs.used(analysis)[-1:] if is_final and view == "blinded" else []
    new_files = any(inputs.files_in(f.inputs) != inputs.files(analysis, keep=True) for f in worked)
    keeps_all = history.had_pictures(analysis)
    samples = {}
    checksums: dict[str, str] = {}
    for name, sample in chosen.items():
        files = resolved[name]
        swept = [] if keeps_all else pictures.swept_in(name, config.samples, files, analysis.root)
        made = build_views(
            name,
            sample,
            {file: path for file, path in files.items() if file not in swept},
            folder / name,
            view,
            secret=secret_of(analysis),
            tenth=inputs.tenth_key(analysis),
            base=analysis.root,
            sandbox=tools_sandbox(analysis),
            progress=partial(_report_pass, analysis, name),
            final=is_final,
            new_files=new_files,
            made={file: path for file, (path, _) in ahead[name].items()},
        )
        if ahead[name]:
            with relinking(analysis):
                shares.take(ahead[name], folder / name, made)
        if sample.trust_files:
            made.notices.append(
                f"The user vouched that {', '.join(sample.trust_files)} of the sample {name} shows "
                "no hidden event, so the program looked there only for copies of the events."
            )
        if swept:
            made.warnings.append(pictures.warning(name, swept))
        for warning in made.warnings:
            report(analysis, "data", f"warning: {warning}", "warning")
        withheld = {*made.withheld, *swept}
        samples[name] = SampleView(files=[f for f in files if f not in withheld], report=made)
        report(analysis, "data", f"checksums of {name}", "count")
        digests = checksums_of(analysis, files.values(), keep=True)
        checksums |= {f"{name}/{file}": digests[path] for file, path in files.items()}
    if view == "blinded" and not is_final:
        report(analysis, "data", "looking for copies of the data", "count")
        # What agents have read already cannot be taken back.
        is_new = not inputs.used(analysis) and (analysis.root / "prompt.md").is_file()
        unread = analysis.question if is_new else None
        unsearched = check_events(config, analysis.root, tools_sandbox(analysis), unread)
        record_unsearched(analysis, unsearched.notices)
        for warning in unsearched.warnings:
            report(analysis, "data", f"warning: {warning}", "warning")
    if view == "blinded":
        books.settle(analysis, samples, tools_sandbox(analysis))
    views = Views(samples=samples, checksums=checksums, declaration=gate.inputs_hash(analysis))
    if view == "blinded":
        write_atomic(analysis.root / PROFILE, describe(views.profiles) + "\n")
    record_view(analysis, view, views)
    save(analysis.root / f"views/{view}.json", views)
    shares.clear(analysis, view)
    report(analysis, "data", f"the {config.view_name(view)} is ready")
