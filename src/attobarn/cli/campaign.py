"""`attobarn campaign`: agents that share one search."""

import getpass
import json
import signal
import uuid
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from attobarn.campaign import ledgers, messages, recording, versions, wording
from attobarn.campaign import status as standing
from attobarn.campaign.check import notices, preflight, trial
from attobarn.campaign.config import Budget
from attobarn.campaign.folder import EXAMPLE, SKELETON, Campaign, create
from attobarn.campaign.report import render
from attobarn.campaign.runner import Options, Runner
from attobarn.campaign.runs import ALIVE, find_run, find_runs, live_runs, request_stop
from attobarn.campaign.secretary import answer
from attobarn.campaign.status import run_rows
from attobarn.campaign.sync import Syncer
from attobarn.campaign.tally import count
from attobarn.campaign.task import Task
from attobarn.campaign.views import as_csv, rows, write_views
from attobarn.cli.options import POSITIVE, as_json, print_columns
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import explain, suggest, write_atomic
from attobarn.models import DEFAULT_MODEL, Model, connect
from attobarn.models.settings import variables

AMOUNT = click.FloatRange(min=0, min_open=True)


def _option(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, show_envvar=True, show_default=True, **settings)


system_option = _option(
    "--system", envvar="SYSTEM", help="One of config.json's systems.  [default: the first]"
)
brief_option = _option(
    "--brief", default="user_prompt.md", envvar="USER_PROMPT_FILE", help="This run's own prompt."
)
model_option = click.option(
    "--model",
    "spec",
    metavar="PROVIDER:MODEL",
    help=f"[default: config.json's, $ATTOBARN_MODEL, or {DEFAULT_MODEL}]",
)


def in_campaign(command: Callable[..., None]) -> Any:
    """Give a command the campaign that --dir and --config name."""

    @_option("-C", "--dir", "root", type=Path, default=".", metavar="DIR", help="The campaign.")
    @_option("--config", default="config.json", envvar="CONFIG_FILE", help="Its settings.")
    @wraps(command)
    def opened(root: Path, config: str, **arguments: Any) -> None:
        found = Campaign.open(root, config)
        found.share_with_group()
        for line in found.config.unused():
            click.echo(f"Warning: {config}: {line}", err=True)
        command(found, **arguments)

    return opened


def _connect(found: Campaign, spec: str | None, channel: str) -> Model:
    chosen = spec or found.config.model or variables().get("ATTOBARN_MODEL", DEFAULT_MODEL)
    base = found.root if found.config.model and not spec else Path()
    return connect(chosen, base=base, channel=channel, notify=click.echo)


def _checked(found: Campaign, system: str, brief: str) -> Task:
    task = Task(found.root / found.config.task)
    if problems := preflight(found, task, system, found.root / brief):
        raise AttobarnError("\n- ".join([f"The campaign is not ready for {system}:", *problems]))
    for line in [*notices(found, task, system), *standing.task_lines(standing.status(found))]:
        click.echo(f"Warning: {line}", err=True)
    return task


@click.group()
def campaign() -> None:
    """Let agents on several machines share one search, with no work done twice.

    \b
    attobarn campaign init --example cuts && cd cuts
    attobarn campaign run && attobarn campaign report
    """


@campaign.command(epilog="Example: attobarn campaign init --example cuts")
@click.argument(
    "root", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default="."
)
@click.option("--example", is_flag=True, help="A worked MPI example that needs no key.")
def init(root: Path, example: bool) -> None:
    """Make a campaign's folder."""
    names = create(root, EXAMPLE if example else SKELETON)
    click.echo(f"Wrote {', '.join(names)} in {root}.")
    first = "" if example else "edit them, then `attobarn campaign check` and "
    click.echo(f"In that folder: {first}`attobarn campaign run`.")


@campaign.command(epilog="Example: attobarn campaign endpoint slurm ~/.globus_compute/cuts")
@click.argument("scheduler", type=click.Choice(["slurm", "pbs"], case_sensitive=False))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def endpoint(scheduler: str, folder: Path) -> None:
    """Write a Globus Compute endpoint's template and schema in FOLDER."""
    from attobarn.hpc.globus.compute import TEMPLATES  # noqa: PLC0415

    click.echo(f"Wrote {', '.join(create(folder, TEMPLATES / scheduler))} in {folder}.")


@campaign.command(epilog="""Example: attobarn campaign check --try '{"x": 1, "y": 2}'""")
@system_option
@brief_option
@click.option("--try", "given", metavar="JSON", help="Run a job here.  [default: CHECK_ARGS]")
@in_campaign
def check(found: Campaign, system: str | None, brief: str, given: str | None) -> None:
    """Find what would fail on a worker, before anything is queued."""
    system = found.config.system_name(system)
    task = _checked(found, system, brief)
    try:
        args = json.loads(given) if given else task.names.get("CHECK_ARGS")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--try needs a JSON object: {error}") from None
    if args is None:
        click.echo("remote_fn was read but not run. To run it here, give --try or CHECK_ARGS.")
    else:
        key, outcome = trial(found, task, system, args)
        if outcome.error:
            raise AttobarnError(
                f"The trial of {key} failed: {outcome.error}\n{outcome.log}".strip()
            )
        click.echo(wording.line(f"Tried {key} here: {wording.brief(outcome.value)}"))
        if (objective := found.config.objective) and objective.of(outcome.value) is None:
            raise AttobarnError(
                f"The objective, {objective.field}, is not a number in that result."
            )
    click.echo(f"Ready for {system}.")


@campaign.command(
    epilog="Example: attobarn campaign run --system slurm --model openai --max-cost 5"
)
@system_option
@model_option
@brief_option
@_option("--role", default="", envvar="ROLE", help="A role that prompt.md defines.")
@_option("--max-jobs", type=POSITIVE, default=60, envvar="CAS_MAX_SUBMITS", help="For this run.")
@_option("--max-node-hours", type=AMOUNT, help="For this run.")
@_option("--max-cost", type=AMOUNT, metavar="USD", help="For this run's model calls.")
@_option("--max-seconds", type=AMOUNT, envvar="CAS_MAX_RUNTIME", help="Then drain.")
@_option("--stall-seconds", type=AMOUNT, envvar="CAS_STALL_LIMIT", help="Stop if no job ends.")
@in_campaign
def run(found: Campaign, system: str | None, spec: str | None, brief: str, **given: Any) -> None:
    """Start an agent. It first picks up the jobs of any that died on its system."""
    try:
        budget = Budget(**{name: given.pop(f"max_{name}") for name in Budget.model_fields})
    except ValidationError as error:
        raise UsageError(f"This run's budget: {explain(error)}. For no limit, give none.") from None
    system = found.config.system_name(system)
    model = _connect(found, spec, f"{system}-{uuid.uuid4().hex[:6]}")
    task = _checked(found, system, brief)
    if model.name.startswith("replay:"):
        click.echo("This is a replay: the model's replies are recorded, and the jobs run for real.")
    options = Options(system, found.root / brief, budget=budget, **given)
    try:
        Runner(found, task, model, options, click.echo).work()
    except KeyboardInterrupt:
        raise click.exceptions.Exit(128 + signal.SIGINT) from None
    click.echo(f"The journal is {found.shared / 'JOURNAL.md'}")


@campaign.command("list", epilog="Example: attobarn campaign list --all")
@click.option("--all", "everything", is_flag=True, help="Also the runs that ended, and how.")
@as_json
@in_campaign
def list_runs(found: Campaign, everything: bool, as_json: bool) -> None:
    """Show who is alive, and where."""
    runs = [run for run in run_rows(found, count(found)) if everything or run["state"] in ALIVE]
    if as_json or not runs:
        click.echo(json.dumps(runs, indent=1) if as_json else "No agent is running.")
        return
    columns = ("id", "state", "system", "user", "host", "cycles", "results", "running", "reason")
    cells = ([wording.line(run[column], 200) for column in columns] for run in runs)
    print_columns([[column.upper() for column in columns], *cells])


@campaign.command(epilog="Example: attobarn campaign stop --drain slurm")
@click.argument("name", metavar="RUN")
@click.option("--drain/--now", default=False, help="Collect and write up first, or leave at once.")
@in_campaign
def stop(found: Campaign, name: str, drain: bool) -> None:
    """Ask a run to end, from any machine. RUN is an id, its beginning, or `all`.

    Without --drain its jobs go on, and the next run picks them up.
    """
    runs = find_runs(found, name)
    for chosen in runs:
        if chosen.known_dead:
            click.echo(f"{chosen.meta.id} is no longer running.")
        else:
            request_stop(found, chosen, drain=drain, by=getpass.getuser())
            click.echo(f"Asked {chosen.meta.id} to {'drain' if drain else 'stop'}.")
    if not runs:
        click.echo("No agent is running.")


@campaign.command(epilog='Example: attobarn campaign tell "Keep met_min below 300."')
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--run", "to", metavar="RUN", help="Only this run.  [default: all that are alive]")
@in_campaign
def tell(found: Campaign, words: tuple[str, ...], to: str | None) -> None:
    """Give agents an instruction, which holds for the rest of their runs."""
    told = messages.tell(found, " ".join(words), by=getpass.getuser(), to=to)
    click.echo(
        f"Told {', '.join(told)}." if told else "No agent is running. The next will be told."
    )


@campaign.command(epilog='Example: attobarn campaign ask "What did cycle 3 conclude?"')
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@model_option
@in_campaign
def ask(found: Campaign, words: tuple[str, ...], spec: str | None) -> None:
    """Answer a question from the campaign's files. The usual ones need no model."""
    click.echo(answer(found, " ".join(words), lambda: _connect(found, spec, "ask")))


@campaign.command(epilog="Example: attobarn campaign status --json")
@as_json
@in_campaign
def status(found: Campaign, as_json: bool) -> None:
    """Show the counts, the best result, what is spent and who is running."""
    facts = standing.status(found)
    click.echo(json.dumps(facts, indent=1) if as_json else standing.summary(facts))


@campaign.command(epilog="Example: attobarn campaign results > results.csv")
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Also failures, comparisons, duplicates and withdrawn results.",
)
@as_json
@in_campaign
def results(found: Campaign, everything: bool, as_json: bool) -> None:
    """Print one row for each key that has a result, as CSV."""
    table = rows(found, everything=everything)
    click.echo(json.dumps(table) if as_json else as_csv(table), nl=as_json)


@campaign.command(epilog='Example: attobarn campaign withdraw --outdated --reason "Wrong weights."')
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@click.option("--outdated", is_flag=True, help="All from before the task or its target changed.")
@click.option(
    "--task", "tasks", metavar="VERSION", multiple=True, help="All that this version made."
)
@click.option("--reason", default="", help="Why, for the agents and the record.")
@in_campaign
def withdraw(
    found: Campaign, keys: tuple[str, ...], outdated: bool, tasks: tuple[str, ...], reason: str
) -> None:
    """Take results out of the campaign, so that their keys can be run again.

    Nothing is deleted: `results --all` still shows them. A job in flight is cancelled.
    """
    if not (keys or outdated or tasks):
        raise UsageError("Name the keys to withdraw, or give --outdated or --task VERSION.")
    slots = ledgers.standing(found)
    for what, given in (("key", keys), ("task", tasks)):
        known = sorted({getattr(slot, what) for slot in slots})
        if missing := sorted(set(given).difference(known)):
            hint = suggest(missing[0], known[:1000])
            raise UsageError(f"There is nothing to withdraw with the {what} {missing[0]!r}{hint}")
    named = set(keys)
    chosen = [s for s in slots if s.key in named or s.task in tasks or (outdated and s.outdated)]
    if not chosen:
        click.echo("Nothing is outdated.")
        return
    versions.withdraw(found, chosen, by=getpass.getuser(), reason=wording.line(reason, 1000))
    write_views(found)
    done, failed = (sum(slot.kind == kind for slot in chosen) for kind in ("result", "failed"))
    click.echo(f"Withdrew {done} results and {failed} failures. Their keys can be run again.")
    if flying := len(chosen) - done - failed:
        click.echo(f"{flying} jobs in flight will be cancelled by their agent, or by the next one.")
    if (outdated or tasks) and live_runs(found):
        click.echo("An agent keeps the task that it started with: stop it, and start a new one.")


@campaign.command(epilog="Example: attobarn campaign report -o progress.html")
@click.option("-o", "--output", type=Path, metavar="FILE", help="[default: DIR/report.html]")
@in_campaign
def report(found: Campaign, output: Path | None) -> None:
    """Write one HTML page: the best so far, the explored space, and who did what."""
    write_atomic(path := output or found.root / "report.html", render(found))
    click.echo(path)


@campaign.command(epilog="Example: ATTOBARN_SITE=nersc attobarn campaign sync")
@in_campaign
def sync(found: Campaign) -> None:
    """Exchange records with the other sites, by Globus Transfer, and wait for the end."""
    if len(found.config.sites) < 2:
        raise UsageError(f'{found.config_path} must name two or more "sites".')
    found.prepare()
    Syncer(found, click.echo).completely(click.echo)
    write_views(found)


@campaign.command(epilog="Example: attobarn campaign record local recording")
@click.argument("name", metavar="RUN")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@in_campaign
def record(found: Campaign, name: str, folder: Path) -> None:
    """Store a run's replies in FOLDER, for --model replay:FOLDER."""
    click.echo(f"Recorded {recording.record(find_run(found, name), folder)} replies in {folder}.")
