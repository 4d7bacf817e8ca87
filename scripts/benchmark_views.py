"""Time the view step against a plain uproot read, filter and write. See docs/data.md."""

import argparse
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from attobarn.analysis.blinding.views import build_view
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.sandbox import Mount, Sandbox
from attobarn.sandbox.images import build_image

SAMPLING_SECONDS = 0.05
COUNTER = """
def counter(name):
    return "n" + name.rpartition("_")[0]
"""
GENERATE = """
import sys, awkward as ak, numpy as np, uproot
events, files, jagged, nano, floats = map(int, sys.argv[1:])
rng, each, step = np.random.default_rng(1), events // files, 10_000 if nano else 100_000
def measured(size):  # NanoAOD keeps ten bits of a mantissa.
    return rng.normal(size=size).astype(np.float16).astype(np.float32)
for index in range(files):
    with uproot.recreate(f"raw/{index}.root") as file:
        for start in range(0, each, step):
            size = min(step, each - start)
            columns = {
                "run": np.full(size, 1 + index, np.int32),
                "event": np.arange(start, start + size) * 2654435761 % 2**32,
                "M": rng.uniform(70, 180, size).astype(np.float32),
            }
            counts = rng.poisson(3, size) if jagged else np.ones(size, int)
            for name in () if nano or floats else ("pt", "eta", "phi", "energy", "isolation"):
                values = rng.normal(size=counts.sum()).astype(np.float32)
                columns[name] = ak.unflatten(values, counts) if jagged else values
            if floats:
                values = rng.normal(size=size * floats).astype(np.float32)
                columns["hits"] = ak.unflatten(values, np.full(size, floats))
            for group in range(20 * nano):
                counts = rng.poisson(1.5, size)
                for member in range(25):
                    values = measured(counts.sum())
                    values = values if member < 18 else values.astype(np.int32)
                    columns[f"Object{group}_v{member}"] = ak.unflatten(values, counts)
                columns |= {f"Whole{group}_v{member}": measured(size) for member in range(10)}
                columns |= {f"HLT{group}_v{path}": rng.random(size) < 0.02 for path in range(40)}
            if not start:
                types = {name: ak.Array(values).type.content for name, values in columns.items()}
                file.mktree("Events", types, counter_name=counter)
            file["Events"].extend(columns)
"""
PEER = """
import os, sys, uproot
if int(sys.argv[1]):
    uproot.compression._DecompressZLIB.library = "deflate"
for name in os.listdir("raw"):
    with uproot.open(f"raw/{name}") as source, uproot.recreate(f"peer/{name}") as target:
        tree = None
        for chunk in source["Events"].iterate(step_size=int(sys.argv[2])):
            kept = chunk[~((chunk.M > 121) & (chunk.M < 130))]
            columns = {field: kept[field] for field in kept.fields}
            if tree is None:
                types = {field: values.type.content for field, values in columns.items()}
                tree = target.mktree("Events", types, counter_name=counter)
            tree.extend(columns)
"""
COMPARE = """
import os, numpy as np, uproot
for name in os.listdir("raw"):
    ours, theirs = (uproot.open(f"{f}/{name}:Events/event") for f in ("views/blinded/data", "peer"))
    assert np.array_equal(ours.array(library="np"), theirs.array(library="np")), name
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def run_script(sandbox: Sandbox, script: str, *arguments: int) -> None:
    command = " ".join(map(str, ("python -", *arguments)))
    outcome, output = sandbox.capture(command, stdin=script.encode(), timeout=3600)
    if outcome.status:
        raise SystemExit(output.decode())


def memory_below(process: int) -> float:
    """The MiB that a process and its descendants hold, each shared page counted once (PSS)."""
    total = 0.0
    with suppress(OSError, IndexError):
        folder = Path(f"/proc/{process}")
        for children in folder.glob("task/*/children"):
            total += sum(memory_below(int(child)) for child in children.read_text().split())
        total += int((folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
    return total


def measure(work: Callable[[], None]) -> Cost:
    """Run `work` in a fork, as the workflow runs a step."""

    def timed(pipe: Connection) -> None:
        start = time.perf_counter()
        with Path(os.devnull).open("w") as silence, redirect_stderr(silence):
            work()
        seconds = time.perf_counter() - start
        used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
        cpu = sum(usage.ru_utime + usage.ru_stime for usage in used)
        pipe.send(Cost(seconds, cpu, used[1].ru_maxrss / 1024))

    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=timed, args=(theirs,))
    process.start()
    theirs.close()
    peak = 0.0
    while not ours.poll(SAMPLING_SECONDS):
        peak = max(peak, memory_below(process.pid or 0))
    process.join()
    cost: Cost = ours.recv()
    # Sampling can miss a short peak, and the kernel knows that of the largest single process.
    return cost._replace(mebibytes=max(peak, cost.mebibytes))


def compare(root: Path, events: int, options: argparse.Namespace) -> None:
    for folder in ("raw", "peer"):
        (root / folder).mkdir()
    sample = {"kind": "data", "files": ["raw"], "blind": "121 < M < 130"}
    settings = {"name": "benchmark", "type": "search", "samples": {"data": sample}}
    write_config(root / CONFIG, make_config(settings))
    sandbox = Sandbox(build_image("tools"))
    sandbox = replace(sandbox, mounts=[Mount(root, sandbox.workdir, writable=True)])
    shape = int(options.jagged), int(options.nano), options.floats
    run_script(sandbox, COUNTER + GENERATE, events, options.files, *shape)
    step = 20_000 if options.nano else 500_000
    sides = (
        partial(build_view, Analysis(root), "blinded"),
        partial(run_script, sandbox, COUNTER + PEER, int(options.tuned_peer), step),
    )
    runs = [[measure(side) for side in sides] for _ in range(options.repeats)]
    run_script(sandbox, COMPARE)
    view, peer = (
        Cost(statistics.median(seconds), statistics.median(cpu), max(memory))
        for seconds, cpu, memory in (zip(*side, strict=True) for side in zip(*runs, strict=True))
    )
    cells = [f"{a:.1f} / {b:.1f} = {a / b:.2f}" for a, b in zip(view[:2], peer[:2], strict=True)]
    memory = f"{view.mebibytes:.0f} / {peer.mebibytes:.0f}"
    print(f"| {events:,} | {' | '.join(cells)} | {memory} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--files", type=int, default=1, help="split the events over this many")
    parser.add_argument("--jagged", action="store_true", help="make five branches lists")
    parser.add_argument("--nano", action="store_true", help="1,523 branches, shaped as NanoAOD's")
    parser.add_argument("--floats", type=int, default=0, help="one list of this many, for memory")
    parser.add_argument("--tuned-peer", action="store_true", help="give the peer libdeflate too")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    processes = process_count()
    print(f"View / peer; {processes} process(es), load average {os.getloadavg()[0]:.1f}\n")
    print("| Events | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|")
    for events in options.events:
        with tempfile.TemporaryDirectory(prefix="attobarn-benchmark-") as folder:
            compare(Path(folder), events, options)


if __name__ == "__main__":
    main()
