"""`pixi run all`: the analysis that a bare `snakemake` would run here, under a controller."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from attobarn.analysis.controller import run_snakemake
from attobarn.analysis.operations import creation, toolkit, vetting
from attobarn.analysis.scheduling.locks import controller_lock
from attobarn.analysis.scheduling.status import Status
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.analysis.state.phases import KINDS
from attobarn.errors import UsageError
from attobarn.files import read_data

SETTINGS = Path("config/config.yaml")
# These keys of --config are the workflow's own, and no settings of an analysis.
WORKFLOW_KEYS = ("in_controller", "share_reviews", "fetch_in_jobs")


def plain_run(arguments: Sequence[str]) -> argparse.Namespace | None:
    """The options, if all that they ask of Snakemake is to run the analysis on this machine."""
    rules = {f"phase{phase.id}" for kind in KINDS.values() for phase in kind.phases}
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config", "-C", nargs="*", default=[])
    parser.add_argument("--until", "-U", nargs="+", choices=rules)
    parser.add_argument("--cores", "-c", type=int)
    try:
        known, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError:
        return None
    return None if others else known


def _settings(entries: list[str]) -> dict[str, Any]:
    from snakemake.cli import parse_config  # noqa: PLC0415
    from snakemake.utils import update_config  # noqa: PLC0415

    if not SETTINGS.is_file():
        raise UsageError(f"There is no {CONFIG} or {SETTINGS} here. Go to an analysis' folder.")
    settings = read_data(SETTINGS) or {}
    if not isinstance(settings, dict):
        raise UsageError(f"{SETTINGS} must map keys to values, as in `example: zprime`.")
    try:
        update_config(settings, parse_config(entries))
    except ValueError:
        raise UsageError("Write --config KEY=VALUE, as in --config example=higgs.") from None
    for key in ("example", "base_dir", "name", "question"):
        if settings.get(key) is None:
            settings.pop(key, None)
        elif not isinstance(settings[key], str):
            raise UsageError(f"In {SETTINGS} and --config, `{key}` must be text. Put it in quotes.")
    return settings


def locate(settings: dict[str, Any], notify: Callable[[str], None]) -> Analysis:
    """The analysis that config/config.yaml names. Its folder is made the first time."""
    base = Path(settings.get("base_dir", "analyses")).expanduser()
    others = ("base_dir", "example", "question", *WORKFLOW_KEYS)
    own = {k: v for k, v in settings.items() if k not in others}
    own = creation.anchored(own, Path())
    example = settings.get("example")
    root = Path(creation.absolute(own.get("name", example or ""), base))
    if (root / CONFIG).is_file():
        return Analysis(root)
    if example:
        config, question = creation.from_example(example, own, notify)
    else:
        config, question = make_config(own), settings.get("question", "")
    return creation.create(config, question, base, notify)


def run_here(arguments: Sequence[str], entries: list[str], notify: Callable[[str], None]) -> Status:
    """`arguments` go to Snakemake, and `entries` are those of its --config."""
    here = Path.cwd()
    analysis = Analysis(here) if Path(CONFIG).is_file() else locate(_settings(entries), notify)
    with controller_lock(analysis, lambda: vetting.check(analysis, notify)) as software:
        toolkit.upgrade(analysis)
        vetting.accept(analysis, software)
    # Whatever cluster an analysis ran on, a copy of its folder must run anywhere.
    return run_snakemake(analysis, find_profile("default", here), arguments, notify)
