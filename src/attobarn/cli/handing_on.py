"""`attobarn analysis export`, `verify` and `record`."""

import math
import shlex
import sys
from pathlib import Path

import click

from attobarn.analysis import verify as verifying
from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.export import writing
from attobarn.analysis.operations import replies
from attobarn.analysis.state.locating import find_analysis
from attobarn.cli import options
from attobarn.errors import UsageError


@click.command()
@options.naming
@click.option(
    "--to", "folder", required=True, type=click.Path(path_type=Path), help="A new or empty folder."
)
@click.option("--with-data", is_flag=True, help="Copy the raw data too, and not only checksums.")
@click.option("--hepdata", is_flag=True, help="Add a HEPData submission, with the likelihood.")
@click.option("--license", "licence", metavar="SPDX|URL", help="For the metadata, as CC-BY-4.0.")
def export(
    name: str, base_dir: Path, folder: Path, with_data: bool, hepdata: bool, licence: str | None
) -> None:
    """Write a folder that rebuilds the results and the note with no model and no attobarn.

    \b
    attobarn analysis export -n h4l --to h4l-export --with-data --hepdata
    """
    found, folder = find_analysis(name, base_dir), folder.expanduser()
    if not found.unfinished and (changes := inputs.changes_since(found, found.phases[-1])):
        raise UsageError(
            f"An input is not as it was when the results were made: {changes[0]}. Undo that, or "
            f"run on the new:  {gate.command(found, 'resume')}"
        )
    writing.export(
        found,
        folder,
        with_data=with_data,
        with_hepdata=hepdata,
        licence=licence,
        notify=options.say,
    )
    click.echo(f"To rebuild it:  cd {shlex.quote(str(folder))} && pixi run all")
    if hepdata:
        click.echo(f"For HEPData:  {folder / 'hepdata.zip'}")


@click.command()
@options.naming
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0, max=1, max_open=True),
    default=1e-6,
    show_default=True,
    help="The relative difference up to which two numbers agree.",
)
@options.as_json
def verify(name: str, base_dir: Path, tolerance: float, as_json: bool) -> None:
    """Run an analysis' code again from the raw data, and report each number that differs.

    \b
    attobarn analysis verify -n h4l
    """
    if math.isnan(tolerance):
        raise click.BadParameter("give a number.", param_hint="--tolerance")
    found = verifying.verify(find_analysis(name, base_dir), tolerance, options.say)
    click.echo(found.model_dump_json(indent=1) if as_json else str(found))
    sys.exit(0 if found.agrees else 1)


@click.command()
@options.naming
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def record(name: str, base_dir: Path, folder: Path) -> None:
    """Save a finished analysis' model replies in FOLDER, for --model replay:FOLDER.

    \b
    attobarn analysis record -n h4l recordings/h4l
    """
    count = replies.record(find_analysis(name, base_dir), folder)
    click.echo(f"{count} replies are in {folder}.")
