"""`pixi run all` and a bare `snakemake`, ended in the middle of a step."""

import subprocess
import sys
import threading

from support.analyst import usual_calls
from support.waiting import wait_for

from attobarn.analysis.scheduling.locks import LOCKS, running_steps
from attobarn.analysis.state.folder import Analysis


def test_no_step_outlives_whatever_ran_it(user, analyst):
    asked, release = threading.Semaphore(0), threading.Event()

    def hang():
        asked.release()
        release.wait(600)
        return usual_calls("1-1-executor")

    def cancel(_):
        user.attobarn("cancel", "-n", "mean")

    analyst.script = {"1-1-executor": [hang]}
    user.run("--prepare")
    try:
        for command, end in (
            (["attobarn", "analysis", "all"], subprocess.Popen.kill),
            (["snakemake"], subprocess.Popen.kill),
            (["snakemake"], cancel),
        ):
            argv = [sys.executable, "-m", *command, "--until", "phase1"]
            with subprocess.Popen(argv, cwd=user.root, env=user.env) as process:
                try:
                    assert asked.acquire(timeout=200)
                    assert running_steps(Analysis(user.root))
                    end(process)
                    wait_for(lambda: not running_steps(Analysis(user.root)))
                finally:
                    process.kill()
    finally:
        release.set()
    user.snakemake("--until", "phase1")
    assert not list((user.root / LOCKS).iterdir())
    assert user.status()["phases"][0]["status"] == "pass"
