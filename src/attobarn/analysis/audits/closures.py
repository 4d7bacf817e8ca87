"""Closure tests, graded by their numbers and followed from one run of the code to the next."""

from collections.abc import Iterable, Iterator

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.state.covariance import chi2, chi2_tail
from attobarn.analysis.state.folder import load_if_there
from attobarn.analysis.state.phases import Phase
from attobarn.analysis.state.records import FailedClosures, Remark
from attobarn.analysis.state.results import Result, as_list
from attobarn.files import save

CLOSURE_P = 0.05
MAX_PULL = 5
EXACT = 1e-3
# How many times coarser than every measurement in its unit a test may be.
MAX_COARSENESS = 10
FAILED = "failed_closures.json"


def pulls_of(result: Result) -> list[float]:
    assert result.truth is not None
    assert result.uncertainty is not None
    points = zip(*map(as_list, (result.value, result.truth, result.uncertainty)), strict=True)
    pulls = []
    for value, truth, uncertainty in points:
        towards_truth = result.down if value > truth else result.up
        pulls.append((value - truth) / (towards_truth or uncertainty))
    return pulls


def _fault(test: Result, count: int) -> str:
    """Why one of `count` tests fails. A sound analysis fails one time in twenty in all."""
    pulls = pulls_of(test)
    p_value = chi2_tail(sum(pull * pull for pull in pulls), len(pulls))
    if test.covariance:
        pairs = zip(as_list(test.value), as_list(test.truth or 0), strict=True)
        p_value = chi2_tail(*chi2([value - truth for value, truth in pairs], test.covariance))
    worst = max(pulls, key=abs)
    failed = p_value < CLOSURE_P / count or abs(worst) > MAX_PULL
    return f"p = {p_value:.2g}, largest pull {worst:+.1f}" if failed else ""


def _size(result: Result) -> float:
    return max(as_list(result.uncertainty or 0))


def ever_failed(
    run: CodeRun, file: str, failing: dict[str, Result], phases: Iterable[Phase]
) -> dict[str, Result]:
    """Tests as they were when they first failed in earlier runs. Those `failing` now are kept."""
    failed: dict[str, Result] = {}
    for phase in phases:
        path = run.analysis.folder(phase) / file
        known = load_if_there(path, FailedClosures) or FailedClosures()
        if phase == run.phase and failing.keys() - known.tests.keys():
            save(path, FailedClosures(tests=failing | known.tests))
        failed |= known.tests
    return failed


def _excused(run: CodeRun, tests: dict[str, Result]) -> Iterator[Remark]:
    """Tests that failed in any run that an author saw, and were not made to hold by mending."""
    failing = {name: test for name, test in tests.items() if _fault(test, len(tests))}
    for name, old in ever_failed(run, FAILED, failing, run.phase.so_far).items():
        was = f"The closure test {name} failed ({_fault(old, 1)})"
        if (test := tests.get(name)) is None:
            yield warning(f"{was}, and was then removed.")
        elif _fault(test, len(tests)):
            continue
        elif len(as_list(test.value)) == len(as_list(old.value)) and not _fault(
            test.model_copy(update={"value": old.value}), len(tests)
        ):
            yield warning(f"{was}. It was then loosened so far that the same numbers would pass.")
        else:
            yield statement(f"{was} before the code was changed.", "caveat")


def audit(run: CodeRun) -> Iterator[Remark]:
    tests = run.of_kind("closure")
    if "closure" in run.phase.checks and not tests:
        yield failure(
            'There is no closure test. Record one: barn.result(..., kind="closure", truth=...).'
        )
    measured = run.of_kind("measured").values()
    for name, test in tests.items():
        if fault := _fault(test, len(tests)):
            yield failure(
                f"The closure test {name} fails: {fault}. Find and remove the bias. "
                "A new seed or a wider uncertainty is no cure."
            )
        if not test.asimov and max(map(abs, pulls_of(test))) < EXACT:
            yield warning(f"The closure test {name} is exact and not marked asimov. Could it fail?")
        sizes = [_size(result) for result in measured if test.unit and result.unit == test.unit]
        if sizes and _size(test) > MAX_COARSENESS * max(sizes):
            yield warning(
                f"The closure test {name} is {_size(test) / max(sizes):.0f} times coarser than "
                "the measurement, so it would pass with a bias that matters."
            )
    yield from _excused(run, tests)
