"""The guides' examples against their truths, and what each role is told of the guides."""

import json
import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
import skills_ref
from support.phases import find_phase
from support.scripted import Scripted, call, calls, say

from attobarn.agent.loop import Agent, run_agent
from attobarn.agent.skills import skills_in
from attobarn.agent.tools.base import tool
from attobarn.analysis import audits
from attobarn.analysis.agents import methods
from attobarn.analysis.agents.methods import GUIDES
from attobarn.analysis.audits.base import CodeRun
from attobarn.analysis.blinding.mounts import LIBRARY, manifest_of
from attobarn.analysis.state import instructions
from attobarn.analysis.state.config import Config
from attobarn.analysis.state.folder import Analysis, Round
from attobarn.analysis.state.records import Audit, Computed, Draft
from attobarn.analysis.state.results import read_outputs
from attobarn.files import save, write_atomic
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import image_path

SHIPPED = {guide.name: guide for guide in skills_in([GUIDES], pytest.fail)}
# One process, so that the libraries are imported once.
RUN_ALL = """
import os, pathlib, runpy, sys, pyhf
for main in sorted(pathlib.Path().absolute().glob("*/code/main.py")):
    os.environ["BARN_OUTPUT"] = str(main.parents[1] / "out")
    sys.modules.pop("barn", None)
    pyhf.set_backend("numpy", "scipy")
    runpy.run_path(str(main))
"""


def near(result, truth, precision):
    """Within three of its statistical uncertainties, which are smaller than `precision`."""
    error = result.components.get("stat", result.uncertainty)
    return error < precision * truth and abs(result.value - truth) < 3 * error


def unfolded(results):
    xs = results["xs"]
    edges = np.array(xs.edges)
    truth = -np.diff(3000 * 20 / 2.8 * (edges / 20) ** -2.8) / np.diff(edges)
    residual, covariance = xs.value - truth, np.array(xs.stat_covariance)
    assert np.all(np.diag(covariance, 1) < 0)
    return residual @ np.linalg.solve(covariance, residual) < 20.1  # 1% for 8 bins


def classified(results):
    """The best cut between unit Gaussians that lie the root of two apart keeps 76%."""
    best = (1 + math.erf(0.5)) / 2
    sculpted = results["sculpted"].value
    return abs(results["signal_efficiency"].value - best) < 0.02 and max(sculpted) > 2 * sculpted[0]


def limited(results):
    # The median limit is 1.96 times the Gaussian uncertainty of the signal strength.
    edges = np.linspace(100, 160, 31)
    b = 400 * np.exp(-(edges[:-1] - 100) / 40)
    s = 25 * np.diff([math.erf((edge - 130) / 8**0.5) for edge in edges])
    information = np.sum(s * s / b) - s.sum() ** 2 / (b.sum() + 0.05**-2)
    assert results["limit"].band[2] == pytest.approx(1.96 / information**0.5, rel=0.05)
    assert results["global_p"].value > math.erfc(results["local_significance"].value / 2**0.5)
    return results["exact_limit"].value == pytest.approx(math.log(20))


TRUTHS = {
    "classifiers": classified,
    "cross-sections": lambda r: near(r["sigma_fiducial"], 400 * math.exp(-25 / 33), 0.02),
    "data-driven-backgrounds": lambda r: (
        near(r["abcd"], 200_000 * math.exp(-4), 0.02) and near(r["fakes"], 690, 0.04)
    ),
    "limits": limited,
    "reinterpretation": lambda r: (
        r["limit"].value == pytest.approx(0.822, rel=0.04) and r["cls"].value < 0.05
    ),
    "systematics": lambda r: near(r["scale_effect"], 0.04, 0.03),
    "template-fits": lambda r: near(r["mu"], 1.5, 0.2),
    "unbinned-fits": lambda r: near(r["tau"], 1.5, 0.05),
    "unfolding": unfolded,
}


def test_each_guide_is_a_valid_skill_with_every_part_that_a_command_prints_whole():
    assert SHIPPED.keys() == TRUTHS.keys() == {path.name for path in GUIDES.iterdir()}
    for guide in SHIPPED.values():
        assert skills_ref.validate(guide.folder) == []
        parts = re.findall(r"(?m)^## (.*)", guide.body)
        assert parts == ["Method", "Validation", "Usual mistakes", "Example"]
        assert len(guide.body) < Config(name="a", type="search").output_limit
        assert set(re.findall(r"guide `(.*?)`", guide.body)) <= SHIPPED.keys()


def test_each_example_finds_its_truth_and_passes_the_quick_checks(containers, tmp_path):
    for name, guide in SHIPPED.items():
        [code] = re.findall(r"(?s)```python\n(.*?)```", guide.body)
        write_atomic(tmp_path / name / "code/main.py", code)
    write_atomic(tmp_path / "manifest.json", json.dumps(manifest_of("full", {})))
    mounts = [Mount(tmp_path, "/job/work", writable=True), Mount(LIBRARY, "/job/lib")]
    env = {"PYTHONPATH": "/job/lib", "BARN_MANIFEST": "/job/work/manifest.json"}
    env |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    image = image_path("analysis")
    outcome, printed = Sandbox(image, mounts, env).capture(
        "python -", stdin=RUN_ALL.encode(), timeout=1200
    )
    assert outcome.status == 0, printed.decode()

    said = {}
    for name, holds in TRUTHS.items():
        folder = tmp_path / name
        outputs, invalid = read_outputs(folder / "out")
        analysis = SimpleNamespace(
            config=Config(name="a", type="measurement"),
            image=image,
            folder=lambda _, folder=folder: folder,
            earlier_outputs=lambda _: {},
        )
        round_ = SimpleNamespace(
            analysis=analysis, phase=find_phase("1"), files_of=lambda _, at=folder: at / "out"
        )
        run = CodeRun(round_, folder / "code", Computed(key="", code="", outputs=outputs))
        audits._gather(audits.QUICK, run, found := Audit())
        said[name] = [*invalid, *found.failures, *found.warnings]
        said[name] += [] if holds(outputs.results) else ["It misses its truth."]
    assert said == {name: [] for name in TRUTHS}


OURS = "---\nname: vertices\ndescription: Ours.\n---\nFit.\n\n# Validation\n\nRefit them.\n# End"


@pytest.fixture
def first(tmp_path):
    write_atomic(tmp_path / "prompt.md", "What is the lifetime?")
    write_atomic(tmp_path / "instructions/skills/vertices/SKILL.md", OURS)
    analysis = Analysis(tmp_path).under(Config(name="a", type="measurement"))
    return Round(analysis, analysis.phase("1"), 1)


def told(round_, role):
    skills, _ = instructions.for_agent(round_.analysis, GUIDES, pytest.fail)
    return methods.told(round_, role, skills)


def hand_in(round_, artifact):
    draft = Draft(code="", artifact=artifact, commitments="", bibtex="", log="")
    save(round_.folder / "draft.json", draft)


def test_reviewers_hear_of_no_guide_that_the_work_does_not_follow(first):
    hand_in(first, "The table `limits` has the systematics.\n\nNo guide on unfolding applies.")
    assert all(f"- {name}: " in told(first, "executor") for name in [*SHIPPED, "vertices"])
    assert told(first, "critical") == told(first, "writer")
    assert not any(name in told(first, "critical") for name in ("unfolding", "classifiers"))


def test_a_guide_that_the_strategy_names_holds_in_every_later_phase(first):
    hand_in(first, "We follow the guides\n`unfolding` and `vertices`, and the skill `pyhf`.")
    later = Round(first.analysis, first.analysis.phase("4a"), 1)
    for role in ("executor", "fixer", "critical", "constructive", "arbiter"):
        assert ": unfolding, vertices." in told(later, role)
        assert ("Refit them." in told(later, role)) == (role == "critical")
    critical = told(later, "critical")
    assert "folds back" in critical and "Usual mistakes" not in critical and "End" not in critical
    assert "unfolding" not in told(later, "physics")


def test_a_guide_that_an_author_read_counts_and_one_that_it_searched_does_not(first):
    def bash() -> str:
        """Run it."""
        return f"{SHIPPED['limits'].body}\n{SHIPPED['unfolding'].body[:500]}"

    agent = Agent(Scripted([calls(call("bash")), say("Done.")]), "", [tool(bash)])
    run_agent(agent, "Work.", journal=first.journal("executor"))
    assert "SKILL.md: limits." in told(first, "critical")
