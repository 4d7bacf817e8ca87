"""Time the file-by-file path beside coffea's own executor, and an analysis at ten times the files.

The events are simulated. Both sides run the same function on the same slices of the same files, in
the same image, on the same cores. Snakemake and the queue are in the second figure only.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import awkward as ak
import numpy as np
import size_run
import uproot
from support import many

from attobarn.analysis.blinding.views import build_view
from attobarn.analysis.execution.file_by_file import Parts, job_cores
from attobarn.analysis.state.config import make_config, write_config
from attobarn.analysis.state.folder import CONFIG, Analysis
from attobarn.files import write_atomic
from attobarn.sandbox import ROOT, Mount, Sandbox
from attobarn.sandbox.images import build_image

MOST_OF_PEER, MOST_AT_TENFOLD = 1.2, 11
STEP = 100_000
PHYSICS = """
import awkward as ak, numpy as np

def fill(events):
    '''The mass of each pair of jets, under several shifts of their energy.'''
    counts = np.zeros(50, int)
    for shift in np.linspace(0.9, 1.1, {shifts}):
        jets = events.Jet[events.Jet.pt * shift > 30]
        one, two = ak.unzip(ak.combinations(jets, 2))
        counts += np.histogram(ak.to_numpy(ak.flatten((one + two).mass)) * shift, 50, (0, 500))[0]
    return counts
"""
EACH = f"""
import warnings, barn, uproot, numpy as np, physics
from coffea.nanoevents import NanoEventsFactory
warnings.simplefilter("ignore")
(path,) = barn.files(barn.sample)

def work(start, stop):
    tree = {{str(path): "Events"}}
    factory = NanoEventsFactory.from_root(tree, entry_start=start, entry_stop=stop)
    return physics.fill(factory.events())

entries = uproot.open(path)["Events"].num_entries
np.save(barn.output / "counts", sum(barn.spread(work, entries, {STEP})))
"""
MERGE = """
import barn, numpy as np
counts = sum(np.load(part / "counts.npy") for part in barn.parts("mc"))
(barn.output / "counts.json").write_text(str(counts.tolist()))
"""
PEER = f"""
import glob, sys, warnings, physics
from coffea import processor
from coffea.nanoevents import NanoAODSchema
warnings.simplefilter("ignore")

class Fill(processor.ProcessorABC):
    def process(self, events):
        return {{"counts": physics.fill(events)}}

    def postprocess(self, sums):
        return sums

if __name__ == "__main__":
    executor = processor.FuturesExecutor(workers=int(sys.argv[1]), status=False)
    runner = processor.Runner(executor, chunksize={STEP}, schema=NanoAODSchema)
    files = {{"mc": {{"files": sorted(glob.glob("/job/in/*")), "treename": "Events"}}}}
    print("\\n", runner(files, processor_instance=Fill())["counts"].tolist())
"""
PROBE = """
import sys, time, warnings, physics
from coffea.nanoevents import NanoEventsFactory
warnings.simplefilter("ignore")
for _ in range(2):
    began = time.process_time()
    factory = NanoEventsFactory.from_root({"/job/in/0.root": "Events"}, entry_stop=100_000)
    physics.fill(factory.events())
print("\\n", time.process_time() - began)
"""


def _write_nano(path: Path, events: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    counts = random.poisson(4, events)
    size = counts.sum()
    flat = {"pt": 20 + random.exponential(30, size), "mass": random.uniform(2, 20, size)}
    flat |= {"eta": random.normal(0, 1.5, size), "phi": random.uniform(-np.pi, np.pi, size)}
    jets = ak.unflatten(ak.zip({k: v.astype(np.float32) for k, v in flat.items()}), counts)
    ones = np.ones(events, np.uint32)
    columns = {"run": ones, "luminosityBlock": ones, "event": seed * events + np.arange(events)}
    with uproot.recreate(path) as file:
        file.mktree("Events", {k: v.dtype for k, v in columns.items()} | {"Jet": jets.type.content})
        file["Events"].extend(columns | {"Jet": jets})


def beside_coffea(folder: Path, options: argparse.Namespace) -> bool:
    cores, code = job_cores(), folder / "code"
    (folder / "in").mkdir()
    for number in range(options.files):
        _write_nano(folder / f"in/{number}.root", options.slices * STEP, number)
    scripts = {"each/run.sh": "python code/each/each.py", "each/each.py": EACH}
    scripts |= {"merge/run.sh": "python code/merge/merge.py", "merge/merge.py": MERGE}
    for name, text in (scripts | {"each/physics.py": PHYSICS.format(shifts=4)}).items():
        write_atomic(code / name, text)
    mounts = [Mount(folder / "in", f"{ROOT}/in"), Mount(code / "each", f"{ROOT}/lib")]
    sandbox = Sandbox(build_image("analysis"), mounts, {"PYTHONPATH": f"{ROOT}/lib"})

    def last_line(script: str) -> object:
        command = f"cat >run.py; python run.py {cores}"
        outcome, printed = sandbox.capture(command, stdin=script.encode(), timeout=3600)
        if outcome.status:
            sys.exit(printed.decode())
        return json.loads(printed.strip().splitlines()[-1])

    shifts = max(1, round(4 * options.seconds / options.slices / float(str(last_line(PROBE)))))
    write_atomic(code / "each/physics.py", PHYSICS.format(shifts=shifts))
    samples = {"mc": {"kind": "mc", "files": [str(folder / "in")]}}
    settings = make_config({"name": "size", "type": "measurement", "samples": samples})
    write_config(folder / "analysis" / CONFIG, settings)
    build_image("tools")
    build_view(analysis := Analysis(folder / "analysis"), "blinded")

    began = time.monotonic()
    parts = Parts(analysis, analysis.phases[0], code)
    parts.run_all(parts.all, cores)
    if (merged := parts.merge()).key is None:
        sys.exit(merged.problems[0])
    ours, began = time.monotonic() - began, time.monotonic()
    counts = last_line(PEER)
    peer = time.monotonic() - began
    if counts != json.loads((parts.store / merged.key / "counts.json").read_text()):
        sys.exit("The two histograms differ.")
    print(
        f"{options.files} files of {options.seconds:g} s each, on {cores} cores: {ours:.1f} s "
        f"file by file, and {peer:.1f} s under coffea's FuturesExecutor. That is {ours / peer:.2f} "
        f"times, against a target of {MOST_OF_PEER}."
    )
    return ours <= MOST_OF_PEER * peer


def tenfold(folder: Path, options: argparse.Namespace) -> bool:
    runs = []
    for count in (options.few, 10 * options.few):
        many.write_files(files := folder / f"{count} files", count, 1)
        runs.append(run := size_run.local(folder / str(count), files, options)[0])
        print(
            f"{count} files: {run.seconds:.0f} s, and {run.memory / 2**20:.0f} MiB of controller."
        )
    ratio = runs[1].seconds / runs[0].seconds
    print(f"That is {ratio:.1f} times, against a target of {MOST_AT_TENFOLD}.")
    return ratio <= MOST_AT_TENFOLD and runs[1].memory < size_run.MAX_MEMORY


def main() -> None:
    parts = {"coffea": beside_coffea, "tenfold": tenfold}
    parser = size_run.parser(__doc__)
    parser.set_defaults(until="1")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--files", type=int, default=4 * len(os.sched_getaffinity(0)))
    parser.add_argument("--slices", type=int, default=2, help=f"of {STEP:,} events, in each file")
    parser.add_argument("--seconds", type=float, default=10, help="that each file is to take")
    parser.add_argument("--few", type=int, default=1000, help="the smaller number of files")
    options = parser.parse_args()
    met = []
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory(prefix="size-") as folder:
            met.append(parts[name](Path(folder), options))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
