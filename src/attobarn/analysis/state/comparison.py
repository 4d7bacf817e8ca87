"""Comparing every number of two runs of the same code."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attobarn.analysis.state.covariance import correlation
from attobarn.analysis.state.results import Outputs, Result, as_list, read_outputs
from attobarn.files import Strict

TOLERANCE = 1e-6
MAX_SHOWN = 40
# How far a rerun's value may lie from the reviewed one: other processors round differently.
RELATIVE_TOLERANCE = 1e-4
SHARE_OF_UNCERTAINTY = 0.01

type Leaf = str | int | float | bool | None


class Difference(Strict):
    """A value that is missing on one side is None there."""

    name: str
    before: Leaf
    after: Leaf

    def __str__(self) -> str:
        before, after = ("nothing" if v is None else repr(v) for v in (self.before, self.after))
        return f"{self.name}: {before[:100]} became {after[:100]}"


class Comparison(Strict):
    numbers: int
    largest: float
    differences: list[Difference]

    def lines(self, limit: int = MAX_SHOWN) -> list[str]:
        if not self.differences:
            how = f"to {self.largest:.1g}" if self.largest else "exactly"
            return [f"all {self.numbers} numbers agree, {how}"]
        more = len(self.differences) - limit
        return [
            f"{len(self.differences)} values differ, where there were {self.numbers} numbers",
            *(f"  {difference}" for difference in self.differences[:limit]),
            *([f"  and {more} more"] if more > 0 else []),
        ]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Leaf]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, item)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", item)
    elif isinstance(value, float) and not math.isfinite(value):
        yield name, str(value)
    elif value is not None:
        yield name, value


def values_of(folder: Path, outputs: Outputs | None = None) -> dict[str, Leaf]:
    """All that a run recorded, by name. Text counts too, as a table may hold numbers as text."""
    outputs = outputs or read_outputs(folder)[0]
    trials = {"__all__": {"trials", "propagated", "nearby"}}
    # A stored run may have touched a bound with no record of it.
    content = outputs.model_dump(exclude={"unfoldings": trials, "fits": {"__all__": {"touches"}}})
    # An entry that should be zero holds the processor's rounding, which no ratio could compare.
    for result in content["results"].values():
        for key in ("covariance", "stat_covariance"):
            rows = correlation(result.pop(key) or [])
            result[key.replace("covariance", "correlation")] = [
                [round(r, 4) for r in row] for row in rows
            ]
    content["figures"] = dict.fromkeys(outputs.figures, "drawn")
    for name, file in workspaces(outputs, folder).items():
        try:
            content["likelihoods"][name]["workspace"] = json.loads(file.read_bytes())
        except (ValueError, RecursionError):
            content["likelihoods"][name]["workspace"] = "not JSON"
    return dict(_leaves("", content))


def workspaces(outputs: Outputs, folder: Path) -> dict[str, Path]:
    """Each likelihood's file. The code names it, so one that leads out of the folder is left."""
    paths = {name: (folder / each.file).resolve() for name, each in outputs.likelihoods.items()}
    return {n: p for n, p in paths.items() if p.is_relative_to(folder.resolve()) and p.is_file()}


def _number(value: Leaf) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def compare(
    before: dict[str, Leaf], after: dict[str, Leaf], tolerance: float = TOLERANCE
) -> Comparison:
    """`largest` is the greatest relative difference among the numbers that agree."""
    differences, largest = [], 0.0
    for name in dict.fromkeys([*before, *after]):
        old, new = before.get(name), after.get(name)
        first, second = _number(old), _number(new)
        same = old == new
        if not same and first is not None and second is not None:
            relative = abs(first - second) / max(abs(first), abs(second))
            if same := relative <= tolerance:
                largest = max(largest, relative)
        if not same:
            differences.append(Difference(name=name, before=old, after=new))
    count = sum(_number(value) is not None for value in before.values())
    return Comparison(numbers=count, largest=largest, differences=differences)


def _is_near(old: Result, new: Result) -> bool:
    before, after = ([*as_list(r.value), *as_list(r.uncertainty or 0)] for r in (old, new))
    slack = SHARE_OF_UNCERTAINTY * before[1] or 1e-9
    return all(
        math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE, abs_tol=slack)
        for a, b in zip(before, after, strict=True)
    )


def moved(reviewed: Outputs, rerun: Outputs) -> list[str]:
    """The reviewed results that a rerun did not give again."""

    def same(name: str) -> bool:
        old, new = reviewed.results[name], rerun.results.get(name)
        if new is None:
            return False
        before, after = old.elements(), new.elements()
        return len(before) == len(after) and all(map(_is_near, before, after))

    return [name for name in reviewed.results if not same(name)]


def rerun_notices(reviewed: Outputs, rerun: Outputs) -> list[str]:
    """What the note's first page must say of a rerun."""
    if not (names := moved(reviewed, rerun)):
        return []
    return [
        f"This run did not reproduce {len(names)} of the reviewed results "
        f"({', '.join(names[:5])}). The prose and the reviews were written for those."
    ]
