"""Running the cases, several at once, each as far as its round's verdict."""

import os
import secrets
import threading
from collections.abc import Sequence
from contextlib import redirect_stderr
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from attobarn.analysis.evaluation.review import staging
from attobarn.analysis.evaluation.review.cases import cases
from attobarn.analysis.evaluation.review.outcomes import FILE, Outcome, ReviewEvaluation, judged
from attobarn.analysis.operations import creation
from attobarn.analysis.operations.creation import Notify
from attobarn.analysis.state.folder import Round, load_if_there
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.errors import AttobarnError, UsageError
from attobarn.files import save
from attobarn.locks import lock
from attobarn.models import connect
from attobarn.sandbox.images import apptainer_problem, build_image

LOG = "review.log"


def _review(round_: Round) -> None:
    """Each reviewer's step decides whether it is held, and so does the arbiter's."""
    with ThreadPool(len(REVIEWERS)) as pool:
        pool.map(lambda role: staging.step(round_, role, role), REVIEWERS, chunksize=1)
    staging.step(round_, "arbiter", "verdict")


def _run(
    outcome: Outcome, folder: Path, settings: dict[str, Any], cores: threading.Semaphore
) -> Outcome:
    case, round_ = cases()[outcome.case], None
    try:
        with cores:
            analysis = staging.create(case, folder / "reviews" / outcome.folder, settings)
            round_ = staging.prepare(analysis, case)
        outcome = outcome.model_copy(update={"warnings": round_.check.warnings})
        if problems := round_.check.problems:
            raise AttobarnError(f"A check by program failed, so nobody reviewed it: {problems[0]}")
        _review(round_)
    except (AttobarnError, OSError) as error:
        outcome = outcome.model_copy(update={"result": "halted", "message": str(error)})
    return judged(outcome, case, round_) if round_ else outcome


def evaluate(
    folder: Path, numbers: Sequence[int] | None, settings: dict[str, Any], jobs: int, notify: Notify
) -> ReviewEvaluation:
    """Review each of these cases, or of all, unless it has its verdict.

    What the steps print goes to a log meanwhile, so `notify` must have a stream of its own.
    """
    if unknown := set(numbers or ()) - cases().keys():
        raise UsageError(f"There is no case {min(unknown)}. They run from 1 to {len(cases())}.")
    settings = creation.anchored(settings, Path())
    connect(model := settings["model"])
    if problem := apptainer_problem():
        raise UsageError(f"Only a container keeps the mistakes from the reviewers. {problem}")
    refusal = f"Another evaluation is running in {folder}. Wait for it."
    with lock(folder / "evaluation", refusal=refusal), (folder / LOG).open("a", buffering=1) as log:
        evaluation = load_if_there(folder / FILE, ReviewEvaluation) or ReviewEvaluation(model=model)
        if evaluation.model != model:
            raise UsageError(f"{folder} evaluates {evaluation.model}. Name another with --to.")
        outcomes = {each.case: each for each in evaluation.cases}
        chosen = {number: cases()[number] for number in numbers or cases()}
        for number, case in chosen.items():
            fresh = {"phase": case.phase, "mistake": case.mistake, "folder": secrets.token_hex(4)}
            outcomes.setdefault(number, Outcome(case=number, **fresh))

        def keep() -> None:
            evaluation.cases = [outcomes[number] for number in sorted(outcomes)]
            save(folder / FILE, evaluation)

        keep()
        # In the order of their random names, which tells a relay's reader nothing.
        due = sorted(
            (outcomes[n] for n in chosen if not outcomes[n].is_done), key=lambda o: o.folder
        )
        if due:
            notify(f"Cases to review: {len(due)}. The steps report to {folder / LOG}.")
            for image in ("tools", "analysis"):
                build_image(image)
        cores = threading.Semaphore(os.cpu_count() or 1)
        # This pool's threads are daemons, so Ctrl-C need not wait for a model.
        with redirect_stderr(log), ThreadPool(jobs) as pool:
            ended = pool.imap_unordered(lambda each: _run(each, folder, settings, cores), due)
            for count, outcome in enumerate(ended, 1):
                outcomes[outcome.case] = outcome
                keep()
                notify(f"{count} of {len(due)}: {outcome.message or 'reviewed'}")
    return evaluation
