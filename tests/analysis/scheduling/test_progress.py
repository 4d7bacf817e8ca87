"""What a run shows: a live table in a terminal, and one line a step in a pipe."""

import errno
import io
import re
import threading
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console
from support.analyst import bash, submit, usual_calls
from support.model_server import Fault
from support.terminal import Terminal, until

from attobarn import files
from attobarn.analysis.controller import Controller
from attobarn.analysis.project import plain_run
from attobarn.analysis.scheduling.display import Display
from attobarn.analysis.scheduling.locks import controller_lock, step_lock
from attobarn.analysis.scheduling.status import status_of
from attobarn.analysis.scheduling.tracker import Tracker
from attobarn.analysis.scheduling.workflow_profile import find_profile
from attobarn.analysis.state import progress
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import PROGRESS, Analysis
from attobarn.analysis.state.phases import REVIEWERS
from attobarn.analysis.state.progress import working
from attobarn.analysis.state.progress.events import EVENTS, Count, Event, Reader
from attobarn.analysis.steps.launch import describe
from attobarn.cli.status import _described
from attobarn.cli.table import frame

TEXTS = ["", "two\nlines", '{"time":', "μ\u2028±" * 30]


@pytest.fixture
def analysis(tmp_path):
    write_config(tmp_path / "analysis.yaml", make_config({"name": "a", "type": "search"}))
    (tmp_path / "logs").mkdir()
    return Analysis(tmp_path)


@contextmanager
def terminal(user, *arguments, columns=80, folder=None, **variables):
    env = user.env | {"TERM": "xterm-256color", "COLUMNS": str(columns)} | variables
    screen = Terminal(["analysis", *arguments], folder or user.folder, env, 24, columns)
    try:
        yield screen
    finally:
        screen.child.close(force=True)


def drawn(tracker, width):
    console = Console(file=io.StringIO(), width=width)
    console.print(frame(tracker, width))
    return console.file.getvalue()


def test_a_terminal_shows_reviewers_side_by_side_then_ctrl_c_a_halt_and_a_resume(user, analyst):
    release = threading.Event()

    def held():
        release.wait(300)
        return [submit(findings=[])]

    analyst.script = {f"1-1-{role}": [[bash("true")], held] for role in REVIEWERS}
    escalate = submit(verdict="ESCALATE", rulings=[], summary="[bold]Ask\x1b[2J :smile:")
    analyst.script["1-1-arbiter"] = [[escalate]]
    arguments = user.start_arguments("--until", "1", *user.settings("panel: true"))
    with terminal(user, *arguments) as screen:
        screen.wait(lambda: len(re.findall(r"review +turn 1 of 20", screen.text)) == 3)
        screen.child.sendintr()
        assert screen.status() == 130
    release.set()
    assert screen.text.count("Strategy") == 1
    assert re.search(r"1  Strategy +■ stopped in round 1", screen.text)
    assert "Interrupted." in screen.text
    assert not screen.screen.cursor.hidden

    with terminal(user, "all", folder=user.root, columns=50, NO_COLOR="1") as screen:
        assert screen.status() == 2
    table, _, halt = screen.text.partition("[halted]")
    assert re.search(r"1  Strategy +✗ halted", table)
    assert f"model calls: {user.status()['model_calls']} " in table
    assert "[bold]Ask [2J :smile:" in halt.replace("\n", "")
    assert not re.search(rb"\x1b\[(\d;)?3\d", screen.raw)

    analyst.script = {}
    more = ("--guidance", "Go on.", "--until", "1")
    with terminal(user, "resume", "-n", "mean", *more, TERM="dumb") as screen:
        assert screen.status() == 0
    assert b"[phase 1] PASS in round 2" in screen.raw
    assert b"\x1b" not in screen.raw


def test_a_pipe_gets_one_line_a_step_and_the_log_one_a_turn(user, analyst):
    replies = [usual_calls("1-1-executor"), Fault(500)]
    analyst.script = {"1-1-executor": [[bash("true")], replies.pop]}
    said = user.run("--until", "1")
    places = re.findall(
        r"^\S+ \[(?:phase 1, round 1, )?(.*?)\] (?!warning|still running)", said, re.M
    )
    steps = ["data", "executor", "compute", "check", *REVIEWERS, "verdict", "phase 1"]
    assert sorted(places) == sorted([*steps, "executor"])
    assert "HTTP 500" in said
    assert "executor] ended with turn 2/50" in said
    assert "executor] turn 1/50" in user.attobarn("logs", "-n", "mean")
    assert "Job stats" in user.attobarn("all", "--dry-run", cwd=user.root)


def test_a_wait_for_space_is_told_though_no_log_can_be_written(analysis):
    lines, told = [], threading.Event()

    def write():
        if not told.is_set():
            raise OSError(errno.ENOSPC, "full")

    def step():
        with working(
            analysis, describe(analysis, "execute", "1", "1"), analysis.root / "logs/own.log"
        ):
            files.await_space(write)

    with controller_lock(analysis):
        profile = find_profile("local", analysis.root)
        controller = Controller(analysis, profile, Display(lines.append))
        (analysis.root / PROGRESS).symlink_to("/dev/full")
        (analysis.root / EVENTS).unlink()
        (analysis.root / EVENTS).symlink_to("nowhere/events")
        waiting = threading.Thread(target=step)
        waiting.start()
        until(lambda: controller._attend() or lines)
        told.set()
        waiting.join()
    assert [line.partition(" ")[2] for line in lines] == [f"[controller] {files.NO_SPACE}"]


def test_a_long_step_is_named_in_the_status_and_shows_life_in_the_log(analysis, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    words, log = ("compute", "phase1_strategy", "1"), analysis.root / PROGRESS
    step = describe(analysis, *words)
    with step_lock(analysis, "-".join(words)), working(analysis, step, analysis.root / "logs/own"):
        progress.doing("running the code")
        progress.doing("resampling")
        alive = r"\[phase 1, compute\] still running after \d+ s: resampling"
        until(lambda: log.exists() and re.search(alive, log.read_text()))
        said = _described(status_of(analysis))
        assert re.search(r"Running: compute of phase 1, for \d+ s \(resampling\)", said)
    assert status_of(analysis).steps == []


@pytest.mark.parametrize(("blind", "title"), [("none", "open view"), ("M > 1", "blinded view")])
def test_a_view_is_called_blinded_only_if_it_hides_something(analysis, blind, title):
    samples = {"data": {"kind": "data", "files": ["a.csv"], "blind": blind}}
    config = make_config({"name": "a", "type": "study", "samples": samples})
    assert describe(analysis.under(config), "view", "blinded").title == title


@pytest.mark.parametrize("width", [50, 80])
def test_jobs_on_files_share_a_bar_and_a_notice_lasts_until_its_step_goes_on(analysis, width):
    tracker = Tracker(analysis)
    first, second = (describe(analysis, "each_file", "3-1", batch) for batch in "01")
    author = describe(analysis, "execute", "phase1_strategy", "1")
    warning = Event(kind="warning", message="Mind this.")
    events = [
        Event(kind="count", step=first, count=Count(done=2, total=9, unit="files")),
        Event(kind="file", step=first),
        Event(kind="file", step=second),
        Event(kind="ended", step=first),
        Event(kind="notice", step=author, message="[red]retrying\x1b[2J"),
        warning,
    ]
    assert tracker.take(events) == [warning]
    shown = drawn(tracker, width)
    assert re.findall(r"each file.* (\d/\d) files", shown) == ["4/9"]
    assert "[red]retrying [2J" in shown
    turn = Event(kind="turn", step=author, count=Count(done=3, total=50, unit="turns"))
    tracker.take([turn, Event(kind="ended", step=second)])
    shown = drawn(tracker, width)
    assert re.search(r"execute +turn 3 of 50", shown)
    assert "retrying" not in shown
    assert "each file" not in shown


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(TEXTS), st.booleans())), st.integers(20, 90))
def test_whole_events_are_read_once_however_they_arrive(tmp_path_factory, messages, size):
    root = tmp_path_factory.mktemp("events")
    (root / "logs").mkdir()
    reader, whole, stream, read = Reader(root), [], b"", []
    for message, torn in messages:
        event = Event(kind="info", message=message)
        line = f"{event.model_dump_json()}\n".encode()
        stream += line[:size][:-2] if torn else line
        if not torn:
            whole.append(event)
    for start in range(0, len(stream), size):
        with (root / EVENTS).open("ab") as file:
            file.write(stream[start : start + size])
        read += reader.read()
    assert read == whole


@pytest.mark.parametrize(
    ("words", "plain"),
    [
        ("", True),
        ("--config example=higgs name=h --until phase2 -c 2", True),
        ("--config example=higgs -n", False),
        ("--profile profiles/slurm", False),
        ("--until nowhere", False),
        ("prepare", False),
    ],
)
def test_snakemake_speaks_for_itself_unless_it_is_only_asked_to_run(words, plain):
    assert (plain_run(words.split()) is not None) == plain
