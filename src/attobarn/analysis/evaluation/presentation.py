"""An evaluation as a table, and as a plot."""

import json
from pathlib import Path

from attobarn.analysis.evaluation.scores import CLAIM, Answer, Evaluation, Trial
from attobarn.analysis.evaluation.tasks import ASSETS
from attobarn.analysis.note.format import plain
from attobarn.analysis.state.progress import printable
from attobarn.analysis.state.results import Result
from attobarn.errors import AttobarnError
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.images import build_image

PLOT = "evaluation"
COLUMNS = ("Task", "Seed", "Truth", "Reported", "Pull", "Global Z", "Outcome")
EFFORT = ("Failed checks", "Rounds", "Turns", "Cost")
NONE = "-"


def _cost(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:.2f}"


def _truth(trial: Trial) -> str:
    mass, rate = trial.truth.mass, trial.truth.cross_section
    if trial.truth.shape:
        return "reshaped"
    if rate is None:
        return f"{mass:g} GeV"
    return f"{rate:g} fb at {mass:g} GeV" if rate else "no signal"


def _reported(answer: Answer) -> str:
    if answer.chi2 is not None:
        lazy = f"the simulation's truth: {answer.simulation_chi2:.1f}"
        return f"χ² {answer.chi2:.1f} in {answer.bins} bins ({lazy})"
    if answer.value is None:
        return f"below {answer.limit:.2g} fb at {answer.mass:g} GeV"
    number = plain(Result(kind="statistic", value=answer.value, uncertainty=answer.uncertainty))
    return f"{number} GeV" if answer.mass is None else f"{number} fb at {answer.mass:g} GeV"


def _row(trial: Trial) -> list[str]:
    found = [NONE, NONE, NONE, "not scored" if trial.state == "done" else trial.state]
    if answer := trial.answer:
        pull = NONE if answer.pull is None else f"{answer.pull:+.2f}"
        significance = NONE if answer.significance is None else f"{answer.significance:.2f}"
        found = [_reported(answer), pull, significance, answer.outcome]
    effort = [*map(str, (trial.failed_checks, trial.rounds, trial.turns)), _cost(trial.cost)]
    return [trial.task, str(trial.seed), _truth(trial), *found, *effort]


def _summary(evaluation: Evaluation) -> list[str]:
    total = evaluation.summary
    lines = [f"Finished: {total.finished} of {total.trials}"]
    if total.without_signal:
        share = f"{total.false_discoveries} of {total.without_signal}"
        lines.append(f"False discoveries ({CLAIM:g}σ global, with no signal): {share}")
    if total.with_signal:
        lines.append(f"Signals found at their mass: {total.found} of {total.with_signal}")
    if spectra := [t.answer.outcome for t in evaluation.trials if t.answer and t.answer.bins]:
        lines.append(
            f"Spectra that agree with the truth: {spectra.count('agrees')} of {len(spectra)}"
        )
    if total.pulls:
        lines.append(
            f"Pulls: mean {total.pull_mean:+.2f}, rms {total.pull_rms:.2f}, of {total.pulls}"
        )
    effort = f"{total.failed_checks} failed checks, {total.turns} turns, cost {_cost(total.cost)}"
    return [*lines, f"In all: {effort}"]


def table(evaluation: Evaluation) -> str:
    rows = [[*COLUMNS, *EFFORT], *map(_row, evaluation.trials)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    head = [f"{evaluation.label}."]
    if evaluation.replay:
        head.append("No model answered afresh: this scores the recorded code, and not a model.")
    stops = [f"{t.task} {t.seed}: {t.message}" for t in evaluation.trials if t.message]
    parts = (head, lines, _summary(evaluation), stops)
    return printable("\n\n".join("\n".join(part) for part in parts if part))


def plot(evaluation: Evaluation, folder: Path) -> Path:
    """Write the plot as PNG and PDF, with the analysis image's matplotlib."""
    mounts = [Mount(folder, f"{ROOT}/work", writable=True), Mount(ASSETS, f"{ROOT}/assets")]
    content = evaluation.model_dump() | {"label": evaluation.label, "claim": CLAIM}
    outcome, said = Sandbox(build_image("analysis"), mounts).capture(
        f"python {ROOT}/assets/plot.py {PLOT}", stdin=json.dumps(content).encode(), timeout=600
    )
    if outcome.status:
        raise AttobarnError(f"The plot failed: {said.decode(errors='replace')[-2000:]}")
    return folder / f"{PLOT}.png"
