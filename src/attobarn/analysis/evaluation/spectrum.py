"""A toy generator and detector, whose true spectrum a seed reshapes."""

import math
import random
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from attobarn.files import write_atomic

EDGES = (20, 30, 42, 56, 72, 92, 116, 150, 220)  # GeV
CROSS_SECTION, LUMINOSITY = 400, 100  # pb of the simulation, and /pb
SIMULATED = 120_000
# The true spectrum is flat within steps of this many GeV, up to STEP * STEPS.
STEP, STEPS = 0.25, 2000
SLOPE = 25  # GeV


def reshaping(seed: int) -> list[float]:
    """A change of rate, a tilt, and the size and the phase of a wave."""
    draw = random.Random(f"spectrum {seed}")
    tilt = draw.choice((-1, 1)) * draw.uniform(0.15, 0.3)
    numbers = draw.uniform(-0.15, 0.15), tilt, draw.uniform(0.08, 0.15), draw.uniform(0, math.tau)
    return [round(number, 4) for number in numbers]


def _steps(shape: Sequence[float]) -> list[float]:
    """The cross-section in each step, in pb."""
    rate, tilt, wave, phase = shape or (0, 0, 0, 0)
    found = []
    for pt in (STEP * (step + 0.5) for step in range(STEPS)):
        place = math.log((pt + 10) / 60)
        factor = math.exp(rate + tilt * place + wave * math.sin(3 * place + phase))
        found.append(factor * CROSS_SECTION * STEP * pt * math.exp(-pt / SLOPE) / SLOPE**2)
    return found


def true_spectrum(shape: Sequence[float] = ()) -> list[float]:
    """In pb/GeV. With no `shape` it is the simulation's."""
    steps = _steps(shape)
    return [
        math.fsum(steps[round(low / STEP) : round(high / STEP)]) / (high - low)
        for low, high in pairwise(EDGES)
    ]


def _events(
    shape: Sequence[float], count: int, draw: random.Random
) -> Iterator[tuple[float, float]]:
    """Each event's true and measured momentum. The second is zero if the event is lost."""
    below = list(accumulate(_steps(shape)))
    for _ in range(count):
        true = STEP * (bisect(below, below[-1] * draw.random()) + draw.random())
        resolution = math.hypot(0.6 / math.sqrt(true + 1), 0.05)
        found = draw.random() < 0.9 - 0.5 * math.exp(-true / 30)
        yield true, found * true * draw.lognormvariate(-0.04, resolution)


def write_samples(seed: int, shape: Sequence[float], folder: Path) -> None:
    """The same seed gives the same files, so those that are there stay."""
    if (folder / "observed.csv").exists():
        return
    draw = random.Random(f"events {seed}")
    rows = (f"{t:.4f},{int(pt > 0)},{pt:.4f}\n" for t, pt in _events((), SIMULATED, draw))
    write_atomic(folder / "simulation.csv", "true_pt,found,pt\n" + "".join(rows))
    mean = LUMINOSITY * math.fsum(_steps(shape))
    seen = [pt for _, pt in _events(shape, round(draw.gauss(mean, math.sqrt(mean))), draw) if pt]
    numbers = sorted(draw.sample(range(1, 10**9), len(seen)))
    rows = (f"1,{number},{pt:.4f}\n" for number, pt in zip(numbers, seen, strict=True))
    write_atomic(folder / "observed.csv", "run,event,pt\n" + "".join(rows))
