"""`attobarn eval`."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import click

from attobarn.analysis.evaluation import presentation, trials
from attobarn.cli import options, starting

MAX_TRIALS = 1000


def _seeds(context: click.Context, parameter: click.Parameter, text: str) -> list[int]:
    spans = [re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", s) for s in text.split(",")]
    ranges = [range(int(s[1]), int(s[2] or s[1]) + 1) if s else range(0) for s in spans]
    if not all(ranges):
        raise click.BadParameter("write whole numbers and rising ranges, as in 1-5 or 1,3,10-12.")
    if sum(map(len, ranges)) > MAX_TRIALS:
        raise click.BadParameter(f"give at most {MAX_TRIALS} seeds.")
    return list(dict.fromkeys(seed for each in ranges for seed in each))


@click.command("eval")
@click.option("--model", metavar="PROVIDER:MODEL", help="[default: a replay of a shipped example]")
@click.option(
    "--task",
    type=click.Choice(["search", "mass"], case_sensitive=False),
    default="search",
    show_default=True,
    help="A search with a signal or none, or the mass of a shifted resonance.",
)
@click.option(
    "--seeds",
    default="1-6",
    show_default=True,
    callback=_seeds,
    help="One analysis for each. In a search, the even ones hold a signal.",
)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The evaluation's folder.  [default: evaluations/MODEL]",
)
@click.option("--max-cost", type=float, metavar="USD", help="Halt an analysis that has spent this.")
@click.option("--max-turns", type=options.POSITIVE, help="Model calls a step.")
@click.option("--max-iterations", type=options.POSITIVE, help="Review rounds a phase.")
@click.option("--profile", help="Where steps run: local, slurm or a profile's folder.")
@options.as_json
def evaluate(
    model: str | None, task: str, seeds: list[int], folder: Path | None, as_json: bool, **flags: Any
) -> None:
    """Score a model on simulated data whose truth it cannot see.

    Run it again to go on after a stop, or to add seeds.

    \b
    attobarn eval --model openai:gpt-6.1-sol --seeds 1-10 --max-cost 20
    attobarn eval --model openai:gpt-6.1-sol --task mass
    """
    model = trials.model_for(model, task)
    folder = (folder or Path("evaluations", trials.folder_name(model))).expanduser().absolute()
    settings = starting.settings_from(flags | {"model": model})
    found = trials.evaluate(folder, task, seeds, settings, options.say)
    if as_json:
        click.echo(
            json.dumps(found.model_dump() | {"summary": found.summary.model_dump()}, indent=1)
        )
    else:
        click.echo(presentation.table(found))
    click.echo(f"Plot: {presentation.plot(found, folder)}", err=True)
    sys.exit(0 if found.summary.finished else 1)
