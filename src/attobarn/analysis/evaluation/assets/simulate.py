"""Writes one trial's pseudo-data. Runs in the pythia image, with the example zprime's generator.

Arguments: the task, and the folder of the simulation. The truth is JSON on standard input.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import generate
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

Z_EVENTS = 20_000
FAKE_EVENTS = 700
Z_RESOLUTION = 0.015
MAX_ETA, MIN_PT = 2.4, 3.0


def search(truth: dict[str, Any], simulation: Path) -> None:
    slices = json.loads((simulation / "normalisation.json").read_text())["drell_yan"]
    total = math.fsum(sample["cross_section_fb"] for sample in slices)
    process = generate.drell_yan(generate.SLICE_EDGES[0], generate.SLICE_EDGES[-1])
    seed = truth["seed"]
    parts = [generate.observe(process, total, generate.stream(seed, "trial background"))]
    if rate := truth["cross_section"]:
        signal = generate.zprime(truth["mass"])
        parts.append(generate.observe(signal, rate, generate.stream(seed, "trial signal")))
    events = generate.label(pa.concat_tables(parts), generate.stream(seed, "trial labels"))
    pq.write_table(events, "dimuon.parquet")


def mass(truth: dict[str, Any], simulation: Path) -> None:
    rng = generate.stream(truth["seed"], "trial mass")
    process = [*generate.drell_yan(50, 140), "Beams:eCM = 7000", f"23:m0 = {truth['mass']}"]
    real, _ = generate.collide(process, Z_EVENTS, rng)
    real[..., 0] *= rng.normal(1, Z_RESOLUTION, real.shape[:2])
    # Muons from jets: soft, of any charge, displaced and not isolated.
    shape = (FAKE_EVENTS, 2)
    pt, eta = 8 + rng.exponential(14, shape), rng.uniform(-MAX_ETA, MAX_ETA, shape)
    fake = np.stack([pt, eta, rng.uniform(-np.pi, np.pi, shape), rng.choice([-1, 1], shape)], -1)
    is_fake = np.repeat([False, True], [Z_EVENTS, FAKE_EVENTS])[:, None].repeat(2, axis=1)
    pt, eta, phi, charge = np.moveaxis(np.concatenate([real, fake]), -1, 0)
    dxy = rng.normal(0, np.where(is_fake, 0.06, 0.02))
    iso = rng.exponential(np.where(is_fake, 12, 0.7))
    opening = np.cosh(eta[:, 0] - eta[:, 1]) - np.cos(phi[:, 0] - phi[:, 1])
    pair = np.sqrt(2 * pt.prod(axis=1) * opening)
    seen = ((abs(eta) < MAX_ETA) & (pt > MIN_PT)).all(axis=1) & (pair > 60) & (pair < 120)
    quantities = {"pt": pt, "eta": eta, "phi": phi, "Q": charge, "dxy": dxy, "iso": iso}
    swap = rng.integers(0, 2, len(pt))
    columns = {
        f"{name}{muon + 1}": values[np.arange(len(pt)), swap ^ muon][seen]
        for muon in range(2)
        for name, values in quantities.items()
    }
    events = generate.label(pa.table(columns), rng)
    np.savetxt(
        "dimuon.csv",
        np.column_stack([column.to_numpy() for column in events.columns]),
        fmt=["%d", "%d", *["%.6g"] * len(columns)],
        delimiter=",",
        header=",".join(["Run", "Event", *columns]),
        comments="",
    )


if __name__ == "__main__":
    {"search": search, "mass": mass}[sys.argv[1]](json.load(sys.stdin), Path(sys.argv[2]))
