"""`attobarn run` in a script, and the commands that list."""

import json
import os
import shlex
import signal
import subprocess
import sys

import click
import pytest
from support.model_server import KEY, Fault, call, say
from support.terminal import PATIENCE, is_alive, until

from attobarn.cli.main import cli

LIST = "list-models --platform"
# The command lines of hepagent 0.4.0's README, with tasks of our own; test_analyses.py has `jfc`.
HEPAGENT = {
    "-h": "list-platforms",
    "list-platforms": "lbl/cborg-coder",
    **{f"{LIST} {name}": "large\nsmall\n" for name in ("cborg", "amsc", "openai", "gemini")},
}
TALKING = [
    ('run --agent "shell" --model "gemini:models/gemini-flash-lite-latest" "A task"', "shell"),
    ('run --agent "scientist" --model "cborg:lbl/gemma-4" "A task." --max-turn 30', "research"),
    ('run --agent "explorer" --model "openai:gpt-5-mini" "A task"', "directions"),
    ('run --agent "coder" --model "openai:gpt-5-mini" "A task: this."', "worktree"),
    ('run --agent "scientist" --model "gemini:models/gemini-2.0-flash" "..."', "research"),
    ('run --agent "scientist" --yolo "A task"', "research"),
    ("repl", "shell"),
    ("repl --agent scientist", "research"),
    ("repl --agent explorer", "directions"),
    ("repl --agent shell --model openai:gpt-5-mini", "shell"),
    ("repl --chat my-session", "shell"),
    ("repl --disable-session", "shell"),
    ("repl --yolo", "shell"),
    ("repl --max-turn 30", "shell"),
    # hepagent means these to work too.
    ("--agent coder run Task", "worktree"),
    ("'A task with no command'", "research"),
]


def bash(command):
    return call(("bash", {"command": command}))


@pytest.mark.parametrize(("line", "printed"), HEPAGENT.items())
def test_hepagents_lines_that_list(desk, line, printed):
    assert printed in desk.main(*line.split()).stdout


@pytest.mark.parametrize(("line", "word"), TALKING)
def test_hepagents_lines_that_talk(desk, line, word):
    desk.script.append(say("The answer."))
    words = shlex.split(line)
    assert "The answer." in desk.main(*words, typed="Hello\n" * (words[0] == "repl")).stdout
    assert word in desk.system().partition("You work for")[0]
    model = words[words.index("--model") + 1] if "--model" in words else "cborg:lbl/cborg-coder"
    assert desk.requests[0]["model"] == model.partition(":")[2]


def test_every_command_has_help_with_an_example(desk):
    def walk(command, words):
        text = desk.main(*words, "-h").stdout
        assert "attobarn " in text.partition("\n")[2], words
        for name in command.list_commands(None) if isinstance(command, click.Group) else ():
            if words or name in ("run", "repl", "login") or name.startswith("list-"):
                walk(command.get_command(None, name), [*words, name])

    walk(cli, [])


def test_a_pipe_joins_the_task_and_only_the_answer_is_on_stdout(desk):
    desk.script += [bash("echo $((6 * 7))") | {"content": "Let me see."}, say("It is 42.")]
    done = desk.main("run", "-a", "shell", "--yolo", "Explain", typed="\ufeffa log\r\nends\r\n")
    assert (desk.told(0), desk.told(1)) == ("Explain\n\na log\nends", "42\n[exit status 0]")
    assert done.stdout == "It is 42.\n"
    assert "│ echo $((6 * 7))" in done.stderr
    assert "200 tokens in, 20 out · cost unknown" in done.stderr


def test_json_and_a_cost_that_is_the_sum_of_the_calls(desk):
    desk.write(desk.config / "providers.toml", "[providers.cborg]\ninput_price=2\noutput_price=5")
    desk.script += [*(bash(f"echo {n}") for n in range(9)), say("Counted.")]
    report = desk.json("run", "--yolo", "Count")
    assert report.pop("calls")[8] == {
        "tool": "bash",
        "arguments": {"command": "echo 8"},
        "status": "done",
        "result": "8\n[exit status 0]",
    }
    assert report == {
        **{"format": 1, "stop": "done", "text": "Counted.", "problem": "", "exit_status": 0},
        **{"agent": "scientist", "model": "cborg:lbl/cborg-coder", "chat": None, "model_calls": 10},
        **{"prompt_tokens": 1000, "completion_tokens": 100, "cost": pytest.approx(10 * 0.00025)},
    }


@pytest.mark.parametrize(
    ("script", "options", "stop", "problem"),
    [
        ([Fault(401, body={"error": {"message": KEY}})], [], "error", "Check CBORG_API_KEY"),
        ([Fault(500)], [], "error", "still fails"),
        ([Fault(400, body="prompt is too long")] * 9, [], "error", "larger context"),
        ([bash("true")], ["--yolo", "--max-turn", "1"], "turns", "--max-turn"),
        ([bash("true") for _ in range(5)], ["--yolo"], "repeating", "repeating"),
        ([bash("touch made"), say("I could not.")], [], "refused", "no terminal to ask on"),
    ],
)
def test_what_is_not_done_exits_with_1(desk, script, options, stop, problem):
    desk.write(desk.config / "providers.toml", "[providers.cborg]\nretry_seconds=0")
    desk.script += script
    done = desk.main("run", "--json", *options, "Work", status=1)
    assert json.loads(done.stdout)["stop"] == stop
    assert problem in done.stderr
    assert KEY not in done.stdout + done.stderr
    assert not (desk.work / "made").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --agent sceintist Task", "did you mean 'scientist'"),
        ("run --model opnai:x Task", "did you mean 'openai'"),
        ("run --model anthropic:x Task", "needs a key. Set ANTHROPIC_API_KEY"),
        ("run", "Give a task"),
        ("run --max-turn 0 Task", "x>=1"),
        ("run --yolo --mode human Task", "not both"),
        ("run --chat ../up Task", "cannot name a chat"),
        ("run --mount . Task", "are for --sandbox"),
        ("repl --chat a --disable-session", "not both"),
        ("list-models -p cbrog", "did you mean 'cborg'"),
        ("rnu", "did you mean 'run'"),
        ("jfc run -n a -p b -t banana", "not one of"),
    ],
)
def test_wrong_use_is_named_before_a_model_is_paid(desk, line, message):
    assert message in desk.main(*line.split(), status=2).stderr
    assert desk.requests == []


def test_a_pipe_that_is_no_text_or_too_long_is_refused(desk):
    assert "not UTF-8" in desk.main("run", "Read", typed="\udcff", status=2).stderr
    assert "over 4 MiB" in desk.main("run", "Read", typed="x" * (2**22 + 1), status=2).stderr


def test_the_models_mistakes_are_explained_to_it(desk):
    desk.script += [call(("bsh", {}), ("bash", "{oops"), ("bash", {"cmd": "ls"})), say("Sorry.")]
    desk.main("run", "--yolo", "Work")
    results = [m["content"] for m in desk.requests[1]["messages"] if m["role"] == "tool"]
    for result, words in zip(results, ("mean 'bash'", "{oops", "unknown key 'cmd'"), strict=True):
        assert words in result


def test_an_endless_or_loud_command_is_cut_and_its_last_line_kept(desk):
    desk.script += [bash("sleep 600"), say("Slow.")]
    desk.main("run", "--yolo", "--timeout", "1", "Work")
    assert "killed after 1 s" in desk.told()
    desk.script += [bash("head -c 100000000 /dev/zero | tr '\\0' x; echo END"), say("Loud.")]
    desk.main("run", "--yolo", "Work")
    assert "xEND\n" in desk.told() and len(desk.told()) < 21000


def test_after_kill_9_the_command_dies_and_the_chat_goes_on_with_another_provider(desk):
    signed = bash("echo $$ > pid; echo once >> ran; sleep 600")
    signed["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "s"}}
    desk.script += [signed, say("Going on.")]
    command = ["run", "--yolo", "--chat", "fit", "--model", "gemini", "First"]
    with subprocess.Popen(
        [sys.executable, "-m", "attobarn", *command], stdin=subprocess.DEVNULL
    ) as process:
        until((desk.work / "ran").exists)
        assert "Another run" in desk.main("run", "--chat", "fit", "Meanwhile", status=2).stderr
        os.kill(process.pid, signal.SIGKILL)
        process.wait(PATIENCE)
    until(lambda: not is_alive((desk.work / "pid").read_text().strip()))
    desk.main("run", "--chat", "fit", "--model", "openai", "Second")
    contents = [message["content"] for message in desk.requests[1]["messages"]]
    assert (contents[1], contents[-1]) == ("First", "Second")
    assert "may have run in whole" in contents[3]
    assert b"thought_signature" not in desk.server.raw[1]
    assert (desk.work / "ran").read_text() == "once\n"
    assert [(c["name"], c["begins"]) for c in desk.json("list-chats")] == [("fit", "First")]


def test_completion_is_offered(desk, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/zsh")
    script = desk.main("--show-completion").stdout
    desk.main("--install-completion")
    assert "#compdef attobarn" in script
    assert (desk.home / ".local/share/zsh/site-functions/_attobarn").read_text() in script
