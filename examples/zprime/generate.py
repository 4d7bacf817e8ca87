"""Generate a dimuon resonance search with Pythia 8: pseudo-data, simulation and normalisation.

Collisions are at 13 TeV, at leading order, with initial- and final-state radiation. Multiple
interactions, beam remnants and hadronisation are off, and QCD showers stop at a few GeV: none of it
shows in muons of hundreds of GeV. The same arguments give the same bytes, and the simulation and
the pseudo-data's background depend on the seed alone.
"""

import argparse
import json
import math
import os
import zlib
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pythia8mc

LUMINOSITY = 36.0  # 1/fb
SLICE_EDGES = (400, 600, 800, 1100, 1500, 2000, 13000)  # GeV
SLICE_EVENTS = (24000, 10000, 8000, 6000, 4000, 2000)
SIGNAL_MASSES = (1000, 1200, 1400, 1600, 1800, 2000)  # GeV
SIGNAL_EVENTS = 3000
FB_PER_MB = 1e12

# The Z' has the Z's couplings times this factor, and so a width of 0.5% of its mass.
COUPLING_FACTOR = 0.4
Z_COUPLINGS = {
    **{"vd": -0.693, "ad": -1, "vu": 0.387, "au": 1},
    **{"ve": -0.08, "ae": -1, "vnue": 1, "anue": 1},
}

MAX_ETA = 2.4
MIN_PT = 53.0  # GeV
MIN_MASS = 450.0  # GeV; clear of the edge of the generated range
EFFICIENCY = 0.95  # per muon
RESOLUTION_FLOOR = 0.015
RESOLUTION_PER_TEV = 0.08

COMMON_SETTINGS = (
    "Beams:eCM = 13000",
    "PartonLevel:MPI = off",
    "PartonLevel:Remnants = off",
    "HadronLevel:all = off",
    "SpaceShower:pTmin = 5",
    "TimeShower:pTmin = 2",
    "Check:event = off",
    "Print:quiet = on",
    "Random:setSeed = on",
)

type Columns = dict[str, np.ndarray]


def drell_yan(low: float, high: float) -> list[str]:
    return [
        "WeakSingleBoson:ffbar2gmZ = on",
        "23:onMode = off",
        "23:onIfAny = 13",
        f"PhaseSpace:mHatMin = {low}",
        f"PhaseSpace:mHatMax = {high}",
    ]


def zprime(mass: float) -> list[str]:
    return [
        "NewGaugeBoson:ffbar2gmZZprime = on",
        "Zprime:gmZmode = 3",
        *(f"Zprime:{name} = {COUPLING_FACTOR * value}" for name, value in Z_COUPLINGS.items()),
        f"32:m0 = {mass}",
        "32:onMode = off",
        "32:onIfAny = 13",
        f"PhaseSpace:mHatMin = {0.8 * mass}",
        f"PhaseSpace:mHatMax = {1.2 * mass}",
    ]


def stream(seed: int, name: str) -> np.random.Generator:
    """Random numbers for one sample, independent of every other's."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def collide(process: list[str], events: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Each event's two muons as (pt, eta, phi, charge), and the cross-section in fb."""
    pythia = pythia8mc.Pythia("", False)
    for setting in (*COMMON_SETTINGS, *process, f"Random:seed = {rng.integers(1, 900_000_000)}"):
        if not pythia.readString(setting):
            raise RuntimeError(f"Pythia refuses the setting {setting!r}")
    if not pythia.init():
        raise RuntimeError("Pythia cannot initialise")
    record, muons = pythia.event, []
    while len(muons) < 2 * events:
        if not pythia.next():
            continue
        boson = record[record[5].iBotCopyId()]  # Entry 5 is the product of the hard process.
        for daughter in (boson.daughter1(), boson.daughter2()):
            muon = record[record[daughter].iBotCopyId()]
            muons.append((muon.pT(), muon.eta(), muon.phi(), muon.charge()))
    return np.reshape(muons, (events, 2, 4)), pythia.infoPython().sigmaGen() * FB_PER_MB


def detect(muons: np.ndarray, rng: np.random.Generator) -> Columns:
    """The events that the detector records, with the muon of higher measured pt first."""
    true_pt, eta, phi, true_charge = np.moveaxis(muons, -1, 0)
    resolution = np.hypot(RESOLUTION_FLOOR, RESOLUTION_PER_TEV * true_pt / 1000)
    curvature = true_charge / true_pt * rng.normal(1, resolution)
    pt, charge = 1 / abs(curvature), np.sign(curvature)
    found = (abs(eta) < MAX_ETA) & (pt > MIN_PT) & (rng.random(pt.shape) < EFFICIENCY)
    opening = np.cosh(eta[:, 0] - eta[:, 1]) - np.cos(phi[:, 0] - phi[:, 1])
    mass = np.sqrt(2 * pt.prod(axis=1) * opening)
    kept = found.all(axis=1) & (charge.sum(axis=1) == 0) & (mass > MIN_MASS)
    order = np.argsort(-pt, axis=1)
    quantities = {"pt": pt, "eta": eta, "phi": phi, "charge": charge, "true_pt": true_pt}
    return {
        f"{name}{i + 1}": np.take_along_axis(values, order, axis=1)[kept, i].astype(
            np.int32 if name == "charge" else np.float32
        )
        for i in range(2)
        for name, values in quantities.items()
    }


def simulate(
    file: str, process: list[str], events: int, seed: int, weighted_to: float | None = None
) -> dict:
    """Write one sample, weighted to its own cross-section or to the one given, in fb."""
    rng = stream(seed, file)
    muons, cross_section = collide(process, events, rng)
    cross_section = float(f"{cross_section:.4g}")
    columns = detect(muons, rng)
    weight = LUMINOSITY * (weighted_to or cross_section) / events
    pq.write_table(pa.table(columns | {"weight": np.full(len(columns["pt1"]), weight)}), file)
    return {"file": file, "cross_section_fb": cross_section, "generated_events": events}


def observe(process: list[str], cross_section: float, rng: np.random.Generator) -> pa.Table:
    """What one process leaves in the pseudo-data: a Poisson number of events, with no truth."""
    muons, _ = collide(process, rng.poisson(LUMINOSITY * cross_section), rng)
    return pa.table(detect(muons, rng)).drop_columns(["true_pt1", "true_pt2"])


def label(events: pa.Table, rng: np.random.Generator) -> pa.Table:
    """Shuffle and number events. The numbers are sparse, so gaps do not count blinded events."""
    count = len(events)
    numbers = np.sort(rng.choice(2_000_000_000, count, replace=False))
    runs = np.sort(rng.integers(1, 41, count))
    shuffled = events.take(rng.permutation(count))
    return shuffled.add_column(0, "run", [runs]).add_column(1, "event", [numbers])


def describe(background: list[dict], signal: list[dict]) -> dict:
    return {
        "description": (
            "Simulated with Pythia 8 at leading order. Cross-sections include the branching "
            "fraction to muons and no acceptance. Weights give expected events: in Drell-Yan "
            "slices at their cross-sections, in signal samples at signal_weighted_to_fb. A signal "
            "sample's cross_section_fb is that of a Z' with the Z's couplings times "
            f"{COUPLING_FACTOR}, without interference, within 20% of its mass."
        ),
        "sqrt_s_tev": 13,
        "luminosity_fb_inv": LUMINOSITY,
        "signal_weighted_to_fb": 1.0,
        "detector": {
            "description": (
                "Events have two muons of opposite charge. Angles are exact. Charge/pt is smeared "
                "by a Gaussian of relative width hypot(resolution_floor, resolution_per_tev * "
                "true_pt / 1000 GeV)."
            ),
            "max_abs_eta": MAX_ETA,
            "min_pt_gev": MIN_PT,
            "min_mass_gev": MIN_MASS,
            "efficiency_per_muon": EFFICIENCY,
            "resolution_floor": RESOLUTION_FLOOR,
            "resolution_per_tev": RESOLUTION_PER_TEV,
        },
        "relative_uncertainties": {
            "luminosity": 0.025,
            "efficiency_per_event": 0.03,
            "momentum_scale": 0.01,
            "momentum_resolution": 0.1,
            "background_theory": 0.06,
        },
        "drell_yan": background,
        "signal": signal,
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--mass", type=float, required=True, help="of the injected Z', in GeV")
    parser.add_argument(
        "--cross-section", type=float, required=True, help="times branching fraction, in fb"
    )
    arguments = parser.parse_args()
    for name, low, high in (("seed", 0, math.inf), ("mass", 500, 6000), ("cross_section", 0, 1000)):
        if not low <= getattr(arguments, name) <= high:
            parser.error(f"--{name.replace('_', '-')} must be between {low} and {high}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    seed = arguments.seed
    # Each sample has its own random numbers, so their order plays no part.
    with ProcessPoolExecutor(min(len(os.sched_getaffinity(0)), 4)) as pool:
        slices = {
            edges: pool.submit(
                simulate, f"drell_yan_{edges[0]}.parquet", drell_yan(*edges), events, seed
            )
            for edges, events in zip(pairwise(SLICE_EDGES), SLICE_EVENTS, strict=True)
        }
        masses = {
            mass: pool.submit(
                simulate, f"zprime_{mass}.parquet", zprime(mass), SIGNAL_EVENTS, seed, 1.0
            )
            for mass in SIGNAL_MASSES
        }
    background = [job.result() | {"true_mass_range_gev": edges} for edges, job in slices.items()]
    signal = [job.result() | {"mass_gev": mass} for mass, job in masses.items()]
    Path("normalisation.json").write_text(json.dumps(describe(background, signal), indent=1) + "\n")

    total = math.fsum(sample["cross_section_fb"] for sample in background)
    parts = [
        observe(drell_yan(SLICE_EDGES[0], SLICE_EDGES[-1]), total, stream(seed, "background")),
        observe(zprime(arguments.mass), arguments.cross_section, stream(seed, "injection")),
    ]
    pq.write_table(label(pa.concat_tables(parts), stream(seed, "labels")), "dimuon.parquet")


if __name__ == "__main__":
    main()
