"""An agent starts an analysis and reports on it; and hepagent's `jfc` command lines."""

import json

import pytest
from support.analyst import BLIND, CODE, Analyst, User, bash, usual_calls, write
from support.model_server import Fault
from support.terminal import until

from attobarn.analysis.state.folder import HALT
from attobarn.locks import lock
from attobarn.sandbox.cache import images_folder


@pytest.fixture(scope="module")
def cache(containers):
    """The built images, found before the test becomes another user."""
    return images_folder()


@pytest.fixture
def analyst(cache, desk):
    """Answers the analysis' agents, while the desk's script answers the everyday agent."""
    (desk.home / ".cache/attobarn").mkdir(parents=True)
    (desk.home / ".cache/attobarn/images").symlink_to(cache)
    analyst, everyday = Analyst(), desk.server.respond
    desk.server.respond = lambda body: (
        everyday(body) if "You work for" in json.dumps(body["messages"][0]) else analyst(body)
    )
    return analyst


def test_an_agent_starts_one_whose_agents_have_the_skills_but_it_cannot_approve(analyst, desk, use):
    User(desk.work)
    desk.write(".agents/skills/lab/SKILL.md", "---\nname: lab\ndescription: Ours.\n---\nOur way.")
    look = bash("cat /job/skills/lab/SKILL.md; ls /job/skills/nyx/scripts; touch /job/skills/x")
    analyst.script["1-1-executor"] = [[look], Fault(401)]
    start = {"name": "mean", "type": "measurement", "question": "What is the mean mass?"}
    assert "Only the user" in use("start_analysis", **start, blind="None")
    assert "nothing.csv" in use("start_analysis", **start, data=["nothing.csv"])
    told = use("start_analysis", **start, data=["data/events.csv"], blind=BLIND)
    assert "runs in the background" in told
    until(lambda: desk.json("analysis", "status", "-n", "mean")["state"] == "halted")
    assert "denied access" in use("analysis_status", name="mean")
    assert "- lab: Ours.\n" in analyst.bodies["1-1-executor"]["messages"][0]["content"]
    [seen] = analyst.results("1-1-executor")
    assert seen.startswith("Our way.transfer_function.py\n") and "Read-only" in seen

    assert not [name for name in desk.offered() if "approv" in name]
    for line in ("approve -n mean --by Me", "resume -n mean --approve-unblinding"):
        assert "Only a person can approve" in use("bash", command=f"attobarn analysis {line}")


def test_hepagents_jfc_lines(analyst, desk):
    """They name no data, so the scripted analyst makes up its own."""
    *files, handing_in = usual_calls("1-1-executor")
    toy = CODE.replace("masses = ", "masses = [90.0, 91.0, 93.0]  # ")
    analyst.script["1-1-executor"] = [[*files, write("code/main.py", toy), handing_in]]
    desk.write("tasks/zprime_search.md", "Is there a resonance?")
    start = "jfc run --name atlas_zprime --type search --prompt-file tasks/zprime_search.md"
    done = desk.call(*f"{start} --model cborg:claude-sonnet-4-5 --codesign".split())
    assert "waits for a person" in done.stdout
    assert "Strategy          ✓ PASS" in desk.main("jfc", "status", "--name", "atlas_zprime").stdout
    for options in ([], ["--base-dir", str(desk.work / "analyses")]):
        assert "atlas_zprime  phase=2 (1/7 complete)" in desk.main("jfc", "list", *options).stdout

    # Seven phases take long, so this one's key is refused. test_lifecycle.py goes back to a phase.
    desk.write("prompt.md", "What is the mean?")
    analyst.script["1-1-executor"] = [Fault(401)]
    line = "jfc run --name my_analysis --type measurement --prompt-file prompt.md"
    assert "cborg:lbl/cborg-coder denied access" in desk.call(*line.split(), status=1).stderr
    for phase in ("3", "4a"):
        line = f"jfc resume --name my_analysis --from-phase {phase}"
        assert "phase 1 has not passed" in desk.main(*line.split(), status=2).stderr


def test_a_status_follows_the_lock_and_the_halt(desk):
    def state():
        return desk.json("analysis", "status", "-n", "a")["state"]

    root = desk.write("analyses/a/analysis.yaml", "name: a\ntype: search\n").parent
    assert state() == "waiting"
    with lock(root / "logs/locks/controller"):
        assert state() == "running"
    assert state() == "waiting"
    halt = desk.write(root / HALT, '{"step": "s", "message": "One", "exit_status": 1}')
    assert state() == "halted"
    halt.write_text(halt.read_text().replace("One", "Another"))
    assert desk.main("analysis", "status", "-n", "a").stdout.endswith("Another\n")
