"""`attobarn analysis status`, `list`, `cancel` and `logs`."""

import json
from pathlib import Path

import click

from attobarn.analysis.scheduling import batch
from attobarn.analysis.scheduling.logs import read_log
from attobarn.analysis.scheduling.status import Status, status_of
from attobarn.analysis.state.locating import all_analyses, find_analysis
from attobarn.analysis.state.progress import printable
from attobarn.cli import options
from attobarn.errors import UsageError

MAX_STEPS = 8
MARKS = {
    "pass": "✓ PASS",
    "in_progress": "→ IN PROGRESS",
    "pending": "○ pending",
    "halted": "✗ HALTED",
}


@click.command()
@options.naming
@options.as_json
def status(name: str, base_dir: Path, as_json: bool) -> None:
    """Show how far an analysis has come.

    \b
    attobarn analysis status -n h4l --json
    """
    found = status_of(find_analysis(name, base_dir))
    click.echo(found.model_dump_json(indent=1) if as_json else _described(found))


def _described(found: Status) -> str:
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
    if found.version:
        lines.append(printable(found.standing))
    lines += map(str, found.steps[:MAX_STEPS])
    if len(found.steps) > MAX_STEPS:
        lines.append(f"{len(found.steps) - MAX_STEPS} more steps are running.")
    lines += map(str, found.jobs)
    if found.message:
        lines.append("\n" + printable(found.message))
    return "\n".join(lines)


@click.command("list")
@options.base_dir
@options.as_json
def list_analyses(base_dir: Path, as_json: bool) -> None:
    """List the analyses in a folder.

    \b
    attobarn analysis list --base-dir analyses
    """
    statuses = []
    for each in all_analyses(base_dir):
        try:
            statuses.append(status_of(each))
        except UsageError as error:
            click.echo(f"warning: {error}", err=True)
    if as_json:
        click.echo(json.dumps([found.model_dump() for found in statuses], indent=1))
        return
    for found in statuses:
        passed = sum(phase.status == "pass" for phase in found.phases)
        at = found.phases[min(passed, len(found.phases) - 1)].id
        progress = f"({passed}/{len(found.phases)} complete)"
        click.echo(f"{Path(found.root).name}  phase={at} {progress} {found.state}")
    if not statuses:
        click.echo(f"There is no analysis in {base_dir}.", err=True)


@click.command()
@options.naming
def cancel(name: str, base_dir: Path) -> None:
    """Stop the controller and its jobs. Nothing is lost; resume goes on.

    \b
    attobarn analysis cancel -n h4l
    """
    stopped = batch.cancel(find_analysis(name, base_dir))
    click.echo("\n  ".join(["Stopped:", *stopped]) if stopped else "Nothing was running.")


@click.command()
@options.naming
@click.argument("step", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing while the analysis runs.")
def logs(name: str, base_dir: Path, step: str | None, follow: bool) -> None:
    """Print the progress of an analysis, or what was said and run in one STEP.

    \b
    attobarn analysis logs -n h4l --follow
    attobarn analysis logs -n h4l 4a-1-executor --follow
    """
    for text in read_log(find_analysis(name, base_dir), step, follow=follow):
        click.echo(text)
