"""The REPL: its commands from a pipe, and all else through a real terminal."""

import shutil
from pathlib import Path

from support.model_server import Fault, call, held, say
from support.terminal import is_alive

STORED = Path(__file__).parents[1] / "fixtures/agent"
UP = "\x1b[A"


def test_a_sitting_at_a_real_terminal(desk):
    ending = "\n\n```python\nprint('hi')\n```\n\x1b]0;title\x07"
    desk.script += [
        held({"content": "The **first** half"}, desk.release, ending),
        call(("bash", {"command": "touch made\r#\x1b[2K"})),
        say("Understood."),
        call(("bash", {"command": "echo $$ > pid; echo begun$((1+1)); sleep 600"})),
        say("Still here."),
    ]
    desk.write("unique-name.root", "")
    with desk.terminal("repl", "--chat", "work") as terminal:
        terminal.enter("one\x1b\rtwo\\\rthree")
        terminal.see("The first half")  # rendered, while the reply is still held
        desk.release.set()
        terminal.see("␛]0;title␇")
        assert "print('hi')" in terminal.text and "```" not in terminal.text
        assert desk.told(0) == "one\ntwo\nthree"

        terminal.at("›")
        terminal.child.send("uniq\t")
        terminal.see("› unique-name.root")
        terminal.child.send("\r")
        terminal.see("│ touch made␍#␛[2K")
        terminal.enter("not here", "?")
        terminal.see("Understood.")
        assert desk.told(2).endswith("They said: not here")

        terminal.enter("Wait")
        terminal.enter("", "?")
        terminal.see("begun2")
        terminal.child.sendintr()
        terminal.see("Stopped.")
        assert not is_alive((desk.work / "pid").read_text().strip())

        terminal.at("›")
        terminal.child.send(UP)
        terminal.wait(lambda: terminal.text.count("› Wait") == 2)
        terminal.child.send(" again\r")
        terminal.see("Still here.")
        terminal.see("500 tokens in, 50 out · cost unknown")
        assert desk.told() == "Wait again"

        terminal.at("›")
        terminal.child.send("/comp")
        terminal.see("Replace the turns")
        terminal.child.sendintr()
        terminal.at("›")
        terminal.child.sendeof()
        assert terminal.status() == 0
        assert "attobarn repl --chat work" in terminal.text
    assert sorted(path.name for path in desk.work.iterdir()) == ["pid", "unique-name.root"]


def test_ctrl_c_stops_a_silent_model_and_a_question_and_history_lasts(desk):
    desk.write(desk.home / ".local/state/attobarn/repl/history", "\n# earlier\n+An old line\n")
    desk.script += [
        held({"reasoning_content": "Pondering"}, desk.release, "late"),
        call(("bash", {"command": "touch made"})),
    ]
    with desk.terminal("repl") as terminal:
        terminal.at("›")
        terminal.child.send("An o")
        terminal.see("› An o")
        terminal.child.send("\x15" + UP)
        terminal.see("› An old line")
        terminal.child.send("\r")
        terminal.see("Pondering")
        terminal.child.sendintr()
        terminal.see("Stopped.")
        terminal.enter("Next")
        terminal.at("?")
        terminal.child.sendintr()
        terminal.enter("/quit")
        assert terminal.status() == 0
    assert desk.told() == "An old line\n\nNext"
    assert not (desk.work / "made").exists()


def test_commands(desk):
    said = {
        "/help": "/compact",
        "/agents": "explorer",
        "/agent Coder": "The agent is coder.",
        "/platforms": "GEMINI_API_KEY is set",
        "/platform ollama": "The model is ollama:gemma4:e4b.",
        "/models": "large\nsmall",
        "/model qwen:7b": "The model is ollama:qwen:7b.",
        "/model openai:gpt-5-mini": "The model is openai:gpt-5-mini.",
        "/mode YOLO": "The mode is yolo",
        "/max-turn 7": "at most 7 turns",
        "/skills": "pythia8",
        "/data/run2 is what?": "A folder.",
        "/cost": "Model calls: 1 · 100 tokens in, 10 out · under $0.0001",
        "/mode wild": "known: confirm, yolo, human",
        "/max-turn -1": "from 1 to",
        "/agent nobody": "There is no agent",
        "/modle": "did you mean '/mod",
        "/clear now": "takes no argument",
        "/clear": "A new chat has begun",
        "Anew": "Hello.",
        "/quit": "",
        "Never sent": "",
    }
    desk.script += [say("A folder."), say("Hello.")]
    printed = desk.main("repl", typed="\r\n".join(said)).stdout
    for line, expected in said.items():
        assert expected in printed, line
        printed = printed.partition(expected)[2] if expected else printed
    assert [(r["model"], len(r["messages"])) for r in desk.requests] == [("gpt-5-mini", 2)] * 2
    assert "create_worktree" in desk.offered()
    assert len(desk.json("list-chats")) == 2


def test_compacting_keeps_the_summary_also_in_the_saved_chat(desk):
    desk.script += [say("long " * 2000), say("more"), say("Summary: job 42."), say("Fine.")]
    printed = desk.main("repl", "--chat", "c", typed="/compact\nOne\nTwo\n/compact\n").stdout
    assert "nothing to compact" in printed and "The context went from" in printed
    desk.main("repl", "--chat", "c", typed="Three\n")
    assert b"Summary: job 42." in desk.server.raw[-1] and b"long long" not in desk.server.raw[-1]
    assert desk.told().endswith("Three")


def test_a_failure_ends_only_its_message_and_a_disabled_session_leaves_nothing(desk):
    desk.script += [Fault(401), say("Back.")]
    printed = desk.main("repl", "--disable-session", typed="One\nTwo\n", status=1).stdout
    assert "denied access" in printed and "Back." in printed
    assert not [path for path in desk.home.rglob("*") if path.is_file()]


def test_a_stored_chat_still_opens(desk):
    chats = desk.home / ".local/state/attobarn/chats"
    chats.mkdir(parents=True)
    shutil.copy(STORED / "chat.jsonl", chats)
    desk.script.append(say("Yes."))
    report = desk.json("run", "--chat", "chat", "Remember?")
    assert (report["agent"], report["model"], report["model_calls"]) == ("shell", "amsc:b", 3)
    assert [m["content"] for m in desk.requests[0]["messages"][1::2]] == [
        "First",
        "Second",
        "Remember?",
    ]
