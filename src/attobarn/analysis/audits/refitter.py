"""attobarn's own fit of a pyhf workspace, run in the analysis image. It prints its answer as JSON.

Usage: python refitter.py WORKSPACE.json [QUANTITY[=CONFIDENCE_LEVEL]]...
The formulae are the asymptotic ones of Cowan, Cranmer, Gross and Vitells (arXiv:1007.1727).
It ends with status 77 if the image lacks one of its libraries.
"""

import json
import logging
import math
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

try:
    import iminuit  # noqa: F401
    import numpy as np
    import pyhf
    from scipy import optimize, special
except ImportError:
    sys.exit(77)

INJECTED = (0.0, 1.0, 2.0, 5.0)


def _tails(signal: float, background: float) -> float:
    """The ratio of a normal distribution's tails beyond these two."""
    return math.exp(special.log_ndtr(-signal) - special.log_ndtr(-background))


class Fitter:
    def __init__(self, specification: dict[str, Any]) -> None:
        workspace = pyhf.Workspace(specification)
        self.model = workspace.model()
        self.config = self.model.config
        self.data = np.array(workspace.data(self.model))
        self.poi = self.config.poi_index
        self.low, self.high = self.config.suggested_bounds()[self.poi]
        self.bins = self.config.nmaindata
        self.fitted: dict[bytes, dict[float | None, tuple[Any, float]]] = {}

    def nominal(self, strength: float) -> Any:
        parameters = np.array(self.config.suggested_init(), dtype=float)
        parameters[self.poi] = strength
        return parameters

    def asimov(self, parameters: Any) -> Any:
        return self.model.expected_data(parameters)

    def minuit(self, data: Any) -> Any:
        pyhf.set_backend("numpy", pyhf.optimize.minuit_optimizer(strategy=1, tolerance=1e-2))
        try:
            return pyhf.infer.mle.fit(data, self.model, return_result_obj=True)[1].minuit
        finally:
            pyhf.set_backend("numpy", "scipy")

    def significance(self, data: Any) -> float:
        fit = pyhf.infer.mle
        best, free = fit.fit(data, self.model, return_fitted_val=True)
        _, null = fit.fixed_poi_fit(0.0, data, self.model, return_fitted_val=True)
        return math.sqrt(max(0, null - free)) if best[self.poi] > 0 else 0.0

    def best(self, data: Any, strength: float | None = None) -> tuple[Any, float]:
        """The parameters and twice the negative log-likelihood, at this strength or any above zero.

        A limit needs the same fits many times, and each new one starts from the nearest.
        """
        known = self.fitted.setdefault(np.asarray(data).tobytes(), {})
        if strength not in known:
            bounds, mle = self.config.suggested_bounds(), pyhf.infer.mle
            bounds[self.poi] = (0, max(self.high, 2 * (strength or 0)))
            if strength is None:
                known[None] = mle.fit(data, self.model, None, bounds, return_fitted_val=True)
            else:
                starts = (parameters.tolist() for parameters, _ in known.values())
                start = min(starts, key=lambda each: abs(each[self.poi] - strength), default=None)
                given = strength, data, self.model, start, bounds
                known[strength] = mle.fixed_poi_fit(*given, return_fitted_val=True)
        return known[strength]

    def band(self, strength: float, data: Any) -> tuple[float, list[float]]:
        """The root of the test statistic on Asimov data, and the five expected CLs."""
        null = self.best(data, 0)[0]
        asimov = self.asimov(null)
        least = float(-2 * self.model.logpdf(null, asimov)[0])
        self.fitted.setdefault(asimov.tobytes(), {0: (null, least)})
        root = math.sqrt(max(self.best(asimov, strength)[1] - least, 0))
        return root, [_tails(root + shift, shift) for shift in (2, 1, 0, -1, -2)]

    def cls(self, strength: float, data: Any) -> tuple[float, list[float]]:
        """The observed CLs of the statistic q-tilde, and the five expected ones."""
        parameters, least = self.best(data)
        root, band = self.band(strength, data)
        q = max(self.best(data, strength)[1] - least, 0) if parameters[self.poi] < strength else 0
        shift = math.sqrt(q) - root if q <= root**2 or not root else (q - root**2) / (2 * root)
        return _tails(root + shift, shift), band

    def limit(self, data: Any, level: float, start: float, *, expected: bool) -> float:
        @cache
        def excess(log_strength: float) -> float:
            given = math.exp(log_strength), data
            value = self.band(*given)[1][2] if expected else self.cls(*given)[0]
            # Far above the limit CLs is 0 over 0.
            return math.log(value / (1 - level)) if value > 1e-300 else -700.0

        near = math.log(start)
        step = math.copysign(0.5, excess(near))
        for _ in range(60):
            if excess(near) * excess(near + step) <= 0:
                return math.exp(optimize.brentq(excess, near, near + step, xtol=2e-3))
            near += step
        raise pyhf.exceptions.FailedMinimization({"message": "no limit was found"})

    def deviance(self, parameters: Any) -> float:
        """Against the saturated model, with the constraints' share."""
        seen, aux = self.data[: self.bins], self.data[self.bins :]
        fitted = self.model.expected_actualdata(parameters)
        counts = 2 * np.sum(fitted - seen + special.xlogy(seen, seen / np.maximum(fitted, 1e-300)))
        if not len(aux):
            return float(counts)
        constraint = self.model.constraint_logpdf
        return float(counts + 2 * (constraint(aux, self.nominal(1)) - constraint(aux, parameters)))

    def contents(self) -> dict[str, Any]:
        def expected(strength: float) -> list[float]:
            return [float(x) for x in self.model.expected_actualdata(self.nominal(strength))]

        sizes = self.config.channel_nbins
        return {
            "channel_of_bin": [name for name in self.config.channels for _ in range(sizes[name])],
            "observed": self.data[: self.bins].tolist(),
            "background": expected(0),
            "total": expected(1),
        }

    def health(self, minuit: Any) -> dict[str, Any]:
        values, errors = np.array(minuit.values), np.array(minuit.errors)
        free = ~np.array(self.config.suggested_fixed())
        names, pulls, unconstrained = self.config.par_names, {}, 0
        for name in self.config.par_order:
            parameters, where = self.config.param_set(name), self.config.par_slice(name)
            indices = [index for index in range(where.start, where.stop) if free[index]]
            if not parameters.constrained:
                unconstrained += len(indices)
            for index in indices if parameters.constrained else ():
                width = parameters.width()[index - where.start]
                pull = (values[index] - self.nominal(1)[index]) / width
                pulls[names[index]] = [pull, errors[index] / width]
        at_bound = [
            names[index]
            for index, (low, high) in enumerate(self.config.suggested_bounds())
            if free[index]
            for edge in (low, high)
            if abs(values[index] - edge) < 0.01 * errors[index] and (index, edge) != (self.poi, 0)
        ]
        return {
            "covariance_ok": bool(minuit.fmin.has_posdef_covar),
            "at_bound": at_bound,
            "mu": values[self.poi],
            "mu_error": errors[self.poi],
            "pulls": pulls,
            "deviance": self.deviance(values),
            "ndf": self.bins - unconstrained,
        }

    def injection(self) -> list[list[float]]:
        pairs = []
        for strength in (each for each in INJECTED if self.low <= each < self.high):
            # The fit starts elsewhere, or a model that cannot tell would give the truth back.
            start = self.nominal(min(strength + 0.5, (strength + self.high) / 2)).tolist()
            fitted = pyhf.infer.mle.fit(self.asimov(self.nominal(strength)), self.model, start)
            pairs.append([strength, float(fitted[self.poi])])
        return pairs

    def quantity(self, name: str, level: float, fit: dict[str, Any]) -> list[float]:
        """Its value; an expected one both with the nominal and with the fitted nuisances."""
        start = max(fit["mu"], 0) + 2 * fit["mu_error"]
        if name == "mu":
            return [fit["mu"]]
        if name == "significance":
            return [self.significance(self.data)]
        if name == "limit":
            return [self.limit(self.data, level, start, expected=False)]
        if name == "expected_limit":
            sets = (self.data, self.asimov(self.nominal(0)))
            return [self.limit(data, level, start, expected=True) for data in sets]
        fitted = pyhf.infer.mle.fixed_poi_fit(1.0, self.data, self.model)
        return [self.significance(self.asimov(each)) for each in (self.nominal(1), fitted)]


def finite(content: Any, what: str) -> Any:
    try:
        json.dumps(content, default=float, allow_nan=False)
    except ValueError:
        raise ValueError(f"{what} is not finite") from None
    return content


def refit(specification: dict[str, Any], wanted: dict[str, float]) -> dict[str, Any]:
    try:
        fitter = Fitter(specification)
        answer = fitter.contents()
        finite(answer, "an expected yield")
    except Exception as error:  # pyhf's own errors have no common base.
        return {"invalid": f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"}
    try:
        fit = finite(fitter.health(fitter.minuit(fitter.data)), "a fitted value or its error")
        injection = finite(fitter.injection(), "an injected signal")
        values = {
            name: fitter.quantity(name, cl, fit) for name, cl in wanted.items() if "cls" not in name
        }
        if wanted.keys() & {"cls", "expected_cls"}:
            observed, band = fitter.cls(1.0, fitter.data)
            values |= {"cls": [observed, *band], "expected_cls": [band[2]]}
        answer |= {"fit": fit, "injection": injection, "values": finite(values, "a result")}
    except (
        pyhf.exceptions.FailedMinimization,
        pyhf.exceptions.UnspecifiedPOI,
        ValueError,
    ) as error:
        answer["failed"] = " ".join(str(error).split())[:300]
    return answer


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    path, *quantities = sys.argv[1:]
    wanted = {name: float(cl or 0.95) for name, _, cl in (q.partition("=") for q in quantities)}
    answer = refit(json.loads(Path(path).read_bytes()), wanted)
    print("\n" + json.dumps(answer, default=float))


if __name__ == "__main__":
    main()
