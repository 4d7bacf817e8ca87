"""The blinded view and the tenth of the files that hold histograms and no table."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from attobarn.analysis.data import formats, parallel
from attobarn.analysis.data.reading.binned import listed, stored
from attobarn.analysis.data.reading.binned.rules import (
    HOW,
    Rules,
    Shape,
    WithheldError,
    require_independent_bins,
)
from attobarn.analysis.data.reading.binned.stored import Histogram
from attobarn.analysis.data.reading.passes import Passes, about
from attobarn.analysis.data.samples import FRACTION, Sample, Scale, needs_copy
from attobarn.errors import UsageError
from attobarn.files import few

NO_SCALE = (
    "a secret factor cannot hide histograms, since their edges and whole counts would give it "
    "away. Hide bins with a region, such as `x > 500`; or all of them, with no `blind:`; or "
    "none, with `blind: none`."
)
_NUMBER = re.compile(r"(?<![\w.{^])\d[\d,.]*(e[+-]?\d+)?")


def generator(*seed: object) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(seed).encode()).digest()))


def share_of(histogram: Histogram, hidden: Any, share: float, *seed: object) -> Histogram:
    """Counts are thinned. Which entry had which weight is not known, so others are only scaled."""
    if histogram.are_counts:
        return histogram.counted(lambda counts: generator(*seed).binomial(counts, share))
    scaled = histogram.holding(histogram.contents * share, histogram.variances * share**2)
    return scaled.without(hidden)


@dataclass
class _Written:
    """`digest` is of what a file's view holds. `withheld` has the reason for all that it lacks."""

    digest: str | None = None
    withheld: dict[str, str] = field(default_factory=dict)
    thinned: list[str] = field(default_factory=list)
    scaled: list[str] = field(default_factory=list)


def _picked(names: list[str], sample: Sample) -> list[str]:
    return [n for n in names if not sample.histograms or stored.is_named(n, sample.histograms)]


def _shapes(passes: Passes) -> tuple[list[str], list[Shape]]:
    sample = passes.job.sample

    def read(file: str) -> list[Shape]:
        path = passes.root / passes.job.sources[file]
        with about(file):
            if not formats.is_root(path):
                return []
            with stored.opened(path) as shelf:
                return [(name, shelf[name].axes) for name in _picked(shelf.names, sample)]

    files: list[str] = []
    shapes: dict[Shape, None] = {}
    for file, found in parallel.each(read, passes.report.withheld, passes.job.processes):
        files += [file] if found else []
        shapes |= dict.fromkeys(found)
    for pattern in sample.histograms:
        if not any(stored.is_named(path, [pattern]) for path, _ in shapes):
            raise UsageError(
                f"`histograms:` has {pattern!r}, which is no histogram of a ROOT file without a "
                "tree. Write it as in `signal_region/*`."
            )
    return files, list(shapes)


def _doubted(passes: Passes, rules: Rules, files: list[str]) -> dict[str, str]:
    """The listed histograms that seem to hold hidden events, each with its reason."""
    job, sample = passes.job, passes.job.sample
    has_lists = sample.control_histograms or sample.aux_histograms
    if sample.trust_blind or not (has_lists and sample.hides(job.view)):
        return {}
    sums = listed.Sums(rules)
    for file in files:
        with about(file), stored.opened(passes.root / job.sources[file]) as shelf:
            for name in _picked(shelf.names, sample):
                sums.add(name, shelf[name])
    return {
        name: f"they are listed, yet seem to hold events of {other} (if they hold no hidden one, "
        "give --trust-blind)"
        for name, other in sums.alike()
    }


def _write(passes: Passes, rules: Rules, doubted: dict[str, str], file: str) -> _Written:
    job, written, digest = passes.job, _Written(), hashlib.sha256()
    hides = job.sample.hides(job.view)

    def shown(shelf: stored.Shelf) -> Iterator[tuple[str, Histogram]]:
        for name in _picked(shelf.names, job.sample):
            histogram = shelf[name]
            try:
                if name in doubted:
                    raise WithheldError(doubted[name])
                hidden = rules.hidden((name, histogram.axes)) if hides else np.False_
                if hidden.any() and not hidden.all():
                    require_independent_bins(name, histogram, trusted=job.sample.trust_blind)
            except WithheldError as error:
                written.withheld[name] = str(error)
                continue
            if hidden.any():
                # A title may quote a count or a fit.
                histogram = replace(histogram, title=_NUMBER.sub("?", histogram.title))
            if job.view == "blinded" and hides:
                histogram = histogram.without(hidden)
            elif hides and not rules.is_auxiliary(name):
                (written.thinned if histogram.are_counts else written.scaled).append(name)
                seed = job.tenth_key or job.number_key, job.name, file, name
                histogram = share_of(histogram, hidden, FRACTION[job.view], *seed)
            digest.update(name.encode() + histogram.contents.tobytes())
            written.digest = digest.hexdigest()
            yield name, histogram

    target = passes.root / job.output / file
    with about(file), stored.opened(passes.root / job.sources[file]) as shelf:
        others = [] if job.sample.histograms else shelf.others
        written.withheld = dict.fromkeys(others, "they are no TH1, TH2 or TH3")
        stored.write(target, shown(shelf))
    if not written.digest:
        target.unlink()
    return written


def _tell(passes: Passes, written: list[_Written], rules: Rules, shapes: list[Shape]) -> None:
    job, report = passes.job, passes.report
    reasons: dict[str, dict[str, None]] = {}
    for each in written:
        for name, reason in each.withheld.items():
            reasons.setdefault(reason, {})[name] = None
    said = [f"{few(list(names))}, as {reason}" for reason, names in list(reasons.items())[:3]]
    if said:
        passes.warn(f"these stay hidden until unblinding: {'; '.join(said)}. {HOW}")
        report.partly_withheld = True
    if job.view == "blinded":
        if shown := list(dict.fromkeys(path for path, _ in shapes if rules.is_listed(path))):
            report.notices.append(
                f"The user vouched that these histograms of the sample {job.name} hold no hidden "
                f"event, so they were never blinded: {few(shown)}."
            )
        return
    if any(each.thinned for each in written):
        report.known_by = "bins"
        report.notices.append(
            f"In the tenth of the sample {job.name}, each histogram of counts is thinned by "
            "itself, so two that share events no longer agree."
        )
    if scaled := list(dict.fromkeys(name for each in written for name in each.scaled)):
        report.notices.append(
            f"Weighted histograms of the sample {job.name} cannot be thinned. In the tenth they "
            f"are those of the blinded view, times 0.1: {few(scaled)}."
        )


def write_views(passes: Passes) -> None:
    """Of the files that the report withholds, write those that have histograms to show."""
    job, report = passes.job, passes.report
    if job.only is not None:
        return  # They are small, and are left to the step that puts the view together.
    files, shapes = _shapes(passes)
    if not files:
        return
    if isinstance(job.sample.blind, Scale) and job.sample.hides(job.view):
        if job.view == "blinded" and not (job.final or passes.tables):
            raise UsageError(NO_SCALE)
        return
    rules = Rules(job.sample, shapes)
    doubted = _doubted(passes, rules, files)
    written = dict(parallel.each(partial(_write, passes, rules, doubted), files, job.processes))
    kept = {file: each.digest for file, each in written.items() if each.digest}
    report.kept |= kept
    report.withheld = [file for file in report.withheld if file not in kept]
    _tell(passes, list(written.values()), rules, [s for s in shapes if s[0] not in doubted])
    uncut = job.sample.model_copy(update={"histograms": []})
    if narrowed := [file for file in kept if needs_copy(uncut, "full", file)]:
        passes.warn(f"no cut on events applies to the histograms of {few(narrowed)}.")
