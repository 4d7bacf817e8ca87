"""`attobarn analysis report` and `references`: an analysis, for a person to look through."""

import json
from pathlib import Path

import click

from attobarn.analysis.report import write_report
from attobarn.analysis.report.tracing import latest_sound
from attobarn.analysis.state.locating import find_analysis
from attobarn.analysis.state.progress import printable
from attobarn.analysis.writing import citations
from attobarn.analysis.writing.literature import Library
from attobarn.cli import options
from attobarn.errors import UsageError


@click.command()
@options.naming
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page's file.  [default: report.html in the analysis' folder]",
)
def report(name: str, base_dir: Path, output: Path | None) -> None:
    """Write one HTML page: rounds, findings, transcripts, cost, and each number's code and data.

    \b
    attobarn analysis report -n h4l -o h4l.html
    """
    found = find_analysis(name, base_dir)
    path = output or found.root / "report.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so end its name in .html: {path}")
    write_report(found, path)
    click.echo(path)


@click.command()
@options.naming
@click.option("--look-up", is_flag=True, help="First ask INSPIRE-HEP about the unverified ones.")
@options.as_json
def references(name: str, base_dir: Path, look_up: bool, as_json: bool) -> None:
    """List the references of the latest note, each as resolved or unverified.

    \b
    attobarn analysis references -n h4l --look-up
    """
    found = find_analysis(name, base_dir)
    latest = latest_sound(found)
    if latest is None or not latest.phase.has_note:
        raise UsageError("The analysis has no note yet. The first comes with the expected results.")
    if look_up:
        if not Library(found).is_open:
            raise UsageError(
                "INSPIRE is off for this analysis. Set ATTOBARN_INSPIRE=on, and take any "
                "`inspire: off` out of its analysis.yaml."
            )
        citations.look_up(found, latest.note, options.say, again=True)
    standings = citations.standings(found, latest.note)
    if as_json:
        listed = [{"key": key, **standing.model_dump()} for key, standing in standings.items()]
        click.echo(json.dumps(listed, indent=1))
        return
    width = max(map(len, standings), default=0)
    for key, standing in standings.items():
        click.echo(printable(f"{key:<{width}}  {standing.remark}"))
