"""`attobarn analysis run`, `resume` and `revise`, and the command behind `pixi run all`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from attobarn.analysis.blinding import gate
from attobarn.analysis.operations.revision import receiving
from attobarn.analysis.project import plain_run, run_here
from attobarn.analysis.scheduling.status import Status
from attobarn.analysis.state.folder import Analysis
from attobarn.api import resume_analysis, revise_analysis, run_analysis
from attobarn.cli import options, starting, steering


def _display() -> Callable[[str], None]:
    """A live table where a terminal can draw one, and else plain lines."""
    if not (sys.stdout.isatty() and sys.stderr.isatty()):
        return options.say
    from rich.console import Console  # noqa: PLC0415

    from attobarn.cli.table import LiveTable  # noqa: PLC0415

    console = Console(stderr=True)
    return LiveTable(console) if console.is_interactive else options.say


def course_of(flags: dict[str, Any]) -> dict[str, Any]:
    """Take out the flags that concern this one run, and are not kept in analysis.yaml."""
    names = ("base_dir", "until", "submit", "prepare")
    return {name: flags.pop(name) for name in names} | {"progress": _display()}


def through_gates(status: Status, until: str | None) -> Status:
    """In a terminal, a gate that the user asked for is a conversation, and the work goes on."""
    root = Path(status.root)
    while status.state == "waiting" and steering.has_terminal():
        found = Analysis(root)
        phase = gate.waiting_at(found)
        if not (phase and gate.is_asked_for(found, phase) and steering.converse(found)):
            break
        status = resume_analysis(root.name, base_dir=root.parent, until=until, progress=_display())
    return status


def conclude(status: Status) -> None:
    """A halt's message has been shown as progress already."""
    if status.state == "done":
        if said := receiving.parting_words(Analysis(Path(status.root))):
            click.echo(said)
        click.echo(f"Results: {status.results}\nNote: {status.note}")
    elif not status.exit_status:
        click.echo(status.message)
    sys.exit(status.exit_status)


@click.command()
@starting.arguments
def run(**flags: Any) -> None:
    """Start an analysis.

    \b
    attobarn analysis run --example higgs
    attobarn analysis run -n h4l -t search -p question.md --model openai:gpt-6.1-sol \\
        --data 'data/*.csv' --mc simulation/ --blind '121 < M < 130'
    """
    course = course_of(flags)
    status = run_analysis(**starting.request(flags), **course)
    conclude(through_gates(status, course["until"]))


@click.command()
@options.naming
@click.option(
    "--from-phase",
    metavar="PHASE",
    help="If this phase has passed, set it and the later ones aside, and do them again.",
)
@click.option("--guidance", metavar="TEXT", help="Answer a gate or a halt with what to change.")
@click.option(
    "--no-gate", "no_gates", multiple=True, metavar="PHASE", help="Lift the gate after this phase."
)
@options.running
def resume(
    name: str,
    from_phase: str | None,
    guidance: str | None,
    no_gates: tuple[str, ...],
    **flags: Any,
) -> None:
    """Go on where an analysis stopped. Options that you give are kept in its analysis.yaml.

    \b
    attobarn analysis resume -n h4l --max-iterations 5
    """
    course = course_of(flags)
    status = resume_analysis(
        name,
        from_phase=from_phase,
        guidance=guidance,
        no_gates=no_gates,
        **course,
        **starting.settings_from(flags),
    )
    conclude(through_gates(status, course["until"]))


@click.command()
@options.naming
@click.option(
    "--comments",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE...",
    help="Lists or e-mails in text or Markdown, or PDFs with annotations.",
)
@click.argument("more", nargs=-1, type=click.Path(path_type=Path), metavar="")
@click.option("--suggestions", is_flag=True, help="Take the reviewers' open suggestions too.")
@click.option(
    "--no-gate", "no_gates", multiple=True, metavar="PHASE", help="Lift the gate after this phase."
)
@options.running
def revise(
    name: str,
    comments: tuple[Path, ...],
    more: tuple[Path, ...],
    suggestions: bool,
    no_gates: tuple[str, ...],
    **flags: Any,
) -> None:
    """Answer comments on the note in a new version. If it stops, go on with resume.

    \b
    attobarn analysis revise -n h4l --comments letter.txt annotated.pdf
    """
    course = course_of(flags)
    status = revise_analysis(
        name,
        [*comments, *more],
        suggestions=suggestions,
        no_gates=no_gates,
        **course,
        **starting.settings_from(flags),
    )
    conclude(through_gates(status, course["until"]))


@click.command(
    "all",
    hidden=True,
    add_help_option=False,
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run_all(arguments: tuple[str, ...]) -> None:
    """What `pixi run all` runs. ARGUMENTS are Snakemake's."""
    if (plain := plain_run(arguments)) is None:
        # What Snakemake prints may then be the answer, as it is in a dry run.
        os.execv(sys.executable, [sys.executable, "-m", "snakemake", *arguments])
    conclude(run_here(arguments, plain.config, _display()))
