"""The arguments that describe a new analysis, and how they become its question and settings."""

from pathlib import Path
from typing import Any

import click

from attobarn.analysis.data.addresses import is_address
from attobarn.analysis.data.books.declaring import spelt_out
from attobarn.analysis.data.samples import FACTORS
from attobarn.analysis.operations.creation import absolute, anchored, user_name
from attobarn.analysis.state.phases import KINDS
from attobarn.cli import options
from attobarn.errors import UsageError
from attobarn.files import parse_yaml, read_data, read_text

KEPT_BOOKS = ("group", "luminosity", "lumi_mask", "cross_section", *FACTORS, "weight", "variations")

arguments = options.together(
    click.option("-n", "--name", help="The analysis' name, and its folder's."),
    click.option("-t", "--type", "type", type=click.Choice(list(KINDS), case_sensitive=False)),
    click.option("-p", "--prompt-file", type=click.Path(path_type=Path), help="Your question."),
    click.option(
        "--data",
        multiple=True,
        metavar="PATH",
        help="Observed data: file, folder, glob, file list or URL.",
    ),
    click.option("--mc", multiple=True, metavar="PATH", help="Simulation."),
    click.option("--aux", multiple=True, metavar="PATH", help="Cross-sections, scale factors..."),
    click.option(
        "--blind",
        multiple=True,
        metavar="EXPR",
        help="Which events to hide, such as '121 < M < 130'. Each one given is hidden. For a "
        "measurement, '{scale: [M], within: 0.02}' multiplies columns by a secret factor instead.",
    ),
    click.option(
        "--trust-blind", is_flag=True, help="Take a region that looks wrong; the note says so."
    ),
    click.option(
        "--event-id",
        metavar="WORDS",
        help="What identifies an observed event, such as 'run, event' or 'event, restarting'.",
    ),
    click.option(
        "--trust-file",
        multiple=True,
        metavar="NAME",
        help="A file of --mc or --aux that looks like observed data and is not; the note says so.",
    ),
    click.option(
        "--config",
        type=click.Path(path_type=Path),
        multiple=True,  # Or click would drop the first of two, with its blinding.
        help="Settings, as in analysis.yaml.",
    ),
    click.option("--example", metavar="zprime|zmass|higgs|jets", help="Run a shipped example."),
    click.option("--data-dir", metavar="DIR", help="The example's files, in place of a download."),
    click.option("--codesign", is_flag=True, help="Discuss the strategy before the work goes on."),
    options.base_dir,
    options.running,
)


def _complete(samples: Any, files: dict[str, tuple[str, ...]]) -> None:
    """Samples with no files speak of those of --data, --mc or --aux, which so leave `files`."""
    entries = samples.values() if isinstance(samples, dict) else ()
    if all("files" in entry for entry in entries if isinstance(entry, dict)):
        return
    for kind, paths in list(files.items()):
        if paths and isinstance(own := samples.get(kind, {}), dict) and "files" not in own:
            given = [path if is_address(path) else absolute(path, Path()) for path in paths]
            samples[kind] = own | {"kind": kind, "files": given}
            del files[kind]


def _file_settings(paths: tuple[Path, ...], files: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    if not paths:
        return {}
    if len(set(paths)) > 1:
        raise UsageError("--config is given twice. Put all settings in one file.")
    path = paths[0]
    content = read_data(path)
    if not isinstance(content, dict) or not all(isinstance(key, str) for key in content):
        raise UsageError(f"{path} must map keys to values, as in `type: search`.")
    _complete(content.get("samples"), files)
    # The samples of --mc are still to be looked up in the table.
    table = {
        key: content[key] for key in ("cross_sections", "cross_section_unit") if content.get(key)
    }
    if "cross_sections" in table:
        table["cross_sections"] = absolute(str(table["cross_sections"]), path.parent)
    if not (content.get("samples") or content.get("fileset")):
        content.pop("cross_sections", None)
    try:
        return anchored(content, path.parent) | table
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _rule(blind: str) -> Any:
    try:
        return parse_yaml(blind) if blind.lstrip().startswith("{") else blind
    except ValueError as error:
        raise UsageError(
            f"Write a scale as --blind '{{scale: [pt1, pt2], within: 0.02}}': {error}"
        ) from None


def _samples(declared: dict[str, Any], files: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    """The samples of --config, with those of --data, --mc and --aux."""
    samples = dict(declared)
    for kind, paths in files.items():
        if paths:
            # Other files do not end the rule by which a sample is blinded.
            old = samples.get(kind, {})
            kept = old if old.get("kind") == kind and old.get("blind") not in (None, "none") else {}
            # Nor the mask, nor the cross-section. A stated sum of weights is that of the old files.
            books = {
                key: old[key] for key in KEPT_BOOKS if old.get("kind") == kind and old.get(key)
            }
            samples[kind] = kept | books | {"kind": kind, "files": list(paths)}
    return samples


def _with_rules(samples: dict[str, Any], blind: tuple[str, ...], trust: bool) -> None:
    observed = [sample for sample in samples.values() if sample["kind"] == "data"]
    if (blind or trust) and not observed:
        raise UsageError("--blind needs observed data to hide. Give --data.")
    for sample in observed:
        if blind:
            own = [] if sample.get("blind") in (None, "none") else sample["blind"]
            rules = [*(own if isinstance(own, list) else [own]), *map(_rule, blind)]
            sample["blind"] = rules if len(rules) > 1 else rules[0]
        if trust:
            sample["trust_blind"] = True


def _with_words(samples: dict[str, Any], event_id: str | None, trusted: tuple[str, ...]) -> None:
    observed = [sample for sample in samples.values() if sample["kind"] == "data"]
    others = [sample for sample in samples.values() if sample["kind"] != "data"]
    if (event_id is not None and not observed) or (trusted and not others):
        raise UsageError("--event-id needs --data, and --trust-file needs --mc or --aux.")
    for sample in observed if event_id is not None else ():
        sample["event_id"] = [word.strip() for word in str(event_id).strip("[]").split(",")]
    for sample in others if trusted else ():
        sample["trust_files"] = [*sample.get("trust_files", ()), *trusted]


def request(flags: dict[str, Any]) -> dict[str, Any]:
    """The question, the example and the settings, as `run_analysis` takes them."""
    files = {kind: flags.pop(kind) for kind in ("data", "mc", "aux")}
    prompt_file, config, blind = (flags.pop(name) for name in ("prompt_file", "config", "blind"))
    trust, event_id, trusted = map(flags.pop, ("trust_blind", "event_id", "trust_file"))
    has_files = any(files.values())
    settings = _file_settings(config, files) | settings_from(flags)
    example = settings.pop("example", None)
    if example and (blind or trust or event_id or trusted or has_files):
        raise UsageError("An example has its own samples. Give --data-dir for other files.")
    if not example:
        needed = {"--name": "name" in settings, "--type": "type" in settings}
        needed["--prompt-file"] = prompt_file is not None
        if missing := [flag for flag, given in needed.items() if not given]:
            raise UsageError(f"Give {' and '.join(missing)}, or --example.")
        if "data_dir" in settings:
            raise UsageError("--data-dir is for --example. Give your own files with --data.")
        settings["samples"] = _samples(settings.get("samples", {}), files)
        settings = spelt_out(settings, Path())
        _with_rules(settings["samples"], blind, trust)
        _with_words(settings["samples"], event_id, trusted)
    question = read_text(prompt_file) if prompt_file else None
    return {"question": question, "example": example, **settings}


def settings_from(flags: dict[str, Any]) -> dict[str, Any]:
    """The keys of analysis.yaml that the given flags set."""
    settings = {key: value for key, value in flags.items() if value is not None}
    settings = {k: v for k, v in settings.items() if v is not False and v != ()}
    if "models" in settings:
        if wrong := [entry for entry in settings["models"] if "=" not in entry]:
            raise UsageError(f"Write --role-model ROLE=PROVIDER:MODEL, not {wrong[0]!r}.")
        models: dict[str, str] = {}
        for role, model in (entry.split("=", 1) for entry in settings["models"]):
            if models.setdefault(role, model) != model:
                raise UsageError(f"--role-model gives {role} two models. Give it one.")
        settings["models"] = models
    if "approve_unblinding" in settings:
        settings["approve_unblinding"] = user_name()
    return settings
