"""Binned results: their covariances, their unfoldings, and how they compare with predictions."""

import math
import re
from collections.abc import Iterator

from attobarn.analysis.audits.base import CodeRun, statement, warning
from attobarn.analysis.audits.spectra import matrices, resampling, unfolding
from attobarn.analysis.audits.spelling import is_program, sources
from attobarn.analysis.state.covariance import are_comparable, chi2_tail, compared
from attobarn.analysis.state.records import Remark
from attobarn.analysis.state.results import Result, as_list

_CHI2 = re.compile(r"(?i)(?<![a-z])chi[-_ ^{]{0,2}(2|sq)|χ")


def _measured(run: CodeRun) -> dict[str, Result]:
    return {name: result for name, result in run.of_kind("measured").items() if result.edges}


def _unpublished(run: CodeRun) -> Iterator[Remark]:
    """An answer may well be folded, or be derived from another spectrum that is unfolded."""
    lacking = [n for n in _measured(run) if n not in run.outputs.unfoldings and run.is_asked(n)]
    if not lacking:
        return
    said = f"No unfolding is published for {', '.join(lacking[:10])}, so none was tested"
    programs = (text for file, text in sources(run.code).items() if is_program(file))
    is_expected = run.analysis.config.results or not run.outputs.unfoldings
    if is_expected and any("unfold" in text.casefold() for text in programs):
        yield warning(f"{said}, though the code speaks of unfolding.")
    else:
        yield statement(f"{said}.")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.casefold()))


def _is_borne_out(claim: Result, chi2: float, ndf: int) -> bool:
    """Its name does not tell a chi-square from the numbers that go with one."""
    value, forms = as_list(claim.value)[0], (chi2, chi2 / (ndf or 1), ndf, chi2_tail(chi2, ndf))
    return any(math.isclose(value, each, rel_tol=matrices.TOLERANCE) for each in forms)


def _comparisons(run: CodeRun) -> Iterator[Remark]:
    """Only its words tie a recorded chi-square to a prediction, so one that differs is advice."""
    claims = {
        name: result
        for name, result in run.of_kind("statistic").items()
        if _CHI2.search(f"{name} {result.description}") and not isinstance(result.value, list)
    }
    doubted, borne_out = dict[str, str](), set[str]()
    for name, result in _measured(run).items():
        for other, prediction in run.of_kind("expected", "reference").items():
            own = _words(other) - _words(name) or _words(other)
            named = [n for n, each in claims.items() if own <= _words(f"{n} {each.description}")]
            # Before the last view, the program's number could tell a secret factor.
            is_told = run.phase.gives_result and run.is_asked(name)
            if not ((named or is_told) and are_comparable(result, prediction)):
                continue
            chi2, ndf = compared(result, prediction)
            doubted |= dict.fromkeys(named, f"{name} against {other}")
            borne_out.update(each for each in named if _is_borne_out(claims[each], chi2, ndf))
            if is_told:
                yield statement(
                    f"With the covariance, {name} against {other} has a chi-square of {chi2:.1f} "
                    f"for {ndf} degrees of freedom (p = {chi2_tail(chi2, ndf):.2g}), "
                    "if the two are independent."
                )
    for claim, pair in doubted.items():
        if claim not in borne_out:
            text = f"The result {claim} is not the chi-square that the covariance gives for {pair}."
            yield statement(text, "advice")


def _checked(run: CodeRun) -> Iterator[Remark]:
    for name, result in run.outputs.results.items():
        yield from matrices.judged(name, result)
    for name, published in run.outputs.unfoldings.items():
        yield from unfolding.judged(name, published, run.outputs.results.get(name))
    yield from _unpublished(run)


def audit(run: CodeRun) -> Iterator[Remark]:
    """The code is frozen by the tenth, where few events may upset a sound method: it only warns."""
    for remark in _checked(run):
        is_spared = remark.weight == "failure" and run.phase.view == "partial"
        yield warning(remark.text) if is_spared else remark
    yield from _comparisons(run)


def on_resampled(run: CodeRun) -> Iterator[Remark]:
    """This makes no run of its own: it reads those of the check `dependence`."""
    for name, result in _measured(run).items():
        yield from resampling.follows_its_unfolding(name, run.outputs, run.resampled)
        if run.phase.gives_result:
            copies = [each.results[name] for each in run.resampled if name in each.results]
            yield from resampling.correlations(name, result, copies)
