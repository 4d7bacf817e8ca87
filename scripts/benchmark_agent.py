"""Time attobarn beside hepagent 0.4.0, by turns, against an instant scripted server on loopback.

hepagent's `run` never exits by itself, so it is timed to the answer on its screen. attobarn's is
timed in the same way, and also in a script, to its exit.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pexpect

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "tests"))

from support.analyst import Analyst, User  # noqa: E402
from support.model_server import KEY, ModelServer, call, say  # noqa: E402

from attobarn.analysis.state.phases import PHASES  # noqa: E402

ANSWER = "Finished42"
RUN = ["run", "--agent", "scientist", "--yolo", "--model", "cborg:test", "Multiply"]
THEIR_BASH = "execute_bash_command_with_confirmation"

type Times = tuple[float, float]  # wall and CPU seconds


def respond(body: dict) -> dict:
    last, command = body["messages"][-1], "echo $((6 * 7))"
    if last["role"] == "tool":
        return say(ANSWER if "42" in json.dumps(last["content"]) else "The command did not run.")
    if THEIR_BASH in json.dumps(body["tools"]):
        return call((THEIR_BASH, {"cmd": command, "cwd": ".", "thought": "Multiply."}))
    return call(("bash", {"command": command}))


def to_exit(command: list[str], expected: str, **where: object) -> Times:
    start = time.perf_counter()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, **where) as child:
        printed = child.stdout.read().decode()
        _, status, used = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status or expected not in printed:
        sys.exit(f"{command} printed:\n{printed}")
    return seconds, used.ru_utime + used.ru_stime


def to_answer(command: list[str], expected: str, **where: object) -> Times:
    """hepagent's screen now and then never shows the answer. Such a try is named, and not timed."""
    for _ in range(3):
        start = time.perf_counter()
        with pexpect.spawn(command[0], command[1:], dimensions=(40, 120), **where) as child:
            if child.expect_exact([expected, pexpect.TIMEOUT], timeout=30):
                print(f"{Path(command[0]).name} showed no answer in 30 s.")
                continue
            seconds = time.perf_counter() - start
            ticks = Path(f"/proc/{child.pid}/stat").read_text().rpartition(") ")[2].split()[11:15]
        return seconds, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    sys.exit("That was the third try.")


def finished_analyses(work: Path, ours: Path | None) -> None:
    """Each program gets one called `mean` with seven passed phases, in the same folder."""
    if ours:
        shutil.copytree(ours, work / "analyses/mean", symlinks=True)
    else:
        with ModelServer(Analyst()) as server:
            User(work, server.url).run("--approve-unblinding")
    state = {"analysis_root": str(work / "analyses/mean"), "analysis_name": "mean"}
    state |= {"analysis_type": "measurement", "current_phase": 5, "current_subphase": "5"}
    state |= {"completed_phases": [phase.id for phase in PHASES]}
    (work / "analyses/mean/.orchestration_state.json").write_text(json.dumps(state))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hepagent", type=Path)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--analysis", type=Path, help="a finished one, in place of a scripted one")
    given = parser.parse_args()
    programs = [str(given.hepagent.absolute()), str(Path(sys.executable).with_name("attobarn"))]
    status = ["jfc", "status", "-n", "mean"]
    cases = [
        ("--help", ["--help"], "list-platforms", to_exit, to_exit),
        ("list-platforms", ["list-platforms"], "cborg", to_exit, to_exit),
        ("analysis status", status, "PASS", to_exit, to_exit),
        ("run, in a script", RUN, ANSWER, to_answer, to_exit),
        ("run, in the TUI", RUN, ANSWER, to_answer, to_answer),
    ]
    with tempfile.TemporaryDirectory() as scratch, ModelServer(respond) as server:
        work, config = Path(scratch, "work"), Path(scratch, "home/.hepagent/config")
        finished_analyses(work, given.analysis)
        config.mkdir(parents=True)
        (config / "providers.toml").write_text(f"[providers.cborg]\nbase_url = '{server.url}'\n")
        env = {"PATH": os.environ["PATH"], "HOME": f"{scratch}/home", "CBORG_API_KEY": KEY}
        env |= {"TERM": "xterm-256color", "LANG": "C.UTF-8", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENAI_BASE_URL": server.url}
        print(f"Medians of {given.repeats}, as hepagent / attobarn in seconds = ratio")
        for title, words, expected, *timers in cases:
            rounds = [
                [
                    timer([program, *words], expected, cwd=work, env=env)
                    for timer, program in zip(timers, programs, strict=True)
                ]
                for _ in range(given.repeats + 1)
            ][1:]  # The first fills the caches.
            line = f"{title:<20}"
            for kind, clock in enumerate(("wall", "CPU")):
                theirs, ours = (statistics.median(r[n][kind] for r in rounds) for n in (0, 1))
                line += f"   {clock} {theirs:5.2f} / {ours:5.3f} = {theirs / ours:4.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
