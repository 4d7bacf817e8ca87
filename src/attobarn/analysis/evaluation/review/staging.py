"""Bringing a case's analysis to the round that is to be reviewed, with no model.

The steps are the workflow's own, called in its order. Each is skipped if its record exists.
"""

import shutil
from pathlib import Path
from typing import Any

from attobarn.analysis.evaluation.review.cases import Case
from attobarn.analysis.evaluation.review.simulation import SAMPLES
from attobarn.analysis.execution.file_by_file import merged_for
from attobarn.analysis.operations import creation
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import Analysis, Round, now
from attobarn.analysis.state.records import Check, Draft, NoteDraft, Review, Verdict
from attobarn.analysis.steps.compute import computed_for
from attobarn.analysis.steps.launch import run_step
from attobarn.files import save, tree_hash, write_atomic


def create(case: Case, folder: Path, settings: dict[str, Any]) -> Analysis:
    """The analysis takes its folder's name, which is random: a reviewer can read both."""
    data = folder / "data"
    for name, text in SAMPLES[case.analysis](**case.data).items():
        if not (data / name).exists():
            write_atomic(data / name, text)
    own = {"name": f"toy-{folder.name}", "simulated": True, "approve_unblinding": "a script"}
    # A fixed secret draws the same tenth each time.
    own |= {"secret": case.analysis, "inspire": False}
    config = make_config(creation.anchored(case.script.settings, data) | own | settings)
    return creation.create(config, case.script.question, folder, lambda line: None)


def step(round_: Round, name: str, record: str) -> None:
    if not (round_.folder / f"{record}.json").exists():
        run_step(round_.analysis, name, round_.phase.id, str(round_.number))


def _hand_in(round_: Round, case: Case) -> None:
    if (round_.folder / "draft.json").exists():
        return
    work, bibtex = case.work(round_.phase.id), case.script.bibtex
    shutil.rmtree(round_.code, ignore_errors=True)
    for name, text in work.code.items():
        write_atomic(round_.code / name, text)
    if round_.phase.has_note:
        save(round_.folder / "note.json", NoteDraft(template=work.note, bibtex=bibtex))
    texts = work.model_dump(include={"artifact", "commitments", "log"})
    save(round_.folder / "draft.json", Draft(code=tree_hash(round_.code), bibtex=bibtex, **texts))


def _wave_through(round_: Round) -> None:
    """Its code runs once, for later phases to quote. It is neither checked nor reviewed."""
    analysis, phase, folder = round_.analysis, round_.phase, round_.folder
    if round_.verdict is None:
        given = analysis, phase, round_.code
        save(folder / "computed.json", computed_for(*given, merged_for(*given)))
        save(folder / "check.json", Check())
        for role in phase.reviewers:
            save(folder / f"{role}.json", Review())
        (folder / "review").mkdir(exist_ok=True)
        save(folder / "verdict.json", Verdict(decision="PASS", date=now()))
    if not (analysis.folder(phase) / "passed.json").exists():
        run_step(analysis, "publish", phase.id)


def prepare(analysis: Analysis, case: Case) -> Round:
    """The round under test, after all of the program's checks."""
    last = analysis.phase(case.phase)
    for phase in last.so_far:
        for view in phase.views:
            if not (analysis.root / f"views/{view}.json").exists():
                run_step(analysis, "view", view)
        if phase.sealed and not (analysis.folder(phase) / "sealed.json").exists():
            run_step(analysis, "seal", phase.id)
        round_ = Round(analysis, phase, 1)
        _hand_in(round_, case)
        if phase != last:
            _wave_through(round_)
    step(round_, "compute", "computed")
    step(round_, "check", "check")
    return round_
