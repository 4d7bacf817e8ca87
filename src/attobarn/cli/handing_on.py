"""`attobarn analysis export`, `verify`, `sign` and `record`."""

import math
import shlex
import sys
from pathlib import Path

import click

from attobarn.analysis import signing
from attobarn.analysis import verify as verifying
from attobarn.analysis.blinding import gate, inputs
from attobarn.analysis.export import writing
from attobarn.analysis.operations import replies
from attobarn.analysis.operations.creation import user_name
from attobarn.analysis.state.folder import NOTE
from attobarn.analysis.state.locating import find_analysis
from attobarn.cli import options
from attobarn.cli.steering import by, has_terminal
from attobarn.errors import UsageError


@click.command()
@options.naming
@click.option(
    "--to", "folder", required=True, type=click.Path(path_type=Path), help="A new or empty folder."
)
@click.option("--with-data", is_flag=True, help="Copy the raw data too, and not only checksums.")
@click.option("--hepdata", is_flag=True, help="Add a HEPData submission, with the likelihood.")
@click.option(
    "--keyword",
    "keywords",
    multiple=True,
    metavar="NAME=VALUE",
    help="With --hepdata: a keyword for every table, as cmenergies=13000.",
)
@click.option("--license", "licence", metavar="SPDX|URL", help="For the metadata, as CC-BY-4.0.")
@click.option("--latex", is_flag=True, help="Write only the note, as LaTeX for arXiv or Overleaf.")
@click.option(
    "--class", "class_", metavar="NAME|FILE", help="With --latex: a class, as [aps]revtex4-2."
)
@click.option(
    "--template",
    "templates",
    multiple=True,
    type=click.Path(path_type=Path),
    help="With --latex: your main .tex file, a file that it needs, or their folder.",
)
def export(
    name: str,
    base_dir: Path,
    folder: Path,
    with_data: bool,
    hepdata: bool,
    keywords: tuple[str, ...],
    licence: str | None,
    latex: bool,
    class_: str | None,
    templates: tuple[Path, ...],
) -> None:
    """Write a folder that rebuilds the results and the note with no model and no attobarn.

    \b
    attobarn analysis export -n h4l --to h4l-export --with-data --hepdata
    attobarn analysis export -n h4l --to h4l-latex --latex --class my_note.cls
    """
    if latex and (with_data or hepdata or licence):
        raise UsageError(
            "--latex writes only the note. Export --with-data, --hepdata and --license to another "
            "folder."
        )
    if keywords and not hepdata:
        raise UsageError("--keyword is for HEPData. Add --hepdata.")
    if (class_ or templates) and not latex:
        raise UsageError("--class and --template are for LaTeX. Add --latex.")
    found, folder = find_analysis(name, base_dir), folder.expanduser()
    if not found.unfinished and (changes := inputs.changes_since(found, found.phases[-1])):
        raise UsageError(
            f"An input is not as it was when the results were made: {changes[0]}. Undo that, or "
            f"run on the new:  {gate.command(found, 'resume')}"
        )
    if latex:
        own = [path.expanduser() for path in templates]
        writing.export_latex(found, folder, class_=class_, templates=own)
        steps = "pdflatex main && bibtex main && pdflatex main && pdflatex main"
        click.echo(f"To compile it:  cd {shlex.quote(str(folder))} && {steps}")
        return
    writing.export(
        found,
        folder,
        with_data=with_data,
        with_hepdata=hepdata,
        licence=licence,
        keywords=keywords,
        notify=options.say,
    )
    click.echo(f"To rebuild it:  cd {shlex.quote(str(folder))} && attobarn pixi run all")
    if hepdata:
        click.echo(f"For HEPData:  {folder / 'hepdata.zip'}")


@click.command()
@options.naming
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0, max=1, max_open=True),
    default=verifying.TOLERANCE,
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
@by
def sign(name: str, base_dir: Path, person: str | None) -> None:
    """Verify a finished analysis, show what you vouch for, and sign its note.

    \b
    attobarn analysis sign -n h4l --by 'Your Name'
    """
    found, signer = find_analysis(name, base_dir), user_name() if person is None else person

    def agrees(vouched: signing.Vouched) -> bool:
        click.echo(f"\n{vouched}\n")
        return not has_terminal() or click.confirm(f"Do you sign it, as {signer}?")

    signed = signing.sign(found, signer, agrees, options.say)
    click.echo(f"{signed.person} has signed version {signed.version}: {found.root / NOTE}")
    click.echo(f"SHA-256 of its content: {signed.digest}\nSHA-256 of the PDF: {signed.pdf}")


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
