"""What agents are told of their image, and what they get of the user's instructions."""

import re

import pytest
from support.views import write

from attobarn.agent.skills import mount_skills, skills_prompt
from attobarn.analysis.agents import methods, software
from attobarn.analysis.data.messages import Holder, Search
from attobarn.analysis.data.reading.copies.search import refuse_copies
from attobarn.analysis.data.samples import Sample
from attobarn.analysis.state import instructions
from attobarn.analysis.state.config import make_config
from attobarn.analysis.state.folder import Analysis
from attobarn.errors import UsageError
from attobarn.files import write_atomic
from attobarn.sandbox import Sandbox
from attobarn.sandbox.cache import built_root
from attobarn.sandbox.images import image_path

SKILL = "---\nname: fits\ndescription: Our fits.\n---\nRun SKILL_FOLDER/fit.py"


def test_an_image_is_described_by_what_it_holds(containers):
    built = software.described(Sandbox(image_path("analysis")))
    assert "python 3.12, awkward 2.15, " in built and "xgboost-cpu 3." in built and len(built) < 730
    assert '"pd" fails on strings' in built
    assert re.search(r"but no tar, .*: open archives with Python", built) and "which" in built
    own = software.described(Sandbox(built_root(image_path("tools"))))
    assert all(word in own for word in ("python 3.12", "uproot 5.", "typst 0.", "programs bash, p"))
    assert not any(word in own for word in ("scipy", "cramjam", "PyROOT"))


@pytest.fixture
def analysis(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))
    write_atomic(tmp_path / "project/AGENTS.md", "Quote masses in GeV.")
    write_atomic(tmp_path / "home/.agents/skills/fits/SKILL.md", SKILL)
    root = tmp_path / "scratch/analyses/a"
    root.mkdir(parents=True)
    return Analysis(root).under(make_config({"name": "a", "type": "search", "model": "site:m"}))


def given(analysis):
    skills, standing = instructions.for_agent(analysis, methods.GUIDES, pytest.fail)
    mount, prompt = mount_skills(skills, analysis.root / "shelf"), skills_prompt(skills) + standing
    return sorted(path.name for path in mount.source.glob("fits/*")), prompt


def test_agents_get_the_copy_that_the_analysis_keeps(analysis, tmp_path):
    skill = tmp_path / "home/.agents/skills/fits"
    for name in ("fit.py", "events.csv", "LOGBOOK.md"):
        (skill / name).write_text("text")
    (skill / "plot.C").write_text("//=========Macro generated from canvas: c1/c1")
    (skill / "table.md").symlink_to("events.csv")
    instructions.keep(analysis, tmp_path / "project", pytest.fail)
    for name in ("home", "project"):  # As on a cluster's node.
        (tmp_path / name).rename(tmp_path / f"{name}-elsewhere")
    files, prompt = given(analysis)
    assert files == ["SKILL.md", "fit.py"]
    assert "- fits: Our fits." in prompt and "- pyhf: " in prompt
    assert prompt.endswith("Quote masses in GeV.")


def test_the_toolkits_own_instructions_are_none_for_an_analysis(analysis, tmp_path):
    write_atomic(tmp_path / "project/src/attobarn/__init__.py", "")
    instructions.keep(analysis, tmp_path / "project", pytest.fail)
    assert "GeV" not in given(analysis)[1]


def test_an_older_analysis_gets_those_beside_it(analysis, tmp_path):
    (tmp_path / "scratch/AGENTS.md").write_text("Use MeV.")
    assert given(analysis)[1].endswith("Use MeV.")


def test_events_that_were_pasted_into_a_skill_are_found(analysis, tmp_path):
    rows = [(100 + 50 * (n * 0.6180339 % 1), 20 + 80 * (n * 0.4142135 % 1)) for n in range(1, 400)]
    data = write(tmp_path / "a.csv", dict(zip(("m", "pt"), zip(*rows, strict=True), strict=True)))
    observed = Sample(kind="data", files=[str(data)], blind="120 < m < 130")

    def search():
        instructions.keep(analysis, tmp_path / "project", pytest.fail)
        samples = {"data": observed} | instructions.as_samples(analysis.root)
        holders = {
            name: Holder(sample=s, sources={f: str(p) for f, p in s.resolve(tmp_path).items()})
            for name, s in samples.items()
        }
        refuse_copies(Search(samples=holders, work="."), tmp_path)

    search()
    table = "".join(f"| {m:.5f} | {pt:.5f} |\n" for m, pt in rows if 120 < m < 130)
    (tmp_path / "home/.agents/skills/fits/candidates.md").write_text(f"# Best\n\n{table}")
    with pytest.raises(UsageError, match=r"instructions/ holds the observed data .*candidates.md"):
        search()
