"""Where to cut in a search for invisible particles. All events are simulated, with toy shapes."""

from typing import Any

JOB_DESC = """Apply two cuts to simulated events, on all MPI ranks, and count what passes.
`met_min` is the least missing transverse momentum and `mt_min` the least transverse mass, both in
GeV and rounded to a multiple of 10. Returns the expected `signal` and `background` yields, the
number of simulated background events behind the latter, and the expected `significance`."""

JOB_SCHEMA = {"met_min": int, "mt_min": int}

# `attobarn campaign check` runs one job with these.
CHECK_ARGS = {"met_min": 100, "mt_min": 100}


def job_key(args: dict[str, Any]) -> str:
    return f"met{round(args['met_min'], -1)}_mt{round(args['mt_min'], -1)}"


def remote_fn(args: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
    # Only this function's source reaches the worker, so it holds all that it needs.
    import importlib.util
    import json
    import math
    import shutil
    import subprocess
    import sys

    program = """
import json, math, random, sys
met_min, mt_min, use_mpi = json.loads(sys.argv[1])
rank, size, gather = 0, 1, lambda counts: [counts]
if use_mpi:
    from mpi4py.MPI import COMM_WORLD as world
    rank, size, gather = world.rank, world.size, world.gather

def signal(rng):
    met = rng.gammavariate(7, 42)
    return met, (60 + 0.75 * met) * rng.betavariate(3, 1.6) * 1.3

def w_jets(rng):
    met = 40 + rng.expovariate(1 / 48)
    tail = rng.expovariate(1 / 32) if rng.random() < 0.06 else 0
    return met, 80 * math.sin(rng.uniform(0, math.pi / 2)) + rng.gauss(0, 11) + tail

def top(rng):
    met = 40 + rng.expovariate(1 / 58)
    return met, rng.gammavariate(3, 26 + 0.04 * met)

# Each block has its own seed, so the counts are the same for any number of ranks.
counts = [0, 0, 0]
for block in range(rank, 16, size):
    for index, process in enumerate((signal, w_jets, top)):
        rng = random.Random(3 * block + index)
        events = (process(rng) for _ in range(2500))
        counts[index] += sum(met > met_min and mt > mt_min for met, mt in events)
parts = gather(counts)
if rank == 0:
    print(json.dumps([[sum(column) for column in zip(*parts)], size]))
"""
    # With no MPI on the machine, one process does all the blocks, and `ranks` says so.
    use_mpi = bool(shutil.which("mpiexec") and importlib.util.find_spec("mpi4py"))
    launcher = ["mpiexec", "-n", str(target["nranks"])] if use_mpi else []
    cuts = [round(args["met_min"], -1), round(args["mt_min"], -1), use_mpi]
    command = [*launcher, sys.executable, "-c", program, json.dumps(cuts)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    (passed, w_jets, top), ranks = json.loads(printed)

    s, w_weight, top_weight = passed * 60 / 40000, 2.0, 0.25
    b = w_jets * w_weight + top * top_weight
    result = {"significance": 0.0, "signal": round(s, 2), "background": b}
    if w_jets + top >= 10:
        # The Asimov significance, with 20% and the simulation's own statistics as b's uncertainty.
        variance = (0.2 * b) ** 2 + w_jets * w_weight**2 + top * top_weight**2
        first = (s + b) * math.log((s + b) * (b + variance) / (b * b + (s + b) * variance))
        second = b * b / variance * math.log1p(variance * s / (b * (b + variance)))
        result["significance"] = round(math.sqrt(2 * max(first - second, 0)), 3)
    return {**result, "simulated_background": w_jets + top, "ranks": ranks}
