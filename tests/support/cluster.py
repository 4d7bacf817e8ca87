"""A real two-node Slurm, and a relay that serves its jobs, for tests and for the fault run."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from support.analyst import User
from support.waiting import wait_for

PROJECT = Path(__file__).resolve().parents[2]
SBATCH = PROJECT / "scripts/attobarn.sbatch"
# Prints what a shell needs to reach this Slurm, and keeps it up until its input closes.
HOLD = """
import json, os, sys
print(json.dumps({name: os.environ[name] for name in ("PATH", "SLURM_CONF")}), flush=True)
sys.stdin.read()
"""


@contextmanager
def own_slurm(*options):
    """Yield the variables that lead to a fresh Slurm. scripts/with-slurm explains the options."""
    command = [PROJECT / "scripts/with-slurm", *options, sys.executable, "-c", HOLD]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        if not (line := process.stdout.readline()):
            raise RuntimeError(process.stderr.read())
        yield json.loads(line)


@dataclass
class ClusterUser(User):
    """A user on the login node. Jobs have no network, so their model is behind a relay."""

    slurm: dict = field(default_factory=dict)

    @property
    def env(self):
        return super().env | self.slurm

    def start_arguments(self, *more):
        model = [] if "--model" in more else ["--model", "relay:spool"]
        return super().start_arguments(*model, *more)

    def serve(self):
        command = [sys.executable, "-m", "attobarn", "relay", "serve", "spool"]
        with (self.folder / "relay.log").open("a") as log:
            options = {"cwd": self.folder, "env": self.env, "stdout": log, "stderr": log}
            return subprocess.Popen([*command, "--model", "openai:test"], **options)

    @contextmanager
    def relay(self):
        with self.serve() as server:
            try:
                yield
            finally:
                server.kill()

    def profile(self, *changes):
        """A copy of the slurm profile, with some of its text replaced."""
        folder = self.folder / "my profile"
        shutil.copytree(PROJECT / "profiles/slurm", folder, dirs_exist_ok=True)
        text = (folder / "config.yaml").read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (folder / "config.yaml").write_text(text)
        return folder

    def sbatch(self, *arguments, options=()):
        return self.call("sbatch", "--parsable", *options, SBATCH, *arguments).strip()

    def queue(self, *options):
        return self.call("squeue", "--noheader", *options).splitlines()

    def await_end(self, job, seconds=600):
        """Wait for a controller's job, and return its log."""
        wait_for(lambda: not self.queue("--jobs", job), seconds)
        logs = (self.folder / f"attobarn-{job}.log", self.root / "logs/controller.log")
        text = next(log for log in logs if log.exists()).read_text()
        assert "Traceback" not in text, text
        return text
