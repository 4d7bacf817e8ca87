"""The commands by which a person takes part in an analysis: such as `approve` and `steer`."""

import sys
from functools import partial
from pathlib import Path

import click

from attobarn.analysis.blinding import gate
from attobarn.analysis.operations import discussion, offering, steering, vetting
from attobarn.analysis.operations import supply as supplying
from attobarn.analysis.operations.creation import user_name
from attobarn.analysis.operations.revision import receiving
from attobarn.analysis.scheduling.locks import controller_lock, uninterrupted
from attobarn.analysis.state import versions
from attobarn.analysis.state.comments import Comment
from attobarn.analysis.state.folder import NOTE, Analysis
from attobarn.analysis.state.history import Approved
from attobarn.analysis.state.locating import find_analysis
from attobarn.analysis.state.progress import printable
from attobarn.cli import options
from attobarn.errors import UsageError

HELP = "Type a question, or: /change TEXT, /approve, /later"
by = click.option("--by", "person", help="Your name, for the note.  [default: your login]")


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _talk(analysis: Analysis) -> discussion.Talk:
    if versions.is_finished(analysis):
        return discussion.Talk(analysis.current(analysis.phases[-1]))
    if (talk := discussion.at_gate(analysis)) is None:
        raise UsageError(
            "The analysis is neither at a gate nor finished, so there is nothing to discuss. To "
            f"tell its agents something:  {gate.command(analysis, 'steer')} 'TEXT'"
        )
    return talk


def converse(analysis: Analysis, person: str | None = None) -> bool:
    """Talk at the gate, or about the final note. True if the analysis can then go on."""
    with controller_lock(analysis, partial(_talk, analysis)) as talk:
        is_final = versions.is_finished(analysis)
        hint = HELP.replace(" /approve,", "") if is_final else HELP
        if is_final:
            click.echo(f"\nThe note: {analysis.root / NOTE}\n{receiving.offer(analysis)}".rstrip())
        else:
            reading = gate.reading(analysis, talk.round.phase)
            click.echo(f"\n{printable(talk.summary())}\n\n{reading}")
        click.echo(f"\n{hint}")
        has_commented, asked = False, ""
        while True:
            try:
                line = input("> ").strip()
            except EOFError:
                line = "/later"
            try:
                vetting.refuse_words(analysis, line, "that line")
            except UsageError as error:
                click.echo(str(error))
                continue
            command, _, rest = line.partition(" ")
            match command.lower():
                case "/later":
                    return has_commented
                case "/change" if rest.strip() and is_final:
                    text = f"{rest.strip()}\n\n(After asking: {asked})" if asked else rest.strip()
                    comment = Comment(source="a discussion", author=person or "", text=text)
                    mail = receiving.sorted_mail(analysis, [comment], [])
                    click.echo(receiving.receive(analysis, mail))
                    has_commented, asked = has_commented or bool(mail.new), ""
                case "/change" if rest.strip():
                    talk.request(rest.strip())
                    return True
                case "/approve" if not (rest or is_final):
                    approval = steering.approval(analysis, person or user_name())
                    if why := talk.adjudicate():
                        click.echo(f"The arbiter asks for changes first: {printable(why)}")
                    else:
                        steering.approve(analysis, approval)
                    return True
                case word if word.startswith("/") or not word:
                    click.echo(hint)
                case _:
                    click.echo(f"\n{printable(talk.ask(line))}\n")
                    asked = line


@click.command()
@options.naming
@by
@click.option(
    "--despite-changes",
    is_flag=True,
    help="Approve although the inputs have changed since the review. The note says so.",
)
def approve(name: str, base_dir: Path, person: str | None, despite_changes: bool) -> None:
    """Approve unblinding, or open another gate. Then resume.

    \b
    attobarn analysis approve -n h4l --by 'Your Name'
    """
    found = find_analysis(name, base_dir)
    signer = user_name() if person is None else person

    def check() -> Approved:
        discussion.refuse_unanswered(found)
        return steering.approval(found, signer, despite_changes=despite_changes)

    with controller_lock(found, check) as approval, uninterrupted():
        steering.approve(found, approval)
    click.echo(f"To go on:  {gate.command(found, 'resume')}")


@click.command()
@options.naming
@by
def discuss(name: str, base_dir: Path, person: str | None) -> None:
    """Question the author at a gate or about the final note, then ask for changes or approve.

    \b
    attobarn analysis discuss -n h4l
    """
    found = find_analysis(name, base_dir)
    if converse(found, person):
        click.echo(f"To go on:  {gate.command(found, 'resume')}")


@click.command()
@options.naming
@by
@click.argument("text", nargs=-1, required=True)
def steer(name: str, base_dir: Path, person: str | None, text: tuple[str, ...]) -> None:
    """Tell the agents something. They hear it at their next turn, and the note records it.

    \b
    attobarn analysis steer -n h4l 'Use the tight muon identification.'
    """
    receiving.steer(find_analysis(name, base_dir), " ".join(text), person or user_name())
    click.echo("Recorded. The agents hear it at their next turn.")


@click.command()
@options.naming
@click.option("--phase", required=True, metavar="PHASE", help="Its id, as `status` lists it.")
@by
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
def supply(
    name: str, base_dir: Path, phase: str, person: str | None, paths: tuple[Path, ...]
) -> None:
    """Hand in your own artifact, note or code for a phase. Then resume.

    With no PATHS, it takes your edits in the phase's folders src and templates.

    \b
    attobarn analysis supply -n h4l --phase 1 STRATEGY.md commitments.yaml
    attobarn analysis supply -n h4l --phase 3
    """
    found = find_analysis(name, base_dir)
    chosen = found.phase(phase)
    check = partial(offering.offered, found, chosen, paths)
    with controller_lock(found, check) as offer, uninterrupted():
        click.echo(supplying.supply(offer, person or user_name()))
    click.echo(f"To go on:  {gate.command(found, 'resume')}")
