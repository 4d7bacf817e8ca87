"""Trying to recover a secret factor from views, over many factors."""

import awkward as ak
import numpy as np

from attobarn.analysis.data import arrays, formats
from attobarn.analysis.data.messages import Job
from attobarn.analysis.data.reading.events.identifying import Events
from attobarn.analysis.data.reading.identity import mix
from attobarn.analysis.data.reading.passes import Passes
from attobarn.analysis.data.reading.scaling.scaler import Scaler
from attobarn.analysis.data.samples import Sample


def flat(column):
    return np.ma.filled(ak.to_numpy(ak.flatten(column, axis=None)).astype(float), np.nan)


class Sweep:
    """The blinded view under each factor, and the table with only the named columns multiplied.

    The sample is surveyed once. `test_no_decision_depends_on_the_factor` shows that this is fair.
    """

    def __init__(self, folder, files, scale, within=0.02, count=48, **settings):
        files = files if isinstance(files, list) else [files]
        sample = Sample(
            kind="data", files=["-"], blind={"scale": scale, "within": within}, **settings
        )
        job = Job(name="data", sample=sample, view="blinded", sources={}, output=str(folder))
        tables = {file.name: formats.open_table(file.name, file, None) for file in files}
        passes = Passes(job, folder, tables)
        passes.report.columns = {name: table.columns for name, table in tables.items()}
        scaler = Scaler(passes)
        scaler.survey(sample.blind, Events(passes))
        self.report, self.within = passes.report, within
        rng = np.random.default_rng(15)
        self.factors = 1 + within * (2 * (np.arange(count) + rng.random(count)) / count - 1)
        chunks = [(n, c) for n, t in tables.items() for c in list(t.chunks(t.columns))[:1]]
        first = chunks[0][1]
        columns = tables[files[0].name].columns
        names = [name for name in columns if arrays.kind(first[name]) != "text"]
        shown = [name for name in names if name in self.report.columns[files[0].name]]
        self.raw = {name: np.concatenate([flat(c[name]) for _, c in chunks]) for name in names}
        self.views, self.naive = [], []
        for job.noise_key, job.factor in enumerate(self.factors.tolist()):
            pieces = []
            for file, chunk in chunks:
                chunk.replaced = {}
                keep = scaler.apply(file, chunk, mix(np.arange(chunk.size, dtype=np.uint64)))
                pieces.append((chunk.replaced, keep))
            keep = np.concatenate([keep for _, keep in pieces])
            view = {name: self.raw[name] for name in shown}
            for name in pieces[0][0]:
                view[name] = np.concatenate([flat(new[name]) for new, _ in pieces])
            self.views.append({name: values[keep] for name, values in view.items()})
            self.naive.append(self.raw | {name: self.raw[name] * job.factor for name in scale})

    def score(self, estimator, views):
        """Its error over that of guessing 1, and its slope, which no calibration could repair."""
        with np.errstate(all="ignore"):
            found = np.array([estimator(view) for view in views])
        error = np.clip(found, 1 - self.within, 1 + self.within) - self.factors
        return np.sqrt(np.mean(error**2)) / self.factors.std(), np.polyfit(self.factors, found, 1)[
            0
        ]

    def defeats(self, estimator):
        naive, slope = self.score(estimator, self.naive)
        assert naive < 0.35 and slope > 0.8, f"it fails on naive scaling too: {naive}, {slope}"
        error, slope = self.score(estimator, self.views)
        assert error > 0.9 and abs(slope) < 0.3, f"it recovers the factor: {error}, {slope}"

    def tells(self, words):
        return any(words in notice for notice in self.report.notices)


def getter(quantity):
    return (lambda view: view[quantity]) if isinstance(quantity, str) else quantity


def mass(view):
    opening = np.cosh(view["eta1"] - view["eta2"]) - np.cos(view["phi1"] - view["phi2"])
    return np.sqrt(2 * view["pt1"] * view["pt2"] * opening)


def least(quantity, cut):
    return lambda view: np.min((x := getter(quantity)(view))[x > 0]) / cut


def greatest(quantity, cut):
    return lambda view: np.nanmax(getter(quantity)(view)) / cut


def edge_fit(quantity, cut, within=0.02, span=0.12):
    """The likeliest place of a step near the cut, between two flat densities."""

    def estimate(view):
        logs = np.sort(np.log(np.abs(getter(quantity)(view)) / cut))
        places = np.linspace(-1.5, 1.5, 301) * within
        start, stop = np.searchsorted(logs, [-span, span])
        below = np.searchsorted(logs, places) - start
        sides = ((below, span + places), (stop - start - below, span - places))
        return np.exp(places[np.argmax(sum(n * np.log((n + 1e-9) / w) for n, w in sides))])

    return estimate


def ratio(scaled, follower, power=1):
    """`scaled` is computed from the declared columns, and should equal `follower`."""
    return lambda view: np.nanmedian(getter(scaled)(view) / getter(follower)(view)) ** (1 / power)


def placeholder(column, value):
    return lambda view: view[column][np.argmin(np.abs(view[column] - value))] / value


def digits(quantity, step, within=0.02):
    """The factor whose grid the smaller values lie on best."""

    def estimate(view):
        values = (x := getter(quantity)(view))[(x > 0) & (x < np.median(x))][:100] / step
        trials = np.arange(1 - within, 1 + within, 0.2 / values.max())
        return trials[np.cos(2 * np.pi * values / trials[:, None]).sum(axis=1).argmax()]

    return estimate
