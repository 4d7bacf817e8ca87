"""Running an evaluation's analyses one after another, and reading what came of each."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attobarn.agent.journal import restore
from attobarn.analysis.controller import drive
from attobarn.analysis.evaluation.scores import FILE, Evaluation, Trial
from attobarn.analysis.evaluation.tasks import EXAMPLE, TASKS, Unscorable
from attobarn.analysis.operations import creation
from attobarn.analysis.operations.creation import RECORDING, Notify
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import RESULTS, Analysis, load_if_there
from attobarn.analysis.state.records import Check
from attobarn.analysis.state.results import read_outputs
from attobarn.errors import UsageError
from attobarn.files import load, save
from attobarn.locks import lock
from attobarn.models import connect
from attobarn.models.replay import ReplayModel, read_recording
from attobarn.resources import shipped
from attobarn.sandbox.images import apptainer_problem

APPROVER = "attobarn eval"
REFUSED = "Not handed in."
# Examples whose recordings answer a task's question.
RECORDED = {"search": EXAMPLE, "mass": "zmass"}


def model_for(spec: str | None, task: str) -> str:
    """The model with any path made absolute. With none, the task's shipped recording."""
    spec = spec or f"replay:{shipped('examples') / RECORDED[task] / RECORDING}"
    model: str = creation.anchored({"model": spec}, Path())["model"]
    return model


def folder_name(model: str) -> str:
    kind, _, rest = model.partition(":")
    if kind in ("replay", "relay"):
        path = Path(rest)
        rest = path.parent.name if path.name == RECORDING else path.name
    return re.sub(r"[^\w.]+", "-", f"{kind}-{rest}").strip("-.")[:100]


def failed_checks(analysis: Analysis) -> int:
    """How often the checks refused an author's work: when it was handed in, or after."""
    checks = (load(path, Check) for path in analysis.root.glob("phase*/rounds/*/check.json"))
    refusals = (
        result.text.startswith(REFUSED)
        for journal in analysis.journals()
        for turn in restore(journal).turns
        for index, result in turn.results.items()
        if turn.calls[index].name == "submit"
    )
    return sum(bool(check.problems) for check in checks) + sum(refusals)


def scored(trial: Trial, analysis: Analysis) -> Trial:
    status, answer = status_of(analysis), None
    message = status.message.partition("\n")[0]
    if status.state == "done":
        outputs, _ = read_outputs((analysis.root / RESULTS).parent)
        try:
            answer = TASKS[trial.task].score(outputs.results, trial.truth)
        except Unscorable as error:
            message = str(error)
    outcome = {
        "state": "done" if status.state == "done" else "halted",
        "message": message,
        "answer": answer,
        "failed_checks": failed_checks(analysis),
        "rounds": sum(phase.iterations for phase in status.phases),
        "turns": status.model_calls,
        "tokens": status.tokens,
        "cost": status.cost,
    }
    return trial.model_copy(update=outcome)


def _run(trial: Trial, folder: Path, settings: dict[str, Any], notify: Notify) -> Trial:
    task, own = TASKS[trial.task], folder / "trials" / trial.folder
    staged = task.stage(trial.seed, trial.truth, own / "data", folder)
    config = make_config(staged | settings | {"name": trial.task, "approve_unblinding": APPROVER})
    if config.model.startswith("replay:"):  # The example's own question does not ask for mu.
        config.results = [name for name in config.results if name != "mu"]
    analysis = creation.create(config, task.question, own, notify)
    drive(analysis, until=None, notify=notify)
    return scored(trial, analysis)


def _opened(folder: Path, model: str) -> Evaluation:
    if known := load_if_there(folder / FILE, Evaluation):
        if known.model != model:
            raise UsageError(f"{folder} evaluates {known.model}. Name another folder with --to.")
        return known
    connected = connect(model)
    replayed = isinstance(connected, ReplayModel) and read_recording(connected.folder).written_by
    return Evaluation(model=model, replay=replayed or None)


def evaluate(
    folder: Path, task: str, seeds: Sequence[int], settings: dict[str, Any], notify: Notify
) -> Evaluation:
    """Run each seed's trial unless it is done. `settings` are keys of analysis.yaml."""
    settings = creation.anchored(settings, Path())
    connect(settings["model"])
    if problem := apptainer_problem():
        raise UsageError(f"Only a container keeps the truth from the agents. {problem}")
    folder = folder.expanduser().absolute()
    refusal = f"Another evaluation is running in {folder}. Wait for it."
    with lock(folder / "evaluation", refusal=refusal):
        evaluation = _opened(folder, settings["model"])
        trials = {(trial.task, trial.seed): trial for trial in evaluation.trials}

        def keep(trial: Trial) -> Trial:
            trials[trial.task, trial.seed] = trial
            evaluation.trials = [trials[key] for key in sorted(trials)]
            save(folder / FILE, evaluation)
            return trial

        for seed in seeds:
            truth, word = TASKS[task].truth(seed), secrets.token_hex(6)
            trial = trials.get((task, seed)) or Trial(
                task=task, seed=seed, truth=truth, folder=word
            )
            if trial.state != "done":
                notify(f"Seed {seed}, in {folder / 'trials' / trial.folder / task}:")
                keep(_run(keep(trial), folder, settings, notify))
    return evaluation
