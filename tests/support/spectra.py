"""barn in this process, and simulated spectra with four honest ways to unfold them."""

import math
import runpy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from attobarn.analysis.blinding.mounts import LIBRARY
from attobarn.analysis.state.results import Outputs, read_outputs


def barn_in(folder: Path) -> SimpleNamespace:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text('{"view": "full", "fraction": 1, "samples": {}}')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BARN_MANIFEST", str(folder / "manifest.json"))
        patch.setenv("BARN_OUTPUT", str(folder / "out"))
        return SimpleNamespace(**runpy.run_path(str(LIBRARY / "barn.py")))


def outputs_of(barn: SimpleNamespace) -> Outputs:
    outputs, problems = read_outputs(barn.output)
    assert not problems
    return outputs


@dataclass
class Setup:
    """`weights` are those of each measured bin's events, as a trigger's prescale gives them."""

    edges: np.ndarray
    response: np.ndarray
    prior: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    bins: slice

    def draw(self, rng):
        return self.weights * rng.poisson(self.response @ self.truth / self.weights)

    def redraw(self, data, rng):
        return self.weights * rng.poisson(data / self.weights)


def _smearing(edges, widths):
    centres, erf = (edges[1:] + edges[:-1]) / 2, np.vectorize(math.erf)
    return 0.45 * np.diff(erf((edges[:, None] - centres) / widths(centres) / 2**0.5), axis=0)


def falling(fraction=1.0):
    """22 bins that fall over eight decades, from prescaled triggers, with buffers at the ends."""
    edges = np.round(np.geomspace(50, 1500, 26))
    prior, truth = (-np.diff(edges**-n * (1 - edges / 3500) ** 6) * 50**n for n in (4.3, 4.0))
    level = 2e8 * fraction
    weights = np.select([edges[:-1] < 100, edges[:-1] < 200], [300.0, 20.0], 1.0)
    response = _smearing(edges, lambda x: np.hypot(0.04 * x, 0.8 * x**0.5))
    return Setup(edges, response, level * prior, level * truth, weights, slice(2, -1))


def peaked(fraction=1.0):
    """4000 events in 8 bins, a little higher and wider than the simulation has them."""
    edges = np.arange(9.0)
    shapes = [np.exp(-(((edges[:-1] - m) / s) ** 2) / 2) for m, s in ((3.4, 2.0), (3.6, 2.1))]
    prior, truth = (4000 * fraction * each / each.sum() for each in shapes)
    return Setup(edges, _smearing(edges, lambda x: 0.5), prior, truth, np.ones(8), slice(None))


def inversion(setup, data):
    inverse = np.linalg.inv(setup.response)
    return lambda counts: inverse @ counts


def bayes(setup, data, iterations=4):
    def unfold(counts):
        found = setup.prior
        for _ in range(iterations):
            ratio = counts / np.maximum(setup.response @ found, 1e-300)
            found = found * (ratio @ setup.response) / setup.response.sum(axis=0)
        return found

    return unfold


def tikhonov(setup, data, strength=5.0):
    """The curvature of the ratio to the simulation is held small."""
    errors = np.sqrt(np.maximum(data, setup.weights) * setup.weights)
    design = setup.response * setup.prior / errors[:, None]
    curvature = strength * np.diff(np.eye(len(setup.prior)), 2, axis=0)
    solver = np.linalg.pinv(np.vstack([design, curvature]))[:, : len(data)]
    return lambda counts: setup.prior * (solver @ (counts / errors))


def bin_by_bin(setup, data):
    factors = setup.prior / (setup.response @ setup.prior)
    return lambda counts: factors * counts


METHODS = (inversion, bayes, tikhonov, bin_by_bin)


def measure(barn, setup, data, unfold, *, toys=300, quoted=lambda matrix: matrix, name="xs"):
    """Record the spectrum, with a covariance from toys that `quoted` may then spoil."""
    edges = setup.edges[np.r_[np.arange(len(setup.prior))[setup.bins], 0]]
    edges[-1] = setup.edges[1:][setup.bins][-1]
    scale, rng = 1e-3 / np.diff(edges), np.random.default_rng(1)
    inputs = {"response": setup.response, "truth": setup.prior, "bins": setup.bins, "scale": scale}
    value = barn.unfolding(name, unfold, data=data, variances=data * setup.weights, **inputs)
    thrown = [unfold(setup.redraw(data, rng))[setup.bins] * scale for _ in range(toys)]
    parts = {"stat": quoted(np.cov(thrown, rowvar=False)), "lumi": np.outer(value, value) / 2500}
    about = {"edges": edges, "axes": "$p_T$ [GeV]", "unit": "pb/GeV", "components": parts}
    barn.spectrum(name, value, kind="measured", **about)
    return lambda counts: unfold(counts)[setup.bins] * scale


def diagonal(matrix):
    return np.diag(np.diag(matrix))
