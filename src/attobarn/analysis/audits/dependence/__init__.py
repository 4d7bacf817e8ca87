"""Whether the results move with the data, and by as much as their uncertainties say.

The code runs on resampled copies until the rule in spread.py has decided every result.
"""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.audits.dependence.replicas import Replicas
from attobarn.analysis.audits.dependence.spread import COARSE, FINE, MAX_COPIES, Rule
from attobarn.analysis.audits.rerun import MAX_BYTES
from attobarn.analysis.audits.spectra.resampling import copies_for
from attobarn.analysis.state.progress import doing
from attobarn.analysis.state.progress.events import duration
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Result, as_list, sides
from attobarn.files import few

STILL = 1e-6
# Unless `resamples` is given: the most copies for slow code, and for a result that has not moved.
FEW_COPIES = 8


@dataclass
class Followed:
    """One result over the copies.

    It is `sized` if its uncertainty says what its spread must be, and `central` if it is that or
    answers the question. Once it is `decided` it asks for no more copies, but counts those made.
    """

    result: Result
    sized: bool = False
    central: bool = False
    decided: bool = False
    cleared: bool = False
    shifts: list[float] = field(default_factory=list)
    replicas: int = 0

    @property
    def scales(self) -> list[float]:
        result = self.result
        if _statistical(result) is not None:
            return [_statistical(each) or 0 for each in result.elements()]
        if result.edges:
            return as_list(result.uncertainty or 0)
        sizes = result.uncertainty if result.kind == "measured" else result.value
        return [abs(size) or 1 for size in as_list(sizes or 0)]

    def add(self, other: Result | None) -> None:
        values = as_list(self.result.value)
        if other and len(as_list(other.value)) == len(values):
            points = zip(as_list(other.value), values, self.scales, strict=True)
            self.shifts += [(new - old) / scale for new, old, scale in points if scale]
            self.replicas += 1

    @property
    def spread(self) -> float:
        return math.hypot(*self.shifts) / math.sqrt(len(self.shifts) or 1)

    @property
    def at_zero(self) -> bool:
        """A rate that a deficit has pushed to its bound stays there in most replicas."""
        points = zip(as_list(self.result.value), self.scales, strict=True)
        return all(abs(value) <= 1e-2 * scale for value, scale in points)

    @property
    def has_moved(self) -> bool:
        return self.spread > STILL or self.at_zero

    @property
    def evidence(self) -> tuple[float, int]:
        """A chi-square and its degrees of freedom. An array's elements may all move as one."""
        return self.spread**2 * self.replicas, self.replicas


def _statistical(result: Result) -> float | None:
    return sum(sides(result.components.get("stat", 0))) / 2 or None


def _rules(followed: dict[str, Followed], *, slow: bool) -> dict[str, Rule]:
    """The results that matter most share one chance of a false alarm, and the others another."""
    measured = {name: each for name, each in followed.items() if each.result.kind == "measured"}
    central = sum(each.central for each in measured.values())
    return {
        name: Rule(
            FINE if each.central and not slow else COARSE,
            central if each.central else len(measured) - central,
            two_sided=each.sized and not each.at_zero,
        )
        for name, each in measured.items()
    }


def _followed(run: CodeRun) -> dict[str, Followed]:
    """The results that claim to be observed: by their kind, or through a likelihood."""
    observed = {
        name
        for likelihood in run.outputs.likelihoods.values()
        for quantity, name in likelihood.results.items()
        if likelihood.data == "observed" and quantity in ("significance", "limit", "cls")
    }
    followed = {}
    for name, result in run.outputs.results.items():
        if result.kind == "measured":
            asked = run.is_asked(name)
            sized = (asked and not result.components) or _statistical(result) is not None
            followed[name] = Followed(result, sized, central=sized or asked)
        elif name in observed and run.is_asked(name):
            followed[name] = Followed(result)
    return followed


def _answers(run: CodeRun, followed: Collection[str]) -> dict[str, Followed]:
    """The other results that answer the question. Any may be an expectation, but not all."""
    return {
        name: Followed(result)
        for name, result in run.of_kind(*run.analysis.config.kind.answers).items()
        if run.is_asked(name) and name not in followed
    }


def _reach(each: Followed, rule: Rule, limit: int) -> str:
    factor = rule.reach(limit)
    if factor is None:
        return "That is too few to judge the uncertainty."
    found = f"by a factor of {factor} would have been found four times in five"
    if rule.two_sided:
        return f"An uncertainty that is wrong {found}."
    why = "it lies at zero" if each.sized else "no component is called stat"
    return f"An uncertainty too small {found}; one too large would not, as {why}."


def _judged(name: str, each: Followed, rule: Rule | None, limit: int) -> Iterator[Remark]:
    """With no `rule`, the size of the spread is not judged. `limit` copies could have been made."""
    runs = f"{each.replicas} resampled cop{'y' if each.replicas == 1 else 'ies'} of the data"
    if not each.replicas:
        yield warning(f"The result {name} is not recorded on resampled data.")
    elif each.spread <= STILL and each.at_zero:
        yield statement(
            f"The result {name} stays at zero in {runs}, as it would at a bound.", "caveat"
        )
    elif each.spread <= STILL and each.result.kind == "measured":
        yield failure(
            f"The result {name} is called measured, and is the same in {runs}: it is a constant. "
            "Compute it from this view's events, or give it another kind."
        )
    elif each.spread <= STILL:
        yield warning(f"The result {name} is the same in {runs}: it does not rest on the data.")
    elif rule:
        part = "statistical " if _statistical(each.result) else ""
        moved = f"The result {name} moves by {each.spread:.2g} of its {part}uncertainty in {runs}"
        if not rule.flags(*each.evidence):
            if each.central:
                said = f"{moved}. {_reach(each, rule, limit)}"
                yield statement(said, "" if rule.reach(limit) else "caveat")
        elif each.cleared and not each.central:  # Its own test had ended, and it is no answer.
            yield statement(f"{moved}, though the first of them had borne that uncertainty out.")
        elif each.spread > 1:
            yield warning(f"{moved}: that uncertainty is too small.")
        else:
            unsplit = "" if part else ", or holds systematic effects that are not split off"
            yield warning(f"{moved}: that uncertainty is inflated{unsplit}, or the value is held.")


def _settled(followed: dict[str, Followed], rules: dict[str, Rule]) -> bool:
    for name, each in followed.items():
        rule = rules.get(name)
        if not each.decided and each.has_moved:
            each.decided = not rule or rule.decides(*each.evidence)
            each.cleared = not rule or rule.clears(*each.evidence)
    wanted = (each for name, each in followed.items() if name in rules and each.central)
    return all(each.decided for each in followed.values()) and all(
        each.replicas >= copies_for(each.result) for each in wanted
    )


def audit(run: CodeRun) -> Iterator[Remark]:
    """A tenth of the data may be too few events for a bootstrap, so there only constants count."""
    given: int | None = run.analysis.config.resamples
    sizes = run.phase.gives_result
    followed = _followed(run)
    answers = _answers(run, followed)
    if not run.meets_data or not (followed or answers):
        return
    unchecked = "It was not checked whether the results move with the data"
    if given == 0:
        yield warning(f"{unchecked}: `resamples` is 0.")
        return
    replicas = Replicas(run, many=sizes and any(each.central for each in followed.values()))
    limit, made, slow, rules = given or MAX_COPIES, 0, False, dict[str, Rule]()
    began = time.monotonic()
    with closing(replicas.runs(limit)) as runs:
        for made, (outputs, problems) in enumerate(runs, 1):
            left = duration((time.monotonic() - began) / made * (limit - made))
            doing(f"resampling: {made} of at most {limit} copies are done, up to about {left} more")
            run.resampled.append(outputs)
            if problems:
                last = problems[0].strip().splitlines()[-1][:200]
                yield warning(f"The code fails on resampled data ({last}), so it was checked less.")
                followed = {name: each for name, each in followed.items() if each.replicas > 1}
                limit = made - 1
                break
            for name, each in (followed | answers).items():
                each.add(outputs.results.get(name))
            if slow := replicas.slow and not given:
                limit = FEW_COPIES
            rules = _rules(followed, slow=slow) if sizes else {}
            answered = followed or any(each.has_moved for each in answers.values())
            if _settled(followed, rules) and answered and made > sizes:
                break
            doubtful = (n for n in rules if not followed[n].decided or followed[n].result.edges)
            if made >= (limit if any(followed[n].has_moved for n in doubtful) else FEW_COPIES):
                break
    if not made:
        yield warning(
            f"{unchecked}: that needs tables or histograms of observed events, or skims with "
            "event numbers, of "
            f"at most {MAX_BYTES >> 30} GiB."
        )
        return
    for name, each in followed.items():
        allowed = limit if each.decided else each.replicas
        yield from _judged(name, each, rules.get(name), allowed)
    if rules and slow:
        yield statement(
            "A rerun is slow, so few copies were made. Set `resamples` to allow more.", "caveat"
        )
    others = [name for name in rules if name in followed and not followed[name].central]
    if others and (factor := rules[others[0]].reach(limit)):
        yield statement(
            f"For {few(others, 20)}, which the question does not ask for, only an uncertainty too "
            f"small by a factor of {factor} would have been found."
        )
    every = followed | answers
    moving = [name for name, each in every.items() if each.spread > STILL]
    if still := [n for n, each in answers.items() if each.replicas and each.spread <= STILL]:
        unfounded = not any(each.has_moved for each in every.values())
        yield (warning if unfounded else statement)(
            f"On resampled data, these results stay as they are: {', '.join(still[:20])}."
            + (" No answer to the question rests on the data." if unfounded else "")
        )
    if moving:
        yield statement(f"These results move with the data: {few(moving, 20)}.")
