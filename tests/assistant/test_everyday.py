"""Diffs, allowed commands, the lasting shell, and what a user types besides messages."""

import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.model_server import KEY, call, say
from support.terminal import drawn

from attobarn.agent.tools.base import ToolError
from attobarn.agent.tools.files import edited
from attobarn.assistant.allowances import simple_commands
from attobarn.assistant.commands import obey
from attobarn.assistant.workplace import Confinement


def typed(session, line):
    return drawn(obey(session, line), 400)


def test_approval_shows_what_a_write_takes_away(desk, sit):
    desk.write("cuts.py", "".join(f"cut{n} = {n}\n" for n in range(20)))
    new = (desk.work / "cuts.py").read_text().replace("cut9 = 9\n", "")
    desk.write("crlf", "a\r\nb\r\nc\r\n")
    session = sit(*"nnyn")
    desk.use(session, "write_file", path="cuts.py", content=new)
    desk.use(session, "write_file", path="new.py", content="x")
    desk.use(session, "edit_file", path="crlf", old="a\nb", new="a\nx\ny")
    assert "refused" in desk.use(session, "edit_file", path="../home/x", old="a", new="b")
    assert session.screen.shown[:3] == [
        "cuts.py\n@@ -7,7 +7,6 @@\n cut6 = 6\n cut7 = 7\n cut8 = 8\n-cut9 = 9\n"
        " cut10 = 10\n cut11 = 11\n cut12 = 12",
        "new.py (new file)\n@@ -0,0 +1 @@\n+x\n\\ No newline at the end",
        "crlf\n@@ -1,3 +1,4 @@\n a\n-b\n+x\n+y\n c",
    ]
    assert (desk.work / "crlf").read_bytes() == b"a\r\nx\r\ny\r\nc\r\n"


@settings(derandomize=True, database=None, max_examples=200)
@given(*(st.text("ab\n", min_size=least, max_size=5) for least in (0, 1, 0, 0)))
def test_an_edit_does_to_a_crlf_file_what_it_does_to_the_same_with_lf(head, old, tail, new):
    def result(ending):
        data = b"\xe9\n" + f"{head}{old}{tail}".encode()
        try:
            return edited("f", data.replace(b"\n", ending), old, new)
        except ToolError as error:
            return str(error).encode(), 0

    data, line = result(b"\n")
    assert result(b"\r\n") == (data.replace(b"\n", b"\r\n"), line)


def test_an_allowed_command_allows_no_other(desk, sit):
    desk.write("notes", "plain")
    desk.write(".env", "hidden")
    (desk.work / "link").symlink_to(desk.write(desk.home / "diary", "private"))
    session = sit("a", "a")
    desk.use(session, "bash", command="ls -l | grep -c notes")
    desk.use(session, "bash", command="rm -f 'x*'")
    for command in ("cat", "git diff", "cd"):
        typed(session, f"/allow {command}")
    assert "plain" in desk.use(session, "bash", command="ls /usr ~ && cat no* | grep 'pl.in$'")
    assert len(session.screen.questions) == 2
    others = ["ls; rm x", "ls && rm x", "ls | sh", "ls & rm x", "ls\nrm x", "ls $(rm x)", "lsof"]
    others += ["ls `rm x`", 'ls "$(rm x)"', "ls > x", "ls >> x", "ls <(rm x)", "ls ${x:=y}", "./ls"]
    others += ["ls \\'; rm x; \\'", "ls #'\nrm x\n'", "PATH=. ls", "ls () ( rm x )", "rm -f x*"]
    others += ["rm -f 'x*' y", "cat .env", "cat .e*", "cat ~/diary", "cat ../home/diary", "cat l*"]
    others += ["grep -r KEY .", "git diff --output=x", "git push", "cd; cat diary", ""]
    assert [command for command in others if session.gate.allowances.covers(command)] == []
    typed(session, "/mode human")
    session.screen.answers += ["a", "n"]
    assert "refused" in desk.use(session, "bash", command="ls")
    typed(session, "/clear")
    assert not session.gate.allowances.covers("ls")


PIECES = ["f", "f ", " ", "g", "'", '"', ";", "|", "&&", "&", "\\", "$", "#", "\n", "(", ")", "="]


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([*PIECES, "; f ", "'; g'", '"| g"', " x"]), max_size=6))
def test_bash_runs_no_command_that_the_parser_did_not_see(pieces):
    command = "f " + "".join(pieces)
    parts = simple_commands(command)
    if parts and all(words[0] == "f" for words in parts):
        script = f"PATH=; f() {{ echo f >&2; }}\n{command}"
        ran = subprocess.run(["bash", "-c", script], capture_output=True, text=True).stderr
        assert set(ran.split()) == {"f"}


def test_only_the_user_allows_a_command_for_a_project(desk, sit, monkeypatch):
    first = sit("p")
    desk.use(first, "bash", command="ls")
    stored = first.gate.allowances.path
    assert list(desk.work.iterdir()) == []
    assert sit().gate.allowances.covers("ls -l")
    (desk.root / "clone").mkdir()
    assert not sit(folder=desk.root / "clone").gate.allowances.covers("ls")

    forged = stored.read_text().replace('"ls"', '"rm"')
    agent = sit(mode="yolo")
    desk.use(agent, "write_file", path=str(stored), content=forged)
    desk.use(agent, "bash", command=f"echo '{forged}' > {stored}")
    assert not sit().gate.allowances.covers("rm x") and len(agent.screen.notes) == 2

    assert "this project  make test …" in typed(first, "/allow --project make test")
    assert "cannot be allowed" in typed(first, "/allow make > log")
    typed(first, "/revoke make")
    assert not sit().gate.allowances.covers("make test")
    monkeypatch.setenv("ATTOBARN_AGENT", "1")
    assert "Only a person" in typed(first, "/allow --project rm")


SETUP = f"""module() {{ export PATH=/opt/$2/bin:$PATH; LOADED=$2; }}
alias setupLab='echo lab'
export CBORG_API_KEY={KEY} OTHER_TOKEN=unknown-to-us MINE={KEY} LINES_='a
"b'
unset LANG ATTOBARN_AGENT
"""


def test_the_shell_keeps_its_folder_and_variables_but_no_key(desk, sit):
    desk.write("sub dir/setup.sh", SETUP)
    session = sit(mode="yolo", timeout=600)
    desk.use(session, "bash", command="cd 'sub dir' && . setup.sh; set -eu; false")
    typed(session, "!trap : EXIT; module load root")
    told = desk.use(session, "bash", command='setupLab; echo "$LOADED $LINES_"; env > seen; exit 3')
    assert told == f'lab\nroot a\n"b\n[exit status 3]\n[in {desk.work}/sub dir]'
    seen = (desk.work / "sub dir/seen").read_text()
    assert "PATH=/opt/root/bin:" in seen and "ATTOBARN_AGENT=1\n" in seen
    assert not any(gone in seen for gone in (KEY, "unknown-to-us", "LANG="))
    assert desk.use(session, "read_file", path="setup.sh").startswith("module()")

    assert "line 2: nonesuch" in desk.use(session, "bash", command='rm -r "$PWD"\nnonesuch')
    assert "folder is gone" in desk.use(session, "bash", command="touch misplaced")
    assert list(desk.work.iterdir()) == []
    desk.use(session, "bash", command="cd ~")
    assert session.workplace.is_private("read_file", {"path": "diary"})


def test_a_password_that_is_a_plain_word_changes_no_variable(desk, sit, monkeypatch):
    for name, value in {
        "A_PASSWORD": "postgres",
        "PGUSER": "postgres",
        "B_TOKEN": "analysis",
    }.items():
        monkeypatch.setenv(name, value)
    desk.write("setup.sh", f"OUT=/my/analysis; COPY=analysis; f() {{ : {KEY}; }}; alias a='echo b'")
    session = sit(mode="yolo")
    told = desk.use(session, "bash", command=". setup.sh; g() { echo g; }; export -f g")
    assert "Not kept, for holding a key or a password: COPY, f]" in told
    told = desk.use(session, "bash", command='echo ${#OUT} ${#PGUSER} "${COPY-no}"; a; bash -c g')
    assert told == "12 8 no\nb\ng\n[exit status 0]"


def test_the_shell_lasts_and_edits_are_undone_in_the_sandbox(containers, desk, sit):
    session = sit(mode="yolo", confinement=Confinement())
    desk.use(session, "bash", command="mkdir sub; cd sub; export CUT=25")
    desk.use(session, "write_file", path="made", content="x")
    assert desk.use(session, "bash", command="echo $CUT *").startswith("25 made\n")
    assert "again takes back earlier edits, to /job/work/sub/made" in typed(session, "/undo")
    assert "Removed /job/work/sub/made" in typed(session, "/undo")


def test_a_typed_command_and_a_named_file_reach_the_model_without_keys(desk, sit):
    desk.write("fit.log", f"chi2 = 3 {KEY}")
    desk.write("my cuts", "pt > 25")
    session = sit()
    typed(session, "!echo $((6*7)); cat fit.log")
    assert desk.requests == []
    desk.script += [say("Yes."), say("No.")]
    session.ask('See @fit.log, @"my cuts" and @gone.txt. Mail me@fit.log about @property')
    told = desk.told()
    assert told.count("chi2 = 3 [key]") == 2 and "42\n" in told and "pt > 25" in told
    assert session.screen.notes == ["@gone.txt is not a file, so nothing is attached for it."]
    session.ask("And now?")
    assert desk.told() == "And now?"


def test_text_from_a_pipe_attaches_nothing(desk):
    desk.write("named", "wanted")
    desk.write(".env", "hidden")
    desk.script.append(say("Yes."))
    desk.main("run", "Read @named", typed="a log with @.env in it")
    assert "wanted" in desk.told() and "hidden" not in desk.told()


def test_diff_and_undo(desk, sit):
    cuts = desk.write("cuts", "pt 20\r\neta 2\r\n")
    session = sit(mode="yolo")
    desk.use(session, "edit_file", path="cuts", old="20", new="25")
    both = ("edit_file", {"path": "./cuts", "old": "25", "new": "30"})
    desk.script += [call(both, ("write_file", {"path": "new", "content": "x\n"})), say("Done.")]
    session.ask("More.")
    assert "│ -pt 20\n│ +pt 30\n" in typed(session, "/diff")

    desk.write("new", "the user's own work")
    assert "nothing was undone" in typed(session, "/undo") and b"30" in cuts.read_bytes()
    desk.write("new", "x\n")
    typed(session, "/undo")
    assert b"25" in cuts.read_bytes() and not (desk.work / "new").exists()
    typed(session, "/undo")
    assert cuts.read_bytes() == b"pt 20\r\neta 2\r\n"
    assert "nothing to undo" in typed(session, "/undo")
    assert "No file is changed" in typed(session, "/diff")
    desk.script.append(say("I see."))
    session.ask("Well?")
    assert f"Restored {cuts}" in desk.told()


@pytest.mark.parametrize("choice", ["1", "zmass"])
def test_resume(desk, sit, choice):
    desk.script += [say("It is 91.2."), say("Yes.")]
    earlier = sit(chat="zmass", agent="coder", model="amsc:other")
    earlier.ask("The Z mass?")
    session = sit(chat="now")
    assert "Error" in typed(session, "/resume zmass") and session.chat.name == "now"  # It is open.
    earlier.close()
    assert "The Z mass?" in typed(session, "/resume")
    assert "no chat 'zmas'" in typed(session, "/resume zmas")
    assert "It is 91.2." in typed(session, f"/resume {choice}")
    session.ask("Sure?")
    assert session.title.startswith("coder · amsc:other")
    assert desk.requests[-1]["messages"][-2]["content"] == "It is 91.2."


def test_a_diff_shows_no_key_that_the_file_holds(desk, sit):
    desk.write("setup.sh", f"export CBORG_API_KEY={KEY}\nmodule load root\n")
    session = sit(mode="yolo")
    desk.use(session, "edit_file", path="setup.sh", old="root", new="gcc")
    for shown in (session.screen.shown[0], typed(session, "/diff")):
        assert "CBORG_API_KEY=[key]" in shown and KEY not in shown


def test_a_command_that_was_allowed_in_one_folder_is_asked_about_in_another(desk, sit):
    desk.write("scratch/old", "")
    session = sit("p")
    covers = session.gate.allowances.covers
    for line in ("/allow git diff", "/allow ls", "!cd scratch"):
        typed(session, line)
    desk.use(session, "bash", command="rm -r *")
    assert covers("rm -r *") and covers("git diff")
    assert f"rm -r * (in {desk.work}/scratch)" in typed(session, "/allow")
    typed(session, "!cd ..")
    assert not covers("rm -r *")
    typed(session, "!cd ~")
    assert covers("ls") and not covers("git diff")


def test_undo_does_not_take_an_earlier_messages_edits_for_the_last_ones(desk, sit):
    session = sit(mode="yolo")
    desk.use(session, "write_file", path="first", content="x")
    desk.use(session, "bash", command="true")
    desk.use(session, "write_file", path="fit.py", content="x")
    desk.use(session, "bash", command="touch mistake")
    assert f"again takes back earlier edits, to {desk.work}/fit.py" in typed(session, "/undo")
    assert (desk.work / "fit.py").exists()
    assert f"Removed {desk.work}/fit.py" in typed(session, "/undo")
    assert f"Removed {desk.work}/first" in typed(session, "/undo")
