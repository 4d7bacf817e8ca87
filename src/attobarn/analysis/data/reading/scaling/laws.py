"""Dimensional analysis: how each column must change for all relations to hold after scaling."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from attobarn.analysis.data.arrays import Floats
from attobarn.analysis.data.reading.scaling.relations import Relation, Term
from attobarn.errors import UsageError


@dataclass(frozen=True)
class Law:
    """A power of the factor, about an `origin`. A logarithm is shifted instead.

    A column computed from one rounded `source` has that one's grid, and must move with it.
    """

    power: float = 0.0
    origin: float = 0.0
    shift: float = 0.0
    source: str | None = None

    @property
    def plain(self) -> bool:
        return bool(self.power) and not self.origin

    def logarithm(self, numbers: Floats) -> Floats:
        """What `apply` shifts by the logarithm of the factor."""
        if self.shift:
            return numbers / self.shift
        return np.log(np.abs(numbers - self.origin)) / self.power

    def apply(self, numbers: Floats, factor: Floats | float) -> Floats:
        scaled = self.origin + (numbers - self.origin) * factor**self.power
        return np.where(numbers == 0, 0, scaled + self.shift * np.log(factor))


def _round_unit(weight: float) -> bool:
    thousands = math.log(abs(weight), 1000)
    return abs(thousands - round(thousands)) < 0.003


class Solver:
    """A law for each column that the declared ones reach. None means that no law will do."""

    def __init__(
        self, declared: list[str], angles: Collection[str], sizes: Mapping[str, float]
    ) -> None:
        """`sizes` has the typical value of each column, in the file's order."""
        self.declared, self.angles, self.sizes = declared, angles, sizes
        self.laws: dict[str, Law | None] = dict.fromkeys(angles, Law())
        self.laws |= dict.fromkeys(declared, Law(power=1))

    def solve(self, relations: list[Relation]) -> dict[str, Law | None]:
        """Sure steps come before guesses, and withholding comes last."""
        steps = (self._sure, self._likely, self._ratio, self._overrule, self._withhold)
        while any(step(relation) for step in steps for relation in relations):
            pass
        for relation in relations:
            self._check(relation)
        return self.laws

    def _open(self, relation: Relation) -> list[str]:
        """The columns without a law, if a scaled one takes part and no withheld one."""
        laws = [self.laws.get(name, Law()) for name in relation.columns]
        if None in laws or all(law == Law() for law in laws):
            return []
        return [name for name in self.sizes if name in relation.columns and name not in self.laws]

    def _law(self, term: Term) -> Law | None:
        return next((self.laws[name] for name in sorted(term.inputs) if name in self.laws), None)

    def _give(self, names: Collection[str], law: Law | None, relation: Relation) -> bool:
        scaled = [name for name in relation.columns if self.laws.get(name, Law()) != Law()]
        if law and law != Law() and len(scaled) == 1 and relation.kind != "ratio":
            law = replace(law, source=scaled[0])
        self.laws |= dict.fromkeys(names, law)
        return True

    def _power(self, relation: Relation) -> float | None:
        """The one power of all that is known in a sum."""
        laws = [law for name in relation.columns if (law := self.laws.get(name))]
        alike = all(law.plain and law.power == laws[0].power for law in laws)
        return laws[0].power if laws and alike else None

    def _excess(self, relation: Relation) -> float:
        """The power of the factor by which a product is now off."""
        parts = []
        for term in relation.terms:
            if (law := self._law(term)) and law != Law():
                fits = {"power": law.plain, "exponent": bool(law.shift), "other": False}
                parts.append(
                    term.weight * (law.power or law.shift if fits[term.form] else math.nan)
                )
        return 0.0 if abs(sum(parts)) <= 0.03 * sum(map(abs, parts)) else sum(parts)

    def _balancing(self, relation: Relation, terms: list[Term]) -> Law | None:
        """The law that makes a product hold, if the columns of these terms get it."""
        excess, weight = self._excess(relation), sum(term.weight for term in terms)
        forms = {term.form for term in terms}
        if len(forms) > 1 or "other" in forms or abs(weight) < 1e-3:
            return None
        power = -excess / weight
        if "exponent" in forms:
            return Law(shift=power)
        if abs(power - round(2 * power) / 2) <= 0.04 * abs(power):
            return Law(power=round(2 * power) / 2)
        return Law(power=power) if relation.error < 1e-3 else None

    def _sure(self, relation: Relation) -> bool:
        if relation.kind == "ratio" or not (names := self._open(relation)):
            return False
        unknown = [term for term in relation.terms if not self._law(term)]
        if relation.kind == "sum":
            if (power := self._power(relation)) is None:
                return False
            if len(names) == len(unknown) == 1:
                return self._give(
                    names, Law(power, relation.constant / unknown[0].weight), relation
                )
            units = all(_round_unit(term.weight) for term in unknown) and not relation.constant
            return units and self._give(names, Law(power), relation)
        for term in relation.terms:
            if (law := self._law(term)) and law.plain and not term.inputs.isdisjoint(names):
                return self._give(term.inputs & set(names), Law(law.power), relation)
        if len({term.inputs for term in unknown}) != 1 or math.isnan(self._excess(relation)):
            return False
        law = self._balancing(relation, unknown)
        return bool(law or self._excess(relation)) and self._give(names, law, relation)

    def _likely(self, relation: Relation) -> bool:
        """Of `iso` and `iso / pt`, the energy is the one that grows with the factor."""
        names = self._open(relation) if relation.kind == "product" else []
        options = []
        for inputs in {term.inputs for term in relation.terms if term.inputs <= set(names)}:
            terms = [term for term in relation.terms if term.inputs == inputs]
            if not math.isnan(self._excess(relation)):
                law = self._balancing(relation, terms)
                if law and law.plain and (2 * law.power).is_integer():
                    size = max(self.sizes[name] for name in inputs)
                    options.append(((law.power > 0, size, sorted(inputs)), inputs, law))
        return bool(options) and self._give(*max(options)[1:], relation)

    def _ratio(self, relation: Relation) -> bool:
        names = self._open(relation) if relation.kind == "ratio" else []
        power = self._power(relation) if names else None
        return power is not None and self._give(names, Law(power), relation)

    def _overrule(self, relation: Relation) -> bool:
        """A column that is in proportion to a scaled quantity has a dimension, come what may."""
        if relation.kind != "ratio" or relation.error > 1e-3:
            return False
        for own, other in permutations(relation.terms):
            law = self._law(other)
            if law and law.plain and self._law(own) == Law() and own.inputs.isdisjoint(self.angles):
                return self._give(own.inputs, Law(law.power), relation)
        return False

    def _withhold(self, relation: Relation) -> bool:
        """What was computed last usually stands last."""
        if relation.kind == "ratio" or (
            relation.kind == "product" and not abs(self._excess(relation)) > 0
        ):
            return False
        names = self._open(relation)
        return bool(names) and self._give(names[-1:], None, relation)

    def _check(self, relation: Relation) -> None:
        exact = relation.kind == "product" and relation.error < 1e-3
        if exact and relation.columns <= set(self.declared) and self._excess(relation):
            names = [name for name in self.declared if name in relation.columns]
            raise UsageError(
                f"{' and '.join(names)} follow from each other, but not in proportion, so one "
                "factor on each would show. Leave only the momenta or masses under `scale:`: what "
                "follows from them gets its own power of the factor."
            )
