"""What a Snakemake job runs: one step, in a process of its own, in the analysis' folder."""

import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import connection, util
from pathlib import Path
from typing import Any

from attobarn.analysis.agents.codebases import build_index
from attobarn.analysis.blinding import (
    fetching,
    gate,
    inputs,
    neighbours,
    second_views,
    shares,
    views,
)
from attobarn.analysis.blinding.regression import SentBack
from attobarn.analysis.data.samples import View
from attobarn.analysis.operations import repository
from attobarn.analysis.scheduling.locks import step_lock
from attobarn.analysis.state.folder import HALT, Analysis, Round, load_if_there
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.analysis.state.progress import report, working
from attobarn.analysis.state.progress.events import Step
from attobarn.analysis.state.records import Halt
from attobarn.analysis.steps import authoring, check, compute, per_file, prepare, publish, review
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import save
from attobarn.models import settings
from attobarn.models.keys import take_handed_keys
from attobarn.models.transports import quieten_litellm
from attobarn.sandbox.process import watchdog


def _view(analysis: Analysis, view: View) -> None:
    """A view's record names the files as they are at the end, so none may change meanwhile."""
    second_views.refuse(analysis)  # Snakemake may have been started by hand.
    neighbours.refuse(analysis)
    before = inputs.files(analysis, keep=True), gate.inputs_hash(analysis)
    views.build_view(analysis, view)
    if (inputs.files(analysis), gate.inputs_hash(analysis)) != before:
        (analysis.root / f"views/{view}.json").unlink()
        raise UsageError(
            f"A sample's files changed while the {analysis.config.view_name(view)} was built. "
            "Resume when they are whole."
        )
    if view == "partial" and repository.waits(analysis):
        repository.commit(analysis, "Draw the tenth")


ROUND_STEPS: dict[str, Callable[[Round], None]] = {
    "execute": authoring.execute,
    "compute": compute.compute,
    "write": authoring.write,
    "check": check.check,
    **{role: partial(review.review, role=role) for role in REVIEWERS},
    "arbiter": review.arbitrate,
}
OTHER_STEPS: dict[str, Callable[..., None]] = {
    "image": prepare.build,
    "stage": prepare.stage,
    "fetch": fetching.fetch_share,
    "view_share": shares.write_share,
    "index": build_index,
    "view": _view,
    "split": per_file.split,
    "each_file": per_file.each_file,
    "merge": per_file.merge,
    "seal": lambda analysis, phase: compute.seal(analysis, analysis.phase(phase)),
    "publish": lambda analysis, phase: publish.publish(analysis, analysis.phase(phase)),
    "reproduce": publish.reproduce,
}
# The forks are asked for through a socket in the temporary folder, and its path must be short.
MAX_TEMP_PATH = 70
# Starting a process polls all the others, and of two threads that poll one, the second reads 255.
_polling = threading.Lock()


def run_step(analysis: Analysis, step: str, *arguments: Any) -> None:
    with step_lock(analysis, "-".join((step, *arguments))):
        if step in (*ROUND_STEPS, "seal"):
            inputs.record(analysis, analysis.phase(arguments[0]))
        elif step == "reproduce":
            inputs.record(analysis, None)
        elif step in ("split", "each_file", "merge"):
            inputs.require_fresh(analysis, analysis.phase(arguments[0].partition("-")[0]))
        if step in ("execute", "seal"):
            neighbours.meet(analysis)
        if step in ROUND_STEPS:
            phase, number = arguments
            ROUND_STEPS[step](Round(analysis, analysis.phase(phase), int(number)))
        else:
            OTHER_STEPS[step](analysis, *arguments)


def describe(analysis: Analysis, step: str, *arguments: str) -> Step:
    """What the table calls a step, and under which phase it stands."""
    name = " ".join((step, *arguments))
    if step in ROUND_STEPS or step in ("seal", "publish"):
        title = f"{step} review" if step in REVIEWERS else step
        return Step(id=name, title=title, phase=analysis.phase(arguments[0]).id)
    if step in ("split", "each_file", "merge"):
        run, title = arguments[0], step.replace("_", " ")
        return Step(id=name, title=title, phase=run.partition("-")[0], group=f"{step} {run}")
    if step == "reproduce":
        return Step(id=name, title=step, phase=analysis.phases[-1].id)
    if step in ("fetch", "view_share"):
        title = "fetch" if step == "fetch" else f"{analysis.config.view_name(arguments[0])}'s files"
        return Step(id=name, title=title, group=title)
    if step == "view":
        return Step(id=name, title=analysis.config.view_name(arguments[0]))
    titles = {"stage": "example's files", "image": "{} image"}
    return Step(id=name, title=titles[step].format(*arguments) if step in titles else name)


def _main(root: Path, log: str, step: str, *arguments: str) -> None:
    snakemake = multiprocessing.parent_process()
    assert snakemake
    analysis = Analysis(root)
    take_handed_keys()
    own = describe(analysis, step, *arguments)
    # No orphan may go on paying for model calls.
    with watchdog(os.getpid(), pipe=snakemake.sentinel), working(analysis, own, root / log):
        try:
            if (halt := load_if_there(root / HALT, Halt)) and halt.step == own.id:
                (root / HALT).unlink(missing_ok=True)  # This is a retry.
            run_step(analysis, step, *arguments)
        except KeyboardInterrupt:
            sys.exit(130)
        except (AttobarnError, OSError) as error:
            status = error.exit_status if isinstance(error, AttobarnError) else 1
            if isinstance(error, SentBack):
                report(analysis, "going back", str(error), "warning")
            else:
                report(analysis, "halted", str(error), "halt")
            with suppress(OSError):  # The disk may be full.
                save(root / HALT, Halt(step=own.id, message=str(error), exit_status=status))
            sys.exit(status)


def _preloaded(analysis: Analysis) -> list[str]:
    modules = ["attobarn.analysis.steps.preload"]
    hosted = [m for m in analysis.config.all_models if not m.startswith(("replay:", "relay:"))]
    with suppress(UsageError):  # The step that needs the model says what is wrong with it.
        if any(settings.resolve(spec, need_key=False).litellm for spec in hosted):
            quieten_litellm()
            modules.append("litellm")
    if hosted:
        modules += ["openai", "httpcore2"]
    # multiprocessing runs a main script, such as `snakemake`, again in each fork.
    return modules if sys.modules["__main__"].__spec__ else [*modules, "snakemake.cli"]


def launch(analysis: Analysis, log: str, step: str, *arguments: str) -> int:
    """Run a step and return its exit status.

    An analysis has some eighty steps, and importing takes longer than most of them. So each is
    forked from one server process that has done the importing.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_preloaded(analysis))
    process = context.Process(target=_main, args=(analysis.root.absolute(), log, step, *arguments))
    with _polling:
        usual = tempfile.gettempdir()
        tempfile.tempdir = usual if len(usual.encode()) <= MAX_TEMP_PATH else "/tmp"
        util.get_temp_dir()
        tempfile.tempdir = usual
        process.start()
    connection.wait([process.sentinel])
    with _polling:
        process.join()
    return process.exitcode or 0
