"""Each published likelihood is fitted again by refitter.py, and the code's claims must agree."""

import hashlib
import json
import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from attobarn.analysis.audits.base import CodeRun, failure, statement, warning
from attobarn.analysis.audits.validity import FIT_P
from attobarn.analysis.execution.script import KILLED
from attobarn.analysis.state.covariance import chi2_tail
from attobarn.analysis.state.folder import load_if_there
from attobarn.analysis.state.records import Remark, Stored
from attobarn.analysis.state.results import Likelihood, Result, as_list
from attobarn.errors import AttobarnError
from attobarn.files import Strict, save, sha256
from attobarn.hpc.allocation import in_job
from attobarn.sandbox import ROOT, Mount, Sandbox

# The program that refits a likelihood of each format.
REFITTERS = {"pyhf": Path(__file__).with_name("refitter.py")}
# What claim and refit may differ by: mu in its uncertainty, a significance in sigma, a limit or
# a CLs as a share. The second is for a result that toys may have given, where asymptotics fail.
TOLERANCES = {
    "mu": (0.05, 0.05),
    "significance": (0.05, 0.4),
    "limit": (0.03, 0.3),
    "cls": (0.02, 0.5),
}
SIZE_RATIO = (0.7, 1.3)
FEW_EVENTS = 5
TINY_BACKGROUND = 1e-3
TINY_CLS = 1e-3
MAX_PULL = 3
MIN_CONSTRAINT = 0.2
MAX_MISMATCH = 3


class Health(Strict):
    """`pulls` has each constrained parameter's shift and uncertainty, in its prior's width."""

    covariance_ok: bool
    at_bound: list[str]
    mu: float
    mu_error: float
    pulls: dict[str, tuple[float, float]]
    deviance: float
    ndf: int


class Refit(Stored):
    """The yields are each bin's before the fit; `total` has the signal at mu = 1."""

    invalid: str = ""
    failed: str = ""
    channel_of_bin: list[str] = []
    observed: list[float] = []
    background: list[float] = []
    total: list[float] = []
    fit: Health | None = None
    injection: list[tuple[float, float]] = []
    values: dict[str, list[float]] = {}


def refit(
    workspace: Path,
    quantities: Sequence[str],
    sandbox: Sandbox,
    limit: float,
    format_: str = "pyhf",
) -> Refit | None:
    """None if the image lacks pyhf or iminuit. The container sees nothing of the analysis' code."""
    mounts = [
        Mount(workspace, f"{ROOT}/workspace.json"),
        Mount(REFITTERS[format_], f"{ROOT}/refitter.py"),
    ]
    command = ["python", "-I", f"{ROOT}/refitter.py", f"{ROOT}/workspace.json", *quantities]
    outcome, printed = Sandbox(sandbox.image, mounts, engine=sandbox.engine, workdir=ROOT).capture(
        shlex.join(command), timeout=limit
    )
    last = printed.decode(errors="replace").strip().rpartition("\n")[2]
    if outcome.status == 77 or outcome.timed_out:
        return None
    if outcome.status in KILLED and in_job():
        raise AttobarnError(
            "The refit was killed, perhaps for lack of memory. Resume to try again."
        )
    if outcome.status:
        return Refit(failed=last[:300] or f"it ended with status {outcome.status}")
    return Refit.model_validate_json(last)


def _not_finite(value: object, place: str) -> Iterator[str]:
    if isinstance(value, float) and not math.isfinite(value):
        yield f"{place.lstrip('.')!a} is {value}"
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _not_finite(item, f"{place}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _not_finite(item, f"{place}[{index}]")


def _flaw(workspace: Path) -> str:
    """Why no program could read this file as JSON, which has neither NaN nor infinity."""
    try:
        return next(_not_finite(json.loads(workspace.read_bytes()), ""), "")[:300]
    except (ValueError, RecursionError) as error:
        return f"it is not JSON ({error})"


def _kept_refit(run: CodeRun, workspace: Path, format_: str, quantities: list[str]) -> Refit | None:
    analysis = run.analysis
    key = hashlib.sha256(repr([sha256(workspace), sha256(REFITTERS[format_]), quantities]).encode())
    record = run.files.with_name(f"refit-{key.hexdigest()[:16]}.json")
    sandbox = Sandbox(analysis.image, engine=analysis.config.sandbox)
    made = load_if_there(record, Refit)
    if made is None:
        made = refit(workspace, quantities, sandbox, analysis.config.compute_timeout, format_)
        if made and not made.failed:
            save(record, made)
    return made


def _bins(name: str, made: Refit, *, searches: bool) -> Iterator[Remark]:
    rows = list(zip(made.channel_of_bin, made.observed, made.background, made.total, strict=True))
    for index, (channel, seen, background, total) in enumerate(rows):
        where = f"bin {index - made.channel_of_bin.index(channel) + 1} of {channel} in {name}"
        if min(background, total, seen) < 0:
            yield failure(f"The {where} has a negative yield. Merge it with a neighbour.")
        elif (seen or total > background) and (background if searches else total) < TINY_BACKGROUND:
            yield failure(
                f"The {where} expects a background of {background:.2g}, which invents "
                "significance. Merge bins, choosing on simulation."
            )
    for channel in dict.fromkeys(made.channel_of_bin):
        seen, low, high = map(
            sum, zip(*(row[1:] for row in rows if row[0] == channel), strict=True)
        )
        nearest = min(max(seen, low), max(low, high))
        far = abs(seen - nearest) > 5 * math.sqrt(max(seen, nearest))
        if far and max(seen, nearest) > MAX_MISMATCH * min(seen, nearest):
            yield warning(
                f"In {channel} of {name}, {seen:g} events are observed where {low:.3g} to "
                f"{high:.3g} are predicted. Is the prediction normalised to this view's data?",
                "view_share",
            )


def _health(name: str, made: Refit, fit: Health) -> Iterator[Remark]:
    if not fit.covariance_ok:
        yield failure(f"The refit of {name} has no positive-definite covariance.")
    if fit.at_bound:
        yield failure(f"The refit of {name} ends with {', '.join(fit.at_bound[:5])} at a bound.")
    for parameter, (pull, width) in fit.pulls.items():
        if abs(pull) > MAX_PULL:
            yield warning(f"The refit of {name} pulls {parameter} by {pull:+.1f} sigma.")
        if width < MIN_CONSTRAINT:
            yield warning(f"The refit of {name} narrows {parameter} to {width:.2f} of its prior.")
    if fit.ndf > 0 and (p_value := chi2_tail(fit.deviance, fit.ndf)) < FIT_P:
        yield warning(f"The likelihood {name} describes its data badly: p = {p_value:.2g}.")
    for injected, found in made.injection:
        if abs(found - injected) > max(0.1 * min(fit.mu_error, 1), 0.01 * injected):
            yield failure(
                f"A signal of {injected:g} injected into {name} comes back as {found:.3g}."
            )


def _claim(quantity: str, name: str, claim: Result, made: Refit, *, sparse: bool) -> Remark:
    assert made.fit
    value = as_list(claim.value)[0]
    candidates = made.values[quantity][: 1 if quantity == "cls" else None]  # Its band follows.
    own = min(candidates, key=lambda each: abs(each - value))
    kind = quantity.removeprefix("expected_")
    if kind == "significance":
        value = max(value, 0)  # A deficit may be quoted with a sign.
    scale = {"mu": made.fit.mu_error, "significance": 1, "limit": own, "cls": max(own, TINY_CLS)}[
        kind
    ]
    tight, loose = (share * scale for share in TOLERANCES[kind])
    own_shown, shown = (0 if abs(each) < 1e-4 * scale else each for each in (own, value))
    said = f"attobarn's own refit gives {own_shown:.4g} for {name}, and the code {shown:.4g}"
    if abs(value - own) > (loose if sparse else tight):
        return failure(f"{said}. Publish the likelihood that the result is computed from.")
    if abs(value - own) > tight:
        return warning(f"{said}. Only toys could justify the difference.")
    size = as_list(claim.uncertainty or 0)[0] / made.fit.mu_error
    inside = made.fit.mu > 2 * made.fit.mu_error or made.fit.mu < -0.1 * made.fit.mu_error
    if kind == "mu" and inside and size and not SIZE_RATIO[0] <= size <= SIZE_RATIO[1]:
        return warning(f"{said}, with {size:.2g} times the refit's uncertainty.")
    return statement(f"{said}.")


def _likelihood(run: CodeRun, name: str, published: Likelihood) -> Iterator[Remark]:
    results = run.outputs.results
    workspace = run.files / "likelihoods" / Path(published.file).name
    if published.file != f"likelihoods/{workspace.name}" or not workspace.is_file():
        yield failure(f"The likelihood {name} has no file. Let barn.likelihood write it.")
        return
    for result in published.results.values():
        if result not in results or isinstance(results[result].value, list):
            yield failure(f"The likelihood {name} names {result}, which is no single result.")
            return
    if flaw := _flaw(workspace):
        yield failure(f"In the likelihood {name}, {flaw}. Find where that comes from, and mend it.")
        return
    claims = published.results
    quantities = [f"{q}={results[result].cl or 0.95}" for q, result in claims.items()]
    made = _kept_refit(run, workspace, published.format, quantities)
    if made is None:
        yield warning(f"{name} was not refitted: the image lacks pyhf or iminuit, or time ran out.")
        return
    if made.invalid:
        yield failure(
            f"The likelihood {name} is no valid {published.format} workspace: {made.invalid}"
        )
        return
    yield from _bins(name, made, searches=run.analysis.config.type == "search")
    if made.failed or made.fit is None:
        yield failure(f"The refit of {name} does not converge: {made.failed}")
        return
    yield from _health(name, made, made.fit)
    signals = [total - bkg for total, bkg in zip(made.total, made.background, strict=True)]
    # The bins that hold the signal are the ones that matter.
    fewest = min(
        b
        for b, s in zip(made.background, signals, strict=True)
        if s >= 0.1 * max(signals) or max(signals) <= 0
    )
    sparse = fewest < FEW_EVENTS
    for quantity, result in claims.items():
        yield _claim(quantity, result, results[result], made, sparse=sparse)
    if sparse:
        yield statement(
            f"A bin of {name} with signal in it expects {fewest:.2g} background events, too few "
            "to rely on asymptotic formulae without toys.",
            "caveat",
        )
    if not claims:
        yield warning(
            f"The likelihood {name} names no result, so none was compared with its refit."
        )


def audit(run: CodeRun) -> Iterator[Remark]:
    likelihoods = run.outputs.likelihoods
    for name, published in likelihoods.items():
        yield from _likelihood(run, name, published)
    if "fit" in run.phase.checks and not likelihoods and run.analysis.config.type == "search":
        yield warning("No likelihood is published, so attobarn could not repeat the fit.")
