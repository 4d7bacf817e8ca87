"""Making an analysis' folder, which then stands by itself."""

import getpass
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from attobarn.agent.journal import totals
from attobarn.analysis.agents.estimate import estimate
from attobarn.analysis.blinding import gate, inputs, neighbours
from attobarn.analysis.blinding.mounts import check_openness
from attobarn.analysis.blinding.views import check_samples
from attobarn.analysis.data.addresses import is_address, is_signed, shown
from attobarn.analysis.data.books.declaring import spelt_out
from attobarn.analysis.data.listing import stems
from attobarn.analysis.data.stated import without_counts
from attobarn.analysis.operations import readiness, repository, toolkit, vetting
from attobarn.analysis.operations.examples import check_data_dir, load_example
from attobarn.analysis.scheduling.locks import controller_lock, uninterrupted
from attobarn.analysis.scheduling.workflow_profile import find_profile, is_shipped
from attobarn.analysis.state import history, instructions
from attobarn.analysis.state.config import Config, make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis, load_if_there
from attobarn.analysis.state.migration import HISTORY
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.writing import papers
from attobarn.errors import UsageError
from attobarn.files import read_text, write_atomic
from attobarn.models import connect, keys
from attobarn.models.hosted import HostedModel
from attobarn.resources import shipped
from attobarn.sandbox.images import apptainer_problem, image_path, may_be_image

RECORDING = "recording"
# What makes two analyses the same, beside the question.
IDENTITY = {"type", "samples", "luminosity", "results", "example", "data_dir"}
# What an analysis that was never begun passes on to another that takes its name.
LIMITS = {"max_cost", "gates", "codesign"}

type Notify = Callable[[str], None]


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def absolute(path: str, base: Path) -> str:
    return os.path.abspath(base / Path(path).expanduser())  # noqa: PTH100 (links keep their names)


def anchored(settings: dict[str, Any], base: Path) -> dict[str, Any]:
    """Valid settings, with each path that was relative to `base` made absolute."""

    def model(spec: str) -> str:
        kind, _, path = spec.partition(":")
        return f"{kind}:{absolute(path, base)}" if kind in ("replay", "relay") and path else spec

    settings = spelt_out(settings, base)
    config = make_config({"name": "unnamed", "type": "search", **settings})
    for sample in config.samples.values():
        sample.files = [f if is_address(f) else absolute(f, base) for f in sample.files]
        sample.blind = sample.with_scripts(lambda script: absolute(script, base)).blind
        sample.lumi_mask = sample.lumi_mask and absolute(sample.lumi_mask, base)
    config.model = model(config.model)
    config.models = {role: model(spec) for role, spec in config.models.items()}
    config.software = [absolute(path, base) for path in config.software]
    for codebase in config.codebases:
        codebase.path = codebase.path and absolute(codebase.path, base)
    config.mounts = [absolute(path, base) for path in config.mounts]
    config.papers = [absolute(path, base) for path in config.papers]
    config.image = config.image and absolute(config.image, base)
    if not is_shipped(config.profile) and (base / Path(config.profile).expanduser()).is_dir():
        config.profile = absolute(config.profile, base)
    config.data_dir = config.data_dir and absolute(config.data_dir, base)
    return config.model_dump(include=set(settings))


def laid_over(config: Config, settings: dict[str, Any]) -> Config:
    """A role's model and a gate are added to the others. Any other setting replaces the old."""
    new = make_config(config.model_dump() | settings)
    new.models = config.models | new.models
    new.gates = list(dict.fromkeys([*config.gates, *new.gates]))
    return new


def carried_on(config: Config, named: Collection[str], question: str, base: Path) -> Config:
    """`config`, with the settings that are not `named` as an earlier run has left them."""
    root = Path(absolute(config.name, base))
    if not (root / CONFIG).is_file():
        return config
    old = Analysis(root).config
    if not goes_on(config, question, root):
        old = make_config(config.model_dump() | old.model_dump(include=LIMITS))
    return laid_over(old, config.model_dump(include=set(named)))


def from_example(name: str, settings: dict[str, Any], notify: Notify) -> tuple[Config, str]:
    """A shipped example's settings, under the user's own, and its question."""
    example = load_example(name)
    defaults = {"name": name, "model": f"replay:{RECORDING}", "approve_unblinding": user_name()}
    config = make_config({**defaults, **example.analysis, **settings, "example": name})
    if config.data_dir:
        for warning in check_data_dir(example, Path(config.data_dir)):
            notify(f"warning: {warning}")
    known_commands = config.all_models == {defaults["model"]}
    if known_commands and "sandbox" not in settings and (problem := apptainer_problem()):
        notify(f"warning: the example runs with no container, and its note says so. {problem}")
        config.sandbox = "none"
    return config, read_text(shipped("examples") / name / "prompt.md")


def preflight(config: Config, root: Path, *, models: bool = True) -> None:
    """Raise UsageError for all that can be known to fail before a model is paid."""
    find_profile(config.profile, root).check()
    if models:
        check_openness(config)
        papers.check(config, root)
        for spec in sorted(config.all_models):
            if not (config.example and spec == f"replay:{RECORDING}"):
                connect(spec, base=root)
    entries = (entry for sample in config.samples.values() for entry in sample.files)
    if not (root / CONFIG).is_file() and (signed := next(filter(is_signed, entries), None)):
        raise UsageError(
            f"The URL {shown(signed)} seems to hold a token, and {CONFIG} goes into git. Write "
            "such URLs in a file such as files.list, one on each line, and name that file instead."
        )
    if not config.example:
        check_samples(config, root)
        vetting.refuse_keys(config, root)
        neighbours.refuse(Analysis(root).under(config))
    image_path("analysis", config.packages)
    if config.image and config.packages:
        raise UsageError("Packages cannot be added to an image of your own. Give one or the other.")
    image = root / Path(config.image).expanduser() if config.image else None
    if image and not image.exists():
        raise UsageError(f"The image {config.image} does not exist. Give a .sif file or a folder.")
    if image and not may_be_image(image):
        raise UsageError(f"{config.image} is no image. Give a .sif file, or an unpacked image.")
    if config.sandbox == "apptainer" and (problem := apptainer_problem()):
        raise UsageError(f"{problem}\nOr run with --sandbox none --yolo, which enforces nothing.")


def place(config: Config, question: str, base: Path) -> Path:
    """Where the analysis belongs, if it may be started at all."""
    if not question.strip():
        raise UsageError("The prompt is empty. Write your question in it.")
    keys.refuse_in(question, "the question")
    root = Path(absolute(config.name, base))
    if config.approve_unblinding and not config.example:
        old = load_if_there(root / CONFIG, Config)
        if not (old and old.approve_unblinding and goes_on(config, question, root)):
            gate.refuse_agents()
    return root


def _difference(old: Config, new: Config) -> str:
    for name in old.samples.keys() & new.samples.keys():
        for key, value in old.samples[name]:
            if value != getattr(new.samples[name], key):
                return f"`{key}:` of the sample {name}, in its {CONFIG}"
    changed = (f"`{key}:`" for key in sorted(IDENTITY) if getattr(old, key) != getattr(new, key))
    return next(changed, "the question")


def goes_on(config: Config, question: str, root: Path) -> bool:
    """Whether `root` holds this analysis already. UsageError if it holds other work."""
    if not (root / CONFIG).is_file():
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise UsageError(f"{root} exists and is not an analysis. Choose another name.")
        return False
    old = Analysis(root)
    filled_in = {"samples": {"__all__": {"plain_names"}}}
    then, now = (c.model_dump(include=IDENTITY, exclude=filled_in) for c in (old.config, config))
    same = then == now
    same_question = inputs.question(old) == question.strip()
    if same and same_question:
        return True
    if _has_begun(old) or (not same_question and any(root.glob("phase*/supplied/*"))):
        raise UsageError(
            f"{root} holds an analysis with another question or other data: it differs in "
            f"{_difference(old.config, config)}. Choose another --name or --base-dir, or go on "
            "with that one: attobarn analysis resume"
        )
    return False


def hide_counts(config: Config, root: Path) -> None:
    """A count in a file's name would give the hidden one. Work that has begun keeps its names."""
    old = Analysis(root)
    begun = old.config.samples if (root / CONFIG).is_file() and _has_begun(old) else {}
    for name, sample in config.samples.items():
        if name in begun:
            sample.plain_names = begun[name].plain_names
        elif sample.region and not config.example:
            files = list(sample.resolve(root, fetched=False))
            sample.plain_names |= without_counts(files) != files


def blinding_warnings(config: Config) -> list[str]:
    """The settings that let agents see observed events early, or that leave them none."""
    openings = {
        "no container": config.sandbox == "none",
        "the network": config.network,
        "extra mounts": bool(config.mounts),
    }
    warnings = []
    if opened := [name for name, is_open in openings.items() if is_open]:
        warnings.append(
            f"Agents have {' and '.join(opened)}, so blinding is not enforced. The note says so."
        )
    for name, sample in config.samples.items():
        if sample.kind == "data" and sample.blind == "none":
            warnings.append(f"Sample {name} is not blinded: agents see all of it from the start.")
        elif sample.kind == "data" and sample.blind is None:
            warnings.append(
                f"Sample {name} has no blinding rule, so agents see none of its events before "
                "a tenth is opened. Say what to hide with --blind."
            )
    return warnings


def _files_told(config: Config, root: Path) -> Iterator[str]:
    """An example's files are not there yet."""
    for name, sample in () if config.example else config.samples.items():
        files = sample.resolve(root, fetched=False)
        size = f"{len(files)} file{'s' * (len(files) != 1)}"
        role = ", taken as observed" if sample.kind == "data" else ""
        yield f"Sample {name} has {size}{role}: {stems(files)}."


def _clear(root: Path) -> None:
    """Remove what was made for samples that were declared wrongly. What a person supplied stays."""
    made = [
        root / "views",
        root / "resources",
        *root.glob("phase*_*/*"),
        *root.glob(f"{HISTORY}/*"),
    ]
    for path in made:
        if path.name != "supplied" and not path.name.startswith("files_supplied"):
            shutil.rmtree(path, ignore_errors=True)
            if path.is_file():
                path.unlink()


def create(
    config: Config, question: str, base: Path, notify: Notify, until: Phase | None = None
) -> Analysis:
    """The analysis' folder. One that exists is gone on with, and its work is never redone."""
    root = place(config, question, base)
    preflight(config, root)
    hide_counts(config, root)
    forecast = [*_files_told(config, root), *(f"warning: {w}" for w in blinding_warnings(config))]
    forecast.append(str(estimate(config, until)))
    old = Analysis(root)

    def check() -> tuple[bool, vetting.Software | None, list[HostedModel]]:
        same, software = goes_on(config, question, root), None
        if same:
            software = vetting.check(old.under(config), notify, acts=config != old.config)
        is_done = same and old.unfinished is None and config.all_models == old.config.all_models
        models = [] if is_done else readiness.try_models(config, notify)
        readiness.try_packages(config, old.config if same else None, notify)
        return same, software, models

    if (root / CONFIG).is_file():
        with controller_lock(old, check) as (same, software, models), uninterrupted():
            toolkit.upgrade(old)
            if same:
                notify(
                    f"{root} exists, so the analysis goes on from where it stopped. The settings "
                    f"that you have not named stay as they are in its {CONFIG}."
                )
                history.settings_changed(old, old.config, config)
            else:
                _clear(root)
                write_atomic(root / "prompt.md", question)
            if config != old.config:
                write_config(root / CONFIG, config)
    else:
        _, software, models = check()
        root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=root.parent) as temporary:
            new = Path(temporary, "analysis")
            toolkit.install(new)
            recorded = shipped("examples") / (config.example or "") / RECORDING
            if recorded.is_dir():
                shutil.copytree(recorded, new / RECORDING)
            (new / HISTORY).mkdir()  # Without it, this would be taken for an older attobarn's.
            write_atomic(new / "prompt.md", question)
            write_config(new / CONFIG, config)
            repository.write_list(Analysis(new))
            new.replace(root)
    readiness.remember(root, models)
    analysis = Analysis(root)
    if is_new := not _has_begun(analysis):
        instructions.keep(analysis, Path.cwd(), lambda text: notify(f"warning: {text}"))
    vetting.accept(analysis, vetting.check(analysis) if software is None else software)
    if is_new:
        for line in forecast:
            notify(line)
    return analysis


def _has_begun(analysis: Analysis) -> bool:
    """Work counts even if its journals have been deleted."""
    passed = (
        any(map(analysis.has_passed, analysis.phases)) or (analysis.root / "set_aside").exists()
    )
    return passed or any(totals(journal).calls for journal in analysis.journals())
