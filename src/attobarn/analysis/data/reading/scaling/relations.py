"""Finding, from the rows alone, which columns follow from which."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.scaling.edges import ends_abruptly
from attobarn.analysis.data.reading.scaling.kinematics import Quantity
from attobarn.analysis.data.reading.values import Values

FIT_ROWS, RATIO_ROWS = 300, 1000
MOST_TERMS = 8
# A fit is a relation if it leaves less than this share of a column's spread.
TOLERANCE = 0.03
_SHAPES: list[Callable[[Floats], Floats]] = [
    np.square,
    lambda z: np.log(np.cosh(z)),
    lambda z: np.log(np.abs(np.sinh(z))),
    lambda z: np.log(np.abs(np.sin(z))),
    lambda z: np.log(np.abs(np.cos(z))),
]

# How a quantity enters: as a power of itself, as an exponent, or in a way that no factor survives.
type Form = Literal["power", "exponent", "other"]


@dataclass(frozen=True)
class Term:
    inputs: frozenset[str]
    weight: float = 1.0
    form: Form = "power"


@dataclass(frozen=True)
class Relation:
    """Terms that add up to `constant`: themselves or their squares in a `sum`, their logarithms in
    a `product`. The two of a `ratio` are nearly proportional, or one bounds the other.
    """

    kind: Literal["sum", "product", "ratio"]
    terms: list[Term]
    error: float
    constant: float = 0.0

    @property
    def columns(self) -> frozenset[str]:
        return frozenset().union(*(term.inputs for term in self.terms))


def _fit(
    target: Floats, features: Floats, weights: Floats
) -> tuple[list[int], Floats, float] | None:
    """The few features that give the target, their coefficients and a constant, and the error."""
    rows, count = features.shape
    target, features = target * weights, features * weights[:, None]

    def solve(chosen: list[int]) -> tuple[Floats, float]:
        design = np.column_stack([features[:, chosen], weights])
        norms = np.linalg.norm(design, axis=0)
        solution = np.linalg.lstsq(design / norms, target)[0] / norms
        return solution, float(np.linalg.norm(target - design @ solution))

    whole, unit = solve([])[1], weights / np.linalg.norm(weights)
    rest, left, chosen = features.copy(), target.copy(), []
    floor = 1e-12 * np.square(features).sum(axis=0)
    for _ in range(min(MOST_TERMS, count, 1 + rows // 6)):
        rest -= np.outer(unit, unit @ rest)
        left -= unit * (unit @ left)
        norms = np.einsum("ij,ij->j", rest, rest)
        gain = np.where(norms > floor, np.square(left @ rest) / norms, 0)
        if not gain.max() > 1e-12 * whole**2:
            break
        chosen.append(int(gain.argmax()))
        unit = rest[:, chosen[-1]] / np.sqrt(norms[chosen[-1]])
    if not chosen or not (best := solve(chosen)[1]) < TOLERANCE * whole:
        return None
    while len(chosen) > 1:
        error, spare = min((solve([c for c in chosen if c != one])[1], one) for one in chosen)
        if error > max(3 * best, 1e-5 * whole):
            break
        best = error
        chosen.remove(spare)
    solution, error = solve(chosen)
    # Among many features, some fit a few rows by chance.
    chance = (1e-5 / count ** len(chosen)) ** (1 / max(rows - len(chosen) - 1, 0.01))
    return (chosen, solution, error / whole) if error / whole < min(TOLERANCE, chance) else None


def _fitted(target: Quantity, others: list[Quantity], columns: set[str]) -> Iterator[Relation]:
    y = target.values.numbers
    rows = np.flatnonzero(np.isfinite(y) & (y != 0))[:FIT_ROWS]
    if len(rows) > 40:  # The smallest values have the fewest digits.
        rows = rows[np.abs(y[rows]) >= np.quantile(np.abs(y[rows]), 0.15)]
    if len(rows) < 3:
        return
    y, x = y[rows], np.array([other.values.numbers[rows] for other in others])
    terms = [Term(other.inputs) for other in others]
    logs, log_terms = list(np.log(np.abs(x))), list(terms)
    for other, z in zip(others, x, strict=True):
        if other.name in columns and np.abs(z).max() < 30:
            shapes = _SHAPES if np.abs(z).min() < 1 else []
            logs += [z, *(np.nan_to_num(shape(z), neginf=-9) for shape in shapes)]
            log_terms.append(Term(other.inputs, form="exponent"))
            log_terms += [Term(other.inputs, form="other") for _ in shapes]
    # A missing jet adds nothing to a sum.
    x, size = np.nan_to_num(x), np.abs(y) + np.median(np.abs(y))
    itself, logarithms, even = Term(target.inputs), np.array(logs), np.ones(len(y))
    spaces = [
        (1, itself, y, x, terms, 1 / size),
        (2, itself, y**2, x**2, terms, 1 / size**2),
        (0, itself, np.log(np.abs(y)), logarithms, log_terms, even),
    ]
    if np.abs(y).max() < 30:
        exponent = Term(target.inputs, form="exponent")
        spaces.append((0, exponent, y, logarithms[: len(terms)], terms, even))
    for power, first, wanted, features, named, weights in spaces:
        usable = np.flatnonzero(np.isfinite(features).all(axis=1)).tolist()
        # A copy in another unit must not hide what both are computed from.
        for _ in range(3):
            if not usable or not (fit := _fit(wanted, features[usable].T, weights)):
                break
            chosen, (*factors, constant), error = [usable[i] for i in fit[0]], fit[1], fit[2]
            parts = [first]
            for index, factor in zip(chosen, factors, strict=True):
                weight = -np.sign(factor) * abs(factor) ** (0.5 if power == 2 else 1)
                parts.append(Term(named[index].inputs, weight, named[index].form))
            offset = power and abs(constant) > max(1e-3, error) * np.median(np.abs(wanted))
            # Over a narrow range any curve is a line, so the plainer relation goes first.
            plain = not offset and all(part.form == "power" for part in parts)
            if not (offset and power == 2):
                kind: Literal["sum", "product"] = "sum" if power else "product"
                yield Relation(kind, parts, error * (1 if plain else 3), constant if offset else 0)
            usable = [i for i in usable if named[i].inputs.isdisjoint(parts[1].inputs)]


def _narrowest(ordered: Floats, count: int) -> tuple[float, float]:
    """The width and the middle of the shortest interval with so many values."""
    widths = ordered[count - 1 :] - ordered[: len(ordered) - count + 1]
    start = int(widths.argmin())
    return float(widths[start]), float(ordered[start + count // 2])


def _proportional(one: Floats, other: Floats) -> float | None:
    """From logarithms: how well the ratio would tell the factor, if it does."""
    both = np.isfinite(one + other)
    one, other = one[both], other[both]
    if (rows := len(one)) < 12:
        return None
    ratios, unpaired = np.sort(one - other), np.sort(one - np.roll(other, rows // 2))
    count = max(rows // 5, 10)
    (width, middle), by_chance = _narrowest(ratios, count), _narrowest(unpaired, count)[0]
    decades = middle / np.log(1000)
    same_unit = rows >= 200 and width < 0.02 and abs(decades - round(decades)) < 0.003
    if width < (0.5 if same_unit else 0.12) * by_chance:
        return width
    for side, shuffled in ((ratios, unpaired), (-ratios[::-1], -unpaired[::-1])):
        passed = np.searchsorted(shuffled, side[0])
        if passed > max(10, rows / 50) and side[10] - side[0] < 0.02 and ends_abruptly(side):
            return 1 + float(side[10] - side[0])
    return None


def find_relations(
    columns: list[Quantity], derived: list[Quantity], angles: Collection[str]
) -> list[Relation]:
    """The best first. Angles may take part, but are not themselves explained."""
    groups = defaultdict(list)
    for quantity in (*columns, *derived):
        groups[quantity.values.shape].append(quantity)
    logs = {q.name: np.log(np.abs(q.values.numbers[:RATIO_ROWS])) for q in (*columns, *derived)}
    names = {column.name for column in columns}
    found: list[Relation] = []
    targets = [column for column in columns if column.name not in angles]
    done = set(angles)
    for target in targets:
        others = [q for q in groups[target.values.shape] if target.name not in q.inputs]
        if others:
            found += _fitted(target, others, names)
        done.add(target.name)
        for other in others:
            if other.name not in done:
                error = _proportional(logs[target.name], logs[other.name])
                if error is not None:
                    found.append(
                        Relation("ratio", [Term(target.inputs), Term(other.inputs)], error)
                    )
    # What one muon explains says nothing about the other, though a sum of both may fit as well.
    best: dict[tuple[frozenset[str], bool], float] = {}
    for relation in sorted(found, key=lambda relation: -relation.error):
        best[relation.columns, relation.kind == "ratio"] = relation.error

    def needless(relation: Relation) -> bool:
        columns, loose = relation.columns, relation.kind == "ratio"
        return any(
            relation.terms[0].inputs < fewer < columns
            and (loose or (not ratio and error < max(3 * relation.error, 1e-4)))
            for (fewer, ratio), error in best.items()
        )

    needed = (relation for relation in found if not needless(relation))
    return sorted(needed, key=lambda relation: (max(relation.error, 1e-6), len(relation.columns)))


def is_function(column: Values, of: Values) -> bool:
    """Whether rows that agree in one quantity agree in the column, by whatever curve or table."""
    if column.shape != of.shape:
        return False
    rows = np.flatnonzero(np.isfinite(column.numbers + of.numbers))[:RATIO_ROWS]
    rows = rows[np.unique(of.numbers[rows], return_index=True)[1]]
    if len(rows) < 30:
        return False
    y = column.numbers[rows]
    ranks = np.searchsorted(np.sort(y), y)
    by_chance = np.abs(np.diff(ranks[np.argsort(rows)])).mean()
    return bool(np.abs(np.diff(ranks)).mean() < min(0.25, 0.03 + 15 / len(y)) * by_chance)
