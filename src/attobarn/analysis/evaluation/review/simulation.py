"""The toy samples of the two analyses. Only `random()` is drawn: its sequence never changes."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from statistics import NormalDist

type Row = tuple[float, ...]


class Draw:
    def __init__(self, seed: str) -> None:
        self.flat = random.Random(seed).random

    def normal(self, mean: float, width: float) -> float:
        return NormalDist(mean, width).inv_cdf(self.flat())

    def falling(self, mean: float) -> float:
        return -mean * math.log(1 - self.flat())

    def rows(self, number: int, share: float, event: Callable[[], Row | None]) -> Iterator[Row]:
        """Numbered events, of which this share passes the trigger."""
        for index in range(1, number + 1):
            if self.flat() < share and (row := event()):
                yield (index, *row)

    def observed(self, rows: Iterable[Row]) -> list[Row]:
        """With a run, and with an order and numbers that do not tell the processes apart."""
        mixed = sorted(rows, key=lambda _: self.flat())
        return [(1, 10**6 + 50 * n + int(50 * self.flat()), *r[1:]) for n, r in enumerate(mixed)]


def _csv(header: str, rows: Iterable[Row]) -> str:
    return "\n".join([header, *(",".join(str(round(x, 3)) for x in row) for row in rows), ""])


def dimuon(seed: float = 5) -> dict[str, str]:
    draw = Draw(f"dimuon {seed:g}")

    def pair(pt: float, mass: float, iso: float, charge: int = 0) -> Row | None:
        return (pt, mass, iso, charge) if pt > 20 and 61 < mass < 121 else None

    def boson() -> Row | None:
        mass = draw.normal(91.2, 1.5) + 1.25 * math.tan(math.pi * (draw.flat() - 0.5))
        mass -= draw.falling(12) if draw.flat() < 0.15 else 0
        return pair(mass * draw.normal(0.42, 0.06), mass, draw.falling(1.2))

    def top() -> Row | None:
        return pair(20 + draw.falling(25), 61 + 60 * draw.flat(), draw.falling(1.5))

    def from_jet(pt: float, mass: float, iso: float) -> Row | None:
        return pair(
            20 + draw.falling(pt), mass, draw.falling(iso), (0, 0, 2, -2)[int(4 * draw.flat())]
        )

    def wjets() -> Row | None:
        return from_jet(14, draw.normal(90, 10), 4)

    def multijet() -> Row | None:
        return from_jet(4, 61 + draw.falling(35), 7)

    measured = 0.95**2
    data = [
        *draw.rows(9900, 0.55 * measured, boson),
        *draw.rows(200, 0.2 * measured, top),
        *draw.rows(2000, 0.5 * measured, wjets),
        *draw.rows(4500, 1, multijet),
    ]
    columns = "event,pt,mass,iso,charge"
    return {
        "data.csv": _csv(f"run,{columns}", draw.observed(data)),
        "zmumu.csv": _csv(columns, draw.rows(20000, 0.55, boson)),
        "top.csv": _csv(columns, draw.rows(5000, 0.2, top)),
        "wjets.csv": _csv(columns, draw.rows(20000, 0.5, wjets)),
    }


def photon(
    seed: float = 1,
    drift: float = 0,
    signal: float = 0,
    signal_met: float = 225,
    signal_width: float = 35,
) -> dict[str, str]:
    """The data hold `signal` events, and `drift` more isolated jets above the control region."""
    draw = Draw(f"photon {seed:g}")

    def jet() -> Row:
        return 50 + draw.falling(35), draw.falling(10)

    def isolated_jet() -> Row | None:
        met, iso = jet()
        return (met, iso) if met > 100 and iso < 5 else None

    def decay(mean: float = 225, width: float = 35) -> Row:
        return max(50, draw.normal(mean, width)), draw.falling(0.8)

    simulated = _csv("event,met,iso", draw.rows(10000, 0.55, decay))
    data = [
        *draw.rows(20000, 1, jet),
        *draw.rows(int(signal), 1, lambda: decay(signal_met, signal_width)),
        *draw.rows(int(20000 * drift), 1, isolated_jet),
    ]
    return {"data.csv": _csv("run,event,met,iso", draw.observed(data)), "signal.csv": simulated}


SAMPLES: dict[str, Callable[..., dict[str, str]]] = {"dimuon": dimuon, "photon": photon}
