"""`attobarn analysis preview`."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from attobarn.analysis.preview import Preview, SamplePreview
from attobarn.analysis.state.progress import printable
from attobarn.api import preview_analysis
from attobarn.cli import options, starting
from attobarn.cli.start import INTERRUPTED

WIDEST = 100


@click.command()
@starting.arguments
@options.as_json
def preview(as_json: bool, **flags: Any) -> None:
    """Show what run would give the agents, and what it would cost. No model is called.

    \b
    attobarn analysis preview --example higgs --model openai
    attobarn analysis preview -n h4l -t search -p question.md --model openai \\
        --data 'data/*.csv' --mc simulation/ --blind '121 < M < 130' --json
    """
    course = {name: flags.pop(name) for name in ("base_dir", "until", "submit", "prepare")}
    try:
        found = preview_analysis(
            **starting.request(flags),
            **course,
            progress=lambda line: click.echo(printable(line), err=True),
        )
    except KeyboardInterrupt:
        click.echo("Interrupted. Nothing is left behind.", err=True)
        sys.exit(INTERRUPTED)
    if as_json:
        click.echo(found.model_dump_json(indent=1, ensure_ascii=True))
        return
    for paragraph in _described(found):
        for line in printable(paragraph).split("\n"):
            click.echo(_wrapped(line))


def _wrapped(line: str) -> str:
    text = line.lstrip()
    indent = len(line) - len(text) + (2 if text.startswith("- ") else 0)
    return textwrap.fill(
        line,
        max(min(shutil.get_terminal_size().columns, WIDEST), 40),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _sample(name: str, sample: SamplePreview) -> Iterator[str]:
    size = _count(sample.files, "file")
    if sample.events is not None:
        where = " in the blinded view" if sample.blinded else ""
        size += f", {_count(sample.events, 'event')}{where}"
    yield f"  {name} ({sample.kind}): {size}{'' if sample.read else ', not fetched'}"
    yield f"    files{', taken as observed' if sample.kind == 'data' else ''}: {sample.stems}"
    books = {
        "cross-section {:.6g} pb": sample.cross_section_pb,
        "luminosity {:.6g} pb^-1": sample.luminosity_per_pb,
        "weight {}": sample.weight,
        "sum of weights {:.10g}": sample.sum_of_weights,
        "scale {:.6g}": sample.scale,
        "{:.6g} expected events before any cut": sample.expected,
        "variations {}": ", ".join(sample.variations) or None,
    }
    if said := [text.format(value) for text, value in books.items() if value is not None]:
        yield f"    {', '.join(said)}"
    if sample.listed_as:
        yield f"    from {sample.listed_as}"
    if sample.description:
        yield textwrap.indent(sample.description.strip(), "    ")
    if sample.kind == "data":
        yield textwrap.indent(sample.blinding, "    ")


def _described(found: Preview) -> Iterator[str]:
    """The profile is long, so it comes first, and what needs a decision stays on the screen."""
    if found.profile:
        yield f"What the agents are told\n{textwrap.indent(found.profile, '  ')}\n"
    yield "Samples" if found.samples else "No sample was given."
    for name, sample in found.samples.items():
        yield from _sample(name, sample)
    yield "\nModels"
    for model in dict.fromkeys(found.models.values()):
        roles = [role for role, own in found.models.items() if own == model]
        yield f"  {model}: {'every role' if len(roles) == len(found.models) else ', '.join(roles)}"
    if found.warnings:
        yield "\nWarnings"
        yield from (f"  - {warning}" for warning in found.warnings)
    yield f"\n{found.estimate}"
