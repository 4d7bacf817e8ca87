"""Disturb trivial analyses on a real Slurm, and compare each with an undisturbed one.

    scripts/pixi run python scripts/fault_run.py [--faults 200]

Slurm has two nodes and enforces memory limits. In every job and in the relay the kernel answers
`flock` with errno 524. The model is the tests' scripted server, behind a relay. Run it as root:
each analysis lies on a small file system of its own, in this script's mount namespace.
"""

import argparse
import os
import random
import shutil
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
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "tests"))

import yaml  # noqa: E402
from pypdf import PdfReader  # noqa: E402
from support.analyst import Analyst, User, bash  # noqa: E402
from support.cluster import ClusterUser, own_slurm  # noqa: E402
from support.model_server import Fault, ModelServer  # noqa: E402

from attobarn.analysis.scheduling.locks import LOCKS  # noqa: E402
from attobarn.analysis.scheduling.status import status_of  # noqa: E402
from attobarn.analysis.state.folder import Analysis  # noqa: E402
from attobarn.analysis.state.phases import PHASES  # noqa: E402
from attobarn.errors import AttobarnError  # noqa: E402
from attobarn.hpc import slurm  # noqa: E402
from attobarn.locks import held_in, holder_of  # noqa: E402
from attobarn.sandbox import lockless  # noqa: E402
from attobarn.sandbox.images import build_image  # noqa: E402

# Agents take a moment, so that faults also fall between their turns.
SCRIPT = {
    f"{phase.id}-1-{role}": [[bash("sleep 1")]]
    for phase in PHASES
    for role in ("executor", "physics", "critical")
}
MEMORY_MB = 1200
# Every Python of the disturbed analyses begins with this. On a signal it takes too much memory,
# so a job that Slurm kills for that also shows that its `flock` failed.
SITE = f"""
import os, runpy, signal, time

def outgrow(*_):
    ballast = b"x" * (int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    time.sleep(600)

runpy.run_path({lockless.__file__!r})["answer_locks"](524)
signal.signal(signal.SIGRTMIN, outgrow)
"""
PAUSE_SECONDS = 0.3
# An analysis that makes no call and meets no fault for this long is given up.
STALL_SECONDS = 600
# The share of an analysis' model calls over which its faults are spread.
SPREAD = 0.9


class Process(NamedTuple):
    id: int
    job: str
    node: str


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
        self.name, self.analyst, self.down_until = folder.name, Analyst(SCRIPT), 0.0
        self.provider, self.stirred = threading.Lock(), time.monotonic()
        self.user = ClusterUser(
            folder, stack.enter_context(ModelServer(self.answer)).url, variables
        )
        self.profile = folder / "profile"
        self.profile.mkdir()
        settings = yaml.safe_load((PROJECT / "profiles/slurm/config.yaml").read_text())
        resources = {"runtime": 120, "mem_mb": f"{MEMORY_MB} * attempt"}
        settings |= {"default-resources": resources, "latency-wait": 5}
        del settings["set-resources"]
        (self.profile / "config.yaml").write_text(yaml.safe_dump(settings))
        self.disk = self.user.root.parent
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "disk", self.disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.disk])
        self.relay = self.user.serve()
        stack.callback(lambda: self.relay.kill())
        self.submissions, self.dealt, self.due, self.done = 0, 0, 0.0, False
        self.jobs: list[slurm.Job] = []
        # A job is hit once in each of its lives, or a fault could fall on one that is ending.
        self.hit: set[str] = set()
        self.nodes: set[str] = set()
        self.submit()

    def answer(self, body: dict) -> object:
        with self.provider:
            if time.monotonic() < self.down_until:
                return Fault(503)
            self.stirred = time.monotonic()
            return self.analyst(body)

    def submit(self) -> None:
        arguments = self.user.start_arguments("--approve-unblinding", "--profile", self.profile)
        self.controller = self.user.sbatch(*arguments)
        self.submissions += 1

    @property
    def starved(self) -> int:
        logs = (self.user.root / ".snakemake/slurm_logs").rglob("*.log")
        return sum(b"exceeded memory limit" in log.read_bytes() for log in logs)

    def look_after(self) -> None:
        self.jobs = slurm.live_jobs()
        self.hit &= {job.id for job in self.jobs if job.state == "RUNNING"}
        if not any(job.id == self.controller for job in self.jobs):
            begun = (self.user.root / "analysis.yaml").exists()
            if begun and status_of(Analysis(self.user.root)).state == "done":
                self.done = not any(job.folder == str(self.user.root) for job in self.jobs)
            else:
                self.submit()
        if self.relay.poll() is not None and not self.done:
            self.relay = self.user.serve()

    def target(self, rng: random.Random, *, controller: bool) -> Process | None:
        """A process that holds one of this analysis' locks, in a job that is not yet ending."""
        folder, found = self.user.root / LOCKS, []
        running = {job.id for job in self.jobs if job.state == "RUNNING"} - self.hit
        for name in sorted(held_in(folder)):
            if (name == "controller") == controller and (holder := holder_of(folder / name)):
                with suppress(OSError, StopIteration):
                    variables = Path(f"/proc/{holder.process}/environ").read_text().split("\0")
                    job = next(v[13:] for v in variables if v.startswith("SLURM_JOB_ID="))
                    if job in running and (job == self.controller) == controller:
                        found.append(Process(holder.process, job, holder.host))
        return rng.choice(found) if found else None


def on_process(
    *harms: signal.Signals | str, controller: bool
) -> Callable[[Victim, random.Random], bool]:
    """Each harm is a signal for the process, or a command in which {} stands for its job."""

    def strike(victim: Victim, rng: random.Random) -> bool:
        if not (process := victim.target(rng, controller=controller)):
            return False
        for harm in harms:
            if isinstance(harm, str):
                slurm.call(*harm.format(process.job).split())
            else:
                os.kill(process.id, harm)
        victim.hit.add(process.job)
        victim.nodes.add(process.node)
        return True

    return strike


def fill_disk(victim: Victim, rng: random.Random) -> bool:
    ballast = victim.disk / "ballast"
    if ballast.exists():
        return False
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**16))
    threading.Timer(rng.uniform(2, 6), ballast.unlink).start()
    return True


def outage(victim: Victim, rng: random.Random) -> bool:
    if time.monotonic() < victim.down_until:
        return False
    victim.down_until = time.monotonic() + rng.uniform(3, 8)
    return True


def restart_relay(victim: Victim, rng: random.Random) -> bool:
    """Between the provider's replies. One on its way to a killed relay is lost, whatever we do."""
    with victim.provider:
        stored = (victim.user.folder / "relay.log").read_text().count(": answered")
        if stored < len(victim.analyst.asked):
            return False
        victim.relay.kill()
        victim.relay.wait()
        # For a request that it had already sent.
        victim.down_until = max(victim.down_until, time.monotonic() + 1)
    victim.relay = victim.user.serve()
    return True


END_SOON = "scontrol update JobId={} EndTime=now+2"
FAULTS = {
    "kill -9 of a step": on_process(signal.SIGKILL, controller=False),
    "kill -9 of the controller": on_process(signal.SIGKILL, controller=True),
    "scancel of a step": on_process("scancel {}", controller=False),
    "scancel of the controller": on_process("scancel {}", controller=True),
    "requeue of a step": on_process("scontrol requeue {}", controller=False),
    "requeue of the controller": on_process("scontrol requeue {}", controller=True),
    # The step is frozen, or it would be done before Slurm looks.
    "time limit of a step": on_process(END_SOON, signal.SIGSTOP, controller=False),
    "time limit of the controller": on_process(END_SOON, controller=True),
    "a step out of memory": on_process(signal.SIGRTMIN, controller=False),
    "full disk": fill_disk,
    "provider outage": outage,
    "kill -9 of the relay": restart_relay,
}


def deal(victim: Victim, deck: list[str], rng: random.Random) -> str | None:
    """Take from the deck the first fault that finds something to hit."""
    for fault in dict.fromkeys(deck):
        with suppress(ProcessLookupError, FileNotFoundError, slurm.SlurmError):
            if FAULTS[fault](victim, rng):
                deck.remove(fault)
                victim.dealt += 1
                victim.stirred = time.monotonic()
                victim.due = time.monotonic() + rng.uniform(0.3, 2)
                return fault
    return None


def is_sound(victim: Victim, expected: dict[str, object], calls: Counter) -> bool:
    found, asked = outcome(victim.user.root), Counter(victim.analyst.asked)
    differing = [name for name in expected | found if expected.get(name) != found.get(name)]
    extra, missing = asked - calls, calls - asked
    print(
        f"RESULT {victim.name}: {victim.dealt} faults, on {sorted(victim.nodes)}; "
        f"submitted {victim.submissions} times; "
        f"Slurm killed {victim.starved} jobs for their memory; "
        f"{len(differing)} of {len(expected)} files differ {differing[:5]}; "
        f"{extra.total()} of {asked.total()} calls were repeated or extra {list(extra)}, "
        f"and {missing.total()} are missing",
        flush=True,
    )
    return bool(expected) and not (differing or extra or missing)


def disturb(
    victims: list[Victim],
    new: Callable[[], Victim],
    expected: dict[str, object],
    calls: Counter,
    arguments: argparse.Namespace,
) -> bool:
    """Deal the faults, with more analyses if these end too soon, and say if all were sound."""
    rng, began = random.Random(arguments.seed), time.monotonic()
    deck = [list(FAULTS)[number % len(FAULTS)] for number in range(arguments.faults)]
    rng.shuffle(deck)
    verdicts: list[bool] = []
    share, is_full = arguments.faults / arguments.analyses, arguments.faults >= len(FAULTS)
    while time.monotonic() < began + 60 * arguments.minutes:
        live = [victim for victim in victims if not victim.done]
        if len(victims) < arguments.analyses or (deck and not live and all(verdicts)):
            victims.append(new())
        elif not live:
            break
        for victim in live:
            try:
                victim.look_after()
            except (AttobarnError, OSError) as error:  # A user would try again too.
                print(f"{victim.name} could not be looked at: {error}", flush=True)
            course = len(set(victim.analyst.asked)) / calls.total() / SPREAD
            is_owed = victim.dealt < share * course or course >= 1
            is_owed = is_owed or len(victims) > arguments.analyses
            if victim.done:
                verdicts.append(is_sound(victim, expected, calls))
            elif time.monotonic() > victim.stirred + STALL_SECONDS:
                print(f"RESULT {victim.name}: stalled after {victim.dealt} faults", flush=True)
                victim.done = True
                verdicts.append(False)
            elif is_owed and time.monotonic() > victim.due and (fault := deal(victim, deck, rng)):
                print(
                    f"{time.monotonic() - began:5.0f} s, fault {arguments.faults - len(deck)}: "
                    f"{fault}; {victim.name} has made {len(victim.analyst.asked)} of "
                    f"{calls.total()} calls",
                    flush=True,
                )
        time.sleep(PAUSE_SECONDS)
    nodes = {node for victim in victims for node in victim.nodes}
    starved = sum(victim.starved for victim in victims)
    is_covered = not is_full or (len(nodes) > 1 and starved > 0)
    has_passed = not deck and is_covered and verdicts == [True] * len(victims)
    print(
        f"{'PASSED' if has_passed else 'FAILED'}: {arguments.faults - len(deck)} faults in "
        f"{time.monotonic() - began:.0f} s, on {len(nodes)} nodes; Slurm killed {starved} jobs "
        f"for their memory; {sum(verdicts)} of {len(victims)} analyses ended and were sound",
        flush=True,
    )
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--analyses", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=120, help="Give up after this long.")
    parser.add_argument("--keep", type=Path, help="Copy the analyses here if the run fails.")
    arguments = parser.parse_args()
    os.unshare(os.CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    for name in ("tools", "analysis"):
        build_image(name)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faults-")))
        calm = Analyst(SCRIPT)
        with ModelServer(calm) as server:
            reference = User(scratch / "undisturbed", server.url)
            reference.run("--approve-unblinding")
        expected, calls = outcome(reference.root), Counter(calm.asked)
        variables = stack.enter_context(own_slurm())
        os.environ.update(variables)
        (scratch / "sitecustomize.py").write_text(SITE)
        path = filter(None, [str(scratch), os.environ.get("PYTHONPATH")])
        variables["PYTHONPATH"] = os.pathsep.join(path)

        victims: list[Victim] = []
        has_passed = False

        def new() -> Victim:
            return Victim(scratch / f"analysis {len(victims) + 1}", variables, stack)

        try:
            has_passed = disturb(victims, new, expected, calls, arguments)
        finally:
            if arguments.keep and not has_passed:
                with suppress(shutil.Error):  # Some files go away meanwhile.
                    shutil.copytree(scratch, arguments.keep, symlinks=True, dirs_exist_ok=True)
    sys.exit(not has_passed)


if __name__ == "__main__":
    main()
