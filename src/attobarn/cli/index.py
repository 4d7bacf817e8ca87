"""`attobarn index`: the commands of hep-index, with its messages and exit statuses."""

import gc
import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from attobarn.cli import options
from attobarn.errors import AttobarnError
from attobarn.index import recipes
from attobarn.index.errors import unknown
from attobarn.index.library import Library
from attobarn.index.places import Places
from attobarn.index.progress import LISTENER
from attobarn.index.registry import Codebase

EXCLUDE = click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Files or folders to leave out; repeatable."
)


class IndexGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            error.show()
            ctx.exit(1)  # Here 2 means that a codebase or a name was not found.
        except BrokenPipeError:
            raise
        except (AttobarnError, OSError) as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(error.exit_status if isinstance(error, AttobarnError) else 1)
        except KeyboardInterrupt:
            click.echo("Interrupted. The index is as it was.", err=True)
            ctx.exit(130)


@click.group(cls=IndexGroup, invoke_without_command=True)
@click.option("--local", is_flag=True, help="Keep all state in ./.hep-index.")
@click.pass_context
def index(ctx: click.Context, local: bool) -> None:
    """Index HEP source code, and query it. The index follows the files by itself.

    \b
    Example:
      attobarn index fetch pythia8
      attobarn index query outline Pythia8::Pythia
    """
    gc.freeze()  # Sweeping the imported modules takes a tenth of a short command.
    ctx.obj = library = ctx.with_resource(closing(Library(Places.find(local=local))))
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
        click.echo(f"\nregistered: {', '.join(each.id for each in library.codebases()) or 'none'}")


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal, one line that is rewritten and at last erased."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{text}", err=True, nl=False)

    token = LISTENER.set(show)
    try:
        yield
    finally:
        LISTENER.reset(token)
        show("")


def report(library: Library, verb: str, codebase: Codebase) -> None:
    facts = library.describe(codebase)
    click.echo(
        f"{verb} {codebase.id}: {facts['n_files']} files, {facts['n_symbols']} symbols, "
        f"head {(facts['git_head'] or 'none')[:7]}"
    )
    if facts["n_skipped"]:
        first = facts["skipped"][0]
        click.echo(f"{facts['n_skipped']} not indexed, such as {first}", err=True)


@index.command()
@click.argument("path")
@click.option("--name", required=True, help="The codebase's name.")
@click.option("--version", required=True, help="Its version; any text will do.")
@EXCLUDE
@click.option("--recipe", metavar="NAME", help=f"A set of excludes: {', '.join(recipes.RECIPES)}.")
@click.pass_obj
def add(
    library: Library, path: str, name: str, version: str, exclude: list[str], recipe: str | None
) -> None:
    """Register a folder and index it.

    \b
    Example:
      attobarn index add ~/MG5_aMC_v3_5_7 --name madgraph --version 3.5.7 --recipe madgraph
    """
    with showing_progress():
        codebase = library.add(path, name, version, recipes.excludes(recipe, exclude))
    report(library, "registered", codebase)


@index.command()
@click.argument("selector", metavar="NAME[@VERSION]")
@click.option("--root", metavar="DIR", help="Where sources go; by default ~/hep-codebases.")
@EXCLUDE
@click.pass_obj
def fetch(library: Library, selector: str, root: str | None, exclude: list[str]) -> None:
    """Download a package of the catalog and index it.

    \b
    Example:
      attobarn index fetch pythia8@8.3.17
    """
    from rich import progress  # noqa: PLC0415
    from rich.console import Console  # noqa: PLC0415

    name, _, version = selector.partition("@")
    console = Console(stderr=True)
    label = progress.TextColumn("{task.description}", markup=False)
    columns = (label, progress.BarColumn(), progress.DownloadColumn(), progress.TimeElapsedColumn())
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(f"fetching {selector}", total=None)

        def advance(done: int, total: int | None) -> None:
            bar.update(task, completed=done, total=total)
            if done == total:
                bar.update(task, description=f"indexing {selector}")

        codebase = library.fetch(name, version, root, exclude, advance)
    report(library, "registered", codebase)


@index.command()
@click.argument("selector", metavar="NAME[@VERSION]")
@click.pass_obj
def reindex(library: Library, selector: str) -> None:
    """Build an index from scratch. Edits do not need this.

    \b
    Example:
      attobarn index reindex madgraph
    """
    for codebase in library.codebases(selector):
        with showing_progress():
            library.rebuild(codebase)
        report(library, "reindexed", codebase)


@index.command()
@click.argument("selector", metavar="NAME[@VERSION]")
@click.pass_obj
def remove(library: Library, selector: str) -> None:
    """Forget a codebase, or all versions of a name. Its source stays.

    \b
    Example:
      attobarn index remove madgraph@3.5.7
    """
    for codebase in library.remove(selector):
        click.echo(f"removed {codebase.id}")


@index.command("list")
@options.as_json
@click.pass_obj
def list_(library: Library, as_json: bool) -> None:
    """List the registered codebases.

    \b
    Example:
      attobarn index list --json
    """
    every = [library.describe(codebase) for codebase in library.codebases()]
    lines = [
        f"{each['id']}  {each['path']}  files={each['n_files']}  stale={json.dumps(each['stale'])}"
        + (f"  skipped={each['n_skipped']}" if each["n_skipped"] else "")
        + ("" if each["ok"] else "  (the folder is missing)")
        for each in every
    ]
    text = "\n".join(lines) or "no codebases registered"
    click.echo(json.dumps(every, indent=2) if as_json else text)


@index.command()
@click.option("--category", metavar="CAT", help="Only the packages of this category.")
@options.as_json
def catalog(category: str | None, as_json: bool) -> None:
    """List the packages that fetch knows.

    \b
    Example:
      attobarn index catalog --category parton-shower
    """
    from attobarn.index.catalog import load  # noqa: PLC0415

    packages = load()
    categories = sorted({package.category for package in packages.values()} | {"global-fit"})
    if category and category not in categories:
        raise unknown("category", category, categories)
    chosen = {name: each for name, each in packages.items() if category in (None, each.category)}
    if as_json:
        listed = [{"name": name} | each.model_dump() for name, each in chosen.items()]
        return click.echo(json.dumps(listed, indent=2))
    for name, each in chosen.items():
        versions = ", ".join(each.versions)
        click.echo(f"{name:14}{each.category:21}{each.type:9}{versions} (latest)\n    {each.notes}")


@index.command()
@click.pass_obj
def serve(library: Library) -> None:
    """Serve the tools over MCP, on standard input and output.

    \b
    Example, in an MCP client's configuration:
      {"command": "attobarn", "args": ["index", "serve"]}
    """
    from attobarn.index import server  # noqa: PLC0415

    server.serve(library)


@index.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, metavar="[TOOL [VALUE ...] [param=value ...]]")
@click.option("--doc", "--help-tool", is_flag=True, help="Describe the tool, and do not run it.")
@click.pass_obj
def query(library: Library, words: list[str], doc: bool) -> None:
    """Run one read-only tool and print JSON. With no tool, list them.

    \b
    Example:
      attobarn index query call_graph Pythia::init codebase=pythia8 direction=callers
    """
    from attobarn.index.query import answer  # noqa: PLC0415

    click.echo(answer(library, words, doc=doc))
