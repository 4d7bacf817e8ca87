"""Recorded numbers that rest on nothing: no data, no simulation and no declared input.

A number is cleared only by being seen to move, in a rerun with those varied. Every other is
disclosed. That is a statement where a computed number may well stand still, and else a warning.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.constants.drawn import drawn
from attobarn.analysis.audits.constants.recorded import (
    GIVEN,
    Number,
    digits,
    given,
    recorded,
    unmoved,
)
from attobarn.analysis.audits.constants.varying import Variations, Way
from attobarn.analysis.audits.literals import degrees_of_freedom
from attobarn.analysis.audits.spelling import (
    Literal,
    Statement,
    is_program,
    lines_behind,
    literals,
    rounded,
    sources,
    statements,
    terms,
)
from attobarn.analysis.data.parallel import process_count
from attobarn.analysis.state.records import Code, Computed, Remark
from attobarn.analysis.state.results import Outputs, as_list

CHECK = __name__.rpartition(".")[2]
# A change can hide in the rounding of a number with no more digits than this.
COARSE = 3
# A number within NEAR of a typed term of its formula is that term, unless it moves by over STILL.
NEAR, STILL = 0.01, 0.001
MAX_NAMED = 25
# A run that fails is made again for each of its ways alone.
PLAN: tuple[set[Way], ...] = (
    {"events", "values", "files", "inputs"},
    {"events", "histograms", "references"},
    {"whole"},
)
MAX_RUNS = 8


def explained(outputs: Outputs) -> Callable[[Number], bool]:
    """A test of whether a number is a label, or the copy of one that is declared."""
    declared = {rounded(v * scale) for v in given(outputs, *GIVEN) for scale in (1, 100, 1000)}
    inputs = (result for result in outputs.results.values() if result.kind == "input")
    with_units = {(rounded(value), r.unit) for r in inputs for value in as_list(r.value)}

    def test(number: Number) -> bool:
        if number.role == "result":
            return (number.value, outputs.results[number.name].unit) in with_units
        return number.role == "label" or number.value in declared

    return test


def unproven(computed: Computed) -> list[Number]:
    """The whole or rounded numbers that stood still, and that drew only a statement."""
    remarks = (r for r in computed.audit.remarks if r.check == CHECK and r.weight == "statement")
    places = {place for remark in remarks if not remark.code for place in remark.places}
    is_explained = explained(computed.outputs)
    numbers = (n for n in recorded(computed.outputs) if n.value and n.place in places)
    return list({n.place: n for n in numbers if not is_explained(n)}.values())


@dataclass
class Judge:
    run: CodeRun
    _behind: dict[str, set[tuple[str, int]]] = field(default_factory=dict)

    @cached_property
    def _texts(self) -> dict[str, str]:
        return sources(self.run.code)

    @cached_property
    def _statements(self) -> list[Statement]:
        programs = ((file, text) for file, text in self._texts.items() if is_program(file))
        return [each for program in programs for each in statements(*program)]

    @cached_property
    def _spelled(self) -> dict[float, list[Literal]]:
        found: dict[float, list[Literal]] = {}
        for file, text in self._texts.items():
            for literal in () if file.endswith(".md") else literals(file, text):
                found.setdefault(literal.value, []).append(literal)
        return found

    @cached_property
    def _is_explained(self) -> Callable[[Number], bool]:
        return explained(self.run.outputs)

    @cached_property
    def _terms(self) -> list[Literal]:
        programs = ((file, text) for file, text in self._texts.items() if is_program(file))
        return [each for program in programs for each in terms(*program)]

    def _lines_behind(self, name: str) -> set[tuple[str, int]]:
        if name not in self._behind:
            self._behind[name] = lines_behind(name, self._statements)
        return self._behind[name]

    def _typed_term(self, number: Number) -> Literal | None:
        """The constant that makes up nearly all of a number, as in `2.7 + 1e-9 * events`."""
        result = self.run.outputs.results.get(number.name)
        is_round = number.value.is_integer() or digits(number.value) <= COARSE
        if is_round or (result and result.kind == "closure"):
            return None
        near = (t for t in self._terms if math.isclose(t.value, number.value, rel_tol=NEAR))
        return next((t for t in near if (t.file, t.line) in self._lines_behind(number.name)), None)

    def slack(self, number: Number) -> float:
        return STILL * number.value if self._typed_term(number) else 0

    def _may_reach(self, literal: Literal, name: str) -> bool:
        if not is_program(literal.file) or (literal.value.is_integer() and not literal.bound):
            return literal.bound
        behind = self._lines_behind(name)
        if behind:
            return (literal.file, literal.line) in behind
        # The code puts the name together, so any line may lead to it, and some line has a 1.
        return literal.bound and literal.value != 1

    def spelling(self, number: Number) -> Literal | None:
        """Any code holds short numbers, so those count only where they may reach the record."""
        value = number.value
        same = self._spelled.get(value, [])
        in_percent = self._spelled.get(rounded(value / 100), [])
        near = (each for each in (*same, *in_percent) if self._may_reach(each, number.name))
        if digits(value) > 2:
            elsewhere = same
        else:
            elsewhere = [each for each in same if each.bound and not value.is_integer()]
        return next(chain(near, elsewhere), None) or self._typed_term(number)

    def is_asimov(self, number: Number) -> bool:
        """A fit to Asimov data gives back the signal strength that was put in, but for noise."""
        is_expected = number.role == "result" and number.name in self.run.of_kind("expected")
        return is_expected and math.isclose(number.value, 1, rel_tol=STILL)

    def is_suspect(self, number: Number) -> bool:
        """Whether a computed number could not be expected to stand still like this."""
        if self._is_explained(number):
            return False
        if self.is_asimov(number):
            return self.spelling(number) is not None
        # A p-value on Asimov data is 1 but for the fit's noise.
        if math.isclose(number.value, round(number.value), rel_tol=1e-7):
            asked = number.place in self.run.analysis.config.results
            return asked or self.spelling(number) is not None
        may_be_rounded = number.role == "entry" and digits(number.value) <= COARSE
        return not may_be_rounded or self.spelling(number) is not None


def _inherited(judge: Judge, numbers: list[Number]) -> tuple[list[Number], list[Number]]:
    """What the last round's audit leaves open, and what it has shown to stand still."""
    run, last = judge.run, judge.run.round.before
    before = last.computed if last else None
    remarks = [r for r in before.audit.remarks if r.check == CHECK] if before else []
    if not before or not remarks:
        return numbers, []
    known = {(number.place, number.value) for number in recorded(before.outputs)}
    stood = {place for remark in remarks for place in remark.places}
    same_code = before.code == run.computed.code
    unknown, still = list[Number](), list[Number]()
    for number in numbers:
        if (number.place, number.value) not in known:
            unknown.append(number)
        elif number.place in stood:
            (still if same_code or not judge.is_suspect(number) else unknown).append(number)
        elif not same_code and judge.spelling(number):
            unknown.append(number)  # It may have been pasted in.
    return unknown, still


@contextmanager
def begun(run: CodeRun) -> Iterator[None]:
    """Make the first varied run on a spare core, while the data are being resampled.

    That is for an analysis with simulation, whose numbers no resampled data can move.
    """
    config = run.analysis.config
    has_simulation = any(sample.kind == "mc" for sample in config.samples.values())
    is_due = has_simulation and run.phase.sealed and run.round.number == 1 and config.resamples != 0
    with ThreadPoolExecutor(1) as pool:
        if is_due and process_count() > 1:
            run.varied.append(pool.submit(lambda: Variations(run).rerun(PLAN[0])))
        yield


def _tried(judge: Judge, numbers: list[Number], hindrances: list[str]) -> list[Number]:
    """Those that move in no rerun. One is made only while it could spare a warning."""
    run = judge.run
    for outputs in run.resampled:
        numbers = unmoved(numbers, outputs, judge.slack)
    if not any(map(judge.is_suspect, numbers)) and (run.resampled or not numbers):
        return numbers
    variations, plan, failure = Variations(run), list(PLAN), ""
    cited = given(run.outputs, "reference")
    while plan and variations.made < (run.analysis.config.resamples or MAX_RUNS):
        ways = plan.pop(0)
        if run.varied:
            made = run.varied.pop().result()
            variations.made += made is not None
        else:
            made = variations.rerun(ways)
        if made is not None:
            outputs, problems = made
            # A result that only repeats a reference moves with it, and is no result for that.
            copies = [n for n in numbers if n.role == "result" and n.value in cited]
            kept = {
                *unmoved(numbers, outputs, judge.slack),
                *(copies if "references" in ways else ()),
            }
            numbers = [number for number in numbers if number in kept]
            if problems and len(ways) > 1:
                plan[:0] = [{way} for way in sorted(ways)]
            elif problems:
                failure = problems[0].strip().splitlines()[-1][:200]
            if not any(map(judge.is_suspect, numbers)):
                return numbers
    if failure:
        hindrances.append(f"The code failed in one such run ({failure}).")
    if variations.fixed:
        hindrances.append(f"Files of {', '.join(sorted(variations.fixed))} could not be varied.")
    return numbers


def _named(judge: Judge, numbers: list[Number], *, with_lines: bool) -> str:
    tables, counts = judge.run.outputs.tables, Counter(number.name for number in numbers)
    items: dict[str, str] = {}
    for number in numbers:
        name, count = number.name, counts[number.name]
        if name in tables:
            item = f"{count} {'entry' if count == 1 else 'entries'} of the table {name}"
        else:
            item = number.place if count == 1 else f"{count} numbers of {name}"
        if with_lines and (literal := judge.spelling(number)):
            shown = literal.value if judge.slack(number) else number.value
            item += f" ({shown:.{digits(shown) + 6}g} is in {literal.file}, "
            item += f"line {literal.line})"
        items.setdefault(name, item)
    more = f"; and {len(items) - MAX_NAMED} more" if len(items) > MAX_NAMED else ""
    return "; ".join(list(items.values())[:MAX_NAMED]) + more


def _varied(run: CodeRun) -> str:
    kinds = {sample.kind for sample in run.analysis.config.samples.values()}
    words = {"data": "the data", "mc": "the simulation", "aux": "the auxiliary files"}
    own = ", ".join(word for kind, word in words.items() if kind in kinds)
    return f"{own} and the declared inputs" if own else "the declared inputs"


def audit(run: CodeRun) -> Iterator[Remark]:
    judge, hindrances = Judge(run), list[str]()
    numbers = [number for number in recorded(run.outputs) if number.value]
    if not numbers:
        return
    names = drawn(run.code)
    by_chance = [n for n in numbers if n.name in names and n.role in ("result", "entry")]
    settled = set(by_chance)
    unknown, still = _inherited(judge, [n for n in numbers if n not in settled])
    if run.analysis.config.resamples != 0:
        unknown = _tried(judge, unknown, hindrances)
    else:
        hindrances.append("The code was not run again, as `resamples` is 0.")
    still += unknown
    left = len(still) + len(by_chance)
    varied = _varied(run)
    yield statement(
        f"Of {len(numbers)} recorded numbers other than inputs and zeros, "
        f"{len(numbers) - left} were seen to move with {varied}"
        + (f", and {left} {'was' if left == 1 else 'were'} not." if left else ".")
    )
    if by_chance:
        said = f"Made of random numbers and typed constants alone ({len(by_chance)}): "
        said += f"{_named(judge, by_chance, with_lines=False)}."
        yield statement(said).model_copy(update={"places": [n.place for n in by_chance]})
    suspects = list(filter(judge.is_suspect, still))
    harmless = [number for number in still if not judge.is_suspect(number)]
    ndf = set(degrees_of_freedom(run)) if harmless else set()
    reasons: list[tuple[Code, str, Callable[[Number], bool]]] = [
        ("explained", "Labels and copies of inputs", explained(run.outputs)),
        ("ndf", "Degrees of freedom of a fit", lambda number: number.place in ndf),
        ("explained", "Expected values of 1, as on Asimov data", judge.is_asimov),
        ("", "Whole or rounded numbers, which can hide a small change", lambda _: True),
    ]
    for code, reason, applies in reasons:
        if own := list(filter(applies, harmless)):
            harmless = [number for number in harmless if not applies(number)]
            said = f"{reason} ({len(own)}): {_named(judge, own, with_lines=False)}."
            yield statement(said, code).model_copy(update={"places": [n.place for n in own]})
    if suspects:
        said = (
            f"These numbers were not seen to depend on {varied.replace(' and ', ' or ')}, so they "
            f"may be typed: {_named(judge, suspects, with_lines=True)}."
        )
        yield warning(" ".join([said, *hindrances])).model_copy(
            update={"places": [number.place for number in suspects]}
        )
