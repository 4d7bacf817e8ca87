"""`attobarn doctor`."""

import sys
from pathlib import Path

import click

from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.cli import options
from attobarn.doctor import FINDINGS, Finding, examine, examine_in_job


@click.command()
@click.option(
    "--profile", default="local", help="With a cluster's profile, check inside a job too."
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="PROVIDER:MODEL",
    help="Check this model.  [default: each configured provider]",
)
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long the job may take, with its time in the queue.",
)
@options.base_dir
@options.as_json
def doctor(
    profile: str, models: tuple[str, ...], wait: float, base_dir: Path, as_json: bool
) -> None:
    """Check what an analysis needs, and name each failure's cure. Each model gets one tiny call.

    \b
    attobarn doctor --profile slurm --model relay:spool
    """
    found: list[Finding] = []

    def tell(finding: Finding) -> None:
        found.append(finding)
        if not as_json:
            click.echo(f"{finding.state:<8}{finding.place}, {finding.subject}: {finding.detail}")

    chosen = find_profile(profile, Path())
    for finding in examine(base_dir, models, chosen.scheduler):
        tell(finding)
    if chosen.scheduler.has_queue:
        for finding in examine_in_job(chosen, base_dir, models, wait):
            tell(finding)
    if as_json:
        click.echo(FINDINGS.dump_json(found, indent=1))
    sys.exit(int(any(finding.state == "FAILED" for finding in found)))
