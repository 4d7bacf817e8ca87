"""`attobarn eval`."""

import json
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from attobarn.analysis.evaluation import presentation, trials
from attobarn.analysis.evaluation.review import presentation as review_presentation
from attobarn.analysis.evaluation.review import running
from attobarn.cli import options, starting

MAX_TRIALS = 1000
ONLY_REVIEW = ("cases", "jobs")
NOT_REVIEW = ("seeds", "max_iterations", "profile")


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int]:
    if text is None:
        return []
    spans = [re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", s) for s in text.split(",")]
    ranges = [range(int(s[1]), int(s[2] or s[1]) + 1) if s else range(0) for s in spans]
    if not all(ranges):
        raise click.BadParameter("write whole numbers and rising ranges, as in 1-5 or 1,3,10-12.")
    if sum(map(len, ranges)) > MAX_TRIALS:
        raise click.BadParameter(f"give at most {MAX_TRIALS} {parameter.name}.")
    return list(dict.fromkeys(seed for each in ranges for seed in each))


def _refuse_strays(task: str) -> None:
    context = click.get_current_context()
    for name in NOT_REVIEW if task == "review" else ONLY_REVIEW:
        if context.get_parameter_source(name) != ParameterSource.DEFAULT:
            flag = f"--{name.replace('_', '-')}"
            raise click.UsageError(f"{flag} does not go with --task {task}. Leave it out.")


def _review(
    folder: Path, cases: list[int], settings: dict[str, Any], jobs: int, as_json: bool
) -> None:
    found = running.evaluate(folder, cases, settings, jobs, partial(click.echo, file=sys.stderr))
    if as_json:
        whole = found.model_dump() | {"summary": found.summary.model_dump()}
        click.echo(json.dumps(whole, indent=1))
    else:
        click.echo(review_presentation.table(found))
    sys.exit(
        0 if all(each.is_done for each in found.cases if each.case in cases or not cases) else 1
    )


@click.command("eval")
@click.option("--model", metavar="PROVIDER:MODEL", help="[default: a replay of a shipped example]")
@click.option(
    "--task",
    type=click.Choice(["search", "mass", "spectrum", "review"], case_sensitive=False),
    default="search",
    show_default=True,
    help="A search with a signal or none, the mass of a shifted resonance, a reshaped spectrum to "
    "unfold, or the review of work with planted mistakes.",
)
@click.option(
    "--seeds",
    default="1-6",
    show_default=True,
    callback=_numbers,
    help="One analysis for each. In a search, the even ones hold a signal.",
)
@click.option(
    "--cases", callback=_numbers, help="The cases of a review, as in 1-3.  [default: all]"
)
@click.option(
    "--jobs", type=options.POSITIVE, default=4, show_default=True, help="Cases in review at once."
)
@click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The evaluation's folder.  [default: evaluations/MODEL]",
)
@click.option("--max-cost", type=float, metavar="USD", help="The budget of each analysis.")
@click.option("--max-turns", type=options.POSITIVE, help="Model calls a step.")
@click.option("--max-iterations", type=options.POSITIVE, help="Review rounds a phase.")
@click.option("--profile", help="Where steps run: local, slurm or a profile's folder.")
@options.as_json
def evaluate(
    model: str | None,
    task: str,
    seeds: list[int],
    cases: list[int],
    jobs: int,
    folder: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score a model on simulated data whose truth it cannot see.

    Run it again to go on after a stop, or to add seeds.

    \b
    attobarn eval --model openai:gpt-6.1-sol --seeds 1-10 --max-cost 20
    attobarn eval --model openai:gpt-6.1-sol --task mass
    attobarn eval --model openai:gpt-6.1-sol --task spectrum
    attobarn eval --model openai:gpt-6.1-sol --task review
    """
    _refuse_strays(task)
    if task not in trials.RECORDED and not model:
        raise click.UsageError(f"--task {task} has no recording. Name a model with --model.")
    model = trials.model_for(model, task)
    folder = (folder or Path("evaluations", trials.folder_name(model))).expanduser().absolute()
    settings = starting.settings_from(flags | {"model": model})
    if task == "review":
        _review(folder, cases, settings, jobs, as_json)
    found = trials.evaluate(folder, task, seeds, settings, options.say)
    if as_json:
        click.echo(
            json.dumps(found.model_dump() | {"summary": found.summary.model_dump()}, indent=1)
        )
    else:
        click.echo(presentation.table(found))
    click.echo(f"Plot: {presentation.plot(found, folder)}", err=True)
    sys.exit(0 if found.summary.finished else 1)
