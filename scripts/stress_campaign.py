"""Race processes for a campaign's keys under random SIGKILL and SIGSTOP, and audit what is left.

Each process' wall clock is wrong by up to a year. With --jobs they are whole job keepers, which
start real local jobs, and no key may run twice either. Exits with 1 if the audit finds a fault.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from attobarn.campaign.claims import Chains, Claims, Job, Stillness
from attobarn.campaign.config import Budget
from attobarn.campaign.folder import Campaign
from attobarn.campaign.keeper import Keeper, Refused
from attobarn.campaign.ledgers import all_slots
from attobarn.campaign.runs import OwnRun
from attobarn.campaign.tally import count
from attobarn.campaign.task import Task

YEAR = 365 * 86400
TASK = """
JOB_DESC, JOB_SCHEMA = "Leave a mark.", {"key": str}

def job_key(args):
    return args["key"]

def remote_fn(args, target):
    with open(target["marks"], "a") as marks:
        marks.write(args["key"] + "\\n")
    return args["key"]
"""

type Racer = Callable[[Campaign, list[str], random.Random], None]


def enter(campaign: Campaign, rng: random.Random) -> OwnRun:
    """Start a run in this process, with a wrong clock and a heartbeat."""
    true_time, error = time.time, rng.uniform(-YEAR, YEAR)
    time.time = lambda: true_time() + error
    run = OwnRun(campaign, "here", "none")

    def beat() -> None:
        while True:
            time.sleep(campaign.config.lease_seconds / 10)
            run.beat()

    threading.Thread(target=beat, daemon=True).start()
    return run


def race_for_claims(campaign: Campaign, keys: list[str], rng: random.Random) -> None:
    """All go through the keys in one order, so that they meet. Each notes the results it won."""
    run, still = enter(campaign, rng), Stillness()
    claims = Claims(campaign.site, run.meta.id)
    with (run.folder / "won").open("ab", buffering=0) as won:
        while keys:
            unsettled = []
            for key in keys:
                if (head := claims.head(key)) and head.kind == "result":
                    continue
                unsettled.append(key)
                if head and head.held:
                    silence = still.seconds(campaign.site / "runs" / head.run / "heartbeat")
                    lapsed = silence >= campaign.config.lease_seconds
                    slot = claims.take_over(head) if lapsed else None
                else:
                    job = Job(id=uuid.uuid4().hex, args={}, prediction="None.", run=run.meta.id)
                    slot = claims.claim(key, job)
                if slot and rng.random() < 0.05:
                    claims.advance(slot, rng.choice(["released", "failed"]))
                elif slot and claims.advance(slot, "result", value={"result": key}):
                    won.write(f"{key}\n".encode())
            keys = unsettled
            time.sleep(0.05)


def race_for_jobs(campaign: Campaign, keys: list[str], rng: random.Random) -> None:
    run, task = enter(campaign, rng), Task(campaign.root / "task.py")
    keeper = Keeper(campaign, task, run, Budget(), lambda slot: None, lambda text, alarming: None)
    chains = Chains(campaign.site)
    while keys := [key for key in keys if not (h := chains.head(key)) or h.kind != "result"]:
        keeper.tick()
        with suppress(Refused):
            keeper.submit({"key": rng.choice(keys[:16])}, prediction="None.", run=run.meta.id)
        time.sleep(0.05)


def torment(
    racer: Racer, campaign: Campaign, keys: list[str], given: argparse.Namespace
) -> Counter:
    """Kill and stall the racers until one has seen every result, and wait for the rest."""
    rng, sent, stalled = random.Random(given.seed), Counter(), {}

    def start() -> multiprocessing.Process:
        arguments = (campaign, keys, random.Random(rng.random()))
        process = multiprocessing.get_context("fork").Process(target=racer, args=arguments)
        process.start()
        return process

    racers = [start() for _ in range(given.processes)]
    try:
        while all(process.exitcode is None for process in racers):
            time.sleep(rng.expovariate(given.rate))
            for process in [each for each, until in stalled.items() if until < time.monotonic()]:
                os.kill(process.pid, signal.SIGCONT)
                del stalled[process]
            victim = racers[place := rng.randrange(len(racers))]
            if victim in stalled or victim.exitcode is not None:
                continue
            if rng.random() < 0.25:
                victim.kill()
                victim.join()
                racers[place] = start()
                sent["SIGKILL"] += 1
            elif len(stalled) < len(racers) // 2:
                os.kill(victim.pid, signal.SIGSTOP)
                stalled[victim] = time.monotonic() + rng.uniform(0, 3 * given.lease)
                sent["SIGSTOP"] += 1
        for process in stalled:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGCONT)
        for process in racers:
            process.join()
            sent["crashes"] += process.exitcode != 0
    finally:
        for process in racers:
            process.kill()
    return sent


def audit(campaign: Campaign, keys: list[str], *, jobs: bool) -> tuple[Counter, list[str]]:
    """The slot files, read as plain JSON, against the ledgers, the tally and the racers' notes."""
    slots = [json.loads(path.read_bytes()) for path in campaign.site.glob("keys/*/*")]
    results = [slot for slot in slots if slot["kind"] == "result"]
    lengths, once = Counter(slot["key"] for slot in slots), Counter(keys)
    winners = {(slot["key"], slot["run"]) for slot in results}
    listed = Counter((s.key, s.run) for s in all_slots(campaign.shared) if s.kind == "result")
    noted = Counter(
        (key, path.parent.name)
        for path in campaign.site.glob("runs/*/won")
        for key in path.read_text().split()
    )
    tally = count(campaign)
    holds = {
        "each key has one result": Counter(slot["key"] for slot in results) == once,
        "a result is its key's last slot": all(
            slot["number"] == lengths[slot["key"]] - 1 for slot in results
        ),
        "a result is its own key's": all(s["value"] == {"result": s["key"]} for s in results),
        "the ledgers list the same results": listed == Counter(winners),
        "only a result's writer was told that it won": noted <= Counter(winners),
        "the tally counts each once": tally.total("results") == len(keys) and not tally.held,
    }
    if jobs:
        holds["each key ran once"] = Counter((campaign.root / "marks").read_text().split()) == once
    return Counter(slot["kind"] for slot in slots), [name for name, ok in holds.items() if not ok]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=32)
    parser.add_argument("--keys", type=int, default=10_000)
    parser.add_argument("--jobs", action="store_true", help="run a real job for each key")
    parser.add_argument("--lease", type=float, default=1, help="in seconds")
    parser.add_argument("--rate", type=float, default=20, help="signals tried a second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dir", type=Path, help="a folder on the file system to be tried")
    given = parser.parse_args()
    keys = [f"key-{number}" for number in range(given.keys)]
    with tempfile.TemporaryDirectory(dir=given.dir) as name:
        root = Path(name).resolve()
        system = {"backend": "local", "max_concurrent": 8, "target": {"marks": f"{root}/marks"}}
        config = {"systems": {"here": system}, "lease_seconds": given.lease, "max_attempts": 100}
        (root / "config.json").write_text(json.dumps(config))
        (root / "task.py").write_text(TASK)
        campaign, began = Campaign.open(root), time.monotonic()
        sent = torment(race_for_jobs if given.jobs else race_for_claims, campaign, keys, given)
        seconds = time.monotonic() - began
        kinds, faults = audit(campaign, keys, jobs=given.jobs)
    faults += ["no process fails by itself"] if sent["crashes"] else []
    print(f"{given.processes} processes, {len(keys)} keys, {seconds:.0f} s")
    print(f"{sent['SIGKILL']} SIGKILLs, {sent['SIGSTOP']} SIGSTOPs")
    print("Slots:", ", ".join(f"{number} {kind}" for kind, number in sorted(kinds.items())))
    ran = ", and ran once" if given.jobs else ""
    print("\n".join(f"NOT TRUE: {f}" for f in faults) or f"Each key has exactly one result{ran}.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
