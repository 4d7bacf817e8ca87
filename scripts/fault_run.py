"""Disturb trivial analyses on a real Slurm, and compare each with an undisturbed one.

    unshare --mount scripts/pixi run python scripts/fault_run.py

Run it as root: each analysis lies on a small file system of its own, which can be filled. The model
is the tests' scripted server, behind a relay. It takes under half an hour.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "tests"))

from pypdf import PdfReader  # noqa: E402
from support.analyst import Analyst, User, bash  # noqa: E402
from support.cluster import SBATCH, ClusterUser, one_node_slurm  # noqa: E402
from support.model_server import Fault, ModelServer  # noqa: E402

from attobarn.analysis.scheduling.status import status_of  # noqa: E402
from attobarn.analysis.state.folder import Analysis  # noqa: E402
from attobarn.analysis.state.phases import PHASES  # noqa: E402
from attobarn.hpc import slurm  # noqa: E402
from attobarn.sandbox.images import build_image  # noqa: E402

# Agents take a moment, so that faults also fall between their turns.
SCRIPT = {
    f"{phase.id}-1-{role}": [[bash("sleep 2")]]
    for phase in PHASES
    for role in ("executor", "physics", "critical")
}


def outcome(root: Path) -> dict[str, object]:
    """Every published file that holds no date, and the pages of each PDF."""
    files = [
        path for pattern in ("phase*/outputs/**/*", "results/**/*") for path in root.glob(pattern)
    ]
    return {
        str(path.relative_to(root)): len(PdfReader(path).pages)
        if path.suffix == ".pdf"
        else path.read_bytes().partition(b"<!-- appendices -->")[0]
        for path in files
        if path.is_file() and not path.name.startswith(".")
    }


class Victim:
    """One analysis with its own disk, provider and relay, and a user who resubmits it."""

    def __init__(self, folder: Path, variables: dict[str, str], stack: ExitStack) -> None:
        self.analyst, self.down_until = Analyst(SCRIPT), 0.0
        self.user = ClusterUser(
            folder, stack.enter_context(ModelServer(self.answer)).url, variables
        )
        self.disk = self.user.root.parent
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "disk", self.disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.disk])
        self.relay = self.user.serve()
        stack.callback(lambda: self.relay.kill())
        self.submissions, self.done = 0, False
        self.submit()

    def answer(self, body: dict) -> object:
        return Fault(503) if time.monotonic() < self.down_until else self.analyst(body)

    def submit(self) -> None:
        arguments = self.user.start_arguments("--approve-unblinding")
        self.controller = self.user.call("sbatch", "--parsable", SBATCH, *arguments).strip()
        self.submissions += 1

    def look_after(self) -> None:
        if not any(job.id == self.controller for job in slurm.live_jobs()):
            begun = (self.user.root / "analysis.yaml").exists()
            self.done = begun and status_of(Analysis(self.user.root)).state == "done"
            if not self.done:
                self.submit()

    def running(self, *, controller: bool) -> list[str]:
        return [
            job.id
            for job in slurm.live_jobs()
            if job.state == "RUNNING"
            and (job.id == self.controller if controller else job.folder == str(self.user.root))
        ]

    def holders(self, *, controller: bool) -> list[int]:
        """The processes that hold this analysis' locks."""
        locks = (self.user.root / "logs/locks").glob("*")
        files = [path.stat() for path in locks if (path.name == "controller") == controller]
        ids = {f"{os.major(f.st_dev):02x}:{os.minor(f.st_dev):02x}:{f.st_ino}" for f in files}
        held = re.findall(r": FLOCK\s+\w+\s+WRITE (\d+) (\S+)", Path("/proc/locks").read_text())
        return [int(process) for process, file in held if file in ids]


def on_job(command: str, *, controller: bool) -> Callable[[Victim, random.Random], bool]:
    def strike(victim: Victim, rng: random.Random) -> bool:
        jobs = victim.running(controller=controller)
        return bool(jobs) and slurm.call(*command.format(rng.choice(jobs)).split()) is not None

    return strike


def kill(*, controller: bool) -> Callable[[Victim, random.Random], bool]:
    def strike(victim: Victim, rng: random.Random) -> bool:
        if processes := victim.holders(controller=controller):
            os.kill(rng.choice(processes), signal.SIGKILL)
        return bool(processes)

    return strike


def run_out_of_time(victim: Victim, rng: random.Random) -> bool:
    """Freeze a step, and give its job a minute."""
    if (jobs := victim.running(controller=False)) and (steps := victim.holders(controller=False)):
        slurm.call("scontrol", "update", f"JobId={jobs[0]}", "TimeLimit=1")
        if f"SLURM_JOB_ID={jobs[0]}\0" in Path(f"/proc/{steps[0]}/environ").read_text():
            os.kill(steps[0], signal.SIGSTOP)
            return True
    return False


def fill_disk(victim: Victim, rng: random.Random) -> bool:
    ballast = victim.disk / "ballast"
    if ballast.exists():
        return False
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**16))
    threading.Timer(rng.uniform(3, 15), ballast.unlink).start()
    return True


def outage(victim: Victim, rng: random.Random) -> bool:
    victim.down_until = time.monotonic() + rng.uniform(10, 25)
    return True


def restart_relay(victim: Victim, rng: random.Random) -> bool:
    victim.relay.kill()
    victim.relay.wait()
    victim.relay = victim.user.serve()
    return True


FAULTS = {
    "kill -9 of a step": kill(controller=False),
    "kill -9 of the controller": kill(controller=True),
    "scancel of a step": on_job("scancel {}", controller=False),
    "scancel of the controller": on_job("scancel {}", controller=True),
    "requeue of a step": on_job("scontrol requeue {}", controller=False),
    "requeue of the controller": on_job("scontrol requeue {}", controller=True),
    "time limit of a step": run_out_of_time,
    "time limit of the controller": on_job("scontrol update JobId={} TimeLimit=1", controller=True),
    "full disk": fill_disk,
    "provider outage": outage,
    "kill -9 of the relay": restart_relay,
}


def disturb(new: Callable[[], Victim], count: int, at_once: int, seed: int) -> list[Victim]:
    """Deal `count` faults. One that finds nothing to hit is tried again until it does."""
    rng, victims = random.Random(seed), []
    deck = [list(FAULTS)[number % len(FAULTS)] for number in range(count)]
    rng.shuffle(deck)
    due = time.monotonic() + 10
    while deck or not all(victim.done for victim in victims):
        live = [victim for victim in victims if not victim.done]
        if deck and (len(victims) < at_once or not live):
            victims.append(new())
        for victim in live:
            victim.look_after()
        if deck and live and time.monotonic() > due:
            victim = rng.choice(live)
            with suppress(ProcessLookupError, FileNotFoundError, slurm.SlurmError):
                if FAULTS[deck[-1]](victim, rng):
                    print(time.strftime("%X"), victim.user.folder.name, deck.pop(), flush=True)
                    due = time.monotonic() + rng.uniform(2, 20)
        time.sleep(0.5)
    return victims


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--faults", type=int, default=55)
    parser.add_argument("--analyses", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in ("tools", "analysis"):
        build_image(name)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faults-")))
        calm = Analyst(SCRIPT)
        with ModelServer(calm) as server:
            reference = User(scratch / "undisturbed", server.url)
            reference.run("--approve-unblinding")
        expected = outcome(reference.root)
        variables = stack.enter_context(one_node_slurm())
        os.environ.update(variables)

        def new() -> Victim:
            return Victim(scratch / f"analysis {len(list(scratch.iterdir()))}", variables, stack)

        failed = False
        for victim in disturb(new, arguments.faults, arguments.analyses, arguments.seed):
            found, asked = outcome(victim.user.root), Counter(victim.analyst.asked)
            differing = [name for name in expected | found if expected.get(name) != found.get(name)]
            extra = asked - Counter(calm.asked)
            print(
                f"{victim.user.folder.name}: submitted {victim.submissions} times; "
                f"{len(differing)} of {len(expected)} files differ {differing[:5]}; "
                f"{extra.total()} of {asked.total()} calls were repeated or extra {list(extra)}"
            )
            failed = failed or bool(differing or extra)
    sys.exit(failed)


if __name__ == "__main__":
    main()
