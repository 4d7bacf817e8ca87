"""`attobarn analysis clean`."""

from pathlib import Path

import click

from attobarn.analysis.operations import cleaning
from attobarn.analysis.state.locating import find_analysis
from attobarn.cli import options


@click.command()
@options.naming
@click.option("--dry-run", is_flag=True, help="Only say how much would be freed.")
def clean(name: str, base_dir: Path, dry_run: bool) -> None:
    """Free the outputs that nothing refers to, and say how much that was.

    \b
    attobarn analysis clean -n h4l
    """
    freed = cleaning.clean(find_analysis(name, base_dir), dry_run=dry_run)
    click.echo(f"{'It would free' if dry_run else 'Freed'} {freed}")
