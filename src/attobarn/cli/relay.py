"""`attobarn relay`: answer the requests of a `relay:DIR` model."""

import os
import shlex
import sys
import threading
import time
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from attobarn.cli.options import POSITIVE, together
from attobarn.cli.relay_runs import ENDED, PAUSED, Runs
from attobarn.errors import UsageError
from attobarn.files import MAX_CONFIG_BYTES
from attobarn.inspire import lookups
from attobarn.models import Reply
from attobarn.models.handwritten import assistant_message
from attobarn.models.probe import proven
from attobarn.models.relay import serve as forward_all
from attobarn.models.relay_callers import attend
from attobarn.models.spool import POLL_SECONDS, Answer, Letter, Spool
from attobarn.models.transcript import describe, paginate

# After a reply, how long that conversation's next turn is awaited before another is shown.
FOLLOW_SECONDS = 3
RELAY = "relay"  # Who replies, unless that is said.
STOPPED = {
    ENDED: "The run has ended.",
    PAUSED: "The run has not ended: it waits for a person, and more will come once it is resumed.",
}
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group()
def relay() -> None:
    """Answer a relay:DIR model: by a provider, by hand or by another agent.

    \b
    attobarn relay serve spool --model cborg
    """


# The options that say which request comes next.
_choosing = together(
    click.option(
        "--dir",
        "folder",
        type=FOLDER,
        envvar="ATTOBARN_RELAY",
        show_envvar=True,
        required=True,
        help="The relay's folder.",
    ),
    click.option("--role", "roles", multiple=True, help="Only this role; may be repeated."),
    click.option("--channel", default="", help="Only analyses whose name begins with this."),
    click.option(
        "--wait",
        type=click.FloatRange(min=0),
        default=60,
        show_default=True,
        metavar="SECONDS",
        help="How long to wait for a request.",
    ),
)


def _existing(folder: Path) -> Spool:
    if not folder.exists():
        raise UsageError(f"{folder} does not exist. Start a run with --model relay:{folder}.")
    spool = Spool(folder)
    attend(spool.folder)
    return spool


def _repeated() -> list[str]:
    """The options of this command that its follower needs, to go on with the same share of work."""
    context = click.get_current_context()
    given = context.params
    words = ["--dir", str(given["folder"].resolve())]
    for role in given["roles"]:
        words += ["--role", role]
    for name in ("channel", "wait"):
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            words += [f"--{name}", str(given[name]).removesuffix(".0" if name == "wait" else "")]
    return words


def _choose(
    folder: Path, roles: tuple[str, ...], channel: str, wait: float, follow: str = ""
) -> Letter | None:
    """The request to answer next. Exits if none can come any more."""
    start = time.monotonic()
    while not folder.exists() and time.monotonic() < start + wait:
        time.sleep(POLL_SECONDS)
    spool, runs = _existing(folder), Runs(folder, channel)
    while True:
        letters = [
            letter
            for letter in spool.waiting()
            if letter.channel.startswith(channel) and (not roles or letter.request.role in roles)
        ]
        letters.sort(key=lambda letter: (letter.conversation != follow, letter.request.turn == 0))
        waited = time.monotonic() - start
        settled = not follow or waited >= min(wait, FOLLOW_SECONDS)
        if letters and (settled or letters[0].conversation == follow):
            return letters[0]
        if not letters and (ending := runs.ending(last_look=waited >= wait)):
            click.echo(
                "\n".join([f"No request is waiting. {STOPPED[ending.status]}", *ending.lines])
            )
            sys.exit(ending.status)
        if waited >= wait:
            return None
        time.sleep(POLL_SECONDS)


def _show(
    folder: Path, letter: Letter | None, everything: bool = False, page: int = 1, by: str = RELAY
) -> None:
    if letter is None:
        click.echo("No request is waiting.")
        return
    folder = folder.resolve()
    request = letter.request
    pages = paginate(describe(request, everything=everything, image_stem=folder / letter.id))
    if page > len(pages):
        raise UsageError(f"Request {letter.id} ends at page {len(pages)}.")
    where = shlex.join(_repeated())
    click.echo(f"Request {letter.id} (role {request.role}, page {page} of {len(pages)})\n")
    click.echo(pages[page - 1].encode(errors="replace").decode() + "\n")
    if page < len(pages):
        more = f"--id {letter.id}{' --all' if everything else ''} --page {page + 1}"
        click.echo(f"Read on with: attobarn relay next {where} {more}")
        return
    where += "" if by == RELAY else f" --by {shlex.quote(by)}"
    unnamed = by == RELAY and not os.environ.get("ATTOBARN_RELAY_BY")
    optional = "[--next] [--by 'YOUR NAME']" if unnamed else "[--next]"
    click.echo(f"Reply with: attobarn relay reply {letter.id} {where} {optional} <<'EOF' ... EOF")
    if everything or not request.turn:
        click.echo(
            "in YAML: `text: ...` and/or `calls: [{tool: NAME, ARGUMENT: VALUE}, ...]`; "
            "write code and prose as `key: |` blocks."
        )


@relay.command("next")
@_choosing
@click.option("--id", "request_id", help="Print this request.")
@click.option("--all", "everything", is_flag=True, help="Print the whole conversation.")
@click.option("--page", type=POSITIVE, default=1, help="Which page to print.")
def next_request(
    folder: Path, request_id: str | None, everything: bool, page: int, **choice: Any
) -> None:
    """Print what is new in the oldest waiting request; conversations under way come first.

    With no request left and no run at work, the exit status is 4 if a run waits for a person, as at
    a gate, and 3 if all have ended.

    \b
    attobarn relay next --role executor
    """
    letter = _existing(folder).find(request_id) if request_id else _choose(folder, **choice)
    _show(folder, letter, everything, page)


@relay.command()
@click.argument("request_id", metavar="ID")
@click.option(
    "--by",
    envvar="ATTOBARN_RELAY_BY",
    show_envvar=True,
    default=RELAY,
    help="Who replies; recorded as the model's name.",
)
@click.option("--next", "go_on", is_flag=True, help="Then print the next request.")
@_choosing
def reply(request_id: str, by: str, go_on: bool, folder: Path, **choice: Any) -> None:
    """Answer a request with YAML or JSON from standard input.

    \b
    attobarn relay reply ID <<'EOF'
    text: I will look at the files.
    calls:
      - tool: bash
        command: |
          ls /job
    EOF
    """
    spool = _existing(folder)
    letter = spool.find(request_id)
    try:
        source = sys.stdin.buffer.read(MAX_CONFIG_BYTES + 1)
        if len(source) > MAX_CONFIG_BYTES:
            raise UsageError(f"The reply is over the limit of {MAX_CONFIG_BYTES >> 20} MiB.")
        message = assistant_message(source.decode("utf-8-sig"), letter.request)
    except (UsageError, UnicodeDecodeError) as error:
        raise UsageError(f"{error}\nRequest {letter.id} is still waiting.") from None
    calls = "tool_calls" in message
    written = Reply(message=message, model=by, finish_reason="tool_calls" if calls else "stop")
    spool.answer(letter, Answer(digest=letter.digest, reply=written))
    click.echo(f"Replied to {letter.id}.")
    if go_on:
        following = _choose(folder, **choice, follow=letter.conversation if calls else "")
        _show(folder, following, by=by)


@relay.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--model", "spec", required=True, metavar="PROVIDER:MODEL", help="Who answers.")
@click.option("--jobs", type=POSITIVE, default=8, show_default=True, help="Requests at once.")
@click.option(
    "--rate",
    type=click.FloatRange(min=0, min_open=True),
    help="Most requests a minute, over all analyses.",
)
@click.option(
    "--inspire",
    metavar="on|off|URL",
    help="Forward searches of INSPIRE-HEP too.  [default: on, unless the model is on this machine]",
)
def serve(folder: Path, spec: str, jobs: int, rate: float | None, inspire: str | None) -> None:
    """Forward the requests in DIR to a provider, until interrupted.

    \b
    attobarn relay serve ~/relay --model openai:gpt-6.1-sol --rate 30
    """
    if spec.startswith("relay:"):
        raise UsageError("A relay cannot forward to a relay. Give --model PROVIDER:MODEL.")
    model = proven(spec, click.echo)
    address = lookups.choose_address(inspire, [spec])
    address = None if address == lookups.OFF else address
    spool = Spool(folder)
    also = ", and searches to INSPIRE" if address else ""
    click.echo(f"Forwarding {spool.folder} to {model.name}{also}. Stop with Ctrl-C.")
    searches = lookups.forwarding(spool.folder, address, click.echo) if address else None
    stop = threading.Event()
    forward_all(spool, model, jobs=jobs, rate=rate, notify=click.echo, stop=stop, beside=searches)
