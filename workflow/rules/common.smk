import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import validate

from attobarn.analysis.agents.panel import seats
from attobarn.analysis.blinding import gate
from attobarn.analysis.state import versions
from attobarn.analysis.state.folder import CONFIG, NOTE, RESULTS, Analysis, Round
from attobarn.analysis.execution.file_by_file import declares
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.analysis.plan import Plan, lacking
from attobarn.analysis.project import locate
from attobarn.analysis.scheduling.bare import BareRun
from attobarn.analysis.scheduling.executor import wrap_executors
from attobarn.analysis.state.records import Split
from attobarn.analysis.steps.per_file import PLANS
from attobarn.analysis.steps.launch import launch
from attobarn.errors import AttobarnError
from attobarn.files import load, read_data

ROUND = "{folder}/rounds/{n}"
# A profile names the steps that do not queue, joined by +.
IN_CONTROLLER = str(config.pop("in_controller", "")).split("+")
SHARE_REVIEWS = config.pop("share_reviews", False)
FETCH_IN_JOBS = config.pop("fetch_in_jobs", False)


def or_exit(function, *arguments):
    """Show a failure as one message. Snakemake would wrap it in a traceback."""
    try:
        return function(*arguments)
    except AttobarnError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(error.exit_status)


# In an analysis' own folder the workflow runs that analysis; elsewhere, the one in the config file.
if Path(CONFIG).is_file():
    analysis = Analysis(Path.cwd())
else:
    # Snakemake's own reader would drop the first of two equal keys.
    or_exit(read_data, Path("config/config.yaml"))

    configfile: Path("config/config.yaml").absolute()

    validate(config, "../schemas/config.schema.yaml")
    analysis = or_exit(locate, config, lambda line: print(line, file=sys.stderr))

    workdir: str(analysis.root)


plan = or_exit(Plan, analysis)
bare = BareRun(analysis, plan.begin)
wrap_executors(analysis, lambda: or_exit(bare.begin_without_keys))


report: "../report/workflow.rst"


wildcard_constraints:
    folder="|".join(phase.folder for phase in analysis.phases),
    n=r"\d+",
    role="|".join(REVIEWERS),
    view="blinded|partial|full",
    run=r"\w+-\w+",
    batch=r"\d+",


onstart:
    or_exit(bare.begin)


onerror:
    or_exit(bare.after_failure)


onsuccess:
    bare.after_success()
    print(plan.parting_words(), file=sys.stderr)


def step(log, *arguments):
    """Carry out a step. It starts its own containers, since each step needs other mounts."""
    if status := launch(analysis, str(log), *map(str, arguments)):
        raise WorkflowError(f"The step {arguments[0]} ended with status {status}.")


def side_by_side(log, steps, *arguments):
    with ThreadPoolExecutor(len(steps)) as pool:
        list(pool.map(lambda name: step(log, name, *arguments), steps))


def in_controller(rule):
    return rule in IN_CONTROLLER


def prerequisites(record):
    """The images, views and earlier phases that a round's step needs to make its record.

    A finished step asks for none, or Snakemake would redo it whenever one had to be rebuilt.
    """

    def pick(wildcards):
        if Path(f"{ROUND}/{record}.json".format(**wildcards)).exists():
            return []
        phase = analysis.phase(wildcards.folder)
        sealed = [f"{phase.folder}/sealed.json"] if phase.sealed else []
        return [*plan.needs(phase), *lacking([*sealed, *INDEXES.values()])]

    return pick


def computed_results(wildcards):
    return (
        [f"{ROUND}/computed.json".format(**wildcards)]
        if analysis.phase(wildcards.folder).view
        else []
    )


def written_note(wildcards):
    return (
        [f"{ROUND}/note.json".format(**wildcards)]
        if analysis.phase(wildcards.folder).has_note
        else []
    )


def reviews(wildcards):
    roles = seats(Round(analysis, analysis.phase(wildcards.folder), int(wildcards.n)))
    return [f"{ROUND}/{role}.json".format(**wildcards) for role in roles]


def view_permission(wildcards):
    """The phase that must have passed before this view may even be built."""
    if wildcards.view == "blinded":
        return []
    before = analysis.config.kind.before(wildcards.view)
    record = f"views/{wildcards.view}.json"
    is_kept = not (lacking([record]) or record in plan.outdated)
    # A revision leaves a view as it is.
    if is_kept and analysis.current(before.later[0]).number > 1:
        return []
    return lacking([f"{before.folder}/passed.json"])


def split_inputs(wildcards):
    name, _, number = wildcards.run.partition("-")
    phase = analysis.phase(name)
    if number.isdigit():
        return [*plan.needs(phase), f"{phase.folder}/rounds/{number}/draft.json"]
    return [
        *plan.needs(phase),
        *lacking(plan.published(phase) if number == "final" else []),
    ]


def batches(wildcards):
    split = Path(checkpoints.split.get(run=wildcards.run).output[0])
    count = len(load(split, Split).batches)
    return [str(split), *(f"{split.parent}/{batch}.done" for batch in range(count))]


def merged(run):
    """The jobs on each file that this run of the code waits for, if it has any."""
    split = Path(checkpoints.split.get(run=run).output[0])
    if load(split, Split).merge:
        return [str(split), f"{split.parent}/merge.done"]
    return [str(split)]


def compute_inputs(wildcards):
    if Path(f"{ROUND}/computed.json".format(**wildcards)).exists():
        return []
    return merged(f"{analysis.phase(wildcards.folder).id}-{wildcards.n}")


def seal_inputs(wildcards):
    if Path(wildcards.folder, "sealed.json").exists():
        return []
    return merged(f"{analysis.phase(wildcards.folder).id}-seal")


def deciding_verdict(phase):
    """The verdict that a phase waits for. Rounds that have one are closed, and never rerun."""

    def pick(_):
        round_ = analysis.current(phase)
        if round_.verdict is None:
            return checkpoints.arbiter.get(folder=phase.folder, n=round_.number).output[
                0
            ]
        return []

    return pick


def publishing_inputs(phase):
    if not lacking(plan.published(phase)):
        return []
    return (
        plan.needs(phase) if phase.has_note else lacking(plan.published_before(phase))
    )


def reproducing_inputs(_):
    last = analysis.phases[-1]
    if versions.has_same_code(analysis):
        published = [*plan.published_before(last), *plan.published(last)]
        return lacking([*plan.working_images, *published])
    is_due = lacking([RESULTS, NOTE]) or versions.is_due(analysis)
    if is_due or declares(analysis.current(last).code):
        return merged(f"{last.id}-final")
    return lacking(plan.working_images)
