"""The momenta, energies and masses that can be computed from a sample's columns.

Names only suggest which columns make a particle. Whether anything follows from it, or was cut on,
is for the data to say.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.values import Frame, Values, side_by_side

# The particles of a row that are combined with each other, and the entries of a list that are.
MOST_COMBINED = 8
MOST_PAIRED = 4
_SPELLINGS = {
    "pt": ("pt", "et", "perp", "transversemomentum", ""),
    "phi": ("phi", "azimuth"),
    "eta": ("eta", "pseudorapidity"),
    "px": ("px",),
    "py": ("py",),
    "pz": ("pz",),
    "energy": ("e", "energy"),
    "mass": ("mass", "m"),
}


@dataclass(frozen=True)
class Quantity:
    """`inputs` are the columns with a dimension that it is computed from.

    It is `likely` if samples are often cut on such a quantity.
    """

    name: str
    inputs: frozenset[str]
    values: Values
    likely: bool = False


@dataclass(frozen=True)
class Particle:
    """Its columns by their roles. Two particles of one `key` are one, in other coordinates."""

    key: tuple[str, str]
    columns: dict[str, str]

    @property
    def angles(self) -> set[str]:
        return {name for role, name in self.columns.items() if role in ("eta", "phi")}

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.columns.values()) - self.angles

    @property
    def label(self) -> str:
        return self.columns.get("pt") or self.columns["px"]

    def vector(self, frame: Frame) -> Floats | None:
        """px, py, pz and E of each entry, unless the frame lacks one of its columns."""
        held = {role: frame[name] for role, name in self.columns.items() if name in frame}
        if len(held) < len(self.columns) or len({values.shape for values in held.values()}) > 1:
            return None
        got = {role: values.numbers for role, values in held.items()}
        if "pt" in got:
            pt, phi = got["pt"], got["phi"]
            p = [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(got.get("eta", np.nan))]
        else:
            p = [got["px"], got["py"], got.get("pz", got["px"] * np.nan)]
        mass = np.nan_to_num(got.get("mass", 0.0))
        return np.array([*p, got.get("energy", np.sqrt(np.square(p).sum(axis=0) + mass**2))])


def _named(frame: Frame) -> Iterator[Particle]:
    bare = {re.sub(r"[\W_]|[gmt]ev\b|\brad\b", "", name.lower()): name for name in frame}
    families = {"phi": ("pt", "eta"), "px": ("py", "pz")}
    for (text, name), (anchor, others) in itertools.product(bare.items(), families.items()):
        for match in re.finditer("|".join(_SPELLINGS[anchor]), text):
            before, after = text[: match.start()], text[match.end() :]
            columns = {anchor: name}
            for role in (*others, "energy", "mass"):
                found = (bare.get(before + word + after) for word in _SPELLINGS[role])
                alike = (c for c in found if c and frame[c].shape == frame[name].shape)
                if column := next(alike, None):
                    columns[role] = column
            # Beside the pt of one particle, a bare `m` or `e` is more likely the event's.
            if "energy" in columns or not (before or after):
                columns.pop("mass", None)
            if others[0] in columns:
                yield Particle((before, after), columns)


def _guessed(frame: Frame, momenta: list[str]) -> Iterator[Particle]:
    """Under other names, angles are known by their ranges, and go with the momenta in order."""
    angles: dict[str, list[str]] = {"phi": [], "eta": []}
    for name, values in frame.items():
        numbers = np.unique(values.numbers[np.isfinite(values.numbers)])
        if len(numbers) > 30 and name not in momenta:
            if 5.5 < np.ptp(numbers) < 6.3 and np.abs(numbers - np.median(numbers)).mean() > 1.3:
                angles["phi"].append(name)
            elif -10 < numbers[0] < -1 and 1 < numbers[-1] < 10:
                angles["eta"].append(name)
    for pt, phi, eta in zip(momenta, angles["phi"], angles["eta"], strict=False):
        yield Particle((pt, ""), {"pt": pt, "phi": phi, "eta": eta})


def find_particles(frame: Frame, declared: list[str]) -> list[Particle]:
    """Those with a declared column come first."""
    found = list(_named(frame)) or list(_guessed(frame, declared))
    return sorted(found, key=lambda p: (p.label not in declared, p.inputs.isdisjoint(declared)))


def _mass(vector: Floats) -> Floats:
    mass: Floats = np.sqrt(vector[3] ** 2 - np.square(vector[:3]).sum(axis=0))
    return mass


def _together(label: str, inputs: frozenset[str], vectors: list[Floats]) -> Iterator[Quantity]:
    total = np.sum(vectors, axis=0)
    pt, scalar = np.hypot(*total[:2]), np.sum([np.hypot(*v[:2]) for v in vectors], axis=0)
    found = {"mass": _mass(total), "total pt": pt, "sum of pt": scalar}
    if len(vectors) == 2:
        found["transverse mass"] = np.sqrt(scalar**2 - pt**2)
    for name, numbers in found.items():
        yield Quantity(f"the {name} of {label}", inputs, Values(numbers), likely=name == "mass")


def _alone(particle: Particle, vector: Floats, like: Values) -> Iterator[Quantity]:
    columns, found = particle.columns, {"momentum": np.linalg.norm(vector[:3], axis=0)}
    if "pt" in columns:
        found |= {"px": vector[0], "py": vector[1], "pz": vector[2]}
    else:
        found["pt"] = np.hypot(*vector[:2])
    momentum = frozenset(columns[role] for role in ("pt", "px", "py", "pz") if role in columns)
    for name, numbers in found.items():
        inputs = momentum - {columns.get("pz")} if name == "pt" else momentum
        label = f"the {name} that follows from " + " and ".join(f"`{n}`" for n in sorted(inputs))
        yield Quantity(label, inputs, like.like(numbers), name == "pt")


def of_particles(frame: Frame, particles: list[Particle]) -> Iterator[Quantity]:
    single: dict[str, tuple[frozenset[str], Floats]] = {}
    keys = set()
    for particle in particles:
        if (vector := particle.vector(frame)) is None:
            continue
        like, inputs, label = frame[particle.label], particle.inputs, f"`{particle.label}`"
        yield from _alone(particle, vector, like)
        if particle.key in keys:
            continue
        keys.add(particle.key)
        if like.counts is None:
            single[label] = inputs, vector
        elif len(single) < MOST_COMBINED:
            parts = [like.like(part) for part in vector]
            first = [np.array([part.entry(i) for part in parts]) for i in range(MOST_PAIRED)]
            single |= {f"`{particle.label}[{i}]`": (inputs, first[i]) for i in (0, 1)}
            pairs = [_mass(a + b) for a, b in itertools.combinations(first, 2)]
            yield Quantity(
                f"the mass of two particles in {label}", inputs, side_by_side(pairs), True
            )
            total = np.array([like.total(np.nan_to_num(part)) for part in vector])
            mass = np.where(like.counts > 1, _mass(total), np.nan)
            yield Quantity(f"the mass of all in {label}", inputs, Values(mass))
    labels = list(single)[:MOST_COMBINED]
    for size in range(2, len(labels) + 1):
        if size in (2, len(labels)) or len(labels) <= 5:
            for group in itertools.combinations(labels, size):
                inputs = frozenset().union(*(single[label][0] for label in group))
                yield from _together(" + ".join(group), inputs, [single[g][1] for g in group])


def of_list(label: str, inputs: Collection[str], values: Values) -> Iterator[Quantity]:
    ordered = values.descending()
    found = {
        "largest": ordered.entry(0),
        "second largest": ordered.entry(1),
        "sum": values.total(np.nan_to_num(values.numbers)),
        "first": values.entry(0),
        "second": values.entry(1),
    }
    for name, numbers in found.items():
        yield Quantity(
            f"the {name} of {label}", frozenset(inputs), Values(numbers), name == "largest"
        )
