"""`attobarn run` and `attobarn repl`."""

import select
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from attobarn.assistant.chats import fresh_name
from attobarn.assistant.plain import PlainScreen, conclude, run_plain
from attobarn.assistant.session import MAX_MESSAGE, Choices, Session
from attobarn.assistant.workplace import Confinement
from attobarn.cli import options
from attobarn.errors import UsageError

PIPE_SECONDS = 3
EXISTING = click.Path(exists=True, path_type=Path)

SHARED = (
    click.Option(["-a", "--agent"], metavar="NAME", help="One of those that list-agents shows."),
    click.Option(
        ["--model"],
        metavar="PROVIDER:MODEL",
        help="[default: the chat's, the agent's, $ATTOBARN_MODEL, or cborg:lbl/cborg-coder]",
    ),
    click.Option(
        ["--max-turn", "--max-turns", "max_turns"],
        type=options.POSITIVE,
        metavar="N",
        help="Model calls for one message.  [default: 40]",
    ),
    click.Option(
        ["--mode"],
        type=click.Choice(["confirm", "yolo", "human"], case_sensitive=False),
        help="Approve what changes something, nothing, or every call.  [default: confirm]",
    ),
    click.Option(["--yolo"], is_flag=True, help="The same as --mode yolo."),
    click.Option(
        ["--chat"], metavar="NAME", help="Save the chat under this name, or go on with it."
    ),
    click.Option(["--sandbox"], is_flag=True, help="Confine the agent to the working folder."),
    click.Option(
        ["--image"], type=EXISTING, help="For --sandbox, in place of this machine's /usr."
    ),
    click.Option(["--mount"], multiple=True, type=EXISTING, help="Show it read-only in --sandbox."),
    click.Option(
        ["--timeout"],
        type=options.POSITIVE,
        default=600,
        metavar="SECONDS",
        help="The limit on one shell command.  [default: 600]",
    ),
)


def _choices(usual_agent: str, flags: dict[str, Any]) -> Choices:
    mode, yolo, sandbox, image, mounts = map(
        flags.pop, ("mode", "yolo", "sandbox", "image", "mount")
    )
    if yolo and mode not in (None, "yolo"):
        raise UsageError(f"Give --yolo or --mode {mode}, not both.")
    if (image or mounts) and not sandbox:
        raise UsageError("--image and --mount are for --sandbox.")
    return Choices(
        usual_agent,
        mode="yolo" if yolo else mode or "confirm",
        confinement=Confinement(image, mounts) if sandbox else None,
        **flags,
    )


def _task(words: tuple[str, ...]) -> str:
    """The arguments, then what a pipe holds. A pipe that stays silent must not hang a script."""
    task = " ".join(word for word in words if word != "-")
    if sys.stdin.isatty() and "-" not in words:
        return task
    if task and "-" not in words and not select.select([sys.stdin], [], [], PIPE_SECONDS)[0]:
        click.echo(f"Nothing came from the pipe in {PIPE_SECONDS} s. Add - to wait.", err=True)
        return task
    piped = sys.stdin.buffer.read(MAX_MESSAGE + 1)
    if len(piped) > MAX_MESSAGE:
        raise UsageError(f"The pipe holds over {MAX_MESSAGE >> 20} MiB. Name a file in the task.")
    try:
        return f"{task}\n\n{piped.decode('utf-8-sig').replace('\r\n', '\n')}".strip()
    except UnicodeDecodeError:
        raise UsageError("What the pipe holds is not UTF-8 text.") from None


@click.command(params=[*SHARED])
@click.argument("task", nargs=-1)
@click.option("--plain", is_flag=True, help="Print lines, even on a terminal.")
@options.as_json
def run(task: tuple[str, ...], plain: bool, as_json: bool, **flags: Any) -> None:
    """Give an agent (scientist, unless you choose) a TASK. What a pipe holds is added to it.

    On a terminal this opens the TUI. Otherwise it prints the answer, and exits with 0 if the task
    was done, 1 if not, 2 on wrong use and 130 if interrupted.

    \b
    attobarn run "Why did my last Slurm job fail?"
    tail -200 fit.log | attobarn run --agent shell --json "Did the fit converge?"
    """
    choices, text = _choices("scientist", flags), _task(task).strip()
    if plain or as_json or not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        if not text:
            raise UsageError('Give a task, as in: attobarn run "List my Slurm jobs"')
        with closing(Session(choices, PlainScreen())) as session:
            sys.exit(run_plain(session, text, " ".join(task), as_json=as_json))

    from attobarn.assistant.steps import StepScreen  # noqa: PLC0415
    from attobarn.assistant.tui import Tui  # noqa: PLC0415

    steps = StepScreen()
    with closing(Session(choices, steps)) as session:
        session.use_model(session.model_spec)  # A missing key is said before the screen opens.
        tui = Tui(session, steps, text)
        tui.run()
        tui.finish()
        sys.exit(tui.return_code or conclude(session, tui.outcome))


@click.command(params=[*SHARED])
@click.option("--disable-session", is_flag=True, help="Save neither the chat nor what you type.")
def repl(disable_session: bool, **flags: Any) -> None:
    """Talk with an agent (shell, unless you choose). The chat is saved as it goes.

    \b
    attobarn repl --agent scientist --chat zmass
    """
    from attobarn.assistant.repl import ReplScreen, run_repl  # noqa: PLC0415

    if disable_session and flags["chat"] is not None:
        raise UsageError("Give --chat or --disable-session, not both.")
    if not disable_session and flags["chat"] is None:
        flags["chat"] = fresh_name()
    # Unlike Ctrl-C, this ends the program.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    screen = ReplScreen()
    with closing(Session(_choices("shell", flags), screen)) as session:
        sys.exit(run_repl(session, screen))
