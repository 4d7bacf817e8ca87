"""`attobarn list-agents`, `list-chats`, `list-platforms` and `list-models`."""

import json
import time
from pathlib import Path

import click

from attobarn.assistant.agents import all_profiles
from attobarn.assistant.chats import first_message, saved_chats
from attobarn.cli import options
from attobarn.models import listing


def _show(rows: list[dict[str, str]], as_json: bool, *columns: str) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=1))
        return
    cells = [
        ["".join(filter(str.isprintable, " ".join(row[key].split()))) for key in columns]
        for row in rows
    ]
    options.print_columns(cells)


@click.command()
@options.as_json
def agents(as_json: bool) -> None:
    """List the agents: the package's, yours and this folder's.

    \b
    attobarn list-agents --json
    """
    profiles, faults = all_profiles(Path.cwd())
    rows = [{"name": p.name, "description": p.description, "path": str(p.path)} for p in profiles]
    _show(rows, as_json, "name", "description")
    for fault in faults:
        click.echo(f"warning: {fault}", err=True)


@click.command()
@options.as_json
def chats(as_json: bool) -> None:
    """List the saved chats, the latest last. --chat NAME goes on with one.

    \b
    attobarn list-chats
    """
    rows = [
        {
            "name": path.stem,
            "changed": time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime)),
            "begins": first_message(path)[:60],
            "path": str(path),
        }
        for path in saved_chats()
    ]
    _show(rows, as_json, "name", "changed", "begins")


@click.command()
@options.as_json
def platforms(as_json: bool) -> None:
    """List the model providers, each with its default model, and whether its key is set.

    \b
    attobarn list-platforms
    """
    _show(listing.platforms(), as_json, "name", "default_model", "key")


@click.command()
@click.option("-p", "--platform", default="cborg", show_default=True, help="A provider's name.")
@options.as_json
def models(platform: str, as_json: bool) -> None:
    """Ask a provider which models it has.

    \b
    attobarn list-models --platform openai
    """
    _show([{"name": name} for name in listing.models_of(platform)], as_json, "name")
