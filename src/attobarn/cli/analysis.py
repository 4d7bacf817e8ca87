"""`attobarn analysis`, also called `attobarn jfc`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attobarn.cli import options, steering
from attobarn.cli.handing_on import export, verify
from attobarn.cli.report import references, report
from attobarn.errors import UsageError

if TYPE_CHECKING:
    from attobarn.analysis.status import Status

MARKS = {
    "pass": "✓ PASS",
    "in_progress": "→ IN PROGRESS",
    "pending": "○ pending",
    "halted": "✗ HALTED",
}


@click.group()
def analysis() -> None:
    """Carry an analysis through seven reviewed phases to a PDF note.

    \b
    attobarn analysis run --example zprime
    """


analysis.add_command(report)
analysis.add_command(references)
analysis.add_command(export)
analysis.add_command(verify)


for _command in (steering.approve, steering.discuss, steering.supply):
    analysis.add_command(_command)


def _say(line: str) -> None:
    click.echo(line, err=True)


def _course(flags: dict[str, Any]) -> dict[str, Any]:
    """Take out the flags that concern this one run, and are not kept in analysis.yaml."""
    names = ("base_dir", "until", "submit", "prepare")
    return {name: flags.pop(name) for name in names} | {"progress": _say}


def _through_gates(status: "Status", until: str | None) -> "Status":
    """In a terminal, a gate that the user asked for is a conversation, and the work goes on."""
    from attobarn.analysis import gate
    from attobarn.analysis.folder import Analysis
    from attobarn.api import resume_analysis

    root = Path(status.root)
    while status.state == "waiting" and steering.has_terminal():
        found = Analysis(root)
        phase = gate.waiting_at(found)
        if not (phase and gate.is_asked_for(found, phase) and steering.converse(found)):
            break
        status = resume_analysis(root.name, base_dir=root.parent, until=until, progress=_say)
    return status


def _conclude(status: "Status", until: str | None) -> None:
    """A halt's message has been shown as progress already."""
    status = _through_gates(status, until)
    if status.state == "done":
        click.echo(f"Results: {status.results}\nNote: {status.note}")
    elif not status.exit_status:
        click.echo(status.message)
    sys.exit(status.exit_status)


def _file_settings(path: Path | None) -> dict[str, Any]:
    from attobarn.analysis.scaffold import anchored
    from attobarn.files import read_data

    if path is None:
        return {}
    content = read_data(path)
    if not isinstance(content, dict) or not all(isinstance(key, str) for key in content):
        raise UsageError(f"{path} must map keys to values, as in `type: search`.")
    try:
        return anchored(content, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _samples(
    declared: dict[str, Any], files: dict[str, tuple[str, ...]], blind: str | None
) -> dict[str, Any]:
    """The samples of --config, with those of --data, --mc and --aux, blinded by --blind."""
    from attobarn.files import parse_yaml

    samples = declared | {k: {"kind": k, "files": list(v)} for k, v in files.items() if v}
    if blind is None:
        return samples
    observed = [sample for sample in samples.values() if sample["kind"] == "data"]
    if not observed:
        raise UsageError("--blind needs observed data to hide. Give --data.")
    try:
        rule = parse_yaml(blind) if blind.lstrip().startswith("{") else blind
    except ValueError:
        raise UsageError("Write a scale as --blind '{scale: [pt1, pt2], within: 0.02}'.") from None
    for sample in observed:
        sample["blind"] = rule
    return samples


@analysis.command()
@click.option("-n", "--name", help="The analysis' name, and its folder's.")
@click.option(
    "-t", "--type", "type", type=click.Choice(["measurement", "search"], case_sensitive=False)
)
@click.option("-p", "--prompt-file", type=click.Path(path_type=Path), help="Your question.")
@click.option(
    "--data",
    multiple=True,
    metavar="PATH",
    help="Observed data: file, folder, glob, file list or address.",
)
@click.option("--mc", multiple=True, metavar="PATH", help="Simulation.")
@click.option("--aux", multiple=True, metavar="PATH", help="Cross-sections, scale factors...")
@click.option("--blind", metavar="EXPR", help="Which events to hide, such as '121 < M < 130'.")
@click.option("--config", type=click.Path(path_type=Path), help="Settings, as in analysis.yaml.")
@click.option("--example", metavar="zprime|zmass|higgs", help="Run a shipped example.")
@click.option("--data-dir", metavar="DIR", help="The example's files, in place of a download.")
@click.option("--codesign", is_flag=True, help="Discuss the strategy before the work goes on.")
@options.base_dir
@options.running
def run(
    prompt_file: Path | None,
    config: Path | None,
    blind: str | None,
    **flags: Any,
) -> None:
    """Start an analysis.

    \b
    attobarn analysis run --example higgs
    attobarn analysis run -n h4l -t search -p question.md --model openai:gpt-5 \\
        --data 'data/*.csv' --mc simulation/ --blind '121 < M < 130'
    """
    from attobarn.api import run_analysis
    from attobarn.files import read_text

    files = {kind: flags.pop(kind) for kind in ("data", "mc", "aux")}
    course = _course(flags)
    settings = _file_settings(config) | options.settings_from(flags)
    example = settings.pop("example", None)
    if example and (blind or any(files.values())):
        raise UsageError("An example has its own samples. Give --data-dir for other files.")
    if not example:
        needed = {"--name": "name" in settings, "--type": "type" in settings}
        needed["--prompt-file"] = prompt_file is not None
        if missing := [flag for flag, given in needed.items() if not given]:
            raise UsageError(f"Give {' and '.join(missing)}, or --example.")
        if "data_dir" in settings:
            raise UsageError("--data-dir is for --example. Give your own files with --data.")
        settings["samples"] = _samples(settings.get("samples", {}), files, blind)
    status = run_analysis(
        read_text(prompt_file) if prompt_file else None,
        example=example,
        **course,
        **settings,
    )
    _conclude(status, course["until"])


@analysis.command()
@options.naming
@click.option(
    "--from-phase",
    metavar="PHASE",
    help="If this phase has passed, set it and the later ones aside, and do them again.",
)
@click.option("--guidance", metavar="TEXT", help="Answer a gate or a halt with what to change.")
@options.running
def resume(
    name: str,
    from_phase: str | None,
    guidance: str | None,
    **flags: Any,
) -> None:
    """Go on where an analysis stopped. Options that you give are kept in its analysis.yaml.

    \b
    attobarn analysis resume -n h4l --max-iterations 5
    """
    from attobarn.api import resume_analysis

    course = _course(flags)
    status = resume_analysis(
        name,
        from_phase=from_phase,
        guidance=guidance,
        **course,
        **options.settings_from(flags),
    )
    _conclude(status, course["until"])


@analysis.command()
@options.naming
@options.as_json
def status(name: str, base_dir: Path, as_json: bool) -> None:
    """Show how far an analysis has come.

    \b
    attobarn analysis status -n h4l --json
    """
    from attobarn.cli.status_memo import shown

    click.echo(shown(name, base_dir, _described, as_json=as_json))


def _described(found: "Status") -> str:
    from attobarn.analysis.progress import printable

    lines = [f"Type: {found.type}\nRoot: {found.root}\nState: {found.state}\n"]
    lines.append(f"{'Phase':<7}{'Name':<18}Status")
    for phase in found.phases:
        rounds = f" ({phase.iterations} review iterations)" if phase.iterations > 1 else ""
        lines.append(f"{phase.id:<7}{phase.name:<18}{MARKS[phase.status]}{rounds}")
    cost = "cost unknown" if found.cost is None else f"${found.cost:.2f}"
    lines.append(f"\n{found.model_calls} model calls, {found.tokens:,} tokens counted, {cost}")
    for title, path in (("Results", found.results), ("Note", found.note)):
        if path:
            lines.append(f"{title}: {path}")
    lines += map(str, found.jobs)
    if found.message:
        lines.append("\n" + printable(found.message))
    return "\n".join(lines)


@analysis.command("list")
@options.base_dir
@options.as_json
def list_analyses(base_dir: Path, as_json: bool) -> None:
    """List the analyses in a folder.

    \b
    attobarn analysis list --base-dir analyses
    """
    from attobarn.analysis.locating import all_analyses
    from attobarn.analysis.status import status_of

    statuses = []
    for each in all_analyses(base_dir):
        try:
            statuses.append(status_of(each))
        except UsageError as error:
            _say(f"warning: {error}")
    if as_json:
        click.echo(json.dumps([found.model_dump() for found in statuses], indent=1))
        return
    for found in statuses:
        passed = sum(phase.status == "pass" for phase in found.phases)
        at = found.phases[min(passed, len(found.phases) - 1)].id
        progress = f"({passed}/{len(found.phases)} complete)"
        click.echo(f"{Path(found.root).name}  phase={at} {progress} {found.state}")
    if not statuses:
        _say(f"There is no analysis in {base_dir}.")


@analysis.command()
@options.naming
def cancel(name: str, base_dir: Path) -> None:
    """Stop the controller and its Slurm jobs. Nothing is lost; resume goes on.

    \b
    attobarn analysis cancel -n h4l
    """
    from attobarn.analysis import batch
    from attobarn.api import find_analysis

    stopped = batch.cancel(find_analysis(name, base_dir))
    click.echo("\n  ".join(["Stopped:", *stopped]) if stopped else "Nothing was running.")


@analysis.command()
@options.naming
@click.argument("step", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing while the analysis runs.")
def logs(name: str, base_dir: Path, step: str | None, follow: bool) -> None:
    """Print the progress of an analysis, or what was said and run in one STEP.

    \b
    attobarn analysis logs -n h4l --follow
    attobarn analysis logs -n h4l 4a-1-executor --follow
    """
    from attobarn.analysis.logs import read_log
    from attobarn.api import find_analysis

    for text in read_log(find_analysis(name, base_dir), step, follow=follow):
        click.echo(text)


@analysis.command()
@options.naming
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def record(name: str, base_dir: Path, folder: Path) -> None:
    """Save a finished analysis' model replies in FOLDER, for --model replay:FOLDER.

    \b
    attobarn analysis record -n h4l recordings/h4l
    """
    from attobarn.analysis import recording
    from attobarn.api import find_analysis

    count = recording.record(find_analysis(name, base_dir), folder)
    click.echo(f"{count} replies are in {folder}.")
