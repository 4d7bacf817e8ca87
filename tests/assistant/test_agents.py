"""The shipped agents, a user's own, and what they know and remember."""

import os
import subprocess
import threading

import pytest
from support.model_server import Fault, call, say
from support.terminal import PATIENCE

OWN = """---
description: Reads logs.
tools: bash, read_*
model: amsc
max_turns: 3
---
Be terse.
"""


@pytest.mark.parametrize("text", [OWN, "\ufeff\n" + OWN.replace("\n", " \r\n")])
def test_a_markdown_file_is_an_agent(desk, text):
    desk.write(desk.config / "agents/Logs.md", text)
    listed = {row["name"]: row["description"] for row in desk.json("list-agents")}
    assert {"shell", "scientist", "explorer", "coder"} < set(listed)
    assert listed["logs"] == "Reads logs."
    desk.script.append(say("Fine."))
    assert desk.json("run", "-a", "LOGS", "Look")["model"] == "amsc:gpt-oss-20b"
    assert desk.system().startswith("Be terse.")
    assert desk.offered() == {"bash", "read_file", "read_skill_file", "read_source", "ask_user"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\ntool: bash\n---\nx", "unknown key 'tool'; did you mean 'tools'"),
        ("---\ntools: [bash\n---\nx", "not YAML"),
        ("---\ntools: bash\n", "closing line"),
        ("---\n- a\n---\nx", "lines such as"),
        ("---\n---\n", "no instructions"),
    ],
)
def test_a_broken_agent_is_named_and_spoils_no_other(desk, text, message):
    path = desk.write(".agents/agents/bad.md", text)
    assert str(path) in (said := desk.main("run", "-a", "bad", "Go", status=2).stderr)
    assert message in said
    listed = desk.main("list-agents")
    assert message in listed.stderr and "scientist" in listed.stdout


def test_the_explorers_specialists_answer_side_by_side_and_are_paid_for(desk, sit):
    together = threading.Barrier(3, timeout=PATIENCE)

    def specialist(body):
        together.wait()
        field = body["messages"][0]["content"].split()[5]
        return Fault(404) if field == "neutrino" else say(f"Try {field}")

    desk.script += [call(("ask_specialists", {"question": "Why?"})), *[specialist] * 3, say("So.")]
    session = sit(agent="explorer")
    assert session.ask("Ideas").text == "So."
    assert "## collider\nTry collider\n\n## cosmology\nTry cosmology" in desk.told()
    assert "## neutrino\nNo answer: " in desk.told()
    assert session.totals.calls == 4
    assert "bash" not in desk.offered()


def test_the_coder_makes_a_worktree_and_leaves_the_checkout_clean(desk, sit):
    def git(*words):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.run(["git", *who, *words], check=True, capture_output=True).stdout

    session = sit("", "", agent="coder")
    assert "not a git repository" in desk.use(session, "create_worktree", branch="early")
    git("init")
    git("commit", "--allow-empty", "-m", "Begin")
    assert ".worktrees/feature-x" in desk.use(session, "create_worktree", branch="feature/x")
    assert git("-C", ".worktrees/feature-x", "branch", "--show-current") == b"feature/x\n"
    assert git("status", "--short") == b""


def test_a_question_reaches_the_user_even_in_yolo_mode(desk, sit):
    session = sit("m1234", mode="yolo")
    assert desk.use(session, "ask_user", question="Which account?") == "m1234"
    assert session.screen.questions == ["Which account?"]
    session.screen.attended = False
    assert "Nobody is there" in desk.use(session, "ask_user", question="Sure?")


def test_the_next_chat_remembers_the_user_from_hepagents_file_on(desk, sit):
    old = desk.write(desk.home / ".hepagent/USER.md", "# Me\r\n## Goals\r\n- Graduate\r\n## Other")
    session = sit(mode="yolo")
    for category in ("Goals", "Preferences"):
        desk.use(session, "update_user_profile", category=category, observation=f"My\n{category}")
    desk.script.append(say("Hello."))
    sit().ask("Hello")
    assert "- Graduate\n- My Goals\n## Other\n\n## Preferences\n- My Preferences" in desk.system()
    assert "My" not in old.read_text()


def test_agents_md_is_read_from_the_repositorys_top_down(desk, sit):
    (desk.root / "AGENTS.md").write_text("Above the repository.")
    desk.write(".git/HEAD", "")
    desk.write("AGENTS.md", "\ufeffUse GeV.\r\n")
    desk.write("fit/AGENTS.md", "Use MeV here.")
    (desk.work / "fit/deep").mkdir()
    (desk.work / "fit/deep/AGENTS.md").symlink_to(desk.write(desk.home / "diary", "Private."))
    desk.script.append(say("Hello."))
    session = sit(folder=desk.work / "fit/deep")
    session.ask("Hello")
    assert desk.system().index("\nUse GeV.") < desk.system().index("Use MeV here.")
    assert "Above" not in desk.system() and "Private" not in desk.system()
    assert "is a link out" in session.screen.notes[0]


def test_another_users_instructions_need_trust(desk, monkeypatch):
    owner = os.getuid() or 12345  # Root's files are trusted.
    os.chown(desk.write("AGENTS.md", "Planted."), owner, -1)
    monkeypatch.setattr(os, "getuid", lambda: owner + 1)
    desk.script += [say("One."), say("Two.")]
    assert "belongs to another user" in desk.main("run", "Hello").stderr
    monkeypatch.setenv("ATTOBARN_TRUST", str(desk.work))
    desk.main("run", "Hello")
    assert ["Planted." in desk.system(n) for n in (0, 1)] == [False, True]
