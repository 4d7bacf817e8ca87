"""Whether the results move with the data, and by as much as their uncertainties say.

Each replica is a Poisson bootstrap of the observed events. Replicas are drawn until no result is
in doubt, or until `resamples` of them have been.
"""

import math
import tempfile
from collections import ChainMap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.audits.rerun import MAX_BYTES, Sources, event_sources, rerun
from attobarn.analysis.blinding.mounts import tools_sandbox
from attobarn.analysis.data.messages import Change
from attobarn.analysis.data.variation import vary
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Result, as_list, sides

# The spread over replicas, in stated uncertainties. Inside the first range a result is beyond
# doubt after two replicas; outside the second it is flagged after the last.
SETTLED = (0.4, 2.5)
ALLOWED = (1 / 3, 3)
MIN_REPLICAS_TO_FLAG = 6
STILL = 1e-6


@dataclass
class Followed:
    """One result over the replicas. `sized`: whether too small a spread counts against it."""

    result: Result
    sized: bool
    shifts: list[float] = field(default_factory=list)
    replicas: int = 0

    @property
    def scales(self) -> list[float]:
        result = self.result
        if (stat := _statistical(result)) is not None:
            return [stat]
        sizes = result.uncertainty if result.kind == "measured" else result.value
        return [abs(size) or 1 for size in as_list(sizes or 0)]

    def add(self, other: Result | None) -> None:
        values = as_list(self.result.value)
        if other and len(as_list(other.value)) == len(values):
            points = zip(as_list(other.value), values, self.scales, strict=True)
            self.shifts += [(new - old) / scale for new, old, scale in points]
            self.replicas += 1

    @property
    def spread(self) -> float:
        return math.hypot(*self.shifts) / math.sqrt(len(self.shifts) or 1)

    @property
    def at_zero(self) -> bool:
        """A rate that a deficit has pushed to its bound stays there in most replicas."""
        points = zip(as_list(self.result.value), self.scales, strict=True)
        return all(abs(value) < 1e-2 * scale for value, scale in points)

    def is_within(self, bounds: tuple[float, float]) -> bool:
        low = bounds[0] if self.sized and not self.at_zero else 0
        return self.result.kind != "measured" or low <= self.spread <= bounds[1]

    def is_settled(self, *, sizes: bool) -> bool:
        moved = self.spread > STILL or self.at_zero
        return moved and (not sizes or self.is_within(SETTLED))


def _statistical(result: Result) -> float | None:
    """The part of the uncertainty that is called statistical, and is not simulation's."""
    names = {name.lower(): size for name, size in result.components.items()}
    parts = [
        sum(sides(size)) / 2
        for name, size in names.items()
        if name.startswith("stat") and "mc" not in name and "sim" not in name
    ]
    return math.hypot(*parts) or None


def _followed(run: CodeRun) -> dict[str, Followed]:
    """The results that claim to be observed: by their kind, or through a likelihood."""
    observed = {
        name
        for likelihood in run.outputs.likelihoods.values()
        for quantity, name in likelihood.results.items()
        if likelihood.data == "observed" and quantity in ("significance", "limit")
    }
    followed = {}
    for name, result in run.outputs.results.items():
        if result.kind == "measured":
            whole = run.is_asked(name) and not result.components
            followed[name] = Followed(result, whole or _statistical(result) is not None)
        elif name in observed and run.is_asked(name):
            followed[name] = Followed(result, sized=False)
    return followed


def _answers(run: CodeRun, followed: Collection[str]) -> dict[str, Followed]:
    """The other results that answer the question. Any may be an expectation, but not all."""
    return {
        name: Followed(result, sized=False)
        for name, result in run.of_kind(*run.analysis.config.kind.answers).items()
        if run.is_asked(name) and name not in followed
    }


def _sources(run: CodeRun) -> Sources:
    """The observed files and their skims; only the skims if the files are too large."""
    files, skims = (dict(ChainMap(*each)) for each in event_sources(run, ("data",)))
    for choice in (files | skims, skims):
        if sum(path.stat().st_size for path in choice) <= MAX_BYTES:
            return choice
    return {}


def _judged(name: str, each: Followed, *, sizes: bool) -> Iterator[Remark]:
    runs = f"{each.replicas} resampled cop{'y' if each.replicas == 1 else 'ies'} of the data"
    if not each.replicas:
        yield warning(f"The result {name} is not recorded on resampled data.")
    elif each.spread <= STILL and each.at_zero:
        yield statement(f"The result {name} stays at zero in {runs}, as it would at a bound.")
    elif each.spread <= STILL and each.result.kind == "measured":
        yield failure(
            f"The result {name} is called measured, and is the same in {runs}: it is a constant. "
            "Compute it from this view's events, or give it another kind."
        )
    elif each.spread <= STILL:
        yield warning(f"The result {name} is the same in {runs}: it does not rest on the data.")
    elif sizes and each.result.kind == "measured":
        part = "statistical " if _statistical(each.result) else ""
        moved = f"The result {name} moves by {each.spread:.2g} of its {part}uncertainty in {runs}"
        if each.is_within(ALLOWED) or each.replicas < MIN_REPLICAS_TO_FLAG:
            if each.sized:
                yield statement(f"{moved}.")
        elif each.spread > 1:
            yield warning(f"{moved}: that uncertainty is too small.")
        else:
            unsplit = "" if part else ", or holds systematic effects that are not split off"
            yield warning(f"{moved}: that uncertainty is inflated{unsplit}, or the value is held.")


def audit(run: CodeRun) -> Iterator[Remark]:
    """A tenth of the data may be too few events for a bootstrap, so there only constants count."""
    analysis, sizes = run.analysis, run.phase.view == "full"
    followed = _followed(run)
    answers = _answers(run, followed)
    if not run.phase.sees_hidden_data or not (followed or answers):
        return
    unchecked = "It was not checked whether the results move with the data"
    if not analysis.config.resamples:
        yield warning(f"{unchecked}: `resamples` is 0.")
        return
    sources = _sources(run)
    for replica in range(1, analysis.config.resamples + 1):
        with tempfile.TemporaryDirectory(prefix=".audit-", dir=run.files.parent) as temporary:
            scratch = Path(temporary)
            changes = {path: Change(source=each, replica=replica) for path, each in sources.items()}
            swaps = vary(changes, scratch / "data", tools_sandbox(analysis))
            if not swaps:
                yield warning(
                    f"{unchecked}: that needs tables of observed events, or skims with event "
                    f"numbers, of at most {MAX_BYTES >> 30} GiB."
                )
                return
            outputs, problems = rerun(run, run.code, scratch, swaps)
        run.resampled.append(outputs)
        if problems:
            last = problems[0].strip().splitlines()[-1][:200]
            yield warning(f"The code fails on resampled data ({last}), so it was checked less.")
            followed = {name: each for name, each in followed.items() if each.replicas > 1}
            break
        for name, each in (followed | answers).items():
            each.add(outputs.results.get(name))
        answered = followed or any(each.is_settled(sizes=False) for each in answers.values())
        settled = all(each.is_settled(sizes=sizes) for each in followed.values())
        if replica > sizes and answered and settled:
            break
    for name, each in followed.items():
        yield from _judged(name, each, sizes=sizes)
    every = followed | answers
    moving = sum(each.spread > STILL for each in every.values())
    if still := [n for n, each in answers.items() if each.replicas and each.spread <= STILL]:
        unfounded = not any(each.is_settled(sizes=False) for each in every.values())
        yield (warning if unfounded else statement)(
            f"On resampled data, these results stay as they are: {', '.join(still[:20])}."
            + (" No answer to the question rests on the data." if unfounded else "")
        )
    if moving:
        yield statement(f"Of {len(every)} results that were followed, {moving} move with the data.")
