"""A campaign's folder, as a user drives it and as tests fill it."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

from click.testing import CliRunner
from support.waiting import wait_for

from attobarn.campaign.claims import Claims, Job
from attobarn.campaign.config import Budget
from attobarn.campaign.folder import EXAMPLE, SKELETON, Campaign, create
from attobarn.campaign.keeper import Keeper
from attobarn.campaign.runs import OwnRun
from attobarn.campaign.task import Task
from attobarn.cli.campaign import campaign as commands

# A job waits until the file `hold` is gone, and leaves a line in `ran` each time that it runs.
TASK = """
JOB_DESC = "Square a number."
JOB_SCHEMA = {"x": int}

def job_key(args):
    return f"x={args['x']}"

def remote_fn(args, target):
    import os, pathlib, time
    folder = pathlib.Path(target["folder"])
    with (folder / "ran").open("a") as ran:
        print(args["x"], file=ran)
    while (folder / "hold").exists():
        time.sleep(0.02)
    print("working on", args["x"])
    if args["x"] < 0:
        return {"error": "negative"}
    return {"square": args["x"] ** 2, "secrets": sorted(n for n in os.environ if "SLACK_" in n)}
"""
WRITE_UP = {
    "observation": "Seen.",
    "conclusion": "It held.",
    "hypothesis": "More.",
    "logbook": "Log.",
}


def submit(x, **more):
    return "submit_job", {"args": {"x": x}, "prediction": f"About {x * x}.", **more}


def end(**more):
    return "end_cycle", WRITE_UP | more


def job(run="a", **fields):
    return Job(**{"id": os.urandom(8).hex(), "args": {}, "prediction": "p", "run": run} | fields)


class Hand(Keeper):
    """A run with no agent and no threads: it beats and ticks only when a test says so."""

    def __init__(self, campaign, system):
        self.news, run = [], OwnRun(campaign, system, "none")
        task = Task(campaign.root / "task.py")
        super().__init__(campaign, task, run, Budget(), id, lambda text, _: self.news.append(text))

    def start(self, x):
        return self.submit({"x": x}, prediction="p", run=self.run.meta.id)

    def until(self, condition):
        wait_for(lambda: self.run.beat() or self.tick() or condition())

    def collect(self):
        self.until(lambda: not self.in_flight() and not self.busy)

    def die(self):
        """As if its process were gone from this machine."""
        self.run.update(pid=2**31 - 1)


class Lab(ExitStack):
    """On exit it ends the agents that it started, and lets their jobs finish."""

    def __init__(self, folder, *, example=False):
        super().__init__()
        self.root, self.env = folder / "it's a campaign", {}
        create(self.root, EXAMPLE if example else SKELETON)
        if not example:
            (self.root / "task.py").write_text(TASK)
            self.configure(objective={"field": "square", "goal": "max"}, budget={}, wake="all")
            self.configure(systems={"here": self.system()}, poll_seconds=0.05)
        self.callback(self.release)

    def system(self, **fields):
        return {
            "backend": "local",
            "max_concurrent": 3,
            "target": {"folder": str(self.root)},
        } | fields

    def configure(self, **settings):
        path = self.root / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    @property
    def campaign(self):
        return Campaign.open(self.root)

    def hold(self):
        (self.root / "hold").touch()

    def release(self):
        (self.root / "hold").unlink(missing_ok=True)

    def ran(self):
        path = self.root / "ran"
        return sorted(map(int, path.read_text().split())) if path.exists() else []

    def do(self, command, *arguments):
        """Run a command in this process, and return what it printed."""
        argv = [command, "--dir", str(self.root), *map(str, arguments)]
        return CliRunner().invoke(commands, argv, env=self.env, catch_exceptions=False).output

    def json(self, *arguments):
        return json.loads(self.do(*arguments, "--json"))

    def start(self, *arguments):
        """An agent in a process of its own; `.said()` is what it has printed."""
        log = self.root / f"agent-{time.monotonic_ns()}.log"
        with log.open("w") as stream:
            command = [sys.executable, "-m", "attobarn", "campaign", "run", *arguments]
            options = {"cwd": self.root, "env": os.environ | self.env}
            process = subprocess.Popen(command, stdout=stream, stderr=stream, **options)
        self.enter_context(process)
        self.callback(process.kill)
        process.said = log.read_text
        return process

    def script(self, *cycles):
        """A made-up `replay:` model, which makes each cycle's calls in one reply."""
        folder = self.root / f"script-{time.monotonic_ns()}"
        folder.mkdir()
        (folder / "recording.json").write_text('{"written_by": "a test", "date": "none"}')
        for number, calls in enumerate(cycles, 1):
            made = [
                {"id": f"c{n}", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for n, (name, arguments) in enumerate(calls)
            ]
            (folder / f"cycle-{number}.jsonl").write_text(json.dumps({"tool_calls": made}))
        return "--model", f"replay:{folder}"

    def heard(self, cycle, run="*"):
        """The prompt of a cycle, and then the answer to each of its calls."""
        (path,) = self.campaign.shared.glob(f"sites/*/runs/{run}/talk/cycle-{cycle}.jsonl")
        events = map(json.loads, path.read_text().splitlines())
        return [e.get("task") or e["text"] for e in events if e["kind"] in ("start", "result")]

    def fill(self, values, run="a", site="main"):
        """Record a result for each key, as a run would."""
        claims = Claims(self.campaign.shared / "sites" / site, run)
        for key, (args, value) in values.items():
            claims.advance(claims.claim(key, job(run, args=args)), "result", value=value)

    def keeper(self, system="here"):
        return Hand(self.campaign, system)

    def results(self):
        return {row["key"]: row["result"] for row in self.json("results")}
