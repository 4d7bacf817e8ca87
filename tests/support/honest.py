"""An analysis that draws no warning, kept at each phase, for misbehaving agents to go on from."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from support.analyst import (
    BIBTEX,
    KEY,
    Analyst,
    User,
    artifact,
    events,
    pdf_text,
    submit,
    write,
)
from support.model_server import ModelServer
from support.phases import find_phase
from support.scripted import png

from attobarn.analysis.execution.stand_ins import stand_in_data
from attobarn.analysis.state.folder import Analysis
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.analysis.steps.launch import run_step
from attobarn.errors import AttobarnError

CODE = f"""
import csv, math, os, pathlib, random, statistics
import barn

known = barn.result("known", 125.31, kind="reference", unit="GeV", source="A handbook")
luminosity = barn.result("luminosity", 2, kind="input", unit="fb^-1", source="The question")
cross_section = barn.result("cross_section", 3, kind="input", unit="pb", source="The question")


def estimate(values):
    return statistics.fmean(values), statistics.stdev(values) / math.sqrt(len(values))


files = [list(csv.DictReader(path.open())) for path in barn.files("data")]
rows = [row for file in files for row in file]
masses = list({{(row["run"], row["event"]): float(row["m"]) for row in rows}}.values())
mean, error = estimate(masses)
scale = estimate([m * 1.002 for m in masses])[0] - estimate(masses)[0]
parts = {{"stat": error, "scale": scale}}
barn.result("mean", mean, kind="measured", components=parts, unit="GeV")
barn.result("events", len(masses), kind="count")
barn.table("cutflow", ["Cut", "Events"], [["All", len(masses)]], role="cutflow")
barn.table("budget", ["Source", "Size"], [["Statistics", error]], role="systematics")
health = {{"converged": math.isfinite(mean), "covariance_ok": error > 0}}
barn.fit("average", **health)

truth, toys = 127, random.Random(3)
recovered, spread = estimate([toys.gauss(truth, 14) for _ in range(400)])
barn.result("recovered", recovered, kind="closure", truth=truth, uncertainty=spread, unit="GeV")

weight = luminosity * cross_section * 1000 / 500
inputs = {{"luminosity": "luminosity", "cross_section": "cross_section"}}
barn.normalisation("signal", weight, sum_of_weights=500, **inputs)

figures = pathlib.Path(os.environ["BARN_OUTPUT"], "figures")
figures.mkdir()
(figures / "mass.png").write_bytes({png(40, 30)!r})
"""
COMMITMENTS = """\
- {id: C1, text: Count the events., due: 1, status: done, evidence: [events]}
- {id: C2, text: Vary the scale., due: 4a, status: done, evidence: [budget]}
"""
STEPS = ("execute", "compute", "write", "check", *REVIEWERS, "arbiter")


def build(base):
    """Leave in `base` a copy of the analysis as each of phases 4a, 4b and 4c is about to begin.

    Some events have two rows, and some lie in both files.
    """
    files = {"code/main.py": CODE, "commitments.yaml": COMMITMENTS, "references.bib": BIBTEX}
    first = [*(write(*item) for item in files.items()), write("STRATEGY.md", artifact("1"))]
    with ModelServer(Analyst({"1-1-executor": [[*first, submit()]]}), KEY) as server:
        user = User(base / "user", server.url, in_process=True)
        rows = [f"{run},{event},{m}\n" for run, event, m in events()]
        user.data.write_text("".join(["run,event,m\n", *rows[:300], *rows[:40]]))
        user.data.with_name("more.csv").write_text("".join(["run,event,m\n", *rows[250:]]))

        def keep(phase):
            shutil.copytree(user.root, base / phase, symlinks=True)

        # A fixed secret draws the same tenth each time.
        user.run("--data", "data/more.csv", "--until", "3", *user.settings("secret: fixed"))
        stand_in_data(Analysis(user.root), control=False)  # Or each copy would make its own.
        keep("4a")
        user.snakemake("phase4b_inference_partial/sealed.json")
        keep("4b")
        user.resume()
        user.attobarn("approve", "-n", "mean")
        user.snakemake("phase4c_inference_observed/sealed.json")
        keep("4c")


@dataclass
class Outcome:
    """`said` is why the phase halted, or else the text of the note that passed."""

    passed: bool
    said: str
    root: Path


def one_round(root, phase_id, number=1):
    """Run a round's steps as the workflow's jobs do, but in this process."""
    analysis, phase = Analysis(root), find_phase(phase_id)
    for step in STEPS:
        run_step(analysis, step, phase.folder, str(number))
    try:
        run_step(analysis, "publish", phase_id)
    except AttobarnError as error:
        if not analysis.current(phase).verdict:  # Another round would follow.
            last = root / phase.folder / "rounds" / str(number) / "review" / "ADJUDICATION.md"
            return Outcome(False, last.read_text(), root)
        return Outcome(False, str(error), root)
    return Outcome(True, pdf_text(root / phase.folder / "outputs" / f"{phase.note}.pdf"), root)
